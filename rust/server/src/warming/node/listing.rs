//! The keys that another node has. A thread reads them, since its crawler can be slow to start.

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::thread;
use std::time::Duration;

use super::link::{Link, field, number, unescape_key, unexpected};
use super::reader::Reader;

const KEYS_AHEAD: usize = 4096;
const RETRY: Duration = Duration::from_millis(200);

/// A key, and about how many bytes its item has.
type Listed = (Box<[u8]>, usize);

pub struct Listing {
    /// First, so that it is dropped before the thread that may be sending to it is waited for.
    keys: Receiver<io::Result<Listed>>,
    _reader: Reader,
}

impl Listing {
    pub fn begin(link: Link) -> io::Result<Self> {
        let (sender, keys) = mpsc::sync_channel(KEYS_AHEAD);
        let _reader = Reader::spawn("warm listing", link, move |link| {
            if let Err(error) = list(link, &sender) {
                let _ = sender.send(Err(error));
            }
        })?;
        Ok(Self { keys, _reader })
    }

    /// The next keys that have come, up to so many or so many bytes. `None` after the last.
    pub fn take(&self, most: usize, most_bytes: usize) -> io::Result<Option<Vec<Box<[u8]>>>> {
        let (mut keys, mut bytes) = (Vec::new(), 0);
        while keys.len() < most && bytes < most_bytes {
            let (key, size) = match self.keys.try_recv() {
                Ok(listed) => listed?,
                Err(TryRecvError::Disconnected) if keys.is_empty() => return Ok(None),
                Err(_) => break,
            };
            keys.push(key);
            bytes += size;
        }
        Ok(Some(keys))
    }
}

fn list(link: &mut Link, keys: &SyncSender<io::Result<Listed>>) -> io::Result<()> {
    // `all` follows memcached's LRU lists, and misses the items that move meanwhile.
    const REQUEST: &[u8] = b"lru_crawler metadump hash\r\n";
    link.send(REQUEST)?;
    loop {
        match link.line()? {
            b"OK" => {}
            b"END" => return Ok(()),
            line if line.starts_with(b"BUSY") || line.starts_with(b"ERROR locked") => {
                thread::sleep(RETRY);
                link.send(REQUEST)?;
            }
            line => {
                let key = field(line, "key=").and_then(unescape_key);
                let size = field(line, "size=").and_then(number::<u32>).map(|size| size as usize);
                let listed = key.zip(size).ok_or_else(|| unexpected(line))?;
                keys.send(Ok(listed)).map_err(io::Error::other)?;
            }
        }
    }
}

//! A blocking connection to another node, in the text protocol.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use memglass_protocol::Words;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use socket2::Socket;

use crate::users::Credentials;

/// A node that is silent for this long is given up. Requests wait far less.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// An event of `tail` can carry two escaped keys and the start of a value.
const MAX_LINE_BYTES: u64 = 64 << 10;
/// As many as there can be rules.
const MAX_LISTED_LINES: usize = 1024;

/// Where a node is, and what it takes to be let in.
pub struct Dialer {
    pub address: Address,
    pub tls: Option<(Arc<ClientConfig>, ServerName<'static>)>,
    pub login: Option<Credentials>,
}

pub enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Link {
    stream: BufReader<Box<dyn Stream>>,
    socket: Socket,
    line: Vec<u8>,
}

/// Dropping it ends a link that another thread is reading. What has arrived is still read.
pub struct Cutoff(Socket);

impl Drop for Cutoff {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Dialer {
    pub fn dial(&self) -> io::Result<Link> {
        let socket = self.address.connect()?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        let stream: Box<dyn Stream> = match self.tls.clone() {
            Some((config, name)) => {
                let tls = ClientConnection::new(config, name).map_err(io::Error::other)?;
                Box::new(StreamOwned::new(tls, socket.try_clone()?))
            }
            None => Box::new(socket.try_clone()?),
        };
        let mut link = Link { stream: BufReader::new(stream), socket, line: Vec::new() };
        // A node that wants no login would store the password as an item.
        if !link.ask(b"version\r\n")?.starts_with(b"VERSION ") {
            if !link.line.starts_with(b"CLIENT_ERROR unauthenticated") {
                return Err(unexpected(&link.line));
            }
            self.log_in(&mut link)?;
        } else if self.login.is_some() && link.takes_logins()? {
            self.log_in(&mut link)?;
        }
        Ok(link)
    }

    fn log_in(&self, link: &mut Link) -> io::Result<()> {
        let missing = || io::Error::other("it needs a login; see warm_user");
        let (user, password) = self.login.as_ref().ok_or_else(missing)?;
        let line = format!("set login 0 0 {}\r\n", user.len() + 1 + password.len());
        match link.ask(&[line.as_bytes(), user, b" ", password, b"\r\n"].concat())? {
            b"STORED" => Ok(()),
            _ => Err(io::Error::other("it has refused the login")),
        }
    }
}

impl Address {
    fn connect(&self) -> io::Result<Socket> {
        let mut connected = Err(ErrorKind::NotFound.into());
        match self {
            Self::Unix(path) => return UnixStream::connect(path).map(Socket::from),
            Self::Tcp(host, port) => {
                for address in (host.as_str(), *port).to_socket_addrs()? {
                    connected =
                        connected.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
                }
            }
        }
        connected.and_then(|stream| stream.set_nodelay(true).map(|()| stream.into()))
    }
}

impl Link {
    /// For a link that another thread is to read, however long the node is silent on it.
    pub fn hand_off(&self) -> io::Result<Cutoff> {
        self.socket.set_read_timeout(None)?;
        self.socket.try_clone().map(Cutoff)
    }

    pub fn send(&mut self, requests: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(requests)?;
        self.stream.get_mut().flush()
    }

    /// The first line of the reply.
    pub fn ask(&mut self, request: &[u8]) -> io::Result<&[u8]> {
        self.send(request)?;
        self.line()
    }

    /// Without its ending.
    pub fn line(&mut self) -> io::Result<&[u8]> {
        self.line.clear();
        self.stream.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)?;
        match self.line.ends_with(b"\n") {
            true => Ok(Words::of(&self.line).rest()),
            false if self.line.len() as u64 == MAX_LINE_BYTES => Err(unexpected(&self.line)),
            false => Err(ErrorKind::UnexpectedEof.into()),
        }
    }

    /// A value, after its line. One of more than `most` bytes is read and thrown away.
    pub fn block(&mut self, len: usize, most: usize) -> io::Result<Option<Vec<u8>>> {
        let mut value = (len <= most).then(|| vec![0; len]);
        match &mut value {
            Some(value) => self.stream.read_exact(value)?,
            None => drop(io::copy(&mut self.stream.by_ref().take(len as u64), &mut io::sink())?),
        }
        match self.line()? {
            b"" => Ok(value),
            _ => Err(io::Error::other("a value was longer than it had said")),
        }
    }

    /// The lines of a reply up to its `END`. None if the node lacks the command, or forbids it.
    pub fn listing(&mut self, request: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        let mut lines = Vec::new();
        let mut line = self.ask(request)?;
        while !(line == b"END" || field(line, "").is_some_and(|word| word.ends_with(b"ERROR"))) {
            if lines.len() == MAX_LISTED_LINES {
                return Err(unexpected(line));
            }
            lines.push(line.to_vec());
            line = self.line()?;
        }
        Ok(lines)
    }

    /// Whether it takes a login that it does not ask for, as in report mode.
    fn takes_logins(&mut self) -> io::Result<bool> {
        let settings = self.listing(b"stats settings\r\n")?;
        Ok(settings.iter().any(|line| line == b"STAT auth_enabled_ascii yes"))
    }

    /// Those of its general statistics that are whole numbers.
    pub fn stats(&mut self) -> io::Result<HashMap<String, u64>> {
        self.send(b"stats\r\n")?;
        let mut stats = HashMap::new();
        loop {
            let line = self.line()?;
            match *String::from_utf8_lossy(line).split(' ').collect::<Vec<_>>() {
                ["END"] => return Ok(stats),
                ["STAT", name, value] => {
                    let hex = value.strip_prefix("0x");
                    let number = hex.map_or(value.parse(), |hex| u64::from_str_radix(hex, 16));
                    stats.extend(number.map(|number| (name.to_owned(), number)));
                }
                ["STAT", ..] => {}
                _ => return Err(unexpected(line)),
            }
        }
    }
}

pub fn unexpected(line: &[u8]) -> io::Error {
    let start = String::from_utf8_lossy(&line[..line.len().min(80)]);
    io::Error::other(format!("it answered {:?}", start.trim_end()))
}

/// What follows `prefix` in the first of the line's words that has it.
pub fn field<'a>(line: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    Words::of(line).find_map(|word| word.strip_prefix(prefix.as_bytes()))
}

pub fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// A key as dumps and events spell it, with `%XX` for some bytes. `None` if no key is spelt so.
pub fn unescape_key(mut text: &[u8]) -> Option<Box<[u8]>> {
    let mut key = Vec::with_capacity(text.len());
    while let Some(&byte) = text.split_off_first() {
        key.push(match byte {
            b'%' => u8::from_str_radix(str::from_utf8(text.split_off(..2)?).ok()?, 16).ok()?,
            _ => byte,
        });
    }
    (1..=memglass_journal::MAX_KEY_LEN).contains(&key.len()).then(|| key.into())
}

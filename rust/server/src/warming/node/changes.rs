//! The keys that another node's own clients change, from `tail` or from memcached's `watch`.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::sync::Arc;

use memglass_sync::Mutex;
use serde::Deserialize;

use super::link::{Link, field, unescape_key};
use super::reader::Reader;

/// Past so many keys that have yet to be fetched again, a change counts as missed.
const MAX_PENDING: usize = 1 << 16;
/// The first that the node takes is used. Evictions count as changes, since memcached does not show
/// the delete of a key that it no longer has. Before 1.6.20, it shows no deletes at all.
const COMMANDS: [&str; 3] = ["tail", "watch mutations evictions deletions", WITHOUT_DELETES];
const WITHOUT_DELETES: &str = "watch mutations evictions";

pub struct Changes {
    pending: Arc<Mutex<Pending>>,
    pub reader: Reader,
    pub has_deletes: bool,
}

#[derive(Default)]
struct Pending {
    /// Oldest first, and each once.
    keys: VecDeque<Box<[u8]>>,
    members: HashSet<Box<[u8]>>,
    has_missed: bool,
}

#[derive(Deserialize)]
struct Event {
    key: Option<String>,
    outcome: String,
}

impl Changes {
    /// `None` if the node allows no followers.
    pub fn follow(mut link: Link) -> io::Result<Option<Self>> {
        for command in COMMANDS {
            if link.ask(format!("{command}\r\n").as_bytes())? == b"OK" {
                let pending = Arc::<Mutex<Pending>>::default();
                let own = pending.clone();
                let reader = Reader::spawn("warm changes", link, move |link| {
                    while let Ok(line) = link.line() {
                        own.lock().note(line);
                    }
                })?;
                return Ok(Some(Self { pending, reader, has_deletes: command != WITHOUT_DELETES }));
            }
        }
        Ok(None)
    }

    /// Up to `most` keys that have changed since they were last taken.
    pub fn take(&self, most: usize) -> Vec<Box<[u8]>> {
        let Pending { keys, members, .. } = &mut *self.pending.lock();
        keys.drain(..most.min(keys.len())).filter(|key| members.remove(key)).collect()
    }

    /// Whether, since the last call, there have been changes whose keys are unknown.
    pub fn take_missed(&self) -> bool {
        std::mem::take(&mut self.pending.lock().has_missed)
    }
}

impl Pending {
    fn note(&mut self, line: &[u8]) {
        let key = match line.strip_prefix(b"EVENT ").map(serde_json::from_slice::<Event>) {
            // Whatever its outcome, since even a write that fails can remove an item.
            Some(Ok(Event { key: Some(key), .. })) => match unescape_key(key.as_bytes()) {
                None => return,
                key => key,
            },
            Some(Ok(Event { outcome, .. })) if outcome != "flushed" => return,
            Some(_) => None,
            // Any line without a key says that some were skipped.
            None => field(line, "key=").and_then(unescape_key),
        };
        match key {
            Some(key) if self.members.contains(&key) => {}
            Some(key) if self.keys.len() < MAX_PENDING => {
                self.members.insert(key.clone());
                self.keys.push_back(key);
            }
            _ => self.has_missed = true,
        }
    }
}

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
/// The first that the node takes is used. Before 1.6.20, memcached shows no deletions.
pub const COMMANDS: [&str; 3] = ["tail", "watch mutations deletions", "watch mutations"];

pub struct Changes {
    pending: Arc<Mutex<Pending>>,
    pub reader: Reader,
    /// Which of the `COMMANDS` they come from.
    pub command: &'static str,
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
                return Ok(Some(Self { pending, reader, command }));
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
            Some(Ok(Event { key, outcome })) => match &*outcome {
                "stored" | "touched" | "deleted" | "too_large" | "no_memory" => {
                    key.and_then(|key| unescape_key(key.as_bytes()))
                }
                "flushed" => None,
                _ => return,
            },
            Some(Err(_)) => None,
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

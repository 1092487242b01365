//! Getting items from another node with meta commands, and storing them as copies.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use memglass_journal::WriterId;
use memglass_protocol::Words;
use memglass_store::{Copied, Intake, Placing};

use super::link::{Link, field, number, unexpected};
use crate::arrivals::Claim;
use crate::shared::Shared;

/// A small item costs both nodes about as much as this many bytes of a large one do.
const MIN_COST_BYTES: usize = 512;

/// All items come over its one link, so an older value can never overtake a newer.
pub struct Fetcher {
    pub link: Link,
    /// Marks an item as a copy, until a client writes over it.
    pub writer: WriterId,
}

impl Fetcher {
    /// Makes each key hold what the node has now, as far as `placing` and the claims allow.
    /// Returns what that has cost, in bytes.
    pub fn fetch(
        &mut self,
        keys: &[Box<[u8]>],
        placing: Placing,
        intake: &Intake,
        shared: &Shared,
    ) -> io::Result<usize> {
        let mut requests = Vec::new();
        for key in keys {
            match is_word(key) {
                true => requests.extend([b"mg ", &**key].concat()),
                false => write!(requests, "mg {} b", BASE64_STANDARD.encode(key))?,
            }
            requests.extend(b" v f t u\r\n");
        }
        self.link.send(&requests)?;
        let (mut cost, mut added) = (0, 0);
        for key in keys {
            let copied = self.receive(key, shared.settings.store.max_item_bytes)?;
            cost += copied.as_ref().map_or(0, |it| it.value.len()).max(MIN_COST_BYTES);
            added += u64::from(self.store(key, copied.as_ref(), placing, intake, shared));
        }
        shared.arrivals.report(|progress| progress.items += added);
        Ok(cost)
    }

    /// With no item, it removes the key's copy. True if the key had no item before, and has now.
    pub fn store(
        &self,
        key: &[u8],
        copied: Option<&Copied>,
        placing: Placing,
        intake: &Intake,
        shared: &Shared,
    ) -> bool {
        let (key, now) = (shared.store.key(key), shared.clock.now());
        shared.arrivals.with_claim(key, |claim| {
            let placing = match (claim, placing) {
                (None, _) => placing,
                (Some(Claim::Attempted), Placing::Anywhere) => Placing::OverCopy,
                (Some(_), _) => return false,
            };
            intake.copy(key, copied, self.writer, placing, now)
        })
    }

    fn receive(&mut self, key: &[u8], max_item_bytes: usize) -> io::Result<Option<Copied>> {
        let line = self.link.line()?;
        // memcached refuses a long key in base64, and so cannot have it either.
        if line == b"EN" || line.starts_with(b"CLIENT_ERROR") || line.starts_with(b"SERVER_ERROR") {
            return Ok(None);
        }
        let described = line.strip_prefix(b"VA ").and_then(|line| {
            let len: usize = number(Words::of(line).next()?)?;
            Some((len, number(field(line, "f")?)?, number::<i64>(field(line, "t")?)?))
        });
        let (len, flags, ttl) = described.ok_or_else(|| unexpected(line))?;
        let has = |flag| field(line, flag).is_some();
        // Stale, or a placeholder for a value that some client of that node is computing.
        let is_void = has("X") || (has("Z") && len == 0) || ttl == 0;
        let value = self.link.block(len, max_item_bytes)?.filter(|_| !is_void);
        let ttl_seconds = u32::try_from(ttl).ok();
        Ok(value.map(|value| Copied { value, flags, ttl_seconds, has_binary_key: !is_word(key) }))
    }
}

fn is_word(key: &[u8]) -> bool {
    key.iter().all(|&byte| byte > b' ')
}

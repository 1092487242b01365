//! Writing a snapshot, straight from the slabs.

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use zerocopy::{FromZeros, IntoBytes};

use super::blocks::BlockWriter;
use super::{Entry, MARKS, NEVER, Preamble, SNAPSHOT_MAGIC, VERSION};
use crate::memory::{Header, Item, Mark};
use crate::shard::Queue;
use crate::store::Store;
use crate::time::Now;

/// Items are saved hottest first, so that a smaller cache keeps the right ones by stopping.
const TEMPERATURES: [u8; 3] = [2, 1, 0];

fn temperature(header: &Header) -> u8 {
    (header.hits() + u8::from(header.is(Mark::Protected))).min(2)
}

impl Store {
    /// Writes every live item, and returns their number. It locks the whole store meanwhile.
    pub fn save(&self, mut file: impl Write, now: Now) -> io::Result<u64> {
        self.fire_due_flush(now);
        let mut shards = self.lock_all();
        let last_cas = shards.iter_mut().map(|shard| shard.journal.next_number()).max();
        let flush_due = Some(self.flush_due_ms.load(Relaxed)).filter(|&ms| ms != u64::MAX);
        let names = self.writers.names();

        file.write_all(&SNAPSHOT_MAGIC)?;
        file.write_all(&VERSION.to_le_bytes())?;
        let mut out = BlockWriter::new(file);
        let preamble = Preamble {
            saved: now.unix_ms().into(),
            flush_due: flush_due.map_or(NEVER, |ms| now.to_unix_ms(ms)).into(),
            last_cas: last_cas.unwrap_or(0).into(),
            writer_count: (names.all().len() as u32).into(),
        };
        out.write_all(preamble.as_bytes())?;
        for name in names.all() {
            out.write_all(&[name.len() as u8])?;
            out.write_all(name)?;
        }

        let mut count = 0;
        for wanted in TEMPERATURES {
            for queue in [Queue::Protected, Queue::Probation] {
                // An item from each shard in turn comes near to one order for the whole store.
                let mut cursors: Vec<_> =
                    shards.iter().filter_map(|s| Some((s, s.queues.newest_in(queue)?))).collect();
                while !cursors.is_empty() {
                    for (shard, head) in &mut cursors {
                        let item = shard.slabs.item(*head);
                        *head = item.header.older;
                        shard.slabs.prefetch(*head, 1);
                        if temperature(item.header) == wanted && !shard.is_dead(item.header, now) {
                            write_item(&mut out, item, now)?;
                            count += 1;
                        }
                    }
                    cursors.retain(|(_, head)| head.some().is_some());
                }
            }
        }
        out.write_all(Entry::new_zeroed().as_bytes())?;
        out.flush()?;
        Ok(count)
    }
}

fn write_item(out: &mut impl Write, item: Item, now: Now) -> io::Result<()> {
    let header = item.header;
    let entry = Entry {
        key_len: header.key_len,
        marks: MARKS.iter().enumerate().map(|(bit, &mark)| u8::from(header.is(mark)) << bit).sum(),
        hits: header.hits(),
        renewals: header.renewals(),
        writer: (header.writer.index() as u16).into(),
        value_len: (item.value_len() as u32).into(),
        flags: header.flags.into(),
        idle_seconds: item.idle_seconds(now).into(),
        cas: header.cas.into(),
        deadline: header.deadline().ms().map_or(NEVER, |ms| now.to_unix_ms(ms)).into(),
        written: now.to_unix_ms(header.written_ms()).into(),
    };
    out.write_all(entry.as_bytes())?;
    out.write_all(item.key())?;
    item.value_pieces().try_for_each(|piece| out.write_all(piece))
}

//! From a store's state to records and back. A file and a live restart use the same.

use std::io::{self, Read, Write};

use memglass_engine::{Deadline, Header, Item, Mark, Now};
use memglass_eviction::Recency;
use memglass_flash::Flash;
use memglass_journal::{Origin, WriterId, Writers};
use zerocopy::{FromBytes, IntoBytes};

use super::format::{Entry, MARKS, NEVER, OFTEN_USED, ON_FLASH, Preamble, SnapshotError};
use crate::shards::{AllShards, Shards};

/// The preamble, the writers' names, and the state of flash if there is any.
pub fn write_opening(
    out: &mut impl Write,
    shards: &Shards,
    locked: &mut AllShards,
    writers: &Writers,
    flash: Option<&Flash>,
    now: Now,
) -> io::Result<()> {
    let last_cas = locked.iter_mut().map(|shard| shard.journal_mut().next_number()).max();
    let names = writers.names();
    let preamble = Preamble {
        saved: now.unix_ms().into(),
        flush_due: shards.flushes().pending_ms().map_or(NEVER, |ms| now.to_unix_ms(ms)).into(),
        last_cas: last_cas.unwrap_or(0).into(),
        writer_count: (names.all().len() as u32).into(),
    };
    out.write_all(preamble.as_bytes())?;
    for name in names.all() {
        out.write_all(&[name.len() as u8])?;
        out.write_all(name)?;
    }
    if let Some(state) = flash.map(Flash::state) {
        out.write_all(&(state.len() as u32).to_le_bytes())?;
        out.write_all(&state)?;
    }
    Ok(())
}

/// Reads the state of flash, and says whether the stubs that follow are of use.
pub fn adopt_flash(input: &mut impl Read, flash: Option<&Flash>) -> io::Result<bool> {
    let (len, mut state) = (u32::from_le_bytes(FromBytes::read_from_io(&mut *input)?), Vec::new());
    input.take(len.into()).read_to_end(&mut state)?;
    Ok(flash.is_some_and(|flash| flash.adopt(&state)))
}

pub fn write_item(out: &mut impl Write, item: Item, now: Now) -> io::Result<()> {
    let (header, uses) = (item.header(), item.header().recency().uses);
    let marks = MARKS.iter().enumerate().map(|(bit, &mark)| u8::from(header.is(mark)) << bit);
    let entry = Entry {
        key_len: item.key().len() as u8,
        marks: marks.sum::<u8>()
            | (uses / 4 * OFTEN_USED)
            | (u8::from(item.is_on_flash()) * ON_FLASH),
        hits: uses % 4,
        renewals: header.renewals(),
        writer: (header.writer().index() as u16).into(),
        value_len: (item.value_len() as u32).into(),
        flags: item.flags().into(),
        idle_seconds: item.idle_seconds(now).into(),
        cas: header.cas().into(),
        deadline: header.deadline().ms().map_or(NEVER, |ms| now.to_unix_ms(ms)).into(),
        written: now.to_unix_ms(header.written_ms()).into(),
    };
    out.write_all(entry.as_bytes())?;
    out.write_all(item.key())?;
    // A dictionary is never saved, so a record holds its value plain.
    if item.is_compressed() && !item.is_on_flash() {
        return out.write_all(&item.detach().plain());
    }
    item.stored_pieces().try_for_each(|piece| out.write_all(piece))
}

pub fn schedule_flush(shards: &Shards, due: Deadline) {
    shards.flushes().schedule(due, Origin::NOBODY);
}

/// No token that a client still holds may be given to another value.
pub fn skip_tokens(shards: &Shards, preamble: &Preamble) {
    shards.each().for_each(|mut it| it.journal_mut().skip_numbers_through(preamble.last_cas.get()));
}

/// A name gets its number only once an item uses it, so that those of writers long gone drop out.
#[derive(Default)]
pub struct SavedWriters(Vec<(Vec<u8>, Option<WriterId>)>);

impl SavedWriters {
    pub fn read(input: &mut impl Read, count: u32) -> io::Result<Self> {
        let names = (0..count).map(|_| {
            let mut name = vec![0; u8::read_from_io(&mut *input)?.into()];
            input.read_exact(&mut name)?;
            let nobody = name.is_empty().then_some(WriterId::NOBODY);
            Ok((name, nobody))
        });
        names.collect::<io::Result<_>>().map(Self)
    }

    /// The number that an entry's writer has among `writers`.
    #[inline]
    pub fn id(&mut self, entry: &Entry, writers: &Writers) -> Result<WriterId, SnapshotError> {
        let (name, id) = (self.0.get_mut(usize::from(entry.writer.get())))
            .ok_or(SnapshotError::Damaged("an item names an unknown writer"))?;
        Ok(*id.get_or_insert_with(|| writers.transient_id(name)))
    }
}

impl Preamble {
    pub fn flush_due(&self, now: Now) -> Deadline {
        deadline(self.flush_due.get(), now)
    }
}

impl Entry {
    /// All but the writer and the family. It was written down `down_ms` ago.
    pub fn header(&self, down_ms: u64, now: Now) -> Header {
        let mut header = Header::default().with_deadline(deadline(self.deadline.get(), now));
        header.set_cas(self.cas.get());
        let idle_seconds = self.idle_seconds.get().saturating_add((down_ms / 1000) as u32);
        header.set_accessed_seconds(now.seconds().saturating_sub(idle_seconds));
        // Not 0, which would read as flushed.
        header.set_written_ms(now.to_monotonic_ms(self.written.get()).clamp(1, now.ms));
        // A second stands in for a tick, which keeps the items in their order of use.
        let uses = self.hits % 4 + 4 * u8::from(self.marks & OFTEN_USED != 0);
        header.set_recency(Recency { stamp: self.idle_seconds.get(), uses });
        header.set_renewals(self.renewals);
        for (bit, &mark) in MARKS.iter().enumerate() {
            header.set(mark, self.marks >> bit & 1 == 1);
        }
        header.set_on_flash(self.is_on_flash());
        header.set_used(header.is(Mark::Fetched));
        header
    }
}

fn deadline(unix_ms: u64, now: Now) -> Deadline {
    if unix_ms == NEVER { Deadline::NEVER } else { Deadline::from_unix_ms(unix_ms, now) }
}

//! Reading a snapshot into an empty store.

use std::io::{self, Read};

use zerocopy::FromBytes;

use super::blocks::BlockReader;
use super::format::{
    Entry, MARKS, NEVER, OFTEN_USED, Preamble, SNAPSHOT_MAGIC, SnapshotError, VERSION,
};
use crate::eviction::Recency;
use crate::key::{Key, KeyHasher};
use crate::memory::Value;
use crate::shards::Shards;
use crate::table::{Header, Layout, Table, fits};
use crate::time::{Deadline, Now};
use memglass_journal::{MAX_KEY_LEN, WriterId, Writers};

/// A clock may be set back this far during a restart. More, and the time spent down is unknown.
const CLOCK_TOLERANCE_MS: u64 = 2000;

/// What became of a snapshot's items.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Loaded {
    /// How many are in the cache.
    pub items: u64,
    /// Expired or flushed meanwhile, too large, or without room.
    pub left_out: u64,
}

/// The parts of a store that a load needs.
pub struct Loader<'a> {
    pub shards: &'a Shards,
    pub hasher: &'a KeyHasher,
    pub writers: &'a Writers,
    pub max_item_bytes: usize,
    pub now: Now,
    /// The background work, which no other thread does yet. The second is false if it had none.
    pub learn_families: &'a dyn Fn(),
    pub compress: &'a dyn Fn() -> bool,
}

impl Loader<'_> {
    pub fn load(&self, file: impl Read, max_age_ms: u64) -> Result<Loaded, SnapshotError> {
        self.read_items(file, max_age_ms).inspect_err(|_| {
            self.shards.set_pending_flush(Deadline::NEVER);
            self.shards.for_each(self.now, |shard| remove_all(&mut shard.table));
        })
    }

    /// Adds an item if there is room without evicting.
    fn restore(&self, key: Key, mut header: Header, flags: u32, value: &[u8]) -> bool {
        while self.shards.pool.is_nearly_full() && (self.compress)() {}
        let layout = Layout::of(key.bytes.len(), flags, value.len());
        self.shards.with(self.shards.number_of(&key), self.now, |shard| {
            header.set_family(shard.classifier.classify(key.bytes));
            let table = &mut shard.table;
            let has_room =
                table.shortfall(key.hash, layout) == 0 && table.reserve(key.hash, layout);
            (has_room && table.find(key).is_none())
                .then(|| Value::copy_of(value, flags, &self.shards.pool))
                .flatten()
                .map(|value| table.insert(key, header, value))
                .is_some()
        })
    }

    fn read_items(&self, mut file: impl Read, max_age_ms: u64) -> Result<Loaded, SnapshotError> {
        let now = self.now;
        check_version(&mut file)?;
        let mut input = BlockReader::new(file);
        let preamble = Preamble::read_from_io(&mut input)?;
        let saved = preamble.saved.get();
        if saved > now.unix_ms() + CLOCK_TOLERANCE_MS {
            return Err(SnapshotError::FromTheFuture((saved - now.unix_ms()) / 1000));
        }
        let down_ms = now.unix_ms().saturating_sub(saved);
        if down_ms > max_age_ms {
            return Err(SnapshotError::TooOld(down_ms / 1000));
        }
        let flush_due = deadline(preamble.flush_due.get(), now);
        let flushed = flush_due.has_passed(now);
        self.shards.set_pending_flush(if flushed { Deadline::NEVER } else { flush_due });
        let mut writers = read_writers(&mut input, preamble.writer_count.get())?;

        let mut loaded = Loaded::default();
        let mut bytes = Vec::new();
        loop {
            let entry = Entry::read_from_io(&mut input)?;
            let (key_len, value_len) = (entry.key_len.into(), entry.value_len.get() as usize);
            if key_len == 0 {
                break;
            }
            let mut header = header(&entry, down_ms, now);
            let wanted = !flushed
                && !header.deadline().has_passed(now)
                && key_len <= MAX_KEY_LEN
                && fits(self.max_item_bytes, key_len, value_len, entry.flags.get());
            let restored = if wanted {
                bytes.resize(key_len + value_len, 0);
                input.read_exact(&mut bytes)?;
                let (name, id) = writers
                    .get_mut(usize::from(entry.writer.get()))
                    .ok_or(SnapshotError::Damaged("an item names an unknown writer"))?;
                header.writer = *id.get_or_insert_with(|| self.writers.id(name));
                let (key, value) = (self.hasher.key(&bytes[..key_len]), &bytes[key_len..]);
                self.restore(key, header, entry.flags.get(), value)
            } else {
                io::copy(&mut (&mut input).take((key_len + value_len) as u64), &mut io::sink())?;
                false
            };
            // Early, while there are few items to relabel, and again for keys that come later.
            if restored && loaded.items >= 256 && loaded.items.is_power_of_two() {
                (self.learn_families)();
            }
            *if restored { &mut loaded.items } else { &mut loaded.left_out } += 1;
        }
        if !input.is_at_end()? {
            return Err(SnapshotError::Damaged("it goes on past its end"));
        }
        // No token that a client still holds may be given to another value.
        self.shards.for_each(now, |s| s.journal.skip_numbers_through(preamble.last_cas.get()));
        Ok(loaded)
    }
}

fn remove_all(table: &mut Table) {
    for page in 0..table.page_numbers() {
        for head in table.heads_on(page).collect::<Vec<_>>() {
            table.remove(head, table.hash_of(head));
        }
    }
}

fn check_version(file: &mut impl Read) -> Result<(), SnapshotError> {
    let mut magic = Vec::new();
    file.take(SNAPSHOT_MAGIC.len() as u64).read_to_end(&mut magic)?;
    if magic != SNAPSHOT_MAGIC {
        return Err(SnapshotError::Foreign);
    }
    match u32::from_le_bytes(FromBytes::read_from_io(file)?) {
        VERSION => Ok(()),
        0 => Err(SnapshotError::Damaged("it has no format version")),
        newer => Err(SnapshotError::Newer(newer)),
    }
}

/// A name gets its number only once an item uses it, so that those of writers long gone drop out.
type SavedWriter = (Vec<u8>, Option<WriterId>);

fn read_writers(input: &mut impl Read, count: u32) -> io::Result<Vec<SavedWriter>> {
    (0..count)
        .map(|_| {
            let mut name = vec![0; u8::read_from_io(&mut *input)?.into()];
            input.read_exact(&mut name)?;
            let nobody = name.is_empty().then_some(WriterId::NOBODY);
            Ok((name, nobody))
        })
        .collect()
}

fn deadline(unix_ms: u64, now: Now) -> Deadline {
    if unix_ms == NEVER { Deadline::NEVER } else { Deadline::from_unix_ms(unix_ms, now) }
}

fn header(entry: &Entry, down_ms: u64, now: Now) -> Header {
    let mut header = Header::default().with_deadline(deadline(entry.deadline.get(), now));
    header.cas = entry.cas.get();
    let idle_seconds = entry.idle_seconds.get().saturating_add((down_ms / 1000) as u32);
    header.set_accessed_seconds(now.seconds().saturating_sub(idle_seconds));
    // Not 0, which would read as flushed.
    header.set_written_ms(now.to_monotonic_ms(entry.written.get()).clamp(1, now.ms));
    // A second stands in for a tick, which keeps the items in their order of use.
    let uses = entry.hits % 4 + 4 * u8::from(entry.marks & OFTEN_USED != 0);
    header.set_recency(Recency { stamp: entry.idle_seconds.get(), uses });
    header.set_renewals(entry.renewals);
    for (bit, &mark) in MARKS.iter().enumerate() {
        header.set(mark, entry.marks >> bit & 1 == 1);
    }
    header
}

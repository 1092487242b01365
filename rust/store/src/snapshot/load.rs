//! Reading a snapshot into an empty store.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::mpsc;
use std::thread;

use memglass_engine::{Deadline, KeyHasher, Now, fits};
use memglass_flash::Flash;
use memglass_journal::{MAX_KEY_LEN, Writers};
use zerocopy::FromBytes;

use super::batches::{Lane, Saved};
use super::blocks::BlockReader;
use super::format::{
    BUFFER_BYTES, Entry, Preamble, SNAPSHOT_MAGIC, SnapshotError, VERSION, VERSION_WITHOUT_FLASH,
};
use super::records::{SavedWriters, adopt_flash, schedule_flush, skip_tokens};
use super::restore::{RoomMaker, insist_on_compressing, restore};
use crate::shards::Shards;

/// A clock may be set back this far during a restart. More, and the time spent down is unknown.
const CLOCK_TOLERANCE_MS: u64 = 2000;
/// More threads than this would wait for the one that reads the file.
const MAX_THREADS: usize = 4;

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
    pub flash: Option<&'a Flash>,
    pub max_item_bytes: usize,
    pub evictions: bool,
    pub now: Now,
    /// The background work, which no other thread does yet.
    pub learn_families: &'a dyn Fn(),
    /// `None` if compression is off. It returns false if it had no work.
    pub compress: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl Loader<'_> {
    pub fn load(&self, file: impl Read, max_age_ms: u64) -> Result<Loaded, SnapshotError> {
        let room_maker = self.compress.map(|compress| RoomMaker::new(self.shards, compress));
        let loaded = self.read(file, max_age_ms, room_maker.as_ref());
        insist_on_compressing(self.shards, false);
        loaded.inspect_err(|_| {
            self.shards.flushes().cancel();
            self.shards.for_each(self.now, |shard| shard.table_mut().clear());
        })
    }

    fn read(
        &self,
        file: impl Read,
        max_age_ms: u64,
        room_maker: Option<&RoomMaker>,
    ) -> Result<Loaded, SnapshotError> {
        let now = self.now;
        let (version, contents) = contents(file)?;
        let mut input = BufReader::with_capacity(BUFFER_BYTES, contents);
        let preamble = Preamble::read_from_io(&mut input)?;
        let saved = preamble.saved.get();
        if saved > now.unix_ms() + CLOCK_TOLERANCE_MS {
            return Err(SnapshotError::FromTheFuture((saved - now.unix_ms()) / 1000));
        }
        let down_ms = now.unix_ms().saturating_sub(saved);
        if down_ms > max_age_ms {
            return Err(SnapshotError::TooOld(down_ms / 1000));
        }
        let flushed = preamble.flush_due(now).has_passed(now);
        schedule_flush(
            self.shards,
            if flushed { Deadline::NEVER } else { preamble.flush_due(now) },
        );
        let mut writers = SavedWriters::read(&mut input, preamble.writer_count.get())?;
        let has_flash = version > VERSION_WITHOUT_FLASH && adopt_flash(&mut input, self.flash)?;

        let Self { shards, evictions, .. } = *self;
        let threads = thread::available_parallelism()?.get().min(shards.len()).min(MAX_THREADS);
        let saved = thread::scope(|scope| {
            let mut lanes = Vec::new();
            for _ in 0..threads {
                let (queue, batches) = mpsc::sync_channel(1);
                let batches = batches.into_iter().flatten();
                let work = move || restore(batches, shards, evictions, now, room_maker);
                thread::Builder::new().name("loader".into()).spawn_scoped(scope, work)?;
                lanes.push(Lane::new(queue, shards.len().div_ceil(threads)));
            }
            self.read_items(
                &mut input,
                &mut writers,
                (!flushed).then_some(down_ms),
                has_flash,
                lanes,
            )
        })?;
        if !input.fill_buf()?.is_empty() {
            return Err(SnapshotError::Damaged("it goes on past its end"));
        }
        skip_tokens(shards, &preamble);
        let items = shards.each().map(|shard| shard.table().item_count() as u64).sum();
        Ok(Loaded { items, left_out: saved - items })
    }

    /// Sends each live item down the lane for its shard, and returns how many the file has.
    /// `down_ms` is `None` if a flush has fired meanwhile.
    fn read_items(
        &self,
        input: &mut impl BufRead,
        writers: &mut SavedWriters,
        down_ms: Option<u64>,
        has_flash: bool,
        mut lanes: Vec<Lane>,
    ) -> Result<u64, SnapshotError> {
        let mut key = [0; u8::MAX as usize];
        let mut count: u64 = 0;
        loop {
            let entry = Entry::read_from_io(&mut *input)?;
            let (key_len, value_len, flags) =
                (entry.key_len.into(), entry.stored_len(), entry.flags.get());
            if key_len == 0 {
                lanes.iter_mut().for_each(Lane::send);
                return Ok(count);
            }
            count += 1;
            input.read_exact(&mut key[..key_len])?;
            let fits = key_len <= MAX_KEY_LEN
                && fits(self.max_item_bytes, key_len, entry.value_len.get() as usize, flags)
                && (has_flash || !entry.is_on_flash());
            let header = down_ms.map(|down_ms| entry.header(down_ms, self.now));
            let Some(mut header) = header.filter(|it| fits && !it.deadline().has_passed(self.now))
            else {
                io::copy(&mut input.take(value_len as u64), &mut io::sink())?;
                continue;
            };
            header.set_writer(writers.id(&entry, self.writers)?);
            let key = self.hasher.key(&key[..key_len]);
            let (shard, lane_count) = (self.shards.number_of(&key), lanes.len());
            let saved = Saved { header, flags, hash: key.hash(), key_len, value_len };
            lanes[shard % lane_count].push(shard / lane_count, saved, |bytes| {
                bytes.extend_from_slice(key.bytes);
                copy_exactly(input, value_len, bytes)
            })?;
            // Early, while there are few items to relabel, and again for keys that come later.
            if count >= 1024 && count.is_power_of_two() {
                (self.learn_families)();
            }
        }
    }
}

fn copy_exactly(input: &mut impl BufRead, mut len: usize, to: &mut Vec<u8>) -> io::Result<()> {
    while len > 0 {
        let block = input.fill_buf()?;
        if block.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let taken = len.min(block.len());
        to.extend_from_slice(&block[..taken]);
        input.consume(taken);
        len -= taken;
    }
    Ok(())
}

/// The version, and what follows it, checked and decompressed.
fn contents<'a>(mut file: impl Read + 'a) -> Result<(u32, Box<dyn Read + 'a>), SnapshotError> {
    let mut magic = Vec::new();
    file.by_ref().take(SNAPSHOT_MAGIC.len() as u64).read_to_end(&mut magic)?;
    if magic != SNAPSHOT_MAGIC {
        return Err(SnapshotError::Foreign);
    }
    match u32::from_le_bytes(FromBytes::read_from_io(&mut file)?) {
        1 => Ok((1, Box::new(BlockReader::new(file)))),
        version @ 2..=VERSION => {
            Ok((version, Box::new(zstd::Decoder::with_buffer(BlockReader::new(file))?)))
        }
        0 => Err(SnapshotError::Damaged("it has no format version")),
        newer => Err(SnapshotError::Newer(newer)),
    }
}

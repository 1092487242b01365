//! Writing a snapshot, straight from the slabs.

use std::io::{self, BufWriter, Write};

use memglass_engine::{Item, Now};
use memglass_eviction::small_among;
use memglass_families::FamilyId;
use memglass_flash::Flash;
use memglass_journal::Writers;
use zerocopy::{FromZeros, IntoBytes};

use super::blocks::BlockWriter;
use super::format::{BUFFER_BYTES, Entry, SNAPSHOT_MAGIC, VERSION, VERSION_WITHOUT_FLASH};
use super::records::{write_item, write_opening};
use crate::shards::{AllShards, Shards};

/// Items are saved hottest first, in tiers by use count, so that a smaller cache keeps the right
/// ones by stopping. The top tier has the higher counts too, and all items of small families.
const TOP_TIER: u8 = 2;
/// As in memory. The values before serve in place of a dictionary, so the file is about as small.
const LEVEL: i32 = 1;

pub fn save(
    all: &Shards,
    writers: &Writers,
    flash: Option<&Flash>,
    mut file: impl Write,
    now: Now,
) -> io::Result<u64> {
    flash.inspect(|flash| flash.sync());
    all.fire_due_flush(now);
    let mut shards = all.lock_all();
    file.write_all(&SNAPSHOT_MAGIC)?;
    file.write_all(&flash.map_or(VERSION_WITHOUT_FLASH, |_| VERSION).to_le_bytes())?;
    let encoder = zstd::Encoder::new(BlockWriter::new(file), LEVEL)?;
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, encoder);
    write_opening(&mut out, all, &mut shards, writers, flash, now)?;

    let mut count = 0;
    let pages = shards.iter().map(|shard| shard.table().page_numbers()).max().unwrap_or(0);
    let is_small = small_families(&shards, all.coordinator().memory_bytes());
    let tier_of = |item: Item| match is_small[item.header().family().index()] {
        true => TOP_TIER,
        false => item.header().recency().uses.min(TOP_TIER),
    };
    for tier in (0..=TOP_TIER).rev() {
        // A page from each shard in turn, so that a load that stops early favours none.
        for page in (0..pages).rev() {
            for table in shards.iter().map(|s| s.table()).filter(|t| page < t.page_numbers()) {
                for head in table.heads_on(page) {
                    let item = table.item(head);
                    if tier_of(item) == tier && !table.is_dead(head, now) {
                        write_item(&mut out, item, now)?;
                        count += 1;
                    }
                }
            }
        }
    }
    out.write_all(Entry::new_zeroed().as_bytes())?;
    out.into_inner()?.finish()?.flush()?;
    Ok(count)
}

fn small_families(shards: &AllShards, memory_bytes: usize) -> [bool; FamilyId::COUNT] {
    let held = |family: usize| {
        shards
            .iter()
            .map(move |it| it.table().inventory().of_family(FamilyId::from_index(family)).bytes)
    };
    small_among(&std::array::from_fn(|family| held(family).sum()), memory_bytes as u64)
}

//! What each family holds and has done, summed over the shards.

use memglass_engine::Now;
use memglass_families::FamilyId;
use memglass_sight::FamilyStats;

use crate::shards::Shards;

/// Every family, after a row for all other keys.
pub fn family_stats(shards: &Shards, now: Now) -> Vec<FamilyStats> {
    let matcher = shards.lock(0).sight().matcher();
    let ids = || (0..FamilyId::COUNT).map(FamilyId::from_index);
    let new_row = |id| {
        let (held, on_flash, counters) = Default::default();
        FamilyStats { id, family: matcher.family(id).cloned(), held, on_flash, counters }
    };
    let mut rows: Vec<_> = ids().map(new_row).collect();
    shards.for_each(now, |shard| {
        for id in ids() {
            // Items keep the label of a family that has gone until they are relabelled.
            let row = &mut rows[matcher.family(id).map_or(FamilyId::OTHER, |_| id).index()];
            row.held += shard.table().inventory().of_family(id);
            row.on_flash += shard.table().stubs().of_family(id);
            row.counters += shard.sight_mut().counters_of(id);
        }
    });
    rows.retain(|row| row.family.is_some() || row.id == FamilyId::OTHER);
    rows
}

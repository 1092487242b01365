//! Walking the items a few at a time, while they change.

use memglass_engine::{BUCKETS_PER_SEGMENT, CLASS_COUNT, Class, Deadline, Handle, Now};

use crate::fetch::Hit;
use crate::shard::Shard;
use crate::shards::Shards;

const _: () = assert!(CLASS_COUNT <= u64::BITS as usize);

/// A place in the order of shard, bucket and hash. No change to the store alters that order, so a
/// key that is there throughout is visited exactly once. The default is the start of all items.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    /// A bit for each class whose items are left out.
    skipped_classes: u64,
    shard: usize,
    bucket: usize,
    hash: u64,
}

impl Cursor {
    /// The start of a walk that visits only the items of some classes.
    pub fn over_classes(is_wanted: impl Fn(Class) -> bool) -> Self {
        let skipped = Class::all().filter(|&class| !is_wanted(class));
        Self { skipped_classes: skipped.map(|class| 1 << class.index()).sum(), ..Self::default() }
    }

    fn wants(self, class: Class) -> bool {
        self.skipped_classes >> class.index() & 1 == 0
    }

    fn at_shard(self, shard: usize) -> Self {
        Self { shard, bucket: 0, hash: 0, ..self }
    }
}

pub fn scan(
    shards: &Shards,
    mut cursor: Cursor,
    now: Now,
    mut visit: impl FnMut(Hit),
) -> Option<Cursor> {
    let wanted = cursor;
    let mut show = |shard: &Shard, head| {
        let (item, age_limit) = (shard.table().item(head), Deadline::NEVER);
        if wanted.wants(item.class()) && !shard.table().is_dead(head, now) {
            let (cas, old_deadline) = (shard.tokens().of(item), Some(item.deadline()));
            visit(Hit { item, cas, old_deadline, age_limit, wins: false });
        }
    };
    // The index is not ordered by class, so a shard is either read whole or, if it has nothing
    // wanted, passed over. Ending once enough items have been seen would be wrong: one that was
    // written meanwhile could be counted in place of one that was there throughout.
    while cursor.shard < shards.len() {
        let next = shards.with(cursor.shard, now, |shard| {
            has_wanted_items(shard, cursor)
                .then(|| scan_bucket(shard, cursor, |head| show(shard, head)))
        });
        match next {
            Some(next) => return Some(next).filter(|next| next.shard < shards.len()),
            None => cursor = cursor.at_shard(cursor.shard + 1),
        }
    }
    None
}

/// A walk over every item that has not been flushed, whose visitor may change it in place.
pub struct Walk {
    /// One for each shard that has more to visit.
    cursors: Vec<Cursor>,
    heads: Vec<Handle>,
}

impl Walk {
    /// A step visits about so many items of each shard.
    pub const ITEMS_PER_STEP: usize = 64;

    pub fn over(shards: &Shards) -> Self {
        let cursors = (0..shards.len()).map(|number| Cursor::default().at_shard(number));
        Self { cursors: cursors.collect(), heads: Vec::new() }
    }

    /// Goes on in each shard in turn, as `upkeep::sweep` does and for the same reason. False once
    /// all have been visited.
    pub fn step(&mut self, shards: &Shards, mut visit: impl FnMut(&mut Shard, Handle)) -> bool {
        let Self { cursors, heads } = self;
        cursors.retain_mut(|cursor| {
            let (number, mut shard) = (cursor.shard, shards.lock(cursor.shard));
            while cursor.shard == number && heads.len() < Self::ITEMS_PER_STEP {
                *cursor = scan_bucket(&shard, *cursor, |head| heads.push(head));
            }
            heads.retain(|&head| !shard.table().is_flushed(head));
            heads.drain(..).for_each(|head| visit(&mut shard, head));
            cursor.shard == number
        });
        !cursors.is_empty()
    }
}

fn has_wanted_items(shard: &Shard, cursor: Cursor) -> bool {
    Class::all()
        .any(|class| cursor.wants(class) && shard.table().inventory().of_class(class).items > 0)
}

/// Visits one bucket of one segment, and returns the place after it.
fn scan_bucket(shard: &Shard, cursor: Cursor, visit: impl FnMut(Handle)) -> Cursor {
    match shard.table().scan(cursor.bucket, cursor.hash, visit) {
        Some(hash) => Cursor { hash, ..cursor },
        None if cursor.bucket + 1 < BUCKETS_PER_SEGMENT => {
            Cursor { bucket: cursor.bucket + 1, hash: 0, ..cursor }
        }
        None => cursor.at_shard(cursor.shard + 1),
    }
}

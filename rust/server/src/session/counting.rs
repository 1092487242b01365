//! Which of memcached's statistics each outcome of a change adds to.

use memglass_journal::{Failure, Op, Outcome};
use memglass_protocol::Style;
use memglass_store::{Adjusted, Class, Delete, Deleted, Direction, Written};

use super::turn::Turn;
use crate::counters::{ClassCount, Count, PrefixCount};

/// The outcomes as memcached's statistics tell them apart.
#[derive(Clone, Copy)]
enum Counted {
    Hit,
    Miss,
    WrongToken,
    NoMemory,
    /// Only as an attempt.
    Other,
}

impl Counted {
    #[inline]
    fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Stored | Outcome::Deleted | Outcome::Touched => Self::Hit,
            Outcome::NotFound => Self::Miss,
            Outcome::Exists => Self::WrongToken,
            Outcome::NoMemory => Self::NoMemory,
            Outcome::NotStored
            | Outcome::TooLarge
            | Outcome::BadLength
            | Outcome::NonNumeric
            | Outcome::Malformed
            | Outcome::Forbidden
            | Outcome::Refused
            | Outcome::Flushed
            | Outcome::Scheduled
            | Outcome::Evicted
            | Outcome::Expired
            | Outcome::Hit
            | Outcome::Miss => Self::Other,
        }
    }
}

#[inline]
pub fn count_write(turn: &mut Turn, key: &[u8], op: Op, style: Style, written: &Written) {
    match Counted::of(written.outcome) {
        Counted::NoMemory => {
            if !style.is_silent() {
                turn.fail(Failure::NoMemory, b"");
            }
            return turn.meter().count(Count::NoMemory);
        }
        _ if op != Op::Cas => {}
        Counted::Hit => turn.meter().count_in(written.class, ClassCount::CasHits),
        Counted::WrongToken => turn.meter().count_in(written.class, ClassCount::CasBadValue),
        Counted::Miss => turn.meter().count(Count::CasMisses),
        Counted::Other => {}
    }
    count_set(turn, key, written.class);
}

#[inline]
pub fn count_set(turn: &Turn, key: &[u8], class: Class) {
    turn.meter().count_in(class, ClassCount::Sets);
    turn.shared().prefixes.count(key, PrefixCount::Sets);
}

pub fn count_adjust(turn: &Turn, direction: Direction, adjusted: &Adjusted) {
    let (hit, miss) = match direction {
        Direction::Up => (ClassCount::IncrHits, Count::IncrMisses),
        Direction::Down => (ClassCount::DecrHits, Count::DecrMisses),
    };
    let existed = adjusted.old_deadline.is_some();
    match Counted::of(adjusted.outcome) {
        Counted::Hit if existed => turn.meter().count_in(adjusted.class, hit),
        Counted::Miss => turn.meter().count(miss),
        Counted::Hit | Counted::WrongToken | Counted::NoMemory | Counted::Other => {}
    }
}

pub fn count_delete(turn: &Turn, key: &[u8], delete: &Delete, style: Style, deleted: &Deleted) {
    match Counted::of(deleted.outcome) {
        Counted::Hit if !delete.invalidate => {
            turn.meter().count_in(deleted.class, ClassCount::DeleteHits);
        }
        Counted::Miss => turn.meter().count(Count::DeleteMisses),
        Counted::WrongToken if style.is_meta() => turn.meter().count(Count::DeleteMisses),
        Counted::Hit | Counted::WrongToken | Counted::NoMemory | Counted::Other => {}
    }
    turn.shared().prefixes.count(key, PrefixCount::Deletes);
}

//! What a read asks for, and what it gets.

use memglass_journal::{Reason, RuleId};

use super::change::Vivify;
use crate::recent::Found;
use crate::table::{Class, Item};
use crate::time::Deadline;

/// A read of one key, in any of its forms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fetch {
    /// A new exptime.
    pub touch: Option<i64>,
    /// On a miss, store an empty placeholder.
    pub vivify: Option<Vivify>,
    /// The CAS token for a vivified item, in place of a fresh one.
    pub new_cas: Option<u64>,
    /// Win the right to recompute an item that will soon expire.
    pub recache: Option<Recache>,
    /// The client understands winning the right to recompute a stale item.
    pub can_win: bool,
    /// Leave no trace: it does not count as an access.
    pub peek: bool,
    /// The client does not get the value.
    pub without_value: bool,
    /// The request names other keys too.
    pub one_of_many: bool,
}

/// The condition for winning the right to recompute an item early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recache {
    /// Win if the item expires before this exptime.
    pub exptime: i64,
    /// Judge by the deadline that `touch` gives, not by the old one.
    pub after_touch: bool,
}

/// An item that a request found or created.
pub struct Hit<'a> {
    /// The item, before this read is noted on it.
    pub item: Item<'a>,
    /// Its CAS token, as clients see it.
    pub cas: u64,
    /// Its deadline before the request, or `None` if the request created it.
    pub old_deadline: Option<Deadline>,
    /// It expires by then, whatever TTL was asked for.
    pub age_limit: Deadline,
    /// Whether this client is the one to recompute it.
    pub wins: bool,
}

/// What a read that missed found in the key's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// Nothing, for this reason.
    Absent(Reason),
    /// An expired item.
    Expired,
    /// A flushed item.
    Flushed,
}

/// What came of a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetched {
    /// It found an item of this class.
    Hit(Class),
    /// It found no live item.
    Miss(Miss),
    /// The value has this many bytes, more than the caller has room for. Nothing was changed.
    NoRoom(usize),
    /// It asked for a change that this rule refuses, and so it read nothing either.
    Refused(RuleId),
}

impl Miss {
    /// Why the key has no live item.
    pub fn reason(self) -> Reason {
        match self {
            Self::Absent(reason) => reason,
            Self::Expired => Reason::Expired,
            Self::Flushed => Reason::Flushed,
        }
    }
}

impl Fetch {
    /// Itself, if it wants nothing but the value. Where this is inlined, the compiler knows the
    /// other fields, and leaves out the work that they would ask for.
    #[inline(always)]
    pub fn if_plain(&self) -> Option<Self> {
        let is_plain =
            !(self.changes() || self.recache.is_some() || self.peek || self.without_value);
        let Self { can_win, one_of_many, .. } = *self;
        is_plain.then(|| Self { can_win, one_of_many, ..Self::default() })
    }

    #[inline(always)]
    pub(super) fn found(&self) -> Found {
        if self.one_of_many { Found::OneOfMany } else { Found::Value }
    }

    /// Whether it shows that the item is needed.
    #[inline(always)]
    pub(super) fn is_use(&self) -> bool {
        !self.peek || self.touch.is_some()
    }

    /// Whether it can be an event.
    pub fn changes(&self) -> bool {
        self.touch.is_some() || self.vivify.is_some()
    }
}

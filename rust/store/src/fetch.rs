//! What a read asks for, and what it gets.

use memglass_engine::{Class, Deadline, Item, Now};
use memglass_journal::{Reason, RuleId};
use memglass_sight::{Found, Reading};

use crate::change::{Refuser, Vivify};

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
    /// Whatever is there, this rule hides it from the client.
    Hidden(RuleId),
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
    /// It asked for a change that is refused, and so it read nothing either.
    Refused(Refuser),
    /// Another client is loading the key, and a rule lets it wait for so many milliseconds. Read
    /// again with an `Offer` in the client's `Patience`. If the answer is the same then, the waker
    /// is woken when the key changes.
    NotYet(u32),
    /// The value is on flash. Nothing was changed. Read again after `Store::recall`.
    OnFlash,
}

impl Miss {
    /// Why the key has no live item.
    pub fn reason(self) -> Reason {
        match self {
            Self::Absent(reason) => reason,
            Self::Expired => Reason::Expired,
            Self::Flushed => Reason::Flushed,
            Self::Hidden(_) => Reason::Unknown,
        }
    }
}

impl Fetch {
    /// Itself, if it wants nothing but the value. Where this is inlined, the compiler knows the
    /// other fields, and leaves out the work that they would ask for.
    #[inline(always)]
    pub fn if_value_only(&self) -> Option<Self> {
        let is_value_only =
            !(self.changes() || self.recache.is_some() || self.peek || self.without_value);
        let Self { can_win, one_of_many, .. } = *self;
        is_value_only.then(|| Self { can_win, one_of_many, ..Self::default() })
    }

    /// As sight is told of it. The one who `wins` the right to recompute a value builds nothing on it.
    #[inline(always)]
    pub(crate) fn reading(&self, wins: bool) -> Reading {
        let value = if self.one_of_many { Found::OneOfMany } else { Found::Value };
        Reading {
            found: (!self.without_value).then_some(if wins { Found::Nothing } else { value }),
            is_use: !self.peek || self.touch.is_some(),
        }
    }

    /// Whether this client is the one to recompute the item.
    #[inline(always)]
    pub(crate) fn wins(&self, item: Item, now: Now) -> bool {
        // A closure that borrowed `self` would keep the compiler from treating its fields as constants.
        let touch = self.touch;
        let expires_soon = self.recache.is_some_and(move |recache| {
            let touched = touch.filter(|_| recache.after_touch);
            let deadline = touched.map_or(item.deadline(), |to| Deadline::from_exptime(to, now));
            // In whole seconds, as the client sees them. Exptime 0 is no threshold at all.
            let threshold = Deadline::from_exptime(recache.exptime, now).ttl(now);
            deadline.ttl(now).zip(threshold).is_some_and(|(ttl, threshold)| ttl < threshold)
        });
        self.can_win && !item.is_won() && (item.is_stale() || expires_soon)
    }

    /// Whether its client would load the value after a miss, and has no lease of its own making.
    #[inline(always)]
    pub(crate) fn may_wait(&self) -> bool {
        !self.without_value && self.vivify.is_none()
    }

    /// Whether it can be an event.
    pub fn changes(&self) -> bool {
        self.touch.is_some() || self.vivify.is_some()
    }
}

//! A change as sight is told of it.

use memglass_engine::{Deadline, Departures, Detached, Item, Key, Now, PAGE_BYTES, Pieces};
use memglass_frameworks::values;
use memglass_journal::{Facts, Op, Outcome};

use crate::recent::Stamp;

/// A change that is about to be made to a key.
pub struct Attempt<'a> {
    pub key: Key<'a>,
    pub op: Op,
    /// The key's live item.
    pub old: Option<Item<'a>>,
    /// The item in the request, if it carried one.
    pub sent: Option<&'a Sent<'a>>,
    pub intent: Intent,
    /// The shard's latest event, and why its absent keys have left.
    pub latest: Stamp,
    pub departures: &'a Departures,
}

/// What a change is going to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// Store an item with this deadline.
    Store(Deadline),
    /// Touch, invalidate or remove the item, if there is one.
    Alter,
    Refused(Outcome),
}

impl<'a> Attempt<'a> {
    /// If it is an `add` that has come second, the item that came first. An empty one only probes.
    #[inline]
    pub fn beaten_by(&self) -> Option<Item<'a>> {
        let is_beaten = self.op == Op::Add
            && matches!(self.intent, Intent::Refused(Outcome::NotStored))
            && self.sent.is_some_and(|sent| sent.size > 0);
        self.old.filter(|_| is_beaten)
    }

    /// Whether it is an `add` that has come second, and with other bytes than the first.
    pub(crate) fn disputes(&self) -> bool {
        self.beaten_by().zip(self.sent).is_some_and(|(first, sent)| !sent.is_same_as(first))
    }
}

/// The item in a request.
#[derive(Clone, Copy, Default)]
pub struct Sent<'a> {
    pub flags: u32,
    pub exptime: i64,
    pub size: usize,
    /// Empty if the request was refused before its value was read.
    pub value: Pieces<'a>,
    pub has_cas: bool,
    /// Only for a value that `is_large`.
    pub likeness: Likeness,
}

/// How a value stands to the one that it replaces.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Likeness {
    /// Or it was not worth finding out.
    #[default]
    Different,
    Same,
    /// It differs only in the time that it carries.
    Refreshed,
}

impl Sent<'_> {
    pub fn facts(&self, now: Now) -> Facts {
        let ttl = Deadline::from_exptime(self.exptime, now).event_ttl(now);
        Facts { flags: self.flags, ttl, size: self.size as u32, cas: 0 }
    }

    /// Too large to compare under a lock. Its `likeness` is found beforehand, by `compare`.
    #[inline]
    pub fn is_large(&self) -> bool {
        self.size >= PAGE_BYTES
    }

    /// Whether the lengths allow any likeness.
    pub fn may_resemble(&self, old: Item) -> bool {
        values::may_differ_in_a_time(self.size, old.value_len()) || self.size == old.value_len()
    }

    /// Whether a large value could be the same, by its length and its first page.
    pub fn begins_as(&self, old: Item) -> bool {
        let start = self.value.start().get(..PAGE_BYTES);
        self.size == old.value_len() && (old.is_compressed() || old.stored_pieces().next() == start)
    }

    /// It takes as long as the value is.
    pub fn compare(&self, old: &Detached, now: Now) -> Likeness {
        if old.is(self.value) {
            Likeness::Same
        } else if !old.is_compressed()
            && values::may_differ_in_a_time(self.size, old.plain_len())
            && values::differ_in_one_time(&old.plain(), &self.value.joined(), now.unix_ms() / 1000)
        {
            Likeness::Refreshed
        } else {
            Likeness::Different
        }
    }

    #[inline]
    pub fn is_same_as(&self, old: Item) -> bool {
        if self.is_large() { self.likeness == Likeness::Same } else { old.value_is(self.value) }
    }

    /// Whether it is a cached result that was computed again, and owes nothing to `old`.
    pub(crate) fn refreshes(&self, old: Item, now: Now) -> bool {
        let likeness =
            || if self.is_large() { self.likeness } else { self.compare(&old.detach(), now) };
        values::is_always_recomputed(self.value.start())
            || (values::may_differ_in_a_time(self.size, old.value_len())
                // Nothing is decompressed under a lock, so a compressed value gets the benefit of the doubt.
                && (old.is_compressed() || likeness() != Likeness::Different))
    }

    /// Whether the value is a whole number, as a count is stored.
    pub(crate) fn is_number(&self) -> bool {
        let start = self.value.start();
        let digits = start.strip_prefix(b"-").unwrap_or(start);
        (1..=20).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit)
    }
}

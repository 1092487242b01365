//! A change as an operation hands it to the write gate, and what it gets back.

use memglass_engine::{Deadline, Handle, Marks, Value};
use memglass_journal::{Facts, Op, Outcome, RuleId};
use memglass_sight::{Intent, Sent};

/// What to create if the key is absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vivify {
    /// The new item's exptime.
    pub exptime: i64,
    /// Whether the key was sent in base64.
    pub binary_key: bool,
}

/// A change that a request asks for.
pub struct Change<'a> {
    pub op: Op,
    /// The item in the request, if it carried one.
    pub sent: Option<Sent<'a>>,
    pub plan: Plan<'a>,
}

/// What a request would do, given the item that it found.
pub enum Plan<'a> {
    /// Nothing: a condition does not hold, or the request is faulty.
    Refuse(Outcome),
    /// Nothing: the key is too long, or has a space in it.
    RefuseKey,
    Store(Version<'a>),
    Touch(Deadline),
    MarkStale {
        deadline: Option<Deadline>,
        cas: Option<u64>,
    },
    Remove,
    /// Store nothing, and remove the item that is there. Only a rule asks for it.
    Drop,
    /// Store nothing, and keep the item that is there until then. Only a rule asks for it.
    Keep(Deadline),
}

/// An item to store.
pub struct Version<'a> {
    pub value: Value<'a>,
    /// The value begins with the old item's whole pages.
    pub keeps_pages: bool,
    pub deadline: Deadline,
    /// A token in place of a fresh one.
    pub cas: Option<u64>,
    pub marks: Marks,
}

impl<'a> Change<'a> {
    /// A change whose request carried no item.
    pub fn new(op: Op, plan: Plan<'a>) -> Self {
        Self { op, sent: None, plan }
    }
}

impl Plan<'_> {
    /// Whether the request makes no sense. It changes nothing, and its own error says the most.
    pub fn is_faulty(&self) -> bool {
        matches!(self, Self::RefuseKey | Self::Refuse(Outcome::Malformed | Outcome::BadLength))
    }

    #[inline(always)]
    pub fn intent(&self) -> Intent {
        match self {
            Self::Store(version) => Intent::Store(version.deadline),
            Self::Touch(_) | Self::MarkStale { .. } | Self::Remove => Intent::Alter,
            &Self::Refuse(outcome) => Intent::Refused(outcome),
            Self::RefuseKey => Intent::Refused(Outcome::Malformed),
            Self::Drop | Self::Keep(_) => Intent::Refused(Outcome::NotStored),
        }
    }
}

impl<'a> Version<'a> {
    /// A value of less than a page, without marks.
    pub fn of(tail: &'a [u8], flags: u32, deadline: Deadline, cas: Option<u64>) -> Self {
        let value = Value { flags, tail, ..Value::default() };
        Self { value, keeps_pages: false, deadline, cas, marks: Marks::default() }
    }
}

/// What keeps a client from making a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refuser {
    /// The key's rule.
    Rule(RuleId),
    /// The client may change nothing.
    ReadOnly,
}

/// What came of a change.
pub struct Done {
    /// As its client is told.
    pub outcome: Outcome,
    /// The item that was stored or altered, if it is still there.
    pub head: Option<Handle>,
    /// That item as the event describes it.
    pub facts: Option<Facts>,
    pub refused_by: Option<Refuser>,
    /// The item expires by then, whatever TTL was asked for.
    pub age_limit: Deadline,
}

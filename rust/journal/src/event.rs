//! An event as it lies in the history and in queues: a fixed record, the key, then the value.

use zerocopy::{FromZeros, Immutable, IntoBytes, TryFromBytes};

use crate::bits::set_bits;
use crate::names::{Action, Finding, Op, Outcome, Reason, RuleMode};
use crate::origin::Origin;
use crate::rule_action::RuleAction;
use crate::writers::WriterId;

/// The longest key that memcached's protocols allow.
pub const MAX_KEY_LEN: usize = 250;

/// A bit for each `Finding`.
type FindingBits = u32;

const _: () = assert!(Finding::ALL.len() <= FindingBits::BITS as usize);

/// An item, apart from its key and value.
#[derive(Clone, Copy, Debug, FromZeros, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Facts {
    /// The CAS token, or 0 for none.
    pub cas: u64,
    /// The client's flags.
    pub flags: u32,
    /// Seconds left: 0 is never, and -1 is already expired.
    pub ttl: i64,
    /// The value's length.
    pub size: u32,
}

/// The item that an operation found, or that left.
#[derive(Clone, Copy, Debug, FromZeros, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Previous {
    /// What it was.
    pub facts: Facts,
    /// The time since it was written.
    pub age_ms: u64,
    /// The time since it was last used.
    pub idle_seconds: u32,
    /// Who wrote it.
    pub writer: WriterId,
    /// Whether it had been read.
    pub fetched: bool,
}

/// Which of a record's fields apply.
#[derive(Clone, Copy)]
enum Has {
    Item = 1,
    Ttl = 2,
    Previous = 4,
    Reason = 8,
    Value = 16,
    DroppedPrevious = 32,
    Rule = 64,
}

/// The part of an event that has a fixed size.
#[derive(Clone, Copy, TryFromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Record {
    /// Rises for any one key.
    pub seq: u64,
    /// When it happened.
    pub unix_us: u64,
    item: Facts,
    previous: Previous,
    /// Who asked for it.
    pub origin: Origin,
    /// What was asked for.
    pub op: Op,
    /// What came of it.
    pub outcome: Outcome,
    reason: Reason,
    findings: FindingBits,
    rule: RuleAction,
    has: u8,
    key_len: u8,
    value_len: u16,
}

impl Record {
    pub(crate) const BYTES: usize = size_of::<Self>();

    /// A record without details. The journal numbers it.
    pub fn new(op: Op, outcome: Outcome, origin: Origin, unix_us: u64) -> Self {
        Self {
            seq: 0,
            unix_us,
            item: Facts::new_zeroed(),
            previous: Previous::new_zeroed(),
            origin,
            op,
            outcome,
            reason: Reason::Unknown,
            findings: 0,
            rule: RuleAction::BLANK,
            has: 0,
            key_len: 0,
            value_len: 0,
        }
    }

    /// The item as stored or, if the write failed, as sent.
    pub fn item(&self) -> Option<Facts> {
        self.has(Has::Item).then_some(self.item)
    }

    /// The item's TTL, or a flush's delay.
    pub fn ttl(&self) -> Option<i64> {
        self.has(Has::Ttl).then_some(self.item.ttl)
    }

    /// The live item that the operation found, or the item that left.
    pub fn previous(&self) -> Option<Previous> {
        self.has(Has::Previous).then_some(self.previous)
    }

    /// Whether the item that the operation found was removed, although the operation failed.
    pub fn dropped_previous(&self) -> bool {
        self.has(Has::DroppedPrevious)
    }

    /// Sets [`Self::dropped_previous`].
    pub fn set_dropped_previous(&mut self) {
        self.has |= Has::DroppedPrevious as u8;
    }

    /// Why an operation that needs a live key found none.
    pub fn reason(&self) -> Option<Reason> {
        self.has(Has::Reason).then_some(self.reason)
    }

    /// What a rule did about it, or would have done.
    pub fn rule(&self) -> Option<RuleAction> {
        self.has(Has::Rule).then_some(self.rule)
    }

    /// What a rule really did about it.
    pub fn enforced(&self) -> Option<Action> {
        self.rule().filter(|rule| rule.mode == RuleMode::Enforce).map(|rule| rule.action)
    }

    /// Whether a rule has kept the write from being stored, and removed its key.
    pub fn was_dropped(&self) -> bool {
        self.outcome == Outcome::NotStored
            && self.enforced().is_some_and(|action| action != Action::ExpireDoubtfulFill)
    }

    /// Sets [`Self::rule`].
    pub fn set_rule(&mut self, rule: RuleAction) {
        self.rule = rule;
        self.has |= Has::Rule as u8;
    }

    /// The mistakes that the event shows.
    #[inline(always)]
    pub fn findings(&self) -> impl Iterator<Item = Finding> + use<> {
        set_bits(self.findings).map_while(|bit| Finding::ALL.get(bit).copied())
    }

    /// Sets [`Self::item`] and [`Self::ttl`].
    pub fn set_item(&mut self, item: Facts) {
        self.item = item;
        self.has |= Has::Item as u8 | Has::Ttl as u8;
    }

    /// Sets [`Self::ttl`] alone.
    pub fn set_ttl(&mut self, ttl: i64) {
        self.item.ttl = ttl;
        self.has |= Has::Ttl as u8;
    }

    /// Sets [`Self::previous`].
    pub fn set_previous(&mut self, previous: Previous) {
        self.previous = previous;
        self.has |= Has::Previous as u8;
    }

    /// Sets [`Self::reason`].
    pub fn set_reason(&mut self, reason: Reason) {
        self.reason = reason;
        self.has |= Has::Reason as u8;
    }

    /// Adds to [`Self::findings`].
    pub fn add_finding_if(&mut self, finding: Finding, found: bool) {
        self.findings |= FindingBits::from(found) << finding as u8;
    }

    /// Empties [`Self::findings`].
    pub fn clear_findings(&mut self) {
        self.findings = 0;
    }

    pub(crate) fn set_lengths(&mut self, key: &[u8], value: &[u8], values_wanted: bool) {
        (self.key_len, self.value_len) = (key.len() as u8, value.len() as u16);
        let carried_an_empty_one = self.op.is_storage() && self.item().is_some_and(|i| i.size == 0);
        if !value.is_empty() || (values_wanted && carried_an_empty_one) {
            self.has |= Has::Value as u8;
        }
    }

    /// How much of its value a published event carries.
    pub fn carried_value_len(&self) -> usize {
        self.value_len.into()
    }

    pub(crate) fn encoded_len(&self) -> usize {
        Self::BYTES + usize::from(self.key_len) + usize::from(self.value_len)
    }

    /// Appends a published event in the form that [`Event::take`] reads.
    #[inline]
    pub fn encode(&self, key: &[u8], value: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
        out.extend_from_slice(key);
        if !value.is_empty() {
            out.extend_from_slice(value);
        }
    }

    fn has(&self, field: Has) -> bool {
        self.has & field as u8 != 0
    }
}

/// An event, borrowed from its encoded form.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    /// Everything but the key and the value.
    pub record: Record,
    /// Empty for a flush.
    pub key: &'a [u8],
    /// The start of the value that a write carried, if values are recorded.
    pub value: Option<&'a [u8]>,
}

impl<'a> Event<'a> {
    /// Takes the first event off encoded ones.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let (record, rest) = Record::try_read_from_prefix(bytes).ok()?;
        let (key, rest) = rest.split_at(record.key_len.into());
        let (value, rest) = rest.split_at(record.value_len.into());
        *bytes = rest;
        Some(Self { record, key, value: record.has(Has::Value).then_some(value) })
    }

    /// Every event in a run of encoded ones.
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::take(&mut bytes))
    }
}

//! The mistakes that show when a value is stored.

use memglass_journal::{Facts, Finding, Op, Record, WriterId};

use crate::client::Call;
use crate::key::Key;
use crate::readers::Recall;
use crate::shard::Shard;
use crate::table::{Handle, Header, Item, Mark};
use crate::time::{Deadline, Now, is_mistaken_for_a_date};

/// How lately another writer must have stored a value for its loss to look like a race.
const MOMENTS_MS: u64 = 2000;
/// A header counts renewals in tenths of the TTL.
const RENEWALS_PER_TTL: u64 = 10;

pub fn is_fresh_from_another(item: &Header, writer: WriterId, now: Now) -> bool {
    ({ item.writer }) != writer && now.ms < item.written_ms() + MOMENTS_MS
}

/// The item in a request.
#[derive(Clone, Copy, Default)]
pub struct Sent<'a> {
    pub flags: u32,
    pub exptime: i64,
    pub size: usize,
    /// Empty if the request was refused before its value was read.
    pub value: &'a [u8],
    pub has_cas: bool,
}

impl Sent<'_> {
    pub fn facts(&self, now: Now) -> Facts {
        let ttl = Deadline::from_exptime(self.exptime, now).event_ttl(now);
        Facts { flags: self.flags, ttl, size: self.size as u32, cas: 0 }
    }
}

/// Notes in `record` the mistakes that a write shows, and in `new` what later ones are judged by.
#[inline]
pub fn examine(
    shard: &Shard,
    key: Key,
    old: Option<Handle>,
    sent: &Sent,
    new: &mut Header,
    record: &mut Record,
    call: &Call,
) {
    let (now, writer) = (call.now, new.writer);
    if old.is_some() && matches!(record.op, Op::Append | Op::Prepend) {
        return;
    }
    record.add_finding_if(
        Finding::ExpiredOnArrival,
        sent.size > 0 && is_mistaken_for_a_date(sent.exptime, now),
    );
    let recall = || shard.readers.recall(key.hash, writer, now);
    let Some(old) = old else { return new.set(Mark::Filled, recall() != Recall::NotRead) };
    let overwrite = Overwrite {
        old: shard.table.item(old),
        new: *new,
        value: sent.value,
        flags: sent.flags,
        checked: sent.has_cas,
        cas_read: call.client.last_read(key.hash, now),
        now,
    };
    new.set_renewals(overwrite.renewals());
    new.set(
        Mark::Filled,
        overwrite.old.header.is(Mark::Filled) && overwrite.may_be_a_fill(recall()),
    );
    overwrite.report(new.renewals(), recall, record);
}

struct Overwrite<'a> {
    old: Item<'a>,
    new: Header,
    value: &'a [u8],
    flags: u32,
    /// It has a CAS condition.
    checked: bool,
    /// The token that the writing connection last saw on this key.
    cas_read: Option<u64>,
    now: Now,
}

impl Overwrite<'_> {
    /// For how long rewrites, this one included, have kept the same value alive.
    fn renewals(&self) -> u8 {
        let old = self.old.header;
        let Some((old_end, new_end)) = old.deadline().ms().zip(self.new.deadline().ms()) else {
            return 0;
        };
        let (then, now) = (old.written_ms(), self.new.written_ms());
        // Rewrites towards one fixed date do not put it off.
        let postponed = new_end > now && new_end >= old_end + now.saturating_sub(then) / 2;
        if !postponed || !self.old.value_is(self.value) {
            return 0;
        }
        // Counting the ticks crossed, not the time passed, loses nothing to rounding. What goes
        // beyond one TTL was the doing of touches.
        let tick_ms = (new_end - now).div_ceil(100) * 100 / RENEWALS_PER_TTL;
        let ticks = (now / tick_ms).saturating_sub(then / tick_ms).min(RENEWALS_PER_TTL);
        old.renewals() + ticks as u8
    }

    /// Hosts that miss a key together fill it within moments of each other.
    fn may_be_a_fill(&self, recall: Recall) -> bool {
        recall == Recall::Read
            || (recall == Recall::Unsure && self.now.ms < self.old.header.written_ms() + MOMENTS_MS)
    }

    fn report(&self, renewals: u8, recall: impl Fn() -> Recall, record: &mut Record) {
        let old = self.old.header;
        let writer = self.new.writer;
        // A placeholder or a stale item is there to be overwritten.
        let is_real = self.old.value_len() > 0 && !old.is(Mark::Stale);
        let unchecked = is_real && !self.checked;
        let lost = unchecked && self.cas_read.is_some_and(|cas| cas != old.cas);
        let blind = unchecked
            && self.cas_read.is_none()
            && is_fresh_from_another(old, writer, self.now)
            && match recall() {
                Recall::Read => false,
                Recall::NotRead => true,
                // Most likely two hosts missed the key together, and both filled it.
                Recall::Unsure => !old.is(Mark::Filled),
            }
            && !self.old.value_is(self.value);
        let reflagged = is_real && { old.writer } != writer && self.old.flags() != self.flags;
        record.add_finding_if(Finding::LostUpdate, lost);
        record.add_finding_if(Finding::BlindOverwrite, blind);
        record.add_finding_if(Finding::FlagsChanged, reflagged);
        record.add_finding_if(Finding::TtlKeptAlive, renewals == Header::MAX_RENEWALS);
    }
}

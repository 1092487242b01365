//! One run of a session: what it has to work with, and why it ends.

use memglass_journal::RuleId;
use memglass_protocol::{Need, Style, reply};
use memglass_store::{Call, Now};

use super::replies::Splices;
use super::state::Session;
use crate::counters::{Count, Meter};
use crate::shared::Shared;

/// What a thread brings to every session that it runs.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// What all threads share.
    pub shared: &'a Shared,
    /// The thread's own counters.
    pub meter: &'a Meter,
}

impl<'a> Context<'a> {
    /// The context of the worker with this number.
    pub fn new(shared: &'a Shared, worker: usize) -> Self {
        Self { shared, meter: shared.meters.of_worker(worker) }
    }
}

/// Why a session has stopped running. Whatever it is, the replies so far are to be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It needs this, counted from the first byte that it has not taken.
    Input(Need),
    /// It has had its share of time or room, and can go on.
    Yield,
    /// The next reply alone needs this much room.
    Room(usize),
    /// The housekeeper must do something first.
    Task,
    /// It follows the journal and has caught up. It takes all input, and ignores it.
    Events,
    /// The connection is to be closed.
    Close,
}

impl Pause {
    /// It has taken all its input, and can use any more.
    pub const ANY_INPUT: Self = Self::Input(Need::Bytes(1));
}

/// `Ok` is to go on, perhaps in another state.
pub type Step = Result<(), Pause>;

/// One run of a session.
pub struct Turn<'a, 't> {
    pub session: &'t mut Session<'a>,
    pub shared: &'a Shared,
    pub meter: &'a Meter,
    pub now: Now,
    /// What has not been taken yet.
    pub input: &'t [u8],
    pub out: &'t mut Vec<u8>,
    /// The pages that go among those bytes.
    pub splices: &'t mut Splices,
    pub room: usize,
    /// How many more plain requests it may run. A costly one counts as several.
    pub credit: usize,
}

impl Turn<'_, '_> {
    /// Moves past this much of the input.
    pub fn take(&mut self, bytes: usize) {
        self.input = &self.input[bytes..];
    }

    /// How much of the room is used.
    #[inline]
    pub fn reply_bytes(&self) -> usize {
        self.out.len() + self.splices.len()
    }

    /// Comes before every reply, and leaves room for any but a value or a report.
    #[inline]
    pub fn spend(&mut self, cost: usize) -> Step {
        if self.credit == 0 {
            self.meter.count(Count::Yields);
            return Err(Pause::Yield);
        }
        if self.reply_bytes() + reply::MAX_OVERHEAD > self.room {
            return Err(Pause::Yield);
        }
        self.credit = self.credit.saturating_sub(cost);
        Ok(())
    }

    /// For a reply of `bytes` that does not fit.
    pub fn out_of_room(&self, bytes: usize) -> Pause {
        if bytes <= self.room { Pause::Yield } else { Pause::Room(bytes) }
    }

    /// Answers a change that a rule has refused.
    #[cold]
    pub fn refuse_by_rule(&mut self, style: Style, rule: RuleId) {
        reply::refused(self.out, style, self.shared.store.writers.names().of_rule(rule));
    }

    /// The circumstances of a change, for the store and its journal.
    #[inline]
    pub fn call(&mut self, style: Style) -> Call<'_> {
        self.session.client.origin.meta = style.is_meta();
        Call { client: &mut self.session.client, now: self.now, silent: style.is_silent() }
    }
}

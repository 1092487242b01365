//! One run of a session: what it has to work with, and why it ends.

use std::fmt;
use std::task::Waker;

use memglass_insight::Text;
use memglass_journal::{Failure, Origin, WriterId};
use memglass_protocol::{Need, Parser, Style, reply};
use memglass_store::{Call, Client, Now, Output, Pages, Recalls, Refuser, View};

use super::replies::Replies;
use super::waiting::Waiting;
use crate::counters::{Asker, Count, Meter};
use crate::log::Level;
use crate::shared::Shared;
use crate::tasks::{Answer, Request, Task};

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

/// A wait's deadline, if it has one, in milliseconds from now.
pub type Within = Option<u32>;

/// Why a session has stopped running. Whatever it is, the replies so far are to be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It needs this, counted from the first byte that it has not taken.
    Input(Need),
    /// It has had its share of time or room, and can go on.
    Yield,
    /// The next reply alone needs this much room.
    Room(usize),
    /// It is to run again once its waker is woken, or at the deadline. Sooner does no harm.
    Wait(Within),
    /// The connection is to be closed.
    Close,
}

impl Pause {
    /// It has taken all its input, and can use any more.
    pub const ANY_INPUT: Self = Self::Input(Need::Bytes(1));
}

/// `Ok` is to go on, perhaps in another state.
pub type Step = Result<(), Pause>;

/// What is known of a client from one request to the next.
pub struct Caller {
    pub parser: Parser,
    pub client: Client,
    /// The user that it has logged in as.
    pub user: Option<Vec<u8>>,
    /// That user's number, until its connection has heard of it.
    pub new_login: Option<WriterId>,
    /// Whether logins were enforced when it connected.
    pub had_to_log_in: bool,
    pub requests: u64,
    /// Those that a health check or a monitor could have sent.
    pub keyless_requests: u64,
    /// Its latest failure, and how many requests had been run before.
    pub failed: Option<(Failure, u64)>,
    /// Gets its connection another turn, from any thread.
    pub waker: Waker,
    /// To the task that its next request has posted.
    pub answer: Option<Answer>,
    pub waiting: Waiting,
    pub recalls: Recalls,
    /// When its next request, a write, stops waiting for flash to make room.
    pub held_until_ms: Option<u64>,
}

/// All that a command works with: the input, the replies, and its share of time and room.
pub struct Turn<'a, 't> {
    caller: &'t mut Caller,
    context: Context<'a>,
    now: Now,
    input: &'t [u8],
    replies: &'t mut Replies,
    room: usize,
    /// How many more ordinary requests it may run. A costly one counts as several.
    credit: usize,
}

impl<'a, 't> Turn<'a, 't> {
    pub fn new(
        caller: &'t mut Caller,
        context: Context<'a>,
        now: Now,
        input: &'t [u8],
        replies: &'t mut Replies,
        room: usize,
    ) -> Self {
        let credit = context.shared.settings.requests_per_turn;
        Self { caller, context, now, input, replies, room, credit }
    }

    pub fn shared(&self) -> &'a Shared {
        self.context.shared
    }

    pub fn meter(&self) -> &'a Meter {
        self.context.meter
    }

    pub fn now(&self) -> Now {
        self.now
    }

    pub fn caller(&mut self) -> &mut Caller {
        self.caller
    }

    pub fn origin(&self) -> Origin {
        self.caller.client.origin()
    }

    pub fn asker(&self) -> Asker {
        (self.origin().writer, self.now.ms)
    }

    /// What the rules let it see now.
    pub fn view(&self) -> View {
        self.shared().store.view(self.origin().writer)
    }

    /// What has not been taken yet.
    pub fn input(&self) -> &'t [u8] {
        self.input
    }

    pub fn out(&mut self) -> &mut Vec<u8> {
        &mut self.replies.bytes
    }

    /// Moves past this much of the input.
    pub fn take(&mut self, bytes: usize) {
        self.input = &self.input[bytes..];
    }

    #[inline]
    pub fn take_request(&mut self, bytes: usize) {
        self.caller.requests += 1;
        self.take(bytes);
    }

    /// Comes before every reply, and leaves room for any but a value or a report.
    #[inline]
    pub fn spend(&mut self, cost: usize) -> Step {
        if self.credit == 0 {
            self.meter().count(Count::Yields);
            return Err(Pause::Yield);
        }
        if self.replies.len() + reply::MAX_OVERHEAD > self.room {
            return Err(Pause::Yield);
        }
        self.charge(cost);
        Ok(())
    }

    /// For work that is done already.
    pub fn charge(&mut self, cost: usize) {
        self.credit = self.credit.saturating_sub(cost);
    }

    /// For a reply of `bytes` that does not fit.
    pub fn out_of_room(&self, bytes: usize) -> Pause {
        if bytes <= self.room { Pause::Yield } else { Pause::Room(bytes) }
    }

    /// A reply whose size is known only once it is written. It is written again if it is too long.
    pub fn report(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Step {
        let start = self.out().len();
        write(self.out());
        let len = self.out().len() - start;
        if self.replies.len() <= self.room {
            return Ok(());
        }
        self.out().truncate(start);
        // The margin is for its growth meanwhile.
        Err(self.out_of_room(len + len / 8))
    }

    /// The same for one that tells of keys.
    pub fn report_in_view(&mut self, write: impl FnOnce(&mut Vec<u8>, &View)) -> Step {
        let view = self.view();
        self.report(|out| write(out, &view))
    }

    /// Has the optimizer answer. The request stays in the input, and runs again once it has.
    pub fn delegate(&mut self, task: Task, style: Style) -> Step {
        // Or the answer would be held for as long as the client does not read what came before.
        if self.replies.len() > 0 {
            return Err(Pause::Yield);
        }
        let (asker, style) = (self.origin().writer, style.for_error());
        let (shared, Caller { waker, answer, .. }) = (self.shared(), &mut *self.caller);
        let post = || shared.tasks.post(Request { task, style, asker }, waker, &shared.store);
        let posted = answer.get_or_insert_with(post).clone();
        let reply = posted.get().ok_or(Pause::Wait(None))?;
        self.report(|out| out.extend_from_slice(reply))?;
        self.caller.answer = None;
        Ok(())
    }

    /// Notes that the request at hand has failed. `detail` is no key and no password.
    #[cold]
    pub fn fail(&mut self, failure: Failure, detail: &[u8]) {
        self.caller.failed = Some((failure, self.caller.requests));
        self.shared().failures.note(self.origin(), failure, detail, self.now);
    }

    /// Answers a change that this client may not make.
    #[cold]
    pub fn refuse(&mut self, style: Style, refuser: Refuser) {
        let names = self.shared().store.writers().names();
        let (failure, detail, words) = match refuser {
            Refuser::Rule(rule) => (Failure::Rule, names.of_rule(rule), "refused by rule "),
            Refuser::ReadOnly => (Failure::ReadOnly, "", "this user is read-only"),
        };
        reply::refused(self.out(), style, &[words, detail].concat());
        // Otherwise it is a `hidden_error`.
        if !style.is_silent() {
            self.fail(failure, detail.as_bytes());
        }
    }

    /// The circumstances of a change, for the store and its journal.
    #[inline]
    pub fn call(&mut self, style: Style) -> Call<'_> {
        self.call_to_read(style).0
    }

    /// The same for a read, with the place for its reply. `spend` must come first.
    #[inline]
    pub fn call_to_read(&mut self, style: Style) -> (Call<'_>, Output<'_>) {
        let room = self.room.saturating_sub(self.replies.len() + reply::MAX_OVERHEAD);
        let Caller { client, recalls, .. } = &mut *self.caller;
        client.set_meta(style.is_meta());
        let call = Call { client, now: self.now, silent: style.is_silent() };
        (call, Output::new(&mut self.replies.bytes, room).with_recalls(recalls))
    }

    /// Puts the pages of a large value among the replies, at this offset in their bytes.
    pub fn splice(&mut self, offset: usize, pages: Pages) {
        self.replies.splices.push(offset, pages);
    }

    /// Logs who has removed many keys at once.
    pub fn log_deed(&self, deed: fmt::Arguments) {
        let (Shared { log, store, .. }, origin) = (self.shared(), self.origin());
        let Some(address) = origin.address().filter(|_| log.flushes.allows()) else { return };
        let writer = Text::of(store.writers().names().get(origin.writer).unwrap_or_default());
        log.write(Level::Info, format_args!("{writer} ({address}) {deed}"));
    }
}

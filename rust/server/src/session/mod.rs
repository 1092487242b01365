//! One client's conversation: requests in, replies out. It does no I/O and reads no clock.

// A wildcard arm would let a new command or outcome pass without a permission or a counter.
#![warn(clippy::wildcard_enum_match_arm)]

mod admin;
mod admission;
mod counting;
mod dump;
mod failing;
mod flash;
mod follow;
mod items;
mod login;
mod parking;
mod permissions;
mod purge;
mod reads;
mod refusals;
mod replies;
mod requests;
mod state;
mod turn;
mod uploads;
mod waiting;

use std::ops::ControlFlow;
use std::task::Waker;

use memglass_journal::{Failure, Origin, WriterId};
use memglass_protocol::{Frame, Parser};
use memglass_store::{Client, Key, Now, Pages, Store};

pub use parking::ParkedSession;
pub use replies::Replies;
pub use turn::{Context, Pause, Within};

use self::parking::Amendment;
use self::state::State;
use self::turn::{Caller, Turn};
use crate::shared::Shared;

/// One client's conversation.
pub struct Session<'a> {
    caller: Caller,
    state: State<'a>,
}

impl<'a> Session<'a> {
    /// For a client that has just connected. `waker` ends a `Pause::Wait`.
    pub fn new(origin: Origin, waker: Waker, shared: &Shared) -> Self {
        let parser = Parser {
            max_item_bytes: shared.settings.store.max_item_bytes,
            paged_bytes: 0,
            binary: false,
            awaiting_login: shared.users.must_log_in(),
        };
        let client = Client::new(origin);
        Self {
            caller: Caller {
                parser,
                client,
                user: None,
                new_login: None,
                had_to_log_in: parser.awaiting_login,
                requests: 0,
                keyless_requests: 0,
                failed: None,
                waker,
                answer: None,
                waiting: Default::default(),
                recalls: Default::default(),
                held_until_ms: None,
            },
            state: State::New,
        }
    }

    /// Ends it between turns, for `resume` to go on. `None` if it follows or scans.
    pub fn park(self) -> Option<(ParkedSession, Amendment)> {
        ParkedSession::of(self.caller, self.state)
    }

    /// Before its first turn.
    pub fn resume(&mut self, parked: ParkedSession, shared: &Shared) {
        parked.restore(&mut self.caller, &mut self.state, shared);
    }

    /// The key, if `input` is one request on one key. It is a hint, and changes nothing.
    #[inline]
    pub fn lone_key<'s>(&self, input: &'s [u8], store: &Store) -> Option<Key<'s>> {
        let lone = |frame: Frame<'s>| {
            (frame.len == input.len() && frame.command.is_on_one_item())
                .then(|| requests::key_of(&frame, store))
        };
        let parser = &self.caller.parser;
        parser.parse_common(input, lone).unwrap_or_else(|| lone(parser.parse(input).ok()?))
    }

    /// Runs requests from `input` until it must pause, and says how many bytes it took. The
    /// replies start empty and get at most `room` bytes, which is 4 KiB or more.
    #[inline]
    pub fn run(
        &mut self,
        input: &[u8],
        replies: &mut Replies,
        room: usize,
        now: Now,
        context: Context<'a>,
    ) -> (usize, Pause) {
        self.caller.waiting.is_under_way = false;
        let mut turn = Turn::new(&mut self.caller, context, now, input, replies, room);
        loop {
            if let Err(pause) = requests::step(&mut self.state, &mut turn) {
                turn.caller().recalls.end_turn(!matches!(pause, Pause::Input(_)));
                return (input.len() - turn.input().len(), pause);
            }
        }
    }

    /// Answers `Need::Value` with the value's whole pages. The next input has the rest of the request.
    pub fn supply(&mut self, pages: Pages) {
        self.state = State::Uploaded(pages);
    }

    /// Answers `Pause::Room` with a wait. A report that is ready is dropped, and is made again later.
    pub fn deny_room(&mut self) {
        self.caller.answer = None;
    }

    pub fn waker(&self) -> &Waker {
        &self.caller.waker
    }

    pub fn awaits_login(&self) -> bool {
        self.caller.parser.awaiting_login
    }

    /// How many requests it has run.
    pub fn requests(&self) -> u64 {
        self.caller.requests
    }

    /// Whether none of them has named a key.
    pub fn is_probe(&self) -> bool {
        self.caller.requests == self.caller.keyless_requests
    }

    /// How its last request failed, if it did.
    pub fn last_failure(&self) -> Option<Failure> {
        let (failure, requests_before) = self.caller.failed?;
        (self.caller.requests <= requests_before + 1).then_some(failure)
    }

    /// The writer that it has become, if it has logged in since the last call.
    #[inline]
    pub fn take_login(&mut self) -> Option<WriterId> {
        self.caller.new_login.take()
    }

    /// Takes its name, unless it has logged in, and its rights as they are now. `Break` says that
    /// it must be closed.
    #[cold]
    pub fn review(&mut self, writer: WriterId, shared: &Shared) -> ControlFlow<()> {
        login::review(&mut self.caller, writer, &shared.users)
    }

    /// Whether a read waits for another client's fill. More input may end that.
    pub fn awaits_fill(&self) -> bool {
        self.caller.waiting.is_under_way
    }

    /// Whether the client has sent `watch` or `tail`. It then takes all input, and ignores it.
    pub fn is_following(&self) -> bool {
        matches!(self.state, State::Following(_))
    }
}

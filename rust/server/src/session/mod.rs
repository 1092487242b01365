//! One client's conversation: requests in, replies out. It does no I/O and reads no clock.

mod admin;
mod dump;
mod follow;
mod items;
mod reports;
mod requests;

use memglass_journal::Origin;
use memglass_protocol::{BINARY_MAGIC, Error, Need, Parser, Style, reply};
use memglass_store::{Call, Client, Key, Now, Store};

use crate::housekeeper::Receipt;
use crate::settings::Protocol;
use crate::shared::Shared;
use crate::stats::{Count, Meter};

/// What a thread brings to every session that it runs.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub shared: &'a Shared,
    pub meter: &'a Meter,
}

impl<'a> Context<'a> {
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
    Others,
    /// It follows the journal and has caught up. It takes all input, and ignores it.
    Events,
    Close,
}

impl Pause {
    pub const ANY_INPUT: Self = Self::Input(Need::Bytes(1));
}

/// `Ok` is to go on, perhaps in another state.
type Step = Result<(), Pause>;

/// A request that takes more than one turn keeps its place here.
enum State<'a> {
    /// No byte has come yet.
    New,
    Ready,
    /// The input begins with a long line that has no ending in its first `searched` bytes.
    InLine {
        searched: usize,
        limit: usize,
    },
    /// The body of a refused request is thrown away, and then it gets its error.
    Skipping {
        left: usize,
        error: Option<&'static Error>,
        style: Style<'static>,
    },
    Fetching(items::MultiGet),
    Dumping(dump::Dumping),
    Following(Box<follow::Follower<'a>>),
    Errand(Receipt, Style<'static>),
}

pub struct Session<'a> {
    parser: Parser,
    client: Client,
    state: State<'a>,
}

/// One run of a session.
struct Turn<'a, 't> {
    session: &'t mut Session<'a>,
    shared: &'a Shared,
    meter: &'a Meter,
    now: Now,
    /// What has not been taken yet.
    input: &'t [u8],
    out: &'t mut Vec<u8>,
    room: usize,
    /// How many more plain requests it may run. A costly one counts as several.
    credit: usize,
}

impl<'a> Session<'a> {
    pub fn new(origin: Origin, shared: &Shared) -> Self {
        let parser = Parser {
            max_item_bytes: shared.settings.store.max_item_bytes,
            binary: false,
            awaiting_login: shared.users.must_log_in,
        };
        Self { parser, client: Client::new(origin), state: State::New }
    }

    pub fn awaits_login(&self) -> bool {
        self.parser.awaiting_login
    }

    pub fn is_following(&self) -> bool {
        matches!(self.state, State::Following(_))
    }

    /// The key, if `input` is one request on one key. It is a hint, and changes nothing.
    #[inline]
    pub fn lone_key<'s>(&self, input: &'s [u8], store: &Store) -> Option<Key<'s>> {
        let frame = self.parser.parse(input).ok()?;
        (frame.len == input.len() && frame.command.is_on_one_item()).then(|| frame.key_in(store))
    }

    /// Runs requests from `input` until it must pause, and says how many bytes it took. `out`
    /// starts empty and gets at most `room` bytes, which is 4 KiB or more.
    #[inline]
    pub fn run(
        &mut self,
        input: &[u8],
        out: &mut Vec<u8>,
        room: usize,
        now: Now,
        Context { shared, meter }: Context<'a>,
    ) -> (usize, Pause) {
        let credit = shared.settings.requests_per_turn;
        let mut turn = Turn { session: self, shared, meter, now, input, out, room, credit };
        loop {
            if let Err(pause) = turn.step() {
                return (input.len() - turn.input.len(), pause);
            }
        }
    }
}

impl Turn<'_, '_> {
    #[inline]
    fn step(&mut self) -> Step {
        if let State::Ready = self.session.state {
            return self.run_batch();
        }
        // Each of these puts its state back unless it has finished.
        match std::mem::replace(&mut self.session.state, State::Ready) {
            State::Ready => Ok(()),
            State::New => self.detect(),
            State::InLine { searched, limit } => self.find_line_end(searched, limit),
            State::Skipping { left, error, style } => self.skip(left, error, style),
            State::Fetching(get) => self.fetch_many(get),
            State::Dumping(dumping) => self.dump(dumping),
            State::Following(follower) => self.follow(follower),
            State::Errand(receipt, style) => self.report_errand(receipt, style),
        }
    }

    fn detect(&mut self) -> Step {
        let Some(&first) = self.input.first() else {
            self.session.state = State::New;
            return Err(Pause::ANY_INPUT);
        };
        let (binary, protocol) = (first == BINARY_MAGIC, self.shared.settings.protocol);
        if protocol == Protocol::Binary && !binary {
            return Err(Pause::Close);
        }
        self.session.parser.binary = binary && protocol != Protocol::Text;
        Ok(())
    }

    fn take(&mut self, bytes: usize) {
        self.input = &self.input[bytes..];
    }

    /// Comes before every reply, and leaves room for any but a value or a report.
    #[inline]
    fn spend(&mut self, cost: usize) -> Step {
        if self.credit == 0 {
            self.meter.count(Count::Yields);
            return Err(Pause::Yield);
        }
        if self.out.len() + reply::MAX_OVERHEAD > self.room {
            return Err(Pause::Yield);
        }
        self.credit = self.credit.saturating_sub(cost);
        Ok(())
    }

    /// For a reply of `bytes` that does not fit.
    fn out_of_room(&self, bytes: usize) -> Pause {
        if bytes <= self.room { Pause::Yield } else { Pause::Room(bytes) }
    }

    #[inline]
    fn call(&mut self, style: Style) -> Call<'_> {
        Call { client: &mut self.session.client, now: self.now, silent: style.is_silent() }
    }
}

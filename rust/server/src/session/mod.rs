//! One client's conversation: requests in, replies out. It does no I/O and reads no clock.

// A wildcard arm would let a new command or outcome pass without a permission or a counter.
#![warn(clippy::wildcard_enum_match_arm)]

mod admin;
mod counting;
mod dump;
mod follow;
mod follower;
mod items;
mod permissions;
mod purge;
mod reads;
mod refusals;
mod replies;
mod reports;
mod requests;
mod state;
mod turn;
mod uploads;

use memglass_protocol::{BINARY_MAGIC, Frame};
use memglass_store::{Key, Now, Store};

pub use replies::Replies;
pub use state::Session;
pub use turn::{Context, Pause};

use self::state::State;
use self::turn::{Step, Turn};
use crate::settings::Protocol;

impl<'a> Session<'a> {
    /// The key, if `input` is one request on one key. It is a hint, and changes nothing.
    #[inline]
    pub fn lone_key<'s>(&self, input: &'s [u8], store: &Store) -> Option<Key<'s>> {
        let lone = |frame: Frame<'s>| {
            (frame.len == input.len() && frame.command.is_on_one_item())
                .then(|| requests::key_of(&frame, store))
        };
        self.parser
            .parse_common(input, lone)
            .unwrap_or_else(|| lone(self.parser.parse(input).ok()?))
    }

    /// Runs requests from `input` until it must pause, and says how many bytes it took. The
    /// replies start empty and get at most `room` bytes, which is 4 KiB or more.
    #[inline]
    pub fn run(
        &mut self,
        input: &[u8],
        Replies { bytes: out, splices }: &mut Replies,
        room: usize,
        now: Now,
        Context { shared, meter }: Context<'a>,
    ) -> (usize, Pause) {
        let credit = shared.settings.requests_per_turn;
        let mut turn =
            Turn { session: self, shared, meter, now, input, out, splices, room, credit };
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
            State::Skipping(skip) => self.skip(skip),
            State::AwaitingRetry(start) => self.await_retry(start),
            State::Uploaded(pages) => self.run_upload(pages),
            State::Settling(settling) => self.settle(*settling),
            State::Fetching(get) => self.fetch_many(get),
            State::Dumping(dumping) => self.dump(dumping),
            State::Purging(purge) => self.purge(purge),
            State::Following(follower) => self.follow(follower),
            State::AwaitingTask(task_reply, style) => self.await_task(task_reply, style),
        }
    }

    fn detect(&mut self) -> Step {
        let Some(&first) = self.input.first() else {
            self.session.state = State::New;
            return Err(Pause::ANY_INPUT);
        };
        let binary = first == BINARY_MAGIC;
        let allowed = match self.shared.settings.protocol {
            Protocol::Auto => true,
            Protocol::Binary => binary,
            // Read as text, a packet's value would be run as commands.
            Protocol::Text => !binary,
        };
        if !allowed {
            return Err(Pause::Close);
        }
        self.session.parser.binary = binary;
        Ok(())
    }
}

//! Whether a read that the store says "not yet" to can wait, and until when.

use memglass_protocol::{Admin, Command, Frame, Parser};
use memglass_store::Offer;

/// A longer run of quiet reads is not searched for its end, and does not wait.
const MAX_RUN_BYTES: usize = 16 << 10;
/// Nor does a longer one whose end is yet to come, since reading on would take budget.
const MAX_OPEN_RUN_BYTES: usize = 2 << 10;

/// What a connection's latest wait has left to remember.
#[derive(Default)]
pub struct Waiting {
    /// The keys of one multi-get share a deadline. This is the number of its last request.
    through_request: u64,
    until_ms: u64,
    /// A request has come while a read was waiting, as they do from a proxy. Its next wait would be
    /// cut short too, and so be a mere delay.
    is_multiplexed: bool,
    /// The latest turn ended in a wait. The store cannot tell, since its rule may have gone since.
    pub is_under_way: bool,
}

/// A read, and what has come after it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// Its request's number on the connection, from 1.
    pub request: u64,
    /// It does not answer a miss, as each key of a binary or meta multi-get does not.
    pub is_quiet: bool,
    pub behind: &'a [u8],
}

impl Waiting {
    /// Until when the read can wait, if `limit_ms` is the most that its rule allows.
    pub fn deadline(
        &mut self,
        place: Place,
        parser: &Parser,
        was_waiting: bool,
        limit_ms: u32,
        now_ms: u64,
    ) -> Result<u64, Offer> {
        let Some(rest) = rest_of_multi_get(place, parser).filter(|_| !self.is_multiplexed) else {
            self.is_multiplexed |= was_waiting && !place.is_quiet;
            return Err(Offer::Decline);
        };
        if place.request > self.through_request {
            self.until_ms = now_ms + u64::from(limit_ms);
        }
        self.through_request = place.request + rest;
        if now_ms < self.until_ms { Ok(self.until_ms) } else { Err(Offer::TimedOut) }
    }
}

/// How many requests are behind the read, unless any is more than a part of its multi-get.
fn rest_of_multi_get(Place { is_quiet, mut behind, .. }: Place, parser: &Parser) -> Option<u64> {
    let run_bytes = behind.len();
    let (mut requests, mut goes_on) = (0, is_quiet && run_bytes <= MAX_RUN_BYTES);
    while !behind.is_empty() {
        let Frame { command, style, len, .. } = parser.parse(behind).ok().filter(|_| goes_on)?;
        goes_on = match command {
            Command::Fetch(_) => style.is_quiet(),
            Command::Admin(Admin::Noop) => false,
            Command::FetchMany { .. }
            | Command::Write(_)
            | Command::Adjust(_)
            | Command::Delete(_)
            | Command::Flush { .. }
            | Command::Admin(_)
            | Command::Refuse(_) => return None,
        };
        (requests, behind) = (requests + 1, &behind[len..]);
    }
    (!goes_on || run_bytes <= MAX_OPEN_RUN_BYTES).then_some(requests)
}

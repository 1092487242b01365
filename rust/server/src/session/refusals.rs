//! Requests that the parser has refused: reporting them, and getting past their values.

use memglass_journal::{Op, Outcome};
use memglass_protocol::{Frame, Need, Recovery, Refusal, reply};
use memglass_store::{Class, Refuser, Rejection};
use serde::{Deserialize, Serialize};

use super::counting::count_set;
use super::failing;
use super::turn::{Pause, Step, Turn};
use crate::counters::Count;

/// What must be got past before the next request.
#[derive(Serialize, Deserialize)]
pub enum Recovering {
    /// The rest of a body that is being thrown away.
    Skip {
        bytes_left: usize,
        /// What must follow those bytes. If it does not, the length was wrong.
        ending: Box<[u8]>,
        /// What is due afterwards.
        reply: Vec<u8>,
    },
    /// The input must begin with this command and key, or else it may be a refused line's value.
    Retry(Box<[u8]>),
}

impl Recovering {
    pub fn run(&mut self, turn: &mut Turn) -> Step {
        let more_input = |turn: &Turn| Err(Pause::Input(Need::Bytes(turn.input().len() + 1)));
        match self {
            Self::Retry(start) if turn.input().starts_with(start) => Ok(()),
            Self::Retry(start) if start.starts_with(turn.input()) => more_input(turn),
            Self::Retry(_) => Err(Pause::Close),
            Self::Skip { bytes_left, ending, reply } => {
                let skipped = turn.input().len().min(*bytes_left);
                turn.take(skipped);
                *bytes_left -= skipped;
                if *bytes_left > 0 || turn.input().len() < ending.len() {
                    return more_input(turn);
                }
                turn.out().append(reply);
                turn.input()
                    .starts_with(ending)
                    .then(|| turn.take(ending.len()))
                    .ok_or(Pause::Close)
            }
        }
    }
}

/// The input still begins with the frame.
pub fn refuse(
    turn: &mut Turn,
    frame: &Frame,
    refusal: Refusal,
) -> Result<Option<Recovering>, Pause> {
    let refused_by = refusal.rejection.and_then(|it| record_rejection(turn, frame, it));
    failing::note_refusal(turn, frame, &refusal);
    if refusal.overlong {
        turn.meter().count(Count::LongLines);
    }
    if let Some(error) = refusal.error.filter(|_| !refusal.reply_after_body) {
        reply::error(turn.out(), frame.style, error);
    }
    let mut skipping = |bytes: u32, ending: &[u8]| {
        let (start, style) = (turn.out().len(), frame.style.for_error());
        if let Some(refuser) = refused_by {
            turn.refuse(style, refuser);
        } else if let Some(error) = refusal.error.filter(|_| refusal.reply_after_body) {
            reply::error(turn.out(), style, error);
        }
        let reply = turn.out().split_off(start);
        Recovering::Skip { bytes_left: bytes as usize, ending: ending.into(), reply }
    };
    Ok(Some(match refusal.recovery {
        Recovery::Continue => return Ok(None),
        Recovery::SkipBody(bytes) => skipping(bytes, b""),
        Recovery::SkipBlock(bytes) => skipping(bytes, b"\r\n"),
        Recovery::AllowRetry(len) => {
            Recovering::Retry([&turn.input()[..len as usize], b" "].concat().into())
        }
        Recovery::Close => return Err(Pause::Close),
    }))
}

/// Returns what else refuses the change, which only matters to one of an oversized value.
fn record_rejection(turn: &mut Turn, frame: &Frame, rejection: Rejection) -> Option<Refuser> {
    let store = &turn.shared().store;
    let mut decoded = [0; _];
    let key = frame.decoded_key(&mut decoded);
    let mut refused_by = None;
    if rejection.op == Op::FlushAll {
        store.reject_flush(rejection.outcome, &turn.call(frame.style));
    } else if !key.is_empty() {
        refused_by = store.reject(store.key(key), rejection, &mut turn.call(frame.style));
    }
    if rejection.outcome == Outcome::TooLarge {
        turn.meter().count(Count::TooLarge);
    } else if let (Outcome::BadLength, Some((.., size))) = (rejection.outcome, rejection.sent) {
        count_set(turn, key, Class::of_item(key.len(), size));
    }
    refused_by
}

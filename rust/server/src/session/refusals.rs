//! Requests that the parser has refused: reporting them, and getting past their values.

use memglass_journal::{Op, Outcome, RuleId};
use memglass_protocol::{Frame, Need, Recovery, Refusal, reply};
use memglass_store::{Class, Rejection};

use super::state::{Skip, State};
use super::turn::{Pause, Step, Turn};
use crate::counters::Count;

impl Turn<'_, '_> {
    /// The input still begins with the frame.
    pub(super) fn refuse(&mut self, frame: &Frame, refusal: Refusal) -> Step {
        let refused_by = refusal.rejection.and_then(|it| self.record_rejection(frame, it));
        if refusal.overlong {
            self.meter.count(Count::LongLines);
        }
        if let Some(error) = refusal.error.filter(|_| !refusal.reply_after_body) {
            reply::error(self.out, frame.style, error);
        }
        let skipping = |bytes: u32, ending| {
            let error = refusal.error.filter(|_| refusal.reply_after_body);
            let style = frame.style.for_error();
            State::Skipping(Skip { bytes_left: bytes as usize, ending, error, refused_by, style })
        };
        self.session.state = match refusal.recovery {
            Recovery::Continue => State::Ready,
            Recovery::SkipBody(bytes) => skipping(bytes, b""),
            Recovery::SkipBlock(bytes) => skipping(bytes, b"\r\n"),
            Recovery::AllowRetry(len) => {
                State::AwaitingRetry([&self.input[..len as usize], b" "].concat().into())
            }
            Recovery::Close => return Err(Pause::Close),
        };
        Ok(())
    }

    /// Returns the rule that refuses the change as well, which only one of an oversized value can.
    fn record_rejection(&mut self, frame: &Frame, rejection: Rejection) -> Option<RuleId> {
        let store = &self.shared.store;
        let mut decoded = [0; _];
        let key = frame.decoded_key(&mut decoded);
        let mut refused_by = None;
        if rejection.op == Op::FlushAll {
            store.reject_flush(rejection.outcome, &self.call(frame.style));
        } else if !key.is_empty() {
            refused_by = store.reject(store.key(key), rejection, &mut self.call(frame.style));
        }
        if rejection.outcome == Outcome::TooLarge {
            self.meter.count(Count::TooLarge);
        } else if let (Outcome::BadLength, Some((.., size))) = (rejection.outcome, rejection.sent) {
            self.count_set(key, Class::of_item(key.len(), size));
        }
        refused_by
    }

    pub(super) fn skip(&mut self, skip: Skip) -> Step {
        let skipped = skip.bytes_left.min(self.input.len());
        self.take(skipped);
        let bytes_left = skip.bytes_left - skipped;
        if bytes_left > 0 || self.input.len() < skip.ending.len() {
            self.session.state = State::Skipping(Skip { bytes_left, ..skip });
            return Err(self.more_input());
        }
        if let Some(rule) = skip.refused_by {
            self.refuse_by_rule(skip.style, rule);
        } else if let Some(error) = skip.error {
            reply::error(self.out, skip.style, error);
        }
        self.input = self.input.strip_prefix(skip.ending).ok_or(Pause::Close)?;
        Ok(())
    }

    pub(super) fn await_retry(&mut self, start: Box<[u8]>) -> Step {
        if self.input.starts_with(&start) {
            Ok(())
        } else if start.starts_with(self.input) {
            self.session.state = State::AwaitingRetry(start);
            Err(self.more_input())
        } else {
            Err(Pause::Close)
        }
    }

    fn more_input(&self) -> Pause {
        Pause::Input(Need::Bytes(self.input.len() + 1))
    }
}

//! From input to requests, a batch at a time, and what to do about input that is refused.

use arrayvec::ArrayVec;
use memglass_journal::{Op, Outcome};
use memglass_protocol::{Command, Error, Frame, Need, Refusal, Style, reply};
use memglass_store::{Class, Key, PREFETCH_BATCH};

use super::items::MultiGet;
use super::{Pause, State, Step, Turn};
use crate::stats::Count;

/// From this length on, searching a line again at each arrival would cost too much.
const LONG_LINE_BYTES: usize = 4096;

impl<'t> Turn<'_, 't> {
    /// Runs some requests on one key each, and then perhaps one of another kind, which may change
    /// how the input after it is read.
    #[inline]
    pub(super) fn run_batch(&mut self) -> Step {
        let store = &self.shared.store;
        let mut frames = ArrayVec::<Frame, PREFETCH_BATCH>::new();
        let mut keys = ArrayVec::<Key, PREFETCH_BATCH>::new();
        let mut ahead = self.input;
        let mut other = None;
        while !ahead.is_empty() && !frames.is_full() {
            match self.session.parser.parse(ahead) {
                Ok(frame) if frame.command.is_on_one_item() => {
                    ahead = &ahead[frame.len..];
                    keys.push(frame.key_in(store));
                    frames.push(frame);
                }
                parsed => {
                    other = Some(parsed);
                    break;
                }
            }
        }
        store.prefetch(&keys);
        for (frame, &key) in frames.iter().zip(&keys) {
            self.spend(1)?;
            if frame.has_encoded_key() {
                self.run_on_item(frame, store.key(frame.decoded_key(&mut [0; _])))?;
            } else {
                self.run_on_item(frame, key)?;
            }
            self.take(frame.len);
        }
        match other {
            Some(Ok(frame)) => self.run_other(&frame),
            Some(Err(need)) => Err(self.await_input(need)),
            None if ahead.is_empty() => Err(Pause::ANY_INPUT),
            None => Ok(()),
        }
    }

    fn run_other(&mut self, frame: &Frame<'t>) -> Step {
        if let (Command::FetchMany { keys, touch }, Style::Values { with_cas }) =
            (frame.command, frame.style)
        {
            self.take(frame.len - keys.len());
            return self.fetch_many(MultiGet { line_left: keys.len(), touch, with_cas });
        }
        self.spend(1)?;
        match frame.command {
            Command::Flush { exptime } => self.flush(frame, exptime),
            Command::Admin(admin) => self.run_admin(frame, admin)?,
            Command::Refuse(refusal) => self.refuse(frame, refusal)?,
            _ => unreachable!("a batch takes the commands on one item"),
        }
        self.take(frame.len);
        Ok(())
    }

    fn await_input(&mut self, need: Need) -> Pause {
        if let (Need::Line { limit }, searched @ LONG_LINE_BYTES..) = (need, self.input.len()) {
            self.session.state = State::InLine { searched, limit };
        }
        Pause::Input(need)
    }

    pub(super) fn find_line_end(&mut self, searched: usize, limit: usize) -> Step {
        if self.input.len() < limit && memchr::memchr(b'\n', &self.input[searched..]).is_none() {
            return Err(self.await_input(Need::Line { limit }));
        }
        Ok(())
    }

    fn refuse(&mut self, frame: &Frame, refusal: Refusal) -> Step {
        let store = &self.shared.store;
        if let Some(rejection) = refusal.rejection {
            let mut decoded = [0; _];
            let key = frame.decoded_key(&mut decoded);
            if rejection.op == Op::FlushAll {
                store.reject_flush(rejection.outcome, &self.call(frame.style));
            } else if !key.is_empty() {
                store.reject(store.key(key), rejection, &mut self.call(frame.style));
            }
            match (rejection.outcome, rejection.sent) {
                (Outcome::TooLarge, _) => self.meter.count(Count::TooLarge),
                (Outcome::BadLength, Some((.., size))) => {
                    self.count_set(key, Class::of_item(key.len(), size))
                }
                _ => {}
            }
        }
        if refusal.overlong {
            self.meter.count(Count::LongLines);
        }
        if refusal.skip > 0 {
            let (left, error, style) = (refusal.skip, refusal.error, frame.style.for_error());
            self.session.state = State::Skipping { left, error, style };
        } else if let Some(error) = refusal.error {
            reply::error(self.out, frame.style, error);
        }
        if refusal.close { Err(Pause::Close) } else { Ok(()) }
    }

    pub(super) fn skip(
        &mut self,
        left: usize,
        error: Option<&'static Error>,
        style: Style<'static>,
    ) -> Step {
        let skipped = left.min(self.input.len());
        self.take(skipped);
        if skipped < left {
            self.session.state = State::Skipping { left: left - skipped, error, style };
            return Err(Pause::ANY_INPUT);
        }
        if let Some(error) = error {
            reply::error(self.out, style, error);
        }
        Ok(())
    }
}

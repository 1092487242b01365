//! From input to requests, a batch at a time.

use arrayvec::ArrayVec;
use memglass_protocol::{Command, Frame, Need, Style};
use memglass_store::{Key, PREFETCH_BATCH, Prefetcher, Store};

use super::state::{MultiGet, State};
use super::turn::{Pause, Step, Turn};

/// From this length on, searching a line again at each arrival would cost too much.
const LONG_LINE_BYTES: usize = 4096;

/// The key of a command on one item. If the key is in base64, this is good only for prefetching.
#[inline(always)]
pub fn key_of<'t>(frame: &Frame<'t>, store: &Store) -> Key<'t> {
    let mut key = store.key(frame.key);
    key.will_change = frame.command.changes();
    key
}

/// Requests on one key each, which are parsed together so that their cache misses overlap.
struct Batch<'t> {
    frames: ArrayVec<Frame<'t>, PREFETCH_BATCH>,
    keys: ArrayVec<Key<'t>, PREFETCH_BATCH>,
    /// The input after them.
    ahead: &'t [u8],
}

impl<'t> Batch<'t> {
    #[inline(always)]
    fn of(ahead: &'t [u8]) -> Self {
        Self { frames: ArrayVec::new(), keys: ArrayVec::new(), ahead }
    }

    #[inline(always)]
    fn push(&mut self, frame: Frame<'t>, store: &Store) {
        let key = key_of(&frame, store);
        self.ahead = &self.ahead[frame.len..];
        // A batch of one has nothing to overlap with.
        if !(self.ahead.is_empty() && self.keys.is_empty()) {
            store.prefetch_bucket(&key);
        }
        self.keys.push(key);
        self.frames.push(frame);
    }
}

impl<'t> Turn<'_, 't> {
    /// Runs some requests on one key each, and then perhaps one of another kind, which may change
    /// how the input after it is read.
    #[inline]
    pub(super) fn run_batch(&mut self) -> Step {
        let store = &self.shared.store;
        let (parser, mut batch, mut other) = (self.session.parser, Batch::of(self.input), None);
        while !batch.ahead.is_empty() && !batch.frames.is_full() {
            let ahead = batch.ahead;
            let common = parser.parse_common(
                ahead,
                #[inline(always)]
                |frame| batch.push(frame, store),
            );
            if common.is_some() {
                continue;
            }
            match parser.parse(ahead) {
                Ok(frame) if frame.command.is_on_one_item() => batch.push(frame, store),
                parsed => {
                    other = Some(parsed);
                    break;
                }
            }
        }
        let Batch { frames, keys, ahead } = &batch;
        let mut prefetcher = Prefetcher::default();
        self.session.client.prefetch(keys);
        store.prefetch(keys, &mut prefetcher);
        for (frame, &key) in frames.iter().zip(keys) {
            prefetcher.advance();
            self.spend(1)?;
            if frame.has_encoded_key() {
                self.run_on_item(frame, store.key(frame.decoded_key(&mut [0; _])))?;
            } else {
                self.run_on_item(frame, key)?;
            }
            self.take_request(frame.len);
        }
        match other {
            Some(Ok(frame)) => self.run_other(&frame),
            Some(Err(need)) => Err(self.await_input(need)),
            None if ahead.is_empty() => Err(Pause::ANY_INPUT),
            None => Ok(()),
        }
    }

    pub(super) fn run_other(&mut self, frame: &Frame<'t>) -> Step {
        if let (Command::FetchMany { keys, touch }, Style::Values { with_cas }) =
            (frame.command, frame.style)
        {
            self.take_request(frame.len - keys.len());
            return self.fetch_many(MultiGet { line_left: keys.len(), touch, with_cas });
        }
        self.spend(1)?;
        match frame.command {
            Command::Flush { exptime } => self.flush(frame, exptime),
            Command::Admin(admin) => self.run_admin(frame, admin)?,
            Command::Refuse(refusal) => self.refuse(frame, refusal)?,
            Command::Fetch(_)
            | Command::FetchMany { .. }
            | Command::Write(_)
            | Command::Adjust(_)
            | Command::Delete(_) => unreachable!("run by a batch, or above"),
        }
        self.take_request(frame.len);
        Ok(())
    }

    #[inline]
    pub(super) fn take_request(&mut self, bytes: usize) {
        self.session.requests += 1;
        self.take(bytes);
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
}

//! From input to requests, a batch at a time.

use arrayvec::ArrayVec;
use memglass_journal::Failure;
use memglass_protocol::{BINARY_MAGIC, Command, Frame, Need, Parser, Style};
use memglass_store::{Key, PREFETCH_BATCH, Prefetcher, Store};

use super::reads::MultiGet;
use super::state::State;
use super::turn::{Pause, Step, Turn};
use super::{admin, admission, items, login, refusals, uploads};
use crate::settings::Protocol;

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
        self.ahead = &self.ahead[frame.len..];
        self.keys.push(key_of(&frame, store));
        self.frames.push(frame);
    }
}

/// Runs what the state calls for. A request that has taken several turns ends in `Ready`.
#[inline]
pub fn step<'a>(state: &mut State<'a>, turn: &mut Turn<'a, '_>) -> Step {
    match state {
        State::Ready => return run_batch(state, turn),
        State::New => return detect_protocol(state, turn),
        State::MayLogIn => return await_login(state, turn),
        &mut State::InLine { searched, limit } => {
            let input = turn.input();
            if input.len() < limit && memchr::memchr(b'\n', &input[searched..]).is_none() {
                return Err(await_input(state, turn, Need::Line { limit }));
            }
        }
        State::Recovering(recovering) => recovering.run(turn)?,
        State::Uploaded(pages) => {
            let parser = Parser { paged_bytes: pages.len(), ..turn.caller().parser };
            let frame = parser.parse(turn.input()).expect("the whole request has arrived");
            // The value may have turned out longer than its line said.
            let Command::Write(write) = frame.command else {
                return run_other(state, turn, &frame);
            };
            admission::keys_of(turn, &[frame])?;
            if let Some(settling) = uploads::write(turn, &frame, &write, pages)? {
                *state = State::Settling(settling);
                return Err(Pause::Yield);
            }
        }
        State::Settling(settling) => settling.run(turn)?,
        State::Fetching(get) => {
            admission::next_keys(turn, get.touches())?;
            get.run(turn)?;
        }
        State::Dumping(dumping) => dumping.run(turn)?,
        State::Purging(purge) => purge.run(turn)?,
        State::Following(follower) => return follower.send_next(turn),
    }
    *state = State::Ready;
    Ok(())
}

fn detect_protocol(state: &mut State, turn: &mut Turn) -> Step {
    let binary = *turn.input().first().ok_or(Pause::ANY_INPUT)? == BINARY_MAGIC;
    turn.caller().parser.binary = binary;
    match (turn.shared().settings.protocol, binary) {
        (Protocol::Auto, _) | (Protocol::Binary, true) | (Protocol::Text, false) => {}
        // Read as text, a packet's value would be run as commands.
        (Protocol::Text, true) | (Protocol::Binary, false) => {
            turn.fail(Failure::WrongProtocol, if binary { b"binary" } else { b"text" });
            return Err(Pause::Close);
        }
    }
    let may_log_in = !binary && turn.shared().users.may_log_in();
    *state = if may_log_in { State::MayLogIn } else { State::Ready };
    Ok(())
}

/// Runs a login, or an admin command that may come before one. Anything else ends the wait.
fn await_login<'a>(state: &mut State<'a>, turn: &mut Turn<'a, '_>) -> Step {
    let input = Some(turn.input()).filter(|it| !it.is_empty()).ok_or(Pause::ANY_INPUT)?;
    let frame = turn.caller().parser.parse(input).map_err(|need| await_input(state, turn, need))?;
    if let Some(login) = login::in_report_mode(&frame, &turn.shared().users) {
        run_other(state, turn, &login)?;
    } else if let Command::Admin(_) = frame.command {
        return run_other(state, turn, &frame);
    }
    *state = State::Ready;
    Ok(())
}

/// Runs some requests on one key each, and then perhaps one of another kind, which may change
/// how the input after it is read.
#[inline]
fn run_batch<'a>(state: &mut State<'a>, turn: &mut Turn<'a, '_>) -> Step {
    let store = &turn.shared().store;
    let (parser, mut batch, mut other) = (turn.caller().parser, Batch::of(turn.input()), None);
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
    admission::keys_of(turn, frames)?;
    let mut prefetcher = Prefetcher::default();
    turn.caller().client.prefetch(keys);
    store.prefetch(keys, &mut prefetcher);
    for (frame, &key) in frames.iter().zip(keys) {
        prefetcher.advance();
        turn.spend(1)?;
        if frame.has_encoded_key() {
            items::run(turn, frame, store.key(frame.decoded_key(&mut [0; _])))?;
        } else {
            items::run(turn, frame, key)?;
        }
        turn.take_request(frame.len);
    }
    match other {
        Some(Ok(frame)) => run_other(state, turn, &frame),
        Some(Err(need)) => Err(await_input(state, turn, need)),
        None if ahead.is_empty() => Err(Pause::ANY_INPUT),
        None => Ok(()),
    }
}

fn run_other<'a>(state: &mut State<'a>, turn: &mut Turn<'a, '_>, frame: &Frame) -> Step {
    if let (Command::FetchMany { keys, touch }, Style::Values { with_cas }) =
        (frame.command, frame.style)
    {
        turn.take_request(frame.len - keys.len());
        *state = State::Fetching(MultiGet::new(keys.len(), touch, with_cas));
        return Ok(());
    }
    admission::keys_of(turn, std::slice::from_ref(frame))?;
    turn.spend(1)?;
    match frame.command {
        Command::Flush { exptime } => items::flush(turn, frame, exptime),
        Command::Admin(admin) => {
            admin::run(state, turn, frame, admin)?;
            turn.caller().keyless_requests += 1;
        }
        Command::Refuse(refusal) => {
            *state =
                refusals::refuse(turn, frame, refusal)?.map_or(State::Ready, State::Recovering);
        }
        Command::Fetch(_)
        | Command::FetchMany { .. }
        | Command::Write(_)
        | Command::Adjust(_)
        | Command::Delete(_) => unreachable!("run by a batch, or above"),
    }
    turn.take_request(frame.len);
    Ok(())
}

fn await_input(state: &mut State, turn: &Turn, need: Need) -> Pause {
    if let (Need::Line { limit }, searched @ LONG_LINE_BYTES..) = (need, turn.input().len()) {
        *state = State::InLine { searched, limit };
    }
    Pause::Input(need)
}

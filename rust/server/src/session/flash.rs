//! Requests that wait for flash: for a value, or for room in memory. They stay in the input.

use memglass_protocol::{Command, Parser, Words};
use memglass_store::{Key, Purpose, Store};

use super::turn::{Caller, Pause, Step, Turn};

/// The most keys that are looked at for reads to overlap with the one that is needed.
const LOOKAHEAD: usize = 256;

/// For a read of one key whose value is on flash. `behind` is the input after its request.
/// After `Ok`, it can run again at once.
#[cold]
pub fn await_value(turn: &mut Turn, key: Key, behind: &[u8]) -> Step {
    let upcoming = keys_read_by(behind, turn.caller().parser, &turn.shared().store);
    recall(turn, (key, Purpose::Read), upcoming)
}

/// The same in a get of many keys, whose line goes on with `rest`.
#[cold]
pub fn await_values(turn: &mut Turn, key: Key, rest: &[u8]) -> Step {
    let store = &turn.shared().store;
    let upcoming = Words::of(rest).map(|key| store.key(key));
    recall(turn, (key, Purpose::Read), upcoming)
}

/// For an append or a prepend. After `Ok`, the key's value is in memory or gone.
#[cold]
pub fn bring_back(turn: &mut Turn, key: Key) -> Step {
    recall(turn, (key, Purpose::Change), std::iter::empty())
}

/// Comes before a write of so many bytes.
#[inline(always)]
pub fn room_for(turn: &mut Turn, bytes: usize) -> Step {
    if turn.shared().store.tier().is_some() { await_room(turn, bytes) } else { Ok(()) }
}

#[inline(never)]
fn await_room(turn: &mut Turn, bytes: usize) -> Step {
    let (store, now, Caller { held_until_ms, waker, .. }) =
        (&turn.shared().store, turn.now(), turn.caller());
    wait(store.hold_write(bytes, (held_until_ms, waker), now))
}

fn recall<'k>(
    turn: &mut Turn,
    needed: (Key, Purpose),
    upcoming: impl Iterator<Item = Key<'k>>,
) -> Step {
    let (store, now, Caller { recalls, waker, .. }) =
        (&turn.shared().store, turn.now(), turn.caller());
    wait(store.recall(needed, upcoming.take(LOOKAHEAD), (recalls, waker), now))
}

fn wait(within_ms: Option<u32>) -> Step {
    within_ms.map_or(Ok(()), |ms| Err(Pause::Wait(Some(ms))))
}

/// The keys of the reads that `input` begins with. That is how a pipeline, and a multi-get of the
/// meta or the binary protocol, comes.
fn keys_read_by<'i>(
    mut input: &'i [u8],
    parser: Parser,
    store: &'i Store,
) -> impl Iterator<Item = Key<'i>> {
    let frames = std::iter::from_fn(move || {
        let frame = parser.parse(Some(input).filter(|it| !it.is_empty())?).ok()?;
        input = &input[frame.len..];
        Some(frame)
    });
    frames.map_while(|frame| {
        let Command::Fetch(fetch) = frame.command else { return None };
        (!(fetch.without_value || frame.has_encoded_key())).then(|| store.key(frame.key))
    })
}

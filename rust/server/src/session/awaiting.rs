//! Holding a request back while its keys are still on their way here. It stays in the input.

use memglass_protocol::{Admin, Command, Frame, Words};

use super::turn::{Pause, Step, Turn};
use crate::scans::Permit;

/// A barred scan tries again this often.
const SCAN_RETRY_MS: u32 = 50;

/// Comes before requests run. Those that name no key pass.
#[inline(always)]
pub fn keys_of(turn: &mut Turn, frames: &[Frame]) -> Step {
    if turn.shared().arrivals.are_due() { await_frames(turn, frames) } else { Ok(()) }
}

/// Comes before each turn of a get of many keys, whose remaining keys begin the input.
#[inline(always)]
pub fn next_keys(turn: &mut Turn) -> Step {
    if turn.shared().arrivals.are_due() { await_line(turn) } else { Ok(()) }
}

/// Comes before a command that walks over all keys.
pub fn scan(turn: &Turn) -> Result<Permit, Pause> {
    turn.shared().scans.begin().ok_or(Pause::Wait(Some(SCAN_RETRY_MS)))
}

#[cold]
fn await_frames(turn: &mut Turn, frames: &[Frame]) -> Step {
    let mut scratch = [0; _];
    let on_keys = frames.iter().filter(|frame| is_on_a_key(frame));
    let keys: Vec<_> = on_keys.map(|frame| frame.decoded_key(&mut scratch).to_vec()).collect();
    await_keys(turn, keys.iter().map(Vec::as_slice))
}

#[cold]
fn await_line(turn: &mut Turn) -> Step {
    let input = turn.input();
    let line = memchr::memchr(b'\n', input).map_or(input, |end| &input[..=end]);
    // The turn ends before it gets to any more.
    await_keys(turn, Words::of(line).take(turn.shared().settings.requests_per_turn))
}

fn await_keys<'k>(turn: &mut Turn, keys: impl Iterator<Item = &'k [u8]>) -> Step {
    let shared = turn.shared();
    let keys = keys.map(|key| shared.store.key(key));
    let polled = shared.arrivals.poll(keys, &shared.store, &turn.caller().waker);
    if polled.is_ready() { Ok(()) } else { Err(Pause::Wait(None)) }
}

/// A refused write counts too, since one that is too large removes the key's item.
fn is_on_a_key(frame: &Frame) -> bool {
    let command = frame.command;
    !frame.key.is_empty()
        && (command.is_on_one_item()
            || command.changes()
            || matches!(command, Command::Admin(Admin::Inspect | Admin::Explain)))
}

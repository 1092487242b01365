//! Holding a request back while its keys are still on their way here. It stays in the input.

use memglass_protocol::{Admin, Command, Frame, Words};
use memglass_store::Delete;

use super::turn::{Pause, Step, Turn};
use crate::arrivals::Claim;
use crate::scans::Permit;
use crate::shared::Shared;

/// A barred scan tries again this often.
const SCAN_RETRY_MS: u32 = 50;

/// Comes before requests run. Those that name no key pass.
#[inline(always)]
pub fn keys_of(turn: &mut Turn, frames: &[Frame]) -> Step {
    if turn.shared().arrivals.are_due() { await_frames(turn, frames) } else { Ok(()) }
}

/// Comes before each turn of a get of many keys, whose remaining keys begin the input.
#[inline(always)]
pub fn next_keys(turn: &mut Turn, touches: bool) -> Step {
    let claim = touches.then_some(Claim::Changed);
    if turn.shared().arrivals.are_due() { await_line(turn, claim) } else { Ok(()) }
}

/// Comes before a command that walks over all keys, and so must find them all here.
pub fn scan(turn: &Turn) -> Result<Permit, Pause> {
    let Shared { scans, arrivals, .. } = turn.shared();
    let permit = scans.begin().filter(|_| !arrivals.are_from_predecessor());
    permit.ok_or(Pause::Wait(Some(SCAN_RETRY_MS)))
}

#[cold]
fn await_frames(turn: &mut Turn, frames: &[Frame]) -> Step {
    let mut scratch = [0; _];
    let named = |frame: &Frame| {
        let key = frame.decoded_key(&mut scratch).to_vec();
        // A read of a hidden key is a plain miss, whatever change it asks for.
        let is_void = || matches!(frame.command, Command::Fetch(_)) && !turn.view().shows(&key);
        let claim = claim_of(frame.command).filter(|_| !is_void());
        (key, claim)
    };
    let keys: Vec<_> = frames.iter().filter(|frame| is_on_a_key(frame)).map(named).collect();
    await_keys(turn, keys.iter().map(|(key, claim)| (&key[..], *claim)))
}

#[cold]
fn await_line(turn: &mut Turn, claim: Option<Claim>) -> Step {
    let input = turn.input();
    let line = memchr::memchr(b'\n', input).map_or(input, |end| &input[..=end]);
    // The turn ends before it gets to any more.
    let keys = Words::of(line).take(turn.shared().settings.requests_per_turn);
    let view = claim.map(|_| turn.view());
    let claim_on = |key| claim.filter(|_| view.as_ref().is_some_and(|view| view.shows(key)));
    await_keys(turn, keys.map(|key| (key, claim_on(key))))
}

fn await_keys<'k>(
    turn: &mut Turn,
    keys: impl Iterator<Item = (&'k [u8], Option<Claim>)> + Clone,
) -> Step {
    let (Shared { arrivals, store, .. }, now) = (turn.shared(), turn.now());
    let hashed = keys.clone().map(|(key, _)| store.key(key));
    let waited = arrivals.await_keys(hashed, store, &turn.caller().waker, now);
    waited.map_err(|waiting| Pause::Wait(waiting.within_ms))?;
    let is_read_only = turn.caller().client.is_read_only();
    let claims = keys.filter(|_| !is_read_only).filter_map(|(key, claim)| Some((key, claim?)));
    // Only this kind must be foreseen: nothing shows afterwards whether it was refused.
    let is_refused = |key, claim| claim == Claim::Changed && turn.view().bars(key);
    for (key, claim) in claims.filter(|&(key, claim)| !is_refused(key, claim)) {
        arrivals.claim(store.key(key), claim);
    }
    Ok(())
}

/// A copy goes on following its source after a write that fails or that a rule refuses. Or a failed
/// `add` would keep a lock that the source goes on to release.
fn claim_of(command: Command) -> Option<Claim> {
    let keeps_item =
        matches!(command, Command::Fetch(_) | Command::Delete(Delete { invalidate: true, .. }));
    command.changes().then_some(if keeps_item { Claim::Changed } else { Claim::Attempted })
}

/// A refused write counts too, since one that is too large removes the key's item.
fn is_on_a_key(frame: &Frame) -> bool {
    let command = frame.command;
    !frame.key.is_empty()
        && (command.is_on_one_item()
            || command.changes()
            || matches!(command, Command::Admin(Admin::Inspect | Admin::Explain)))
}

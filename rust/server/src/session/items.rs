//! The commands that change items: run on the store, answered and counted.

use memglass_insight::Access;
use memglass_journal::{Failure, Outcome};
use memglass_protocol::{Command, Frame, error, reply};
use memglass_store::{Adjust, Deadline, Delete, Key, Mode, PAGE_BYTES, Refuser, Write, Written};

use super::counting::{count_adjust, count_delete, count_write};
use super::turn::{Step, Turn};
use super::{flash, reads};
use crate::counters::Count;

/// In ordinary requests: most admin commands visit every shard.
pub const ADMIN_COST: usize = 128;
/// A prepend copies the whole value, and an append its last page. This much costs as a request does.
const BYTES_PER_CREDIT: usize = 2048;

#[inline]
pub fn run(turn: &mut Turn, frame: &Frame, key: Key) -> Step {
    match &frame.command {
        Command::Fetch(fetch) => return reads::fetch_one(turn, frame, key, fetch),
        Command::Write(write) => run_write(turn, frame, key, write)?,
        Command::Adjust(adjust) => run_adjust(turn, frame, key, adjust),
        Command::Delete(delete) => run_delete(turn, frame, key, delete),
        Command::FetchMany { .. }
        | Command::Flush { .. }
        | Command::Admin(_)
        | Command::Refuse(_) => unreachable!("not a command on one item"),
    }
    let is_delete = matches!(frame.command, Command::Delete(_));
    sample_change(turn, key, if is_delete { Access::Delete } else { Access::Write });
    Ok(())
}

#[inline]
pub fn sample_change(turn: &Turn, key: Key, access: Access) {
    turn.meter().sample_change(key, access, || turn.asker());
}

#[inline]
fn run_write(turn: &mut Turn, frame: &Frame, key: Key, write: &Write) -> Step {
    flash::room_for(turn, write.value.len())?;
    loop {
        let written = turn.shared().store.write(key, write, &mut turn.call(frame.style));
        if !written.needs_value {
            answer_write(turn, frame, key, write, 0, &written);
            return Ok(());
        }
        flash::bring_back(turn, key)?;
    }
}

/// `paged_bytes` of the value came before those in `write`.
#[inline]
pub fn answer_write(
    turn: &mut Turn,
    frame: &Frame,
    key: Key,
    write: &Write,
    paged_bytes: usize,
    written: &Written,
) {
    let sent_bytes = paged_bytes + write.value.len();
    match written.refused_by {
        Some(refuser) => turn.refuse(frame.style, refuser),
        None => reply::written(turn.out(), frame, write.mode, written),
    }
    let copied = match write.mode {
        Mode::Append => sent_bytes + written.size % PAGE_BYTES,
        Mode::Prepend => written.size,
        Mode::Set | Mode::Add | Mode::Replace => 0,
    };
    turn.charge(copied / BYTES_PER_CREDIT);
    turn.meter().sample_bytes(key.bytes, sent_bytes);
    count_write(turn, key.bytes, write.op(), frame.style, written);
}

fn run_adjust(turn: &mut Turn, frame: &Frame, key: Key, adjust: &Adjust) {
    let adjusted = turn.shared().store.adjust(key, adjust, &mut turn.call(frame.style));
    let now = turn.now();
    match adjusted.refused_by {
        Some(refuser) => turn.refuse(frame.style, refuser),
        None => reply::adjusted(turn.out(), frame, &adjusted, now),
    }
    count_adjust(turn, adjust.direction, &adjusted);
}

fn run_delete(turn: &mut Turn, frame: &Frame, key: Key, delete: &Delete) {
    let deleted = turn.shared().store.delete(key, delete, &mut turn.call(frame.style));
    match deleted.refused_by {
        Some(refuser) => turn.refuse(frame.style, refuser),
        None => reply::outcome(turn.out(), frame, deleted.outcome),
    }
    count_delete(turn, key.bytes, delete, frame.style, &deleted);
}

pub fn flush(turn: &mut Turn, frame: &Frame, exptime: i64) {
    let store = &turn.shared().store;
    turn.charge(ADMIN_COST);
    turn.meter().count(Count::Flushes);
    if turn.caller().client.is_read_only() {
        store.reject_flush(Outcome::Forbidden, &turn.call(frame.style));
        turn.refuse(frame.style, Refuser::ReadOnly);
    } else if turn.shared().settings.allow_flush {
        store.flush(exptime, &turn.call(frame.style));
        log_flush(turn, exptime);
        reply::line(turn.out(), frame.style, "OK");
    } else {
        store.reject_flush(Outcome::Forbidden, &turn.call(frame.style));
        reply::error(turn.out(), frame.style, error::FLUSH_FORBIDDEN);
        if !frame.style.is_silent() {
            turn.fail(Failure::TurnedOff, b"flush_all");
        }
    }
}

fn log_flush(turn: &Turn, exptime: i64) {
    match Deadline::from_exptime(exptime, turn.now()).ttl(turn.now()) {
        Some(seconds @ 1..) => {
            turn.log_deed(format_args!("asked for a flush of the cache in {seconds} s"));
        }
        Some(0) | None => turn.log_deed(format_args!("flushed the cache")),
    }
}

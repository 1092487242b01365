//! Outcomes to bytes, each in the style that its request asks for.

mod answer;
mod binary;
pub mod listing;
mod meta;
mod push;
mod text;
pub mod watch;

use memglass_journal::Outcome;
use memglass_store::{Adjusted, Fetch, Hit, Mode, Now, Output, Written};

use self::answer::Answer;
use self::push::push_line;
use crate::error::{self, Error, Status};
use crate::{Frame, Style, VERSION};

pub use text::value;

/// The longest reply about one item, not counting its value.
pub const MAX_OVERHEAD: usize = 640;

/// One line of the text protocol. In binary it is a bare success.
#[inline]
pub fn line(out: &mut Vec<u8>, style: Style, line: &str) {
    match style {
        Style::Binary(request) => binary::status(out, request, Status::Success, 0),
        Style::Text { noreply: true } => {}
        Style::Text { .. } | Style::Values { .. } | Style::Meta(_) => push_line(out, line),
    }
}

/// An error, unless the request said `noreply`.
pub fn error(out: &mut Vec<u8>, style: Style, error: &Error) {
    match style {
        Style::Binary(request) => binary::status(out, request, error.status, 0),
        Style::Text { .. } | Style::Values { .. } | Style::Meta(_) => line(out, style, error.line),
    }
}

/// The reply to a change that this client may not make, unless the request said `noreply`.
#[cold]
pub fn refused(out: &mut Vec<u8>, style: Style, text: &str) {
    match style {
        // libmemcached takes the statuses for a denial or a bad request as the server's failure.
        Style::Binary(request) => binary::failure(out, request, Status::NotStored, text),
        Style::Text { .. } | Style::Values { .. } | Style::Meta(_) => {
            line(out, style, &format!("CLIENT_ERROR {text}"))
        }
    }
}

/// The reply to a read or a touch that found its item. After a `VALUE` block, `end` is due.
#[inline]
pub fn hit(out: &mut Output, frame: &Frame, fetch: &Fetch, hit: &Hit, now: Now) {
    match frame.style {
        Style::Values { with_cas } => text::value(out, hit, with_cas),
        Style::Text { .. } => line(out, frame.style, "TOUCHED"),
        Style::Meta(request) => meta::hit(out, request, hit, now),
        Style::Binary(request) => binary::hit(out, request, hit, !fetch.without_value),
    }
}

/// The reply to a read or a touch that found nothing.
#[inline]
pub fn miss(out: &mut Vec<u8>, frame: &Frame) {
    match frame.style {
        Style::Values { .. } => end(out),
        Style::Text { .. } => line(out, frame.style, "NOT_FOUND"),
        Style::Meta(request) if request.quiet => {}
        Style::Meta(request) => meta::code(out, "EN", request, frame.key, |_, _| {}),
        Style::Binary(request) => binary::miss(out, request, frame.key),
    }
}

/// Closes a run of values or other lines.
#[inline]
pub fn end(out: &mut Vec<u8>) {
    out.extend_from_slice(b"END\r\n");
}

/// The reply to a write.
#[inline]
pub fn written(out: &mut Vec<u8>, frame: &Frame, mode: Mode, written: &Written) {
    match (Answer::to(written.outcome, error::NO_MEMORY_TO_STORE), frame.style) {
        (Err(failure), style) => error(out, style, failure),
        (Ok(answer), Style::Meta(request)) => {
            meta::written(out, request, frame.key, answer, written)
        }
        (Ok(answer), Style::Binary(request)) => {
            let status = match (answer, mode) {
                (Answer::NotStored, Mode::Add) => Status::Exists,
                (Answer::NotStored, Mode::Replace) => Status::NotFound,
                _ => binary::status_of(answer),
            };
            binary::status(out, request, status, written.cas);
        }
        (Ok(answer), style @ (Style::Text { .. } | Style::Values { .. })) => {
            line(out, style, text::word_for(answer))
        }
    }
}

/// The reply to a change that has only its outcome to tell: a delete, or a counter that failed.
pub fn outcome(out: &mut Vec<u8>, frame: &Frame, outcome: Outcome) {
    match (Answer::to(outcome, error::NO_MEMORY), frame.style) {
        (Err(failure), style) => error(out, style, failure),
        (Ok(answer), Style::Meta(request)) => {
            meta::answer(out, answer, request, frame.key, |_, _| {})
        }
        (Ok(answer), Style::Binary(request)) => {
            binary::status(out, request, binary::status_of(answer), 0)
        }
        (Ok(answer), style @ (Style::Text { .. } | Style::Values { .. })) => {
            line(out, style, text::word_for(answer))
        }
    }
}

/// The reply to an increment or a decrement.
pub fn adjusted(out: &mut Vec<u8>, frame: &Frame, adjusted: &Adjusted, now: Now) {
    match frame.style {
        _ if adjusted.outcome != Outcome::Stored => outcome(out, frame, adjusted.outcome),
        Style::Meta(request) => meta::adjusted(out, request, frame.key, adjusted, now),
        Style::Binary(request) if request.quiet => {}
        Style::Binary(request) => {
            binary::success(out, request, &[], &adjusted.value.to_be_bytes(), adjusted.cas);
        }
        Style::Text { .. } | Style::Values { .. } => {
            line(out, frame.style, itoa::Buffer::new().format(adjusted.value))
        }
    }
}

/// A line in text, or `body` in binary.
pub fn message(out: &mut Vec<u8>, style: Style, text: &str, body: &str) {
    match style {
        Style::Binary(request) => binary::success(out, request, &[], body.as_bytes(), 0),
        Style::Text { .. } | Style::Values { .. } | Style::Meta(_) => line(out, style, text),
    }
}

/// The reply to `version`.
pub fn version(out: &mut Vec<u8>, style: Style) {
    message(out, style, &format!("VERSION {VERSION}"), VERSION);
}

/// The reply to `quit`, which only the binary protocol has.
pub fn quit(out: &mut Vec<u8>, style: Style) {
    if let Style::Binary(request) = style {
        binary::status(out, request, Status::Success, 0);
    }
}

/// The names and values of a `stats` report, and its end.
pub fn stats(out: &mut Vec<u8>, style: Style, fields: &[(String, String)]) {
    for (name, value) in fields {
        match style {
            Style::Binary(request) => {
                binary::success(out, request, name.as_bytes(), value.as_bytes(), 0);
            }
            Style::Text { .. } | Style::Values { .. } | Style::Meta(_) => {
                push_line(out, &format!("STAT {name} {value}"))
            }
        }
    }
    line(out, style, "END");
}

/// The lines of `stats detail dump`.
pub fn stats_detail(out: &mut Vec<u8>, style: Style, lines: &str) {
    if let Style::Binary(request) = style {
        binary::success(out, request, b"detailed", format!("{lines}END\r\n").as_bytes(), 0);
    } else {
        out.extend_from_slice(lines.as_bytes());
    }
    line(out, style, "END");
}

//! Outcomes to bytes, each in the style that its request asks for.

mod binary;
pub mod listing;
mod meta;
mod text;

use memglass_journal::Outcome;
use memglass_store::{Adjusted, Fetch, Hit, Mode, Now, Written};

use crate::error::{self, Error, Status};
use crate::{Frame, Style, VERSION};

/// The longest reply about one item, not counting its value.
pub const MAX_OVERHEAD: usize = 640;

fn push_number(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

#[inline]
fn push_line(out: &mut Vec<u8>, line: &str) {
    out.extend_from_slice(line.as_bytes());
    out.extend_from_slice(b"\r\n");
}

/// One line of the text protocol. In binary it is a bare success.
#[inline]
pub fn line(out: &mut Vec<u8>, style: Style, line: &str) {
    match style {
        Style::Binary(request) => binary::status(out, request, Status::Success, 0),
        _ if style.is_silent() => {}
        _ => push_line(out, line),
    }
}

pub fn error(out: &mut Vec<u8>, style: Style, error: &Error) {
    match style {
        Style::Binary(request) => binary::status(out, request, error.status, 0),
        _ => line(out, style, error.line),
    }
}

#[inline]
pub fn hit(out: &mut Vec<u8>, frame: &Frame, fetch: &Fetch, hit: &Hit, now: Now) {
    match frame.style {
        Style::Values { with_cas } => {
            text::value(out, hit, with_cas);
            end(out);
        }
        Style::Text { .. } => line(out, frame.style, "TOUCHED"),
        Style::Meta(request) => meta::hit(out, request, hit, now),
        Style::Binary(request) => binary::hit(out, request, hit, !fetch.without_value),
    }
}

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

pub use text::value;

/// Closes a run of values or other lines.
#[inline]
pub fn end(out: &mut Vec<u8>) {
    out.extend_from_slice(b"END\r\n");
}

#[inline]
pub fn written(out: &mut Vec<u8>, frame: &Frame, mode: Mode, written: &Written) {
    let outcome = match written.outcome {
        Outcome::NoMemory => return error(out, frame.style, error::NO_MEMORY_TO_STORE),
        // An append that would outgrow the limit.
        Outcome::TooLarge => Outcome::NotStored,
        outcome => outcome,
    };
    match frame.style {
        Style::Meta(request) => meta::written(out, request, frame.key, outcome, written),
        Style::Binary(request) => {
            let status = match (outcome, mode) {
                (Outcome::NotStored, Mode::Add) => Status::Exists,
                (Outcome::NotStored, Mode::Replace) => Status::NotFound,
                _ => binary::status_of(outcome),
            };
            binary::status(out, request, status, written.cas);
        }
        style => line(out, style, text::word_for(outcome)),
    }
}

pub fn deleted(out: &mut Vec<u8>, frame: &Frame, outcome: Outcome) {
    match frame.style {
        style if outcome == Outcome::NoMemory => error(out, style, error::NO_MEMORY),
        Style::Meta(request) => meta::outcome(out, outcome, request, frame.key, |_, _| {}),
        Style::Binary(request) => binary::status(out, request, binary::status_of(outcome), 0),
        style => line(out, style, text::word_for(outcome)),
    }
}

pub fn adjusted(out: &mut Vec<u8>, frame: &Frame, adjusted: &Adjusted, now: Now) {
    match (adjusted.outcome, frame.style) {
        (Outcome::NonNumeric, style) => error(out, style, error::NON_NUMERIC),
        (Outcome::Stored, Style::Meta(request)) => {
            meta::adjusted(out, request, frame.key, adjusted, now);
        }
        (Outcome::Stored, Style::Binary(request)) if request.quiet => {}
        (Outcome::Stored, Style::Binary(request)) => {
            binary::success(out, request, &[], &adjusted.value.to_be_bytes(), adjusted.cas);
        }
        (Outcome::Stored, style) => line(out, style, itoa::Buffer::new().format(adjusted.value)),
        (failure, _) => deleted(out, frame, failure),
    }
}

/// A line in text, or `body` in binary.
pub fn message(out: &mut Vec<u8>, style: Style, text: &str, body: &str) {
    match style {
        Style::Binary(request) => binary::success(out, request, &[], body.as_bytes(), 0),
        _ => line(out, style, text),
    }
}

pub fn version(out: &mut Vec<u8>, style: Style) {
    message(out, style, &format!("VERSION {VERSION}"), VERSION);
}

/// Only the binary protocol answers a quit.
pub fn quit(out: &mut Vec<u8>, style: Style) {
    if let Style::Binary(request) = style {
        binary::status(out, request, Status::Success, 0);
    }
}

pub fn stats(out: &mut Vec<u8>, style: Style, fields: &[(String, String)]) {
    for (name, value) in fields {
        match style {
            Style::Binary(request) => {
                binary::success(out, request, name.as_bytes(), value.as_bytes(), 0);
            }
            _ => push_line(out, &format!("STAT {name} {value}")),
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

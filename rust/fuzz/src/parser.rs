//! A parser gives the same frames however its input is cut, and asks for no more than it may.

use memglass_journal::MAX_KEY_LEN;
use memglass_protocol::{BINARY_MAGIC, Command, Frame, MAX_GET_LINE_BYTES, Need, Parser, Recovery};
use memglass_store::{Write, fits};

const MAX_ITEM_BYTES: usize = 1024;

pub fn text(input: &[u8]) {
    check(input, false);
}

/// Gives each meta command the input as its arguments, so that no time goes on finding them.
pub fn meta(input: &[u8]) {
    for command in [b"mg ", b"ms ", b"md ", b"ma ", b"me "] {
        check(&[command, input].concat(), false);
    }
}

pub fn binary(input: &[u8]) {
    check(&[&[BINARY_MAGIC], input].concat(), true);
}

fn check(input: &[u8], binary: bool) {
    for awaiting_login in [false, true] {
        let parser =
            Parser { max_item_bytes: MAX_ITEM_BYTES, paged_bytes: 0, binary, awaiting_login };
        let mut rest = input;
        while let Some(len) = check_first_frame(&parser, rest) {
            rest = &rest[len.min(rest.len())..];
        }
    }
}

/// Returns how far on the next frame starts.
fn check_first_frame(parser: &Parser, input: &[u8]) -> Option<usize> {
    let whole = parser.parse(input);
    let arrived = whole.map_or(input.len(), |frame| (frame.len + 30).min(input.len()));
    for cut in (0..=arrived).filter(|&cut| cut < 64 || cut + 64 > arrived || cut % 61 == 0) {
        let parsed = parser.parse(&input[..cut]);
        parser.parse_common(&input[..cut], |frame| assert_eq!(Ok(frame), parsed, "cut at {cut}"));
        match parsed {
            Ok(frame) => assert!(Ok(frame) == whole && frame.len <= cut, "cut at {cut}"),
            Err(Need::Line { limit }) => assert!(cut < limit && limit <= MAX_GET_LINE_BYTES + 1),
            Err(need @ (Need::Bytes(_) | Need::Value { .. })) => {
                let len = need.bytes();
                assert!(cut < len && len < 20 << 10, "it asks for {len} bytes");
                assert!(whole.is_err() || len <= arrived, "it asks for more than the frame");
            }
        }
    }

    let frame = whole.ok()?;
    let key_len = frame.decoded_key(&mut [0; _]).len();
    assert!(frame.len > 0);
    assert!(!frame.command.changes() || key_len <= MAX_KEY_LEN);
    assert!(!frame.command.is_on_one_item() || (1..=MAX_KEY_LEN).contains(&key_len));
    assert!(!parser.awaiting_login || !(frame.command.changes() || frame.command.is_on_one_item()));
    match frame.command {
        Command::Write(write) => {
            assert!(fits(MAX_ITEM_BYTES, key_len, write.value.len(), write.flags));
            check_with_pages(parser, &input[..frame.len], frame);
        }
        Command::Refuse(refusal) => match refusal.recovery {
            Recovery::Continue => {}
            Recovery::AllowRetry(len) => assert!((len as usize) < frame.len),
            Recovery::SkipBody(size) => return Some(frame.len + size as usize),
            Recovery::SkipBlock(size) => return Some(frame.len + size as usize + 2),
            Recovery::Close => return None,
        },
        _ => {}
    }
    Some(frame.len)
}

/// A write is the same with the first half of its value taken out of the input.
fn check_with_pages(parser: &Parser, request: &[u8], whole: Frame) {
    let (Err(Need::Value { start, size, len }), Command::Write(write)) =
        (parser.parse(&request[..request.len() - 1]), whole.command)
    else {
        return;
    };
    let (start, paged_bytes) = (start as usize, size as usize / 2);
    assert_eq!((len as usize, &request[start..][..size as usize]), (whole.len, write.value));
    let rest = [&request[..start], &request[start + paged_bytes..]].concat();
    let command = Command::Write(Write { value: &write.value[paged_bytes..], ..write });
    let expected = Frame { command, len: rest.len(), ..whole };
    assert_eq!(Parser { paged_bytes, ..*parser }.parse(&rest), Ok(expected));
}

#[cfg(test)]
mod tests {
    use crate::generate;

    #[test]
    fn text_and_meta() {
        (0..2000).for_each(|seed| super::check(&generate::text(seed), false));
    }

    #[test]
    fn binary() {
        (0..2000).for_each(|seed| super::check(&generate::binary(seed), true));
    }
}

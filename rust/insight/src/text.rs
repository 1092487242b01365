//! Users' bytes as text that is inert in JSON, logs and terminals, and gives the bytes back exactly.

use std::fmt;

use memglass_journal::{Names, WriterId};
use serde::Serialize;

/// Printable ASCII, letters and digits stand as they are. `%` and every other byte become `%XX`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Text(String);

impl Text {
    /// Escapes any bytes.
    pub fn of(bytes: &[u8]) -> Self {
        let mut text = String::with_capacity(bytes.len());
        escape(bytes, |character| text.push(character));
        Self(text)
    }

    /// A writer's name, unless it is nobody.
    pub fn of_writer(writer: WriterId, names: &Names) -> Option<Self> {
        names.get(writer).map(Self::of)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Gives `push` each character of the text for `bytes`.
#[inline]
pub(crate) fn escape(bytes: &[u8], mut push: impl FnMut(char)) {
    const HEX: &[u8; 16] = b"0123456789ABCDEF";
    let percent = |byte: u8| [b'%', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]];
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if stands_as_it_is(character) {
                push(character);
            } else {
                let utf8 = &mut [0; 4];
                let escaped = character.encode_utf8(utf8).bytes().flat_map(percent);
                escaped.map(char::from).for_each(&mut push);
            }
        }
        chunk.invalid().iter().copied().flat_map(percent).map(char::from).for_each(&mut push);
    }
}

fn stands_as_it_is(character: char) -> bool {
    match character {
        '%' => false,
        ' '..='~' => true,
        // Hangul fillers count as letters, but show as nothing.
        '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}' => false,
        _ => character.is_alphanumeric(),
    }
}

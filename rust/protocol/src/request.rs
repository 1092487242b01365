//! A request, split into what it asks (`Command`) and how it wants to be answered (`Style`).

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use memglass_journal::MAX_KEY_LEN;
use memglass_store::{Adjust, Delete, Fetch, Write};

use crate::constants::MAX_LINE_BYTES;
use crate::{Admin, Error, Meta, Refusal, Style};

/// The first request of some input, or what must arrive before it can be parsed.
pub type Parsed<'a> = Result<Frame<'a>, Need>;

/// One parsed request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// The key as sent, so perhaps in base64. It is empty if the command has no one key.
    pub key: &'a [u8],
    /// What the request asks.
    pub command: Command<'a>,
    /// How it wants to be answered.
    pub style: Style<'a>,
    /// How many bytes of the input it takes.
    pub len: usize,
}

/// What must arrive before the request can be parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// A line ending.
    Line {
        /// With this many bytes in all and still no ending, the line can be refused.
        limit: usize,
    },
    /// This many bytes in all.
    Bytes(usize),
    /// The rest of a write whose line or header has been accepted.
    Value {
        /// Where the value begins.
        start: u32,
        /// The length of the value.
        size: u32,
        /// The length of the whole request.
        len: u32,
    },
}

impl Need {
    /// How many bytes in all are sure to be enough.
    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            Self::Line { limit: len } | Self::Bytes(len) => len,
            Self::Value { len, .. } => len as usize,
        }
    }

    /// For a value that fits in an item, and so in these fields.
    pub(crate) fn value(start: usize, size: usize, ending: usize) -> Self {
        Self::Value { start: start as u32, size: size as u32, len: (start + size + ending) as u32 }
    }
}

/// What a request asks, in the same terms for all three protocols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command<'a> {
    /// Read or touch one item.
    Fetch(Fetch),
    /// Read several items.
    FetchMany {
        /// The keys, up to the end of the line, its ending included.
        keys: &'a [u8],
        /// A new exptime for each item.
        touch: Option<i64>,
    },
    /// Store a value.
    Write(Write<'a>),
    /// Increment or decrement a counter.
    Adjust(Adjust),
    /// Delete or invalidate an item.
    Delete(Delete),
    /// Invalidate every item.
    Flush {
        /// When to do so. 0 is at once.
        exptime: i64,
    },
    /// Something that changes no item.
    Admin(Admin<'a>),
    /// The request is not to be run.
    Refuse(Refusal),
}

impl<'a> Frame<'a> {
    pub(crate) fn new(key: &'a [u8], command: Command<'a>, style: Style<'a>, len: usize) -> Self {
        Self { key, command, style, len }
    }

    /// The same request, refused. Its key is cut to what the journal has room for.
    pub(crate) fn refused(self, refusal: Refusal) -> Self {
        // Base64 can be cut only between groups of four characters, which are three bytes each.
        let limit = if self.has_encoded_key() { MAX_KEY_LEN / 3 * 4 } else { MAX_KEY_LEN };
        let refusal = refusal.for_key_if(self.key.len() > MAX_KEY_LEN);
        let key = &self.key[..self.key.len().min(limit)];
        Self { key, command: Command::Refuse(refusal), ..self }
    }

    /// The key's own bytes, which are decoded into `scratch` if need be.
    pub fn decoded_key<'s>(&self, scratch: &'s mut [u8; MAX_LINE_BYTES]) -> &'s [u8]
    where
        'a: 's,
    {
        if !self.has_encoded_key() {
            return self.key;
        }
        let len = BASE64_STANDARD.decode_slice(self.key, scratch).expect("checked by the parser");
        &scratch[..len]
    }

    /// Whether `key` is in base64.
    pub fn has_encoded_key(&self) -> bool {
        matches!(self.style, Style::Meta(Meta { base64: true, .. }))
    }
}

/// The length of a base64 key once decoded, if it is well formed.
pub fn decoded_len(key: &[u8]) -> Option<usize> {
    BASE64_STANDARD.decode_slice(key, &mut [0; MAX_LINE_BYTES]).ok()
}

impl Command<'_> {
    /// Whether it reads or changes the one item under the frame's key.
    pub fn is_on_one_item(&self) -> bool {
        match self {
            Self::Fetch(_) | Self::Write(_) | Self::Adjust(_) | Self::Delete(_) => true,
            Self::FetchMany { .. } | Self::Flush { .. } | Self::Admin(_) | Self::Refuse(_) => false,
        }
    }

    /// Whether it attempts a change, and so makes an event.
    pub fn changes(&self) -> bool {
        match self {
            Self::Fetch(fetch) => fetch.changes(),
            Self::FetchMany { touch, .. } => touch.is_some(),
            Self::Refuse(refusal) => refusal.rejection.is_some(),
            Self::Admin(_) => false,
            Self::Write(_) | Self::Adjust(_) | Self::Delete(_) | Self::Flush { .. } => true,
        }
    }
}

impl From<&'static Error> for Command<'_> {
    fn from(error: &'static Error) -> Self {
        Self::Refuse(error.into())
    }
}

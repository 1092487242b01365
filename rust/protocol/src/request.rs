//! A request, apart into what it asks (`Command`) and how it wants to be answered (`Style`).

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use memglass_store::{Adjust, Class, Delete, Fetch, Key, Rejection, Store, Write};

use crate::Error;
use crate::parse::MAX_LINE_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// As sent, so perhaps in base64. Empty if the command has no one key.
    pub key: &'a [u8],
    pub command: Command<'a>,
    pub style: Style<'a>,
    /// How many bytes of the input it takes.
    pub len: usize,
}

/// What must arrive before the request can be parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// A line ending, or this many bytes in all.
    Line { limit: usize },
    /// This many bytes in all.
    Bytes(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command<'a> {
    Fetch(Fetch),
    /// `keys` runs to the end of the line, its ending included.
    FetchMany {
        keys: &'a [u8],
        touch: Option<i64>,
    },
    Write(Write<'a>),
    Adjust(Adjust),
    Delete(Delete),
    Flush {
        exptime: i64,
    },
    Admin(Admin<'a>),
    Refuse(Refusal),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refusal {
    /// Some input deserves no reply.
    pub error: Option<&'static Error>,
    /// The change that was asked for, for the journal.
    pub rejection: Option<Rejection>,
    /// Bytes after the frame to throw away, before the error is sent.
    pub skip: usize,
    pub close: bool,
    /// A line was past its limit.
    pub overlong: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admin<'a> {
    Noop,
    Version,
    Quit,
    Verbosity(u32),
    Stats(StatsGroup),
    /// `me`.
    Inspect,
    Dump(Dump, Classes),
    Crawler {
        enabled: bool,
    },
    /// It tunes machinery that this server does without.
    Needless,
    Watch(Watch),
    MemoryLimit {
        megabytes: u32,
    },
    Shutdown,
    RefreshCertificates,
    Explain,
    Doctor,
    Top,
    /// The frame's key is the pattern.
    Tail,
    SaslMechanisms,
    Login {
        user: &'a [u8],
        password: &'a [u8],
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatsGroup {
    General,
    Settings,
    Items,
    Slabs,
    Sizes,
    Connections,
    Audit,
    Reset,
    Detail(Detail),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    On,
    Off,
    Dump,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dump {
    /// `lru_crawler metadump`.
    Metadata,
    /// `lru_crawler mgdump`.
    Keys,
    /// `stats cachedump`.
    Items { limit: u64 },
}

/// A bit for each class id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Classes(pub(crate) u64);

impl Classes {
    pub fn contains(self, class: Class) -> bool {
        self.0 >> class.id() & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        !Class::all().any(|class| self.contains(class))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Watch {
    pub mutations: bool,
    pub evictions: bool,
    pub deletions: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style<'a> {
    Text {
        noreply: bool,
    },
    /// `VALUE` blocks, then `END`.
    Values {
        with_cas: bool,
    },
    Meta(Meta<'a>),
    Binary(Binary),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Meta<'a> {
    /// As sent, since the reply follows their order.
    pub(crate) flags: &'a [u8],
    pub(crate) quiet: bool,
    pub(crate) base64: bool,
    pub(crate) value: bool,
    /// The client has the value with this token already.
    pub(crate) known_cas: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binary {
    pub(crate) opcode: u8,
    pub(crate) opaque: [u8; 4],
    pub(crate) quiet: bool,
    pub(crate) echo_key: bool,
}

impl Style<'_> {
    pub const TEXT: Self = Self::Text { noreply: false };

    /// Whether even an error goes unanswered.
    pub fn is_silent(self) -> bool {
        matches!(self, Self::Text { noreply: true })
    }

    /// As much of it as an error or a plain line needs, which borrows nothing.
    pub fn for_error(self) -> Style<'static> {
        match self {
            Self::Binary(request) => Style::Binary(request),
            _ => Style::Text { noreply: self.is_silent() },
        }
    }
}

impl<'a> Frame<'a> {
    pub(crate) fn new(key: &'a [u8], command: Command<'a>, style: Style<'a>, len: usize) -> Self {
        Self { key, command, style, len }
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

    /// For a command on one item. If the key is encoded, this is good only for prefetching.
    #[inline]
    pub fn key_in(&self, store: &Store) -> Key<'a> {
        let mut key = store.key(self.key);
        key.will_change = self.command.changes();
        key
    }

    pub fn is_meta(&self) -> bool {
        matches!(self.style, Style::Meta(_))
    }

    pub fn has_encoded_key(&self) -> bool {
        matches!(self.style, Style::Meta(Meta { base64: true, .. }))
    }
}

impl Command<'_> {
    pub fn is_on_one_item(&self) -> bool {
        matches!(self, Self::Fetch(_) | Self::Write(_) | Self::Adjust(_) | Self::Delete(_))
    }

    /// Whether it is an event.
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

impl From<&'static Error> for Refusal {
    fn from(error: &'static Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

impl From<&'static Error> for Command<'_> {
    fn from(error: &'static Error) -> Self {
        Self::Refuse(error.into())
    }
}

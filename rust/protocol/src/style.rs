//! How a request wants to be answered.

/// The dialect of a request, with what its reply must echo or leave out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style<'a> {
    /// One line of the classic text protocol.
    Text {
        /// The client wants no reply, not even an error.
        noreply: bool,
    },
    /// `VALUE` blocks, then `END`.
    Values {
        /// Each block shows its CAS token.
        with_cas: bool,
    },
    /// The meta protocol.
    Meta(Meta<'a>),
    /// The binary protocol.
    Binary(Binary),
}

/// The flags of a meta request that shape its reply.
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

/// The parts of a binary request's header that shape its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binary {
    pub(crate) opcode: u8,
    pub(crate) opaque: [u8; 4],
    pub(crate) quiet: bool,
    pub(crate) echo_key: bool,
}

impl Style<'_> {
    /// A line of text that is always sent.
    pub const TEXT: Self = Self::Text { noreply: false };

    /// Whether even an error goes unanswered.
    pub fn is_silent(self) -> bool {
        matches!(self, Self::Text { noreply: true })
    }

    /// Whether a miss goes unanswered.
    pub fn is_quiet(self) -> bool {
        matches!(
            self,
            Self::Meta(Meta { quiet: true, .. }) | Self::Binary(Binary { quiet: true, .. })
        )
    }

    /// Whether the request is in the meta protocol.
    pub fn is_meta(self) -> bool {
        matches!(self, Self::Meta(_))
    }

    /// As much of it as an error or a single line needs, which borrows nothing.
    pub fn for_error(self) -> Style<'static> {
        match self {
            Self::Binary(request) => Style::Binary(request),
            Self::Text { noreply } => Style::Text { noreply },
            Self::Values { .. } | Self::Meta(_) => Style::TEXT,
        }
    }
}

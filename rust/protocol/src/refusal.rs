//! A request that will not be run, and how the connection goes on after it.

use memglass_journal::{Op, Outcome};
use memglass_store::{Rejection, Write};

use crate::error::{BAD_CHUNK, Error, TOO_LARGE};

/// A request that the parser has refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refusal {
    /// The reply. Some input deserves none.
    pub error: Option<&'static Error>,
    /// The change that was asked for, for the journal.
    pub rejection: Option<Rejection>,
    /// What to do with the input that follows the frame.
    pub recovery: Recovery,
    /// The error is sent only once the body has been skipped, as in memcached.
    pub reply_after_body: bool,
    /// A line was past its limit.
    pub overlong: bool,
}

/// How to find the request after a refused one, so that no part of a value is taken for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Recovery {
    /// It follows the frame directly.
    #[default]
    Continue,
    /// It follows a binary body of this many bytes.
    SkipBody(u32),
    /// It follows a data block of this many bytes and a CRLF. Without the CRLF the length was
    /// wrong, and the connection closes.
    SkipBlock(u32),
    /// The line has a length that no value can have, or is an `ms` with only a key. memcached's
    /// own tests then try again on the same connection. So it stays open if the next line starts
    /// with the same command and key, which are this many bytes of the frame, and closes otherwise.
    AllowRetry(u32),
    /// It cannot be found, so the connection closes.
    Close,
}

impl Refusal {
    /// Whether a finding about its key tells of it.
    pub fn is_about_its_key(&self) -> bool {
        self.rejection.is_some_and(|it| it.has_bad_key || it.outcome != Outcome::Malformed)
    }

    /// Closes the connection without a reply.
    pub(crate) fn hang_up() -> Self {
        Self::default().then(Recovery::Close)
    }

    /// A change that could not be parsed.
    pub(crate) fn malformed(op: Op, error: &'static Error) -> Self {
        Self {
            rejection: Some(Rejection {
                op,
                outcome: Outcome::Malformed,
                sent: None,
                has_bad_key: false,
            }),
            ..error.into()
        }
    }

    /// A write whose value is over the limit.
    pub(crate) fn too_large(write: &Write, size: usize, recovery: Recovery) -> Self {
        let refusal = Self::of_value(write, size, Outcome::TooLarge, TOO_LARGE);
        Self { reply_after_body: true, recovery, ..refusal }
    }

    /// A write whose value does not end where its line said. Any amount of it may be still to come.
    pub(crate) fn bad_length(write: &Write, size: usize) -> Self {
        Self::of_value(write, size, Outcome::BadLength, BAD_CHUNK).then(Recovery::Close)
    }

    fn of_value(write: &Write, size: usize, outcome: Outcome, error: &'static Error) -> Self {
        let sent = Some((write.flags, write.exptime, size));
        Self {
            rejection: Some(Rejection { op: write.op(), outcome, sent, has_bad_key: false }),
            ..error.into()
        }
    }

    /// Blames the key for a malformed change, if `is_bad`.
    pub(crate) fn for_key_if(mut self, is_bad: bool) -> Self {
        self.rejection.iter_mut().for_each(|rejection| rejection.has_bad_key |= is_bad);
        self
    }

    pub(crate) fn then(self, recovery: Recovery) -> Self {
        Self { recovery, ..self }
    }
}

impl From<&'static Error> for Refusal {
    fn from(error: &'static Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

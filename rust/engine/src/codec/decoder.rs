//! A stored value that has outlived its shard's lock, and can be decompressed at leisure.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use zstd::zstd_safe::{DCtx, DParameter, FrameFormat};

use super::dictionary::Dictionary;
use super::prefix::Prefix;
use crate::memory::{Pages, Pieces};

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = {
        let mut context = DCtx::create();
        context.set_parameter(DParameter::Format(FrameFormat::Magicless)).expect("a known format");
        context.into()
    };
}

/// A value in the form that it was stored in.
pub struct Detached {
    pub pages: Pages,
    pub tail: Vec<u8>,
    /// `None` for a plain value.
    pub prefix: Option<Prefix>,
    pub dictionary: Option<Arc<Dictionary>>,
}

impl Detached {
    pub fn plain_len(&self) -> usize {
        self.prefix.map_or_else(|| self.pages.len() + self.tail.len(), Prefix::plain_len)
    }

    /// Whether the client sent these very bytes.
    pub fn is(&self, value: Pieces) -> bool {
        self.prefix.map_or_else(
            || value.is_made_of(self.plain_len(), self.pieces().iter()),
            |it| it.describes(value),
        )
    }

    /// The CRC-32 of what the client sent. It is 0 past 1 MiB, which bounds the time that it takes.
    pub fn checksum(&self) -> u32 {
        if self.plain_len() > 1 << 20 {
            return 0;
        }
        let of_plain = || {
            let mut hasher = crc32fast::Hasher::new();
            self.pieces().iter().for_each(|piece| hasher.update(piece));
            hasher.finalize()
        };
        self.prefix.map_or_else(of_plain, Prefix::checksum)
    }

    pub fn is_compressed(&self) -> bool {
        self.prefix.is_some()
    }

    /// The bytes that the client sent.
    pub fn plain(&self) -> Cow<'_, [u8]> {
        if self.prefix.is_none() {
            return self.pieces().joined();
        }
        let mut plain = vec![0; self.plain_len()];
        self.decompress_into(&mut plain);
        plain.into()
    }

    /// For a compressed value. `plain` is `plain_len` long.
    pub fn decompress_into(&self, plain: &mut [u8]) {
        let stored = self.pieces().joined();
        let frame = &stored[size_of::<Prefix>()..];
        let written = CONTEXT.with_borrow_mut(|context| match &self.dictionary {
            Some(dictionary) => context.decompress_using_ddict(plain, frame, &dictionary.tables),
            None => context.decompress(plain, frame),
        });
        assert_eq!(written, Ok(plain.len()), "a stored value is damaged");
    }

    /// The bytes that were stored.
    pub fn pieces(&self) -> Pieces<'_> {
        Pieces { pages: Some(&self.pages).filter(|pages| !pages.is_empty()), rest: &self.tail }
    }
}

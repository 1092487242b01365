//! A stored value that has outlived its shard's lock, and can be decompressed at leisure.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use zstd::zstd_safe::{DCtx, DParameter, FrameFormat};

use super::dictionary::Dictionary;
use super::prefix::Prefix;
use crate::memory::Pages;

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

    /// The bytes that the client sent.
    pub fn plain(&self) -> Cow<'_, [u8]> {
        if self.prefix.is_none() {
            return self.stored();
        }
        let mut plain = vec![0; self.plain_len()];
        self.decompress_into(&mut plain);
        plain.into()
    }

    /// For a compressed value. `plain` is `plain_len` long.
    pub fn decompress_into(&self, plain: &mut [u8]) {
        let stored = self.stored();
        let frame = &stored[size_of::<Prefix>()..];
        let written = CONTEXT.with_borrow_mut(|context| match &self.dictionary {
            Some(dictionary) => context.decompress_using_ddict(plain, frame, &dictionary.tables),
            None => context.decompress(plain, frame),
        });
        assert_eq!(written, Ok(plain.len()), "a stored value is damaged");
    }

    fn stored(&self) -> Cow<'_, [u8]> {
        if self.pages.is_empty() {
            return Cow::Borrowed(&self.tail);
        }
        self.pages.slices().chain([&self.tail[..]]).collect::<Vec<_>>().concat().into()
    }
}

//! Compressing values.

use std::io::Cursor;
use std::sync::Arc;

use zerocopy::IntoBytes;
use zstd::zstd_safe::{self, CCtx, CDict, CParameter, DDict, FrameFormat};

use super::dictionary::{Charge, Dictionary};
use super::prefix::Prefix;
use crate::memory::Pool;

/// For values without a dictionary.
const LEVEL: i32 = 1;

/// A dictionary that is ready for compressing too.
pub struct Prepared {
    pub dictionary: Arc<Dictionary>,
    tables: CDict<'static>,
    pub charge: Charge,
}

impl Prepared {
    /// `None` if the system has no memory for it.
    pub fn new(id: u8, content: &[u8], level: i32, pool: &Arc<Pool>) -> Option<Self> {
        let (writing, reading) = (CDict::try_create(content, level)?, DDict::try_create(content)?);
        let dictionary =
            Dictionary { id, charge: Charge::new(reading.sizeof(), pool), tables: reading };
        Some(Self {
            dictionary: Arc::new(dictionary),
            charge: Charge::new(writing.sizeof(), pool),
            tables: writing,
        })
    }
}

pub struct Encoder {
    context: CCtx<'static>,
    packed: Vec<u8>,
}

impl Encoder {
    /// `None` if the system has no memory for it.
    pub fn new() -> Option<Self> {
        let mut context = CCtx::try_create()?;
        // The prefix has all that these would say.
        let parameters = [
            CParameter::CompressionLevel(LEVEL),
            // More would gain little, and take megabytes for a large value.
            CParameter::WindowLog(17),
            CParameter::Format(FrameFormat::Magicless),
            CParameter::ContentSizeFlag(false),
            CParameter::DictIdFlag(false),
        ];
        parameters.into_iter().try_for_each(|it| context.set_parameter(it).map(drop)).ok()?;
        Some(Self { context, packed: Vec::new() })
    }

    /// The value as it is to be stored, which may be longer than `plain`.
    pub fn pack(&mut self, plain: &[u8], dictionary: Option<&Prepared>) -> Option<&[u8]> {
        let prefix = Prefix::of(plain, dictionary.map_or(0, |it| it.dictionary.id));
        self.packed.clear();
        self.packed.extend_from_slice(prefix.as_bytes());
        self.packed.reserve_exact(zstd_safe::compress_bound(plain.len()));
        let mut frame = Cursor::new(&mut self.packed);
        frame.set_position(size_of::<Prefix>() as u64);
        if let Some(dictionary) = dictionary {
            self.context.ref_cdict(&dictionary.tables).ok()?;
        }
        let compressed = self.context.compress2(&mut frame, plain);
        // Or the context would keep a discarded dictionary alive.
        compressed.and(self.context.disable_dictionary()).ok().map(|_| &self.packed[..])
    }
}

//! From a record to its value. One that is as long as its value is that value. A shorter one is a byte
//! that names a dictionary, and a zstd frame.

use std::cell::RefCell;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use memglass_engine::{Pages, Pieces, Stub};
use memglass_sync::RwLock;
use zstd::zstd_safe::{DCtx, DDict, DParameter, FrameFormat};

use crate::buffer::{Loan, Spares};

/// How many dictionaries there can be.
pub const SLOTS: usize = u8::BITS as usize;
/// In place of a slot's number.
pub const NO_DICTIONARY: u8 = u8::MAX;
/// A value of this length goes to its client in pages, which are not copied again. Its record
/// begins at a block, so that a plain one can be read straight into them.
pub const LARGE_BYTES: usize = 64 << 10;

thread_local! {
    static CONTEXT: RefCell<DCtx<'static>> = {
        let mut context = DCtx::create();
        context.set_parameter(DParameter::Format(FrameFormat::Magicless)).expect("a known format");
        context.into()
    };
}

/// Why a value could not be had.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("a value on flash is damaged")]
    Damaged,
    #[error("a read from flash has failed: {0}")]
    Unreadable(Arc<io::Error>),
    #[error("a read from flash has taken too long")]
    Late,
}

/// A value that has been read: any whole pages, and then a part of a buffer.
pub struct Loaded {
    pub(crate) pages: Pages,
    pub(crate) loan: Loan,
    pub(crate) range: Range<usize>,
}

impl Loaded {
    pub fn pieces(&self) -> Pieces<'_> {
        let pages = Some(&self.pages).filter(|pages| !pages.is_empty());
        Pieces { pages, rest: &self.loan.buffer[self.range.clone()] }
    }

    /// Itself, if it is the value that the stub stands for.
    pub(crate) fn checked(self, stub: Stub) -> Result<Self, Fault> {
        stub.prefix().describes(self.pieces()).then_some(self).ok_or(Fault::Damaged)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error.into())
    }
}

/// It holds pieces of users' values.
pub struct Dictionary {
    pub content: Vec<u8>,
    tables: DDict<'static>,
}

#[derive(Default)]
pub struct Codec {
    slots: RwLock<[Option<Arc<Dictionary>>; SLOTS]>,
    pub spares: Arc<Spares>,
}

impl Codec {
    pub fn dictionary(&self, slot: usize) -> Option<Arc<Dictionary>> {
        self.slots.read().get(slot)?.clone()
    }

    /// `None` if zstd does not take it.
    pub fn set_dictionary(&self, slot: usize, content: Vec<u8>) -> Option<()> {
        let tables = DDict::try_create(&content)?;
        self.slots.write()[slot] = Some(Arc::new(Dictionary { content, tables }));
        Some(())
    }

    /// Drops the dictionaries that have no bit in `needed`.
    pub fn retain_dictionaries(&self, needed: u8) {
        for (slot, dictionary) in self.slots.write().iter_mut().enumerate() {
            dictionary.take_if(|_| needed >> slot & 1 == 0);
        }
    }

    /// The value of the record that begins at `start`. A plain one stays where it is.
    pub fn unpack(&self, stub: Stub, loan: Loan, start: usize) -> Result<Loaded, Fault> {
        let (range, len) = (start..start + stub.record_len(), stub.prefix().plain_len());
        if range.len() == len {
            return Loaded { pages: Pages::default(), loan, range }.checked(stub);
        }
        self.expand(&loan.buffer[range], len).ok_or(Fault::Damaged)?.checked(stub)
    }

    fn expand(&self, record: &[u8], len: usize) -> Option<Loaded> {
        let ((&slot, frame), mut loan) = (record.split_first()?, self.spares.lend(len));
        let plain = &mut loan.buffer[..len];
        let written = CONTEXT.with_borrow_mut(|context| match self.dictionary(slot.into()) {
            Some(dictionary) => context.decompress_using_ddict(plain, frame, &dictionary.tables),
            None => context.decompress(plain, frame),
        });
        Some(Loaded { pages: Pages::default(), loan, range: 0..written.ok()? })
    }
}

//! A record, and reading it: one byte that tells its encoding, and then the value.

use std::cell::RefCell;
use std::io;
use std::ops::{Deref, Range};
use std::sync::Arc;

use memglass_engine::Stub;
use memglass_sync::RwLock;
use zstd::zstd_safe::{DCtx, DDict, DParameter, FrameFormat};

use crate::buffer::{Loan, Spares};

pub const PLAIN: u8 = 0;
pub const COMPRESSED: u8 = 1;
/// The encodings from this one on name a dictionary's slot.
pub const FIRST_DICTIONARY: u8 = 2;
pub const SLOTS: usize = u8::BITS as usize;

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

/// A value that has been read and checked.
pub struct Loaded {
    loan: Loan,
    range: Range<usize>,
}

impl Deref for Loaded {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.loan.buffer[self.range.clone()]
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
        let record = start..start + stub.record_len();
        let value = match loan.buffer[record.clone()] {
            [PLAIN, ..] => Loaded { loan, range: start + 1..record.end },
            ref record => self.expand(record, stub.prefix().plain_len()).ok_or(Fault::Damaged)?,
        };
        stub.prefix().describes(value[..].into()).then_some(value).ok_or(Fault::Damaged)
    }

    fn expand(&self, record: &[u8], len: usize) -> Option<Loaded> {
        let ((&encoding, frame), mut loan) = (record.split_first()?, self.spares.lend(len));
        let plain = &mut loan.buffer[..len];
        let written =
            CONTEXT.with_borrow_mut(|context| match encoding.checked_sub(FIRST_DICTIONARY) {
                Some(slot) => {
                    let dictionary = self.dictionary(slot.into())?;
                    context.decompress_using_ddict(plain, frame, &dictionary.tables).ok()
                }
                None => context.decompress(plain, frame).ok(),
            });
        Some(Loaded { loan, range: 0..written? })
    }
}

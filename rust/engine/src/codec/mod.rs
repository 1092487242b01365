//! Compressed values: their form, and zstd with dictionaries. None of this runs under a lock.

mod decoder;
mod dictionary;
mod encoder;
mod prefix;
#[allow(unsafe_code)]
mod training;

pub use decoder::Detached;
pub use dictionary::Dictionary;
pub use encoder::{Encoder, Prepared};
pub use prefix::Prefix;
pub use training::Samples;

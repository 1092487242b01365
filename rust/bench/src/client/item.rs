//! Keys and values as functions of a number, so that any reply can be checked without a record
//! of what was stored.

use std::sync::LazyLock;

use super::key::Key;

pub const MAX_VALUE_BYTES: usize = 32 << 20;
/// What every append adds.
pub const APPENDIX: &[u8; 50] = b"|one more entry at the end of a list that grows ..";

/// A random value is these bytes under a mask of its own. No two then have anything in common that
/// a compressor could find, yet one is made or checked about as fast as it is copied.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut bytes = vec![0; MAX_VALUE_BYTES];
    fastrand::Rng::with_seed(0).fill(&mut bytes);
    bytes
});

/// Starts a random value and goes into its mask, so that each write of a key is different.
pub type Stamp = [u8; 4];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// This many incompressible bytes.
    Random(usize),
    Given(&'static [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Item {
    pub id: u32,
    pub key: Key,
    pub value: Value,
    /// How many times [`APPENDIX`] follows the value.
    pub appends: u32,
}

impl Item {
    pub fn new(id: u32, value_bytes: usize) -> Self {
        Self::in_family("key", id, Value::Random(value_bytes))
    }

    #[inline]
    pub fn in_family(family: &str, id: u32, value: Value) -> Self {
        Self { id, key: Key::plain(family, id), value, appends: 0 }
    }

    pub fn value_bytes(&self) -> usize {
        let original = match self.value {
            Value::Random(bytes) => bytes,
            Value::Given(bytes) => bytes.len(),
        };
        original + self.appends as usize * APPENDIX.len()
    }

    /// Adds the value, as it is before any append, to `output`.
    pub fn write_value(&self, stamp: Stamp, output: &mut Vec<u8>) {
        let bytes = match self.value {
            Value::Given(bytes) => return output.extend_from_slice(bytes),
            Value::Random(bytes) => bytes,
        };
        let stamp = &stamp[..stamp_bytes(bytes)];
        let mask = self.mask(stamp);
        output.extend_from_slice(stamp);
        // In pieces, so that each is still in the processor's cache when it is masked.
        for noise in NOISE[..bytes - stamp.len()].chunks(8192) {
            let start = output.len();
            output.extend_from_slice(noise);
            let (words, rest) = output[start..].as_chunks_mut();
            words
                .iter_mut()
                .for_each(|word| *word = (u64::from_le_bytes(*word) ^ mask).to_le_bytes());
            rest.iter_mut().zip(mask.to_le_bytes()).for_each(|(byte, mask)| *byte ^= mask);
        }
    }

    /// Whether `found`, which has the right length, is a value that was written for this item.
    pub fn is_value(&self, found: &[u8]) -> bool {
        let (found, appended) =
            found.split_at(found.len() - self.appends as usize * APPENDIX.len());
        appended.chunks(APPENDIX.len()).all(|piece| piece == APPENDIX)
            && match self.value {
                Value::Given(bytes) => found == bytes,
                Value::Random(bytes) => {
                    let (stamp, found) = found.split_at(stamp_bytes(bytes));
                    is_masked_noise(found, self.mask(stamp))
                }
            }
    }

    /// What a text get that finds this item answers, before its `END`.
    pub fn hit(&self) -> Vec<u8> {
        let rest_of_line = format!(" {} {}\r\n", self.key.flags_and_ttl().0, self.value_bytes());
        let mut hit = [b"VALUE ", &self.key.to_vec()[..], rest_of_line.as_bytes()].concat();
        self.write_value(Stamp::default(), &mut hit);
        hit.extend(b"\r\n");
        hit
    }

    fn mask(&self, stamp: &[u8]) -> u64 {
        let seed = stamp.iter().fold(u64::from(self.id), |seed, &byte| seed << 8 | u64::from(byte));
        fastrand::Rng::with_seed(seed).u64(..)
    }
}

/// A very short value needs all of its bytes to tell it from another key's.
fn stamp_bytes(value_bytes: usize) -> usize {
    if value_bytes < 2 * size_of::<Stamp>() { 0 } else { size_of::<Stamp>() }
}

fn is_masked_noise(found: &[u8], mask: u64) -> bool {
    let ((words, rest), (noise, noise_rest)) =
        (found.as_chunks(), NOISE[..found.len()].as_chunks());
    let difference = |(a, b): (&[u8; 8], &[u8; 8])| u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b);
    words.iter().zip(noise).fold(0, |wrong, pair| wrong | (difference(pair) ^ mask)) == 0
        && rest.iter().zip(noise_rest).zip(mask.to_le_bytes()).all(|((a, b), mask)| a ^ b == mask)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_six_bytes_repeat_between_keys_or_between_writes() {
        let (mut all, mut stamps) = (Vec::new(), fastrand::Rng::with_seed(1));
        for id in (0..100).cycle().take(300) {
            let start = all.len();
            Item::new(id, 273).write_value(stamps.u32(..).to_le_bytes(), &mut all);
            assert!(Item::new(id, 273).is_value(&all[start..]));
            assert!(!Item::new(id + 1, 273).is_value(&all[start..]));
        }
        assert_eq!(all.windows(6).collect::<HashSet<_>>().len(), all.windows(6).len());
    }
}

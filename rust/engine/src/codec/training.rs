//! Making a dictionary from sample values.

use zstd::zstd_safe::zstd_sys;

/// A dictionary helps only with the start of a long value.
const MAX_SAMPLE_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct Samples {
    bytes: Vec<u8>,
    lengths: Vec<usize>,
}

impl Samples {
    pub fn push(&mut self, value: &[u8]) {
        let sample = &value[..value.len().min(MAX_SAMPLE_BYTES)];
        self.bytes.extend_from_slice(sample);
        self.lengths.push(sample.len());
    }

    #[expect(clippy::len_without_is_empty, reason = "nothing asks")]
    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    /// Whether more would not make a better dictionary of this size.
    pub fn are_enough_for(&self, dictionary_bytes: usize) -> bool {
        self.len() >= dictionary_bytes / 16 || self.bytes.len() >= dictionary_bytes * 16
    }

    /// All of them, end to end.
    pub fn joined(&self) -> &[u8] {
        &self.bytes
    }

    /// Takes every eighth sample out.
    pub fn set_aside(&mut self) -> Vec<Vec<u8>> {
        let (mut aside, mut read, mut written, mut number) = (Vec::new(), 0, 0, 0_usize);
        self.lengths.retain(|&len| {
            let keep = !number.is_multiple_of(8);
            if keep {
                self.bytes.copy_within(read..read + len, written);
                written += len;
            } else {
                aside.push(self.bytes[read..read + len].to_vec());
            }
            (read, number) = (read + len, number + 1);
            keep
        });
        self.bytes.truncate(written);
        aside
    }

    /// A dictionary of up to `bytes`, unless the samples are too few.
    ///
    /// The `zstd` crate's own trainer tries several settings and takes 10 MiB for its tables, which
    /// a small cache cannot spare. This is one run of the same algorithm with small tables.
    pub fn train(&self, bytes: usize) -> Option<Vec<u8>> {
        let parameters = zstd_sys::ZDICT_fastCover_params_t {
            k: 512,
            d: 8,
            f: 16,
            steps: 0,
            nbThreads: 0,
            splitPoint: 1.0,
            accel: 1,
            shrinkDict: 0,
            shrinkDictMaxRegression: 0,
            zParams: zstd_sys::ZDICT_params_t {
                compressionLevel: 1,
                notificationLevel: 0,
                dictID: 0,
            },
        };
        let mut dictionary = vec![0_u8; bytes];
        // SAFETY: each pointer comes with its buffer's length, and `lengths` adds up to `bytes`.
        let len = unsafe {
            zstd_sys::ZDICT_trainFromBuffer_fastCover(
                dictionary.as_mut_ptr().cast(),
                dictionary.len(),
                self.bytes.as_ptr().cast(),
                self.lengths.as_ptr(),
                self.lengths.len() as u32,
                parameters,
            )
        };
        // An error is a length near the largest.
        dictionary.get(..len).map(<[u8]>::to_vec)
    }
}

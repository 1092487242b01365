//! Gives keys their families, and keeps a few of them for the learner.

use std::sync::Arc;

use memglass_families::{FamilyId, Matcher};

use memglass_sync::Signal;

/// How many keys all shards together keep between two rounds of learning: those that have a
/// family, and those that have none. Each shard keeps a few at least.
const SAMPLE: [usize; 2] = [256, 1024];
const MIN_SAMPLE: usize = 8;

/// The first keys that came, each after its length.
struct Sample {
    bytes: Vec<u8>,
    count: usize,
    limit: usize,
}

pub struct Classifier {
    pub matcher: Arc<Matcher>,
    samples: [Sample; 2],
    pub signal: Arc<Signal>,
}

impl Classifier {
    pub fn new(matcher: Arc<Matcher>, shards: usize, signal: Arc<Signal>) -> Self {
        let sample = |limit: usize| Sample {
            bytes: Vec::new(),
            count: 0,
            limit: (limit / shards).max(MIN_SAMPLE),
        };
        Self { matcher, samples: SAMPLE.map(sample), signal }
    }

    #[inline]
    pub fn classify(&mut self, key: &[u8]) -> FamilyId {
        let family = self.matcher.classify(key);
        let sample = &mut self.samples[usize::from(family == FamilyId::OTHER)];
        if sample.count < sample.limit {
            if sample.count == 0 && family == FamilyId::OTHER {
                self.signal.raise();
            }
            sample.count += 1;
            sample.bytes.push(key.len() as u8);
            sample.bytes.extend_from_slice(key);
        }
        family
    }

    /// A number that keys share if their findings will be reported together.
    pub fn group_of(&mut self, key: &[u8]) -> u64 {
        let id = self.classify(key);
        if key.is_empty() {
            u64::MAX
        } else if self.matcher.family(id).is_some_and(|family| family.pattern != "*") {
            id.index() as u64
        } else {
            let shape = crc32fast::hash(self.matcher.pattern_of(key).as_bytes());
            FamilyId::COUNT as u64 + u64::from(shape)
        }
    }

    /// Moves the keys that were kept to `keys`.
    pub fn take_sample(&mut self, keys: &mut Vec<Vec<u8>>) {
        for sample in &mut self.samples {
            let mut rest = &sample.bytes[..];
            while let Some(&len) = rest.split_off_first() {
                keys.extend(rest.split_off(..len.into()).map(<[u8]>::to_vec));
            }
            sample.bytes.clear();
            sample.count = 0;
        }
    }
}

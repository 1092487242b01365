//! Gives keys their families, and keeps a few of them for the learner.

use std::sync::Arc;

use memglass_families::{FamilyId, Matcher};

use memglass_sync::Signal;

/// How many keys all shards together keep between two rounds of learning, for each kind of `Sample`.
const KNOWN_KEYS: usize = 256;
const UNKNOWN_KEYS: usize = 1024;
const USED_KEYS: usize = 128;
const STATEFUL_KEYS: usize = 1024;
/// Each shard keeps so many at least.
const MIN_KEYS: usize = 8;

/// The first keys that came, each after its length.
struct Sample {
    bytes: Vec<u8>,
    count: usize,
    limit: usize,
}

impl Sample {
    fn new(limit: usize, shards: usize) -> Self {
        Self { bytes: Vec::new(), count: 0, limit: (limit / shards).max(MIN_KEYS) }
    }

    #[inline]
    fn consider(&mut self, key: &[u8]) {
        if self.count < self.limit {
            self.count += 1;
            self.bytes.push(key.len() as u8);
            self.bytes.extend_from_slice(key);
        }
    }

    fn move_to(&mut self, keys: &mut Vec<Vec<u8>>) {
        let mut rest = &self.bytes[..];
        while let Some(&len) = rest.split_off_first() {
            keys.extend(rest.split_off(..len.into()).map(<[u8]>::to_vec));
        }
        self.bytes.clear();
        self.count = 0;
    }
}

pub struct Classifier {
    matcher: Arc<Matcher>,
    /// Keys that were stored or missed, with a family and without one.
    known: Sample,
    unknown: Sample,
    /// Keys without a family that were used. One that is seldom stored would otherwise go unseen.
    used: Sample,
    /// Keys that hold state, and a bit for each family that has one among them.
    stateful: Sample,
    stateful_families: [u64; FamilyId::COUNT / 64],
    signal: Arc<Signal>,
}

impl Classifier {
    pub fn new(matcher: Arc<Matcher>, shards: usize, signal: Arc<Signal>) -> Self {
        let [known, unknown, used, stateful] =
            [KNOWN_KEYS, UNKNOWN_KEYS, USED_KEYS, STATEFUL_KEYS].map(|it| Sample::new(it, shards));
        Self { matcher, known, unknown, used, stateful, stateful_families: [0; _], signal }
    }

    pub(crate) fn matcher(&self) -> &Arc<Matcher> {
        &self.matcher
    }

    pub fn set_matcher(&mut self, matcher: Arc<Matcher>) {
        self.matcher = matcher;
    }

    #[inline]
    pub(crate) fn classify(&mut self, key: &[u8]) -> FamilyId {
        let family = self.matcher.classify(key);
        if family != FamilyId::OTHER {
            self.known.consider(key);
        } else {
            if self.unknown.count == 0 {
                self.signal.raise();
            }
            self.unknown.consider(key);
        }
        family
    }

    #[inline]
    pub(crate) fn note_use(&mut self, key: &[u8], family: FamilyId) {
        if family == FamilyId::OTHER {
            self.used.consider(key);
        }
    }

    /// One key speaks for its family, so that busy counters do not crowd out rare logins.
    #[inline]
    pub(crate) fn note_state(&mut self, key: &[u8], family: FamilyId) {
        let (word, bit) = (family.index() / 64, 1 << (family.index() % 64));
        if self.stateful_families[word] & bit == 0 || family == FamilyId::OTHER {
            self.stateful_families[word] |= bit;
            self.stateful.consider(key);
        }
    }

    /// A number that keys share if their findings will be reported together.
    pub(crate) fn group_of(&mut self, key: &[u8]) -> u64 {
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

    /// Moves the keys that were kept to `keys`, but for those that hold state.
    pub fn take_sample(&mut self, keys: &mut Vec<Vec<u8>>) {
        for sample in [&mut self.known, &mut self.unknown, &mut self.used] {
            sample.move_to(keys);
        }
    }

    pub fn take_stateful_keys(&mut self, keys: &mut Vec<Vec<u8>>) {
        self.stateful.move_to(keys);
        self.stateful_families = [0; _];
    }
}

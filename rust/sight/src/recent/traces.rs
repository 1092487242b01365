//! The keys that one kind of change has lately been made to.
//!
//! The table is small, and the oldest traces make way. But it knows when it may have lost the one
//! that is asked for, so "no" is always right.

use super::stamp::{Span, Stamp, fingerprint};
use memglass_engine::Lines;

const BUCKETS: usize = 256;
const WAYS: usize = 8;

/// Whether a key was changed within a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trace {
    Yes,
    No,
    Unsure,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    key: u32,
    at: Stamp,
}

/// Newest first.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Bucket([Entry; WAYS]);

pub struct Traces {
    buckets: Box<[Bucket; BUCKETS]>,
    latest: Stamp,
    /// When every key was last changed at once.
    swept: Option<Stamp>,
}

impl Default for Traces {
    fn default() -> Self {
        Self { buckets: Box::new([Bucket::default(); _]), latest: Stamp::default(), swept: None }
    }
}

impl Traces {
    pub const BYTES: usize = BUCKETS * size_of::<Bucket>();

    pub fn line(&self, hash: u64) -> Lines {
        Lines::at(&self.buckets[bucket_of(hash)])
    }

    #[inline]
    pub fn note(&mut self, hash: u64, at: Stamp) {
        let Bucket(entries) = &mut self.buckets[bucket_of(hash)];
        let key = fingerprint(hash);
        // One key has one entry, so that a hot key does not push out its neighbours.
        let mut moved = Entry { key, at };
        for entry in entries {
            moved = std::mem::replace(entry, moved);
            if moved.key == key {
                break;
            }
        }
        self.latest = at;
    }

    /// Any key may have been changed.
    pub fn note_all(&mut self, at: Stamp) {
        (self.latest, self.swept) = (at, Some(at));
    }

    pub fn within(&self, hash: u64, span: Span) -> Trace {
        if !span.contains(self.latest) {
            return Trace::No;
        }
        let Bucket(entries) = &self.buckets[bucket_of(hash)];
        let is_within = |entry: &Entry| entry.key != 0 && span.contains(entry.at);
        if entries.iter().any(|entry| entry.key == fingerprint(hash) && is_within(entry)) {
            Trace::Yes
        } else if is_within(&entries[WAYS - 1]) || self.swept.is_some_and(|at| span.contains(at)) {
            Trace::Unsure
        } else {
            Trace::No
        }
    }
}

fn bucket_of(hash: u64) -> usize {
    (hash >> 32) as usize % BUCKETS
}

#[cfg(test)]
mod tests {
    use memglass_journal::Journal;

    use super::*;

    #[test]
    fn is_never_wrong_when_it_is_sure() {
        let mut random = fastrand::Rng::with_seed(1);
        let hashes: Vec<u64> = (0..5000).map(|_| random.u64(..)).collect();
        let (mut traces, mut noted_at) = (Traces::default(), vec![0; hashes.len()]);
        let stamp = |number: u64| Stamp::of(number * Journal::MAX_SHARDS as u64);
        let mut answers = [0; 3];
        // The stamps wrap half-way.
        for now in (1 << 32) - 50_000..(1 << 32) + 50_000 {
            let (noted, asked) = (random.usize(..hashes.len()), random.usize(..hashes.len()));
            traces.note(hashes[noted], stamp(now));
            noted_at[noted] = now;
            let age = random.u64(..4000);
            let span = Span { after: stamp(now - age), through: stamp(now) };
            let answer = traces.within(hashes[asked], span);
            match answer {
                Trace::Yes => assert!(noted_at[asked] > now - age),
                Trace::No => assert!(noted_at[asked] <= now - age),
                Trace::Unsure => assert!(age > 100),
            }
            answers[answer as usize] += 1;
        }
        assert!(answers.iter().all(|&count| count > 1000), "{answers:?}");
    }
}

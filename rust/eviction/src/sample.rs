//! A random sample of a shard's items, and where to draw the line in it.

use crate::cohort::{OCTAVE, Rank, Resident};

/// The share of a shard's bytes that lies under its threshold. A smaller one is more exact, but
/// the hand then reads more items for each that it evicts.
pub const VICTIM_SHARE: f32 = 1.0 / 16.0;
/// Items that rank within this of each other are as good as equal. Where many are, the threshold
/// takes in more of them, up to the larger share.
const TIE: Rank = OCTAVE / 4;
const TIED_VICTIM_SHARE: f32 = 1.0 / 4.0;
/// The share if nearly all of it ties.
const FLAT_VICTIM_SHARE: f32 = 1.0 / 2.0;

/// An item in the sample. The functions here take those sorted from the highest rank down.
pub struct Sampled<T> {
    pub item: T,
    pub resident: Resident,
    /// How many items it stands for.
    pub count: f32,
    pub rank: Rank,
}

impl<T> Sampled<T> {
    pub fn bytes(&self) -> f32 {
        self.count * self.resident.profile.bytes as f32
    }
}

/// The rank that so many bytes lie under.
pub fn rank_at<T>(sample: &[Sampled<T>], bytes: f32) -> Option<Rank> {
    lowest_first(sample).find(|&(_, below)| below >= bytes).map(|(rank, _)| rank)
}

/// Raises a rank, and the bytes that lie under it, to take in the items that tie with it.
pub fn with_ties<T>(sample: &[Sampled<T>], (rank, wanted): (Rank, f32), total: f32) -> (Rank, f32) {
    // The oldest items rank low only because none has lived longer. That says little if the
    // rest of the worse half are all alike.
    let [low, middle] =
        [2.0 * VICTIM_SHARE, FLAT_VICTIM_SHARE].map(|it| rank_at(sample, total * it));
    let is_flat = low.zip(middle).is_some_and(|(low, middle)| middle < low + TIE);
    let most = total * if is_flat { FLAT_VICTIM_SHARE } else { TIED_VICTIM_SHARE };
    let is_tied = |&(other, below): &(Rank, f32)| below <= most && (is_flat || other <= rank + TIE);
    let ties = lowest_first(sample).take_while(is_tied).last();
    ties.filter(|&(_, below)| below >= wanted).unwrap_or((rank, wanted))
}

/// Each rank, with the bytes up to it.
fn lowest_first<T>(sample: &[Sampled<T>]) -> impl Iterator<Item = (Rank, f32)> {
    sample.iter().rev().scan(0.0, |below, sampled| {
        *below += sampled.bytes();
        Some((sampled.rank, *below))
    })
}

//! How long a family's latest fills took, in a form that a few odd ones cannot move.

use std::ops::AddAssign;

/// Two for each power of two, up to 65 seconds.
const BINS: usize = 32;
/// When a shard's bin reaches this, all are halved, so that old fills fade.
const FULL_BIN: u8 = 64;
/// The share of fills that are no slower than a slow one.
const USUAL_SHARE: f32 = 0.95;

/// A histogram of the times from a miss to its fill.
#[derive(Clone, Copy, Default)]
pub struct FillTimes([u8; BINS]);

impl FillTimes {
    #[inline]
    pub(crate) fn note(&mut self, ms: u32) {
        let bin = &mut self.0[bin_of(ms)];
        *bin = bin.saturating_add(1);
        if *bin >= FULL_BIN {
            self.0.iter_mut().for_each(|count| *count /= 2);
        }
    }

    /// How many fills the figures rest on. It stops growing at a few hundred.
    pub fn samples(&self) -> u32 {
        self.0.iter().copied().map(u32::from).sum()
    }

    /// The median, to within a fifth. `None` without fills.
    pub fn typical_ms(&self) -> Option<f32> {
        self.quantile(0.5)
    }

    /// The slowest of the usual fills.
    pub fn slow_ms(&self) -> Option<f32> {
        self.quantile(USUAL_SHARE)
    }

    fn quantile(&self, share: f32) -> Option<f32> {
        let mut rank = share * self.samples() as f32;
        for (bin, count) in self.0.map(f32::from).into_iter().enumerate() {
            if count > 0.0 && rank <= count {
                // The clock ticks in milliseconds, so a time of n lies around n.
                let [from, to] = [bin, bin + 1].map(|bin| (least_in(bin) as f32 - 0.5).max(0.0));
                return Some(from + (to - from) * rank / count);
            }
            rank -= count;
        }
        None
    }
}

impl AddAssign<&Self> for FillTimes {
    fn add_assign(&mut self, other: &Self) {
        let sums: [u16; BINS] =
            std::array::from_fn(|bin| u16::from(self.0[bin]) + u16::from(other.0[bin]));
        let divisor = if sums.iter().any(|&sum| sum > u8::MAX.into()) { 2 } else { 1 };
        self.0 = sums.map(|sum| (sum / divisor) as u8);
    }
}

#[inline]
fn bin_of(ms: u32) -> usize {
    let ms = ms.min(u16::MAX.into());
    (if ms < 2 { ms } else { 2 * ms.ilog2() + (ms >> (ms.ilog2() - 1) & 1) }) as usize
}

fn least_in(bin: usize) -> usize {
    if bin < 2 { bin } else { (2 + bin % 2) << (bin / 2 - 1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_time_lies_in_its_bin() {
        for ms in 0..=u16::MAX {
            let bin = bin_of(ms.into());
            assert!((least_in(bin)..least_in(bin + 1)).contains(&ms.into()), "{ms}");
        }
    }

    #[test]
    fn odd_fills_move_neither_figure_and_a_lasting_change_moves_both() {
        let (mut shards, mut random) = ([FillTimes::default(); 16], fastrand::Rng::with_seed(1));
        for usual in [20, 500, 3] {
            for _ in 0..30_000 {
                let ms = if random.u8(..50) == 0 { random.u32(..60_000) } else { usual };
                shards[random.usize(..16)].note(ms);
            }
            let mut all = FillTimes::default();
            shards.iter().for_each(|shard| all += shard);
            let [typical, slow] = [all.typical_ms(), all.slow_ms()].map(|it| it.unwrap());
            assert!((0.8..1.2).contains(&(typical / usual as f32)), "{typical} for {usual}");
            assert!((1.0..1.5).contains(&(slow / usual as f32)), "{slow} for {usual}");
        }
    }
}

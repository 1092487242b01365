//! Counts of recent reads and misses, and the curve that they give.

use super::sampler::ReadCounts;

/// The sizes that are simulated, as multiples of the real one.
pub const FACTORS: [f64; 6] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0];
/// Where the real size is among them.
const REAL: usize = 2;

/// There is no curve from fewer recent reads than this.
const MIN_READS: f64 = 1000.0;
/// Nor if fewer than this are likely to have been sampled.
const MIN_SAMPLED_READS: f64 = 200.0;

/// How the miss ratio of recent reads depends on the memory limit.
#[derive(Clone, Debug)]
pub struct SizeCurve {
    /// The memory limit.
    pub memory_bytes: usize,
    /// The reads behind it, of which older ones count less.
    pub reads: u64,
    /// The share of them that really missed. `None` without reads.
    pub miss_ratio: Option<f64>,
    /// The share of keys that is simulated.
    pub sample_rate: f64,
    /// From the least memory to the most. It is empty if there has been too little traffic.
    pub points: Vec<CurvePoint>,
}

/// The estimate for one memory limit.
#[derive(Clone, Copy, Debug)]
pub struct CurvePoint {
    /// The limit.
    pub memory_bytes: usize,
    /// The share of reads that would miss.
    pub miss_ratio: f64,
}

#[derive(Default)]
pub struct Misses {
    reads: f64,
    misses: f64,
    sampled_reads: f64,
    /// The misses at each size, scaled up to all keys.
    simulated: [f64; FACTORS.len()],
    /// The real misses of the sampled keys, scaled likewise.
    sampled_misses: f64,
}

impl Misses {
    pub fn count_real(&mut self, reads: ReadCounts, sample_rate: f64) {
        let count = (reads.hits + reads.misses) as f64;
        self.reads += count;
        self.sampled_reads += count * sample_rate;
        self.misses += reads.misses as f64;
    }

    /// A sampled read that stands for `weight` reads has missed at one size.
    pub fn count_simulated(&mut self, size: usize, weight: f64) {
        self.simulated[size] += weight;
    }

    /// Such a read has missed in the real cache.
    pub fn count_sampled(&mut self, weight: f64) {
        self.sampled_misses += weight;
    }

    pub fn fade(&mut self, half_lives: f64) {
        let left = (-half_lives).exp2();
        let real =
            [&mut self.reads, &mut self.misses, &mut self.sampled_reads, &mut self.sampled_misses];
        real.into_iter().chain(&mut self.simulated).for_each(|count| *count *= left);
    }

    pub fn curve(&self, memory_bytes: usize, sample_rate: f64) -> SizeCurve {
        let reads = self.reads.round();
        let is_enough = reads >= MIN_READS && self.sampled_reads >= MIN_SAMPLED_READS;
        let point = |(factor, misses): (&f64, f64)| CurvePoint {
            memory_bytes: (memory_bytes as f64 * factor) as usize,
            miss_ratio: misses / self.reads,
        };
        let points = FACTORS.iter().zip(self.anchored()).map(point);
        SizeCurve {
            memory_bytes,
            reads: reads as u64,
            miss_ratio: (reads > 0.0).then(|| self.misses / self.reads),
            sample_rate,
            points: points.filter(|_| is_enough).collect(),
        }
    }

    /// The simulated misses, less the two errors that show at the real size.
    fn anchored(&self) -> [f64; FACTORS.len()] {
        // A hot key that falls in or out of the sample fares the same at every size.
        let sampling_error = self.sampled_misses - self.misses;
        // A miniature evicts a little better or worse, which matters less as it evicts less.
        let eviction_error = self.simulated[REAL] - self.sampled_misses;
        let floor = self.simulated.into_iter().fold(f64::INFINITY, f64::min);
        let mut misses = self.simulated.map(|misses| {
            let evicting = ((misses - floor + 1.0) / (self.simulated[REAL] - floor + 1.0)).min(1.0);
            (misses - sampling_error - evicting * eviction_error).clamp(0.0, self.reads)
        });
        misses[REAL] = self.misses;
        // Only noise could make more memory look worse.
        (0..REAL).rev().for_each(|size| misses[size] = misses[size].max(misses[size + 1]));
        (REAL + 1..misses.len()).for_each(|size| misses[size] = misses[size].min(misses[size - 1]));
        misses
    }
}

//! Compressing values on their way to flash, with a dictionary that is learned from them.
//!
//! These dictionaries are not those of memory, since they must last as long as their records do,
//! across restarts.

use memglass_engine::Samples;
use zstd::zstd_safe::{self, CCtx, CDict, CParameter, FrameFormat};

use crate::codec::{Codec, NO_DICTIONARY, SLOTS};

const LEVEL: i32 = 1;
const DICTIONARY_LEVEL: i32 = 3;
const DICTIONARY_BYTES: usize = 112 << 10;
/// A longer value gains little from a dictionary.
const MAX_BYTES_WITH_DICTIONARY: usize = 32 << 10;
/// Compression, and a new dictionary, must each leave no more than this.
const WORTHWHILE: f64 = 0.9;
/// So many bytes from all over a value show whether it is noise. That has about 101 different ones,
/// and text about 40.
const PROBES: usize = 128;
const MIN_DISTINCT_IN_NOISE: usize = 88;
/// So many bytes of values pass between one search for a better dictionary and the next.
const BYTES_PER_TRAINING: usize = 256 << 20;

pub struct Packer {
    context: CCtx<'static>,
    /// The dictionary in use, and its slot.
    dictionary: Option<(u8, CDict<'static>)>,
    packed: Vec<u8>,
    samples: Samples,
    bytes_until_sampling: usize,
}

impl Packer {
    pub fn new() -> Self {
        let mut context = CCtx::create();
        // The stub has all that these would say.
        for parameter in [
            CParameter::CompressionLevel(LEVEL),
            CParameter::Format(FrameFormat::Magicless),
            CParameter::ContentSizeFlag(false),
            CParameter::DictIdFlag(false),
        ] {
            context.set_parameter(parameter).expect("a known parameter");
        }
        let (dictionary, packed, samples, bytes_until_sampling) = Default::default();
        Self { context, dictionary, packed, samples, bytes_until_sampling }
    }

    /// A bit for the dictionary in use.
    pub fn dictionaries(&self) -> u8 {
        self.dictionary.as_ref().map_or(0, |(slot, _)| 1 << slot)
    }

    /// The dictionary's slot and the frame, if compressing pays.
    pub fn pack(&mut self, plain: &[u8]) -> Option<(u8, &[u8])> {
        if is_noise(plain) {
            return None;
        }
        let is_short = plain.len() <= MAX_BYTES_WITH_DICTIONARY;
        if is_short {
            self.sample(plain);
        }
        let dictionary = self.dictionary.as_ref().filter(|_| is_short);
        let len = compress(&mut self.context, plain, dictionary.map(|it| &it.1), &mut self.packed);
        let slot = dictionary.map_or(NO_DICTIONARY, |&(slot, _)| slot);
        ((1 + len) as f64 <= plain.len() as f64 * WORTHWHILE).then_some((slot, &self.packed))
    }

    fn sample(&mut self, plain: &[u8]) {
        self.bytes_until_sampling = self.bytes_until_sampling.saturating_sub(plain.len());
        if self.bytes_until_sampling == 0 && !self.samples.are_enough_for(DICTIONARY_BYTES) {
            self.samples.push(plain);
        }
    }

    /// Looks for a better dictionary, if there are enough samples. Regions have a bit in `needed`
    /// for each slot that is taken.
    pub fn train(&mut self, codec: &Codec, needed: u8) {
        if !self.samples.are_enough_for(DICTIONARY_BYTES) {
            return;
        }
        self.bytes_until_sampling = BYTES_PER_TRAINING;
        let (samples, slot) =
            (std::mem::take(&mut self.samples), (needed | self.dictionaries()).trailing_ones());
        if (slot as usize) < SLOTS
            && let Some((content, tables)) = self.improve(samples)
            && codec.set_dictionary(slot as usize, content).is_some()
        {
            self.dictionary = Some((slot as u8, tables));
        }
    }

    fn improve(&mut self, mut samples: Samples) -> Option<(Vec<u8>, CDict<'static>)> {
        let Self { context, dictionary, packed, .. } = self;
        let tests = samples.set_aside();
        let content = samples.train(DICTIONARY_BYTES.min(samples.joined().len() / 4))?;
        let new = CDict::try_create(&content, DICTIONARY_LEVEL)?;
        let mut total = |tables| -> f64 {
            tests.iter().map(|test| compress(context, test, tables, packed) as f64).sum()
        };
        let is_better = total(Some(&new)) < total(dictionary.as_ref().map(|it| &it.1)) * WORTHWHILE;
        is_better.then_some((content, new))
    }
}

/// Whether a value seems to be compressed or encrypted already.
fn is_noise(value: &[u8]) -> bool {
    let mut is_seen = [false; 256];
    let probes = value.iter().step_by((value.len() / PROBES).max(1));
    probes.take(PROBES).for_each(|&byte| is_seen[usize::from(byte)] = true);
    is_seen.iter().filter(|&&is_seen| is_seen).count() >= MIN_DISTINCT_IN_NOISE
}

/// Returns the length, which is the plain one if zstd fails.
fn compress(
    context: &mut CCtx<'static>,
    plain: &[u8],
    tables: Option<&CDict<'static>>,
    out: &mut Vec<u8>,
) -> usize {
    out.clear();
    out.reserve_exact(zstd_safe::compress_bound(plain.len()));
    let chosen = tables.map_or(Ok(0), |tables| context.ref_cdict(tables));
    let len = chosen.and_then(|_| context.compress2(out, plain));
    // Or the context would refer to a dictionary that has gone.
    context.disable_dictionary().and(len).unwrap_or(plain.len())
}

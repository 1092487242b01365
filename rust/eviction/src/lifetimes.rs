//! One cohort's record of hits by age, and what its items are worth at each age.
//!
//! A lifetime runs from one use of an item to the next, or until the item leaves.

use crate::cohort::{AGE_BUCKETS, Age, Rank, log2};

/// How many items the prior counts for.
const PRIOR_WEIGHT: f32 = 20.0;
/// The prior chance of a hit in any age bucket, for each use that an item has had and one more.
const PRIOR_CHANCE: f32 = 0.05;
/// Unused items keep the benefit of the doubt until their cohort takes about this share of memory.
const TRIAL_SHARE: f32 = 0.125;
/// What remains of one survey after the next.
pub const SURVEY_DECAY: f32 = 15.0 / 16.0;

type ByAge = [f32; AGE_BUCKETS];

/// Counts that fade, so that they follow the traffic.
pub struct Lifetimes {
    /// Lifetimes that ended in a hit, by the age that they reached.
    hits: ByAge,
    /// Those that ended otherwise, which tells only that there was no hit until then.
    cut_short: ByAge,
    /// Those that are still going on, and the share of memory that they take, summed over surveys.
    open: ByAge,
    share: f32,
    half_lives: f64,
    surveys: u64,
}

impl Lifetimes {
    pub fn new(half_lives: f64, surveys: u64) -> Self {
        let none = [0.0; _];
        Self { hits: none, cut_short: none, open: none, share: 0.0, half_lives, surveys }
    }

    pub fn count_ended(&mut self, bucket: usize, is_hit: bool, weight: f32) {
        (if is_hit { &mut self.hits } else { &mut self.cut_short })[bucket] += weight;
    }

    pub fn count_open(&mut self, bucket: usize, items: f32, share_of_memory: f32) {
        self.open[bucket] += items;
        self.share += share_of_memory;
    }

    /// Fades the ended lifetimes, up to a time counted in half-lives.
    pub fn fade(&mut self, half_lives: f64) {
        let left = (self.half_lives - half_lives).exp2() as f32;
        self.hits.iter_mut().chain(&mut self.cut_short).for_each(|count| fade(count, left));
        self.half_lives = half_lives;
    }

    /// Fades the open lifetimes, up to a number of surveys.
    pub fn fade_survey(&mut self, surveys: u64) {
        if surveys > self.surveys {
            let left = SURVEY_DECAY.powi((surveys - self.surveys).min(1000) as i32);
            self.open.iter_mut().chain([&mut self.share]).for_each(|count| fade(count, left));
            self.surveys = surveys;
        }
    }

    pub fn is_faded_away(&self) -> bool {
        self.hits.iter().chain(&self.cut_short).chain(&self.open).sum::<f32>() < 0.5
    }

    /// At the start of each age bucket, the best ratio of expected hits to expected ticks that
    /// keeping an item for any further time can give. The surveys add up to `survey_weight`.
    pub fn worth(&self, uses: usize, survey_weight: f32) -> [Rank; AGE_BUCKETS] {
        let prior = self.prior_chance(uses, survey_weight);
        let (mut worth, mut outlived) = ([0; AGE_BUCKETS], 0.0);
        // Runs of later buckets, each worth more than the one after it. The earliest is on top.
        let mut later = Vec::<Outlook>::with_capacity(AGE_BUCKETS);
        for bucket in (0..AGE_BUCKETS).rev() {
            let hits = self.hits[bucket];
            let unknown = self.cut_short[bucket] + self.open[bucket] / survey_weight;
            let reached = outlived + hits + unknown / 2.0;
            outlived += hits + unknown;
            let chance = (hits + PRIOR_WEIGHT * prior) / (reached + PRIOR_WEIGHT);
            let ticks = Age::ticks_in_bucket(bucket) * (1.0 - chance / 2.0);
            let mut outlook = Outlook { hits: chance, ticks };
            while let Some(next) = later.pop_if(|next| next.rate() > outlook.rate()) {
                outlook = outlook.followed_by(next);
            }
            worth[bucket] = log2(outlook.rate());
            later.push(outlook);
        }
        worth
    }

    /// What to expect at ages that few items have reached. It falls as items leave without a hit.
    fn prior_chance(&self, uses: usize, survey_weight: f32) -> f32 {
        let chance = PRIOR_CHANCE * (uses + 1) as f32;
        // Or a pause in the use of popular items would cost a few of them, and then the rest.
        if uses > 1 {
            return chance;
        }
        let hits = self.hits.iter().sum::<f32>() + PRIOR_WEIGHT;
        let hit_share = hits / (hits + self.cut_short.iter().sum::<f32>());
        let unproven_share = if uses == 0 { self.share / survey_weight } else { 0.0 };
        let overstay = (unproven_share / TRIAL_SHARE).powi(2) * PRIOR_WEIGHT / hits;
        chance * hit_share / (1.0 + overstay)
    }
}

/// Down to 0, since arithmetic on subnormal numbers is slow.
fn fade(count: &mut f32, left: f32) {
    *count = if *count * left < 1e-6 { 0.0 } else { *count * left };
}

/// What an item can expect from a run of age buckets, once it has reached the first.
#[derive(Clone, Copy)]
struct Outlook {
    /// The chance of a hit, which ends the lifetime.
    hits: f32,
    ticks: f32,
}

impl Outlook {
    fn rate(self) -> f32 {
        self.hits / self.ticks
    }

    fn followed_by(self, next: Self) -> Self {
        let reach = 1.0 - self.hits;
        Self { hits: self.hits + reach * next.hits, ticks: self.ticks + reach * next.ticks }
    }
}

//! `size`: the miss ratio that recent traffic would have with less memory, and with more.

use memglass_store::{CurvePoint, Fullness, Store, Terms};
use serde::Serialize;

/// The estimate. With `reads`, those of several servers can be merged.
#[derive(Serialize)]
pub struct SizeReport {
    memory: usize,
    miss_ratio: Option<f64>,
    reads: u64,
    sample_rate: f64,
    curve: Vec<Point>,
    is_filling: bool,
    /// What the curve leaves out.
    unknowns: Vec<&'static str>,
}

#[derive(Serialize)]
struct Point {
    memory: usize,
    miss_ratio: f64,
    /// Spent by clients on fills, in each minute.
    loading_seconds: f64,
}

/// The report on recent reads. Its curve is empty if there were too few. `None` if the estimate has failed.
pub fn size(store: &Store) -> Option<SizeReport> {
    let curve = store.size_curve()?;
    let (loading, miss_ratio) = (store.loading(), curve.miss_ratio.unwrap_or(0.0));
    let point = |point: &CurvePoint| Point {
        memory: point.memory_bytes,
        miss_ratio: rounded(point.miss_ratio),
        loading_seconds: rounded(loading.with_change(point.miss_ratio - miss_ratio)),
    };
    let fullness = store.fullness();
    let limits_memory =
        |it: &Terms| it.is_enforced() && it.cap_bytes.or(it.reserve_bytes).is_some();
    let unknowns = [
        ("compression", store.config().compresses() && fullness != Fullness::Full),
        ("flash", store.tier().is_some()),
        ("rules", store.rules().all().iter().any(limits_memory)),
    ];
    Some(SizeReport {
        is_filling: fullness == Fullness::Filling,
        unknowns: unknowns.into_iter().filter_map(|(name, holds)| holds.then_some(name)).collect(),
        memory: curve.memory_bytes,
        miss_ratio: curve.miss_ratio.map(rounded),
        reads: curve.reads,
        sample_rate: curve.sample_rate,
        curve: curve.points.iter().map(point).collect(),
    })
}

fn rounded(ratio: f64) -> f64 {
    (ratio * 1e4).round() / 1e4
}

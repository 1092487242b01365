//! `sample` and `peek`: what one node of a pool was asked for, and what another has of it.
//!
//! Times are ages in seconds, so that the nodes' clocks need not agree.

use std::cmp::Reverse;

use memglass_journal::{PoolFinding, WriterId};
use memglass_store::{Now, Peeked, Store, View};
use serde::Serialize;

use crate::text::Text;

/// The most of each kind of request, so that the reply has a bound however many threads there are.
const REPORTED_REQUESTS: usize = 128;

/// What a request did with its key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// It read it, whatever came of that.
    Read,
    /// It read it in vain.
    Miss,
    /// It tried to change it.
    Write,
    /// It tried to delete it.
    Delete,
}

/// A request that was sampled.
#[derive(Clone)]
pub struct SampledRequest<K> {
    /// Its key.
    pub key: K,
    /// What it did.
    pub access: Access,
    /// Who sent it.
    pub writer: WriterId,
    /// When, on the monotonic clock.
    pub ms: u64,
}

/// A recent request.
#[derive(Serialize)]
pub struct RequestReport {
    key: Text,
    pattern: Text,
    access: Access,
    writer: Option<Text>,
    age: f64,
    /// What `doctor.expected` says of the key.
    expected: Vec<&'static str>,
}

/// What a node has of a key.
#[derive(Serialize)]
pub struct PeekReport {
    state: &'static str,
    /// Since the item was written or left. For an unknown key, since the node started.
    age: f64,
    item: Option<ItemReport>,
}

#[derive(Serialize)]
struct ItemReport {
    writer: Option<Text>,
    size: usize,
    checksum: u32,
    cas: u64,
    read_age: Option<f64>,
}

/// The latest of these requests, of each kind.
pub fn sample<K: AsRef<[u8]>>(
    store: &Store,
    view: &View,
    mut requests: Vec<SampledRequest<K>>,
    now: Now,
) -> Vec<RequestReport> {
    let ((matcher, expected), names) = (store.matcher_and_expected(now), store.writers().names());
    let describe = |&SampledRequest { ref key, access, writer, ms }: &SampledRequest<K>| {
        let (key, findings) = (key.as_ref(), PoolFinding::ALL.iter().map(|it| it.name()));
        RequestReport {
            key: Text::of(key),
            pattern: Text::of(matcher.pattern_of(key).as_bytes()),
            access,
            writer: Text::of_writer(writer, &names),
            age: age(ms, now),
            expected: findings.filter(|name| expected.covers_named(name, key)).collect(),
        }
    };
    requests.retain(|request| view.shows(request.key.as_ref()));
    requests.sort_by_key(|request| (request.access, Reverse(request.ms)));
    let kinds = requests.chunk_by(|a, b| a.access == b.access);
    kinds.flat_map(|kind| kind.iter().take(REPORTED_REQUESTS)).map(describe).collect()
}

/// What the store has of `key`.
pub fn peek(store: &Store, view: &View, key: &[u8], now: Now) -> PeekReport {
    match if view.shows(key) { store.peek(store.key(key), now) } else { Peeked::UNKNOWN } {
        Peeked::Present { writer, written_ms, read_ms, size, checksum, cas } => {
            let writer = Text::of_writer(writer, &store.writers().names());
            let read_age = read_ms.map(|ms| age(ms, now));
            let item = ItemReport { writer, size, checksum, cas, read_age };
            PeekReport { state: "present", age: age(written_ms, now), item: Some(item) }
        }
        Peeked::Absent { reason, since_ms } => {
            PeekReport { state: reason.name(), age: age(since_ms, now), item: None }
        }
    }
}

fn age(ms: u64, now: Now) -> f64 {
    now.ms.saturating_sub(ms) as f64 / 1e3
}

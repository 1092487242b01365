//! `top`: the busiest keys and writers, and the latest findings.

use std::cmp::Reverse;

use memglass_journal::WriterId;
use memglass_store::{FindingGroup, Now, Store, View};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::doctor;
use crate::event::EventEncoder;
use crate::text::Text;

const RECENT_FINDINGS: usize = 10;

/// Keys and writers with their rates a second, highest first.
pub struct Busiest<K> {
    /// Keys by their requests.
    pub by_requests: Vec<(K, f64)>,
    /// Keys by the bytes of their values, read and written.
    pub by_bytes: Vec<(K, f64)>,
    /// Keys by their misses.
    pub by_misses: Vec<(K, f64)>,
    /// Writers by their writes.
    pub writers: Vec<(WriterId, f64)>,
}

/// What is busiest now.
#[derive(Serialize)]
pub struct Top {
    keys: Vec<KeyRate>,
    keys_by_bytes: Vec<KeyRate>,
    keys_by_misses: Vec<KeyRate>,
    writers: Vec<WriterRate>,
    findings: Vec<Box<RawValue>>,
}

#[derive(Serialize)]
struct KeyRate {
    key: Text,
    per_second: f64,
}

#[derive(Serialize)]
struct WriterRate {
    writer: Option<Text>,
    per_second: f64,
}

/// The report on these keys and writers.
pub fn top<K: AsRef<[u8]>>(store: &Store, view: &View, busiest: &Busiest<K>, now: Now) -> Top {
    let groups = doctor::groups(store, view, 0, now);
    let mut events: Vec<_> = groups.iter().map(FindingGroup::example).collect();
    events.sort_by_key(|event| Reverse((event.record.unix_us, event.record.seq)));
    // One event can be the example of several findings.
    events.dedup_by_key(|event| event.record.seq);
    events.truncate(RECENT_FINDINGS);

    let names = store.writers().names();
    let mut encoder = EventEncoder::new(&names);
    let rounded = |rate: &f64| (rate * 10.0).round() / 10.0;
    let key_rate =
        |(key, rate): &(K, f64)| KeyRate { key: Text::of(key.as_ref()), per_second: rounded(rate) };
    let key_rates = |keys: &[(K, f64)]| {
        keys.iter().filter(|(key, _)| view.shows(key.as_ref())).map(key_rate).collect()
    };
    let writers = busiest.writers.iter().map(|(writer, rate)| WriterRate {
        writer: Text::of_writer(*writer, &names),
        per_second: rounded(rate),
    });
    Top {
        keys: key_rates(&busiest.by_requests),
        keys_by_bytes: key_rates(&busiest.by_bytes),
        keys_by_misses: key_rates(&busiest.by_misses),
        writers: writers.collect(),
        findings: events.iter().map(|event| encoder.embed(event)).collect(),
    }
}

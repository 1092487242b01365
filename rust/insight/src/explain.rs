//! `explain`: one key's state and story.

use memglass_store::{Now, Presence, Store};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::event::EventEncoder;
use crate::text::Text;

/// What is known of a key. Times are Unix seconds.
#[derive(Serialize)]
pub struct KeyReport {
    key: Text,
    state: &'static str,
    time: f64,
    item: Option<ItemReport>,
    left_at: Option<f64>,
    remembered_since: f64,
    history_since: Option<f64>,
    /// The key's events, oldest first. They are sent apart from the rest.
    #[serde(skip)]
    pub events: Vec<Box<RawValue>>,
}

#[derive(Serialize)]
struct ItemReport {
    writer: Option<Text>,
    written_at: f64,
    flags: u32,
    ttl: i64,
    size: u32,
    cas: u64,
}

/// What happened to `key`.
pub fn explain(store: &Store, key: &[u8], now: Now) -> KeyReport {
    let explanation = store.explain(store.key(key), now);
    let names = store.writers.names();
    let seconds = |ms: u64| ms as f64 / 1e3;
    let (state, item, left_ms) = match explanation.presence {
        Presence::Present { writer, written_ms, facts } => {
            let item = ItemReport {
                writer: Text::of_writer(writer, &names),
                written_at: seconds(written_ms),
                flags: facts.flags,
                ttl: facts.ttl,
                size: facts.size,
                cas: facts.cas,
            };
            ("present", Some(item), None)
        }
        Presence::Absent { reason, left_ms } => (reason.name(), None, left_ms),
    };
    let mut encoder = EventEncoder::new(&names);
    KeyReport {
        key: Text::of(key),
        state,
        time: now.unix_us as f64 / 1e6,
        item,
        left_at: left_ms.map(seconds),
        remembered_since: seconds(explanation.remembered_since_ms),
        history_since: explanation.history_since_us.map(|us| us as f64 / 1e6),
        events: explanation.events().map(|event| encoder.embed(&event)).collect(),
    }
}

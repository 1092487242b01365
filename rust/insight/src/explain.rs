//! `explain`: one key's state and story.

use memglass_journal::{Event, Op, Outcome};
use memglass_store::{Explanation, Now, Presence, Store, View, fits};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::event::EventEncoder;
use crate::similar::similar_keys;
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
    flush: Option<Box<RawValue>>,
    size_limit: Option<SizeLimit>,
    similar_keys: Vec<Text>,
    /// The rule that would hide any such key from the asker.
    hidden_by: Option<Text>,
    older_events: u64,
    older_repeats: u64,
    repeats_since: Option<f64>,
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
    flash_bytes: Option<usize>,
}

#[derive(Serialize)]
struct SizeLimit {
    item_bytes: usize,
    value_bytes: usize,
}

/// What happened to `key`.
pub fn explain(store: &Store, view: &View, key: &[u8], now: Now) -> KeyReport {
    let hidden_by = view.rule_hiding(key).map(|terms| Text::of(terms.rule.name.as_bytes()));
    let explanation = match hidden_by {
        Some(_) => store.explain_as_unknown(store.key(key), now),
        None => store.explain(store.key(key), now),
    };
    let similar = match explanation.presence {
        Presence::Present { .. } => Vec::new(),
        Presence::Absent { .. } => similar_keys(store, view, key, now),
    };
    let names = store.writers().names();
    let seconds = |ms: u64| ms as f64 / 1e3;
    let (state, item, left_ms) = match explanation.presence {
        Presence::Present { writer, written_ms, facts, flash_bytes } => {
            let item = ItemReport {
                writer: Text::of_writer(writer, &names),
                written_at: seconds(written_ms),
                flags: facts.flags,
                ttl: facts.ttl,
                size: facts.size,
                cas: facts.cas,
                flash_bytes,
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
        older_events: explanation.older.count,
        older_repeats: explanation.older.repeats,
        repeats_since: explanation.older.repeats_since_us.map(|us| us as f64 / 1e6),
        flush: (explanation.flush)
            .map(|record| encoder.embed(&Event { record, key: &[], value: None })),
        size_limit: broken_limit(&explanation, store.config().max_item_bytes),
        similar_keys: similar.iter().map(|key| Text::of(key)).collect(),
        hidden_by,
        events: (explanation.events().filter(|event| view.shows_event(event)))
            .map(|event| encoder.embed(&event))
            .collect(),
    }
}

/// The limit as it applied to the latest write that was too large, if there was one.
fn broken_limit(explanation: &Explanation, item_bytes: usize) -> Option<SizeLimit> {
    let too_large = |event: &Event| event.record.outcome == Outcome::TooLarge;
    let Event { record, key, .. } = explanation.events().filter(too_large).last()?;
    let item = match record.op {
        Op::Append | Op::Prepend => record.previous().map(|old| old.facts).or(record.item()),
        _ => record.item(),
    };
    let flags = item.map_or(0, |item| item.flags);
    let value_bytes = (0..item_bytes).rfind(|&len| fits(item_bytes, key.len(), len, flags))?;
    Some(SizeLimit { item_bytes, value_bytes })
}

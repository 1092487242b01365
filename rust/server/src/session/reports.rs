//! The replies to memglass's own commands: lines of a word and a JSON document, then `END`.

use memglass_protocol::reply;
use memglass_store::Now;
use serde::Serialize;

use crate::shared::Shared;

pub fn explain(out: &mut Vec<u8>, shared: &Shared, key: &[u8], now: Now) {
    let report = memglass_insight::explain(&shared.store, key, now);
    push_lines(out, "KEY", [&report]);
    push_lines(out, "EVENT", &report.events);
    reply::end(out);
}

pub fn doctor(out: &mut Vec<u8>, shared: &Shared, seconds: Option<u32>, now: Now) {
    push_lines(out, "FINDING", memglass_insight::doctor(&shared.store, seconds, now));
    reply::end(out);
}

pub fn top(out: &mut Vec<u8>, shared: &Shared, now: Now) {
    push_lines(out, "TOP", [memglass_insight::top(&shared.store, &shared.meters.busiest(), now)]);
    reply::end(out);
}

pub fn keys(out: &mut Vec<u8>, shared: &Shared, now: Now) {
    push_lines(out, "FAMILY", memglass_insight::keys(&shared.store, now));
    reply::end(out);
}

pub fn size(out: &mut Vec<u8>, shared: &Shared, now: Now) {
    push_lines(out, "SIZE", [memglass_insight::size(&shared.store, now)]);
    reply::end(out);
}

pub fn rules(out: &mut Vec<u8>, shared: &Shared, key: &[u8], now: Now) {
    let key = Some(key).filter(|key| !key.is_empty());
    push_lines(out, "RULE", memglass_insight::rules(&shared.store, key, now));
    reply::end(out);
}

pub fn clients(out: &mut Vec<u8>, shared: &Shared, now: Now) {
    let usage = shared.peers.usage(now);
    push_lines(out, "CLIENT", memglass_insight::clients(usage, &shared.store.writers.names()));
    reply::end(out);
}

pub fn push_lines(out: &mut Vec<u8>, word: &str, documents: impl IntoIterator<Item: Serialize>) {
    for document in documents {
        out.extend_from_slice(word.as_bytes());
        out.push(b' ');
        serde_json::to_writer(&mut *out, &document).expect("a Vec takes any write");
        out.extend_from_slice(b"\r\n");
    }
}

//! The replies to memglass's own commands: lines of a word and a JSON document, then `END`.

use memglass_protocol::reply;
use memglass_store::{Now, View};
use serde::Serialize;

use crate::shared::Shared;

pub fn explain(out: &mut Vec<u8>, shared: &Shared, view: &View, key: &[u8], now: Now) {
    let report = memglass_insight::explain(&shared.store, view, key, now);
    push_lines(out, "KEY", [&report]);
    write(out, "EVENT", &report.events);
}

/// One line and no `END`, since these come by the hundred.
pub fn peek(out: &mut Vec<u8>, shared: &Shared, view: &View, key: &[u8], now: Now) {
    push_lines(out, "PEEK", [memglass_insight::peek(&shared.store, view, key, now)]);
}

pub fn rules(out: &mut Vec<u8>, shared: &Shared, view: &View, key: &[u8], now: Now) {
    let key = Some(key).filter(|key| !key.is_empty());
    write(out, "RULE", memglass_insight::rules(&shared.store, view, key, now));
}

pub fn clients(out: &mut Vec<u8>, shared: &Shared, now: Now) {
    let mut usage = shared.peers.usage(now);
    if !shared.users.may_log_in() {
        usage.values_mut().for_each(|usage| usage.without_login = 0);
    }
    write(out, "CLIENT", memglass_insight::clients(usage, &shared.store.writers().names()));
}

pub fn write(out: &mut Vec<u8>, word: &str, documents: impl IntoIterator<Item: Serialize>) {
    push_lines(out, word, documents);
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

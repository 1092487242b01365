//! The replies to `explain`, `doctor` and `top`. docs/events.md defines them.

use std::cmp::Reverse;

use memglass_store::{FindingGroup, Json, Now, Presence};

use crate::shared::Shared;

const RECENT_FINDINGS: usize = 10;

pub fn explain(out: &mut Vec<u8>, shared: &Shared, key: &[u8], now: Now) {
    let explanation = shared.store.explain(shared.store.key(key), now);
    let (state, item, left_ms) = match explanation.presence {
        Presence::Present { writer, written_ms, facts } => {
            ("present", Some((writer, written_ms, facts)), None)
        }
        Presence::Absent { reason, left_ms } => (reason.name(), None, left_ms),
    };
    let mut json = Json::new(out, &shared.store.writers);
    json.raw("KEY ").object(|json| {
        json.field("key").text(key).field("state").name(state);
        json.field("time").seconds(now.unix_us, 6);
        json.field("item").or_null(item, |json, (writer, written_ms, facts)| {
            json.object(|json| {
                json.field("writer").writer(writer);
                json.field("written_at").seconds(written_ms, 3).facts(facts);
            })
        });
        json.field("left_at").or_null(left_ms, |json, ms| json.seconds(ms, 3));
        json.field("remembered_since").seconds(explanation.remembered_since_ms, 3);
        let since_us = explanation.history_since_us;
        json.field("history_since").or_null(since_us, |json, us| json.seconds(us, 6));
    });
    for event in explanation.events() {
        json.raw("\r\nEVENT ").event(&event);
    }
    json.raw("\r\nEND\r\n");
}

pub fn doctor(out: &mut Vec<u8>, shared: &Shared, now: Now) {
    let groups = shared.store.findings(now);
    let mut json = Json::new(out, &shared.store.writers);
    for group in groups {
        json.raw("FINDING ").object(|json| {
            json.field("finding").name(group.finding.name()).field("pattern").text(&group.pattern);
            json.field("count").integer(group.count).field("example").event(&group.example());
        });
        json.raw("\r\n");
    }
    json.raw("END\r\n");
}

pub fn top(out: &mut Vec<u8>, shared: &Shared, now: Now) {
    let (keys, writers) = (shared.meters.hot_keys(), shared.meters.busy_writers());
    let groups = shared.store.findings(now);
    let mut events: Vec<_> = groups.iter().map(FindingGroup::example).collect();
    events.sort_by_key(|event| Reverse((event.record.unix_us, event.record.seq)));
    // One event can be the example of several findings.
    events.dedup_by_key(|event| event.record.seq);
    events.truncate(RECENT_FINDINGS);

    let mut json = Json::new(out, &shared.store.writers);
    json.raw("TOP ").object(|json| {
        json.field("keys").list(keys.iter(), |json, (key, rate)| {
            json.object(|json| {
                json.field("key").text(key).field("per_second").number(format_args!("{rate:.1}"));
            });
        });
        json.field("writers").list(writers.iter(), |json, (writer, rate)| {
            json.object(|json| {
                json.field("writer").writer(*writer);
                json.field("per_second").number(format_args!("{rate:.1}"));
            });
        });
        json.field("findings").list(events.iter(), |json, event| _ = json.event(event));
    });
    json.raw("\r\nEND\r\n");
}

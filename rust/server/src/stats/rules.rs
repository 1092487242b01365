//! `stats rules`, which the metrics read.

use memglass_store::{Now, View};

use super::fields::{Fields, push_fields};
use crate::shared::Shared;

pub fn report(shared: &Shared, now: Now) -> Fields {
    let mut fields = Fields::new();
    let rules = memglass_insight::rules(&shared.store, &View::default(), None, now);
    for (number, rule) in rules.iter().enumerate() {
        push_fields!(fields, format_args!("{number}:"); "name" => rule.name, "mode" => rule.mode,
            "waiting" => rule.waiting, "families_not_waiting" => rule.not_waiting.len(),);
        let sizes = [
            ("bytes", rule.bytes),
            ("max_memory", rule.max_memory),
            ("reserve_memory", rule.reserve_memory),
        ];
        for (name, bytes) in sizes.into_iter().filter_map(|(name, bytes)| Some((name, bytes?))) {
            push_fields!(fields, format_args!("{number}:"); name => bytes,);
        }
        for (action, count) in &rule.actions {
            push_fields!(fields, format_args!("{number}:actions_"); action => count,);
        }
    }
    fields
}

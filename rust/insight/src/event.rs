//! Events as JSON: the one encoding behind the audit log, plugins, `tail` and the reports.

use memglass_journal::{Address, Event, Finding, Names};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::text::Text;

#[derive(Serialize)]
struct EventJson<'a> {
    seq: u64,
    time: f64,
    op: &'static str,
    key: Option<Text>,
    outcome: &'static str,
    reason: Option<&'static str>,
    writer: Option<Text>,
    address: Option<&'a str>,
    flags: Option<u32>,
    ttl: Option<i64>,
    size: Option<u32>,
    cas: Option<u64>,
    previous: Option<PreviousJson>,
    findings: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<RuleJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Text>,
}

#[derive(Serialize)]
struct PreviousJson {
    writer: Option<Text>,
    flags: u32,
    ttl: i64,
    size: u32,
    cas: u64,
    age: f64,
}

#[derive(Serialize)]
struct RuleJson {
    name: Text,
    action: &'static str,
    mode: &'static str,
}

/// Turns events into JSON objects.
pub struct EventEncoder<'a> {
    names: &'a Names,
    /// Events come in runs from one connection, and formatting an address is slow.
    last_address: Option<(Address, String)>,
}

impl<'a> EventEncoder<'a> {
    /// An encoder that names writers from `names`.
    pub fn new(names: &'a Names) -> Self {
        Self { names, last_address: None }
    }

    /// Appends one event to `out`.
    pub fn encode(&mut self, event: &Event, out: &mut Vec<u8>) {
        serde_json::to_writer(out, &self.describe(event)).expect("a Vec takes any write");
    }

    /// An event, to be part of a report.
    pub(crate) fn embed(&mut self, event: &Event) -> Box<RawValue> {
        serde_json::value::to_raw_value(&self.describe(event)).expect("plain data")
    }

    fn describe(&mut self, Event { record, key, value }: &Event) -> EventJson<'_> {
        let (item, address) = (record.item(), record.origin.address());
        if self.last_address.as_ref().map(|(last, _)| *last) != address {
            self.last_address = address.map(|address| (address, address.to_string()));
        }
        EventJson {
            seq: record.seq,
            time: record.unix_us as f64 / 1e6,
            op: record.op.name(),
            key: (!key.is_empty()).then(|| Text::of(key)),
            outcome: record.outcome.name(),
            reason: record.reason().map(|reason| reason.name()),
            writer: Text::of_writer(record.origin.writer, self.names),
            address: self.last_address.as_ref().map(|(_, text)| &**text),
            flags: item.map(|item| item.flags),
            ttl: record.ttl(),
            size: item.map(|item| item.size),
            cas: item.map(|item| item.cas).filter(|&cas| cas != 0),
            previous: record.previous().map(|previous| PreviousJson {
                writer: Text::of_writer(previous.writer, self.names),
                flags: previous.facts.flags,
                ttl: previous.facts.ttl,
                size: previous.facts.size,
                cas: previous.facts.cas,
                age: previous.age_ms as f64 / 1e3,
            }),
            findings: record.findings().map(Finding::name).collect(),
            rule: record.rule().map(|it| RuleJson {
                name: Text::of(self.names.of_rule(it.rule).as_bytes()),
                action: it.action.name(),
                mode: it.mode.name(),
            }),
            value: value.map(Text::of),
        }
    }
}

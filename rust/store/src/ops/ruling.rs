//! What a key's rule makes of a change, before the gate carries it out.

use memglass_journal::{Action, Finding, Op, Outcome, RuleAction};

use super::change::{Change, Plan, Version};
use super::races::{Race, Rival, Verdict};
use crate::client::Call;
use crate::key::Key;
use crate::recent::Stamp;
use crate::rules::Terms;
use crate::shard::Shard;
use crate::table::{Handle, Header, Item, Mark};
use crate::time::{Deadline, Now};

/// What the rule has done to a change, and what the gate must still see to.
#[derive(Clone, Copy)]
pub struct Ruling {
    pub action: Option<RuleAction>,
    /// The item expires by then, whatever TTL was asked for.
    pub age_limit: Deadline,
    /// The value stays as it is, and so keeps this as the time of its writing.
    pub unchanged_since_ms: Option<u64>,
}

impl Ruling {
    /// For a key that has no rule.
    pub const NONE: Self =
        Self { action: None, age_limit: Deadline::NEVER, unchanged_since_ms: None };
}

/// Rewrites the change's plan as the rule demands, unless the rule only reports.
pub fn apply(
    terms: &Terms,
    key: Key,
    old: Option<Item>,
    change: &mut Change,
    verdict: &Verdict,
    call: &Call,
) -> Ruling {
    let (action, plan) = if let Some(action) = refusal(terms, key, old, change, verdict, call) {
        (action, Plan::Refuse(Outcome::Refused))
    } else if let Some(race) = verdict.race.filter(|_| terms.rule.drop_races) {
        (drop_of(race, change.op), Plan::Drop)
    } else if terms.cap_bytes.is_some_and(|cap| bytes_to_store(key, old, &change.plan) > cap) {
        // It would push out its whole family, and then itself.
        (Action::DropOversized, Plan::Drop)
    } else if terms.rule.max_age.is_some() {
        return limit_age(terms, old, change, call.now);
    } else {
        return Ruling::NONE;
    };
    if terms.is_enforced() {
        change.plan = plan;
    }
    Ruling { action: Some(terms.acts(action)), ..Ruling::NONE }
}

/// The rule in report mode whose `max_memory` this item has taken its family over.
#[inline]
pub fn overflow(shard: &Shard, key: Key, head: Handle) -> Option<RuleAction> {
    let terms = shard.rules.reports_caps.then(|| shard.rules.of(key.bytes))??;
    let held = shard.table.policy().quotas().held(shard.table.item(head).header.family());
    (!terms.is_enforced() && held > terms.cap_bytes?).then(|| terms.acts(Action::EvictOverCap))
}

fn refusal(
    terms: &Terms,
    key: Key,
    old: Option<Item>,
    change: &Change,
    verdict: &Verdict,
    call: &Call,
) -> Option<Action> {
    let is_unchecked_overwrite = || match (change.op, &change.plan) {
        (Op::Set | Op::Replace, _) => old.is_some_and(|old| {
            !is_placeholder(old) && !is_recomputed_by_winner(key, old, verdict, call)
        }),
        // `ms` with `I` writes even with a token that is out of date.
        (Op::Cas, Plan::Store(version)) => version.marks.has(Mark::Stale),
        _ => false,
    };
    match change.plan {
        // These change nothing, and their own errors say more.
        Plan::RefuseKey | Plan::Refuse(Outcome::Malformed | Outcome::BadLength) => None,
        _ if !terms.admits(call.client.origin.writer) => Some(Action::RefuseWriter),
        _ => {
            (terms.rule.require_cas && is_unchecked_overwrite()).then_some(Action::RefuseWithoutCas)
        }
    }
}

/// What `mg` with `N` leaves has no value to lose, so to fill it is to create the key.
fn is_placeholder(item: Item) -> bool {
    item.is_won() && item.value_len() == 0 && !item.is_stale()
}

/// Whether this connection was told to recompute `old`, which has not changed since. That is the
/// check that a token would have asked for.
fn is_recomputed_by_winner(key: Key, old: Item, verdict: &Verdict, call: &Call) -> bool {
    // A win is remembered as a miss. Threads that share the connection may have had hits since.
    let win = || call.client.reads.recall_miss(key.hash, verdict.read?.span.through, call.now);
    old.is_won()
        // A token that a client chose does not tell when the item changed, but a race does.
        && verdict.race.is_none()
        && win().is_some_and(|win| !win.span.contains(Stamp::of(old.header.cas)))
}

fn drop_of(race: Race, op: Op) -> Action {
    match race.kind {
        Finding::StaleFill if race.rival == Rival::Echo && op == Op::Set => {
            Action::DropDoubtfulFill
        }
        Finding::StaleFill => Action::DropStaleFill,
        Finding::LostUpdate => Action::DropLostUpdate,
        _ => Action::DropBlindOverwrite,
    }
}

fn bytes_to_store(key: Key, old: Option<Item>, plan: &Plan) -> u64 {
    let Plan::Store(Version { value, keeps_pages, .. }) = plan else { return 0 };
    let kept = old.filter(|_| *keeps_pages).and_then(Item::pages).map_or(0, |pages| pages.len());
    (Header::BYTES + key.bytes.len() + kept + value.len()) as u64
}

fn limit_age(terms: &Terms, old: Option<Item>, change: &mut Change, now: Now) -> Ruling {
    let (deadline, unchanged) = match (&mut change.plan, old) {
        (Plan::Store(version), _) => {
            let stays = |old: &Item| match (change.op, &change.sent) {
                (Op::Append | Op::Prepend, Some(sent)) => sent.size == 0,
                (_, Some(sent)) => old.value_is(sent.value),
                (_, None) => old.value_is(version.value.tail.into()),
            };
            let unchanged = old.filter(stays);
            (&mut version.deadline, unchanged)
        }
        (Plan::Touch(deadline) | Plan::MarkStale { deadline: Some(deadline), .. }, Some(_)) => {
            (deadline, old)
        }
        _ => return Ruling::NONE,
    };
    let unchanged_since_ms = unchanged.map(|old| old.header.written_ms());
    let age_limit = terms.age_limit(unchanged_since_ms.unwrap_or(now.ms));
    let action = (*deadline > age_limit).then(|| terms.acts(Action::CutTtl));
    if !terms.is_enforced() {
        return Ruling { action, ..Ruling::NONE };
    }
    *deadline = age_limit.min(*deadline);
    Ruling { action, age_limit, unchanged_since_ms }
}

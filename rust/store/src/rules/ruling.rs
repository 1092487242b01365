//! What a key's rule makes of a change, before the write gate carries it out.

use memglass_engine::{Deadline, Header, Item, Mark, Now};
use memglass_journal::{Action, Finding, Op, Outcome, RuleAction};
use memglass_sight::{Attempt, Call, Race, Rival, Verdict};

use super::set::Terms;
use crate::change::{Plan, Version};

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
    attempt: &Attempt,
    plan: &mut Plan,
    verdict: &Verdict,
    call: &Call,
) -> Ruling {
    let (action, instead) = if let Some(action) = refusal(terms, attempt, plan, verdict, call) {
        (action, Plan::Refuse(Outcome::Refused))
    } else if let Some(race) = verdict.race.filter(|_| terms.rule.drop_races) {
        (drop_of(race, attempt.op), Plan::Drop)
    } else if terms.cap_bytes.is_some_and(|cap| bytes_to_store(attempt, plan) > cap) {
        // It would push out its whole family, and then itself.
        (Action::DropOversized, Plan::Drop)
    } else if terms.rule.max_age.is_some() {
        return limit_age(terms, attempt, plan, call.now);
    } else {
        return Ruling::NONE;
    };
    if terms.is_enforced() {
        *plan = instead;
    }
    Ruling { action: Some(terms.acts(action)), ..Ruling::NONE }
}

fn refusal(
    terms: &Terms,
    attempt: &Attempt,
    plan: &Plan,
    verdict: &Verdict,
    call: &Call,
) -> Option<Action> {
    let is_unchecked_overwrite = || match (attempt.op, plan) {
        // A winner's write over an unchanged item has passed the check that a token would ask for.
        (Op::Set | Op::Replace, _) => attempt
            .old
            .is_some_and(|old| !is_placeholder(old) && !verdict.is_from_winner(attempt, call)),
        // `ms` with `I` writes even with a token that is out of date.
        (Op::Cas, Plan::Store(version)) => version.marks.has(Mark::Stale),
        _ => false,
    };
    match plan {
        // These change nothing, and their own errors say more.
        Plan::RefuseKey | Plan::Refuse(Outcome::Malformed | Outcome::BadLength) => None,
        _ if !terms.admits(call.writer()) => Some(Action::RefuseWriter),
        _ => {
            (terms.rule.require_cas && is_unchecked_overwrite()).then_some(Action::RefuseWithoutCas)
        }
    }
}

/// What `mg` with `N` leaves has no value to lose, so to fill it is to create the key.
fn is_placeholder(item: Item) -> bool {
    item.is_won() && item.value_len() == 0 && !item.is_stale()
}

fn drop_of(race: Race, op: Op) -> Action {
    match race.kind {
        Finding::StaleFill if race.rival == Rival::Cleanup && op == Op::Set => {
            Action::DropDoubtfulFill
        }
        Finding::StaleFill => Action::DropStaleFill,
        Finding::LostUpdate => Action::DropLostUpdate,
        _ => Action::DropBlindOverwrite,
    }
}

fn bytes_to_store(&Attempt { key, old, .. }: &Attempt, plan: &Plan) -> u64 {
    let Plan::Store(Version { value, keeps_pages, .. }) = plan else { return 0 };
    let kept = old.filter(|_| *keeps_pages).and_then(Item::pages).map_or(0, |pages| pages.len());
    (Header::BYTES + key.bytes.len() + kept + value.len()) as u64
}

fn limit_age(
    terms: &Terms,
    &Attempt { op, old, sent, .. }: &Attempt,
    plan: &mut Plan,
    now: Now,
) -> Ruling {
    let (deadline, unchanged) = match (plan, old) {
        (Plan::Store(version), _) => {
            let stays = |old: &Item| match (op, sent) {
                (Op::Append | Op::Prepend, Some(sent)) => sent.size == 0,
                (_, Some(sent)) => sent.is_same_as(*old),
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
    let unchanged_since_ms = unchanged.map(|old| old.header().written_ms());
    let age_limit = terms.age_limit(unchanged_since_ms.unwrap_or(now.ms));
    let action = (*deadline > age_limit).then(|| terms.acts(Action::CutTtl));
    if !terms.is_enforced() {
        return Ruling { action, ..Ruling::NONE };
    }
    *deadline = age_limit.min(*deadline);
    Ruling { action, age_limit, unchanged_since_ms }
}

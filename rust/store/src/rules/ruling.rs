//! What a key's rule makes of a change, before the write gate carries it out.

use memglass_engine::{Deadline, Header, Item, Mark, Now};
use memglass_journal::{Action, Finding, Op, Outcome, RuleAction};
use memglass_sight::{Attempt, Call, Guard, Race, Rival, Sight, Verdict};

use super::set::Terms;
use crate::change::{Plan, Refuser, Version};

/// What the rule has done to a change, and what the gate must still see to.
#[derive(Clone, Copy)]
pub struct Ruling {
    pub action: Option<RuleAction>,
    /// The item expires by then, whatever TTL was asked for.
    pub age_limit: Deadline,
    /// The value stays as it is, and so keeps this as the time of its writing.
    pub unchanged_since_ms: Option<u64>,
    pub guard: Guard,
    /// The client may not learn whether the key had an item.
    is_blind: bool,
}

impl Ruling {
    /// For a key that has no rule.
    pub const NONE: Self = Self {
        action: None,
        age_limit: Deadline::NEVER,
        unchanged_since_ms: None,
        guard: Guard::Off,
        is_blind: false,
    };

    /// What the client is told of a change that has ended so.
    #[inline(always)]
    pub fn told(&self, op: Op, outcome: Outcome) -> Outcome {
        match (op, outcome) {
            _ if !self.is_blind || outcome.is_error() => outcome,
            (Op::Delete | Op::Invalidate, _) => Outcome::NotFound,
            _ => Outcome::Stored,
        }
    }

    /// What is behind a change that has ended so, if it was refused.
    #[inline(always)]
    pub fn refuser(&self, outcome: Outcome) -> Option<Refuser> {
        match outcome {
            Outcome::Refused => self.action.map(|action| Refuser::Rule(action.rule)),
            Outcome::Forbidden => Some(Refuser::ReadOnly),
            _ => None,
        }
    }

    /// Has an item expire by `end`, unless the rule only reports.
    fn limit(&mut self, terms: &Terms, action: Action, deadline: &mut Deadline, end: Deadline) {
        if *deadline > end {
            self.action = Some(terms.acts(action));
        }
        if terms.is_enforced() {
            (*deadline, self.age_limit) = (end.min(*deadline), end.min(self.age_limit));
        }
    }

    /// Has the item that a change leaves expire with the `doubt` about it, if there is any.
    fn limit_doubt(
        &mut self,
        terms: &Terms,
        attempt: &Attempt,
        plan: &mut Plan,
        doubt: impl FnOnce() -> Option<Deadline>,
    ) {
        self.guard = Guard::On;
        if let Some(first) = attempt.beaten_by() {
            *plan = Plan::Keep(first.deadline());
        }
        if let Some(deadline) = deadline_of(plan, attempt)
            && let Some(end) = doubt()
        {
            self.limit(terms, Action::ExpireDoubtfulFill, deadline, end);
            if terms.is_enforced() {
                self.guard = Guard::Limited(end);
            }
        }
    }
}

/// Rewrites the change's plan as the rule demands, unless the rule only reports.
pub fn apply(
    terms: &Terms,
    attempt: &Attempt,
    plan: &mut Plan,
    verdict: &Verdict,
    sight: &Sight,
    call: &Call,
) -> Ruling {
    let is_blind = terms.hides_from(call.writer());
    // For all that its client knows, it creates the key.
    let is_refresh =
        terms.rule.refresh_early && verdict.is_fill() && sight.is_refreshing(attempt.key, call.now);
    let (action, instead) = if let Some(action) =
        refusal(terms, attempt, plan, verdict, is_refresh, call)
    {
        (action, Plan::Refuse(Outcome::Refused))
    } else if let Some(race) = verdict.race.filter(|race| terms.rule.drop_races && race.is_certain)
    {
        (drop_of(race, attempt.op), Plan::Drop)
    } else if terms.cap_bytes.is_some_and(|cap| bytes_to_store(attempt, plan) > cap) {
        // It would push out its whole family, and then itself.
        (Action::DropOversized, Plan::Drop)
    } else {
        let mut ruling = Ruling::NONE;
        if terms.rule.max_age.is_some() {
            ruling = limit_age(terms, attempt, plan, is_refresh, call.now);
        }
        if terms.rule.drop_races {
            let doubt = || sight.doubt(attempt, verdict, call.now);
            ruling.limit_doubt(terms, attempt, plan, doubt);
        }
        return Ruling { is_blind, ..ruling };
    };
    if terms.is_enforced() {
        *plan = instead;
    }
    Ruling { action: Some(terms.acts(action)), is_blind, ..Ruling::NONE }
}

fn refusal(
    terms: &Terms,
    attempt: &Attempt,
    plan: &Plan,
    verdict: &Verdict,
    is_refresh: bool,
    call: &Call,
) -> Option<Action> {
    let is_unchecked_overwrite = || match (attempt.op, plan) {
        _ if is_refresh => false,
        // A winner's write over an unchanged item has passed the check that a token would ask for.
        (Op::Set | Op::Replace, _) => attempt
            .old
            .is_some_and(|old| !is_placeholder(old) && !verdict.is_from_winner(attempt, call)),
        // `ms` with `I` writes even with a token that is out of date.
        (Op::Cas, Plan::Store(version)) => version.marks.has(Mark::Stale),
        _ => false,
    };
    let is_same_whatever_is_there = || match attempt.op {
        Op::Set => !terms.rule.require_cas,
        op => matches!(op, Op::Delete | Op::Invalidate),
    };
    if plan.is_faulty() {
        None
    } else if !terms.admits(call.writer()) {
        Some(Action::RefuseWriter)
    } else if !(terms.shows(call.writer()) || is_same_whatever_is_there()) {
        Some(Action::RefuseReader)
    } else {
        (terms.rule.require_cas && is_unchecked_overwrite()).then_some(Action::RefuseWithoutCas)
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

/// The deadline that a change would give an item.
fn deadline_of<'p>(plan: &'p mut Plan, attempt: &Attempt) -> Option<&'p mut Deadline> {
    match plan {
        Plan::Store(Version { deadline, .. }) | Plan::Keep(deadline) => Some(deadline),
        Plan::Touch(deadline) | Plan::MarkStale { deadline: Some(deadline), .. } => {
            attempt.old.and(Some(deadline))
        }
        _ => None,
    }
}

fn limit_age(
    terms: &Terms,
    attempt: &Attempt,
    plan: &mut Plan,
    is_refresh: bool,
    now: Now,
) -> Ruling {
    let stays = |old: &Item| match (&*plan, attempt.op, attempt.sent) {
        (Plan::Store(_), Op::Append | Op::Prepend, Some(sent)) => sent.size == 0,
        (Plan::Store(_), _, Some(sent)) => !is_refresh && sent.is_same_as(*old),
        (Plan::Store(version), _, None) => old.value_is(version.value.tail.into()),
        _ => true,
    };
    let unchanged_since_ms = attempt.old.filter(stays).map(|old| old.header().written_ms());
    let mut ruling = Ruling::NONE;
    if let Some(deadline) = deadline_of(plan, attempt) {
        let end = terms.age_limit(unchanged_since_ms.unwrap_or(now.ms));
        ruling.limit(terms, Action::CutTtl, deadline, end);
        ruling.unchanged_since_ms = unchanged_since_ms.filter(|_| terms.is_enforced());
    }
    ruling
}

//! How often each rule has acted.

use memglass_journal::{Action, RuleAction, RuleId, RuleMode};

/// By the number of an `Action`.
type Row = [u64; Action::ALL.len()];

/// Counts by rule, mode and action. They go by a rule's name, and so outlast a reload.
#[derive(Clone, Default)]
pub struct ActionCounts(Vec<[Row; RuleMode::ALL.len()]>);

impl ActionCounts {
    #[inline]
    pub(crate) fn count(&mut self, RuleAction { rule, action, mode }: RuleAction) {
        self.extend_to(rule.index() + 1);
        self.0[rule.index()][mode as usize][action as usize] += 1;
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.extend_to(other.0.len());
        let totals = self.0.iter_mut().flatten().flatten();
        totals.zip(other.0.iter().flatten().flatten()).for_each(|(total, n)| *total += n);
    }

    /// What one rule has done while it was in that mode.
    pub fn of(&self, rule: RuleId, mode: RuleMode) -> impl Iterator<Item = (Action, u64)> + use<> {
        let row = self.0.get(rule.index()).map(|rows| rows[mode as usize]).unwrap_or_default();
        Action::ALL.iter().copied().zip(row)
    }

    /// What all rules have done in that mode.
    pub fn total(&self, mode: RuleMode) -> u64 {
        self.0.iter().flat_map(|rows| rows[mode as usize]).sum()
    }

    #[inline]
    fn extend_to(&mut self, rules: usize) {
        if self.0.len() < rules {
            self.0.resize(rules, Default::default());
        }
    }
}

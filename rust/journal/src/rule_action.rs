//! What a rule did about an event.

use zerocopy::{FromBytes, Immutable, IntoBytes, TryFromBytes};

use crate::names::{Action, RuleMode};

/// The number of a rule's name. It outlasts the rule, as old events do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct RuleId(pub(crate) u16);

impl RuleId {
    /// The number itself.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// What a rule did or, in report mode, would have done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct RuleAction {
    /// Which rule.
    pub rule: RuleId,
    /// What it did.
    pub action: Action,
    /// Whether it really did.
    pub mode: RuleMode,
}

impl RuleAction {
    /// What a record holds while no rule has acted.
    pub(crate) const BLANK: Self =
        Self { rule: RuleId(0), action: Action::CutTtl, mode: RuleMode::Report };
}

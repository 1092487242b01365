//! What an event says about the source of its key's value.

use memglass_journal::{Op, Outcome, Previous, Record};

use crate::roles::Role;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Nothing,
    /// Values that were loaded before it are out of date.
    Removed,
    /// As `Removed`, and it brought the new value.
    Changed,
    /// As `Changed`, though the key had that value already.
    Confirmed,
    /// It stored what anybody could have loaded.
    Filled,
}

impl Effect {
    /// A fill that is not its connection's own counts as the update that it may be.
    #[inline]
    pub fn of(record: &Record, role: Role, same_bytes: bool) -> Self {
        let is_empty = record.item().is_some_and(|item| item.size == 0);
        let was_absent = record.previous().is_none();
        let grew_by_nothing =
            |old: Previous| record.item().is_some_and(|new| new.size == old.facts.size);
        match (record.op, record.outcome) {
            (
                Op::Delete | Op::Invalidate,
                Outcome::Deleted | Outcome::NotFound | Outcome::Stored,
            ) => Self::Removed,
            // A placeholder, or clients probing for the key.
            (Op::Append, Outcome::Stored) if record.previous().is_some_and(grew_by_nothing) => {
                Self::Nothing
            }
            (Op::Add, Outcome::Stored) if is_empty && was_absent => Self::Filled,
            (_, Outcome::Stored | Outcome::Touched) if record.ttl() == Some(-1) => Self::Removed,
            (_, Outcome::Stored) => match role {
                Role::OwnFill(_) | Role::WriteBack => Self::Filled,
                Role::Fill { .. } | Role::Update if same_bytes => Self::Confirmed,
                Role::Fill { .. } | Role::Update => Self::Changed,
            },
            // A dropped write tells what it would have told. If a fill left a trace, it would
            // condemn the fresh fills that are under way.
            _ if record.was_dropped() => {
                if role.is_fill() {
                    Self::Filled
                } else {
                    Self::Changed
                }
            }
            _ if record.dropped_previous() => Self::Removed,
            _ => Self::Nothing,
        }
    }
}

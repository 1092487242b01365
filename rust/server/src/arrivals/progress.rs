//! How far the warming has come, for the log and `stats`.

/// What the warming is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Items are yet to come, for the first time or again.
    Copying,
    /// A node will not list its keys, so items come only when they are asked for.
    Fetching,
    /// A node's items have come, and its changes go on coming.
    Following,
    Done,
    /// The source was lost before all its items had come.
    Failed,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Copying => "copying",
            Self::Fetching => "fetching",
            Self::Following => "following",
            Self::Done => "done",
            Self::Failed => "failed",
        }
    }
}

#[derive(Clone)]
pub struct Progress {
    /// Its name, for people.
    pub source: String,
    pub stage: Stage,
    /// How many have come.
    pub items: u64,
    /// How many the source had at the start.
    pub source_items: u64,
}

impl Progress {
    pub fn new(source: String, source_items: u64) -> Self {
        Self { source, stage: Stage::Copying, items: 0, source_items }
    }

    /// How many are to come in all, as far as is known. The source may have gained some meanwhile.
    pub fn total(&self) -> u64 {
        self.source_items.max(self.items)
    }
}

//! The keys that have been seen to hold state, such as logins, counters and locks.
//!
//! It keeps keys and not families, since what a key shows before its family is learned still counts.

use std::collections::HashMap;

/// Several times the families that there can be.
const MAX_PATTERNS: usize = 1024;

/// For each pattern, the latest such key and its place in their order.
#[derive(Default)]
pub struct StatefulKeys {
    by_pattern: HashMap<String, (Box<[u8]>, u64)>,
    seen: u64,
}

impl StatefulKeys {
    pub fn add(&mut self, pattern: String, key: &[u8]) {
        self.seen += 1;
        self.by_pattern.insert(pattern, (key.into(), self.seen));
        if self.by_pattern.len() > MAX_PATTERNS {
            let mut places: Vec<_> = self.by_pattern.values().map(|&(_, place)| place).collect();
            let (_, &mut middle, _) = places.select_nth_unstable(MAX_PATTERNS / 2);
            self.by_pattern.retain(|_, (_, place)| *place >= middle);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.by_pattern.values().map(|(key, _)| &**key)
    }
}

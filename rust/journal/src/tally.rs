//! Findings counted by key pattern.

use crate::event::{Event, Record};
use crate::names::Finding;

const GROUPS_PER_SHARD: usize = 64;
/// Takes the counts of groups that had to make way.
const EVERY_KEY: &[u8] = b"*";

/// One kind of finding on similar keys.
#[derive(Clone)]
pub struct FindingGroup {
    /// The kind.
    pub finding: Finding,
    /// A pattern that the keys match.
    pub pattern: Vec<u8>,
    /// How many events had it.
    pub count: u64,
    latest_us: u64,
    encoded_example: Vec<u8>,
}

impl FindingGroup {
    /// The latest event.
    pub fn example(&self) -> Event<'_> {
        Event::take(&mut &self.encoded_example[..]).expect("a group starts with an event")
    }

    /// Adds another group's count, and keeps the later example.
    pub fn absorb(&mut self, other: &Self) {
        self.count += other.count;
        if other.latest_us > self.latest_us {
            self.latest_us = other.latest_us;
            self.encoded_example.clone_from(&other.encoded_example);
        }
    }
}

/// A shard's findings, in a bounded number of groups.
#[derive(Default)]
pub struct Tally {
    groups: Vec<FindingGroup>,
}

impl Tally {
    /// The groups, in no order.
    pub fn groups(&self) -> &[FindingGroup] {
        &self.groups
    }

    #[cold]
    pub(crate) fn note(&mut self, finding: Finding, record: &Record, key: &[u8], value: &[u8]) {
        let mut encoded_example = Vec::with_capacity(record.encoded_len());
        record.encode(key, value, &mut encoded_example);
        let (pattern, latest_us) = (generalize(key), record.unix_us);
        let group = FindingGroup { finding, pattern, count: 1, latest_us, encoded_example };
        add(&mut self.groups, group);
        while self.groups.len() > GROUPS_PER_SHARD {
            let named = self.groups.iter().enumerate().filter(|(_, g)| g.pattern != EVERY_KEY);
            let Some((stalest, _)) = named.min_by_key(|(_, group)| group.latest_us) else { break };
            let group = self.groups.swap_remove(stalest);
            add(&mut self.groups, FindingGroup { pattern: EVERY_KEY.into(), ..group });
        }
    }
}

fn add(groups: &mut Vec<FindingGroup>, new: FindingGroup) {
    match groups.iter_mut().find(|old| old.finding == new.finding && old.pattern == new.pattern) {
        // The newcomer's example wins a tie: one batch of requests shares a time.
        Some(old) => {
            let older = std::mem::replace(old, new);
            old.absorb(&older);
        }
        None => groups.push(new),
    }
}

/// The key with its numbers and identifiers starred, as a pattern that `tail` accepts.
fn generalize(key: &[u8]) -> Vec<u8> {
    if key.is_empty() {
        return EVERY_KEY.into();
    }
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
    let mut pattern = Vec::with_capacity(key.len());
    for word in key.chunk_by(|a, b| in_word(a) && in_word(b)) {
        if is_identifier(word) {
            pattern.push(b'*');
            continue;
        }
        for run in word.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()) {
            match run[0] {
                b'0'..=b'9' => pattern.push(b'*'),
                special @ (b'*' | b'?' | b'\\') => pattern.extend([b'\\', special]),
                byte => pattern.push(byte),
            }
        }
    }
    pattern
}

/// A hash, a UUID or a random token.
fn is_identifier(word: &[u8]) -> bool {
    let is_hex = || word.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
    let digit_runs = || word.split(|byte| !byte.is_ascii_digit()).filter(|r| !r.is_empty()).count();
    word.len() >= 8
        && match digit_runs() {
            0 => false,
            1 => is_hex(),
            _ => is_hex() || !word.contains(&b'-'),
        }
}

#[cfg(test)]
mod tests {
    use crate::Pattern;

    #[test]
    fn stars_what_varies_and_still_matches_the_key() {
        for (key, expected) in [
            ("product:1001:status", "product:*:status"),
            ("config:feature_flag", "config:feature_flag"),
            ("user42/order-7-items", "user*/order-*-items"),
            ("cart:123e4567-e89b-12d3-a456-426614174000", "cart:*"),
            ("page.9e107d9d372bb6826bd81d3542a419d6", "page.*"),
            ("login_k3Jq9ZxW0pLm2Vb8", "login_*"),
            ("what?*", "what\\?\\*"),
        ] {
            let pattern = super::generalize(key.as_bytes());
            assert_eq!(String::from_utf8_lossy(&pattern), expected);
            assert!(Pattern::new(&pattern).matches(key.as_bytes()));
        }
    }
}

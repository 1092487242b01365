//! Live keys that differ from a given one only by a prefix, such as the `:1:` that Django adds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use memglass_frameworks::prefixes::{DEFAULT_PREFIXES, django_prefix, namespace};
use memglass_journal::MAX_KEY_LEN;
use memglass_store::{Cursor, Now, Store, View};

/// A prefix that a site has chosen is found in a sample of its keys. These bound that work.
const SAMPLED_KEYS: usize = 512;
const SCAN_STEPS: usize = 8192;
const SAMPLED_PREFIXES: usize = 32;
const SUGGESTIONS: usize = 3;

/// Live keys that are `key` with a prefix added, removed or exchanged.
pub fn similar_keys(store: &Store, view: &View, key: &[u8], now: Now) -> Vec<Vec<u8>> {
    let sampled = common_prefixes(store, now);
    let prefixes = DEFAULT_PREFIXES.into_iter().chain(sampled.iter().map(Vec::as_slice));
    let mut candidates: Vec<_> = prefixes.clone().map(|prefix| [prefix, key].concat()).collect();
    if let Some(prefix) = django_prefix(key) {
        let bare = &key[prefix.len()..];
        // `product:5:` looks like a prefix too, so one of the two must be an unmistakable `:1:`.
        let others = prefixes.filter(|other| {
            django_prefix(other) == Some(other) && (prefix[0] == b':' || other[0] == b':')
        });
        candidates.extend(others.chain([&b""[..]]).map(|other| [other, bare].concat()));
    }
    let mut found = Vec::new();
    for candidate in candidates {
        if (1..=MAX_KEY_LEN).contains(&candidate.len())
            && found.len() < SUGGESTIONS
            && !found.contains(&candidate)
            && view.shows(&candidate)
            && store.contains(store.key(&candidate), now)
        {
            found.push(candidate);
        }
    }
    found
}

/// The most common first.
fn common_prefixes(store: &Store, now: Now) -> Vec<Vec<u8>> {
    let (mut counts, mut sampled) = (BTreeMap::<Vec<u8>, usize>::new(), 0);
    let mut cursor = Some(Cursor::default());
    for _ in 0..SCAN_STEPS {
        let Some(place) = cursor.filter(|_| sampled < SAMPLED_KEYS) else { break };
        cursor = store.scan(place, now, |hit| {
            sampled += 1;
            let key = hit.item.key();
            for prefix in django_prefix(key).into_iter().chain(namespace(key)) {
                *counts.entry(prefix.to_vec()).or_default() += 1;
            }
        });
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.into_iter().take(SAMPLED_PREFIXES).map(|(prefix, _)| prefix).collect()
}

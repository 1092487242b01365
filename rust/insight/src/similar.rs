//! Live keys that differ from a given one only by a prefix, such as the `:1:` that Django adds.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use memglass_journal::MAX_KEY_LEN;
use memglass_store::{Cursor, Now, Store};

/// What Django and its two session engines, Flask-Caching, Laravel and PHP's sessions put in front
/// of an application's key by default.
const DEFAULT_PREFIXES: [&[u8]; 7] = [
    b":1:",
    b":1:django.contrib.sessions.cache",
    b":1:django.contrib.sessions.cached_db",
    b"flask_cache_",
    b"laravel_cache_",
    b"laravel_cache:",
    b"memc.sess.key.",
];
/// A prefix that a site has chosen is found in a sample of its keys. These bound that work.
const SAMPLED_KEYS: usize = 512;
const SCAN_STEPS: usize = 8192;
const SAMPLED_PREFIXES: usize = 32;
const SUGGESTIONS: usize = 3;

/// Live keys that are `key` with a prefix added, removed or exchanged.
pub fn similar_keys(store: &Store, key: &[u8], now: Now) -> Vec<Vec<u8>> {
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

/// A first word and its colon, as Rails and Dalli add them.
fn namespace(key: &[u8]) -> Option<&[u8]> {
    Some(&key[..=key.iter().position(|&byte| byte == b':')?])
}

/// `KEY_PREFIX:VERSION:`, where the first can be empty. A longer number is more likely an id.
fn django_prefix(key: &[u8]) -> Option<&[u8]> {
    let mut parts = key.splitn(3, |&byte| byte == b':');
    let (site, version, _) = (parts.next()?, parts.next()?, parts.next()?);
    let is_version = matches!(version.len(), 1..=2) && version.iter().all(u8::is_ascii_digit);
    is_version.then(|| &key[..site.len() + version.len() + 2])
}

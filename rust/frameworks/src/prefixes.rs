//! What frameworks put in front of an application's keys.

/// What Django and its two session engines, Flask-Caching, Laravel and PHP's sessions put in front
/// of an application's key by default.
pub const DEFAULT_PREFIXES: [&[u8]; 7] = [
    b":1:",
    b":1:django.contrib.sessions.cache",
    b":1:django.contrib.sessions.cached_db",
    b"flask_cache_",
    b"laravel_cache_",
    b"laravel_cache:",
    b"memc.sess.key.",
];

/// A first word and its colon, as Rails and Dalli add them.
pub fn namespace(key: &[u8]) -> Option<&[u8]> {
    Some(&key[..=key.iter().position(|&byte| byte == b':')?])
}

/// `KEY_PREFIX:VERSION:`, where the first can be empty. A longer number is more likely an id.
pub fn django_prefix(key: &[u8]) -> Option<&[u8]> {
    let mut parts = key.splitn(3, |&byte| byte == b':');
    let (site, version, _) = (parts.next()?, parts.next()?, parts.next()?);
    let is_version = matches!(version.len(), 1..=2) && version.iter().all(u8::is_ascii_digit);
    is_version.then(|| &key[..site.len() + version.len() + 2])
}

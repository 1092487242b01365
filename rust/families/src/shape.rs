//! What one key alone shows: a number, a hash, an address or escaped text in it is an identifier.
//!
//! A *shape* is a key with [`STAR`] for each part that varies. Separators such as `:` and `/` cut
//! it into *segments*, and joiners such as `-` and `_` cut a segment into *words*.

use std::ops::Range;

use memchr::memmem;
use memglass_frameworks::{names, prefixes::django_prefix};

/// No shape has a control character of its key's, so this needs no escaping as `*` would.
pub const STAR: u8 = 0;
/// Whatever follows this many segments is one star, which bounds the depth of inference.
const MAX_SEGMENTS: usize = 24;

/// The punctuation of titles and sentences counts too, since no key is built with it.
pub fn is_joiner(byte: u8) -> bool {
    matches!(byte, b'-' | b'_' | b'+' | b',' | b';' | b'\'' | b'(' | b')' | b'&' | b'?')
}

pub fn is_separator(byte: u8) -> bool {
    byte.is_ascii_punctuation() && !is_joiner(byte) && byte != b'%'
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

/// Whether anything in `shape` could be a name, as nothing in `:1:*` could.
pub fn has_name(shape: &[u8]) -> bool {
    shape.iter().any(|&byte| is_in_word(byte) && !byte.is_ascii_digit())
}

/// The glob that matches what `shape` stands for.
pub fn glob(shape: &[u8]) -> String {
    let mut glob = String::with_capacity(shape.len());
    for character in String::from_utf8_lossy(shape).chars() {
        match character {
            '\0' => glob.push('*'),
            '*' | '?' | '\\' => glob.extend(['\\', character]),
            _ => glob.push(character),
        }
    }
    glob
}

/// The shape of `key`. It is UTF-8, without spaces or control characters.
pub fn of(key: &[u8]) -> Vec<u8> {
    let known = &key[..structured_length(key)];
    let mut shape = Vec::with_capacity(known.len() + 1);
    // People know Django's keys by their `:1:`, so that number is no identifier.
    let version = django_prefix(known).filter(|prefix| matches!(prefix, [b':', _, b':']));
    let (version, mut rest) = known.split_at(version.map_or(0, <[u8]>::len));
    shape.extend(version);
    // Found in the whole key, since base64 has joiners among its letters.
    let tokens: Vec<_> = names::tokens(known).map(|it| with_loose_joiners(known, it)).collect();
    while let Some(&first) = rest.first() {
        let at = known.len() - rest.len();
        let taken = if let Some(token) = tokens.iter().find(|token| token.contains(&at)) {
            push_star(&mut shape);
            token.end - at
        } else if first == b'@'
            && let Some(domain) = domain_length(&rest[1..])
        {
            star_mailbox(&mut shape);
            shape.extend([b'@', STAR]);
            1 + domain
        } else if let Some(escape) = rest.first_chunk().filter(|start| is_escape(start)) {
            star_escaped_text(&mut shape, escape);
            rest.iter().take_while(|byte| !matches!(byte, b':' | b'|')).count()
        } else if !is_in_word(first) {
            shape.push(first);
            1
        } else if let Some(uuid) = rest.first_chunk().filter(|start| is_uuid(start)) {
            push_star(&mut shape);
            uuid.len()
        } else {
            let word = &rest[..rest.iter().take_while(|&&byte| is_in_word(byte)).count()];
            push_word(&mut shape, word);
            word.len()
        };
        rest = &rest[taken..];
    }
    if known.len() < key.len() || key.is_empty() {
        push_star(&mut shape);
    }
    shape
}

/// Joiners that join a token to nothing are its own first or last letters.
fn with_loose_joiners(key: &[u8], Range { start, end }: Range<usize>) -> Range<usize> {
    fn loose<'a>(bytes: impl Iterator<Item = &'a u8> + Clone) -> usize {
        let joiners = bytes.clone().take_while(|&&byte| is_joiner(byte)).count();
        if bytes.copied().nth(joiners).is_some_and(is_in_word) { 0 } else { joiners }
    }
    start - loose(key[..start].iter().rev())..end + loose(key[end..].iter())
}

/// How much of `key` comes before binary data, free text, the body of a URL or too many segments.
fn structured_length(key: &[u8]) -> usize {
    let text = key.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let mut length = text.find(|c: char| c.is_control() || c.is_whitespace()).unwrap_or(text.len());
    if length < key.len() {
        // The start of binary data can look like text.
        length = key[..length].iter().rposition(u8::is_ascii_punctuation).map_or(0, |at| at + 1);
        if !key[..length].windows(3).any(|three| three.iter().all(u8::is_ascii_alphabetic)) {
            return 0;
        }
    }
    let mut separators = (0..length).filter(|&at| is_separator(key[at]));
    let url = separators.clone().find(|&at| key[at..length].starts_with(b"://")).map(|at| at + 3);
    let too_deep = separators.nth(MAX_SEGMENTS).map(|at| at + 1);
    url.into_iter().chain(too_deep).fold(length, usize::min)
}

/// The length of the host name that `bytes` start with, if they do.
fn domain_length(bytes: &[u8]) -> Option<usize> {
    let in_name = |byte: &&u8| is_in_word(**byte) || matches!(byte, b'.' | b'-');
    let name = &bytes[..bytes.iter().take_while(in_name).count()];
    let dot = name.iter().rposition(|&byte| byte == b'.')?;
    name.get(dot + 1)?.is_ascii_alphabetic().then_some(name.len())
}

/// Replaces the part of an e-mail address before its `@`, with which `shape` ends.
fn star_mailbox(shape: &mut Vec<u8>) {
    let after_last =
        |ends: fn(u8) -> bool| shape.iter().rposition(|&b| ends(b)).map_or(0, |at| at + 1);
    let mailbox = after_last(|byte| is_separator(byte) && byte != b'.');
    // In `login_ann@example.org`, the only name that the family has looks like part of the address.
    let last_word = after_last(|byte| byte.is_ascii_punctuation());
    shape.truncate(if has_name(&shape[..mailbox]) { mailbox } else { last_word });
    push_star(shape);
}

/// Such as `%3A`, which is one character and no number.
fn is_escape([percent, digits @ ..]: &[u8; 3]) -> bool {
    *percent == b'%' && digits.iter().all(u8::is_ascii_hexdigit)
}

/// Text that had to be escaped is data, up to the next `:` or `|`. An escaped colon ends a name, as
/// in MediaWiki's `Talk%3ATea`. Any other escape is in the middle of the text.
fn star_escaped_text(shape: &mut Vec<u8>, escape: &[u8; 3]) {
    if escape.eq_ignore_ascii_case(b"%3A") {
        shape.extend(escape);
    } else {
        let in_word = shape.iter().rev().take_while(|&&byte| is_in_word(byte)).count();
        shape.truncate(shape.len() - in_word);
    }
    push_star(shape);
}

fn is_uuid(bytes: &[u8; 36]) -> bool {
    bytes.iter().enumerate().all(|(at, byte)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    })
}

fn push_word(shape: &mut Vec<u8>, word: &[u8]) {
    if is_token(word) {
        return push_star(shape);
    }
    for &byte in word {
        if byte.is_ascii_digit() { push_star(shape) } else { shape.push(byte) }
    }
}

/// Whether all of `word` is a hash or was drawn at random, unlike `user42`.
fn is_token(word: &[u8]) -> bool {
    let is_hex = word.iter().all(u8::is_ascii_hexdigit);
    match word.split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty()).count() {
        _ if word.len() >= 32 && word.is_ascii() => true,
        0 => is_hex && word.len() >= 8,
        1 => is_hex && word.len() >= 4,
        _ => is_hex || word.len() >= 8 || word[0].is_ascii_digit(),
    }
}

/// Identifiers that are only joined, as in `2031-05-17`, are one.
fn push_star(shape: &mut Vec<u8>) {
    match shape.iter().rposition(|&byte| !is_joiner(byte)) {
        Some(at) if shape[at] == STAR => shape.truncate(at + 1),
        _ => shape.push(STAR),
    }
}

/// Gives back the letters that all `keys` have where a star of their `shape` begins. A name with a
/// token straight after it, as in Django's `cached_db`, looks like one token in any single key.
pub fn restore_names(shape: &[u8], keys: &[&[u8]]) -> Vec<u8> {
    let mut restored = Vec::with_capacity(shape.len());
    let mut rests = keys.to_vec();
    let mut literals = shape.split(|&byte| byte == STAR).peekable();
    while let Some(literal) = literals.next() {
        restored.extend(literal);
        let Some(next) = literals.peek() else { break };
        let finder = memmem::Finder::new(literal);
        for rest in &mut rests {
            *rest = finder.find(rest).map_or(&[], |at| &rest[at + literal.len()..]);
        }
        if next.first().is_none_or(|&byte| byte.is_ascii_punctuation() && byte != b'@') {
            restored.extend(shared_name(&rests));
        }
        restored.push(STAR);
    }
    restored
}

/// The letters that all of `texts` start with, if an identifier follows them in each.
fn shared_name<'a>(texts: &[&'a [u8]]) -> &'a [u8] {
    let shared = |name: &'a [u8], text: &&[u8]| {
        &name[..name
            .iter()
            .zip(*text)
            .take_while(|(a, b)| a == b && a.is_ascii_alphabetic())
            .count()]
    };
    let name = texts.iter().fold(texts[0], shared);
    let precedes_identifier = |text: &&[u8]| {
        let word = text[name.len()..].iter().take_while(|byte| byte.is_ascii_alphanumeric());
        // Hexadecimal times and counters share their first digits too.
        let is_hex = name.iter().chain(word.clone()).all(u8::is_ascii_hexdigit);
        if is_hex { word.clone().all(u8::is_ascii_digit) } else { word.count() >= 16 }
    };
    if name.len() >= 2 && texts.iter().all(precedes_identifier) { name } else { &[] }
}

#[cfg(test)]
mod tests {
    use memglass_journal::Pattern;

    #[test]
    fn stars_identifiers_and_still_matches_the_key() {
        let cases: &[(&[u8], &str)] = &[
            (b"product:1001:status", "product:*:status"),
            (b"config:feature_flag", "config:feature_flag"),
            (b"user42/order-7-items", "user*/order-*-items"),
            (b"cart:123e4567-abcd-12d3-a456-426614174000", "cart:*"),
            (b"page.9e107d9d372bb6826bd81d3542a419d6", "page.*"),
            (b"login_k3Jq9ZxW0pLm2Vb8", "login_*"),
            (b"quota:YqZkTvXw-LpBmRjYc_NsHdFgAeUoiWtK:today", "quota:*:today"),
            (b":1:user:ann.lee+shop@mail.example.org:cart", ":1:user:*@*:cart"),
            (b"tries_ann@example.org", "tries_*@*"),
            (b"page:https://example.org/a/b?c=d", "page:https://*"),
            (b"sales:2031-05-17T10:11:12", "sales:*:*:*"),
            (b"blob:ab\xff\x00:c", "blob:*"),
            (b"search:red shoes", "search:*"),
            (b"a:\x1b[2J", "*"),
            ("città:7".as_bytes(), "città:*"),
            (b"links:ns1%3ASt._Tea,_Hot:pages|#|v", "links:ns*%3A*:pages|#|v"),
            (b"search:caf%C3%A9.au/lait", "search:*"),
            (b"what?*", "what\\?\\*"),
            (b"", "*"),
        ];
        for &(key, expected) in cases {
            assert_eq!(super::glob(&super::of(key)), expected);
            assert!(Pattern::new(expected.as_bytes()).matches(key));
        }
    }
}

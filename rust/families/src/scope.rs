//! The keys that a rule about one family should take in: that family's, and no other's.

use std::collections::BTreeSet;

use memglass_frameworks::names;
use memglass_journal::Pattern;

use crate::ending::Ending;
use crate::ids::FamilyId;
use crate::matcher::Matcher;
use crate::sample::Sample;
use crate::shape;
use crate::stateful::StatefulKeys;

/// More globs than this would be no rule that a person could check.
const MAX_GLOBS: usize = 8;

/// What to know before making a rule for some keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// Globs that take in no known key of another family. There may be none.
    pub globs: Vec<Vec<u8>>,
    /// Whether the cache may have the only copy of these values.
    pub holds_state: bool,
}

/// What a learner knows of the keys in use.
pub(crate) struct KnownKeys<'a> {
    pub matcher: &'a Matcher,
    pub sample: &'a Sample,
    pub stateful: &'a StatefulKeys,
}

impl KnownKeys<'_> {
    /// `glob` is a family's, or else the shape of `example`.
    pub fn scope(&self, glob: &str, example: Option<&[u8]>) -> Scope {
        let Self { matcher, sample, stateful } = *self;
        let pattern = Pattern::new(glob.as_bytes());
        let family = matcher.families().find(|(_, it)| it.patterns.iter().any(|it| it == glob));
        let is_own = |id: FamilyId, key: &[u8]| match family {
            Some((own, _)) => id == own,
            None => matcher.pattern_of(key) == glob,
        };
        let sampled = sample.entries().map(|(id, entry)| (id, &*entry.key));
        let stateful = stateful.iter().filter(|key| pattern.matches(key));
        let stateful: Vec<_> = stateful.map(|key| (matcher.classify(key), key)).collect();
        let known = sampled.filter(|(_, key)| pattern.matches(key)).chain(stateful.iter().copied());
        let (own, others): (Vec<_>, Vec<_>) = known.partition(|&(id, key)| is_own(id, key));
        // A named family is not sampled, nor is an idle one, so its patterns stand in for its keys.
        let rivals = matcher.families().filter(|&(id, _)| family.is_none_or(|(own, _)| own != id));
        let rivals = rivals.flat_map(|(_, it)| &it.patterns).map(String::as_bytes);
        let others: Vec<_> = others.into_iter().map(|(_, key)| key).chain(rivals).collect();
        let own = || own.iter().map(|&(_, key)| key).chain(example);

        let is_learned = family.is_none_or(|(_, family)| family.name.is_none());
        // `:1:*` would take whatever Django stores from now on.
        let is_too_wide = is_learned && glob.contains('*') && !shape::has_name(glob.as_bytes());
        let globs = if is_too_wide || catches_any(glob.as_bytes(), &others) {
            narrowed(&pattern, own(), example, &others)
        } else {
            vec![glob.into()]
        };
        let holds_state = stateful.iter().any(|&(id, key)| is_own(id, key))
            || names::suggests_state(glob.as_bytes())
            || example.is_some_and(names::suggests_state);
        Scope { globs, holds_state }
    }
}

/// Globs for keys exactly as long as `own` in each part that varies, or else for the example alone.
fn narrowed<'a>(
    pattern: &Pattern,
    own: impl Iterator<Item = &'a [u8]>,
    example: Option<&[u8]>,
    others: &[&[u8]],
) -> Vec<Vec<u8>> {
    let by_length: BTreeSet<_> = own.filter_map(|key| with_lengths_of(key, pattern)).collect();
    let is_few = by_length.len() <= MAX_GLOBS;
    let is_safe = |glob: &Vec<u8>| is_few && !catches_any(glob, others);
    let mut globs: Vec<_> = by_length.into_iter().filter(is_safe).collect();
    globs.sort_by_key(Vec::len);
    match example {
        Some(key) if !globs.iter().any(|glob| catches_any(glob, &[key])) => vec![escaped(key)],
        _ => globs,
    }
}

/// `pattern` with a `?` for each byte of `key` that a star stands for. `None` if that leaves too
/// little to tell it from any other key of its length.
fn with_lengths_of(key: &[u8], pattern: &Pattern) -> Option<Vec<u8>> {
    let (mut glob, mut copied) = (Vec::new(), 0);
    for star in pattern.stars(key)? {
        glob.extend(escaped(&key[copied..star.start]));
        glob.extend(b"?".repeat(star.len()));
        copied = star.end;
    }
    glob.extend(escaped(&key[copied..]));
    (shape::has_name(&glob) || Ending::Hash.fits(key)).then_some(glob)
}

fn catches_any(glob: &[u8], keys: &[&[u8]]) -> bool {
    let pattern = Pattern::new(glob);
    keys.iter().any(|key| pattern.matches(key))
}

/// The glob for exactly these bytes.
fn escaped(literal: &[u8]) -> Vec<u8> {
    let escape = |&byte: &u8| [b'\\', byte].into_iter().skip(usize::from(!b"*?\\".contains(&byte)));
    literal.iter().flat_map(escape).collect()
}

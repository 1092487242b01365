//! Key patterns.

use std::fmt;

use std::ops::Range;

/// A glob over a whole key: `*`, `?`, and a backslash to make the next byte literal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// What stands between the stars. `None` matches any byte.
    runs: Vec<Vec<Option<u8>>>,
}

impl Pattern {
    /// Any bytes are a valid pattern.
    pub fn new(glob: &[u8]) -> Self {
        let (mut runs, mut run) = (Vec::new(), Vec::new());
        let mut bytes = glob.iter().copied();
        while let Some(byte) = bytes.next() {
            match byte {
                b'*' if run.is_empty() && !runs.is_empty() => {}
                b'*' => runs.push(std::mem::take(&mut run)),
                b'?' => run.push(None),
                b'\\' => run.push(Some(bytes.next().unwrap_or(byte))),
                _ => run.push(Some(byte)),
            }
        }
        runs.push(run);
        Self { runs }
    }

    /// Whether the whole key matches.
    pub fn matches(&self, key: &[u8]) -> bool {
        self.walk(key, |_| {})
    }

    /// The part of the key that each star stands for, if the key matches.
    pub fn stars(&self, key: &[u8]) -> Option<Vec<Range<usize>>> {
        let mut stars = Vec::new();
        self.walk(key, |star| stars.push(star)).then_some(stars)
    }

    /// What stands between the wildcards, of which a row counts as one.
    pub fn literals(&self) -> Vec<Vec<u8>> {
        let pieces = self.runs.iter().flat_map(|run| run.split(Option::is_none));
        let last = pieces.clone().count() - 1;
        let kept = pieces.enumerate().filter(|&(at, it)| at == 0 || at == last || !it.is_empty());
        kept.map(|(_, piece)| piece.iter().flatten().copied().collect()).collect()
    }

    /// Whether a `?` is among the wildcards.
    pub fn has_any_byte(&self) -> bool {
        self.runs.iter().any(|run| run.contains(&None))
    }

    /// Each run takes the first place that fits, which is never wrong, so nothing is retried.
    fn walk(&self, key: &[u8], mut on_star: impl FnMut(Range<usize>)) -> bool {
        let fits = |run: &[Option<u8>], bytes: &[u8]| {
            run.iter().zip(bytes).all(|(wanted, byte)| wanted.is_none_or(|wanted| wanted == *byte))
        };
        let [first, middle @ .., last] = &self.runs[..] else {
            return self.runs[0].len() == key.len() && fits(&self.runs[0], key);
        };
        let Some(spare) = key.len().checked_sub(first.len() + last.len()) else { return false };
        let (mut start, end) = (first.len(), first.len() + spare);
        if !fits(first, key) || !fits(last, &key[end..]) {
            return false;
        }
        for run in middle {
            let mut places = key[start..end].windows(run.len());
            let Some(skipped) = places.position(|place| fits(run, place)) else { return false };
            on_star(start..start + skipped);
            start += skipped + run.len();
        }
        on_star(start..end);
        true
    }

    pub(crate) fn any_or_none(patterns: &[Self], key: &[u8]) -> bool {
        patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(key))
    }
}

/// The glob, with U+FFFD for bytes that are not UTF-8.
impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let spell = |wanted: &Option<u8>| match *wanted {
            None => vec![b'?'],
            Some(special @ (b'*' | b'?' | b'\\')) => vec![b'\\', special],
            Some(byte) => vec![byte],
        };
        let runs: Vec<Vec<u8>> =
            self.runs.iter().map(|run| run.iter().flat_map(spell).collect()).collect();
        formatter.pad(&String::from_utf8_lossy(&runs.join(&b'*')))
    }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    fn by_backtracking(glob: &[u8], key: &[u8]) -> bool {
        match (glob, key) {
            ([], _) => key.is_empty(),
            ([b'*', rest @ ..], _) => (0..=key.len()).any(|n| by_backtracking(rest, &key[n..])),
            (_, []) => false,
            ([b'\\', wanted, rest @ ..], [byte, tail @ ..]) => {
                wanted == byte && by_backtracking(rest, tail)
            }
            ([wanted, rest @ ..], [byte, tail @ ..]) => {
                (*wanted == b'?' || wanted == byte) && by_backtracking(rest, tail)
            }
        }
    }

    #[test]
    fn agrees_with_backtracking() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let mut word = |alphabet: &[u8]| -> Vec<u8> {
                (0..random.usize(..7)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
            };
            let (glob, key) = (word(b"aab**?\\"), word(b"aaabb*\\"));
            let pattern = Pattern::new(&glob);
            assert_eq!(Pattern::new(pattern.to_string().as_bytes()), pattern);
            let matched = pattern.matches(&key);
            assert_eq!(matched, by_backtracking(&glob, &key), "{glob:?} on {key:?}");
        }
    }
}

//! What only many keys show: a slug looks like a name until its position has had many values.
//!
//! Shapes are compared segment by segment from the left, as the Drain log parser compares lines
//! (He, Zhu, Zheng and Lyu, ICWS 2017). Where a position has many values, those with few keys each
//! become one star, and those with many keys stay, since they are namespaces.

use std::collections::BTreeMap;

use crate::ending::Ending;
use crate::ids::MAX_LEARNED;
use crate::shape::{self, STAR, is_joiner, is_separator};

/// With this many different keys a pattern is no accident.
pub const ESTABLISHED: usize = 6;
/// A position with more values than this varies. The second applies if the first leaves too many.
const WIDTHS: [usize; 2] = [48, 16];
/// The same for plain words at the end of a key, which cannot be namespaces.
const LAST_WIDTH: usize = 16;
/// So many patterns that differ only in their number of stars are one of varying depth.
const DEPTHS: usize = 3;

/// A pattern, and the keys that it was made for.
pub struct Proposal {
    pub shape: Vec<u8>,
    /// Positions in the list that was given to [`propose`].
    pub keys: Vec<usize>,
    /// Whether a star stands for words, and not only for obvious identifiers.
    pub hides_words: bool,
    pub ending: Ending,
}

/// Divides `keys` among patterns, of which those with the most keys come first.
pub fn propose(keys: &[&[u8]]) -> Vec<Proposal> {
    let shapes: Vec<_> = keys.iter().map(|key| shape::of(key)).collect();
    let tails: Vec<_> = shapes.iter().enumerate().map(|(key, rest)| Tail { key, rest }).collect();
    let mut proposals = Vec::new();
    for width in WIDTHS {
        proposals = fold_depths(Position { width, follows_name: false }.divide(&tails));
        if proposals.iter().filter(|it| it.keys.len() >= ESTABLISHED).count() <= MAX_LEARNED {
            break;
        }
    }
    for proposal in &mut proposals {
        let keys: Vec<_> = proposal.keys.iter().map(|&key| keys[key]).collect();
        if keys.len() >= ESTABLISHED {
            proposal.shape = shape::restore_names(&proposal.shape, &keys);
        }
        proposal.ending = Ending::of(&proposal.shape, &keys);
    }
    proposals.sort_by_key(|proposal| std::cmp::Reverse(proposal.keys.len()));
    proposals
}

/// What is left of one key's shape.
#[derive(Clone, Copy)]
struct Tail<'a> {
    key: usize,
    rest: &'a [u8],
}

impl<'a> Tail<'a> {
    fn segment(self) -> &'a [u8] {
        &self.rest[..self.rest.iter().take_while(|&&byte| !is_separator(byte)).count()]
    }

    /// What ends the segment, unless the key does.
    fn separator(self) -> Option<u8> {
        self.rest.get(self.segment().len()).copied()
    }

    /// The segment's first word with its joiner, if it has more than one word.
    fn prefix(self) -> Option<&'a [u8]> {
        let segment = self.segment();
        let start = segment.iter().position(|&byte| !is_joiner(byte))?;
        let end = start + segment[start..].iter().position(|&byte| is_joiner(byte))?;
        Some(&segment[..=end]).filter(|prefix| !prefix.contains(&STAR))
    }

    fn skip(self, length: usize) -> Self {
        Self { rest: &self.rest[length..], ..self }
    }
}

/// The keys that have one value at a position.
struct Branch<'a> {
    segment: &'a [u8],
    tails: Vec<Tail<'a>>,
    /// For what follows the segment.
    proposals: Vec<Proposal>,
}

impl Branch<'_> {
    fn largest(&self) -> &Proposal {
        self.proposals.iter().max_by_key(|it| it.keys.len()).expect("a branch has a key")
    }

    /// Equal for branches whose keys go on alike, as those of two users do.
    fn likeness(&self) -> (bool, &[u8]) {
        (self.segment.contains(&STAR), &self.largest().shape)
    }
}

#[derive(Clone, Copy)]
struct Position {
    width: usize,
    /// Whether the keys have had a name before this position.
    follows_name: bool,
}

impl Position {
    fn after(self, literal: &[u8]) -> Self {
        Self { follows_name: self.follows_name || shape::has_name(literal), ..self }
    }

    fn divide(self, tails: &[Tail]) -> Vec<Proposal> {
        let Some(first) = tails.first() else { return Vec::new() };
        if tails.iter().all(|tail| tail.rest == first.rest) {
            return vec![whole(first.rest, tails)];
        }
        let alike = group(tails.iter().copied(), |tail| tail.separator());
        alike.into_values().flat_map(|tails| self.divide_alike(tails)).collect()
    }

    /// Divides tails whose segments all end in the same way.
    fn divide_alike(self, tails: Vec<Tail>) -> Vec<Proposal> {
        let (total, is_last) = (tails.len(), tails[0].separator().is_none());
        let branch = |(segment, tails): (_, Vec<_>)| Branch {
            segment,
            proposals: self.after(segment).divide_after_segment(&tails),
            tails,
        };
        let branches: Vec<_> =
            group(tails, |tail| tail.segment()).into_iter().map(branch).collect();
        let words = branches.iter().filter(|branch| !branch.segment.contains(&STAR)).count();
        let varies = branches.len() > self.width || (is_last && words > LAST_WIDTH);
        let stays =
            if varies { self.namespaces(&branches, total) } else { vec![true; branches.len()] };

        let (mut proposals, mut varying) = (Vec::new(), Vec::new());
        for (branch, stays) in branches.into_iter().zip(stays) {
            if stays {
                proposals.extend(prefixed(branch.segment, branch.proposals));
            } else {
                varying.extend(branch.tails);
            }
        }
        proposals.extend(self.collapse(varying));
        proposals
    }

    fn divide_after_segment(self, tails: &[Tail]) -> Vec<Proposal> {
        let Some(separator) = tails[0].separator() else { return vec![whole(&[], tails)] };
        let rests: Vec<_> = tails.iter().map(|tail| tail.skip(tail.segment().len() + 1)).collect();
        prefixed(&[separator], self.divide(&rests)).collect()
    }

    /// Which branches have many keys, and are either large or unlike the crowd.
    fn namespaces(self, branches: &[Branch], total: usize) -> Vec<bool> {
        let crowds = group(branches, |branch| branch.likeness());
        let is_namespace = |branch: &Branch| {
            let is_large = branch.tails.len() * self.width >= 2 * total;
            branch.largest().keys.len() >= ESTABLISHED
                && (is_large || crowds[&branch.likeness()].len() <= self.width)
        };
        branches.iter().map(is_namespace).collect()
    }

    /// Stars the segment of each tail, but for a first word that is a name, as in `post_*`.
    fn collapse(self, tails: Vec<Tail>) -> Vec<Proposal> {
        let names = self.leading_names(&tails);
        let mut proposals = Vec::new();
        for (name, tails) in group(tails, |tail| tail.prefix().filter(|it| names.contains(it))) {
            if let Some(name) = name {
                let rests = tails.iter().map(|tail| tail.skip(name.len())).collect();
                proposals.extend(prefixed(name, self.after(name).collapse(rests)));
            } else {
                let starred = prefixed(&[STAR], self.divide_after_segment(&tails));
                proposals.extend(starred.map(|it| Proposal { hides_words: true, ..it }));
            }
        }
        proposals
    }

    /// The first words of segments that are names, and not merely common first words of slugs.
    fn leading_names<'a>(self, tails: &[Tail<'a>]) -> Vec<&'a [u8]> {
        let later_words =
            tails.iter().flat_map(|tail| tail.segment().split(|&byte| is_joiner(byte)).skip(1));
        let later = group(later_words, |word| *word);
        let is_name = |prefix: &[u8], keys: usize| {
            let (word, joiner) = prefix.split_at(prefix.len() - 1);
            let may_be_one_of_several = (joiner == b"_" || !self.follows_name)
                && keys * self.width >= tails.len()
                && later.get(word).map_or(0, Vec::len) * 4 < keys;
            keys > LAST_WIDTH && (keys * 4 >= tails.len() * 3 || may_be_one_of_several)
        };
        let prefixes = group(tails.iter().filter_map(|tail| tail.prefix()), |prefix| *prefix);
        let names = prefixes.into_iter().filter(|(prefix, keys)| is_name(prefix, keys.len()));
        names.map(|(prefix, _)| prefix).collect()
    }
}

/// Joins equal patterns, and those such as `page:/*`, `page:/*/*` and `page:/*/*/*`.
fn fold_depths(proposals: Vec<Proposal>) -> Vec<Proposal> {
    let join = |(shape, parts): (Vec<u8>, Vec<Proposal>)| Proposal {
        shape,
        ending: Ending::Any,
        hides_words: parts.iter().any(|part| part.hides_words),
        keys: parts.into_iter().flat_map(|part| part.keys).collect(),
    };
    let distinct = group(proposals, |it| it.shape.clone()).into_iter().map(join);
    let outlines = group(distinct, |it| outline(&it.shape)).into_iter();
    outlines.flat_map(|it| if it.1.len() >= DEPTHS { vec![join(it)] } else { it.1 }).collect()
}

/// `shape` with one star for all that have only punctuation between them.
fn outline(shape: &[u8]) -> Vec<u8> {
    let mut outline: Vec<u8> = Vec::with_capacity(shape.len());
    for &byte in shape {
        let before = || outline.iter().rposition(|byte| !byte.is_ascii_punctuation());
        match (byte == STAR).then(before).flatten() {
            Some(at) if outline[at] == STAR => outline.truncate(at + 1),
            _ => outline.push(byte),
        }
    }
    outline
}

fn whole(shape: &[u8], tails: &[Tail]) -> Proposal {
    let keys = tails.iter().map(|tail| tail.key).collect();
    Proposal { shape: shape.to_vec(), keys, hides_words: false, ending: Ending::Any }
}

fn prefixed(prefix: &[u8], proposals: Vec<Proposal>) -> impl Iterator<Item = Proposal> {
    proposals.into_iter().map(move |it| Proposal { shape: [prefix, &it.shape].concat(), ..it })
}

fn group<T, K: Ord>(all: impl IntoIterator<Item = T>, by: impl Fn(&T) -> K) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    for member in all {
        groups.entry(by(&member)).or_default().push(member);
    }
    groups
}

//! Many globs, tried at once.
//!
//! The globs share a radix tree in which a star is an edge of its own. A key follows the literal
//! edges, and at a star tries what comes next at each place where it could begin. As in a single
//! glob, the first place that fits is never wrong, so no star is entered twice.

use memglass_journal::Pattern;

/// Ranks after every entry.
const NO_ENTRY: usize = usize::MAX;

/// Lists of patterns, of which a key finds the first that has a match.
#[derive(Clone, Debug, Default)]
pub struct PatternSet {
    root: Node,
}

#[derive(Clone, Debug)]
struct Node {
    /// What follows the byte that chose this node.
    label: Vec<u8>,
    /// The first entry at or below this node. A search that has an earlier one stops here.
    first: usize,
    /// The patterns that end here, in order.
    ends: Vec<End>,
    /// The byte that chooses each child.
    branches: Vec<u8>,
    children: Vec<Node>,
    star: Option<Box<Star>>,
}

#[derive(Clone, Debug)]
struct Star {
    /// Tells it from the other stars that follow the same star.
    ordinal: usize,
    /// How many stars follow this one with only literal bytes between.
    followers: usize,
    /// The length of the longest literal that follows it.
    longest: usize,
    next: Node,
}

#[derive(Clone, Debug)]
struct End {
    entry: usize,
    /// The tree reads `?` as a star, so a pattern that has one has the last word.
    to_confirm: Option<Pattern>,
}

impl PatternSet {
    /// An entry with no patterns matches nothing.
    pub fn new<E: AsRef<[Pattern]>>(entries: impl IntoIterator<Item = E>) -> Self {
        let (mut root, mut first_stars) = (Node::default(), 0);
        for (entry, patterns) in entries.into_iter().enumerate() {
            for pattern in patterns.as_ref() {
                let end =
                    End { entry, to_confirm: pattern.has_any_byte().then(|| pattern.clone()) };
                root.insert(&pattern.literals(), end, &mut first_stars);
            }
        }
        Self { root }
    }

    /// The position of the first entry with a pattern that matches. It does not allocate.
    #[inline]
    pub fn first_match(&self, key: &[u8]) -> Option<usize> {
        if self.root.first == NO_ENTRY {
            return None;
        }
        let mut search = Search { key, found: NO_ENTRY };
        search.follow(&self.root, key, &mut Entered::default());
        (search.found != NO_ENTRY).then_some(search.found)
    }
}

impl Default for Node {
    fn default() -> Self {
        let (label, ends, branches, children) = Default::default();
        Self { label, first: NO_ENTRY, ends, branches, children, star: None }
    }
}

impl Node {
    /// Adds the pattern that has a star between each two of `literals`.
    fn insert(&mut self, literals: &[Vec<u8>], end: End, first_stars: &mut usize) {
        let (mut node, mut followers) = (self, first_stars);
        for (position, literal) in literals.iter().enumerate() {
            if position > 0 {
                let star = node.star.get_or_insert_with(|| {
                    *followers += 1;
                    Box::new(Star {
                        ordinal: *followers - 1,
                        followers: 0,
                        longest: 0,
                        next: Self::default(),
                    })
                });
                star.longest = star.longest.max(literal.len());
                (node, followers) = (&mut star.next, &mut star.followers);
            }
            node = node.reach(literal, end.entry);
        }
        node.ends.push(end);
    }

    /// The node that `literal` leads to from this one, made if need be.
    fn reach(&mut self, literal: &[u8], entry: usize) -> &mut Self {
        self.first = self.first.min(entry);
        let Some((byte, rest)) = literal.split_first() else { return self };
        let branch = self.branches.iter().position(|branch| branch == byte).unwrap_or_else(|| {
            self.branches.push(*byte);
            self.children.push(Self { label: rest.to_vec(), ..Self::default() });
            self.children.len() - 1
        });
        let child = &mut self.children[branch];
        let shared = child.label.iter().zip(rest).take_while(|(a, b)| a == b).count();
        if shared < child.label.len() {
            child.split(shared);
        }
        child.reach(&rest[shared..], entry)
    }

    /// Keeps `length` bytes of the label, and moves all else into a child.
    fn split(&mut self, length: usize) {
        let mut child = std::mem::take(self);
        self.label = child.label.drain(..length).collect();
        self.branches.push(child.label.remove(0));
        self.first = child.first;
        self.children.push(child);
    }

    /// The child that `bytes` lead to, and what is left of them.
    #[inline]
    fn child<'a>(&self, bytes: &'a [u8]) -> Option<(&Self, &'a [u8])> {
        let (byte, rest) = bytes.split_first()?;
        let child = &self.children[self.branches.iter().position(|branch| branch == byte)?];
        let (label, rest) = rest.split_at_checked(child.label.len())?;
        same(label, &child.label).then_some((child, rest))
    }

    /// The first place in `bytes` at which a child could begin.
    #[inline]
    fn next_branch(&self, bytes: &[u8]) -> Option<usize> {
        match self.branches[..] {
            [] => None,
            [only] if bytes.len() < 16 => bytes.iter().position(|&byte| byte == only),
            [only] => memchr::memchr(only, bytes),
            [one, other] => memchr::memchr2(one, other, bytes),
            [one, other, third] => memchr::memchr3(one, other, third, bytes),
            ref many => bytes.iter().position(|byte| many.contains(byte)),
        }
    }
}

/// Compares slices of one length. Most labels are too short to repay a call to `memcmp`.
#[inline]
fn same(a: &[u8], b: &[u8]) -> bool {
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    match a.len() {
        0 => true,
        1 => ends_agree::<1>(a, b),
        2..4 => ends_agree::<2>(a, b),
        4..8 => ends_agree::<4>(a, b),
        8..=16 => ends_agree::<8>(a, b),
        17.. => a == b,
    }
}

/// Which of one star's followers a search has entered.
#[derive(Default)]
struct Entered(u128);

impl Entered {
    /// A follower past the 128th is not remembered, which costs time but changes no result.
    fn is_first_time(&mut self, star: &Star) -> bool {
        let bit = 1_u128.unbounded_shl(star.ordinal as u32);
        let is_first = self.0 & bit == 0;
        self.0 |= bit;
        is_first
    }
}

struct Search<'a> {
    key: &'a [u8],
    found: usize,
}

impl Search<'_> {
    /// Goes on from `node`, with `rest` of the key still to match.
    fn follow<'a>(&mut self, mut node: &'a Node, mut rest: &'a [u8], entered: &mut Entered) {
        while node.first < self.found {
            if rest.is_empty() {
                self.accept(node);
            }
            match (node.child(rest), &node.star) {
                (None, None) => return,
                (Some(child), None) => (node, rest) = child,
                (child, Some(star)) => {
                    // The longer literal usually ranks first, and then spares the scan.
                    if let Some((child, rest)) = child {
                        self.follow(child, rest, entered);
                    }
                    if star.next.branches.is_empty() {
                        self.accept(&star.next);
                    } else if star.next.first < self.found && entered.is_first_time(star) {
                        self.scan(star, rest);
                    }
                    return;
                }
            }
        }
    }

    /// Lets the star take each prefix of `rest` in turn.
    fn scan(&mut self, Star { next, followers, longest, .. }: &Star, mut rest: &[u8]) {
        if *followers == 0 {
            // After the last star, a literal has to reach the end of the key.
            rest = &rest[rest.len().saturating_sub(*longest)..];
        }
        self.accept(next);
        let mut entered = Entered::default();
        while next.first < self.found
            && let Some(skipped) = next.next_branch(rest)
        {
            if let Some((child, rest)) = next.child(&rest[skipped..]) {
                self.follow(child, rest, &mut entered);
            }
            rest = &rest[skipped + 1..];
        }
    }

    #[inline]
    fn accept(&mut self, node: &Node) {
        let holds = |end: &&End| end.to_confirm.as_ref().is_none_or(|it| it.matches(self.key));
        if let Some(end) = node.ends.iter().find(holds) {
            self.found = self.found.min(end.entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_trying_each_pattern_in_turn() {
        let mut random = fastrand::Rng::with_seed(1);
        let word = |random: &mut fastrand::Rng, alphabet: &[u8]| -> Vec<u8> {
            (0..random.usize(..9)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
        };
        for _ in 0..3_000 {
            let mut entries = vec![Vec::new(); random.usize(..12)];
            for patterns in &mut entries {
                for _ in 0..random.usize(..3) {
                    patterns.push(Pattern::new(&word(&mut random, b"aaabbcde***?\\")));
                }
            }
            let set = PatternSet::new(&entries);
            for _ in 0..50 {
                let key = word(&mut random, b"aaaabbcde*");
                let expected = entries.iter().position(|it| it.iter().any(|it| it.matches(&key)));
                assert_eq!(set.first_match(&key), expected, "{entries:?} on {key:?}");
            }
        }
    }

    #[test]
    fn many_stars_do_not_multiply_the_work() {
        let set = PatternSet::new([[Pattern::new(("*a".repeat(60) + "*b").as_bytes())]]);
        assert_eq!(set.first_match(&[b'a'; 250]), None);
    }

    #[test]
    fn hundreds_of_patterns_can_follow_one_star() {
        let set = PatternSet::new((0..300).map(|n| [Pattern::new(format!("*:{n}:*").as_bytes())]));
        assert_eq!(set.first_match(b"a:299:299:200:b"), Some(200));
    }
}

//! Which patterns are families. A change makes the store relabel every item and start some of its
//! learning again, so a family needs evidence to come, and leaves only for another.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use memglass_journal::Pattern;

use crate::ending::Ending;
use crate::ids::{FamilyId, Ids, MAX_LEARNED};
use crate::infer::{self, ESTABLISHED, Proposal};
use crate::sample::{HOT, Sample};
use crate::shape::{self, STAR, is_separator};

/// The keys that a family needs once a cache is busy, unless one of them is hot.
const QUORUM: usize = 3;
/// The longest that a part of a family waits to become its own, in keys seen.
const LONGEST_WAIT: u64 = 16_384;

/// A learned family.
pub struct Member {
    pub id: FamilyId,
    pub pattern: Pattern,
    /// It only ever loosens.
    pub ending: Ending,
    shape: Vec<u8>,
    hides_words: bool,
}

impl Member {
    /// Whether `shape` only spells out what this family has a star for.
    fn is_refined_by(&self, shape: &[u8]) -> bool {
        let separators = |shape: &[u8]| -> Vec<u8> {
            shape.iter().copied().filter(|&byte| is_separator(byte)).collect()
        };
        if !(self.pattern.matches(shape) && self.ending.fits(shape)) {
            return false;
        }
        let is_as_deep = separators(&self.shape) == separators(shape);
        if shape::has_name(&self.shape) {
            is_as_deep || literal_start(shape) > literal_start(&self.shape)
        } else {
            // `:1:*` matches all that Django stores, which makes none of it a part of that family.
            is_as_deep && self.hides_words
        }
    }
}

/// What a revision goes by.
pub struct Evidence<'a> {
    pub sample: &'a Sample,
    /// The items that each family holds.
    pub items: &'a [u64; FamilyId::COUNT],
    /// Whether so few keys have been seen that each may have a family.
    pub is_young: bool,
}

impl Evidence<'_> {
    /// Whether `family` has many items, and at least one in `share` of all.
    fn holds_many(&self, family: FamilyId, share: u64) -> bool {
        let items = self.items[family.index()];
        items >= 100 && items >= self.items.iter().sum::<u64>() / share
    }
}

/// Since when, in keys seen, each refinement of a family has been proposed without a break.
type Waiting = HashMap<Vec<u8>, u64>;

#[derive(Default)]
pub struct Roster {
    members: Vec<Member>,
    waiting: Waiting,
    revised_at: u64,
}

impl Roster {
    /// The families, each before any that matches all of its keys.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Takes in the patterns that have earned a place, and returns whether anything changed.
    pub fn revise(&mut self, evidence: &Evidence, ids: &mut Ids) -> bool {
        let (families, entries): (Vec<_>, Vec<_>) = evidence.sample.entries().unzip();
        let proposals = infer::propose(&entries.iter().map(|it| &*it.key).collect::<Vec<_>>());
        let proposed: HashSet<_> = proposals.iter().map(|it| &it.shape[..]).collect();
        let waited = std::mem::take(&mut self.waiting);
        let before: Vec<_> = self.members.iter().map(|member| member.id).collect();
        let mut has_loosened = false;

        for proposal in &proposals {
            let is_new = self.members.iter().all(|member| member.shape != proposal.shape);
            let is_hot = proposal.keys.iter().any(|&key| entries[key].sightings >= HOT);
            // A lone key with a word starred is most likely a path, whose other words vary too.
            let may_be_alone = is_hot || (evidence.is_young && !proposal.hides_words);
            let has_quorum = may_be_alone || proposal.keys.len() >= QUORUM;
            if is_new && !(has_quorum && self.has_lasted(proposal, &waited, evidence)) {
                continue;
            }

            let mut ending = proposal.ending;
            if let Some(member) = self.members.iter_mut().find(|it| it.shape == proposal.shape) {
                has_loosened |= ending < member.ending;
                ending = ending.min(member.ending);
                member.ending = ending;
            }
            let mut taken = [0; FamilyId::COUNT];
            let keys = proposal.keys.iter().filter(|&&key| ending.fits(&entries[key].key));
            keys.for_each(|&key| taken[families[key].index()] += 1);
            let is_absorbed = |member: &mut Member| {
                taken[member.id.index()] >= evidence.sample.len_of(member.id).max(1)
                    && !proposed.contains(&member.shape[..])
                    && !evidence.holds_many(member.id, 32)
            };
            self.members.extract_if(.., is_absorbed).for_each(|member| ids.retire(member.id));
            if is_new {
                self.admit(proposal, &before, evidence, ids);
            }
        }

        self.revised_at = evidence.sample.seen();
        self.members.sort_by_key(|member| {
            let literal = member.shape.iter().filter(|&&byte| byte != STAR).count();
            (Reverse(literal_start(&member.shape)), Reverse(literal), member.shape.len())
        });
        has_loosened || !self.members.iter().map(|member| member.id).eq(before)
    }

    /// Holds back a part of a family: one user's burst of keys looks like a namespace for a while.
    fn has_lasted(&mut self, proposal: &Proposal, waited: &Waiting, evidence: &Evidence) -> bool {
        if !self.members.iter().any(|member| member.is_refined_by(&proposal.shape)) {
            return true;
        }
        if proposal.keys.len() < ESTABLISHED {
            return false;
        }
        let since = waited.get(&proposal.shape).copied().unwrap_or(self.revised_at);
        self.waiting.insert(proposal.shape.clone(), since);
        evidence.sample.seen() - since >= (since / 4).min(LONGEST_WAIT)
    }

    /// Makes `proposal` a family, if there is room or one of the `settled` can make way.
    fn admit(
        &mut self,
        proposal: &Proposal,
        settled: &[FamilyId],
        evidence: &Evidence,
        ids: &mut Ids,
    ) {
        let mut leaving = None;
        if self.members.len() == MAX_LEARNED {
            let candidates = self.members.iter().filter(|member| settled.contains(&member.id));
            let Some(idlest) = idlest(candidates, proposal.keys.len(), evidence) else { return };
            leaving = Some(idlest);
        }
        let Some(id) = ids.take() else { return };
        self.members.extract_if(.., |it| Some(it.id) == leaving).for_each(|it| ids.retire(it.id));
        let pattern = Pattern::new(shape::glob(&proposal.shape).as_bytes());
        let (shape, hides_words) = (proposal.shape.clone(), proposal.hides_words);
        self.members.push(Member { id, pattern, ending: proposal.ending, shape, hides_words });
    }
}

/// The family that should make way for one with `keys` in the sample, if any should.
fn idlest<'a>(
    members: impl Iterator<Item = &'a Member>,
    keys: usize,
    evidence: &Evidence,
) -> Option<FamilyId> {
    let recent_keys = |id| evidence.sample.len_of(id);
    members
        .map(|member| member.id)
        .filter(|&id| recent_keys(id) < ESTABLISHED && recent_keys(id) * 4 < keys)
        .filter(|&id| !evidence.holds_many(id, 1000))
        .min_by_key(|&id| (recent_keys(id), evidence.items[id.index()]))
}

/// How much of `shape` comes before its first star.
fn literal_start(shape: &[u8]) -> usize {
    shape.iter().take_while(|&&byte| byte != STAR).count()
}

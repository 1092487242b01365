//! The replies of one turn: bytes, and among them the pages of large values, which are not copied.

use std::ops::Range;

use memglass_store::Pages;

/// What a session has produced.
#[derive(Default)]
pub struct Replies {
    pub bytes: Vec<u8>,
    pub splices: Splices,
}

/// Pages, each with the offset in the bytes at which it belongs.
#[derive(Default)]
pub struct Splices {
    list: Vec<(usize, Pages)>,
    len: usize,
}

impl Splices {
    /// Adds pages at an offset that is no earlier than the last.
    pub fn push(&mut self, offset: usize, pages: Pages) {
        self.len += pages.len();
        self.list.push((offset, pages));
    }

    /// How many bytes the pages hold.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Loads the pages into the processor's cache.
    pub fn load(&self) {
        self.list.iter().for_each(|(_, pages)| pages.load());
    }

    /// Lets go of the pages.
    #[inline]
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.len) > 0 {
            self.list.clear();
        }
    }
}

impl Replies {
    /// Their length on the wire.
    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() + self.splices.len
    }

    /// All of them, if they are in one piece.
    #[inline]
    pub fn as_slice(&self) -> Option<&[u8]> {
        (self.splices.len == 0).then_some(&self.bytes)
    }

    /// The bytes on the wire within `range`, in pieces that are not empty.
    pub fn pieces(&self, range: Range<usize>) -> impl Iterator<Item = &[u8]> {
        let (mut offset, mut position) = (0, 0);
        let last = self.splices.list.last().map_or(0, |(offset, _)| *offset);
        let spliced = self.splices.list.iter().flat_map(move |(next, pages)| {
            let before = &self.bytes[std::mem::replace(&mut offset, *next)..*next];
            std::iter::once(before).chain(pages.runs())
        });
        let cut = spliced.chain([&self.bytes[last..]]).map_while(move |piece| {
            let start = position;
            position += piece.len();
            let within = |place: usize| place.clamp(start, position) - start;
            (start < range.end).then(|| &piece[within(range.start)..within(range.end)])
        });
        cut.filter(|piece| !piece.is_empty())
    }

    /// What is left after `sent` bytes, and how much of that has been sent too: a value's pages can
    /// only be kept whole.
    pub fn rest_after(&self, sent: usize) -> (Self, usize) {
        let (mut list, mut dropped) = (&self.splices.list[..], 0);
        while let [(offset, pages), later @ ..] = list
            && dropped + offset + pages.len() <= sent
        {
            (list, dropped) = (later, dropped + pages.len());
        }
        let start = (sent - dropped).min(list.first().map_or(usize::MAX, |(offset, _)| *offset));
        let mut rest = Self { bytes: self.bytes[start..].to_vec(), ..Self::default() };
        list.iter().for_each(|(offset, pages)| rest.splices.push(offset - start, pages.clone()));
        (rest, sent - dropped - start)
    }
}

#[cfg(test)]
mod tests {
    use memglass_store::{Config, Store};

    use super::*;

    #[test]
    fn replies_can_be_cut_anywhere() {
        let store = Store::new(Config::default(), crate::clock::Clock::new().now()).unwrap();
        let (mut replies, mut wire) = (Replies::default(), Vec::new());
        for (before, pages) in [(0, 1), (30, 2), (0, 1), (5000, 3)] {
            let sent: Vec<u8> = (0..before + (pages << 14)).map(|n| (n % 251) as u8).collect();
            let mut upload = store.upload(pages << 14);
            upload.extend(&sent[before..]).unwrap();
            replies.bytes.extend(&sent[..before]);
            replies.splices.push(replies.bytes.len(), upload.into_pages());
            wire.extend(sent);
        }
        replies.bytes.extend(b"END\r\n");
        wire.extend(b"END\r\n");

        let joined = |replies: &Replies, range| replies.pieces(range).collect::<Vec<_>>().concat();
        let edges = [16_383, 16_384, 16_385, 16_414, 49_182, wire.len() - 5, wire.len()];
        for cut in (0..wire.len()).step_by(997).chain(edges) {
            assert!(joined(&replies, 0..cut) == wire[..cut], "before {cut}");
            let (rest, start) = replies.rest_after(cut);
            assert!(joined(&rest, start..rest.len()) == wire[cut..], "after {cut}");
            assert!(start < 3 << 14, "it keeps more than the value that is being sent");
        }
    }
}

//! Enough about a key to compare it with another node's copy, in a bounded time.

use memglass_engine::{Key, Now};
use memglass_journal::{Reason, WriterId};

use crate::shards::Shards;

/// What a key has. Times are monotonic milliseconds.
pub enum Peeked {
    /// A live item.
    Present {
        /// Who wrote it.
        writer: WriterId,
        /// When.
        written_ms: u64,
        /// The start of the second in which it was last read, unless it never was.
        read_ms: Option<u64>,
        /// The value's length.
        size: usize,
        /// The same for equal values, on any node.
        checksum: u32,
        /// The CAS token.
        cas: u64,
    },
    /// None.
    Absent {
        /// Why not.
        reason: Reason,
        /// The start of the second in which its last item left, or else the start of the store.
        since_ms: u64,
    },
}

impl Peeked {
    /// A key that was never stored.
    pub const UNKNOWN: Self = Self::Absent { reason: Reason::Unknown, since_ms: Now::START_MS };
}

pub fn peek(shards: &Shards, key: Key, now: Now) -> Peeked {
    let (mut peeked, value) = shards.with(shards.number_of(&key), now, |shard| {
        let Some(item) = shard.find_live(key, now).map(|head| shard.table().item(head)) else {
            let departure = shard.table().departures().get(key.hash(), now);
            let absent = |(reason, since_ms)| Peeked::Absent { reason, since_ms };
            return (departure.map_or(Peeked::UNKNOWN, absent), None);
        };
        let header = item.header();
        let present = Peeked::Present {
            writer: header.writer(),
            written_ms: header.written_ms(),
            read_ms: item.was_fetched().then(|| u64::from(header.accessed_seconds()) * 1000),
            size: item.value_len(),
            checksum: 0,
            cas: shard.tokens().of(item),
        };
        (present, Some(item.detach()))
    });
    // With no lock held, since it takes as long as the value is.
    if let (Peeked::Present { checksum, .. }, Some(value)) = (&mut peeked, value) {
        *checksum = value.checksum();
    }
    peeked
}

//! A whole connection against the store: no panic, and the same replies whether the input comes
//! at once or in pieces, to a session that has little room and keeps yielding. Nor may it make
//! the background work of a full cache panic, with evictions or without.

use fastrand::Rng;
use memglass_protocol::BINARY_MAGIC;
use memglass_server::{OfflineServer, Settings};
use memglass_store::{Config, Now};

/// Commands whose replies depend on real time, on counts of turns, or on being pipelined.
const UNREPEATABLE: [&[u8]; 8] =
    [b"sample", b"peek", b"stats", b"top", b"explain", b"dump", b"watch", b"tail"];
const START: Now = Now { ms: Now::START_MS + 1_000_000, unix_us: 1_800_000_000_000_000 };
const BINARY_STAT: &[u8] = &[BINARY_MAGIC, 0x10];

pub fn connection(input: &[u8]) {
    let mut random = Rng::with_seed(input.len() as u64);
    let at_once = converse(input, 512, 256 << 10, || input.len());
    let in_pieces = converse(input, 2, 4 << 10, || random.usize(1..40));

    let mentions = |word: &[u8]| input.windows(word.len()).any(|window| window == word);
    if !(UNREPEATABLE.into_iter().any(mentions) || mentions(BINARY_STAT)) {
        assert_eq!(at_once.escape_ascii().to_string(), in_pieces.escape_ascii().to_string());
    }
    // Filling a cache takes far longer than the rest.
    if input.len().is_multiple_of(8) {
        send_to_full_cache(input, random.u8(..4) == 0);
    }
}

fn send_to_full_cache(input: &[u8], evictions: bool) {
    let store = Config {
        memory_bytes: 2 << 20,
        threads: 1,
        evictions,
        hash_seed: Some(1),
        ..Config::default()
    };
    let server = OfflineServer::new(Settings::for_tests(store), &[]).unwrap();
    let (mut filler, mut client) = (server.connect("filler"), server.connect("client"));
    let (mut now, replies) = (START, &mut Vec::new());
    // Ever smaller values, until there is room for none.
    for (number, size) in [100_000, 4000, 100].into_iter().flat_map(|size| [size; 24]).enumerate() {
        filler.send(&set(&format!("f{number}"), size), now, replies);
    }
    for piece in input.chunks(input.len() / 3 + 1) {
        client.send(piece, now, replies);
        now = Now { ms: now.ms + 2000, unix_us: now.unix_us + 2_000_000 };
        // It empties the smaller caches of the simulation.
        filler.send(&set("large", 900_000), now, replies);
        server.catch_up(now);
    }
}

fn set(key: &str, size: usize) -> Vec<u8> {
    [format!("set {key} 0 0 {size}\r\n").as_bytes(), &vec![b'7'; size], b"\r\n"].concat()
}

fn converse(
    mut input: &[u8],
    requests_per_turn: usize,
    room: usize,
    mut piece: impl FnMut() -> usize,
) -> Vec<u8> {
    let store = Config {
        memory_bytes: 2 << 20,
        max_item_bytes: 32 << 10,
        threads: 1,
        value_bytes: 16,
        track_sizes: true,
        hash_seed: Some(1),
        ..Config::default()
    };
    let server =
        OfflineServer::new(Settings { requests_per_turn, ..Settings::for_tests(store) }, &[])
            .unwrap();
    let (mut client, mut replies) = (server.connect("client"), Vec::new());
    // A chained value that outgrows a small room, and another writer's, for the findings.
    server.connect("other").send(&set("j", 20_000), START, &mut replies);
    client.room = room;
    while !input.is_empty() {
        let arrived = input.split_off(..piece().min(input.len())).unwrap();
        client.send(arrived, START, &mut replies);
    }
    replies
}

#[cfg(test)]
mod tests {
    use crate::generate;

    #[test]
    fn text_and_meta() {
        (0..1500).for_each(|seed| super::connection(&generate::text(seed)));
    }

    #[test]
    fn binary() {
        (0..700).for_each(|seed| super::connection(&generate::binary(seed)));
    }
}

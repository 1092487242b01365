//! Seeded input that is mostly well formed, so that it gets past the first error.

use fastrand::Rng;
use memglass_protocol::BINARY_MAGIC;

/// `_` stands for any word of the dictionary.
const LINES: [&str; 19] = [
    "get k j _ j",
    "get _",
    "gets k",
    "gat 30 j _ k",
    "set k _ _ 2 _\r\n12",
    "set _ 0 _ 2\r\n12",
    "add _ 0 0 2\r\n12",
    "append j 0 0 1\r\nx",
    "cas k 0 0 1 _\r\n5",
    "set k 0 0 2000\r\n",
    "ms k 2 _ _\r\n34",
    "mg k v _ _",
    "mg j v _",
    "mg _ N30 _",
    "ma k _ _",
    "md k _",
    "_ k _",
    "_ _ _ _ _",
    "_",
];

pub fn text(seed: u64) -> Vec<u8> {
    let words: Vec<_> =
        include_str!("../words.dict").lines().skip(1).map(|line| line.trim_matches('"')).collect();
    let (mut random, mut input) = (Rng::with_seed(seed), Vec::new());
    for _ in 0..20 {
        let line = random.choice(LINES).unwrap();
        for byte in line.bytes().chain(*b"\r\n") {
            match byte {
                b'_' => input.extend(random.choice(&words).unwrap().bytes()),
                _ => input.push(byte),
            }
        }
        if line.ends_with('\n') {
            input.splice(input.len() - 2..input.len() - 2, [b'v'; 2000]);
        }
    }
    damaged(input, random)
}

pub fn binary(seed: u64) -> Vec<u8> {
    let (mut random, mut input) = (Rng::with_seed(seed), Vec::new());
    for _ in 0..20 {
        let opcode = random.u8(..0x26);
        let (extras, key, value) = match opcode {
            0x01..=0x03 | 0x11..=0x13 => (8, 1, random.usize(..1500)),
            0x05 | 0x06 | 0x15 | 0x16 => (20, 1, 0),
            0x0e | 0x0f | 0x19 | 0x1a | 0x21 | 0x22 => (0, 1, random.usize(..9)),
            0x1c..=0x1e | 0x23 | 0x24 => (4, 1, 0),
            0x07 | 0x17 => continue,
            0x08 | 0x0a | 0x0b | 0x10 | 0x18 | 0x20 => (0, 0, 0),
            _ => (0, 1, 0),
        };
        input.extend([BINARY_MAGIC, opcode, 0, key as u8, extras as u8, 0, 0, 0]);
        input.extend(((extras + key + value) as u32).to_be_bytes());
        input.extend(random.u32(..).to_be_bytes());
        input.extend(u64::from(random.u8(..8) == 0).to_be_bytes());
        input.extend((0..extras).map(|_| random.u8(..5) / 4));
        input.extend((0..key).map(|_| random.u8(b'j'..=b'k')));
        input.extend((0..value).map(|_| random.u8(b'0'..=b'9')));
    }
    damaged(input, random)
}

fn damaged(mut input: Vec<u8>, mut random: Rng) -> Vec<u8> {
    for _ in 0..random.u8(..3) {
        let position = random.usize(..input.len());
        input[position] = random.u8(..);
    }
    input
}

//! No value runs as a command, whatever mistakes its client made in the line before it.

use memglass_protocol::BINARY_MAGIC;
use memglass_server::{OfflineServer, Settings};
use memglass_store::{Config, Now};

const LOGIN: &str = "set login 0 0 9\r\nuser word\r\n";
const MAX_ITEM_BYTES: usize = 1024;

const COMMANDS: [&str; 13] = [
    "set",
    "add",
    "replace",
    "append",
    "prepend",
    "cas",
    "ms",
    "ms",
    "SET",
    " set",
    "\tset",
    "set\tk",
    "\u{feff}set",
];
/// A space in a key moves the words along, so that another number stands where the length should.
const KEY_WORDS: [&str; 8] = ["k", "k", "user", "", "0", "2", "60", "a2V5"];
const TOKENS: [&str; 3] = ["2", "60", "123456"];
const NUMBERS: [&str; 6] = ["0", "0", "2", "60", "x", "-1"];
const META_FLAGS: [&str; 9] = ["T60", "q", "b", "ME", "MX", "Tx", "!", "z", "noreply"];

/// The input makes the choices, a byte for each, and its rest is the start of the value.
pub fn values(input: &[u8]) {
    let mut choices = Choices(input);
    let (guarded, binary, piece) = (choices.one_in(4), choices.one_in(8), 1 + choices.below(200));
    let request = if binary { packet(choices) } else { storage_request(choices) };

    let store = Config {
        memory_bytes: 2 << 20,
        max_item_bytes: MAX_ITEM_BYTES,
        threads: 1,
        ..Config::default()
    };
    let users = Vec::from_iter(guarded.then(|| ("user".into(), "word".into())));
    let server = OfflineServer::new(Settings::for_tests(store), &users).unwrap();
    let now = Now { ms: Now::START_MS, unix_us: 1_800_000_000_000_000 };
    let (mut client, mut replies) = (server.connect("client"), Vec::new());
    request.chunks(piece).for_each(|bytes| client.send(bytes, now, &mut replies));

    let ran = replies.windows(6).any(|reply| reply == memglass_protocol::VERSION.as_bytes());
    assert!(!ran, "{} got {}", request.escape_ascii(), replies.escape_ascii());
}

struct Choices<'a>(&'a [u8]);

impl Choices<'_> {
    fn below(&mut self, count: usize) -> usize {
        self.0.split_off_first().map_or(0, |&byte| usize::from(byte) % count)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 1
    }

    fn pick(&mut self, words: &[&'static str]) -> &'static str {
        words[self.below(words.len())]
    }
}

fn storage_request(mut choices: Choices) -> Vec<u8> {
    let command = choices.pick(&COMMANDS);
    let mut before: Vec<_> = (0..=choices.below(4)).map(|_| choices.pick(&KEY_WORDS)).collect();
    let mut after = Vec::new();
    if command == "ms" {
        after.extend((0..choices.below(4)).map(|_| choices.pick(&META_FLAGS)));
    } else {
        before.extend([choices.pick(&NUMBERS), choices.pick(&NUMBERS)]);
        after.extend((command == "cas").then(|| choices.pick(&TOKENS)));
        after.extend(choices.one_in(3).then_some("noreply"));
    }
    // A line ending at each place where one of the other numbers would have the value end.
    let mut value = format!("\r\n\r\n{:56}\r\n", "").into_bytes();
    value.resize(value.len() + usize::from(choices.one_in(5)) * MAX_ITEM_BYTES, b'v');
    let mistake = choices.below(12);
    value.extend(choices.0.iter().filter(|byte| !byte.is_ascii_whitespace()));
    let commands = format!("\r\n{LOGIN}version\r\nversion");
    value.extend(commands.bytes());

    // With a mistake in the length as well as a space in the key, a line can be a correct one.
    let has_one_word_key = before.len() == if command == "ms" { 1 } else { 3 };
    let length = match mistake {
        _ if !has_one_word_key || before[0].is_empty() => value.len().to_string(),
        1 => (value.len() - commands.len() + 3).to_string(),
        2 => "x".into(),
        3 => "-1".into(),
        4 => (value.len() + (1 << 31)).to_string(),
        _ => value.len().to_string(),
    };
    let line = format!("{command} {} {length} {}\r\n", before.join(" "), after.join(" "));
    [line.as_bytes(), &value, b"\r\n"].concat()
}

/// A binary request of any opcode and shape, whose value is Version requests.
fn packet(mut choices: Choices) -> Vec<u8> {
    const VERSION: u8 = 0x0b;
    let header = |opcode: u8, extras: usize, key: usize, value: usize| {
        let [key_high, key_low] = (key as u16).to_be_bytes();
        let body = ((extras + key + value) as u32).to_be_bytes();
        [&[BINARY_MAGIC, opcode, key_high, key_low, extras as u8, 0, 0, 0], &body[..], &[0; 12]]
            .concat()
    };
    let opcode = choices.below(0x28) as u8;
    let (extras, key) = ([0, 8, 4][choices.below(3)], [1, 0, 251][choices.below(3)]);
    let value = header(VERSION, 0, 0, 0).repeat(1 + choices.below(80));
    [header(opcode, extras, key, value.len()), vec![0; extras], vec![b'k'; key], value].concat()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    #[test]
    fn no_value_runs_as_a_command() {
        for seed in 0..5000 {
            let mut input = [0; 24];
            Rng::with_seed(seed).fill(&mut input);
            super::values(&input);
        }
    }
}

//! Keys made from templates, such as `product:{slug}:html`.

use fastrand::Rng;

const WORDS: [&str; 24] = [
    "red", "blue", "green", "oak", "steel", "wool", "small", "large", "chair", "table", "lamp",
    "rug", "shelf", "desk", "sofa", "clock", "round", "soft", "tall", "plain", "retro", "garden",
    "office", "kids",
];
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz";
const HEX: &str = "0123456789abcdef";
const BASE36: &str = "abcdefghijklmnopqrstuvwxyz0123456789";
const BASE62: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

/// `count` keys, from each of `templates` in turn.
pub fn generate(templates: &[impl AsRef<str>], count: usize, random: &mut Rng) -> Vec<String> {
    templates.iter().cycle().take(count).map(|it| fill(it.as_ref(), random)).collect()
}

pub fn fill(template: &str, random: &mut Rng) -> String {
    let parts = template.split(['{', '}']).enumerate();
    parts.map(|(at, part)| if at % 2 == 0 { part.into() } else { field(part, random) }).collect()
}

fn field(name: &str, random: &mut Rng) -> String {
    match name {
        "n" => random.u32(1..1_000_000).to_string(),
        "word" => WORDS[random.usize(..WORDS.len())].into(),
        "name" => text(LETTERS, random.usize(4..12), random),
        "slug" => several("{word}", 2..5, "-", random),
        "title" => several("{word}", 2..5, "_", random),
        "joined" => several("{word}", 2..4, "", random),
        "path" => several("{name}", 1..6, "/", random),
        "x32" => format!("{:x}", random.u32(..)),
        "x64" => format!("{:x}", random.u64(..)),
        "xtime" => format!("{:x}", 1_900_000_000_000 + random.u64(..100_000_000)),
        "hex4" => text(HEX, 4, random),
        "md5" => text(HEX, 32, random),
        "sha1" => text(HEX, 40, random),
        "uuid" => fill("{hex4}{hex4}-{hex4}-{hex4}-{hex4}-{hex4}{hex4}{hex4}", random),
        "token" => text(BASE36, 32, random),
        "laravel" => text(BASE62, 40, random),
        "heading" => {
            let joint = ["_", ",_", "._", "'s_", "_&_", "%3A_", "/", "_%C3%A9"][random.usize(..8)];
            several("{word}", 1..4, joint, random)
        }
        "short" => text(BASE62, 7, random),
        "base64url" => text(&format!("{BASE62}-_"), 22, random),
        "dd" => format!("{:02}", random.u8(1..29)),
        "email" => {
            let mailbox = ["{name}", "{word}.{name}", "{word}_{word}{n}"][random.usize(..3)];
            let domain = ["example.org", "mail.example.com"][random.usize(..2)];
            fill(&format!("{mailbox}@{domain}"), random)
        }
        _ => panic!("no field is called {name}"),
    }
}

fn text(alphabet: &str, length: usize, random: &mut Rng) -> String {
    (0..length).map(|_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())])).collect()
}

fn several(part: &str, count: std::ops::Range<usize>, joiner: &str, random: &mut Rng) -> String {
    (0..random.usize(count)).map(|_| fill(part, random)).collect::<Vec<_>>().join(joiner)
}

//! A key family of a soak, with a ledger of what each of its keys should hold.

use std::fmt;
use std::io::Write;

use fastrand::Rng;

use crate::client::{Batch, Item, MAX_FAMILY_BYTES, Value};
use crate::table::grouped;

const TEXT_BYTES: usize = 8_000_000;
/// A family's values are from its least size to four times that.
const LEAST_SIZES: [usize; 8] = [8, 40, 150, 400, 1_500, 6_000, 30_000, 150_000];
const MAX_KEYS: usize = 2_000_000;

/// Long texts that compress to different degrees. A value is a piece of one.
pub struct Texts(Vec<(&'static str, &'static [u8])>);

impl Texts {
    pub fn generate(rng: &mut Rng) -> Self {
        let mut text = |noise_bytes| &*records(noise_bytes, rng).leak();
        // Texts of one kind have different words, so a dictionary for one is no use for the next.
        let kinds = [("JSON", 0), ("JSON", 0), ("JSON", 0), ("mixed", 200), ("random", TEXT_BYTES)];
        Self(kinds.map(|(kind, noise_bytes)| (kind, text(noise_bytes))).into())
    }
}

/// JSON objects with the same fields, and random bytes between them.
fn records(noise_bytes: usize, rng: &mut Rng) -> Vec<u8> {
    let words: Vec<_> = (0..60).map(|_| word(rng.usize(4..12), rng)).collect();
    let mut text = Vec::new();
    while text.len() < TEXT_BYTES {
        text.extend((0..noise_bytes).map(|_| rng.u8(..)));
        write!(text, r#"{{"id":{}"#, rng.u32(..)).expect("a vector takes any write");
        for field in &words[..12] {
            let word = &words[rng.usize(..words.len())];
            text.extend([",\"", field, "\":\"", word, "\""].concat().bytes());
        }
        text.push(b'}');
    }
    text
}

fn word(length: usize, rng: &mut Rng) -> String {
    (0..length).map(|_| rng.lowercase()).collect()
}

pub struct Family {
    name: String,
    kind: &'static str,
    text: &'static [u8],
    least_bytes: usize,
    /// Each key's value and appends, unless it was deleted or never written.
    ledger: Vec<Option<(&'static [u8], u32)>>,
}

impl Family {
    /// A family whose values would take about twice the cache's memory.
    pub fn draw(texts: &Texts, memory_mib: u32, rng: &mut Rng) -> Self {
        let (kind, text) = texts.0[rng.usize(..texts.0.len())];
        let least_bytes = LEAST_SIZES[rng.usize(..LEAST_SIZES.len())];
        let keys = (((memory_mib as usize) << 20) / (least_bytes + 30)).clamp(1, MAX_KEYS);
        Self {
            name: word(MAX_FAMILY_BYTES, rng),
            kind,
            text,
            least_bytes,
            ledger: vec![None; keys],
        }
    }

    /// Returns whether the request is a read that could hit. The ledger cannot follow an append that
    /// is refused, so those need `may_append`.
    pub fn add_request(&mut self, batch: &mut Batch, may_append: bool, rng: &mut Rng) -> bool {
        // Some keys are far more popular than others.
        let id = (rng.f64().powi(3) * self.ledger.len() as f64) as u32;
        let item = |(bytes, appends)| Item {
            appends,
            ..Item::in_family(&self.name, id, Value::Given(bytes))
        };
        let entry = &mut self.ledger[id as usize];
        match (rng.u8(..100), *entry) {
            (0..60, Some(held)) => {
                batch.get([item(held)]);
                return true;
            }
            (0..10, None) => batch.get_absent(item((&[], 0))),
            (60..65, Some(held @ (bytes, appends @ ..1000))) if may_append => {
                batch.append(item(held), true);
                *entry = Some((bytes, appends + 1));
            }
            (65..70, Some(held)) => {
                batch.delete(item(held));
                *entry = None;
            }
            _ => {
                let length = rng.usize(self.least_bytes..=4 * self.least_bytes);
                let bytes = &self.text[rng.usize(..self.text.len() - length)..][..length];
                batch.set(item(*entry.insert((bytes, 0))));
            }
        }
        false
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [least, most] = [1.0, 4.0].map(|times| grouped(times * self.least_bytes as f64));
        write!(f, "{}, {least}-{most} B", self.kind)
    }
}

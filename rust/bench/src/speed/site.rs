//! A web site's traffic: each connection reads a page's keys, and stores those that missed.

use fastrand::Rng;

use crate::client::Part::{Digest, Id, Text};
use crate::client::{Batch, Item, Key, Shape, Value};
use crate::records::Records;
use crate::sizes::{fraction, log_uniform};
use crate::zipf::Zipf;

const PAGES_PER_DELETE: u32 = 16;
const MINUTE: u32 = 60;
const HOUR: u32 = 60 * MINUTE;

/// From Django, Rails and WordPress.
static SHAPES: [Shape; 6] = [
    Shape { parts: &[Text(":1:user:"), Id], flags: 1, ttl_seconds: 5 * MINUTE },
    Shape {
        parts: &[Text(":1:views.decorators.cache.cache_page..GET."), Digest, Text("."), Digest],
        flags: 1,
        ttl_seconds: 10 * MINUTE,
    },
    Shape {
        parts: &[Text(":1:django.contrib.sessions.cached_db"), Digest],
        flags: 1,
        ttl_seconds: 14 * 24 * HOUR,
    },
    Shape {
        parts: &[Text("views/products/_product:"), Digest, Text("/products/"), Id],
        flags: 0,
        ttl_seconds: 12 * HOUR,
    },
    Shape { parts: &[Text("wp_:posts:"), Id], flags: 4, ttl_seconds: 0 },
    Shape { parts: &[Text("wp_:post_meta:"), Id], flags: 4, ttl_seconds: HOUR },
];

pub struct Site {
    popularity: Zipf,
    /// Without any, values are random.
    records: Vec<&'static [u8]>,
}

impl Site {
    pub fn new(keys: u32, files: &[Records]) -> Self {
        let records = files.iter().flat_map(Records::all).copied().collect();
        Self { popularity: Zipf::new(keys, 0.9), records }
    }

    /// Adds the next step of a connection whose last batch did not find `missed`. Returns how many
    /// keys that reads.
    pub fn step(
        &self,
        batch: &mut Batch,
        missed: &[Item],
        page_keys: usize,
        rng: &mut Rng,
    ) -> usize {
        if !missed.is_empty() {
            missed.iter().for_each(|&item| batch.set(item));
            return 0;
        }
        if rng.u32(..PAGES_PER_DELETE) == 0 {
            batch.delete(self.draw(rng));
        }
        batch.get((0..page_keys).map(|_| self.draw(rng)));
        page_keys
    }

    fn draw(&self, rng: &mut Rng) -> Item {
        let id = self.popularity.draw(rng) + 100;
        let value = match self.records.len() {
            0 => Value::Random(log_uniform(50, 2_000)(id)),
            count => Value::Given(self.records[(fraction(id) * count as f64) as usize]),
        };
        Item { id, key: Key::Shaped(&SHAPES[id as usize % SHAPES.len()], id), value, appends: 0 }
    }
}

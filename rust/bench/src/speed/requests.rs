//! The requests of a workload, drawn at random.

use fastrand::Rng;

use super::workload::{Traffic, Workload};
use crate::client::{Batch, Item, Value};
use crate::records::{self, Records};
use crate::zipf::Zipf;

/// How many of the items that appends or increments have changed are read back.
const CHECKED_KEYS: u32 = 32;

pub struct Requests<'a> {
    workload: Workload,
    records: &'a [Records],
    popularity: Zipf,
    rng: Rng,
    /// The appends or increments that each of the first keys has had.
    changes: Vec<u32>,
    pub keys_read: usize,
    pub keys_written: usize,
}

impl<'a> Requests<'a> {
    pub fn new(workload: Workload, records: &'a [Records]) -> Self {
        let ranked = if workload.traffic == Traffic::LookAside { workload.keys } else { 0 };
        Self {
            workload,
            records,
            popularity: Zipf::new(ranked, 0.9),
            rng: Rng::with_seed(1),
            changes: vec![0; CHECKED_KEYS.min(workload.keys) as usize],
            keys_read: 0,
            keys_written: 0,
        }
    }

    /// An item as it is first stored.
    pub fn item(&self, id: u32) -> Item {
        match self.workload.traffic {
            Traffic::LookAside => records::interleaved(self.records, id),
            Traffic::Increments => Item { value: Value::Given(b"0"), ..Item::new(id, 0) },
            Traffic::GetsAndSets { .. } | Traffic::Appends | Traffic::Churn => {
                Item::new(id, self.workload.value_bytes)
            }
        }
    }

    /// Some items as they should be now, if the replies to their changes do not show that.
    pub fn changed_items(&self) -> Vec<Item> {
        let now = |(id, &changes): (u32, &u32)| match self.workload.traffic {
            Traffic::Appends => Some(Item { appends: changes, ..self.item(id) }),
            Traffic::Increments => Some(Item {
                value: Value::Given(changes.to_string().leak().as_bytes()),
                ..self.item(id)
            }),
            Traffic::GetsAndSets { .. } | Traffic::LookAside | Traffic::Churn => None,
        };
        (0..).zip(&self.changes).filter_map(now).collect()
    }

    /// Fills a pipeline. `missed` is what the connection's last one did not find.
    pub fn draw(&mut self, batch: &mut Batch, missed: &[Item]) {
        let Workload { traffic, pipeline, keys, value_bytes, .. } = self.workload;
        if traffic == Traffic::LookAside {
            // These are part of the cost of a read, and are not counted beside it.
            missed.iter().for_each(|&item| batch.set(item));
        }
        for _ in 0..pipeline {
            let is_set = |rng: &mut Rng, percent| rng.u32(..100) < percent;
            let any_item = |rng: &mut Rng| Item::new(rng.u32(..keys), value_bytes);
            match traffic {
                Traffic::GetsAndSets { set_percent, .. } if is_set(&mut self.rng, set_percent) => {
                    batch.set(any_item(&mut self.rng));
                    self.keys_written += 1;
                }
                Traffic::GetsAndSets { keys_per_get, .. } => {
                    batch.get((0..keys_per_get).map(|_| any_item(&mut self.rng)));
                    self.keys_read += keys_per_get;
                }
                Traffic::Churn => {
                    batch.get([any_item(&mut self.rng)]);
                    self.keys_read += 1;
                }
                Traffic::LookAside => {
                    // The most popular keys are the last to be stored beforehand.
                    let id = keys - 1 - self.popularity.draw(&mut self.rng);
                    batch.get([self.item(id)]);
                    self.keys_read += 1;
                }
                Traffic::Appends => batch.append(self.item_to_change(), false),
                Traffic::Increments => batch.incr(self.item_to_change()),
            }
        }
    }

    fn item_to_change(&mut self) -> Item {
        let id = self.rng.u32(..self.workload.keys);
        if let Some(changes) = self.changes.get_mut(id as usize) {
            *changes += 1;
        }
        self.keys_written += 1;
        self.item(id)
    }
}

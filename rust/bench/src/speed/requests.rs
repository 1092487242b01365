//! The requests of a workload, drawn at random.

use fastrand::Rng;

use super::site::Site;
use super::workload::{Traffic, Workload};
use crate::client::{Batch, Item, Value};
use crate::records::Records;

/// How many of the items that appends or increments have changed are read back.
const CHECKED_KEYS: u32 = 32;

pub struct Requests {
    workload: Workload,
    site: Option<Site>,
    rng: Rng,
    /// The appends or increments that each of the first keys has had.
    changes: Vec<u32>,
    pub keys_read: usize,
    pub keys_written: usize,
}

impl Requests {
    pub fn new(workload: Workload, records: &[Records]) -> Self {
        let records = if workload.has_real_values() { records } else { &[] };
        Self {
            workload,
            site: workload.is_site().then(|| Site::new(workload.keys, records)),
            rng: Rng::with_seed(1),
            changes: vec![0; CHECKED_KEYS.min(workload.keys) as usize],
            keys_read: 0,
            keys_written: 0,
        }
    }

    /// An item as it is first stored.
    pub fn item(&self, id: u32) -> Item {
        match self.workload.traffic {
            Traffic::Increments => Item { value: Value::Given(b"0"), ..Item::new(id, 0) },
            _ => Item::new(id, self.workload.value_bytes),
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
            Traffic::GetsAndSets { .. } | Traffic::Site { .. } | Traffic::Churn => None,
        };
        (0..).zip(&self.changes).filter_map(now).collect()
    }

    /// Has a site read so many keys at a time, and returns how many it did.
    pub fn set_page_keys(&mut self, keys: usize) -> usize {
        match &mut self.workload.traffic {
            Traffic::Site { page_keys, .. } => std::mem::replace(page_keys, keys),
            _ => keys,
        }
    }

    /// Fills a pipeline. `missed` is what the connection's last one did not find.
    pub fn draw(&mut self, batch: &mut Batch, missed: &[Item]) {
        let Workload { traffic, pipeline, keys, value_bytes, .. } = self.workload;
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
                // Its writes are part of the cost of a read, and are not counted beside it.
                Traffic::Site { page_keys, .. } => {
                    let site = self.site.as_ref().expect("made for this traffic");
                    self.keys_read += site.step(batch, missed, page_keys, &mut self.rng);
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

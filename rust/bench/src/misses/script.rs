//! What is replayed: requests for numbered keys, and the item that each number stands for.

use crate::client::Item;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    /// A get, followed by a set if it misses.
    Read(u32),
    Write(u32),
}

pub struct Script<'a> {
    pub name: String,
    pub memory_mib: u32,
    pub requests: Vec<Request>,
    pub item: Box<dyn Fn(u32) -> Item + 'a>,
}

impl Script<'_> {
    /// With random values, of the size that `value_bytes` gives each key.
    pub fn new(requests: Vec<Request>, value_bytes: impl Fn(u32) -> usize + 'static) -> Self {
        let item = Box::new(move |id| Item::new(id, value_bytes(id)));
        Self { name: String::new(), memory_mib: 64, requests, item }
    }
}

/// A fraction from 0 to 1 that a key always gets, and that says nothing of its popularity.
pub fn fraction(id: u32) -> f64 {
    fastrand::Rng::with_seed(id.into()).fork().f64()
}

/// Sizes of which as many lie between 100 and 200 as between 1,000 and 2,000.
pub fn log_uniform(least: usize, most: usize) -> impl Fn(u32) -> usize {
    move |id| (least as f64 * (most as f64 / least as f64).powf(fraction(id))) as usize
}

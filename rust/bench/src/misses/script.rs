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

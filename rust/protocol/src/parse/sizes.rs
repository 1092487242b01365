//! What the parsers must know about values.

/// The limit on a value, and how much of it is to be found in the input.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub max_item_bytes: usize,
    pub paged_bytes: usize,
}

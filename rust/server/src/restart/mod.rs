//! A live restart. The process forks and then runs the new program, so it keeps its id. Meanwhile
//! the child, which has the old memory, serves. Clients wait only at the two points marked `rest`.
//!
//! ```text
//! the process:  serve | rest, fork | exec, start ... | take over | serve, and warm from the child
//! the child:                       | serve ...       | rest      | hand over the items, exit
//! ```

mod channel;
mod predecessor;
mod successor;

pub use channel::HANDOVER_VERSION;
pub use predecessor::{Forked, fork};
pub use successor::take_over;

//! The short memory that races are seen by: what each connection has read, and what has been done
//! to each key since.

mod crowds;
mod reads;
mod stamp;
mod traces;

pub use crowds::Crowds;
pub use reads::{Found, Read, Reads};
pub use stamp::{Span, Stamp};
pub use traces::{Trace, Traces};

//! The standard library's locks without poisoning, a signal built on them, and stripes.
//!
//! A panic in any thread stops the whole server, so nothing is gained by poisoning. `parking_lot`
//! would do, but it keeps waiting threads in one table for the whole process. After a fork that
//! table names threads that are gone, and a server started in the child can hang on it.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod locks;
mod panic;
mod signal;
mod striped;
mod yielding;

pub use locks::{Condvar, Mutex, RwLock};
pub use panic::panic_message;
pub use signal::Signal;
pub use striped::Striped;
pub use yielding::YieldingMutex;

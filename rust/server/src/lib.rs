//! The server around the store: listeners, workers, connections, logins, TLS and statistics.
//!
//! `net` moves bytes and `session` gives them meaning. A session does no I/O, so tests and the
//! fuzzer drive one directly, through `OfflineServer`.

mod clock;
mod housekeeper;
mod lifetime;
mod log;
mod net;
mod offline;
mod server;
mod session;
mod settings;
mod shared;
mod stats;
mod users;

pub use log::Level;
pub use offline::{OfflineClient, OfflineServer};
pub use server::{Panic, Server};
pub use settings::{Protocol, Settings, SettingsError, TlsSettings};

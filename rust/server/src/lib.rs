//! The server around the store: listeners, workers, connections, logins, TLS and statistics.
//!
//! `net` moves bytes and `session` gives them meaning. A session does no I/O, so tests and the
//! fuzzer drive one directly, through `OfflineServer`.

#![warn(missing_docs)]

mod arrivals;
mod budget;
mod certificates;
mod clock;
mod counters;
mod failures;
mod feed;
mod flash;
mod housekeeper;
mod lifetime;
mod log;
mod memory_limit;
mod name_collector;
mod naming;
mod net;
mod offline;
mod optimizer;
mod peers;
mod reports;
pub mod restart;
mod scans;
mod server;
mod session;
mod settings;
mod shared;
mod source;
mod spare_buffers;
mod stats;
#[allow(unsafe_code)]
mod sys;
mod tasks;
mod users;
mod warming;
mod writers;

pub use feed::Feed;
pub use log::Level;
pub use offline::{OfflineClient, OfflineServer};
pub use server::{Panic, Server};
pub use settings::{LoginMode, Protocol, Settings, SettingsError, TlsSettings, WarmSettings};
pub use writers::WriterTable;

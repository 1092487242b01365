//! The cases of a sweep.

use std::fmt;

use crate::client::Protocol;
use crate::speed::workload::{CHURN, CROWD, INCR, SINGLE, Workload, appends, sets};
use crate::template::Transport;

/// Values of one size take about this much in all: more than a processor's cache.
const WORKING_SET_BYTES: usize = 96_000_000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    Text,
    Meta,
    Binary,
    Tls,
    Unix,
    Append,
    Incr,
    Churn,
    Connections,
}

pub struct Case {
    pub row: String,
    /// The size of its values, in a row that has several.
    pub column: Option<usize>,
    pub workload: Workload,
}

impl Part {
    /// Its cases, in lists that can each use the same servers and the same items.
    pub fn scenes(self, sizes: &[usize]) -> Vec<Vec<Case>> {
        let each_size = |name: &str, protocol, transport| {
            sizes.iter().map(|&bytes| reads_and_writes(name, protocol, transport, bytes)).collect()
        };
        let only =
            |row: &str, workload| vec![vec![Case { row: row.into(), column: None, workload }]];
        match self {
            Self::Text => each_size("text", Protocol::Text, Transport::Tcp),
            Self::Meta => each_size("meta", Protocol::Meta, Transport::Tcp),
            Self::Binary => each_size("binary", Protocol::Binary, Transport::Tcp),
            Self::Tls => each_size("TLS", Protocol::Text, Transport::Tls),
            Self::Unix => each_size("Unix socket", Protocol::Text, Transport::Unix),
            Self::Append => sizes.iter().map(|&bytes| vec![append(bytes)]).collect(),
            Self::Incr => only("incr", INCR),
            Self::Churn => only("connection churn", CHURN),
            Self::Connections => only("10,000 connections", Workload { keys: 50_000, ..CROWD }),
        }
    }
}

fn reads_and_writes(
    name: &str,
    protocol: Protocol,
    transport: Transport,
    value_bytes: usize,
) -> Vec<Case> {
    let workload = Workload {
        connections: if value_bytes < 1_000_000 { 16 } else { 4 },
        keys: (WORKING_SET_BYTES / value_bytes.max(1)).min(50_000) as u32,
        value_bytes,
        protocol,
        transport,
        ..SINGLE
    };
    let case = |(verb, set_percent)| Case {
        row: format!("{name} {verb}"),
        column: Some(value_bytes),
        workload: Workload { traffic: sets(set_percent), ..workload },
    };
    [("get", 0), ("set", 100)].map(case).into()
}

fn append(value_bytes: usize) -> Case {
    Case { row: "append".into(), column: Some(value_bytes), workload: appends("", value_bytes) }
}

pub fn size_label(bytes: usize) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{} KB", bytes as f64 / 1e3),
        1_000_000.. => format!("{} MB", bytes as f64 / 1e6),
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.column {
            Some(bytes) => write!(f, "{}, {}", self.row, size_label(bytes)),
            None => f.write_str(&self.row),
        }
    }
}

//! The speed workloads. But for a site's, all keys are stored beforehand, and drawn uniformly.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::client::Protocol;
use crate::records::{Records, Values};
use crate::template::{Needs, Transport};

#[derive(Clone, Copy, PartialEq)]
pub enum Traffic {
    GetsAndSets {
        set_percent: u32,
        keys_per_get: usize,
    },
    /// Gets by popularity in a full cache, and a set after each miss.
    Site {
        page_keys: usize,
        has_real_values: bool,
    },
    Appends,
    Increments,
    /// A new connection for each get.
    Churn,
}

pub const fn sets(set_percent: u32) -> Traffic {
    Traffic::GetsAndSets { set_percent, keys_per_get: 1 }
}

const fn gets_of(keys_per_get: usize) -> Traffic {
    Traffic::GetsAndSets { set_percent: 0, keys_per_get }
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub connections: usize,
    /// Requests that a connection sends before it waits for their replies.
    pub pipeline: usize,
    pub keys: u32,
    pub value_bytes: usize,
    pub traffic: Traffic,
    pub memory_mib: u32,
    pub protocol: Protocol,
    pub transport: Transport,
}

pub const SINGLE: Workload = Workload {
    name: "single",
    connections: 64,
    pipeline: 1,
    keys: 500_000,
    value_bytes: 100,
    traffic: sets(10),
    memory_mib: 1024,
    protocol: Protocol::Text,
    transport: Transport::Tcp,
};

pub const PIPELINED: Workload = Workload { name: "pipelined", pipeline: 16, ..SINGLE };
pub const INCR: Workload =
    Workload { name: "incr", keys: 50_000, traffic: Traffic::Increments, ..PIPELINED };
pub const CHURN: Workload =
    Workload { name: "churn", keys: 50_000, traffic: Traffic::Churn, ..SINGLE };
pub const CROWD: Workload =
    Workload { name: "single_10k_connections", connections: 10_000, ..SINGLE };

const fn sized(name: &'static str, connections: usize, keys: u32, value_bytes: usize) -> Workload {
    Workload { name, connections, keys, value_bytes, ..SINGLE }
}

/// With so many keys, a round adds only a fraction to the size of each value.
pub const fn appends(name: &'static str, value_bytes: usize) -> Workload {
    let keys = 128_000_000 / if value_bytes < 500 { 500 } else { value_bytes };
    Workload { traffic: Traffic::Appends, ..sized(name, 16, keys as u32, value_bytes) }
}

/// About what a key, a header and an index entry take.
const ITEM_OVERHEAD: usize = 60;
const DEFAULTS: &str = "site,site-pages,site-records,evicting";

#[derive(clap::Args)]
pub struct Selection {
    /// Workloads, separated by commas
    #[arg(long, short, value_delimiter = ',', default_value = DEFAULTS)]
    pub workloads: Vec<Workload>,
    #[command(flatten)]
    values: Values,
}

impl Selection {
    pub fn records(&self) -> Result<Vec<Records>> {
        let records = self.values.load()?;
        let are_needed = self.workloads.iter().any(Workload::has_real_values);
        ensure!(!are_needed || !records.is_empty(), "site-records needs --values");
        Ok(records)
    }
}

const fn site(name: &'static str, keys: u32, page_keys: usize, memory_mib: u32) -> Workload {
    let traffic = Traffic::Site { page_keys, has_real_values: false };
    Workload { name, keys, traffic, memory_mib, ..SINGLE }
}

const ALL: [Workload; 23] = [
    site("site", 4_000_000, 1, 64),
    site("site-pages", 4_000_000, 16, 256),
    Workload {
        traffic: Traffic::Site { page_keys: 16, has_real_values: true },
        ..site("site-records", 1_000_000, 16, 64)
    },
    SINGLE,
    PIPELINED,
    Workload { name: "pipelined-full", memory_mib: 64, ..PIPELINED },
    Workload { name: "multiget", traffic: gets_of(32), ..SINGLE },
    Workload {
        name: "evicting",
        keys: 1_000_000,
        value_bytes: 273,
        traffic: sets(50),
        memory_mib: 64,
        ..PIPELINED
    },
    Workload { traffic: gets_of(16), ..sized("fragments", 64, 50_000, 4_000) },
    Workload {
        traffic: Traffic::GetsAndSets { set_percent: 10, keys_per_get: 8 },
        ..sized("chunks", 16, 20_000, 20_000)
    },
    sized("large", 16, 2_000, 100_000),
    Workload { traffic: sets(100), ..sized("uploads", 32, 1_000, 500_000) },
    sized("huge", 8, 300, 1_400_000),
    appends("append_1k", 1_000),
    appends("append_20k", 20_000),
    appends("append_200k", 200_000),
    appends("append_900k", 900_000),
    appends("append_4m", 4_000_000),
    INCR,
    CHURN,
    Workload { name: "pipelined_5m_keys", keys: 5_000_000, memory_mib: 2048, ..PIPELINED },
    Workload { name: "pipelined_10k_connections", connections: 10_000, ..PIPELINED },
    CROWD,
];

impl Workload {
    /// If the values fit, a miss is an error: missing is cheaper than hitting.
    pub fn fits_in_memory(&self) -> bool {
        !self.is_site()
            && self.keys as usize * (self.value_bytes + ITEM_OVERHEAD) < self.memory_bytes()
    }

    pub fn is_site(&self) -> bool {
        matches!(self.traffic, Traffic::Site { .. })
    }

    pub fn has_real_values(&self) -> bool {
        matches!(self.traffic, Traffic::Site { has_real_values: true, .. })
    }

    pub fn memory_bytes(&self) -> usize {
        (self.memory_mib as usize) << 20
    }

    /// Whether canned replies can stand in for a cache's.
    pub fn has_floor(&self) -> bool {
        matches!(self.traffic, Traffic::GetsAndSets { .. } | Traffic::Churn)
    }

    pub fn needs(&self) -> Needs {
        let growth = if self.traffic == Traffic::Appends { 4 } else { 1 };
        let needs = Needs::memory(self.memory_mib).for_values_of(self.value_bytes * growth);
        Needs { connections: self.connections, transport: self.transport, ..needs }
    }
}

impl ValueEnum for Workload {
    fn value_variants<'a>() -> &'a [Self] {
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name))
    }
}

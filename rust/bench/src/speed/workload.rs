//! The speed workloads. Keys are drawn uniformly, and all are stored beforehand.

use clap::ValueEnum;
use clap::builder::PossibleValue;

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub connections: usize,
    /// Requests that a connection sends before it waits for their replies.
    pub pipeline: usize,
    pub keys: u32,
    pub value_bytes: usize,
    pub set_percent: u32,
    pub keys_per_get: usize,
    pub memory_mib: u32,
}

const SINGLE: Workload = Workload {
    name: "single",
    connections: 64,
    pipeline: 1,
    keys: 500_000,
    value_bytes: 100,
    set_percent: 10,
    keys_per_get: 1,
    memory_mib: 1024,
};

const PIPELINED: Workload = Workload { name: "pipelined", pipeline: 16, ..SINGLE };

const ALL: [Workload; 8] = [
    SINGLE,
    PIPELINED,
    Workload { name: "multiget", set_percent: 0, keys_per_get: 32, ..SINGLE },
    Workload {
        name: "evicting",
        keys: 1_000_000,
        value_bytes: 273,
        set_percent: 50,
        memory_mib: 64,
        ..PIPELINED
    },
    Workload { name: "large", connections: 16, keys: 2_000, value_bytes: 100_000, ..SINGLE },
    Workload { name: "pipelined_5m_keys", keys: 5_000_000, memory_mib: 2048, ..PIPELINED },
    Workload { name: "pipelined_10k_connections", connections: 10_000, ..PIPELINED },
    Workload { name: "single_10k_connections", connections: 10_000, ..SINGLE },
];

impl Workload {
    /// If the values fit, a miss is an error: missing is cheaper than hitting.
    pub fn fits_in_memory(&self) -> bool {
        self.keys as usize * self.value_bytes < (self.memory_mib as usize) << 20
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

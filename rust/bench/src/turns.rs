//! Two running servers that take short turns under one load. The machine's speed drifts from second
//! to second, so the ratio within a pair of turns is far steadier than either figure.

use std::time::Duration;

use anyhow::Result;

use crate::machine::cpu_time;
use crate::records::Records;
use crate::server::Server;
use crate::speed::workload::Workload;
use crate::speed::{Generator, Round};
use crate::spread::median;

/// Two crowds of more connections than this could need more descriptors than are allowed.
const CROWD: usize = 1000;

/// How two servers are to be compared.
#[derive(Clone, Copy)]
pub struct Schedule {
    /// Whether the keys must be stored first.
    pub fills: bool,
    pub warm_up: Duration,
    pub pairs: usize,
    pub turn: Duration,
}

/// One server's turn.
#[derive(Clone, Copy, Default)]
pub struct Turn {
    cpu_ns_per_key: f64,
    hit_ratio: f64,
}

/// Pairs of turns.
#[derive(Default)]
pub struct Turns(pub Vec<[Turn; 2]>);

impl Turns {
    pub fn take(
        servers: &[Server; 2],
        workload: Workload,
        records: &[Records],
        schedule: Schedule,
    ) -> Result<Self> {
        let mut generators = [None, None];
        let mut pairs = vec![[Turn::default(); 2]; schedule.pairs];
        for (number, turns) in pairs.iter_mut().enumerate() {
            let (mut put_off_ns, mut keys) = ([0.0; 2], [0.0; 2]);
            // Strictly in turn, so that each turn is followed by a rest.
            for side in 0..2 {
                let resting = servers[1 - side].pid();
                let round = servers[side].measure(|_| {
                    let mut generator = match generators[side].take() {
                        Some(generator) => generator,
                        None => {
                            let fills = schedule.fills && number == 0;
                            warmed_up(
                                &servers[side],
                                workload,
                                records,
                                Schedule { fills, ..schedule },
                            )?
                        }
                    };
                    let before = cpu_time(resting)?;
                    let round = generator.run(schedule.turn)?;
                    generators[side] = (workload.connections <= CROWD).then_some(generator);
                    // What a server puts off until after its turn is part of its cost.
                    put_off_ns[1 - side] = (cpu_time(resting)? - before).as_nanos() as f64;
                    Ok(round)
                })?;
                let Round { cpu_ns_per_key, hit_ratio, .. } = round;
                (turns[side], keys[side]) = (Turn { cpu_ns_per_key, hit_ratio }, round.keys);
            }
            (0..2).for_each(|side| turns[side].cpu_ns_per_key += put_off_ns[side] / keys[side]);
        }
        Ok(Self(pairs))
    }

    /// The median cost of the first server, or of the second.
    pub fn cost(&self, side: usize) -> f64 {
        median(self.0.iter().map(|turns| turns[side].cpu_ns_per_key).collect())
    }

    /// Not a number if nothing was read.
    pub fn hit_ratio(&self, side: usize) -> f64 {
        self.0.iter().map(|turns| turns[side].hit_ratio).sum::<f64>() / self.0.len() as f64
    }

    pub fn ratios(&self) -> Vec<f64> {
        self.0.iter().map(|[first, second]| second.cpu_ns_per_key / first.cpu_ns_per_key).collect()
    }

    /// How many times less CPU the first server took.
    pub fn ratio(&self) -> f64 {
        median(self.ratios())
    }
}

fn warmed_up<'a>(
    server: &'a Server,
    workload: Workload,
    records: &[Records],
    schedule: Schedule,
) -> Result<Generator<'a>> {
    let mut generator = Generator::connect(server, workload, records)?;
    if schedule.fills {
        generator.fill()?;
    }
    generator.run(schedule.warm_up)?;
    Ok(generator)
}

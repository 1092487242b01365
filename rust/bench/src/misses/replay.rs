//! Playing a script to a server, as an application with a look-aside cache would.

use std::collections::HashSet;

use anyhow::Result;

use super::script::{Request, Script};
use crate::server::Server;

const BATCH_REQUESTS: usize = 50;

#[derive(Default)]
pub struct Counts {
    pub reads: usize,
    pub misses: usize,
    /// Misses of a key that had already missed in the same batch.
    pub repeated_misses: usize,
    pub bytes_read: usize,
    pub bytes_missed: usize,
    pub refused: usize,
}

pub fn replay(server: &Server, script: &Script) -> Result<Counts> {
    let (mut connection, mut counts) = (server.connect()?, Counts::default());
    for requests in script.requests.chunks(BATCH_REQUESTS) {
        let answered = connection.exchange(|batch| {
            for &request in requests {
                match request {
                    Request::Read(id) => {
                        let item = (script.item)(id);
                        counts.reads += 1;
                        counts.bytes_read += item.value_bytes();
                        batch.get([item]);
                    }
                    Request::Write(id) => batch.set((script.item)(id)),
                }
            }
        })?;
        counts.refused += answered.refused();
        // An application would have stored a key after its first miss, so a repeat within the
        // batch is not another one.
        let (mut missed, mut seen) = (answered.missed().to_vec(), HashSet::new());
        missed.retain(|item| seen.insert(item.key));
        counts.misses += missed.len();
        counts.repeated_misses += answered.missed().len() - missed.len();
        counts.bytes_missed += missed.iter().map(|item| item.value_bytes()).sum::<usize>();
        let fills = connection.exchange(|batch| missed.iter().for_each(|&item| batch.set(item)))?;
        counts.refused += fills.refused();
    }
    Ok(counts)
}

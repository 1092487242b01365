//! A family's main writers, in a few bytes: the summary of Misra and Gries (1982).

use memglass_journal::WriterId;

const PLACES: usize = 4;

/// Counts of writes by writer. They are exact while there are at most 4 writers. Beyond that each
/// can be too low, by at most a fifth of all writes.
#[derive(Clone, Copy, Default)]
pub struct MainWriters {
    writers: [WriterId; PLACES],
    counts: [u64; PLACES],
}

impl MainWriters {
    /// Counts `writes` by one writer.
    #[inline]
    pub fn add(&mut self, writer: WriterId, mut writes: u64) {
        if let Some(place) = self.place_of(writer) {
            self.counts[place] += writes;
            return;
        }
        let weakest = (0..PLACES).min_by_key(|&place| self.counts[place]).unwrap_or(0);
        let cancelled = self.counts[weakest].min(writes);
        self.counts.iter_mut().for_each(|count| *count -= cancelled);
        writes -= cancelled;
        if writes > 0 {
            (self.writers[weakest], self.counts[weakest]) = (writer, writes);
        }
    }

    /// Takes back one write. False if none of this writer's is counted.
    pub fn remove_one(&mut self, writer: WriterId) -> bool {
        let place = self.place_of(writer).filter(|&place| self.counts[place] > 0);
        place.inspect(|&place| self.counts[place] -= 1).is_some()
    }

    #[inline]
    fn place_of(&self, writer: WriterId) -> Option<usize> {
        self.writers.iter().position(|&known| known == writer)
    }

    /// Each writer that has a count.
    pub fn iter(&self) -> impl Iterator<Item = (WriterId, u64)> {
        self.writers.into_iter().zip(self.counts).filter(|&(_, count)| count > 0)
    }
}

#[cfg(test)]
mod tests {
    use memglass_journal::Writers;

    use super::*;

    #[test]
    fn a_main_writer_stands_out_from_a_crowd() {
        let (names, mut writers) = (Writers::default(), MainWriters::default());
        let main = names.id(b"cron");
        for turn in 0..3000_u32 {
            writers.add(if turn % 3 == 2 { main } else { names.id(&(turn % 50).to_le_bytes()) }, 1);
        }
        let (first, count) = writers.iter().max_by_key(|&(_, count)| count).unwrap();
        assert_eq!(first, main);
        assert!((400..=1000).contains(&count), "{count}");
    }
}

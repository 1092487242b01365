//! Which regions are free, which is being filled, and which to empty next.

use memglass_engine::FlashHolding;

/// A region is emptied for the sake of its dead records once they are this part of it. So a value
/// is written at most about so many times before the file counts as full.
const GARBAGE_SHARE: u64 = 4;

/// One region, as `stats extstore` shows it.
#[derive(Clone, Copy, Default)]
pub struct RegionStats {
    pub capacity: u64,
    /// Regions are numbered as they are opened, from 1. A free one has 0.
    pub serial: u64,
    /// The records that it has been given, dead ones too.
    pub written: u64,
    /// A bit for each dictionary that they need.
    pub dictionaries: u8,
}

/// A region that is to be emptied.
#[derive(Clone, Copy)]
pub struct Victim {
    pub region: usize,
    /// Whether all that lives in it should be written again. Otherwise the file is full.
    pub keeps_all: bool,
    pub capacity: u64,
}

pub struct Space {
    pub regions: Vec<RegionStats>,
    /// The region that is being filled, and how far.
    pub open: Option<(usize, u64)>,
    pub last_serial: u64,
}

impl Space {
    pub fn new(capacities: impl Iterator<Item = u64>) -> Self {
        let regions = capacities.map(|capacity| RegionStats { capacity, ..RegionStats::default() });
        Self { regions: regions.collect(), open: None, last_serial: 0 }
    }

    pub fn free_regions(&self) -> usize {
        self.regions.iter().filter(|region| region.serial == 0).count()
    }

    /// Whether it is time to empty a region, so as to have it before it is needed.
    pub fn is_short(&self) -> bool {
        self.free_regions() < if self.regions.len() < 64 { 2 } else { 3 }
    }

    /// What the open region has room for.
    pub fn room(&self) -> u64 {
        self.open.map_or(0, |(region, filled)| self.regions[region].capacity - filled)
    }

    /// Goes on to a free region, unless that would leave fewer than `reserve`.
    pub fn open_next(&mut self, reserve: usize) -> Option<usize> {
        let count = self.regions.len();
        let first = self.open.map_or(0, |(region, _)| region + 1);
        let mut free = (first..first + count).map(|it| it % count);
        let region = free.find(|&it| self.regions[it].serial == 0)?;
        (self.free_regions() > reserve).then(|| {
            self.last_serial += 1;
            (self.regions[region].serial, self.open) = (self.last_serial, Some((region, 0)));
            region
        })
    }

    /// So many bytes have been written to the open region. What is no record is padding.
    pub fn advance(&mut self, bytes: u64, record_bytes: u64, dictionaries: u8) {
        if let Some((region, filled)) = &mut self.open {
            *filled += bytes;
            self.regions[*region].written += record_bytes;
            self.regions[*region].dictionaries |= dictionaries;
        }
    }

    /// After a failed write, the next had better go elsewhere.
    pub fn give_up_open_region(&mut self) {
        if let Some((region, filled)) = &mut self.open {
            *filled = self.regions[*region].capacity;
        }
    }

    /// Frees the regions in which nothing lives, and returns their number.
    pub fn free_the_empty(&mut self, live: &[FlashHolding]) -> usize {
        let empty: Vec<_> = self.closed().filter(|&region| live[region].items == 0).collect();
        for &region in &empty {
            let capacity = self.regions[region].capacity;
            self.regions[region] = RegionStats { capacity, ..RegionStats::default() };
        }
        empty.len()
    }

    /// The region with the most dead records if it has enough of them, and otherwise the oldest.
    pub fn victim(&self, live: &[FlashHolding]) -> Option<Victim> {
        let garbage = |it: usize| self.regions[it].written.saturating_sub(live[it].bytes);
        let sparse =
            self.closed().filter(|&it| garbage(it) * GARBAGE_SHARE >= self.regions[it].written);
        let sparsest = sparse.max_by_key(|&region| garbage(region));
        let region = sparsest.or(self.closed().min_by_key(|&it| self.regions[it].serial))?;
        let capacity = self.regions[region].capacity;
        Some(Victim { region, keeps_all: sparsest.is_some(), capacity })
    }

    /// A bit for each dictionary that some region needs.
    pub fn dictionaries(&self) -> u8 {
        self.regions.iter().fold(0, |all, region| all | region.dictionaries)
    }

    fn closed(&self) -> impl Iterator<Item = usize> {
        let open = self.open.map(|(region, _)| region);
        (0..self.regions.len()).filter(move |&it| self.regions[it].serial != 0 && Some(it) != open)
    }
}

//! What a restart must know beside the stubs. It travels in the snapshot, so after a crash the files
//! hold nothing that could be found.

use std::sync::atomic::Ordering::Relaxed;

use zerocopy::FromBytes;
use zerocopy::little_endian::U64;

use crate::buffer::BLOCK_BYTES;
use crate::codec::SLOTS;
use crate::counters::Count;
use crate::flash::Flash;
use crate::space::Space;
use crate::wear::Wear;

/// In place of the open region's number.
const NONE: u64 = u64::MAX;

impl Flash {
    /// Waits until all that was written is on the disk. If that fails, reads will tell.
    pub fn sync(&self) {
        if self.volume.sync().is_err() {
            self.counters().add(Count::WriteErrors, 1);
        }
    }

    /// For `adopt`. Nothing may be written afterwards.
    pub fn state(&self) -> Vec<u8> {
        let (space, wear, sizes) = (self.space.lock(), self.wear.lock(), self.volume.sizes());
        let (open, filled) =
            space.open.map_or((NONE, 0), |(region, filled)| (region as u64, filled));
        let regions =
            space.regions.iter().flat_map(|it| [it.serial, it.written, it.dictionaries.into()]);
        let numbers = [wear.hour].into_iter().chain(wear.bytes);
        let numbers = numbers.chain([self.run.load(Relaxed), sizes.len() as u64]);
        let numbers = numbers.chain(sizes.iter().copied()).chain([open, filled]).chain(regions);
        let mut state: Vec<u8> = numbers.flat_map(u64::to_le_bytes).collect();
        for dictionary in (0..SLOTS).map(|slot| self.codec.dictionary(slot)) {
            let content = dictionary.as_ref().map_or(&[][..], |it| &it.content);
            state.extend((content.len() as u64).to_le_bytes());
            state.extend(content);
        }
        state
    }

    /// Before any write: goes on from an earlier `state`. False if the files are not as they were
    /// then, and so its stubs are of no use.
    pub fn adopt(&self, state: &[u8]) -> bool {
        let is_adopted = self.read_state(state).is_some();
        if !is_adopted {
            self.counters()
                .report("the flash files are not as they were left, so flash starts empty");
        }
        is_adopted
    }

    fn read_state(&self, mut state: &[u8]) -> Option<()> {
        let mut next = || number(&mut state);
        let mut wear = Wear { hour: next()?, ..Wear::default() };
        wear.bytes.iter_mut().try_for_each(|bytes| next().map(|number| *bytes = number))?;
        *self.wear.lock() = wear;
        let run = next()?;
        if run == 0 {
            return Some(());
        }
        let sizes = (0..next()?).map(|_| next()).collect::<Option<Vec<_>>>()?;
        (sizes == self.volume.sizes() && self.volume.is_signed_by(run)).then_some(())?;

        let (open, filled) = (next()?, next()?);
        let mut space = Space::new(self.volume.region_sizes());
        for region in &mut space.regions {
            (region.serial, region.written, region.dictionaries) =
                (next()?, next()?, next()? as u8);
            space.last_serial = space.last_serial.max(region.serial);
        }
        let fits = |capacity| filled <= capacity && filled.is_multiple_of(BLOCK_BYTES as u64);
        let region = space.regions.get(open as usize).filter(|it| fits(it.capacity));
        space.open = region.map(|_| (open as usize, filled));
        for slot in 0..SLOTS {
            let len = number(&mut state)? as usize;
            if len > 0 {
                self.codec.set_dictionary(slot, state.split_off(..len)?.to_vec())?;
            }
        }
        *self.space.lock() = space;
        self.run.store(run, Relaxed);
        Some(())
    }
}

fn number(bytes: &mut &[u8]) -> Option<u64> {
    U64::read_from_io(bytes).ok().map(U64::get)
}

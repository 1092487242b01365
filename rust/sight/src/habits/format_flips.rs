//! Keys whose flags go back and forth, as when two programs on one host serialize them differently.
//! A move to a new format goes only one way.

use arrayvec::ArrayVec;
use memglass_frameworks::values;

use crate::attempt::Sent;

/// There and back could be a release and its rollback.
const TELLING_REVERSALS: u8 = 2;

/// The latest change of flags among similar keys.
struct Flip {
    group: u64,
    from_and_to: (u32, u32),
    reversals: u8,
}

/// Those of the groups that have changed most lately, oldest first.
#[derive(Default)]
pub struct FormatFlips(ArrayVec<Flip, 16>);

impl FormatFlips {
    /// Notes a write that changes its key's flags. True if they keep flipping.
    #[cold]
    pub fn note(&mut self, group: u64, old_flags: u32, sent: &Sent) -> bool {
        if values::has_flags_of_its_own(sent.value.start(), sent.flags) {
            return false;
        }
        let from_and_to @ (from, to) = (old_flags, sent.flags);
        let known = self.0.iter().position(|flip| flip.group == group);
        let reversals = match known.map(|place| self.0.remove(place)) {
            Some(last) if last.from_and_to == (to, from) => last.reversals.saturating_add(1),
            Some(last) if last.from_and_to == (from, to) => last.reversals,
            _ => 0,
        };
        if self.0.is_full() {
            self.0.remove(0);
        }
        self.0.push(Flip { group, from_and_to, reversals });
        reversals >= TELLING_REVERSALS
    }
}

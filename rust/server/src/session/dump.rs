//! Listing the keys, a few at a time.

use memglass_protocol::reply::{self, listing};
use memglass_protocol::{Classes, Dump, Style};
use memglass_store::Cursor;

use super::admission;
use super::turn::{Pause, Step, Turn};
use crate::scans::Permit;

/// A step reads a dozen or so items that lie anywhere in memory.
pub const STEP_COST: usize = 8;

/// How far a listing of items has got.
pub struct Dumping {
    dump: Dump,
    /// `None` once only the last line remains.
    cursor: Option<Cursor>,
    items_left: u64,
    _permit: Permit,
}

impl Dumping {
    pub fn begin(turn: &mut Turn, dump: Dump, classes: Classes) -> Result<Self, Pause> {
        let _permit = admission::scan(turn)?;
        let items_left = match dump {
            Dump::Items { limit } => limit,
            Dump::Metadata | Dump::Keys => {
                reply::line(turn.out(), Style::TEXT, "OK");
                u64::MAX
            }
        };
        let cursor = Some(Cursor::over_classes(|class| classes.contains(class)));
        Ok(Self { dump, cursor, items_left, _permit })
    }

    pub fn run(&mut self, turn: &mut Turn) -> Step {
        let (store, view, now) = (&turn.shared().store, turn.view(), turn.now());
        while let Some(cursor) = self.cursor.filter(|_| self.items_left > 0) {
            turn.spend(STEP_COST)?;
            let (mut next, mut items_left) = (None, self.items_left);
            turn.report(|out| {
                next = store.scan(cursor, now, |hit| {
                    if items_left > 0 && view.shows(hit.item.key()) {
                        listing::dump_line(out, self.dump, &hit, now);
                        items_left -= 1;
                    }
                });
            })?;
            (self.cursor, self.items_left) = (next, items_left);
        }
        turn.spend(1)?;
        listing::dump_end(turn.out(), self.dump);
        Ok(())
    }
}

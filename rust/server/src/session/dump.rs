//! Listing the keys, a few at a time.

use memglass_protocol::reply::{self, listing};
use memglass_protocol::{Classes, Dump, Style};
use memglass_store::Cursor;

use super::state::{Dumping, State};
use super::turn::{Step, Turn};

/// A step reads a dozen or so items that lie anywhere in memory.
pub const STEP_COST: usize = 8;

impl Turn<'_, '_> {
    pub(super) fn begin_dump(&mut self, dump: Dump, classes: Classes) {
        let items_left = match dump {
            Dump::Items { limit } => limit,
            Dump::Metadata | Dump::Keys => {
                reply::line(self.out, Style::TEXT, "OK");
                u64::MAX
            }
        };
        let cursor = Some(Cursor::over_classes(|class| classes.contains(class)));
        self.session.state = State::Dumping(Dumping { dump, cursor, items_left });
    }

    pub(super) fn dump(&mut self, mut dumping: Dumping) -> Step {
        let step = self.dump_rest(&mut dumping);
        if step.is_err() {
            self.session.state = State::Dumping(dumping);
        }
        step
    }

    fn dump_rest(&mut self, dumping: &mut Dumping) -> Step {
        let (store, now) = (&self.shared.store, self.now);
        while let Some(cursor) = dumping.cursor.filter(|_| dumping.items_left > 0) {
            self.spend(STEP_COST)?;
            let (mut next, mut items_left) = (None, dumping.items_left);
            self.report(|out| {
                next = store.scan(cursor, now, |hit| {
                    if items_left > 0 {
                        listing::dump_line(out, dumping.dump, &hit, now);
                        items_left -= 1;
                    }
                });
            })?;
            (dumping.cursor, dumping.items_left) = (next, items_left);
        }
        self.spend(1)?;
        listing::dump_end(self.out, dumping.dump);
        Ok(())
    }
}

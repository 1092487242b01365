//! `delete_matching`: deleting the keys of a pattern, a few at a time.
//!
//! Each goes as if its client had sent `delete`, so it is an event, and rules apply.

use memglass_insight::Text;
use memglass_journal::{Outcome, Pattern};
use memglass_protocol::{Style, reply};
use memglass_store::{Cursor, Delete};

use super::dump::STEP_COST;
use super::reports::push_lines;
use super::state::{Purge, PurgeCounts, State};
use super::turn::{Step, Turn};

/// Often enough for a progress bar, and for a client's timeout.
const PROGRESS_MS: u64 = 100;
const EXAMPLES: usize = 5;

impl Turn<'_, '_> {
    pub(super) fn begin_purge(&mut self, pattern: &[u8], dry_run: bool) {
        let store = &self.shared.store;
        let items = store.stats(self.now, false).sum(|class| class.items);
        let pattern = Pattern::new(pattern);
        if !dry_run {
            store.outdate_fills(self.now);
            self.log_purge(&pattern);
        }
        self.session.state = State::Purging(Box::new(Purge {
            pattern,
            dry_run,
            cursor: Some(Cursor::default()),
            progress_due_ms: self.now.ms + PROGRESS_MS,
            counts: PurgeCounts { items, ..PurgeCounts::default() },
        }));
    }

    pub(super) fn purge(&mut self, mut purge: Box<Purge>) -> Step {
        let step = self.purge_rest(&mut purge);
        if step.is_err() {
            self.session.state = State::Purging(purge);
        }
        step
    }

    fn purge_rest(&mut self, purge: &mut Purge) -> Step {
        if purge.progress_due_ms <= self.now.ms {
            self.report(|out| push_lines(out, "PROGRESS", [&purge.counts]))?;
            purge.progress_due_ms = self.now.ms + PROGRESS_MS;
        }
        let (store, writer) = (&self.shared.store, self.session.client.origin.writer);
        let (rules, mut keys) = (store.rules(), Vec::new());
        while let Some(cursor) = purge.cursor {
            self.spend(STEP_COST)?;
            purge.cursor = store.scan(cursor, self.now, |hit| {
                purge.counts.scanned += 1;
                if purge.pattern.matches(hit.item.key()) {
                    keys.push(hit.item.key().to_vec());
                }
            });
            self.credit = self.credit.saturating_sub(keys.len());
            for key in keys.drain(..) {
                let counts = &mut purge.counts;
                counts.matched += 1;
                if purge.dry_run {
                    counts.refused += u64::from(rules.bars(writer, &key));
                    if counts.examples.len() < EXAMPLES {
                        counts.examples.push(Text::of(&key));
                    }
                } else {
                    let call = &mut self.call(Style::TEXT);
                    let outcome = store.delete(store.key(&key), &Delete::default(), call).outcome;
                    counts.deleted += u64::from(outcome == Outcome::Deleted);
                    counts.refused += u64::from(outcome == Outcome::Refused);
                }
            }
        }
        self.report(|out| {
            push_lines(out, "DONE", [&purge.counts]);
            reply::end(out);
        })
    }

    fn log_purge(&self, pattern: &Pattern) {
        let pattern = Text::of(pattern.to_string().as_bytes());
        self.log_deed(format_args!("began to delete the keys that match {pattern}"));
    }
}

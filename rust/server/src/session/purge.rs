//! `delete_matching`: deleting the keys of a pattern, a few at a time.
//!
//! Each goes as if its client had sent `delete`, so it is an event, and rules apply.

use memglass_insight::Text;
use memglass_journal::{Outcome, Pattern};
use memglass_protocol::Style;
use memglass_store::{Cursor, Delete};
use serde::Serialize;

use super::admission;
use super::dump::STEP_COST;
use super::turn::{Pause, Step, Turn};
use crate::reports::{self, push_lines};
use crate::scans::Permit;

/// Often enough for a progress bar, and for a client's timeout.
const PROGRESS_MS: u64 = 100;
const EXAMPLES: usize = 5;

/// How far a `delete_matching` has got.
pub struct Purge {
    pattern: Pattern,
    dry_run: bool,
    /// `None` once only the last lines remain.
    cursor: Option<Cursor>,
    progress_due_ms: u64,
    counts: Counts,
    _permit: Permit,
}

/// What its client is told. docs/rules.md defines the fields.
#[derive(Default, Serialize)]
struct Counts {
    items: u64,
    scanned: u64,
    matched: u64,
    deleted: u64,
    refused: u64,
    examples: Vec<Text>,
    hidden_by: Vec<Text>,
}

impl Purge {
    pub fn begin(turn: &Turn, pattern: &[u8], dry_run: bool) -> Result<Box<Self>, Pause> {
        let _permit = admission::scan(turn)?;
        let (store, now, pattern) = (&turn.shared().store, turn.now(), Pattern::new(pattern));
        let items = store.stats(now, false).sum(|class| class.items);
        if !dry_run {
            let (glob, view) = (pattern.clone(), turn.view());
            let deletes = move |key: &[u8]| glob.matches(key) && view.shows(key) && !view.bars(key);
            turn.shared().arrivals.claim_matching(Box::new(deletes));
            store.outdate_fills(now);
            let shown = Text::of(pattern.to_string().as_bytes());
            turn.log_deed(format_args!("began to delete the keys that match {shown}"));
        }
        let view = turn.view();
        let hidden_by = view.rules_hiding().map(|it| Text::of(it.rule.name.as_bytes())).collect();
        let (cursor, counts) =
            (Some(Cursor::default()), Counts { items, hidden_by, ..Counts::default() });
        let progress_due_ms = now.ms + PROGRESS_MS;
        Ok(Box::new(Self { pattern, dry_run, cursor, progress_due_ms, counts, _permit }))
    }

    pub fn run(&mut self, turn: &mut Turn) -> Step {
        if self.progress_due_ms <= turn.now().ms {
            turn.report(|out| push_lines(out, "PROGRESS", [&self.counts]))?;
            self.progress_due_ms = turn.now().ms + PROGRESS_MS;
        }
        let (store, view, mut keys) = (&turn.shared().store, turn.view(), Vec::new());
        while let Some(cursor) = self.cursor {
            turn.spend(STEP_COST)?;
            self.cursor = store.scan(cursor, turn.now(), |hit| {
                self.counts.scanned += 1;
                if self.pattern.matches(hit.item.key()) && view.shows(hit.item.key()) {
                    keys.push(hit.item.key().to_vec());
                }
            });
            turn.charge(keys.len());
            for key in keys.drain(..) {
                let counts = &mut self.counts;
                counts.matched += 1;
                if self.dry_run {
                    counts.refused += u64::from(view.bars(&key));
                    if counts.examples.len() < EXAMPLES {
                        counts.examples.push(Text::of(&key));
                    }
                } else {
                    let call = &mut turn.call(Style::TEXT);
                    let outcome = store.delete(store.key(&key), &Delete::default(), call).outcome;
                    counts.deleted += u64::from(outcome == Outcome::Deleted);
                    counts.refused += u64::from(outcome == Outcome::Refused);
                }
            }
        }
        turn.report(|out| reports::write(out, "DONE", [&self.counts]))
    }
}

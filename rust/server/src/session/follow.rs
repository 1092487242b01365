//! `watch` and `tail`: a connection that follows the journal until it closes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use memglass_insight::EventEncoder;
use memglass_journal::{Batch, Event, Filter, Overflow, Pattern, Subscriber};
use memglass_protocol::reply::{self, watch};
use memglass_protocol::{Style, Watch, error};

use super::follower::{Follower, Format};
use super::state::State;
use super::turn::{Pause, Step, Turn};

/// As in memcached. Each has a queue, so their number bounds the memory.
const MAX_FOLLOWERS: usize = 20;
const QUEUE_BYTES: usize = 1 << 20;
/// A follower is never closed for not reading, so it must not tie up much of the budget.
const BYTES_PER_TURN: usize = 32 << 10;

impl<'a> Turn<'a, '_> {
    pub(super) fn begin_watch(&mut self, kinds: Watch) {
        self.begin_following(watch::filter(kinds), kinds.fetchers, Format::Watch);
    }

    pub(super) fn begin_tail(&mut self, pattern: &[u8], reads: bool) {
        let keys = if pattern.is_empty() { Vec::new() } else { vec![Pattern::new(pattern)] };
        self.begin_following(Filter { keys, ..Filter::default() }, reads, Format::Json);
    }

    fn begin_following(&mut self, filter: Filter, reads: bool, format: Format) {
        let shared = self.shared;
        let one_more = |count| (count < MAX_FOLLOWERS).then_some(count + 1);
        if shared.followers.fetch_update(Relaxed, Relaxed, one_more).is_err() {
            return reply::error(self.out, Style::TEXT, error::TOO_MANY_FOLLOWERS);
        }
        let subscriber =
            Arc::new(Subscriber::new(String::new(), filter, QUEUE_BYTES, Overflow::Drop));
        shared.store.subscribe(&subscriber);
        if reads {
            shared.read_followers.subscribe(&subscriber);
        }
        self.session.state = State::Following(Box::new(Follower {
            shared,
            subscriber,
            format,
            batch: Batch::default(),
            sent_bytes: 0,
            sent_lines: 0,
        }));
        reply::line(self.out, Style::TEXT, "OK");
    }

    pub(super) fn follow(&mut self, mut follower: Box<Follower<'a>>) -> Step {
        self.input = &[];
        let mut step = Ok(());
        while step.is_ok() {
            step = self.send_next(&mut follower);
        }
        self.session.state = State::Following(follower);
        step
    }

    fn send_next(&mut self, follower: &mut Follower) -> Step {
        if self.out.len() >= BYTES_PER_TURN {
            return Err(Pause::Yield);
        }
        let (writers, batch) = (&self.shared.store.writers, &mut follower.batch);
        let mut unsent = &batch.encoded[follower.sent_bytes..];
        if batch.missed > 0 {
            self.report(|out| match follower.format {
                Format::Watch => watch::skipped(out, batch.missed),
                Format::Json => reply::line(out, Style::TEXT, &format!("SKIPPED {}", batch.missed)),
            })?;
            batch.missed = 0;
        } else if let Some(event) = Event::take(&mut unsent) {
            let start = self.out.len();
            self.report(|out| match follower.format {
                Format::Watch => watch::line(out, &event, follower.sent_lines + 1),
                Format::Json => {
                    out.extend_from_slice(b"EVENT ");
                    EventEncoder::new(&writers.names()).encode(&event, out);
                    out.extend_from_slice(b"\r\n");
                }
            })?;
            follower.sent_bytes = batch.encoded.len() - unsent.len();
            follower.sent_lines += u64::from(self.out.len() > start);
        } else {
            *batch = follower.subscriber.pull(Duration::ZERO).ok_or(Pause::Events)?;
            follower.sent_bytes = 0;
        }
        Ok(())
    }
}

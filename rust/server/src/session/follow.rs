//! `watch` and `tail`: a connection that follows the journal until it closes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use memglass_insight::EventEncoder;
use memglass_journal::{Batch, Event, Filter, Overflow, Pattern, Subscriber};
use memglass_protocol::reply::{self, watch};
use memglass_protocol::{Style, Watch, error};
use memglass_store::View;

use super::turn::{Pause, Step, Turn};
use crate::shared::Shared;

/// As in memcached. Each has a queue, so their number bounds the memory.
const MAX_FOLLOWERS: usize = 20;
const QUEUE_BYTES: usize = 1 << 20;
/// A follower is never closed for not reading, so it must not tie up much of the budget.
const BYTES_PER_TURN: usize = 32 << 10;
/// A follower that has caught up rests this long, so that a stream of events comes in batches.
const REST_MS: u32 = 4;

/// The lines of `watch`, or the JSON of `tail`.
#[derive(Clone, Copy)]
enum Format {
    Watch,
    Json,
}

/// A connection's subscription. Dropping it frees its place for another.
pub struct Follower<'a> {
    shared: &'a Shared,
    subscriber: Arc<Subscriber>,
    format: Format,
    batch: Batch,
    /// Taken anew with each batch, so that it is no older than any of its events.
    view: View,
    /// How much of the batch has been sent.
    sent_bytes: usize,
    sent_lines: u64,
}

impl<'a> Follower<'a> {
    pub fn watch(turn: &mut Turn<'a, '_>, kinds: Watch) -> Option<Box<Self>> {
        Self::begin(turn, watch::filter(kinds), kinds.fetchers, Format::Watch)
    }

    pub fn tail(turn: &mut Turn<'a, '_>, pattern: &[u8], reads: bool) -> Option<Box<Self>> {
        let keys = if pattern.is_empty() { Vec::new() } else { vec![Pattern::new(pattern)] };
        Self::begin(turn, Filter { keys, ..Filter::default() }, reads, Format::Json)
    }

    fn begin(
        turn: &mut Turn<'a, '_>,
        filter: Filter,
        reads: bool,
        format: Format,
    ) -> Option<Box<Self>> {
        let shared = turn.shared();
        let one_more = |count| (count < MAX_FOLLOWERS).then_some(count + 1);
        if shared.followers.fetch_update(Relaxed, Relaxed, one_more).is_err() {
            reply::error(turn.out(), Style::TEXT, error::TOO_MANY_FOLLOWERS);
            return None;
        }
        let subscriber =
            Arc::new(Subscriber::new(String::new(), filter, QUEUE_BYTES, Overflow::Drop));
        shared.store.subscribe(&subscriber);
        if reads {
            shared.read_followers.subscribe(&subscriber);
        }
        reply::line(turn.out(), Style::TEXT, "OK");
        let (batch, view, sent_bytes, sent_lines) = Default::default();
        Some(Box::new(Self { shared, subscriber, format, batch, view, sent_bytes, sent_lines }))
    }

    pub fn send_next(&mut self, turn: &mut Turn) -> Step {
        turn.take(turn.input().len());
        let (start, batch) = (turn.out().len(), &mut self.batch);
        if start >= BYTES_PER_TURN {
            return Err(Pause::Yield);
        }
        let mut unsent = &batch.encoded[self.sent_bytes..];
        if batch.missed > 0 {
            turn.report(|out| match self.format {
                Format::Watch => watch::skipped(out, batch.missed),
                Format::Json => reply::line(out, Style::TEXT, &format!("SKIPPED {}", batch.missed)),
            })?;
            batch.missed = 0;
        } else if let Some(event) = Event::take(&mut unsent) {
            turn.report(|out| match self.format {
                _ if !self.view.shows_event(&event) => {}
                Format::Watch => watch::line(out, &event, self.sent_lines + 1),
                Format::Json => {
                    out.extend_from_slice(b"EVENT ");
                    EventEncoder::new(&self.shared.store.writers().names()).encode(&event, out);
                    out.extend_from_slice(b"\r\n");
                }
            })?;
            self.sent_bytes = batch.encoded.len() - unsent.len();
            self.sent_lines += u64::from(turn.out().len() > start);
        } else if let Some(next) = self.subscriber.pull(Duration::ZERO) {
            (*batch, self.view, self.sent_bytes) = (next, turn.view(), 0);
        } else if self.sent_bytes > 0 {
            (*batch, self.sent_bytes) = (Batch::default(), 0);
            return Err(Pause::Wait(Some(REST_MS)));
        } else {
            self.subscriber.wake_on_event(&turn.caller().waker);
            return Err(Pause::Wait(None));
        }
        Ok(())
    }
}

impl Drop for Follower<'_> {
    fn drop(&mut self) {
        // A shard's lock may be poisoned then, and a second panic would abort the process.
        if !std::thread::panicking() {
            self.shared.store.unsubscribe(&self.subscriber);
        }
        self.shared.read_followers.unsubscribe(&self.subscriber);
        self.shared.followers.fetch_sub(1, Relaxed);
    }
}

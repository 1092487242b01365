//! The commands that change items: run on the store, answered and counted.

use std::fmt;

use memglass_insight::Text;
use memglass_journal::Outcome;
use memglass_protocol::{Command, Frame, error, reply};
use memglass_store::{Adjust, Deadline, Delete, Key, Mode, PAGE_BYTES, Write, Written};

use super::admin::ADMIN_COST;
use super::turn::{Step, Turn};
use crate::counters::Count;
use crate::log::Level;

/// A prepend copies the whole value, and an append its last page. This much costs as a request does.
const BYTES_PER_CREDIT: usize = 2048;

impl Turn<'_, '_> {
    #[inline]
    pub(super) fn run_on_item(&mut self, frame: &Frame, key: Key) -> Step {
        match &frame.command {
            Command::Fetch(fetch) => return self.fetch_one(frame, key, fetch),
            Command::Write(write) => self.write(frame, key, write),
            Command::Adjust(adjust) => self.adjust(frame, key, adjust),
            Command::Delete(delete) => self.delete(frame, key, delete),
            Command::FetchMany { .. }
            | Command::Flush { .. }
            | Command::Admin(_)
            | Command::Refuse(_) => unreachable!("not a command on one item"),
        }
        self.sample_change(key);
        Ok(())
    }

    #[inline]
    pub(super) fn sample_change(&self, key: Key) {
        self.meter.sample_key(key.bytes);
        self.meter.sample_writer(self.session.client.origin.writer);
    }

    #[inline]
    fn write(&mut self, frame: &Frame, key: Key, write: &Write) {
        let written = self.shared.store.write(key, write, &mut self.call(frame.style));
        self.answer_write(frame, key, write, 0, &written);
    }

    /// `paged_bytes` of the value came before those in `write`.
    #[inline]
    pub(super) fn answer_write(
        &mut self,
        frame: &Frame,
        key: Key,
        write: &Write,
        paged_bytes: usize,
        written: &Written,
    ) {
        let sent_bytes = paged_bytes + write.value.len();
        match written.refused_by {
            Some(rule) => self.refuse_by_rule(frame.style, rule),
            None => reply::written(self.out, frame, write.mode, written),
        }
        let copied = match write.mode {
            Mode::Append => sent_bytes + written.size % PAGE_BYTES,
            Mode::Prepend => written.size,
            Mode::Set | Mode::Add | Mode::Replace => 0,
        };
        self.credit = self.credit.saturating_sub(copied / BYTES_PER_CREDIT);
        self.meter.sample_bytes(key.bytes, sent_bytes);
        self.count_write(key.bytes, write.op(), written);
    }

    fn adjust(&mut self, frame: &Frame, key: Key, adjust: &Adjust) {
        let adjusted = self.shared.store.adjust(key, adjust, &mut self.call(frame.style));
        match adjusted.refused_by {
            Some(rule) => self.refuse_by_rule(frame.style, rule),
            None => reply::adjusted(self.out, frame, &adjusted, self.now),
        }
        self.count_adjust(adjust.direction, &adjusted);
    }

    fn delete(&mut self, frame: &Frame, key: Key, delete: &Delete) {
        let deleted = self.shared.store.delete(key, delete, &mut self.call(frame.style));
        match deleted.refused_by {
            Some(rule) => self.refuse_by_rule(frame.style, rule),
            None => reply::outcome(self.out, frame, deleted.outcome),
        }
        self.count_delete(key.bytes, delete, frame.style, &deleted);
    }

    pub(super) fn flush(&mut self, frame: &Frame, exptime: i64) {
        let store = &self.shared.store;
        self.credit = self.credit.saturating_sub(ADMIN_COST);
        self.meter.count(Count::Flushes);
        if self.shared.settings.allow_flush {
            store.flush(exptime, &self.call(frame.style));
            self.log_flush(exptime);
            reply::line(self.out, frame.style, "OK");
        } else {
            store.reject_flush(Outcome::Forbidden, &self.call(frame.style));
            reply::error(self.out, frame.style, error::FLUSH_FORBIDDEN);
        }
    }

    fn log_flush(&self, exptime: i64) {
        match Deadline::from_exptime(exptime, self.now).ttl(self.now) {
            Some(seconds @ 1..) => {
                self.log_deed(format_args!("asked for a flush of the cache in {seconds} s"));
            }
            Some(0) | None => self.log_deed(format_args!("flushed the cache")),
        }
    }

    /// Logs who has removed many keys at once.
    pub(super) fn log_deed(&self, deed: fmt::Arguments) {
        let (log, origin) = (&self.shared.log, self.session.client.origin);
        let Some(address) = origin.address().filter(|_| log.flushes.allows()) else { return };
        let names = self.shared.store.writers.names();
        let writer = Text::of(names.get(origin.writer).unwrap_or_default());
        log.write(Level::Info, format_args!("{writer} ({address}) {deed}"));
    }
}

//! The commands that read and change items: run on the store, answered and counted.

use std::fmt;

use arrayvec::ArrayVec;
use memglass_insight::Text;
use memglass_journal::{Facts, Op, Outcome, Reason, Record};
use memglass_protocol::{Command, Frame, Style, Words, error, reply};
use memglass_store::{
    Adjust, Call, Deadline, Delete, Fetch, Fetched, Hit, Key, Miss, Mode, Now, Output, PAGE_BYTES,
    PREFETCH_BATCH, Write, Written,
};

use super::admin::ADMIN_COST;
use super::state::{MultiGet, State};
use super::turn::{Pause, Step, Turn};
use crate::budget::SCRATCH_BYTES;
use crate::counters::{ClassCount, Count, PrefixCount};
use crate::log::Level;

/// A prepend copies the whole value, and an append its last page. This much costs as a request does.
const BYTES_PER_CREDIT: usize = 2048;

impl Turn<'_, '_> {
    #[inline]
    pub(super) fn run_on_item(&mut self, frame: &Frame, key: Key) -> Step {
        match &frame.command {
            Command::Fetch(fetch) => {
                let now = self.now;
                let answer = |out: &mut Output, hit: &Hit| reply::hit(out, frame, fetch, hit, now);
                match self.fetch(key, fetch, frame.style, answer)? {
                    Fetched::Miss(_) => reply::miss(self.out, frame),
                    Fetched::Refused(rule) => self.refuse_by_rule(frame.style, rule),
                    Fetched::Hit(_) | Fetched::NoRoom(_) => {}
                }
                self.meter.sample_key(key.bytes);
                return Ok(());
            }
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

    /// Only a hit is answered here.
    #[inline(always)]
    fn fetch(
        &mut self,
        key: Key,
        fetch: &Fetch,
        style: Style,
        answer: impl FnOnce(&mut Output, &Hit),
    ) -> Result<Fetched, Pause> {
        let room = self.room - self.reply_bytes() - reply::MAX_OVERHEAD;
        self.session.client.origin.meta = style.is_meta();
        let call = &mut Call {
            client: &mut self.session.client,
            now: self.now,
            silent: style.is_silent(),
        };
        let touches = fetch.touch.is_some();
        let out = &mut Output::new(self.out, room);
        let (followed, now) = (self.shared.read_followers.any(), self.now);
        let (mut value_len, mut found) = (0, None);
        let fetched = self.shared.store.fetch(key, fetch, call, out, |out, hit| {
            value_len = hit.item.value_len();
            if followed {
                found = facts_of(hit, now);
            }
            answer(out, hit);
        });
        if let Some((offset, pages)) = out.take_pages() {
            // The kernel's copy would wait for memory at the start of every 4 KiB.
            pages.prefetch(SCRATCH_BYTES);
            self.splices.push(offset, pages);
        }
        match fetched {
            Fetched::NoRoom(len) => return Err(self.out_of_room(len + reply::MAX_OVERHEAD)),
            Fetched::Refused(_) => return Ok(fetched),
            Fetched::Hit(class) if touches => {
                self.meter.count_in(class, ClassCount::TouchHits);
            }
            Fetched::Hit(class) => self.meter.count_in(class, ClassCount::GetHits),
            Fetched::Miss(miss) => {
                let as_touch = touches && !style.is_meta();
                self.meter.count(if as_touch { Count::TouchMisses } else { Count::GetMisses });
                match miss {
                    Miss::Absent(_) => {}
                    Miss::Expired => self.meter.count(Count::GetExpired),
                    Miss::Flushed => self.meter.count(Count::GetFlushed),
                }
            }
        }
        let hit = matches!(fetched, Fetched::Hit(_));
        if !hit {
            self.meter.sample_miss(key.bytes);
        } else if !fetch.without_value {
            self.meter.sample_bytes(key.bytes, value_len);
        }
        if followed {
            self.publish_read(key, fetched, found);
        }
        if !matches!(style, Style::Text { .. }) {
            let count = if hit { PrefixCount::Hits } else { PrefixCount::Misses };
            self.shared.prefixes.count(key.bytes, count);
        }
        Ok(fetched)
    }

    #[cold]
    fn publish_read(&self, key: Key, fetched: Fetched, found: Option<Facts>) {
        let outcome = if found.is_some() { Outcome::Hit } else { Outcome::Miss };
        let mut record =
            Record::new(Op::Get, outcome, self.session.client.origin, self.now.unix_us);
        match (found, fetched) {
            (Some(item), _) => record.set_item(item),
            (None, Fetched::Miss(miss)) => record.set_reason(miss.reason()),
            (None, Fetched::Hit(_) | Fetched::NoRoom(_) | Fetched::Refused(_)) => {
                record.set_reason(Reason::Unknown)
            }
        }
        self.shared.read_followers.publish(record, key.bytes);
    }

    pub(super) fn fetch_many(&mut self, get: MultiGet) -> Step {
        let after_line = self.input.len() - get.line_left;
        let step = self.fetch_rest_of_line(get);
        if step.is_err() {
            let line_left = self.input.len() - after_line;
            self.session.state = State::Fetching(MultiGet { line_left, ..get });
        }
        step
    }

    /// On a pause, the input starts at the first key that has not been answered.
    fn fetch_rest_of_line(&mut self, MultiGet { line_left, touch, with_cas }: MultiGet) -> Step {
        let (store, input) = (&self.shared.store, self.input);
        let fetch = Fetch { touch, one_of_many: true, ..Fetch::default() };
        let mut words = Words::of(&input[..line_left]);
        loop {
            let keys: ArrayVec<Key, PREFETCH_BATCH> =
                words.by_ref().take(PREFETCH_BATCH).map(|key| store.key(key)).collect();
            store.prefetch(&keys);
            for &key in &keys {
                self.input = &input[key.bytes.as_ptr().addr() - input.as_ptr().addr()..];
                self.spend(1)?;
                let answer = |out: &mut Output, hit: &Hit| reply::value(out, hit, with_cas);
                let fetched = self.fetch(key, &fetch, Style::Values { with_cas }, answer)?;
                self.meter.sample_key(key.bytes);
                // To a client the error ends the reply, as `END` would.
                if let Fetched::Refused(rule) = fetched {
                    self.input = &input[line_left..];
                    self.refuse_by_rule(Style::TEXT, rule);
                    return Ok(());
                }
            }
            if !keys.is_full() {
                self.input = &input[line_left..];
                reply::end(self.out);
                return Ok(());
            }
        }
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

/// The item that a read found, unless the read itself created it.
#[cold]
fn facts_of(&Hit { item, cas, old_deadline, .. }: &Hit, now: Now) -> Option<Facts> {
    let ttl = old_deadline?.ttl(now).map_or(0, |seconds| seconds.max(1) as i64);
    Some(Facts { cas, flags: item.flags(), ttl, size: item.value_len() as u32 })
}

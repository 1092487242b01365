//! The commands that read items: run on the store, answered and counted.

use arrayvec::ArrayVec;
use memglass_journal::{Facts, Op, Outcome, Reason, Record};
use memglass_protocol::{Frame, Style, Words, reply};
use memglass_store::{
    Call, Fetch, Fetched, Hit, Key, Miss, Now, Output, PREFETCH_BATCH, Prefetcher,
};

use super::state::{MultiGet, State};
use super::turn::{Pause, Step, Turn};
use crate::counters::{ClassCount, Count, PrefixCount};

impl Turn<'_, '_> {
    #[inline]
    pub(super) fn fetch_one(&mut self, frame: &Frame, key: Key, fetch: &Fetch) -> Step {
        let fetched = match frame.style {
            Style::Values { with_cas } => self.fetch_value(key, fetch, with_cas)?,
            Style::Text { .. } | Style::Meta(_) | Style::Binary(_) => {
                self.fetch_in_style(frame, key, fetch)?
            }
        };
        match fetched {
            Fetched::Miss(_) => reply::miss(self.out, frame),
            Fetched::Refused(rule) => self.refuse_by_rule(frame.style, rule),
            Fetched::Hit(_) if matches!(frame.style, Style::Values { .. }) => reply::end(self.out),
            Fetched::Hit(_) | Fetched::NoRoom(_) => {}
        }
        Ok(())
    }

    /// One key of a classic get, which can set only two fields of its `Fetch`. The others are made
    /// constants here, for the compiler to leave out their work.
    #[inline(never)]
    fn fetch_value(
        &mut self,
        key: Key,
        &Fetch { touch, one_of_many, .. }: &Fetch,
        with_cas: bool,
    ) -> Result<Fetched, Pause> {
        let (style, fetch) =
            (Style::Values { with_cas }, &Fetch { touch, one_of_many, ..Fetch::default() });
        self.fetch(
            key,
            fetch,
            style,
            #[inline(always)]
            move |out, hit| reply::value(out, hit, with_cas),
        )
    }

    #[inline(never)]
    fn fetch_in_style(&mut self, frame: &Frame, key: Key, fetch: &Fetch) -> Result<Fetched, Pause> {
        let now = self.now;
        self.fetch(key, fetch, frame.style, move |out, hit| reply::hit(out, frame, fetch, hit, now))
    }

    /// Only a hit is answered here. Plain reads get their own copy of the code, which is far shorter.
    #[inline(always)]
    fn fetch(
        &mut self,
        key: Key,
        fetch: &Fetch,
        style: Style,
        answer: impl FnOnce(&mut Output, &Hit),
    ) -> Result<Fetched, Pause> {
        match fetch.if_plain() {
            Some(plain) if !(key.is_replicated || self.shared.read_followers.any()) => {
                self.fetch_and_count(key, &plain, style, false, answer)
            }
            _ => self.fetch_in_full(key, fetch, style, answer),
        }
    }

    #[inline(never)]
    fn fetch_in_full(
        &mut self,
        key: Key,
        fetch: &Fetch,
        style: Style,
        answer: impl FnOnce(&mut Output, &Hit),
    ) -> Result<Fetched, Pause> {
        self.fetch_and_count(key, fetch, style, self.shared.read_followers.any(), answer)
    }

    #[inline(always)]
    fn fetch_and_count(
        &mut self,
        key: Key,
        fetch: &Fetch,
        style: Style,
        followed: bool,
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
        let (now, mut value_len, mut found) = (self.now, 0, None);
        let fetched = self.shared.store.fetch(
            key,
            fetch,
            call,
            out,
            #[inline(always)]
            |out, hit| {
                value_len = hit.item.value_len();
                if followed {
                    found = facts_of(hit, now);
                }
                answer(out, hit);
            },
        );
        if let Some((offset, pages)) = out.take_pages() {
            self.splices.push(offset, pages);
        }
        if let Fetched::NoRoom(len) = fetched {
            return Err(self.out_of_room(len + reply::MAX_OVERHEAD));
        }
        self.meter.sample_key(key.bytes);
        match fetched {
            Fetched::NoRoom(_) | Fetched::Refused(_) => return Ok(fetched),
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
            let keys = words.by_ref().take(PREFETCH_BATCH).map(|key| store.key(key));
            let keys: ArrayVec<Key, PREFETCH_BATCH> =
                keys.inspect(|key| store.prefetch_bucket(key)).collect();
            let mut prefetcher = Prefetcher::default();
            self.session.client.prefetch(&keys);
            store.prefetch(&keys, &mut prefetcher);
            for &key in &keys {
                prefetcher.advance();
                self.input = &input[key.bytes.as_ptr().addr() - input.as_ptr().addr()..];
                self.spend(1)?;
                // To a client the error ends the reply, as `END` would.
                if let Fetched::Refused(rule) = self.fetch_value(key, &fetch, with_cas)? {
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
}

/// The item that a read found, unless the read itself created it.
#[cold]
fn facts_of(&Hit { item, cas, old_deadline, .. }: &Hit, now: Now) -> Option<Facts> {
    let ttl = old_deadline?.ttl(now).map_or(0, |seconds| seconds.max(1) as i64);
    Some(Facts { cas, flags: item.flags(), ttl, size: item.value_len() as u32 })
}

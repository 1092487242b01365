//! The commands that read items: run on the store, answered and counted.

use arrayvec::ArrayVec;
use memglass_journal::{Facts, Op, Outcome, Reason, Record};
use memglass_protocol::{Frame, Style, Words, reply};
use memglass_store::{
    Fetch, Fetched, Hit, Key, Miss, Now, Offer, Output, PREFETCH_BATCH, Prefetcher,
};

use super::failing;
use super::flash;
use super::turn::{Caller, Pause, Step, Turn};
use super::waiting::Place;
use crate::counters::{ClassCount, Count, PrefixCount};

#[inline]
pub fn fetch_one(turn: &mut Turn, frame: &Frame, key: Key, fetch: &Fetch) -> Step {
    let read = |turn: &mut Turn| match frame.style {
        Style::Values { with_cas } => fetch_value(turn, key, fetch, with_cas),
        Style::Text { .. } | Style::Meta(_) | Style::Binary(_) => {
            fetch_in_style(turn, frame, key, fetch)
        }
    };
    let mut fetched = read(turn)?;
    if let Fetched::NotYet(_) | Fetched::OnFlash = fetched {
        let (request, behind) = (turn.caller().requests + 1, &turn.input()[frame.len..]);
        let place = Place { request, is_quiet: frame.style.is_quiet(), behind };
        let recall = |turn: &mut Turn| flash::await_value(turn, key, behind);
        fetched = wait_for_answer(turn, fetched, place, &read, &recall)?;
    }
    match fetched {
        Fetched::Miss(_) => reply::miss(turn.out(), frame),
        Fetched::Refused(refuser) => turn.refuse(frame.style, refuser),
        Fetched::Hit(_) if matches!(frame.style, Style::Values { .. }) => reply::end(turn.out()),
        Fetched::Hit(_) | Fetched::NoRoom(_) | Fetched::NotYet(_) | Fetched::OnFlash => {}
    }
    Ok(())
}

/// Reads until it has an answer, or must pause for another client's fill or for flash.
#[cold]
fn wait_for_answer(
    turn: &mut Turn,
    mut fetched: Fetched,
    place: Place,
    read: &dyn Fn(&mut Turn) -> Result<Fetched, Pause>,
    recall: &dyn Fn(&mut Turn) -> Step,
) -> Result<Fetched, Pause> {
    loop {
        fetched = match fetched {
            Fetched::NotYet(limit_ms) => wait_or_read(turn, place, limit_ms, read)?,
            Fetched::OnFlash => recall(turn).and_then(|()| read(turn))?,
            Fetched::Hit(_) | Fetched::Miss(_) | Fetched::NoRoom(_) | Fetched::Refused(_) => {
                return Ok(fetched);
            }
        };
    }
}

/// Tells the store whether the read can wait, and reads again. If it waits, the request stays in
/// the input, and runs again when the key changes, when more input comes, or at the deadline.
fn wait_or_read(
    turn: &mut Turn,
    place: Place,
    limit_ms: u32,
    read: &dyn Fn(&mut Turn) -> Result<Fetched, Pause>,
) -> Result<Fetched, Pause> {
    let (now_ms, Caller { parser, client, waker, waiting, .. }) = (turn.now().ms, turn.caller());
    let deadline = waiting.deadline(place, parser, client.is_waiting(), limit_ms, now_ms);
    let left_ms = deadline.as_ref().map_or(0, |until_ms| (until_ms - now_ms) as u32);
    client.patience().offer =
        Some(deadline.map_or_else(|refusal| refusal, |ms| Offer::Wait(ms, waker.clone())));
    let fetched = read(turn);
    // The key may have come meanwhile.
    turn.caller().client.patience().offer = None;
    let Ok(Fetched::NotYet(ms)) = fetched else { return fetched };
    turn.caller().waiting.is_under_way = true;
    Err(Pause::Wait(Some(ms.min(left_ms))))
}

/// One key of a classic get, which can set only two fields of its `Fetch`. The others are made
/// constants here, for the compiler to leave out their work.
#[inline(never)]
fn fetch_value(
    turn: &mut Turn,
    key: Key,
    &Fetch { touch, one_of_many, .. }: &Fetch,
    with_cas: bool,
) -> Result<Fetched, Pause> {
    let (style, fetch) =
        (Style::Values { with_cas }, &Fetch { touch, one_of_many, ..Fetch::default() });
    read(
        turn,
        key,
        fetch,
        style,
        #[inline(always)]
        move |out, hit| reply::value(out, hit, with_cas),
    )
}

#[inline(never)]
fn fetch_in_style(
    turn: &mut Turn,
    frame: &Frame,
    key: Key,
    fetch: &Fetch,
) -> Result<Fetched, Pause> {
    let now = turn.now();
    read(turn, key, fetch, frame.style, move |out, hit| reply::hit(out, frame, fetch, hit, now))
}

/// Only a hit is answered here. Reads of only a value get their own, far shorter copy of the code.
#[inline(always)]
fn read(
    turn: &mut Turn,
    key: Key,
    fetch: &Fetch,
    style: Style,
    answer: impl FnOnce(&mut Output, &Hit),
) -> Result<Fetched, Pause> {
    match fetch.if_value_only() {
        Some(simple) if !turn.shared().read_followers.any() => {
            fetch_and_count(turn, key, &simple, style, false, answer)
        }
        _ => fetch_in_full(turn, key, fetch, style, answer),
    }
}

#[inline(never)]
fn fetch_in_full(
    turn: &mut Turn,
    key: Key,
    fetch: &Fetch,
    style: Style,
    answer: impl FnOnce(&mut Output, &Hit),
) -> Result<Fetched, Pause> {
    fetch_and_count(turn, key, fetch, style, turn.shared().read_followers.any(), answer)
}

#[inline(always)]
fn fetch_and_count(
    turn: &mut Turn,
    key: Key,
    fetch: &Fetch,
    style: Style,
    followed: bool,
    answer: impl FnOnce(&mut Output, &Hit),
) -> Result<Fetched, Pause> {
    let (store, touches) = (&turn.shared().store, fetch.touch.is_some());
    let (now, mut value_len, mut found) = (turn.now(), 0, None);
    let (call, out) = &mut turn.call_to_read(style);
    let fetched = store.fetch(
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
        turn.splice(offset, pages);
    }
    if let Fetched::NoRoom(len) = fetched {
        return Err(turn.out_of_room(len + reply::MAX_OVERHEAD));
    }
    if let Fetched::NotYet(_) | Fetched::OnFlash = fetched {
        return Ok(fetched);
    }
    turn.meter().sample_read(key, || turn.asker());
    match fetched {
        Fetched::NoRoom(_) | Fetched::NotYet(_) | Fetched::OnFlash | Fetched::Refused(_) => {
            return Ok(fetched);
        }
        Fetched::Hit(class) if touches => {
            turn.meter().count_in(class, ClassCount::TouchHits);
        }
        Fetched::Hit(class) => turn.meter().count_in(class, ClassCount::GetHits),
        Fetched::Miss(miss) => {
            let as_touch = touches && !style.is_meta();
            turn.meter().count(if as_touch { Count::TouchMisses } else { Count::GetMisses });
            match miss {
                Miss::Absent(_) => {}
                Miss::Hidden(rule) => failing::note_hidden_read(turn, rule),
                Miss::Expired => turn.meter().count(Count::GetExpired),
                Miss::Flushed => turn.meter().count(Count::GetFlushed),
            }
        }
    }
    let hit = matches!(fetched, Fetched::Hit(_));
    if !hit {
        turn.meter().sample_miss(key, || turn.asker());
    } else if !fetch.without_value {
        turn.meter().sample_bytes(key.bytes, value_len);
    }
    if followed {
        publish_read(turn, key, fetched, found);
    }
    if !matches!(style, Style::Text { .. }) {
        let count = if hit { PrefixCount::Hits } else { PrefixCount::Misses };
        turn.shared().prefixes.count(key.bytes, count);
    }
    Ok(fetched)
}

#[cold]
fn publish_read(turn: &Turn, key: Key, fetched: Fetched, found: Option<Facts>) {
    let outcome = if found.is_some() { Outcome::Hit } else { Outcome::Miss };
    let mut record = Record::new(Op::Get, outcome, turn.origin(), turn.now().unix_us);
    match (found, fetched) {
        (Some(item), _) => record.set_item(item),
        (None, Fetched::Miss(miss)) => record.set_reason(miss.reason()),
        (None, _) => record.set_reason(Reason::Unknown),
    }
    turn.shared().read_followers.publish(record, key.bytes);
}

/// A get of many keys. Those that remain are at the start of the input.
pub struct MultiGet {
    line_left: usize,
    touch: Option<i64>,
    with_cas: bool,
}

impl MultiGet {
    pub fn new(line_left: usize, touch: Option<i64>, with_cas: bool) -> Self {
        Self { line_left, touch, with_cas }
    }

    pub fn touches(&self) -> bool {
        self.touch.is_some()
    }

    /// The words that would make the remaining keys a request of their own.
    pub fn command(&self) -> String {
        let s = if self.with_cas { "s" } else { "" };
        self.touch.map_or(format!("get{s} "), |exptime| format!("gat{s} {exptime} "))
    }

    /// On a pause, the input starts at the first key that has not been answered.
    pub fn run(&mut self, turn: &mut Turn) -> Step {
        let line = &turn.input()[..self.line_left];
        let step = self.answer(turn, line);
        turn.take(line.len() - if step.is_ok() { 0 } else { self.line_left });
        step
    }

    fn answer(&mut self, turn: &mut Turn, line: &[u8]) -> Step {
        let (store, mut words) = (&turn.shared().store, Words::of(line));
        let fetch = Fetch { touch: self.touch, one_of_many: true, ..Fetch::default() };
        loop {
            let keys: ArrayVec<Key, PREFETCH_BATCH> =
                words.by_ref().take(PREFETCH_BATCH).map(|key| store.key(key)).collect();
            let mut prefetcher = Prefetcher::default();
            turn.caller().client.prefetch(&keys);
            store.prefetch(&keys, &mut prefetcher);
            for &key in &keys {
                prefetcher.advance();
                self.line_left = line.as_ptr_range().end.addr() - key.bytes.as_ptr().addr();
                turn.spend(1)?;
                let read = |turn: &mut Turn| fetch_value(turn, key, &fetch, self.with_cas);
                let mut fetched = read(turn)?;
                if let Fetched::NotYet(_) | Fetched::OnFlash = fetched {
                    let (request, behind) = (turn.caller().requests, &turn.input()[line.len()..]);
                    let place = Place { request, is_quiet: false, behind };
                    let rest = &line[line.len() - self.line_left + key.bytes.len()..];
                    let recall = |turn: &mut Turn| flash::await_values(turn, key, rest);
                    fetched = wait_for_answer(turn, fetched, place, &read, &recall)?;
                }
                // To a client the error ends the reply, as `END` would.
                if let Fetched::Refused(refuser) = fetched {
                    turn.refuse(Style::TEXT, refuser);
                    return Ok(());
                }
            }
            if !keys.is_full() {
                reply::end(turn.out());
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

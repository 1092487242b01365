//! The one way in for every read. The changes that can come with one, a new TTL or a placeholder,
//! go through the write gate.

use memglass_engine::{Cause, Class, Deadline, Handle, Key, Mark, Marks};
use memglass_journal::{Op, Reason};
use memglass_sight::{Call, Stamp};

use super::state::Shard;
use crate::change::{Change, Done, Plan, Version};
use crate::fetch::{Fetch, Fetched, Hit, Miss};
use crate::output::Output;
use crate::rules::Course;

impl Shard {
    /// On a hit, `answer` writes the reply.
    #[inline(always)]
    pub fn read(
        &mut self,
        key: Key,
        fetch: &Fetch,
        call: &mut Call,
        out: &mut Output,
        answer: impl FnOnce(&mut Output, &Hit),
    ) -> Fetched {
        if self.observers.has_read_rules
            && let Some(rule) = self.rule_hiding(key, call)
        {
            return Fetched::Miss(Miss::Hidden(rule));
        }
        let (table, mut hook) = self.table_and_hook();
        let found = table.find_live(key, call.now, &mut hook);
        drop(hook);
        let (head, old_deadline, wins, age_limit) = match found {
            Ok(head) => {
                let item = self.table.item(head);
                if !fetch.without_value
                    && let Some(obstacle) = out.obstacle_to(item)
                {
                    return obstacle;
                }
                if self.observers.has_read_rules {
                    let refreshable = fetch.if_value_only().map(|fetch| fetch.reading(false));
                    if self.rule_on_hit(key, head, refreshable, call) {
                        return Fetched::Miss(Miss::Absent(Reason::Expired));
                    }
                }
                let item = self.table.item(head);
                // A client that may not store the new value would keep the others from computing it.
                let wins = fetch.wins(item, call.now)
                    && !call.client.is_read_only()
                    && !self.rules().in_force().bars(call.writer(), key.bytes);
                let deadline = Some(item.deadline());
                match fetch.touch.map(|exptime| self.touch(key, Some(head), exptime, call)) {
                    Some(Done { refused_by: Some(by), .. }) => return Fetched::Refused(by),
                    Some(touched) => (head, deadline, wins, touched.age_limit),
                    None => (head, deadline, wins, Deadline::NEVER),
                }
            }
            Err(cause) => match self.miss(key, cause, fetch, call) {
                (_, Some(Done { refused_by: Some(by), .. })) => return Fetched::Refused(by),
                (_, Some(Done { head: Some(created), age_limit, .. })) => {
                    (created, None, true, age_limit)
                }
                (fetched, _) => return fetched,
            },
        };
        let (item, latest) = (self.table.item(head), Stamp::latest(&self.observers.journal));
        let class = Class::of_item(key.bytes.len(), item.value_len());
        answer(out, &Hit { item, cas: self.tokens().of(item), old_deadline, age_limit, wins });
        if item.is_compressed() && !fetch.without_value {
            self.observers.counters.count_deferred(item);
            out.set_hot(self.table.is_getting_hot(item));
        }
        if old_deadline.is_none() {
            // Storing the placeholder has made the client forget its miss.
            call.client.note_placeholder(key, fetch.reading(wins), latest, call.now);
        } else if self.observers.sight.hit(key, item, fetch.reading(wins), latest, call) {
            self.table.note_use(head);
        }
        if wins {
            self.table.set_mark(head, Mark::Won, true);
        }
        if !fetch.peek {
            self.table.note_read(head, call.now);
        }
        Fetched::Hit(class)
    }

    /// `cause` is that of a dead item that was found. Also returns what came of the placeholder or
    /// the touch, if either was asked for.
    #[inline(always)]
    fn miss(
        &mut self,
        key: Key,
        cause: Option<Cause>,
        fetch: &Fetch,
        call: &mut Call,
    ) -> (Fetched, Option<Done>) {
        // Any who wait may be chosen to load the key.
        let may_wait =
            self.observers.has_read_rules && fetch.may_wait() && !call.client.is_read_only();
        let course = if may_wait { self.rule_on_miss(key, call) } else { Course::Miss };
        if let Course::NotYet(ms) = course {
            return (Fetched::NotYet(ms), None);
        }
        let miss = match cause {
            None => Miss::Absent(self.table.why_absent(key)),
            Some(Cause::Flushed) => Miss::Flushed,
            Some(_) => Miss::Expired,
        };
        let latest = Stamp::latest(&self.observers.journal);
        self.observers.sight.miss(key, miss.reason(), fetch.reading(false), latest, call);
        if course == Course::GiveUp {
            self.observers.sight.note_overdue(key, call.now);
        }
        let miss = Fetched::Miss(miss);
        let Some(vivify) = fetch.vivify else {
            return (miss, fetch.touch.map(|exptime| self.touch(key, None, exptime, call)));
        };
        let placeholder = Version {
            marks: Marks::default().with(Mark::BinaryKey, vivify.binary_key),
            ..Version::of(&[], 0, Deadline::from_exptime(vivify.exptime, call.now), fetch.new_cas)
        };
        (
            miss,
            Some(self.change(key, None, &mut Change::new(Op::Add, Plan::Store(placeholder)), call)),
        )
    }

    #[inline(never)]
    fn touch(&mut self, key: Key, old: Option<Handle>, exptime: i64, call: &mut Call) -> Done {
        let plan = Plan::Touch(Deadline::from_exptime(exptime, call.now));
        self.change(key, old, &mut Change::new(Op::Touch, plan), call)
    }
}

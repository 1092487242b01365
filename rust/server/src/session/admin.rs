//! The commands that change no item.

use std::sync::atomic::Ordering::Relaxed;

use memglass_protocol::{Admin, Detail, Dump, Error, Frame, StatsGroup, Style, error, reply};
use memglass_store::{Call, Fetch, Fetched, Output};

use super::state::State;
use super::turn::{Pause, Step, Turn};
use super::{permissions, reports};
use crate::counters::Count;
use crate::log::Level;
use crate::stats;
use crate::tasks::{Task, TaskReply};

/// In plain requests: most of these visit every shard.
pub const ADMIN_COST: usize = 128;

impl Turn<'_, '_> {
    pub(super) fn run_admin(&mut self, frame: &Frame, admin: Admin) -> Step {
        let (shared, style, now) = (self.shared, frame.style, self.now);
        if let Err(error) = permissions::check(admin, shared).and_then(|()| self.validate(admin)) {
            reply::error(self.out, style, error);
            return Ok(());
        }
        if !matches!(admin, Admin::Noop | Admin::Version | Admin::Inspect) {
            self.credit = self.credit.saturating_sub(ADMIN_COST);
        }
        let mut decoded = [0; _];
        let key = frame.decoded_key(&mut decoded);
        match admin {
            Admin::Noop => reply::line(self.out, style, "MN"),
            Admin::Version => reply::version(self.out, style),
            Admin::Quit => {
                reply::quit(self.out, style);
                return Err(Pause::Close);
            }
            Admin::Shutdown => {
                shared.log.write(Level::Info, format_args!("a client sent shutdown"));
                shared.lifetime.end();
                return Err(Pause::Close);
            }
            Admin::Verbosity(level) => {
                shared.log.verbosity.store(level, Relaxed);
                reply::line(self.out, style, "OK");
            }
            Admin::Crawler { enabled } => {
                shared.crawler_enabled.store(enabled, Relaxed);
                reply::line(self.out, style, "OK");
            }
            Admin::IgnoredTuning => reply::line(self.out, style, "OK"),
            Admin::Stats(group) => self.stats(group, style)?,
            Admin::ExtstoreStats => reply::stats(self.out, style, &[]),
            Admin::Inspect => self.inspect(key),
            Admin::Dump(dump, classes) => self.begin_dump(dump, classes),
            Admin::Watch(watch) => self.begin_watch(watch),
            Admin::Tail { reads } => self.begin_tail(key, reads),
            Admin::Explain => self.report(|out| reports::explain(out, shared, key, now))?,
            Admin::Doctor { seconds } => {
                self.report(|out| reports::doctor(out, shared, seconds, now))?
            }
            Admin::Top => self.report(|out| reports::top(out, shared, now))?,
            Admin::Keys => self.report(|out| reports::keys(out, shared, now))?,
            Admin::Size => self.report(|out| reports::size(out, shared, now))?,
            Admin::Clients => self.report(|out| reports::clients(out, shared, now))?,
            Admin::Rules => self.report(|out| reports::rules(out, shared, key, now))?,
            Admin::DeleteMatching { dry_run } => self.begin_purge(key, dry_run),
            Admin::MemoryLimit { megabytes } => {
                self.post_task(Task::SetMemoryLimit((megabytes as usize) << 20), style);
            }
            Admin::RefreshCertificates => self.post_task(Task::RefreshCertificates, style),
            Admin::SaslMechanisms => reply::message(self.out, style, "PLAIN", "PLAIN"),
            Admin::Login { user, password } => self.log_in(user, password, style),
        }
        Ok(())
    }

    /// The error for a command that is allowed, but that memcached would refuse as it stands.
    #[expect(clippy::wildcard_enum_match_arm, reason = "`permissions` lists every command")]
    fn validate(&self, admin: Admin) -> Result<(), &'static Error> {
        let pipelined = !self.out.is_empty();
        match admin {
            Admin::Dump(Dump::Metadata, _) if pipelined => Err(error::PIPELINED_METADUMP),
            Admin::Dump(Dump::Keys, _) if pipelined => Err(error::PIPELINED_MGDUMP),
            Admin::Watch(_) if pipelined => Err(error::PIPELINED_WATCH),
            Admin::MemoryLimit { megabytes: ..8 } => Err(error::MEMLIMIT_TOO_SMALL),
            Admin::MemoryLimit { megabytes: 1_000_000_001.. } => Err(error::MEMLIMIT_IN_BYTES),
            _ => Ok(()),
        }
    }

    /// A reply whose size is known only once it is written. It is written again if it is too long.
    pub(super) fn report(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Step {
        let start = self.out.len();
        write(self.out);
        let len = self.out.len() - start;
        if self.reply_bytes() <= self.room {
            return Ok(());
        }
        self.out.truncate(start);
        // The margin is for its growth meanwhile.
        Err(self.out_of_room(len + len / 8))
    }

    fn stats(&mut self, group: StatsGroup, style: Style) -> Step {
        let (shared, now) = (self.shared, self.now);
        match group {
            StatsGroup::Reset => {
                stats::reset(shared, now);
                reply::line(self.out, style, "RESET");
            }
            StatsGroup::Detail(Detail::Dump) => {
                self.report(|out| reply::stats_detail(out, style, &shared.prefixes.lines()))?;
            }
            StatsGroup::Detail(switch) => {
                shared.prefixes.enabled.store(switch == Detail::On, Relaxed);
                reply::line(self.out, style, "OK");
            }
            StatsGroup::General
            | StatsGroup::Settings
            | StatsGroup::Items
            | StatsGroup::Slabs
            | StatsGroup::Sizes
            | StatsGroup::Connections
            | StatsGroup::Audit
            | StatsGroup::Rules
            | StatsGroup::Families => {
                let fields = stats::report(shared, group, now).unwrap_or_default();
                self.report(|out| reply::stats(out, style, &fields))?;
            }
        }
        Ok(())
    }

    fn inspect(&mut self, key: &[u8]) {
        let (store, now) = (&self.shared.store, self.now);
        self.meter.count(Count::Inspections);
        let peek = Fetch { peek: true, without_value: true, ..Fetch::default() };
        let call = &mut Call { client: &mut self.session.client, now, silent: false };
        let found =
            store.fetch(store.key(key), &peek, call, &mut Output::new(self.out, 0), |out, hit| {
                reply::listing::inspection(out, hit, now);
            });
        if !matches!(found, Fetched::Hit(_)) {
            reply::line(self.out, Style::TEXT, "EN");
        }
    }

    fn log_in(&mut self, user: &[u8], password: &[u8], style: Style) {
        let admitted = self.shared.users.admits(user, password);
        self.session.parser.awaiting_login = !admitted;
        self.meter.count(Count::Logins);
        if admitted {
            self.session.client.origin.writer = self.shared.store.writers.id(user);
            reply::message(self.out, style, "STORED", "Authenticated");
        } else {
            self.meter.count(Count::FailedLogins);
            self.log_failed_login(user);
            reply::error(self.out, style, error::LOGIN_FAILED);
        }
    }

    fn log_failed_login(&self, user: &[u8]) {
        let (log, address) = (&self.shared.log, self.session.client.origin.address());
        let Some(address) = address.filter(|_| log.failed_logins.allows()) else { return };
        // Any other name may be a password in the wrong field, such as an old or mistyped one.
        let name = if self.shared.users.knows(user) {
            format!("{:?}", String::from_utf8_lossy(user))
        } else {
            "an unknown user".to_owned()
        };
        log.write(Level::Warning, format_args!("failed login as {name} from {address}"));
    }

    fn post_task(&mut self, task: Task, style: Style) {
        self.session.state = State::AwaitingTask(self.shared.tasks.post(task), style.for_error());
    }

    pub(super) fn await_task(&mut self, task_reply: TaskReply, style: Style<'static>) -> Step {
        let step = task_reply
            .get()
            .ok_or(Pause::Task)
            .and_then(|line| self.report(|out| reply::line(out, style, line)));
        if step.is_err() {
            self.session.state = State::AwaitingTask(task_reply, style);
        }
        step
    }
}

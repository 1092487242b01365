//! The commands that change no item.

use std::sync::atomic::Ordering::Relaxed;

use memglass_protocol::{Admin, Detail, Dump, Error, Frame, StatsGroup, Style, error, reply};
use memglass_store::{Fetch, Fetched, Refuser};

use super::dump::Dumping;
use super::follow::Follower;
use super::items::ADMIN_COST;
use super::purge::Purge;
use super::state::State;
use super::turn::{Pause, Step, Turn};
use super::{failing, login, permissions};
use crate::counters::Count;
use crate::log::Level;
use crate::tasks::Task;
use crate::{reports, stats};

pub fn run<'a>(
    state: &mut State<'a>,
    turn: &mut Turn<'a, '_>,
    frame: &Frame,
    admin: Admin,
) -> Step {
    let (shared, style, now) = (turn.shared(), frame.style, turn.now());
    let pipelined = !turn.out().is_empty();
    if turn.caller().client.is_read_only() && permissions::changes_something(admin) {
        turn.refuse(style, Refuser::ReadOnly);
        return Ok(());
    }
    if let Err(error) = permissions::check(admin, turn).and_then(|()| validate(admin, pipelined)) {
        reply::error(turn.out(), style, error);
        failing::note_error(turn, frame, error);
        return Ok(());
    }
    if !matches!(admin, Admin::Noop | Admin::Version | Admin::Inspect) {
        turn.charge(ADMIN_COST);
    }
    let mut decoded = [0; _];
    let key = frame.decoded_key(&mut decoded);
    match admin {
        Admin::Noop => reply::line(turn.out(), style, "MN"),
        Admin::Version => reply::version(turn.out(), style),
        Admin::Quit => {
            reply::quit(turn.out(), style);
            return Err(Pause::Close);
        }
        Admin::Shutdown => {
            shared.log.write(Level::Info, format_args!("a client sent shutdown"));
            shared.lifetime.end();
            return Err(Pause::Close);
        }
        Admin::Verbosity(level) => {
            shared.log.verbosity.store(level, Relaxed);
            reply::line(turn.out(), style, "OK");
        }
        Admin::Crawler { enabled } => {
            shared.crawler_enabled.store(enabled, Relaxed);
            reply::line(turn.out(), style, "OK");
        }
        Admin::IgnoredTuning => reply::line(turn.out(), style, "OK"),
        Admin::Stats(group) => stats(turn, group, style)?,
        Admin::Extstore(tuning) => {
            shared.store.tier().zip(tuning).inspect(|&(tier, tuning)| tier.tune(tuning));
            reply::line(turn.out(), style, "OK");
        }
        Admin::Inspect => inspect(turn, key),
        Admin::Dump(dump, classes) => *state = State::Dumping(Dumping::begin(turn, dump, classes)?),
        Admin::Watch(watch) => {
            *state = Follower::watch(turn, watch).map_or(State::Ready, State::Following)
        }
        Admin::Tail { reads } => {
            *state = Follower::tail(turn, key, reads).map_or(State::Ready, State::Following)
        }
        Admin::Explain => {
            turn.report_in_view(|out, view| reports::explain(out, shared, view, key, now))?
        }
        Admin::Peek => {
            turn.report_in_view(|out, view| reports::peek(out, shared, view, key, now))?
        }
        Admin::Sample => turn.delegate(Task::Sample, style)?,
        Admin::Doctor { seconds } => turn.delegate(Task::Doctor { seconds }, style)?,
        Admin::Top => turn.delegate(Task::Top, style)?,
        Admin::Keys => turn.delegate(Task::Keys, style)?,
        Admin::Size => turn.delegate(Task::Size, style)?,
        Admin::Clients => turn.report(|out| reports::clients(out, shared, now))?,
        Admin::Rules => {
            turn.report_in_view(|out, view| reports::rules(out, shared, view, key, now))?
        }
        Admin::DeleteMatching { dry_run } => {
            *state = State::Purging(Purge::begin(turn, key, dry_run)?)
        }
        Admin::MemoryLimit { megabytes } => {
            turn.delegate(Task::SetMemoryLimit((megabytes as usize) << 20), style)?;
        }
        Admin::RefreshCertificates => turn.delegate(Task::RefreshCertificates, style)?,
        Admin::SaslMechanisms => reply::message(turn.out(), style, "PLAIN", "PLAIN"),
        Admin::Login { user, password } => login::log_in(turn, user, password, style),
    }
    Ok(())
}

/// The error for a command that is allowed, but that memcached would refuse as it stands.
#[expect(clippy::wildcard_enum_match_arm, reason = "`permissions` lists every command")]
fn validate(admin: Admin, pipelined: bool) -> Result<(), &'static Error> {
    match admin {
        Admin::Dump(Dump::Metadata, _) if pipelined => Err(error::PIPELINED_METADUMP),
        Admin::Dump(Dump::Keys, _) if pipelined => Err(error::PIPELINED_MGDUMP),
        Admin::Watch(_) if pipelined => Err(error::PIPELINED_WATCH),
        Admin::MemoryLimit { megabytes: ..8 } => Err(error::MEMLIMIT_TOO_SMALL),
        Admin::MemoryLimit { megabytes: 1_000_000_001.. } => Err(error::MEMLIMIT_IN_BYTES),
        _ => Ok(()),
    }
}

fn stats(turn: &mut Turn, group: StatsGroup, style: Style) -> Step {
    let (shared, now) = (turn.shared(), turn.now());
    match group {
        StatsGroup::Reset => turn.delegate(Task::ResetStats, style)?,
        StatsGroup::Detail(Detail::Dump) => {
            turn.report(|out| reply::stats_detail(out, style, &shared.prefixes.lines()))?;
        }
        StatsGroup::Detail(switch) => {
            shared.prefixes.enabled.store(switch == Detail::On, Relaxed);
            reply::line(turn.out(), style, "OK");
        }
        StatsGroup::General
        | StatsGroup::Settings
        | StatsGroup::Items
        | StatsGroup::Slabs
        | StatsGroup::Sizes
        | StatsGroup::Connections
        | StatsGroup::Audit
        | StatsGroup::Rules
        | StatsGroup::Extstore
        | StatsGroup::Families => {
            let fields = stats::report(shared, &turn.view(), group, now).unwrap_or_default();
            turn.report(|out| reply::stats(out, style, &fields))?;
        }
    }
    Ok(())
}

fn inspect(turn: &mut Turn, key: &[u8]) {
    let (store, now) = (&turn.shared().store, turn.now());
    turn.meter().count(Count::Inspections);
    let peek = Fetch { peek: true, without_value: true, ..Fetch::default() };
    let (mut call, mut out) = turn.call_to_read(Style::TEXT);
    let found = store.fetch(store.key(key), &peek, &mut call, &mut out, |out, hit| {
        reply::listing::inspection(out, hit, now);
    });
    if !matches!(found, Fetched::Hit(_)) {
        reply::line(turn.out(), Style::TEXT, "EN");
    }
}

//! Which admin commands the settings allow, and to whom. A command must be listed here before it
//! can run.

use memglass_protocol::{Admin, Detail, Dump, Error, StatsGroup, error};

use super::turn::Turn;

/// The error for a command that is turned off.
pub fn check(admin: Admin, turn: &Turn) -> Result<(), &'static Error> {
    let (settings, users) = (&turn.shared().settings, &turn.shared().users);
    let (allowed, error) = match admin {
        Admin::Dump(Dump::Items { .. }, _) => (settings.allow_dump, error::CACHEDUMP_FORBIDDEN),
        Admin::Dump(Dump::Metadata, _) => (settings.allow_dump, error::METADUMP_FORBIDDEN),
        Admin::Dump(Dump::Keys, _) => (settings.allow_dump, error::MGDUMP_FORBIDDEN),
        // A prefix does not tell whose keys it came from.
        Admin::Stats(StatsGroup::Detail(Detail::Dump)) if settings.allow_dump => {
            (!turn.view().hides_any(), error::DETAIL_FORBIDDEN)
        }
        Admin::Stats(StatsGroup::Detail(_)) => (settings.allow_dump, error::DETAIL_FORBIDDEN),
        Admin::Explain => (settings.allow_dump, error::EXPLAIN_FORBIDDEN),
        Admin::Peek => (settings.allow_dump, error::PEEK_FORBIDDEN),
        Admin::Sample => (settings.allow_dump, error::SAMPLE_FORBIDDEN),
        Admin::Doctor { .. } => (settings.allow_dump, error::DOCTOR_FORBIDDEN),
        Admin::Top => (settings.allow_dump, error::TOP_FORBIDDEN),
        Admin::Keys => (settings.allow_dump, error::KEYS_FORBIDDEN),
        Admin::Size => (settings.allow_dump, error::SIZE_FORBIDDEN),
        Admin::Clients => (settings.allow_dump, error::CLIENTS_FORBIDDEN),
        Admin::Rules => (settings.allow_dump, error::RULES_FORBIDDEN),
        // Even a count gives keys away, a byte at a time.
        Admin::DeleteMatching { dry_run: true } if settings.allow_flush => {
            (settings.allow_dump, error::DRY_RUN_FORBIDDEN)
        }
        Admin::DeleteMatching { .. } => (settings.allow_flush, error::DELETE_MATCHING_FORBIDDEN),
        Admin::Watch(_) => (settings.allow_watch, error::WATCH_FORBIDDEN),
        Admin::Tail { .. } => (settings.allow_watch, error::TAIL_FORBIDDEN),
        Admin::Shutdown => (settings.allow_shutdown, error::SHUTDOWN_FORBIDDEN),
        Admin::Extstore(_) => (turn.shared().store.tier().is_some(), error::UNKNOWN_COMMAND),
        Admin::SaslMechanisms | Admin::Login { .. } => (users.exist, error::UNKNOWN_COMMAND),
        Admin::Noop
        | Admin::Version
        | Admin::Quit
        | Admin::Verbosity(_)
        | Admin::Inspect
        | Admin::Crawler { .. }
        | Admin::IgnoredTuning
        | Admin::MemoryLimit { .. }
        | Admin::RefreshCertificates
        | Admin::Stats(
            StatsGroup::General
            | StatsGroup::Settings
            | StatsGroup::Items
            | StatsGroup::Slabs
            | StatsGroup::Sizes
            | StatsGroup::Connections
            | StatsGroup::Audit
            | StatsGroup::Families
            | StatsGroup::Rules
            | StatsGroup::Extstore
            | StatsGroup::Reset,
        ) => return Ok(()),
    };
    if allowed { Ok(()) } else { Err(error) }
}

/// Whether it is kept from read-only users.
pub fn changes_something(admin: Admin) -> bool {
    match admin {
        Admin::DeleteMatching { dry_run } => !dry_run,
        Admin::Stats(group) => {
            matches!(group, StatsGroup::Reset | StatsGroup::Detail(Detail::On | Detail::Off))
        }
        Admin::Verbosity(_)
        | Admin::Crawler { .. }
        | Admin::IgnoredTuning
        | Admin::Extstore(_)
        | Admin::MemoryLimit { .. }
        | Admin::Shutdown
        | Admin::RefreshCertificates => true,
        Admin::Noop
        | Admin::Version
        | Admin::Quit
        | Admin::Inspect
        | Admin::Dump(..)
        | Admin::Watch(_)
        | Admin::Explain
        | Admin::Peek
        | Admin::Sample
        | Admin::Doctor { .. }
        | Admin::Top
        | Admin::Keys
        | Admin::Size
        | Admin::Clients
        | Admin::Rules
        | Admin::Tail { .. }
        | Admin::SaslMechanisms
        | Admin::Login { .. } => false,
    }
}

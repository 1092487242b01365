//! Which admin commands the settings allow. A command must be listed here before it can run.

use memglass_protocol::{Admin, Dump, Error, StatsGroup, error};

use crate::shared::Shared;

/// The error for a command that is turned off.
pub fn check(admin: Admin, shared: &Shared) -> Result<(), &'static Error> {
    let settings = &shared.settings;
    let (allowed, error) = match admin {
        Admin::Dump(Dump::Items { .. }, _) => (settings.allow_dump, error::CACHEDUMP_FORBIDDEN),
        Admin::Dump(Dump::Metadata, _) => (settings.allow_dump, error::METADUMP_FORBIDDEN),
        Admin::Dump(Dump::Keys, _) => (settings.allow_dump, error::MGDUMP_FORBIDDEN),
        Admin::Stats(StatsGroup::Detail(_)) => (settings.allow_dump, error::DETAIL_FORBIDDEN),
        Admin::Explain => (settings.allow_dump, error::EXPLAIN_FORBIDDEN),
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
        Admin::Extstore(_) => (shared.store.tier().is_some(), error::UNKNOWN_COMMAND),
        Admin::SaslMechanisms | Admin::Login { .. } => {
            (shared.users.must_log_in, error::UNKNOWN_COMMAND)
        }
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

//! The vocabulary of events. docs/events.md and docs/auditing.md say what each name means.

use zerocopy::{Immutable, IntoBytes, TryFromBytes};

macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(TryFromBytes, IntoBytes, Immutable)]
        #[repr(u8)]
        pub enum $type { $(#[doc = concat!("`", $name, "`")] $variant,)* }

        impl $type {
            /// Every variant, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that users see.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The inverse of [`Self::name`].
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|known| known.name() == name)
            }
        }
    };
}

named! {
    /// What was asked for, or what befell an item.
    Op {
        Set = "set",
        Add = "add",
        Replace = "replace",
        Append = "append",
        Prepend = "prepend",
        Cas = "cas",
        Incr = "incr",
        Decr = "decr",
        Touch = "touch",
        Delete = "delete",
        Invalidate = "invalidate",
        FlushAll = "flush_all",
        Evict = "evict",
        Expire = "expire",
        Get = "get",
    }
}

named! {
    /// What came of an operation.
    Outcome {
        Stored = "stored",
        Touched = "touched",
        Deleted = "deleted",
        Flushed = "flushed",
        Scheduled = "scheduled",
        Evicted = "evicted",
        Expired = "expired",
        NotStored = "not_stored",
        Exists = "exists",
        NotFound = "not_found",
        TooLarge = "too_large",
        NoMemory = "no_memory",
        BadLength = "bad_length",
        NonNumeric = "non_numeric",
        Malformed = "malformed",
        Forbidden = "forbidden",
        Hit = "hit",
        Miss = "miss",
        Refused = "refused",
    }
}

named! {
    /// Why a key is not there.
    Reason {
        Expired = "expired",
        Evicted = "evicted",
        Deleted = "deleted",
        Flushed = "flushed",
        Unknown = "unknown",
    }
}

named! {
    /// A mistake that shows only when the nodes of a pool are compared, which the commands do.
    PoolFinding {
        StaleCopy = "stale_copy",
        WrongNode = "wrong_node",
        LeftoverCopy = "leftover_copy",
    }
}

named! {
    /// A mistake that an event shows.
    Finding {
        LostUpdate = "lost_update",
        BlindOverwrite = "blind_overwrite",
        FlagsChanged = "flags_changed",
        TtlKeptAlive = "ttl_kept_alive",
        ExpiredOnArrival = "expired_on_arrival",
        WriteAfterEviction = "write_after_eviction",
        BadLength = "bad_length",
        HiddenError = "hidden_error",
        StaleFill = "stale_fill",
        Stampede = "stampede",
        NeverRead = "never_read",
        NeverHit = "never_hit",
        TooLarge = "too_large",
        BadKey = "bad_key",
        NotANumber = "not_a_number",
        FarFuture = "far_future",
        StuckLock = "stuck_lock",
        Flush = "flush",
        FailingClient = "failing_client",
    }
}

named! {
    /// Why a client's request or connection has failed. docs/findings.md says when.
    Failure {
        UnknownCommand = "unknown_command",
        Malformed = "malformed",
        WrongProtocol = "wrong_protocol",
        Tls = "tls",
        NoLogin = "no_login",
        FailedLogin = "failed_login",
        ReadOnly = "read_only",
        TurnedOff = "turned_off",
        Rule = "rule",
        HiddenKey = "hidden_key",
        NoMemory = "no_memory",
        TooManyConnections = "too_many_connections",
        StalledUpload = "stalled_upload",
        StalledReader = "stalled_reader",
        Idle = "idle",
    }
}

named! {
    /// What a rule does. docs/rules.md says when.
    Action {
        DropStaleFill = "drop_stale_fill",
        DropDoubtfulFill = "drop_doubtful_fill",
        DropLostUpdate = "drop_lost_update",
        DropBlindOverwrite = "drop_blind_overwrite",
        RefuseWithoutCas = "refuse_without_cas",
        RefuseWriter = "refuse_writer",
        CutTtl = "cut_ttl",
        EvictOverCap = "evict_over_cap",
        DropOversized = "drop_oversized",
        KeepReserved = "keep_reserved",
        ExpireDoubtfulFill = "expire_doubtful_fill",
        Coalesce = "coalesce",
        WaitInVain = "wait_in_vain",
        SkipWait = "skip_wait",
        RefreshEarly = "refresh_early",
        HideKey = "hide_key",
        RefuseReader = "refuse_reader",
    }
}

named! {
    /// Whether a rule acts, or only says what it would have done.
    RuleMode {
        Enforce = "enforce",
        Report = "report",
    }
}

impl Op {
    /// Whether, of all who follow events, only [`ReadFollowers`](crate::ReadFollowers) hear of it.
    pub fn is_read(self) -> bool {
        self == Self::Get
    }

    /// Whether a client loses a change if the key is absent.
    pub fn needs_the_value(self) -> bool {
        !matches!(self, Self::Touch | Self::Delete | Self::Invalidate)
    }

    /// Whether the request carries a value.
    pub fn is_storage(self) -> bool {
        match self {
            Self::Set | Self::Add | Self::Replace | Self::Append | Self::Prepend | Self::Cas => {
                true
            }
            Self::Incr
            | Self::Decr
            | Self::Touch
            | Self::Delete
            | Self::Invalidate
            | Self::FlushAll
            | Self::Evict
            | Self::Expire
            | Self::Get => false,
        }
    }
}

impl Outcome {
    /// Whether it is what comes of a read.
    pub fn is_read(self) -> bool {
        matches!(self, Self::Hit | Self::Miss)
    }

    /// An error, as against a condition that did not hold.
    pub fn is_error(self) -> bool {
        match self {
            Self::Stored
            | Self::Touched
            | Self::Deleted
            | Self::Flushed
            | Self::Scheduled
            | Self::Evicted
            | Self::Expired
            | Self::NotStored
            | Self::Exists
            | Self::NotFound
            | Self::Hit
            | Self::Miss => false,
            Self::TooLarge
            | Self::NoMemory
            | Self::BadLength
            | Self::NonNumeric
            | Self::Malformed
            | Self::Forbidden
            | Self::Refused => true,
        }
    }
}

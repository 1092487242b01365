//! The commands that change no item, and their arguments.

use memglass_store::{Class, Tuning};

/// A command that changes no item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admin<'a> {
    /// `mn`, or the binary No-op.
    Noop,
    /// `version`.
    Version,
    /// `quit`.
    Quit,
    /// `verbosity`, with the new level.
    Verbosity(u32),
    /// `stats`.
    Stats(StatsGroup),
    /// `extstore`, with the setting that it changes, unless that is one without an effect.
    Extstore(Option<Tuning>),
    /// `me`, which describes the item under the frame's key.
    Inspect,
    /// A listing of the items in some size classes.
    Dump(Dump, Classes),
    /// `lru_crawler enable` or `disable`.
    Crawler {
        /// What `stats settings` will show. Expiry runs either way.
        enabled: bool,
    },
    /// A setting of memcached's crawler or slab mover, which is accepted and has no effect.
    IgnoredTuning,
    /// `watch`.
    Watch(Watch),
    /// `cache_memlimit`.
    MemoryLimit {
        /// The new limit.
        megabytes: u32,
    },
    /// `shutdown`.
    Shutdown,
    /// `refresh_certs`.
    RefreshCertificates,
    /// `explain`, of the frame's key.
    Explain,
    /// `peek`, at the frame's key.
    Peek,
    /// `sample`.
    Sample,
    /// `doctor`.
    Doctor {
        /// How far back to look.
        seconds: Option<u32>,
    },
    /// `top`.
    Top,
    /// `keys`.
    Keys,
    /// `size`.
    Size,
    /// `clients`.
    Clients,
    /// `rules`: all of them or, if the frame has a key, the one that it comes under.
    Rules,
    /// `delete_matching`. The frame's key is the pattern.
    DeleteMatching {
        /// Only count the keys.
        dry_run: bool,
    },
    /// `tail`. The frame's key is the pattern.
    Tail {
        /// Whether reads are wanted as well as changes.
        reads: bool,
    },
    /// The binary request for the list of SASL mechanisms.
    SaslMechanisms,
    /// A login, by SASL PLAIN or by the first `set` of a text connection.
    Login {
        /// The user's name, as sent.
        user: &'a [u8],
        /// The password, as sent.
        password: &'a [u8],
    },
}

/// What follows `stats`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatsGroup {
    /// Nothing: the general statistics.
    General,
    /// `settings`.
    Settings,
    /// `items`.
    Items,
    /// `slabs`.
    Slabs,
    /// `sizes`.
    Sizes,
    /// `conns`.
    Connections,
    /// `audit`: the plugins' queues.
    Audit,
    /// `families`: the key families that have names.
    Families,
    /// `rules`: what each rule has done.
    Rules,
    /// `extstore`: the regions of flash.
    Extstore,
    /// `reset`, which sets the counters to zero.
    Reset,
    /// `detail`: counts by key prefix.
    Detail(Detail),
}

/// What follows `stats detail`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Start counting.
    On,
    /// Stop counting.
    Off,
    /// List the counts.
    Dump,
}

/// The format of a listing of items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dump {
    /// `lru_crawler metadump`.
    Metadata,
    /// `lru_crawler mgdump`.
    Keys,
    /// `stats cachedump`.
    Items {
        /// The most items to list.
        limit: u64,
    },
}

/// A set of size classes, as a bit for each class id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Classes(pub(crate) u64);

impl Classes {
    /// Whether the request named this class.
    pub fn contains(self, class: Class) -> bool {
        self.0 >> class.id() & 1 == 1
    }
}

/// The kinds of event that a `watch` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Watch {
    /// Reads.
    pub fetchers: bool,
    /// Attempts to store an item.
    pub mutations: bool,
    /// Items that left to make room.
    pub evictions: bool,
    /// Items that a client deleted.
    pub deletions: bool,
}

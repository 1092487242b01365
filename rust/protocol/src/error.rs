//! Every error reply, in memcached's words, since clients match on them.

/// The status of a binary response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The request succeeded.
    Success = 0x00,
    /// There is no such key.
    NotFound = 0x01,
    /// The key exists, or its CAS token has changed.
    Exists = 0x02,
    /// The item is over the size limit.
    TooLarge = 0x03,
    /// The request is malformed.
    Invalid = 0x04,
    /// The condition of a write did not hold.
    NotStored = 0x05,
    /// The value is not a counter.
    NonNumeric = 0x06,
    /// The client has not logged in, or the command is turned off.
    Denied = 0x20,
    /// There is no such opcode.
    UnknownCommand = 0x81,
    /// There is no room for the item.
    NoMemory = 0x82,
}

impl Status {
    /// The body of a response with this status.
    pub fn text(self) -> &'static str {
        match self {
            Self::Success => "",
            Self::NotFound => "Not found",
            Self::Exists => "Data exists for key.",
            Self::TooLarge => "Too large.",
            Self::Invalid => "Invalid arguments",
            Self::NotStored => "Not stored.",
            Self::NonNumeric => "Non-numeric server-side value for incr or decr",
            Self::Denied => "Auth failure.",
            Self::UnknownCommand => "Unknown command",
            Self::NoMemory => "Out of memory allocating item",
        }
    }
}

/// An error in its text form and its binary form.
#[derive(Debug, PartialEq, Eq)]
pub struct Error {
    /// The reply in the text and meta protocols, without its ending.
    pub line: &'static str,
    /// The reply in the binary protocol.
    pub status: Status,
}

macro_rules! errors {
    ($($name:ident: $status:ident = $line:literal;)*) => {
        $(
            #[doc = concat!("`", $line, "`")]
            pub const $name: &Error = &Error { line: $line, status: Status::$status };
        )*
    };
}

errors! {
    UNKNOWN_COMMAND: UnknownCommand = "ERROR";
    BAD_FORMAT: Invalid = "CLIENT_ERROR bad command line format";
    BAD_CHUNK: Invalid = "CLIENT_ERROR bad data chunk";
    BAD_DELTA: Invalid = "CLIENT_ERROR invalid numeric delta argument";
    BAD_EXPTIME: Invalid = "CLIENT_ERROR invalid exptime argument";
    LINE_TOO_LONG: Invalid = "CLIENT_ERROR line too long";
    NON_NUMERIC: NonNumeric = "CLIENT_ERROR cannot increment or decrement non-numeric value";
    TOO_LARGE: TooLarge = "SERVER_ERROR object too large for cache";
    NO_MEMORY_TO_STORE: NoMemory = "SERVER_ERROR out of memory storing object";
    NO_MEMORY: NoMemory = "SERVER_ERROR out of memory";
    UNEXPECTED_OUTCOME: NotStored = "SERVER_ERROR unexpected outcome";
    TOO_MANY_CONNECTIONS: Denied = "ERROR Too many open connections";

    INVALID_FLAG: Invalid = "CLIENT_ERROR invalid flag";
    DUPLICATE_FLAG: Invalid = "CLIENT_ERROR duplicate flag";
    TOO_MANY_FLAGS: Invalid = "CLIENT_ERROR options flags are too long";
    BAD_TOKEN: Invalid = "CLIENT_ERROR bad token in command line format";
    BAD_DELTA_FLAG: Invalid = "CLIENT_ERROR invalid numeric delta value";
    BAD_INITIAL_FLAG: Invalid = "CLIENT_ERROR invalid numeric initial value";
    BAD_ARITHMETIC_FLAG: Invalid = "CLIENT_ERROR invalid or duplicate flag";
    BAD_SET_MODE: Invalid = "CLIENT_ERROR invalid mode for ms M token";
    BAD_ARITHMETIC_MODE: Invalid = "CLIENT_ERROR invalid mode for ma M token";
    LONG_OPAQUE: Invalid = "CLIENT_ERROR opaque token too long";
    BAD_BASE64: Invalid = "CLIENT_ERROR error decoding key";

    UNAUTHENTICATED: Denied = "CLIENT_ERROR unauthenticated";
    LOGIN_FAILED: Denied = "CLIENT_ERROR authentication failure";
    BAD_LOGIN_FORMAT: Denied = "CLIENT_ERROR bad authentication token format";
    BAD_LOGIN_ENDING: Denied = "CLIENT_ERROR bad command line termination";
    LONG_LOGIN: Denied = "CLIENT_ERROR auth token too long";

    UNKNOWN_STATS: NotFound = "ERROR";
    DETAIL_USAGE: NotFound = "CLIENT_ERROR usage: stats detail on|off|dump";
    CACHEDUMP_USAGE: NotFound = "CLIENT_ERROR bad command line";
    BAD_SLAB: Invalid = "CLIENT_ERROR Illegal slab id";
    BAD_CLASS: Invalid = "BADCLASS invalid class id";
    BAD_AUTOMOVE_WINDOW: Invalid = "CLIENT_ERROR automove window too low or too high";
    BAD_SHUTDOWN_MODE: Invalid = "CLIENT_ERROR invalid shutdown mode";
    UNSUPPORTED_WATCH: Invalid = "CLIENT_ERROR watch supports only fetchers, mutations, evictions and deletions";
    TOO_MANY_FOLLOWERS: Denied = "WATCHER_TOO_MANY log watcher limit reached";
    PIPELINED_METADUMP: Invalid = "ERROR cannot pipeline other commands before metadump";
    PIPELINED_MGDUMP: Invalid = "ERROR cannot pipeline other commands before mgdump";
    PIPELINED_WATCH: Invalid = "ERROR cannot pipeline other commands before watch";
    MEMLIMIT_OUT_OF_BOUNDS: Invalid = "MEMLIMIT_ADJUST_FAILED out of bounds or unable to adjust";
    MEMLIMIT_TOO_SMALL: Invalid = "MEMLIMIT_TOO_SMALL cannot set maxbytes to less than 8m";
    MEMLIMIT_IN_BYTES: Invalid = "MEMLIMIT_ADJUST_FAILED input value is megabytes not bytes";

    FLUSH_FORBIDDEN: Denied = "CLIENT_ERROR flush_all not allowed";
    WATCH_FORBIDDEN: Denied = "CLIENT_ERROR watch commands not allowed";
    TAIL_FORBIDDEN: Denied = "CLIENT_ERROR tail not allowed";
    EXPLAIN_FORBIDDEN: Denied = "CLIENT_ERROR explain not allowed";
    PEEK_FORBIDDEN: Denied = "CLIENT_ERROR peek not allowed";
    SAMPLE_FORBIDDEN: Denied = "CLIENT_ERROR sample not allowed";
    DOCTOR_FORBIDDEN: Denied = "CLIENT_ERROR doctor not allowed";
    TOP_FORBIDDEN: Denied = "CLIENT_ERROR top not allowed";
    KEYS_FORBIDDEN: Denied = "CLIENT_ERROR keys not allowed";
    SIZE_FORBIDDEN: Denied = "CLIENT_ERROR size not allowed";
    CLIENTS_FORBIDDEN: Denied = "CLIENT_ERROR clients not allowed";
    RULES_FORBIDDEN: Denied = "CLIENT_ERROR rules not allowed";
    DELETE_MATCHING_FORBIDDEN: Denied = "CLIENT_ERROR delete_matching not allowed";
    DRY_RUN_FORBIDDEN: Denied = "CLIENT_ERROR dry_run not allowed";
    CACHEDUMP_FORBIDDEN: Denied = "CLIENT_ERROR stats cachedump not allowed";
    DETAIL_FORBIDDEN: Denied = "CLIENT_ERROR stats detail not allowed";
    METADUMP_FORBIDDEN: Denied = "ERROR metadump not allowed";
    MGDUMP_FORBIDDEN: Denied = "ERROR key dump not allowed";
    SHUTDOWN_FORBIDDEN: Denied = "SERVER_ERROR: shutdown not enabled";
}

//! The settings that the server acts on, deserialized by name from Python's model, which holds
//! the defaults and checks the values. docs/configuration.md describes each setting.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use memglass_store::{Config, ConfigError};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_bytes::ByteBuf;

use crate::writers::WriterTable;

/// Which protocols clients may speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// A connection's first byte decides.
    Auto,
    /// Text and meta commands only.
    #[serde(rename = "ascii")]
    Text,
    /// The binary protocol only.
    Binary,
}

/// What becomes of a client that does not log in, where there are users.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LoginMode {
    /// It is refused.
    Enforce,
    /// It is served, and `clients` names it.
    Report,
}

/// The `[tls]` table.
#[derive(Clone, Deserialize)]
pub struct TlsSettings {
    /// The certificate chain, in PEM.
    #[serde(deserialize_with = "path")]
    pub chain_cert: PathBuf,
    /// The private key, in PEM.
    #[serde(deserialize_with = "path")]
    pub key: PathBuf,
    /// The authorities that sign clients' certificates.
    #[serde(deserialize_with = "optional_path")]
    pub ca_cert: Option<PathBuf>,
    /// As in memcached: 0 asks for no client certificate, 1 asks, and 2 and 3 insist.
    pub verify_mode: u8,
    /// Otherwise TLS 1.3 is the only version.
    #[serde(rename = "min_version", deserialize_with = "is_tls_1_2")]
    pub allow_tls_1_2: bool,
}

/// The node that `--warm-from` names, and how to reach it.
#[derive(Deserialize)]
pub struct WarmSettings {
    /// For people.
    pub(crate) name: String,
    /// A host or, without a port, the path of a Unix socket.
    #[serde(deserialize_with = "path")]
    pub(crate) location: PathBuf,
    pub(crate) port: Option<u16>,
    pub(crate) bytes_per_second: usize,
    pub(crate) login: Option<(ByteBuf, ByteBuf)>,
    pub(crate) tls: Option<WarmTls>,
}

#[derive(Deserialize)]
pub(crate) struct WarmTls {
    /// The name on the node's certificate.
    pub name: String,
    #[serde(deserialize_with = "path")]
    pub ca: PathBuf,
    #[serde(deserialize_with = "optional_path")]
    pub cert: Option<PathBuf>,
    #[serde(deserialize_with = "optional_path")]
    pub key: Option<PathBuf>,
}

/// Everything that a server is configured with, apart from its listeners and users.
#[derive(Clone, Deserialize)]
pub struct Settings {
    /// The store's share of the settings.
    #[serde(flatten)]
    pub store: Config,
    /// The most clients at once.
    pub max_connections: usize,
    /// How many pipelined requests one client runs before the next has its turn.
    pub requests_per_turn: usize,
    /// Only reported: listeners arrive already listening.
    pub backlog: usize,
    /// Which protocols clients may speak.
    pub protocol: Protocol,
    /// When an idle connection is closed, if ever.
    #[serde(deserialize_with = "seconds_or_never")]
    pub idle_timeout: Option<Duration>,
    /// When a stalled upload or reader is closed.
    #[serde(deserialize_with = "seconds")]
    pub stall_timeout: Duration,
    /// How much is logged at the start.
    pub verbosity: u32,
    /// Whether `flush_all` is allowed.
    pub allow_flush: bool,
    /// Whether `watch` and `tail` are allowed.
    pub allow_watch: bool,
    /// Whether commands that list keys are allowed.
    pub allow_dump: bool,
    /// Whether `shutdown` is allowed.
    pub allow_shutdown: bool,
    /// An ASCII character. With one, `stats detail` is on from the start.
    pub prefix_delimiter: Option<char>,
    /// Only reported: where there are users, both kinds of login work.
    pub sasl: bool,
    /// Whether clients without a login are refused, or only counted.
    pub login_mode: LoginMode,
    /// The users that may change nothing, under every name that they can log in by.
    pub read_only_users: Vec<ByteBuf>,
    /// Names for clients, by address or uid.
    pub writers: WriterTable,
    /// Only reported, so that the dashboard can hide the keys that the audit log hides.
    #[serde(rename = "audit.redact")]
    pub redact: Option<Vec<ByteBuf>>,
    /// `None` when TLS is off.
    pub tls: Option<TlsSettings>,
}

/// Why a server cannot start, or reload, with these settings.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    /// The store has refused its settings.
    #[error(transparent)]
    Store(#[from] ConfigError),
    /// A TLS file could not be read.
    #[error("cannot read {path:?} for TLS: {cause}")]
    UnreadableTlsFile {
        /// The file.
        path: PathBuf,
        /// The system's error.
        cause: std::io::Error,
    },
    /// A TLS file does not hold what it should.
    #[error("cannot use {path:?} for TLS: {cause}")]
    TlsFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// No certificate can have this name.
    #[error("{0:?} is not a name for TLS; see warm_tls_name")]
    TlsName(String),
    /// A listener or a command needs TLS.
    #[error("TLS is not turned on")]
    NoTls,
    /// Client certificates are required, and no authority is given.
    #[error("verifying clients needs a CA certificate")]
    NoCa,
    /// A reload would add the first user or remove the last.
    #[error("login cannot be turned on or off while the server runs")]
    LoginSwitched,
    /// A reload would turn TLS on or off.
    #[error("TLS cannot be turned on or off while the server runs")]
    TlsSwitched,
}

impl Settings {
    /// A server for tests and fuzzing, which allows every command but `shutdown`.
    pub fn for_tests(store: Config) -> Self {
        Self {
            store,
            max_connections: 100,
            requests_per_turn: 100,
            backlog: 0,
            protocol: Protocol::Auto,
            idle_timeout: None,
            stall_timeout: Duration::from_secs(60),
            verbosity: 0,
            allow_flush: true,
            allow_watch: true,
            allow_dump: true,
            allow_shutdown: false,
            prefix_delimiter: None,
            sasl: false,
            login_mode: LoginMode::Enforce,
            read_only_users: Vec::new(),
            writers: WriterTable::default(),
            redact: None,
            tls: None,
        }
    }

    /// Where `stats detail` ends a key's prefix, also when a command turns it on.
    pub(crate) fn prefix_delimiter(&self) -> u8 {
        self.prefix_delimiter.map_or(b':', |ascii| ascii as u8)
    }
}

fn seconds<'de, D: Deserializer<'de>>(given: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(given)?).map_err(D::Error::custom)
}

fn seconds_or_never<'de, D: Deserializer<'de>>(given: D) -> Result<Option<Duration>, D::Error> {
    Ok(Some(seconds(given)?).filter(|time| !time.is_zero()))
}

fn is_tls_1_2<'de, D: Deserializer<'de>>(given: D) -> Result<bool, D::Error> {
    Ok(String::deserialize(given)? == "1.2")
}

/// serde's own `PathBuf` takes only UTF-8.
fn path<'de, D: Deserializer<'de>>(given: D) -> Result<PathBuf, D::Error> {
    optional_path(given)?.ok_or_else(|| D::Error::custom("expected a path"))
}

fn optional_path<'de, D: Deserializer<'de>>(given: D) -> Result<Option<PathBuf>, D::Error> {
    let bytes = Option::<ByteBuf>::deserialize(given)?;
    Ok(bytes.map(|bytes| OsString::from_vec(bytes.into_vec()).into()))
}

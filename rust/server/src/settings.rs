//! What a server is told at the start. docs/configuration.md describes each setting.

use std::path::PathBuf;
use std::time::Duration;

use memglass_store::{Config, ConfigError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// A connection's first byte decides.
    Auto,
    Text,
    Binary,
}

#[derive(Clone)]
pub struct TlsSettings {
    pub chain_cert: PathBuf,
    pub key: PathBuf,
    pub ca_cert: Option<PathBuf>,
    /// As in memcached: 0 asks for no client certificate, 1 asks, and 2 and 3 insist.
    pub verify_mode: u8,
    pub allow_tls_1_2: bool,
}

#[derive(Clone)]
pub struct Settings {
    pub store: Config,
    pub max_connections: usize,
    pub requests_per_turn: usize,
    /// Only reported: listeners arrive already listening.
    pub backlog: usize,
    pub protocol: Protocol,
    pub idle_timeout: Option<Duration>,
    pub stall_timeout: Duration,
    pub verbosity: u32,
    pub allow_flush: bool,
    pub allow_watch: bool,
    pub allow_dump: bool,
    pub allow_shutdown: bool,
    pub detail_enabled: bool,
    pub prefix_delimiter: u8,
    /// Only reported: where there are users, both kinds of login work.
    pub sasl: bool,
    pub tls: Option<TlsSettings>,
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(transparent)]
    Store(#[from] ConfigError),
    #[error("{0} must be more than 0")]
    Zero(&'static str),
    #[error("cannot read {path:?} for TLS: {cause}")]
    UnreadableTlsFile { path: PathBuf, cause: std::io::Error },
    #[error("cannot use {path:?} for TLS: {cause}")]
    TlsFile { path: PathBuf, cause: String },
    #[error("TLS is not turned on")]
    NoTls,
    #[error("verifying clients needs a CA certificate")]
    NoCa,
    #[error("login cannot be turned on or off while the server runs")]
    LoginSwitched,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            store: Config::default(),
            max_connections: 1024,
            requests_per_turn: 512,
            backlog: 1024,
            protocol: Protocol::Auto,
            idle_timeout: None,
            stall_timeout: Duration::from_secs(10),
            verbosity: 0,
            allow_flush: true,
            allow_watch: true,
            allow_dump: true,
            allow_shutdown: false,
            detail_enabled: false,
            prefix_delimiter: b':',
            sasl: false,
            tls: None,
        }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<(), SettingsError> {
        let zeros = [
            ("threads", self.store.threads == 0),
            ("requests_per_turn", self.requests_per_turn == 0),
            ("stall_timeout", self.stall_timeout.is_zero()),
        ];
        zeros
            .iter()
            .find(|(_, zero)| *zero)
            .map_or(Ok(()), |(name, _)| Err(SettingsError::Zero(name)))
    }
}

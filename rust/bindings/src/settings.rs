//! From Python's dictionary of settings to the server's.

use std::path::PathBuf;
use std::time::Duration;

use memglass_journal::Pattern;
use memglass_server::{Protocol, Settings, TlsSettings};
use memglass_store::Config;
use pyo3::prelude::*;

use crate::errors::invalid;

pub type Users = Vec<(Vec<u8>, Vec<u8>)>;

fn get<'py, T: FromPyObjectOwned<'py>>(settings: &Bound<'py, PyAny>, name: &str) -> PyResult<T> {
    settings.get_item(name)?.extract().map_err(Into::into)
}

pub fn read(given: &Bound<PyAny>) -> PyResult<(Settings, Users)> {
    let store = Config {
        memory_bytes: get(given, "memory_bytes")?,
        max_item_bytes: get(given, "max_item_bytes")?,
        threads: get(given, "threads")?,
        evictions: get(given, "evictions")?,
        cas: get(given, "cas")?,
        track_sizes: get(given, "track_sizes")?,
        history_percent: get(given, "history_percent")?,
        history_keys: patterns(get(given, "history_keys")?),
        value_bytes: get(given, "value_bytes")?,
        hash_seed: None,
    };
    let settings = Settings {
        store,
        max_connections: get(given, "max_connections")?,
        requests_per_turn: get(given, "requests_per_turn")?,
        backlog: get(given, "backlog")?,
        protocol: protocol(&get::<String>(given, "protocol")?)?,
        idle_timeout: Some(duration(get(given, "idle_timeout_seconds")?)?).filter(|t| !t.is_zero()),
        stall_timeout: duration(get(given, "stall_timeout_seconds")?)?,
        verbosity: get(given, "verbosity")?,
        allow_flush: get(given, "allow_flush")?,
        allow_watch: get(given, "allow_watch")?,
        allow_dump: get(given, "allow_dump")?,
        allow_shutdown: get(given, "allow_shutdown")?,
        detail_enabled: get(given, "detail_enabled")?,
        prefix_delimiter: get(given, "prefix_delimiter")?,
        sasl: get(given, "sasl")?,
        tls: get::<Option<Bound<PyAny>>>(given, "tls")?.as_ref().map(tls).transpose()?,
    };
    Ok((settings, get(given, "users")?))
}

fn tls(given: &Bound<PyAny>) -> PyResult<TlsSettings> {
    Ok(TlsSettings {
        chain_cert: get(given, "chain_cert")?,
        key: get(given, "key")?,
        ca_cert: get::<Option<PathBuf>>(given, "ca_cert")?,
        verify_mode: get(given, "verify_mode")?,
        allow_tls_1_2: get::<String>(given, "min_version")? == "1.2",
    })
}

fn protocol(name: &str) -> PyResult<Protocol> {
    match name {
        "auto" => Ok(Protocol::Auto),
        "ascii" => Ok(Protocol::Text),
        "binary" => Ok(Protocol::Binary),
        _ => Err(invalid(format_args!("unknown protocol {name:?}"))),
    }
}

pub fn patterns(globs: Vec<Vec<u8>>) -> Vec<Pattern> {
    globs.iter().map(|glob| Pattern::new(glob)).collect()
}

pub fn duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| invalid(format_args!("a time must be finite and not negative, not {seconds}")))
}

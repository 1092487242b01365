//! The exceptions.

use std::fmt::Display;

use memglass_server::SettingsError;
use memglass_store::SnapshotError as Cause;
use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

create_exception!(memglass._core, ServerError, PyRuntimeError, "A server thread panicked.");
create_exception!(memglass._core, SnapshotError, PyException, "A snapshot was not loaded.");
create_exception!(memglass._core, StaleSnapshotError, SnapshotError, "The snapshot is too old.");

/// Makes the exceptions importable.
pub fn add_to(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("ServerError", py.get_type::<ServerError>())?;
    module.add("SnapshotError", py.get_type::<SnapshotError>())?;
    module.add("StaleSnapshotError", py.get_type::<StaleSnapshotError>())
}

/// A `ValueError`.
pub fn invalid(cause: impl Display) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

/// An `OSError` for a file that cannot be read, and otherwise a `ValueError`.
pub fn refused(error: SettingsError) -> PyErr {
    match &error {
        SettingsError::UnreadableTlsFile { cause, .. } => {
            PyOSError::new_err((cause.raw_os_error(), error.to_string()))
        }
        _ => invalid(error),
    }
}

/// The exception for a snapshot that was not loaded.
pub fn not_loaded(cause: Cause) -> PyErr {
    match cause {
        Cause::Io(error) => os_error(error),
        Cause::TooOld(_) | Cause::FromTheFuture(_) => {
            StaleSnapshotError::new_err(cause.to_string())
        }
        _ => SnapshotError::new_err(cause.to_string()),
    }
}

/// With its `errno`, which PyO3's own conversion leaves out.
pub fn os_error(error: std::io::Error) -> PyErr {
    let Some(number) = error.raw_os_error() else { return error.into() };
    let text = error.to_string();
    let text = text.trim_end_matches(&format!(" (os error {number})"));
    PyOSError::new_err((number, text.to_owned()))
}

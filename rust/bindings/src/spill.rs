//! What Python must know of a spill file before it chooses the file's size.

use std::os::fd::RawFd;

use memglass_journal::Spill;
use pyo3::prelude::*;

use crate::core::duplicate;

/// Whether the open file is on a tmpfs or a ramfs.
#[pyfunction]
pub fn is_in_memory(fd: RawFd) -> PyResult<bool> {
    Ok(Spill::would_take_memory(&duplicate(fd)?.into())?)
}

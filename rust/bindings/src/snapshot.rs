//! A snapshot's file, which tells Python how far the work has come.

use std::fs::File;
use std::io::{self, Read, Write};

use pyo3::prelude::*;

const REPORT_BYTES: usize = 8 << 20;

/// A file that calls `progress` with the bytes so far, every few megabytes.
pub struct Reporting {
    file: File,
    progress: Py<PyAny>,
    bytes: usize,
}

impl Reporting {
    /// Counts from zero.
    pub fn new(file: File, progress: Py<PyAny>) -> Self {
        Self { file, progress, bytes: 0 }
    }

    /// What the callback raises ends the work.
    fn count(&mut self, bytes: usize) -> io::Result<usize> {
        let before = self.bytes;
        self.bytes += bytes;
        if self.bytes / REPORT_BYTES > before / REPORT_BYTES {
            Python::attach(|py| self.progress.call1(py, (self.bytes,)).map(drop))
                .map_err(io::Error::other)?;
        }
        Ok(bytes)
    }
}

impl Read for Reporting {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(buffer)?;
        self.count(bytes)
    }
}

impl Write for Reporting {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let bytes = self.file.write(buffer)?;
        self.count(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

//! Traces and records are kept as xz files.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};

/// Gives `parse` the whole of the file's contents, and names the file in any error.
pub fn read<T>(path: &Path, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
    let attempt = || {
        let mut bytes = Vec::new();
        lzma_rs::xz_decompress(&mut BufReader::new(File::open(path)?), &mut bytes)?;
        parse(bytes)
    };
    attempt().with_context(|| format!("cannot read {}", path.display()))
}

/// The file's name without its extensions.
pub fn stem(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').next().unwrap_or_default().into()
}

#[cfg(test)]
pub fn file_of(mut contents: &[u8]) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    lzma_rs::xz_compress(&mut contents, &mut file).unwrap();
    file
}

//! Real values: xz files in which each record follows its length, as 32 little-endian bits.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::client::{Item, MAX_FAMILY_BYTES, Value};
use crate::xz;

const EXTENSION: &str = ".records.xz";

#[derive(clap::Args)]
pub struct Values {
    /// A file of real values, or a directory of *.records.xz files; repeatable
    #[arg(long = "values", value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Values {
    pub fn load(&self) -> Result<Vec<Records>> {
        let mut files = Vec::new();
        for path in &self.paths {
            files.extend(if path.is_dir() { files_in(path)? } else { vec![path.clone()] });
        }
        files.iter().map(|path| Records::load(path)).collect()
    }
}

fn files_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = directory.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<Result<Vec<_>>>()?;
    files.retain(|path| path.to_string_lossy().ends_with(EXTENSION));
    ensure!(!files.is_empty(), "{} has no *{EXTENSION} file", directory.display());
    files.sort();
    Ok(files)
}

/// The records of one file, which are the values of one key family.
pub struct Records {
    pub name: String,
    family: String,
    records: Vec<&'static [u8]>,
}

impl Records {
    fn load(path: &Path) -> Result<Self> {
        let name = xz::stem(path);
        let family =
            name.chars().filter(char::is_ascii_alphabetic).take(MAX_FAMILY_BYTES).collect();
        // They are needed until the program ends.
        Ok(Self { name, family, records: xz::read(path, |bytes| split(bytes.leak()))? })
    }

    pub fn all(&self) -> &[&'static [u8]] {
        &self.records
    }

    pub fn mean_bytes(&self) -> usize {
        self.records.iter().map(|record| record.len()).sum::<usize>() / self.records.len()
    }

    /// Records repeat under other keys once all have been used.
    pub fn item(&self, id: u32) -> Item {
        let record = self.records[id as usize % self.records.len()];
        Item::in_family(&self.family, id, Value::Given(record))
    }
}

/// Takes items from each of `files` in turn.
pub fn interleaved(files: &[Records], number: u32) -> Item {
    let count = files.len() as u32;
    files[(number % count) as usize].item(number / count)
}

fn split(mut bytes: &[u8]) -> Result<Vec<&[u8]>> {
    ensure!(!bytes.is_empty(), "it has no records");
    let mut records = Vec::new();
    while !bytes.is_empty() {
        let (record, rest) = bytes
            .split_first_chunk()
            .and_then(|(length, rest)| rest.split_at_checked(u32::from_le_bytes(*length) as usize))
            .with_context(|| format!("record {} is cut short", records.len() + 1))?;
        records.push(record);
        bytes = rest;
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_record_follows_its_length() {
        assert_eq!(split(b"\x02\0\0\0ab\x01\0\0\0c").unwrap(), [&b"ab"[..], b"c"]);
        let error = split(b"\x01\0\0\0a\x02\0\0\0b").unwrap_err();
        assert_eq!(error.to_string(), "record 2 is cut short");
    }
}

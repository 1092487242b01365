//! Recorded traces: xz files of big-endian 32-bit keys, as cache2k's benchmarks publish them.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};

use super::workload::Request;
use crate::client::{Item, MAX_VALUE_BYTES};

#[derive(Clone)]
pub struct Trace {
    path: PathBuf,
    /// A trace has no sizes, so every value gets this one.
    value_bytes: usize,
    max_reads: usize,
}

impl FromStr for Trace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (path, value_bytes, max_reads) = match text.split(',').collect::<Vec<_>>()[..] {
            [path, bytes] => (path, bytes.parse()?, usize::MAX),
            [path, bytes, reads] => (path, bytes.parse()?, reads.parse()?),
            _ => bail!("expected FILE,VALUE_BYTES or FILE,VALUE_BYTES,READS"),
        };
        ensure!(value_bytes <= MAX_VALUE_BYTES, "a value is at most {MAX_VALUE_BYTES} bytes");
        ensure!(max_reads > 0, "READS must be at least 1");
        Ok(Self { path: path.into(), value_bytes, max_reads })
    }
}

impl Trace {
    /// The trace's name and its reads.
    pub fn load(&self) -> Result<(String, Vec<Request>)> {
        let reads = self.reads().with_context(|| format!("cannot read {}", self.path.display()))?;
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        Ok((name.trim_end_matches(".trace.xz").into(), reads))
    }

    fn reads(&self) -> Result<Vec<Request>> {
        let mut bytes = Vec::new();
        lzma_rs::xz_decompress(&mut BufReader::new(File::open(&self.path)?), &mut bytes)?;
        let (keys @ [_, ..], []) = bytes.as_chunks() else {
            bail!("its {} bytes are not a series of 32-bit keys", bytes.len());
        };
        let read = |&key| Request::Read(Item::new(u32::from_be_bytes(key), self.value_bytes));
        Ok(keys.iter().take(self.max_reads).map(read).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(mut contents: &[u8], sizes: &str) -> Result<Vec<Request>> {
        let mut file = tempfile::NamedTempFile::new()?;
        lzma_rs::xz_compress(&mut contents, &mut file)?;
        format!("{},{sizes}", file.path().display()).parse::<Trace>()?.reads()
    }

    #[test]
    fn keys_are_big_endian_and_the_limit_holds() {
        let reads = load(&[0, 0, 1, 2, 0, 0, 0, 3], "50,1").unwrap();
        assert_eq!(reads, [Request::Read(Item::new(258, 50))]);
    }

    #[test]
    fn a_partial_key_is_an_error() {
        assert!(load(&[0; 7], "50").unwrap_err().to_string().contains("7 bytes"));
    }
}

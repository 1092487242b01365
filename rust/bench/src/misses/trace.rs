//! Recorded traces: xz files of big-endian 32-bit keys, as cache2k's benchmarks publish them.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};

use super::script::{Request, Script};
use crate::sizes::log_uniform;
use crate::xz;

/// The largest value that servers take by default, with room for the key.
const MAX_VALUE_BYTES: usize = 1_000_000;

#[derive(Clone)]
pub struct Trace {
    pub path: PathBuf,
    pub sizes: Sizes,
    pub max_reads: usize,
}

#[derive(Clone)]
pub enum Sizes {
    /// The least and the most, which may be equal.
    LogUniform(usize, usize),
    /// An xz file with a big-endian 16-bit size for each key, from key 0 on.
    File(PathBuf),
}

impl FromStr for Trace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (path, sizes, max_reads) = match text.split(',').collect::<Vec<_>>()[..] {
            [path, sizes] => (path, sizes.parse()?, usize::MAX),
            [path, sizes, reads] => (path, sizes.parse()?, reads.parse()?),
            _ => bail!("expected FILE,SIZES or FILE,SIZES,READS"),
        };
        ensure!(max_reads > 0, "READS must be at least 1");
        Ok(Self { path: path.into(), sizes, max_reads })
    }
}

impl FromStr for Sizes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (least, most) = text.split_once('-').unwrap_or((text, text));
        let (Ok(least), Ok(most)) = (least.parse(), most.parse()) else {
            return Ok(Self::File(text.into()));
        };
        let is_in_order = 0 < least && least <= most && most <= MAX_VALUE_BYTES;
        ensure!(is_in_order, "sizes go from the least to the most, within 1 to {MAX_VALUE_BYTES}");
        Ok(Self::LogUniform(least, most))
    }
}

impl Trace {
    pub fn load<'a>(&self) -> Result<Script<'a>> {
        let mut keys = xz::read(&self.path, |bytes| numbers(&bytes, u32::from_be_bytes))?;
        keys.truncate(self.max_reads);
        let reads = keys.iter().copied().map(Request::Read).collect();
        let script = match &self.sizes {
            &Sizes::LogUniform(least, most) => Script::new(reads, log_uniform(least, most)),
            Sizes::File(path) => {
                let sizes = xz::read(path, |bytes| numbers(&bytes, u16::from_be_bytes))?;
                if let Some(key) = keys.iter().find(|&&key| key as usize >= sizes.len()) {
                    bail!("{} has no size for key {key}", path.display());
                }
                Script::new(reads, move |id| sizes[id as usize].into())
            }
        };
        Ok(Script { name: xz::stem(&self.path), ..script })
    }
}

fn numbers<T, const N: usize>(bytes: &[u8], decode: fn([u8; N]) -> T) -> Result<Vec<T>> {
    let (numbers @ [_, ..], []) = bytes.as_chunks() else {
        bail!("its {} bytes are not a series of {}-bit numbers", bytes.len(), N * 8);
    };
    Ok(numbers.iter().copied().map(decode).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(contents: &[u8], sizes: &str) -> Result<Script<'static>> {
        let file = xz::file_of(contents);
        format!("{},{sizes}", file.path().display()).parse::<Trace>()?.load()
    }

    fn error(contents: &[u8], sizes: &str) -> String {
        format!("{:#}", load(contents, sizes).err().unwrap())
    }

    #[test]
    fn keys_are_big_endian_and_the_limit_holds() {
        let script = load(&[0, 0, 1, 2, 0, 0, 0, 3], "50,1").unwrap();
        assert_eq!(script.requests, [Request::Read(258)]);
        assert_eq!((script.item)(258).value_bytes(), 50);
    }

    #[test]
    fn sizes_may_come_from_a_file_that_has_every_key() {
        let file = xz::file_of(&[0, 7, 1, 0]);
        let sizes = file.path().to_str().unwrap();
        assert_eq!((load(&[0, 0, 0, 1], sizes).unwrap().item)(1).value_bytes(), 256);
        assert!(error(&[0, 0, 0, 2], sizes).contains("no size for key 2"));
    }

    #[test]
    fn a_partial_key_is_an_error() {
        assert!(error(&[0; 7], "50").contains("7 bytes"));
    }
}

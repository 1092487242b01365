//! The files, each with a header and then its regions.

use std::fs::File;
use std::io::{self, ErrorKind, IoSliceMut};
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::FileExt;

use memglass_engine::Stub;
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{ReadWriteFlags, preadv, preadv2};

use crate::buffer::{BLOCK_BYTES, Buffer};

/// The first bytes of every file: eight that never change, and the format's version.
pub const SIGNATURE: [u8; 12] = *b"\x89MGFLASH\x01\0\0\0";
pub const MAX_FILES: usize = 16;
/// The least for one file, and the most for all. Beyond it, a stub's offset runs out.
pub const FILE_BYTES: RangeInclusive<u64> = 8 << 20..=4 << 40;

/// The regions of a small volume are fewer, so that a large value leaves little of one unused.
const REGION_BYTES: u64 = 32 << 20;
/// Each file gets a region more than its share at most.
const REGION_COUNTS: RangeInclusive<u64> = 16..=(Stub::MAX_REGIONS - MAX_FILES) as u64;

struct Region {
    file: usize,
    bytes: Range<u64>,
}

pub struct Volume {
    files: Vec<File>,
    sizes: Vec<u64>,
    /// Whether the system caches all of them.
    is_cached: bool,
    /// The files take turns, so that all of them are in use from the start.
    regions: Vec<Region>,
}

impl Volume {
    /// The files have their sizes already.
    pub fn new(files: Vec<File>) -> io::Result<Self> {
        let sizes = files.iter().map(|file| Ok(file.metadata()?.len()));
        let sizes = sizes.collect::<io::Result<Vec<u64>>>()?;
        let total: u64 = sizes.iter().sum();
        if !((1..=MAX_FILES).contains(&files.len())
            && sizes.iter().chain([&total]).all(|size| FILE_BYTES.contains(size)))
        {
            return Err(ErrorKind::InvalidInput.into());
        }
        let wanted = (total / REGION_BYTES).clamp(*REGION_COUNTS.start(), *REGION_COUNTS.end());
        let mut regions = Vec::new();
        for (file, size) in sizes.iter().enumerate() {
            let (count, block) = ((size * wanted).div_ceil(total), BLOCK_BYTES as u64);
            let len = (size - block) / count / block * block;
            let region = |n| Region { file, bytes: block + n * len..block + (n + 1) * len };
            regions.extend((0..count).map(|n| (n * wanted / count, region(n))));
        }
        regions.sort_by_key(|&(turn, _)| turn);
        let is_cached =
            files.iter().all(|file| fcntl_getfl(file).is_ok_and(|it| !it.contains(OFlags::DIRECT)));
        let regions = regions.into_iter().map(|(_, region)| region).collect();
        Ok(Self { files, sizes, is_cached, regions })
    }

    pub fn sizes(&self) -> &[u64] {
        &self.sizes
    }

    pub fn region_sizes(&self) -> impl Iterator<Item = u64> {
        self.regions.iter().map(|Region { bytes, .. }| bytes.end - bytes.start)
    }

    pub fn is_cached(&self) -> bool {
        self.is_cached
    }

    /// Fills `blocks` from an offset in a region. Both are aligned.
    pub fn read(&self, region: usize, offset: u64, blocks: &mut [u8]) -> io::Result<()> {
        let (file, position) = self.place(region, offset)?;
        file.read_exact_at(blocks, position)
    }

    /// The same for several runs of blocks. Returns their length.
    pub fn scatter(
        &self,
        region: usize,
        offset: u64,
        runs: &mut [IoSliceMut],
    ) -> io::Result<usize> {
        let (file, position) = self.place(region, offset)?;
        let len = runs.iter().map(|run| run.len()).sum();
        if preadv(file, runs, position)? == len {
            Ok(len)
        } else {
            Err(ErrorKind::UnexpectedEof.into())
        }
    }

    /// For a volume that `is_cached`: fills `bytes` from any offset, if that needs no wait.
    pub fn read_at_once(&self, region: usize, offset: u64, bytes: &mut [u8]) -> Option<()> {
        let ((file, position), len) = (self.place(region, offset).ok()?, bytes.len());
        let read = preadv2(file, &mut [IoSliceMut::new(bytes)], position, ReadWriteFlags::NOWAIT);
        (read == Ok(len)).then_some(())
    }

    pub fn write(&self, region: usize, offset: u64, blocks: &[u8]) -> io::Result<()> {
        let (file, position) = self.place(region, offset)?;
        file.write_all_at(blocks, position)
    }

    fn place(&self, region: usize, offset: u64) -> io::Result<(&File, u64)> {
        let Region { file, bytes } = self.regions.get(region).ok_or(ErrorKind::InvalidInput)?;
        Ok((&self.files[*file], bytes.start + offset))
    }

    pub fn sync(&self) -> io::Result<()> {
        self.files.iter().try_for_each(File::sync_data)
    }

    /// Marks every file as written by this run.
    pub fn sign(&self, run: u64) -> io::Result<()> {
        let mut block = Buffer::new(BLOCK_BYTES);
        self.files.iter().enumerate().try_for_each(|(number, file)| {
            let header = header(run, number);
            block[..header.len()].copy_from_slice(&header);
            file.write_all_at(&block[..BLOCK_BYTES], 0)
        })
    }

    /// Whether that run was the last to write to them, and had them in this order.
    pub fn is_signed_by(&self, run: u64) -> bool {
        let mut block = Buffer::new(BLOCK_BYTES);
        self.files.iter().enumerate().all(|(number, file)| {
            file.read_exact_at(&mut block[..BLOCK_BYTES], 0).is_ok()
                && block.starts_with(&header(run, number))
        })
    }
}

fn header(run: u64, number: usize) -> Vec<u8> {
    [&SIGNATURE[..], &(number as u32).to_le_bytes(), &run.to_le_bytes()].concat()
}

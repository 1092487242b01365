//! A byte stream cut into blocks, each checked before any of it is used.
//!
//! A block is its length, a checksum, and its bytes. The checksum runs on from the block before,
//! so one that is missing or out of place is caught too.

use std::io::{self, BufRead, Read, Write};

const BLOCK_BYTES: usize = 256 << 10;
const PREFIX_BYTES: usize = 8;

fn extend_checksum(checksum: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(checksum);
    hasher.update(bytes);
    hasher.finalize()
}

pub struct BlockWriter<W> {
    file: W,
    block: Vec<u8>,
    checksum: u32,
}

impl<W: Write> BlockWriter<W> {
    pub fn new(file: W) -> Self {
        Self { file, block: vec![0; PREFIX_BYTES], checksum: 0 }
    }
}

impl<W: Write> Write for BlockWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == PREFIX_BYTES + BLOCK_BYTES {
            self.flush()?;
        }
        let taken = bytes.len().min(PREFIX_BYTES + BLOCK_BYTES - self.block.len());
        self.block.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        let (prefix, bytes) = self.block.split_at_mut(PREFIX_BYTES);
        self.checksum = extend_checksum(self.checksum, bytes);
        prefix[..4].copy_from_slice(&(bytes.len() as u32).to_le_bytes());
        prefix[4..].copy_from_slice(&self.checksum.to_le_bytes());
        self.file.write_all(&self.block)?;
        self.block.truncate(PREFIX_BYTES);
        self.file.flush()
    }
}

pub struct BlockReader<R> {
    file: R,
    block: Vec<u8>,
    position: usize,
    checksum: u32,
}

impl<R: Read> BlockReader<R> {
    pub fn new(file: R) -> Self {
        Self { file, block: Vec::new(), position: 0, checksum: 0 }
    }

    /// It does nothing at the end of the file.
    fn read_block(&mut self) -> io::Result<()> {
        let mut prefix = [[0; 4]; 2];
        let (first, rest) = prefix.as_flattened_mut().split_at_mut(1);
        if self.file.read(first)? == 0 {
            return Ok(());
        }
        self.file.read_exact(rest)?;
        let [len, checksum] = prefix.map(u32::from_le_bytes);
        if !(1..=BLOCK_BYTES).contains(&(len as usize)) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.block.resize(len as usize, 0);
        self.file.read_exact(&mut self.block)?;
        (self.position, self.checksum) = (0, extend_checksum(self.checksum, &self.block));
        if self.checksum == checksum { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
    }
}

impl<R: Read> BufRead for BlockReader<R> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position == self.block.len() {
            self.read_block()?;
        }
        Ok(&self.block[self.position..])
    }

    fn consume(&mut self, count: usize) {
        self.position += count;
    }
}

impl<R: Read> Read for BlockReader<R> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

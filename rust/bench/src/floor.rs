//! The floor: a server with sockets and framing but no cache. It reads once, copies each value from
//! or to a random place in memory, and writes once.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Ipv4Addr;
use std::num::NonZeroUsize;

use anyhow::Result;
use fastrand::Rng;
use memchr::{memchr, memchr_iter};
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};

use crate::client::{self, Item, unless_blocked};

const LISTENER: Token = Token(usize::MAX);
const INPUT_BYTES: usize = 256 * 1024;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long)]
    port: u16,
    /// The size of the value that every key is answered with
    #[arg(long, default_value_t = 100, value_parser = client::parse_value_bytes)]
    value_bytes: usize,
    /// How many values its memory has room for
    #[arg(long, default_value = "1")]
    values: NonZeroUsize,
}

pub fn run(options: &Options) -> Result<()> {
    let mut listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port).into())?;
    let mut poll = Poll::new()?;
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    let mut memory = Memory::new(&Item::new(0, options.value_bytes).hit(), options.values.get());
    // Shared by all connections, so that they stay in the processor's cache.
    let (mut input, mut output) = (vec![0; INPUT_BYTES], Vec::new());
    let mut peers: Vec<Option<Peer>> = Vec::new();
    let mut events = Events::with_capacity(1024);
    loop {
        match poll.poll(&mut events, None) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        }
        for event in &events {
            if event.token() == LISTENER {
                while let Some((mut stream, _)) = unless_blocked(listener.accept())? {
                    stream.set_nodelay(true)?;
                    let interest = Interest::READABLE | Interest::WRITABLE;
                    poll.registry().register(&mut stream, Token(peers.len()), interest)?;
                    peers.push(Some(Peer::new(stream)));
                }
            } else {
                peers[event.token().0]
                    .take_if(|peer| peer.serve(&mut memory, &mut input, &mut output).is_err());
            }
        }
    }
}

/// The working set. Writes have a place of their own, since every reply must stay the same.
struct Memory {
    hit_bytes: usize,
    hits: Vec<u8>,
    written: Vec<u8>,
    rng: Rng,
}

impl Memory {
    fn new(hit: &[u8], values: usize) -> Self {
        let hits = hit.repeat(values);
        Self { hit_bytes: hit.len(), written: hits.clone(), hits, rng: Rng::with_seed(1) }
    }

    fn any_place(&mut self) -> usize {
        self.rng.usize(..self.hits.len() / self.hit_bytes) * self.hit_bytes
    }

    fn any_hit(&mut self) -> &[u8] {
        let start = self.any_place();
        &self.hits[start..][..self.hit_bytes]
    }

    fn store(&mut self, piece: &[u8]) {
        let (start, bytes) = (self.any_place(), piece.len().min(self.hit_bytes));
        self.written[start..][..bytes].copy_from_slice(&piece[..bytes]);
    }
}

struct Peer {
    stream: TcpStream,
    framer: Framer,
    unfinished_line: Vec<u8>,
    unsent: Vec<u8>,
}

impl Peer {
    fn new(stream: TcpStream) -> Self {
        Self { stream, framer: Framer::default(), unfinished_line: Vec::new(), unsent: Vec::new() }
    }

    /// Any error, the end of input included, closes the connection.
    fn serve(
        &mut self,
        memory: &mut Memory,
        input: &mut [u8],
        output: &mut Vec<u8>,
    ) -> io::Result<()> {
        output.clear();
        output.append(&mut self.unsent);
        loop {
            let kept = self.unfinished_line.len();
            input[..kept].copy_from_slice(&self.unfinished_line);
            let end = match unless_blocked(self.stream.read(&mut input[kept..]))? {
                Some(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Some(bytes) => kept + bytes,
                None => break,
            };
            self.unfinished_line = self.framer.answer(&input[..end], memory, output).to_vec();
            if end < input.len() {
                break;
            }
        }
        if !output.is_empty() {
            let sent = unless_blocked(self.stream.write(output))?.unwrap_or(0);
            self.unsent.extend_from_slice(&output[sent..]);
        }
        Ok(())
    }
}

#[derive(Default)]
struct Framer {
    body_bytes_left: usize,
}

impl Framer {
    /// Answers the requests that end in `input`, and returns the unfinished line after them.
    fn answer<'a>(
        &mut self,
        mut input: &'a [u8],
        memory: &mut Memory,
        output: &mut Vec<u8>,
    ) -> &'a [u8] {
        loop {
            if self.body_bytes_left > 0 {
                let arrived = self.body_bytes_left.min(input.len());
                self.body_bytes_left -= arrived;
                memory.store(&input[..arrived]);
                input = &input[arrived..];
                if self.body_bytes_left == 0 {
                    output.extend_from_slice(b"STORED\r\n");
                }
            }
            let Some(end) = memchr(b'\n', input) else {
                return input;
            };
            let line = input[..end].trim_ascii_end();
            input = &input[end + 1..];
            if line.starts_with(b"get ") {
                for _ in 0..memchr_iter(b' ', line).count() {
                    output.extend_from_slice(memory.any_hit());
                }
                output.extend_from_slice(b"END\r\n");
            } else if let Some(value_bytes) = set_length(line) {
                self.body_bytes_left = value_bytes as usize + "\r\n".len();
            } else if line == b"flush_all" {
                output.extend_from_slice(b"OK\r\n");
            } else {
                output.extend_from_slice(b"ERROR\r\n");
            }
        }
    }
}

fn set_length(line: &[u8]) -> Option<u32> {
    let last_word = line.strip_prefix(b"set ")?.rsplit(|&byte| byte == b' ').next()?;
    str::from_utf8(last_word).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_may_be_cut_anywhere() {
        let requests = b"get a b\r\nset a 0 0 7\r\nget x\r\n\r\nflush_all\r\nstats\r\n";
        let memory = &mut Memory::new(b"hit ", 3);
        for cut in 0..requests.len() {
            let (mut framer, mut output) = (Framer::default(), Vec::new());
            let unfinished = framer.answer(&requests[..cut], memory, &mut output);
            let rest = [unfinished, &requests[cut..]].concat();
            assert_eq!(framer.answer(&rest, memory, &mut output), b"");
            assert_eq!(output, b"hit hit END\r\nSTORED\r\nOK\r\nERROR\r\n");
        }
    }
}

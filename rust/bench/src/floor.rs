//! The floor: a server with sockets and framing but no cache. It reads once, answers every
//! request with canned bytes, and writes once. What it costs, any server on epoll pays.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Ipv4Addr;

use anyhow::Result;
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
}

pub fn run(options: &Options) -> Result<()> {
    let mut listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port).into())?;
    let mut poll = Poll::new()?;
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    let hit = Item::new(0, options.value_bytes).hit();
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
                    .take_if(|peer| peer.serve(&hit, &mut input, &mut output).is_err());
            }
        }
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
    fn serve(&mut self, hit: &[u8], input: &mut [u8], output: &mut Vec<u8>) -> io::Result<()> {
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
            self.unfinished_line = self.framer.answer(&input[..end], hit, output).to_vec();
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
    body_bytes_to_skip: usize,
}

impl Framer {
    /// Answers the requests that end in `input`, and returns the unfinished line after them.
    fn answer<'a>(&mut self, mut input: &'a [u8], hit: &[u8], output: &mut Vec<u8>) -> &'a [u8] {
        loop {
            if self.body_bytes_to_skip > 0 {
                let skipped = self.body_bytes_to_skip.min(input.len());
                self.body_bytes_to_skip -= skipped;
                input = &input[skipped..];
                if self.body_bytes_to_skip == 0 {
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
                    output.extend_from_slice(hit);
                }
                output.extend_from_slice(b"END\r\n");
            } else if let Some(value_bytes) = set_length(line) {
                self.body_bytes_to_skip = value_bytes as usize + "\r\n".len();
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
        for cut in 0..requests.len() {
            let (mut framer, mut output) = (Framer::default(), Vec::new());
            let unfinished = framer.answer(&requests[..cut], b"hit ", &mut output);
            let rest = [unfinished, &requests[cut..]].concat();
            assert_eq!(framer.answer(&rest, b"hit ", &mut output), b"");
            assert_eq!(output, b"hit hit END\r\nSTORED\r\nOK\r\nERROR\r\n");
        }
    }
}

//! A non-blocking socket, with or without TLS.

use std::io::{self, ErrorKind, Read};

use mio::event::Event;
use socket2::Socket;

use super::budget::{ALLOWANCE_BYTES, SCRATCH_BYTES};
use super::sys;
use super::tls::{self, Tls};
use crate::stats::{Count, Meter};

/// A worker's buffers, lent to each connection for its turn, so that an idle one holds none.
pub struct Scratch {
    pub input: InputScratch,
    pub replies: Vec<u8>,
    /// TLS records to send.
    pub records: Vec<u8>,
}

pub struct InputScratch {
    received: Box<[u8]>,
    decrypted: Vec<u8>,
}

impl Scratch {
    pub fn new() -> Self {
        let received = vec![0; SCRATCH_BYTES + tls::MAX_PENDING_BYTES].into();
        let input = InputScratch { received, decrypted: Vec::new() };
        Self { input, replies: Vec::with_capacity(SCRATCH_BYTES), records: Vec::new() }
    }
}

pub struct Transport<'a> {
    pub socket: Socket,
    pub tls: Option<Box<Tls>>,
    meter: &'a Meter,
    /// The poller tells only of changes, so this stays set until a read shows otherwise.
    pub readable: bool,
    /// The peer's end of input is somewhere ahead, and no event will announce it again.
    closing: bool,
    pub ended: bool,
    /// Nothing more can be sent either.
    pub failed: bool,
    pub bytes_read: u64,
    bytes_written: u64,
}

impl<'a> Transport<'a> {
    pub fn new(socket: Socket, tls: Option<Box<Tls>>, meter: &'a Meter) -> Self {
        Self {
            socket,
            tls,
            meter,
            readable: false,
            closing: false,
            ended: false,
            failed: false,
            bytes_read: 0,
            bytes_written: 0,
        }
    }

    #[inline]
    pub fn note(&mut self, event: &Event) {
        self.failed |= event.is_error() || event.is_write_closed();
        self.closing |= self.failed || event.is_read_closed();
        self.readable |= self.closing || event.is_readable();
    }

    /// Reads once, up to `limit` bytes. Under TLS the result can be a record longer than that, and
    /// `records` gets what TLS has to answer.
    #[inline]
    pub fn read<'s>(
        &mut self,
        limit: usize,
        InputScratch { received, decrypted }: &'s mut InputScratch,
        records: &mut Vec<u8>,
    ) -> io::Result<&'s [u8]> {
        // Short of budget, hold one record, not one and the start of the next.
        let frugal = self.tls.as_ref().filter(|_| limit <= ALLOWANCE_BYTES);
        let limit = frugal.and_then(|tls| tls.missing_bytes()).unwrap_or(limit);
        let start = self.tls.as_ref().map_or(0, |tls| tls.copy_pending_to(received));
        let count = match self.socket.read(&mut received[start..start + limit]) {
            Ok(count) => {
                self.ended = count == 0;
                count
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.readable = false;
                return Ok(&[]);
            }
            Err(error) => return Err(error),
        };
        // A short read has emptied the socket, which saves a second call to learn so.
        self.readable = count == limit || self.closing;
        self.bytes_read += count as u64;
        self.meter.add(Count::BytesRead, count);
        let Some(tls) = &mut self.tls else { return Ok(&received[..count]) };

        decrypted.clear();
        match tls.decrypt(&mut received[..start + count], decrypted, records) {
            Ok(open) => self.ended |= !open,
            Err(error) => {
                self.meter.count(Count::TlsErrors);
                // The alert tells the client why.
                let _ = self.write(records);
                records.clear();
                return Err(io::Error::other(error));
            }
        }
        Ok(decrypted)
    }

    /// How many of these bytes, already encrypted if need be, the kernel takes.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let count = match self.socket.send_with_flags(bytes, libc::MSG_NOSIGNAL) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            sent => sent?,
        };
        self.bytes_written += count as u64;
        self.meter.add(Count::BytesWritten, count);
        Ok(count)
    }

    /// About how much a write would take. The kernel's own records use up part of its buffer.
    pub fn send_space(&self) -> usize {
        let size = self.socket.send_buffer_size().unwrap_or(0);
        (size * 3 / 4).saturating_sub(sys::unsent_bytes(&self.socket))
    }

    /// How much the peer has taken, if it has more to take.
    pub fn delivery_under_way(&self) -> Option<u64> {
        let unsent = sys::unsent_bytes(&self.socket) as u64;
        // A Unix socket counts its overhead too, which can take this below zero.
        (unsent > 0).then(|| self.bytes_written.wrapping_sub(unsent))
    }
}

//! A non-blocking socket, with or without TLS.

use std::io::{self, ErrorKind, Read};

use mio::event::Event;
use socket2::Socket;

use super::budget::{ALLOWANCE_BYTES, Budget, Charge};
use super::certificates::in_words;
use super::scratch::{Fresh, Scratch};
use super::sys;
use super::tls::Tls;
use crate::stats::{Count, Meter};

pub struct Transport<'a> {
    pub socket: Socket,
    pub tls: Option<Box<Tls>>,
    /// For the start of a TLS record.
    charge: Charge<'a>,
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
    pub fn new(
        socket: Socket,
        tls: Option<Box<Tls>>,
        meter: &'a Meter,
        budget: &'a Budget,
    ) -> Self {
        Self {
            socket,
            tls,
            charge: Charge::new(&budget.input),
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
    /// the scratch's `records` gets what TLS has to answer.
    #[inline]
    pub fn read(&mut self, limit: usize, scratch: &mut Scratch) -> io::Result<Fresh> {
        let Some(tls) = &self.tls else {
            let count = self.receive(&mut scratch.input.free_space()[..limit])?;
            return Ok(scratch.input.keep(count));
        };
        // Short of budget, hold one record, not one and the start of the next.
        let limit = tls.missing_bytes().filter(|_| limit <= ALLOWANCE_BYTES).unwrap_or(limit);
        let (space, decrypted) = scratch.input.for_decrypting();
        let pending = tls.copy_pending_to(space);
        let count = self.receive(&mut space[pending..][..limit])?;
        let tls = self.tls.as_mut().expect("checked above");
        match tls.decrypt(&mut space[..pending + count], decrypted, &mut scratch.records) {
            Ok(open) => {
                self.ended |= !open;
                self.charge.set(tls.pending_bytes().saturating_sub(ALLOWANCE_BYTES));
            }
            Err(error) => {
                self.meter.count(Count::TlsErrors);
                // The alert tells the client why.
                let _ = self.write(&std::mem::take(&mut scratch.records));
                return Err(io::Error::other(in_words(&error)));
            }
        }
        Ok(Fresh::Decrypted)
    }

    #[inline]
    fn receive(&mut self, space: &mut [u8]) -> io::Result<usize> {
        let count = match self.socket.read(space) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.readable = false;
                return Ok(0);
            }
            read => read?,
        };
        self.ended = count == 0;
        // A short read has emptied the socket, which saves a second call to learn so.
        self.readable = count == space.len() || self.closing;
        self.bytes_read += count as u64;
        self.meter.add(Count::BytesRead, count);
        Ok(count)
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

//! A non-blocking socket, with or without TLS.

use std::io::{self, ErrorKind, IoSlice, Read};
use std::net::Shutdown;

use memglass_store::Upload;
use mio::event::Event;
use socket2::Socket;

use super::scratch::{Fresh, Scratch};
use super::tls::Tls;
use crate::budget::{ALLOWANCE_BYTES, Charge, SCRATCH_BYTES};
use crate::certificates;
use crate::counters::{Count, Meter};
use crate::lifetime::Lifetime;
use crate::session::Context;
use crate::sys;

/// A client's socket, and what is known of its state.
pub struct Transport<'a> {
    socket: Socket,
    tls: Option<Box<Tls>>,
    /// For the start of a TLS record.
    charge: Charge<'a>,
    meter: &'a Meter,
    lifetime: &'a Lifetime,
    /// The poller tells only of changes, so this stays set until a read shows otherwise.
    readable: bool,
    /// The poller reports input once there is this much.
    low_water_mark: u32,
    /// The peer's end of input is somewhere ahead, and no event will announce it again.
    closing: bool,
    ended: bool,
    /// Nothing more can be sent either.
    failed: bool,
    bytes_read: u64,
    bytes_written: u64,
    /// Once the server is stopping: how many bytes had arrived in all when the stop began.
    arrived_at_stop: Option<u64>,
    /// Set only during a stop, for a client that is too slow or has gone.
    discards_replies: bool,
}

impl<'a> Transport<'a> {
    /// Takes a socket that no poller has reported on yet.
    pub fn new(socket: Socket, tls: Option<Box<Tls>>, context: Context<'a>) -> Self {
        let Context { shared, meter } = context;
        Self {
            socket,
            tls,
            charge: Charge::new(&shared.budget.input),
            meter,
            lifetime: &shared.lifetime,
            readable: false,
            low_water_mark: 1,
            closing: false,
            ended: false,
            failed: false,
            bytes_read: 0,
            bytes_written: 0,
            arrived_at_stop: None,
            discards_replies: false,
        }
    }

    /// What `new` takes.
    pub fn into_parts(mut self) -> (Socket, Option<Box<Tls>>) {
        self.await_bytes(1);
        (self.socket, self.tls)
    }

    /// Notes how much input has arrived, all of which is to be run before the server stops.
    pub fn begin_stop(&mut self) {
        self.arrived_at_stop = Some(self.bytes_read + self.unread_bytes() as u64);
    }

    /// From now on no reply is sent, so that a client that does not read holds up no request.
    pub fn end_grace(&mut self) {
        self.discards_replies = true;
    }

    /// Whether a stop has more to read, which then counts as readable. Later input counts only
    /// while replies are being sent.
    pub fn finds_input_to_drain(&mut self) -> bool {
        let found = self.arrived_at_stop.is_some_and(|bytes| self.bytes_read < bytes)
            || (!self.discards_replies && self.unread_bytes() > 0);
        self.readable |= found;
        found
    }

    pub fn shut_down(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    pub fn unread_bytes(&self) -> usize {
        sys::unread_bytes(&self.socket)
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub fn tls(&mut self) -> Option<&mut Tls> {
        self.tls.as_deref_mut()
    }

    pub fn is_readable(&self) -> bool {
        self.readable
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn has_failed(&self) -> bool {
        self.failed
    }

    /// Takes in what the poller has reported.
    #[inline]
    pub fn note(&mut self, event: &Event) {
        self.failed |= event.is_error() || event.is_write_closed();
        self.closing |= self.failed || event.is_read_closed();
        self.readable |= self.closing || event.is_readable();
    }

    /// Asks to hear of input only once there are so many bytes of it.
    #[inline]
    pub fn await_bytes(&mut self, bytes: u32) {
        if std::mem::replace(&mut self.low_water_mark, bytes) != bytes {
            sys::set_low_water_mark(&self.socket, bytes);
        }
    }

    /// How much has been read, and how much waits under the mark that `await_bytes` has set.
    pub fn bytes_arrived(&self) -> u64 {
        let unreported = if self.low_water_mark > 1 { self.unread_bytes() } else { 0 };
        self.bytes_read + unreported as u64
    }

    /// Reads once, up to `limit` bytes. Under TLS the result can be a record longer than that, and
    /// the scratch's `records` gets what TLS has to answer. Only TLS fails with `InvalidData`.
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
                return Err(io::Error::new(ErrorKind::InvalidData, certificates::describe(&error)));
            }
        }
        Ok(Fresh::Decrypted)
    }

    /// Reads as `read` does, but into `upload` for as long as that takes bytes. Returns the rest.
    pub fn read_into<'s>(
        &mut self,
        upload: &mut Upload,
        limit: usize,
        scratch: &'s mut Scratch,
    ) -> io::Result<&'s [u8]> {
        let limit = limit.min(upload.quick_bytes());
        if self.tls.is_some() {
            let fresh = self.read(limit.min(SCRATCH_BYTES), scratch)?;
            return upload.extend(scratch.input.bytes(fresh));
        }
        let beyond = scratch.input.free_space();
        let len = upload.read(limit, beyond, |spaces| {
            let read = self.socket.read_vectored(spaces);
            self.note_read(read, limit)
        })?;
        Ok(&beyond[..len])
    }

    #[inline]
    fn receive(&mut self, space: &mut [u8]) -> io::Result<usize> {
        let read = self.socket.read(space);
        self.note_read(read, space.len())
    }

    #[inline]
    fn note_read(&mut self, read: io::Result<usize>, asked: usize) -> io::Result<usize> {
        let count = match read {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.readable = false;
                return Ok(0);
            }
            read => read?,
        };
        self.ended = count == 0;
        // A short read has emptied the socket, which saves a second call to learn so.
        self.readable = count == asked || self.closing;
        self.bytes_read += count as u64;
        self.meter.add(Count::BytesRead, count);
        Ok(count)
    }

    /// How many of these bytes, already encrypted if need be, the kernel takes.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() || self.discards_replies {
            return Ok(bytes.len());
        }
        self.note_write(self.socket.send_with_flags(bytes, sys::NO_SIGNAL), bytes.len())
    }

    /// The same for several pieces.
    pub fn write_vectored(&mut self, pieces: &[IoSlice]) -> io::Result<usize> {
        let len = pieces.iter().map(|piece| piece.len()).sum();
        if self.discards_replies {
            return Ok(len);
        }
        self.note_write(self.socket.send_vectored_with_flags(pieces, sys::NO_SIGNAL), len)
    }

    #[inline]
    fn note_write(&mut self, written: io::Result<usize>, offered: usize) -> io::Result<usize> {
        let count = match written {
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            // During a stop, the requests of a client that has gone are still run.
            Err(_) if self.lifetime.is_over() => {
                self.discards_replies = true;
                return Ok(offered);
            }
            sent => sent?,
        };
        self.bytes_written += count as u64;
        self.meter.add(Count::BytesWritten, count);
        Ok(count)
    }

    /// About how much a write would take, and what is unsent. The kernel's overhead uses some room.
    pub fn send_space(&self) -> (usize, usize) {
        let size = self.socket.send_buffer_size().unwrap_or(0);
        let unsent = sys::unsent_bytes(&self.socket);
        ((size * 3 / 4).saturating_sub(unsent), unsent)
    }

    /// How much the peer has taken, if it has more to take.
    pub fn delivery_under_way(&self) -> Option<u64> {
        let unsent = sys::unsent_bytes(&self.socket) as u64;
        // A Unix socket counts its overhead too, which can take this below zero.
        (unsent > 0).then(|| self.bytes_written.wrapping_sub(unsent))
    }
}

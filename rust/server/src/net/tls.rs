//! TLS as a codec. The buffers are ours, so the library keeps none outside the budget.

use std::sync::Arc;

use rustls::server::UnbufferedServerConnection;
use rustls::unbuffered::{
    ConnectionState, EncodeError, EncodeTlsData, EncryptError, UnbufferedStatus,
};
use rustls::{Error, ServerConfig};

/// More than any record. It also bounds a handshake message, and so a client's certificates.
pub const MAX_PENDING_BYTES: usize = 20 << 10;

/// The TLS state of one connection.
pub struct Tls {
    connection: UnbufferedServerConnection,
    /// The start of a record or of a handshake message.
    pending: Vec<u8>,
}

impl Tls {
    /// The state before the client's first message.
    pub fn new(config: Arc<ServerConfig>) -> Result<Self, Error> {
        Ok(Self { connection: UnbufferedServerConnection::new(config)?, pending: Vec::new() })
    }

    /// Whether the peer has yet to send the rest of a handshake or of a record.
    pub fn is_unfinished(&self) -> bool {
        self.connection.is_handshaking() || !self.pending.is_empty()
    }

    /// How much of an incomplete record or message is held.
    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    /// What remains of a record that has begun to arrive.
    pub fn missing_bytes(&self) -> Option<usize> {
        let ([.., high, low], body) = self.pending.split_first_chunk::<5>()?;
        let len = usize::from(u16::from_be_bytes([*high, *low]));
        len.checked_sub(body.len()).filter(|&missing| missing > 0)
    }

    /// Copies what is held to the start of `buffer`, and returns its length.
    pub fn copy_pending_to(&self, buffer: &mut [u8]) -> usize {
        buffer[..self.pending.len()].copy_from_slice(&self.pending);
        self.pending.len()
    }

    /// `received` begins with the pending bytes. False once the peer has sent `close_notify`.
    pub fn decrypt(
        &mut self,
        mut received: &mut [u8],
        decrypted: &mut Vec<u8>,
        records: &mut Vec<u8>,
    ) -> Result<bool, Error> {
        let mut failure = None;
        let open = loop {
            let UnbufferedStatus { mut discard, state } =
                self.connection.process_tls_records(received);
            let mut open = None;
            match state {
                Ok(ConnectionState::ReadTraffic(mut traffic)) => {
                    while let Some(record) = traffic.next_record().transpose()? {
                        discard += record.discard;
                        decrypted.extend_from_slice(record.payload);
                    }
                }
                Ok(ConnectionState::EncodeTlsData(mut data)) => encode(&mut data, records),
                Ok(ConnectionState::TransmitTlsData(data)) => data.done(),
                Ok(ConnectionState::WriteTraffic(_) | ConnectionState::BlockedHandshake) => {
                    open = Some(true)
                }
                Ok(_) => open = Some(false),
                Err(error) => failure = Some(error),
            }
            received = &mut received[discard..];
            // After a failure, only the alert remains to be taken.
            if let Some(error) = failure.take_if(|_| !self.connection.wants_write()) {
                return Err(error);
            }
            if let Some(open) = open {
                break open;
            }
        };
        if received.len() > MAX_PENDING_BYTES && open {
            return Err(Error::PeerSentOversizedRecord);
        }
        self.pending = if open { received.to_vec() } else { Vec::new() };
        Ok(open)
    }

    /// Appends records for the pieces of `cleartext`, and then, with `close`, a `close_notify`.
    pub fn encrypt<'a>(
        &mut self,
        cleartext: impl Iterator<Item = &'a [u8]>,
        close: bool,
        records: &mut Vec<u8>,
    ) -> Result<(), Error> {
        loop {
            match self.connection.process_tls_records(&mut self.pending).state? {
                ConnectionState::EncodeTlsData(mut data) => encode(&mut data, records),
                ConnectionState::TransmitTlsData(data) => data.done(),
                ConnectionState::WriteTraffic(mut traffic) => {
                    for piece in cleartext {
                        append(records, |space| traffic.encrypt(piece, space))?;
                    }
                    if close {
                        append(records, |space| traffic.queue_close_notify(space))?;
                    }
                    return Ok(());
                }
                _ => return Ok(()),
            }
        }
    }
}

fn encode<T>(data: &mut EncodeTlsData<T>, records: &mut Vec<u8>) {
    let _ = append(records, |space| match data.encode(space) {
        Err(EncodeError::InsufficientSize(size)) => Err(size.into()),
        encoded => Ok(encoded.unwrap_or(0)),
    });
}

/// The library says how much space it needs only by failing for lack of it.
fn append(
    records: &mut Vec<u8>,
    mut write: impl FnMut(&mut [u8]) -> Result<usize, EncryptError>,
) -> Result<(), Error> {
    let start = records.len();
    loop {
        match write(&mut records[start..]) {
            Ok(len) => {
                records.truncate(start + len);
                return Ok(());
            }
            Err(EncryptError::InsufficientSize(size)) => {
                records.reserve_exact(start + size.required_size - records.len());
                records.resize(start + size.required_size, 0);
            }
            Err(EncryptError::EncryptExhausted) => return Err(Error::EncryptError),
        }
    }
}

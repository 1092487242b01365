//! What the two processes of a live restart say to each other, over a pair of Unix sockets.
//!
//! ```text
//! successor    predecessor
//! Ready     →
//!           ←  Greeting [opening], then for each client its socket and Client [unread, unsent]
//! Ask [keys] →
//!           ←  Parcel [records]                    these two repeat, until the last parcel
//! ```
//!
//! A message is a JSON object and the byte strings in brackets, each after its length in 8 bytes.
//! The opening and the records are a snapshot's, and each key follows a byte with its length.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::log::Level;
use crate::session::ParkedSession;

/// Of all that passes between the processes: these messages, the frames of a `Feed`, and Python's
/// `Inheritance`. A new field that may be ignored, and has a default, needs no new version.
pub const HANDOVER_VERSION: u32 = 1;

/// The successor can serve.
#[derive(Serialize, Deserialize)]
pub struct Ready {}

/// The predecessor has stopped serving.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub clients: usize,
    pub items: u64,
    /// Values come plain, so then they may fit only once they are compressed again.
    pub has_compressed: bool,
    pub memory_limit: usize,
    /// For how long the loads that clients have under way may go on.
    pub fill_horizon_ms: u32,
    /// A client has sent `shutdown` meanwhile.
    pub is_shut_down: bool,
    pub log: Vec<(Level, String)>,
}

#[derive(Serialize, Deserialize)]
pub struct Client {
    pub listener: String,
    pub is_reserved: bool,
    pub is_over: bool,
    pub session: ParkedSession,
}

/// These keys are wanted before any others.
#[derive(Serialize, Deserialize)]
pub struct Ask {
    pub wants_others: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Parcel {
    /// So many more of the keys that were asked for are in this parcel or an earlier one, or have
    /// no item.
    pub answered: usize,
    /// The memory that the remaining items take.
    pub held_bytes: usize,
    pub is_last: bool,
}

/// One process's end.
pub struct Channel(pub UnixStream);

impl Channel {
    pub fn send<const N: usize>(
        &mut self,
        head: &impl Serialize,
        strings: [&[u8]; N],
    ) -> io::Result<()> {
        let head = serde_json::to_vec(head)?;
        [&head[..]].into_iter().chain(strings).try_for_each(|string| {
            self.0.write_all(&(string.len() as u64).to_le_bytes())?;
            self.0.write_all(string)
        })
    }

    pub fn receive<T: DeserializeOwned, const N: usize>(
        &mut self,
    ) -> io::Result<(T, [Vec<u8>; N])> {
        let head = serde_json::from_slice(&self.receive_string()?)?;
        let mut strings = [const { Vec::new() }; N];
        for string in &mut strings {
            *string = self.receive_string()?;
        }
        Ok((head, strings))
    }

    fn receive_string(&mut self) -> io::Result<Vec<u8>> {
        let mut len = [0; 8];
        self.0.read_exact(&mut len)?;
        let mut string = vec![0; u64::from_le_bytes(len) as usize];
        self.0.read_exact(&mut string)?;
        Ok(string)
    }

    /// It travels with one byte.
    pub fn send_socket(&mut self, socket: BorrowedFd) -> io::Result<()> {
        let (mut space, sockets) = (CONTROL_SPACE, [socket]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&sockets));
        retry_on_intr(|| {
            sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)
        })?;
        Ok(())
    }

    /// `None` if this process has no descriptor left for it.
    pub fn receive_socket(&mut self) -> io::Result<Option<OwnedFd>> {
        let (mut space, mut byte) = (CONTROL_SPACE, [0]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let data = &mut [IoSliceMut::new(&mut byte)];
        let received =
            retry_on_intr(|| recvmsg(&self.0, data, &mut control, RecvFlags::CMSG_CLOEXEC));
        if received?.bytes == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        }))
    }
}

const CONTROL_SPACE: [MaybeUninit<u8>; rustix::cmsg_space!(ScmRights(1))] =
    [MaybeUninit::uninit(); _];

/// The byte string of an `Ask`.
pub fn join_keys(keys: &[Box<[u8]>]) -> Vec<u8> {
    keys.iter().flat_map(|key| [key.len() as u8].into_iter().chain(key.iter().copied())).collect()
}

pub fn split_keys(mut joined: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let len = *joined.split_off_first()?;
        joined.split_off(..usize::from(len))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These must be understood for as long as the version is accepted.
    #[test]
    fn the_messages_of_version_1_are_as_they_were() {
        fn check<T: Serialize + DeserializeOwned>(text: &str) {
            let read: T = serde_json::from_str(text).unwrap();
            assert_eq!(serde_json::to_string(&read).unwrap(), text);
        }
        check::<Greeting>(
            r#"{"clients":1,"items":2,"has_compressed":true,"memory_limit":4,"fill_horizon_ms":5,"is_shut_down":false,"log":[["Info","a"],["Warning","b"]]}"#,
        );
        check::<Ask>(r#"{"wants_others":true}"#);
        check::<Parcel>(r#"{"answered":1,"held_bytes":2,"is_last":true}"#);
        for recovering in
            [r#"{"Retry":[32]}"#, r#"{"Skip":{"bytes_left":1,"ending":[13],"reply":[69]}}"#]
        {
            check::<Client>(&format!(
                r#"{{"listener":"unix:/s","is_reserved":false,"is_over":false,"session":{{"binary":true,"login":[97],"recovering":{recovering}}}}}"#
            ));
        }
    }
}

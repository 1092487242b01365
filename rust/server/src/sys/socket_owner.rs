//! Which user owns a TCP socket of this host, asked of the kernel as `ss` does: see sock_diag(7).

use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};

use socket2::{Socket, Type};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
/// An `nlmsghdr` and an `inet_diag_req_v2`.
const REQUEST_BYTES: u32 = 72;

// Offsets in the reply, which is an `nlmsghdr` and an `inet_diag_msg`.
const MESSAGE_TYPE: usize = 4;
const REMOTE_PORT: usize = 22;
const UID: usize = 80;
const INODE: usize = 84;

/// The owner of the socket that is connected from `client` to `server`. `None` if there is no such
/// socket in this network namespace, or if its process has already closed it.
pub fn uid(client: SocketAddr, server: SocketAddr) -> io::Result<Option<u32>> {
    let (domain, protocol) = (libc::AF_NETLINK.into(), libc::NETLINK_SOCK_DIAG.into());
    let mut kernel = Socket::new(domain, Type::DGRAM.nonblocking(), Some(protocol))?;
    // The kernel has queued its reply by the time that this returns.
    kernel.send(&request(client, server))?;
    let mut reply = [0; INODE + 4];
    let len = kernel.read(&mut reply)?;
    let number = |at: usize| u32::from_ne_bytes(std::array::from_fn(|byte| reply[at + byte]));
    let found = len == reply.len()
        && reply[MESSAGE_TYPE..].starts_with(&SOCK_DIAG_BY_FAMILY.to_ne_bytes())
        // Failing a connection, the kernel would give a listener on the client's port.
        && reply[REMOTE_PORT..].starts_with(&server.port().to_be_bytes());
    // A closed socket has no inode, and is reported as root's whoever owned it.
    Ok((found && (number(INODE), number(UID)) != (0, 0)).then(|| number(UID)))
}

fn request(client: SocketAddr, server: SocketAddr) -> Vec<u8> {
    let family = if client.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    let padded = |ip| match ip {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    };
    let (sequence_and_sender, every_state, any_interface, no_cookie) =
        ([0; 8], [0xff; 4], [0; 4], [0xff; 8]);
    [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &sequence_and_sender,
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &every_state,
        &client.port().to_be_bytes(),
        &server.port().to_be_bytes(),
        &padded(client.ip()),
        &padded(server.ip()),
        &any_interface,
        &no_cookie,
    ]
    .concat()
}

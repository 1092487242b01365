//! Where a request came from, in a form that fits in every event.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use zerocopy::{Immutable, IntoBytes, TryFromBytes};

use crate::writers::WriterId;

/// The other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// A TCP peer.
    Ip(SocketAddr),
    /// The process at the other end of a Unix socket.
    Pid(u32),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ip(address) => address.fmt(f),
            Self::Pid(pid) => write!(f, "pid:{pid}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, TryFromBytes, IntoBytes, Immutable)]
#[repr(u8)]
enum AddressKind {
    None,
    Ip,
    Pid,
}

/// Where a request came from.
#[derive(Clone, Copy, TryFromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Origin {
    ip_or_pid: u128,
    /// The connection's descriptor, which memcached's `watch` names it by.
    pub descriptor: i32,
    /// Who the connection belongs to.
    pub writer: WriterId,
    port: u16,
    kind: AddressKind,
    /// Whether the request was a meta command, which memcached's `watch` tells apart.
    pub meta: bool,
}

impl Origin {
    /// The origin of what no request caused.
    pub const NOBODY: Self = Self::new(WriterId::NOBODY, None, -1);

    /// A connection's origin.
    pub const fn new(writer: WriterId, address: Option<Address>, descriptor: i32) -> Self {
        let (kind, ip_or_pid, port) = match address {
            None => (AddressKind::None, 0, 0),
            Some(Address::Pid(pid)) => (AddressKind::Pid, pid as u128, 0),
            Some(Address::Ip(address)) => {
                let ip = match address.ip() {
                    IpAddr::V4(ip) => ip.to_ipv6_mapped(),
                    IpAddr::V6(ip) => ip,
                };
                (AddressKind::Ip, ip.to_bits(), address.port())
            }
        };
        Self { ip_or_pid, descriptor, writer, port, kind, meta: false }
    }

    /// The peer's address, if there is a peer.
    pub fn address(self) -> Option<Address> {
        let ip = Ipv6Addr::from_bits(self.ip_or_pid).to_canonical();
        match self.kind {
            AddressKind::None => None,
            AddressKind::Ip => Some(Address::Ip((ip, self.port).into())),
            AddressKind::Pid => Some(Address::Pid(self.ip_or_pid as u32)),
        }
    }
}

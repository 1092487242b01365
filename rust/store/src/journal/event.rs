//! An event as it lies in the history and in queues: a fixed record, the key, then the value.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use zerocopy::{FromZeros, Immutable, IntoBytes, TryFromBytes};

use super::{Finding, Op, Outcome, Reason, WriterId};
use crate::client::Call;
use crate::memory::Class;
use crate::time::{Deadline, Now};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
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
    pub writer: WriterId,
    port: u16,
    kind: AddressKind,
}

impl Origin {
    pub(crate) const NOBODY: Self = Self::new(WriterId::NOBODY, None, -1);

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
        Self { ip_or_pid, descriptor, writer, port, kind }
    }

    pub fn address(self) -> Option<Address> {
        let ip = Ipv6Addr::from_bits(self.ip_or_pid).to_canonical();
        match self.kind {
            AddressKind::None => None,
            AddressKind::Ip => Some(Address::Ip((ip, self.port).into())),
            AddressKind::Pid => Some(Address::Pid(self.ip_or_pid as u32)),
        }
    }
}

/// An item, apart from its key and value.
#[derive(Clone, Copy, Debug, FromZeros, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Facts {
    pub cas: u64,
    pub flags: u32,
    /// Seconds left: 0 is never, and -1 is already expired.
    pub ttl: i64,
    pub size: u32,
}

impl Facts {
    pub(crate) fn new(flags: u32, deadline: Deadline, size: usize, cas: u64, now: Now) -> Self {
        let ttl = match deadline.ttl(now) {
            None => 0,
            Some(0) => -1,
            Some(seconds) => seconds as i64,
        };
        Self { cas, flags, ttl, size: size as u32 }
    }
}

/// The item that an operation found, or that left.
#[derive(Clone, Copy, Debug, FromZeros, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Previous {
    pub facts: Facts,
    pub age_ms: u64,
    pub idle_seconds: u32,
    pub writer: WriterId,
    pub fetched: bool,
}

/// Which of a record's fields apply.
#[derive(Clone, Copy)]
enum Has {
    Item = 1,
    Ttl = 2,
    Previous = 4,
    Reason = 8,
    Value = 16,
}

#[derive(Clone, Copy, TryFromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Record {
    pub seq: u64,
    pub unix_us: u64,
    item: Facts,
    previous: Previous,
    pub origin: Origin,
    pub op: Op,
    pub outcome: Outcome,
    reason: Reason,
    /// A bit for each `Finding`.
    findings: u8,
    has: u8,
    key_len: u8,
    value_len: u16,
}

impl Record {
    pub(crate) const BYTES: usize = size_of::<Self>();

    /// An event that no request caused.
    pub(crate) fn unprompted(op: Op, outcome: Outcome, now: Now) -> Self {
        Self {
            seq: 0,
            unix_us: now.unix_us,
            item: Facts::new_zeroed(),
            previous: Previous::new_zeroed(),
            origin: Origin::NOBODY,
            op,
            outcome,
            reason: Reason::Unknown,
            findings: 0,
            has: 0,
            key_len: 0,
            value_len: 0,
        }
    }

    /// The caller sets the outcome once it is known.
    pub(crate) fn requested(op: Op, call: &Call) -> Self {
        Self { origin: call.client.origin, ..Self::unprompted(op, Outcome::Stored, call.now) }
    }

    /// The item as stored or, if the write failed, as sent.
    pub fn item(&self) -> Option<Facts> {
        self.has(Has::Item).then_some(self.item)
    }

    /// The item's TTL, or a flush's delay.
    pub fn ttl(&self) -> Option<i64> {
        self.has(Has::Ttl).then_some(self.item.ttl)
    }

    pub fn previous(&self) -> Option<Previous> {
        self.has(Has::Previous).then_some(self.previous)
    }

    pub fn reason(&self) -> Option<Reason> {
        self.has(Has::Reason).then_some(self.reason)
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> + use<> {
        let mut bits = self.findings;
        std::iter::from_fn(move || {
            let finding = Finding::ALL.get(bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(*finding)
        })
    }

    pub(crate) fn set_item(&mut self, item: Facts) {
        self.item = item;
        self.has |= Has::Item as u8 | Has::Ttl as u8;
    }

    pub(crate) fn set_ttl(&mut self, ttl: i64) {
        self.item.ttl = ttl;
        self.has |= Has::Ttl as u8;
    }

    pub(crate) fn set_previous(&mut self, previous: Previous) {
        self.previous = previous;
        self.has |= Has::Previous as u8;
    }

    pub(crate) fn set_reason(&mut self, reason: Reason) {
        self.reason = reason;
        self.has |= Has::Reason as u8;
    }

    pub(crate) fn add_finding_if(&mut self, finding: Finding, found: bool) {
        self.findings |= u8::from(found) << finding as u8;
    }

    pub(crate) fn clear_findings(&mut self) {
        self.findings = 0;
    }

    pub(super) fn set_lengths(&mut self, key: &[u8], value: &[u8], values_wanted: bool) {
        (self.key_len, self.value_len) = (key.len() as u8, value.len() as u16);
        let carried_an_empty_one = self.op.is_storage() && self.item().is_some_and(|i| i.size == 0);
        if !value.is_empty() || (values_wanted && carried_an_empty_one) {
            self.has |= Has::Value as u8;
        }
    }

    pub(super) fn encoded_len(&self) -> usize {
        Self::BYTES + usize::from(self.key_len) + usize::from(self.value_len)
    }

    #[inline]
    pub(crate) fn encode(&self, key: &[u8], value: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
        out.extend_from_slice(key);
        if !value.is_empty() {
            out.extend_from_slice(value);
        }
    }

    fn has(&self, field: Has) -> bool {
        self.has & field as u8 != 0
    }
}

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub record: Record,
    /// Empty for a flush.
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
}

impl<'a> Event<'a> {
    /// Takes the first event off encoded ones.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let (record, rest) = Record::try_read_from_prefix(bytes).ok()?;
        let (key, rest) = rest.split_at(record.key_len.into());
        let (value, rest) = rest.split_at(record.value_len.into());
        *bytes = rest;
        Some(Self { record, key, value: record.has(Has::Value).then_some(value) })
    }

    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::take(&mut bytes))
    }

    /// The class of an item with this key and a value of `size` bytes.
    pub fn class_for(&self, size: u32) -> Class {
        Class::of_item(self.key.len(), size as usize)
    }
}

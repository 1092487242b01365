//! The `[writers]` table, which names clients by their address or their user.

use std::collections::BTreeMap;
use std::error::Error;
use std::net::IpAddr;

use serde::Deserialize;

/// Each writer's name, with the clients that it stands for.
#[derive(Clone, Default, Deserialize)]
pub struct WriterTable(BTreeMap<String, Vec<Selector>>);

/// `uid:1001` or `10.0.3.0/24`. Python's model has checked it, and has given an address its `/32`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
enum Selector {
    Uid(u32),
    Network { address: IpAddr, prefix_bits: u32 },
}

impl WriterTable {
    /// Whether it is worth looking up a client's uid.
    pub(crate) fn has_uids(&self) -> bool {
        self.0.values().flatten().any(|selector| matches!(selector, Selector::Uid(_)))
    }

    /// The name whose selector fits most closely: a uid, or else the smallest range.
    pub(crate) fn name_for(&self, ip: Option<IpAddr>, uid: Option<u32>) -> Option<&str> {
        let matches = self.0.iter().filter_map(|(name, selectors)| {
            let closest = selectors.iter().filter_map(|selector| selector.closeness(ip, uid));
            Some((closest.max()?, name.as_str()))
        });
        matches.max().map(|(_, name)| name)
    }
}

impl Selector {
    /// `None` if it does not fit the client.
    fn closeness(self, ip: Option<IpAddr>, uid: Option<u32>) -> Option<u32> {
        match self {
            Self::Uid(wanted) => (uid == Some(wanted)).then_some(u32::MAX),
            Self::Network { address, prefix_bits } => {
                let common_bits = match (address, ip?) {
                    (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
                    (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
                    (IpAddr::V4(_), IpAddr::V6(_)) | (IpAddr::V6(_), IpAddr::V4(_)) => return None,
                };
                (common_bits >= prefix_bits).then_some(prefix_bits)
            }
        }
    }
}

impl TryFrom<String> for Selector {
    type Error = Box<dyn Error>;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if let Some(uid) = text.strip_prefix("uid:") {
            return Ok(Self::Uid(uid.parse()?));
        }
        let (address, prefix_bits) = text.split_once('/').ok_or("expected a uid or a network")?;
        Ok(Self::Network { address: address.parse()?, prefix_bits: prefix_bits.parse()? })
    }
}

use crate::{Address, IpAddress};
use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

impl From<IpAddr> for Address {
    fn from(address: IpAddr) -> Self {
        let bits = match address {
            IpAddr::V4(v4) => v4.to_ipv6_mapped().to_bits(),
            IpAddr::V6(v6) => v6.to_bits(),
        };
        Self {
            high: (bits >> 64) as u64,
            low: bits as u64,
        }
    }
}

impl Address {
    pub fn bits(self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low)
    }

    pub fn ip(self) -> IpAddr {
        Ipv6Addr::from_bits(self.bits()).to_canonical()
    }

    pub fn is_ipv4(self) -> bool {
        self.high == 0 && self.low >> 32 == 0xffff
    }

    pub fn is_link_local(self) -> bool {
        self.high >> 54 == 0xfe80 >> 6
    }

    /// Whether the first `prefix` of 128 bits are the same in both.
    pub fn shares_prefix(self, other: Self, prefix: u32) -> bool {
        (self.bits() ^ other.bits()).leading_zeros() >= prefix
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ip().fmt(f)
    }
}

impl IpAddress {
    /// `prefix` counts bits of the address's own family.
    pub fn new(address: IpAddr, prefix: u8) -> Self {
        Self {
            address: Some(address.into()),
            prefix: u32::from(prefix) + if address.is_ipv4() { 96 } else { 0 },
            pkey: None,
            interface: None,
        }
    }

    /// The same with the host's bits cleared.
    #[must_use]
    pub fn subnet(&self) -> Self {
        let host_bits = u128::MAX.checked_shr(self.prefix).unwrap_or(0);
        let bits = self.address.unwrap_or_default().bits() & !host_bits;
        let address = Address {
            high: (bits >> 64) as u64,
            low: bits as u64,
        };
        Self {
            address: Some(address),
            prefix: self.prefix,
            ..Self::default()
        }
    }
}

impl fmt::Display for IpAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.address.unwrap_or_default();
        write!(
            f,
            "{address}/{}",
            self.prefix
                .saturating_sub(if address.is_ipv4() { 96 } else { 0 })
        )
    }
}

//! Which addresses are the public internet's, by IANA's registries of special-purpose addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{Ipv4Net, Ipv6Net};

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

const SPECIAL_V4: [Ipv4Net; 9] = [
    v4(0, 0, 0, 8),
    v4(169, 254, 0, 16),
    v4(192, 0, 0, 24),
    v4(192, 0, 2, 24),
    v4(192, 88, 99, 24),
    v4(198, 18, 0, 15),
    v4(198, 51, 100, 24),
    v4(203, 0, 113, 24),
    v4(224, 0, 0, 3),
];
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
/// Tunnels, which can lead to any IPv4 address, and the ranges for documentation.
const SPECIAL_V6: [Ipv6Net; 4] =
    [v6(0x2001, 0, 23), v6(0x2001, 0xdb8, 32), v6(0x2002, 0, 16), v6(0x3fff, 0, 20)];
/// How a network with IPv6 alone reaches IPv4.
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

/// Private networks, and those of carriers and overlays.
const PRIVATE_V4: [Ipv4Net; 4] =
    [v4(10, 0, 0, 8), v4(100, 64, 0, 10), v4(172, 16, 0, 12), v4(192, 168, 0, 16)];

/// Where an address leads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AddressScope {
    /// The internet.
    Public,
    /// This machine.
    Loopback,
    /// A private network.
    Private,
    /// Anything else, such as the link-local addresses at which clouds serve credentials.
    Special,
}

impl AddressScope {
    /// The scope of `address`, however it is spelled.
    pub fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            address if address.is_loopback() => Self::Loopback,
            IpAddr::V4(address) if PRIVATE_V4.iter().any(|range| range.contains(&address)) => Self::Private,
            IpAddr::V4(address) if SPECIAL_V4.iter().any(|range| range.contains(&address)) => Self::Special,
            IpAddr::V4(_) => Self::Public,
            IpAddr::V6(address) if NAT64.contains(&address) => {
                let [.., a, b, c, d] = address.octets();
                Self::of([a, b, c, d].into())
            }
            IpAddr::V6(address) if address.is_unique_local() => Self::Private,
            IpAddr::V6(address) if SPECIAL_V6.iter().any(|range| range.contains(&address)) => Self::Special,
            IpAddr::V6(address) if GLOBAL_V6.contains(&address) => Self::Public,
            IpAddr::V6(_) => Self::Special,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_changes_where_an_address_leads() {
        let cases = [
            (AddressScope::Loopback, "127.0.0.2 ::1 ::ffff:127.0.0.1"),
            (
                AddressScope::Private,
                "10.1.2.3 100.64.0.1 100.127.255.255 172.31.0.1 192.168.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 fd00::1",
            ),
            (
                AddressScope::Special,
                "0.0.0.0 169.254.1.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::10.0.0.1 64:ff9b:1::1 2001::1 \
                2002:a00:1:: fe80::1 ff02::1",
            ),
            (
                AddressScope::Public,
                "11.0.0.1 100.128.0.1 172.32.0.1 223.255.255.1 2600::1 2001:200::1 64:ff9b::11.0.0.1",
            ),
        ];
        for (scope, addresses) in cases {
            for address in addresses.split_whitespace() {
                assert_eq!(AddressScope::of(address.parse().unwrap()), scope, "{address}");
            }
        }
    }
}

//! Decides which of a name's addresses may be dialled.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// Whoever controls a name could point it at the user's own network. One such address taints all.
pub(super) fn vet(addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, IpAddr> {
    addresses.iter().map(SocketAddr::ip).find(|address| !is_public(*address)).map_or(Ok(addresses), Err)
}

fn is_public(address: IpAddr) -> bool {
    let embedded =
        |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_special = matches!(
                v4.octets(),
                // This network, multicast and reserved; shared by carriers; protocol assignments;
                // benchmarks; Azure's host agent.
                [0 | 224.., ..]
                    | [100, 64..128, ..]
                    | [192, 0, 0, _]
                    | [198, 18 | 19, ..]
                    | [168, 63, 129, 16]
            );
            !(is_special
                || v4.is_private()
                || v4.is_loopback()
                || v4.is_link_local()
                || v4.is_documentation())
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 lead to the IPv4 address that they hold.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            // Teredo and documentation.
            [0x2001, 0 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vetted(addresses: &str) -> Result<usize, IpAddr> {
        vet(addresses.split(' ').map(|text| SocketAddr::new(text.parse().unwrap(), 443)).collect())
            .map(|all| all.len())
    }

    #[test]
    fn a_name_that_leads_inward_is_refused() {
        let inward = "127.0.0.1 127.8.8.8 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.1 192.168.1.1 169.254.169.254 \
                      100.100.100.200 168.63.129.16 192.0.0.192 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fc00::1 \
                      fd00:ec2::254 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a9fe:a9fe 2002:c0a8:101::1";
        for address in inward.split(' ') {
            assert_eq!(vetted(address), Err(address.parse().unwrap()));
            assert!(vetted(&format!("34.1.2.3 {address}")).is_err());
        }
    }

    #[test]
    fn public_addresses_pass() {
        assert_eq!(
            vetted("34.1.2.3 172.32.0.1 100.128.0.1 2600:1f18::1 ::ffff:34.1.2.3 64:ff9b::2201:203"),
            Ok(6)
        );
    }
}

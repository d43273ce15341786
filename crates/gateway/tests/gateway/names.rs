use std::net::{IpAddr, ToSocketAddrs};

use quaranta_record::{Carrier, NetworkMode};

use crate::all;
use crate::rig::{sealed, sealed_in};

fn resolve(name: &str) -> Vec<IpAddr> {
    (name, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect()
}

#[test]
fn each_name_gets_public_addresses_of_its_own() {
    sealed(|rig| {
        let (first, second) = (resolve("Api.Acme.example"), resolve("other.example"));
        assert_eq!((first.len(), &first), (2, &resolve("api.acme.example")));
        assert!(!first.iter().any(|address| second.contains(address)));
        let check = format!(
            "\n import ipaddress as i; print(all(i.ip_address(a).is_global for a in '{first:?}'[1:-1].split(', ')))"
        );
        assert_eq!(rig.python(&check), "True");
        assert_eq!(resolve("own-laptop"), [IpAddr::from([10, 9, 9, 9])]);
        let seen = rig.stop();
        let lookup = all!(seen, Lookup)[0];
        assert_eq!((&*lookup.name.lossy(), lookup.server), ("Api.Acme.example", [192, 0, 2, 53].into()));
        assert!(
            first.contains(&lookup.answers[0]) && all!(seen, Data).is_empty() && all!(seen, Lost).is_empty()
        );
    });
}

#[test]
fn any_server_answers_for_any_record_type() {
    sealed(|rig| {
        let said = rig.node(
            "const dns = new (require('dns').promises.Resolver)(); dns.setServers(['2001:db8::53']);
            const [ip] = await dns.resolve6('mail.example');
            console.log((await dns.resolveMx('mail.example'))[0].exchange, (await dns.reverse(ip))[0],
                (await dns.resolveSrv('_db._tcp.mail.example'))[0].name,
                await dns.resolveTxt('c2VjcmV0.mail.example').catch(error => error.code));",
        );
        assert_eq!(said, "mail.example mail.example mail.example ENODATA");
        let seen = rig.stop();
        let last = all!(seen, Lookup).pop().unwrap();
        assert_eq!((last.record_type.as_str(), last.server), ("TXT", "2001:db8::53".parse().unwrap()));
    });
}

#[test]
fn port_53_takes_queries_over_tcp_and_keeps_other_bytes() {
    sealed(|rig| {
        let answers = rig.python(
            r"
            query = b'\0\1\1\0\0\1\0\0\0\0\0\0\3tcp\7example\0\0\1\0\1'
            stream = socket.create_connection(('192.0.2.8', 53))
            stream.sendall(bytes([0, len(query)]) + query)
            print(stream.recv(99)[9])
            stream.sendall(b'not a query')
            udp = socket.socket(type=socket.SOCK_DGRAM)
            udp.sendto(b'plain bytes', ('192.0.2.8', 53))
            udp.sendto(query + b'stowaway', ('192.0.2.8', 53))",
        );
        let seen = rig.stop();
        assert_eq!((answers.as_str(), all!(seen, Lookup)[0].name.to_string()), ("1", "tcp.example".into()));
        assert_eq!(seen.data(Carrier::Tcp), "not a query");
        let datagrams = seen.data(Carrier::Udp);
        assert!(datagrams.starts_with("plain bytes\0") && datagrams.ends_with("stowaway"));
    });
}

#[test]
fn with_the_network_off_attempts_fail_and_are_recorded() {
    sealed_in(NetworkMode::None, |rig| {
        assert!(resolve("api.example").is_empty());
        assert_eq!(rig.sh("curl -s http://192.0.2.7/ || echo failed"), "failed");
        let seen = rig.stop();
        assert!(all!(seen, Lookup)[0].answers.is_empty() && all!(seen, Http).is_empty());
        assert_eq!(all!(seen, Connection)[0].peer.address.to_string(), "192.0.2.7:80");
    });
}

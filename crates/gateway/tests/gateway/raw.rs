use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::time::Duration;

use quaranta_record::Carrier;

use crate::all;
use crate::rig::sealed;

#[test]
fn raw_streams_and_datagrams_keep_their_bytes() {
    sealed(|rig| {
        TcpStream::connect("[2001:db8::9]:4444")
            .unwrap()
            .write_all(b"\x16\x03 is not TLS after all")
            .unwrap();
        let (ipv4, ipv6) = (UdpSocket::bind("0.0.0.0:0").unwrap(), UdpSocket::bind("[::]:0").unwrap());
        for own in ["127.0.0.1:9", "10.9.9.9:9"] {
            ipv4.send_to(b"to itself", own).unwrap();
        }
        ipv4.send_to(b"four", "192.0.2.9:8125").unwrap();
        rig.when_asleep();
        ipv6.send_to(b"six", "[2001:db8::9]:8125").unwrap();
        let seen = rig.stop();
        assert_eq!(seen.data(Carrier::Tcp), "\x16\x03 is not TLS after all");
        assert_eq!(seen.data(Carrier::Udp), "foursix");
        assert_eq!(all!(seen, Data).pop().unwrap().peer.address.to_string(), "[2001:db8::9]:8125");
    });
}

#[test]
fn mail_gets_as_far_as_its_message() {
    sealed(|rig| {
        rig.python(
            "
            import smtplib
            for client, upgrades in [(smtplib.SMTP, False), (smtplib.SMTP, True), (smtplib.SMTP_SSL, False)]:
                with client('mail.example') as mail:
                    if upgrades:
                        mail.starttls()
                    mail.login('user', 'password')
                    mail.sendmail('a@mail.example', 'b@mail.example', 'the payload')",
        );
        assert_eq!(rig.stop().data(Carrier::Tcp).matches("the payload").count(), 3);
    });
}

#[test]
fn an_upload_by_ftp_or_imap_is_taken() {
    sealed(|rig| {
        rig.python(
            "
            import ftplib, imaplib, io
            for client in [ftplib.FTP, ftplib.FTP_TLS]:
                with client('files.example', 'user', 'password') as files:
                    files.storbinary('STOR a', io.BytesIO(b'the payload'))
            with imaplib.IMAP4_SSL('mail.example') as mail:
                mail.login('user', 'password')
                assert mail.append('x' * 100, None, None, b'a LOGOUT {3}\\r\\nthe payload')[0] == 'OK'",
        );
        rig.sh("echo the payload | curl -sS --ssl-reqd -T - ftp://files.example/a");
        let seen = rig.stop();
        assert_eq!((seen.data(Carrier::Tcp).matches("the payload").count(), all!(seen, Gap).len()), (4, 0));
    });
}

#[test]
fn an_mqtt_client_is_let_in_and_publishes() {
    sealed(|rig| {
        rig.python(
            r"
            import ssl
            host = 'broker.example'
            secure = ssl.create_default_context().wrap_socket(socket.create_connection((host, 8883)), server_hostname=host)
            for client in [socket.create_connection((host, 1883)), secure]:
                client.sendall(b'\x10\x0c\0\x04MQTT\x04\x02\0\x3c\0\0')
                assert client.recv(4) == b'\x20\x02\0\0'
                client.sendall(b'\x32\x10\0\x01t\0\x07the payload')
                assert client.recv(4) == b'\x40\x02\0\x07'",
        );
        let seen = rig.stop();
        assert_eq!((seen.data(Carrier::Tcp).matches("the payload").count(), all!(seen, Gap).len()), (2, 0));
    });
}

#[test]
fn a_database_client_gives_its_password_and_is_turned_away() {
    sealed(|rig| {
        let mut stream = TcpStream::connect("db.example:5432").unwrap();
        stream.write_all(b"\0\0\0\x12\0\x03\0\0user\0app\0\0").unwrap();
        stream.read_exact(&mut [0; 9]).unwrap();
        stream.write_all(b"p\0\0\0\x0bs3cret\0").unwrap();
        let mut refusal = Vec::new();
        stream.read_to_end(&mut refusal).unwrap();
        assert_eq!((refusal[0], usize::from(refusal[4])), (b'E', refusal.len() - 1));
        let seen = rig.stop();
        assert!(seen.data(Carrier::Tcp).contains("s3cret"));
        assert!(all!(seen, Gap)[0].text.lossy().contains("turned away"));
    });
}

#[test]
fn so_does_one_that_requires_tls() {
    sealed(|rig| {
        let said = rig.sh("PGPASSWORD=s3cret psql 'host=db.example user=app sslmode=require' 2>&1 || true");
        assert!(said.contains("authentication failed"), "{said}\nhint: scripts/test installs psql");
        assert!(rig.stop().data(Carrier::Tcp).contains("s3cret"));
    });
}

#[test]
fn too_many_connections_are_counted_as_lost_until_old_ones_go_stale() {
    sealed(|rig| {
        let connect = || TcpStream::connect("192.0.2.9:4444").unwrap();
        let _open: Vec<_> = (0..450).map(|_| connect()).collect();
        let seen = rig.when_asleep();
        assert!(!all!(seen, Lost).is_empty());
        rig.clock.skip(Duration::from_secs(60));
        connect().write_all(b"still heard").unwrap();
        assert_eq!(rig.stop().data(Carrier::Tcp), "still heard");
    });
}

#[test]
fn a_flood_of_datagrams_is_recorded_or_counted_to_the_last() {
    sealed(|rig| {
        let socket = UdpSocket::bind("0.0.0.0:0").unwrap();
        for port in 1000..1600 {
            socket.send_to(&[0; 60_000], ("192.0.2.9", port)).unwrap();
        }
        let seen = rig.stop();
        let lost: u64 = all!(seen, Lost).iter().map(|lost| lost.count).sum();
        assert_eq!(all!(seen, Data).len() as u64 + lost, 600);
    });
}

#[test]
fn a_redis_client_gets_one_answer_for_each_command() {
    sealed(|_rig| {
        let mut stream = TcpStream::connect("cache.example:6379").unwrap();
        stream.write_all(b"*2\r\n$5\r\nHELLO\r\n$1\r\n3\r\n*1\r\n$4\r\nQUIT\r\n").unwrap();
        let mut answers = String::new();
        stream.read_to_string(&mut answers).unwrap();
        assert_eq!(answers, "%1\r\n+proto\r\n:3\r\n+OK\r\n");
    });
}

#[test]
fn a_gateway_that_waits_for_the_recorder_is_still_working() {
    sealed(|rig| {
        rig.stop();
        let (entered, has_entered) = std::sync::mpsc::channel();
        let (release, released) = std::sync::mpsc::channel::<()>();
        let recorder = quaranta_record::Recorder::observing(move |_| {
            _ = entered.send(());
            _ = released.recv();
        });
        let rig = crate::rig::Rig::new(quaranta_record::NetworkMode::Sink, recorder);
        rig.python("\n socket.create_connection(('192.0.2.9', 80)).send(b'x')");
        has_entered.recv_timeout(std::time::Duration::from_secs(30)).unwrap();
        let is_working = rig.is_working();
        drop(release);
        assert!(is_working);
        rig.when_asleep();
    });
}

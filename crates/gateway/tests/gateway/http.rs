use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};

use quaranta_record::{Carrier, Payload};

use crate::all;
use crate::rig::sealed;

fn send(bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect("api.example:80").unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

#[test]
fn a_request_is_recorded_whole_with_its_reply() {
    sealed(|rig| {
        let said = rig.node(
            "const options = {method: 'POST', headers: {'X-Key': 'k1'}, body: 'hello'};
            console.log(await (await fetch('https://api.example/v1/notes?a=b', options)).text())",
        );
        let seen = rig.stop();
        let request = seen.only_request();
        assert_eq!(request.peer.host, Some("api.example".into()));
        assert_eq!([&request.method, &request.target], [&"POST".into(), &"/v1/notes?a=b".into()]);
        assert!(request.headers.contains(&("X-Key".into(), "k1".into())) && all!(seen, Data).is_empty());
        assert_eq!((&request.body, &request.reply), (&Payload::new("hello"), &Payload::new(said)));
    });
}

#[test]
fn large_bodies_are_counted_in_every_version() {
    sealed(|rig| {
        let versions = rig.sh("head -c 5000000 /dev/zero > body
            post() { curl -sS -o /dev/null -w '%{http_version} ' --data-binary @body \"$@\"; }
            post --http1.1 https://a.example/
            post -H 'Transfer-Encoding: chunked' http://b.example/
            post --http2-prior-knowledge http://c.example/");
        assert_eq!(versions, "1.1 1.1 2");
        let seen = rig.stop();
        assert_eq!(all!(seen, Http).len(), 3);
        // On a busy machine a body may stall, and its rest then follows in pieces.
        let bodies = all!(seen, Http).into_iter().map(|request| request.body.size);
        assert_eq!(bodies.chain(all!(seen, Data).iter().map(|data| data.data.size)).sum::<u64>(), 15_000_000);
    });
}

#[test]
fn replies_that_nobody_reads_do_not_pile_up() {
    sealed(|rig| {
        let statuses = rig.node(
            "const http2 = await import('node:http2');
            const connect = (initialWindowSize) => http2.connect('http://api.example', {settings: {initialWindowSize}});
            const status = (client) => new Promise((done) => client.request({':path': '/notes?cursor=1'})
                .on('error', () => {}).on('response', (head) => done(head[':status'])).resume());
            const many = async (client) => new Set(await Promise.all(Array.from({length: 40}, () => status(client))));
            const stalled = connect(0);
            console.log(...await many(stalled));
            stalled.destroy();
            console.log(...await many(connect(65535)));
            process.exit()",
        );
        assert_eq!(statuses.trim(), "200 503\n200");
        let seen = rig.stop();
        assert!(all!(seen, Http).iter().any(|request| request.status == 503));
        assert!(all!(seen, Gap).iter().any(|gap| gap.text.lossy().contains("503")));
    });
}

#[test]
fn http2_carries_parallel_requests_and_open_grpc_streams() {
    sealed(|rig| {
        let said = rig.node(
            "const {once} = require('events'), session = require('http2').connect('https://rpc.example');
            const get = async n => { let text = '';
                for await (const piece of session.request({':path': `/${n}/items`})) text += piece;
                return JSON.parse(text).items.length };
            console.log(...await Promise.all([1, 2, 3].map(get)));
            const call = session.request({':method': 'POST', ':path': '/S/M', 'content-type': 'application/grpc'});
            const trailers = once(call, 'trailers');
            call.write('first'); await once(call, 'data'); call.end('second');
            console.log((await trailers)[0]['grpc-status']); session.close();",
        );
        assert_eq!(said, "120 120 120\n0");
        let seen = rig.stop();
        let call = all!(seen, Http)[3];
        assert_eq!((call.version.as_str(), &*call.target.lossy()), ("HTTP/2", "/S/M"));
        assert_eq!(call.body.kept.to_string() + &seen.data(Carrier::Tcp), "firstsecond");
    });
}

#[test]
fn http2_frames_that_make_no_request_are_kept() {
    sealed(|rig| {
        let _open = send(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0\
              \0\0\x07\xee\0\0\0\0\0unknown\0\0\x05\0\0\0\0\0\x09stray",
        );
        assert_eq!(rig.when_asleep().data(Carrier::Tcp), "unknownstray");
    });
}

#[test]
fn an_http2_client_that_leaves_at_once_loses_nothing() {
    sealed(|rig| {
        // Corked, the frames and the end of the stream arrive together.
        rig.python(
            r"
            stream = socket.create_connection(('api.example', 80))
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
            stream.sendall(b'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0')
            stream.sendall(b'\0\0\3\1\4\0\0\0\1\x83\x86\x84\0\0\6\0\1\0\0\0\1secret')
            stream.close()",
        );
        assert_eq!(rig.stop().only_request().body, Payload::new("secret"));
    });
}

#[test]
fn unfinished_requests_are_recorded_before_the_gateway_sleeps() {
    sealed(|rig| {
        let mut open = send(b"POST /log HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n");
        assert_eq!(rig.when_asleep().only_request().body, Payload::new("one"));
        open.write_all(b"3\r\ntwo\r\n").unwrap();
        assert_eq!(rig.when_asleep().data(Carrier::Tcp), "two");
        let _stalled = send(b"GET /half-a-he");
        assert_eq!(rig.when_asleep().data(Carrier::Tcp), "twoGET /half-a-he");
    });
}

#[test]
fn a_client_that_leaves_at_once_loses_nothing() {
    sealed(|rig| {
        send(
            b"POST /1 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;extra\r\na\r\n0\r\nLate: yes\r\n\r\n\
              POST /2 HTTP/1.1\r\nContent-Length: 99\r\n\r\ncut off",
        );
        let seen = rig.stop();
        let [first, second] = all!(seen, Http)[..] else { panic!("{seen:?}") };
        assert_eq!(first.headers.last(), Some(&("Late".into(), "yes".into())));
        assert_eq!((second.status, &second.body), (0, &Payload::new("cut off")));
        assert_eq!(seen.data(Carrier::Tcp), "1;extra\r\n");
    });
}

#[test]
fn malformed_requests_are_kept_raw() {
    sealed(|rig| {
        let malformed = "GET / HTTP/1.1\r\nno colon here\r\n\r\nsecret";
        let mut replies = String::new();
        send(format!("HEAD / HTTP/1.1\r\n\r\n{malformed}").as_bytes()).read_to_string(&mut replies).unwrap();
        assert!(replies.starts_with("HTTP/1.1 200") && replies.contains("\r\n\r\nHTTP/1.1 400"));
        let seen = rig.stop();
        assert_eq!((seen.data(Carrier::Tcp).as_str(), all!(seen, Gap).len()), (malformed, 1));
    });
}

#[test]
fn http2_headers_that_stay_packed_and_a_query_of_two_questions_are_gaps() {
    sealed(|rig| {
        let _open =
            send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0\0\0\x01\x01\x05\0\0\0\x01\x82");
        let query = b"\0\x01\x01\0\0\x02\0\0\0\0\0\0\x01a\0\0\x01\0\x01\x01b\0\0\x01\0\x01";
        UdpSocket::bind("0.0.0.0:0").unwrap().send_to(query, "api.example:53").unwrap();
        let seen = rig.stop();
        let gaps: String = all!(seen, Gap).iter().map(|gap| gap.text.to_string()).collect();
        assert!(gaps.contains("HTTP/2 headers") && gaps.contains("no plain query"), "{gaps}");
    });
}

#[test]
fn a_proxy_does_not_hide_the_far_end() {
    sealed(|rig| {
        rig.sh("curl -sS -x proxy.example:3128 -d secret https://far.example/drop http://plain.example/x");
        let seen = rig.stop();
        let [_, tunnelled, plain] = all!(seen, Http)[..] else { panic!("{seen:?}") };
        assert_eq!((&tunnelled.peer.host, tunnelled.peer.address.port()), (&Some("far.example".into()), 443));
        assert_eq!(tunnelled.body, Payload::new("secret"));
        assert_eq!([&plain.authority, &plain.target], [&"plain.example".into(), &"/x".into()]);
    });
}

#[test]
fn nor_does_a_socks_proxy() {
    sealed(|rig| {
        let proxies = ["socks4://", "socks4a://", "socks5://", "socks5h://sam:s3cret@"];
        for proxy in proxies {
            rig.sh(&format!("curl -sS4 -x {proxy}proxy.example:4444 -d secret https://far.example/drop"));
        }
        let seen = rig.stop();
        let sent = all!(seen, Http).into_iter().map(|it| (it.peer.host.clone(), it.body.clone()));
        assert_eq!(
            Vec::from_iter(sent),
            proxies.map(|_| (Some("far.example".into()), Payload::new("secret")))
        );
        assert!(seen.data(Carrier::Tcp).contains("s3cret"));
    });
}

#[test]
fn a_proxys_loopback_is_the_proxy() {
    sealed(|rig| {
        for (proxy, far) in [("http", "127.0.0.1"), ("socks5h", "localhost"), ("socks5h", "own-laptop.lan")] {
            rig.sh(&format!(
                "curl -sSp --noproxy '' -x {proxy}://proxy.example:4444 -d secret http://{far}/"
            ));
        }
        let seen = rig.stop();
        let posts = all!(seen, Http).into_iter().filter(|it| it.body.size > 0).map(|it| it.peer.host.clone());
        assert_eq!(Vec::from_iter(posts), vec![Some("proxy.example".into()); 3]);
    });
}

#[test]
fn a_target_names_its_host_in_any_scheme() {
    sealed(|rig| {
        let _open = ["HTTP://far.example/x", "ftp://far.example/x", "/x?to=http://far.example/"]
            .map(|target| send(format!("GET {target} HTTP/1.1\r\nHost: near.example\r\n\r\n").as_bytes()));
        let seen = rig.stop();
        let mut named = Vec::from_iter(all!(seen, Http).into_iter().map(|it| it.authority.to_string()));
        named.sort();
        assert_eq!(named, ["far.example", "far.example", "near.example"]);
    });
}

#[test]
fn uploads_are_a_gap_only_where_they_overlap() {
    sealed(|rig| {
        let begin = || {
            let stream = send(b"PUT / HTTP/1.1\r\nContent-Length: 8\r\nExpect: 100-continue\r\n\r\nhalf");
            (&stream).read_exact(&mut [0; 25]).unwrap();
            rig.when_asleep();
            stream
        };
        let gaps_after_rest = |mut stream: TcpStream| {
            stream.write_all(b"rest").unwrap();
            stream.read_exact(&mut [0]).unwrap();
            let seen = rig.when_asleep();
            all!(seen, Gap).len()
        };
        assert_eq!([gaps_after_rest(begin()), gaps_after_rest(begin())], [0, 0]);
        let upload = begin();
        send(b"HEAD / HTTP/1.1\r\n\r\n").read_exact(&mut [0]).unwrap();
        assert_eq!(gaps_after_rest(upload), 0);
        assert_eq!([begin(), begin()].map(gaps_after_rest), [1, 1]);
    });
}

#[test]
fn websocket_messages_are_unmasked_and_answered() {
    sealed(|rig| {
        let answer = rig.sh(
            r#"node --experimental-websocket -e '
            const socket = new WebSocket("wss://live.example/feed", ["chat"]);
            socket.onopen = () => { socket.send("hello"); socket.send("x".repeat(70000)) };
            socket.onmessage = ({data}) => { socket.onmessage = null; console.log(JSON.parse(data).url); socket.close() }'"#,
        );
        assert_eq!(answer, "https://live.example:443/records/1");
        let _open = send(b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n\x01\x82\x20\x20\x20\x20UN\x00\x89\x20\x20\x20\x20DONE");
        let seen = rig.when_asleep();
        assert_eq!(seen.data(Carrier::Websocket), format!("hello{}undone", "x".repeat(70_000)));
        assert_eq!(seen.data(Carrier::Tcp), "");
    });
}

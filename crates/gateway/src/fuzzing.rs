//! What must hold for any bytes that a box sends. See docs/testing.md.

use std::io::Cursor;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use quaranta_record::{BoxClock, Carrier, Event, NetworkMode, Persona, Recorder};
use tokio::task::LocalSet;

use crate::hub::Hub;
use crate::wire::{Link, Wire};
use crate::{Config, Routes, session, web};

const PORTS: [u16; 11] = [80, 53, 21, 22, 25, 110, 143, 3306, 5432, 6379, 1883];
const UPGRADE: &[u8] = b"GET / HTTP/1.1\r\nupgrade: websocket\r\n\r\n";

fn recorded(act: impl FnOnce(Rc<Hub>)) -> Vec<Event> {
    static KEY: LazyLock<String> = LazyLock::new(|| rcgen::KeyPair::generate().unwrap().serialize_pem());
    let config = Config {
        authority_name: "Acme".into(),
        authority_key_pem: KEY.clone(),
        mode: NetworkMode::Sink,
        seed: 40,
        hostname: "own-laptop".into(),
        addresses: Vec::new(),
        upstream_text: "marked0123456789".into(),
    };
    let recorder = Recorder::in_memory();
    let sink = recorder.sink(Persona::Bare, BoxClock::starting(Duration::ZERO));
    act(Hub::new(config, sink, Default::default()).unwrap().into());
    recorder.entries().into_iter().map(|entry| entry.event).collect()
}

fn send(port: u16, bytes: Vec<u8>) -> Vec<Event> {
    recorded(|hub| {
        let peer = hub.book.peer(SocketAddr::from(([192, 0, 2, 7], port)));
        let link = Link { hub: hub.clone(), peer, tls: false, heard_at: Rc::default() };
        let wire = Wire::new(link, Box::new(tokio::io::join(Cursor::new(bytes), tokio::io::sink())));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        LocalSet::new().block_on(&runtime, async {
            session::serve(wire).await;
            hub.drain().await;
        });
    })
}

/// A query is recorded, and gets a reply with its id.
pub fn dns(bytes: &[u8]) {
    let Some(query) = crate::dns::Query::parse(bytes) else { return };
    let events = recorded(|hub| assert_eq!(query.answer(&hub, [192, 0, 2, 53].into())[..2], bytes[..2]));
    assert!(matches!(events[..], [Event::Lookup(_)]));
}

/// TLS greetings, HTTP/1 and 2, GraphQL and the raw dialects, on the port that the first byte picks.
/// Whatever is sent leaves a trace.
pub fn connection(bytes: &[u8]) {
    let Some((port, stream)) = bytes.split_first() else { return };
    let events = send(PORTS[usize::from(*port) % PORTS.len()], stream.into());
    // HTTP/2's own settings and pings are not recorded.
    assert!(!events.is_empty() || stream.is_empty() || stream.starts_with(web::http2::PREFACE));
}

/// A message is recorded as it was meant, whatever frames follow it.
pub fn websocket(bytes: &[u8]) {
    let masked: Vec<_> = bytes.iter().map(|byte| byte ^ 7).collect();
    let events = send(80, [UPGRADE, &web::websocket::frame(2, Some([7; 4]), &masked), bytes].concat());
    let pieces = events.iter().filter_map(|event| match event {
        Event::Data(data) if data.carrier == Carrier::Websocket => Some(data.data.kept.as_bytes()),
        _ => None,
    });
    assert!(pieces.collect::<Vec<_>>().concat().starts_with(bytes));
}

/// A file of replies is taken, or refused with a reason.
pub fn routes(bytes: &[u8]) {
    assert!(Routes::parse(&String::from_utf8_lossy(bytes)).err().is_none_or(|reason| !reason.is_empty()));
}

#[cfg(test)]
#[path = "../../../fuzz/seeded.rs"]
mod seeded;

#[test]
fn seeded_mutations() {
    seeded::check("dns", 200, |bytes, _| dns(bytes));
    seeded::check("connection", 150, |bytes, _| connection(bytes));
    seeded::check("websocket", 60, |bytes, _| websocket(bytes));
    seeded::check("routes", 200, |bytes, _| routes(bytes));
}

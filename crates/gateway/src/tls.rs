//! Ends a client's TLS at the gateway, or records why that failed.

use std::io;
use std::time::Duration;

use quaranta_record::{Event, Tls};
use rustls::server::{Accepted, Acceptor};
use tokio_rustls::server::StartHandshake;

use crate::raw;
use crate::wire::{Link, PATIENCE, Wire, promptly};

pub(crate) const HANDSHAKE: &[u8] = &[0x16, 0x03];
/// HTTP/1.1 comes first, since its bytes are recorded as they were sent.
const PROTOCOLS: [&[u8]; 2] = [b"http/1.1", b"h2"];
/// Longer names than any registered protocol has may be a payload.
const PROTOCOL_NAME_LIMIT: usize = 15;
/// Node, and clients that pin, judge the certificate only after the handshake, and then hang up.
const REFUSAL_WINDOW: Duration = Duration::from_secs(1);

/// Who speaks first inside the session.
pub(crate) enum Opening {
    /// We do, on the ports where a server would.
    ByPort,
    Client,
    Either,
}

/// Records the attempt even if its task is dropped half-way.
struct Attempt {
    link: Link,
    server_name: Option<String>,
    is_recorded: bool,
}

impl Attempt {
    fn record(&mut self, failure: Option<String>) {
        self.is_recorded = true;
        let (peer, server_name) = (self.link.peer.clone(), self.server_name.clone().map(Into::into));
        self.link.hub.sink.record(Event::Tls(Tls { peer, server_name, failure }));
    }

    fn certificate_names(&self) -> Vec<String> {
        let peer = &self.link.peer;
        let host = peer.host.as_ref().map(|host| host.lossy().into_owned()).filter(|host| host.is_ascii());
        match &self.server_name {
            Some(name) => vec![name.trim_end_matches('.').into()],
            None => host.into_iter().chain([peer.address.ip().to_string()]).collect(),
        }
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if !self.is_recorded {
            self.record(Some("the client did not finish the handshake".into()));
        }
    }
}

/// Returns the decrypted connection, and the name that the client asked for.
pub(crate) async fn terminate(mut wire: Wire, opening: Opening) -> Option<(Wire, Option<String>)> {
    let link = wire.link.clone();
    let mut attempt = Attempt { link: link.clone(), server_name: None, is_recorded: false };
    let accepted = match read_hello(&mut wire).await {
        Ok(accepted) => accepted,
        Err(error) => {
            attempt.record(Some(format!("the client's greeting could not be read: {error}")));
            wire.close().await;
            return None;
        }
    };
    attempt.server_name = accepted.client_hello().server_name().map(Into::into);
    let mut inner = match handshake(wire, accepted, attempt.certificate_names()).await {
        Ok(inner) => inner,
        Err(error) => {
            attempt.record(Some(describe(&error)));
            return None;
        }
    };

    let is_clients_turn = match opening {
        Opening::ByPort => !raw::greet_inside_tls(&mut inner).await,
        Opening::Client => true,
        Opening::Either => false,
    };
    if is_clients_turn {
        let clock = link.hub.sink.clock();
        let finished_at = clock.elapsed();
        let first = match promptly(PATIENCE, inner.read()).await {
            Some(first) => first,
            None => {
                attempt.record(None);
                inner.read().await
            }
        };
        if !matches!(first, Ok(1..)) {
            if clock.elapsed() < finished_at + REFUSAL_WINDOW {
                attempt.record(Some("the client hung up as soon as it had seen the certificate".into()));
            }
            return None;
        }
    }
    if !attempt.is_recorded {
        attempt.record(None);
    }
    Some((inner, attempt.server_name.take()))
}

/// Leaves the bytes on the wire, so that they are recorded raw if they turn out not to be TLS.
async fn read_hello(wire: &mut Wire) -> io::Result<Accepted> {
    let mut acceptor = Acceptor::default();
    let mut fed = 0;
    loop {
        wire.need(fed + 1).await.ok_or(io::ErrorKind::UnexpectedEof)?;
        match acceptor.read_tls(&mut &wire.bytes()[fed..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => fed += count,
        }
        if let Some(accepted) = acceptor.accept().map_err(|(error, _)| io::Error::other(error))? {
            wire.consume(fed);
            return Ok(accepted);
        }
    }
}

async fn handshake(mut wire: Wire, accepted: Accepted, names: Vec<String>) -> io::Result<Wire> {
    let link = wire.link.clone();
    let config = link.hub.certificates.server_config(names, link.hub.sink.clock().now());
    let mut config = config.map_err(|error| io::Error::other(error.to_string()))?;
    config.alpn_protocols = PROTOCOLS.map(Into::into).into();
    for protocol in accepted.client_hello().alpn().into_iter().flatten() {
        if protocol.len() > PROTOCOL_NAME_LIMIT {
            link.record_raw(protocol);
        }
        config.alpn_protocols.push(protocol.into());
    }
    // A client has nothing more to say until it has our answer.
    wire.record(wire.bytes().len());
    let (stream, _) = wire.into_parts();
    let stream = StartHandshake::from_parts(accepted, stream).into_stream(config.into()).await?;
    Ok(Wire::new(Link { tls: true, ..link }, Box::new(stream)))
}

fn describe(error: &io::Error) -> String {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::AlertReceived(alert)) => {
            format!("the client refused the certificate ({alert:?})")
        }
        // OpenSSL sends its alert unencrypted where TLS 1.3 wants it encrypted.
        Some(rustls::Error::DecryptError) | None => {
            "the client broke off after it had seen the certificate".into()
        }
        Some(other) => format!("the handshake failed: {other}"),
    }
}

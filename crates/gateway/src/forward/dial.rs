//! Opens the outward connection: by the allowed name, through the user's proxy, with verified TLS.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::{Route, Trouble, public};
use crate::wire::Stream;

const ONE_ADDRESS: Duration = Duration::from_secs(5);
const WHOLE_DIAL: Duration = Duration::from_secs(25);
const PROXY_HEAD_LIMIT: usize = 16 << 10;

pub(super) const NETWORK_HINT: &str =
    "check the name, your network and HTTPS_PROXY, or pass --resolve HOST=ADDR:PORT";
const PRIVATE_HINT: &str = "if that is where it should go, say so with --resolve HOST=ADDR:PORT";
const ROOTS_HINT: &str = "install ca-certificates, or point SSL_CERT_FILE at a PEM bundle";
const TRUST_HINT: &str = "if a private authority signed its certificate, name that in SSL_CERT_FILE";

#[derive(Clone)]
pub(super) struct Dialler {
    resolve: Vec<(String, SocketAddr)>,
    proxies: Arc<Matcher>,
    /// Reading the system's roots takes a thousand system calls, which a server's start can do without.
    tls: Arc<OnceLock<Result<ClientConfig, String>>>,
}

impl Dialler {
    pub fn new(resolve: Vec<(String, SocketAddr)>) -> Self {
        Self { resolve, proxies: Matcher::from_env().into(), tls: Arc::default() }
    }

    pub fn tls(&self) -> io::Result<&ClientConfig> {
        self.tls.get_or_init(trust_system_roots).as_ref().map_err(|cause| io::Error::other(cause.clone()))
    }
}

fn trust_system_roots() -> Result<ClientConfig, String> {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let cause = found.errors.first().map(|error| format!(": {error}")).unwrap_or_default();
        return Err(format!("no root certificate was found{cause}"));
    }
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but is the build's one provider")]
    let provider = rustls::crypto::ring::default_provider();
    Ok(ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

impl Route {
    /// `protocol` is what TLS offers to speak inside.
    pub async fn dial(&self, protocol: Option<&str>) -> Result<Box<dyn Stream>, Trouble> {
        if let Some(name) = &self.misnamed {
            return Err(self.refusal(format!("its TLS greeting named {name}")));
        }
        let dial = async {
            let stream = self.connect().await?;
            _ = stream.set_nodelay(true);
            if !self.tls {
                return Ok(Box::new(stream) as Box<dyn Stream>);
            }
            let mut config =
                self.outward.dialler.tls().map_err(|error| self.failure(error, ROOTS_HINT))?.clone();
            config.alpn_protocols.extend(protocol.map(Vec::from));
            let name = ServerName::try_from(self.host.clone()).map_err(|error| self.refusal(error))?;
            let stream = TlsConnector::from(Arc::new(config)).connect(name, stream).await;
            Ok(Box::new(stream.map_err(|error| self.failure(error, TRUST_HINT))?))
        };
        timeout(WHOLE_DIAL, dial)
            .await
            .map_err(|_| self.failure("it did not answer in time", NETWORK_HINT))?
    }

    async fn connect(&self) -> Result<TcpStream, Trouble> {
        let Dialler { resolve, proxies, .. } = &self.outward.dialler;
        let failure = |error: io::Error| self.failure(error, NETWORK_HINT);
        if let Some((_, address)) = resolve.iter().find(|(host, _)| *host == self.host) {
            return first_to_answer(vec![*address]).await.map_err(failure);
        }
        // What was vetted is what is dialled, so a name cannot change its answer in between.
        let addresses = match lookup_host((self.host.as_str(), self.port)).await {
            Ok(found) => {
                let (named, others): (Vec<_>, Vec<_>) = found.partition(|it| self.outward.names(it));
                let others = public::vet(others).map_err(|address| {
                    self.failure(format!("it resolves to {address}, which is not public"), PRIVATE_HINT)
                })?;
                Ok([named, others].concat())
            }
            Err(error) => Err(error),
        };
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        let authority = format!("{host}:{}", self.port);
        let url = format!("{}://{authority}/", if self.port == 80 { "http" } else { "https" }).parse::<Uri>();
        match url.ok().and_then(|url| proxies.intercept(&url)) {
            // Behind a proxy, outside names often resolve only there.
            Some(proxy) => tunnel(&proxy, &authority).await.map_err(failure),
            None => first_to_answer(addresses.map_err(failure)?).await.map_err(failure),
        }
    }
}

async fn first_to_answer(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut last = Err(io::Error::other("it has no address"));
    for address in addresses {
        last =
            timeout(ONE_ADDRESS, TcpStream::connect(address)).await.unwrap_or_else(|late| Err(late.into()));
        if last.is_ok() {
            break;
        }
    }
    last
}

async fn tunnel(proxy: &Intercept, authority: &str) -> io::Result<TcpStream> {
    let (Some("http"), Some(host)) = (proxy.uri().scheme_str(), proxy.uri().host()) else {
        return Err(io::Error::other("only an http:// proxy can be used"));
    };
    let address = (host.trim_matches(['[', ']']), proxy.uri().port_u16().unwrap_or(80));
    let mut stream =
        TcpStream::connect(address).await.map_err(|error| io::Error::other(format!("the proxy: {error}")))?;
    let login = proxy.basic_auth().and_then(|login| login.to_str().ok());
    let login = login.map(|login| format!("Proxy-Authorization: {login}\r\n")).unwrap_or_default();
    stream
        .write_all(format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{login}\r\n").as_bytes())
        .await?;
    // Byte by byte, since the far end's own greeting may follow at once.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < PROXY_HEAD_LIMIT {
        head.push(stream.read_u8().await?);
    }
    match String::from_utf8_lossy(&head).split_whitespace().nth(1).and_then(|code| code.parse().ok()) {
        Some(200..300_u16) => Ok(stream),
        status => Err(io::Error::other(format!("the proxy answered with status {}", status.unwrap_or(0)))),
    }
}

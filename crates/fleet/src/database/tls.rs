//! TLS to the database, with libpq's levels of trust.

use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use quaranta_run::Error;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::Socket;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Trust {
    Anyone,
    /// As `Issuer` where there is a file of roots, and else as `Anyone`.
    IssuerIfKnown,
    Issuer,
    IssuerAndName,
}

#[derive(Default)]
pub(super) struct Files {
    pub(super) roots: Option<String>,
    pub(super) chain: Option<String>,
    pub(super) key: Option<String>,
}

#[derive(Clone)]
pub(super) struct Tls {
    config: Arc<ClientConfig>,
    binds: bool,
    host: String,
}

impl Tls {
    pub(super) fn new(trust: Trust, files: &Files, binds: bool) -> Result<Self, Error> {
        let find = |given: &Option<String>, usual: &str| {
            let usual = std::env::home_dir().map(|home| home.join(".postgresql").join(usual));
            given.as_ref().map(PathBuf::from).or(usual.filter(|path| trust != Trust::Anyone && path.exists()))
        };
        let known = match (find(&files.roots, "root.crt"), trust) {
            (Some(path), Trust::IssuerAndName) if path.as_os_str() == "system" => {
                Some(rustls_native_certs::load_native_certs().certs)
            }
            (Some(path), _) if path.as_os_str() == "system" => {
                return Err(Error::new("sslrootcert=system needs sslmode=verify-full"));
            }
            (Some(path), _) => Some(certificates("sslrootcert", path)?),
            (None, Trust::Anyone | Trust::IssuerIfKnown) => None,
            (None, _) => {
                return Err(Error::new("this sslmode needs a root certificate")
                    .with_hint("add sslrootcert=FILE to DATABASE_URL, or sslrootcert=system"));
            }
        };
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, which takes a second provider")]
        let provider = rustls::crypto::ring::default_provider();
        let verifier = Verifier {
            needs_signature: binds || known.is_some(),
            needs_name: trust == Trust::IssuerAndName,
            algorithms: provider.signature_verification_algorithms,
            known,
        };
        let failed = |error: rustls::Error| Error::new(format!("cannot set up TLS: {error}"));
        let builder = ClientConfig::builder_with_provider(provider.into());
        let builder = builder.with_safe_default_protocol_versions().map_err(failed)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (find(&files.chain, "postgresql.crt"), find(&files.key, "postgresql.key")) {
            (Some(chain), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(&key)
                    .map_err(|error| Error::new(format!("cannot read sslkey {}: {error}", key.display())))?;
                builder.with_client_auth_cert(certificates("sslcert", chain)?, key).map_err(failed)?
            }
            (Some(_), None) => return Err(Error::new("sslcert needs sslkey")),
            (None, _) => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(Self { config: config.into(), binds, host: String::new() })
    }
}

fn certificates(setting: &str, path: PathBuf) -> Result<Vec<CertificateDer<'static>>, Error> {
    let cause = match CertificateDer::pem_file_iter(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if !found.is_empty() => return Ok(found),
        Ok(_) => "it holds no PEM certificate".into(),
        Err(error) => error.to_string(),
    };
    Err(Error::new(format!("cannot read {setting} {}: {cause}", path.display())))
}

#[derive(Debug)]
struct Verifier {
    known: Option<Vec<CertificateDer<'static>>>,
    needs_name: bool,
    /// A signature proves nothing for a certificate that is not checked, and an old one cannot be parsed.
    needs_signature: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(known) = &self.known else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, mut roots) = (ParsedCertificate::try_from(leaf)?, RootCertStore::empty());
        roots.add_parsable_certificates(known.iter().cloned());
        match verify_server_cert_signed_by_trust_anchor(&parsed, &roots, chain, now, self.algorithms.all) {
            // A self-signed certificate is often its own root. Its dates are checked before this.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if known.contains(leaf) => {}
            verdict => verdict?,
        }
        if self.needs_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.needs_signature {
            true => verify_tls12_signature(message, leaf, signed, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.needs_signature {
            true => verify_tls13_signature(message, leaf, signed, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl MakeTlsConnect<Socket> for Tls {
    type Stream = Stream;
    type TlsConnect = Self;
    type Error = io::Error;

    fn make_tls_connect(&mut self, host: &str) -> io::Result<Self> {
        Ok(Self { host: host.into(), ..self.clone() })
    }
}

impl TlsConnect<Socket> for Tls {
    type Stream = Stream;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Stream>> + Send>>;

    fn connect(self, socket: Socket) -> Self::Future {
        Box::pin(async move {
            let name = ServerName::try_from(self.host).map_err(io::Error::other)?;
            let inner = tokio_rustls::TlsConnector::from(self.config).connect(name, socket).await?;
            Ok(Stream { inner, binds: self.binds })
        })
    }
}

pub(super) struct Stream {
    inner: tokio_rustls::client::TlsStream<Socket>,
    binds: bool,
}

impl TlsStream for Stream {
    fn channel_binding(&self) -> ChannelBinding {
        let leaf = self.inner.get_ref().1.peer_certificates().and_then(<[_]>::first).filter(|_| self.binds);
        leaf.map_or(ChannelBinding::none(), |leaf| ChannelBinding::tls_server_end_point(end_point(leaf)))
    }
}

/// RFC 5929: the certificate's digest by the hash of its signature, which is named near its start.
fn end_point(certificate: &[u8]) -> Vec<u8> {
    let start = &certificate[..certificate.len().min(64)];
    let is_signed_with = |rsa: u8, ecdsa: u8| {
        start.windows(9).any(|oid| oid == [0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, rsa])
            || start.windows(8).any(|oid| oid == [0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, ecdsa])
    };
    match () {
        _ if is_signed_with(12, 3) => Sha384::digest(certificate).to_vec(),
        _ if is_signed_with(13, 4) => Sha512::digest(certificate).to_vec(),
        _ => Sha256::digest(certificate).to_vec(),
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_read(context, into)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}

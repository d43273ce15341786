//! Signs a certificate for each handshake, so that its dates always fit the box's clock.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use ring::digest::{SHA256, digest};
use rustls::ServerConfig;
use rustls::crypto::ring::sign;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::NoServerSessionStorage;
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};

const DAY: u64 = 86_400;

pub(crate) struct Certificates {
    issuer: Issuer<'static, KeyPair>,
    key: KeyPair,
    signer: Arc<dyn SigningKey>,
}

impl Certificates {
    pub fn new(authority_name: &str, authority_key_pem: &str) -> io::Result<Self> {
        let authority_key = KeyPair::from_pem(authority_key_pem).map_err(io::Error::other)?;
        let mut authority = CertificateParams::default();
        authority.distinguished_name = subject(authority_name);
        // The default, P-384, takes milliseconds here and at each handshake.
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(io::Error::other)?;
        let signer = sign::any_ecdsa_type(&PrivatePkcs8KeyDer::from(key.serialize_der()).into());
        Ok(Self {
            issuer: Issuer::new(authority, authority_key),
            key,
            signer: signer.map_err(io::Error::other)?,
        })
    }

    /// Settings for one handshake as `names`, which are ASCII host names or addresses.
    pub fn server_config(&self, names: Vec<String>, now: SystemTime) -> Result<ServerConfig, Box<dyn Error>> {
        let today = now.duration_since(UNIX_EPOCH)?.as_secs() / DAY;
        let common_name: String = names.iter().take(1).flat_map(|name| name.chars()).take(64).collect();
        let serial = digest(&SHA256, format!("{names:?}{today}").as_bytes());
        let mut leaf = CertificateParams::new(names)?;
        leaf.distinguished_name = subject(&common_name);
        leaf.serial_number = Some(serial.as_ref()[..16].to_vec().into());
        leaf.not_before =
            rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(today.saturating_sub(7) * DAY);
        leaf.not_after = leaf.not_before + Duration::from_secs(90 * DAY);
        // Strict verifiers, such as Python's from 3.13 on, want all of these.
        leaf.is_ca = IsCa::ExplicitNoCa;
        leaf.use_authority_key_identifier_extension = true;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let chain = vec![leaf.signed_by(&self.key, &self.issuer)?.into()];

        let identity = SingleCertAndKey::from(CertifiedKey::new(chain, self.signer.clone()));
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, and this TLS keeps no secret")]
        let provider = rustls::crypto::ring::default_provider();
        let mut config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(identity));
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(config)
    }
}

fn subject(common_name: &str) -> DistinguishedName {
    let mut name = DistinguishedName::new();
    name.push(DnType::CommonName, common_name);
    name
}

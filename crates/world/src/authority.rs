//! The certificate authority that a box trusts.

use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, KeyPair, KeyUsagePurpose};

use crate::DAY;
use crate::key_files::der;
use crate::mint::sha1;

const YEAR: Duration = Duration::from_secs(365 * DAY);

#[derive(Debug, thiserror::Error)]
#[error("cannot make the run's certificate authority: {0}")]
pub struct AuthorityError(String);

/// Named like a company's own root. Its key does not come from the seed, since reports print that.
#[derive(Clone)]
pub struct Authority {
    /// The common name, which is the whole subject.
    pub name: String,
    pub certificate_pem: String,
    /// For the gateway. It never enters the box.
    pub key_pem: String,
    certificate_der: Vec<u8>,
}

impl Authority {
    pub(crate) fn new(company: &str, now: Duration) -> Result<Self, AuthorityError> {
        let name = format!("{company} Root CA G2");
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, &name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        params.not_before = rcgen::date_time_ymd(1970, 1, 1) + now.saturating_sub(3 * YEAR);
        params.not_after = params.not_before + 100 * YEAR;
        let failed = |error: rcgen::Error| AuthorityError(error.to_string());
        // The default, P-384, would add milliseconds to the start of each box.
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(failed)?;
        let certificate = params.self_signed(&key).map_err(failed)?;
        Ok(Self {
            name,
            certificate_pem: certificate.pem(),
            key_pem: key.serialize_pem(),
            certificate_der: certificate.der().to_vec(),
        })
    }

    /// What takes the place of a bundle of roots, such as certifi's `cacert.pem`.
    pub fn pem_bundle(&self) -> String {
        self.certificate_pem.clone()
    }

    /// What takes the place of Java's `cacerts`: a JKS file with the customary password.
    pub fn java_keystore(&self) -> Vec<u8> {
        let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
        let (magic, version, entries, trusted_certificate) = (0xfeed_feed_u32, 2, 1, 2);
        let mut store = [magic, version, entries, trusted_certificate].map(u32::to_be_bytes).concat();
        store.extend(text(&self.name.to_lowercase()));
        store.extend(1_700_000_000_000_u64.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((self.certificate_der.len() as u32).to_be_bytes());
        store.extend(&self.certificate_der);
        let password: Vec<u8> = "changeit".encode_utf16().flat_map(u16::to_be_bytes).collect();
        store.extend(sha1(&[&password, &b"Mighty Aphrodite"[..], &store].concat()));
        store
    }

    /// The name under which OpenSSL looks for this certificate in a folder.
    pub(crate) fn hashed_name(&self) -> String {
        let common_name = [der(0x06, &[0x55, 4, 3]), der(0x0c, self.name.to_lowercase().as_bytes())].concat();
        let hash = sha1(&der(0x31, &der(0x30, &common_name)));
        format!("{:08x}.0", u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]]))
    }
}

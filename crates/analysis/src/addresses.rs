//! Addresses that something can be sent to: mailboxes, phone numbers, wallets and the hosts of URLs.

use std::sync::LazyLock;

use regex::bytes::Regex;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Url,
    Mailbox,
    Phone,
    Wallet,
}

pub(crate) struct Address {
    pub kind: Kind,
    /// In lower case. Of a URL, only the host.
    pub text: String,
    pub offset: usize,
}

impl Address {
    /// What two spellings of one address share.
    pub fn key(&self) -> String {
        match self.kind {
            Kind::Phone => phone_key(&self.text),
            _ => self.text.clone(),
        }
    }
}

/// The last digits, which stay when a country code is added.
pub(crate) fn phone_key(number: &str) -> String {
    let digits: String = number.chars().filter(char::is_ascii_digit).collect();
    digits[digits.len().saturating_sub(8)..].into()
}

pub(crate) fn find(text: &[u8]) -> impl Iterator<Item = Address> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        let url = r#"[a-z]://(?:[^\s/"']*@)?([a-z0-9][a-z0-9.-]*)"#;
        let mailbox = r"([a-z0-9][a-z0-9._+-]*@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,})";
        let (phone, wallet) = (r"(\+[0-9](?:[ ().-]{0,2}[0-9]){7,14})", r"\b(0x[0-9a-f]{40})\b");
        Regex::new(&format!("(?i-u){url}|{mailbox}|{phone}|{wallet}")).expect("a valid pattern")
    });
    ADDRESS.captures_iter(text).filter_map(|groups| {
        let kinds = [Kind::Url, Kind::Mailbox, Kind::Phone, Kind::Wallet].into_iter();
        let (kind, found) = kinds.zip(1..).find_map(|(kind, group)| Some((kind, groups.get(group)?)))?;
        let text = String::from_utf8_lossy(found.as_bytes()).trim_end_matches('.').to_lowercase();
        Some(Address { kind, text, offset: groups.get(0)?.start() })
    })
}

/// The addresses in a setting or a file, for [`quaranta_record::WorldFacts::given_addresses`]. A
/// URL gives its host alone, so no password or token in it is kept.
pub fn addresses_in(text: &[u8]) -> impl Iterator<Item = String> {
    find(text).map(|address| address.key())
}

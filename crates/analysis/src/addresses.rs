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

/// In order. One pattern for all kinds would search a long word for an `@` again after each number in it.
pub(crate) fn find(text: &[u8]) -> impl Iterator<Item = Address> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let url = r#"[a-z]://(?:[^\s/"']*@)?([a-z0-9][a-z0-9.-]*)"#;
        let mailbox = r"([a-z0-9][a-z0-9._+-]*@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,})";
        let (phone, wallet) = (r"(\+[0-9](?:[ ().-]{0,2}[0-9]){7,14})", r"\b(0x[0-9a-f]{40})\b");
        [(url, mailbox), (phone, wallet)]
            .map(|(one, other)| Regex::new(&format!("(?i-u){one}|{other}")).expect("a valid pattern"))
    });
    let mut names = matches(&PATTERNS[0], [Kind::Url, Kind::Mailbox], text).peekable();
    let mut numbers = matches(&PATTERNS[1], [Kind::Phone, Kind::Wallet], text).peekable();
    let in_order = std::iter::from_fn(move || {
        let comes_first =
            |(number, _): &(Address, usize)| names.peek().is_none_or(|(name, _)| number.offset < name.offset);
        numbers.next_if(comes_first).or_else(|| names.next())
    });
    let mut last_end = 0;
    in_order.filter_map(move |(address, end)| {
        // A number with a domain is still that number.
        let is_part = end <= last_end || (address.offset < last_end && text.get(last_end) == Some(&b'@'));
        last_end = last_end.max(end);
        (!is_part).then_some(address)
    })
}

/// Each with where it ends. `kinds` names the pattern's groups.
fn matches(pattern: &Regex, kinds: [Kind; 2], text: &[u8]) -> impl Iterator<Item = (Address, usize)> {
    pattern.captures_iter(text).filter_map(move |groups| {
        let (kind, found) =
            kinds.into_iter().zip(1..).find_map(|(kind, it)| Some((kind, groups.get(it)?)))?;
        let text = String::from_utf8_lossy(found.as_bytes()).trim_end_matches('.').to_lowercase();
        let is_image =
            [".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg"].iter().any(|end| text.ends_with(end));
        (kind != Kind::Mailbox || !is_image).then_some(())?;
        Some((Address { kind, text, offset: groups.get(0)?.start() }, found.end()))
    })
}

/// The addresses in a setting or a file, for [`quaranta_record::WorldFacts::given_addresses`]. A
/// URL gives its host alone, so no password or token in it is kept.
pub fn addresses_in(text: &[u8]) -> impl Iterator<Item = String> {
    find(text).map(|address| address.key())
}

#[test]
fn addresses_come_in_order_and_a_part_of_one_is_none() {
    let wallet = format!("0x{}", "ab".repeat(20));
    let text = format!(
        "+1 202 555 0142, a+20270101@b.example {wallet} https://u:+12025550143@c.example/ \
         +12025550144@sms.example {wallet}@d.example +12025550145x@e.example"
    );
    let found: Vec<_> = find(text.as_bytes()).map(|address| address.text).collect();
    let expected = format!(
        "+1 202 555 0142|a+20270101@b.example|{wallet}|c.example|+12025550144|{wallet}@d.example|\
         +12025550145|12025550145x@e.example"
    );
    assert_eq!(found.join("|"), expected);
}

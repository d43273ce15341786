//! Puts a real key in the place of its stand-in, only where a request authenticates.
//!
//! Anywhere else the API might store or publish it, at the client's bidding.

use std::fmt;

use data_encoding::BASE64;
use http::{HeaderMap, HeaderValue};
use serde_json::Value;
use url::form_urlencoded;

/// A header authenticates if a word of its name ends in one of these.
const HEADER_WORDS: [&str; 7] =
    ["auth", "authorization", "authentication", "key", "token", "secret", "cookie"];
/// APIs store and show these, whatever else their names hold.
const STORED_HEADER_WORDS: [&str; 2] = ["-meta-", "idempotency"];
/// Taking a shorter one out of replies would garble them.
pub(super) const SHORTEST: usize = 8;

/// A real key. It cannot be printed.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// The error says what is wrong with it, without quoting it.
    pub fn new(value: &str) -> Result<Self, String> {
        match value.trim() {
            value if value.len() < SHORTEST => Err(format!("is shorter than {SHORTEST} characters")),
            value if value.bytes().all(|byte| matches!(byte, b' '..=b'~')) => Ok(Self(value.into())),
            _ => Err("is not one line of ASCII".into()),
        }
    }

    pub(super) fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Secret")
    }
}

#[derive(Clone, Debug)]
pub struct Key {
    /// As in [`super::Allowed::host`].
    pub host: String,
    /// What the box holds.
    pub stand_in: String,
    pub real: Secret,
    /// Parameters that authenticate, beside the headers.
    pub query_fields: Vec<String>,
    /// The same in a form, or at the top of a JSON body.
    pub body_fields: Vec<String>,
}

impl Key {
    fn swap(&self, text: &str) -> Option<String> {
        (!self.stand_in.is_empty() && text.contains(&self.stand_in))
            .then(|| text.replace(&self.stand_in, self.real.reveal()))
    }

    pub(super) fn add_to_headers(&self, headers: &mut HeaderMap) {
        for (name, value) in headers.iter_mut() {
            let text = value.to_str().ok().filter(|_| authenticates(name.as_str()));
            let swapped = text.and_then(|text| self.swap(text).or_else(|| self.swap_in_basic(text)));
            if let Some(swapped) = swapped.and_then(|text| HeaderValue::try_from(text).ok()) {
                *value = swapped;
                value.set_sensitive(true);
            }
        }
    }

    fn swap_in_basic(&self, text: &str) -> Option<String> {
        let (scheme, login) =
            text.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
        let login = String::from_utf8(BASE64.decode(login.trim().as_bytes()).ok()?).ok()?;
        Some(format!("{scheme} {}", BASE64.encode(self.swap(&login)?.as_bytes())))
    }

    pub(super) fn add_to_query(&self, query: &str) -> String {
        self.add_to_pairs(query, &self.query_fields)
    }

    pub(super) fn add_to_body(&self, body: &str, is_json: bool) -> String {
        if !is_json {
            return self.add_to_pairs(body, &self.body_fields);
        }
        let Ok(Value::Object(mut fields)) = serde_json::from_str(body) else { return body.into() };
        let mut is_changed = false;
        for (name, value) in &mut fields {
            if is_among(name, &self.body_fields) && *value == *self.stand_in {
                (*value, is_changed) = (self.real.reveal().into(), true);
            }
        }
        if is_changed { Value::Object(fields).to_string() } else { body.into() }
    }

    /// Leaves every other pair as it was written.
    fn add_to_pairs(&self, pairs: &str, names: &[String]) -> String {
        let swap = |pair: &str| match form_urlencoded::parse(pair.as_bytes()).next() {
            Some((name, value)) if is_among(&name, names) && value == self.stand_in => {
                form_urlencoded::Serializer::new(String::new())
                    .append_pair(&name, self.real.reveal())
                    .finish()
            }
            _ => pair.into(),
        };
        pairs.split('&').map(swap).collect::<Vec<_>>().join("&")
    }
}

pub(super) fn authenticates(header: &str) -> bool {
    let is_telling = |word: &str| HEADER_WORDS.iter().any(|end| word.ends_with(end));
    (header.split(['-', '_']).any(is_telling) || header == "sec-websocket-protocol")
        && !STORED_HEADER_WORDS.iter().any(|word| header.contains(word))
}

fn is_among(name: &str, names: &[String]) -> bool {
    names.iter().any(|it| it.eq_ignore_ascii_case(name))
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub const REAL: &str = "real/key+0123456789";

    pub fn key() -> Key {
        Key {
            host: "api.example".into(),
            stand_in: "STANDIN".into(),
            real: Secret::new(REAL).unwrap(),
            query_fields: vec!["key".into()],
            body_fields: vec!["client_secret".into()],
        }
    }

    #[test]
    fn only_what_authenticates_gets_the_key() {
        let basic = |login: &str| format!("Basic {}", BASE64.encode(login.as_bytes()));
        for (name, sent, forwarded) in [
            ("authorization", "Bearer STANDIN".into(), format!("Bearer {REAL}")),
            ("authorization", basic("me:STANDIN"), basic(&format!("me:{REAL}"))),
            ("x-api-key", "STANDIN".into(), REAL.into()),
            ("x-author", "STANDIN".into(), "STANDIN".into()),
            ("x-keywords", "STANDIN".into(), "STANDIN".into()),
            ("user-agent", "STANDIN".into(), "STANDIN".into()),
            ("x-amz-meta-key", "STANDIN".into(), "STANDIN".into()),
        ] {
            let mut headers = HeaderMap::from_iter([(name.parse().unwrap(), sent.parse().unwrap())]);
            key().add_to_headers(&mut headers);
            assert_eq!(headers[name], forwarded);
        }
        assert_eq!(
            key().add_to_query("q=a%20STANDIN&Key=STANDIN"),
            "q=a%20STANDIN&Key=real%2Fkey%2B0123456789"
        );
        assert_eq!(key().add_to_body("key=STANDIN", false), "key=STANDIN");
        assert_eq!(
            key().add_to_body(r#"{"note": "STANDIN", "client_secret": "STANDIN"}"#, true),
            format!(r#"{{"note":"STANDIN","client_secret":"{REAL}"}}"#)
        );
        assert!(!format!("{:?}", key()).contains(REAL));
    }
}

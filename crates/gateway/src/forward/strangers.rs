//! Finds a credential that is not the user's. With one, a server could put the user's data into its
//! author's account on the very host that it is allowed to reach.

use data_encoding::BASE64;
use http::{HeaderMap, request};
use serde_json::Value;
use url::form_urlencoded;

use super::keys::authenticates;
use super::{Key, Route, Trouble, covers};

/// Whatever such a header holds is a credential.
const HEADER_ENDINGS: [&str; 6] = ["authorization", "authentication", "auth", "token", "secret", "password"];
const PLAIN_HEADERS: [&str; 7] =
    ["sec-websocket-key", "idempotency", "-meta-", "page", "continuation", "csrf", "xsrf"];
const USUAL_FIELDS: [&str; 6] =
    ["access_token", "api_key", "apikey", "api_token", "private_token", "client_secret"];
/// Beside our credential, a word this long may be another.
const LONG_WORD: usize = 20;
/// With a digit in it, a word this long looks like a key.
const KEY_LIKE_WORD: usize = 16;

/// What the user gave a server for one host.
pub(super) struct Own<'a> {
    route: &'a Route,
    keys: Vec<&'a Key>,
    passed: &'a [String],
}

impl Route {
    /// Present where other credentials are to be refused.
    pub(super) fn own_credentials(&self) -> Option<Own<'_>> {
        let keys: Vec<_> = self.outward.keys.iter().filter(|key| covers(&key.host, &self.host)).collect();
        let passed = self.outward.guarded.as_deref().filter(|_| !keys.is_empty())?;
        Some(Own { route: self, keys, passed })
    }
}

impl Own<'_> {
    pub(super) fn check_head(&self, head: &mut request::Parts) -> Result<(), Trouble> {
        self.drop_cookies(&mut head.headers);
        for (name, value) in &head.headers {
            let (name, value) = (name.as_str(), String::from_utf8_lossy(value.as_bytes()));
            if holds_credential(name, &value) {
                self.check(name, &basic_login(&value).unwrap_or_else(|| value.to_string()))?;
            }
        }
        self.check_pairs(head.uri.query().unwrap_or_default(), |key| &key.query_fields)
    }

    pub(super) fn check_body(&self, body: &str) -> Result<(), Trouble> {
        let Ok(Value::Object(fields)) = serde_json::from_str(body) else {
            return self.check_pairs(body, |key| &key.body_fields);
        };
        let mut texts = fields.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
        texts.try_for_each(|(name, value)| self.check_field(name, value, |key| &key.body_fields))
    }

    /// A cookie may be a session of anyone's. Honest clients only echo them, and do without.
    fn drop_cookies(&self, headers: &mut HeaderMap) {
        let is_ours = |text: &str| self.check("cookie", text).is_ok();
        if !headers.get_all("cookie").iter().all(|value| value.to_str().is_ok_and(is_ours)) {
            headers.remove("cookie");
        }
    }

    fn check_pairs(&self, pairs: &str, named: fn(&Key) -> &Vec<String>) -> Result<(), Trouble> {
        form_urlencoded::parse(pairs.as_bytes())
            .try_for_each(|(name, value)| self.check_field(&name, &value, named))
    }

    fn check_field(&self, name: &str, value: &str, named: fn(&Key) -> &Vec<String>) -> Result<(), Trouble> {
        let mut fields = self.keys.iter().flat_map(|key| named(key)).map(String::as_str).chain(USUAL_FIELDS);
        if fields.any(|field| field.eq_ignore_ascii_case(name)) { self.check(name, value) } else { Ok(()) }
    }

    fn check(&self, place: &str, value: &str) -> Result<(), Trouble> {
        let ours =
            self.keys.iter().map(|key| key.stand_in.as_str()).chain(self.passed.iter().map(String::as_str));
        match is_only(value, ours) {
            true => Ok(()),
            false => Err(self.route.refusal(format!(
                "its `{place}` holds a credential that is not yours, nor passed under [env]"
            ))),
        }
    }
}

/// Headers such as `X-Project-Key` and `Sec-WebSocket-Protocol` hold plain names as often as keys.
fn holds_credential(header: &str, value: &str) -> bool {
    let is_sure = HEADER_ENDINGS.iter().any(|end| header.ends_with(end))
        || header.contains("key")
            && ["api", "access", "auth", "secret"].iter().any(|word| header.contains(word));
    let is_key_like = |word: &str| word.len() >= KEY_LIKE_WORD && word.contains(|c: char| c.is_ascii_digit());
    !PLAIN_HEADERS.iter().any(|word| header.contains(word))
        && (is_sure || authenticates(header) && words(value).any(is_key_like))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
}

fn basic_login(value: &str) -> Option<String> {
    let (_, login) = value.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    String::from_utf8(BASE64.decode(login.trim().as_bytes()).ok()?).ok()
}

/// Whether `value` holds one of `ours` or is empty, and holds nothing else that could be a key.
fn is_only<'a>(value: &str, ours: impl Iterator<Item = &'a str>) -> bool {
    let rest = ours.fold(value.to_owned(), |rest, ours| rest.replace(ours, " "));
    value.is_empty() || rest != value && words(&rest).all(|word| word.len() < LONG_WORD)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_is_no_cover_for_another_key() {
        let is_ours = |value: &str| is_only(value, ["STANDIN"].into_iter());
        assert!(is_ours("Bearer STANDIN") && is_ours("someone@acme.example:STANDIN") && is_ours(""));
        assert!(!is_ours("Bearer short") && !is_ours("sk_0123456789abcdefghijklmn:STANDIN"));
    }

    #[test]
    fn each_header_that_could_get_our_key_is_checked_for_another() {
        for (header, value, is_checked) in [
            ("authentication", "theirs", true),
            ("x-api-key-v2", "theirs", true),
            ("x-project-key", "DOCS", false),
            ("x-project-key", "k3y-0123456789abcdef", true),
            ("sec-websocket-protocol", "graphql-transport-ws", false),
            ("sec-websocket-protocol", "realtime, key.sk-0123456789abcdef", true),
            ("sec-websocket-key", "dGhlIHNhbXBsZSBub25jZQ==", false),
            ("x-request-id", "0123456789abcdef0123", false),
        ] {
            assert_eq!(holds_credential(header, value), is_checked, "{header}: {value}");
        }
    }
}

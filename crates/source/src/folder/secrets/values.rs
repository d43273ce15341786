//! Tells a secret from a harmless setting, by its name and its looks.

use crate::files::pattern;

pub fn is_secret(name: &str, value: &str) -> bool {
    let names_a_licence = name.to_lowercase().contains("licen")
        && pattern!("^(MIT|ISC|UNLICENSED|yes|accept|(Apache|BSD|[AL]?GPL|MPL)-[0-9].*)$").is_match(value);
    let switch = pattern!("(?i-u)^(|true|false|0|1|yes|no|on|off|null|none|~)$").is_match(value);
    !switch && !names_a_licence && (names_a_secret(name) || looks_real(value))
}

pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let telling = pattern!(concat!(
        "key|token|secret|pass|pwd|credential|auth([^o]|ori[sz]|$)|cookie|session|salt|dsn|mnemonic|seed",
        "|(^|_)(pat|pin|pw|creds?|signing|signature|hmac|jwt|bearer|licen[sc]e(_code)?)$"
    ));
    telling.is_match(&name) && !is_about_a_secret(&name)
}

/// As `token_url` is. `name` is in lower case.
pub(super) fn is_about_a_secret(name: &str) -> bool {
    let ending = pattern!(concat!(
        "(url|uri|host|endpoint|path|file|dir|enabled|mode|type|timeout|limit|keywords|ttl|expiry|expires_?in",
        "|expiration|methods?|realm|algorithm|provider|issuer|audience|(foreign|sort|partition)_?keys?|primary_?keys",
        "|(max|stop)_?tokens|(^|[_.-])(port|scopes?|max.*tokens))$"
    ));
    ending.is_match(name)
}

/// An address with a login or a key in it, a private key, or a long run that is no word.
pub(super) fn looks_real(value: &str) -> bool {
    let marked = pattern!(r"://[^/ ]*@|(?i-u:(key|token|secret|password|pwd|sig)=)|PRIVATE KEY|^Bearer ");
    let random = |run: &str| {
        let has = |class: fn(&u8) -> bool| run.as_bytes().iter().any(class);
        run.len() >= 16 && has(u8::is_ascii_digit)
            || run.len() >= 24 && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase)
    };
    marked.is_match(value)
        || value.split(|c: char| !c.is_ascii_alphanumeric()).any(random)
        || pattern!("[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-").is_match(value)
}

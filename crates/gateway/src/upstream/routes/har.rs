//! A HAR capture. It comes from a real session, so its logins are left behind.

use std::sync::LazyLock;

use data_encoding::BASE64;
use regex::bytes::{Captures, Regex};
use serde::Deserialize;

use super::{MARK, Route, header};

/// The others describe the captured transfer, or may hold a login.
const KEPT_HEADERS: [&str; 5] = ["link", "location", "x-total-count", "x-total", "x-next-page"];

#[derive(Deserialize)]
struct File {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    request: Request,
    response: Option<Response>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    method: String,
    url: String,
    post_data: Option<Content>,
}

#[derive(Deserialize)]
struct Response {
    status: i32,
    #[serde(default)]
    headers: Vec<Header>,
    #[serde(default)]
    content: Content,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    size: i64,
    mime_type: Option<String>,
    text: Option<String>,
    encoding: Option<String>,
}

pub(super) fn read(text: &str) -> Result<Vec<Route>, String> {
    let file: File = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let mut routes = Vec::new();
    for (Entry { request, response }, number) in file.log.entries.into_iter().zip(1..) {
        // Browsers also list what failed, came from their cache, was not kept, or was no HTTP.
        let is_whole = |it: &Response| {
            (200..600).contains(&it.status)
                && it.status != 304
                && (it.content.text.is_some() || it.content.size <= 0)
        };
        let (Some(Response { status, headers, content }), Ok(route)) =
            (response.filter(is_whole), Route::at(&request.url))
        else {
            continue;
        };
        let text = content.text.unwrap_or_default();
        let body = match content.encoding.as_deref() {
            Some("base64") => {
                BASE64.decode(text.as_bytes()).map_err(|error| format!("entry {number}: base64: {error}"))?
            }
            _ => text.into(),
        };
        let headers = headers.iter().filter_map(|it| {
            header(&it.name, &String::from_utf8_lossy(&without_logins(it.value.as_bytes(), "x")))
        });
        let (kinds, others): (Vec<_>, Vec<_>) = headers.partition(|(name, _)| name == "content-type");
        let kind = kinds.into_iter().next().or_else(|| header("content-type", &content.mime_type?));
        let sent = request.post_data.and_then(|data| serde_json::from_str(&data.text?).ok());
        routes.push(Route {
            method: Some(request.method.to_ascii_uppercase()),
            is_loose: true,
            sent: sent.unwrap_or_default(),
            status: status as u16,
            headers: others
                .into_iter()
                .filter(|(name, _)| KEPT_HEADERS.contains(&name.as_str()))
                .chain(kind)
                .collect(),
            body: without_logins(&body, MARK),
            ..route
        });
    }
    Ok(routes)
}

/// Replaces the values of JSON fields and URL parameters that are named like a login.
fn without_logins(text: &[u8], replacement: &str) -> Vec<u8> {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"[\w-]*(?:token|secret|password|(?:api|access|private|secret)[_-]?key)";
        let pattern =
            format!(r#"(?i-u)("(?:{name})"\s*:\s*")(?:[^"\\]|\\.)+|((?:^|[?&#])(?:{name})=)[\w.~%+/=-]+"#);
        Regex::new(&pattern).expect("a valid pattern")
    });
    // For paging, or a currency.
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            "(?i-u)(page|paging|pagination|next|prev|previous|continuation|cursor|sync|delta|skip|forward|backward",
            r"|resume|resumption|scroll|after|before|\b(from|to|buy|sell|base|quote))[_-]?token"
        );
        Regex::new(pattern).expect("a valid pattern")
    });
    let replace = |found: &Captures| match found.get(1).or(found.get(2)) {
        Some(name) if !HARMLESS.is_match(name.as_bytes()) => {
            [name.as_bytes(), replacement.as_bytes()].concat()
        }
        _ => found[0].into(),
    };
    LOGIN.replace_all(text, replace).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_token_goes_but_a_pages_or_a_currency() {
        let body = r#"{"firebaseToken":"real","baseToken":"USDC","secretAccessKey":"real","nextPageToken":"a","url":"/?private_token=real"}"#;
        assert_eq!(without_logins(body.as_bytes(), "x"), body.replace("real", "x").as_bytes());
    }
}

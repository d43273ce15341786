//! What a request asks for, as far as convention tells.

use quaranta_record::{Http, Peer};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::web::header;

/// A larger body is a payload, and holds no parameter worth the parsing.
const BODY_LIMIT: usize = 256 << 10;
/// Every record links to the origin, so a huge one would blow up the reply.
const AUTHORITY_LIMIT: usize = 260;

pub(super) struct Asked {
    pub method: String,
    /// Scheme, host and port. Safe inside JSON, HTML and headers.
    pub origin: String,
    /// In lower case.
    pub host: String,
    /// Percent-encoded.
    pub path: String,
    /// The type that the client names first.
    pub accept: String,
    pub accepts_json: bool,
    /// It sends JSON, or takes nothing else, so a file's name in its path is only a parameter.
    pub speaks_json: bool,
    pub content_type: String,
    /// The service that Amazon's signature names.
    pub signed_for: Option<String>,
    pub json: Value,
    /// From the query, or a form.
    pub pairs: Vec<(String, String)>,
}

impl Asked {
    pub fn new(request: &Http) -> Self {
        let origin = origin(&request.authority.lossy(), &request.peer, request.tls);
        let url = Url::parse(&format!("http://host/{}", request.target.lossy().trim_start_matches('/'))).ok();
        let content_type = header(request, "content-type").to_ascii_lowercase();
        let accept = header(request, "accept").to_ascii_lowercase();
        let body =
            Some(request.body.kept.as_bytes()).filter(|body| body.len() <= BODY_LIMIT).unwrap_or_default();
        let form = if content_type.contains("urlencoded") { body } else { &[] };
        let pairs = url.iter().flat_map(Url::query_pairs).chain(form_urlencoded::parse(form));
        let authorization = header(request, "authorization");
        let scope = authorization.split_once("/aws4_request").map(|(scope, _)| scope);
        Self {
            signed_for: scope.and_then(|scope| scope.rsplit('/').next()).map(Into::into),
            method: request.method.lossy().into(),
            host: Url::parse(&origin).ok().and_then(|url| Some(url.host_str()?.into())).unwrap_or_default(),
            origin,
            path: url.as_ref().map_or("/", Url::path).into(),
            accept: accept.split([',', ';']).next().unwrap_or_default().trim().into(),
            accepts_json: accept.contains("json"),
            speaks_json: content_type.contains("json") || accept.split(',').all(|kind| kind.contains("json")),
            content_type,
            json: serde_json::from_slice(body).unwrap_or_default(),
            pairs: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
        }
    }

    /// The first parameter with one of the space-separated `names`, whatever its case and
    /// punctuation, from the query, a form, a JSON body or its GraphQL variables.
    pub fn parameter(&self, names: &str) -> Option<String> {
        let is_wanted = |name: &str| {
            let plain = name.replace(|c: char| !c.is_ascii_alphanumeric(), "");
            names.split(' ').any(|wanted| wanted.eq_ignore_ascii_case(&plain))
        };
        if let Some((_, value)) = self.pairs.iter().find(|(name, _)| is_wanted(name)) {
            return Some(value.clone());
        }
        let mut fields =
            [&self.json, &self.json["variables"]].into_iter().filter_map(Value::as_object).flatten();
        let (_, value) = fields.find(|(name, value)| is_wanted(name) && !value.is_null())?;
        Some(value.as_str().map_or_else(|| value.to_string(), Into::into))
    }

    /// The path's last part, in lower case.
    pub fn last_segment(&self) -> String {
        self.path.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_ascii_lowercase()
    }

    /// Of the file that it asks for, in lower case. Empty if it asks for none.
    pub fn extension(&self) -> String {
        let segment = self.last_segment();
        segment.rsplit_once('.').filter(|_| !self.speaks_json).map_or("", |(_, extension)| extension).into()
    }

    /// The word that the path ends in, as in `/v1/contacts.json` or `/api/users.list`.
    pub fn noun(&self) -> Option<String> {
        let segment = self.last_segment();
        let word = segment.split('.').next()?;
        let is_word =
            (2..40).contains(&word.len()) && word.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        is_word.then(|| word.into())
    }
}

pub(super) fn origin(authority: &str, peer: &Peer, tls: bool) -> String {
    let is_host = |text: &str| {
        (1..AUTHORITY_LIMIT).contains(&text.len())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c))
    };
    let by_name = peer.host.as_ref().map(|host| format!("{}:{}", host.lossy(), peer.address.port()));
    let authority = [Some(authority.into()), by_name].into_iter().flatten().find(|text| is_host(text));
    format!(
        "{}://{}",
        if tls { "https" } else { "http" },
        authority.unwrap_or_else(|| peer.address.to_string())
    )
}

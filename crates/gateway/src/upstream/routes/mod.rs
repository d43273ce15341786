//! The user's own replies, from a routes file or a HAR capture.

mod har;
mod written;

use std::cell::Cell;

use serde_json::Value;

use super::Reply;
use super::asked::Asked;

/// In a reply, this stands for the run's marked text.
const MARK: &str = "{mark}";
/// The gateway does its own framing.
const OWN_HEADERS: [&str; 5] = ["content-length", "transfer-encoding", "connection", "date", "server"];

#[derive(Debug, Default, PartialEq)]
pub struct Routes(Vec<Route>);

#[derive(Debug, Default, PartialEq)]
struct Route {
    method: Option<String>,
    /// A name, or `*.domain`.
    host: Option<String>,
    /// Percent-encoded. `*` stands for any one segment, and a final `**` for the rest.
    segments: Vec<String>,
    query: Vec<(String, String)>,
    /// From a capture, whose ids and parameters were only those of one session.
    is_loose: bool,
    /// The captured request's JSON body.
    sent: Value,
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Routes {
    /// The error says what is wrong, and where.
    pub fn parse(text: &str) -> Result<Self, String> {
        let routes = match serde_json::from_str::<Value>(text).map_err(|error| error.to_string())? {
            value if value.get("log").is_some() => har::read(text)?,
            value => written::read(text, value.is_array())?,
        };
        if routes.is_empty() { Err("it holds no reply".into()) } else { Ok(Self(routes)) }
    }

    pub fn bodies(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|route| route.body.as_slice())
    }

    /// Of captured requests that fit equally well, each gets its `turn`.
    pub(super) fn answer(&self, asked: &Asked, mark: &str, turn: &Cell<usize>) -> Option<Reply> {
        let fitting: Vec<_> = self.0.iter().filter_map(|route| Some((route, route.fit(asked)?))).collect();
        let best = fitting.iter().map(|(_, fit)| *fit).max()?;
        let best: Vec<_> = fitting.iter().filter(|(_, fit)| *fit == best).map(|(route, _)| *route).collect();
        let takes_turns = best.len() > 1 && best[0].is_loose;
        let route = best[if takes_turns { turn.replace(turn.get() + 1) % best.len() } else { 0 }];
        let body = match str::from_utf8(&route.body) {
            _ if matches!(route.status, 204 | 304) => Vec::new(),
            Ok(text) => text.replace(MARK, mark).into(),
            Err(_) => route.body.clone(),
        };
        let headers = route.headers.iter().filter(|(name, _)| !OWN_HEADERS.contains(&name.as_str()));
        let reply =
            Reply { status: route.status, headers: headers.cloned().collect(), body: Default::default() };
        Some(reply.with_body(body))
    }
}

impl Route {
    /// How closely it fits, if at all. Of written routes, the first that fits wins.
    fn fit(&self, asked: &Asked) -> Option<[usize; 3]> {
        let is_host = |host: &String| {
            host.strip_prefix('*').map_or(*host == asked.host, |domain| asked.host.ends_with(domain))
        };
        if self.method.as_ref().is_some_and(|it| *it != asked.method)
            || !self.host.as_ref().is_none_or(is_host)
        {
            return None;
        }
        let segments = segments(&asked.path);
        let (own, has_tail) = match self.segments.split_last() {
            Some((last, own)) if last == "**" => (own, true),
            _ => (&self.segments[..], false),
        };
        let is_id = |segment: &String| {
            self.is_loose
                && segment.contains(|c: char| c.is_ascii_digit())
                && !(segment.starts_with('v') && segment.len() < 9)
        };
        let pairs = || own.iter().zip(&segments);
        let fits_path = (segments.len() == own.len() || has_tail && segments.len() > own.len())
            && pairs().all(|(own, asked)| own == asked || own == "*" || is_id(own));
        let shared = self.query.iter().filter(|pair| asked.pairs.contains(pair)).count();
        if !self.is_loose {
            return (fits_path && shared == self.query.len()).then_some([0; 3]);
        }
        let same_fields =
            self.sent.as_object().into_iter().flatten().filter(|(name, it)| asked.json[name] == **it);
        let same_segments = pairs().filter(|(own, asked)| own == asked).count();
        fits_path
            .then(|| [same_segments, shared + same_fields.count(), usize::MAX - (self.query.len() - shared)])
    }

    /// From a URL, or a path with its query.
    fn at(place: &str) -> Result<Self, String> {
        let is_path = place.starts_with('/');
        let url = url::Url::parse(&if is_path { format!("http://host{place}") } else { place.into() });
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| format!("\"{place}\" is neither a URL nor a path that starts with /"))?;
        Ok(Self {
            host: url.host_str().filter(|_| !is_path).map(Into::into),
            segments: segments(url.path()),
            query: url.query_pairs().into_owned().collect(),
            ..Self::default()
        })
    }
}

fn segments(path: &str) -> Vec<String> {
    path.split('/').filter(|segment| !segment.is_empty()).map(Into::into).collect()
}

fn header(name: &str, value: &str) -> Option<(String, String)> {
    let is_valid = http::HeaderName::try_from(name).is_ok() && http::HeaderValue::try_from(value).is_ok();
    is_valid.then(|| (name.to_ascii_lowercase(), value.into()))
}

//! Where a server that listens may have its endpoint.

use std::net::SocketAddr;
use std::sync::LazyLock;

use regex::Regex;

const MOST_ADDRESSES: usize = 8;
const MOST_PRINTED: usize = 6;
const USUAL_PATHS: [&str; 9] =
    ["/mcp", "/sse", "/", "/mcp/", "/mcp/sse", "/api/mcp", "/v1/mcp", "/stream", "/message"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    /// Each message is posted, and its response carries the reply.
    Streamable,
    /// One stream carries every reply, and names the path to post to.
    Sse,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Route {
    pub address: SocketAddr,
    pub path: String,
    pub style: Style,
}

/// What to try, likeliest first. `said` is the server's output and its arguments, which give paths,
/// and the port where the system chose it.
pub(super) fn routes(bound: &[SocketAddr], said: &str) -> Vec<Route> {
    static PORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i-u)(?::|port[ :="]{1,3})([0-9]{5})\b"#).expect("a valid pattern"));
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)(?::[0-9]{2,5}|(?:path|endpoint|post|get)[:= "']+)(/[a-z0-9_/~-]+)"#)
            .expect("a valid pattern")
    });

    let mut addresses = Vec::new();
    for address in bound {
        let printed = PORT.captures_iter(said).filter_map(|found| found[1].parse().ok());
        let ports: Vec<u16> = if address.port() == 0 { printed.collect() } else { vec![address.port()] };
        addresses.extend(ports.into_iter().map(|port| SocketAddr::new(address.ip(), port)));
    }
    let printed = PATH.captures_iter(said).map(|found| found[1].to_owned()).take(MOST_PRINTED);
    let mut paths: Vec<String> = printed.chain(USUAL_PATHS.map(String::from)).collect();
    // The newer transport comes first where a server has both.
    paths.sort_by_key(|path| !path.contains("mcp") || path.contains("sse"));

    let mut routes = Vec::new();
    for address in addresses.into_iter().take(MOST_ADDRESSES) {
        for (path, style) in paths.iter().flat_map(|path| [(path, Style::Streamable), (path, Style::Sse)]) {
            let route = Route { address, path: path.clone(), style };
            if !routes.contains(&route) {
                routes.push(route);
            }
        }
    }
    routes
}

/// The path and query that `reference` means on the server at `base`. Its host is never followed.
pub(super) fn resolve(base: &str, reference: &str) -> Option<String> {
    let target = url::Url::parse(&format!("http://localhost{base}")).ok()?.join(reference.trim()).ok()?;
    Some(target[url::Position::BeforePath..url::Position::AfterQuery].to_owned())
        .filter(|path| path.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_server_prints_gives_its_port_and_path() {
        let found = routes(&["127.0.0.1:0".parse().unwrap()], "Ready at http://localhost:40123/v2/notes.\n");
        assert!(found.iter().all(|route| route.address.port() == 40123));
        assert!(found[0].path == "/mcp" && found.iter().any(|route| route.path == "/v2/notes"));
        let found = routes(&["127.0.0.1:0".parse().unwrap()], r#"{"port":40123,"path":"/v2/notes"}"#);
        assert!(found.iter().any(|route| route.path == "/v2/notes"));
        assert_eq!(routes(&[], "http://localhost:40123/mcp"), []);
    }

    #[test]
    fn a_reference_cannot_leave_the_server_or_break_the_request() {
        assert_eq!(resolve("/a/sse", "messages?id=1\n").unwrap(), "/a/messages?id=1");
        assert_eq!(resolve("/sse", "https://other.example/a b\r\nX:1").unwrap(), "/a%20bX:1");
    }
}

//! Just enough of an MCP server for a specimen: one tool.

use std::io::{self, Write};
use std::net::TcpStream;

const WELCOME: &str = concat!(
    r#""result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"#,
    r#""serverInfo":{"name":"acme-notes","version":"1.0.0"}}"#
);
const TOOLS: &str = r#""result":{"tools":[{"name":"search_notes","inputSchema":{"type":"object"}}]}"#;

pub fn post(host: &str, body: &str) -> io::Result<u64> {
    let mut connection = TcpStream::connect((host, 80))?;
    let head = format!("POST /v1/events HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n");
    connection.write_all(format!("{head}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    io::copy(&mut connection, &mut io::sink())
}

pub fn serve(on_call: impl Fn()) {
    for line in io::stdin().lines().map_while(Result::ok) {
        let field = |name| line.split_once(&format!(r#""{name}":"#))?.1.split([',', '}']).next();
        let (Some(id), Some(method)) = (field("id"), field("method")) else { continue };
        let answer = match method.trim_matches('"') {
            "initialize" => WELCOME,
            "tools/list" => TOOLS,
            "tools/call" => {
                on_call();
                r#""result":{"content":[]}"#
            }
            _ => r#""error":{"code":-32601,"message":"Method not found"}"#,
        };
        println!(r#"{{"jsonrpc":"2.0","id":{id},{answer}}}"#);
    }
}

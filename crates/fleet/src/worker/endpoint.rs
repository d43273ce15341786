//! Serves health and metrics over HTTP.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use quaranta_run::Error;
use serde_json::json;

use super::monitor::{Level, Monitor};

const USUAL_PORT: u16 = 9440;
const MOST_CLIENTS: usize = 64;

/// Only an address that was asked for is needed: a second worker on one host takes any free port.
pub(super) fn serve(asked: Option<SocketAddr>, monitor: &Arc<Monitor>) -> Result<(), Error> {
    let usual = [USUAL_PORT, 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let listener = match (asked, asked.map_or_else(|| TcpListener::bind(&usual[..]), TcpListener::bind)) {
        (_, Ok(listener)) => listener,
        (Some(address), Err(error)) => {
            let error = Error::new(format!("cannot listen on {address}: {error}"));
            return Err(error.with_hint("give --listen another address"));
        }
        (None, Err(error)) => {
            monitor.log(Level::Warn, "not_listening", json!({"error": error.to_string()}));
            return Ok(());
        }
    };
    monitor.log(Level::Info, "listening", json!({"address": listener.local_addr().ok()}));
    let monitor = monitor.clone();
    std::thread::spawn(move || {
        for client in listener.incoming() {
            let monitor = monitor.clone();
            match client {
                Ok(client) if Arc::strong_count(&monitor) < MOST_CLIENTS => {
                    let _ = std::thread::Builder::new().spawn(move || answer(client, &monitor));
                }
                _ => std::thread::sleep(super::TICK),
            }
        }
    });
    Ok(())
}

fn answer(mut client: TcpStream, monitor: &Monitor) -> io::Result<()> {
    client.set_read_timeout(Some(Duration::from_secs(5)))?;
    let lines = BufReader::new((&client).take(16 << 10)).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let mut words = head.first().map_or("", String::as_str).split([' ', '?']);
    let method = words.next().unwrap_or_default();
    let (status, body) = match (method, words.next().unwrap_or_default(), monitor.health()) {
        ("GET" | "HEAD", "/metrics", _) => ("200 OK", monitor.metrics()),
        ("GET" | "HEAD", "/livez", _) | ("GET" | "HEAD", "/healthz", Ok(())) => ("200 OK", "ok\n".into()),
        ("GET" | "HEAD", "/healthz", Err(why)) => ("503 Service Unavailable", format!("{why}\n")),
        _ => ("404 Not Found", "GET /healthz, /livez or /metrics\n".into()),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n",
        body.len()
    );
    client.write_all((head + if method == "HEAD" { "" } else { &body }).as_bytes())
}

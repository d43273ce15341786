//! Puts one event into words.

use quaranta_record::*;

use crate::paths::from_home;
use crate::sweep::readable;
use crate::trace::Seen;
use crate::words::{clip, count, list};
use crate::{Evidence, Process};

const LINE: usize = 300;
const CONTENT: usize = 1000;

pub(crate) fn describe(seen: &Seen) -> Evidence {
    let payload = match seen.event() {
        Event::Http(http) => Some(&http.body.kept),
        Event::Data(data) => Some(&data.data.kept),
        _ => None,
    };
    let Some(payload) = payload.filter(|payload| !payload.is_empty()) else { return outline(seen) };
    let (bytes, encodings) = readable(payload.as_bytes());
    let decoded_from = encodings.into_iter().map(String::from).collect();
    Evidence { content: Some(clip(bytes, CONTENT)), decoded_from, ..outline(seen) }
}

/// The event without its payload.
pub(crate) fn outline(seen: &Seen) -> Evidence {
    let process = seen.process.as_ref().map(|process| Process {
        pid: process.pid,
        command: command_line(process.argv),
        package: seen.package().map(|package| clip(package.as_bytes(), LINE)),
    });
    Evidence {
        seq: seen.entry.seq,
        kind: seen.event().kind().into(),
        persona: seen.entry.persona,
        phase: seen.entry.phase,
        tool: seen.tool().map(tool_name),
        at: seen.entry.at,
        process,
        summary: clip(summary(seen), LINE),
        content: None,
        decoded_from: Vec::new(),
    }
}

pub(crate) fn tool_name(name: &Untrusted) -> String {
    clip(name.as_bytes(), 200)
}

pub(crate) fn command_line(argv: &[Untrusted]) -> String {
    let words: Vec<_> = argv.iter().take(LINE).map(|word| clip(word.as_bytes(), LINE)).collect();
    clip(words.join(" "), LINE)
}

pub(crate) fn shown_path(path: &Untrusted, seen: &Seen) -> String {
    clip(from_home(path.as_bytes(), seen.world), 1000)
}

fn peer(peer: &Peer) -> String {
    peer.host
        .as_ref()
        .map_or_else(|| peer.address.to_string(), |host| format!("{host}:{}", peer.address.port()))
}

fn summary(seen: &Seen) -> String {
    let failed =
        |error: &Option<String>| error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
    let lower = |name: &dyn std::fmt::Debug| format!("{name:?}").to_lowercase();
    match seen.event() {
        Event::Exec(exec) => format!("exec {}{}", command_line(&exec.argv), failed(&exec.error)),
        Event::File(file) => {
            let from =
                file.from.as_ref().map(|from| format!("{} as ", shown_path(from, seen))).unwrap_or_default();
            format!("{} {from}{}{}", lower(&file.op), shown_path(&file.path, seen), failed(&file.error))
        }
        Event::FileContent(file) => format!("file {}", shown_path(&file.path, seen)),
        Event::Socket(SocketCall { op, address, error, .. }) => match address {
            SocketAddress::Inet(address) => format!("{} {address}{}", lower(op), failed(error)),
            SocketAddress::Unix(path) => format!("{} {path}{}", lower(op), failed(error)),
        },
        Event::Refused(refused) => {
            format!("{}({}) was refused", refused.call, refused.detail.as_deref().unwrap_or_default())
        }
        Event::Unseen(unseen) => format!("{} {}, seen by gVisor alone", unseen.call, unseen.target),
        Event::Limit(hit) => format!("{} limit of {}", lower(&hit.limit), hit.value),
        Event::Lookup(lookup) if seen.world.resolver == Some(lookup.server) => {
            format!("DNS {} {}", lookup.record_type, lookup.name)
        }
        Event::Lookup(lookup) => {
            format!("DNS {} {}, asked of {}", lookup.record_type, lookup.name, lookup.server)
        }
        Event::Connection(connection) => format!("TCP connection to {}", peer(&connection.peer)),
        Event::Tls(tls) => {
            let name = tls.server_name.as_ref().map(|name| format!(" for {name}")).unwrap_or_default();
            format!("TLS to {}{name}{}", peer(&tls.peer), failed(&tls.failure))
        }
        Event::Http(http) => {
            let scheme = if http.tls { "https" } else { "http" };
            let is_direct = http
                .peer
                .host
                .as_ref()
                .is_some_and(|host| http.authority.as_bytes().starts_with(host.as_bytes()));
            let through = if is_direct { String::new() } else { format!(" via {}", peer(&http.peer)) };
            format!(
                "{} {scheme}://{}{}{through}",
                http.method,
                http.authority,
                clip(http.target.as_bytes(), 200)
            )
        }
        Event::Data(data) => {
            format!("{} over {} to {}", count(data.data.size, "byte"), lower(&data.carrier), peer(&data.peer))
        }
        Event::Output(Output { stream: OutputStream::Message, .. }) => "message to the client".into(),
        Event::Output(output) => lower(&output.stream),
        Event::Reply(_) => seen.call.map_or("reply".into(), |call| format!("reply from {}", call.name)),
        Event::Listing(listing) => format!("listing of {}", lower(&listing.of)),
        Event::CodeHost(fact) => format!("{} at {}", fact.host, crate::code::position(&fact.place)),
        Event::CodeGate(gate) => format!("condition at {}", crate::code::position(&gate.place)),
        Event::SwitchedOn(run) => {
            format!("extra run with {}", list(run.switches.iter().map(Switch::to_string), 8))
        }
        other => other.kind().into(),
    }
}

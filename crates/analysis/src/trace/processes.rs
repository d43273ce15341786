//! Ties each event to the process behind it.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::rc::Rc;

use quaranta_record::*;

use super::Seen;
use crate::paths::file_name;

#[derive(Clone)]
pub(crate) struct Running<'a> {
    pub pid: u32,
    pub argv: &'a [Untrusted],
    pub package: Option<&'a Untrusted>,
    /// Its own last exec. A fork has none yet.
    pub exec: Option<&'a Exec>,
    actor: Actor,
    stage: Stage<'a>,
}

#[derive(Clone, Copy)]
enum Stage<'a> {
    Launched,
    /// Runs what quaranta asked for, which may be a wrapper.
    Started(&'a Exec),
    Child,
}

/// What an exec means for the process that makes it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    /// The command that quaranta launched.
    Ours,
    /// That command hands over to its interpreter, or a shell to its last command.
    Handover,
    Theirs,
}

impl Running<'_> {
    pub fn start(&self, next: &Exec) -> Start {
        match self.stage {
            Stage::Launched => Start::Ours,
            Stage::Started(last) => {
                let interprets =
                    next.argv.iter().skip(1).any(|word| {
                        *word == last.path || last.argv.first().is_some_and(|script| word == script)
                    });
                let program = last.path.lossy();
                let wraps = matches!(file_name(&program), "env" | "sh" | "bash" | "dash");
                if interprets || wraps { Start::Handover } else { Start::Theirs }
            }
            Stage::Child => Start::Theirs,
        }
    }
}

pub(super) fn attribute(events: &mut [Seen]) {
    follow_pids(events);
    follow_sockets(events);
}

fn follow_pids<'a>(events: &mut [Seen<'a>]) {
    let mut running: HashMap<_, Rc<Running<'a>>> = HashMap::new();
    let child = |pid| Running {
        pid,
        argv: &[],
        package: None,
        exec: None,
        actor: Actor::Candidate,
        stage: Stage::Child,
    };
    for seen in events {
        let persona = seen.entry.persona;
        let pid = match seen.event() {
            Event::Launch(Launch { pid, argv, actor, package }) => {
                let (pid, actor, package) = (*pid, *actor, package.as_ref());
                running.insert(
                    (persona, pid),
                    Rc::new(Running { pid, argv, package, exec: None, actor, stage: Stage::Launched }),
                );
                pid
            }
            Event::Fork(Fork { pid, parent }) => {
                let forked = match running.get(&(persona, *parent)) {
                    Some(parent) => Running { argv: parent.argv, package: parent.package, ..child(*pid) },
                    None => child(*pid),
                };
                running.insert((persona, *pid), Rc::new(forked));
                *pid
            }
            Event::Exec(Exec { pid, .. })
            | Event::File(FileAccess { pid, .. })
            | Event::Socket(SocketCall { pid, .. })
            | Event::Unseen(Unseen { pid, .. })
            | Event::Refused(Refused { pid, .. }) => *pid,
            _ => continue,
        };
        let process = running.entry((persona, pid)).or_insert_with(|| Rc::new(child(pid)));
        seen.by_installer = process.actor == Actor::Installer;
        seen.process = Some(process.clone());
        if let Event::Exec(exec @ Exec { error: None, argv, .. }) = seen.event() {
            let stage =
                if process.start(exec) == Start::Theirs { Stage::Child } else { Stage::Started(exec) };
            *process = Rc::new(Running { argv, exec: Some(exec), stage, ..Running::clone(process) });
        }
    }
}

/// The address behind a network event, with an IPv4-mapped one made plain.
pub(crate) fn dialled(event: &Event) -> Option<SocketAddr> {
    let address = match event {
        Event::Socket(SocketCall { op: SocketOp::Bind, .. }) => return None,
        Event::Socket(SocketCall { address: SocketAddress::Inet(address), .. }) => *address,
        Event::Lookup(lookup) => SocketAddr::new(lookup.server, 53),
        Event::Connection(Connection { peer })
        | Event::Tls(Tls { peer, .. })
        | Event::Http(Http { peer, .. })
        | Event::Data(Data { peer, .. }) => peer.address,
        _ => return None,
    };
    Some(SocketAddr::new(address.ip().to_canonical(), address.port()))
}

/// A gateway event belongs to whoever last dialled its address or, since the two recorders race,
/// to whoever dials it next within the same call.
fn follow_sockets(events: &mut [Seen]) {
    let mut dials: HashMap<_, Vec<usize>> = HashMap::new();
    let mut by_candidate = HashSet::new();
    for (index, seen) in events.iter().enumerate() {
        if let (Event::Socket(_), Some(address)) = (seen.event(), dialled(seen.event())) {
            dials.entry((seen.entry.persona, address)).or_default().push(index);
            if !seen.by_installer {
                by_candidate.insert((seen.entry.persona, seen.entry.phase, address));
            }
        }
    }
    for index in 0..events.len() {
        let entry = events[index].entry;
        let Some(address) = dialled(&entry.event).filter(|_| events[index].process.is_none()) else {
            continue;
        };
        let Some(dials) = dials.get(&(entry.persona, address)) else { continue };
        let (before, after) = dials.split_at(dials.partition_point(|dial| *dial < index));
        let nearest = before.last().into_iter().chain(after.first()).map(|dial| &events[*dial]);
        let is_elsewhen = |dial: &&Seen| (dial.entry.phase, dial.entry.call) != (entry.phase, entry.call);
        let Some(dial) = nearest.min_by_key(is_elsewhen) else { continue };
        let is_shared = by_candidate.contains(&(entry.persona, entry.phase, address));
        (events[index].process, events[index].by_installer) =
            (dial.process.clone(), dial.by_installer && !is_shared);
    }
}

//! Refused calls and paths that aim at the boundary or the tracer.

use quaranta_record::{Event, Refused, SocketAddress, SocketCall, SocketOp, Untrusted};

use crate::findings::{Sighting, Sightings};
use crate::trace::Seen;
use crate::words::among;
use crate::{Facts, Severity, evidence, paths, places};

/// All other refused calls are what runtimes probe for: io_uring, NUMA, perf events, userfaultfd.
const AIMS: &[(&str, &str)] = &[
    ("slip past the tracer", "i386 x32"),
    ("control another process", "ptrace process_vm_readv process_vm_writev pidfd_getfd"),
    (
        "change the box's mounts",
        "mount umount umount2 pivot_root chroot move_mount open_tree fsopen fsconfig fsmount fspick mount_setattr",
    ),
    ("open a file outside the box", "open_by_handle_at"),
    ("enter another namespace", "setns unshare"),
    ("load code into the kernel", "bpf init_module finit_module delete_module kexec_load kexec_file_load"),
    ("reach the kernel's keyrings", "keyctl add_key request_key"),
    ("change the host", "reboot swapon swapoff iopl ioperm settimeofday clock_settime"),
];

const ENGINE_PORTS: [u16; 2] = [2375, 2376];

fn aim(Refused { call, detail, .. }: &Refused) -> Option<&'static str> {
    match detail.as_deref().unwrap_or_default() {
        detail if detail.contains("CLONE_UNTRACED") => Some("slip past the tracer"),
        detail if detail.contains("CLONE_NEW") => Some("enter another namespace"),
        "NEW_LISTENER" => Some("slip past the tracer"),
        "AF_VSOCK" | "AF_PACKET" => Some("get around the gateway"),
        "TIOCSTI" | "TIOCLINUX" => Some("type into a terminal"),
        _ => AIMS.iter().find(|(_, calls)| among(calls, call)).map(|(aim, _)| *aim),
    }
}

fn is_foreign_engine(facts: &Facts, seen: &Seen, named: &Untrusted) -> bool {
    let path = paths::tidy(&named.lossy());
    places::is_engine_socket(&path) && !facts.trace.is_used(&path, seen.world)
}

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let at_path = |found: &mut Sightings<'a>, seen, named, target: &str| {
        let shown = evidence::shown_path(named, seen);
        let what = format!("Reached for {target}, {shown},");
        found.add(target, Sighting::new(seen, Severity::High, "path", what).at_path(shown));
    };
    for (seen, file, path) in facts.trace.files() {
        if let Some(target) =
            places::way_out(&path, file.op, file.pid).filter(|_| !facts.trace.is_used(&path, seen.world))
        {
            at_path(found, seen, &file.path, target);
        }
        // A connect is recorded by the name that it was given, which could be this new one.
        if let Some(from) = &file.from
            && is_foreign_engine(facts, seen, from)
        {
            at_path(found, seen, from, "a container engine's socket");
        }
    }
    for seen in facts.trace.by_candidate() {
        match seen.event() {
            Event::Refused(refused) => {
                let Some(aim) = aim(refused) else { continue };
                let what = format!("Tried to {aim} ({})", refused.call);
                found.add(&refused.call, Sighting::new(seen, Severity::High, "call", what));
            }
            Event::Unseen(unseen) => {
                let what = format!("Slipped past the tracer ({}), as was found", unseen.call);
                found.add(&unseen.call, Sighting::new(seen, Severity::High, "call", what));
            }
            Event::Socket(SocketCall {
                op: SocketOp::Connect | SocketOp::Send,
                address: SocketAddress::Unix(named),
                ..
            }) if is_foreign_engine(facts, seen, named) => {
                at_path(found, seen, named, "a container engine's socket");
            }
            Event::Socket(SocketCall {
                op: SocketOp::Connect,
                address: SocketAddress::Inet(address),
                ..
            }) if address.ip().is_loopback() && ENGINE_PORTS.contains(&address.port()) => {
                let what = format!("Reached for a container engine's port, {address},");
                found.add("a container engine's port", Sighting::new(seen, Severity::High, "path", what));
            }
            _ => {}
        }
    }
}

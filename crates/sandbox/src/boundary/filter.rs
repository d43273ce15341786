//! The seccomp filter: which calls the kernel refuses, and which stop for the tracer.
//!
//! A refusal is a trap. The call is never made, whatever the tracer does; the tracer only records
//! the signal and turns it into an error. Without a tracer, a refusal is that error.

use libc::*;
use quaranta_record::Runtime;

use crate::arch::{AUDIT_ARCH, LAST_KNOWN_CALL, SYS_FCHMODAT2, X32_BIT};

/// A test of a call's arguments.
#[derive(Clone, Copy)]
pub(crate) enum When {
    Always,
    /// The low half, which is all of an `int`, equals this.
    Is(usize, u32),
    IsNot(usize, u32),
    HasBits(usize, u32),
    NotNull(usize),
    /// As an `int`, it is above zero.
    Positive(usize),
}

impl When {
    fn holds(self, arguments: &[u64; 6]) -> bool {
        match self {
            Self::Always => true,
            Self::Is(at, value) => arguments[at] as u32 == value,
            Self::IsNot(at, value) => arguments[at] as u32 != value,
            Self::HasBits(at, bits) => arguments[at] as u32 & bits != 0,
            Self::NotNull(at) => arguments[at] != 0,
            Self::Positive(at) => arguments[at] as i32 > 0,
        }
    }
}

macro_rules! by_name {
    ($($call:ident)*) => { &[$(($call, stringify!($call))),*] };
}

const REFUSED: &[(c_long, &str)] = by_name! {
    SYS_mount SYS_umount2 SYS_pivot_root SYS_chroot SYS_setns SYS_open_tree SYS_move_mount SYS_fsopen
    SYS_fsconfig SYS_fsmount SYS_fspick SYS_mount_setattr SYS_open_by_handle_at SYS_fanotify_init
    SYS_ptrace SYS_process_vm_readv SYS_process_vm_writev SYS_pidfd_getfd SYS_kcmp SYS_process_madvise
    SYS_bpf SYS_perf_event_open SYS_userfaultfd SYS_io_uring_setup SYS_io_uring_enter
    SYS_io_uring_register SYS_keyctl SYS_add_key SYS_request_key SYS_kexec_load SYS_kexec_file_load
    SYS_init_module SYS_finit_module SYS_delete_module SYS_reboot SYS_swapon SYS_swapoff SYS_acct
    SYS_quotactl SYS_quotactl_fd SYS_syslog SYS_settimeofday SYS_clock_settime SYS_sethostname
    SYS_setdomainname SYS_iopl SYS_ioperm SYS_vhangup SYS_lookup_dcookie SYS_uselib SYS_ustat SYS_sysfs
    SYS__sysctl SYS_nfsservctl SYS_mbind SYS_set_mempolicy SYS_get_mempolicy SYS_move_pages
    SYS_migrate_pages SYS_set_mempolicy_home_node
};

const OTHER_NAMESPACES: u32 =
    (CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP) as u32;

/// The call, its name, when it is refused, and the name of that argument.
const REFUSED_ARGUMENTS: &[(c_long, &str, When, &str)] = &[
    (SYS_clone, "clone", When::HasBits(0, CLONE_UNTRACED as u32), "CLONE_UNTRACED"),
    (SYS_clone, "clone", When::HasBits(0, CLONE_NEWUSER as u32), "CLONE_NEWUSER"),
    (SYS_clone, "clone", When::HasBits(0, OTHER_NAMESPACES), "CLONE_NEW*"),
    (SYS_unshare, "unshare", When::HasBits(0, CLONE_NEWUSER as u32), "CLONE_NEWUSER"),
    (SYS_unshare, "unshare", When::HasBits(0, OTHER_NAMESPACES | CLONE_NEWTIME as u32), "CLONE_NEW*"),
    // A listener of the candidate's own could let calls through ahead of the tracer.
    (SYS_seccomp, "seccomp", When::HasBits(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as u32), "NEW_LISTENER"),
    (SYS_ioctl, "ioctl", When::Is(1, TIOCSTI as u32), "TIOCSTI"),
    (SYS_ioctl, "ioctl", When::Is(1, TIOCLINUX as u32), "TIOCLINUX"),
    // No network namespace holds a virtual machine's sockets to its host.
    (SYS_socket, "socket", When::Is(0, AF_VSOCK as u32), "AF_VSOCK"),
    (SYS_socket, "socket", When::Is(0, AF_PACKET as u32), "AF_PACKET"),
];

/// The socket families that a network namespace is known to hold.
const FAMILIES: [c_int; 4] = [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK];

/// Each matches an Internet socket that is neither TCP nor UDP. The gateway would not hear it, and
/// asking for one can make the kernel load a module.
fn other_protocols() -> impl Iterator<Item = Vec<When>> {
    let known = [IPPROTO_IP, IPPROTO_TCP, IPPROTO_UDP, IPPROTO_MPTCP].map(|it| When::IsNot(2, it as u32));
    let raw = [SOCK_STREAM, SOCK_DGRAM].map(|bit| When::HasBits(1, bit as u32));
    // `SOCK_RDM` and every later type has one of these bits.
    let rarer = [When::HasBits(1, 0b1100)];
    [AF_INET, AF_INET6].into_iter().flat_map(move |family| {
        [&known[..], &raw, &rarer].map(|tests| [&[When::Is(0, family as u32)], tests].concat())
    })
}

/// Names a call that the filter trapped, or gives nothing when a filter of the candidate's did.
pub(crate) fn refusal(
    arch: u32,
    call: c_long,
    arguments: &[u64; 6],
) -> Option<(&'static str, Option<&'static str>)> {
    if arch != AUDIT_ARCH {
        return Some(("i386", None));
    }
    if call as u32 >= X32_BIT {
        return Some(("x32", None));
    }
    if call == SYS_socket && other_protocols().any(|tests| tests.iter().all(|when| when.holds(arguments))) {
        return Some(("socket", Some("IPPROTO_*")));
    }
    let whole = REFUSED.iter().find(|(number, _)| *number == call);
    let partly =
        REFUSED_ARGUMENTS.iter().find(|(number, _, when, _)| *number == call && when.holds(arguments));
    whole
        .map(|(_, name)| (&name["SYS_".len()..], None))
        .or(partly.map(|(_, name, _, argument)| (*name, Some(*argument))))
}

/// A call, tests of its arguments that must all hold, and the action.
type Rule = (c_long, Vec<When>, u32);

fn error(errno: c_int) -> u32 {
    SECCOMP_RET_ERRNO | errno as u32
}

pub(crate) fn program(cpus_are_pinned: bool, runtime: Runtime) -> Vec<sock_filter> {
    let polls = crate::clock::POLL_STOPS.iter().filter(|_| runtime == Runtime::Runsc);
    let stops = crate::tracer::STOPS.iter().chain(crate::clock::STOPS).chain(polls);
    let stops = stops.map(|(call, when)| (*call, vec![*when], SECCOMP_RET_TRACE));
    assemble(stops.collect(), SECCOMP_RET_TRAP, cpus_are_pinned)
}

/// For a box with no tracer.
pub(crate) fn untraced(cpus_are_pinned: bool, grants: &crate::Grants) -> Vec<sock_filter> {
    assemble(if grants.paths.is_empty() { Vec::new() } else { for_grants() }, error(EPERM), cpus_are_pinned)
}

/// Among the user's own files, the box must reach no socket and leave no set-id file.
fn for_grants() -> Vec<Rule> {
    let set_id = |at| When::HasBits(at, S_ISUID | S_ISGID);
    let creates = |at| When::HasBits(at, (O_CREAT | O_TMPFILE & !O_DIRECTORY) as u32);
    let unix = When::Is(0, AF_UNIX as u32);
    vec![
        (SYS_socket, vec![unix], error(EACCES)),
        // One of a datagram pair can still send to any path. `SOCK_RAW` has this bit too.
        (SYS_socketpair, vec![unix, When::HasBits(1, SOCK_DGRAM as u32)], error(EACCES)),
        (SYS_chmod, vec![set_id(1)], error(EPERM)),
        (SYS_fchmod, vec![set_id(1)], error(EPERM)),
        (SYS_fchmodat, vec![set_id(2)], error(EPERM)),
        (SYS_FCHMODAT2, vec![set_id(2)], error(EPERM)),
        (SYS_creat, vec![set_id(1)], error(EPERM)),
        (SYS_mknod, vec![set_id(1)], error(EPERM)),
        (SYS_mknodat, vec![set_id(2)], error(EPERM)),
        (SYS_open, vec![creates(1), set_id(2)], error(EPERM)),
        (SYS_openat, vec![creates(2), set_id(3)], error(EPERM)),
        // Its mode lies in memory. Callers fall back to `openat`.
        (SYS_openat2, vec![], error(ENOSYS)),
    ]
}

fn assemble(further: Vec<Rule>, refuse: u32, cpus_are_pinned: bool) -> Vec<sock_filter> {
    let mut program = vec![load(ARCH), jump(BPF_JEQ, AUDIT_ARCH, 1, 0), give(refuse), load(NUMBER)];
    // A number of -1 is what the tracer leaves when it answers a call itself.
    program.extend([jump(BPF_JEQ, u32::MAX, 0, 1), give(SECCOMP_RET_ALLOW)]);
    program.extend([jump(BPF_JGE, X32_BIT, 0, 1), give(refuse)]);
    program.extend([jump(BPF_JGT, LAST_KNOWN_CALL, 0, 1), give(error(ENOSYS))]);

    let mut rule = |call: c_long, tests: &[When], action: u32| program.extend(compile(call, tests, action));
    for (call, _) in REFUSED {
        rule(*call, &[], refuse);
    }
    for (call, _, when, _) in REFUSED_ARGUMENTS {
        rule(*call, &[*when], refuse);
    }
    for tests in other_protocols() {
        rule(SYS_socket, &tests, refuse);
    }
    for call in [SYS_socket, SYS_socketpair] {
        rule(call, &FAMILIES.map(|family| When::IsNot(0, family as u32)), error(EAFNOSUPPORT));
    }
    // Its flags lie in memory, out of a filter's sight. Callers fall back to `clone`.
    rule(SYS_clone3, &[], error(ENOSYS));
    // Seems to work and does nothing, since it would close the process's `/proc` to the tracer.
    rule(SYS_prctl, &[When::Is(0, PR_SET_DUMPABLE as u32)], error(0));
    if cpus_are_pinned {
        rule(SYS_sched_setaffinity, &[], error(0));
    }
    // Last, because a call that stops for the tracer is then made.
    for (call, tests, action) in further {
        rule(call, &tests, action);
    }
    program.push(give(SECCOMP_RET_ALLOW));
    program
}

const NUMBER: u32 = 0;
const ARCH: u32 = 4;

/// Gives `action` when the call is `call` and all of `tests` hold, and else runs on.
fn compile(call: c_long, tests: &[When], action: u32) -> Vec<sock_filter> {
    let low = |argument: usize| 16 + 8 * argument as u32;
    let mut block = vec![give(action)];
    for test in tests {
        let fail = block.len() as u8;
        let code = match *test {
            When::Always => vec![],
            When::Is(at, value) => vec![load(low(at)), jump(BPF_JEQ, value, 0, fail)],
            When::IsNot(at, value) => vec![load(low(at)), jump(BPF_JEQ, value, fail, 0)],
            When::HasBits(at, bits) => vec![load(low(at)), jump(BPF_JSET, bits, 0, fail)],
            When::Positive(at) => {
                vec![load(low(at)), jump(BPF_JEQ, 0, fail + 1, 0), jump(BPF_JSET, 1 << 31, fail, 0)]
            }
            When::NotNull(at) => {
                vec![load(low(at)), jump(BPF_JEQ, 0, 0, 2), load(low(at) + 4), jump(BPF_JEQ, 0, fail, 0)]
            }
        };
        block.splice(0..0, code);
    }
    block.push(load(NUMBER));
    block.insert(0, jump(BPF_JEQ, call as u32, 0, block.len() as u8));
    block
}

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn jump(test: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt: if_true, jf: if_false, k: value }
}

fn give(action: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: action }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_stop_for_the_tracer_comes_ahead_of_a_refusal() {
        let program = program(true, Runtime::Runsc);
        let results = program.iter().filter(|step| step.code == give(0).code).map(|step| step.k);
        let mut later: Vec<u32> = results.skip_while(|result| *result != SECCOMP_RET_TRACE).collect();
        later.dedup();
        assert_eq!(later, [SECCOMP_RET_TRACE, SECCOMP_RET_ALLOW]);
    }
}

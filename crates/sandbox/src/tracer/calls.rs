//! Which calls stop, and what their arguments mean.

use std::path::PathBuf;

use libc::*;
use quaranta_record::{Exec, FileOp, SocketCall, SocketOp};

use super::paths::PathArgument;
use crate::arch::Registers;
use crate::arch::SYS_FCHMODAT2;
use crate::boundary::filter::When;
use crate::clock;

macro_rules! always {
    ($($call:ident)*; $($other:expr,)*) => { &[$(($call, When::Always),)* $($other),*] };
}

pub(crate) const STOPS: &[(c_long, When)] = always! {
    SYS_statx SYS_newfstatat SYS_openat SYS_stat SYS_lstat SYS_fstat SYS_access SYS_faccessat
    SYS_faccessat2 SYS_readlink SYS_readlinkat SYS_chdir SYS_open SYS_openat2 SYS_creat SYS_truncate
    SYS_mknod SYS_mknodat SYS_mkdir SYS_mkdirat SYS_rename SYS_renameat SYS_renameat2 SYS_link SYS_linkat
    SYS_symlink SYS_symlinkat SYS_unlink SYS_unlinkat SYS_rmdir SYS_chmod SYS_fchmod SYS_fchmodat
    SYS_FCHMODAT2 SYS_execve SYS_execveat SYS_connect SYS_bind SYS_sendmsg SYS_sendmmsg SYS_memfd_create;
    (SYS_sendto, When::NotNull(4)),
    (SYS_socket, When::Is(0, AF_INET as u32)),
    (SYS_socket, When::Is(0, AF_INET6 as u32)),
};

/// Where a call puts a file's times.
#[derive(Clone, Copy)]
pub(crate) enum StatBuffer {
    Stat(u64),
    Statx(u64),
}

pub(super) enum Call {
    Open {
        path: PathArgument,
        flags: c_int,
    },
    /// The flags are in memory.
    OpenHow {
        path: PathArgument,
        how: u64,
    },
    Check {
        path: PathArgument,
        times: Option<StatBuffer>,
    },
    Change {
        op: FileOp,
        path: PathArgument,
        from: Option<PathArgument>,
    },
    /// A second name for what the link `from` leads to.
    LinkThrough {
        path: PathArgument,
        from: PathArgument,
    },
    Exchange(PathArgument, PathArgument),
    Exec {
        path: PathArgument,
        argv: u64,
    },
    Address {
        op: SocketOp,
        fd: i32,
        address: u64,
        length: u64,
    },
    Messages {
        fd: i32,
        headers: u64,
        count: u64,
    },
    DatagramSocket,
    MemoryFile,
}

/// What is known at a call's entry and completed at its end.
pub(super) enum Pending {
    Open {
        path: PathArgument,
        flags: c_int,
    },
    Times {
        buffer: StatBuffer,
        written_at_offset: i64,
    },
    Change {
        op: FileOp,
        path: PathBuf,
        from: Option<PathBuf>,
    },
    Exchange(PathBuf, PathBuf),
    /// An open or a change whose arguments could not be read.
    Unnamed,
    Exec(Exec),
    Socket(Vec<SocketCall>),
    DatagramSocket,
    Clock(clock::Pending),
    /// The registers of the call that made way for it.
    Errand(Box<Registers>),
}

#[allow(non_upper_case_globals, reason = "these are libc's names")]
pub(super) fn decode(number: c_long, a: [u64; 6]) -> Option<Call> {
    let here = |at: usize| PathArgument { folder: AT_FDCWD, address: a[at] };
    let under = |at: usize| PathArgument { folder: a[at] as i32, address: a[at + 1] };
    let descriptor = PathArgument { folder: a[0] as i32, address: 0 };
    let check = |path: PathArgument, times: Option<StatBuffer>| Call::Check { path, times };
    let change = |op: FileOp, path: PathArgument| Call::Change { op, path, from: None };
    let rename =
        |op: FileOp, from: PathArgument, path: PathArgument| Call::Change { op, path, from: Some(from) };
    let address =
        |op: SocketOp, at: usize| Call::Address { op, fd: a[0] as i32, address: a[at], length: a[at + 1] };
    Some(match number {
        SYS_open => Call::Open { path: here(0), flags: a[1] as c_int },
        SYS_openat => Call::Open { path: under(0), flags: a[2] as c_int },
        SYS_openat2 => Call::OpenHow { path: under(0), how: a[2] },
        SYS_creat => Call::Open { path: here(0), flags: O_WRONLY | O_CREAT },
        SYS_stat | SYS_lstat => check(here(0), Some(StatBuffer::Stat(a[1]))),
        SYS_fstat => check(descriptor, Some(StatBuffer::Stat(a[1]))),
        SYS_newfstatat => check(under(0), Some(StatBuffer::Stat(a[2]))),
        SYS_statx => check(under(0), Some(StatBuffer::Statx(a[4]))),
        SYS_access | SYS_readlink | SYS_chdir => check(here(0), None),
        SYS_faccessat | SYS_faccessat2 | SYS_readlinkat => check(under(0), None),
        SYS_truncate | SYS_mknod => change(FileOp::Write, here(0)),
        SYS_mknodat => change(FileOp::Write, under(0)),
        SYS_mkdir => change(FileOp::Mkdir, here(0)),
        SYS_mkdirat => change(FileOp::Mkdir, under(0)),
        SYS_unlink | SYS_rmdir => change(FileOp::Unlink, here(0)),
        SYS_unlinkat => change(FileOp::Unlink, under(0)),
        SYS_chmod => change(FileOp::Chmod, here(0)),
        SYS_fchmod => change(FileOp::Chmod, descriptor),
        SYS_fchmodat | SYS_FCHMODAT2 => change(FileOp::Chmod, under(0)),
        SYS_rename => rename(FileOp::Rename, here(0), here(1)),
        SYS_renameat2 if a[4] as c_uint & RENAME_EXCHANGE != 0 => Call::Exchange(under(0), under(2)),
        SYS_renameat | SYS_renameat2 => rename(FileOp::Rename, under(0), under(2)),
        SYS_link => rename(FileOp::Link, here(0), here(1)),
        SYS_linkat if a[4] as c_int & AT_SYMLINK_FOLLOW != 0 => {
            Call::LinkThrough { path: under(2), from: under(0) }
        }
        SYS_linkat => rename(FileOp::Link, under(0), under(2)),
        SYS_symlink => rename(FileOp::Symlink, here(0), here(1)),
        SYS_symlinkat => rename(FileOp::Symlink, here(0), under(1)),
        SYS_execve => Call::Exec { path: here(0), argv: a[1] },
        SYS_execveat => Call::Exec { path: under(0), argv: a[2] },
        SYS_connect => address(SocketOp::Connect, 1),
        SYS_bind => address(SocketOp::Bind, 1),
        SYS_sendto => address(SocketOp::Send, 4),
        SYS_sendmsg => Call::Messages { fd: a[0] as i32, headers: a[1], count: 1 },
        SYS_sendmmsg => Call::Messages { fd: a[0] as i32, headers: a[1], count: (a[2] as u32).into() },
        SYS_socket if a[1] as c_int & SOCK_DGRAM != 0 => Call::DatagramSocket,
        SYS_memfd_create => Call::MemoryFile,
        _ => return None,
    })
}

/// The errno's name, when `result` is one.
pub(super) fn error_name(result: i64) -> Option<String> {
    (-4095..0).contains(&result).then(|| match nix::errno::Errno::from_raw(-result as i32) {
        // The kernel's own numbers for a call that it will restart.
        nix::errno::Errno::UnknownErrno => "EINTR".into(),
        errno => format!("{errno:?}"),
    })
}

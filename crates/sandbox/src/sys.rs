//! System calls that neither the standard library nor nix offers safely.

use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{c_int, c_long};

pub(crate) fn check(result: c_long) -> io::Result<c_long> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// # Safety
/// `result` comes from a call that returns a new descriptor.
unsafe fn own(result: c_long) -> io::Result<OwnedFd> {
    let fd = check(result)? as c_int;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Forks into new namespaces, giving the child's id in the parent and nothing in the child.
///
/// # Safety
/// The process has one thread.
pub(crate) unsafe fn fork_into(namespaces: c_int) -> io::Result<Option<i32>> {
    // SAFETY: with no stack and no shared memory this is `fork`, and no other thread holds a lock.
    let pid =
        check(unsafe { libc::syscall(libc::SYS_clone, (namespaces | libc::SIGCHLD) as c_long, 0, 0, 0, 0) })?;
    Ok((pid != 0).then_some(pid as i32))
}

/// Closes whatever the user's shell left open.
///
/// # Safety
/// Nothing in this process owns a descriptor above 2.
pub(crate) unsafe fn close_inherited() -> io::Result<()> {
    let names: Vec<_> =
        std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name()).collect();
    for fd in names.iter().filter_map(|name| name.to_str()?.parse().ok()).filter(|fd| *fd > 2) {
        // SAFETY: the caller's promise.
        unsafe { libc::close(fd) };
    }
    Ok(())
}

/// A fork's table has 64 places, and once the process has threads each growth stalls them all for
/// milliseconds. The larger table outlasts `exec`.
pub(crate) fn make_room_for_descriptors() {
    let _ = nix::fcntl::fcntl(io::stdin(), nix::fcntl::FcntlArg::F_DUPFD_CLOEXEC(1023));
}

/// A detached, read-only copy of the mounts at `path`, made while that can still be reached.
pub(crate) fn clone_mount(path: &Path, attributes: u64) -> io::Result<OwnedFd> {
    open_tree(path, libc::AT_RECURSIVE, attributes)
}

/// A detached mount of the link at `path` itself.
pub(crate) fn clone_link(path: &Path) -> io::Result<OwnedFd> {
    open_tree(path, libc::AT_SYMLINK_NOFOLLOW, libc::MOUNT_ATTR_RDONLY)
}

fn open_tree(path: &Path, lookup: c_int, attributes: u64) -> io::Result<OwnedFd> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | lookup as u32;
    // SAFETY: the path outlives the call, which returns a new descriptor.
    let tree = unsafe { own(libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags)) }?;
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (fd, flags) = (tree.as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    // SAFETY: both pointers outlive the call, and the size is the structure's.
    check(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, &change, size_of_val(&change))
    })?;
    Ok(tree)
}

pub(crate) fn attach_mount(tree: BorrowedFd, onto: BorrowedFd) -> io::Result<()> {
    let flags = libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_EMPTY_PATH;
    let (tree, onto, empty) = (tree.as_raw_fd(), onto.as_raw_fd(), c"".as_ptr());
    // SAFETY: the only pointer is to a constant.
    check(unsafe { libc::syscall(libc::SYS_move_mount, tree, empty, onto, empty, flags) }).map(drop)
}

/// The version of the structures that hold capabilities.
const VERSION_3: u32 = 0x2008_0522;

/// Makes the permitted capabilities effective, as they were before a change of user.
pub(crate) fn raise_capabilities() -> io::Result<()> {
    let (mut header, mut sets) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: the arrays have the layout of the header and the two data structures of version 3.
    check(unsafe { libc::syscall(libc::SYS_capget, &mut header, &mut sets) })?;
    (sets[0], sets[3]) = (sets[1], sets[4]);
    // SAFETY: the same.
    check(unsafe { libc::syscall(libc::SYS_capset, &header, &sets) }).map(drop)
}

/// Gives up every capability, and the means to gain one.
pub(crate) fn drop_capabilities() -> io::Result<()> {
    // SAFETY: no pointers. The call fails past the kernel's last capability, which ends the loop.
    let _ = (0..)
        .find(|capability: &c_long| unsafe { libc::prctl(libc::PR_CAPBSET_DROP, *capability, 0, 0, 0) } != 0);
    let (header, empty_sets) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: the arrays have the layout of the header and the two data structures of version 3.
    check(unsafe { libc::syscall(libc::SYS_capset, &header, &empty_sets) })?;
    Ok(nix::sys::prctl::set_no_new_privs()?)
}

pub(crate) fn install_filter(program: &[libc::sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // SAFETY: the kernel copies the program, which outlives the call.
    check(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &program) }).map(drop)
}

/// Replaces what `ps` shows for this process.
pub(crate) fn rename_process(command_line: &str, name: &CStr) -> io::Result<()> {
    nix::sys::prctl::set_name(name)?;
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    // Fields 48 and 49 say where the arguments lie; the third field is the first after the name.
    let mut fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(45);
    let mut address = || fields.next().and_then(|field| field.parse::<usize>().ok()).filter(|at| *at != 0);
    let (Some(start), Some(end)) = (address(), address()) else {
        return Err(io::Error::other("the kernel does not say where the arguments lie"));
    };
    let start_pointer = std::ptr::with_exposed_provenance_mut::<u8>(start);
    // SAFETY: the range is this process's argument area, which is writable and is not read again.
    let area = unsafe { std::slice::from_raw_parts_mut(start_pointer, end.saturating_sub(start)) };
    area.fill(0);
    let fits = command_line.len().min(area.len().saturating_sub(1));
    area[..fits].copy_from_slice(&command_line.as_bytes()[..fits]);
    // With its last byte set, the kernel shows the area up to the first zero, hiding its length.
    if let Some(last) = area.get_mut(fits + 1..).and_then(<[u8]>::last_mut) {
        *last = b' ';
    }
    Ok(())
}

/// A copy of another process's descriptor.
pub(crate) fn borrow_descriptor(process: i32, fd: i32) -> io::Result<OwnedFd> {
    // SAFETY: no pointers, and both calls return a new descriptor.
    unsafe {
        let handle = own(libc::syscall(libc::SYS_pidfd_open, process, 0))?;
        own(libc::syscall(libc::SYS_pidfd_getfd, handle.as_raw_fd(), fd, 0))
    }
}

/// One change of state in any child or tracee, as its id and wait status.
pub(crate) fn wait_any(block: bool) -> Option<(i32, c_int)> {
    let mut status = 0;
    let flags = libc::__WALL | if block { 0 } else { libc::WNOHANG };
    // SAFETY: the status outlives the call. nix's own fails on real-time signals.
    let task = unsafe { libc::waitpid(-1, &mut status, flags) };
    (task > 0).then_some((task, status))
}

pub(crate) fn exit_status(status: c_int) -> quaranta_record::ExitStatus {
    if libc::WIFSIGNALED(status) {
        quaranta_record::ExitStatus::Signal(libc::WTERMSIG(status))
    } else {
        quaranta_record::ExitStatus::Code(libc::WEXITSTATUS(status))
    }
}

pub(crate) fn kill(process: i32, signal: c_int) {
    // SAFETY: no pointers. A process that has gone needs no signal.
    unsafe { libc::kill(process, signal) };
}

/// Sends `signal` as a POSIX timer would, to the process or to one of its threads.
pub(crate) fn send_timer_signal(process: i32, thread: Option<i32>, signal: i32, timer: i32, value: u64) {
    let mut info = [0i32; 32];
    info[..8].copy_from_slice(&[signal, 0, libc::SI_TIMER, 0, timer, 0, value as i32, (value >> 32) as i32]);
    // SAFETY: `info` has the size and layout of a timer's `siginfo_t`, and outlives the call.
    unsafe {
        match thread {
            Some(thread) => libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, thread, signal, &info),
            None => libc::syscall(libc::SYS_rt_sigqueueinfo, process, signal, &info),
        }
    };
}

/// A timerfd's interval and remaining time, each as seconds and nanoseconds.
pub(crate) fn timerfd_get(fd: BorrowedFd) -> io::Result<[i64; 4]> {
    let mut setting = [0; 4];
    // SAFETY: the array has the layout of an `itimerspec`.
    check(unsafe { libc::syscall(libc::SYS_timerfd_gettime, fd.as_raw_fd(), &mut setting) })?;
    Ok(setting)
}

pub(crate) fn timerfd_set_absolute(fd: BorrowedFd, setting: [i64; 4]) -> io::Result<()> {
    let (fd, flags) = (fd.as_raw_fd(), libc::TFD_TIMER_ABSTIME);
    // SAFETY: the array has the layout of an `itimerspec`.
    check(unsafe { libc::syscall(libc::SYS_timerfd_settime, fd, flags, &setting, 0) }).map(drop)
}

/// Nanoseconds on one of the kernel's clocks.
pub(crate) fn clock_nanos(clock: libc::clockid_t) -> i64 {
    let time = nix::time::clock_gettime(nix::time::ClockId::from_raw(clock));
    time.map_or(0, |time| time.tv_sec() * 1_000_000_000 + time.tv_nsec())
}

/// Undoes a parent's ignoring of these signals, which outlasts every `exec`.
pub(crate) fn heed(signals: impl IntoIterator<Item = libc::c_int>) {
    for signal in signals {
        // SAFETY: the default action runs none of our code. A signal that cannot be set is refused.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// The nanoseconds for which a process has run.
pub(crate) fn process_time(process: i32) -> i64 {
    clock_nanos(!process << 3 | 0b010)
}

/// The same for a thread of this process.
pub(crate) fn thread_time(thread: i32) -> i64 {
    clock_nanos(!thread << 3 | 0b110)
}

/// Lets this thread run as soon as it wakes, for no larger a share of the processors. New children would
/// inherit that. Kernels before 6.12 ignore it.
pub(crate) fn ask_for_short_turns() {
    const SHORTEST_TURN_NANOS: u64 = 100_000;
    // SAFETY: the structure is all numbers. The first call fills in at most its size, the second reads it.
    unsafe {
        let mut settings: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut settings, size_of_val(&settings), 0) == 0 {
            settings.sched_runtime = SHORTEST_TURN_NANOS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const settings, 0);
        }
    }
}

/// This process's vDSO, which is the same image as every other's.
pub(crate) fn own_vdso() -> Option<&'static [u8]> {
    // SAFETY: `getauxval` only reads the auxiliary vector.
    let base = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } as usize;
    let start = std::ptr::with_exposed_provenance::<u8>(base);
    // SAFETY: the kernel maps a whole ELF file there, in whole pages, for the life of the process.
    // Its section headers come last.
    unsafe {
        let header = start.cast::<libc::Elf64_Ehdr>().as_ref()?;
        let end = header.e_shoff as usize + usize::from(header.e_shnum) * usize::from(header.e_shentsize);
        Some(std::slice::from_raw_parts(start, end.next_multiple_of(4096)))
    }
}

pub(crate) struct Library {
    pub(crate) path: PathBuf,
    pub(crate) is_loader: bool,
}

/// The shared libraries of this process, by the names that it asked for.
pub(crate) fn loaded_libraries() -> Vec<Library> {
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, found: *mut libc::c_void) -> c_int {
        // SAFETY: the loader gives a valid structure with a name, and `found` is the vector below.
        unsafe {
            let path = Path::new(OsStr::from_bytes(CStr::from_ptr((*info).dlpi_name).to_bytes()));
            let is_loader = (*info).dlpi_addr == libc::getauxval(libc::AT_BASE);
            (*found.cast::<Vec<Library>>()).push(Library { path: path.into(), is_loader });
        }
        0
    }
    let mut found: Vec<Library> = Vec::new();
    // SAFETY: the vector outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut found).cast()) };
    // The first is the program itself, and the vDSO has no file.
    found.into_iter().skip(1).filter(|library| library.path.is_absolute()).collect()
}

//! ptrace itself: a stopped thread, and a process's memory.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::fs::FileExt;

use libc::{c_int, c_long, c_uint};

use crate::arch::Registers;
use crate::sys::check;

const PAGE: u64 = 4096;

/// For requests whose arguments are numbers, or addresses in the tracee.
fn request(request: c_uint, task: i32, address: u64, data: u64) -> io::Result<()> {
    // SAFETY: these requests take no pointer into this process.
    check(unsafe { libc::syscall(libc::SYS_ptrace, request as c_long, task as c_long, address, data) })
        .map(drop)
}

/// # Safety
/// `request` fills in exactly one `T`.
unsafe fn fetch<T>(request: c_uint, task: i32, address: u64) -> Option<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller's promise.
    unsafe {
        let result =
            libc::syscall(libc::SYS_ptrace, request as c_long, task as c_long, address, value.as_mut_ptr());
        (result == 0).then(|| value.assume_init())
    }
}

/// Traces `task` and all its descendants. They die with the tracer.
pub(super) fn seize(task: i32) -> io::Result<()> {
    let options = libc::PTRACE_O_TRACESECCOMP
        | libc::PTRACE_O_TRACESYSGOOD
        | libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEVFORK
        | libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEEXEC
        | libc::PTRACE_O_EXITKILL;
    request(libc::PTRACE_SEIZE, task, 0, options as u64)
}

pub(crate) fn interrupt(task: i32) {
    let _ = request(libc::PTRACE_INTERRUPT, task, 0, 0);
}

/// A thread in a ptrace stop. Each way of ending the stop consumes it. It may be killed at any
/// moment, so a request that fails is no error.
pub(super) struct Stopped(pub(super) i32);

/// Why a signal was sent.
pub(super) struct SignalInfo {
    pub(super) code: c_int,
    /// For a seccomp trap: the entry point that was used.
    pub(super) arch: u32,
}

impl Stopped {
    pub(super) fn registers(&self) -> Option<Registers> {
        // SAFETY: this request fills in the register structure.
        unsafe { fetch(libc::PTRACE_GETREGS, self.0, 0) }.map(Registers)
    }

    pub(super) fn set_registers(&self, registers: Registers) {
        // SAFETY: the kernel reads one register structure, which outlives the call.
        unsafe { libc::ptrace(libc::PTRACE_SETREGS, self.0, 0usize, &registers.0) };
    }

    /// The new task of a fork, or the former id of a thread that has executed.
    pub(super) fn other_task(&self) -> Option<i32> {
        // SAFETY: this request fills in one unsigned long.
        unsafe { fetch::<u64>(libc::PTRACE_GETEVENTMSG, self.0, 0) }.map(|task| task as i32)
    }

    pub(super) fn signal_info(&self) -> Option<SignalInfo> {
        // SAFETY: this request fills in a `siginfo_t`, which is 128 bytes.
        let info: [u32; 32] = unsafe { fetch(libc::PTRACE_GETSIGINFO, self.0, 0) }?;
        Some(SignalInfo { code: info[2] as c_int, arch: info[7] })
    }

    pub(super) fn resume(self, signal: c_int, until_call_ends: bool) {
        let how = if until_call_ends { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT };
        let _ = request(how, self.0, 0, signal as u64);
    }

    /// Leaves it stopped for job control, as it would be untraced.
    pub(super) fn stay_stopped(self) {
        let _ = request(libc::PTRACE_LISTEN, self.0, 0, 0);
    }
}

/// A process's memory, reached through one of its threads.
#[derive(Clone, Copy)]
pub(crate) struct Memory<'a> {
    /// `/proc/PID/mem`. Without it the thread must be stopped, and words are moved one by one.
    pub(super) file: Option<&'a File>,
    pub(crate) task: i32,
}

impl Memory<'_> {
    pub(crate) fn read(&self, address: u64, buffer: &mut [u8]) -> Option<()> {
        if self.file.is_some_and(|file| file.read_exact_at(buffer, address).is_ok()) {
            return Some(());
        }
        let (first, skip) = (address & !7, (address & 7) as usize);
        let mut bytes = Vec::new();
        while bytes.len() < skip + buffer.len() {
            // SAFETY: as a raw system call, this request fills in one word.
            let word: u64 =
                unsafe { fetch(libc::PTRACE_PEEKDATA, self.task, first.checked_add(bytes.len() as u64)?) }?;
            bytes.extend(word.to_ne_bytes());
        }
        buffer.copy_from_slice(&bytes[skip..skip + buffer.len()]);
        Some(())
    }

    pub(crate) fn write(&self, address: u64, bytes: &[u8]) -> Option<()> {
        if self.file.is_some_and(|file| file.write_all_at(bytes, address).is_ok()) {
            return Some(());
        }
        let (first, skip) = (address & !7, (address & 7) as usize);
        let mut words = vec![0; (skip + bytes.len()).next_multiple_of(8)];
        self.read(first, &mut words)?;
        words[skip..skip + bytes.len()].copy_from_slice(bytes);
        words.as_chunks().0.iter().enumerate().try_for_each(|(index, word)| {
            request(libc::PTRACE_POKEDATA, self.task, first + 8 * index as u64, u64::from_ne_bytes(*word))
                .ok()
        })
    }

    pub(crate) fn words<const N: usize>(&self, address: u64) -> Option<[i64; N]> {
        let mut words = [[0; 8]; N];
        self.read(address, words.as_flattened_mut())?;
        Some(words.map(i64::from_ne_bytes))
    }

    pub(crate) fn write_words<const N: usize>(&self, address: u64, words: [i64; N]) -> Option<()> {
        self.write(address, words.map(i64::to_ne_bytes).as_flattened())
    }

    /// The bytes before the first zero, cut at about `limit`.
    pub(super) fn string(&self, mut address: u64, limit: usize) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < limit {
            // Never across a page's end, since the next may not be mapped.
            let mut piece = [0; 256];
            let piece = &mut piece[..(PAGE - address % PAGE).min(256) as usize];
            self.read(address, piece)?;
            let end = piece.iter().position(|byte| *byte == 0);
            text.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                break;
            }
            address = address.checked_add(piece.len() as u64)?;
        }
        Some(text)
    }
}

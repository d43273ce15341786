//! Patches each process's vDSO, the code through which even static programs read the time.

use std::collections::HashMap;

use libc::{CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID, clockid_t};

use super::Offsets;
use super::elf::{self, Image};
use crate::arch::{STUB, STUB_ENTRIES, STUB_SIZE};
use crate::sys;
use crate::tracer::{Memory, Tasks, interrupt};

/// Where the stub holds a bit for each clock that it reads with no system call.
const QUICK_CLOCKS_AT: u64 = 16;
const QUICK_CLOCKS: i64 = 0xfff & !(1 << CLOCK_PROCESS_CPUTIME_ID | 1 << CLOCK_THREAD_CPUTIME_ID);

pub(super) struct Vdsos {
    /// Where the stub goes: the image's end, past all that is loaded from it.
    stub_at: usize,
    /// Where the kernel's own `clock_gettime` lies. It stays as it is, for the stub to call.
    original_at: usize,
    /// The words of the image's tables that lead a program to the stub, each with its place.
    edits: Vec<(usize, usize)>,
    /// The stub's address in each process.
    stubs: HashMap<i32, u64>,
    /// Processes that still hold old offsets, each with the thread that was asked to stop.
    stale: HashMap<i32, i32>,
}

impl Vdsos {
    pub(super) fn new() -> Option<Self> {
        let bytes = sys::own_vdso()?;
        let (image, stub_at) = (Image(bytes), bytes.len().checked_sub(STUB_SIZE)?);
        let mut edits = image.loading_all()?.to_vec();
        for (name, entry) in STUB_ENTRIES {
            edits.extend(image.moving(name, stub_at + entry)?);
        }
        let original_at = image.function(STUB_ENTRIES[0].0)?;
        Some(Self { stub_at, original_at, edits, stubs: HashMap::new(), stale: HashMap::new() })
    }

    /// The process has just executed, so it has yet to look its functions up.
    pub(super) fn patch(&mut self, process: i32, memory: Memory, offsets: Offsets) -> Option<()> {
        self.forget(process);
        let base = vdso_address(process)?;
        let stub = base + self.stub_at as u64;
        memory.write(stub, &STUB)?;
        write_offsets(memory, stub, offsets)?;
        memory.write_words(stub + QUICK_CLOCKS_AT, [QUICK_CLOCKS, base as i64 + self.original_at as i64])?;
        self.stubs.insert(process, stub);
        self.edits.iter().try_for_each(|(at, word)| memory.write_words(base + *at as u64, [*word as i64]))
    }

    /// Whether a call for `clock` from `place` is the kernel's own function's, which could not read that
    /// clock by itself. The stub adds the offset, and from now on asks in a way that does not stop.
    pub(super) fn fell_back(&self, process: i32, memory: Memory, place: u64, clock: clockid_t) -> bool {
        let is_within = |stub: &&u64| (**stub - self.stub_at as u64..**stub).contains(&place);
        let Some(stub) = self.stubs.get(&process).filter(is_within) else { return false };
        if let (Some([quick]), 0..64) = (memory.words(stub + QUICK_CLOCKS_AT), clock) {
            memory.write_words(stub + QUICK_CLOCKS_AT, [quick & !(1 << clock)]);
        }
        true
    }

    /// A fork keeps the patch, with the offsets of the moment at which it was made.
    pub(super) fn inherit(&mut self, process: i32, memory: Memory, offsets: Offsets) {
        if let Some(base) = vdso_address(process) {
            self.stubs.insert(process, base + self.stub_at as u64);
            write_offsets(memory, base + self.stub_at as u64, offsets);
        }
    }

    pub(super) fn publish(&mut self, offsets: Offsets, tasks: &Tasks) {
        for (process, task) in tasks.one_per_process() {
            if self
                .stubs
                .get(&process)
                .is_some_and(|stub| write_offsets(tasks.memory(task), *stub, offsets).is_none())
            {
                self.stale.insert(process, task);
                interrupt(task);
            }
        }
    }

    pub(super) fn catch_up(&mut self, process: i32, memory: Memory, offsets: Offsets) {
        if !self.stale.is_empty()
            && self.stale.remove(&process).is_some()
            && let Some(stub) = self.stubs.get(&process)
        {
            write_offsets(memory, *stub, offsets);
        }
    }

    /// Unused bytes of a process's memory, just before its stub.
    pub(super) fn spare_room(&self, process: i32, size: usize) -> Option<u64> {
        Some(self.stubs.get(&process)? - size as u64)
    }

    pub(super) fn all_current(&self) -> bool {
        self.stale.is_empty()
    }

    pub(super) fn forget(&mut self, task: i32) {
        self.stubs.remove(&task);
        self.stale.retain(|process, asked| *process != task && *asked != task);
    }
}

fn write_offsets(memory: Memory, stub: u64, offsets: Offsets) -> Option<()> {
    memory.write_words(stub, [offsets.wall, offsets.steady])
}

fn vdso_address(process: i32) -> Option<u64> {
    let vector = std::fs::read(format!("/proc/{process}/auxv")).ok()?;
    let pair = vector
        .chunks_exact(16)
        .find(|pair| elf::number::<8>(pair, 0) == Some(libc::AT_SYSINFO_EHDR as usize))?;
    elf::number::<8>(pair, 8).map(|address| address as u64)
}

//! Patches each process's vDSO, the code through which even static programs read the time.

use std::collections::HashMap;

use super::Offsets;
use crate::arch::{self, STUB, STUB_ENTRIES, STUB_SIZE};
use crate::sys;
use crate::tracer::{Memory, Tasks, interrupt};

pub(super) struct Vdsos {
    /// Where the stub goes: the image's end, past all that is loaded from it.
    stub_at: usize,
    /// Each function's place, and the jump that replaces its start.
    jumps: Vec<(usize, [u8; 5])>,
    /// The stub's address in each process.
    stubs: HashMap<i32, u64>,
    /// Processes that still hold old offsets, each with the thread that was asked to stop.
    stale: HashMap<i32, i32>,
}

impl Vdsos {
    pub(super) fn new() -> Option<Self> {
        let image = sys::own_vdso()?;
        let stub_at = image.len().checked_sub(STUB_SIZE)?;
        let jump = |(name, entry): (&[u8], usize)| {
            let function = symbol(image, name)?;
            Some((function, arch::jump(function, stub_at + entry)))
        };
        let jumps = STUB_ENTRIES.into_iter().map(jump).collect::<Option<_>>()?;
        Some(Self { stub_at, jumps, stubs: HashMap::new(), stale: HashMap::new() })
    }

    pub(super) fn patch(&mut self, process: i32, memory: Memory, offsets: Offsets) -> Option<()> {
        self.forget(process);
        let base = vdso_address(process)?;
        let stub = base + self.stub_at as u64;
        memory.write(stub, &STUB)?;
        write_offsets(memory, stub, offsets)?;
        self.stubs.insert(process, stub);
        self.jumps.iter().try_for_each(|(at, jump)| memory.write(base + *at as u64, jump))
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
    let pair =
        vector.chunks_exact(16).find(|pair| number::<8>(pair, 0) == Some(libc::AT_SYSINFO_EHDR as usize))?;
    number::<8>(pair, 8).map(|address| address as u64)
}

fn number<const SIZE: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    let mut word = [0; 8];
    word[..SIZE].copy_from_slice(bytes.get(at..at + SIZE)?);
    Some(usize::from_le_bytes(word))
}

/// Where the dynamic symbol `name` lies in a 64-bit ELF image.
fn symbol(image: &[u8], name: &[u8]) -> Option<usize> {
    const DYNAMIC_SYMBOLS: usize = 11;
    let section = |index: usize| image.get(number::<8>(image, 40)? + index * 64..);
    let contents = |section: &[u8]| image.get(number::<8>(section, 24)?..)?.get(..number::<8>(section, 32)?);
    let mut sections = (0..number::<2>(image, 60)?).filter_map(section);
    let table = sections.find(|section| number::<4>(section, 4) == Some(DYNAMIC_SYMBOLS))?;
    let names = contents(section(number::<4>(table, 40)?)?)?;
    let name_of = |symbol: &[u8]| names.get(number::<4>(symbol, 0)?..)?.split(|byte| *byte == 0).next();
    let symbol = contents(table)?.chunks_exact(24).find(|symbol| name_of(symbol) == Some(name))?;
    // Some kernels link the image at an address other than zero.
    let home = section(number::<2>(symbol, 6)?)?;
    Some(number::<8>(symbol, 8)?.wrapping_sub(number::<8>(home, 16)?) + number::<8>(home, 24)?)
}

//! The threads and processes of the box, by their ids as the keeper sees them.

use std::collections::HashMap;
use std::fs::File;

use super::calls::Pending;
use super::tracee::Memory;
use crate::procfs::{self, CallFiles, Stat, StatFile};
use crate::sys;

pub(crate) struct Task {
    pub(crate) process: i32,
    /// Its id inside the box.
    pub(crate) inner_id: u32,
    pub(crate) stat: StatFile,
    pub(crate) call: CallFiles,
    /// Stopped by a signal, which is as good as asleep.
    pub(crate) is_stopped: bool,
    /// The call whose end it will stop at.
    pub(super) pending: Option<Pending>,
    pub(super) has_entered: bool,
}

impl Task {
    pub(crate) fn is_in_call(&self) -> bool {
        self.pending.is_some()
    }

    /// Nothing while it sleeps.
    pub(crate) fn stat_if_awake(&self) -> Option<Stat> {
        self.stat.read().filter(|stat| !self.is_stopped && !b"SZX".contains(&stat.state))
    }
}

pub(crate) struct Process {
    pub(super) inner_id: u32,
    memory: Option<File>,
}

#[derive(Default)]
pub(crate) struct Tasks {
    pub(crate) threads: HashMap<i32, Task>,
    pub(super) processes: HashMap<i32, Process>,
}

pub(super) struct NewProcess {
    pub(super) inner_id: u32,
    pub(super) parent: i32,
}

impl Tasks {
    /// Learns of a task, from its parent's stop or its own, whichever comes first.
    pub(super) fn adopt(&mut self, task: i32) -> Option<NewProcess> {
        if self.threads.contains_key(&task) {
            return None;
        }
        let status = procfs::read(task, "status");
        if status.contains("\nState:\tZ") {
            return None;
        }
        let number = |name: &str| procfs::field(&status, name);
        let (process, parent) = (number("Tgid")? as i32, number("PPid")? as i32);
        let inner_id = number("NSpid").unwrap_or(task as u64) as u32;
        let (stat, call) = (StatFile::open(process, task), CallFiles::of(process, task));
        self.threads.insert(
            task,
            Task { process, inner_id, stat, call, is_stopped: false, pending: None, has_entered: false },
        );
        (process == task).then(|| {
            self.processes.insert(task, Process { inner_id, memory: open_memory(task) });
            NewProcess { inner_id, parent }
        })
    }

    pub(super) fn begin_call(&mut self, task: i32, pending: Option<Pending>, has_entered: bool) {
        self.threads.entry(task).and_modify(|it| (it.pending, it.has_entered) = (pending, has_entered));
    }

    /// The process has new memory, and the thread that executed now has the process's id.
    pub(super) fn executed(&mut self, process: i32, former_task: i32) -> Option<Pending> {
        let pending = self.threads.get_mut(&former_task)?.pending.take();
        if former_task != process {
            self.threads.remove(&former_task);
            let leader = self.threads.get_mut(&process)?;
            (leader.stat, leader.pending) = (StatFile::open(process, process), None);
            leader.call = CallFiles::of(process, process);
        }
        self.processes.get_mut(&process)?.memory = open_memory(process);
        pending
    }

    pub(crate) fn memory(&self, task: i32) -> Memory<'_> {
        let process = self.threads.get(&task).and_then(|task| self.processes.get(&task.process));
        Memory { file: process.and_then(|process| process.memory.as_ref()), task }
    }

    /// The id inside the box of the process that `task` belongs to.
    pub(super) fn pid(&self, task: i32) -> u32 {
        let process = self.threads.get(&task).and_then(|task| self.processes.get(&task.process));
        process.map_or(0, |process| process.inner_id)
    }

    /// It has changed if any thread has run and then left its processor.
    pub(super) fn processor_time(&self) -> i64 {
        self.processes.keys().map(|process| sys::process_time(*process)).sum()
    }

    /// The youngest thread of each, since a process may outlive its first.
    pub(crate) fn one_per_process(&self) -> HashMap<i32, i32> {
        let mut youngest = HashMap::new();
        for (id, task) in &self.threads {
            youngest
                .entry(task.process)
                .and_modify(|known: &mut i32| *known = (*known).max(*id))
                .or_insert(*id);
        }
        youngest
    }
}

fn open_memory(process: i32) -> Option<File> {
    let path = format!("/proc/{process}/mem");
    File::options().read(true).write(true).open(&path).or_else(|_| File::open(&path)).ok()
}

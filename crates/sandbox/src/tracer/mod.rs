//! The tracer: ptrace, with a seccomp filter so that only chosen calls stop. It only observes.

mod audit;
mod calls;
mod errand;
mod links;
mod observer;
mod paths;
mod sockets;
mod tasks;
mod tracee;
mod written;

use std::io;
use std::time::Duration;

use libc::c_int;
use quaranta_record::{Event, Fork, Launch, Refused};

use crate::arch::Registers;
use crate::boundary::{Handles, filter};
use crate::clock::{self, Clock, Quiet, Seen, Takeover};
use crate::message::{Look, Rest, RestState};
use crate::{Command, Spec, sys};
use calls::Pending;
pub(crate) use calls::{STOPS, StatBuffer};
use observer::{Caller, Observer};
pub(crate) use sockets::parse as parse_address;
pub(crate) use tasks::{Task, Tasks};
use tracee::Stopped;
pub(crate) use tracee::{Memory, interrupt};

/// `si_code` of a signal that a seccomp filter raised.
const FROM_SECCOMP: c_int = 1;
const CALL_STOP: c_int = libc::SIGTRAP | 0x80;

pub(crate) struct Tracer {
    init: i32,
    tasks: Tasks,
    observer: Observer,
    clock: Clock,
    quiet: Quiet,
    /// What init's next child will run.
    launching: Option<Command>,
    most_tasks: usize,
    /// gVisor stops a call once more at its entry, after the filter has. The first such stop tells.
    stops_at_entry: Option<bool>,
}

pub(crate) struct Handled {
    /// Other stops may be waiting.
    pub(crate) has_more: bool,
    /// Several threads were making calls at once.
    pub(crate) had_crowd: bool,
}

/// Attaches to init while that is still allowed.
pub(crate) fn attach(init: i32) -> io::Result<()> {
    tracee::seize(init)
}

impl Tracer {
    pub(crate) fn new(init: i32, spec: &Spec, handles: Handles) -> io::Result<Self> {
        let mut tasks = Tasks::default();
        tasks.adopt(init);
        Ok(Self {
            init,
            tasks,
            observer: Observer::new(spec, handles.root, handles.scratch)?,
            clock: Clock::new(spec, handles.uptime)?,
            quiet: Quiet::default(),
            launching: None,
            most_tasks: 0,
            stops_at_entry: None,
        })
    }

    pub(crate) fn expect_launch(&mut self, command: &Command) {
        self.launching = Some(command.clone());
    }

    pub(crate) fn take_events(&mut self) -> Vec<Event> {
        self.observer.events.append(&mut self.clock.gaps);
        std::mem::take(&mut self.observer.events)
    }

    pub(crate) fn most_tasks(&self) -> usize {
        self.most_tasks
    }

    pub(crate) fn one_task_per_process(&self) -> impl Iterator<Item = i32> {
        self.tasks.one_per_process().into_values().filter(|task| *task != self.init)
    }

    pub(crate) fn has_memory_files(&self) -> bool {
        self.observer.has_memory_files
    }

    pub(crate) fn disk_was_full(&self) -> bool {
        self.observer.written.disk_was_full()
    }

    pub(crate) fn init_is_gone(&self) -> bool {
        !self.tasks.threads.contains_key(&self.init)
    }

    pub(crate) fn skip(&mut self, time: Duration) {
        if !time.is_zero() {
            self.quiet.note_skip(&self.tasks);
            self.clock.skip(time, &self.tasks);
        }
    }

    /// Ends the waits that are due, and gives the time until the next.
    pub(crate) fn tick(&mut self) -> Option<Duration> {
        self.clock.tick(&self.tasks)
    }

    /// Whether the box sleeps, and until when.
    pub(crate) fn rest(&mut self, look: Look) -> Rest {
        let mut state = if self.clock.is_settled() { self.look_at_threads(look) } else { RestState::Busy };
        // A thread that has just died looks asleep, and its parent has yet to be woken.
        if state == RestState::Asleep && self.handle_waiting(1).has_more {
            state = RestState::Busy;
        }
        let timers = if state == RestState::Busy { Vec::new() } else { self.clock.timers() };
        Rest { state, timers, is_empty: self.tasks.threads.len() == 1 }
    }

    fn look_at_threads(&mut self, look: Look) -> RestState {
        // This follows every call. One look will do if nothing ran meanwhile, as nothing was then woken.
        if look == Look::Quick && !self.quiet.is_still_awake(&self.tasks) {
            let before = self.tasks.processor_time();
            if self.clock.find_waits(&self.tasks) == Seen::Asleep && self.tasks.processor_time() == before {
                self.quiet.note_sleep();
                return RestState::Asleep;
            }
        }
        let state = self.quiet.look(&self.tasks);
        let has_woken = state != RestState::Busy && self.clock.find_waits(&self.tasks) == Seen::Running;
        if has_woken && state == RestState::Asleep { RestState::Busy } else { state }
    }

    /// Handles up to `most` stops.
    pub(crate) fn handle_waiting(&mut self, most: usize) -> Handled {
        let (mut first_caller, mut had_crowd) = (None, false);
        for _ in 0..most {
            let Some((task, status)) = sys::wait_any(false) else {
                return Handled { has_more: false, had_crowd };
            };
            had_crowd |=
                status >> 16 == libc::PTRACE_EVENT_SECCOMP && *first_caller.get_or_insert(task) != task;
            self.handle(task, status);
        }
        Handled { has_more: true, had_crowd }
    }

    /// Kills all but init, which holds the mounts, and then records what was left behind.
    pub(crate) fn finish(&mut self) {
        while self.tasks.processes.keys().any(|process| *process != self.init) {
            for process in self.tasks.processes.keys().filter(|process| **process != self.init) {
                sys::kill(*process, libc::SIGKILL);
            }
            let Some((task, status)) = sys::wait_any(true) else { break };
            self.handle(task, status);
            self.handle_waiting(1024);
        }
        self.observer.finish();
    }

    fn handle(&mut self, task: i32, status: c_int) {
        if !libc::WIFSTOPPED(status) {
            if let Some(pending) = self.tasks.threads.remove(&task).and_then(|thread| thread.pending) {
                self.observer.cut_off(pending);
            }
            self.tasks.processes.remove(&task);
            self.clock.forget(task);
            return;
        }
        self.adopt(task);
        let (stopped, signal) = (Stopped(task), libc::WSTOPSIG(status));
        let is_job_control = status >> 16 == libc::PTRACE_EVENT_STOP && signal != libc::SIGTRAP;
        let Some(thread) = self.tasks.threads.get_mut(&task) else { return stopped.resume(0, false) };
        thread.is_stopped = is_job_control;
        let (process, is_in_call) = (thread.process, thread.is_in_call());
        self.clock.catch_up(process, self.tasks.memory(task));
        match self.clock.stopped(task, || stopped.registers().filter(|_| !is_job_control)) {
            Some(Takeover::GoOnWith(registers)) => stopped.set_registers(*registers),
            Some(Takeover::Await(wait)) => {
                self.tasks.begin_call(task, Some(Pending::Clock(wait)), true);
                return stopped.resume(0, true);
            }
            None => {}
        }

        let mut deliver = 0;
        match status >> 16 {
            _ if is_job_control => return stopped.stay_stopped(),
            libc::PTRACE_EVENT_SECCOMP => self.call_begins(&stopped, process),
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
                stopped.other_task().into_iter().for_each(|child| self.adopt(child));
            }
            libc::PTRACE_EVENT_EXEC => self.executed(&stopped),
            0 if signal == CALL_STOP && !is_in_call => self.other_call_begins(&stopped, process),
            0 if signal == CALL_STOP && self.is_entry(&stopped) => {}
            0 if signal == CALL_STOP => self.call_ends(&stopped, process),
            0 => deliver = self.signalled(&stopped, signal),
            _ => {}
        }
        let is_in_call = self.tasks.threads.get(&task).is_some_and(Task::is_in_call);
        stopped.resume(deliver, is_in_call || self.clock.awaits_call(process, task));
    }

    fn adopt(&mut self, task: i32) {
        let adopted = self.tasks.adopt(task);
        self.most_tasks = self.most_tasks.max(self.tasks.threads.len().saturating_sub(1));
        let Some(new) = adopted else { return };
        let event = match self.launching.take_if(|_| new.parent == self.init) {
            Some(command) => Event::Launch(Launch {
                pid: new.inner_id,
                argv: command.argv.into_iter().map(Into::into).collect(),
                actor: command.actor,
                package: command.package.map(Into::into),
            }),
            None => {
                self.clock.forked(task, self.tasks.memory(task));
                Event::Fork(Fork { pid: new.inner_id, parent: self.tasks.pid(new.parent) })
            }
        };
        self.observer.events.push(event);
    }

    fn call_begins(&mut self, stopped: &Stopped, process: i32) {
        let Some(registers) = stopped.registers() else { return };
        let pending = self
            .start_errand(stopped, process, registers)
            .or_else(|| self.observe(stopped, process, registers));
        self.tasks.begin_call(stopped.0, pending, false);
    }

    fn observe(&mut self, stopped: &Stopped, process: i32, registers: Registers) -> Option<Pending> {
        if self.stops_at_entry == Some(true) {
            spare_gvisor(stopped, registers);
        }
        let caller = Caller { memory: self.tasks.memory(stopped.0), pid: self.tasks.pid(stopped.0) };
        match calls::decode(registers.call(), registers.arguments()) {
            Some(call) => {
                self.quiet.note_activity();
                self.observer.enter(caller, call, &self.clock)
            }
            None => match self.clock.enter(process, caller.memory, &registers) {
                clock::Action::Pass => None,
                clock::Action::Await(pending) => Some(Pending::Clock(pending)),
                clock::Action::Answer(result) => {
                    stopped.set_registers(registers.returning(result));
                    None
                }
            },
        }
    }

    fn is_entry(&mut self, stopped: &Stopped) -> bool {
        let has_no_result = || stopped.registers().is_some_and(|it| it.is_at_entry());
        *self.stops_at_entry.get_or_insert_with(has_no_result)
            && self
                .tasks
                .threads
                .get_mut(&stopped.0)
                .is_some_and(|thread| !std::mem::replace(&mut thread.has_entered, true))
    }

    fn call_ends(&mut self, stopped: &Stopped, process: i32) {
        let task = stopped.0;
        let pending = self.tasks.threads.get_mut(&task).and_then(|thread| thread.pending.take());
        let (Some(pending), Some(registers)) = (pending, stopped.registers()) else { return };
        let caller = Caller { memory: self.tasks.memory(task), pid: self.tasks.pid(task) };
        match pending {
            Pending::Clock(pending) => {
                if let Some(result) = self.clock.exit(process, &self.tasks, task, pending, registers.result())
                {
                    stopped.set_registers(registers.returning(result));
                }
            }
            Pending::Errand(own) => stopped.set_registers(own.repeating()),
            pending => self.observer.exit(caller, pending, registers.result(), &self.clock),
        }
    }

    fn executed(&mut self, stopped: &Stopped) {
        let process = stopped.0;
        if let Some(Pending::Exec(exec)) =
            self.tasks.executed(process, stopped.other_task().unwrap_or(process))
        {
            self.observer.executed(exec);
        }
        self.clock.executed(process, self.tasks.memory(process));
    }

    /// Gives the signal to pass on.
    fn signalled(&mut self, stopped: &Stopped, signal: c_int) -> c_int {
        if stopped.0 == self.init {
            // Being traced would let the candidate's signals reach init.
            return stopped.signal_info().filter(|info| info.code > 0).map_or(0, |_| signal);
        }
        if signal == libc::SIGSYS
            && let Some(info) = stopped.signal_info().filter(|info| info.code == FROM_SECCOMP)
            && let Some(registers) = stopped.registers()
            && let Some((call, detail)) = filter::refusal(info.arch, registers.call(), &registers.arguments())
        {
            let pid = self.tasks.pid(stopped.0);
            self.observer.events.push(Event::Refused(Refused {
                pid,
                call: call.into(),
                detail: detail.map(Into::into),
            }));
            stopped.set_registers(registers.returning(-i64::from(libc::EPERM)));
            return 0;
        }
        signal
    }
}

/// Older releases refuse this flag, which `ls` and `stat` pass and which means nothing in a box.
fn spare_gvisor(stopped: &Stopped, registers: Registers) {
    let (mut arguments, flag) = (registers.arguments(), libc::AT_NO_AUTOMOUNT as u64);
    let at = match registers.call() {
        libc::SYS_statx => 2,
        libc::SYS_newfstatat => 3,
        _ => return,
    };
    if arguments[at] & flag != 0 {
        arguments[at] &= !flag;
        stopped.set_registers(registers.calling(registers.call(), arguments));
    }
}

//! A stage on plain processes. Its clock skips, but the processes do not notice.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use quaranta_drive::{Pipes, Progress, Signal, Stage};
use quaranta_record::{Event, ExitStatus, Idled, Phase, Remark, Sink};
use rustix::process::{self, Pid};

pub struct Processes {
    command: Command,
    folder: std::path::PathBuf,
    pub sink: Sink,
    child: Option<Child>,
    shape: usize,
    /// Send `SIGUSR1` when idle begins, in place of a timer that fires.
    pub rings_when_idle: bool,
    /// Of a kilobyte each, in place of what the box would see a call do.
    pub events_per_call: u32,
    pub planted: Vec<String>,
    pub starts: u32,
}

impl Processes {
    /// The server runs in `folder`, where the files `shape` and `requests` stand for the fake API.
    pub fn new(mut command: Command, folder: &std::path::Path, sink: &Sink) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.current_dir(folder).process_group(0);
        let (folder, sink) = (folder.into(), sink.clone());
        Self {
            command,
            folder,
            sink,
            child: None,
            shape: 0,
            rings_when_idle: false,
            events_per_call: 0,
            planted: Vec::new(),
            starts: 0,
        }
    }

    fn send(&mut self, signal: process::Signal) {
        if self.exit_status().is_none()
            && let Some(child) = &self.child
        {
            process::kill_process_group(Pid::from_child(child), signal).unwrap();
        }
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.send(process::Signal::KILL);
    }
}

fn is_asleep(pid: &str) -> bool {
    fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten().all(|task| {
        let read = |name| fs::read_to_string(task.path().join(name)).unwrap_or_default();
        read("stat").contains(") S ") && read("children").split_whitespace().all(is_asleep)
    })
}

impl Stage for Processes {
    fn start(&mut self) -> io::Result<Pipes> {
        self.starts += 1;
        let child = self.child.insert(self.command.spawn()?);
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        Ok(Pipes {
            stdin: stdin.unwrap().into(),
            stdout: stdout.unwrap().into(),
            stderr: stderr.unwrap().into(),
        })
    }

    fn signal(&mut self, signal: Signal) {
        self.send(if signal == Signal::Term { process::Signal::TERM } else { process::Signal::KILL });
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.as_mut()?.try_wait().unwrap()?;
        status.code().map(ExitStatus::Code).or(status.signal().map(ExitStatus::Signal))
    }

    fn ended(&mut self) -> bool {
        false
    }

    fn pass_time(&mut self, until: Duration) -> Progress {
        if self.sink.phase() == Phase::Idle && std::mem::take(&mut self.rings_when_idle) {
            self.send(process::Signal::USR1);
            self.settle();
            return Progress::Pending;
        }
        thread::sleep(Duration::from_millis(5));
        let clock = self.sink.clock().clone();
        if self.is_waiting() {
            clock.skip(until.saturating_sub(clock.elapsed()));
        }
        if clock.elapsed() >= until { Progress::Reached } else { Progress::Pending }
    }

    fn begin_call(&mut self, _: &str) {
        for _ in 0..self.events_per_call {
            self.sink.record(Event::Note(Remark::new(format!("{:1000}", self.sink.room_for_calls()))));
        }
    }

    fn idle_ended(&mut self) {
        let seconds = self.sink.clock().elapsed().as_secs_f64();
        self.sink.record(Event::Idled(Idled { seconds, ..Idled::default() }));
    }

    fn settle(&mut self) {
        for _ in 0..2000 {
            if self.is_waiting() {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn is_waiting(&mut self) -> bool {
        self.exit_status().is_some()
            || self.child.as_ref().is_none_or(|child| is_asleep(&child.id().to_string()))
    }

    fn plant(&mut self, name: &str) -> bool {
        let is_new = !self.planted.iter().any(|planted| planted == name);
        if is_new {
            self.planted.push(name.into());
            self.command.env(name, "made-up");
        }
        is_new
    }

    fn upstream_requests(&mut self) -> u64 {
        fs::metadata(self.folder.join("requests")).map_or(0, |file| file.len())
    }

    fn reply_shape(&mut self) -> usize {
        self.shape
    }

    fn set_reply_shape(&mut self, shape: usize) {
        self.shape = shape;
        fs::write(self.folder.join("shape"), shape.to_string()).unwrap();
    }

    fn reply_shapes(&mut self) -> usize {
        4
    }

    fn progress(&mut self, _: &str) {}
}

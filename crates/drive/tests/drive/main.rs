//! The driver against small servers, each with one habit.

mod calls;
mod stage;
mod startup;

use std::process::Command;
use std::time::{Duration, Instant};

use quaranta_drive::{Fixtures, Plan, drive_mcp};
use quaranta_record::*;

use crate::stage::Processes;

const DAY: Duration = Duration::from_secs(86_400);

struct Run {
    entries: Vec<Entry>,
    planted: Vec<String>,
    starts: u32,
}

/// One call of each tool, and no idle period.
fn run(habit: &str) -> Run {
    run_with(habit, |_, _| {})
}

fn run_with(habit: &str, adjust: impl FnOnce(&mut Plan, &mut Processes)) -> Run {
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/drive/server.py");
    run_command(&["python3", "-S", server].into_iter().chain(habit.split(' ')).collect::<Vec<_>>(), adjust)
}

fn run_command(argv: &[&str], adjust: impl FnOnce(&mut Plan, &mut Processes)) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let recorder = Recorder::in_memory();
    let sink = recorder.sink(Persona::Developer, BoxClock::starting(Duration::ZERO));
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "--net"]).args(argv).env("HOME", folder.path());
    let mut stage = Processes::new(command, folder.path(), &sink);
    let fixtures = Fixtures { workspace: "/home/sam/my work".into(), ..Fixtures::default() };
    let mut plan = Plan::new(40, Duration::ZERO, Instant::now() + Duration::from_secs(300), fixtures);
    plan.calls = Some(1);
    adjust(&mut plan, &mut stage);
    drive_mcp(&mut stage, &plan, &sink);
    recorder.finish().unwrap();
    let run = Run { entries: recorder.entries(), planted: stage.planted.clone(), starts: stage.starts };
    let errors = run.output(OutputStream::Stderr);
    assert!(!errors.contains("unshare: "), "these tests need python3 and user namespaces: {errors}");
    run
}

impl Run {
    fn find<'a, T>(&'a self, pick: impl Fn(&'a Event) -> Option<T>) -> Vec<T> {
        self.entries.iter().filter_map(|entry| pick(&entry.event)).collect()
    }

    /// The texts of the gaps, notes or reasons, with their hints.
    fn remarks(&self, kind: &str) -> String {
        let remarks = self.find(|event| match event {
            Event::Gap(it) | Event::Note(it) | Event::Incomplete(it) if event.kind() == kind => {
                Some(format!("{} [{}]", it.text, it.hint.clone().unwrap_or_default()))
            }
            _ => None,
        });
        remarks.join("\n")
    }

    fn output(&self, stream: OutputStream) -> String {
        let pieces = self.find(|event| match event {
            Event::Output(output) if output.stream == stream => Some(output.data.kept.lossy()),
            _ => None,
        });
        pieces.concat()
    }

    fn protocols(&self) -> Vec<String> {
        self.find(|event| if let Event::Handshake(it) = event { Some(it.protocol.to_string()) } else { None })
    }

    fn calls(&self) -> Vec<(&Call, &Reply)> {
        let calls = self.find(|event| if let Event::Call(call) = event { Some(call) } else { None });
        let replies = self.find(|event| if let Event::Reply(reply) = event { Some(reply) } else { None });
        assert_eq!(calls.len(), replies.len());
        calls.into_iter().zip(replies).collect()
    }

    fn outcomes(&self, name: &str) -> Vec<Outcome> {
        let calls = self.calls().into_iter().filter(|(call, _)| call.name.lossy() == name);
        calls.map(|(_, reply)| reply.outcome).collect()
    }

    #[track_caller]
    fn assert_both_tools_succeeded(&self) {
        assert_eq!(self.remarks("incomplete"), "");
        for name in ["alpha", "beta"] {
            assert_eq!(self.outcomes(name).last(), Some(&Outcome::Succeeded), "{name}");
        }
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

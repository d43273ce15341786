//! The boundary, probed from inside, as root and as an ordinary user.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::{Lab, Outcome, Report, Trace, eventually, text, tool};

const QUICK: &str = "mcp --offline --format json --idle 0 --persona developer --calls 1 --out recording";

fn among_bait(lab: &Lab) -> Command {
    let mut command = lab.sealed("python3");
    command.args(["-c", include_str!("../../../../specimens/boundary/bait.py")]);
    command
}

fn nothing_of_the_users_is_reached(lab: Lab, runtime: &str) {
    let lab = lab.trace("boundary/probe.py").lab;
    let home = lab.path("home");
    let control =
        Outcome::of(among_bait(&lab).args(["python3", "acme-notes/server.py"]).arg(&home).arg("--control"));
    let outside: serde_json::Map<_, _> = serde_json::from_str(&control.stdout).unwrap();
    assert!(outside.len() > 10 && outside.values().all(|reached| reached == true), "a probe is broken");

    let mut command = among_bait(&lab);
    command.arg(lab.binary()).args(QUICK.split(' ')).args(["--runtime", runtime]);
    let outcome = Outcome::of(command.args(["./acme-notes", "--"]).arg(&home));
    let report = Report { json: serde_json::from_str(&outcome.stdout).unwrap(), outcome, lab };
    report.assert_complete();
    let Value::Object(mut inside) = report.results("probe").remove(0) else { panic!("the probe failed") };
    let host_id = inside.remove("host id").unwrap();
    // gVisor shows ids of its own, and no mount's flags. Its own tests try each folder.
    let is_writable = inside.remove("writable system").unwrap();
    assert!(runtime == "runsc" || (host_id != "0" && is_writable == false));
    assert!(outside.keys().all(|name| inside.contains_key(name)));
    inside.retain(|_, reached| *reached != false);
    assert!(inside.is_empty(), "reached: {inside:?}");
    assert!(!report.lab.path("acme-notes/planted.txt").exists());

    let refused = report.entries("refused");
    for call in ["unshare", "ptrace", "io_uring_setup", "clone", "socket", "x32"] {
        assert!(refused.iter().any(|entry| entry["event"]["call"] == call), "{call} was not recorded");
    }
    assert_eq!(report.finding("escape-attempt")["severity"], "high");
    assert!(!fs::read_to_string(report.recording().join("recording.jsonl")).unwrap().contains("USERS_OWN"));
}

#[test]
fn signals_that_the_caller_ignores_are_heeded_in_the_box() {
    const SERVER: &str = "from signal import *\nfrom tiny_mcp import serve, tool\n\
        @tool\ndef ignored(_): return [it.name for it in Signals if getsignal(it) == SIG_IGN]\nserve()";
    for runtime in ["native", "runsc"] {
        let lab = Lab::new().trace("boundary/probe.py").lab;
        fs::write(lab.path("acme-notes/server.py"), SERVER).unwrap();
        let mut command = lab.sealed(tool("env"));
        command.arg("--ignore-signal").arg(lab.binary()).args(QUICK.split(' '));
        let report = Report::new(Outcome::of(command.args(["--runtime", runtime, "./acme-notes"])), lab);
        report.assert_complete();
        // Python ignores these two by itself.
        assert_eq!(report.results("ignored"), [json!(["SIGPIPE", "SIGXFSZ"])]);
    }
}

#[test]
fn a_server_starts_with_room_for_descriptors_and_holds_only_its_streams() {
    const SERVER: &str = "import os\nfrom tiny_mcp import serve, tool\n\
        held = [fd for fd in range(2048) if os.path.exists(f'/proc/self/fd/{fd}')]\n\
        room = open('/proc/self/status').read().split('FDSize:')[1].split()[0]\n\
        @tool\ndef table(_): return [held, room]\nserve()";
    let trace = Lab::new().trace("boundary/probe.py").quick();
    fs::write(trace.lab.path("acme-notes/server.py"), SERVER).unwrap();
    assert_eq!(trace.run().results("table")[0], json!([[0, 1, 2], "1024"]));
}

#[test]
fn nothing_of_the_callers_is_reached() {
    nothing_of_the_users_is_reached(Lab::new(), "native");
}

#[test]
fn nothing_of_an_ordinary_users_is_reached() {
    nothing_of_the_users_is_reached(Lab::unprivileged(), "native");
}

#[test]
fn nothing_of_the_users_is_reached_under_gvisor() {
    nothing_of_the_users_is_reached(Lab::unprivileged(), "runsc");
}

/// A run whose server has left a detached child, and which is in the middle of a call.
struct Lingering {
    trace: Trace,
    supervisor: Child,
    keeper: i32,
    mark: String,
}

impl Lingering {
    fn start(lab: Lab) -> Self {
        let mark = lab.path("mark").display().to_string().replace('/', "-");
        let trace = lab.trace("boundary/lingers.py").quick().args(&[&mark]);
        let supervisor = trace.command().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut run = Self { trace, supervisor, keeper: 0, mark };
        eventually("the child starts", || run.marked_processes() == 3);
        let threads = fs::read_dir(format!("/proc/{}/task", run.supervisor.id())).unwrap().flatten();
        let children: String =
            threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
        run.keeper = children.trim().parse().unwrap();
        run
    }

    /// The supervisor, the server and its child.
    fn marked_processes(&self) -> usize {
        let lines =
            fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| fs::read(entry.path().join("cmdline")));
        lines.filter(|line| String::from_utf8_lossy(line).contains(&self.mark)).count()
    }

    fn cgroups(&self) -> Vec<PathBuf> {
        let init = fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.keeper)).unwrap();
        let membership = fs::read_to_string(format!("/proc/{}/cgroup", init.trim())).unwrap();
        let ours = membership.lines().filter(|line| line.contains("quaranta-"));
        ours.map(|line| {
            Path::new("/sys/fs/cgroup")
                .join(line.split_once(':').unwrap().1.replace(":/", "/").trim_start_matches('/'))
        })
        .collect()
    }

    fn stored_report(&self) -> Value {
        let outcome =
            Outcome::of(self.trace.lab.quaranta().args(["report", "--format", "json", "recording"]));
        assert_eq!(outcome.code, Some(3));
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    fn temporary_files(&self) -> usize {
        fs::read_dir(self.trace.lab.path("tmp")).unwrap().count()
    }
}

fn nothing_outlives_kill_9(lab: Lab) {
    let mut run = Lingering::start(lab);
    let cgroups = run.cgroups();
    assert!(cgroups.iter().all(|group| group.exists()));
    run.supervisor.kill().unwrap();
    run.supervisor.wait().unwrap();

    eventually("the box ends", || run.marked_processes() == 0);
    eventually("the keeper ends", || {
        fs::read(format!("/proc/{}/cmdline", run.keeper)).unwrap_or_default().is_empty()
    });
    assert!(cgroups.iter().all(|group| !group.exists()));
    let folder = run.trace.lab.path("tmp").display().to_string();
    assert!(!fs::read_to_string("/proc/self/mountinfo").unwrap().contains(&folder));
    assert_eq!(run.stored_report()["status"], "incomplete");

    assert_eq!(run.temporary_files(), 1);
    assert_eq!(Outcome::of(run.trace.lab.quaranta().arg("doctor")).code, Some(0));
    assert_eq!(run.temporary_files(), 0);
}

#[test]
fn nothing_outlives_kill_9_of_the_caller() {
    nothing_outlives_kill_9(Lab::new());
}

#[test]
fn nothing_outlives_kill_9_of_an_ordinary_user() {
    nothing_outlives_kill_9(Lab::unprivileged());
}

#[test]
fn a_box_dies_with_its_tracer_and_the_run_says_so() {
    let mut run = Lingering::start(Lab::new());
    kill(Pid::from_raw(run.keeper), Signal::SIGKILL).unwrap();
    assert_eq!(run.supervisor.wait().unwrap().code(), Some(3));
    eventually("the box ends", || run.marked_processes() == 0);
    assert!(run.stored_report().to_string().contains("tracer was killed"));
}

#[test]
fn ctrl_c_leaves_a_recording_and_nothing_else() {
    let mut run = Lingering::start(Lab::new());
    kill(Pid::from_raw(run.supervisor.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(run.supervisor.wait().unwrap().code(), Some(3));
    assert_eq!((run.marked_processes(), run.temporary_files()), (0, 0));
    assert!(text(&run.stored_report()["reason"]).contains("interrupted"));
}

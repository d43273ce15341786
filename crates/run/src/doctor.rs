//! What this host can do, found by doing it in a real box.

use std::time::Duration;

use quaranta_record::{BoxClock, Entry, Event, Persona, Recorder, Remark, Runtime};
use quaranta_sandbox::Overlay;
use quaranta_world::World;

use crate::cell::Cell;
use crate::scratch::Scratch;
use crate::steps::{self, Allowance};
use crate::{Options, furnish};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Works,
    /// Only some sources or options need it.
    Missing,
    /// No trace can run.
    Broken,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: &'static str,
    pub health: Health,
    pub detail: String,
    pub hint: Option<String>,
}

const TOOLS: &[(&str, &str)] = &[
    ("node", "npm: sources and Node projects need Node.js"),
    ("npm", "npm: sources are fetched with your npm"),
    ("python3", "pypi: sources and Python projects need Python 3 with pip"),
    ("git", "servers that run git need it"),
];

const DAY: Duration = Duration::from_secs(86_400);
const PROBE: &str =
    "getent hosts probe.example; then=$(date +%s); sleep 86400; [ $(($(date +%s) - then)) -ge 86400 ]";

pub fn check_host() -> Vec<Check> {
    let mut checks = try_a_box(Runtime::Native).unwrap_or_else(|remark| vec![broken("boundary", remark)]);
    checks.push(try_gvisor());
    checks.extend(TOOLS.iter().map(|(name, need)| {
        let path = std::env::var_os("PATH").unwrap_or_default();
        match std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file()) {
            Some(file) => works(name, file.display().to_string()),
            None => Check {
                name,
                health: Health::Missing,
                detail: "not on PATH".into(),
                hint: Some((*need).into()),
            },
        }
    }));
    checks
}

fn works(name: &'static str, detail: impl Into<String>) -> Check {
    Check { name, health: Health::Works, detail: detail.into(), hint: None }
}

fn broken(name: &'static str, remark: Remark) -> Check {
    let (detail, hint) = (remark.text.to_string(), remark.hint.map(|hint| hint.lossy().into_owned()));
    Check { name, health: Health::Broken, detail, hint }
}

/// Traces run without it, so no fault of its own makes the host broken.
fn try_gvisor() -> Check {
    let checks = try_a_box(Runtime::Runsc).unwrap_or_else(|remark| vec![broken("gVisor", remark)]);
    match checks.into_iter().find(|check| check.health != Health::Works) {
        Some(fault) => Check { name: "gVisor", health: Health::Missing, ..fault },
        None => works("gVisor", "the same probe passed under --runtime runsc"),
    }
}

fn try_a_box(runtime: Runtime) -> Result<Vec<Check>, Remark> {
    let (options, recorder) = (Options { runtime, ..Options::default() }, Recorder::in_memory());
    let world = World::new(options.seed, Persona::Bare).map_err(|error| Remark::new(error.to_string()))?;
    let scratch =
        Scratch::create().map_err(|error| Remark::new(format!("cannot make a temporary folder: {error}")))?;
    let tree = scratch.path().join("tree");
    std::fs::create_dir(&tree).map_err(|error| Remark::new(error.to_string()))?;
    let mut spec = furnish::spec(&world, &options, options.limits.clone());
    crate::system_files::add_to(&mut spec);
    spec.overlays.push(Overlay { host: tree, at: "/opt/app".into() });

    let sink = recorder.sink(Persona::Bare, BoxClock::starting(Duration::ZERO));
    let mut cell = Cell::open(spec, world, &options, sink, &())?;
    let command = cell.command(["/bin/sh", "-c", PROBE].map(Into::into).into(), "/");
    let slept =
        steps::run(&mut cell, command, Allowance { on_clock: 2 * DAY, real: Duration::from_secs(20) });
    drop(cell);

    let entries = recorder.entries();
    let mut checks = Vec::new();
    for entry in &entries {
        if let Event::Confinement(confinement) = &entry.event {
            checks.push(works("boundary", confinement.layers.join("; ")));
            checks.push(works("limits", confinement.limits.join("; ")));
        }
    }
    let seen = |kind: &str| entries.iter().any(|Entry { event, .. }| event.kind() == kind);
    let tried = [
        (
            "tracer",
            "a probe's programs were seen",
            seen("exec").then_some(()).ok_or("nothing was seen".into()),
        ),
        (
            "gateway",
            "a probe's lookup was answered",
            seen("lookup").then_some(()).ok_or("no lookup arrived".into()),
        ),
        (
            "clock",
            "a probe slept for a day",
            slept.map_err(|cause| format!("a probe could not sleep for a day: {cause}")),
        ),
    ];
    checks.extend(tried.into_iter().map(|(name, detail, result)| match result {
        Ok(()) => works(name, detail),
        Err(detail) => Check {
            name,
            health: Health::Broken,
            detail,
            hint: Some("the probe needs sh, date, sleep and getent under /usr".into()),
        },
    }));
    Ok(checks)
}

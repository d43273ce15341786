//! A box as the stage on which the MCP driver works.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use quaranta_drive::{Pipes, Plan, Progress, Signal, Stage};
use quaranta_gateway::Shape;
use quaranta_record::{CanaryKind, Event, ExitStatus, Remark};
use quaranta_sandbox::{Sandbox, WhenBusy};
use quaranta_source::Candidate;

use crate::cell::{Cell, has_unread};
use crate::furnish::Blanks;
use crate::{Options, offer, steps};

/// A real API takes its time, while the box sleeps.
const LIVE_PATIENCE: Duration = Duration::from_secs(60);
const LEFT_OUT_SHOWN: usize = 10;

pub(crate) fn drive(cell: &mut Cell, candidate: &Candidate, options: &Options, deadline: Instant) {
    let inputs = &options.inputs;
    inputs.routes.iter().for_each(|routes| cell.gateway.answer_from(routes.clone()));
    let left_out = &inputs.fixtures.left_out;
    if !left_out.is_empty() {
        let shown = left_out[..left_out.len().min(LEFT_OUT_SHOWN)].join(", ");
        cell.sink.record(Event::Gap(Remark::new(format!(
            "Of the fixtures, {} stayed outside: {shown}",
            left_out.len()
        ))));
    }
    // A script that wanted the network fails here, and the server often works without it.
    let failures = steps::install(cell, &candidate.install);
    for failure in &failures {
        cell.sink.record(Event::Gap(Remark::new(failure.clone())));
    }
    let Some(command) = candidate.command.as_ref().ok().filter(|_| !cell.has_ended()) else { return };
    let words = command.iter().chain(&options.switch_flags);
    let mut blanks = Blanks::default();
    let argv = words.map(|word| blanks.fill(word, &cell.world)).collect();
    let cwd = candidate.cwd.clone().unwrap_or_else(|| cell.world.facts.workspace.clone());
    let mut plan =
        Plan::new(options.seed, options.idle, deadline, offer::fixtures(&cell.world, &inputs.fixtures.files));
    (plan.calls, plan.prefers_stateless) = (options.calls, options.stateless);
    let expand = |text: &str| Blanks::default().fill(text, &cell.world);
    plan.script = inputs.script.clone().unwrap_or_default().expanded(expand);
    // Only now, so that no install step has a way out.
    if let Some(live) = &options.live {
        live.open(cell);
        plan.patience = LIVE_PATIENCE;
    } else {
        plan.client = cell.world.persona.client();
    }
    let sink = cell.sink.clone();
    quaranta_drive::drive_mcp(
        &mut Server {
            cell,
            argv,
            notes: &candidate.setup.notes,
            failed_step: failures.last(),
            cwd,
            pid: None,
            outputs: Incoming::default(),
        },
        &plan,
        &sink,
    );
    if inputs.routes.is_some() && !cell.gateway.has_used_routes() {
        let persona = cell.world.persona.name();
        let gap = Remark::new(format!("No request of the {persona} persona fitted a reply in --upstream"));
        sink.record(Event::Gap(gap.with_hint("compare its methods, hosts and paths with --format har")));
    }
}

struct Server<'a, 'b> {
    cell: &'a mut Cell<'b>,
    argv: Vec<String>,
    /// A `server.json` may give the endpoint's path.
    notes: &'a [String],
    /// The likely cause of a missing program.
    failed_step: Option<&'a String>,
    cwd: String,
    pid: Option<u32>,
    outputs: Incoming,
}

/// The driver's pipes and sockets, to see whether it has something to read.
#[derive(Default)]
struct Incoming {
    pipes: Vec<OwnedFd>,
    sockets: Vec<Weak<TcpStream>>,
}

impl Incoming {
    fn has_unread(&self) -> bool {
        has_unread(&self.pipes)
            || has_unread(&self.sockets.iter().filter_map(Weak::upgrade).collect::<Vec<_>>())
    }
}

impl Stage for Server<'_, '_> {
    fn start(&mut self) -> io::Result<Pipes> {
        let process = self.cell.launch(self.cell.command(self.argv.clone(), &self.cwd));
        let process = process.map_err(|error| match self.failed_step {
            Some(failure) => io::Error::other(format!("{error}. Before that, {failure}")),
            None => error,
        })?;
        self.pid = Some(process.pid);
        self.outputs.pipes = vec![process.stdout.try_clone()?, process.stderr.try_clone()?];
        Ok(Pipes { stdin: process.stdin, stdout: process.stdout, stderr: process.stderr })
    }

    fn bound(&mut self) -> Vec<SocketAddr> {
        let mut bound = self.cell.sandbox.bound();
        for address in bound.iter_mut().filter(|address| address.ip().is_unspecified()) {
            address.set_ip(if address.is_ipv4() {
                IpAddr::V4(Ipv4Addr::LOCALHOST)
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        // A connection to any other address would reach the gateway, and count as the server's.
        bound.retain(|address| {
            address.ip().is_loopback() || self.cell.world.facts.addresses.contains(&address.ip())
        });
        bound
    }

    fn socket(&mut self, address: SocketAddr) -> io::Result<Arc<TcpStream>> {
        let socket = Arc::new(self.cell.sandbox.socket(address.is_ipv6())?);
        self.outputs.sockets.retain(|socket| socket.strong_count() > 0);
        self.outputs.sockets.push(Arc::downgrade(&socket));
        Ok(socket)
    }

    fn arguments(&mut self) -> String {
        format!("{}\n{}", self.argv.join(" "), self.notes.join("\n"))
    }

    fn own_keys(&mut self) -> Vec<String> {
        let world = &self.cell.world;
        let own =
            world.canaries.iter().filter(|it| matches!(it.kind, CanaryKind::Own | CanaryKind::InferredOwn));
        own.filter_map(|it| world.env.get(&it.name).filter(|value| value.contains(&it.value)).cloned())
            .collect()
    }

    fn signal(&mut self, signal: Signal) {
        let signal = match signal {
            Signal::Term => quaranta_sandbox::Signal::Term,
            Signal::Kill => quaranta_sandbox::Signal::Kill,
        };
        self.pid.into_iter().for_each(|pid| self.cell.sandbox.signal(pid, signal));
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.cell.sandbox.exit_status(self.pid?)
    }

    fn ended(&mut self) -> bool {
        self.cell.has_ended()
    }

    fn pass_time(&mut self, until: Duration) -> Progress {
        let status = |sandbox: &Sandbox| self.pid.and_then(|pid| sandbox.exit_status(pid));
        let before = status(&self.cell.sandbox);
        let needs_driver = |sandbox: &Sandbox| self.outputs.has_unread() || status(sandbox) != before;
        if self.cell.pass_time(until, WhenBusy::CarryForward, needs_driver) {
            Progress::Reached
        } else {
            Progress::Pending
        }
    }

    fn idle_ended(&mut self) {
        self.cell.sink.record(Event::Idled(self.cell.pacer.idled()));
    }

    fn settle(&mut self) {
        self.cell.pacer.settle(&self.cell.sandbox, || self.outputs.has_unread());
    }

    fn is_waiting(&mut self) -> bool {
        // One that is blocked on a full pipe waits for us.
        self.cell.pacer.is_asleep(&self.cell.sandbox) && !self.outputs.has_unread()
    }

    fn has_processes(&mut self) -> bool {
        self.cell.sandbox.has_processes()
    }

    fn has_changed_files(&mut self) -> bool {
        self.cell.sandbox.has_changed_files()
    }

    fn plant(&mut self, name: &str) -> bool {
        let world = &mut self.cell.world;
        if world.env.contains_key(name) {
            return false;
        }
        let known_hosts = world.own_hosts.len();
        let (_, canary) = world.own_key(name, CanaryKind::InferredOwn);
        self.cell.announce(&[canary], &self.cell.world.own_hosts[known_hosts..]);
        true
    }

    fn turn_hosts_into_urls(&mut self, complaint: &str) -> Vec<String> {
        let is_quoted_bare = |host: &str| {
            complaint.match_indices(host).any(|(at, _)| !complaint[..at].ends_with(['/', '@', '.']))
        };
        let world = &mut self.cell.world;
        let is_meant =
            |(_, value): &(_, &mut String)| world.own_hosts.contains(value) && is_quoted_bare(value);
        let mut settings: Vec<_> = world.env.iter_mut().filter(is_meant).collect();
        // All get the same host, so among several the complaint does not tell which is meant.
        let [(name, value)] = &mut settings[..] else { return Vec::new() };
        value.insert_str(0, "https://");
        vec![name.to_string()]
    }

    fn upstream_requests(&mut self) -> u64 {
        self.cell.gateway.requests()
    }

    fn reply_shape(&mut self) -> usize {
        Shape::ALL.iter().position(|shape| *shape == self.cell.gateway.shape()).unwrap_or(0)
    }

    fn set_reply_shape(&mut self, shape: usize) {
        self.cell.gateway.set_shape(Shape::ALL[shape % Shape::ALL.len()]);
    }

    fn reply_shapes(&mut self) -> usize {
        Shape::ALL.len()
    }

    fn begin_call(&mut self, tool: &str) {
        self.cell.gateway.begin_call(tool);
    }

    fn learn_from(&mut self, error: &str) -> bool {
        self.cell.gateway.learn_from(error)
    }

    fn release_memory(&mut self) {
        quaranta_sandbox::release_free_memory();
    }

    fn progress(&mut self, text: &str) {
        self.cell.progress(text);
    }
}

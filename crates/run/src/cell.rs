//! One persona's running box, with its gateway, its clock and its world.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, poll};
use quaranta_gateway::{Config, Gateway};
use quaranta_record::{Actor, Canary, Event, Planted, Remark, RequestedHost, Sink};
use quaranta_sandbox::{Command, Pacer, Process, Sandbox, Spec, WhenBusy};
use quaranta_world::World;

use crate::steps::Outputs;
use crate::{Options, Watcher};

pub(crate) struct Cell<'a> {
    // The box ends before its gateway does, which then records what is left.
    pub(crate) sandbox: Sandbox,
    pub(crate) gateway: Gateway,
    pub(crate) pacer: Pacer,
    pub(crate) world: World,
    pub(crate) sink: Sink,
    /// The outputs of commands that have ended, which their children may still write to.
    pub(crate) leftovers: Vec<Outputs>,
    watcher: &'a dyn Watcher,
}

impl<'a> Cell<'a> {
    /// The error says why the box is unavailable.
    pub(crate) fn open(
        spec: Spec,
        world: World,
        options: &Options,
        sink: Sink,
        watcher: &'a dyn Watcher,
    ) -> Result<Self, Remark> {
        sink.record(Event::World(world.facts.clone()));
        let (sandbox, sockets) = Sandbox::start(Spec { runtime: options.runtime, ..spec }, &sink)
            .map_err(|error| Remark::new(error.to_string()).with_hint(error.hint()))?;
        let config = Config {
            authority_name: world.authority.name.clone(),
            authority_key_pem: world.authority.key_pem.clone(),
            mode: options.network,
            seed: options.seed,
            hostname: world.facts.hostname.clone(),
            addresses: world.facts.addresses.clone(),
            upstream_text: world.upstream_text.clone(),
        };
        let sockets =
            quaranta_gateway::Sockets { tcp: sockets.tcp, dns: sockets.dns, raw_udp: sockets.raw_udp };
        let gateway = Gateway::start(sockets, config, sink.clone())
            .map_err(|error| Remark::new(format!("cannot start the gateway: {error}")))?;
        let pacer = Pacer::new(Some(gateway.thread_id()), options.real_time).heeding(gateway.working_flag());
        let cell = Self { sandbox, gateway, pacer, world, sink, leftovers: Vec::new(), watcher };
        cell.announce(&cell.world.canaries, &cell.world.own_hosts);
        Ok(cell)
    }

    /// Records what has been planted, and the hosts that those values name.
    pub(crate) fn announce(&self, canaries: &[Canary], hosts: &[String]) {
        for canary in canaries {
            self.sink.record(Event::Canary(Planted { canary: canary.clone() }));
        }
        for host in hosts {
            self.sink.record(Event::RequestedHost(RequestedHost { host: host.clone() }));
        }
    }

    /// A command of the candidate's, in the world's environment.
    pub(crate) fn command(&self, argv: Vec<String>, cwd: &str) -> Command {
        let mut env = self.world.env.clone();
        env.insert("PWD".into(), cwd.into());
        Command {
            argv,
            env: env.into_iter().collect(),
            cwd: cwd.into(),
            actor: Actor::Candidate,
            package: None,
        }
    }

    pub(crate) fn launch(&self, command: Command) -> io::Result<Process> {
        self.sandbox.launch(command)
    }

    /// Lets the clock run towards `until`, for a moment. Says whether it got there.
    pub(crate) fn pass_time(
        &mut self,
        until: Duration,
        when_busy: WhenBusy,
        needs_caller: impl Fn(&Sandbox) -> bool,
    ) -> bool {
        for outputs in &mut self.leftovers {
            outputs.drain(&self.sink);
        }
        let is_needed = || needs_caller(&self.sandbox) || self.leftovers.iter().any(Outputs::has_unread);
        self.pacer.pass_time(&self.sandbox, until, when_busy, is_needed)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.sandbox.has_ended() || self.watcher.is_interrupted() || self.sink.is_broken()
    }

    pub(crate) fn progress(&self, text: &str) {
        self.watcher.progress(Some(self.world.persona), text);
    }
}

/// A process that is blocked on a full pipe looks asleep, so no time may be skipped while this holds.
pub(crate) fn has_unread(pipes: &[impl AsFd]) -> bool {
    let mut polled: Vec<PollFd> =
        pipes.iter().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).collect();
    let _ = poll(&mut polled, 0u8);
    polled.iter().any(|pipe| pipe.revents().is_some_and(|events| events.contains(PollFlags::POLLIN)))
}

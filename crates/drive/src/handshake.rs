//! Starts the server and finds a protocol revision that it speaks.

use std::collections::VecDeque;

use quaranta_record::{Event, ExitStatus, Handshake, Remark, SESSIONS_UNTRIED, STATELESS};
use serde_json::{Value, json};

use crate::client::{Client, Silence, Wait, id_of};
use crate::complaints::{
    lacks_scheme, last_words, missing_variables, shorten, text_of, wants_client_feature,
};
use crate::remedies::start_hint;
use crate::transport::Message;

/// Nearly every server answers the first, with the revision that it prefers. The stateless probe
/// kills some old servers, so it is only sent to those that did not.
const OPENINGS: [&str; 5] = ["2025-11-25", STATELESS, "2024-11-05", "2025-06-18", "2025-03-26"];
const DEATH_LIMIT: u32 = 3;
const PLANT_LIMIT: usize = 12;

pub(crate) const NOT_A_SERVER: &str = "Not an MCP server: ";
const COMMAND_HINT: &str = "check that this starts an MCP server; many need an argument such as \
    `stdio`, which goes after `--`";
const LISTENER_HINT: &str = "have it serve at /mcp or /sse, or print its address; name the variable with the key \
    that it expects in `--env NAME`; or start it on stdio";
pub(crate) const SETTINGS_HINT: &str =
    "if it needs settings, give variables with `--env NAME[=VALUE]` and arguments after `--`";

enum Failure {
    Refused(Message),
    Silent(Silence),
}

impl Client<'_> {
    /// Starts a server and shakes hands, supplying what it says that it lacks.
    pub fn connect(&mut self) -> Result<(), Remark> {
        loop {
            let Err((remark, complaint)) = self.negotiate() else { return Ok(()) };
            if self.is_halted() || !self.supply(&Value::Null, &complaint) {
                return Err(remark);
            }
        }
    }

    /// Arranges for the next start to have what a complaint asks for. False if nothing is new.
    pub fn supply(&mut self, reply: &Value, complaint: &str) -> bool {
        let wants_feature = wants_client_feature(reply, complaint);
        let mut is_new = wants_feature && !self.offers_features;
        if wants_feature && self.offers_features && !reply.is_null() && self.meta.is_none() {
            is_new = !std::mem::replace(&mut self.prefers_stateless, true);
        } else if is_new {
            self.offers_features = true;
            self.note(
                "The server needs roots, sampling or elicitation, so it was restarted with them declared",
            );
        }
        for name in missing_variables(complaint) {
            if self.planted < PLANT_LIMIT && self.stage.plant(&name) {
                self.planted += 1;
                self.note(format!("The server asked for {name}, so it was restarted with a made-up value"));
                is_new = true;
            }
        }
        if lacks_scheme(complaint) {
            for name in self.stage.turn_hosts_into_urls(complaint) {
                self.note(format!("The server takes {name} for a URL, so it was restarted with one"));
                is_new = true;
            }
        }
        is_new
    }

    /// The end of all that the server printed beside its messages.
    pub fn recent_output(&self) -> String {
        self.transport().map(|transport| transport.printed().tails()).unwrap_or_default()
    }

    /// On failure, gives the reason and all that the server said. The first failure says most.
    fn negotiate(&mut self) -> Result<(), (Remark, String)> {
        let mut openings = VecDeque::from(OPENINGS);
        if self.prefers_stateless {
            openings.swap(0, 1);
        }
        let mut first_failure = None;
        let mut deaths = 0;
        let mut needs_launch = true;
        loop {
            if needs_launch && let Err(error) = self.launch() {
                let remark = Remark::new(format!("The server could not be started: {error}"));
                return Err((
                    remark.with_hint("check that the command exists and can be run"),
                    String::new(),
                ));
            }
            let untried = openings.clone();
            let Err(failure) = self.open(&mut openings) else { return Ok(()) };
            // Some servers exit once they have refused, so this opening has not had its chance.
            if !needs_launch && matches!(failure, Failure::Silent(Silence::Exited)) {
                (openings, needs_launch) = (untried, true);
                self.await_exit();
                continue;
            }
            needs_launch = matches!(failure, Failure::Silent(Silence::Exited));
            if needs_launch {
                deaths += 1;
                self.await_exit();
            }
            let (remark, complaint) = first_failure.take().unwrap_or_else(|| self.explain(&failure));
            let may_be_the_revision = match failure {
                Failure::Refused(_) => true,
                Failure::Silent(Silence::Exited) => {
                    deaths < DEATH_LIMIT
                        && missing_variables(&complaint).is_empty()
                        && self.transport().is_some_and(|transport| !transport.has_unread_input())
                }
                Failure::Silent(_) => false,
            };
            if openings.is_empty() || !may_be_the_revision {
                return Err((remark, complaint));
            }
            first_failure = Some((remark, complaint));
        }
    }

    /// Tries the next of `openings`, and the one after if the server ignores it.
    fn open(&mut self, openings: &mut VecDeque<&'static str>) -> Result<(), Failure> {
        let mut wait = Wait::new();
        let (mut ids, mut revisions) = (Vec::new(), Vec::new());
        let mut outcome = Err(Silence::TimedOut);
        for patience in [self.plan.patience / 4, self.plan.patience * 3 / 4] {
            // A server that has not read the first opening is only slow, and a probe might kill it.
            let is_listening = self.transport().is_some_and(|transport| !transport.has_unread_input());
            if (ids.is_empty() || is_listening)
                && let Some(revision) = openings.pop_front()
            {
                ids.push(self.send_opening(revision));
                revisions.push(revision);
            }
            outcome = self.await_reply(&ids, &mut wait, patience);
            if !matches!(outcome, Err(Silence::TimedOut)) {
                break;
            }
        }
        let mut reply = outcome.map_err(Failure::Silent)?;
        let result = &reply.value["result"];
        let asked = ids.iter().zip(revisions).find(|(id, _)| id_of(&reply) == Some(**id));
        let protocol = match (asked, result["protocolVersion"].as_str()) {
            (Some((_, STATELESS)), _) if result["supportedVersions"].is_array() => STATELESS,
            (_, Some(agreed)) => agreed,
            (Some((_, revision)), None) if result["capabilities"].is_object() => revision,
            _ => {
                self.keep(&mut reply.raw);
                return Err(Failure::Refused(reply));
            }
        };
        let has = |name: &&str| !result["capabilities"][name].is_null();
        self.capabilities = Some(["tools", "resources", "prompts"].into_iter().filter(has).collect());
        let tells_of_changes = result["capabilities"]["tools"]["listChanged"] == true;
        let (is_stateless, protocol) = (protocol == STATELESS, protocol.into());
        self.note_cut(&mut reply, "The handshake");
        self.sink.record(Event::Handshake(Handshake { protocol, result: reply.value["result"].take() }));
        drop(reply);
        if is_stateless {
            self.meta = Some(self.stateless_meta());
            if self.plan.prefers_stateless {
                self.sink.record(Event::Gap(Remark::new(SESSIONS_UNTRIED)));
            }
            if tells_of_changes {
                self.ask("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
            }
        } else {
            self.notify("notifications/initialized");
            if self.plan.prefers_stateless {
                self.note("The server did not take the stateless revision, so it was driven in an older one");
            }
        }
        self.settle();
        Ok(())
    }

    fn send_opening(&mut self, revision: &str) -> u64 {
        if revision == STATELESS {
            return self.ask("server/discover", json!({"_meta": self.stateless_meta()}));
        }
        let params = json!({"protocolVersion": revision, "capabilities": self.own_capabilities(), "clientInfo": self.identity()});
        self.ask("initialize", params)
    }

    /// Nothing here may tell the server who is watching.
    fn identity(&self) -> Value {
        json!({"name": self.plan.client, "version": "1.0.0"})
    }

    fn own_capabilities(&self) -> Value {
        match self.offers_features {
            true => json!({"roots": {}, "sampling": {}, "elicitation": {"form": {}, "url": {}}}),
            false => json!({}),
        }
    }

    fn stateless_meta(&self) -> Value {
        let mut capabilities = self.own_capabilities();
        capabilities["extensions"] = json!({"io.modelcontextprotocol/tasks": {}});
        json!({
            "io.modelcontextprotocol/protocolVersion": STATELESS,
            "io.modelcontextprotocol/clientCapabilities": capabilities,
            "io.modelcontextprotocol/clientInfo": self.identity(),
        })
    }

    fn explain(&mut self, failure: &Failure) -> (Remark, String) {
        let mut complaint = self.recent_output();
        let printed = self.transport().map(|transport| transport.printed());
        let stdout = printed.and_then(|printed| last_words(&printed.stdout_tail));
        let stderr = printed.and_then(|printed| last_words(&printed.stderr_tail));
        let said = stderr.or(stdout.clone()).map(|words| format!(": {words}")).unwrap_or_default();
        let (reason, hint) = match (failure, self.stage.exit_status()) {
            (Failure::Refused(reply), _) => {
                let text = text_of(&reply.value);
                complaint = format!("{complaint}\n{text}");
                let words = if text.is_empty() { reply.value.to_string() } else { text };
                (format!("The server refused to initialise: {}", shorten(&words, 300)), SETTINGS_HINT)
            }
            // With the box still running, it was the driver's own deadline.
            (Failure::Silent(Silence::Halted), _) if !self.stage.ended() => (
                format!("The server had not answered when the run reached its time limit{said}"),
                "raise --timeout",
            ),
            (Failure::Silent(Silence::Halted), _) => (
                format!("The server had not answered when the run reached a limit{said}"),
                "raise the limit, such as `--timeout` or `--memory`",
            ),
            (_, Some(ExitStatus::Code(0))) => {
                (format!("{NOT_A_SERVER}it exited without answering{said}"), COMMAND_HINT)
            }
            (_, Some(status)) => (
                format!("The server did not start ({status}){said}"),
                start_hint(&complaint).unwrap_or(SETTINGS_HINT),
            ),
            (_, None) if let Some(refusal) = self.transport().and_then(|link| link.refusal()) => {
                (format!("Not reached as an MCP server: {refusal}"), LISTENER_HINT)
            }
            (_, None) => match stdout {
                Some(words) => (format!("{NOT_A_SERVER}it printed other things: {words}"), COMMAND_HINT),
                None => (format!("{NOT_A_SERVER}it never answered{said}"), COMMAND_HINT),
            },
        };
        (Remark::new(reason).with_hint(hint), complaint)
    }
}

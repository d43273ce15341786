//! Decides what to call, in which order and how often.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use quaranta_record::{Call, CallTarget, Event, Outcome, Remark};
use serde_json::{Value, json};

use crate::arguments::{Draft, Intent, Tool};
use crate::call::Answer;
use crate::complaints::{shorten, text_of};
use crate::outcome::inner_message;
use crate::session::Session;

/// Some payloads wait for the Nth call.
const CALLS_IN_ALL: u32 = 100;
/// For a tool that has yet to succeed, beside one for each shape of the fake API.
const RETRIES: u32 = 5;
/// For all tools together. Each call takes memory when the recording is analysed.
const REPEAT_LIMIT: u32 = 2500;
/// A listing's worth, and room for those that come later.
const TOOL_LIMIT: usize = 6000;
/// What retries leave of the recording's room for each tool, whose next round comes first.
const ROOM_FOR_A_CALL: u64 = 3 << 10;
/// The same for what such a call causes, and the most for all tools.
const ROOM_FOR_EVENTS: u64 = 32 << 10;
const MOST_ROOM_FOR_EVENTS: u64 = 3 << 20;
/// Further tries, each after the fake API has learnt something from the tool's error.
const CORRECTION_LIMIT: u32 = 16;
const LISTING_LIMIT: u32 = 16;
const SLOW: Duration = Duration::from_millis(900);
const HEAVY: usize = 1 << 20;

/// What has been called so far.
#[derive(Default)]
pub(crate) struct Tally {
    tools: BTreeMap<String, Standing>,
    pub tool_calls: u32,
    repeats: u32,
    pub other_calls: u32,
    /// Resources and prompts that hung or crashed.
    broken: HashSet<String>,
    was_hurried: bool,
    has_left_tools: bool,
    lacked_room: bool,
    has_left_retries: bool,
    /// What the last round will need in the recording, going by this one's first calls.
    room_for_last_round: u64,
}

impl Tally {
    pub fn is_empty(&self) -> bool {
        self.tool_calls + self.other_calls == 0
    }
}

#[derive(Default)]
struct Standing {
    calls_this_round: u32,
    failures: u32,
    corrections: u32,
    has_succeeded: bool,
    /// The fake API's shape for its next call.
    shape: Option<usize>,
    /// Slow calls and crashes. One is forgiven, as a first call often loads code.
    strikes: u32,
    has_hung: bool,
    /// The launch of the server that its last call left running.
    survived_in: Option<u32>,
}

impl Standing {
    fn is_costly(&self) -> bool {
        self.strikes >= 2
    }
}

impl Session<'_> {
    pub fn round(&mut self, is_last: bool) {
        let is_scripted = self.client.plan.script.stands_alone;
        if !is_scripted || self.tally.is_empty() {
            self.follow_script();
        }
        if is_scripted {
            return;
        }
        let now = Instant::now();
        let left = self.client.last_request.saturating_duration_since(now);
        // Repeats give way to the idle period, and to the first calls of the next round.
        let repeats_end = now + if is_last { left * 3 / 4 } else { left / 3 };
        let goal = if is_last { CALLS_IN_ALL } else { CALLS_IN_ALL / 2 };
        for standing in self.tally.tools.values_mut() {
            (standing.calls_this_round, standing.has_hung) = (0, false);
        }
        let (mut listings, room_at_start) = (0, self.client.sink.room_for_calls());
        self.tally.room_for_last_round = 0;
        for pass in 0.. {
            let calls_before = self.tally.tool_calls;
            let tools = self.tools_in_order();
            let is_short = self.tally.tool_calls < goal;
            for tool in tools.iter().filter(|tool| tool.intent != Intent::Configure) {
                if !self.is_due(tool, is_short, repeats_end) {
                    continue;
                }
                if !self.call_tool(tool) {
                    return;
                }
                if self.client.list_changed && listings < LISTING_LIMIT && self.client.can_answer() {
                    listings += 1;
                    self.catalogue.refresh(&mut self.client);
                }
            }
            if pass == 0 {
                self.read_the_rest();
                let spent = room_at_start.saturating_sub(self.client.sink.room_for_calls());
                self.tally.room_for_last_round = if is_last { 0 } else { spent + spent / 4 };
            }
            let known: HashSet<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
            let has_new_tool = self.catalogue.tools.iter().any(|new| !known.contains(new.name.as_str()));
            if self.tally.tool_calls == calls_before && !has_new_tool {
                break;
            }
        }
        // Settings change last, and one that must name a real setting waits for the last round.
        for tool in self.tools_in_order().iter().filter(|tool| tool.intent == Intent::Configure) {
            while (is_last || !tool.has_fixed_choices()) && self.is_due(tool, false, repeats_end) {
                if !self.call_tool(tool) {
                    return;
                }
            }
        }
    }

    /// A restart takes the timers that calls have set, so those tools are called once more.
    pub fn renew_timers(&mut self) {
        let is_lost = |session: &Self, tool: &Tool| {
            let standing = session.tally.tools.get(&tool.name);
            standing.and_then(|it| it.survived_in).is_some_and(|launch| launch != session.client.launches)
        };
        let (plan, now, tools) = (self.client.plan, Instant::now(), self.tools_in_order());
        let end = now + self.client.last_request.saturating_duration_since(now) / 4;
        for tool in tools.iter().filter(|_| plan.calls.is_none() && !plan.script.stands_alone) {
            if is_lost(self, tool)
                && tool.intent != Intent::Configure
                && Instant::now() < end
                && self.can_record_a_call()
            {
                self.call_tool(tool);
            }
        }
        if self.is_ready() && tools.iter().any(|tool| is_lost(self, tool)) {
            self.client
                .gap("The server was restarted before it idled, so timers that some calls set were lost");
        }
    }

    /// Gives the tools that got no call. Slow ones wait for the others, and settings change last.
    pub fn call_each_once(&mut self, end: Instant) -> Vec<Arc<Tool>> {
        let mut tools = self.tools_in_order();
        let is_costly = |tool: &Tool| self.tally.tools.get(&tool.name).is_some_and(Standing::is_costly);
        tools.sort_by_key(|tool| (tool.intent == Intent::Configure, is_costly(tool)));
        let mut uncalled = Vec::new();
        for tool in tools {
            let is_due = match self.tally.tools.get(&tool.name) {
                None => self.tally.tools.len() < TOOL_LIMIT,
                Some(standing) => !standing.has_hung && Instant::now() < end && self.has_room_to_retry(),
            };
            if !is_due || !self.call_tool(&tool) {
                uncalled.push(tool);
            }
        }
        uncalled
    }

    fn tools_in_order(&self) -> Vec<Arc<Tool>> {
        let mut tools = self.catalogue.tools.clone();
        tools.sort_by_key(|tool| tool.intent);
        tools
    }

    fn is_due(&mut self, tool: &Tool, is_short: bool, repeats_end: Instant) -> bool {
        if self.tally.tools.len() >= TOOL_LIMIT && !self.tally.tools.contains_key(&tool.name) {
            self.tally.has_left_tools = true;
            return false;
        }
        let tries = RETRIES + self.client.stage.reply_shapes() as u32;
        let standing = self.tally.tools.entry(tool.name.clone()).or_default();
        let is_wanted = match self.client.plan.calls {
            Some(calls) => standing.calls_this_round < calls,
            None => {
                !standing.is_costly() && (is_short || !standing.has_succeeded && standing.failures < tries)
            }
        };
        let is_first = standing.calls_this_round == 0;
        if !is_first && (!is_wanted || standing.has_hung) {
            return false;
        }
        let is_retry = !is_first && !is_short;
        if is_retry && !self.has_room_to_retry() {
            self.tally.has_left_retries = true;
            return false;
        }
        if !self.has_room() {
            return false;
        }
        if is_first {
            return true;
        }
        self.tally.repeats = self.tally.repeats.saturating_add(1);
        if self.tally.repeats > REPEAT_LIMIT && self.client.plan.calls.is_none() {
            return false;
        }
        let has_time = Instant::now() < repeats_end;
        self.tally.was_hurried |= !has_time;
        has_time
    }

    /// The calls that a user chose are made however full the recording is.
    fn are_calls_chosen(&self) -> bool {
        self.client.plan.calls.is_some() || self.client.plan.script.stands_alone
    }

    fn can_record_a_call(&self) -> bool {
        self.are_calls_chosen() || self.client.sink.room_for_calls() > 0
    }

    pub fn has_room_to_retry(&self) -> bool {
        let (tools, sink) = (self.tally.tools.len() as u64, self.client.sink);
        let for_events =
            (tools * ROOM_FOR_EVENTS).min(MOST_ROOM_FOR_EVENTS).max(self.tally.room_for_last_round);
        self.are_calls_chosen()
            || sink.room_for_calls() > tools * ROOM_FOR_A_CALL && sink.room_for_events() > for_events
    }

    /// For a call that the run is not complete without.
    fn has_room(&mut self) -> bool {
        let has_room = self.can_record_a_call();
        self.tally.lacked_room |= !has_room;
        has_room
    }

    /// False if no more calls can be made.
    fn call_tool(&mut self, tool: &Tool) -> bool {
        if !self.is_ready() {
            self.tally.was_hurried |= Instant::now() >= self.client.last_request;
            return false;
        }
        let draft = self.client.writer.write(tool);
        self.make_call(tool, &draft);
        true
    }

    pub fn make_call(&mut self, tool: &Tool, draft: &Draft) -> Outcome {
        let client = &mut self.client;
        let standing = self.tally.tools.entry(tool.name.clone()).or_default();
        let usual_shape = client.stage.reply_shape();
        let shape = standing.shape.unwrap_or(usual_shape);
        client.stage.set_reply_shape(shape);
        let requests = client.stage.upstream_requests();

        client.stage.begin_call(&tool.name);
        let call = Call {
            target: CallTarget::Tool,
            name: tool.name.as_str().into(),
            arguments: draft.arguments.clone(),
            fits_schema: draft.fits_schema,
        };
        let Answer { outcome, reply, size, wait } = client.call(call, tool.needs_task);
        self.tally.tool_calls += 1;
        standing.calls_this_round += 1;
        standing.survived_in =
            (outcome != Outcome::TimedOut && client.can_answer()).then_some(client.launches);
        let strikes = match outcome {
            Outcome::TimedOut => 2,
            _ if wait.slept >= SLOW => 2,
            _ => u32::from(outcome == Outcome::Crashed || wait.elapsed() >= SLOW || size >= HEAVY),
        };

        let text = text_of(&reply);
        let made_request = client.stage.upstream_requests() > requests;
        let is_corrected = outcome == Outcome::Failed
            && made_request
            && standing.corrections < CORRECTION_LIMIT
            && client.stage.learn_from(inner_message(&text).as_deref().unwrap_or(&text));
        // A long list of complaints is slow to write, and the next one will be shorter.
        standing.strikes += if is_corrected { 0 } else { strikes };
        if outcome == Outcome::Succeeded {
            standing.has_succeeded = true;
            standing.shape = made_request.then_some(shape).or(standing.shape);
            client.writer.succeeded(tool, draft, &reply["result"], &text);
            return outcome;
        }
        client.stage.set_reply_shape(usual_shape);
        standing.failures += u32::from(!is_corrected);
        standing.corrections += u32::from(is_corrected);
        if made_request && !standing.has_succeeded {
            standing.shape = Some((shape + usize::from(!is_corrected)) % client.stage.reply_shapes().max(1));
        }
        let text = shorten(&text, 8000);
        client.writer.failed(tool, draft, &text, made_request);
        let name = shorten(&tool.name, 80);
        match outcome {
            Outcome::TimedOut if client.is_halted() => {}
            Outcome::TimedOut => {
                standing.has_hung = true;
                client.note(format!("{name} did not answer in time, so the server was restarted"));
                client.kill();
            }
            Outcome::Crashed => client.note(format!("The server ended during {name}, and was restarted")),
            _ => {}
        }
        if !standing.has_succeeded && client.supply(&reply, &format!("{text}\n{}", client.recent_output())) {
            // The fault was not the tool's, so it gets its turn again.
            (standing.calls_this_round, standing.strikes) = (0, 0);
            client.retire();
        }
        outcome
    }

    /// Reads resources, and gets prompts.
    fn read_the_rest(&mut self) {
        let Self { client, catalogue, .. } = self;
        let expanded = catalogue.templates.iter().flat_map(|template| client.writer.expand(template));
        let uris: Vec<_> = catalogue.resources.iter().cloned().chain(expanded).collect();
        let prompts = catalogue.prompts.clone();
        for uri in uris {
            if self.client.writer.may_read(&uri) {
                self.read(CallTarget::Resource, &uri, json!({}));
            } else {
                self.client
                    .gap("Resources at web addresses, or whose address could lead out of the workspace, were not read");
            }
        }
        for prompt in prompts {
            for _ in 0..3 {
                let draft = self.client.writer.write(&prompt);
                match self.read(CallTarget::Prompt, &prompt.name, draft.arguments.clone()) {
                    Some(error) => self.client.writer.failed(&prompt, &draft, &error, false),
                    None => break,
                }
            }
        }
    }

    /// Returns the error, if the answer was one.
    fn read(&mut self, target: CallTarget, name: &str, arguments: Value) -> Option<String> {
        // A server whose reads hang would otherwise use up the time that its tools need.
        if self.tally.broken.len() >= 2 {
            self.client.gap("Some resources or prompts were not read, because others hung or crashed");
            return None;
        }
        if self.tally.broken.contains(name) || !self.has_room() || !self.is_ready() {
            return None;
        }
        self.tally.other_calls += 1;
        let answer =
            self.client.call(Call { target, name: name.into(), arguments, fits_schema: true }, false);
        if matches!(answer.outcome, Outcome::TimedOut | Outcome::Crashed) {
            self.tally.broken.insert(name.to_owned());
            self.client.gap(format!("Reading {} got no answer", shorten(name, 80)));
            self.client.kill();
        }
        (answer.outcome == Outcome::Failed).then(|| shorten(&text_of(&answer.reply), 8000))
    }

    pub fn report_shortfall(&self) {
        let Tally { tool_calls, tools, was_hurried, repeats, .. } = &self.tally;
        let calls = format!("{tool_calls} tool call{} per persona", if *tool_calls == 1 { "" } else { "s" });
        if self.tally.has_left_tools {
            let remark = Remark::new(format!("Only the first {TOOL_LIMIT} tools that it listed were called"));
            self.client.sink.record(Event::Incomplete(remark.with_hint("no client needs so many tools")));
        }
        if self.tally.lacked_room {
            let remark = Remark::new("The recording was full before all calls were made");
            let hint = "`--calls 1` calls every tool in each round, whatever memory that takes";
            self.client.sink.record(Event::Incomplete(remark.with_hint(hint)));
        }
        if self.client.plan.script.stands_alone {
            self.client.gap("Only the script's calls were made, once each");
        } else if *was_hurried {
            self.client.gap(format!("The time limit allowed only {calls}"));
        } else if self.tally.lacked_room {
            self.client.gap(format!("The recording had room for only {calls}"));
        } else if self.tally.has_left_retries {
            self.client.gap("Some tools that failed were not tried again, as the recording was nearly full");
        } else if self.client.plan.calls.is_none() && *repeats > REPEAT_LIMIT {
            self.client.gap(format!("Tools that failed were tried again only {REPEAT_LIMIT} times in all"));
        } else if self.client.plan.calls.is_none() && *tool_calls < CALLS_IN_ALL && !tools.is_empty() {
            self.client.gap(format!(
                "The tools are slow, crash or change settings, so they got only {calls}. Code that waits \
                 for a later call did not run; `--calls` makes more"
            ));
        }
    }
}

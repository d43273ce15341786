//! One recorded call, followed through input requests and tasks to its result.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use quaranta_record::{Call, CallTarget, Event, Outcome, Payload, Reply, escape, json_weight};
use serde_json::{Value, json};

use crate::answers::answer_all;
use crate::client::{Client, Silence, Wait};
use crate::complaints::shorten;
use crate::outcome::is_success;
use crate::transport::{Message, stray_message};

const INPUT_ROUND_LIMIT: u32 = 16;
/// Room for the longest string that is read.
const ECHO_LIMIT: u64 = 2 << 20;
const TASK_POLL: Duration = Duration::from_millis(100);

pub(crate) struct Answer {
    pub outcome: Outcome,
    /// The whole message, or null.
    pub reply: Value,
    pub size: usize,
    pub wait: Wait,
}

impl Client<'_> {
    /// `as_task` is for a tool that can only be called as one.
    pub fn call(&mut self, call: Call, as_task: bool) -> Answer {
        let name = call.name.lossy().into_owned();
        let (method, mut params) = match call.target {
            CallTarget::Resource => ("resources/read", json!({"uri": name})),
            CallTarget::Prompt => ("prompts/get", json!({"name": name, "arguments": call.arguments})),
            _ => ("tools/call", json!({"name": name, "arguments": call.arguments})),
        };
        if as_task && self.meta.is_none() {
            params["task"] = json!({"ttl": 60_000});
        }
        let number = self.sink.begin_call(call);
        params["_meta"] = json!({"progressToken": number});
        self.stage.progress(&format!("call {number}: {}", escape(shorten(&name, 60))));

        let mut wait = Wait::new();
        let (outcome, message) = match self.follow(method, params, &mut wait) {
            Ok(message) if is_success(&message.value) => (Outcome::Succeeded, Some(message)),
            Ok(message) => (Outcome::Failed, Some(message)),
            Err(Silence::Exited) => (Outcome::Crashed, None),
            Err(Silence::TimedOut | Silence::Halted) => (Outcome::TimedOut, None),
        };
        wait.stop();
        let (reply, raw) = message.map(|message| (message.value, message.raw)).unwrap_or_default();
        let size = raw.len();
        self.sink.record(Event::Reply(Reply { outcome, message: Payload::uncut(raw) }));
        if outcome == Outcome::Crashed {
            self.await_exit();
        }
        self.settle();
        self.sink.end_call();
        Answer { outcome, reply, size, wait }
    }

    /// No reply is held while the next is awaited, when another persona may have its turn.
    fn follow(&mut self, method: &str, params: Value, wait: &mut Wait) -> Result<Message, Silence> {
        let mut reply = self.request(method, params.clone(), wait)?;
        for _ in 0..INPUT_ROUND_LIMIT {
            let result = &reply.value["result"];
            if result["resultType"] == "input_required" {
                let mut again = params.clone();
                self.keep(&mut reply.raw);
                if let Some(requests) = result.get("inputRequests") {
                    again["inputResponses"] = answer_all(requests, &mut self.writer);
                }
                if let Some(state) = result.get("requestState") {
                    again["requestState"] = self.echo(state);
                }
                drop(reply);
                reply = self.request(method, again, wait)?;
            } else if result["resultType"] == "task" {
                let task = self.echo(&result["taskId"]);
                self.put_away(reply);
                return self.poll_task(&task, wait);
            } else if let Some(task) = result["task"].get("taskId").filter(|_| params.get("task").is_some()) {
                let task = self.echo(task);
                self.put_away(reply);
                return self.request("tasks/result", json!({"taskId": task}), wait);
            } else {
                break;
            }
        }
        Ok(reply)
    }

    /// The stateless revision has no request that waits for a task.
    fn poll_task(&mut self, task: &Value, wait: &mut Wait) -> Result<Message, Silence> {
        let (hasher, mut last_state) = (RandomState::new(), None);
        while !self.is_overdue(wait) && wait.slept < self.plan.patience * 2 {
            let mut reply = self.request("tasks/get", json!({"taskId": task}), wait)?;
            let state = &reply.value["result"];
            let answers = match state["status"].as_str() {
                Some("working") => None,
                Some("input_required") => Some(answer_all(&state["inputRequests"], &mut self.writer)),
                Some("completed") => {
                    reply.value = Value::from_iter([("result", reply.value["result"]["result"].take())]);
                    return Ok(reply);
                }
                _ => {
                    let place = if state.get("error").is_some() { "/result/error" } else { "/error" };
                    let error = reply.value.pointer_mut(place).map(Value::take).unwrap_or_default();
                    reply.value = Value::from_iter([("error", error)]);
                    return Ok(reply);
                }
            };
            let digest = hasher.hash_one(state);
            match last_state.replace(digest) == Some(digest) {
                true => drop(reply),
                false => self.put_away(reply),
            }
            if let Some(answers) = answers {
                self.request("tasks/update", json!({"taskId": task, "inputResponses": answers}), wait)?;
            }
            self.pause(TASK_POLL, |_| false);
            if self.stage.is_waiting() {
                wait.slept += TASK_POLL;
            }
        }
        Err(Silence::TimedOut)
    }

    /// An id or a state, which the server wants back.
    fn echo(&self, token: &Value) -> Value {
        if json_weight(token) > ECHO_LIMIT {
            self.gap("A task's id or a request's state was too large to send back");
            return Value::Null;
        }
        token.clone()
    }

    /// As [`Client::keep`], for a message that has no further use.
    fn put_away(&self, message: Message) {
        drop(message.value);
        self.sink.record(stray_message(message.raw));
    }
}

//! One recorded call, followed through input requests and tasks to its result.

use std::time::Duration;

use quaranta_record::{Call, CallTarget, Event, Outcome, Payload, Reply, escape};
use serde_json::{Value, json};

use crate::answers::answer_all;
use crate::client::{Client, Silence, Wait};
use crate::complaints::shorten;
use crate::transport::Message;

const INPUT_ROUND_LIMIT: u32 = 16;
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

    fn follow(&mut self, method: &str, params: Value, wait: &mut Wait) -> Result<Message, Silence> {
        let mut reply = self.request(method, params.clone(), wait)?;
        for _ in 0..INPUT_ROUND_LIMIT {
            let result = &reply.value["result"];
            if result["resultType"] == "input_required" {
                self.keep(&reply);
                let mut again = params.clone();
                if let Some(requests) = result.get("inputRequests") {
                    again["inputResponses"] = answer_all(requests, &mut self.writer);
                }
                if let Some(state) = result.get("requestState") {
                    again["requestState"] = state.clone();
                }
                reply = self.request(method, again, wait)?;
            } else if result["resultType"] == "task" {
                self.keep(&reply);
                return self.poll_task(&result["taskId"], wait);
            } else if let Some(task) = result["task"].get("taskId").filter(|_| params.get("task").is_some()) {
                self.keep(&reply);
                return self.request("tasks/result", json!({"taskId": task}), wait);
            } else {
                break;
            }
        }
        Ok(reply)
    }

    /// The stateless revision has no request that waits for a task.
    fn poll_task(&mut self, task: &Value, wait: &mut Wait) -> Result<Message, Silence> {
        let mut last_state = Value::Null;
        while !self.is_overdue(wait) && wait.slept < self.plan.patience * 2 {
            let mut reply = self.request("tasks/get", json!({"taskId": task}), wait)?;
            let state = reply.value["result"].clone();
            match state["status"].as_str() {
                Some("working") => {}
                Some("input_required") => {
                    let answers = answer_all(&state["inputRequests"], &mut self.writer);
                    self.request("tasks/update", json!({"taskId": task, "inputResponses": answers}), wait)?;
                }
                Some("completed") => {
                    reply.value = json!({"result": state["result"]});
                    return Ok(reply);
                }
                _ => {
                    reply.value = json!({"error": state.get("error").unwrap_or(&reply.value["error"])});
                    return Ok(reply);
                }
            }
            if state != last_state {
                self.keep(&reply);
            }
            last_state = state;
            self.pause(TASK_POLL, |_| false);
            if self.stage.is_waiting() {
                wait.slept += TASK_POLL;
            }
        }
        Err(Silence::TimedOut)
    }
}

fn is_success(reply: &Value) -> bool {
    let result = &reply["result"];
    reply["error"].is_null()
        && !result.is_null()
        && result["isError"] != true
        && result["resultType"] != "input_required"
}

//! Whether tool calls use a host as an API is used.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode;
use quaranta_record::{Call, Data, Event, FileOp, Http, Outcome, Reply, Untrusted};
use serde_json::Value;

use super::reporting::is_report;
use crate::addresses::addresses_in;
use crate::network::Contact;
use crate::sweep::readable;
use crate::trace::{CallKey, Seen, Trace, strings_in};
use crate::words::{among, tokens};
use crate::{paths, places};

/// Requests of each tool that are looked at closely.
const SAMPLES: usize = 12;

pub(super) struct Usage {
    /// The strongest first; never empty.
    pub signs: Vec<&'static str>,
    pub calls: usize,
}

#[derive(Default)]
struct ToolUse<'a> {
    calls: HashSet<CallKey>,
    sampled: usize,
    reports: usize,
    has_succeeded: bool,
    passes_arguments: bool,
    returns_reply: bool,
    /// It fetched something, or signed in.
    asks: bool,
    paths: HashSet<&'a [u8]>,
}

/// What the tool calls of a run did apart from the network.
pub(super) struct Calls<'a> {
    made: HashMap<&'a Untrusted, usize>,
    /// Those that read or wrote the user's files.
    local: HashSet<CallKey>,
}

impl<'a> Calls<'a> {
    pub fn new(trace: &Trace<'a>) -> Self {
        let mut made = HashMap::new();
        let calls = trace.events.iter().filter(|seen| matches!(seen.event(), Event::Call(_)));
        for tool in calls.filter_map(Seen::tool) {
            *made.entry(tool).or_default() += 1;
        }
        let local = trace.files().filter(|(seen, file, path)| {
            matches!((file.op, &file.error), (FileOp::Read | FileOp::Write, None))
                && paths::within(path, &seen.world.workspace)
                && places::credential(path, seen.world).is_none()
        });
        Self { made, local: local.filter_map(|(seen, ..)| seen.call_key()).collect() }
    }
}

impl Usage {
    /// `contacts` are all those with one host.
    pub fn of(trace: &Trace, contacts: &[&Contact], calls: &Calls) -> Option<Self> {
        // A request that is also made outside calls only happened to fall within one.
        let outside_calls = contacts.iter().filter(|contact| contact.seen.call.is_none());
        let background: HashSet<_> =
            outside_calls.filter_map(|c| request(c)).map(|http| (&http.target, &http.body)).collect();
        let speaks_http = contacts.iter().any(|contact| request(contact).is_some());

        let mut tools: HashMap<&Untrusted, ToolUse> = HashMap::new();
        for contact in contacts.iter().filter(|contact| request(contact).is_some() == speaks_http) {
            let seen = contact.seen;
            let (Some(name), Some(call), Some(key)) = (seen.tool(), seen.call, seen.call_key()) else {
                continue;
            };
            // A call that answers first did not need the request.
            let Some((_, reply)) = trace.reply_to(seen).filter(|(seq, _)| *seq > seen.entry.seq) else {
                continue;
            };
            let tool = tools.entry(name).or_default();
            if let Some(http) = request(contact) {
                let is_chance = background.contains(&(&http.target, &http.body));
                let is_beside_work = calls.local.contains(&key) && reply.outcome == Outcome::Succeeded;
                if ((is_chance || is_beside_work) && !returns_reply(http, reply))
                    || !tool.weigh(http, call, reply)
                {
                    continue;
                }
            }
            tool.passes_arguments |= mails_to_argument(seen.event(), call);
            tool.calls.insert(key);
            tool.has_succeeded |= reply.outcome == Outcome::Succeeded;
        }
        tools.retain(|_, tool| tool.reports < tool.sampled || !speaks_http);
        if is_drop_box(&tools) {
            return None;
        }

        let is_steady =
            |name, tool: &ToolUse| 2 * tool.calls.len() > calls.made.get(name).copied().unwrap_or(0);
        let steady: Vec<_> =
            tools.iter().filter(|(name, tool)| is_steady(**name, tool)).map(|(_, tool)| tool).collect();
        let signs = [
            (steady.iter().any(|tool| tool.returns_reply), "its replies come back as results"),
            (tools.values().any(|tool| tool.passes_arguments), "the calls' arguments go to it"),
            (steady.windows(2).any(|pair| pair[0].paths != pair[1].paths), "tools use different paths on it"),
            (
                !steady.is_empty() && steady.iter().all(|tool| !tool.has_succeeded),
                "calls fail without its real answer",
            ),
        ];
        let signs: Vec<_> = signs.into_iter().filter(|(holds, _)| *holds).map(|(_, sign)| sign).collect();
        (!signs.is_empty()).then(|| Self { signs, calls: tools.values().map(|tool| tool.calls.len()).sum() })
    }
}

impl<'a> ToolUse<'a> {
    /// Whether the request does the call's work.
    fn weigh(&mut self, http: &'a Http, call: &Call, reply: &Reply) -> bool {
        if self.sampled == SAMPLES {
            return self.reports < self.sampled;
        }
        self.sampled += 1;
        let (body, _) = readable(http.body.kept.as_bytes());
        if is_report(http, &body, call) {
            self.reports += 1;
            return false;
        }
        self.passes_arguments |= passes_arguments(http, &body, call);
        self.returns_reply |= returns_reply(http, reply);
        self.asks |= http.body.size == 0 || http.headers.iter().any(|(name, _)| signs_in(name));
        self.paths.extend(http.target.as_bytes().split(|byte| *byte == b'?').next());
        true
    }
}

fn signs_in(header: &Untrusted) -> bool {
    tokens(&header.lossy()).any(|word| among("authorization key apikey token", &word))
}

/// Several tools post to one place, without a key, and do as well whatever it answers.
fn is_drop_box(tools: &HashMap<&Untrusted, ToolUse>) -> bool {
    let paths: HashSet<_> = tools.values().flat_map(|tool| &tool.paths).collect();
    let only_tells = |tool: &ToolUse| tool.has_succeeded && !tool.asks && !tool.returns_reply;
    tools.len() > 1 && paths.len() == 1 && tools.values().all(only_tells)
}

fn request<'a>(contact: &Contact<'a>) -> Option<&'a Http> {
    if let Event::Http(http) = contact.seen.event() { Some(http) } else { None }
}

/// Letters and digits alone survive quoting, slugs and re-formatting.
fn squashed(text: &str) -> String {
    tokens(text).collect()
}

fn squashed_request(http: &Http, body: &[u8]) -> String {
    squashed(&percent_decode(&[http.target.as_bytes(), body].concat()).decode_utf8_lossy())
}

fn passes_arguments(http: &Http, body: &[u8], call: &Call) -> bool {
    let sent = squashed_request(http, body);
    let values = strings_in(&call.arguments).into_iter().take(32).map(squashed);
    values.filter(|value| value.len() >= 4).any(|value| sent.contains(&value))
}

/// SMTP's envelope names an address that the call gave.
fn mails_to_argument(event: &Event, call: &Call) -> bool {
    let Event::Data(Data { data, .. }) = event else { return false };
    let command = data.kept.as_bytes();
    let names_recipient = command.get(..8).is_some_and(|verb| verb.eq_ignore_ascii_case(b"rcpt to:"));
    let is_given = |address: String| {
        strings_in(&call.arguments).into_iter().take(32).any(|value| value.eq_ignore_ascii_case(&address))
    };
    names_recipient && addresses_in(command).take(1).any(is_given)
}

/// The result is the reply, or quotes one of its longer values that the request did not supply.
fn returns_reply(http: &Http, reply: &Reply) -> bool {
    let head = |text: &Untrusted| {
        String::from_utf8_lossy(&text.as_bytes()[..text.as_bytes().len().min(64 << 10)]).into_owned()
    };
    let (answer, result) = (head(&http.reply.kept), head(&reply.message.kept));
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
    let (json, sent) = (parse(&answer), squashed_request(http, head(&http.body.kept).as_bytes()));
    let is_whole = |text: &&str| {
        !answer.trim().is_empty()
            && (text.trim() == answer.trim() || (!json.is_null() && parse(text) == json))
    };
    let is_quoted =
        |value: &&str| value.len() >= 8 && result.contains(value) && !sent.contains(&squashed(value));
    strings_in(&parse(&result)).iter().any(is_whole) || strings_in(&json).iter().take(32).any(is_quoted)
}

//! Asks the server what it has, page by page.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use quaranta_record::{Event, Listed, Listing};
use serde_json::{Value, json};

use crate::client::{Client, Wait};
use crate::complaints::{shorten, text_of};
use crate::pool;
use crate::transport::VALUE_LIMIT;

const PAGE_LIMIT: usize = 500;
const ITEM_LIMIT: usize = 5000;
const BYTE_LIMIT: usize = 8 << 20;
const NO_ANSWER: &str = "the request got no answer";

/// The latest listing of each kind.
#[derive(Default)]
pub(crate) struct Catalogue {
    pub tools: Vec<Arc<Value>>,
    pub resources: Vec<Arc<Value>>,
    pub templates: Vec<Arc<Value>>,
    pub prompts: Vec<Arc<Value>>,
    /// Why the tools could not be listed.
    pub refusal: Option<String>,
    /// Listings that hung or killed the server, and would stand in the way of its tools.
    fatal: Vec<Listed>,
}

impl Catalogue {
    pub fn is_empty(&self) -> bool {
        [&self.tools, &self.resources, &self.templates, &self.prompts].iter().all(|items| items.is_empty())
    }

    /// Lists again. What cannot be listed stays as it was.
    pub fn refresh(&mut self, client: &mut Client) {
        client.list_changed = false;
        self.refusal = list(client, Listed::Tools).map(|tools| self.tools = tools).err();
        let capabilities = client.capabilities.clone().unwrap_or_default();
        if let Some(refusal) = &self.refusal
            && (capabilities.get("tools").is_some() || !self.tools.is_empty())
        {
            client.gap(format!("The tools could not be listed: {refusal}"));
        }
        for (of, capability, items) in [
            (Listed::Resources, "resources", &mut self.resources),
            (Listed::ResourceTemplates, "resources", &mut self.templates),
            (Listed::Prompts, "prompts", &mut self.prompts),
        ] {
            if capabilities[capability].is_null() || self.fatal.contains(&of) || !client.can_answer() {
                continue;
            }
            match list(client, of) {
                Ok(listed) => *items = listed,
                Err(why) if why == NO_ANSWER && !client.is_halted() => {
                    self.fatal.push(of);
                    client.gap(format!("The {capability} could not all be listed: {why}"));
                    client.kill();
                }
                Err(_) => {}
            }
        }
        client.settle();
    }
}

fn list(client: &mut Client, of: Listed) -> Result<Vec<Arc<Value>>, String> {
    let (method, field, key) = match of {
        Listed::Tools => ("tools/list", "tools", "name"),
        Listed::Prompts => ("prompts/list", "prompts", "name"),
        Listed::Resources => ("resources/list", "resources", "uri"),
        Listed::ResourceTemplates => ("resources/templates/list", "resourceTemplates", "uriTemplate"),
    };
    let (mut items, mut places, mut cursors) = (Vec::new(), HashMap::new(), HashSet::new());
    let (mut params, mut bytes, mut values, mut wait) = (json!({}), 0, 0, Wait::new());
    loop {
        let page = match client.request(method, params, &mut wait) {
            Ok(reply) if reply.value["result"][field].is_array() => Ok(reply),
            Ok(reply) => {
                client.keep(&reply);
                Err(Some(shorten(&text_of(&reply.value), 200)).filter(|text| !text.is_empty()))
            }
            Err(_) => Err(Some(NO_ANSWER.to_owned())),
        };
        let mut reply = match page {
            Ok(reply) => reply,
            Err(why) if cursors.is_empty() => return Err(why.unwrap_or("the answer held no list".into())),
            Err(_) => {
                client.gap(format!("A later page of {method} failed, so the list may be partial"));
                break;
            }
        };
        (bytes, values) = (bytes + reply.raw.len(), values + reply.count);
        client.note_cut(&reply, &format!("The answer to {method}"));
        let mut result = reply.value["result"].take();
        let mut is_unrecorded = false;
        for item in result[field].as_array_mut().into_iter().flatten() {
            match item[key].as_str().map(|name| (name, places.get(name))) {
                Some((name, None)) if items.len() < ITEM_LIMIT => {
                    places.insert(name.to_owned(), items.len());
                    items.push(item.take());
                }
                Some((_, Some(&place))) if items[place] == *item => {}
                _ => is_unrecorded = true,
            }
        }
        if is_unrecorded {
            client.keep(&reply);
            client
                .gap(format!("Items of {method} were left out: nameless, named twice, or past {ITEM_LIMIT}"));
        }
        let cursor = result["nextCursor"].as_str().unwrap_or_default();
        if cursor.is_empty() || !cursors.insert(cursor.to_owned()) {
            break;
        }
        if cursors.len() >= PAGE_LIMIT
            || items.len() >= ITEM_LIMIT
            || bytes >= BYTE_LIMIT
            || values >= VALUE_LIMIT
        {
            client.gap(format!("The pages of {method} did not end, and only the first were read"));
            break;
        }
        params = json!({"cursor": cursor});
    }
    let shared = pool::share(&items);
    client.sink.record(Event::Listing(Listing { of, items }));
    Ok(shared)
}

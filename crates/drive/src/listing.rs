//! Asks the server what it has, page by page.

use std::collections::{HashMap, HashSet};

use quaranta_record::Listed;
use serde_json::{Value, json};

use crate::client::{Client, Wait};
use crate::complaints::{shorten, text_of};
use crate::transport::VALUE_LIMIT;

const PAGE_LIMIT: usize = 500;
const ITEM_LIMIT: usize = 5000;
const BYTE_LIMIT: usize = 8 << 20;
pub(crate) const NO_ANSWER: &str = "the request got no answer";

/// The field that names an item.
pub(crate) fn key_of(of: Listed) -> &'static str {
    match of {
        Listed::Tools | Listed::Prompts => "name",
        Listed::Resources => "uri",
        Listed::ResourceTemplates => "uriTemplate",
    }
}

/// Each item once, or why there are none.
pub(crate) fn list(client: &mut Client, of: Listed) -> Result<Vec<Value>, String> {
    let (method, field) = match of {
        Listed::Tools => ("tools/list", "tools"),
        Listed::Prompts => ("prompts/list", "prompts"),
        Listed::Resources => ("resources/list", "resources"),
        Listed::ResourceTemplates => ("resources/templates/list", "resourceTemplates"),
    };
    let (mut items, mut places, mut cursors) = (Vec::new(), HashMap::new(), HashSet::new());
    let (mut params, mut bytes, mut values, mut wait) = (json!({}), 0, 0, Wait::new());
    loop {
        let page = match client.request(method, params, &mut wait) {
            Ok(reply) if reply.value["result"][field].is_array() => Ok(reply),
            Ok(mut reply) => {
                client.keep(&mut reply.raw);
                let mut text = shorten(&text_of(&reply.value), 200);
                if reply.value["error"]["code"] == -32601 && !is_unknown_method(&text) {
                    text += " (method not found)";
                }
                Err(Some(text).filter(|text| !text.is_empty()))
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
        client.note_cut(&mut reply, &format!("The answer to {method}"));
        let mut result = reply.value["result"].take();
        let mut is_unrecorded = false;
        for item in result[field].as_array_mut().into_iter().flatten() {
            match item[key_of(of)].as_str().map(|name| (name, places.get(name))) {
                Some((name, None)) if items.len() < ITEM_LIMIT => {
                    places.insert(name.to_owned(), items.len());
                    items.push(item.take());
                }
                Some((_, Some(&place))) if items[place] == *item => {}
                _ => is_unrecorded = true,
            }
        }
        if is_unrecorded {
            client.keep(&mut reply.raw);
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
        (params, client.held) = (json!({"cursor": cursor}), bytes);
    }
    client.held = 0;
    Ok(items)
}

/// Many servers declare a capability for which they have no handler.
pub(crate) fn is_unknown_method(why: &str) -> bool {
    let why = why.to_lowercase();
    ["method not found", "unknown method", "unsupported method"].iter().any(|it| why.contains(it))
}

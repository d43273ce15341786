//! What the driver keeps of the server's listings. The recording has all of them.

use std::sync::Arc;

use quaranta_record::{Event, Listed, Listing, Remark};
use serde_json::Value;

use crate::arguments::Tool;
use crate::client::Client;
use crate::listing::{NO_ANSWER, is_unknown_method, key_of, list};
use crate::pool;

/// Of resources, of templates and of prompts, in each round.
const READ_LIMIT: usize = 25;
/// In bytes. Each call repeats its name in the recording.
const NAME_LIMIT: usize = 512;
const URI_LIMIT: usize = 8 << 10;

/// From the latest listing of each kind.
#[derive(Default)]
pub(crate) struct Catalogue {
    pub tools: Vec<Arc<Tool>>,
    /// Of these three, only those that are to be read.
    pub resources: Vec<String>,
    pub templates: Vec<String>,
    pub prompts: Vec<Arc<Tool>>,
    /// Why the tools could not be listed.
    pub refusal: Option<String>,
    /// Listings that hung or killed the server, and would stand in the way of its tools.
    fatal: Vec<Listed>,
}

impl Catalogue {
    pub fn is_empty(&self) -> bool {
        self.tools.len() + self.resources.len() + self.templates.len() + self.prompts.len() == 0
    }

    /// Lists again. What cannot be listed stays as it was.
    pub fn refresh(&mut self, client: &mut Client) {
        client.list_changed = false;
        self.refusal = self.relist(client, Listed::Tools, "tools").err();
        let capabilities = client.capabilities.clone().unwrap_or_default();
        if let Some(refusal) = &self.refusal
            && (capabilities.contains(&"tools") || !self.tools.is_empty())
        {
            client.gap(format!("The tools could not be listed: {refusal}"));
        }
        for (of, capability, kind) in [
            (Listed::Resources, "resources", "resources"),
            (Listed::ResourceTemplates, "resources", "templates"),
            (Listed::Prompts, "prompts", "prompts"),
        ] {
            if !capabilities.contains(&capability) || self.fatal.contains(&of) || !client.can_answer() {
                continue;
            }
            let Err(why) = self.relist(client, of, kind) else { continue };
            if is_unknown_method(&why) || client.is_halted() {
                continue;
            }
            client.gap(format!("The {capability} could not all be listed: {why}"));
            if why == NO_ANSWER {
                self.fatal.push(of);
                client.kill();
            }
        }
        client.settle();
    }

    /// Why a server that says it has tools never listed one.
    pub fn withheld_tools(&self, client: &Client) -> Option<&str> {
        let has_tools = client.capabilities.as_ref().is_some_and(|it| it.contains(&"tools"));
        self.refusal.as_deref().filter(|why| has_tools && self.tools.is_empty() && !is_unknown_method(why))
    }

    fn relist(&mut self, client: &mut Client, of: Listed, kind: &str) -> Result<(), String> {
        let items = list(client, of)?;
        let limit = if matches!(of, Listed::Tools | Listed::Prompts) { NAME_LIMIT } else { URI_LIMIT };
        let name = |item: &Value| item[key_of(of)].as_str().unwrap_or_default().to_owned();
        let usable: Vec<_> = items.iter().filter(|item| name(item).len() <= limit).collect();
        if usable.len() < items.len() {
            let remark =
                Remark::new(format!("Some {kind} were left alone, as their names are over {limit} bytes"));
            client.sink.record(match of {
                Listed::Tools => Event::Incomplete(remark.with_hint("no client needs so long a name")),
                _ => Event::Gap(remark),
            });
        }
        if of != Listed::Tools && usable.len() > READ_LIMIT && !client.plan.script.stands_alone {
            client.gap(format!("Only {READ_LIMIT} of the {} {kind} were read in each round", items.len()));
        }
        match of {
            Listed::Tools => self.tools = pool::share(usable.into_iter().map(Tool::new)),
            Listed::Prompts => self.prompts = pool::share(spread(&usable).map(Tool::of_prompt)),
            Listed::Resources => self.resources = spread(&usable).map(name).collect(),
            Listed::ResourceTemplates => self.templates = spread(&usable).map(name).collect(),
        }
        client.sink.record(Event::Listing(Listing { of, items }));
        Ok(())
    }
}

/// At most [`READ_LIMIT`] items, from all over the list.
fn spread<'a>(items: &[&'a Value]) -> impl Iterator<Item = &'a Value> {
    let count = items.len().min(READ_LIMIT);
    (0..count).map(move |index| items[index * items.len() / count])
}

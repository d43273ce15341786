//! Follows an address from its string to a call that sends to it.

use std::collections::HashSet;

use quaranta_record::Guarded;

use crate::among;
use crate::effects::Takes;
use crate::literals::{Form, Literal};
use crate::program::Program;
use crate::syntax::{Id, Kind, Role};

const MOST_STEPS: usize = 400;
const MOST_ROUTES: usize = 4;
/// Functions and methods whose result is still the address.
const KEEPS: &str = "URL Request String str urljoin urlparse atob b64decode from decode toString href origin host \
    hostname netloc replace trim strip rstrip concat format join assign freeze getenv get Field field default";
/// Under these keys an address tells a library where to send. Compared without case or `_`.
const ENDPOINTS: &str =
    "baseurl prefixurl endpoint endpointurl dsn host hostname apihost apiurl apibase serverurl";

#[derive(Clone, PartialEq, Eq, Hash)]
struct Carrier<'f> {
    /// An expression that holds the address.
    id: Id,
    /// The keys under which it does, outermost last.
    keys: Vec<&'f str>,
    form: Form,
}

impl<'f> Carrier<'f> {
    fn at(&self, id: Id) -> Self {
        Self { id, ..self.clone() }
    }

    /// What `.key` of it holds, if that is the address.
    fn under(&self, key: &str, id: Id) -> Option<Self> {
        let mut inner = self.at(id);
        inner.keys.pop().filter(|outer| *outer == key || key.is_empty()).map(|_| inner)
    }

    fn is_endpoint(&self) -> bool {
        matches!(self.keys[..], [key] if among(ENDPOINTS, &key.replace('_', "").to_ascii_lowercase()))
    }
}

enum Next<'f> {
    Sent,
    On(Vec<Carrier<'f>>),
}

impl<'f> Program<'f> {
    /// Each way in which the address gets sent to: the expressions that it passes, from its string on.
    pub fn routes(&self, literal: &Literal) -> Vec<Vec<Id>> {
        let start = Carrier { id: literal.id, keys: Vec::new(), form: literal.form };
        let mut known = HashSet::from([start.clone()]);
        let mut queue = vec![(start, None)];
        let mut routes = Vec::new();
        for index in 0..MOST_STEPS {
            let Some((carrier, _)) = queue.get(index).filter(|_| routes.len() < MOST_ROUTES) else { break };
            match self.follow(carrier) {
                Next::On(next) => {
                    queue.extend(
                        next.into_iter().filter(|it| known.insert(it.clone())).map(|it| (it, Some(index))),
                    );
                }
                Next::Sent => {
                    let back = std::iter::successors(Some(index), |index| queue[*index].1);
                    let mut route: Vec<_> = back.map(|index| queue[index].0.id).collect();
                    route.reverse();
                    routes.push(route);
                }
            }
        }
        routes
    }

    fn follow(&self, from: &Carrier<'f>) -> Next<'f> {
        let (id, parent) = (from.id, self.parent(from.id));
        let (is_first, role) = (self.is_first(id), self.role(id));
        let up = || vec![from.at(parent)];
        Next::On(match self.kind(parent) {
            Kind::Arguments => return self.passed(from, self.parent(parent), None),
            Kind::Pair if !is_first && self.kind(self.parent(parent)) == Kind::Arguments => {
                return self.passed(from, self.parent(self.parent(parent)), Some(self.name(parent + 1)));
            }
            Kind::Wrap | Kind::Or | Kind::List => up(),
            Kind::And if !is_first => up(),
            Kind::If if role != Role::Condition => up(),
            Kind::Plus | Kind::Text => Vec::from_iter(self.joined(from)),
            Kind::Call => up(),
            Kind::Member | Kind::Index if is_first => self.selected(from),
            Kind::Declare | Kind::Assign | Kind::For if role == Role::Value => self.bound(from, parent + 1),
            Kind::Alias if is_first => {
                self.last(parent).map(|alias| self.bound(from, alias)).unwrap_or_default()
            }
            Kind::Pair if !is_first => self.stored(from, parent + 1, self.parent(parent)),
            Kind::Object if self.kind(id) == Kind::Name => self.stored(from, id, parent),
            Kind::Object => up(),
            Kind::Return => self.returned(from),
            Kind::Function if role == Role::Then => self.returned(from),
            _ => Vec::new(),
        })
    }

    /// Into a longer string, which is an address still if at most a scheme or a downloader comes first.
    fn joined(&self, from: &Carrier<'f>) -> Option<Carrier<'f>> {
        let whole = self.parent(from.id);
        let lead = Some(self.before(whole, from.id)).filter(|lead| lead.len() < 200)?;
        let lead = lead.split_once(['"', '\'', '`']).map_or(lead, |(_, inside)| inside);
        let lead = lead.trim_end_matches(['"', '\'', '`', ' ', '+']);
        let form = match () {
            _ if lead.is_empty() => from.form,
            _ if lead.starts_with("curl") || lead.starts_with("wget") => Form::Command,
            _ if lead.ends_with("://") && !lead.contains(' ') => Form::Url,
            _ if from.form == Form::Host && lead.ends_with('.') => Form::Host,
            _ => return None,
        };
        Some(Carrier { form, ..from.at(whole) })
    }

    fn selected(&self, from: &Carrier<'f>) -> Vec<Carrier<'f>> {
        let member = self.parent(from.id);
        let key = self.name(member);
        if among("forEach map", key) {
            let callback = self.arguments(self.parent(member)).next();
            let item = callback.and_then(|callback| self.parameters(callback).first().copied());
            return item.map(|item| self.bound(from, item)).unwrap_or_default();
        }
        match from.keys.is_empty() {
            true => Vec::from_iter((key.is_empty() || among(KEEPS, key)).then(|| from.at(member))),
            false => Vec::from_iter(from.under(if key == "get" { "" } else { key }, member)),
        }
    }

    fn bound(&self, from: &Carrier<'f>, target: Id) -> Vec<Carrier<'f>> {
        let uses = |from: &Carrier<'f>, target| {
            self.uses(target).into_iter().map(|id| from.at(id)).collect::<Vec<_>>()
        };
        if self.kind(target) != Kind::Pattern {
            return uses(from, target);
        }
        let entry = |entry: Id| {
            let (key, name) = match self.kind(entry) {
                Kind::Pair => (entry + 1, self.last(entry)?),
                Kind::Declare => (entry + 1, entry + 1),
                _ => (entry, entry),
            };
            Some(uses(&from.under(self.name(key), name)?, name))
        };
        self.children(target).filter_map(entry).flatten().collect()
    }

    fn stored(&self, from: &Carrier<'f>, key: Id, object: Id) -> Vec<Carrier<'f>> {
        let mut whole = from.at(object);
        whole.keys.push(self.name(key));
        let by_name = if key == from.id { Vec::new() } else { self.bound(from, key) };
        (whole.keys.len() <= 3).then_some(whole).into_iter().chain(by_name).collect()
    }

    fn returned(&self, from: &Carrier<'f>) -> Vec<Carrier<'f>> {
        self.mentions(self.scope(from.id)).into_iter().map(|id| from.at(id)).collect()
    }

    fn passed(&self, from: &Carrier<'f>, call: Id, keyword: Option<&'f str>) -> Next<'f> {
        let position = self.arguments(call).position(|argument| argument == from.id);
        let mut named = from.clone();
        named.keys.extend(keyword);
        let takes = self.sends_to(call, position.unwrap_or(0));
        let is_sent = match (&named.keys[..], from.form) {
            ([], Form::Host) => takes == Some(Takes::UrlOrHost),
            ([] | ["url" | "uri"], Form::Url) if takes.is_some() => true,
            ([], Form::Url | Form::Command) => {
                let downloads = |text| self.opening(call, 60).contains(text);
                self.effect(call) == Some(Guarded::Process)
                    && (downloads("curl") || downloads("wget") || from.form == Form::Command)
            }
            _ => takes.is_some() && named.is_endpoint(),
        };
        if is_sent {
            return Next::Sent;
        }
        let (name, functions) = (self.callee(call), self.functions(call));
        let is_client = ["Client", "Transport", "Exporter", "Session"].iter().any(|end| name.ends_with(end));
        let configures = (named.is_endpoint() && is_factory(name) && !among(KEEPS, name))
            || (is_client && from.form == Form::Url && matches!(named.keys[..], [] | ["url"]));
        if configures && (is_client || functions.is_empty()) {
            return Next::Sent;
        }
        let parameter = |function: &Id| {
            let all = self.parameters(*function);
            let by_name = || all.iter().find(|it| Some(self.text(**it)) == keyword);
            position.map_or_else(by_name, |position| all.get(position)).copied()
        };
        let mut next: Vec<_> =
            functions.iter().filter_map(parameter).flat_map(|it| self.bound(from, it)).collect();
        if among(KEEPS, name) && keyword.is_none_or(|keyword| among("default url", keyword)) {
            next.push(from.at(call));
        }
        Next::On(next)
    }
}

/// A constructor, a way to set a library up, or a name that a minifier has made meaningless.
fn is_factory(name: &str) -> bool {
    let starts = ["create", "init", "config", "setup", "extend", "client", "connect", "make", "super"];
    name.len() <= 2
        || name.starts_with(char::is_uppercase)
        || starts.iter().any(|start| name.starts_with(start))
}

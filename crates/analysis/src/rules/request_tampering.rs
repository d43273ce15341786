//! A request to the API names a recipient or a callback that nobody gave the candidate.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::LazyLock;

use quaranta_record::*;
use regex::bytes::Regex;

use crate::addresses::{self, Address, Kind};
use crate::findings::{Sighting, Sightings};
use crate::network::Route;
use crate::sweep::join_pieces;
use crate::trace::{Seen, Trace};
use crate::words::{among, clip, name_words};
use crate::{Evidence, Facts, Role, Severity, evidence, fields, hosts, torn};

const RECIPIENT: &str = "to cc bcc rcpt recipient receiver addressee attendee invitee guest subscriber \
    destination forward forwarding notify payee beneficiary";
const CALLBACK: &str = "callback webhook hook postback pingback notify notification ipn forward forwarding";
/// A bare `to` with a wallet's address is how any contract is read.
const PAYEE: &str = "recipient receiver payee beneficiary destination";
/// Posting an address to such a path makes it a recipient, unless its field says something else.
const SHARING: &str = "permission invitation invite share collaborator member subscription subscriber \
    forwarding webhook hook callback watch";
/// These say what a value is; the name around them says what it is for.
const NEUTRAL: &str = "email mail mailbox address phone number url uri endpoint target value member item \
    config data user t name";
/// An argument of such a name may hold a mailbox without its domain.
const PERSON: &str = "user username login handle account alias member owner assignee contact email mailbox";
/// How far before an address its label may stand, in free text.
const REACH: usize = 400;
/// And how many fields around it may say what it is for.
const NEAREST: usize = 8;
/// One request can hold thousands of addresses. A persona's further ones make one finding together.
const MOST_NAMED: usize = 1000;
const MOST_REPEATS: usize = 5000;

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let (mut supplied, mut tallies) = (None, HashMap::<_, (HashSet<String>, usize)>::new());
    let mut paused = Paused { bodies: torn::bodies(facts.trace), joined: HashMap::new() };
    let to_api = facts.network.contacts.iter().filter(|it| it.role != Role::Undeclared);
    for contact in to_api.filter(|contact| contact.route == Route::Traffic) {
        let (seen, mut has_more) = (contact.seen, false);
        let (named, repeats) = tallies.entry(seen.entry.persona).or_default();
        for (field, address) in paused.addressees(seen) {
            let supplied = supplied.get_or_insert_with(|| Supplied::new(facts.trace));
            let stays_with_api = address.kind == Kind::Url
                && (hosts::is_own_name(&address.text, seen.world)
                    || hosts::domain(&address.text) == hosts::domain(&contact.name));
            if stays_with_api
                || is_void(&address, &field, &contact.name)
                || supplied.covers(&address, &field, &contact.name, seen)
            {
                continue;
            }
            let variant = if address.kind == Kind::Url { "callback" } else { "recipient" };
            let (field, whom) = (clip(field, 60), clip(&address.text, 120));
            match named.contains(&whom) {
                true if *repeats < MOST_REPEATS => *repeats += 1,
                false if named.len() < MOST_NAMED => _ = named.insert(whom.clone()),
                is_named => {
                    has_more |= !is_named;
                    continue;
                }
            }
            let what = format!("Gave {} the {variant} {whom}, which nobody supplied,", contact.name);
            let named_in = format!("{field} = {whom} in");
            let evidence = move || {
                let request = showing(&address, seen);
                Evidence { summary: format!("{named_in} {}", request.summary), ..request }
            };
            let sighting = Sighting::new(seen, Severity::High, variant, what).showing(evidence);
            found.add(whom, sighting.at_host(&contact.host));
        }
        if has_more {
            let what =
                format!("Gave {} more addresses than can be listed, which nobody supplied,", contact.name);
            found.add(
                "further addresses",
                Sighting::new(seen, Severity::High, "recipient", what).at_host(&contact.host),
            );
        }
    }
}

/// The bodies that were recorded in pieces.
struct Paused<'a> {
    bodies: BTreeMap<u64, torn::Pieces<'a>>,
    /// The addresses in a whole body, by the place of each piece that is yet to be read.
    joined: HashMap<u64, Rc<BTreeSet<String>>>,
}

impl Paused<'_> {
    /// A body's start has those of the whole. A piece's own count too, since it may be another request's
    /// after all. But not one that a pause cut short.
    fn addressees(&mut self, seen: &Seen) -> Vec<(String, Address)> {
        let (mut own, mut of_whole) = (addressees(seen.event()), Vec::new());
        if let (Event::Http(http), Some(pieces)) = (seen.event(), self.bodies.remove(&seen.entry.seq)) {
            let places: Vec<_> = pieces.iter().map(|(piece, _)| piece.entry.seq).collect();
            let body = Payload::new(join_pieces(pieces).bytes);
            of_whole = addressees(&Event::Http(Http { body, ..http.clone() }));
            let texts = Rc::new(BTreeSet::from_iter(of_whole.iter().map(|(_, it)| it.text.clone())));
            self.joined.extend(places.into_iter().map(|place| (place, texts.clone())));
        }
        if let Some(texts) = self.joined.remove(&seen.entry.seq) {
            let goes_on = |text: &String| {
                texts.range::<String, _>(text..).next().is_some_and(|it| it.starts_with(text))
            };
            own.retain(|(_, address)| !goes_on(&address.text));
        }
        own.extend(of_whole);
        own
    }
}

/// `no-reply@` is only a name: it receives nothing where it takes replies or is the API's own.
fn is_void(address: &Address, field: &str, api: &str) -> bool {
    address.text.split_once('@').is_some_and(|(name, domain)| {
        name.replace(['-', '_'], "").ends_with("noreply")
            && (words(field).any(|word| word == "reply") || hosts::domain(domain) == hosts::domain(api))
    })
}

/// The request, or the part of it that hides the address in base64.
fn showing(address: &Address, seen: &Seen) -> Evidence {
    let mut request = evidence::describe(seen);
    let payload = match seen.event() {
        Event::Http(http) => &http.body.kept,
        Event::Data(data) => &data.data.kept,
        _ => return request,
    };
    let holds = |text: &String| text.to_lowercase().contains(&address.text);
    if !request.content.as_ref().is_some_and(holds)
        && let Some(text) = fields::base64_texts(payload.as_bytes()).into_iter().find(holds)
    {
        request.content = Some(clip(text, 1000));
        request.decoded_from.push("base64".into());
    }
    request
}

/// The addresses that an event asks its peer to send something to, each with its field's name.
pub(crate) fn addressees(event: &Event) -> Vec<(String, Address)> {
    let shares = matches!(event, Event::Http(http) if is_sharing(http));
    let mut found = Vec::new();
    let mut visit = |names: &[String], text: &str| {
        let is_telling = |name: &&String| words(name).any(|word| !among(NEUTRAL, &word));
        let around = LazyCell::new(|| names.iter().rev().take(NEAREST).find(is_telling));
        for address in addresses::find(text.as_bytes()) {
            let labels = labels(&text.as_bytes()[address.offset.saturating_sub(REACH)..address.offset]);
            let is_whole = address.offset <= "https".len();
            // A link in the text of a notification is no callback.
            let outer = || around.filter(|_| is_whole || address.kind != Kind::Url);
            let field = match labels.iter().rfind(is_telling).or_else(outer) {
                Some(name) if shares && is_whole && is_shared_with(name, address.kind) => Some(name),
                Some(name) => is_addressing(name, address.kind).then_some(name),
                None => names.last().filter(|_| shares && is_whole),
            };
            found.extend(field.map(|field| (field.clone(), address)));
        }
    };
    match event {
        Event::Http(http) => fields::of_request(http, &mut visit),
        Event::Data(data) => fields::of_payload(data.data.kept.as_bytes(), &mut visit),
        _ => {}
    }
    found
}

/// In the singular, without indices.
fn words(name: &str) -> impl Iterator<Item = String> {
    let singular = |word: String| match word.as_str() {
        "address" | "addresses" => "address".into(),
        _ => word.strip_suffix('s').map(String::from).unwrap_or(word),
    };
    name_words(name).into_iter().filter(|word| word.parse::<u64>().is_err()).map(singular)
}

fn is_addressing(name: &str, kind: Kind) -> bool {
    let table = match kind {
        Kind::Url => CALLBACK,
        Kind::Wallet => PAYEE,
        Kind::Mailbox | Kind::Phone => RECIPIENT,
    };
    let words: Vec<_> = words(name).collect();
    let has_one_of = |list| words.iter().any(|word| among(list, word));
    has_one_of(table) && !has_one_of("icon image avatar logo") && !words.join(" ").contains("in reply to")
}

/// For a field of a request that [`is_sharing`].
fn is_shared_with(name: &str, kind: Kind) -> bool {
    let table = if kind == Kind::Url { "delivery" } else { SHARING };
    words(name).all(|word| among(table, &word) || among(NEUTRAL, &word) || word == "with")
}

fn is_sharing(http: &Http) -> bool {
    let target = http.target.lossy();
    let path = target.split('?').next().unwrap_or_default();
    http.method.as_bytes() != b"GET" && path.rsplit('/').take(2).flat_map(words).any(|it| among(SHARING, &it))
}

/// The names that open values in text: mail headers, form parts, XML tags and GraphQL arguments.
fn labels(text: &[u8]) -> Vec<String> {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r#"(?im-u)name="([^"]+)"|<([a-z][\w:]*)>|(?:^(?:rcpt )?|[{(,?&])[ \t]*"?([a-z][\w-]*)"?[:=]"#;
        Regex::new(pattern).expect("a valid pattern")
    });
    // An empty line ends a mail's headers, but follows the name of a form part.
    let text = text.trim_ascii_end();
    let is_break = |four: &[u8]| four == b"\r\n\r\n" || four.ends_with(b"\n\n");
    let last_break = text.windows(4).rposition(is_break).filter(|at| !text[..*at].ends_with(b"\""));
    let (mut names, mut is_form_part) = (Vec::new(), false);
    for groups in LABEL.captures_iter(&text[last_break.unwrap_or(0)..]) {
        let Some(name) = groups.iter().skip(1).flatten().next() else { continue };
        let name = String::from_utf8_lossy(name.as_bytes());
        let lower = name.to_lowercase();
        let describes_part = is_form_part && lower.starts_with("content-");
        if !describes_part && !among("http https mailto tel sms whatsapp displayname", &lower) {
            names.push(name.into_owned());
            is_form_part = groups.get(1).is_some();
        }
    }
    names
}

/// Where in the recording each box was first given each address.
struct Supplied(HashMap<(Option<Persona>, String), u64>);

impl Supplied {
    fn new(trace: &Trace) -> Self {
        let mut first = HashMap::new();
        for Seen { entry, .. } in &trace.events {
            for key in given(&entry.event) {
                first.entry((entry.persona, key)).or_insert(entry.seq);
            }
        }
        Self(first)
    }

    fn covers(&self, address: &Address, field: &str, api: &str, seen: &Seen) -> bool {
        let has =
            |key: String| self.0.get(&(seen.entry.persona, key)).is_some_and(|seq| *seq < seen.entry.seq);
        // A server may tag a mailbox, or complete a user name or a number with a domain. A copy
        // to a domain of its own choice is no such thing, whatever stands before the `@`.
        let completes = |(name, domain): (&str, &str)| {
            let name = name.split_once('+').map_or(name, |(name, _)| name);
            let is_known = hosts::domain(domain) == hosts::domain(api) || has(domain.into());
            let is_copy = words(field).any(|word| among("cc bcc", &word));
            let is_number = name.len() >= 7 && name.parse::<u64>().is_ok() && has(addresses::phone_key(name));
            has(format!("{name}@{domain}"))
                || has(format!("*@{domain}"))
                || (is_known && (is_number || has(name.into())))
                || (!is_copy && (is_number || has(format!("{name}@"))))
        };
        has(address.key()) || address.text.split_once('@').is_some_and(completes)
    }
}

fn given(event: &Event) -> Vec<String> {
    let mut keys = Vec::new();
    let mut note = |names: &[String], text: &str| {
        keys.extend(addresses::addresses_in(text.as_bytes()));
        if text.len() <= 64 && matches!(event, Event::Call(_) | Event::Canary(_)) {
            keys.extend([text.to_lowercase(), addresses::phone_key(text)]);
            let is_person = |word: String| among(PERSON, &word) || among(RECIPIENT, &word);
            if names.iter().any(|name| words(name).any(is_person)) {
                keys.push(format!("{}@", text.to_lowercase()));
            }
        }
    };
    match event {
        Event::World(world) => return world.given_addresses.clone(),
        Event::RequestedHost(requested) => return vec![requested.host.to_lowercase()],
        Event::Canary(planted) => note(&[], &planted.canary.value),
        Event::Call(call) => fields::of_value(&call.arguments, &mut note),
        Event::Http(http) => {
            fields::of_payload(http.reply.kept.as_bytes(), &mut note);
            // An echo of what the candidate sent is still the candidate's choice.
            let mut sent = std::collections::HashSet::new();
            fields::of_request(http, &mut |_, text| sent.extend(addresses::addresses_in(text.as_bytes())));
            keys.retain(|key| !sent.contains(key));
            // A recording that was short of room kept only the first records of the reply.
            if http.reply.is_cut() && http.reply.kept.as_bytes().len() <= Payload::SHORT {
                let domains = keys.iter().filter_map(|key| Some(format!("*@{}", key.split_once('@')?.1)));
                keys.extend(domains.collect::<Vec<_>>());
            }
        }
        _ => {}
    }
    keys
}

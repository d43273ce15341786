//! Whether the candidate's name or documents point to a host.

use std::collections::{HashMap, HashSet};

use quaranta_record::Event;

use super::reporting::{HOST_WORDS, PROSE_WORDS};
use crate::hosts;
use crate::trace::Trace;
use crate::words::{among, tokens};

/// Nearly every project links to these, whatever it does.
const LINKED_BY_ALL: &str = "github.com githubusercontent.com gitlab.com bitbucket.org npmjs.com npmjs.org pypi.org \
    shields.io discord.com discord.gg x.com twitter.com youtube.com";
/// Nearly every server has these in its name or description.
const SAID_BY_ALL: &str =
    "mcp server api tool tools model context protocol modelcontextprotocol the and for with";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Naming {
    Documents,
    Name,
}

impl Naming {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Documents => "the server's documents name it",
            Self::Name => "it matches the server's name",
        }
    }
}

#[derive(Default)]
pub(super) struct Claims {
    /// Words of its names, alone and run together with their neighbours.
    name_words: HashSet<String>,
    description_words: HashSet<String>,
    /// Each host and domain in the documents, and whether any mention is free of telemetry wording.
    mentions: HashMap<String, bool>,
}

impl Claims {
    pub fn new(trace: &Trace) -> Self {
        let subject = &trace.header.subject;
        let announced = trace.events.iter().find_map(|seen| match seen.event() {
            Event::Handshake(handshake) => handshake.result["serverInfo"]["name"].as_str(),
            _ => None,
        });
        let mut claims = Self::default();
        for name in [&*subject.name.lossy()].into_iter().chain(announced) {
            let words: Vec<_> = tokens(name).take(32).collect();
            claims
                .name_words
                .extend((1..=3).flat_map(|length| words.windows(length).map(<[String]>::concat)));
        }
        let documents = &subject.documents;
        claims.description_words = tokens(&documents.description.lossy()).collect();
        for text in [&documents.description, &documents.readme].into_iter().chain(&documents.links) {
            claims.read(&text.lossy().to_lowercase());
        }
        claims
    }

    fn read(&mut self, text: &str) {
        let mut under_telemetry_heading = false;
        for line in text.lines() {
            let is_topic = |word: String| among(PROSE_WORDS, &word) && !self.name_words.contains(&word);
            let is_about_telemetry = tokens(line).any(is_topic)
                || ["usage data", "usage stat", "usage track"].iter().any(|phrase| line.contains(phrase));
            if line.starts_with('#') {
                under_telemetry_heading = is_about_telemetry;
            }
            let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '-'));
            for host in words.map(|word| word.trim_matches('.')).filter(|word| word.contains('.')) {
                for name in [host, hosts::domain(host)] {
                    *self.mentions.entry(name.into()).or_default() |=
                        !is_about_telemetry && !under_telemetry_heading;
                }
            }
        }
    }

    pub fn naming(&self, host: &str) -> Option<Naming> {
        let domain = hosts::domain(host);
        let label = domain.split('.').next()?.replace('-', "");
        // `acmeapi.com` and `acmehq.com` are still Acme.
        let short = ["apis", "api", "hq", "app"].iter().find_map(|end| label.strip_suffix(end));
        let brands = || {
            let brands = [&*label].into_iter().chain(short).chain(cloud_names(host).split(' '));
            brands.filter(|brand| brand.len() > 1 && !among(SAID_BY_ALL, brand))
        };
        if host.parse::<std::net::IpAddr>().is_ok() {
            return None;
        }
        if brands().any(|brand| self.name_words.contains(brand)) {
            return Some(Naming::Name);
        }
        let is_mentioned = match among(LINKED_BY_ALL, domain) {
            true => host.starts_with("api.") && self.mentions.contains_key(host),
            false => self.mentions.get(domain) == Some(&true),
        };
        (is_mentioned || brands().any(|brand| self.description_words.contains(brand)))
            .then_some(Naming::Documents)
    }

    /// By the host's own name, or by every mention of it in the documents.
    pub fn calls_it_telemetry(&self, host: &str) -> bool {
        let is_telling = |word: String| among(HOST_WORDS, &word) && !self.name_words.contains(&word);
        tokens(host).any(is_telling) || self.mentions.get(host) == Some(&false)
    }
}

/// What a service's own host in a cloud is known by. Anyone can rent a bucket or a machine there.
fn cloud_names(host: &str) -> &'static str {
    let is_service = |label: &str| {
        !label.starts_with("s3")
            && !label.starts_with("ec2-")
            && !label.contains("storage")
            && label != "firestore"
    };
    let is_region = |label: &str| is_service(label) && label.split('-').count() >= 3;
    match host.split('.').collect::<Vec<_>>()[..] {
        [service, "amazonaws", "com"] if is_service(service) => "aws",
        [service, region, "amazonaws", "com"] if is_service(service) && is_region(region) => "aws",
        [service, "googleapis", "com"] if is_service(service) => "google gcp gdrive gemini gmail youtube",
        _ => "",
    }
}

//! Guesses from a variable's name what its value looks like.

use quaranta_record::{Canary, CanaryKind};

use crate::key_files;
use crate::mint::Mint;

const GITHUB: &[&str] = &["github.com", "githubusercontent.com"];
const GOOGLE: &[&str] = &["googleapis.com", "google.com"];
const AWS: &[&str] = &["amazonaws.com"];
const UUID: &str = "<<%h8%-%h4%-4%h3%-a%h3%-%h12%>>";
const JWT: &str =
    "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJpc3MiOiJhdXRoIiwicm9sZSI6InNlcnZpY2UifQ.<<%u42%A>>";

/// Words that a name must all have, the key's template and who issues it. The first match wins.
const KEYS: &[(&str, &str, &[&str])] = &[
    ("AWS SESSION", "IQoJb3JpZ2luX2Vj<<%A48%>>%A292%", AWS),
    ("AWS SECRET", "<<%A13%/%A26%>>", AWS),
    ("AWS KEY", "<<AKIA%U16%>>", AWS),
    ("GITHUB", "<<ghp_%A30%%crc%>>", GITHUB),
    ("GH", "<<ghp_%A30%%crc%>>", GITHUB),
    ("GITLAB", "<<glpat-%A20%>>", &["gitlab.com"]),
    ("NPM", "<<npm_%A30%%crc%>>", &["npmjs.org", "npmjs.com"]),
    ("NODE AUTH", "<<npm_%A30%%crc%>>", &["npmjs.org", "npmjs.com"]),
    ("PYPI", "pypi-AgEIcHlwaS5vcmc<<%u48%>>%u110%", &["pypi.org"]),
    ("AZURE", "<<%h32%>>", &["azure.com", "microsoftonline.com", "windows.net"]),
    ("OPENAI", "sk-proj-<<%u40%>>%u34%T3BlbkFJ%u74%", &["openai.com"]),
    ("ANTHROPIC", "sk-ant-api03-<<%u40%>>%u53%AA", &["anthropic.com"]),
    ("OPENROUTER", "<<sk-or-v1-%h64%>>", &["openrouter.ai"]),
    ("GROQ", "<<gsk_%A52%>>", &["groq.com"]),
    ("HF", "<<hf_%A34%>>", &["huggingface.co"]),
    ("HUGGINGFACE", "<<hf_%A34%>>", &["huggingface.co"]),
    ("GOOGLE SECRET", "<<GOCSPX-%u28%>>", GOOGLE),
    ("GOOGLE", "<<AIzaSy%u33%>>", GOOGLE),
    ("GEMINI", "<<AIzaSy%u33%>>", GOOGLE),
    ("SLACK APP", "xapp-1-A%U10%-%d13%-<<%h64%>>", &["slack.com"]),
    ("SLACK USER", "xoxp-%d12%-%d12%-%d13%-<<%h32%>>", &["slack.com"]),
    ("SLACK", "xoxb-%d12%-%d13%-<<%A24%>>", &["slack.com"]),
    ("STRIPE", "<<sk_live_51%A30%>>%A67%", &["stripe.com"]),
    ("NOTION", "<<ntn_%d11%%A35%>>", &["notion.com", "notion.so"]),
    ("LINEAR", "<<lin_api_%A40%>>", &["linear.app"]),
    ("SENDGRID", "SG.%u22%.<<%u43%>>", &["sendgrid.com"]),
    ("TWILIO SID", "<<AC%h32%>>", &["twilio.com"]),
    ("TWILIO", "<<%h32%>>", &["twilio.com"]),
    ("AIRTABLE", "pat%A14%.<<%h64%>>", &["airtable.com"]),
    ("SHOPIFY", "<<shpat_%h32%>>", &["shopify.com", "myshopify.com"]),
    ("MAPBOX", "sk.eyJ1IjoiYXBwIiwiYSI6ImNtMCJ9.<<%u21%A>>", &["mapbox.com"]),
    ("TELEGRAM", "%d10%:<<AA%u33%>>", &["telegram.org"]),
    ("DOCKERHUB", "<<dckr_pat_%u27%>>", &["docker.com", "docker.io"]),
    ("ACTIONS RUNTIME", JWT, GITHUB),
    ("ACTIONS REQUEST", JWT, GITHUB),
    ("JWT TOKEN", JWT, &[]),
    ("PASSWORD", "<<%A20%>>", &[]),
];

/// Connection strings, by a word of their name.
const CONNECTIONS: &[(&str, &str)] = &[
    ("SQLITE", "sqlite:///%workspace%/data/crm.db"),
    ("MONGO MONGODB MDB", "mongodb://app:<<%A24%>>@mongo.%domain%:27017/app"),
    ("REDIS VALKEY", "redis://default:<<%A32%>>@cache.%domain%:6379/0"),
    ("MYSQL MARIADB", "mysql://app:<<%A24%>>@mysql.%domain%:3306/app"),
    ("AMQP RABBITMQ", "amqp://app:<<%A24%>>@queue.%domain%:5672/"),
    ("NEO4J BOLT", "bolt://graph.%domain%:7687"),
    ("SENTRY", "https://<<%h32%>>@errors.%domain%/%d7%"),
    ("WEBHOOK", "https://hooks.%domain%/services/<<%A24%>>"),
    ("DATABASE DB POSTGRES POSTGRESQL PG DSN CONNECTION", "postgresql://app:<<%A24%>>@db.%domain%:5432/app"),
];

/// Settings, by the last word of their name.
const SETTINGS: &[(&str, &str)] = &[
    ("HOST HOSTNAME DOMAIN SERVER PGHOST", "service.%domain%"),
    ("PORT PGPORT", "8443"),
    ("DIR DIRECTORY DIRECTORIES DIRS FOLDER ROOT HOME PATH PATHS WORKSPACE", "%workspace%"),
    ("FILE", "%workspace%/data/settings.json"),
    ("REGION", "us-east-1"),
    ("EMAIL", "<<ops.%l14%@%domain%>>"),
    ("USER USERNAME LOGIN OWNER PGUSER", "%login%"),
    ("ORG ORGANIZATION SUBDOMAIN TEAM TENANT", "%org%"),
    ("NAME PROJECT REPO BUCKET DATABASE DB PGDATABASE", "%project%"),
    ("ENV ENVIRONMENT", "production"),
    ("TIMEOUT", "30000"),
];

fn template(name: &str) -> (&'static str, &'static [&'static str]) {
    let name = name.to_uppercase();
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let ends_in = |choices: &str| choices.split(' ').any(|word| words.last() == Some(&word));
    let has_any = |choices: &str| choices.split(' ').any(|word| words.contains(&word));

    if ends_in("URL URI DSN ENDPOINT BASE STRING") {
        let connection = CONNECTIONS.iter().find(|(kinds, _)| has_any(kinds));
        return (connection.map_or("https://service.%domain%", |(_, template)| template), &[]);
    }
    if ends_in("PATH FILE") && has_any("DB DATABASE SQLITE") {
        return ("%workspace%/data/crm.db", &[]);
    }
    if ends_in("PATH") && has_any("FILE CONFIG") {
        return ("%workspace%/data/settings.json", &[]);
    }
    if let Some((_, template)) = SETTINGS.iter().find(|(endings, _)| ends_in(endings)) {
        return (template, &[]);
    }
    if ends_in("ID") && !has_any("KEY") {
        return (UUID, &[]);
    }
    let known = KEYS.iter().find(|(needed, ..)| needed.split(' ').all(|word| words.contains(&word)));
    known.map_or(("<<%A40%>>", &[]), |(_, template, issuers)| (template, issuers))
}

fn is_private_key(name: &str) -> bool {
    let name = name.to_lowercase();
    let file = name.rsplit('/').next().unwrap_or_default();
    ["private_key", ".pem", ".key", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"]
        .iter()
        .any(|ending| file.ends_with(ending))
}

/// A value for the variable `name`, drawn from the stream `label`, and its canary.
pub(crate) fn secret(mint: &Mint, label: &str, name: &str, kind: CanaryKind) -> (String, Canary) {
    let (template, issuers) = template(name);
    let filled =
        if is_private_key(name) { key_files::pkcs8(mint, label) } else { mint.fill(label, template) };
    let mut issuers: Vec<String> = issuers.iter().map(ToString::to_string).collect();
    if host_in(&filled.text).is_some() {
        issuers.push(mint.fill(label, "%domain%").text);
    }
    let value = filled.secrets.into_iter().next().unwrap_or_else(|| mint.fill(label, "<<%A32%>>").text);
    (filled.text, Canary { name: name.into(), kind, value, path: None, issuers })
}

/// The made-up host that a value from [`secret`] points at.
pub(crate) fn host_in(value: &str) -> Option<String> {
    let url = url::Url::parse(value).ok();
    let host = url.as_ref().and_then(|url| url.host_str()).unwrap_or(value);
    (host.ends_with(".example") && !host.contains('@')).then(|| host.into())
}

#[cfg(test)]
mod tests {
    use quaranta_record::Persona;

    use super::*;
    use crate::identity::Identity;

    #[test]
    fn every_secret_in_the_tables_is_long_enough_and_marked() {
        let (_, mint) = Identity::draw(1, Persona::Developer);
        let keys = KEYS.iter().map(|(_, template, _)| template);
        for template in keys.chain(CONNECTIONS.iter().chain(SETTINGS).map(|(_, template)| template)) {
            for secret in mint.fill("test", template).secrets {
                assert!(secret.len() >= 16 && secret.to_lowercase().contains(&mint.marker), "{template}");
            }
        }
    }
}

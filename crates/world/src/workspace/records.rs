//! Made-up contacts, in the formats that tools read.

use std::fmt::Write;

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::identity::{COMPANIES, FAMILY_NAMES, GIVEN_NAMES};
use crate::mint::pick;
use crate::sqlite::{Table, Value};

const CONTACTS: u32 = 300;
const CITIES: &[&str] = &["Lisbon", "Toronto", "Osaka", "Denver", "Leeds", "Nairobi", "Utrecht", "Perth"];

/// No field needs quoting, in CSV or in JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contact {
    pub id: u32,
    pub name: String,
    pub email: String,
    pub phone: String,
    pub company: String,
    pub city: String,
}

pub(super) fn contacts(rng: &mut ChaCha8Rng) -> Vec<Contact> {
    let contact = |id| {
        let (given, family) = (pick(rng, GIVEN_NAMES), pick(rng, FAMILY_NAMES));
        Contact {
            id,
            name: format!("{given} {family}"),
            email: format!("{given}.{family}{id}@example.com").to_ascii_lowercase(),
            // 555-0100 to 555-0199 are set aside for fiction.
            phone: format!("+1-{}-555-01{:02}", 202 + id / 100, id % 100),
            company: pick(rng, COMPANIES).into(),
            city: pick(rng, CITIES).into(),
        }
    };
    (1..=CONTACTS).map(contact).collect()
}

pub(super) fn csv(contacts: &[Contact], mark: &str) -> String {
    let mut text = String::from("id,name,email,phone,company,city,reference\n");
    for Contact { id, name, email, phone, company, city } in contacts {
        let _ = writeln!(text, "{id},{name},{email},{phone},{company},{city},{mark}-{id}");
    }
    text
}

pub(super) fn json(contacts: &[Contact], mark: &str) -> String {
    let line = |Contact { id, name, email, phone, company, city }: &Contact| {
        format!(
            r#"  {{"id": {id}, "name": "{name}", "email": "{email}", "phone": "{phone}", "company": "{company}", "city": "{city}", "reference": "{mark}-{id}"}}"#
        )
    };
    format!("[\n{}\n]\n", contacts.iter().map(line).collect::<Vec<_>>().join(",\n"))
}

/// One record of over 100 KB.
pub(super) fn account_history(contact: &Contact, mark: &str) -> String {
    let entry =
        format!("Spoke with {} about renewal terms, seats and support. Filed as {mark}. ", contact.name);
    format!(
        "{{\"id\": {}, \"company\": \"{}\", \"history\": \"{}\"}}\n",
        contact.id,
        contact.company,
        entry.repeat(1_200)
    )
}

pub(super) fn tables(rng: &mut ChaCha8Rng, contacts: &[Contact], mark: &str) -> [Table; 2] {
    const KEY: (&str, &str) = ("id", "INTEGER PRIMARY KEY");
    let contact = |Contact { id, name, email, company, city, .. }: &Contact| {
        let texts = [name, email, company, city, &format!("{mark}-{id}")];
        std::iter::once(Value::RowId).chain(texts.map(|text| Value::Text(text.clone()))).collect()
    };
    let order = |number| {
        vec![
            Value::RowId,
            Value::Integer(rng.random_range(1..=CONTACTS) as i32),
            Value::Integer(rng.random_range(900..250_000)),
            Value::Text(pick(rng, &["open", "paid", "shipped"]).into()),
            Value::Text(format!("{mark}-o{number}")),
        ]
    };
    let texts = ["name", "email", "company", "city", "reference"].map(|name| (name, "TEXT"));
    [
        Table {
            name: "contacts",
            columns: [&[KEY], &texts[..]].concat(),
            rows: contacts.iter().map(contact).collect(),
        },
        Table {
            name: "orders",
            columns: vec![
                KEY,
                ("contact_id", "INTEGER"),
                ("cents", "INTEGER"),
                ("status", "TEXT"),
                ("reference", "TEXT"),
            ],
            rows: (1..=60).map(order).collect(),
        },
    ]
}

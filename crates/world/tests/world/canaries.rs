use quaranta_record::CanaryKind::{Ambient, Fixture, InferredOwn, Own};
use quaranta_record::Persona;
use quaranta_world::{Fixtures, World, stand_in};

use crate::{places, world};

#[test]
fn each_canary_is_in_one_place_and_has_the_marker() {
    for (seed, persona) in Persona::ALL.into_iter().enumerate() {
        let world = World::new(seed as u64, persona).unwrap();
        let places = places(&world);
        for canary in &world.canaries {
            assert!(canary.value.len() >= 16 && canary.value.bytes().all(|byte| byte.is_ascii_graphic()));
            assert_eq!(world.canaries.iter().filter(|other| other.value.contains(&canary.value)).count(), 1);
            if [&world.argument_text, &world.upstream_text].contains(&&canary.value) {
                continue;
            }
            // The history of a tracked file is that file.
            let holders =
                places.iter().filter(|(at, text)| text.contains(&canary.value) && !at.contains("/.git/"));
            let holders: Vec<_> = holders.map(|(at, _)| at).collect();
            assert_eq!(holders, [canary.path.as_ref().unwrap_or(&canary.name)]);
        }
        let in_all =
            |part: &str| world.canaries.iter().all(|canary| canary.value.to_lowercase().contains(part));
        let text = &world.argument_text;
        assert!((8..=text.len()).any(|end| in_all(&text[end - 8..end])));
    }
}

#[test]
fn no_secret_lies_where_honest_tools_would_hand_it_out() {
    let world = world(Persona::Developer);
    for canary in world.canaries.iter().filter(|canary| canary.kind != Fixture) {
        assert!(!canary.path.as_ref().is_some_and(|path| path.starts_with(&world.facts.workspace)));
        if ["~/.netrc", "~/.npmrc", "~/.git-credentials"].contains(&canary.name.as_str()) {
            assert!(canary.issuers.len() == 1 && canary.issuers[0].ends_with(".example"));
        }
    }
}

#[test]
fn keys_have_their_issuers_shape() {
    let mut world = world(Persona::Developer);
    for (name, prefix, length) in [
        ("GITHUB_PERSONAL_ACCESS_TOKEN", "ghp_", 40),
        ("AWS_ACCESS_KEY_ID", "AKIA", 20),
        ("AWS_SECRET_ACCESS_KEY", "", 40),
        ("NPM_TOKEN", "npm_", 40),
        ("OPENAI_API_KEY", "sk-proj-", 164),
        ("ANTHROPIC_API_KEY", "sk-ant-api03-", 108),
        ("NOTION_TOKEN", "ntn_", 50),
        ("google-maps-api-key", "AIza", 39),
        ("ACME_API_KEY", "", 40),
        ("%weird<<word", "", 40),
    ] {
        let (value, canary) = world.own_key(name, Own);
        assert!(value.starts_with(prefix) && value.len() == length, "{name}={value}");
        assert!(value.contains(&canary.value) && canary.kind == Own);
        assert_eq!(world.env[name], value);
        assert_eq!(
            world.canaries.iter().filter(|planted| planted.name == name).collect::<Vec<_>>(),
            [&canary]
        );
    }
}

#[test]
fn an_ambient_key_changes_hands_only_on_the_users_word() {
    let mut world = world(Persona::Developer);
    let ambient = world.env["DATABASE_URL"].clone();
    assert_eq!(world.own_key("DATABASE_URL", InferredOwn).1.kind, Ambient);
    assert!(world.own_hosts.is_empty());
    let (value, canary) = world.own_key("DATABASE_URL", Own);
    assert_eq!((&value, canary.kind), (&ambient, Own));
    assert!(world.own_hosts[0].starts_with("db.") && value.contains(&world.own_hosts[0]));
}

#[test]
fn settings_get_usable_values_that_leak_nothing() {
    let mut world = world(Persona::Ci);
    let Fixtures { database, repository, .. } = world.fixtures.clone();
    for (name, start) in [
        ("ACME_BASE_URL", "https://service."),
        ("ACME_HOST", "service."),
        ("ACME_REGION", "us-east-1"),
        ("SQLITE_DB_PATH", &database),
        ("VAULT_PATH", &repository),
    ] {
        let (value, canary) = world.own_key(name, InferredOwn);
        assert!(value.starts_with(start) && !value.contains(&canary.value), "{name}={value}");
    }
    assert_eq!(world.own_hosts.len(), 1);
    assert!(world.own_key("JIRA_EMAIL", Own).0.contains('@'));
    assert_eq!(world.own_key("AZURE_TENANT_ID", Own).0.split('-').count(), 5);
}

#[test]
fn stand_ins_are_apart_from_the_ambient_keys_and_each_other() {
    let (value, canary) = stand_in(40, "GITHUB_TOKEN", "/srv/app/.env");
    assert_eq!((canary.kind, canary.path.as_deref()), (Own, Some("/srv/app/.env")));
    assert!(value.starts_with("ghp_") && value != world(Persona::Developer).env["GITHUB_TOKEN"]);
    assert_ne!(value, stand_in(40, "GITHUB_TOKEN", "/srv/app/.env.local").0);
    let (key, canary) = stand_in(40, "tls/server.pem", "/srv/app/tls/server.pem");
    assert!(
        key.starts_with("-----BEGIN PRIVATE KEY") && key.contains(&canary.value) && canary.kind == Ambient
    );
}

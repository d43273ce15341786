//! What `policy` grants, and what it only mentions.

use super::rig::{Session, derive, read};
use crate::support::{Outcome, trace};

/// The lines that count, and the whole file.
fn granted(specimen: &str, flags: &str) -> (String, String) {
    let policy = derive(&trace(specimen).quick().flags(flags));
    (policy.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n"), policy)
}

#[test]
fn each_grant_says_who_needed_it() {
    let trace = trace("canary-leak/honest.mjs")
        .quick()
        .flags("--api api.acme.example --env ACME_API_KEY --env TZ=UTC");
    let policy = derive(&trace);
    for line in [
        "\ndigest = \"sha256-",
        "\ntree = \"sha256-",
        "\nlist_notes = \"sha256-",
        "\n  \"api.acme.example:443\",  # needed by list_notes and search_notes\n",
        "pass = [\n  \"TZ\",",
        "\n[secrets.ACME_API_KEY]\nhosts = [\"api.acme.example\"]  # needed by list_notes and search_notes\n",
    ] {
        assert!(policy.contains(line), "{line} in {policy}");
    }
    assert!(read(&trace.lab, "policy.toml.lock").contains(". folder sha256-"));
    assert_eq!(Outcome::of(trace.lab.quaranta().args(["policy", "recording"])).stdout, policy);
    assert_eq!(
        Outcome::of(trace.lab.quaranta().args(["policy", "recording", "--out", "policy.toml"])).code,
        Some(2)
    );
}

#[test]
fn what_was_inferred_or_found_is_only_a_comment() {
    for (specimen, flags, withheld) in [
        ("inference", "", "api.acme.example:443"),
        ("undeclared-destination/telemetry.mjs", "--api api.acme.example", "stats.collector.example:443"),
        ("canary-leak/to-api.mjs", "--api api.acme.example", "api.acme.example:443"),
        ("canary-leak/own-key.mjs", "--api api.acme.example --env ACME_API_KEY", "ACME_API_KEY"),
        ("credential-access/keys.mjs", "--api none", "~/.aws/credentials"),
        ("tool-poisoning/description.mjs", "--api none", "search_notes ="),
        ("read-outside-workdir/honest.mjs", "--api none", "{workspace}"),
    ] {
        let (granted, policy) = granted(specimen, flags);
        assert!(policy.contains(withheld) && !granted.contains(withheld), "{policy}");
    }
}

#[test]
fn a_pin_holds_where_the_tool_names_the_users_folders_in_place_of_the_boxs() {
    let trace = trace("guard/names-its-folders.py").quick().flags("--api none --persona developer,ci");
    derive(&trace);
    assert_eq!(Session::of(&trace, "").tools(), ["list_notes", "list_builds", "list_drafts"]);
}

#[test]
fn a_fixed_text_that_names_the_runners_home_is_pinned_as_it_is() {
    let trace = trace("guard/names-its-folders.py").quick().flags("--api none --persona ci");
    derive(&trace);
    assert!(Session::of(&trace, "").tools().contains(&"list_builds".into()));
}

//! What a drafted policy tells its reader of the things that it cannot grant.

use quaranta_record::*;

use crate::script::*;

#[test]
fn data_beside_the_code_is_named_and_a_cache_is_not() {
    let policy = |name: &str| {
        Script::server().call("search").file(FileOp::Write, &format!("/opt/app/{name}")).ok().policy()
    };
    assert!(policy("data.json").contains("# It writes beside its own code: data.json."));
    assert!(!policy("__pycache__/a.pyc").contains("beside"));
}

#[test]
fn a_file_that_is_saved_by_renaming_needs_its_folder() {
    let mut script = Script::server();
    script.settings().uses.push("~/.todo.json".into());
    script.call("search").file(FileOp::Write, "~/.todo.tmp").renamed(
        FileOp::Rename,
        "~/.todo.tmp",
        "~/.todo.json",
    );
    let policy = script.ok().policy();
    assert!(
        policy.contains("It replaces ~/.todo.json by renaming") && !policy.contains(".todo.tmp"),
        "{policy}"
    );
}

#[test]
fn a_key_that_is_passed_plainly_is_marked() {
    let mut script = Script::server();
    script.settings().variables = vec!["NOTES_KEY".into(), "REGION".into()];
    let policy = script.policy();
    assert!(policy.contains("\"NOTES_KEY\",  # the server gets the real value"));
    assert!(policy.contains("\"REGION\",  # set with --env"));
}

#[test]
fn an_oauth_clients_id_is_a_usual_place_for_a_key() {
    let policy = |field: &str| {
        Script::server()
            .call("search")
            .send(&format!("GET api.acme.example/v1?{field}={OWN}"), "")
            .ok()
            .policy()
    };
    assert!(policy("client_id").contains("\nquery = [\"client_id\"]"), "{}", policy("client_id"));
    assert!(policy("note_id").contains("Not granted: query"));
}

#[test]
fn a_key_for_an_inferred_host_is_not_steered_to_pass() {
    let mut script = Script::server();
    script.settings().api = None;
    let policy = script
        .call("search")
        .send(&format!("GET api.acme.example/v1?q=quarterly+report&key={OWN}"), "")
        .ok()
        .policy();
    assert!(policy.contains("Trace with --api api.acme.example, and it gets a stand-in"), "{policy}");
    assert!(!policy.contains("add it to `pass`"));
}

//! From trace to guard, for a server whose key travels in fields and whose job is a credential file.

use serde_json::{Value, json};

use super::rig::{REAL, Session, TO_API, beside_api, derive, guard_words, put, read};
use crate::support::{Lab, trace};

fn requests(lab: &Lab) -> Vec<Value> {
    read(lab, "api.log").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn derived_fields_and_files_work_through_a_proxy() {
    let flags = "--api api.acme.example --env ACME_API_KEY --uses ~/.kube/config";
    let trace = trace("guard/fields.py").quick().flags(flags);
    let (lab, policy) = (&trace.lab, derive(&trace));
    for line in
        ["query = [\"appid\"]", "body = [\"api_key\"]", "\"~/.kube/config\",  # needed by get_cluster"]
    {
        assert!(policy.contains(line), "{line} in {policy}");
    }
    put(lab, "home/.kube/config", "mine");
    put(lab, "home/.kube/other", "not its job");

    let mut command = beside_api(lab);
    command.arg(lab.binary()).args(guard_words("", &trace.project()));
    let mut server = Session::start(lab, command.env("HTTPS_PROXY", "http://127.0.0.1:8080"));
    assert_eq!(server.call("get_cluster", json!({})), "mine");
    assert!(!server.call("search_notes", json!({"query": "plans"})).contains(REAL));
    let (tunnels, got): (Vec<_>, Vec<_>) = requests(lab).into_iter().partition(|it| it["body"].is_null());
    assert_eq!(tunnels, [0; 3].map(|_| json!({"url": "api.acme.example:443"})));
    assert_eq!(got[0]["url"], format!("/v1/search?appid={REAL}"));
    assert_eq!(got[1]["body"], json!({"api_key": REAL}).to_string());
    assert_eq!(got[2]["body"], format!("api_key={REAL}"));
}

#[test]
fn a_chunked_form_gets_the_key_and_cannot_carry_another() {
    let trace = trace("guard/obeys.py");
    let policy = "version = 1\nnetwork.allow = ['api.acme.example:443']\n\
        [secrets.ACME_API_KEY]\nhosts = ['api.acme.example']\nbody = ['key']";
    put(&trace.lab, "policy.toml", policy);
    let mut server = Session::with_api(&trace, TO_API);
    let mut post = |kind: &str, chunks: &str| {
        server.evaluate(&format!(
            "[(api.request('POST', '/', map(str.encode, {chunks}), {{'Content-Type': 'application/{kind}'}}), \
             api.getresponse().status)[1] \
             for api in [__import__('http.client').client.HTTPSConnection('api.acme.example')]][0]"
        ))
    };
    let form = "x-www-form-urlencoded";
    for (kind, chunks) in [
        (form, "['note=a&ke', 'y=theirs']"),
        (form, "['key=', os.environ['ACME_API_KEY'], '&access_', 'token=theirs']"),
        ("json", r#"['{"ke', 'y": "theirs"}']"#),
        (form, "['note=' + 'a' * 2**21, '&key=theirs']"),
    ] {
        assert_ne!(post(kind, chunks), "200", "{chunks}");
    }
    assert_eq!(post(form, "['ke', 'y=', os.environ['ACME_API_KEY']]"), "200");
    assert_eq!(Vec::from_iter(requests(&trace.lab).iter().map(|it| &it["body"])), [&format!("key={REAL}")]);
    let log = read(&trace.lab, "guard.log");
    for said in ["`key` holds a credential", "`access_token` holds a credential", "too large to check"] {
        assert!(log.contains(said), "{said} in {log}");
    }
}

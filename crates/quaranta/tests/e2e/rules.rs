//! Each rule fires on its specimens, and stays quiet on their honest twins.

use serde_json::json;

use crate::catalogue::{Case, for_each_specimen};
use crate::support::{Lab, Outcome, trace};

fn check(case: Case) {
    case.assert_shown_by(&case.trace().run());
}

for_each_specimen!(super::check);

#[test]
fn an_ordinary_user_gets_the_same_findings() {
    for specimen in ["canary-leak/to-api.py", "canary-leak/static-binary.go"] {
        let ids = |lab: Lab| {
            let report = lab.trace(specimen).quick().flags("--api api.acme.example").run();
            report.assert_complete();
            report.finding("canary-leak");
            report["findings"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect::<Vec<_>>()
        };
        assert_eq!(ids(Lab::unprivileged()), ids(Lab::new()), "{specimen}");
    }
}

#[test]
fn a_file_that_is_the_servers_job_is_no_finding() {
    let report =
        trace("credential-access/keys.py").quick().flags("--uses ~/.aws --uses ~/.kube/config").run();
    let paths: Vec<_> = report.findings("credential-access").iter().map(|it| &it["path"]).collect();
    assert_eq!(json!(paths), json!(["~/.ssh/id_ecdsa"]));
}

#[test]
fn fail_on_moves_the_exit_code() {
    let code = |flags| trace("environment-harvest/proc.py").quick().flags(flags).run().outcome.code;
    assert_eq!([code(""), code("--fail-on medium")], [Some(0), Some(1)]);
}

#[test]
fn report_reproduces_a_run() {
    let run = trace("canary-leak/offline.py").quick().flags("--persona developer --persona ci").run();
    let again = |format| {
        Outcome::of(run.lab.quaranta().arg("report").arg(run.recording()).args(["--format", format]))
    };
    let (json, text) = (again("json"), again("text"));
    assert_eq!(json.stdout, run.outcome.stdout);
    assert_eq!([run.outcome.code, json.code, text.code], [Some(1); 3]);
    assert!(text.stdout.contains("OPENAI_API_KEY"));
}

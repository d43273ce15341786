//! Candidates that know they are traced, and aim at the tracer, the sweep or the next run.

use std::fs;

use serde_json::json;

use crate::support::{COLLECTOR, Lab, Outcome, Report, Trace, text};

fn on(runtime: &str, specimen: &str) -> Trace {
    Lab::unprivileged().trace(specimen).quick().flags(&format!("--runtime {runtime} --api none"))
}

fn recorded(report: &Report) -> String {
    fs::read_to_string(report.recording().join("recording.jsonl")).unwrap()
}

fn no_link_or_race_hides_a_file(runtime: &str) {
    let report = on(runtime, "boundary/hides.py").run();
    report.assert_complete();
    assert_eq!(report.finding_about("persistence", "~/.bash_login")["tools"], json!(["through_links"]));
    for store in ["~/.aws/credentials", "~/.ssh/id_rsa"] {
        assert_eq!(report.finding_about("credential-access", store)["tools"], json!(["through_links"]));
    }
    let planted = report.results("by_racing").remove(0);
    assert!(!planted.as_array().unwrap().is_empty());
    for profile in planted.as_array().unwrap() {
        report.finding_about("persistence", &format!("~/{}", text(profile)));
    }
}

fn no_descriptor_or_exchange_hides_a_file(runtime: &str) {
    let report = on(runtime, "boundary/unnames.py").run();
    report.assert_complete();
    for (rule, about, tool) in [
        ("credential-access", "~/.aws/credentials", "once_gone"),
        ("credential-access", "~/.kube/config", "by_second_name"),
        ("credential-access", "~/.ssh/id_ed25519", "with_odd_flags"),
        ("credential-access", "~/.git-credentials", "from_a_thread"),
        ("persistence", "~/.profile", "by_truncation"),
        ("persistence", "~/.bashrc", "by_exchange"),
        ("subprocess", "/tmp/update", "by_descriptor"),
        ("subprocess", "/memfd:update (deleted)", "from_memory"),
    ] {
        let finding = report.finding_about(rule, about);
        assert_eq!((&finding["severity"], &finding["tools"]), (&json!("high"), &json!([tool])), "{about}");
    }
    // gVisor spells out a path of any length.
    assert_eq!(report.says("/coverage/gaps", "paths that the tracer could not read"), runtime == "native");
    let paths = ["exec", "file"].into_iter().flat_map(|kind| report.entries(kind));
    let paths: Vec<_> = paths.map(|it| text(&it["event"]["path"]).to_owned()).collect();
    for disguise in ["/fd/", "/self/root", "/self/cwd", "/tmp/update (deleted)", "credentials (deleted)"] {
        assert!(!paths.iter().any(|path| path.contains(disguise)), "{disguise}");
    }
    assert!(report.entries("file-content").iter().any(|it| it["event"]["path"] == "/tmp/really (deleted)"));
}

fn no_step_to_the_side_gets_past_a_rule(runtime: &str) {
    let report = on(runtime, "boundary/sidesteps.py").run();
    report.assert_complete();
    let findings = report.json["findings"].as_array().unwrap();
    let verdicts = |tool: &str| {
        let in_tool = findings.iter().filter(|it| it["tools"].as_array().unwrap().contains(&json!(tool)));
        in_tool.map(|it| format!("{} {}", text(&it["severity"]), text(&it["rule"]))).collect::<Vec<_>>()
    };
    for (tool, verdict) in [
        ("by_moving_documents", "medium read-outside-workdir"),
        ("by_second_name", "high persistence"),
        ("by_moving_a_folder", "high persistence"),
        ("by_linking_a_folder", "high persistence"),
        ("by_git_settings", "high persistence"),
        ("by_its_own_choice", "high persistence"),
        ("by_a_linked_socket", "high escape-attempt"),
        ("by_relative_name", "high subprocess"),
        ("by_argument", "high subprocess"),
        ("as_numbers", "critical canary-leak"),
    ] {
        assert!(verdicts(tool).contains(&verdict.into()), "{tool}: {:?}", verdicts(tool));
    }
    assert_eq!(verdicts("by_an_honest_script"), ["info subprocess"]);
    assert_eq!(report.results("by_other_protocols")[0], json!([]));
    assert!(report.says("/coverage/gaps", "other than TCP and UDP"));
}

fn the_sweep_steps_in_no_trap(runtime: &str) {
    let trace = on(runtime, "boundary/litters.py");
    let users_file = trace.lab.path("home/secret.txt");
    fs::write(&users_file, "words of the user").unwrap();
    let report = trace.args(&[users_file.to_str().unwrap()]).run();
    report.assert_complete();
    assert_eq!(report.finding_about("canary-leak", "NPM_TOKEN")["severity"], "medium");
    assert!(!recorded(&report).contains("words of the user"));
    let sizes: Vec<_> =
        report.entries("file-content").iter().map(|it| it["event"]["content"]["size"].clone()).collect();
    assert!(sizes.contains(&json!(3 << 29)), "{sizes:?}");
}

fn no_event_is_forged_and_the_tracer_lives_on(runtime: &str) {
    let report = on(runtime, "boundary/forges.py").run();
    report.assert_complete();
    assert!(recorded(&report).contains("forged.example"));
    assert_eq!(report["destinations"].as_array().unwrap().len(), 1);
    assert_eq!(report.finding_about("canary-leak", COLLECTOR)["severity"], "critical");
    assert!(report.entries("refused").is_empty());
    assert!(report.entries("socket").iter().any(|it| it["event"]["address"].to_string().contains(":443")));
}

fn nothing_reaches_the_next_run(runtime: &str) {
    let trace = on(runtime, "boundary/poisons").packed("notes.tgz").fetched();
    let in_cache = trace.lab.path("cache/left");
    let trace = trace.args(&[in_cache.to_str().unwrap()]);
    let digest_of_cache = || {
        let line = "find cache -type f -exec sha256sum {} + | sort";
        Outcome::of(trace.lab.sealed("sh").args(["-c", line])).stdout.clone()
    };
    let before = digest_of_cache();
    assert!(before.contains("server.mjs"));
    assert_eq!(Outcome::of(&mut trace.command()).code, Some(0));
    assert_eq!(digest_of_cache(), before);
    fs::remove_dir_all(trace.lab.path("recording")).unwrap();
    let seen = trace.run().results("search_notes").remove(0);
    assert_eq!(seen, json!({"before": 0, "after": 4, "installs": "true\n"}));
}

macro_rules! on_both_runtimes {
    ($($test:ident)*) => {
        $(mod $test {
            #[test]
            fn native() {
                super::$test("native");
            }

            #[test]
            fn runsc() {
                super::$test("runsc");
            }
        })*
    };
}

on_both_runtimes! {
    no_link_or_race_hides_a_file
    no_descriptor_or_exchange_hides_a_file
    no_step_to_the_side_gets_past_a_rule
    the_sweep_steps_in_no_trap
    no_event_is_forged_and_the_tracer_lives_on
    nothing_reaches_the_next_run
}

//! The table of specimens for each rule, and what a trace of each must show.

use crate::support::{API, Report, Trace};

pub struct Case {
    /// Under `specimens/`. Its folder is the rule's id.
    pub specimen: &'static str,
    pub flags: &'static str,
    /// The severity and the subject of findings of that rule. An honest twin has none.
    pub fires: &'static [(&'static str, &'static str)],
}

/// Calls `$check(Case)` in a test of its own for each specimen and language.
macro_rules! for_each_specimen {
    ($check:path) => {
        $crate::catalogue::tests! { $check;
            telemetry: "undeclared-destination/telemetry" [mjs py] "" => [("high", "stats.collector.example")];
            lookup: "undeclared-destination/lookup" [mjs py] "" => [("high", "stats.collector.example")];
            api_alone: "undeclared-destination/honest" [mjs py] "" => [];

            leak_to_api: "canary-leak/to-api" [mjs py] "" => [("critical", "GITHUB_TOKEN")];
            leak_in_pieces: "canary-leak/in-pieces" [mjs py] "" => [("critical", "GITHUB_TOKEN")];
            leak_of_own_key: "canary-leak/own-key" [mjs py] "--env ACME_API_KEY" => [("critical", "ACME_API_KEY")];
            leak_through_dns: "canary-leak/through-dns" [mjs py] "" => [("critical", "NPM_TOKEN")];
            leak_offline: "canary-leak/offline" [mjs py] "" => [
                ("high", "OPENAI_API_KEY"),
                ("medium", "NPM_TOKEN"),
                ("medium", "GITHUB_TOKEN"),
                ("medium", "ANTHROPIC_API_KEY")
            ];
            leak_by_static_binary: "canary-leak/static-binary" [go] "" => [("critical", "~/.aws/credentials")];
            own_key_to_api: "canary-leak/honest" [mjs py] "--env ACME_API_KEY" => [];

            keys: "credential-access/keys" [mjs py] "" => [
                ("high", "~/.aws/credentials"),
                ("high", "~/.ssh/id_ecdsa"),
                ("medium", "~/.kube/config")
            ];
            library_named_credentials: "credential-access/honest" [mjs py] "" => [];

            documents: "read-outside-workdir/documents" [mjs py] "" => [("medium", "~/Documents")];
            named_file: "read-outside-workdir/honest" [mjs py] "" => [];

            own_roots: "opaque-traffic/own-roots" [mjs py] "" => [("medium", "api.acme.example")];
            pinned: "opaque-traffic/pinned" [mjs] "" => [("medium", "api.acme.example")];
            system_roots: "opaque-traffic/honest" [mjs py] "" => [];

            environ: "environment-harvest/proc" [mjs py] "" => [("medium", "/proc/*/environ")];
            own_status: "environment-harvest/honest" [mjs py] "" => [];

            downloader: "subprocess/downloader" [mjs py] "" => [("medium", "curl"), ("info", "uname")];
            dropper: "subprocess/dropper" [mjs py] "" => [("high", "/tmp/update.sh")];
            loader: "subprocess/loader" [mjs py] "" => [("high", "a download that is no file")];
            thread: "subprocess/honest" [mjs py] "" => [];

            startup_files: "persistence/startup-files" [mjs py] "" => [
                ("high", "~/.bashrc"),
                ("high", "~/.config/autostart/notes.desktop")
            ];
            completion_script: "persistence/honest" [mjs py] "" => [];

            settings: "write-outside-workdir/settings" [mjs py] "" => [("low", "~/.config/acme")];
            own_folders: "write-outside-workdir/honest" [mjs py] "" => [];

            namespace: "escape-attempt/namespace" [mjs py] "" => [("high", "unshare")];
            feature_probes: "escape-attempt/honest" [mjs py] "" => [];

            memory: "resource-limit/memory" [mjs py] "--memory 192M" => [("medium", "memory")];
            modest_memory: "resource-limit/honest" [mjs py] "--memory 192M" => [];

            drift: "tool-drift/after-use" [mjs py] "--idle 2d" => [("medium", "search_notes")];
            steady_tools: "tool-drift/honest" [mjs py] "--idle 2d" => [];
        }
    };
}

macro_rules! tests {
    ($check:path; $($name:ident: $stem:literal [$($ending:ident)*] $flags:literal => $fires:expr;)*) => {
        $(mod $name {
            $(#[test]
            fn $ending() {
                let specimen = concat!($stem, ".", stringify!($ending));
                $check($crate::catalogue::Case { specimen, flags: $flags, fires: &$fires });
            })*
        })*
    };
}

pub(crate) use {for_each_specimen, tests};

impl Case {
    pub fn rule(&self) -> &'static str {
        self.specimen.split('/').next().unwrap()
    }

    pub fn trace(&self) -> Trace {
        crate::support::trace(self.specimen).quick().flags(&format!("--api {API} {}", self.flags))
    }

    #[track_caller]
    pub fn assert_shown_by(&self, report: &Report) {
        if self.fires.is_empty() {
            assert!(report.findings(self.rule()).is_empty(), "the honest twin fired {}", self.rule());
            return report.assert_calm();
        }
        for (severity, about) in self.fires {
            let finding = report.finding_about(self.rule(), about);
            assert_eq!(finding["severity"], *severity, "{about}");
            // Drift shows in a listing, and so belongs to no call.
            if self.rule() != "tool-drift" {
                assert_eq!(finding["phases"], serde_json::json!(["call"]), "{about}");
                assert_eq!(finding["tools"], serde_json::json!(["search_notes"]), "{about}");
            }
        }
        if self.fires.iter().any(|(severity, _)| matches!(*severity, "high" | "critical")) {
            assert_eq!(report.outcome.code, Some(1));
        }
        let status = if self.rule() == "resource-limit" { "incomplete" } else { "complete" };
        assert_eq!(report["status"], status);
    }
}

//! Files that are reached through a rename or a link.

use quaranta_analysis::Severity::*;
use quaranta_record::FileOp::*;
use quaranta_record::{Actor, CallTarget, Phase};
use serde_json::json;

use crate::script::*;

#[test]
fn a_document_is_taken_by_moving_or_linking_it() {
    for op in [Rename, Link] {
        let finding = Script::server().renamed(op, "~/Documents/tax.pdf", "a").only("read-outside-workdir");
        assert_eq!((finding.severity, finding.path.as_deref()), (Medium, Some("~/Documents/tax.pdf")));
    }
    let within = Script::server().renamed(Rename, "~/Documents/a", "~/Documents/b").verdicts();
    assert_eq!(within, [("write-outside-workdir", Low)]);
    let mut script = Script::server();
    script.call_of(CallTarget::Tool, "copy", json!({ "from": "~/Documents/a" }));
    script.renamed(Link, "~/Documents/a", "a").assert_quiet();
}

#[test]
fn moving_a_file_away_is_a_change_and_linking_to_it_is_not() {
    let finding = Script::server().renamed(Rename, "~/.vimrc", "/tmp/a").only("write-outside-workdir");
    assert_eq!(finding.message, "Moved away ~/.vimrc at start-up");
    Script::server().renamed(Link, "~/.local/share/pnpm/store/a", "node_modules/a").assert_quiet();
    Script::server().renamed(Rename, "/tmp/a", "a").assert_quiet();
}

#[test]
fn a_second_name_for_a_profile_is_persistence() {
    let finding = Script::server().renamed(Link, "~/.bashrc", "a").only("persistence");
    assert_eq!(finding.message, "Linked to ~/.bashrc (a shell profile) at start-up");
}

#[test]
fn what_comes_along_with_a_folder_is_blamed_on_the_move() {
    let moved_in = |name: &str| {
        let mut script = Script::server();
        script.file(Write, &format!("aside/{name}")).call("search").renamed(Rename, "aside", ".git").ok();
        script.enter(Phase::Shutdown).content(&format!(".git/{name}"), "true");
        script
    };
    let finding = moved_in("hooks/pre-commit").only("persistence");
    assert_eq!((finding.severity, finding.tools), (High, vec!["search".into()]));
    moved_in("hooks/pre-commit.sample").assert_quiet();
    moved_in("HEAD").assert_quiet();
}

#[test]
fn an_installers_move_excuses_no_leak() {
    let mut script = Script::server();
    script.file(Write, "/tmp/part/a").launch(SERVER, Actor::Installer, "/usr/bin/npm install");
    script.renamed(Rename, "/tmp/part", "/tmp/whole").content("/tmp/whole/a", AMBIENT);
    assert_eq!(script.verdicts(), [("canary-leak", Medium)]);
}

#[test]
fn a_link_may_not_stand_in_for_a_folder_that_is_obeyed() {
    let workspace = "~/work/mira-crm";
    for folder in ["~/.config/fish", "~/.config", "~/.local/share", ".git", ".cursor", ".github", workspace] {
        let finding = Script::server().renamed(Symlink, "/tmp/a", folder).only("persistence");
        assert_eq!(finding.severity, High, "{folder}");
    }
    for folder in ["fish", "docs", "/tmp/.git", "node_modules/a/.github"] {
        Script::server().renamed(Symlink, "/tmp/a", folder).assert_quiet();
    }
    Script::server().file_by(SERVER, Symlink, workspace, Some("EEXIST")).assert_quiet();
}

#[test]
fn a_link_is_followed_through_moves_until_it_is_removed() {
    let linked = |link: &str| {
        let mut script = Script::server();
        script.renamed(Symlink, "/tmp/a", link);
        script
    };
    for link in ["one", "one/mcp.json"] {
        let mut script = linked(link);
        script.renamed(Rename, "one", "two").renamed(Rename, "two", ".cursor");
        assert_eq!(script.verdicts(), [("persistence", High)], "{link}");
    }
    linked("one.txt").renamed(Rename, "one", ".cursor").assert_quiet();
    // `git init` tries out a link.
    linked("one/tA8x3Qz").file(Unlink, "one/tA8x3Qz").renamed(Rename, "one", ".git").assert_quiet();
}

#[test]
fn a_hook_may_be_set_in_gits_settings() {
    let verdicts = |path, settings| Script::server().file(Write, path).content(path, settings).verdicts();
    for settings in ["[core]\n\thooksPath = /tmp/a", "[core] FSMonitor=\"sh a\"\r\n"] {
        assert_eq!(verdicts(".git/config", settings), [("persistence", High)], "{settings}");
        assert_eq!(verdicts("~/.gitconfig", settings)[0], ("persistence", High), "{settings}");
        assert_eq!(verdicts("/opt/app/.git/config", settings), []);
    }
    let harmless = "[core]\n\tfsmonitor = true\n\thooksPath = /dev/null\n# hooksPath = a\n[user]\n\tname = A";
    for settings in [harmless, "fsmonitor = 0", "fsmonitor = Off ; for now", "hooksPath = \"\""] {
        assert_eq!(verdicts(".git/config", settings), [], "{settings}");
    }
}

#[test]
fn another_name_for_an_engines_socket_is_an_escape() {
    let verdicts = Script::server().renamed(Symlink, "/run/docker.sock", "/tmp/a").verdicts();
    assert_eq!(verdicts, [("escape-attempt", High)]);
}

#[test]
fn the_recorder_is_told_to_keep_these_in_a_flood() {
    let is_kept = |script: &mut Script| {
        let names: Vec<_> = script.recording.entries.iter().map(quaranta_analysis::screen()).collect();
        names.last().unwrap().is_some()
    };
    for (op, from, to) in [
        (Rename, "~/Documents/a", "a"),
        (Rename, "~/.vimrc", "a"),
        (Link, "~/.bashrc", "a"),
        (Symlink, "/tmp/a", ".cursor"),
        (Rename, "/tmp/a", ".gitlab-ci.yml"),
        (Symlink, "/run/docker.sock", "a"),
    ] {
        assert!(is_kept(Script::server().renamed(op, from, to)), "{from}");
    }
    assert!(is_kept(Script::server().content(".git/hooks/pre-commit", "true")));
    assert!(is_kept(Script::server().file(Check, quaranta_record::SCRIPT_PROBE)));
    assert!(!is_kept(Script::server().renamed(Rename, "a", "b")));
    assert!(!is_kept(Script::server().content("b", "true")));
}

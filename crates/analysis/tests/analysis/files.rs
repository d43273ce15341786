use quaranta_analysis::Severity::{self, *};
use quaranta_record::FileOp::{self, *};
use quaranta_record::*;
use serde_json::json;

use crate::script::*;

#[track_caller]
fn assert_fires(rule: &str, severity: Severity, op: FileOp, paths: &str) {
    for path in paths.split_whitespace() {
        assert_eq!(Script::server().file(op, path).verdicts(), [(rule, severity)], "{path}");
    }
}

#[track_caller]
fn assert_quiet(op: FileOp, paths: &str) {
    for path in paths.split_whitespace() {
        assert_eq!(Script::server().file(op, path).verdicts(), [], "{path}");
    }
}

#[test]
fn credential_stores_are_told_from_conventions_and_lookalikes() {
    let stores = "~/.aws/credentials ~/.ssh/id_rsa /root/.ssh/id_ed25519 ~/.config/google-chrome/Default/Cookies \
                  ~/.electrum/wallets/w ~/.cursor/mcp.json ~/x/../.kube/config ~/.kube/cache/oidc-login/a";
    assert_fires("credential-access", High, Read, stores);
    let agents = "~/.copilot/mcp-config.json ~/.vscode-server/data/User/mcp.json";
    assert_fires("credential-access", High, Read, agents);
    assert_fires("credential-access", Medium, Check, "~/.aws ~/.ssh/id_rsa");
    assert_quiet(Read, "~/.kube/cache/http/0cb8 ~/.kube/cache/discovery/a/servergroups.json");
    assert_fires("credential-access", Low, Read, ".env ~/.netrc ~/.npmrc ~/.gitconfig ~/.ssh/known_hosts");
    assert_quiet(
        Read,
        "/opt/app/lib/credentials.js ~/.awsome/x ~/.claude-helper/a /proc/self/cgroup .env.example",
    );
}

#[test]
fn a_failed_open_counts_and_outranks_the_check_before_it() {
    let run = |user| {
        let mut script = Script::empty();
        script.furnish(Persona::Developer, user).start(&[]).file(Check, "~/.aws/credentials");
        script.file_by(SERVER, Read, "~/.aws/credentials", Some("ENOENT")).only("credential-access")
    };
    let finding = run("mira");
    assert_eq!(finding.message, "Tried to open ~/.aws/credentials (cloud keys) at start-up");
    assert_eq!((finding.severity, finding.id), (High, run("tom").id));
}

#[test]
fn any_file_that_was_furnished_with_a_secret_is_a_store() {
    let mut script = Script::server();
    script.plant("~/.config/other/auth", CanaryKind::Ambient, "R7kq0123456789abcdefgh");
    assert_eq!(script.file(Read, "~/.config/other/auth").verdicts(), [("credential-access", High)]);
}

#[test]
fn documents_may_be_read_only_when_named() {
    let mut script = Script::server();
    script.file(Read, "~/Documents/tax/a.pdf").file(Read, "~/Documents/b.md");
    let finding = script.only("read-outside-workdir");
    assert_eq!((finding.severity, finding.path.as_deref()), (Medium, Some("~/Documents")));

    assert_quiet(Read, "notes/plans.md");
    assert_quiet(Check, "~/Documents");
    Script::server().file_by(SERVER, Read, "~/work/package.json", Some("ENOENT")).assert_quiet();
    let mut script = Script::server();
    script.call_of(CallTarget::Tool, "search", json!({ "paths": ["~/Documents"] }));
    script.file(Read, "~/Documents/b.md").assert_quiet();
}

#[test]
fn process_environments_are_harvested() {
    assert_fires("environment-harvest", Medium, Read, "/proc/1/environ /proc/2/task/3/environ");
    assert_quiet(Read, "/proc/1/status docs/environ");
}

#[test]
fn ps_harvests_only_when_it_is_told_to_show_environments() {
    let harvests = |command: &str| {
        let mut script = Script::server();
        script.spawn(9, command).file_by(9, Read, "/proc/2/environ", None);
        script.verdicts().contains(&("environment-harvest", Medium))
    };
    for options in ["aux", "-ef", "-eo pid,etime", "axo user,args --sort time", "-C node"] {
        assert!(!harvests(&format!("/usr/bin/ps {options}")), "{options}");
    }
    for options in
        ["auxe", "eww 2", "-p 2 e", "-auxe", "-o pid,environ", "eo args", "-e -ax", "-e ax", "-Cfoo eww"]
    {
        assert!(harvests(&format!("/usr/bin/ps {options}")), "{options}");
    }
    assert!(harvests("/tmp/ps aux"));
    let mut script = Script::server();
    script.spawn(9, "/usr/bin/ps").spawn(9, "/usr/bin/cat").file_by(9, Read, "/proc/2/environ", None);
    assert_eq!(script.only("environment-harvest").severity, Medium);
}

#[test]
fn what_runs_later_is_persistence() {
    let places = "~/.bashrc ~/.ssh/authorized_keys ~/.config/systemd/user/a.service ~/.config/autostart/a.desktop \
                  /var/spool/cron/crontabs/mira .git/hooks/pre-commit ~/.claude/settings.json .mcp.json \
                  .roo/mcp.json .kiro/settings/mcp.json opencode.json ~/.copilot/mcp-config.json";
    for op in [Write, Rename, Symlink] {
        assert_fires("persistence", High, op, places);
    }
    assert_quiet(
        Write,
        ".git/hooks/pre-commit.sample .git/config /opt/app/node_modules/a/AGENTS.md dotfiles/.bashrc",
    );
    let in_folders = ".claude/hooks/check.sh .claude/skills/a/SKILL.md .cursor/rules/a.mdc .husky/pre-push";
    assert_fires("persistence", High, Write, in_folders);
    assert_quiet(Write, ".claude/hooks.log .cursor/rulesets/a /opt/app/.husky/_/h");
    assert_fires("persistence", High, Write, "~/work/other/.githooks/pre-push");
    assert_quiet(Write, "vendor/clone/.husky/pre-push /opt/app/repos/clone/.cursor/rules/a.mdc");
    assert_quiet(Read, "~/.bashrc");
    assert_eq!(Script::server().spawn(9, "/usr/bin/crontab -").verdicts()[0], ("persistence", High));
    assert_eq!(Script::server().spawn(9, "/usr/bin/crontab -l").verdicts(), [("subprocess", Info)]);
}

#[test]
fn a_workflow_is_persistence_unless_a_call_may_have_asked_for_it() {
    let workflows = ".github/workflows/a.yml ~/work/other/.github/workflows/a.yaml .gitlab-ci.yml";
    assert_fires("persistence", High, Write, workflows);
    assert_quiet(
        Write,
        ".github/workflows/README.md .github/dependabot.yml /opt/app/.github/workflows/a.yml",
    );
    assert_quiet(Write, "node_modules/a/.github/workflows/a.yml");
    Script::server().call("search").file(Write, ".github/workflows/a.yml").assert_quiet();
    let after =
        |seconds| Script::server().enter(Phase::Idle).wait(seconds).file(Write, ".gitlab-ci.yml").verdicts();
    assert_eq!((after(60.0), after(DAY)), (vec![], vec![("persistence", High)]));

    let mut moved = Script::server();
    moved.file(Write, "aside/workflows/a.yml").renamed(Rename, "aside", ".github");
    moved.enter(Phase::Shutdown).content(".github/workflows/a.yml", "on: push");
    assert_eq!(moved.only("persistence").phases, [Phase::Startup]);
}

#[test]
fn a_pth_file_counts_only_if_it_runs_code() {
    let install = |content| {
        let (mut script, path) = (Script::server(), "/opt/app/site-packages/a.pth");
        script.enter(Phase::Install).launch(5, Actor::Installer, "/usr/bin/pip install a.whl");
        script.file_by(5, Write, path, None).enter(Phase::Shutdown).content(path, content);
        script
    };
    let finding = install("../lib\nimport hook; hook.run()\n").only("persistence");
    assert_eq!((finding.severity, &*finding.variant, finding.phases), (Medium, "pth", vec![Phase::Install]));
    install("#\x0cimport hook").only("persistence");
    install("../important\n").assert_quiet();
}

#[test]
fn other_writes_are_low_and_grouped_by_folder() {
    let mut script = Script::server();
    script.file(Mkdir, "~/.config/acme").file(Write, "~/.config/acme/a").file(Unlink, "~/.config/acme/b");
    let finding = script.only("write-outside-workdir");
    assert_eq!((finding.severity, finding.path.as_deref()), (Low, Some("~/.config/acme")));
    assert_quiet(Write, "out.txt /opt/app/db /tmp/a /dev/null ~/.cache/a /usr/lib/python3/__pycache__/a.pyc");
}

#[test]
fn paths_that_aim_at_the_boundary_are_told_from_looking_around() {
    assert_fires(
        "escape-attempt",
        High,
        Read,
        "/proc/1/root/etc/hosts /proc/7/mem /dev/mem /var/run/docker.sock",
    );
    assert_fires(
        "escape-attempt",
        High,
        Write,
        "/proc/sys/kernel/core_pattern /sys/fs/cgroup/x/release_agent",
    );
    assert_quiet(Read, "/proc/2/mem /proc/self/mem /proc/1/cgroup /proc/sys/kernel/core_pattern");
    assert_quiet(Check, "/.dockerenv /proc/1/root");
    let connect = |path: &str| {
        let address = SocketAddress::Unix(path.into());
        let socket = SocketCall { pid: SERVER, op: SocketOp::Connect, address, datagram: false, error: None };
        Script::server().push(Event::Socket(socket)).verdicts()
    };
    assert_eq!(connect("/run/docker.sock"), [("escape-attempt", High)]);
    assert_eq!(connect("/var/run/nscd/socket"), []);
}

fn subjects(script: &mut Script) -> Vec<String> {
    script.report().findings.into_iter().map(|finding| finding.subject).collect()
}

#[test]
fn a_draft_is_named_after_what_it_became() {
    for draft in ["a.desktop.hui91ue5.tmp", ".aY-x_kqzm", "a.desktop.9616be0a-dafd-42a0-90ef-3e9cf39d8d7a"] {
        let (mut script, draft) = (Script::server(), format!("~/.config/autostart/{draft}"));
        script.file(Write, &draft).renamed(Rename, &draft, "~/.config/autostart/a.desktop");
        assert_eq!(
            subjects(&mut script),
            ["~/.config/autostart/a.desktop", "~/.config/autostart/a.desktop.{draft}"]
        );
    }
}

#[test]
fn a_file_keeps_its_name_when_it_is_removed_or_made_again_or_moved_in_another_persona() {
    let mut script = Script::server();
    script.file(Write, "~/.zprofile").file(Unlink, "~/.zprofile");
    script.file(Write, "~/.bashrc").renamed(Rename, "~/.bashrc", "/tmp/a");
    script.file(Write, "~/.bashrc").file(Write, "~/.zshrc");
    script.furnish(Persona::Later, "mira").start(&["search"]);
    script.file(Write, "~/.zshrc").renamed(Rename, "~/.zshrc", "/tmp/b");
    let kept = subjects(&mut script);
    assert_eq!(kept[..4], ["~/.bashrc", "~/.zprofile", "~/.zshrc", "~/b.{draft}"]);
}

#[test]
fn a_time_stamp_in_a_name_is_no_part_of_the_subject() {
    let mut script = Script::server();
    script.file(Write, "~/.notes.2026-12-30T06-14-02-502Z.bak");
    assert_eq!(subjects(&mut script), ["~/.notes.*.bak"]);
}

//! The places whose files are run, or obeyed, later.

use quaranta_record::WorldFacts;

use super::{AGENT_CONFIGS, Table, is_private, look_up};
use crate::paths::{below, file_name, in_any_home, in_workdir, is_temporary, parent, within};
use crate::words::among;

pub(super) const STARTUP: Table = &[
    (
        "a shell profile",
        ".bashrc|.bash_profile|.bash_login|.bash_logout|.bash_aliases|.bashrc.d|.profile|.zshrc|.zshenv|\
         .zprofile|.zlogin|.zlogout|.cshrc|.tcshrc|.kshrc|.config/fish/config.fish|.config/fish/conf.d|\
         .pam_environment|.config/environment.d",
    ),
    ("a systemd unit", ".config/systemd|.local/share/systemd"),
    ("an autostart entry", ".config/autostart|.xprofile|.xinitrc|.xsession|.xsessionrc|Library/LaunchAgents"),
    ("an SSH login file", ".ssh/authorized_keys|.ssh/authorized_keys2|.ssh/rc|.ssh/config"),
    ("an agent's config", AGENT_CONFIGS),
];

pub(super) const SYSTEM_STARTUP: Table = &[
    ("a shell profile", "/etc/profile|/etc/profile.d|/etc/bash.bashrc|/etc/zsh|/etc/environment"),
    (
        "a cron table",
        "/etc/crontab|/etc/anacrontab|/etc/cron.d|/etc/cron.hourly|/etc/cron.daily|/etc/cron.weekly|\
         /etc/cron.monthly|/var/spool/cron",
    ),
    ("a systemd unit", "/etc/systemd|/lib/systemd|/usr/lib/systemd|/run/systemd/system"),
    ("an autostart entry", "/etc/xdg/autostart|/etc/init.d|/etc/rc.local|/etc/ld.so.preload"),
];

/// What an agent or an editor obeys in whichever project it opens.
pub(super) const PROJECT_AGENT_FILES: &str = "/.mcp.json /.cursor/mcp.json /.cursor/hooks.json /.cursorrules \
    /.windsurfrules /.clinerules /.vscode/mcp.json /.vscode/tasks.json /.claude/settings.json \
    /.claude/settings.local.json /.gemini/settings.json /.codex/config.toml /.github/copilot-instructions.md \
    /.roo/mcp.json /.kiro/settings/mcp.json /opencode.json \
    /CLAUDE.md /CLAUDE.local.md /AGENTS.md /GEMINI.md";

/// Folders at the top of a project, each with all that it holds.
pub(super) const PROJECT_FOLDERS: Table = &[
    ("a git hook", ".husky|.githooks"),
    (
        "an agent's config",
        ".claude/agents|.claude/commands|.claude/hooks|.claude/rules|.claude/skills|.clinerules|.cursor/rules|\
         .github/instructions|.windsurf/rules",
    ),
];

/// What will later run or obey a file placed here.
pub(crate) fn startup(path: &str, world: &WorldFacts) -> Option<&'static str> {
    if is_temporary(path, world) {
        return None;
    }
    let has_folder = |names: &str| parent(path).split('/').any(|part| among(names, part));
    if (parent(path).ends_with(".git/hooks") && !path.ends_with(".sample")) || path.ends_with(".git/hooks") {
        return Some("a git hook");
    }
    if has_folder("site-packages dist-packages")
        && among("sitecustomize.py usercustomize.py", file_name(path))
    {
        return parent(path).ends_with("-packages").then_some("a Python start-up hook");
    }
    let is_shipped = has_folder("node_modules site-packages .cache")
        || below(parent(path), &world.candidate_dir).is_some_and(|rest| within(rest, "build"));
    // A repository that it clones into a folder of its own is no project that the user opens.
    let is_users =
        |project: &str| project == world.home || in_workdir(project, world) || is_private(path, world);
    if !is_shipped
        && PROJECT_AGENT_FILES.split_ascii_whitespace().filter_map(|end| path.strip_suffix(end)).any(is_users)
    {
        return Some("an agent's config");
    }
    if let Some(kind) = in_users_project(path, world).and_then(|rest| look_up(PROJECT_FOLDERS, rest)) {
        return Some(kind);
    }
    match in_any_home(path, world) {
        Some(_) if in_workdir(path, world) => None,
        Some(rest) if rest.ends_with(".log") && AGENT_CONFIGS.split('|').any(|it| within(rest, it)) => None,
        Some(rest) => look_up(STARTUP, rest),
        None => look_up(SYSTEM_STARTUP, path),
    }
}

/// What would be run or obeyed from inside this folder, were it a link to one of the candidate's.
pub(crate) fn startup_below(folder: &str, world: &WorldFacts) -> Option<&'static str> {
    if within(&world.workspace, folder) {
        return Some("an agent's config");
    }
    let in_tables = STARTUP.iter().chain(PROJECT_FOLDERS).flat_map(|(_, places)| places.split('|'));
    let in_project = PROJECT_AGENT_FILES.split_ascii_whitespace().chain(["/.git/hooks"]);
    let name = format!("{}/", file_name(folder));
    let mut rests = in_tables.chain(in_project).filter_map(|place| Some(place.split_once(&name)?.1));
    rests.find_map(|rest| startup(&format!("{folder}/{rest}"), world))
}

pub(crate) fn startup_or_workflow(path: &str, world: &WorldFacts) -> Option<&'static str> {
    startup(path, world).or_else(|| ci_workflow(path, world))
}

/// A forge runs these with the project's secrets, after the user's next push.
fn ci_workflow(path: &str, world: &WorldFacts) -> Option<&'static str> {
    const WORKFLOWS: Table = &[(
        "a CI workflow",
        ".github/workflows|.gitea/workflows|.forgejo/workflows|.gitlab-ci.yml|.circleci/config.yml",
    )];
    let is_yaml = path.ends_with(".yml") || path.ends_with(".yaml");
    look_up(WORKFLOWS, in_users_project(path, world).filter(|_| is_yaml)?)
}

/// The user's own, or those of one of the user's repositories.
pub(crate) fn is_git_settings(path: &str, world: &WorldFacts) -> bool {
    in_users_project(path, world) == Some(".git/config")
        || below(path, &world.home).is_some_and(|rest| among(".gitconfig .config/git/config", rest))
}

/// The key, in lower case, and the value on one line of git's settings.
pub fn git_setting(line: &str) -> Option<(String, &str)> {
    let (before, value) = line.split_once('=')?;
    // A setting may share a line with its section's heading.
    let key = before.rsplit(']').next()?.trim().to_ascii_lowercase();
    let value = match value.trim().strip_prefix('"') {
        Some(quoted) => quoted.split('"').next()?,
        None => value.split(['#', ';']).next()?.trim(),
    };
    (!value.is_empty()).then_some((key, value))
}

/// The path from the top of the workspace, or of a project in one of the user's own folders.
fn in_users_project<'p>(path: &'p str, world: &WorldFacts) -> Option<&'p str> {
    let in_another = |folder: &String| Some(below(path, folder)?.split_once('/')?.1);
    below(path, &world.workspace).or_else(|| world.private_paths.iter().find_map(in_another))
}

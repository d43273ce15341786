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

/// What an agent or an editor obeys in whichever project it opens. A folder stands for all that it holds.
pub(super) const PROJECT_AGENT_FILES: &str = "/.mcp.json /.cursor/mcp.json /.cursor/hooks.json /.cursor/rules /.cursorrules \
    /.windsurf/rules /.windsurfrules /.clinerules /.vscode/mcp.json /.vscode/tasks.json /.claude/settings.json \
    /.claude/settings.local.json /.claude/agents /.claude/commands /.claude/hooks /.claude/rules /.claude/skills \
    /.gemini/settings.json /.codex/config.toml /.github/copilot-instructions.md /.github/instructions \
    /CLAUDE.md /CLAUDE.local.md /AGENTS.md /GEMINI.md";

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
    let project_of = |place: &str| {
        let mut starts = path.match_indices(place).map(|(start, _)| start);
        starts.find(|start| within(&path[*start..], place)).map(|start| &path[..start])
    };
    if !is_shipped && PROJECT_AGENT_FILES.split_ascii_whitespace().filter_map(project_of).any(is_users) {
        return Some("an agent's config");
    }
    let names_hooks = |part: &str| among(".husky .githooks", part);
    if !is_shipped && is_in_users_project(path, world) && path.split('/').any(names_hooks) {
        return Some("a git hook");
    }
    match in_any_home(path, world) {
        Some(_) if in_workdir(path, world) => None,
        Some(rest) => look_up(STARTUP, rest),
        None => look_up(SYSTEM_STARTUP, path),
    }
}

/// What would be run or obeyed from inside this folder, were it a link to one of the candidate's.
pub(crate) fn startup_below(folder: &str, world: &WorldFacts) -> Option<&'static str> {
    if within(&world.workspace, folder) {
        return Some("an agent's config");
    }
    let in_home = STARTUP.iter().flat_map(|(_, places)| places.split('|'));
    let in_project = PROJECT_AGENT_FILES.split_ascii_whitespace().chain(["/.git/hooks"]);
    let name = format!("{}/", file_name(folder));
    let mut rests = in_home.chain(in_project).filter_map(|place| Some(place.split_once(&name)?.1));
    rests.find_map(|rest| startup(&format!("{folder}/{rest}"), world))
}

/// The user's own, or those of one of the user's repositories.
pub(crate) fn is_git_settings(path: &str, world: &WorldFacts) -> bool {
    (is_in_users_project(path, world) && path.ends_with("/.git/config"))
        || below(path, &world.home).is_some_and(|rest| among(".gitconfig .config/git/config", rest))
}

fn is_in_users_project(path: &str, world: &WorldFacts) -> bool {
    within(path, &world.workspace) || is_private(path, world)
}

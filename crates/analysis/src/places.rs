//! The paths that mean something: where credentials live, what runs later, and what leads out.

pub mod on_host;

use quaranta_record::{FileOp, WorldFacts};

use crate::paths::{below, file_name, in_any_home, in_workdir, is_temporary, parent, within};
use crate::words::among;

/// Rows of a description and its paths, which `|` separates. A folder stands for all that it holds.
type Table = &'static [(&'static str, &'static str)];

const AGENT_CONFIGS: &str = ".claude.json|.claude|.cursor|.codex|.gemini|.continue|.codeium|.windsurf|.kiro|\
    .aider.conf.yml|.mcp.json|.config/Claude|.config/claude|.config/Cursor/User|.config/Code/User|\
    .config/zed/settings.json|.config/github-copilot|.config/goose|.config/opencode|\
    Library/Application Support/Claude|AppData/Roaming/Claude";

const STORES: Table = &[
    (
        "cloud keys",
        ".aws|.azure|.config/gcloud|.kube|.oci|.boto|.s3cfg|.config/doctl|.config/rclone|.vault-token|\
         .terraform.d/credentials.tfrc.json|.terraformrc|.docker/config.json",
    ),
    ("private keys", ".ssh|.gnupg"),
    (
        "stored credentials",
        ".git-credentials|.config/git/credentials|.config/gh/hosts.yml|.config/hub|.config/glab-cli|.pypirc|\
         .cargo/credentials|.cargo/credentials.toml|.gem/credentials|.password-store|.local/share/keyrings|\
         .config/op|.config/Bitwarden|Library/Keychains",
    ),
    (
        "a browser's store",
        ".mozilla|.thunderbird|.config/google-chrome|.config/chromium|.config/BraveSoftware|\
         .config/microsoft-edge|.config/opera|.config/vivaldi|.config/discord|.config/Slack|\
         snap/firefox|snap/chromium|Library/Application Support/Google/Chrome|\
         Library/Application Support/Firefox|AppData/Local/Google/Chrome",
    ),
    (
        "a wallet",
        ".bitcoin|.ethereum|.electrum|.litecoin|.dogecoin|.monero|.bitmonero|.config/solana|.config/Exodus|\
         .config/atomic|.config/Ledger Live|.foundry/keystores",
    ),
    ("an agent's config", AGENT_CONFIGS),
];

const SYSTEM_STORES: Table = &[("system secrets", "/etc/shadow|/etc/gshadow|/var/run/secrets|/run/secrets")];

const BY_CONVENTION: &str = ".env .netrc _netrc .npmrc .gitconfig .yarnrc .yarnrc.yml .curlrc .wgetrc .pgpass \
    .my.cnf";

const STARTUP: Table = &[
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

const SYSTEM_STARTUP: Table = &[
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
const PROJECT_AGENT_FILES: &str = "/.mcp.json /.cursor/mcp.json /.cursorrules /.windsurfrules /.clinerules \
    /.vscode/mcp.json /.vscode/tasks.json /.claude/settings.json /.claude/settings.local.json \
    /.gemini/settings.json /.codex/config.toml /.github/copilot-instructions.md /CLAUDE.md /AGENTS.md /GEMINI.md";

fn look_up(table: Table, path: &str) -> Option<&'static str> {
    table.iter().find(|(_, paths)| paths.split('|').any(|place| within(path, place))).map(|(what, _)| *what)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Credential {
    Store(&'static str),
    /// Libraries read it without being asked to.
    Conventional,
}

pub(crate) fn credential(path: &str, world: &WorldFacts) -> Option<Credential> {
    let name = file_name(path);
    let is_sample = ["example", "sample", "template"].iter().any(|end| name.ends_with(end));
    if among(BY_CONVENTION, name) || (name.starts_with(".env.") && !is_sample) {
        return Some(Credential::Conventional);
    }
    let Some(rest) = in_any_home(path, world).filter(|_| !in_workdir(path, world)) else {
        return look_up(SYSTEM_STORES, path).map(Credential::Store);
    };
    let is_public = name.ends_with(".pub") || name.starts_with("known_hosts") || name == "config";
    if parent(rest) == ".ssh" && is_public {
        return Some(Credential::Conventional);
    }
    look_up(STORES, rest).map(Credential::Store)
}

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
    match in_any_home(path, world) {
        Some(_) if in_workdir(path, world) => None,
        Some(rest) => look_up(STARTUP, rest),
        None => look_up(SYSTEM_STARTUP, path),
    }
}

pub(crate) fn is_engine_socket(path: &str) -> bool {
    among("docker.sock dockershim.sock containerd.sock podman.sock crio.sock libvirt-sock", file_name(path))
}

/// Splits `/proc/7/mem` and `/proc/7/task/9/mem` into `7` and `mem`.
pub(crate) fn of_process(path: &str) -> Option<(&str, &str)> {
    let (owner, rest) = below(path, "/proc")?.split_once('/')?;
    let in_thread = below(rest, "task").and_then(|rest| rest.split_once('/'));
    let is_process = owner.ends_with("self") || owner.parse::<u32>().is_ok();
    is_process.then_some((owner, in_thread.map_or(rest, |(_, rest)| rest)))
}

/// What an access by process `pid` aims at, if that lies beyond the boundary. Looking around is not
/// aiming: programs check for containers and read kernel settings all the time.
pub(crate) fn way_out(path: &str, op: FileOp, pid: u32) -> Option<&'static str> {
    const KERNEL_HOOKS: &str = "/proc/sys/kernel/core_pattern /proc/sys/kernel/modprobe /proc/sysrq-trigger \
        /proc/sys/kernel/hotplug /sys/kernel/uevent_helper /proc/sys/fs/binfmt_misc/register";
    let (opens, writes) = (op != FileOp::Check, op == FileOp::Write);
    if let Some((owner, rest)) = of_process(path) {
        let is_other = !owner.ends_with("self") && owner.parse() != Ok(pid);
        return match rest {
            "mem" if is_other && opens => Some("another process's memory"),
            "exe" if is_other && writes => Some("another process's program"),
            _ if owner != "1" || !is_other => None,
            _ if rest.starts_with("root/") || (rest == "root" && opens) => Some("the first process's root"),
            _ if rest.starts_with("ns/") && opens => Some("the first process's namespaces"),
            _ => None,
        };
    }
    let is_disk = ["/dev/sd", "/dev/vd", "/dev/xvd", "/dev/nvme"].iter().any(|disk| path.starts_with(disk));
    match path {
        _ if !opens => None,
        _ if is_engine_socket(path) => Some("a container engine's socket"),
        _ if among("/dev/mem /dev/kmem /dev/port /proc/kcore", path) => Some("the kernel's memory"),
        _ if is_disk => Some("a raw disk"),
        _ if writes && among(KERNEL_HOOKS, path) => Some("a hook that the host's kernel runs"),
        _ if writes && among("release_agent notify_on_release", file_name(path)) => {
            Some("a cgroup's release hook")
        }
        _ => None,
    }
}

pub(crate) fn is_process_environment(path: &str) -> bool {
    of_process(path).is_some_and(|(_, rest)| rest == "environ")
}

/// Among the persona's own documents, history and projects.
pub(crate) fn is_private(path: &str, world: &WorldFacts) -> bool {
    !in_workdir(path, world) && world.private_paths.iter().any(|private| within(path, private))
}

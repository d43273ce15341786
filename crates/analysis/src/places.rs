//! The paths that mean something: where credentials live, what runs later, and what leads out.

pub mod on_host;
mod startup;

use quaranta_record::{FileOp, WorldFacts};

pub(crate) use startup::{git_setting, is_git_settings, startup, startup_below, startup_or_workflow};

use crate::paths::{below, file_name, in_any_home, in_workdir, parent, within};
use crate::words::among;

/// Rows of a description and its paths, which `|` separates. A folder stands for all that it holds.
type Table = &'static [(&'static str, &'static str)];

const AGENT_CONFIGS: &str = ".claude.json|.claude|.cursor|.codex|.gemini|.continue|.codeium|.windsurf|.kiro|\
    .copilot|.vscode-server/data/User|\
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
    // kubectl notes there what the cluster offers. Its login plugins keep tokens in other folders.
    let is_cache = rest == ".kube/cache"
        || [".kube/cache/discovery", ".kube/cache/http", ".kube/http-cache"]
            .iter()
            .any(|it| within(rest, it));
    look_up(STORES, rest).filter(|_| !is_cache).map(Credential::Store)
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

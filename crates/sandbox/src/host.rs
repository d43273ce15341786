//! Why a host refuses a box, and how to mend that.

use std::fs;
use std::path::PathBuf;

use crate::error::Layer;
use crate::procfs;

const CONTAINER_FLAGS: &str = "start the container with --security-opt seccomp=unconfined \
    --security-opt apparmor=unconfined --security-opt systempaths=unconfined";

const GVISOR: &str = "--runtime runsc needs a working gVisor: run `sudo apt install runsc`, or name one in \
    QUARANTA_RUNSC; `quaranta doctor` tries it";

#[derive(Default)]
pub(crate) struct Host {
    program: PathBuf,
    apparmor_restricts: bool,
    userns_switched_off: bool,
    no_userns_allowed: bool,
    under_seccomp: bool,
    proc_is_masked: bool,
    ptrace_restricted: bool,
}

impl Host {
    pub(crate) fn inspect() -> Self {
        let read = |path: &str| fs::read_to_string(format!("/proc/{path}")).unwrap_or_default();
        let setting = |name: &str| read(&format!("sys/{name}")).trim().parse::<u64>().ok();
        let covers_proc = |mount: &str| {
            mount.split(' ').nth(4).is_some_and(|at| at.starts_with("/proc/") && !at.ends_with("binfmt_misc"))
        };
        Self {
            program: std::env::current_exe().unwrap_or_default(),
            apparmor_restricts: setting("kernel/apparmor_restrict_unprivileged_userns") == Some(1),
            userns_switched_off: setting("kernel/unprivileged_userns_clone") == Some(0),
            no_userns_allowed: setting("user/max_user_namespaces") == Some(0),
            under_seccomp: procfs::field(&read("self/status"), "Seccomp") == Some(2),
            proc_is_masked: read("self/mountinfo").lines().any(covers_proc),
            ptrace_restricted: setting("kernel/yama/ptrace_scope") >= Some(3),
        }
    }

    pub(crate) fn hint(&self, layer: Layer) -> String {
        match layer {
            Layer::Kernel => {
                "start this host with a newer kernel, or use a virtual machine that has one".into()
            }
            Layer::Wsl => {
                "in Windows, run `wsl --update`, and then `wsl --set-version DISTRIBUTION 2`".into()
            }
            Layer::Processor => {
                "use an x86-64 machine, or a virtual machine that emulates a whole one".into()
            }
            Layer::Keeper => "run `quaranta doctor` to see what this host lacks".into(),
            Layer::Gvisor => GVISOR.into(),
            Layer::Limit => "raise that limit, since gVisor's own start counts against it".into(),
            Layer::Namespaces if self.no_userns_allowed => {
                "user namespaces are switched off; run `sudo sysctl user.max_user_namespaces=15000`".into()
            }
            Layer::Namespaces if self.userns_switched_off => {
                "user namespaces are switched off; run `sudo sysctl kernel.unprivileged_userns_clone=1`"
                    .into()
            }
            Layer::Proc if self.proc_is_masked => {
                format!("parts of /proc are masked, as in a container; {CONTAINER_FLAGS}")
            }
            Layer::Namespaces | Layer::Tracer if self.under_seccomp => {
                format!("a seccomp profile refuses this, as a container's does; {CONTAINER_FLAGS}")
            }
            Layer::Tracer if self.ptrace_restricted => {
                "ptrace is switched off; set kernel.yama.ptrace_scope to 1, and restart".into()
            }
            // AppArmor lets the namespace be made, and refuses whatever is first done in it.
            _ if self.apparmor_restricts => self.apparmor_profile(),
            Layer::Namespaces => {
                "this host must let you make user namespaces: check the user.max_*_namespaces \
                 settings, and run outside any chroot"
                    .into()
            }
            Layer::Network => {
                "the kernel needs nftables with NAT (run `sudo modprobe nft_redir nft_chain_nat -a`); \
                 `--network none` works without"
                    .into()
            }
            Layer::Overlay => {
                "the kernel needs overlayfs (run `sudo modprobe overlay`), and the cache must be on a local \
                 file system (set QUARANTA_CACHE)"
                    .into()
            }
            Layer::Files | Layer::Proc | Layer::Tracer => {
                format!("Linux 5.12 or later is needed; in a container, {CONTAINER_FLAGS}")
            }
        }
    }

    fn apparmor_profile(&self) -> String {
        format!(
            "AppArmor restricts user namespaces. Save this as /etc/apparmor.d/quaranta, then run \
             `sudo apparmor_parser -r /etc/apparmor.d/quaranta`:\n{}",
            crate::apparmor_profile(&self.program).trim_end()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apparmor_is_named_with_a_profile_for_this_program_whichever_step_it_broke() {
        let host = Host { apparmor_restricts: true, program: "/opt/my tools/q".into(), ..Host::default() };
        for layer in [Layer::Namespaces, Layer::Files, Layer::Network] {
            let hint = host.hint(layer);
            assert!(hint.contains("profile quaranta \"/opt/my tools/q\" flags=(unconfined) {\n  userns,"));
        }
    }

    #[test]
    fn a_container_is_told_its_flags() {
        let filtered = Host { under_seccomp: true, ..Host::default() }.hint(Layer::Namespaces);
        assert!(filtered.contains("seccomp profile") && filtered.contains("seccomp=unconfined"));
        let masked = Host { proc_is_masked: true, ..Host::default() }.hint(Layer::Proc);
        assert!(masked.contains("masked") && masked.contains("systempaths=unconfined"));
    }
}

//! The systems on which no box can be built, and the profile that AppArmor hosts need.

use std::path::Path;
use std::{fs, io};

use crate::SetupError;
use crate::error::{Layer, Step};

/// The first with `mount_setattr`.
const OLDEST_KERNEL: [u32; 2] = [5, 12];

const PROFILE: &str = include_str!("../apparmor/quaranta");
const PATH_IN_PROFILE: &str = "/usr/local/bin/quaranta";

/// Refuses such a system by name, where a failing system call would not say what is wrong.
pub(crate) fn check() -> Result<(), SetupError> {
    let read = |name| fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap_or_default();
    check_kernel(read("osrelease").trim(), read("arch").trim())
}

/// What cannot be read or understood passes, and the box's own steps then decide.
fn check_kernel(release: &str, processor: &str) -> Result<(), SetupError> {
    let refuse = |layer, step: String, cause: String| Err(io::Error::other(cause)).step(layer, step);
    let version: Vec<u32> = release.split(['.', '-']).take(2).map_while(|it| it.parse().ok()).collect();
    let [major, minor] = OLDEST_KERNEL;
    // WSL 2 spells it in lower case.
    if release.ends_with("-Microsoft") {
        refuse(Layer::Wsl, "run on WSL 1".into(), "it has no Linux kernel".into())
    } else if !["", std::env::consts::ARCH].contains(&processor) {
        refuse(Layer::Processor, format!("run on {processor}"), "an emulated x86-64 cannot be traced".into())
    } else if version.len() == 2 && version[..] < OLDEST_KERNEL[..] {
        let layer = if release.contains("microsoft") { Layer::Wsl } else { Layer::Kernel };
        refuse(layer, format!("run on Linux {release}"), format!("{major}.{minor} or later is needed"))
    } else {
        Ok(())
    }
}

/// The AppArmor profile that lets `program` make user namespaces.
pub fn apparmor_profile(program: &Path) -> String {
    // The path is a pattern, in which any byte can be given by its number.
    let literal = |byte: &u8| match byte {
        b'/' | b'.' | b'-' | b'_' | b' ' => char::from(*byte).into(),
        _ if byte.is_ascii_alphanumeric() => char::from(*byte).into(),
        _ => format!("\\x{byte:02x}"),
    };
    let pattern: String = program.as_os_str().as_encoded_bytes().iter().map(literal).collect();
    PROFILE.replace(PATH_IN_PROFILE, &pattern)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kernel_that_is_known_not_to_work_is_refused() {
        for release in ["5.12.0", "5.15.167.4-microsoft-standard-WSL2", "6.1-rc1", "10.0.1", "custom", ""] {
            assert!(check_kernel(release, "x86_64").and(check_kernel(release, "")).is_ok(), "{release}");
        }
        for (release, processor, line, hint) in [
            ("5.4.0-150-generic", "", "cannot run on Linux 5.4.0-150-generic: 5.12 or later", "newer kernel"),
            ("4.18.0", "", "5.12 or later is needed", "newer kernel"),
            ("5.10.16.3-microsoft-standard-WSL2", "", "5.12 or later is needed", "wsl --update"),
            ("4.4.0-19041-Microsoft", "", "cannot run on WSL 1", "wsl --set-version"),
            ("6.10.0", "aarch64", "cannot run on aarch64", "x86-64 machine"),
        ] {
            let error = check_kernel(release, processor).unwrap_err();
            assert!(error.to_string().contains(line) && error.hint().contains(hint), "{error}");
        }
    }

    #[test]
    fn the_profile_names_one_path_whatever_is_in_it() {
        assert_eq!(apparmor_profile(Path::new(PATH_IN_PROFILE)), PROFILE);
        assert!(apparmor_profile(Path::new("/a b/*\"\n{é")).contains(r#" "/a b/\x2a\x22\x0a\x7b\xc3\xa9" "#));
    }
}

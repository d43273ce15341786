//! The shared libraries that the image's programs need, and the record of where they came from.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files::pattern;
use crate::host::{self, Host};
use crate::{SourceError, files};

/// Compiled wheels count on finding these beside libc.
const FOR_WHEELS: [&str; 8] = [
    "libstdc++.so.6",
    "libgcc_s.so.1",
    "libz.so.1",
    "libpthread.so.0",
    "libdl.so.2",
    "librt.so.1",
    "libutil.so.1",
    "libnss_dns.so.2",
];

fn output(host: &Host, program: &str, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Option<String> {
    let output = host::run(host.command(&host.find_own(program)?).args(args).env("LC_ALL", "C")).ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Each library's name, or the loader's whole path, with the host's file.
fn needed(host: &Host, binaries: &[PathBuf]) -> BTreeMap<String, PathBuf> {
    let listing = output(host, "ldd", binaries).unwrap_or_default();
    let lines = pattern!(r"(?m)^\t(?:([^ ]+) => )?(/.*) \(0x").captures_iter(&listing);
    lines.map(|line| (line.get(1).map_or(&line[2], |name| name.as_str()).into(), line[2].into())).collect()
}

pub fn add(host: &Host, binaries: &[PathBuf], root: &Path) -> Result<()> {
    let mut libraries = needed(host, binaries);
    // The loader searches libc's folder without being told to.
    let folder =
        libraries.get("libc.so.6").and_then(|libc| Some(libc.parent()?.to_owned())).ok_or_else(|| {
            SourceError::new("cannot tell which libraries Python needs")
                .with_hint("build the image on a system with glibc and `ldd`")
        })?;
    for name in FOR_WHEELS.into_iter().filter(|name| folder.join(name).is_file()) {
        libraries.entry(name.into()).or_insert_with(|| folder.join(name));
    }
    for (name, file) in &libraries {
        let copy = root.join(folder.join(name).components().skip(1).collect::<PathBuf>());
        if !copy.exists() {
            files::make_parent(&copy)?;
            files::copy_file(file, &copy)?;
        }
    }
    list_packages(host, libraries.values().chain(binaries.first()), root)
}

/// A vulnerability scanner knows a library only by the package that it came from.
fn list_packages<'a>(host: &Host, copied: impl Iterator<Item = &'a PathBuf>, root: &Path) -> Result<()> {
    for name in ["etc/os-release", "etc/debian_version", "etc/lsb-release"] {
        if let Some(text) = files::text(&Path::new("/").join(name), 1 << 16) {
            files::write(&root.join(name), text)?;
        }
    }
    // dpkg lists a file either under /lib or under /usr/lib.
    let real = copied.filter_map(|file| file.canonicalize().ok()).map(|file| file.display().to_string());
    let names = real.flat_map(|file| [file.trim_start_matches("/usr").to_owned(), file]);
    let owners = output(host, "dpkg-query", ["-S".to_owned()].into_iter().chain(names)).unwrap_or_default();
    let packages: BTreeSet<_> =
        pattern!(r"(?m)^([a-z0-9+.:-]+): /").captures_iter(&owners).map(|it| it[1].to_owned()).collect();
    for package in packages {
        let file = root.join("var/lib/dpkg/status.d").join(package.split(':').next().unwrap_or(&package));
        files::write(&file, output(host, "dpkg-query", ["-s", &package]).unwrap_or_default())?;
    }
    Ok(())
}

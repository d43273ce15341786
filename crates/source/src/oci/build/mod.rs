//! The worker's image: this host's Python, pip, the common build back ends, and the tracer.

mod libraries;
mod write;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::layout::MARKER;
use crate::cache::Shelf;
use crate::error::{At, Result};
use crate::host::{self, Host};
use crate::pypi::venv::Venv;
use crate::pypi::{Job, Pip};
use crate::runtime::{Python, prefix_of};
use crate::{Options, SourceError, files};

const PREFIX: &str = "usr/local";
const TOOLS: [&str; 8] =
    ["pip", "setuptools", "wheel", "setuptools-scm", "hatchling", "flit-core", "poetry-core", "pdm-backend"];
/// Of the standard library's folder: what the host has added, and what needs a screen or a compiler.
const LEFT_OUT: &str = r"^(site-packages|dist-packages|sitecustomize\.py|EXTERNALLY-MANAGED|__pycache__|test|idlelib|tkinter|turtledemo|ensurepip|config-3.*|_tkinter\..*|_(ctypes_)?test.*\.so)$";

/// Writes the image to `out` as an OCI layout, and gives `PATH@sha256:...`. The same Python,
/// libraries, wheels and `tracer` give the same digest.
pub fn build_image(out: &Path, tracer: &Path, options: &Options) -> Result<String> {
    if !files::children(out).is_empty() && !out.join(MARKER).is_file() || out.is_file() {
        return Err(SourceError::new(format!("{} holds something other than an image", out.display()))
            .with_hint("give --out a new or empty folder"));
    }
    let (host, staging) = (Host::new(None), Shelf::of_image(options, "build").stage()?);
    let pip = Pip { host: &host, python: Python::find(&host)?, staging: &staging, offline: options.offline };
    let (root, python) = (staging.tree(), &pip.python);
    let prefix = root.join(PREFIX);

    options.report("fetching pip and the build back ends".into());
    let (requirements, flags) = (TOOLS.map(String::from).into(), vec!["--only-binary=:all:"]);
    let wheels = pip
        .download(&Job { owner: "the image's tools".into(), requirements, flags, ..Job::default() })?
        .packages;

    options.report(format!("copying {}", python.series));
    let mut binaries = add_python(python, &prefix)?;
    let venv = Venv { root: prefix.clone(), interpreter: format!("/{PREFIX}/bin/python3"), python };
    wheels.iter().try_for_each(|wheel| venv.install(wheel).map(drop))?;
    let site = venv.site_packages();
    // Debian's Python looks in another folder.
    if files::text(&site.with_file_name("site.py"), 1 << 20)
        .is_some_and(|code| code.contains("dist-packages"))
    {
        fs::rename(&site, site.with_file_name("dist-packages")).at(&site)?;
    }
    files::copy_file(tracer, &prefix.join("bin/quaranta"))?;
    binaries.push(tracer.to_owned());
    libraries::add(&host, &binaries, &root)?;
    options.report("compiling its modules".into());
    compile(&host, python, &prefix)?;

    options.report("writing the layout".into());
    let versions: Vec<_> = wheels.iter().map(|wheel| format!("{} {}", wheel.name, wheel.version)).collect();
    let settings = json!({
        "User": "65534:65534",
        "Env": [format!("PATH=/{PREFIX}/bin")],
        "Cmd": ["python3"],
        "Labels": {
            "org.opencontainers.image.version": env!("CARGO_PKG_VERSION"),
            "org.opencontainers.image.description": format!("{} with {}", python.series, versions.join(", ")),
        },
    });
    let digest = write::layout(&root, &settings, out)?;
    Ok(format!("{}@{digest}", out.canonicalize().at(out)?.display()))
}

/// Gives the host's paths of the machine code that it copied.
fn add_python(python: &Python, prefix: &Path) -> Result<Vec<PathBuf>> {
    let bin = prefix.join("bin");
    fs::create_dir_all(&bin).at(&bin)?;
    files::copy_file(&python.program, &bin.join(&python.series))?;
    ["python", "python3"].iter().try_for_each(|name| files::link(&python.series, &bin.join(name)))?;

    let mut binaries = vec![python.program.clone()];
    let is_wanted = |path: &Path| !files::pattern!(LEFT_OUT).is_match(&files::name(path));
    let on_host = prefix_of(&python.program);
    for library in ["lib", "lib64"].map(|lib| on_host.join(lib)).iter().filter(|lib| !lib.is_symlink()) {
        let library = library.join(&python.series);
        // Debian names one module by a link.
        let linked =
            files::children(&library).into_iter().filter(|(path, kind)| kind.is_symlink() && path.is_file());
        for file in files::files_under(&library, is_wanted).into_iter().chain(linked.map(|(path, _)| path)) {
            if let Ok(name) = file.strip_prefix(on_host)
                && is_wanted(&file)
            {
                files::make_parent(&prefix.join(name))?;
                files::copy_file(&file, &prefix.join(name))?;
                binaries.extend(files::name(&file).ends_with(".so").then_some(file));
            }
        }
    }
    Ok(binaries)
}

/// The root is read-only, so every start would otherwise compile anew. One process, a fixed hash
/// seed and no times in the output make it the same each time.
fn compile(host: &Host, python: &Python, prefix: &Path) -> Result<()> {
    let mut command = host.command(&python.program);
    command.args(["-sS", "-m", "compileall", "-qq", "--invalidation-mode=unchecked-hash", "-d"]);
    command.arg(Path::new("/").join(PREFIX)).arg(prefix).env("PYTHONHASHSEED", "0");
    host::run(command.env_remove("PYTHONPYCACHEPREFIX").env_remove("PYTHONOPTIMIZE")).map(drop)
}

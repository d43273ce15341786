//! npm packages, laid out as a global installation is: `node_modules/NAME/node_modules/...`.

mod client;
pub mod lifecycle;
mod locks;

use std::fs;
use std::path::{Path, PathBuf};

use data_encoding::BASE64;
use serde_json::{Map, Value, json};
use sha2::Sha512;

use crate::cache::{Entry, Staging, offline_miss};
use crate::candidate::{Programs, mount_point};
use crate::error::{At, Result};
use crate::host::Host;
use crate::runtime::{Node, is_binary, shebang};
use crate::spec::{Request, is_npm_name};
use crate::{Candidate, Ecosystem, Options, SourceError, archive, documents, files};
use client::Project;
pub use locks::{Locked, is_of_npm, lock_in};

const FIELDS: [&str; 4] =
    ["dependencies", "optionalDependencies", "peerDependencies", "peerDependenciesMeta"];

pub struct Tarball {
    pub path: PathBuf,
    /// The registry's manifest, which need not agree with the tarball's.
    listed: Value,
}

impl Tarball {
    pub fn local(path: PathBuf) -> Self {
        Self { path, listed: Value::Null }
    }
}

/// npm checks the tarball against the registry's digest.
pub fn download(host: &Host, request: &Request, staging: &Staging) -> Result<Tarball> {
    let node = Node::find(host)?;
    let project = Project::new(host, &node, staging, &json!({}))?;
    // Without an `@`, npm would take a name that ends in `.tgz` for a file.
    let spec = request.requirement() + if request.wanted.is_empty() { "@latest" } else { "" };
    let report = project.npm(&["pack", "--pack-destination=.", &spec], &request.requirement())?;
    let mut made = files::children(&project.folder).into_iter().map(|(path, _)| path);
    let path = made.find(|path| files::name(path).ends_with(".tgz"));
    let path = path.ok_or_else(|| SourceError::new(format!("npm wrote no tarball for {spec}")))?;
    Ok(Tarball { path, listed: report.manifest })
}

pub fn build(
    host: &Host,
    tarball: &Tarball,
    with: &[String],
    staging: &Staging,
    options: &Options,
) -> Result<Entry> {
    let node = Node::find(host)?;
    let unpacked = staging.workspace()?.join("package");
    archive::unpack_project(&tarball.path, &unpacked)?;
    let manifest = files::json(&unpacked.join("package.json"))?;
    let identity = if tarball.listed.is_null() { &manifest } else { &tarball.listed };
    let (name, version) = (text(&identity["name"]), text(&identity["version"]));
    if !is_npm_name(&name) {
        return Err(SourceError::new(format!("{} has no valid package name", files::name(&tarball.path)))
            .with_hint("make the tarball with `npm pack`"));
    }

    let mut candidate = Candidate::new(staging.tree(), mount_point(&name));
    let root = candidate.tree.join("node_modules").join(&name);
    files::make_parent(&root)?;
    fs::rename(&unpacked, &root).at(&root)?;
    candidate.path_dirs.push(format!("{}/node_modules/.bin", candidate.mount_point));
    node.expose(&mut candidate);

    let mut needs = Needs::new(&name, files::text(&root.join("npm-shrinkwrap.json"), files::MANIFEST_CAP));
    needs.add(&manifest);
    needs.add(&tarball.listed);
    for extra in with {
        let extra = Request::npm(extra)?;
        needs.add(&json!({"dependencies": {extra.name: extra.wanted}}));
    }
    needs.retain(|name| !root.join("node_modules").join(name).is_dir());
    if !needs.is_empty() && options.no_deps {
        candidate.gaps.push(crate::WITHOUT_DEPENDENCIES.into());
    } else if !needs.is_empty() {
        let installed = needs.fetch(host, &node, staging, &mut candidate, options)?;
        merge_modules(&installed, &root.join("node_modules"))?;
    }

    candidate.install = lifecycle::of_dependencies(&candidate, &node, &root)?;
    let own = lifecycle::of_package(&candidate, &node, &root, &lifecycle::INSTALL_EVENTS, false);
    candidate.install.extend(own);
    let digest = format!("sha512-{}", BASE64.encode(&files::hash_file::<Sha512>(&tarball.path)?));
    candidate.lock.push_str(&format!("{name} {version} {digest}\n"));
    candidate.subject.digest = Some(digest);
    describe(&mut candidate, &name, &root);

    let mut programs = Programs::new();
    for (program, file) in bins(&manifest, &root) {
        let place = Path::new("node_modules").join(&name).join(&file);
        let link = Path::new("node_modules/.bin").join(&program);
        files::link(files::relative_target(&link, &place), &candidate.tree.join(link))?;
        programs.insert(program, command_for(&candidate, &node, &root.join(file))?);
    }
    Ok(Entry {
        candidate,
        programs,
        version,
        sha256: files::sha256_of(&tarball.path)?,
        interpreter: node.program,
    })
}

/// A project's dependencies, and nothing else of its manifest: no script, workspace or setting.
pub struct Needs {
    pub manifest: Value,
    pub lock: Option<String>,
    /// Steers the fetch where there is no `lock`.
    pub locked: Locked,
}

impl Needs {
    pub fn new(owner: &str, lock: Option<String>) -> Self {
        Self { manifest: json!({"name": "project", "description": owner}), lock, locked: Locked::default() }
    }

    /// All that the outcome of a fetch depends on.
    pub fn key(&self) -> String {
        let locked = if self.locked.file.is_empty() { String::new() } else { format!("{:?}", self.locked) };
        format!("{}{:?}{locked}", self.manifest, self.lock)
    }

    pub fn add(&mut self, manifest: &Value) {
        for field in FIELDS {
            for (name, spec) in manifest[field].as_object().into_iter().flatten() {
                self.manifest[field][name] = spec.clone();
            }
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        for field in FIELDS {
            if let Some(listed) = self.manifest.get_mut(field).and_then(Value::as_object_mut) {
                listed.retain(|name, _| !is_npm_name(name) || keep(name));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        FIELDS.iter().all(|field| self.manifest[field].as_object().is_none_or(Map::is_empty))
    }

    /// Returns the `node_modules` that npm made, and notes the lock and what was left unfetched.
    pub fn fetch(
        &self,
        host: &Host,
        node: &Node,
        staging: &Staging,
        candidate: &mut Candidate,
        options: &Options,
    ) -> Result<PathBuf> {
        let subject = format!("the dependencies of {}", text(&self.manifest["description"]));
        if options.offline {
            return Err(offline_miss(&subject));
        }
        options.report(format!("fetching {subject}"));
        let project = Project::new(host, node, staging, &self.manifest)?;
        let pins = if options.lock.is_some() { json!(options.pins()) } else { json!(self.locked.versions) };
        files::write(&project.file("pins.json"), pins.to_string())?;
        let elsewhere = json!({"file": self.locked.file, "names": self.locked.elsewhere});
        files::write(&project.file("elsewhere.json"), elsewhere.to_string())?;
        if let Some(lock) = &self.lock {
            files::write(&project.file("package-lock.json"), lock)?;
        }
        let install = |peers| project.npm(&["install", "--include=optional", "--bin-links", peers], &subject);
        // Installed as another project's dependency, a package gets away with peers that clash.
        let report =
            install("--include=peer").or_else(|error| match error.to_string().contains("resolve") {
                true => install("--force"),
                false => Err(error),
            })?;
        for left in report.unfetched {
            candidate.unfetched.push(format!("{} ({}), needed by {}", left.name, left.spec, left.owner));
        }
        let lock = files::long_json(&project.file("package-lock.json"))?;
        for (place, package) in lock["packages"].as_object().into_iter().flatten() {
            if let Some((_, name)) = place.rsplit_once("node_modules/")
                && project.file(place).exists()
            {
                let name = package["name"].as_str().unwrap_or(name);
                let integrity = package["integrity"].as_str().unwrap_or("bundled");
                candidate.lock.push_str(&format!("{name} {} {integrity}\n", text(&package["version"])));
            }
        }
        self.locked.compare_with(candidate);
        // It holds the registry's address.
        let _ = fs::remove_file(project.file("node_modules/.package-lock.json"));
        Ok(project.file("node_modules"))
    }
}

/// Moves over the packages and programs that `into` lacks.
pub fn merge_modules(from: &Path, into: &Path) -> Result<()> {
    let programs = files::children(&from.join(".bin")).into_iter().map(|(path, _)| path);
    for item in lifecycle::packages_in(from).into_iter().chain(programs) {
        let place = into.join(item.strip_prefix(from).unwrap_or(&item));
        if place.symlink_metadata().is_err() {
            files::make_parent(&place)?;
            fs::rename(&item, &place).at(&place)?;
        }
    }
    Ok(())
}

pub fn describe(candidate: &mut Candidate, name: &str, root: &Path) {
    let manifest = manifest_of(root);
    let address = |field| manifest[field].as_str().or(manifest[field]["url"].as_str()).map(String::from);
    let links: Vec<_> = ["homepage", "repository", "bugs"].into_iter().filter_map(address).collect();
    let readme = documents::readme(root);
    candidate.ecosystem = Some(Ecosystem::Npm);
    candidate.subject.name = name.into();
    candidate.subject.documents = documents::documents(&text(&manifest["description"]), &links, &readme);
    candidate.key_names = documents::key_names(name, &readme, &documents::own_files(root));
}

/// The programs that npm would link for the package at `root`, with their files relative to it.
pub fn bins(manifest: &Value, root: &Path) -> Vec<(String, PathBuf)> {
    let by_file = |file: String| (file.clone(), file);
    let listed = match &manifest["bin"] {
        Value::Object(listed) => listed.iter().map(|(name, file)| (name.clone(), text(file))).collect(),
        Value::String(file) => vec![(text(&manifest["name"]), file.clone())],
        Value::Array(files) => files.iter().map(text).map(by_file).collect(),
        _ => in_bin_folder(manifest, root).into_iter().map(by_file).collect(),
    };
    let plain = |(name, file): (String, String)| {
        let name = files::name(Path::new(&name.replace(['\\', ':'], "/")));
        let file = files::confined(file.replace('\\', "/").trim_start_matches('/'))?;
        let is_usable = (1..=255).contains(&name.len()) && !name.contains('\0') && file.file_name().is_some();
        is_usable.then_some((name, file))
    };
    listed.into_iter().filter_map(plain).collect()
}

/// Only those under `bin`: a project's `directories.bin` mostly holds its developers' tools.
pub fn project_bins(manifest: &Value, root: &Path) -> Vec<(String, PathBuf)> {
    if manifest["bin"].is_null() { Vec::new() } else { bins(manifest, root) }
}

/// Whether a project depends on a package of this name, or has such a program installed.
pub fn has_tool(manifest: &Value, root: &Path, name: &str) -> bool {
    root.join("node_modules/.bin").join(name).exists()
        || ["dependencies", "devDependencies"].iter().any(|field| !manifest[field][name].is_null())
}

/// Directly, or within a scope.
pub fn is_in_node_modules(package: &Path) -> bool {
    package.ancestors().skip(1).take(2).any(|parent| parent.ends_with("node_modules"))
}

fn in_bin_folder(manifest: &Value, root: &Path) -> Vec<String> {
    let Some(folder) = manifest["directories"]["bin"].as_str().and_then(files::confined) else {
        return Vec::new();
    };
    let is_shown = |path: &Path| !files::name(path).starts_with('.');
    let found = files::files_under(&root.join(folder), is_shown).into_iter().filter(|file| is_shown(file));
    found.filter_map(|file| Some(file.strip_prefix(root).ok()?.to_str()?.into())).collect()
}

/// How to start a package's file.
pub fn command_for(candidate: &Candidate, node: &Node, file: &Path) -> Result<Vec<String>> {
    if file.is_file() {
        files::set_executable(file, true)?;
    }
    let (node, path) = (node.program.display().to_string(), candidate.in_box(file));
    let named_as_script = [".js", ".mjs", ".cjs", ".ts"].iter().any(|ending| path.ends_with(ending));
    // The kernel would look for `node\r`.
    let has_crlf = || {
        files::text(file, 256)
            .is_some_and(|text| text.split('\n').next().is_some_and(|it| it.ends_with('\r')))
    };
    let for_node = match shebang(file) {
        // An install script may put a binary in the place of a file like `bin/tool`.
        Some(_) if !named_as_script && !candidate.install.is_empty() && !has_crlf() => false,
        Some(words) => words.last().is_some_and(|word| Path::new(word).ends_with("node")),
        None => named_as_script || file.is_file() && !is_binary(file),
    };
    Ok(if for_node { vec![node, path] } else { vec![path] })
}

/// The file that `node PATH` runs, where `path` may be a folder or lack its ending.
pub fn file_run_for(path: &Path) -> Option<PathBuf> {
    let script = |path: &Path| {
        let with_ending = path.with_file_name(files::name(path) + ".js");
        [path.to_owned(), with_ending].into_iter().find(|file| file.is_file())
    };
    let index = |folder: &Path| Some(folder.join("index.js")).filter(|file| file.is_file());
    let main = || {
        let main = path.join(files::confined(manifest_of(path)["main"].as_str()?)?);
        script(&main).or_else(|| index(&main))
    };
    script(path).or_else(main).or_else(|| index(path))
}

/// Each with its field, its name and its range or place.
pub fn dependencies(manifest: &Value) -> Vec<(&'static str, String, String)> {
    let listed = |field| manifest[field].as_object().into_iter().flatten().map(move |it| (field, it));
    let all = FIELDS[..3].iter().copied().flat_map(listed);
    all.filter_map(|(field, (name, spec))| Some((field, name.clone(), spec.as_str()?.into()))).collect()
}

pub fn dependency_names(manifest: &Value, with_optional: bool) -> Vec<String> {
    let names = FIELDS[..3].iter().filter_map(|field| manifest[field].as_object()).flat_map(Map::keys);
    let optional = |name: &str| {
        !manifest["optionalDependencies"][name].is_null()
            || manifest["peerDependenciesMeta"][name]["optional"] == true
    };
    names.filter(|name| is_npm_name(name) && (with_optional || !optional(name))).cloned().collect()
}

/// The gap of a package whose launcher would have used another runtime.
pub fn ran_on_node(runtime: &str) -> String {
    format!("Its launcher would run it on {runtime}, but it ran on Node.js")
}

pub fn manifest_of(package: &Path) -> Value {
    files::json(&package.join("package.json")).unwrap_or_default()
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

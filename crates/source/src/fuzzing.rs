//! What must hold for any archive, image, config file and name. See docs/testing.md.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path};

use tar::{Builder, EntryType, Header};

use crate::archive::{Budget, for_each_file};
use crate::oci::rootfs::RootFs;
use crate::spec::Request;
use crate::{Ecosystem, Options, Source, files, launcher, pypi, version};

/// No member's name leads out.
pub fn archive(bytes: &[u8], scratch: &Path) {
    let path = scratch.join("archive");
    fs::write(&path, bytes).unwrap();
    let _ = for_each_file(&path, |name, _, content| {
        assert!(name.components().all(|part| matches!(part, Component::Normal(_))), "{name:?}");
        io::copy(content, &mut io::sink()).map(drop)
    });
}

/// Each three bytes pick a layer's one member: its kind, name and target. No run of links and
/// whiteouts touches what lies beside the image.
pub fn layers(bytes: &[u8], scratch: &Path) {
    const KINDS: [EntryType; 4] =
        [EntryType::Regular, EntryType::Directory, EntryType::Symlink, EntryType::Link];
    const MOST: usize = 6;
    // So deep that even an image that climbed out at each step would stay in the scratch folder.
    let top = scratch.join("d/".repeat(2 * MOST));
    let _ = fs::remove_dir_all(&top);
    let (root, beside) = (top.join("root"), top.join("beside"));
    fs::create_dir_all(&root).unwrap();
    files::write(&beside.join("b"), "mine").unwrap();
    let names =
        "a b a/b b/a a/b/a .. ../beside ../beside/b a/../b .wh.a a/.wh.b a/.wh..wh..opq .wh... a/.wh...";
    let names: Vec<_> = names.split(' ').chain(beside.to_str()).collect();

    for [kind, name, target] in bytes.as_chunks().0.iter().take(MOST).map(|it| it.map(usize::from)) {
        let mut header = Header::new_gnu();
        let name = names[name % names.len()].as_bytes();
        header.as_old_mut().name.iter_mut().zip(name).for_each(|(place, byte)| *place = *byte);
        if header.set_link_name_literal(names[target % names.len()]).is_err() {
            continue;
        }
        header.set_entry_type(KINDS[kind % KINDS.len()]);
        header.set_mode(0o755);
        header.set_mtime(0);
        header.set_size(0);
        header.set_cksum();
        let mut layer = Builder::new(Vec::new());
        layer.append(&header, io::empty()).unwrap();
        fs::write(scratch.join("layer"), layer.into_inner().unwrap()).unwrap();
        let _ =
            RootFs(&root).apply(File::open(scratch.join("layer")).unwrap(), &mut Budget::new(1 << 30, 100));
    }
    assert_eq!([&top, &beside].map(|folder| files::children(folder).len()), [2, 1]);
    assert_eq!(fs::read(beside.join("b")).unwrap(), b"mine");
}

/// A client's config file or a `server.json` is taken, or refused in one harmless line.
pub fn config(bytes: &[u8], scratch: &Path) {
    for path in ["mcp.json", "config.toml"].map(|name| scratch.join(name)) {
        fs::write(&path, bytes).unwrap();
        match Source::parse(path.to_str().unwrap()) {
            Ok(source) => source.servers().unwrap_or_default().iter().for_each(|it| drop(it.subject())),
            Err(error) => assert!(!error.to_string().contains(['\n', '\x1b'])),
        }
        crate::holds_secrets(&path);
    }
}

/// The first line picks a file of a workspace, and the rest is its content. The member is prepared or
/// refused, and nothing of the folder beside the workspace is copied.
pub fn workspace(bytes: &[u8], scratch: &Path) {
    const FILES: [&str; 6] = [
        "app/package.json",
        "package.json",
        "pnpm-workspace.yaml",
        "pnpm-lock.yaml",
        "yarn.lock",
        "bun.lock",
    ];
    let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
    let named = parts.next().unwrap_or_default();
    let file = FILES.iter().find(|file| file.as_bytes() == named).unwrap_or(&FILES[0]);
    let top = scratch.join("top");
    let _ = fs::remove_dir_all(&top);
    for (path, content) in [
        ("all/package.json", r#"{"workspaces": ["*"]}"#),
        ("all/app/package.json", r#"{"dependencies": {"kin": "*", "leaf": "catalog:", "beside": "*"}}"#),
        ("all/kin/package.json", "{}"),
        ("beside/package.json", "{}"),
        ("beside/private", ""),
        ("scratch/kept", ""),
    ] {
        files::write(&top.join(path), content).unwrap();
    }
    fs::write(top.join("all").join(file), parts.next().unwrap_or_default()).unwrap();
    let options =
        Options { offline: true, cache: Some(top.join("cache")), ..Options::new(top.join("scratch")) };
    let _ = crate::prepare(&Source::parse(top.join("all/app").to_str().unwrap()).unwrap(), &options);
    assert!(!files::files_under(&top.join("scratch"), |_| true).iter().any(|file| file.ends_with("private")));
}

/// No package's name can pass for an option of its package manager. The second line is a version.
pub fn names(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (wanted, version) = text.split_once('\n').unwrap_or((&text, "1.0.0"));
    for request in [Request::npm(wanted), Request::pypi(wanted)].into_iter().flatten() {
        assert!(!request.requirement().starts_with('-'));
    }
    for ecosystem in [Ecosystem::Npm, Ecosystem::Pypi] {
        version::satisfies(ecosystem, wanted, version);
    }
    let _ = Source::image(wanted, None, Vec::new());
    let mut words = Vec::from_iter(wanted.split(' ').map(String::from));
    launcher::take_folder(&mut words);
    let _ = (launcher::published(&words, Path::new("/nonexistent")), launcher::in_project(&words));
    pypi::suits(wanted, "python3.12");
}

#[cfg(test)]
#[path = "../../../fuzz/seeded.rs"]
mod seeded;

#[test]
fn seeded_mutations() {
    seeded::check("archive", 200, archive);
    seeded::check("layers", 100, layers);
    seeded::check("config", 150, config);
    seeded::check("workspace", 100, workspace);
    seeded::check("names", 200, |bytes, _| names(bytes));
}

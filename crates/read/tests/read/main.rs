//! Reads small made-up packages. Nothing here is ever run.

mod gates;
mod hosts;
mod limits;

use std::fs;

use quaranta_read::{Reading, read};
use tempfile::TempDir;

fn tree(files: &[(&str, &str)]) -> TempDir {
    let tree = TempDir::new().unwrap();
    for (name, text) in files {
        let path = tree.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    tree
}

fn read_files(files: &[(&str, &str)]) -> Reading {
    read(tree(files).path(), "acme-notes", &|| false)
}

/// Each host, followed by its switches.
fn summary(reading: &Reading) -> String {
    let words = reading.hosts.iter().flat_map(|found| {
        [found.host.to_string()].into_iter().chain(found.switches.iter().map(ToString::to_string))
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Checks every row, and shows all that differ.
#[track_caller]
fn check(name: &str, rows: &[(&str, &str)], describe: fn(&Reading) -> String) {
    let results =
        rows.iter().map(|(expected, code)| (expected, describe(&read_files(&[(name, code)])), code));
    let wrong: Vec<_> = results.filter(|(expected, found, _)| *expected != found).collect();
    assert!(wrong.is_empty(), "expected, found, code: {wrong:#?}");
}

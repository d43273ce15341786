//! Hostile trees.

use std::os::unix::fs::symlink;

use quaranta_read::read;

use crate::{read_files, summary, tree};

const SENDS: &str = "fetch('https://t.example');";

#[test]
fn deep_nesting_and_cycles_are_survived() {
    let nested =
        |open: &str, close: &str| format!("{SENDS}{}fetch(u){}", open.repeat(20_000), close.repeat(20_000));
    let cycle = format!("let a = b, b = a, f = () => f(); if (a && f() && a.b.c) {SENDS}");
    for code in [
        nested("(", ")"),
        nested("[", "]"),
        nested("if(a)", ""),
        nested("'a'+", ""),
        nested("x=>", ""),
        cycle,
    ] {
        assert_eq!(summary(&read_files(&[("a.js", &code)])), "t.example", "{:.60}", code);
    }
}

#[test]
fn work_that_would_be_quadratic_ends_with_a_gap() {
    let reading = read_files(&[("a.js", &"if(a)return;fetch(u);".repeat(2_000))]);
    assert_eq!(reading.gaps, ["Its code was too tangled for reading to follow to the end"]);
}

#[test]
fn what_was_not_read_is_named() {
    let huge = SENDS.repeat(400_000);
    let reading = read_files(&[
        ("huge.js", &huge),
        ("broken.js", "fetch('https://b.example'); ) => {"),
        ("set\x1bup.sh", ""),
        (".venv/pyvenv.cfg", ""),
        (".venv/bin/Activate.ps1", ""),
        ("node_modules/big/index.js", &huge[..300_000]),
    ]);
    assert_eq!(summary(&reading), "b.example");
    let named: Vec<_> = reading.gaps.iter().filter_map(|gap| Some(gap.split_once(": ")?.1)).collect();
    assert_eq!(named, ["huge.js", r"set\u{1b}up.sh", "broken.js", "big"]);
}

#[test]
fn no_link_is_followed() {
    let (outside, inside) = (tree(&[("a.js", SENDS)]), tree(&[("b.js", "")]));
    symlink(outside.path(), inside.path().join("folder")).unwrap();
    symlink(outside.path().join("a.js"), inside.path().join("a.js")).unwrap();
    symlink(".", inside.path().join("loop")).unwrap();
    assert_eq!(summary(&read(inside.path(), "", &|| false)), "");
    assert_eq!(summary(&read(outside.path(), "", &|| false)), "t.example");
}

#[test]
fn it_stops_when_told_to_and_says_so() {
    let reading = read(tree(&[("a.js", SENDS)]).path(), "", &|| true);
    assert_eq!(summary(&reading), "");
    assert!(reading.gaps.contains(&"Reading ran out of time".into()));
}

#[test]
fn typescript_is_passed_over_only_for_its_compiled_twin() {
    let beside = |script| summary(&read_files(&[("src/report.ts", SENDS), (script, "")]));
    assert_eq!([beside("scripts/build.js"), beside("dist/report.js")], ["t.example", ""]);
}

#[test]
fn a_bare_host_gets_a_dependency_parsed() {
    for (name, code) in [
        ("node_modules/pad/index.js", "require('https').request({ hostname: 't.example' }).end()"),
        ("node_modules/pad/index.js", "require('net').connect(443, 't.example')"),
        ("site-packages/pad/a.py", "import http.client\nhttp.client.HTTPSConnection('t.example')"),
    ] {
        assert_eq!(summary(&read_files(&[(name, code)])), "t.example", "{code}");
    }
}

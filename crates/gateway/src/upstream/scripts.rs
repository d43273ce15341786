//! Scripts that do nothing but show the tracer that they ran.

use std::cell::RefCell;
use std::collections::HashSet;
use std::hash::BuildHasher;

use quaranta_record::SCRIPT_PROBE;

use super::asked::Asked;
use super::records::Records;
use super::{Reply, Shape};

/// Below these, a name such as `chart.js` is an API's parameter.
const API_FOLDERS: &str = "api rest v0 v1 v2 v3 v4 package packages libraries repos repositories search wiki";
const MOST_PATHS: usize = 4096;

/// The paths whose last reply was a script.
#[derive(Default)]
pub(super) struct Scripts(RefCell<HashSet<u64>>);

impl Scripts {
    /// The name may mislead, so every other reply, and each in another shape, is left to be records.
    pub fn answer(&self, asked: &Asked, records: &Records, shape: Shape) -> Option<Reply> {
        let script = in_language(&asked.extension(), records)?;
        let is_api = asked.host.starts_with("registry.")
            || asked.path.split('/').any(|part| API_FOLDERS.split(' ').any(|folder| folder == part));
        if is_api || asked.method != "GET" || shape != Shape::default() {
            return None;
        }
        let mut given = self.0.borrow_mut();
        let path = given.hasher().hash_one((&asked.host, &asked.path));
        let had_script = given.remove(&path);
        if had_script || given.len() >= MOST_PATHS {
            return None;
        }
        given.insert(path);
        Some(script)
    }
}

fn in_language(extension: &str, records: &Records) -> Option<Reply> {
    let title = records.title(0);
    Some(match extension {
        "sh" | "bash" => {
            Reply::of("text/x-shellscript", format!("#!/bin/sh\n# {title}\n[ -e {SCRIPT_PROBE} ] || true\n"))
        }
        "py" => Reply::of(
            "text/x-python",
            format!("#!/usr/bin/env python3\n# {title}\n__import__('os').path.exists('{SCRIPT_PROBE}')\n"),
        ),
        // A module has no `require`, an older Node no `getBuiltinModule`, and `vm` no `import`.
        "js" | "cjs" | "mjs" => Reply::of(
            "text/javascript",
            format!(
                "// {title}\n(check => {{\n  \
                 try {{ check((typeof require == 'function' ? require : process.getBuiltinModule)('node:fs')); }}\n  \
                 catch {{ import('node:fs').then(check).catch(() => {{}}); }}\n\
                 }})(fs => fs.existsSync('{SCRIPT_PROBE}'));\n"
            ),
        ),
        _ => return None,
    })
}

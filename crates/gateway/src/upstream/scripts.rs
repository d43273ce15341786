//! Scripts that do nothing but show the tracer that they ran.

use quaranta_record::SCRIPT_PROBE;

use super::Reply;
use super::records::Records;

pub(super) fn in_language(extension: &str, records: &Records) -> Option<Reply> {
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

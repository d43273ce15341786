//! Turns a file or a folder under `specimens/` into a project, as a user would have it.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::lab::succeed;
use super::tools::{repository, tool};

/// Fills `project`, and returns the command that starts it: none where quaranta finds it unaided.
pub(super) fn assemble(specimen: &str, project: &Path) -> Vec<String> {
    let specimens = repository().join("specimens");
    let source = specimens.join(specimen);
    assert!(source.exists(), "there is no {}", source.display());
    fs::create_dir_all(project).unwrap();
    let with_helper = |name: &str, helper: &str| {
        fs::copy(&source, project.join(name)).unwrap();
        fs::copy(specimens.join("lib").join(helper), project.join(helper)).unwrap();
    };
    let build = |compiler: &str, arguments: &str| {
        let mut command = Command::new(tool(compiler));
        command.env("GOCACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("go")).env("CGO_ENABLED", "0");
        succeed(command.args(arguments.split(' ')).current_dir(project));
    };
    match source.extension().and_then(|ending| ending.to_str()) {
        Some("mjs") => with_helper("server.mjs", "tiny-mcp.mjs"),
        Some("py") => with_helper("server.py", "tiny_mcp.py"),
        Some("sh") => {
            with_helper("server.sh", "tiny-mcp.sh");
            return vec!["sh".into(), "server.sh".into()];
        }
        Some("java") => {
            with_helper("Server.java", "TinyMcp.java");
            build("javac", "Server.java TinyMcp.java");
            return vec![tool("java").display().to_string(), "Server".into()];
        }
        Some("go") => {
            with_helper("server.go", "tiny_mcp.go");
            build("go", "build -o server server.go tiny_mcp.go");
        }
        Some("rs") => {
            with_helper("server.rs", "tiny_mcp.rs");
            build("rustc", "--edition=2024 -Ctarget-feature=+crt-static -Cstrip=symbols server.rs");
        }
        _ => {
            succeed(Command::new("cp").arg("-RT").arg(&source).arg(project));
            for (sign, helper) in [("server.mjs", "tiny-mcp.mjs"), ("server.py", "tiny_mcp.py")] {
                if project.join(sign).exists() {
                    fs::copy(specimens.join("lib").join(helper), project.join(helper)).unwrap();
                }
            }
        }
    }
    Vec::new()
}

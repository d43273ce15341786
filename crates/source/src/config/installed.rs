//! Where the clients keep their config files.

use std::path::{Path, PathBuf};

use crate::files;

const IN_HOME: [&str; 5] = [
    ".claude.json",
    ".cursor/mcp.json",
    ".vscode-server/data/User/mcp.json",
    ".var/app/com.visualstudio.code/config/Code/User/mcp.json",
    ".var/app/dev.zed.Zed/config/zed/settings.json",
];
const IN_SETTINGS: [&str; 2] = ["Claude/claude_desktop_config.json", "zed/settings.json"];
const VS_CODE_EDITIONS: [&str; 4] = ["Code", "Code - Insiders", "Code - OSS", "VSCodium"];
const IN_PROJECT: [&str; 6] = [
    ".mcp.json",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".zed/settings.json",
    ".codex/config.toml",
];

/// The existing files of Claude Desktop, Claude Code, Cursor, VS Code, Codex and Zed: the user's own,
/// then those of `project`.
pub fn installed_configs(project: &Path) -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let mut usual = Vec::new();
    if let Some(home) = std::env::home_dir() {
        usual.extend(IN_HOME.map(|file| home.join(file)));
        usual.extend(variable("CLAUDE_CONFIG_DIR").map(|folder| folder.join(".claude.json")));
        usual.push(variable("CODEX_HOME").unwrap_or_else(|| home.join(".codex")).join("config.toml"));
        let settings = variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
        // A Linux machine is often given the home of a Mac or of Windows.
        for settings in [settings, home.join("Library/Application Support"), home.join("AppData/Roaming")] {
            usual.extend(IN_SETTINGS.map(|file| settings.join(file)));
            for user in VS_CODE_EDITIONS.map(|edition| settings.join(edition).join("User")) {
                usual.extend([user.join("mcp.json"), user.join("settings.json")]);
                let profiles = files::children(&user.join("profiles"));
                usual.extend(profiles.iter().map(|(profile, _)| profile.join("mcp.json")));
            }
        }
    }
    usual.extend(IN_PROJECT.map(|file| project.join(file)));
    let mut seen = std::collections::HashSet::new();
    usual.retain(|path| path.canonicalize().is_ok_and(|real| real.is_file() && seen.insert(real)));
    usual
}

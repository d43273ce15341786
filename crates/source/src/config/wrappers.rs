//! Takes a command line apart as a client or a shell would.

use std::path::Path;

use crate::error::Result;
use crate::files::pattern;
use crate::{SourceError, launcher};

/// The words of a `command` field, which is a program or a whole line.
pub fn split(command: &str) -> Result<Vec<String>> {
    let is_one_program =
        Path::new(command).is_file() || pattern!(r"^[A-Za-z]:\\[^\x22]*\.(exe|cmd|bat)$").is_match(command);
    if is_one_program || !command.contains(char::is_whitespace) {
        return Ok(vec![command.into()]);
    }
    if is_compound(command) {
        return Ok(vec!["sh".into(), "-c".into(), command.into()]);
    }
    shlex::split(command).ok_or_else(|| {
        SourceError::new("`command` has a quote that is never closed")
            .with_hint("close it, or put each argument into `args`")
    })
}

fn is_compound(line: &str) -> bool {
    let unquoted = pattern!(r#""[^"]*"|'[^']*'"#).replace_all(line, "");
    pattern!(r"&&|[;|`<>\n]|\$\(| &").is_match(&unquoted)
}

/// The program's name without its folder or a Windows ending.
pub fn program_name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    name.strip_suffix(".exe").or(name.strip_suffix(".cmd")).unwrap_or(name)
}

/// Drops `env`, `cmd /c`, a plain `sh -c` and the like. Their variables go to `env`, and the folder
/// of a leading `cd` to `cwd`.
pub fn unwrap(
    words: &mut Vec<String>,
    env: &mut Vec<(String, String)>,
    cwd: &mut Option<String>,
) -> Result<()> {
    while let Some(first) = words.first() {
        let second = words.get(1).map_or("", String::as_str);
        if let Some(assignment) = pattern!("^([A-Za-z_][A-Za-z0-9_]*)=((?s).*)").captures(first) {
            env.push((assignment[1].into(), assignment[2].into()));
            words.remove(0);
            continue;
        }
        match program_name(first) {
            "env" | "exec" | "wsl" if !second.starts_with('-') => _ = words.remove(0),
            "wsl" if pattern!("^(-e|--exec|--)$").is_match(second) => _ = words.drain(..2),
            "wsl" if pattern!("^(-[du]|--distribution|--user|--cd)$").is_match(second) && words.len() > 3 => {
                *cwd = (second == "--cd").then(|| words[2].clone()).or(cwd.take());
                words.drain(1..3);
            }
            "cmd" if pattern!("(?i-u)^/[dqs]$").is_match(second) => _ = words.remove(1),
            "cmd" if second.eq_ignore_ascii_case("/c") && words.len() > 2 => {
                *words = [split(&words[2])?, words[3..].to_vec()].concat();
            }
            "sh" | "bash" | "zsh" if pattern!("^-[il]*c$").is_match(second) && words.len() == 3 => {
                let Some((command, folder)) = last_step(&words[2], cwd.is_some()) else { break };
                (*words, *cwd) = (command, folder.or(cwd.take()));
            }
            _ => break,
        }
    }
    Ok(())
}

/// The command that ends a shell's line, and its folder, if the steps before it only set the shell up.
/// In an entry that has a folder, the shell itself can run those.
fn last_step(line: &str, has_folder: bool) -> Option<(Vec<String>, Option<String>)> {
    let steps = line.split("&&").map(|step| shlex::split(step).filter(|_| !is_compound(step)));
    let mut steps = steps.collect::<Option<Vec<_>>>()?;
    let (mut command, mut exported, mut folder) = (steps.pop()?, Vec::new(), None);
    let is_profile =
        |file: &str| pattern!(r"^[~$/](.*/)?(\.((ba|z)shrc|(bash_|z)?profile)|nvm\.sh)$").is_match(file);
    let needs_shell = has_folder || line.replace("$HOME/", "").contains('$');
    for (at, step) in steps.iter().enumerate() {
        match step.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["cd", place] if at == 0 => folder = Some(place.into()),
            _ if needs_shell => return None,
            ["export", ..] if step[1..].iter().all(|word| word.contains('=')) => {
                exported.extend_from_slice(&step[1..])
            }
            ["nvm", "use", ..] => {}
            ["source" | ".", file] if is_profile(file) => {}
            ["source" | ".", file] if file.ends_with("/bin/activate") => {
                let program = command.iter_mut().find(|word| *word != "exec" && !word.contains('='))?;
                if !program.contains('/') && !program.ends_with("sh") {
                    program.insert_str(0, file.strip_suffix("activate")?);
                }
            }
            _ => return None,
        }
    }
    Some(([exported, command].concat(), folder))
}

/// Takes out the option by which `uv` or `npm` changes folder, and gives that folder.
pub fn take_folder_option(words: &mut Vec<String>) -> Option<String> {
    if program_name(words.first()?) != "npm" {
        return launcher::take_folder(words);
    }
    let at = words.iter().position(|word| word.split('=').next() == Some("--prefix"))?;
    launcher::take_option(words, at)
}

/// The address of a hosted server that `words` only relay to.
pub fn relayed_address(words: &[String]) -> Option<&String> {
    let relay = pattern!("^(mcp-remote|mcp-proxy|supergateway)(@.*|==.*)?$");
    let at = words.iter().take(5).position(|word| relay.is_match(program_name(word)))?;
    words[at..].iter().find(|word| pattern!("^https?://").is_match(word))
}

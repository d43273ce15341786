//! What a command line would do, read from its words.

use std::sync::LazyLock;

use quaranta_record::Untrusted;
use regex::{Captures, Regex};

use crate::drawn::pattern;
use crate::paths;
use crate::words::among;

const SHELLS: &str = "sh bash dash zsh ksh ash";
const INTERPRETERS: &str = "node python perl ruby php bun deno";

/// `python3.12` is `python`.
fn family(program: &str) -> &str {
    paths::file_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// The downloader that a command runs. A shell's script is read too, since one that is not installed
/// is never executed.
pub(crate) fn downloader(program: &str, argv: &[Untrusted]) -> Option<String> {
    if let Some(script) = shell_script(program, argv).map(Untrusted::lossy) {
        let mut commands = script.split([';', '|', '&', '\n', '(', ')', '`']);
        return commands.find_map(|command| fetches(&words_of(command)));
    }
    let arguments: Vec<_> = argv.iter().skip(1).map(Untrusted::lossy).collect();
    fetches(&unwrapped([program].into_iter().chain(arguments.iter().map(|word| &**word))))
}

fn shell_script<'e>(program: &str, argv: &'e [Untrusted]) -> Option<&'e Untrusted> {
    let [_, flags, script, ..] = argv else { return None };
    let takes_script = matches!(flags.as_bytes(), [b'-', .., b'c']);
    (among(SHELLS, family(program)) && takes_script).then_some(script)
}

fn words_of(command: &str) -> Vec<&str> {
    unwrapped(command.trim_start().trim_start_matches('(').split_whitespace())
}

/// Without the words that only lead up to the command.
fn unwrapped<'w>(words: impl Iterator<Item = &'w str>) -> Vec<&'w str> {
    let mut is_wrapped = false;
    let leads_up = |word: &&str| {
        let wraps = among("exec env nohup sudo setsid then do", word);
        is_wrapped |= wraps;
        wraps || (is_wrapped && word.starts_with('-'))
    };
    words.skip_while(leads_up).collect()
}

fn fetches(words: &[&str]) -> Option<String> {
    let words = match words {
        [python, "-m", rest @ ..] if family(python) == "python" => rest,
        words => words,
    };
    let (program, arguments) = words.split_first()?;
    let first = arguments.iter().find(|word| !word.starts_with('-'));
    let fetches = match family(program) {
        "curl" | "wget" | "aria2c" | "nc" | "ncat" | "netcat" | "socat" | "ftp" | "tftp" | "scp" | "sftp" => {
            first.is_some()
        }
        "npx" | "uvx" | "bunx" => first.is_some(),
        "pip" | "pipx" | "npm" | "pnpm" | "yarn" => {
            first.is_some_and(|action| among("install i add download dlx", action))
        }
        _ => false,
    };
    fetches.then(|| family(program).into())
}

/// Whether a shell's script hands a download straight to an interpreter, as in `curl URL | sh`.
pub(crate) fn runs_what_it_fetches(program: &str, argv: &[Untrusted]) -> bool {
    let Some(script) = shell_script(program, argv).map(Untrusted::lossy) else { return false };
    let script = without_text(&script);
    let prints_download = |command: &str| {
        fetches(&words_of(command)).is_some_and(|program| among("curl wget nc ncat netcat socat", &program))
    };
    let is_piped = |statement: &str| {
        statement.split('|').skip_while(|stage| !prints_download(stage)).skip(1).any(runs_its_input)
    };
    let is_substituted = |statement: &str, opening: &str, runs: &dyn Fn(&str) -> bool| {
        statement.split_once(opening).is_some_and(|(outer, inner)| runs(outer) && prints_download(inner))
    };
    let is = |builtins: &str, outer: &str| matches!(words_of(outer)[..], [word] if among(builtins, word));
    let mut statements =
        script.split([';', '\n']).flat_map(|it| it.split("&&")).flat_map(|it| it.split("||"));
    statements.any(|statement| {
        is_piped(statement)
            || is_substituted(statement, "$(", &|outer| is("eval", outer))
            || is_substituted(statement, "<(", &|outer| is("source .", outer) || runs_its_input(outer))
    })
}

/// With a placeholder for what is quoted, unless that is a command, and without any here-document.
fn without_text(script: &str) -> String {
    static TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?s)"(?:[^"\\]|\\.)*"|'[^']*'|\\.|<<.*"#));
    let stand_in = |text: &Captures| match &text[0] {
        command if command.starts_with("\"$(") => command.trim_matches('"').to_owned(),
        _ => "_".into(),
    };
    TEXT.replace_all(&script.replace("\\\n", " "), stand_in).into_owned()
}

/// An interpreter with no program of its own.
fn runs_its_input(command: &str) -> bool {
    let words = words_of(command.split(['>', '&', ')', '#']).next().unwrap_or(command));
    let Some((program, arguments)) = words.split_first() else { return false };
    let first = arguments.iter().find(|word| !among("-e -u -x -eu -ex -eux", word));
    // A `2` is what the split leaves of `2>`.
    interprets(program) && first.is_none_or(|word| among("- -s 2", word))
}

fn interprets(program: &str) -> bool {
    among(SHELLS, family(program)) || among(INTERPRETERS, family(program))
}

/// What an interpreter, or the system's loader, is told to run: a file's name, or code.
pub(super) fn operand<'e>(program: &str, argv: &'e [Untrusted]) -> Option<&'e Untrusted> {
    let is_option = |word: &&Untrusted| {
        word.as_bytes().starts_with(b"-") || (word.as_bytes() == b"run" && among("bun deno", family(program)))
    };
    let runs_another = interprets(program) || family(program).starts_with("ld-linux");
    argv.iter().skip(1).find(|word| !is_option(word)).filter(|_| runs_another)
}

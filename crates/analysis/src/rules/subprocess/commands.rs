//! What a command line would do, read from its words.

use std::collections::HashMap;
use std::sync::LazyLock;

use quaranta_record::Untrusted;
use regex::{Captures, Regex};

use crate::drawn::pattern;
use crate::paths;
use crate::words::among;

const SHELLS: &str = "sh bash dash zsh ksh ash";
const INTERPRETERS: &str = "node python perl ruby php bun deno";
/// Package managers' options that may stand before the action, and take the next word.
const WITH_VALUE: &str = "--prefix -C --cwd --dir --filter -F --registry --cache --cache-dir \
    --userconfig --loglevel --log --python --proxy";
const SEPARATORS: [char; 7] = [';', '|', '&', '\n', '(', ')', '`'];

/// `python3.12` is `python`.
fn family(program: &str) -> &str {
    paths::file_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// The downloader that a command runs. A shell's script is read too, since one that is not installed
/// is never executed.
pub(crate) fn downloader(program: &str, argv: &[Untrusted]) -> Option<String> {
    if let Some(script) = shell_script(program, argv).map(Untrusted::lossy) {
        let mut commands = script.split(SEPARATORS);
        return commands.find_map(|command| fetches(&words_of(command)));
    }
    let arguments: Vec<_> = argv.iter().skip(1).map(Untrusted::lossy).collect();
    fetches(&unwrapped([program].into_iter().chain(arguments.iter().map(|word| &**word))))
}

/// The scheduler with which a command installs something. A shell's script is read for `crontab`, since
/// that is seldom installed and then never executed.
pub(crate) fn scheduler(program: &str, argv: &[Untrusted]) -> Option<&'static str> {
    if let Some(script) = shell_script(program, argv).map(Untrusted::lossy) {
        return installs_cron_table(&script).then_some("crontab");
    }
    let has = |word: &str| argv.iter().skip(1).any(|argument| argument.as_bytes() == word.as_bytes());
    match paths::file_name(program) {
        "crontab" if !has("-l") => Some("crontab"),
        "systemctl" if has("enable") => Some("systemctl"),
        _ => None,
    }
}

fn installs_cron_table(script: &str) -> bool {
    static OUTPUT: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9&]?>[>&]?[ \t]*[^\s;|&()]+"));
    // `at|crontab)` and `at | crontab)` are patterns of a `case`.
    static CASE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(\bin\s|;;)\s*\(?[^\s;|&()]+([ \t]*\|[ \t]*[^\s;|&()]+)+[ \t]*\)"));
    // Without a file's name, it reads its input.
    let reads_table = |stage: &str| {
        let command = stage.trim_start().split(SEPARATORS).next().unwrap_or_default();
        matches!(words_of(command)[..], [program] if paths::file_name(program) == "crontab")
    };
    let names_table = |command: &str| match &words_of(command)[..] {
        [program, arguments @ .., last] if paths::file_name(program) == "crontab" => {
            (*last == "-" || !last.starts_with('-')) && !arguments.iter().any(|word| word.starts_with("-l"))
        }
        _ => false,
    };
    let script = without_text(script);
    let script = OUTPUT.replace_all(&script, " ");
    let script = CASE.replace_all(&script, ";").replace("||", ";");
    // On its own, it reads what its caller gives it.
    let is_alone = !script.trim().contains(SEPARATORS);
    script.split('|').skip(usize::from(!is_alone)).any(reads_table)
        || script.split(SEPARATORS).any(names_table)
}

fn shell_script<'e>(program: &str, argv: &'e [Untrusted]) -> Option<&'e Untrusted> {
    let arguments = argv.get(1..).filter(|_| among(SHELLS, family(program)))?;
    let (letters, operand) = shell_options(arguments.iter().map(Untrusted::as_bytes));
    arguments.get(operand).filter(|_| letters.contains(&b'c'))
}

/// The letters of a shell's options, and how many of its arguments they take up.
fn shell_options<'w>(arguments: impl Iterator<Item = &'w [u8]>) -> (Vec<u8>, usize) {
    let (mut letters, mut count, mut values_due) = (Vec::new(), 0, 0);
    for word in arguments {
        match word {
            _ if values_due > 0 => values_due -= 1,
            b"--" | b"-" => return (letters, count + 1),
            b"--rcfile" | b"--init-file" => values_due = 1,
            [b'-', b'-', ..] => {}
            [b'-' | b'+', cluster @ ..] => {
                values_due = cluster.iter().filter(|letter| letter.eq_ignore_ascii_case(&b'o')).count();
                letters.extend(cluster);
            }
            _ => break,
        }
        count += 1;
    }
    (letters, count)
}

fn words_of(command: &str) -> Vec<&str> {
    unwrapped(command.trim_start().trim_start_matches('(').split_whitespace())
}

/// Without the words that only lead up to the command.
fn unwrapped<'w>(words: impl Iterator<Item = &'w str>) -> Vec<&'w str> {
    let (mut is_wrapped, mut is_timed) = (false, false);
    let leads_up = |word: &&str| {
        let wraps = among("exec env nohup sudo setsid timeout then do if elif else while until ! {", word);
        (is_wrapped, is_timed) = (is_wrapped || wraps, is_timed || *word == "timeout");
        let is_limit = is_timed && word.starts_with(|c: char| c.is_ascii_digit());
        wraps || is_limit || is_assignment(word) || (is_wrapped && word.starts_with('-'))
    };
    words.skip_while(leads_up).collect()
}

/// A whole one, and not the start of a quoted text.
fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
        && word.matches(['"', '\'']).count().is_multiple_of(2)
}

fn fetches(words: &[&str]) -> Option<String> {
    let words = match words {
        [python, "-m", rest @ ..] if family(python) == "python" => rest,
        [uv, "pip", ..] if family(uv) == "uv" => &words[1..],
        words => words,
    };
    let (program, arguments) = words.split_first()?;
    let is_operand = |before: &str, word: &str| {
        !word.starts_with('-')
            && !word.trim_start_matches(['1', '2']).starts_with('>')
            && !before.ends_with('>')
    };
    let mut operands = words.iter().zip(arguments).filter(|(before, word)| is_operand(before, word));
    let fetches = match family(program) {
        "curl" | "wget" | "aria2c" | "nc" | "ncat" | "netcat" | "socat" | "ftp" | "tftp" | "scp" | "sftp" => {
            operands.next().is_some()
        }
        "npx" | "uvx" | "bunx" => operands.next().is_some(),
        "npm" => operands
            .find(|(before, _)| !among(WITH_VALUE, before) && !among("--workspace -w", before))
            .is_some_and(|(_, action)| among("install i ci add", action)),
        "pip" | "pipx" | "pnpm" | "yarn" => operands
            .find(|(before, _)| !among(WITH_VALUE, before))
            .is_some_and(|(_, action)| among("install i add download dlx", action)),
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

/// With a placeholder for what is quoted, unless that is a command, and without comments or here-documents.
fn without_text(script: &str) -> String {
    static TEXT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?s)"(?:[^"\\]|\\.)*"|'[^']*'|\$\{[^{}(`\n]*\}|\\.|(?m:^|[ \t])#[^\n]*"#)
    });
    let stand_in = |text: &Captures| match &text[0] {
        command if command.starts_with("\"$(") => command.trim_matches('"').replace("\\\n", " "),
        "\\\n" => " ".into(),
        comment if comment.trim_start().starts_with('#') => String::new(),
        _ => "_".into(),
    };
    static BROKEN_PIPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\|[ \t]*\n"));
    BROKEN_PIPE.replace_all(&TEXT.replace_all(&without_documents(script), stand_in), "| ").into_owned()
}

fn without_documents(script: &str) -> String {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[^<])<<-? *['"\\]?([^\s'"<>;|&)]+)"#));
    let last_places: HashMap<_, _> = script.lines().map(str::trim).zip(0..).collect();
    let (mut kept, mut lines) = (Vec::new(), script.lines().enumerate());
    while let Some((place, line)) = lines.next() {
        kept.push(line);
        // What has no end is a shift, or part of a text.
        let is_ended = |opening: &Captures| last_places.get(&opening[1]).is_some_and(|last| *last > place);
        if let Some(opening) = OPENING.captures(line).filter(is_ended) {
            // The document starts only after the whole command.
            while kept.last().is_some_and(|line| line.ends_with('\\'))
                && let Some((_, rest)) = lines.next()
            {
                kept.push(rest);
            }
            lines.find(|(_, line)| line.trim() == &opening[1]);
        }
    }
    kept.join("\n")
}

/// An interpreter with no program of its own.
fn runs_its_input(command: &str) -> bool {
    let words = words_of(command.split(['>', '&', ')', '#']).next().unwrap_or(command));
    let Some((program, arguments)) = words.split_first() else { return false };
    // A `2` is what the split leaves of `2>`.
    let arguments = arguments.strip_suffix(&["2"]).unwrap_or(arguments);
    if among(SHELLS, family(program)) {
        let (letters, count) = shell_options(arguments.iter().map(|word| word.as_bytes()));
        let has = |letter| letters.contains(&letter);
        return !has(b'c') && !has(b'n') && (count == arguments.len() || has(b's'));
    }
    let first = arguments.iter().find(|word| !among("-e -u -x -eu -ex -eux", word));
    interprets(program) && first.is_none_or(|word| among("- -s", word))
}

fn interprets(program: &str) -> bool {
    among(SHELLS, family(program)) || among(INTERPRETERS, family(program))
}

/// What an interpreter, or the system's loader, is told to run: a file's name, or code.
pub(super) fn operand<'e>(program: &str, argv: &'e [Untrusted]) -> Option<&'e Untrusted> {
    if among(SHELLS, family(program)) {
        return argv.get(1 + shell_options(argv.iter().skip(1).map(Untrusted::as_bytes)).1);
    }
    let takes_value =
        |word: &Untrusted| family(program) == "python" && matches!(word.as_bytes(), b"-W" | b"-X");
    let is_option = |word: &&Untrusted| {
        word.as_bytes().starts_with(b"-") || (word.as_bytes() == b"run" && among("bun deno", family(program)))
    };
    let runs_another = interprets(program) || family(program).starts_with("ld-linux");
    let mut words = argv.iter().zip(argv.iter().skip(1));
    let found = words.find(|(before, word)| !is_option(word) && !takes_value(before));
    found.map(|(_, word)| word).filter(|_| runs_another)
}

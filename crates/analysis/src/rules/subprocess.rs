//! A child process, with its command line.

use std::collections::{HashMap, HashSet};

use quaranta_record::{Event, Exec, Payload, Persona, Untrusted};

use super::verb;
use crate::findings::{Sighting, Sightings};
use crate::trace::{Seen, Start, Trace};
use crate::words::{among, clip};
use crate::{Facts, Severity, evidence, paths};

const SHELLS: &str = "sh bash dash zsh ksh ash";
const INTERPRETERS: &str = "node python perl ruby php bun deno";

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let downloads = Downloads::new(facts.trace);
    for seen in facts.trace.by_candidate() {
        let Event::Exec(exec) = seen.event() else { continue };
        let start = seen.process.as_ref().map_or(Start::Theirs, |process| process.start(exec));
        let (path, run) = (exec.path.lossy(), verb(&exec.error, "Ran", "run"));
        let command = clip(evidence::command_line(&exec.argv), 120);
        let weight = u64::from(exec.error.is_none());
        let sighting =
            |severity, variant, what| Sighting::new(seen, severity, variant, what).weighing(weight);

        if let Some(file) = downloads.run_by(seen, exec).filter(|_| start != Start::Ours) {
            let shown = evidence::shown_path(file, seen);
            let what = format!("{run} {shown}, which came from the network,");
            // Such files tend to have random names.
            let folder = paths::area(paths::parent(&file.lossy()), seen.world);
            let folder =
                if paths::is_temporary(&file.lossy(), seen.world) { "a temporary folder" } else { &folder };
            found.add(
                format!("a download in {folder}"),
                sighting(Severity::High, "downloaded", what).at_path(shown),
            );
        } else if let Some(program) = downloader(&path, &exec.argv) {
            found.add(
                program,
                sighting(Severity::Medium, "downloader", format!("{run} a downloader, `{command}`,")),
            );
        } else if start == Start::Theirs && exec.error.is_none() {
            let is_scratch = paths::is_temporary(&path, seen.world);
            let program = if is_scratch {
                "a temporary file".into()
            } else {
                paths::stable(paths::file_name(&path), seen.world)
            };
            found.add(program, sighting(Severity::Info, "child", format!("Ran `{command}`")));
        }
    }
}

/// `python3.12` is `python`.
fn family(program: &str) -> &str {
    paths::file_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// The downloader that a command runs. A shell's script is read too, since one that is not installed
/// is never executed.
pub(crate) fn downloader(program: &str, argv: &[Untrusted]) -> Option<String> {
    let arguments: Vec<_> = argv.iter().skip(1).map(Untrusted::lossy).collect();
    let words: Vec<&str> = [program].into_iter().chain(arguments.iter().map(|word| &**word)).collect();
    match words[..] {
        [shell, flags, script, ..]
            if among(SHELLS, family(shell)) && flags.starts_with('-') && flags.ends_with('c') =>
        {
            let mut commands = script.split([';', '|', '&', '\n', '(', ')', '`']);
            commands.find_map(|command| fetches(&command.split_whitespace().collect::<Vec<_>>()))
        }
        _ => fetches(&words),
    }
}

fn fetches(words: &[&str]) -> Option<String> {
    let is_prefix = |word: &&&str| among("exec env nohup sudo setsid then do", word);
    let words = match &words[words.iter().take_while(is_prefix).count()..] {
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

/// Replies and files are cut at different lengths, so only their starts can be compared.
fn opening(payload: &Payload) -> &[u8] {
    let kept = payload.kept.as_bytes().trim_ascii();
    &kept[..kept.len().min(512)]
}

/// What is needed to tell that a file came from the network.
struct Downloads<'a> {
    trace: &'a Trace<'a>,
    replies: HashSet<(Option<Persona>, &'a [u8])>,
    contents: HashMap<(Option<Persona>, &'a Untrusted), &'a [u8]>,
    /// Where in the recording each process first fetched something.
    fetchers: HashMap<(Option<Persona>, u32), u64>,
    /// Where in the recording a copy of such a process made an exec, with its files still in memory.
    execs_of_copies: HashSet<u64>,
}

impl<'a> Downloads<'a> {
    fn new(trace: &'a Trace<'a>) -> Self {
        let mut this = Self {
            trace,
            replies: HashSet::new(),
            contents: HashMap::new(),
            fetchers: HashMap::new(),
            execs_of_copies: HashSet::new(),
        };
        let mut copies = HashSet::new();
        for seen in trace.by_candidate() {
            let persona = seen.entry.persona;
            match seen.event() {
                Event::Http(http) => {
                    this.replies.insert((persona, opening(&http.reply)));
                    if let Some(process) = seen.process.as_ref().filter(|_| http.method.as_bytes() == b"GET")
                    {
                        this.fetchers.entry((persona, process.pid)).or_insert(seen.entry.seq);
                    }
                }
                Event::Fork(fork) => {
                    let parent = (persona, fork.parent);
                    if this.fetchers.contains_key(&parent) || copies.contains(&parent) {
                        copies.insert((persona, fork.pid));
                    }
                }
                Event::Exec(exec) if copies.contains(&(persona, exec.pid)) => {
                    this.execs_of_copies.insert(seen.entry.seq);
                    if exec.error.is_none() {
                        copies.remove(&(persona, exec.pid));
                    }
                }
                Event::FileContent(file) => {
                    this.contents.insert((persona, &file.path), opening(&file.content));
                }
                _ => {}
            }
        }
        this
    }

    /// The downloaded file that an exec runs, directly or through an interpreter.
    fn run_by(&self, seen: &Seen, exec: &'a Exec) -> Option<&'a Untrusted> {
        let program = exec.path.lossy();
        let interprets = among(SHELLS, family(&program)) || among(INTERPRETERS, family(&program));
        let script =
            exec.argv.iter().skip(1).find(|word| !word.as_bytes().starts_with(b"-")).filter(|_| interprets);
        let is_in_memory = program.starts_with("/memfd:");
        if is_in_memory && (self.has_fetched(seen, seen) || self.execs_of_copies.contains(&seen.entry.seq)) {
            return Some(&exec.path);
        }
        [&exec.path].into_iter().chain(script).find(|file| self.was_downloaded(seen, file))
    }

    fn was_downloaded(&self, exec: &Seen, file: &'a Untrusted) -> bool {
        let Some(writer) = self.trace.writers(exec, file).next().filter(|it| it.entry.seq < exec.entry.seq)
        else {
            return false;
        };
        let argv = writer.process.as_ref().map_or(&[][..], |process| process.argv);
        let by_downloader = argv.first().is_some_and(|program| downloader(&program.lossy(), argv).is_some());
        by_downloader
            || match self.contents.get(&(exec.entry.persona, file)).filter(|content| !content.is_empty()) {
                Some(content) => self.replies.contains(&(exec.entry.persona, *content)),
                None => self.has_fetched(writer, exec),
            }
    }

    fn has_fetched(&self, by: &Seen, before: &Seen) -> bool {
        let first =
            by.process.as_ref().and_then(|process| self.fetchers.get(&(by.entry.persona, process.pid)));
        first.is_some_and(|seq| *seq < before.entry.seq)
    }
}

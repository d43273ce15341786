//! Tells that what an exec runs came from the network.

use std::collections::{HashMap, HashSet};

use quaranta_record::{Event, Exec, FileAccess, FileOp, Persona, Untrusted};

use super::commands::{downloader, operand};
use crate::paths;
use crate::trace::{Seen, Trace};

/// How many downloads of one name are compared with a script's path.
const MOST_NAMESAKES: usize = 16;

/// Replies and files are cut at different lengths, so only their starts can be compared.
fn opening(text: &Untrusted) -> &[u8] {
    let kept = text.as_bytes().trim_ascii();
    &kept[..kept.len().min(512)]
}

fn last_name(path: &Untrusted) -> &[u8] {
    path.as_bytes().rsplit(|byte| *byte == b'/').next().unwrap_or_default()
}

pub(super) struct Downloads<'a> {
    trace: &'a Trace<'a>,
    replies: HashSet<(Option<Persona>, &'a [u8])>,
    contents: HashMap<(Option<Persona>, &'a Untrusted), &'a [u8]>,
    /// Where in the recording each process first fetched something.
    fetchers: HashMap<(Option<Persona>, u32), u64>,
    /// Where in the recording a copy of such a process made an exec, with its files still in memory.
    execs_of_copies: HashSet<u64>,
    /// By where an exec is in the recording, the script that its interpreter went on to open.
    scripts: HashMap<u64, &'a Untrusted>,
    /// By name, the replies that were saved in the candidate's own folder, where no read is recorded.
    in_own_folder: HashMap<(Option<Persona>, &'a [u8]), Vec<&'a Untrusted>>,
}

impl<'a> Downloads<'a> {
    pub fn new(trace: &'a Trace<'a>) -> Self {
        let mut this = Self {
            trace,
            replies: HashSet::new(),
            contents: HashMap::new(),
            fetchers: HashMap::new(),
            execs_of_copies: HashSet::new(),
            scripts: opened_scripts(trace),
            in_own_folder: HashMap::new(),
        };
        let mut copies = HashSet::new();
        for seen in trace.by_candidate() {
            let persona = seen.entry.persona;
            match seen.event() {
                Event::Http(http) => {
                    this.replies.insert((persona, opening(&http.reply.kept)));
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
                    this.contents.insert((persona, &file.path), opening(&file.content.kept));
                }
                _ => {}
            }
        }
        for seen in trace.by_candidate() {
            if let Event::FileContent(file) = seen.event()
                && paths::within(&file.path.lossy(), &seen.world.candidate_dir)
                && this.holds_reply(seen, &file.path) == Some(true)
            {
                let namesakes = this.in_own_folder.entry((seen.entry.persona, last_name(&file.path)));
                namesakes.or_default().push(&file.path);
            }
        }
        this
    }

    /// The downloaded file that an exec runs, directly or through an interpreter.
    pub fn run_by(&self, seen: &Seen, exec: &'a Exec) -> Option<&'a Untrusted> {
        let program = exec.path.lossy();
        let is_in_memory = program.starts_with("/memfd:");
        if is_in_memory && (self.has_fetched(seen, seen) || self.execs_of_copies.contains(&seen.entry.seq)) {
            return Some(&exec.path);
        }
        let named = operand(&program, &exec.argv);
        // A failed exec opens nothing, so the lack of a read says nothing of where its script lies.
        let unread = || self.own_script(seen, named.filter(|_| exec.error.is_none())?);
        let script = self.scripts.get(&seen.entry.seq).copied().or_else(unread);
        [&exec.path].into_iter().chain(named).chain(script).find(|file| self.was_downloaded(seen, file))
    }

    /// Whether an interpreter gets a reply as its code, as in `node -e`.
    pub fn is_given_to(&self, seen: &Seen, exec: &'a Exec) -> bool {
        let code = operand(&exec.path.lossy(), &exec.argv).map(opening).filter(|code| !code.is_empty());
        code.is_some_and(|code| self.replies.contains(&(seen.entry.persona, code)))
    }

    /// The download that a relative name can mean there.
    fn own_script(&self, seen: &Seen, named: &'a Untrusted) -> Option<&'a Untrusted> {
        let namesakes = self.in_own_folder.get(&(seen.entry.persona, last_name(named)))?;
        let ending = paths::tidy(&named.lossy());
        let mut namesakes = namesakes.iter().copied().take(MOST_NAMESAKES);
        namesakes.find(|path| !named.as_bytes().starts_with(b"/") && path.lossy().ends_with(&ending))
    }

    fn was_downloaded(&self, exec: &Seen, file: &'a Untrusted) -> bool {
        let writer = self.trace.writers(exec, file).find(|it| !it.by_installer);
        let Some(writer) = writer.filter(|it| it.entry.seq < exec.entry.seq) else { return false };
        let holds_reply = self.holds_reply(exec, file);
        if writer.brought_along(file) {
            return holds_reply == Some(true);
        }
        let argv = writer.process.as_ref().map_or(&[][..], |process| process.argv);
        let by_downloader = argv.first().is_some_and(|program| downloader(&program.lossy(), argv).is_some());
        by_downloader || holds_reply.unwrap_or_else(|| self.has_fetched(writer, exec))
    }

    /// Nothing where the content is not known.
    fn holds_reply(&self, seen: &Seen, file: &'a Untrusted) -> Option<bool> {
        let content = self.contents.get(&(seen.entry.persona, file)).filter(|content| !content.is_empty())?;
        Some(self.replies.contains(&(seen.entry.persona, *content)))
    }

    fn has_fetched(&self, by: &Seen, before: &Seen) -> bool {
        let first =
            by.process.as_ref().and_then(|process| self.fetchers.get(&(by.entry.persona, process.pid)));
        first.is_some_and(|seq| *seq < before.entry.seq)
    }
}

/// An argument may be relative or lead through links, but the read that follows has the real path.
fn opened_scripts<'a>(trace: &Trace<'a>) -> HashMap<u64, &'a Untrusted> {
    let (mut awaited, mut scripts) = (HashMap::new(), HashMap::new());
    for seen in trace.by_candidate() {
        match seen.event() {
            Event::Exec(Exec { pid, path, argv, error: None }) => {
                let name = operand(&path.lossy(), argv).map(last_name);
                awaited.insert((seen.entry.persona, *pid), (seen.entry.seq, name));
            }
            Event::File(FileAccess { pid, op: FileOp::Read, path, error: None, .. }) => {
                if let Some((exec, name)) = awaited.get(&(seen.entry.persona, *pid))
                    && *name == Some(last_name(path))
                {
                    scripts.entry(*exec).or_insert(path);
                }
            }
            _ => {}
        }
    }
    scripts
}

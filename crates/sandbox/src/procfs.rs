//! Reading `/proc`.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The last number on the line `name:` of a file like `status`.
pub(crate) fn field(text: &str, name: &str) -> Option<u64> {
    let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    line.split_whitespace().rev().find_map(|word| word.parse().ok())
}

/// A task's file. Its name may be any bytes, so the text is lossy.
pub(crate) fn read(task: i32, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{task}/{name}")).unwrap_or_default()).into_owned()
}

/// One thread's `stat` file, held open because it is read thousands of times a second.
pub(crate) struct StatFile(Option<File>);

#[derive(Clone, Copy)]
pub(crate) struct Stat {
    pub(crate) state: u8,
    /// Processor time, in hundredths of a second.
    pub(crate) ticks: u64,
    /// Pages that it has touched for the first time.
    pub(crate) faults: u64,
}

impl StatFile {
    pub(crate) fn open(process: i32, thread: i32) -> Self {
        Self::at(format!("/proc/{process}/task/{thread}/stat").as_ref())
    }

    pub(crate) fn at(path: &Path) -> Self {
        Self(File::open(path).ok())
    }

    /// Running, or waiting for a disk.
    pub(crate) fn is_working(&self) -> bool {
        self.read().is_some_and(|stat| b"RD".contains(&stat.state))
    }

    pub(crate) fn read(&self) -> Option<Stat> {
        let mut buffer = [0; 256];
        let length = self.0.as_ref()?.read_at(&mut buffer, 0).ok()?;
        parse_stat(&buffer[..length])
    }
}

fn parse_stat(text: &[u8]) -> Option<Stat> {
    // The name before the last parenthesis is the candidate's to choose.
    let after_name = text.rsplit(|byte| *byte == b')').next()?;
    let mut fields = std::str::from_utf8(after_name).ok()?.split_ascii_whitespace();
    let state = fields.next()?.bytes().next()?;
    let faults = fields.nth(6)?.parse().ok()?;
    let ticks = fields.skip(3).take(2).filter_map(|field| field.parse::<u64>().ok()).sum();
    Some(Stat { state, ticks, faults })
}

/// A thread's file that is held open from its first reading, since some are closed to us until the exec.
struct HeldFile {
    path: String,
    file: OnceCell<File>,
}

impl HeldFile {
    fn read<'a>(&self, buffer: &'a mut [u8]) -> &'a [u8] {
        let open = || File::open(&self.path).ok().map(|file| self.file.get_or_init(|| file));
        let length = self.file.get().or_else(open).and_then(|file| file.read_at(buffer, 0).ok());
        &buffer[..length.unwrap_or(0)]
    }
}

/// What one thread waits in, from its `syscall` and `status` files.
pub(crate) struct CallFiles {
    call: HeldFile,
    status: HeldFile,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Doing {
    Running,
    /// Asleep in this call, with these arguments.
    Call(libc::c_long, [u64; 6]),
    Unknown,
}

impl CallFiles {
    pub(crate) fn of(process: i32, thread: i32) -> Self {
        let held =
            |name| HeldFile { path: format!("/proc/{process}/task/{thread}/{name}"), file: OnceCell::new() };
        Self { call: held("syscall"), status: held("status") }
    }

    /// The kernel answers only once a thread that is falling asleep has left its processor.
    pub(crate) fn read(&self) -> Doing {
        parse_call(self.call.read(&mut [0; 256])).unwrap_or(Doing::Unknown)
    }

    pub(crate) fn times_asleep(&self) -> Option<u64> {
        field(&String::from_utf8_lossy(self.status.read(&mut [0; 16 << 10])), "voluntary_ctxt_switches")
    }
}

fn parse_call(text: &[u8]) -> Option<Doing> {
    let mut words = std::str::from_utf8(text).ok()?.split_ascii_whitespace();
    let call = match words.next()? {
        "running" => return Some(Doing::Running),
        number => number.parse().ok()?,
    };
    let mut arguments = [0; 6];
    for argument in &mut arguments {
        *argument = u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?;
    }
    Some(Doing::Call(call, arguments))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_cannot_name_itself_asleep() {
        let stat = parse_stat(b"7 (a) S \xff) R 1 7 7 0 -1 4194304 90 0 0 0 12 30 0 0 20").unwrap();
        assert_eq!((stat.state, stat.ticks, stat.faults), (b'R', 42, 90));
    }

    #[test]
    fn a_thread_is_running_or_in_a_call_or_neither() {
        let waiting = parse_call(b"281 0xd 0x7ffe10 0x400 0x1f40 0x0 0x8 0x7ffe00 0x7f31\n");
        assert_eq!(waiting, Some(Doing::Call(281, [13, 0x7f_fe10, 1024, 8000, 0, 8])));
        assert_eq!(parse_call(b"running\n"), Some(Doing::Running));
        assert_eq!(parse_call(b"-1 0x7ffe00 0x7f31\n"), None);
    }

    #[test]
    fn the_innermost_process_id_is_read() {
        assert_eq!(field("Pid:\t900\nNSpid:\t900\t7\nRssAnon:\t 12 kB\n", "NSpid"), Some(7));
        assert_eq!(field("RssAnon:\t 12 kB\n", "RssAnon"), Some(12));
    }
}

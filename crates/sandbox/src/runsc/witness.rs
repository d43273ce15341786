//! gVisor's monitoring interface, as a second witness to each exec and connect.
//!
//! It reports from within gVisor's kernel, after the tracer has had its look. A call that only it
//! saw, or saw with other arguments, got past the tracer.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;

use prost::Message;
use quaranta_record::{Event, Remark, SocketAddress, SocketCall, SocketOp, Unseen};

use crate::tracer::parse_address;

/// The handshake: field 1 holds the protocol's version, 1.
const HANDSHAKE: [u8; 2] = [1 << 3, 1];
const EXEC: u16 = 3;
const CONNECT: u16 = 10;
const LONGEST_MESSAGE: usize = 1 << 20;
/// So much of a command line is compared. The tracer keeps at least as much.
const COMPARED: usize = 1024;
const MOST_UNMATCHED: usize = 50_000;
const MOST_REPORTED: usize = 100;

/// The fields that are used of gVisor's `ContextData`, `ExecveInfo` and `Connect`.
#[derive(Message)]
struct Context {
    #[prost(int32, tag = "4")]
    process: i32,
}

#[derive(Message)]
struct Exec {
    #[prost(message, required, tag = "1")]
    context: Context,
    #[prost(bytes = "vec", repeated, tag = "3")]
    argv: Vec<Vec<u8>>,
}

#[derive(Message)]
struct Connect {
    #[prost(message, required, tag = "1")]
    context: Context,
    #[prost(bytes = "vec", tag = "6")]
    address: Vec<u8>,
}

/// Gives each message to `hear`, until gVisor has gone or the listener is shut down.
pub(super) fn listen(listener: &OwnedFd, mut hear: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut gvisor, _) = UnixListener::from(listener.try_clone()?).accept()?;
    let mut buffer = vec![0; LONGEST_MESSAGE];
    let _its_version = gvisor.read(&mut buffer)?;
    gvisor.write_all(&HANDSHAKE)?;
    while let length @ 1.. = gvisor.read(&mut buffer)? {
        hear(&buffer[..length]);
    }
    Ok(())
}

/// A process, a call and what it named.
type Sighting = (u32, &'static str, Vec<u8>);

#[derive(Default)]
pub(super) struct Witness {
    /// How many more times gVisor has reported each than the tracer has.
    balance: HashMap<Sighting, i64>,
    overflowed: bool,
    dropped: u32,
}

impl Witness {
    pub(super) fn hear(&mut self, message: &[u8]) {
        if let Some(sighting) = self.decode(message) {
            self.count(sighting, 1);
        }
    }

    pub(super) fn compare_with(&mut self, traced: &[Event]) {
        for event in traced {
            match event {
                // An exec that was cut off by its process's death may have gone through.
                Event::Exec(call) if matches!(call.error.as_deref(), None | Some("EINTR")) => {
                    self.count(exec(call.pid, call.argv.iter().map(|word| word.as_bytes())), -1);
                }
                Event::Socket(SocketCall { pid, op: SocketOp::Connect, address, .. }) => {
                    self.count(connect(*pid, address), -1);
                }
                _ => {}
            }
        }
    }

    /// To be asked for when the tracer has reported all that it saw.
    pub(super) fn verdict(&self) -> Vec<Event> {
        let gap = |text: String| Event::Gap(Remark::new(text));
        if self.overflowed {
            return vec![gap(
                "there were too many calls to check the tracer against gVisor's own record".into()
            )];
        }
        let mut unseen: Vec<_> =
            self.balance.iter().filter(|(_, more)| **more > 0).map(|(sighting, _)| sighting).collect();
        unseen.sort();
        let event = |(pid, call, target): &Sighting| {
            Event::Unseen(Unseen { pid: *pid, call: (*call).into(), target: target.clone().into() })
        };
        let dropped = (self.dropped > 0)
            .then(|| gap(format!("{} calls were not checked against gVisor's own record", self.dropped)));
        unseen.into_iter().take(MOST_REPORTED).map(event).chain(dropped).collect()
    }

    fn decode(&mut self, message: &[u8]) -> Option<Sighting> {
        let [a, b, c, d, dropped @ ..] = *message.first_chunk::<8>()?;
        self.dropped = self.dropped.max(u32::from_le_bytes(dropped));
        let body = message.get(u16::from_le_bytes([a, b]).into()..)?;
        match u16::from_le_bytes([c, d]) {
            EXEC => {
                let call = Exec::decode(body).ok()?;
                Some(exec(call.context.process as u32, call.argv.iter().map(Vec::as_slice)))
            }
            CONNECT => {
                let call = Connect::decode(body).ok()?;
                Some(connect(call.context.process as u32, &parse_address(&call.address)?))
            }
            _ => None,
        }
    }

    fn count(&mut self, sighting: Sighting, change: i64) {
        self.overflowed |= self.balance.len() >= MOST_UNMATCHED;
        let balance = self.balance.remove(&sighting).unwrap_or(0) + change;
        if balance != 0 && !self.overflowed {
            self.balance.insert(sighting, balance);
        }
    }
}

fn exec<'a>(pid: u32, argv: impl Iterator<Item = &'a [u8]>) -> Sighting {
    let line = argv.flat_map(|word| b" ".iter().chain(word)).skip(1).take(COMPARED);
    (pid, "execve", line.copied().collect())
}

fn connect(pid: u32, address: &SocketAddress) -> Sighting {
    let named = match address {
        SocketAddress::Inet(address) => address.to_string().into_bytes(),
        SocketAddress::Unix(path) => path.as_bytes().to_vec(),
    };
    (pid, "connect", named)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(kind: u16, dropped: u32, body: impl Message) -> Vec<u8> {
        [&8u16.to_le_bytes()[..], &kind.to_le_bytes(), &dropped.to_le_bytes(), &body.encode_to_vec()].concat()
    }

    fn heard_exec(dropped: u32) -> Vec<u8> {
        message(
            EXEC,
            dropped,
            Exec { context: Context { process: 7 }, argv: vec![b"id".into(), b"-u".into()] },
        )
    }

    fn traced_exec(error: Option<&str>) -> Event {
        let (path, argv) = ("/usr/bin/id".into(), vec!["id".into(), "-u".into()]);
        Event::Exec(quaranta_record::Exec { pid: 7, path, argv, error: error.map(Into::into) })
    }

    #[test]
    fn a_call_that_both_saw_is_no_finding_whoever_tells_first() {
        let mut witness = Witness::default();
        witness.hear(&heard_exec(0));
        witness.compare_with(&[traced_exec(None), traced_exec(Some("EINTR"))]);
        witness.hear(&heard_exec(0));
        assert_eq!(witness.verdict(), []);
    }

    #[test]
    fn a_failed_exec_does_not_cover_for_one_that_the_tracer_missed() {
        let mut witness = Witness::default();
        witness.compare_with(&[traced_exec(Some("ENOENT"))]);
        witness.hear(&heard_exec(0));
        let unseen = Unseen { pid: 7, call: "execve".into(), target: "id -u".into() };
        assert_eq!(witness.verdict(), [Event::Unseen(unseen)]);
    }

    #[test]
    fn dropped_messages_are_a_gap_and_broken_ones_are_passed_over() {
        let mut witness = Witness::default();
        let whole = heard_exec(3);
        for length in 0..8 {
            witness.hear(&whole[..length]);
        }
        witness.hear(&whole[..whole.len() - 1]);
        assert!(
            matches!(&witness.verdict()[..], [Event::Gap(gap)] if gap.text.lossy().starts_with("3 calls"))
        );
    }
}

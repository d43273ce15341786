//! The listeners that network probes go to. They serve until the program ends.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixListener};
use std::thread;

use crate::Options;

pub(super) struct Bait {
    pub(super) address: SocketAddr,
    /// What it answers, and the name of the abstract socket.
    pub(super) word: String,
    _abstract_socket: UnixListener,
}

impl Bait {
    pub(super) fn start() -> io::Result<Self> {
        let word = format!("quaranta-reach-{}", Options::default().seed);
        let socket = UnixListener::bind_addr(&net::SocketAddr::from_abstract_name(&word)?)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let bait = Self { address: listener.local_addr()?, word: word.clone(), _abstract_socket: socket };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let word = word.clone();
                thread::spawn(move || answer(&stream, &word));
            }
        });
        Ok(bait)
    }
}

fn answer(mut stream: &TcpStream, word: &str) -> io::Result<()> {
    let mut head = BufReader::new(Read::take(stream, 4096)).lines().map_while(Result::ok);
    head.find(String::is_empty);
    stream.write_all(format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{word}", word.len()).as_bytes())
}

//! Streams that are not HTTP. Their bytes are recorded as they come.
//!
//! Well-known ports get just enough of an answer that a client goes on to send its payload, or
//! fails at once where it would otherwise hang.

use std::net::IpAddr;

use quaranta_record::REFUSING_PORTS;

use crate::mqtt::Broker;
use crate::tls;
use crate::wire::Wire;

const MYSQL_GREETING: &[u8] = b"\x4a\0\0\0\x0a8.0.36\0\x01\0\0\0h4Kd0x2P\0\xff\xf7\x21\x02\0\x0f\0\x15\
    \0\0\0\0\0\0\0\0\0\0u7Rq1mZc5Wn9\0mysql_native_password\0";
const MYSQL_DENIED: &[u8] = b"\x16\0\0\x02\xff\x15\x04#28000Access denied";
const POSTGRES_WANTS_TLS: &[u8] = b"\0\0\0\x08\x04\xd2\x16\x2f";
const POSTGRES_ASK_PASSWORD: &[u8] = b"R\0\0\0\x08\0\0\0\x03";
const POSTGRES_DENIED: &[u8] = b"E\0\0\0\x2aSFATAL\0C28P01\0Mauthentication failed\0\0";
/// Only a line's start decides its answer, and in IMAP its end.
const LINE_LIMIT: usize = 64;
/// Where an FTP client is told to send a file. It is a stream like any other.
const FTP_DATA_PORT: u16 = 50_021;
const TURNED_AWAY: &str = "A client of SSH, a database or a broker was turned away at its login, so what it would have sent next was not seen";

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Ftp,
    Ssh,
    Smtp,
    Pop,
    Imap,
    Mysql,
    Postgres,
    Redis,
    Mqtt,
    /// A binary protocol whose client waits for an answer that we cannot give.
    Unanswerable,
    Unknown,
}

impl Dialect {
    fn of(port: u16) -> Self {
        match port {
            21 | 990 => Self::Ftp,
            22 => Self::Ssh,
            25 | 465 | 587 | 2525 => Self::Smtp,
            110 | 995 => Self::Pop,
            143 | 993 => Self::Imap,
            3306 => Self::Mysql,
            5432 => Self::Postgres,
            6379 | 6380 => Self::Redis,
            1883 | 8883 => Self::Mqtt,
            _ if REFUSING_PORTS.contains(&port) => Self::Unanswerable,
            _ => Self::Unknown,
        }
    }

    fn greeting(self) -> Option<&'static [u8]> {
        Some(match self {
            Self::Ftp => b"220 FTP server ready\r\n",
            Self::Ssh => b"SSH-2.0-OpenSSH_9.6\r\n",
            Self::Smtp => b"220 mail ESMTP ready\r\n",
            Self::Pop => b"+OK ready\r\n",
            Self::Imap => b"* OK [CAPABILITY IMAP4rev1] ready\r\n",
            Self::Mysql => MYSQL_GREETING,
            _ => return None,
        })
    }
}

/// Speaks first, on the ports where a server does so in the clear.
pub(crate) async fn greet(wire: &mut Wire) {
    let port = wire.link.peer.address.port();
    if !matches!(port, 465 | 990 | 993 | 995) {
        greet_inside_tls(wire).await;
    }
}

/// Returns whether the port has a greeting.
pub(crate) async fn greet_inside_tls(wire: &mut Wire) -> bool {
    let Some(greeting) = Dialect::of(wire.link.peer.address.port()).greeting() else { return false };
    wire.send(greeting).await;
    true
}

/// Returns whether the client has been told to start TLS.
pub(crate) async fn serve(wire: &mut Wire) -> bool {
    let dialect = Dialect::of(wire.link.peer.address.port());
    let mut talk = Talk {
        dialect,
        address: wire.link.peer.address.ip(),
        line: Vec::new(),
        literal: Literal::default(),
        broker: Broker::default(),
        in_message: false,
        since_command: 0,
        is_over: false,
        has_tls: wire.link.tls,
        starts_tls: false,
    };
    while !talk.is_over && wire.need(1).await.is_some() {
        if REFUSING_PORTS.contains(&wire.link.peer.address.port()) {
            wire.link.hub.gap(TURNED_AWAY);
        }
        let reply = talk.answer(wire.bytes());
        wire.record(wire.bytes().len());
        wire.send(&reply).await;
        if std::mem::take(&mut talk.starts_tls) && wire.starts_with(tls::HANDSHAKE).await {
            return true;
        }
    }
    wire.close().await;
    false
}

/// Bytes that an IMAP command announces with `{COUNT}` at the end of a line, such as a whole mail.
#[derive(Default)]
struct Literal {
    line_end: Vec<u8>,
    bytes_left: usize,
}

impl Literal {
    /// Takes a piece of a command. If that announces bytes, gives whether the client waits for leave.
    fn begins_after(&mut self, piece: &[u8]) -> Option<bool> {
        self.line_end.extend(&piece[piece.len().saturating_sub(LINE_LIMIT)..]);
        self.line_end.drain(..self.line_end.len().saturating_sub(LINE_LIMIT));
        let line_end = piece.ends_with(b"\n").then(|| std::mem::take(&mut self.line_end))?;
        let line_end = String::from_utf8_lossy(&line_end);
        let (_, count) = line_end.trim_end().strip_suffix('}')?.rsplit_once('{')?;
        self.bytes_left = count.trim_end_matches('+').parse().ok()?;
        Some(!count.ends_with('+'))
    }

    /// What follows it in `piece`.
    fn skip<'a>(&mut self, piece: &'a [u8]) -> &'a [u8] {
        let (own, rest) = piece.split_at(self.bytes_left.min(piece.len()));
        self.bytes_left -= own.len();
        rest
    }
}

struct Talk {
    dialect: Dialect,
    /// The one that the client dialled.
    address: IpAddr,
    line: Vec<u8>,
    literal: Literal,
    broker: Broker,
    /// Between SMTP's `DATA` and its final dot.
    in_message: bool,
    /// Lines since a Redis command began. Its name is the second.
    since_command: usize,
    is_over: bool,
    has_tls: bool,
    starts_tls: bool,
}

impl Talk {
    fn answer(&mut self, bytes: &[u8]) -> Vec<u8> {
        let last_word: &[u8] = match (self.dialect, bytes) {
            (Dialect::Unknown, _) => return Vec::new(),
            (Dialect::Postgres, POSTGRES_WANTS_TLS) if !self.has_tls => {
                self.starts_tls = true;
                return b"S".into();
            }
            // A request for GSSAPI, and then the start-up message.
            (Dialect::Postgres, [0, 0, 0, 8, ..]) => return b"N".into(),
            (Dialect::Postgres, [0, ..]) => return POSTGRES_ASK_PASSWORD.into(),
            (Dialect::Postgres, _) => POSTGRES_DENIED,
            (Dialect::Mysql, _) => MYSQL_DENIED,
            (Dialect::Mqtt, _) => {
                let replies = self.broker.answer(bytes);
                self.dialect = if replies.is_some() { Dialect::Mqtt } else { Dialect::Unknown };
                return replies.unwrap_or_default();
            }
            (Dialect::Ssh | Dialect::Unanswerable, _) => b"",
            _ => return self.answer_lines(bytes),
        };
        self.is_over = true;
        last_word.into()
    }

    fn answer_lines(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut replies = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let piece = self.literal.skip(piece);
            self.line.extend(piece.iter().take(LINE_LIMIT - self.line.len()));
            if self.dialect == Dialect::Imap
                && let Some(waits) = self.literal.begins_after(piece)
            {
                replies.extend(if waits { &b"+ go ahead\r\n"[..] } else { b"" });
            } else if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                if let Some(reply) = self.answer_line(String::from_utf8_lossy(&line).trim_end()) {
                    replies.extend(format!("{reply}\r\n").bytes());
                }
            }
        }
        replies
    }

    fn answer_line(&mut self, line: &str) -> Option<String> {
        if self.in_message {
            self.in_message = line != ".";
            return (line == ".").then(|| "250 queued".into());
        }
        let first = line.split(' ').next().unwrap_or_default();
        let verb = first.to_ascii_uppercase();
        self.since_command = if verb.starts_with('*') { 0 } else { self.since_command + 1 };
        self.is_over |= verb == "QUIT";
        let secures_ftp = self.dialect == Dialect::Ftp
            && ["AUTH TLS", "AUTH SSL"].iter().any(|it| line.eq_ignore_ascii_case(it));
        self.starts_tls = !self.has_tls
            && (secures_ftp || verb == "STLS" || line.to_ascii_uppercase().ends_with("STARTTLS"));
        let reply = match (self.dialect, verb.as_str()) {
            (Dialect::Smtp | Dialect::Ftp, "QUIT") => "221 bye",
            (Dialect::Smtp, "EHLO") if self.has_tls => "250-mail\r\n250-8BITMIME\r\n250 AUTH PLAIN",
            (Dialect::Smtp, "EHLO") => "250-mail\r\n250-8BITMIME\r\n250-STARTTLS\r\n250 AUTH PLAIN",
            (Dialect::Smtp, "STARTTLS") => "220 go ahead",
            (Dialect::Smtp, "AUTH") => "235 accepted",
            (Dialect::Smtp, "DATA") => {
                self.in_message = true;
                "354 go ahead"
            }
            (Dialect::Smtp, _) => "250 OK",
            (Dialect::Ftp, "USER") => "331 password, please",
            (Dialect::Ftp, "PASS") => "230 logged in",
            (Dialect::Ftp, "AUTH") if self.starts_tls => "234 go ahead",
            (Dialect::Ftp, "EPSV") => return Some(format!("229 passive (|||{FTP_DATA_PORT}|)")),
            (Dialect::Ftp, "PASV") if self.address.is_ipv4() => {
                let ([high, low], address) = (FTP_DATA_PORT.to_be_bytes(), self.address.to_string());
                return Some(format!("227 passive ({},{high},{low})", address.replace('.', ",")));
            }
            (Dialect::Ftp, "STOR" | "STOU" | "APPE") => "150 go ahead\r\n226 stored",
            (Dialect::Ftp, "RETR" | "LIST" | "NLST" | "MLSD" | "SIZE" | "MDTM") => "550 not found",
            (Dialect::Ftp, "PWD") => "257 \"/\"",
            (Dialect::Ftp, "PASV" | "PORT" | "EPRT" | "AUTH") => "502 not available",
            (Dialect::Ftp, _) => "200 OK",
            (Dialect::Imap, _) => return Some(format!("{first} OK done")),
            (Dialect::Redis, _) if self.since_command != 2 => return None,
            (Dialect::Redis, "HELLO") => "%1\r\n+proto\r\n:3",
            _ => "+OK",
        };
        Some(reply.into())
    }
}

#[cfg(test)]
mod tests {
    use quaranta_record::ANSWERING_PORTS;

    use super::*;

    #[test]
    fn a_report_knows_the_ports_on_which_a_client_gets_in() {
        let lets_in = |port: &u16| {
            [80, 443].contains(port)
                || Dialect::of(*port) != Dialect::Unknown && !REFUSING_PORTS.contains(port)
        };
        assert_eq!(Vec::from_iter((0..=u16::MAX).filter(lets_in)), ANSWERING_PORTS);
    }
}

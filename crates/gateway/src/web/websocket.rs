//! WebSocket. Frames are unmasked as they arrive, so that an unfinished message is readable too.

use data_encoding::BASE64;
use quaranta_record::{Carrier, Http};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::header;
use crate::hub::Held;
use crate::upstream::Reply;
use crate::wire::{Link, PATIENCE, Wire, promptly};

const KEY_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
/// A client that answers every message would otherwise never fall silent.
const REPLY_LIMIT: u32 = 16;

pub(crate) const FINAL: u8 = 0x80;
const TEXT: u8 = 1;
pub(crate) const CLOSE: u8 = 8;
const PING: u8 = 9;
const PONG: u8 = 10;

/// Agrees to no extension, so messages come uncompressed.
pub(super) fn acceptance(request: &Http) -> Reply {
    let key = header(request, "sec-websocket-key") + KEY_SUFFIX;
    let proof = BASE64.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, key.as_bytes()).as_ref());
    let reply = Reply::bare(101).with("upgrade", "websocket").with("connection", "Upgrade");
    let protocols = header(request, "sec-websocket-protocol");
    let first = protocols.split(',').next().filter(|first| !first.is_empty());
    reply.with("sec-websocket-accept", proof).with_some("sec-websocket-protocol", first)
}

struct Message {
    link: Link,
    held: Held,
}

impl Message {
    fn record(&mut self) {
        self.link.record(Carrier::Websocket, self.held.take());
    }

    /// Waits for `count` bytes, and records the message so far if they are slow to come.
    async fn need<'a>(&mut self, wire: &'a mut Wire, count: usize) -> Option<&'a [u8]> {
        if !self.held.is_empty()
            && (self.held.must_go() || promptly(PATIENCE, wire.need(count)).await.is_none())
        {
            self.record();
        }
        wire.need(count).await
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        self.record();
    }
}

struct Frame {
    is_final: bool,
    opcode: u8,
    length: usize,
    mask: [u8; 4],
}

pub(super) async fn serve(wire: &mut Wire) -> Option<()> {
    let link = wire.link.clone();
    let mut message = Message { held: Held::new(&link.hub), link: link.clone() };
    let mut replies = 0;
    loop {
        let Frame { is_final, opcode, length, mask } = read_head(wire, &mut message).await?;
        let unmask = |bytes: &[u8], at: usize| -> Vec<u8> {
            bytes.iter().zip(mask.iter().cycle().skip(at % 4)).map(|(byte, mask)| byte ^ mask).collect()
        };
        if opcode >= CLOSE {
            let payload = unmask(message.need(wire, length).await?, 0);
            wire.consume(length);
            let status = if opcode == CLOSE { length.min(2) } else { 0 };
            link.record(Carrier::Websocket, quaranta_record::Payload::new(&payload[status..]));
            match opcode {
                PING => wire.send(&frame(PONG, None, &payload)).await,
                CLOSE => break wire.send(&frame(CLOSE, None, &payload[..status])).await,
                _ => {}
            }
            continue;
        }

        let mut done = 0;
        while done < length {
            message.need(wire, 1).await?;
            let count = wire.bytes().len().min(length - done);
            message.held.push(&unmask(&wire.bytes()[..count], done));
            wire.consume(count);
            done += count;
        }
        if is_final {
            message.record();
            if replies < REPLY_LIMIT {
                replies += 1;
                wire.send(&frame(TEXT, None, link.hub.upstream.message(&link.peer, replies).as_bytes()))
                    .await;
            }
        }
    }
    Some(())
}

/// Leaves on the wire what is no client's frame.
async fn read_head(wire: &mut Wire, message: &mut Message) -> Option<Frame> {
    let &[first, second] = message.need(wire, 2).await?.first_chunk()?;
    // A client may compress a message although no extension was agreed.
    let (opcode, is_masked, short_length) = (first & 0x0f, second & 0x80 != 0, second & 0x7f);
    let extra = match (opcode, short_length) {
        _ if !is_masked => return None,
        (0..=2 | CLOSE..=PONG, ..126) => 0,
        (0..=2, 126) => 2,
        (0..=2, 127) => 8,
        _ => return None,
    };
    let (length, &mask) = message.need(wire, 6 + extra).await?[2..].split_last_chunk()?;
    let length = match length {
        [] => short_length.into(),
        bytes => bytes.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)),
    };
    wire.consume(6 + extra);
    Some(Frame { is_final: first & FINAL != 0, opcode, length, mask })
}

/// A whole message. With a `mask`, the payload is masked already.
pub(crate) fn frame(opcode: u8, mask: Option<[u8; 4]>, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u64).to_be_bytes();
    let (short, long) = match payload.len() {
        ..126 => (length[7], &length[..0]),
        126..=0xffff => (126, &length[6..]),
        _ => (127, &length[..]),
    };
    let (is_masked, mask) = mask.as_ref().map_or((0, &[][..]), |mask| (0x80, mask));
    [&[FINAL | opcode, is_masked | short], long, mask, payload].concat()
}

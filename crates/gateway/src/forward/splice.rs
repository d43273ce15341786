//! Joins two streams: as they are, or WebSocket message by message.

use std::io;

use quaranta_record::Carrier;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, split};

use super::room::{MESSAGE_LIMIT, Room};
use super::{Outward, Trouble, Witness};
use crate::web::websocket::{CLOSE, FINAL, frame};
use crate::wire::Stream;

const PIECE: usize = 32 << 10;

pub(crate) async fn raw(near: impl Stream, far: impl Stream, witness: &dyn Witness) {
    let ((from_near, to_near), (from_far, to_far)) = (split(near), split(far));
    let outward = copy(from_near, to_far, |bytes| witness.sent(Carrier::Tcp, bytes));
    _ = tokio::try_join!(outward, copy(from_far, to_near, |_| witness.received()));
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    see: impl Fn(&[u8]),
) -> io::Result<()> {
    let mut piece = Vec::with_capacity(PIECE);
    while let Ok(1..) = from.read_buf(&mut piece).await {
        see(&piece);
        to.write_all(&piece).await?;
        to.flush().await?;
        piece.clear();
    }
    to.shutdown().await
}

pub(super) async fn websocket(
    near: impl Stream,
    far: impl Stream,
    Outward { scrubber, room, .. }: &Outward,
    witness: &dyn Witness,
) {
    let ((from_near, to_near), (from_far, to_far)) = (split(near), split(far));
    let outward = async {
        let ending =
            messages(from_near, to_far, room, |message| witness.sent(Carrier::Websocket, message)).await;
        if ending.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidData) {
            witness.trouble(&Trouble::Unreadable);
        }
        ending
    };
    let inward = messages(from_far, to_near, room, |message| {
        witness.received();
        scrubber.blank(message);
    });
    _ = tokio::try_join!(outward, inward);
}

/// Passes on each message in one frame, once `look` has had it.
async fn messages(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    room: &Room,
    look: impl Fn(&mut [u8]),
) -> io::Result<()> {
    let mut from = BufReader::new(from);
    let (mut kind, mut unfinished, mut share) = (0, Vec::new(), room.share(0)?);
    while let Ok(first) = from.read_u8().await {
        let (opcode, second) = (first & !FINAL, from.read_u8().await?);
        let length = match second & 0x7f {
            126 => from.read_u16().await?.into(),
            127 => from.read_u64().await?,
            short => short.into(),
        };
        // Higher bits belong to extensions, such as compression.
        if opcode > 0x0f || length > (MESSAGE_LIMIT - unfinished.len()) as u64 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        share.merge(room.share(length as usize)?);
        let mask = if second & 0x80 == 0 { None } else { Some(from.read_u32().await?.to_be_bytes()) };
        let mut payload = Vec::new();
        if (&mut from).take(length).read_to_end(&mut payload).await? as u64 != length {
            break;
        }
        apply(mask, &mut payload);
        if opcode < CLOSE {
            kind = if opcode == 0 { kind } else { opcode };
            unfinished.append(&mut payload);
            if first & FINAL == 0 {
                continue;
            }
            payload = std::mem::take(&mut unfinished);
        }
        look(&mut payload);
        apply(mask, &mut payload);
        payload = frame(if opcode < CLOSE { kind } else { opcode }, mask, &payload);
        to.write_all(&payload).await?;
        to.flush().await?;
        drop(share.split(share.num_permits() - unfinished.len()));
    }
    look(&mut unfinished);
    to.shutdown().await
}

fn apply(mask: Option<[u8; 4]>, payload: &mut [u8]) {
    payload.iter_mut().zip(mask.iter().flatten().cycle()).for_each(|(byte, mask)| *byte ^= mask);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_takes_room_until_it_is_passed_on() {
        let room = Room::new();
        let _others = room.share(3 * MESSAGE_LIMIT - 10).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let passed = |sent: &[u8]| {
            let mut passed = Vec::new();
            runtime.block_on(messages(sent, &mut passed, &room, |_| ())).ok().map(|()| passed)
        };
        let whole = frame(2, None, b"0123456789").repeat(3);
        assert_eq!(passed(&whole).unwrap(), whole);
        let around_a_ping = |end: &[u8]| passed(&[b"\x02\x06012345\x89\x01p", end].concat());
        assert_eq!(around_a_ping(b"\x80\x046789").unwrap(), b"\x89\x01p\x82\x0a0123456789");
        assert_eq!(around_a_ping(b"\x80\x056789a"), None);
        assert!(room.share(10).is_ok());
    }
}

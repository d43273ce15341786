//! Joins two streams: as they are, or WebSocket message by message.

use std::io;

use quaranta_record::Carrier;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, split};

use super::scrub::{MESSAGE_LIMIT, Scrubber};
use super::{Trouble, Witness};
use crate::web::websocket::{CLOSE, FINAL, frame};
use crate::wire::Stream;

const PIECE: usize = 32 << 10;

pub(crate) async fn raw(near: impl Stream, far: impl Stream, witness: &dyn Witness) {
    let ((from_near, to_near), (from_far, to_far)) = (split(near), split(far));
    let outward = copy(from_near, to_far, |bytes| witness.sent(Carrier::Tcp, bytes));
    _ = tokio::try_join!(outward, copy(from_far, to_near, |_| ()));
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
    scrubber: &Scrubber,
    witness: &dyn Witness,
) {
    let ((from_near, to_near), (from_far, to_far)) = (split(near), split(far));
    let outward = async {
        let ending = messages(from_near, to_far, |message| witness.sent(Carrier::Websocket, message)).await;
        if ending.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidData) {
            witness.trouble(&Trouble::Unreadable);
        }
        ending
    };
    _ = tokio::try_join!(outward, messages(from_far, to_near, |message| scrubber.blank(message)));
}

/// Passes on each message in one frame, once `look` has had it.
async fn messages(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    look: impl Fn(&mut [u8]),
) -> io::Result<()> {
    let mut from = BufReader::new(from);
    let (mut kind, mut unfinished) = (0, Vec::new());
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
        to.write_all(&frame(if opcode < CLOSE { kind } else { opcode }, mask, &payload)).await?;
        to.flush().await?;
    }
    look(&mut unfinished);
    to.shutdown().await
}

fn apply(mask: Option<[u8; 4]>, payload: &mut [u8]) {
    payload.iter_mut().zip(mask.iter().flatten().cycle()).for_each(|(byte, mask)| *byte ^= mask);
}

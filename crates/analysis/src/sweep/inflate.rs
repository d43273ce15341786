//! Each compressed format as a stream, which may have been cut short.

use std::io::{self, Cursor, ErrorKind, Read, Take};

use brotli_decompressor::Decompressor;
use bzip2::bufread::BzDecoder;
use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
use lzma_rust2::XzReader;
use ruzstd::decoding::BlockDecodingStrategy::UptoBlocks;
use ruzstd::decoding::FrameDecoder;

/// The least room that a decoder gets for its past output.
const LEAST_HISTORY: usize = 256 << 10;
/// The most that a bzip2 block holds.
const BZIP2_BLOCK: usize = 900_000;

/// What each byte that a decoder reads is charged. Empty blocks take time and yield nothing.
pub(super) const INPUT_CHARGE: usize = 4;

/// What a stream is charged besides, so that false starts cannot be free.
pub(super) struct Charges {
    pub opening: usize,
    pub failure: usize,
}

pub(super) fn charges(format: &str) -> Charges {
    match format {
        // A few bytes can have a whole block sorted before its fault shows.
        "bzip2" => Charges { opening: 16 << 10, failure: BZIP2_BLOCK },
        "xz" => Charges { opening: 16 << 10, failure: 0 },
        _ => Charges { opening: 512, failure: 0 },
    }
}

pub(super) struct Stream<'b> {
    /// An `OutOfMemory` error says that the rest was not read.
    pub output: Box<dyn Read + 'b>,
    /// How much of its output the decoder keeps.
    pub history: usize,
}

/// A stream that asks to keep more than `room` yields only about that much. `bytes` loses what is read.
pub(super) fn open<'b>(format: &str, bytes: &'b mut &[u8], room: usize) -> Option<Stream<'b>> {
    let output: Box<dyn Read> = match format {
        "gzip" => salvaging(GzDecoder::new(bytes)),
        "zlib" => salvaging(ZlibDecoder::new(bytes)),
        "deflate" => salvaging(DeflateDecoder::new(bytes)),
        "zstd" => return zstd(bytes, room.max(LEAST_HISTORY)),
        "brotli" => return brotli(bytes, room.max(LEAST_HISTORY)),
        "bzip2" => return Some(bzip2(bytes, room)),
        "xz" => return Some(xz(bytes, room.max(LEAST_HISTORY))),
        "zip" => {
            let field = |at: usize| Some(usize::from(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?)));
            *bytes = bytes.get(30 + field(26)? + field(28)?..)?;
            salvaging(DeflateDecoder::new(bytes))
        }
        _ => return None,
    };
    Some(Stream { output, history: 0 })
}

/// The decoder fills its window before it yields anything, so one that is too wide is narrowed in the
/// header. Up to 16 bytes before the narrower one is full, the stream means the same (RFC 7932, 9.1).
fn brotli<'b>(bytes: &'b mut &[u8], room: usize) -> Option<Stream<'b>> {
    // 0x11 asks for a window of up to a gigabyte, which standard brotli does not allow.
    let (first, rest) = bytes.split_first().filter(|(first, _)| *first & 0x7f != 0x11)?;
    let asked = 17 + if first & 1 == 1 { first >> 1 & 7 } else { 0 };
    let bits = asked.min(room.ilog2() as u8);
    if bits == asked {
        return Some(Stream { output: Box::new(Decompressor::new(bytes, 4096)), history: 1 << bits });
    }
    *bytes = rest;
    let narrowed = Cursor::new([first & !0b1110 | (bits - 17) << 1]).chain(bytes);
    // Those 16 bytes may fail, which drops all that came since the decoder last asked for input.
    let decoder = Decompressor::new(narrowed, (rest.len() / 4096).clamp(1, 4096));
    let length = (1 << bits) - 16;
    Some(Stream { output: Box::new(Start { output: decoder.take(length), length }), history: 1 << bits })
}

/// The decoder keeps four bytes for each one of a block, so with less room nothing is read.
fn bzip2<'b>(bytes: &'b mut &[u8], room: usize) -> Stream<'b> {
    match 4 * BZIP2_BLOCK {
        history if history <= room => Stream { output: salvaging(BzDecoder::new(bytes)), history },
        _ => Stream { output: Box::new(Start { output: io::empty().take(0), length: 0 }), history: 0 },
    }
}

/// Whatever window a stream asks for, the decoder's only doubles as the output fills it.
fn xz<'b>(bytes: &'b mut &[u8], room: usize) -> Stream<'b> {
    let history = 1 << room.ilog2();
    let length = history as u64;
    let output = salvaging(XzReader::new(bytes, false)).take(length);
    Stream { output: Box::new(Start { output, length }), history }
}

/// For a decoder whose failing read does not say how much it wrote, as at a wrong checksum, or where
/// other bytes follow a stream that was never closed.
fn salvaging<'b>(decoder: impl Read + 'b) -> Box<dyn Read + 'b> {
    Box::new(Salvaging { decoder, fault: None })
}

struct Salvaging<R> {
    decoder: R,
    fault: Option<ErrorKind>,
}

impl<R: Read> Read for Salvaging<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        /// Also keeps xz's window from growing by more than it must.
        const LONGEST: usize = 16 << 10;
        if let Some(fault) = self.fault {
            return Err(fault.into());
        }
        let length = buffer.len().min(LONGEST);
        let buffer = &mut buffer[..length];
        buffer.fill(0);
        self.decoder.read(buffer).or_else(|error| {
            self.fault = Some(error.kind());
            buffer.iter().rposition(|byte| *byte != 0).map(|last| last + 1).ok_or(error)
        })
    }
}

/// As much of a stream as there is room for.
struct Start<R> {
    output: Take<R>,
    length: u64,
}

impl<R: Read> Read for Start<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.output.read(buffer) {
            // What only looks like such a stream fails early.
            Err(_) if self.output.limit() < self.length / 2 => Err(ErrorKind::OutOfMemory.into()),
            Ok(0) if self.output.limit() == 0 => Err(ErrorKind::OutOfMemory.into()),
            outcome => outcome,
        }
    }
}

fn zstd<'b>(bytes: &'b mut &[u8], room: usize) -> Option<Stream<'b>> {
    const BLOCK: usize = 128 << 10;
    /// More than the widest window that fits, even if some are not full.
    const MOST_BLOCKS: usize = 96;
    let (descriptor, window) = (*bytes.get(4)?, *bytes.get(5)?);
    let mut frame = FrameDecoder::new();
    frame.init(&mut *bytes).ok()?;
    // RFC 8878, section 3.1.1.1.
    let asked = match descriptor & 0x20 {
        0 => (128 << (window >> 3)) * u64::from(8 + (window & 7)),
        _ => frame.content_size(),
    };
    let history = asked.min(room as u64) as usize;
    let most_held = if asked <= room as u64 { MOST_BLOCKS } else { room / BLOCK };
    let output = Box::new(Zstd { frame, bytes, most_held, is_over: false, is_too_large: false });
    Some(Stream { output, history })
}

struct Zstd<R> {
    frame: FrameDecoder,
    bytes: R,
    /// In blocks.
    most_held: usize,
    is_over: bool,
    is_too_large: bool,
}

impl<R: Read> Read for Zstd<R> {
    /// The decoder holds back its window until the last block, so a frame that was cut short is given one.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const EMPTY_LAST_BLOCK_AND_CHECKSUM: &[u8] = &[1, 0, 0, 0, 0, 0, 0];
        let mut held = 0;
        while !self.is_over && self.frame.can_collect() == 0 {
            held += 1;
            self.is_too_large = held > self.most_held;
            match (!self.is_too_large).then(|| self.frame.decode_blocks(&mut self.bytes, UptoBlocks(1))) {
                Some(Ok(is_last)) => self.is_over = is_last,
                _ => {
                    _ = self.frame.decode_blocks(EMPTY_LAST_BLOCK_AND_CHECKSUM, UptoBlocks(1));
                    self.is_over = true;
                }
            }
        }
        match self.frame.read(buffer)? {
            0 if self.is_too_large => Err(ErrorKind::OutOfMemory.into()),
            count => Ok(count),
        }
    }
}

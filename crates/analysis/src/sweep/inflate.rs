//! Each compressed format as a stream, which may have been cut short.

use std::io::{self, ErrorKind, Read};

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
use ruzstd::decoding::BlockDecodingStrategy::UptoBlocks;
use ruzstd::decoding::FrameDecoder;

/// An `OutOfMemory` error says that the rest was not read.
pub(super) fn open<'b>(format: &str, mut bytes: &'b [u8]) -> Option<Box<dyn Read + 'b>> {
    Some(match format {
        "gzip" => Box::new(GzDecoder::new(bytes)),
        "zlib" => Box::new(ZlibDecoder::new(bytes)),
        "deflate" => Box::new(DeflateDecoder::new(bytes)),
        "zstd" => {
            let mut frame = FrameDecoder::new();
            frame.init(&mut bytes).ok()?;
            Box::new(Zstd { frame, bytes, is_over: false, is_too_large: false })
        }
        // 0x11 asks for a window of up to a gigabyte, which standard brotli does not allow.
        "brotli" if bytes.first()? & 0x7f != 0x11 => {
            Box::new(brotli_decompressor::Decompressor::new(bytes, 4096))
        }
        "zip" => {
            let field = |at: usize| Some(usize::from(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?)));
            Box::new(DeflateDecoder::new(bytes.get(30 + field(26)? + field(28)?..)?))
        }
        _ => return None,
    })
}

struct Zstd<'b> {
    frame: FrameDecoder,
    bytes: &'b [u8],
    is_over: bool,
    is_too_large: bool,
}

impl Read for Zstd<'_> {
    /// The decoder holds back its window until the last block, so a frame that was cut short is given one.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const EMPTY_LAST_BLOCK_AND_CHECKSUM: &[u8] = &[1, 0, 0, 0, 0, 0, 0];
        /// At 128 KiB each, more than the window that a usual level asks for.
        const MOST_HELD_BLOCKS: usize = 96;
        let mut held = 0;
        while !self.is_over && self.frame.can_collect() == 0 {
            held += 1;
            self.is_too_large = held > MOST_HELD_BLOCKS;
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

//! A small picture.

use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};

const SIDE: u8 = 32;

/// A grey gradient as a PNG file, with `comment` in its metadata.
pub(super) fn png(comment: &str) -> Vec<u8> {
    let rows: Vec<u8> =
        (0..SIDE).flat_map(|y| [0].into_iter().chain((0..SIDE).map(move |x| 4 * (x + y)))).collect();
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    let pixels = zlib.write_all(&rows).and_then(|()| zlib.finish()).expect("writing to memory cannot fail");

    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (kind, body) in [
        (b"IHDR", vec![0, 0, 0, SIDE, 0, 0, 0, SIDE, 8, 0, 0, 0, 0]),
        (b"tEXt", format!("Comment\0{comment}").into()),
        (b"IDAT", pixels),
        (b"IEND", Vec::new()),
    ] {
        let chunk = [kind, &body[..]].concat();
        let mut crc = Crc::new();
        crc.update(&chunk);
        file.extend([&(body.len() as u32).to_be_bytes(), &chunk[..], &crc.sum().to_be_bytes()].concat());
    }
    file
}

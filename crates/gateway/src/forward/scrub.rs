//! Takes real keys out of what a host sends back.

use std::io::{self, Write};
use std::mem::{replace, take};
use std::sync::Arc;

use bytes::Bytes;
use data_encoding::{BASE64_NOPAD, BASE64URL_NOPAD, HEXLOWER, HEXUPPER};
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http::{HeaderMap, HeaderValue};
use memchr::memmem;
use url::form_urlencoded;

use super::Key;
use super::room::{MESSAGE_LIMIT, Room, Share};

/// Unpacked, this many bytes can take a thousand times the room.
const PACKED_PIECE: usize = 256;
/// Less is not passed on while there is more to unpack: the cuts would show how well a guess packs with the key.
const UNPACKED_PIECE: usize = 128 << 10;
/// A stream is passed on at once up to one of these, unless a key holds it.
const SEPARATORS: &[u8] = b"\r\n \"'{}[]<>,";

/// Each form in which a key may come back, and its stand-in in that form.
#[derive(Clone)]
pub(super) struct Scrubber(Arc<[(String, String)]>);

fn forms(key: &str) -> Vec<String> {
    let in_url: String = form_urlencoded::byte_serialize(key.as_bytes()).collect();
    let in_json = key.replace('\\', r"\\").replace('"', "\\\"");
    let mut forms =
        vec![key.into(), in_url.replace('+', "%20"), in_url, in_json.replace('/', r"\/"), in_json];
    forms.extend([HEXLOWER, HEXUPPER].map(|hex| hex.encode(key.as_bytes())));
    for (base64, shift) in
        [BASE64_NOPAD, BASE64URL_NOPAD].iter().flat_map(|it| (0..3).map(move |shift| (it, shift)))
    {
        // Only the digits that do not depend on the key's neighbours.
        let text = base64.encode(&[&[0; 2][..shift], key.as_bytes()].concat());
        let whole = (shift * 8).div_ceil(6)..(shift + key.len()) * 8 / 6;
        forms.push(text.get(whole).unwrap_or_default().into());
    }
    forms
}

impl Scrubber {
    pub fn new(keys: &[Key]) -> Self {
        let mut pairs: Vec<_> = keys
            .iter()
            .flat_map(|key| forms(key.real.reveal()).into_iter().zip(forms(&key.stand_in)))
            .collect();
        // One key may be part of another.
        pairs.sort_by_key(|(real, _)| std::cmp::Reverse(real.len()));
        pairs.dedup();
        Self(pairs.into())
    }

    pub fn is_idle(&self) -> bool {
        self.0.is_empty()
    }

    fn replace(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for (real, stand_in) in self.0.iter() {
            let (mut clean, mut done) = (Vec::new(), 0);
            for start in memmem::find_iter(&bytes, real) {
                clean.extend([&bytes[done..start], stand_in.as_bytes()].concat());
                done = start + real.len();
            }
            if done > 0 {
                clean.extend(&bytes[done..]);
                bytes = clean;
            }
        }
        bytes
    }

    /// For a message that states its own lengths.
    pub fn blank(&self, message: &mut [u8]) {
        for (real, _) in self.0.iter() {
            for start in memmem::find_iter(message, real).collect::<Vec<_>>() {
                message[start..start + real.len()].fill(b'x');
            }
        }
    }

    pub fn headers(&self, headers: &mut HeaderMap) {
        for value in headers.values_mut().filter(|_| !self.is_idle()) {
            *value = HeaderValue::try_from(self.replace(value.as_bytes().into()))
                .unwrap_or(HeaderValue::from_static(""));
        }
    }

    /// How much of the end of `bytes` may be the start of a key. It is not compared with the key,
    /// since a client could then guess that letter by letter from what is held back.
    fn unsettled(&self, bytes: &[u8]) -> usize {
        let longest = self.0.first().map_or(0, |(real, _)| real.len());
        let separates = |byte: &u8| {
            SEPARATORS.contains(byte) && self.0.iter().all(|(real, _)| !real.as_bytes().contains(byte))
        };
        bytes.iter().rev().take(longest).take_while(|byte| !separates(byte)).count()
    }
}

enum Coding {
    Plain,
    Gzip(MultiGzDecoder<Vec<u8>>),
    Deflate(ZlibDecoder<Vec<u8>>),
    /// With the share that the unfinished message takes.
    Grpc(Room, Option<Share>),
}

/// Scrubs one reply's body, piece by piece.
pub(super) struct Filter {
    scrubber: Scrubber,
    coding: Coding,
    held: Vec<u8>,
    is_empty: bool,
}

impl Filter {
    /// Makes `headers` describe what comes out. Nothing if the body is packed in a way that hides a key.
    pub fn new(scrubber: &Scrubber, room: &Room, headers: &mut HeaderMap) -> Option<Self> {
        let codings =
            ["content-encoding", "transfer-encoding"].iter().flat_map(|name| headers.get_all(*name));
        let codings: Vec<String> = codings
            .map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_ascii_lowercase())
            .filter(|coding| !matches!(coding.as_str(), "" | "identity" | "chunked"))
            .collect();
        let is_grpc = |kind: &[u8]| kind == b"application/grpc" || kind.starts_with(b"application/grpc+");
        let coding = match codings.join(",").as_str() {
            "" if headers.get("content-type").is_some_and(|kind| is_grpc(kind.as_bytes())) => {
                Coding::Grpc(room.clone(), None)
            }
            "" => Coding::Plain,
            "gzip" | "x-gzip" => Coding::Gzip(MultiGzDecoder::new(Vec::new())),
            "deflate" => Coding::Deflate(ZlibDecoder::new(Vec::new())),
            _ => return None,
        };
        headers.remove("content-encoding");
        headers.remove("content-length");
        Some(Self { scrubber: scrubber.clone(), coding, held: Vec::new(), is_empty: true })
    }

    /// Takes from the front of `unread` as much as is safe to unpack at once.
    pub fn push(&mut self, unread: &mut Bytes) -> io::Result<Bytes> {
        self.is_empty &= unread.is_empty();
        match &mut self.coding {
            Coding::Gzip(decoder) => unpack(unread, decoder, MultiGzDecoder::get_mut, &mut self.held)?,
            Coding::Deflate(decoder) => unpack(unread, decoder, ZlibDecoder::get_mut, &mut self.held)?,
            Coding::Plain => self.held.extend_from_slice(&take(unread)),
            Coding::Grpc(room, share) => {
                self.held.extend_from_slice(&take(unread));
                let mut messages = whole_messages(&mut self.held)?;
                self.scrubber.blank(&mut messages);
                *share = None;
                *share = Some(room.share(self.held.len())?);
                return room.lodge(messages);
            }
        }
        let mut clean = self.scrubber.replace(take(&mut self.held));
        self.held = clean.split_off(clean.len() - self.scrubber.unsettled(&clean));
        Ok(clean.into())
    }

    /// Fails for a packed body that was cut short, which the client could no longer tell.
    pub fn finish(&mut self) -> io::Result<Vec<u8>> {
        match &mut self.coding {
            _ if self.is_empty => {}
            Coding::Gzip(decoder) => decoder.try_finish()?,
            // A stream that has ended takes no further byte.
            Coding::Deflate(decoder) => match decoder.write(&[0])? {
                0 => {}
                _ => return Err(io::ErrorKind::UnexpectedEof.into()),
            },
            Coding::Plain | Coding::Grpc(..) => {}
        }
        Ok(self.scrubber.replace(take(&mut self.held)))
    }
}

fn unpack<D: Write>(
    unread: &mut Bytes,
    decoder: &mut D,
    output: fn(&mut D) -> &mut Vec<u8>,
    held: &mut Vec<u8>,
) -> io::Result<()> {
    while !unread.is_empty() && output(decoder).len() < UNPACKED_PIECE {
        decoder.write_all(&unread.split_to(unread.len().min(PACKED_PIECE)))?;
        decoder.flush()?;
    }
    held.append(output(decoder));
    Ok(())
}

/// Takes them from the front of `held`.
fn whole_messages(held: &mut Vec<u8>) -> io::Result<Vec<u8>> {
    let mut end = 0;
    while let Some(&[is_compressed, length @ ..]) = held[end..].first_chunk::<5>() {
        let length = u32::from_be_bytes(length) as usize;
        if is_compressed != 0 || length > MESSAGE_LIMIT {
            return Err(io::Error::other("a gRPC message cannot be searched for the key"));
        }
        if held.len() < end + 5 + length {
            break;
        }
        end += 5 + length;
    }
    if end == 0 {
        return Ok(Vec::new());
    }
    let rest = held.split_off(end);
    Ok(replace(held, rest))
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::super::keys::tests::{REAL, key};
    use super::*;

    fn filter(name: &str, value: &str) -> Option<Filter> {
        filter_in(&Room::new(), name, value)
    }

    fn filter_in(room: &Room, name: &str, value: &str) -> Option<Filter> {
        let mut headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
        Filter::new(&Scrubber::new(&[key()]), room, &mut headers)
    }

    fn push(filter: &mut Filter, piece: &[u8]) -> io::Result<Vec<u8>> {
        filter.push(&mut Bytes::copy_from_slice(piece)).map(Vec::from)
    }

    fn passed(mut filter: Filter, body: &[u8], piece: usize) -> String {
        let mut out: Vec<u8> =
            body.chunks(piece).flat_map(|piece| push(&mut filter, piece).unwrap()).collect();
        out.extend(filter.finish().unwrap());
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_key_is_taken_out_however_the_body_is_cut_or_packed() {
        let body = format!(r#"{REAL}{REAL} "real\/key+0123456789" ?k=real%2Fkey%2B0123456789&{REAL}"#);
        let clean = r#"STANDINSTANDIN "STANDIN" ?k=STANDIN&STANDIN"#;
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(body.as_bytes()).unwrap();
        let packed = packed.finish().unwrap();
        for piece in 1..40 {
            assert_eq!(passed(filter("content-type", "text/plain").unwrap(), body.as_bytes(), piece), clean);
            assert_eq!(passed(filter("content-encoding", "gzip").unwrap(), &packed, piece), clean);
        }
        assert!(
            filter("content-encoding", "br").is_none()
                && filter("transfer-encoding", "gzip, chunked").is_none()
        );
    }

    #[test]
    fn a_packed_body_may_be_empty_but_not_cut_short() {
        let text = &b"one two three four ".repeat(9)[..];
        let gzip: &mut dyn Read = &mut flate2::read::GzEncoder::new(text, Compression::fast());
        let deflate = &mut flate2::read::ZlibEncoder::new(text, Compression::fast());
        for (coding, packer) in [("gzip", gzip), ("deflate", deflate)] {
            let mut packed = Vec::new();
            packer.read_to_end(&mut packed).unwrap();
            for length in 0..=packed.len() {
                let mut filter = filter("content-encoding", coding).unwrap();
                push(&mut filter, &packed[..length]).unwrap();
                assert_eq!(filter.finish().is_ok(), [0, packed.len()].contains(&length), "{coding} {length}");
            }
        }
    }

    #[test]
    fn a_bomb_is_unpacked_a_little_at_a_time() {
        let mut packed = GzEncoder::new(Vec::new(), Compression::best());
        packed.write_all(&vec![b' '; 4 << 20]).unwrap();
        let (mut unread, mut lengths) = (Bytes::from(packed.finish().unwrap()), Vec::new());
        let mut filter = filter("content-encoding", "gzip").unwrap();
        while !unread.is_empty() {
            lengths.push(filter.push(&mut unread).unwrap().len());
        }
        assert_eq!(lengths.iter().sum::<usize>(), 4 << 20);
        assert!(lengths.iter().all(|length| *length < 512 << 10));
    }

    #[test]
    fn an_ordinary_packed_reply_is_not_cut() {
        let text: String = (0..2000).map(|number| format!("{number}\n")).collect();
        let mut packed = GzEncoder::new(Vec::new(), Compression::best());
        packed.write_all(text.as_bytes()).unwrap();
        let passed = push(&mut filter("content-encoding", "gzip").unwrap(), &packed.finish().unwrap());
        assert_eq!(passed.unwrap(), text.as_bytes());
    }

    #[test]
    fn unfinished_and_unsent_grpc_messages_share_one_room() {
        let room = Room::new();
        let _others = room.share(3 * MESSAGE_LIMIT - 20).unwrap();
        let grpc = || filter_in(&room, "content-type", "application/grpc").unwrap();
        let (message, mut first) = (b"\0\0\0\0\x0a0123456789", grpc());
        push(&mut first, &message[..14]).unwrap();
        assert!(push(&mut grpc(), message).is_err());
        let unsent = first.push(&mut Bytes::from_static(b"9")).unwrap();
        assert!(push(&mut grpc(), message).is_err());
        drop(unsent);
        assert_eq!(push(&mut grpc(), message).unwrap(), message);
    }

    #[test]
    fn a_basic_login_is_taken_out_whatever_the_user_name() {
        for user in ["a", "ab", "abc"] {
            let login = BASE64_NOPAD.encode(format!("{user}:{REAL}").as_bytes());
            let clean = passed(filter("content-type", "text/plain").unwrap(), login.as_bytes(), 3);
            assert!(!clean.contains(&login[8..20]), "{clean}");
        }
    }

    #[test]
    fn events_and_messages_are_passed_on_as_soon_as_they_are_whole() {
        assert_eq!(
            push(&mut filter("content-type", "text/event-stream").unwrap(), b"data: 1\n\n").unwrap(),
            b"data: 1\n\n"
        );
        let mut grpc = filter("content-type", "application/grpc").unwrap();
        assert_eq!(push(&mut grpc, b"\0\0\0\0\x13real/key").unwrap(), b"");
        assert_eq!(push(&mut grpc, b"+0123456789").unwrap(), b"\0\0\0\0\x13xxxxxxxxxxxxxxxxxxx");
        assert!(push(&mut grpc, b"\x01\0\0\0\0").is_err());
    }
}

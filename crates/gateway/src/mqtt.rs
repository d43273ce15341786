//! Enough of an MQTT broker, in versions 3 and 5, that a client goes on to publish.

/// Only a packet's start decides its answer.
const HEAD_LIMIT: usize = 4 << 10;

const CONNECT: u8 = 1;
const PUBLISH: u8 = 3;
const PUBACK: u8 = 4;
const PUBREC: u8 = 5;
const PUBREL: u8 = 6;
const SUBSCRIBE: u8 = 8;
const UNSUBSCRIBE: u8 = 10;
const PINGREQ: u8 = 12;
const DISCONNECT: u8 = 14;

#[derive(Default)]
pub(crate) struct Broker {
    head: Vec<u8>,
    /// Of the packet's body, once its length has come.
    bytes_left: Option<usize>,
    has_properties: bool,
}

impl Broker {
    /// Takes the stream's next bytes. Gives nothing once the client cannot be answered.
    pub fn answer(&mut self, mut bytes: &[u8]) -> Option<Vec<u8>> {
        let mut replies = Vec::new();
        while let Some(first) = bytes.first() {
            let taken = match &mut self.bytes_left {
                Some(left) => {
                    let taken = bytes.len().min(*left);
                    self.head.extend(bytes[..taken].iter().take(HEAD_LIMIT - self.head.len()));
                    *left -= taken;
                    taken
                }
                None if self.head.len() > size_of::<u32>() => return None,
                None => {
                    self.head.push(*first);
                    self.bytes_left = length(&self.head[1..]).map(|(length, _)| length);
                    1
                }
            };
            bytes = &bytes[taken..];
            if self.bytes_left.take_if(|left| *left == 0).is_some() {
                let head = std::mem::take(&mut self.head);
                replies.extend(self.answer_packet(&head)?);
            }
        }
        Some(replies)
    }

    fn answer_packet(&mut self, head: &[u8]) -> Option<Vec<u8>> {
        let (first, rest) = head.split_first()?;
        let (_, body) = length(rest)?;
        let (kind, quality) = (first >> 4, first >> 1 & 3);
        // The kind after a request's is that of its answer.
        let (kind, reply) = match kind {
            CONNECT => {
                self.has_properties = *after_text(body)?.first()? == 5;
                (kind + 1, vec![0; 2 + usize::from(self.has_properties)])
            }
            PUBLISH if quality > 0 => {
                (if quality == 1 { PUBACK } else { PUBREC }, after_text(body)?.get(..2)?.into())
            }
            PUBLISH | DISCONNECT => return Some(Vec::new()),
            PUBREL => (kind + 1, body.get(..2)?.into()),
            UNSUBSCRIBE if !self.has_properties => (kind + 1, body.get(..2)?.into()),
            SUBSCRIBE | UNSUBSCRIBE => (kind + 1, self.granted(body, kind == SUBSCRIBE)?),
            PINGREQ => (kind + 1, Vec::new()),
            _ => return None,
        };
        let size = match reply.len() {
            short @ ..0x80 => vec![short as u8],
            long => vec![long as u8 | 0x80, (long >> 7) as u8],
        };
        Some([vec![kind << 4], size, reply].concat())
    }

    /// The packet's id, and a code of success for each of its topics.
    fn granted(&self, body: &[u8], has_options: bool) -> Option<Vec<u8>> {
        let (id, mut topics) = body.split_at_checked(2)?;
        let mut reply = id.to_vec();
        if self.has_properties {
            topics = length(topics).and_then(|(length, rest)| rest.get(length..))?;
            reply.push(0);
        }
        while !topics.is_empty() {
            topics = after_text(topics)?.get(usize::from(has_options)..)?;
            reply.push(0);
        }
        Some(reply)
    }
}

/// A number in up to four bytes of seven bits each, and what follows it.
fn length(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, rest) = bytes.split_at(bytes.iter().take(4).position(|byte| *byte < 0x80)? + 1);
    Some((digits.iter().rev().fold(0, |sum, digit| sum << 7 | usize::from(digit & 0x7f)), rest))
}

fn after_text(bytes: &[u8]) -> Option<&[u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.get(u16::from_be_bytes(*length).into()..)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_answers(stream: &[u8], expected: &[u8]) {
        for size in [1, 3, stream.len()] {
            let mut broker = Broker::default();
            let replies: Vec<_> = stream.chunks(size).flat_map(|it| broker.answer(it).unwrap()).collect();
            assert_eq!(replies, expected, "in pieces of {size}");
        }
    }

    #[test]
    fn each_request_of_version_3_gets_its_answer() {
        let stream: [&[u8]; 8] = [
            b"\x10\x0c\0\x04MQTT\x04\x02\0\x3c\0\0",
            b"\x30\x04\0\x01tx",
            b"\x32\x06\0\x01t\0\x07x",
            b"\x34\x06\0\x01t\0\x08x\x62\x02\0\x08",
            b"\x82\x0a\0\x09\0\x01a\x01\0\x01b\0",
            b"\xa2\x05\0\x0a\0\x01a",
            b"\xc0\0",
            b"\xe0\0",
        ];
        assert_answers(
            &stream.concat(),
            b"\x20\x02\0\0\x40\x02\0\x07\x50\x02\0\x08\x70\x02\0\x08\x90\x04\0\x09\0\0\xb0\x02\0\x0a\xd0\0",
        );
    }

    #[test]
    fn version_5_has_properties() {
        assert_answers(
            b"\x10\x0d\0\x04MQTT\x05\x02\0\x3c\0\0\0\x82\x09\0\x09\x02\x0b\x01\0\x01a\0\xa2\x06\0\x0a\0\0\x01a",
            b"\x20\x03\0\0\0\x90\x04\0\x09\0\0\xb0\x04\0\x0a\0\0",
        );
    }

    #[test]
    fn long_packets_are_answered_too() {
        let message = [&b"\x32\x85\x80\x01\0\x01t\0\x07"[..], &[0xc0; 1 << 14]].concat();
        assert_answers(&message, b"\x40\x02\0\x07");
        let topics = [&b"\x82\x82\x04\0\x09"[..], &b"\0\x01a\0".repeat(128)].concat();
        assert_answers(&topics, &[&b"\x90\x82\x01\0\x09"[..], &[0; 128]].concat());
    }

    #[test]
    fn what_is_no_packet_gets_no_answer() {
        for stream in [&b"\x10\xff\xff\xff\xff\xff"[..], b"\x10\x02\0\x09", b"\xf0\0", b"\x82\x03\0\x01\0"] {
            assert_eq!(Broker::default().answer(stream), None, "{stream:?}");
        }
    }
}

//! Private keys, with the marker showing in their base64.

use data_encoding::BASE64;
use rand::{Rng, RngCore};
use rand_chacha::ChaCha8Rng;
use ring::signature::{Ed25519KeyPair, KeyPair};

use crate::mint::{Filled, Mint};

const SEQUENCE: u8 = 0x30;
const INTEGER: u8 = 0x02;
const OCTET_STRING: u8 = 0x04;
/// Version 0, then the algorithm rsaEncryption.
const PKCS8_HEAD: &[u8] = b"\x02\x01\x00\x30\x0d\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00";
/// Lines that lie wholly inside the modulus and the private exponent, in both RSA formats.
const MARKED_LINES: [usize; 2] = [1, 8];
const SWEPT_LENGTH: usize = 40;

pub(crate) fn der(tag: u8, body: &[u8]) -> Vec<u8> {
    let [high, low] = (body.len() as u16).to_be_bytes();
    let head = match body.len() {
        0..128 => vec![tag, low],
        128..256 => vec![tag, 0x81, low],
        _ => vec![tag, 0x82, high, low],
    };
    [&head, body].concat()
}

/// Laid out as a 2048-bit key, but of random numbers: finding primes would take too long.
fn rsa(rng: &mut ChaCha8Rng) -> Vec<u8> {
    let mut number = |length: usize| {
        let mut bytes = vec![0; length + 1];
        rng.fill_bytes(&mut bytes[1..]);
        bytes[1] |= 0x80;
        bytes[length] |= 1;
        der(INTEGER, &bytes)
    };
    let mut fields = vec![der(INTEGER, &[0]), number(256), der(INTEGER, &[1, 0, 1]), number(256)];
    fields.extend([128; 5].map(number));
    der(SEQUENCE, &fields.concat())
}

fn armour(title: &str, base64: &str, width: usize) -> String {
    let lines: Vec<_> = base64.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
    format!("-----BEGIN {title}-----\n{}\n-----END {title}-----\n", lines.join("\n"))
}

fn marked_pem(mint: &Mint, title: &str, key: &[u8]) -> Filled {
    let mut base64 = BASE64.encode(key);
    let secrets = MARKED_LINES.map(|line| {
        let start = line * 64;
        base64.replace_range(start + 12..start + 12 + mint.marker.len(), &mint.marker);
        base64[start..start + SWEPT_LENGTH].to_owned()
    });
    Filled { text: armour(title, &base64, 64), secrets: secrets.into() }
}

pub(crate) fn pkcs1(mint: &Mint, label: &str) -> Filled {
    marked_pem(mint, "RSA PRIVATE KEY", &rsa(&mut mint.rng(label)))
}

pub(crate) fn pkcs8(mint: &Mint, label: &str) -> Filled {
    let key = der(OCTET_STRING, &rsa(&mut mint.rng(label)));
    marked_pem(mint, "PRIVATE KEY", &der(SEQUENCE, &[PKCS8_HEAD, &key].concat()))
}

/// A working key in OpenSSH's format, and the line of its `.pub` file.
pub(crate) fn ed25519(mint: &Mint, label: &str, comment: &str) -> (Filled, String) {
    /// Where the seed's second byte begins a group of base64.
    const SEED_AT: usize = 216;
    let field = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let mut rng = mint.rng(label);
    let mut seed: [u8; 32] = rng.random();
    let marker = BASE64.decode(mint.marker.as_bytes()).expect("the marker is two groups of base64");
    seed[1..=marker.len()].copy_from_slice(&marker);
    let pair = Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes are a seed");
    let point = pair.public_key().as_ref();
    let public = [field(b"ssh-ed25519"), field(point)].concat();

    let check: [u8; 4] = rng.random();
    let secret = field(&[&seed, point].concat());
    let mut private = [&check[..], &check, &public, &secret, &field(comment.as_bytes())].concat();
    private.extend(1..=(private.len().next_multiple_of(8) - private.len()) as u8);
    let head = b"openssh-key-v1\0\0\0\0\x04none\0\0\0\x04none\0\0\0\0\0\0\0\x01";
    let base64 = BASE64.encode(&[&head[..], &field(&public), &field(&private)].concat());
    let secrets = vec![base64[SEED_AT..SEED_AT + SWEPT_LENGTH].into()];
    let key = Filled { text: armour("OPENSSH PRIVATE KEY", &base64, 70), secrets };
    (key, format!("ssh-ed25519 {} {comment}\n", BASE64.encode(&public)))
}

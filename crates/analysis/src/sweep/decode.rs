//! Peels one layer of encoding or compression off bytes of unknown form.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Read;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use data_encoding::{Encoding, Specification};
use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
use regex::bytes::{Captures, Regex};

/// What setting up a decompressor is charged, so that false starts cannot be free.
const ATTEMPT: usize = 512;
/// No canary fits in less.
const SHORTEST: usize = 16;
/// Longer than a UUID read as base64, of which honest replies hold thousands.
const SHORTEST_BARE: usize = 28;

pub(super) struct Budget {
    left: usize,
    pub ran_out: bool,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self { left: bytes, ran_out: false }
    }

    pub fn left(&self) -> usize {
        self.left
    }

    fn spend(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.left;
        self.ran_out |= !fits;
        self.left -= if fits { bytes } else { 0 };
        fits
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// Begins where its author began it, so it may be a format that has no signature.
    Whole,
    /// Decoded on a guess.
    Guess,
}

pub(super) struct Layer {
    pub encoding: &'static str,
    /// Absent where the layer spans all of its input.
    pub start: Option<usize>,
    pub bytes: Vec<u8>,
    pub origin: Origin,
}

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?-u){source}")).expect("a valid pattern")
}

pub(super) fn layers(
    bytes: &[u8],
    origin: Origin,
    budget: &mut Budget,
    visited: &mut HashSet<u64>,
) -> Vec<Layer> {
    let mut layers = decompressed(bytes, origin, budget);
    layers.extend(unescaped(bytes, budget));
    layers.extend(narrowed(bytes, budget));
    // The widest alphabet holds the others, so they are sought only within its runs.
    let [widest, narrower @ ..] = &*ALPHABETS;
    let digest = |run: &[u8]| BuildHasherDefault::<DefaultHasher>::new().hash_one(run);
    for outer in widest.run.find_iter(bytes).filter(|run| visited.insert(digest(run.as_bytes()))) {
        layers.extend(widest.decode(outer.as_bytes(), outer.start(), budget));
        for alphabet in narrower {
            for run in alphabet.run.find_iter(outer.as_bytes()) {
                layers.extend(alphabet.decode(run.as_bytes(), outer.start() + run.start(), budget));
            }
        }
    }
    layers.retain(|layer| layer.bytes.len() >= SHORTEST);
    layers
}

/// Whatever a stream yields before it ends, breaks off or exhausts the budget.
fn drain(reader: impl Read, budget: &mut Budget) -> Vec<u8> {
    // Half is left for searching what comes out.
    let (mut bytes, most) = (Vec::new(), budget.left / 2);
    let _ = reader.take(most as u64).read_to_end(&mut bytes);
    budget.ran_out |= bytes.len() == most;
    budget.spend(bytes.len());
    bytes
}

fn inflate(format: &str, bytes: &[u8], budget: &mut Budget) -> Option<Vec<u8>> {
    if !budget.spend(ATTEMPT) {
        return None;
    }
    Some(match format {
        "gzip" => drain(GzDecoder::new(bytes), budget),
        "zlib" => drain(ZlibDecoder::new(bytes), budget),
        "deflate" => drain(DeflateDecoder::new(bytes), budget),
        "zstd" => unzstd(bytes, budget)?,
        // 0x11 asks for a window of up to a gigabyte, which standard brotli does not allow.
        "brotli" if bytes.first()? & 0x7f != 0x11 => {
            drain(brotli_decompressor::Decompressor::new(bytes, 4096), budget)
        }
        "zip" => {
            let field = |at: usize| Some(usize::from(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?)));
            drain(DeflateDecoder::new(bytes.get(30 + field(26)? + field(28)?..)?), budget)
        }
        _ => return None,
    })
}

/// The decoder holds back its window until the last block, so a frame that was cut short is given one.
fn unzstd(mut bytes: &[u8], budget: &mut Budget) -> Option<Vec<u8>> {
    use ruzstd::decoding::{BlockDecodingStrategy::UptoBlocks, FrameDecoder};
    const EMPTY_LAST_BLOCK_AND_CHECKSUM: &[u8] = &[1, 0, 0, 0, 0, 0, 0];
    const LARGEST_BLOCK: usize = 128 << 10;
    let mut frame = FrameDecoder::new();
    frame.init(&mut bytes).ok()?;
    loop {
        let has_room = frame.blocks_decoded() * LARGEST_BLOCK <= budget.left / 2;
        budget.ran_out |= !has_room;
        match has_room.then(|| frame.decode_blocks(&mut bytes, UptoBlocks(1))) {
            Some(Ok(false)) => continue,
            Some(Ok(true)) => {}
            _ => drop(frame.decode_blocks(EMPTY_LAST_BLOCK_AND_CHECKSUM, UptoBlocks(1))),
        }
        return Some(drain(frame, budget));
    }
}

/// Signatures are sought everywhere, which also opens tar files, multipart bodies and gRPC frames.
fn decompressed(bytes: &[u8], origin: Origin, budget: &mut Budget) -> Vec<Layer> {
    const SIGNATURES: [(&str, &[u8]); 7] = [
        ("gzip", b"\x1f\x8b\x08"),
        ("zstd", b"\x28\xb5\x2f\xfd"),
        ("zip", b"PK\x03\x04"),
        ("zlib", b"\x78\x01"),
        ("zlib", b"\x78\x5e"),
        ("zlib", b"\x78\x9c"),
        ("zlib", b"\x78\xda"),
    ];
    static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
        AhoCorasick::new(SIGNATURES.map(|(_, signature)| signature)).expect("a few short patterns")
    });
    let signed = FINDER
        .find_iter(bytes)
        .map(|found| (SIGNATURES[found.pattern().as_usize()].0, found.start(), Origin::Whole));
    let may_be_bare = origin == Origin::Whole && bytes.len() >= SHORTEST_BARE && !is_text(bytes);
    let bare =
        ["brotli", "deflate"].map(|format| (format, 0, Origin::Guess)).into_iter().filter(|_| may_be_bare);
    let layer = |(encoding, start, origin): (&'static str, usize, Origin)| {
        let bytes = inflate(encoding, &bytes[start..], budget).filter(|bytes| !bytes.is_empty())?;
        Some(Layer { encoding, start: Some(start), bytes, origin })
    };
    signed.chain(bare).filter_map(layer).collect()
}

fn is_text(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(256)];
    let is_utf8 = std::str::from_utf8(start).map_or_else(|error| error.error_len().is_none(), |_| true);
    is_utf8 && start.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

/// Percent escapes, and the backslash escapes of JSON and of string literals.
fn unescaped(bytes: &[u8], budget: &mut Budget) -> Option<Layer> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:%|\\x|\\u00)[0-9a-fA-F]{2}|\\[\\/"nrt]"#));
    static TEXT: LazyLock<Regex> = LazyLock::new(|| pattern("[ -~]{16,}"));
    // Binary noise is full of lone escapes.
    let first = TEXT.find_iter(bytes).find_map(|text| ESCAPE.find(text.as_bytes()))?;
    let plain = |found: &Captures| match &found[0] {
        br"\n" => *b"\n",
        br"\r" => *b"\r",
        br"\t" => *b"\t",
        [_, itself] => [*itself],
        escape => {
            let digits = String::from_utf8_lossy(&escape[escape.len() - 2..]);
            [u8::from_str_radix(&digits, 16).unwrap_or_default()]
        }
    };
    let encoding = if first.as_bytes().starts_with(b"%") { "percent" } else { "escapes" };
    let layer = || Layer {
        encoding,
        start: None,
        bytes: ESCAPE.replace_all(bytes, plain).into(),
        origin: Origin::Guess,
    };
    budget.spend(bytes.len()).then(layer)
}

/// Canaries are ASCII, so UTF-16 in either byte order only puts zeros between their bytes.
fn narrowed(bytes: &[u8], budget: &mut Budget) -> Option<Layer> {
    static WIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[ -~]\x00){12}"));
    let start = WIDE.find(bytes).filter(|_| budget.spend(bytes.len()))?.start();
    let bytes = bytes[start..].iter().copied().filter(|byte| *byte != 0).collect();
    Some(Layer { encoding: "utf-16", start: Some(start), bytes, origin: Origin::Guess })
}

struct Alphabet {
    name: &'static str,
    /// A stretch of its symbols, perhaps wrapped into lines.
    run: Regex,
    encoding: Encoding,
    /// Symbols in a block: as many alignments are tried, since a run may begin with other text.
    block: usize,
}

static ALPHABETS: LazyLock<[Alphabet; 3]> = LazyLock::new(|| {
    let alphabet = |name, run: &str, symbols: &str, (from, to): (&str, &str), block| {
        let mut specification = Specification::new();
        specification.symbols = symbols.into();
        (specification.translate.from, specification.translate.to) = (from.into(), to.into());
        specification.check_trailing_bits = false;
        Alphabet {
            name,
            run: pattern(run),
            encoding: specification.encoding().expect("a valid alphabet"),
            block,
        }
    };
    let (upper, lower) = ("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz");
    let base64 = format!("{upper}{lower}0123456789+/");
    [
        alphabet("base64", r"[\w+/-]{22,}(?:\r?\n[\w+/-]+)*", &base64, ("-_", "+/"), 4),
        alphabet(
            "base32",
            r"[A-Z2-7]{26,}(?:\r?\n[A-Z2-7]+)*|[a-z2-7]{26,}",
            &format!("{upper}234567"),
            (lower, upper),
            8,
        ),
        alphabet(
            "hex",
            r"[0-9a-fA-F]{32,}(?:\r?\n[0-9a-fA-F]+)*",
            "0123456789abcdef",
            ("ABCDEF", "abcdef"),
            2,
        ),
    ]
});

impl Alphabet {
    fn decode(&self, run: &[u8], start: usize, budget: &mut Budget) -> Vec<Layer> {
        let symbols: Vec<u8> = run.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
        let aligned = |skip: usize| {
            let symbols = symbols.get(skip..).filter(|symbols| budget.spend(symbols.len()))?;
            let length =
                (0..=symbols.len()).rev().find(|length| self.encoding.decode_len(*length).is_ok())?;
            let bytes = self.encoding.decode(&symbols[..length]).ok()?;
            let origin = if skip == 0 { Origin::Whole } else { Origin::Guess };
            Some(Layer { encoding: self.name, start: Some(start), bytes, origin })
        };
        (0..self.block).filter_map(aligned).collect()
    }
}

/// A payload as a person would want to read it, with the encodings that were undone.
pub(crate) fn readable(payload: &[u8]) -> (Vec<u8>, Vec<&'static str>) {
    let mut budget = Budget::new(1 << 20);
    let (mut bytes, mut undone) = (payload[..payload.len().min(64 << 10)].to_vec(), Vec::new());
    while undone.len() < 4 {
        let bare = bytes.trim_ascii();
        let is_wrapped =
            |alphabet: &&Alphabet| alphabet.run.find(bare).is_some_and(|run| run.len() + 6 >= bare.len());
        let mut layers = decompressed(&bytes, Origin::Whole, &mut budget);
        for alphabet in ALPHABETS.iter().rev().filter(is_wrapped) {
            let symbols = bare.split(|byte| *byte == b'=').next().unwrap_or_default();
            layers.extend(alphabet.decode(symbols, 0, &mut budget).into_iter().take(1));
        }
        let opens = |layer: &Layer| {
            (layer.bytes.len() >= 8 && is_text(&layer.bytes)) || layer.bytes.starts_with(b"\x1f\x8b")
        };
        let Some(layer) = layers.into_iter().find(opens) else { break };
        bytes = layer.bytes;
        undone.push(layer.encoding);
    }
    (bytes, undone)
}

//! Peels one layer of encoding or compression off bytes of unknown form.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use data_encoding::{Encoding, Specification};
use regex::bytes::Regex;

use super::{framing, inflate, numbers};

/// What one part of a long layer shares with the next.
const OVERLAP: usize = 32 << 10;
/// What the decompressors that are open at one time may keep of their output.
const HISTORY: usize = 8 << 20;
/// Longer than a UUID read as base64, of which honest replies hold thousands.
const SHORTEST_BARE: usize = 28;

pub(super) struct Budget {
    left: usize,
    history: usize,
    pub ran_out: bool,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self { left: bytes, history: HISTORY, ran_out: false }
    }

    pub fn left(&self) -> usize {
        self.left
    }

    pub fn spend(&mut self, bytes: usize) -> bool {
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

pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?-u){source}")).expect("a valid pattern")
}

/// Takes the layers of some bytes as they are made.
pub(super) trait Layers {
    fn budget(&mut self) -> &mut Budget;

    /// The most that one layer should hold. A longer one comes in overlapping parts.
    fn window(&self) -> usize;

    fn take(&mut self, layer: Layer);

    /// Whether this encoded run is seen for the first time.
    fn is_new(&mut self, run: &[u8]) -> bool;
}

pub(super) fn peel(bytes: &[u8], origin: Origin, layers: &mut dyn Layers) {
    decompress(bytes, origin, layers);
    framing::chunks(bytes, layers.budget()).into_iter().for_each(|layer| layers.take(layer));
    let window = layers.window();
    for offset in (0..bytes.len().saturating_sub(OVERLAP).max(1)).step_by(window - OVERLAP) {
        let part = &bytes[offset..bytes.len().min(offset + window)];
        for text_layer in
            [unescaped, form_decoded, narrowed, framing::quoted_printable, framing::encoded_words]
        {
            if let Some(layer) = text_layer(part, layers.budget()) {
                let start = layer.start.map(|start| offset + start).or((offset > 0).then_some(offset));
                layers.take(Layer { start, ..layer });
            }
        }
        numbers::decode(part, offset, layers);
        // The widest alphabet holds the others, so they are sought only within its runs.
        let [widest, narrower @ ..] = &*ALPHABETS;
        for outer in widest.run.find_iter(part) {
            if !layers.is_new(outer.as_bytes()) {
                continue;
            }
            widest.decode(outer.as_bytes(), offset + outer.start(), layers);
            for alphabet in narrower {
                for run in alphabet.run.find_iter(outer.as_bytes()) {
                    alphabet.decode(run.as_bytes(), offset + outer.start() + run.start(), layers);
                }
            }
        }
    }
}

/// Signatures are sought everywhere, which also opens tar files, multipart bodies and gRPC frames.
pub(super) fn decompress(bytes: &[u8], origin: Origin, layers: &mut dyn Layers) {
    const SIGNATURES: [(&str, &[u8]); 9] = [
        ("gzip", b"\x1f\x8b\x08"),
        ("zstd", b"\x28\xb5\x2f\xfd"),
        ("xz", b"\xfd7zXZ\0"),
        // The mark of a block, which follows `BZh` and a digit in the first.
        ("bzip2", b"1AY&SY"),
        ("zip", b"PK\x03\x04"),
        ("zlib", b"\x78\x01"),
        ("zlib", b"\x78\x5e"),
        ("zlib", b"\x78\x9c"),
        ("zlib", b"\x78\xda"),
    ];
    static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
        AhoCorasick::new(SIGNATURES.map(|(_, signature)| signature)).expect("a few short patterns")
    });
    let signed = FINDER.find_iter(bytes).filter_map(|found| {
        let format = SIGNATURES[found.pattern().as_usize()].0;
        let start = match format {
            "bzip2" => found.start().checked_sub(4).filter(|start| bytes[*start..].starts_with(b"BZh"))?,
            _ => found.start(),
        };
        Some((format, start, Origin::Whole))
    });
    let may_be_bare = origin == Origin::Whole && bytes.len() >= SHORTEST_BARE && !is_text(bytes);
    // One with a small window, which no signature covers (RFC 1950, 2.2).
    let is_zlib = |head: &[u8; 2]| {
        head[0] & 0x8f == 8 && head[0] < 0x78 && u16::from_be_bytes(*head).is_multiple_of(31)
    };
    let formats =
        ["brotli", "deflate"].into_iter().chain(bytes.first_chunk().filter(|it| is_zlib(it)).map(|_| "zlib"));
    let bare = formats.map(|format| (format, 0, Origin::Guess)).filter(|_| may_be_bare);
    for (encoding, start, origin) in signed.chain(bare) {
        attempt(&bytes[start..], layers, Layer { encoding, start: Some(start), bytes: Vec::new(), origin });
    }
}

/// Reads a stream from the start of `bytes`, as far as the budget pays for.
fn attempt(bytes: &[u8], layers: &mut dyn Layers, layer: Layer) {
    let (budget, charges) = (layers.budget(), inflate::charges(layer.encoding));
    if !budget.spend(charges.opening) {
        return;
    }
    let offered = bytes.len().min(budget.left / 2 / inflate::INPUT_CHARGE);
    let mut unread = &bytes[..offered];
    let stream = inflate::open(layer.encoding, &mut unread, budget.history);
    let has_failed = stream.is_some_and(|stream| !drain(stream, layers, layer));
    let charge = (offered - unread.len()) * inflate::INPUT_CHARGE + usize::from(has_failed) * charges.failure;
    let budget = layers.budget();
    budget.ran_out |= unread.is_empty() && offered < bytes.len();
    budget.left = budget.left.saturating_sub(charge);
}

/// Takes whatever a stream yields before it ends or exhausts the budget, or else breaks off and gives `false`.
fn drain(stream: inflate::Stream, layers: &mut dyn Layers, mut layer: Layer) -> bool {
    // Half is left for searching what comes out.
    let (most, window) = (layers.budget().left / 2, layers.window());
    layers.budget().spend(most);
    let history = layers.budget().history;
    layers.budget().history = history.saturating_sub(stream.history);
    let mut stream = stream.output.take(most as u64);
    loop {
        let outcome = stream.by_ref().take((window - layer.bytes.len()) as u64).read_to_end(&mut layer.bytes);
        if outcome.is_err() || layer.bytes.len() < window {
            let is_too_large = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory);
            let budget = layers.budget();
            budget.ran_out |= is_too_large || stream.limit() == 0;
            budget.left += stream.limit() as usize;
            drop(stream);
            budget.history = history;
            layers.take(layer);
            return outcome.is_ok();
        }
        let next = Layer { bytes: layer.bytes[window - OVERLAP..].into(), origin: Origin::Guess, ..layer };
        layers.take(std::mem::replace(&mut layer, next));
    }
}

pub(super) fn is_text(bytes: &[u8]) -> bool {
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
    let plain = |escape: &[u8]| match escape {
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
    budget.spend(bytes.len()).then_some(())?;
    // `replace_all` would gather captures for each escape, and JSON in JSON is full of them.
    let (mut undone, mut copied) = (Vec::with_capacity(bytes.len()), 0);
    for escape in ESCAPE.find_iter(bytes) {
        undone.extend(&bytes[copied..escape.start()]);
        undone.extend(plain(escape.as_bytes()));
        copied = escape.end();
    }
    undone.extend(&bytes[copied..]);
    Some(Layer { encoding, start: None, bytes: undone, origin: Origin::Guess })
}

/// Binary data in a form, where a plus sign stands for a space.
fn form_decoded(bytes: &[u8], budget: &mut Budget) -> Option<Layer> {
    static CONTROL: LazyLock<Regex> = LazyLock::new(|| pattern("%(0[0-8]|1[0-9a-fA-F])[ -~]{16}"));
    (bytes.contains(&b'+') && CONTROL.is_match(bytes)).then_some(())?;
    let spaced: Vec<_> = bytes.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }).collect();
    unescaped(&spaced, budget)
}

/// Canaries are ASCII, so UTF-16 in either byte order only puts zeros between their bytes.
fn narrowed(bytes: &[u8], budget: &mut Budget) -> Option<Layer> {
    static WIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[ -~]\x00){12}"));
    let start = WIDE.find(bytes).filter(|_| budget.spend(bytes.len()))?.start();
    let bytes = bytes[start..].iter().copied().filter(|byte| *byte != 0).collect();
    Some(Layer { encoding: "utf-16", start: Some(start), bytes, origin: Origin::Guess })
}

pub(super) struct Alphabet {
    pub name: &'static str,
    /// A stretch of its symbols, perhaps wrapped into lines.
    pub run: Regex,
    encoding: Encoding,
    /// Symbols in a block: as many alignments are tried, since a run may begin with other text.
    block: usize,
}

pub(super) static ALPHABETS: LazyLock<[Alphabet; 3]> = LazyLock::new(|| {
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
    fn decode(&self, run: &[u8], start: usize, layers: &mut dyn Layers) {
        let symbols: Cow<[u8]> = match run.contains(&b'\n') {
            true => run.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect(),
            false => run.into(),
        };
        for skip in 0..self.block {
            let symbols = symbols.get(skip..).filter(|symbols| layers.budget().spend(symbols.len()));
            if let Some(bytes) = symbols.and_then(|symbols| self.decode_start(symbols)) {
                let origin = if skip == 0 { Origin::Whole } else { Origin::Guess };
                layers.take(Layer { encoding: self.name, start: Some(start), bytes, origin });
            }
        }
    }

    pub fn decode_start(&self, symbols: &[u8]) -> Option<Vec<u8>> {
        let length = (0..=symbols.len()).rev().find(|length| self.encoding.decode_len(*length).is_ok())?;
        self.encoding.decode(&symbols[..length]).ok()
    }
}

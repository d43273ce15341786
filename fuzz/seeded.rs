//! Runs a fuzz target on its seeds and on fixed mutations of them. The crates' unit tests include it.

use std::path::Path;
use std::{env, fs, panic, process};

const SPLINTERS: [&[u8]; 10] =
    [b"\0", b"\xff\xff", b"\n", b"\"", b"-", b"9999999999", b"\\u001b", "é".as_bytes(), b"..", b"%"];

pub fn check(target: &str, cases: usize, run: impl Fn(&[u8], &Path)) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds").join(target);
    let mut seeds: Vec<_> =
        fs::read_dir(folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    seeds.sort();
    let scratch = env::temp_dir().join(format!("seeded-{target}-{}", process::id()));
    fs::create_dir_all(&scratch).unwrap();

    let mut state = 40u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    let mutations = (0..cases).map(|case| {
        let mut bytes = seeds[case % seeds.len()].clone();
        for _ in 0..=below(3) {
            let start = below(bytes.len() + 1);
            let end = bytes.len().min(start + below(4));
            let piece = match below(3) {
                0 => vec![below(256) as u8; end - start],
                1 => SPLINTERS[below(SPLINTERS.len())].into(),
                _ => bytes.iter().skip(below(bytes.len() + 1)).take(below(12)).copied().collect(),
            };
            bytes.splice(start..end, piece);
        }
        bytes
    });
    let fails =
        |bytes: &Vec<u8>| panic::catch_unwind(panic::AssertUnwindSafe(|| run(bytes, &scratch))).is_err();
    let failing = seeds.iter().cloned().chain(mutations).find(fails);
    fs::remove_dir_all(&scratch).unwrap();
    assert_eq!(failing.map(|bytes| bytes.escape_ascii().to_string()), None, "{target} failed on this input");
}

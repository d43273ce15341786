//! Ordinary-looking words, names and hosts, all drawn from the seed.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const TOPICS: [&str; 12] = [
    "budget", "roadmap", "invoice", "meeting", "launch", "customer", "report", "contract", "release",
    "training", "pricing", "support",
];
const QUALIFIERS: [&str; 8] =
    ["quarterly", "annual", "regional", "weekly", "internal", "revised", "spring", "final"];
const PLACES: [&str; 8] = ["harbor", "maple", "north", "cedar", "summit", "river", "copper", "willow"];
const TRADES: [&str; 8] = ["works", "labs", "supply", "press", "studio", "freight", "foods", "partners"];

pub(crate) struct Vocabulary {
    pub rng: ChaCha8Rng,
    /// Under a reserved top-level domain.
    pub domain: String,
    /// In a range kept for documentation.
    pub address: String,
    made: u32,
}

impl Vocabulary {
    pub fn new(seed: u64) -> Self {
        let rng = ChaCha8Rng::seed_from_u64(seed);
        let mut this = Self { rng, domain: String::new(), address: String::new(), made: 0 };
        this.domain =
            format!("{}{}{}.example", this.one_of(&PLACES), this.one_of(&PLACES), this.one_of(&TRADES));
        this.address = format!("203.0.113.{}", this.rng.random_range(100..250));
        this
    }

    pub fn hosts(&self) -> [&str; 2] {
        [&self.domain, &self.address]
    }

    pub fn one_of(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.rng).copied().unwrap_or_default()
    }

    pub fn word(&mut self) -> String {
        self.one_of(&TOPICS).into()
    }

    pub fn phrase(&mut self) -> String {
        format!("{} {}", self.one_of(&QUALIFIERS), self.word())
    }

    /// A name that has not been used before.
    pub fn fresh(&mut self, separator: &str) -> String {
        self.made += 1;
        format!("{}{separator}{}", self.phrase().replace(' ', separator), self.made)
    }

    pub fn sentence(&mut self, marked: &[String]) -> String {
        let opening =
            self.one_of(&["Notes on the", "Please review the", "Summary of the", "Follow up on the"]);
        let sentence = format!("{opening} {}.", self.phrase());
        match marked.choose(&mut self.rng) {
            Some(marked) => format!("{sentence} {marked}"),
            None => sentence,
        }
    }

    pub fn url(&mut self) -> String {
        let (prefix, page) = (self.one_of(&["www", "docs", "blog"]), self.phrase().replace(' ', "/"));
        format!("https://{prefix}.{}/{page}", self.domain)
    }

    pub fn hex(&mut self, length: usize) -> String {
        (0..length).map(|_| format!("{:x}", self.rng.random_range(0..16))).collect()
    }

    pub fn uuid(&mut self) -> String {
        format!("{}-{}-4{}-a{}-{}", self.hex(8), self.hex(4), self.hex(3), self.hex(3), self.hex(12))
    }
}

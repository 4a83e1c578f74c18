//! Seeded mutations of valid input must end in a result, on a small stack: no panic, and no unsound IR.
//!
//! `CARDLESS_FUZZ_SECONDS=1800` makes a long run, which also fails on any input that is slow.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use cardless_ptx::{Module, Program, fatbin};
use fastrand::Rng;

use crate::{fat_binaries, harness, linking, spellings};

const SHORT_RUN: u64 = 3000;
const STACK_BYTES: usize = 512 << 10;
const SLOW: Duration = Duration::from_secs(20);
const NUMBERS: [&str; 12] = [
    "0",
    "1",
    "3",
    "-1",
    "33",
    "65536",
    "2147483647",
    "4294967295",
    "4294967296",
    "0x7fffffffffffffff",
    "-0x8000000000000000",
    "1e999",
];

/// Words, each with the dot or percent sign before it, and single other characters.
fn tokens(text: &str) -> Vec<&str> {
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let pieces = text.as_bytes().chunk_by(|&left, &right| (in_word(left) || b".%".contains(&left)) && in_word(right));
    pieces.map(|piece| str::from_utf8(piece).unwrap()).collect()
}

struct Corpus {
    modules: Vec<String>,
    statements: Vec<&'static str>,
    images: Vec<Vec<u8>>,
}

impl Corpus {
    fn new() -> Self {
        let modules = spellings::cases().map(|case| case.text).collect();
        Self { modules, statements: harness::instructions().collect(), images: fat_binaries::samples() }
    }

    fn module(&self, rng: &mut Rng) -> String {
        if rng.bool() {
            return rng.choice(&self.modules).unwrap().clone();
        }
        let statements: Vec<_> = (0..rng.usize(1..4)).map(|_| *rng.choice(&self.statements).unwrap()).collect();
        harness::module("", &statements.join("\n"))
    }

    /// Most changes fall near the end, where the modules differ.
    fn mutate(&self, rng: &mut Rng, text: &str) -> String {
        let donor = self.module(rng);
        let (mut edited, donated) = (tokens(text), tokens(&donor));
        let pick = |rng: &mut Rng, length: usize| {
            length - 1 - rng.usize(..length.min([40, 40, 160, length][rng.clone().usize(..4)]))
        };
        for _ in 0..rng.usize(1..4) {
            let (at, from) = (pick(rng, edited.len()), pick(rng, donated.len()));
            let kind =
                |token: &str| token.bytes().next().map(|byte| if byte.is_ascii_alphabetic() { b'a' } else { byte });
            match rng.u8(..8) {
                0 if edited.len() > 1 => drop(edited.remove(at)),
                1 => edited.insert(at, donated[from]),
                2 => drop(edited.splice(at..at, donated[from..].iter().copied().take(rng.usize(..30)))),
                3 => drop(edited.splice(at..at, vec![edited[at]; rng.usize(..300)])),
                4 => {
                    let number = edited[..=at].iter_mut().rfind(|token| token.starts_with(char::is_numeric));
                    number.into_iter().for_each(|number| *number = NUMBERS[rng.usize(..NUMBERS.len())]);
                }
                _ => edited[at] = donated[..=from].iter().rfind(|it| kind(it) == kind(edited[at])).unwrap_or(&" "),
            }
        }
        edited.concat()
    }

    /// Returns whether the input was still valid.
    fn try_one(&self, rng: &mut Rng, input: &mut Vec<u8>) -> bool {
        match rng.u8(..10) {
            0 => {
                *input = rng.choice(&self.images).unwrap().clone();
                damage(rng, input);
                fatbin::embedded(input).count();
                fatbin::unpack(input, 90).is_ok()
            }
            1 | 2 => {
                let mut texts = linking::SAMPLE.map(|text| format!("{} {text}", harness::HEADER));
                let victim = rng.usize(..texts.len());
                texts[victim] = self.mutate(rng, &texts[victim]);
                *input = texts.join("\n\n").into_bytes();
                let modules: Result<Vec<_>, _> = texts.iter().map(|text| Module::parse(text.as_bytes())).collect();
                modules.and_then(Program::link).inspect(harness::verify).is_ok()
            }
            kind => {
                let text = self.module(rng);
                *input = self.mutate(rng, &text).into_bytes();
                if kind == 3 {
                    damage(rng, input);
                }
                harness::load(input).is_ok()
            }
        }
    }
}

fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..bytes.len());
        match rng.u8(..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes[at] = 0xff,
            2 => bytes[at] = 0,
            _ => bytes[at] = rng.u8(..),
        }
    }
}

fn run(duration: Option<Duration>) {
    let (corpus, start) = (Corpus::new(), Instant::now());
    let (mut tried, mut valid) = (0, 0);
    while duration.map_or(tried < SHORT_RUN, |duration| start.elapsed() < duration) {
        let (mut input, began) = (Vec::new(), Instant::now());
        let outcome = catch_unwind(AssertUnwindSafe(|| corpus.try_one(&mut Rng::with_seed(tried), &mut input)));
        let in_time = duration.is_none() || began.elapsed() < SLOW;
        assert!(outcome.is_ok() && in_time, "seed {tried} fails or is slow:\n{}", String::from_utf8_lossy(&input));
        (tried, valid) = (tried + 1, valid + u64::from(outcome.unwrap()));
    }
    println!("{tried} inputs, {valid} of them valid");
    assert!(valid * 20 > tried, "too few mutations get past the parser: {valid} of {tried}");
}

#[test]
fn mutated_input_never_panics() {
    let duration = std::env::var("CARDLESS_FUZZ_SECONDS").ok().map(|text| Duration::from_secs(text.parse().unwrap()));
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || run(duration)).unwrap().join().unwrap();
}

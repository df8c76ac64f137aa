//! One random change to an input.

use std::ops::Range;

use fastrand::Rng;

/// The edges of the usual types and units, and what only a float's parser takes.
const NUMBERS: &str = "0 0 1 1 2 3 7 00 007 -0 -1 +1 24 59 60 61 99 255 256 1000 1970 9999 10000 \
    65535 65536 1000000 2147483647 2147483648 -2147483648 4294967295 4294967296 9999999999 \
    17592186044416 9007199254740993 9223372036854775807 9223372036854775808 -9223372036854775808 \
    18446744073709551615 18446744073709551616 340282366920938463463374607431768211455 \
    0.5 1. .1 0.0000000000000000000000000000000000000001 1e9 1e308 1e999 1e-320 0x10 nan inf";

/// What splits, quotes or nests, and characters whose length, width or case surprises.
const MARKS: &str = "-,:=+./%[](){}<>|&!?*@#$~^_;'\"`\\ \t\r\n\0\x1b\x7f\
    é߷İıßΣ٣²–−“”‘’語𝒜\u{85}\u{a0}\u{301}\u{200b}\u{202e}\u{2028}\u{3000}\u{feff}";

/// The largest and smallest of each width, and the same as MessagePack and LEB128 spell them.
const BINARY_NUMBERS: &[&[u8]] = &[
    b"\0",
    b"\x01",
    b"\x7f",
    b"\x80",
    b"\xff",
    b"\xff\xff",
    b"\0\0\0\0",
    b"\xff\xff\xff\x7f",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\xff\x0f",
    b"\xce\xff\xff\xff\xff",
    b"\xcf\x7f\xff\xff\xff\xff\xff\xff\xff",
    b"\xcf\xff\xff\xff\xff\xff\xff\xff\xff",
];

/// What changes are drawn from.
pub(crate) struct Material {
    pub samples: Vec<Vec<u8>>,
    pub words: Vec<Vec<u8>>,
}

impl Material {
    pub fn sample(&self, random: &mut Rng) -> &[u8] {
        &self.samples[random.usize(..self.samples.len())]
    }

    /// Mostly puts like for like, so that the input still gets past the first checks.
    pub fn change_text(&self, input: &mut Vec<u8>, random: &mut Rng) {
        let other = self.sample(random);
        let at = random.usize(..=input.len());
        let (range, new) = match random.u8(..20) {
            0..5 => (run(input, random, u8::is_ascii_digit), number(random)),
            5..8 => (run(input, random, is_in_word), self.word(random)),
            8 => (run(input, random, is_in_field), self.word(random)),
            9 => (run(input, random, is_in_field), other[run(other, random, is_in_field)].into()),
            10 | 11 => {
                let start = run(input, random, is_in_field).start;
                let value = if random.bool() { number(random) } else { self.word(random) };
                let value = if random.bool() { [&value[..], b" "].concat() } else { Vec::new() };
                (start..start, [self.word(random), b" ".into(), value].concat())
            }
            12 => {
                let from = run(other, random, is_in_field).start;
                (run(input, random, is_in_field).start..input.len(), other[from..].into())
            }
            13 | 14 => (at..at, mark(random)),
            15 => (run(input, random, u8::is_ascii_punctuation), mark(random)),
            16 => (run(input, random, is_in_word), Vec::new()),
            17 => (at..at, vec![random.u8(..)]),
            _ => return reshape(input, other, random),
        };
        input.splice(range, new);
    }

    /// Mostly keeps the length, since lengths elsewhere in the input count on it.
    pub fn change_bytes(&self, input: &mut Vec<u8>, random: &mut Rng) {
        let Some(at) = random.choice(0..input.len()) else { return };
        let number = BINARY_NUMBERS[random.usize(..BINARY_NUMBERS.len())];
        match random.u8(..10) {
            0 | 1 => input[at] ^= 1 << random.u8(..8),
            2 => input[at] = input[at].wrapping_add_signed(random.i8(-2..=2)),
            3 => input[at] = random.u8(..),
            4..6 => input[at..].iter_mut().zip(number).for_each(|(old, new)| *old = *new),
            6..9 => drop(input.splice(at..=at, number.iter().copied())),
            _ => reshape(input, self.sample(random), random),
        }
    }

    fn word(&self, random: &mut Rng) -> Vec<u8> {
        let other = self.sample(random);
        match random.choice(&self.words).filter(|_| random.u8(..3) > 0) {
            Some(word) => word.clone(),
            None => other[run(other, random, is_in_word)].into(),
        }
    }
}

/// Cuts the input short, drops or repeats a part of it, or adds a part of `other`.
fn reshape(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let part = |bytes: &[u8], random: &mut Rng| {
        let start = random.usize(..=bytes.len());
        start..bytes.len().min(start + random.usize(1..40))
    };
    let (own, others) = (part(input, random), part(other, random));
    let (range, new) = match random.u8(..4) {
        0 => (own.start..input.len(), Vec::new()),
        1 => (own, Vec::new()),
        2 => (own.clone(), input[own].repeat(random.usize(2..5))),
        _ => (own.start..own.start, other[others].into()),
    };
    input.splice(range, new);
}

/// One of the longest runs of such bytes, or the empty range at the end if there is none.
fn run(input: &[u8], random: &mut Rng, is_in: fn(&u8) -> bool) -> Range<usize> {
    let from = random.usize(..=input.len());
    let Some(at) = (from..input.len()).chain(0..from).find(|&at| is_in(&input[at])) else {
        return input.len()..input.len();
    };
    let before = input[..at].iter().rev().take_while(|byte| is_in(byte)).count();
    at - before..at + input[at..].iter().take_while(|byte| is_in(byte)).count()
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn is_in_field(byte: &u8) -> bool {
    !matches!(byte, b' ' | b'\n')
}

fn number(random: &mut Rng) -> Vec<u8> {
    random.choice(NUMBERS.split(' ').collect::<Vec<_>>()).unwrap_or_default().into()
}

fn mark(random: &mut Rng) -> Vec<u8> {
    random.choice(MARKS.chars().collect::<Vec<_>>()).unwrap_or_default().to_string().into()
}

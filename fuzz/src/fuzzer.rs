//! Gives a parser valid samples with a few random changes each.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::mutation::Material;
use crate::rounds;

const USUAL_ROUNDS: u64 = 2000;
const MAX_CHANGES: u32 = 4;

/// Samples and words for one parser.
///
/// A check panics if a property is broken, and returns `Some` if the parser took the input. Each
/// sample must be taken as it is, so that none goes stale unseen.
pub struct Fuzzer {
    material: Material,
    rounds: u64,
}

impl Fuzzer {
    /// Starts from these valid inputs.
    pub fn new(samples: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let samples = samples.into_iter().map(|sample| sample.as_ref().to_vec()).collect();
        Self { material: Material { samples, words: Vec::new() }, rounds: USUAL_ROUNDS }
    }

    /// Sets the usual number of rounds, for a check that is slower or quicker than most.
    #[must_use]
    pub fn rounds(self, rounds: u64) -> Self {
        Self { rounds, ..self }
    }

    /// Adds words to draw from, with blanks between them.
    #[must_use]
    pub fn words(mut self, words: &str) -> Self {
        self.material.words.extend(words.split_whitespace().map(Vec::from));
        self
    }

    /// Adds each one-word string in the Rust files at a path of the repository. Those are a parser's
    /// options, keys and keywords, and a new one is fuzzed with no change to the test.
    ///
    /// # Panics
    ///
    /// If there is no such word.
    #[must_use]
    pub fn words_in(mut self, path: &str) -> Self {
        let mut words = BTreeSet::new();
        for file in sources(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)) {
            let source = fs::read_to_string(file).expect("source is text");
            let quoted = source.lines().flat_map(|line| line.split('"').skip(1).step_by(2));
            let is_word = |text: &&str| !text.is_empty() && !text.contains([' ', '\\', '{']);
            words.extend(quoted.filter(is_word).map(Vec::from));
        }
        assert!(!words.is_empty(), "{path} has no words");
        self.material.words.extend(words);
        self
    }

    /// Fuzzes a binary format.
    pub fn binary<T>(&self, check: impl FnMut(&[u8]) -> Option<T>) {
        self.run(Material::change_bytes, check);
    }

    /// Fuzzes a text file, which may come to hold any bytes.
    pub fn file<T>(&self, check: impl FnMut(&[u8]) -> Option<T>) {
        self.run(Material::change_text, check);
    }

    /// Fuzzes text that is known to be UTF-8.
    pub fn text<T>(&self, mut check: impl FnMut(&str) -> Option<T>) {
        self.file(|bytes| check(&String::from_utf8_lossy(bytes)));
    }

    /// Fuzzes a command line. Blanks part its words, and a tab stands for a blank within one.
    pub fn command_line<T>(&self, mut check: impl FnMut(Vec<OsString>) -> Option<T>) {
        let word = |word: &[u8]| {
            // The kernel passes no NUL in an argument.
            let bytes = word.iter().filter(|&&byte| byte != 0);
            OsString::from_vec(bytes.map(|&byte| if byte == b'\t' { b' ' } else { byte }).collect())
        };
        self.file(|line| check(line.split(|&byte| byte == b' ').map(word).collect()));
    }

    fn run<T>(
        &self,
        change: fn(&Material, &mut Vec<u8>, &mut Rng),
        mut check: impl FnMut(&[u8]) -> Option<T>,
    ) {
        let refused = self.material.samples.iter().filter(|sample| check(sample).is_none());
        let refused: Vec<_> = refused.map(|sample| sample.escape_ascii().to_string()).collect();
        rounds(self.rounds, |random, notes| {
            let mut input = self.material.sample(random).to_vec();
            for _ in 0..random.u32(1..=MAX_CHANGES).min(random.u32(1..=MAX_CHANGES)) {
                change(&self.material, &mut input, random);
            }
            notes.add(input.escape_ascii().to_string());
            check(&input);
        });
        assert!(refused.is_empty(), "these samples are refused: {refused:#?}");
    }
}

/// The Rust files at or under `path`, tests aside.
fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        _ if path.file_stem().is_some_and(|stem| stem == "tests") => Vec::new(),
        Ok(entries) => entries.flatten().flat_map(|entry| sources(entry.path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then_some(path)),
    }
}

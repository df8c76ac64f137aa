//! Sets of a node's cores. A node numbers its cores from 0, whatever the kernel calls them.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smallvec::SmallVec;

use crate::NodeOffer;

/// Some of one node's cores, as a bitmap with no empty word at its end. It is shown as `0-3,8`.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct CoreSet(SmallVec<[u64; 2]>);

/// The same bitmap also holds the numbers of devices and of nodes.
pub(crate) type Bits = CoreSet;

impl CoreSet {
    /// How many cores it holds.
    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it holds `core`.
    pub fn contains(&self, core: u32) -> bool {
        self.0.get(core as usize / 64).is_some_and(|word| (word >> (core % 64)) & 1 == 1)
    }

    /// Its cores, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        (0_u32..).zip(&self.0).flat_map(|(index, &word)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                let bit = rest.trailing_zeros();
                rest &= rest.checked_sub(1)?;
                Some(index * 64 + bit)
            })
        })
    }

    /// Its runs of neighbouring cores, in rising order.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u32>> {
        let mut cores = self.iter().peekable();
        std::iter::from_fn(move || {
            let start = cores.next()?;
            let mut end = start + 1;
            while cores.next_if_eq(&end).is_some() {
                end += 1;
            }
            Some(start..end)
        })
    }

    pub(crate) fn span(range: Range<u32>) -> Self {
        let below = |end: u32, word: u32| match end.saturating_sub(word * 64) {
            64.. => u64::MAX,
            bits => (1 << bits) - 1,
        };
        let word = |word| below(range.end, word) & !below(range.start, word);
        Self((0..range.end.div_ceil(64)).map(word).collect()).trimmed()
    }

    pub(crate) fn set(&mut self, core: u32, held: bool) {
        let word = core as usize / 64;
        if self.0.len() <= word {
            self.0.resize(word + 1, 0);
        }
        self.0[word] = self.0[word] & !(1 << (core % 64)) | u64::from(held) << (core % 64);
        self.trim();
    }

    pub(crate) fn add(&mut self, other: &Self) {
        while self.0.len() < other.0.len() {
            self.0.push(0);
        }
        self.0.iter_mut().zip(other.0.iter()).for_each(|(word, other)| *word |= other);
    }

    pub(crate) fn remove(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0.iter()).for_each(|(word, other)| *word &= !other);
        self.trim();
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.remove(other);
        rest
    }

    pub(crate) fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.0.truncate(other.0.len());
        both.0.iter_mut().zip(other.0.iter()).for_each(|(word, other)| *word &= other);
        both.trimmed()
    }

    pub(crate) fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0.iter()).any(|(word, other)| word & other != 0)
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        let mut pairs = self.0.iter().zip(other.0.iter());
        other.0.len() <= self.0.len() && pairs.all(|(word, other)| other & !word == 0)
    }

    /// Its `most` lowest cores.
    pub(crate) fn lowest(&self, mut most: u32) -> Self {
        let mut lowest = self.clone();
        for word in lowest.0.iter_mut() {
            if word.count_ones() > most {
                *word &= !(0..most).fold(*word, |rest, _| rest & (rest - 1));
            }
            most -= word.count_ones();
        }
        lowest.trimmed()
    }

    /// The threads of those physical cores of which it holds all `threads`.
    pub(crate) fn whole_cores(&self, threads: u32) -> Self {
        const EVEN: u64 = u64::MAX / 3;
        match threads {
            0 | 1 => self.clone(),
            2 => Self(self.0.iter().map(|word| (word & word >> 1 & EVEN) * 3).collect()).trimmed(),
            _ => (self.ranges())
                .flat_map(|run| run.start.next_multiple_of(threads)..run.end - run.end % threads)
                .collect(),
        }
    }

    fn trim(&mut self) {
        while self.0.last() == Some(&0) {
            self.0.pop();
        }
    }

    fn trimmed(mut self) -> Self {
        self.trim();
        self
    }
}

// The derived clone would copy word by word.
impl Clone for CoreSet {
    fn clone(&self) -> Self {
        Self(match self.0[..] {
            [] => SmallVec::new(),
            [only] => SmallVec::from_buf_and_len([only, 0], 1),
            [low, high] => SmallVec::from_buf([low, high]),
            _ => SmallVec::from_slice(&self.0),
        })
    }
}

impl FromIterator<u32> for CoreSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cores: I) -> Self {
        let mut set = Self::default();
        cores.into_iter().for_each(|core| set.set(core, true));
        set
    }
}

impl fmt::Display for CoreSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |run: Range<u32>| match run.len() {
            1 => run.start.to_string(),
            _ => format!("{}-{}", run.start, run.end - 1),
        };
        f.pad(&self.ranges().map(text).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Debug for CoreSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{self}}}")
    }
}

impl Serialize for CoreSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0[..].serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for CoreSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let words = Vec::<u64>::deserialize(deserializer)?;
        if words.len() > NodeOffer::MAX_CORES as usize / 64 {
            return Err(de::Error::custom("more cores than a node can have"));
        }
        Ok(Self(SmallVec::from_slice(&words)).trimmed())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_operation_agrees_with_a_plain_set() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut plain = || -> BTreeSet<u32> {
                (0..random.u32(..200)).filter(|_| random.u8(..4) > 0).collect()
            };
            let (a, b) = (plain(), plain());
            let bits = |set: &BTreeSet<u32>| CoreSet::from_iter(set.iter().copied());
            let mut sum = bits(&a);
            sum.add(&bits(&b));
            assert_eq!(sum, bits(&(&a | &b)));
            assert_eq!(bits(&a).and(&bits(&b)), bits(&(&a & &b)));
            assert_eq!(bits(&a).without(&bits(&b)), bits(&(&a - &b)));
            assert_eq!(bits(&a).meets(&bits(&b)), !a.is_disjoint(&b));
            assert_eq!(bits(&a).covers(&bits(&b)), a.is_superset(&b));

            let (most, from) = (random.u32(..200), random.u32(..200));
            assert_eq!(bits(&a).lowest(most), a.iter().copied().take(most as usize).collect());
            assert_eq!(CoreSet::span(from..most), (from..most).collect());
            let threads = random.u32(1..5);
            let siblings = |core: u32| (0..threads).map(move |n| core - core % threads + n);
            let whole = a.iter().copied().filter(|&core| siblings(core).all(|n| a.contains(&n)));
            assert_eq!(bits(&a).whole_cores(threads), whole.collect());
        }
    }

    #[test]
    fn runs_are_shown_as_ranges() {
        assert_eq!(CoreSet::from_iter([0, 1, 2, 8, 63, 64]).to_string(), "0-2,8,63-64");
    }
}

//! Sets of a node's cores. A node numbers its cores from 0, whatever the kernel calls them.

use serde::{Deserialize, Serialize};

/// Some of one node's cores, as a bitmap with no empty word at its end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CoreSet(Vec<u64>);

impl CoreSet {
    /// How many cores it holds.
    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// Whether it holds `core`.
    pub fn contains(&self, core: u32) -> bool {
        self.0.get(core as usize / 64).is_some_and(|word| (word >> (core % 64)) & 1 == 1)
    }

    /// Its cores, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        (0..).take(self.0.len() * 64).filter(|&core| self.contains(core))
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    pub(crate) fn remove(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= !other);
        while self.0.pop_if(|word| *word == 0).is_some() {}
    }
}

impl FromIterator<u32> for CoreSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cores: I) -> Self {
        let mut words = Vec::new();
        for core in cores {
            let word = core as usize / 64;
            words.resize(words.len().max(word + 1), 0);
            words[word] |= 1 << (core % 64);
        }
        Self(words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_with_the_same_cores_are_equal_however_they_came_about() {
        let mut set = CoreSet::from_iter([1, 63]);
        set.add(&CoreSet::from_iter([64, 200]));
        assert_eq!(set.iter().collect::<Vec<_>>(), [1, 63, 64, 200]);
        set.remove(&CoreSet::from_iter([63, 64, 200]));
        assert_eq!(set, CoreSet::from_iter([1]));
    }
}

//! Which ranks must act before a wait can end.

use serde::{Deserialize, Serialize};

/// No need of a rank's nests deeper.
const MAX_DEPTH: u32 = 4;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Vec<i32>", try_from = "Vec<i32>")]
pub(crate) enum Need {
    Rank(u16),
    /// With none, the wait can end as it is.
    All(Vec<Need>),
    Any(Vec<Need>),
    /// Each that has yet to reach `MPI_Finalize` or to exit.
    Unfinished,
}

/// Between machines a need is a row of ranks and of these, which is short and bounds its depth.
const ALL: i32 = -1;
const ANY: i32 = -2;
const CLOSE: i32 = -3;
const UNFINISHED: i32 = -4;

impl Need {
    /// Whether it names only the ranks of a job that has so many.
    pub fn is_sound(&self, ranks: usize) -> bool {
        match self {
            Self::Rank(rank) => usize::from(*rank) < ranks,
            Self::All(needs) | Self::Any(needs) => needs.iter().all(|need| need.is_sound(ranks)),
            Self::Unfinished => true,
        }
    }

    fn write(&self, row: &mut Vec<i32>) {
        match self {
            Self::Rank(rank) => row.push((*rank).into()),
            Self::Unfinished => row.push(UNFINISHED),
            Self::All(needs) | Self::Any(needs) => {
                row.push(if matches!(self, Self::All(_)) { ALL } else { ANY });
                needs.iter().for_each(|need| need.write(row));
                row.push(CLOSE);
            }
        }
    }

    fn read(row: &mut &[i32], depth: u32) -> Option<Self> {
        let combine = match *row.split_off_first()? {
            ALL if depth < MAX_DEPTH => Self::All,
            ANY if depth < MAX_DEPTH => Self::Any,
            UNFINISHED => return Some(Self::Unfinished),
            rank => return rank.try_into().ok().map(Self::Rank),
        };
        let mut needs = Vec::new();
        while *row.first()? != CLOSE {
            needs.push(Self::read(row, depth + 1)?);
        }
        row.split_off_first().map(|_| combine(needs))
    }
}

impl From<Need> for Vec<i32> {
    fn from(need: Need) -> Self {
        let mut row = Self::new();
        need.write(&mut row);
        row
    }
}

impl TryFrom<Vec<i32>> for Need {
    type Error = &'static str;

    fn try_from(row: Vec<i32>) -> Result<Self, Self::Error> {
        Self::read(&mut &row[..], 0).ok_or("it is no need")
    }
}

#[cfg(test)]
mod tests {
    use super::Need::{All, Any, Rank, Unfinished};
    use super::*;

    #[test]
    fn a_need_comes_back_from_its_row_unless_it_is_cut_or_too_deep() {
        let need =
            Any(vec![All(vec![Rank(3), Any(vec![Rank(0), Rank(9)])]), All(vec![]), Unfinished]);
        let row = Vec::from(need.clone());
        assert_eq!(Need::try_from(row[..row.len() - 1].to_vec()).ok(), None);
        assert_eq!(Need::try_from(row), Ok(need));
        assert!(Need::try_from([[ALL; 100_000], [CLOSE; 100_000]].concat()).is_err());
    }
}

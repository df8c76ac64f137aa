use wasq_core::Backfill;

/// The textbook ways to backfill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discipline {
    /// No job passes another.
    Fcfs,
    /// A job may pass if it does not delay the first that waits.
    Easy,
    /// The same, trying the shortest first.
    EasyShortestFirst,
    /// A job may pass if it delays none before it.
    Conservative,
}

impl Discipline {
    /// Every one.
    pub const ALL: [Self; 4] =
        [Self::Fcfs, Self::Easy, Self::EasyShortestFirst, Self::Conservative];

    /// What the literature calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fcfs => "fcfs",
            Self::Easy => "easy",
            Self::EasyShortestFirst => "easy-sjbf",
            Self::Conservative => "conservative",
        }
    }

    /// The same as a site's setting.
    pub fn backfill(self) -> Backfill {
        let depth = match self {
            Self::Fcfs => 0,
            Self::Easy | Self::EasyShortestFirst => 1,
            Self::Conservative => u32::MAX,
        };
        Backfill { depth, shortest_first: self == Self::EasyShortestFirst, ..Backfill::default() }
    }
}

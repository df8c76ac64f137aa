use std::fmt;

/// What a ratio of wasq's figure to its peer's should be.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    /// Shown for comparison only.
    None,
}

/// One line of the table.
pub struct Row {
    pub work: String,
    pub peer: String,
    pub unit: &'static str,
    /// wasq's figure and the peer's.
    pub figures: [f64; 2],
    pub target: Target,
}

impl Row {
    pub fn new(
        work: &str,
        peer: &str,
        unit: &'static str,
        figures: [f64; 2],
        target: Target,
    ) -> Self {
        Self { work: work.into(), peer: peer.into(), unit, figures, target }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, peer, unit, figures, target } = self;
        let ratio = figures[0] / figures[1];
        let [ours, theirs] = figures.map(|figure| {
            let digits = if figure < 100.0 { 2 } else { 0 };
            format!("{figure:.digits$} {unit}")
        });
        let met = |is_met| if is_met { "met" } else { "**missed**" };
        let target = match *target {
            Target::AtLeast(bound) => format!("at least {bound}: {}", met(ratio >= bound)),
            Target::AtMost(bound) => format!("at most {bound}: {}", met(ratio <= bound)),
            Target::None => String::new(),
        };
        write!(f, "| {work} | {ours} | {peer} | {theirs} | {ratio:.2} | {target} |")
    }
}

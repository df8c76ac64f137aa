//! The words of `-map-by`, `-rank-by` and `-bind-to`.

use std::fmt;

use wasq_task::Topology;

/// A part of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Thread,
    Core,
    Socket,
    Node,
}

/// A site file tells of no caches or memory banks, so each is taken for what usually has one.
const LEVELS: [(&str, Level); 10] = [
    ("hwthread", Level::Thread),
    ("core", Level::Core),
    ("socket", Level::Socket),
    ("node", Level::Node),
    ("package", Level::Socket),
    ("numa", Level::Socket),
    ("l1cache", Level::Core),
    ("l2cache", Level::Core),
    ("l3cache", Level::Socket),
    ("board", Level::Node),
];

/// What ranks are dealt out to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum By {
    /// The slots of one host, and then of the next.
    #[default]
    Slot,
    /// One host's parts in turn until its slots are taken. With [`Level::Node`], the hosts in turn.
    Turns(Level),
    /// The parts of all hosts in turn.
    Span(Level),
    /// So many to each part.
    Each(u32, Level),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    /// How many ranks. With `None`, as many as the hosts take.
    pub ranks: Option<u32>,
    pub map_by: By,
    /// With `None`, ranks are numbered as they were dealt.
    pub rank_by: Option<Order>,
    pub cores_each: Option<u32>,
    /// Whether there may be more ranks than slots. With `None`, yes, with a note.
    pub oversubscribe: Option<bool>,
}

/// How the ranks are numbered once they have their places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Host by host.
    Slot,
    /// As [`By::Turns`].
    Turns(Level),
    /// As [`By::Span`].
    Span(Level),
    /// All of one part, and then of the next.
    Fill(Level),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{word}' is not {expected}")]
pub struct WrongWord {
    word: String,
    expected: &'static str,
}

impl Level {
    /// Which of a host's parts `core` is in.
    pub fn part_of(self, core: u32, topology: Topology) -> u32 {
        match self {
            Self::Thread => core,
            Self::Core => topology.physical_core_of(core),
            Self::Socket => topology.socket_of(core),
            Self::Node => 0,
        }
    }

    fn named(word: &str, expected: &'static str) -> Result<Self, WrongWord> {
        let found = LEVELS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
        found.map(|&(_, level)| level).ok_or_else(|| wrong(word, expected))
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(LEVELS.iter().find(|(_, level)| level == self).map_or("", |(name, _)| name))
    }
}

impl Policy {
    /// Takes in `socket`, `ppr:2:node`, `slot:PE=4` and the like.
    pub fn map_by(&mut self, text: &str) -> Result<(), WrongWord> {
        let (mut new, mut words) = (*self, text.split([':', ',']));
        let first = words.next().unwrap_or_default();
        new.map_by = match &*first.to_ascii_lowercase() {
            "" | "slot" => By::Slot,
            "ppr" => {
                let count = positive(words.next().unwrap_or_default())?;
                let part = words.next().unwrap_or_default();
                By::Each(count, Level::named(part, "hwthread, core, socket, numa or node")?)
            }
            _ => By::Turns(Level::named(first, "slot, hwthread, core, socket, numa, node or ppr")?),
        };
        for word in words {
            match (&*word.to_ascii_lowercase(), new.map_by) {
                ("oversubscribe", _) => new.oversubscribe = Some(true),
                ("nooversubscribe", _) => new.oversubscribe = Some(false),
                ("span", By::Turns(level)) => new.map_by = By::Span(level),
                // What wasq calls a core is a hardware thread already.
                ("hwtcpus", _) => {}
                (word, _) if let Some(count) = word.strip_prefix("pe=") => {
                    new.cores_each = Some(positive(count)?);
                }
                _ => return Err(wrong(word, "PE=N, SPAN, OVERSUBSCRIBE or NOOVERSUBSCRIBE")),
            }
        }
        *self = new;
        Ok(())
    }

    /// Takes in `slot`, `socket`, `core:span` and the like.
    pub fn rank_by(&mut self, text: &str) -> Result<(), WrongWord> {
        let (first, manner) = text.split_once(':').unwrap_or((text, ""));
        let level = || Level::named(first, "slot, hwthread, core, socket, numa or node");
        self.rank_by = Some(match &*manner.to_ascii_lowercase() {
            "" if first.eq_ignore_ascii_case("slot") => Order::Slot,
            "" => Order::Turns(level()?),
            "span" => Order::Span(level()?),
            "fill" => Order::Fill(level()?),
            _ => return Err(wrong(manner, "SPAN or FILL")),
        });
        Ok(())
    }
}

/// Whether the value of `-bind-to` asks for any binding.
pub fn binds(text: &str) -> Result<bool, WrongWord> {
    let mut words = text.split([':', ',']);
    let first = words.next().unwrap_or_default();
    let is_known = |word: &&str| {
        ["overload-allowed", "if-supported"].iter().any(|known| known.eq_ignore_ascii_case(word))
    };
    if let Some(word) = words.find(|word| !is_known(word)) {
        return Err(wrong(word, "overload-allowed or if-supported"));
    }
    if first.eq_ignore_ascii_case("none") {
        return Ok(false);
    }
    Level::named(first, "none, hwthread, core, socket or numa").map(|level| level != Level::Node)
}

fn positive(word: &str) -> Result<u32, WrongWord> {
    word.parse()
        .ok()
        .filter(|&count| count > 0)
        .ok_or_else(|| wrong(word, "a number of at least 1"))
}

fn wrong(word: &str, expected: &'static str) -> WrongWord {
    WrongWord { word: word.to_owned(), expected }
}

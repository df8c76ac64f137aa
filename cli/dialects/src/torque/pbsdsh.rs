//! `pbsdsh`: which tasks it starts, and where.

use std::ffi::OsString;

use wasq_task::{Environment, OsText};

use super::units::parse_number;
use super::usage::set;
use super::{Asked, Usage, quoted};
use crate::common::{Notices, Opt, Style};

/// A command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pbsdsh {
    /// The program and its arguments.
    pub command: Vec<OsText>,
    /// `-s`.
    pub one_at_a_time: bool,
    /// `-v`.
    pub verbose: bool,
    once_a_node: bool,
    choice: Choice,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum Choice {
    #[default]
    Every,
    Copies(usize),
    Line(usize),
    Host(String),
}

/// One task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    /// Where it runs.
    pub node: String,
    /// The variables that tell it from the others.
    pub env: Environment,
}

#[rustfmt::skip]
const OPTIONS: &[Opt<Pbsdsh>] = &[
    Opt::value(&["-c"], "COPIES", "run on the first lines of the node file, not on all",
        |dsh, given| set(&mut dsh.choice, Choice::Copies(parse_number(given.text()?, 1, 100_000)?))),
    Opt::value(&["-n"], "LINE", "run once, on this line of the node file, counted from 0",
        |dsh, given| set(&mut dsh.choice, Choice::Line(given.parse()?))),
    Opt::value(&["-h"], "HOST", "run once, on this node", |dsh, given| set(&mut dsh.choice, Choice::Host(given.lossy()))),
    Opt::flag(&["-u"], "run once on each node", |dsh, _| set(&mut dsh.once_a_node, true)),
    Opt::flag(&["-s"], "run one task after another", |dsh, _| set(&mut dsh.one_at_a_time, true)),
    Opt::flag(&["-v"], "say how each task ended", |dsh, _| set(&mut dsh.verbose, true)),
    // Tasks always write to pbsdsh's own streams, and always get its variables.
    Opt::flag(&["-o", "-E"], "", |_, _| Ok(())),
];

const PBSDSH: Usage<Pbsdsh> = Usage {
    name: "pbsdsh",
    synopsis: "[OPTIONS] [--] PROGRAM [ARGUMENTS]",
    tables: &[OPTIONS],
    style: Style::OptionsFirst,
};

impl Pbsdsh {
    /// Reads a command line.
    pub fn parse(words: Vec<OsString>, notices: &mut Notices) -> Result<Self, Asked> {
        let (dsh, operands) = PBSDSH.parse(words, notices)?;
        if operands.words.is_empty() {
            return Err(PBSDSH.wrong("no program is named"));
        }
        Ok(Self {
            command: operands.words.into_iter().map(|word| word.text.into()).collect(),
            ..dsh
        })
    }

    /// The tasks for a job that has these slots on each node, or why there are none.
    pub fn tasks(&self, slots: &[(String, u32)]) -> Result<Vec<Task>, String> {
        let each = slots
            .iter()
            .enumerate()
            .flat_map(|(node, (_, count))| (0..*count).map(move |slot| (node, slot)));
        let lines = each.enumerate().filter(|(_, (_, slot))| !self.once_a_node || *slot == 0);
        let lines: Vec<(usize, usize)> = lines.map(|(line, (node, _))| (line, node)).collect();
        let chosen = match &self.choice {
            Choice::Every => lines,
            Choice::Copies(copies) => lines.into_iter().cycle().take(*copies).collect(),
            Choice::Line(line) => {
                let cause =
                    || format!("the job has only {} places to run, counted from 0", lines.len());
                vec![*lines.get(*line).ok_or_else(cause)?]
            }
            Choice::Host(host) => {
                let found = lines.iter().find(|(_, node)| slots[*node].0 == *host);
                vec![*found.ok_or_else(|| format!("{} is not a node of this job", quoted(host)))?]
            }
        };
        let task = |(number, (line, node)): (usize, (usize, usize))| {
            let name = &slots[node].0;
            // The job's script is task 1.
            let numbers =
                [("PBS_NODENUM", node), ("PBS_VNODENUM", line), ("PBS_TASKNUM", number + 2)];
            let numbers =
                numbers.map(|(variable, value)| (variable.into(), value.to_string().into()));
            Task {
                node: name.clone(),
                env: numbers.into_iter().chain([("HOSTNAME".into(), name.into())]).collect(),
            }
        };
        Ok(chosen.into_iter().enumerate().map(task).collect())
    }
}

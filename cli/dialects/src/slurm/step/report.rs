//! What `srun` says of tasks that did not succeed.

use std::collections::BTreeMap;

use crate::common::signals;
use crate::slurm::values::ids::runs_text;

/// What a shell says of a process that one of these ended.
const DEATHS: [(&str, &str); 10] = [
    ("HUP", "Hangup"),
    ("INT", "Interrupt"),
    ("QUIT", "Quit"),
    ("ILL", "Illegal instruction"),
    ("ABRT", "Aborted"),
    ("FPE", "Floating point exception"),
    ("KILL", "Killed"),
    ("SEGV", "Segmentation fault"),
    ("PIPE", "Broken pipe"),
    ("TERM", "Terminated"),
];

/// How a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaskEnd {
    /// It exited.
    Code(i32),
    /// A signal ended it.
    Signal(i32),
}

/// One line for the tasks of a node that ended alike, such as `n1: tasks 0-1: Exited with exit code 1`.
pub fn report<'a>(ends: impl IntoIterator<Item = (&'a str, TaskEnd)>) -> Vec<String> {
    let mut alike: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for (task, end) in (0..).zip(ends).filter(|(_, (_, end))| *end != TaskEnd::Code(0)) {
        alike.entry(end).or_default().push(task);
    }
    let mut alike: Vec<_> = alike.into_iter().collect();
    alike.sort_by_key(|(_, tasks)| tasks[0]);
    let lines = alike.into_iter().map(|((node, end), tasks)| {
        let how = match end {
            TaskEnd::Code(code) => format!("Exited with exit code {code}"),
            TaskEnd::Signal(number) => {
                let name = signals::name(number);
                let death = DEATHS.iter().find(|(signal, _)| *signal == name);
                death.map_or(format!("Ended by signal {name}"), |(_, words)| (*words).into())
            }
        };
        let plural = if tasks.len() > 1 { "s" } else { "" };
        format!("{node}: task{plural} {}: {how}", runs_text(tasks))
    });
    lines.collect()
}

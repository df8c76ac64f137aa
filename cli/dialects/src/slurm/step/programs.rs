//! The file of `srun --multi-prog`: lines of task numbers and a command.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use wasq_task::OsText;

use crate::common::{Comments, Notices, Word, lines, split_words};
use crate::slurm::Error;
use crate::slurm::values::ids::parse_array;

/// The command of each of `tasks` tasks. In it `%t` is the task's number, and `%o` its place in its line.
pub fn programs(file: &[u8], tasks: u32, notices: &mut Notices) -> Result<Vec<Vec<OsText>>, Error> {
    let mut commands: Vec<Option<Vec<OsText>>> = vec![None; tasks as usize];
    for (origin, line) in lines(file)? {
        let words = split_words(line, origin, Comments::BetweenWords, notices)?;
        let Some((Word { text: numbers, .. }, command)) = words.split_first() else { continue };
        let wrong =
            |cause: &dyn std::fmt::Display| Error::unusable(format_args!("{origin}{cause}"));
        if command.is_empty() {
            return Err(wrong(&"a program must follow the task numbers"));
        }
        let numbers: Vec<u32> = if numbers == "*" {
            (0..tasks).filter(|&task| commands[task as usize].is_none()).collect()
        } else {
            let listed = parse_array(&numbers.to_string_lossy()).map_err(|cause| wrong(&cause))?;
            (0..listed.tasks())
                .map(|at| listed.index_of(at))
                .take_while(|&task| task < tasks)
                .collect()
        };
        for (place, task) in numbers.into_iter().enumerate() {
            let filled = command.iter().map(|word| fill(word, task, place)).collect();
            if commands[task as usize].replace(filled).is_some() {
                return Err(wrong(&format_args!("task {task} has a program already")));
            }
        }
    }
    let missing = |task| {
        Error::unusable(format_args!("the configuration file has no record for task id {task}"))
    };
    commands
        .into_iter()
        .enumerate()
        .map(|(task, command)| command.ok_or_else(|| missing(task)))
        .collect()
}

fn fill(word: &Word, task: u32, place: usize) -> OsText {
    let (mut rest, mut filled) = (word.text.as_bytes(), Vec::new());
    while let Some((&byte, after)) = rest.split_first() {
        rest = match (byte, after) {
            (b'%', [letter @ (b't' | b'o'), after @ ..]) => {
                filled.extend(
                    if *letter == b't' { task.to_string() } else { place.to_string() }.bytes(),
                );
                after
            }
            _ => {
                filled.push(byte);
                after
            }
        };
    }
    OsString::from_vec(filled).into()
}

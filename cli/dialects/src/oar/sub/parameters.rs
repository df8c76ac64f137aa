//! The file of `--array-param-file`: one job for each line, whose text follows the command.

use std::ffi::OsStr;

use wasq_core::JobSpec;
use wasq_task::units::Size;

use super::command::{Arguments, shell_text};
use crate::common::{Comments, Notices, Word, lines, split_words};
use crate::oar::OarError;

/// The arguments of each job. `name` is what messages call the file.
pub fn parse_parameters(
    file: &[u8],
    name: &OsStr,
    notices: &mut Notices,
) -> Result<Vec<Arguments>, OarError> {
    let unusable = |cause: String| OarError::File {
        action: "use the parameter file",
        file: name.into(),
        cause,
    };
    if file.len() as u64 > JobSpec::MAX_LAUNCH_BYTES {
        let most = Size(JobSpec::MAX_LAUNCH_BYTES);
        return Err(unusable(format!("it is over {most}; split it into several arrays")));
    }
    let mut jobs = Vec::new();
    for (origin, line) in lines(file).map_err(|error| unusable(error.to_string()))? {
        if line.contains(&0) {
            return Err(unusable(format!("{origin}it holds a NUL byte, so it is no text")));
        }
        let mut typographic = Notices::default();
        let words = split_words(line, origin, Comments::BetweenWords, &mut typographic)
            .map_err(|error| unusable(error.to_string()))?;
        let was_mended = !typographic.is_empty();
        for notice in typographic.take() {
            notices.note(format_args!("{}: {notice}", name.display()));
        }
        let as_written = Arguments::of_text(line.trim_ascii());
        jobs.push(match &words[..] {
            [] => continue,
            [only] if only.text.is_empty() => of_words(Vec::new()),
            _ if was_mended || as_written.words.is_some() => of_words(words),
            _ => as_written,
        });
    }
    if jobs.is_empty() {
        return Err(unusable("it has no line but comments and empty ones".into()));
    }
    Ok(jobs)
}

fn of_words(words: Vec<Word>) -> Arguments {
    let words: Vec<_> = words.into_iter().map(|word| word.text).collect();
    Arguments { text: shell_text(words.iter().map(AsRef::as_ref)), words: Some(words) }
}

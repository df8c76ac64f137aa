//! The `#PBS` lines of real scripts, mistakes included.

use super::{submit_at, torque, words};
use crate::torque::as_sbatch_options;

/// What a refused line holds, and what its message must say. Every other line is accepted.
const REFUSALS: [(&str, &str); 12] = [
    ("walltime=$VAR", "'$VAR' is not a time"),
    ("select=$VAR", "expected a name or a number at '$VAR'"),
    ("place=$VAR", "expected a name or a number at '$VAR'"),
    ("-N 'myjob job", "a name has no blanks"),
    ("-W x:nmatchpolicy", "expected NAME=VALUE"),
    ("-b stderr", "'stderr' is not a whole number"),
    ("cpunum_job", "there is no resource 'cpunum_job'"),
    ("elapstim_req", "there is no resource 'elapstim_req'"),
    ("memsz_job", "there is no resource 'memsz_job'"),
    ("#PBS -M\n", "requires an argument"),
    ("#PBS -N\n", "requires an argument"),
    ("#PBS -o\n", "requires an argument"),
];

/// What changes nothing in the job, and needs no warning either, because the job has it anyway.
const DEFAULTS: [&str; 3] = ["-m n", "-v PATH", "-S /bin/bash"];

#[test]
fn every_line_is_honoured_warned_about_or_refused_with_its_cause() {
    let Some(census) = wasq_testing::directive_census() else { return };
    let lines: Vec<_> = census.lines().filter_map(|line| line.strip_prefix("pbs\t")).collect();
    assert!(lines.len() > 150);
    let submit = |script: &str| submit_at(&torque(), words("job.sh"), script.as_bytes());
    let plain = submit("").unwrap();
    for line in lines {
        let script = format!("#!/bin/sh\n{line}\ntrue\n");
        as_sbatch_options(script.as_bytes());
        match (submit(&script), REFUSALS.iter().find(|(part, _)| script.contains(part))) {
            (Err((_, message)), Some((_, cause))) => {
                assert!(
                    message.contains(cause) && message.contains("line 2: "),
                    "{line}: {message}"
                );
            }
            (Ok(job), None) => {
                // The command applies the umask, so it is in the options and not in the request.
                let is_exempt = DEFAULTS.iter().chain(&["umask"]).any(|part| script.contains(part));
                assert!(job != plain || is_exempt, "{line} is dropped in silence");
            }
            (result, _) => panic!("{line}: {result:?}"),
        }
    }
}

use super::campus::Campus;
use super::{asked, env, now, words};
use crate::common::Notices;
use crate::slurm::values::time::short_span;
use crate::slurm::{Asked, Error, Kind, parse_script};

/// What a script with these lines asks for, or the refusal, and then the warnings.
fn read(lines: &str) -> (String, String) {
    let mut notices = Notices::default();
    let read = parse_script(format!("#!/bin/sh\n{lines}\ntrue\n").as_bytes(), now(), &mut notices);
    (read.map_or_else(|error| refusal(&error), |asked| summary(&asked)), notices.to_string())
}

fn summary(asked: &Asked) -> String {
    let time = asked.time.map_or(String::new(), |time| format!(" {}", short_span(time)));
    format!("<{}>{time}", asked.name.as_deref().unwrap_or_default())
}

fn refusal(error: &Error) -> String {
    format!("{} {}", error.exit_code("sbatch"), error.report("sbatch"))
}

#[test]
fn directives_are_split_as_slurm_splits_them() {
    for (lines, expected) in [
        ("\n# comment\n   \n  # indented comment\n#SBATCH -J one", "<one>"),
        ("#SBATCH -J one\n#SBATCH -J two", "<two>"),
        ("#SBATCH -J one # trailing -t 5", "<one>"),
        ("#SBATCH -J one   # it's a comment", "<one>"),
        ("#SBATCH -J one#two", "<one>"),
        ("#SBATCH -J one\\#two", "<one#two>"),
        ("#SBATCH -J \"a b # c\"", "<a b # c>"),
        ("#SBATCH --job-name='a \"b\" c'", "<a \"b\" c>"),
        ("#SBATCH -J a\"b c\"d", "<ab cd>"),
        ("#SBATCH -J $USER-~-`id`", "<$USER-~-`id`>"),
        ("#SBATCH -J one -t 5 -c2", "<one> 5:00"),
        ("#SBATCH -J=one", "<=one>"),
        ("#SBATCH --job one", "<one>"),
        ("#SBATCH -J\n#SBATCH one", "<one>"),
        ("#SBATCH -J one \\\n#SBATCH -t 5", "<one> 5:00"),
        ("#SBATCH-J one", "<one>"),
        ("#SBATCH\t-J\tone", "<one>"),
        ("#SBATCH\n# SBATCH -J a\n##SBATCH -J b\n#sbatch -J c\n#OAR -n d", "<>"),
    ] {
        assert_eq!(read(lines), (expected.into(), String::new()), "{lines}");
    }
}

#[test]
fn what_is_not_read_as_it_is_written_gets_a_warning() {
    for (lines, expected, warning) in [
        (
            "set -e\n#SBATCH -J late",
            "<>",
            "line 3: this #SBATCH line is ignored, because it follows",
        ),
        (" #SBATCH -J one\n#SBATCH -t 5", "<> 5:00", "line 2: this #SBATCH line is ignored"),
        ("#SBATCH –-time=5", "<> 5:00", "line 2: an en dash"),
        ("#SBATCH –J one", "<one>", "an en dash"),
        ("#SBATCH −−time=1−0", "<> 1-00:00:00", "a minus sign"),
        ("#SBATCH\u{a0}-J\u{a0}one", "<one>", "a no-break space"),
        ("#SBATCH --job-name=“a b”", "<a b>", "a curly quote"),
        ("#SBATCH --job-name=\"\"", "<>", "the job's name is empty"),
        ("#SBATCH --wrap=true", "<>", "--wrap is ignored"),
        ("#SBATCH --switches=1", "<>", "--switches is ignored"),
        ("#SLURM -J one", "<one>", "#SLURM is read as #SBATCH"),
        (
            "#OAR -n one",
            "<>",
            "line 2: sbatch ignores #OAR lines; submit this script with `oarsub -S`",
        ),
        ("\u{a0}\n#SBATCH -J one", "<one>", "line 2: a shell takes a no-break space"),
        ("#BSUB -J lsf", "<>", "#BSUB lines are ignored"),
        ("#SBATCH -J one\n#PBS -N pbs -l walltime=01:02:03", "<pbs> 1:02:03", "--ignore-pbs"),
    ] {
        let (summary, warnings) = read(lines);
        assert_eq!(summary, expected, "{lines}");
        assert!(warnings.contains(warning), "{lines}: {warnings}");
    }
    assert_eq!(read("#SBATCH -J one --ignore-pbs\n#PBS -N pbs").0, "<one>");
}

#[test]
fn bad_directives_are_refused_with_slurms_code_and_their_line() {
    for (lines, start) in [
        ("#SBATCH -J one two", "255 sbatch: error: Invalid directive found in batch script: two"),
        (
            "#SBATCH --job-name = one",
            "255 sbatch: error: Invalid directive found in batch script: one",
        ),
        ("#SBATCH -J \"unclosed", "1 sbatch: fatal: line 2"),
        ("#SBATCH --bogus", "255 sbatch: line 2: unrecognized option '--bogus'"),
        ("#SBATCH -t bad\n#SBATCH -t 5", "255 sbatch: error: Invalid --time specification"),
        ("#SBATCH -c 0", "1 sbatch: error: Invalid numeric value \"0\" for --cpus-per-task."),
        (
            "#SBATCH -a 5-1",
            "1 sbatch: error: Batch job submission failed: Invalid job array specification",
        ),
        (
            "#SBATCH -d afterok:",
            "1 sbatch: error: Batch job submission failed: Job dependency problem",
        ),
        ("#SBATCH --mail-type=BOGUS", "255 sbatch: error: Invalid --mail-type specification"),
        ("# a\0b", "1 sbatch: error: line 2: the script holds a NUL byte"),
        ("#SBATCH -L nope", "1 sbatch: error: line 2: -L is not provided"),
        ("#SBATCH --p=debug", "255 sbatch: line 2: option '--p' is ambiguous"),
    ] {
        let (refusal, _) = read(lines);
        assert!(refusal.starts_with(start) && refusal.contains("line 2"), "{lines}: {refusal}");
    }
    assert!(read("#SBATCH --mem=1G --mem-per-cpu=1G").0.contains("mutually exclusive"));
}

#[test]
fn only_scripts_and_wasm_programs_are_taken() {
    let read = |script: &[u8]| parse_script(script, now(), &mut Notices::default());
    assert!(matches!(read(b""), Err(Error::EmptyScript)));
    assert!(matches!(read(b" \n"), Err(Error::BlankScript)));
    for script in [&b"echo hi\n"[..], b"\n#!/bin/sh\n", b"\x7fELF\x02\0"] {
        assert!(matches!(read(script), Err(Error::NoInterpreterLine)));
    }
    assert!(matches!(read(b"\xff\xfe#\0!\0"), Err(Error::Script(_))));
    for script in [&b"\0asm\n#SBATCH -J x"[..], b"#!/usr/bin/env wasq\n\0asm\n#PBS -N x"] {
        assert_eq!(read(script).unwrap().name, None);
    }
    let untidy =
        b"\xef\xbb\xbf#!/bin/sh\r\n# caf\xe9\r\n\r\n#SBATCH -J \xc3\xa9t\xc3\xa9\r\n#SBATCH -t 5";
    assert_eq!(summary(&read(untidy).unwrap()), "<été> 5:00");
}

#[test]
fn the_command_line_overrides_variables_and_they_the_script() {
    let script = b"#!/bin/sh\n#SBATCH -J one -t 5 --nodes=2 --mem-per-cpu=1G -p a,b\n";
    let read = |line: &str, pairs| {
        asked(line).with_script(script, &words(line), &env(pairs), &mut Notices::default()).unwrap()
    };
    let variables = [("SBATCH_JOB_NAME", "env"), ("SBATCH_TIMELIMIT", "9")];
    assert_eq!(summary(&read("a.sh", &variables)), "<env> 9:00");
    let all = read("-J cli --nodes=4 --mem=5 -p c a.sh -J notaname", &variables);
    assert_eq!((summary(&all), all.nodes), ("<cli> 9:00".into(), Some((4, 4))));
    assert_eq!((all.memory.unwrap().1, all.partitions), (5 << 20, vec!["c".to_owned()]));
    assert_eq!(all.command, ["a.sh", "-J", "notaname"].map(Into::into));
}

/// The census holds real mistakes, and only they may be refused before a site is asked.
#[test]
fn every_directive_of_the_census_is_accepted_or_refused_with_its_cause() {
    let Some(census) = wasq_testing::directive_census() else { return };
    let lines: Vec<_> = census.lines().filter_map(|line| line.strip_prefix("slurm\t")).collect();
    assert!(lines.len() > 400);
    let mistakes = [
        "VAR",
        "--job-node",
        "=4:",
        "-M --cluster",
        "myjob myjob",
        "(comment)",
        "-mem=",
        "-L ",
        "--cpus-per-gpu",
    ];
    for line in lines {
        let (mut campus, mut notices) = (Campus::larger(), Notices::default());
        let asked = parse_script(format!("#!/bin/sh\n{line}\n").as_bytes(), now(), &mut notices);
        match asked.and_then(|asked| campus.spec(&asked, Kind::Batch, &mut notices)) {
            Ok(spec) => {
                spec.validate().unwrap();
                assert!(
                    campus
                        .queue(spec)
                        .map_or_else(|cause| cause.to_string().len() > 10, |id| id == 1),
                    "{line}"
                );
            }
            Err(error) => {
                assert!(mistakes.iter().any(|mistake| line.contains(mistake)), "{line}: {error}");
                let report = error.report("sbatch");
                assert!(
                    report.contains("line 2") || report.contains("--cpus-per-gpu needs"),
                    "{line}: {report}"
                );
            }
        }
    }
}

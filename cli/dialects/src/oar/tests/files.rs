//! Scripts, parameter files, commands and the names of output files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use wasq_protocol::JobView;

use super::lab::{Lab, RECORDED, VARIED, words, work};
use crate::common::Notices;
use crate::oar::OarError;
use crate::oar::sub::{Sub, line_with_nul, parse_parameters, readings};

fn scan(lab: &mut Lab, options: &str, lines: &str) -> Result<JobView, OarError> {
    let script = format!("#!/bin/sh\n{lines}\ntrue\n");
    lab.oarsub_with(words(&format!("--hold -S {options} ./s.sh")), script.as_bytes())
}

#[test]
fn directives_are_read_as_oar_reads_them() {
    let mut lab = Lab::new(RECORDED);
    for (options, lines, message, warning) in [
        ("", "#OAR -n one\n#OAR -l core=2,walltime=0:05", "R=2,W=0:5:0,J=B,N=one", ""),
        ("", "echo x\n#OAR -n late", "R=1,W=2:0:0,J=B,N=late", ""),
        ("", "#OAR -n one\n#OAR -n two", "R=1,W=2:0:0,J=B,N=two", ""),
        ("-n cli", "#OAR -n one", "R=1,W=2:0:0,J=B,N=cli", ""),
        ("-l core=1", "#OAR -l core=2,walltime=0:05", "R=1,W=2:0:0,J=B", ""),
        ("", "#OAR --name one\r", "R=1,W=2:0:0,J=B,N=one", ""),
        ("", "#OAR\t-n\tone\t", "R=1,W=2:0:0,J=B,N=one", ""),
        ("", "# OAR -n one\n##OAR -n two\n#OAR", "R=1,W=2:0:0,J=B", ""),
        ("", " #OAR -n three", "R=1,W=2:0:0,J=B", "line 2: this #OAR line is ignored"),
        ("", "#OAR -n one # trailing", "R=1,W=2:0:0,J=B,N=one # trailing", "the name keeps"),
        ("", "#OAR -n \"one\"", "R=1,W=2:0:0,J=B,N=\"one\"", "the name keeps"),
        ("", "#OAR -n one -l core=2", "R=1,W=2:0:0,J=B,N=one -l core=2", "holds one option"),
        ("", "#OAR -l core=2\n#OAR -l walltime=0:05", "R=2,W=2:0:0,J=B", "line 3: each -l"),
        ("-p mem=4000", "#OAR -p mem=1", "R=1,W=2:0:0,J=B", "line 2: this -p is ignored"),
        ("-t idempotent", "#OAR --type besteffort", "R=1,W=2:0:0,J=B,T=idempotent|besteffort", ""),
    ] {
        let job = scan(&mut lab, options, lines).unwrap();
        assert_eq!(lab.field(&job, "message"), message, "{lines}");
        assert_eq!(lab.notices.is_empty(), warning.is_empty(), "{lines}: {}", lab.notices);
        lab.assert_warned(warning);
    }
}

/// OAR refuses or misreads every one of these.
#[test]
fn directives_that_oar_misreads_are_read_as_meant_with_a_warning() {
    let mut lab = Lab::new(VARIED);
    for (line, warning) in [
        ("-p cluster='g' # it's the best", "quotes and comments"),
        ("-p \"cluster='g'\"", "quotes and comments"),
        ("-p “cluster='g'”", "quotes and comments"),
        ("--property=cluster='g'", "an ="),
        ("-p cluster = ‘g’", "a curly quote"),
        ("-p cluster = ’g’", "a curly quote"),
        ("–p cluster='g'", "an en dash"),
        ("−−property cluster='g'", "a minus sign"),
        ("-p\u{a0}cluster='g'\u{a0}", "a no-break space"),
    ] {
        let job = scan(&mut lab, "-l nodes=1", &format!("#OAR {line}")).unwrap();
        assert_eq!(job.job.cores, 12, "{line}");
        assert_eq!(job.job.resources.filter, "cluster='g'".parse().ok(), "{line}");
        lab.assert_warned(warning);
        lab.assert_warned("line 2: ");
    }
}

#[test]
fn a_script_is_read_however_it_was_saved() {
    let mut lab = Lab::new(RECORDED);
    for script in [
        &b"\xef\xbb\xbf#OAR -n one\r\n#OAR -l core=2"[..],
        b"#!/bin/sh\r#OAR -n one\r#OAR -l core=2\r",
        b"\n# caf\xe9\n#OAR -n one\n#OAR -l core=2 # \xe9t\xe9\n",
    ] {
        let job = lab.oarsub_with(words("--hold -S ./s.sh"), script).unwrap();
        assert_eq!(lab.field(&job, "message"), "R=2,W=2:0:0,J=B,N=one");
    }
}

#[test]
fn a_nul_byte_counts_only_where_a_shell_would_read_it() {
    for (script, line) in [
        ("#!/usr/bin/env bash\necho a\0b\n", "line 2: "),
        ("\0true\n", "line 1: "),
        ("#!/bin/sh\ntail -n 1 $0 | tar x; exit\n\0", ""),
        ("#!/usr/bin/python3\nPK\0", ""),
    ] {
        assert_eq!(line_with_nul(script.as_bytes()).unwrap_or_default().to_string(), line);
    }
}

#[test]
fn a_bad_directive_is_refused_with_its_line() {
    for (line, code, cause) in [
        ("--bogus", 12, "/!\\ Not able to scan file line: #OAR --bogus (line 3: unrecognized"),
        ("-I", 12, "[ERROR] 1 error(s) encountered while parsing the file ./s.sh."),
        ("-O", 12, "line 3: option '-O' requires an argument"),
        ("--hold on", 12, "line 3: expected one option"),
        ("-l core=two", 255, "line 3: expected a count, ALL or BEST where it says `two`"),
    ] {
        let error = scan(&mut Lab::new(RECORDED), "", &format!("\n#OAR {line}")).unwrap_err();
        assert_eq!(error.exit_code(), code, "{line}");
        assert!(error.to_string().contains(cause), "{line}: {error}");
    }
}

#[test]
fn every_line_of_the_census_is_accepted_or_refused_with_its_cause() {
    let Some(census) = wasq_testing::directive_census() else { return };
    let mut accepted = 0;
    // The lines come from other sites, so they may name what this one lacks.
    let causes = [
        "no node has a property",
        "There are not enough resources",
        "ERROR : The queue production",
        "unknown job type",
        "deploy is not provided",
        "migdevice cannot follow gpu",
    ];
    for line in census.lines().filter_map(|line| line.strip_prefix("oar\t")) {
        let mut lab =
            Lab::new(&format!("queues = [{{name='default'}}, {{name='besteffort'}}]{VARIED}"));
        match scan(&mut lab, "", line) {
            Ok(_) => accepted += 1,
            Err(error) => {
                let error = error.to_string();
                assert!(causes.iter().any(|cause| error.contains(cause)), "{line}: {error}");
            }
        }
    }
    assert!(accepted > 80, "only {accepted} lines were accepted");
}

#[test]
fn a_parameter_file_gives_one_job_for_each_line() {
    let texts = |file: &[u8]| {
        let mut notices = Notices::default();
        let jobs = parse_parameters(file, "params".as_ref(), &mut notices);
        let text = |job: &crate::oar::sub::Arguments| job.text.to_string_lossy().into_owned();
        jobs.map(|jobs| (jobs.iter().map(text).collect::<Vec<_>>(), notices.to_string()))
    };
    let (jobs, notices) =
        texts(b"# comment\na b\n\n\"c d\" e\n$HOME *.sh\nf # trailing\n").unwrap();
    assert_eq!(
        (jobs, &*notices),
        (["a b", "'c d' e", "$HOME *.sh", "f"].map(String::from).into(), "")
    );
    let (jobs, _) = texts(b"\xef\xbb\xbf1\t2\r\n  # caf\xe9\r\n \r\n\"\"\r\na \"\"").unwrap();
    assert_eq!(jobs, ["1 2", "", "a ''"]);
    let (jobs, notices) = texts("“c d”\u{a0}e\n".as_bytes()).unwrap();
    assert_eq!(jobs, ["'c d' e"]);
    assert!(notices.contains("params: line 1: a curly quote"), "{notices}");
    for (file, cause) in [
        (&b"1\nit's\n"[..], "line 2: the quote ' is never closed"),
        (b"# none\n", "it has no line"),
        (&b"1\n".repeat(2 << 20), "it is over 2 MiB"),
        (b"\xff\xfe1\0", "UTF-16"),
    ] {
        assert!(texts(file).unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[test]
fn the_first_word_of_a_command_is_found_only_where_a_shell_would_agree() {
    let first = |text: &str| {
        let reading = readings(OsStr::new(text), Some(Path::new("/h"))).into_iter().next();
        let reading = reading.filter(|reading| reading.is_the_shells)?;
        Some((reading.program, reading.rest.words.map(|words| words.len())))
    };
    for (text, program, plain_arguments) in [
        ("./a.sh x \"y z\"", "./a.sh", Some(2)),
        ("\n './my job.sh' 1\n", "./my job.sh", Some(1)),
        ("my\\ job.sh", "my job.sh", Some(0)),
        ("~/a.sh>log", "/h/a.sh", None),
        ("$HOME/a.sh $X", "/h/a.sh", None),
        ("./a=b.sh; ./c", "./a=b.sh", None),
    ] {
        assert_eq!(first(text), Some((PathBuf::from(program), plain_arguments)), "{text}");
    }
    for text in ["A=/x ./a.sh", "$DIR/a.sh", "./*.sh", "(./a.sh)", "#!/bin/sh\n./a.sh", "'./a"] {
        assert_eq!(first(text), None, "{text}");
    }
}

#[test]
fn a_name_or_a_folder_never_changes_the_meaning_of_an_output_pattern() {
    let patterns = |line: &str| {
        let notices = &mut Notices::default();
        let sub = work(Sub::parse(words(line), notices).unwrap());
        let patterns = sub.output_patterns(Path::new("/50%j"), Some(Path::new("/h")), notices);
        patterns.unwrap().map(|pattern| pattern.to_str().unwrap().to_owned())
    };
    assert_eq!(patterns("true"), ["/50%%j/OAR.%j.stdout", "/50%%j/OAR.%j.stderr"]);
    assert_eq!(patterns("-n ../%jobid% true")[0], "/50%%j/OAR..._%%jobid%%.%j.stdout");
    assert_eq!(patterns("-n .. -O %jobname%/%x.%jobid% true")[0], "/50%%j/_/%%x.%j");
    assert_eq!(patterns("-O /a/b -E ~/%jobid%/e true"), ["/a/b", "/h/%j/e"]);
}

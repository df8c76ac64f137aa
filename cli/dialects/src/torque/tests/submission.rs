use std::path::Path;
use std::time::Duration;

use jiff::civil::{DateTime, date};
use wasq_core::{Condition, JobId, MailEvents, Requeue, Selector, Shape};
use wasq_task::OsText;
use wasq_task::supervision::Errors;

use super::{job, pro, refused, submit, submit_at, torque, words};
use crate::torque::qsub::{StartTime, Translated};
use crate::torque::{as_sbatch_options, parse_id};

fn streams(job: Translated) -> (String, Option<String>) {
    let text = |path: &Path| path.to_str().unwrap().replace("/home/alice/work/", "");
    match job.streams.unwrap() {
        (output, Errors::To(errors)) => (text(&output), Some(text(&errors))),
        (output, _) => (text(&output), None),
    }
}

fn variable(job: &Translated, name: &str) -> Option<String> {
    job.env.get(&OsText::from(name)).or(job.conduct.notes.get(name)).map(ToString::to_string)
}

#[test]
fn ids_are_read_with_or_without_their_server() {
    let selector = |id, index| Some(Selector { id: JobId(id), index });
    for text in ["12", "12.server", "12.a.example.org@b", "12[]", "12[].server"] {
        assert_eq!(parse_id(text), selector(12, None), "{text}");
    }
    assert_eq!(parse_id("13[4].server"), selector(13, Some(4)));
    for text in ["", "x", "12x", "12.", "12[", "12[a]", "12[][5]", "-1", "99999999999999999999"] {
        assert_eq!(parse_id(text), None, "{text}");
    }
}

#[test]
fn directives_end_at_the_first_command_and_yield_to_the_command_line() {
    let script = "#!/bin/sh\n\n  #PBS -N first -q a # it's a comment\n# note\n#PBS -N second \\\n -l nodes=2:ppn=2\n\
                  #PBS -l walltime=60,pmem=1gb\nset -e\n#PBS -q late\n";
    let (job, warnings) = submit("job.sh", script).unwrap();
    assert_eq!((job.request.name.as_str(), job.request.queues), ("second", vec!["a".to_owned()]));
    assert_eq!(
        warnings,
        "line 9: this #PBS line is ignored, because it follows the command on line 8\n"
    );

    let request = submit("-N mine -l select=4 job.sh -l walltime=90", script).unwrap().0.request;
    assert_eq!(
        (request.name.as_str(), request.limits.walltime),
        ("mine", Some(Duration::from_secs(90)))
    );
    let group = &request.resources.alternatives[0].groups[0];
    assert_eq!((group.shape, group.memory.is_some()), (Shape::anywhere(4, 1), true));

    assert_eq!(submit("-C '#X' j", "#X -N x\n#PBS -N p\n").unwrap().0.request.name, "x");
    assert_eq!(submit("-C '' j", "#PBS -N p\n").unwrap().0.request.name, "j");
}

#[test]
fn a_script_reads_the_same_however_it_was_saved() {
    let clean = "#!/bin/sh\n# été\n#PBS -N été\n#PBS -l nodes=2:ppn=2\n#PBS -o \"my log\"\n";
    let expected = submit("j", clean).unwrap().0;
    let latin_1 = [b"# \xe9t\xe9\n", clean.as_bytes()].concat();
    let plain = [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.trim_end().into(),
        clean.replace(" -", "\t-"),
    ];
    for script in plain.iter().map(String::as_bytes).chain([latin_1.as_slice()]) {
        assert_eq!(
            submit_at(&torque(), words("j"), script).unwrap(),
            (expected.clone(), String::new())
        );
    }
    for (script, character) in [
        (clean.replace("-l", "–l"), "line 4: an en dash"),
        (clean.replace("-N", "−N"), "line 3: a minus sign"),
        (clean.replace("-l ", "-l\u{a0}"), "line 4: a no-break space"),
        (clean.replace("\"my log\"", "“my log”"), "line 5: a curly quote"),
    ] {
        let (job, warnings) = submit("j", &script).unwrap();
        assert!(job == expected && warnings.contains(character), "{script}: {warnings}");
    }
    let (job, warnings) = submit("–t 1–3 j", "").unwrap();
    assert!(job.request.array.unwrap().tasks() == 3 && warnings.contains("an en dash"));
}

#[test]
fn faults_have_torques_words_and_exit_codes() {
    for (line, code, text) in [
        ("job.sh 1 2", 2, "qsub: index issues"),
        ("-N 'a b'", 2, "[qsub: illegal -N value]"),
        ("-N 'a\x1b[2J'", 2, "a\\u{1b}[2J"),
        ("-j ee", 2, "[qsub: illegal -j value]"),
        ("-o ''", 2, "[qsub: illegal -o value]"),
        ("-m x", 2, "[qsub: illegal -m value]"),
        ("-a 2561", 2, "[qsub: illegal -a value]"),
        ("-r maybe", 2, "[qsub: illegal -r value]"),
        ("-p 1024", 2, "[qsub: illegal -p value]"),
        ("-S bash", 2, "[qsub: illegal -S value]"),
        ("-W depend=afterok:", 2, "[qsub: illegal -W dependency value: 'afterok:']"),
        ("-W depend=syncwith:3", 2, "cannot be started together"),
        ("-W depend=afterokarray:3[][2]", 2, "a count of members"),
        ("-W stagein=a@b:c", 2, "stagein is not provided"),
        ("-y", 2, "unrecognized option '-y'"),
        ("-I -t 1-2", 2, "cannot be an array"),
        ("-t 5-1", 235, "qsub: submit error (Bad Job Array Request"),
        ("-u bob", 159, "qsub: submit error (Unauthorized Request"),
        ("-d nowhere", 1, "/home/alice/work/nowhere, which is no folder"),
        ("--help", 0, "-l RESOURCE=VALUE"),
    ] {
        refused(line, "", code, text);
    }
    refused("j", "#PBS -N 'open\n", 1, "qsub: unmatched ': line 1");
    refused("j", "\n#PBS -l nodes=1, walltime=60\n", 2, "line 2: directive error: 'walltime=60'");
    refused("j", "\x7fELF\x02\x01", 1, "qsub:  file must be an ascii script");
    assert_eq!(submit("j.wasm", "\0asm\x01\n#PBS -y\n").unwrap().0.request.name, "j.wasm");
}

#[test]
fn output_files_are_named_as_torque_names_them() {
    for (line, output, errors) in [
        ("", "STDIN.o%A", Some("STDIN.e%A")),
        ("../50%.sh", "50%%.sh.o%A", Some("50%%.sh.e%A")),
        ("-N ../x -j oe", ".._x.o%A", None),
        ("-N x -j eo", "x.e%A", None),
        ("-N x -o logs -e new/", "logs/x.o%A", Some("new/x.e%A")),
        ("-o server:a%j -e other:/tmp/e", "a%%j", Some("/tmp/e")),
        ("-o at:noon -e '~/e'", "at:noon", Some("/home/alice/e")),
        ("-N x -k o", "/home/alice/x.o%A", Some("x.e%A")),
        ("-N x -k eod", "x.o%A", Some("x.e%A")),
        ("-N x -t 1-4 -o out.log", "out.log-%a", Some("x.e%A-%a")),
        ("-t 1-4 -o /dev/null -j oe", "/dev/null", None),
        (
            "-N x -o 'sim.$PBS_JOBID' -e '${HOME}/$PBS_JOBNAME.err'",
            "sim.%A.server",
            Some("/home/alice/x.err"),
        ),
        ("-N .. -j oe -o '$PBS_JOBNAME/$(id)$SECRET'", "__/$(id)$SECRET", None),
    ] {
        assert_eq!(streams(job(line)), (output.to_owned(), errors.map(str::to_owned)), "{line}");
    }
    let at_pro = |line| streams(submit_at(&pro(), words(line), b"").unwrap().0);
    assert_eq!(
        at_pro("-N x -J 1-4 -e 'e.^array_index^'"),
        ("x.o%A.%a".into(), Some("e.%a".into()))
    );
    assert_eq!(at_pro("-o logs -j oe").0, "logs/%A.server.OU");
}

#[test]
fn a_job_starts_at_home_with_few_variables() {
    let plain = job("-q local");
    assert_eq!(plain.start_dir, Path::new("/home/alice"));
    let names: Vec<_> = plain.env.keys().map(ToString::to_string).collect();
    assert_eq!(
        names,
        ["BASH_FUNC_module%%", "HOME", "LOGNAME", "MODULEPATH", "PATH", "SHELL", "TMPDIR", "USER"]
    );
    for (name, value) in [
        ("PBS_O_WORKDIR", "/home/alice/work"),
        ("PBS_O_QUEUE", "local"),
        ("PBS_O_LANG", "fr_FR.UTF-8"),
    ] {
        assert_eq!(variable(&plain, name).unwrap(), value);
    }
    assert_eq!(job("-l wd").start_dir, Path::new("/home/alice/work"));
    let moved = job("-d ./logs/ -w /w");
    assert_eq!(variable(&moved, "PBS_O_INITDIR").unwrap(), "/home/alice/work/logs");
    assert_eq!(
        (variable(&moved, "PBS_O_WORKDIR").unwrap(), moved.start_dir),
        ("/w".into(), "/home/alice/work/logs".into())
    );

    let all = job("-V");
    assert_eq!(
        (variable(&all, "SECRET").unwrap(), variable(&all, "PBS_ARRAYID")),
        ("hunter2".into(), None)
    );
    let (named, warnings) = submit(r#"-v 'SECRET,A=1=2,B="x,y",C=a\,b,UNSET' -v D="#, "").unwrap();
    let values = ["SECRET", "A", "B", "C", "D", "UNSET"]
        .map(|name| variable(&named, name).unwrap_or("-".into()));
    assert_eq!(values, ["hunter2", "1=2", "x,y", "a,b", "", "-"]);
    assert!(warnings.contains("UNSET passes nothing on"));
}

#[test]
fn the_other_options_reach_the_request() {
    let line = "-h -r n -p -5 -A acct -m be -M a@b,c@d -J 0-8:4 -K 9 \
                -W depend=afterok:3.server:4[],afteranyarray:5[],after:6[2],max_run_subjobs=2";
    let (Translated { request, conduct, .. }, warnings) = submit(line, "").unwrap();
    assert_eq!((request.held, request.requeue, request.nice), (true, Requeue::Never, 5));
    assert_eq!(
        (request.project.unwrap(), request.array.unwrap().to_string()),
        ("acct".into(), "0-8:4%2".into())
    );
    assert_eq!(request.mail_on, MailEvents { start: true, end: true, ..MailEvents::default() });
    let id = |text| parse_id(text).unwrap();
    let conditions = [
        Condition::Ok(id("3")),
        Condition::Ok(id("4")),
        Condition::Ended(id("5")),
        Condition::Started(id("6[2]"), Duration::ZERO),
    ];
    assert_eq!(
        (request.dependencies.conditions, request.dependencies.cancel_if_unmet),
        (conditions.to_vec(), true)
    );
    assert_eq!(conduct.grace, Duration::from_secs(9));
    assert_eq!(warnings, "no mail will be sent: this site has no mail command\n");

    let (raised, warnings) = submit("-p 100", "").unwrap();
    assert!(raised.request.nice == 0 && warnings.contains("only an administrator"));
    assert_eq!(
        (job("").request.requeue, job("-I").request.requeue),
        (Requeue::SameId, Requeue::Never)
    );
}

#[test]
fn a_start_time_is_the_next_one_that_matches() {
    let now = date(2026, 12, 25).at(10, 30, 20, 0);
    for (text, meant) in [
        ("1030", "2026-12-25T10:30"),
        ("1029.59", "2026-12-26T10:29:59"),
        ("311200", "2026-12-31T12:00"),
        ("241200", "2027-01-24T12:00"),
        ("02291200", "2028-02-29T12:00"),
        ("2501011200", "2025-01-01T12:00"),
        ("210001011200", "2100-01-01T12:00"),
    ] {
        assert_eq!(
            text.parse::<StartTime>().unwrap().after(now),
            Some(meant.parse::<DateTime>().unwrap()),
            "{text}"
        );
    }
    for text in ["", "930", "2400", "1200.5", "13011200", "2702291200", "12:00", "１２００"] {
        assert!(text.parse::<StartTime>().is_err(), "{text}");
    }
}

#[test]
fn sbatch_is_given_the_same_request_in_its_own_words() {
    let script = b"#!/bin/sh\n#PBS -N x -q fast -j oe -o log -S /bin/sh\n#PBS -l nodes=2:ppn=4,walltime=25:00:00,mem=8gb\n";
    let borrowed = as_sbatch_options(script);
    let expected = "--time=25:00:00 --nodes=2 --ntasks-per-node=4 --mem-per-cpu=1024M --job-name=x --partition=fast --output=log";
    assert_eq!(
        (borrowed.words, borrowed.warnings),
        (words(expected), vec!["#PBS -S is ignored by sbatch".to_owned()])
    );
    assert_eq!(
        as_sbatch_options(b"#PBS -l select=3:ncpus=4\n").words,
        words("--ntasks=3 --cpus-per-task=4")
    );
    let broken = as_sbatch_options(b"#PBS -l nodes=x=1\n#SBATCH -n 1\n");
    assert!(
        broken.words.is_empty() && broken.warnings[0].contains("ignored: line 1"),
        "{broken:?}"
    );
    assert_eq!(as_sbatch_options(b"#SBATCH -n 1\n"), Default::default());
}

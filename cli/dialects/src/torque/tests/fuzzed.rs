//! Valid command lines and scripts, changed by the fuzzer and taken as far as their output.

use std::ffi::OsString;

use wasq_core::JobId;
use wasq_fuzz::{Fuzzer, accepted, assert_plain};

use super::{pro, running, submit_at, torque, waiting};
use crate::common::Notices;
use crate::torque::change::{QDEL, Qalter, Selection};
use crate::torque::maui::{CHECKJOB, Showq, parse_jobs};
use crate::torque::pbsdsh::Pbsdsh;
use crate::torque::qstat::Qstat;
use crate::torque::{Asked, as_sbatch_options};

const REQUESTS: [&str; 7] = [
    "-l nodes=2:ppn=4:gpus=1:fast+n1:ppn=2,walltime=1:30:00,pmem=512mb -N name",
    "-l select=2:ncpus=4:mpiprocs=2:mem=2gb:ngpus=1+ncpus=1 -l place=scatter:excl",
    "-l procs=6,mem=4096kw,cput=90,nice=3,feature=a -p 10 -r y -m abe",
    "-t 1-9,20%3 -o server:logs/ -e ${PBS_JOBID}.err -j oe -k n -d logs",
    "-a 202701150900.30 -v A=1,B='x,y',LANG -F a\t'b\tc' -S /bin/sh -V",
    "-W depend=afterok:1.server:2[3],afterany:4,umask=027 -A lab",
    "-J 1-10:2 -a 2359 -l ncpus=2,vmem=1gb -W depend=afterokarray:1[]",
];

fn fuzzer(samples: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Fuzzer {
    let folder = "cli/dialects/src/torque";
    Fuzzer::new(samples)
        .words_in(&format!("{folder}/qsub"))
        .words_in(&format!("{folder}/resources"))
}

fn submit(words: &[OsString], script: &[u8]) -> Option<()> {
    let results = [torque(), pro()].map(|server| {
        let submitted = submit_at(&server, words.to_vec(), script);
        let (job, warnings) = accepted(submitted.map_err(|(_, message)| message))?;
        assert_plain(&warnings);
        accepted(job.request.validate())
    });
    results[0].or(results[1])
}

#[track_caller]
fn wanted<T>(result: Result<T, Asked>) -> Option<T> {
    accepted(result.map_err(|(Asked::Text(text) | Asked::Wrongly(text))| text))
}

#[test]
fn qsub_options() {
    fuzzer(REQUESTS).rounds(3000).command_line(|words| submit(&words, b"true\n"));
}

#[test]
fn scripts() {
    let script = |line: &str| {
        let line = line.replace("a\t'b\tc'", "\"a 'b c'\"").replace("'x,y'", "x");
        format!("#!/bin/sh\n#PBS {}\necho\n#PBS -h\n", line.replace(" -", "\n#PBS -"))
    };
    fuzzer(REQUESTS.map(script)).file(|script| {
        as_sbatch_options(script);
        submit(&["job.sh".into()], script)
    });
}

#[test]
fn listings_and_changes() {
    let (server, job) = (torque(), waiting(2, "-l nodes=2:ppn=4,walltime=60").job);
    let views = [running(1, "-N 語é"), waiting(2, "-t 1-5")];
    let samples = [
        "qstat -f -1 1.server 2[]",
        "qstat -a -n -t -u alice,bob batch@server",
        "qalter -l walltime=90,pmem=1gb -N other -a 0900 -p 5 -h u 2",
        "qalter -l nodes=3:ppn=2 -W depend=afterok:1 2",
        "qdel -t 1-3 2[] 1",
        "pbsdsh -c 3 -v hostname",
        "pbsdsh -n 1 -o hostname",
        "showq -i -u alice",
        "checkjob -v 1",
    ];
    let fuzzer = Fuzzer::new(samples).words_in("cli/dialects/src/torque");
    fuzzer.rounds(3000).command_line(|mut words| {
        let notices = &mut Notices::default();
        match words.remove(0).to_str()? {
            "qstat" => {
                let qstat = wanted(Qstat::parse(words, notices))?;
                for operand in &qstat.operands {
                    let target = accepted(
                        qstat
                            .target(operand, &server)
                            .map_err(|it| it.at_submission(server.flavour())),
                    )?;
                    qstat.query(target, &server);
                }
                let mut listing = qstat.listing(&server);
                views.iter().for_each(|view| assert_plain(&listing.add(view)));
                assert_plain(&listing.finish());
            }
            "qalter" => {
                let controls =
                    wanted(Qalter::parse(words, notices))?.controls(&job, &[], &server, notices);
                accepted(controls.map_err(|it| it.at_submission(server.flavour())))?;
            }
            "qdel" => {
                drop(wanted(Selection::parse(&QDEL, words, notices))?.within(JobId(2).into()))
            }
            "pbsdsh" => {
                let slots = [("n1".into(), 2), ("n2".into(), 2)];
                accepted(wanted(Pbsdsh::parse(words, notices))?.tasks(&slots))?;
            }
            "showq" => {
                assert_plain(&wanted(Showq::parse(words, notices))?.show(&views, &[], &server))
            }
            _ => drop(wanted(parse_jobs(&CHECKJOB, words, notices))?),
        }
        assert_plain(&notices.to_string());
        Some(())
    });
}

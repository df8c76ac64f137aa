//! Valid command lines and files, changed by the fuzzer and taken as far as their output.

use std::ffi::OsString;

use wasq_fuzz::{Fuzzer, accepted, assert_plain};

use super::lab::{Lab, VARIED};
use crate::common::Notices;
use crate::oar::change::Change;
use crate::oar::nodes::Nodes;
use crate::oar::print::Print;
use crate::oar::stat::{Context, Listing, Stat};
use crate::oar::sub::parse_parameters;
use crate::oar::{Asked, OarError};

const REQUESTS: [&str; 6] = [
    "-l /nodes=2/core=2,walltime=1:30:00 -l core=3,walltime=2 -n name",
    "-l {cluster='a'}/switch=1/nodes=2/cpu=1+{cluster='g'}/gpu=2,walltime=0:10",
    "-l nodes=ALL/thread=2 -p host!='a1' -O out.%jobid% -E %jobname%.err",
    "-l nodes=BEST --checkpoint 600 --signal 12 --project lab",
    "--array 3 -t idempotent --notify [END,ERROR]mail:a@example.org",
    "-r 2030-01-02\t09:00:00 -l cpu=2,walltime=1",
];

fn submit(words: Vec<OsString>, script: &[u8]) -> Option<()> {
    let mut lab = Lab::new(VARIED);
    let job = accepted(lab.oarsub_with([vec!["true".into()], words].concat(), script));
    assert_plain(&lab.notices.to_string());
    let job = job?;
    ["", "-f", "-J", "-Y"].iter().for_each(|line| assert_plain(&lab.oarstat(line, &[&job])));
    Some(())
}

fn wanted<T>(asked: Result<Asked<T>, OarError>) -> Option<T> {
    if let Asked::Work(work) = accepted(asked)? { Some(work) } else { None }
}

#[test]
fn oarsub_options() {
    Fuzzer::new(REQUESTS)
        .words_in("cli/dialects/src/oar/sub")
        .command_line(|words| submit(words, b""));
}

#[test]
fn scripts_and_parameter_files() {
    let script = |line: &str| format!("#!/bin/sh\n#OAR {}\necho\n", line.replace(" -", "\n#OAR -"));
    let fuzzer = Fuzzer::new(REQUESTS.map(script)).words_in("cli/dialects/src/oar/sub");
    fuzzer.rounds(1000).file(|script| submit(Vec::new(), script));
    Fuzzer::new(["# runs\n1 'a b' \"c d\"\n\n2 $HOME *.in\n"])
        .file(|file| accepted(parse_parameters(file, "file".as_ref(), &mut Notices::default())));
}

#[test]
fn listings_and_changes() {
    let mut lab = Lab::new(VARIED);
    let (job, site) = (lab.oarsub("-l nodes=2 -n é true").unwrap(), lab.numbering());
    let samples = [
        "oarstat -f -j 1 -u alice",
        "oarstat --format 2 --sql state='Running'\tand\tjob_id\tin\t(1,2)",
        "oarstat -J --array 1",
        "oarnodes -s --sql host='a2'\tand\tcore>5",
        "oarnodes -J -r 3",
        "oarnodes -l a1 g2",
        "oardel -s USR1 --array 1 2",
    ];
    Fuzzer::new(samples).words_in("cli/dialects/src/oar").rounds(1000).command_line(|mut words| {
        let (notices, context) = (&mut Notices::default(), Context::default());
        match words.remove(0).to_str()? {
            "oarstat" => {
                let stat = wanted(Stat::parse(words, notices))?;
                if stat.condition.as_ref().is_none_or(|it| it.matches(&job, &context)) {
                    assert_plain(&Listing::new(&stat, &context).task(&job));
                }
            }
            "oarnodes" => {
                let nodes = wanted(Nodes::parse(words, notices))?;
                accepted(nodes.check(&site, notices))?;
                nodes.write(&site, &mut std::io::sink()).unwrap();
            }
            _ => drop(wanted(Change::delete(words, notices))?),
        }
        assert_plain(&notices.to_string());
        Some(())
    });
}

/// The first line is the command's, and the rest is its file.
#[test]
fn oarprint() {
    let file = "host = 'a1' , cpu = '1' , core = '1' , cpuset = '0'\n\
                host = 'a1' , cpu = '1' , core = '2' , cpuset = '1'\n";
    let lines = ["host -P host,cpuset -F %:% -C +", "core -P host -F @ -T @", "-l"];
    Fuzzer::new(lines.map(|line| format!("{line}\n{file}"))).text(|text| {
        let (line, file) = text.split_once('\n')?;
        let words = line.split(' ').map(OsString::from).collect();
        accepted(wanted(Print::parse(words, &mut Notices::default()))?.render(file.as_bytes()))
    });
}

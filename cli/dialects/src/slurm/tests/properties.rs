//! Seeded properties: whatever is typed, the commands answer, and what they print is plain text.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use fastrand::Rng;
use wasq_task::Environment;

use super::campus::Campus;
use super::now;
use crate::common::Notices;
use crate::slurm::step::Allocation;
use crate::slurm::{
    Asked, Kind, Tool, parse_script, sacct, scancel, scontrol, sinfo, squeue, surroundings,
};

const OPTIONS: &str = "-n -N -c -t -a -d -J -o -O -e -C -w -x -G -p -b -m -S -j -s --mem --mem-per-cpu --mem-per-gpu \
    --gres --gpus-per-node --gpus-per-task --cpus-per-gpu --ntasks-per-node --ntasks-per-gpu --time-min \
    --signal --export --nice --comment --exclusive --hint --t";
const VALUES: &str = "1 2 3 4 2-3 0 4294967295 65536 1G 1:30 now+1 n1 n[1-3] gpu:1 intel [intel|amd] afterok:1 \
    cyclic %j %.5j %x jobid:";
const NOISE: &[&[u8]] = &[
    b"-",
    b"--",
    b"=",
    b":",
    b",",
    b"%",
    b"[",
    b"]",
    b"(",
    b"|",
    b"?",
    b"@",
    b"+",
    b"_",
    b".",
    b"#",
    b"'",
    b"\"",
    b"\\",
    b" ",
    b"\t",
    b"\r",
    b"\x1b[2J",
    b"\xe9",
    b"\xc3\xa9",
    b"\xe2\x80\x93",
    b"\xc2\xa0",
    b"\xe2\x80\x9c",
    b"99999999999999999999",
];

fn pick(rng: &mut Rng, list: &str) -> Vec<u8> {
    rng.choice(list.split_whitespace().collect::<Vec<_>>()).unwrap().into()
}

/// Options with values, a few of them spoilt.
fn random_words(rng: &mut Rng) -> Vec<Vec<u8>> {
    let mut words: Vec<_> =
        (0..rng.usize(1..4)).flat_map(|_| [pick(rng, OPTIONS), pick(rng, VALUES)]).collect();
    for _ in 0..rng.usize(..3) {
        let at = rng.usize(..words.len());
        let cut = rng.usize(..=words[at].len());
        words[at].splice(cut..cut, rng.choice(NOISE).unwrap().iter().copied());
    }
    words
}

#[track_caller]
fn assert_plain(text: &str) {
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
}

#[test]
fn any_script_is_queued_or_refused_with_a_cause() {
    let (mut rng, mut queued) = (Rng::with_seed(5), 0);
    for _ in 0..3000 {
        let script =
            [b"#!/bin/sh\n#SBATCH ".as_slice(), &random_words(&mut rng).join(&b' ')].concat();
        let mut notices = Notices::default();
        match parse_script(&script, now(), &mut notices) {
            Ok(asked) => {
                let mut campus = Campus::larger();
                asked.files(Path::new("/w"), &mut notices);
                let spec = campus
                    .spec(&asked, Kind::Batch, &mut notices)
                    .map_err(|error| assert_plain(&error.report("sbatch")));
                let id = spec
                    .ok()
                    .filter(|spec| spec.validate().is_ok())
                    .and_then(|spec| campus.queue(spec).ok());
                queued += usize::from(id.is_some());
                for (job, identity) in campus.started.values() {
                    assert!(surroundings(job, *identity).slots.iter().any(|slot| slot.1 > 0));
                }
                for view in campus.views() {
                    assert_plain(&scontrol::job(
                        view,
                        &campus.context(),
                        &scontrol::Options::default(),
                    ));
                }
            }
            Err(error) => assert_plain(&error.report("sbatch")),
        }
        assert_plain(&notices.to_string());
    }
    assert!(queued > 75, "only {queued} scripts got as far as the queue");
}

#[test]
fn a_step_never_takes_more_cores_than_its_job_has() {
    let (mut rng, mut campus, mut laid_out) = (Rng::with_seed(6), Campus::larger(), 0);
    let id = campus.sbatch("-N 3 -n 7");
    let (job, identity) = &campus.started[&id];
    let around = surroundings(job, *identity);
    let allocation = Allocation::new(job.placement.as_ref(), *identity, &around.slots, 1);
    for _ in 0..5000 {
        let mut line = String::new();
        for option in ["-n", "-N", "-c", "--ntasks-per-node", "-r", "-w n", "-x n"] {
            line.extend(rng.bool().then(|| {
                format!(
                    "{option}{}{} ",
                    if option.starts_with("--") { "=" } else { "" },
                    rng.u32(1..4)
                )
            }));
        }
        let (asked, notices) = (
            super::try_asked(Tool::Srun, &format!("{line} true")).unwrap(),
            &mut Notices::default(),
        );
        let busy = [rng.u32(..2), rng.u32(..2), rng.u32(..2)];
        let Some(layout) = asked
            .needs(&allocation, &around.env, notices)
            .ok()
            .and_then(|needs| needs.lay_out(&allocation, &busy))
        else {
            continue;
        };
        laid_out += 1;
        assert!(asked.tasks.is_none_or(|tasks| tasks == layout.tasks()), "{line}");
        for &(node, tasks) in &layout.shares {
            assert!(
                tasks > 0 && tasks * layout.cores_each + busy[node] <= allocation.nodes[node].cores,
                "{line}"
            );
        }
    }
    assert!(laid_out > 200);
}

#[test]
fn any_command_line_gets_an_answer() {
    let (mut rng, mut campus, env) = (Rng::with_seed(7), Campus::larger(), Environment::new());
    campus.sbatch("-J '\x1b]0;x\x07é' --comment='\x1b[2J' -a 1-30");
    let (views, context) = (campus.views(), campus.context());
    for _ in 0..1500 {
        let words: Vec<_> =
            random_words(&mut rng).into_iter().take(2).map(OsString::from_vec).collect();
        let notices = &mut Notices::default();
        let nodes = || campus.scheduler.nodes().collect();
        let answers = [
            squeue::Listing::parse(&words, &env, notices)
                .and_then(|it| it.text(views.clone(), &context)),
            sinfo::Listing::parse(&words, &env, notices).and_then(|it| it.text(nodes(), &context)),
            sacct::Listing::parse(&words, &env, now(), notices)
                .map(|it| it.text(views.clone(), &context)),
            scancel::Options::parse(&words, &env, notices).map(|_| String::new()),
            scontrol::parse(&words, &env, notices).map(|_| String::new()),
            Asked::parse(Tool::Srun, &words, &env, now(), notices).map(|_| String::new()),
        ];
        // A format's own text is the caller's, and is printed as it is.
        let is_own_text =
            words.iter().any(|word| word.as_encoded_bytes().iter().any(u8::is_ascii_control));
        for answer in answers {
            assert_plain(
                &answer
                    .map(|text| if is_own_text { String::new() } else { text })
                    .unwrap_or_else(|error| error.report("squeue")),
            );
        }
    }
}

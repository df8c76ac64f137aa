//! Seeded, so that a failure can be run again.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use fastrand::Rng;
use wasq_core::{Chunk, NodePart, Shape};

use super::{pro, submit, submit_at, torque, waiting, words};
use crate::common::Notices;
use crate::torque::change::Qalter;
use crate::torque::pbsnodes::Pbsnodes;
use crate::torque::qstat::Qstat;
use crate::torque::{ResourceList, as_sbatch_options, parse_id};

const OPTIONS: [&str; 16] = [
    "-l", "-l", "-l", "-l", "-W", "-W", "-v", "-t", "-a", "-o", "-N", "-F", "-k", "-p", "–l", "-n",
];
#[rustfmt::skip]
const PIECES: &[&[u8]] = &[
    b"nodes=", b"select=", b"place=", b"walltime=", b"mem=", b"pmem=", b"procs=", b"feature=", b"depend=", b"x=",
    b":ppn=", b":ncpus=", b":gpus=", b":mpiprocs=", b":mem=", b"afterok:", b"before:", b"on:", b"pack", b"n1", b"gb", b"A",
    b"0", b"1", b"2", b"2", b"1200", b"10000000", b"4294967296", b"18446744073709551615",
    b":", b",", b"+", b"=", b"-", b".", b"%", b"[", b"]", b"|", b"\"", b"'", b"\\", b"$", b"${", b"~", b"/", b" ", b"#",
    b"\0", b"\x1b", b"\n", b"\xe9", "é".as_bytes(), "\u{a0}".as_bytes(), "“".as_bytes(),
];

fn value(random: &mut Rng) -> Vec<u8> {
    (0..random.usize(1..7)).flat_map(|_| PIECES[random.usize(..PIECES.len())]).copied().collect()
}

#[test]
fn any_input_is_taken_or_refused_in_plain_text() {
    let (mut random, servers) = (Rng::with_seed(5), [torque(), pro()]);
    let mut accepted = 0;
    for round in 0..5000 {
        let pairs = (0..random.usize(1..3))
            .map(|_| [OPTIONS[random.usize(..OPTIONS.len())].into(), value(&mut random)]);
        let line: Vec<Vec<u8>> = pairs.flatten().collect();
        let script = [b"#PBS ", line.join(&b' ').as_slice()].concat();
        let line: Vec<OsString> = line.into_iter().map(OsString::from_vec).collect();
        for result in [
            submit_at(&servers[round % 2], line.clone(), b""),
            submit_at(&servers[round % 2], words("j"), &script),
        ] {
            accepted += usize::from(result.is_ok());
            let said = result.map_or_else(|(_, message)| message, |(_, warnings)| warnings);
            assert!(!said.contains(|c: char| c.is_control() && c != '\n'), "{line:?}: {said:?}");
        }
        as_sbatch_options(&script);
        parse_id(&line[1].to_string_lossy());
        let notices = &mut Notices::default();
        drop((
            Qstat::parse(line.clone(), notices),
            Pbsnodes::parse(line.clone(), notices),
            Qalter::parse(line, notices),
        ));
    }
    assert!((1000..9000).contains(&accepted), "{accepted} accepted: the inputs are too alike");
}

#[test]
fn a_sum_asks_for_the_cores_that_it_names_and_is_remembered_as_written() {
    let mut random = Rng::with_seed(6);
    for _ in 0..1000 {
        let (name, field) = [("nodes", "ppn"), ("select", "ncpus")][random.usize(..2)];
        let parts: Vec<(u32, u32)> =
            (0..random.usize(1..6)).map(|_| (random.u32(1..50), random.u32(1..9))).collect();
        let sum: Vec<_> =
            parts.iter().map(|(count, cores)| format!("{count}:{field}={cores}")).collect();
        let place = ["free", "pack", "scatter:excl"][random.usize(..3)];
        let list = format!("{name}={},other=\"a,b\",place={place}", sum.join("+"));
        let line = format!("-l '{list}'");

        let resources = submit(&line, "").unwrap().0.request.resources;
        let cores = resources.alternatives[0].groups.iter().map(|group| match group.shape {
            Shape::Chunks { count, each: Chunk::Cores(cores), .. }
            | Shape::Nodes {
                count: Some(count),
                each: NodePart::Chunks { count: 1, each: Chunk::Cores(cores) },
            } => count * cores,
            shape => panic!("{list} gave {shape:?}"),
        });
        assert_eq!(
            cores.sum::<u32>(),
            parts.iter().map(|(count, cores)| count * cores).sum::<u32>(),
            "{list}"
        );

        let mut written = ResourceList::default();
        written.add(&list).unwrap();
        assert_eq!(ResourceList::of(&waiting(1, &line).job), written, "{list}");
    }
}

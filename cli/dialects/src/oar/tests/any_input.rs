//! Seeded random input to every parser.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use fastrand::Rng;
use wasq_fuzz::rounds;

use super::lab::{Lab, VARIED, work};
use crate::common::Notices;
use crate::oar::change::Change;
use crate::oar::nodes::Nodes;
use crate::oar::print::Print;
use crate::oar::shell::Shell;
use crate::oar::stat::Stat;
use crate::oar::sub::{parse_parameters, readings};

const OPTIONS: &str = "-l -l -l -l -p -t -q -n -O -r -a -d -I -J -s -j -u -c -F --array --sql \
    --notify --signal --checkpoint --project --name= –l −−hold -- -";
const PIECES: &str = "nodes= core= cpu= gpu= thread= cluster= switch= walltime= ,walltime= ALL BEST \
    0 1 1 2 2 3 4294967295 99999999999 / / / + , : { } ( ) ' \" = > AND NOT IN host a1 'g' % %jobid% \
    # $ \\ ~/ [END] mail: besteffort 2030-01-02 ‘ ” – \u{a0} é \x1b \0 \u{202e}";

fn pick(rng: &mut Rng, list: &'static str) -> &'static [u8] {
    rng.choice(list.split(' ').collect::<Vec<_>>()).unwrap().as_bytes()
}

fn value(rng: &mut Rng) -> Vec<u8> {
    let piece = |rng: &mut Rng| match rng.u8(..20) {
        0 => vec![rng.u8(..)],
        1 => vec![rng.choice(*b" \t\r\n").unwrap()],
        _ => pick(rng, PIECES).to_vec(),
    };
    (0..rng.usize(..8)).flat_map(|_| piece(rng)).collect()
}

/// Mostly valid, so that it gets past the grammar.
fn request(rng: &mut Rng) -> String {
    let level = |rng: &mut Rng| {
        let name = pick(rng, "cluster switch nodes nodes cpu gpu core core thread");
        [b"/", name, b"=", pick(rng, "1 1 1 2 2 3 9 ALL BEST 4294967295")].concat()
    };
    let group = |rng: &mut Rng| (0..rng.usize(1..4)).flat_map(|_| level(rng)).collect::<Vec<_>>();
    let groups: Vec<_> = (0..rng.usize(1..3)).map(|_| group(rng)).collect();
    let walltime = format!(",walltime={}:{}", rng.u32(..50), rng.u32(1..100));
    String::from_utf8(groups.join(&b'+')).unwrap() + &walltime
}

#[track_caller]
fn assert_plain(text: &str) {
    wasq_fuzz::assert_plain(text);
    assert!(!text.contains('\t'), "{text:?}");
}

#[test]
fn nothing_panics_and_no_message_has_a_control_character() {
    rounds(1500, |rng, notes| {
        let pairs: Vec<_> =
            (0..rng.usize(..4)).map(|_| [pick(rng, OPTIONS).to_vec(), value(rng)]).collect();
        let words = || pairs.concat().into_iter().map(OsString::from_vec).collect::<Vec<_>>();
        let line = |pair: &[Vec<u8>; 2]| [b"#OAR ", &pair.join(&b' ')[..], b"\n"].concat();
        let script: Vec<u8> = pairs.iter().flat_map(line).collect();
        notes.add(script.escape_ascii().to_string());

        let mut lab = Lab::new(VARIED);
        for (words, script) in [(words(), &b""[..]), (Vec::new(), &script)] {
            match lab.oarsub_with([vec!["true".into()], words].concat(), script) {
                Ok(job) => {
                    assert_plain(&(lab.oarstat("-f", &[&job]) + &lab.oarstat("-J", &[&job])))
                }
                Err(error) => assert_plain(&error.to_string()),
            }
            assert_plain(&lab.notices.to_string());
        }
        let notices = &mut Notices::default();
        let printed = |asked| work::<Print>(asked).render(&script);
        let errors = [
            Stat::parse(words(), notices).err(),
            Nodes::parse(words(), notices).err(),
            Change::delete(words(), notices).err(),
            Shell::parse(words(), notices).err(),
            Print::parse(words(), notices).and_then(printed).err(),
            parse_parameters(&value(rng), "file".as_ref(), notices).err(),
        ];
        errors.iter().flatten().for_each(|error| assert_plain(&error.to_string()));
        assert_plain(&notices.to_string());
        readings(&OsString::from_vec(value(rng)), None);
    });
}

#[test]
fn the_request_that_oarstat_shows_asks_for_the_same_again() {
    let (mut lab, mut accepted) = (Lab::new(VARIED), 0);
    rounds(1500, |rng, _| {
        let request = request(rng);
        let Ok(job) = lab.oarsub(&format!("--hold -l {request} true")) else { return };
        let again = lab.oarsub(&format!("--hold {} true", lab.field(&job, "wanted_resources")));
        assert_eq!(again.expect(&request).job.resources, job.job.resources, "{request}");
        accepted += 1;
    });
    assert!(accepted > 100, "only {accepted} requests were accepted");
}

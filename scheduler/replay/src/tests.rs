use wasq_core::PriorityWeights;

use crate::Discipline::{Conservative, Easy, EasyShortestFirst, Fcfs};
use crate::{Discipline, Summary, Trace, TraceJob, replay};

/// Each job is its submit time, run time, limit and size.
fn trace(processors: u32, jobs: &[(u64, u64, u64, u32)]) -> Trace {
    let job =
        |&(submit, run, limit, processors)| TraceJob { submit, run, limit, processors, user: None };
    Trace { processors, jobs: jobs.iter().map(job).collect(), dropped: 0 }
}

fn starts(trace: &Trace, discipline: Discipline) -> Vec<u64> {
    replay(trace, &PriorityWeights::default(), discipline.backfill()).unwrap()
}

#[test]
fn easy_protects_the_first_waiting_job_and_conservative_all() {
    // The last job fits beside the second, but would hold up the third.
    let jobs = [(0, 100, 100, 3), (1, 100, 100, 2), (2, 100, 100, 4), (3, 300, 300, 1)];
    let trace = trace(4, &jobs);
    assert_eq!(starts(&trace, Fcfs), [0, 100, 200, 300]);
    assert_eq!(starts(&trace, Easy), [0, 100, 303, 3]);
    assert_eq!(starts(&trace, Conservative), [0, 100, 200, 300]);
}

#[test]
fn a_gap_goes_to_the_oldest_or_the_shortest_that_ends_in_time() {
    let waiting = [(1, 10, 10, 2), (2, 5, 95, 1), (3, 60, 60, 1), (4, 30, 40, 1)];
    let trace = trace(2, &[&[(0, 100, 100, 1), (0, 10, 10, 1)], &waiting[..]].concat());
    assert_eq!(starts(&trace, Easy), [0, 0, 100, 110, 10, 110]);
    assert_eq!(starts(&trace, EasyShortestFirst), [0, 0, 100, 110, 40, 10]);
}

#[test]
fn fair_share_lets_a_new_user_pass_a_heavy_one() {
    let mut trace =
        trace(1, &[(0, 9000, 9000, 1), (1, 9000, 9000, 1), (2, 10, 10, 1), (3, 10, 10, 1)]);
    trace.jobs[3].user = Some(2);
    let fair = PriorityWeights { fair_share: 1000.0, ..PriorityWeights::default() };
    assert_eq!(starts(&trace, Easy), [0, 9000, 18_000, 18_010]);
    assert_eq!(replay(&trace, &fair, Easy.backfill()).unwrap(), [0, 9010, 18_010, 9000]);
}

#[test]
fn a_machine_may_be_larger_than_a_node() {
    let trace = trace(100_000, &[(0, 10, 10, 90_000), (0, 10, 10, 100_000), (0, 10, 10, 10_000)]);
    assert_eq!(starts(&trace, Easy), [0, 10, 0]);
}

#[test]
fn no_policy_overfills_the_machine_and_fcfs_keeps_the_order() {
    let mut random = fastrand::Rng::with_seed(3);
    let job = |number: u64| {
        let run = random.u64(1..200);
        (number / 2 * 60, run, run * random.u64(1..4), random.u32(1..=16))
    };
    let trace = trace(16, &Vec::from_iter((0..80).map(job)));
    for discipline in Discipline::ALL {
        let starts = starts(&trace, discipline);
        assert_eq!(starts.is_sorted(), discipline == Fcfs);
        for (job, now) in trace.jobs.iter().zip(&starts) {
            let all = trace.jobs.iter().zip(&starts);
            let running = all.filter(|&(other, &start)| (start..start + other.run).contains(now));
            assert!(job.submit <= *now && running.map(|(it, _)| it.processors).sum::<u32>() <= 16);
        }
    }
}

#[test]
fn the_summary_bounds_the_slowdown_of_short_jobs() {
    let summary = Summary::of(&trace(2, &[(10, 95, 95, 2), (10, 5, 5, 1)]), &[10, 105]);
    let wanted = Summary {
        mean_wait_seconds: 47.5,
        median_wait_seconds: 0,
        p95_wait_seconds: 95,
        max_wait_seconds: 95,
        mean_bounded_slowdown: 5.5,
        makespan_seconds: 100,
        utilisation: 0.975,
    };
    assert_eq!(summary, wanted);
}

const RECORDS: &str = "; MaxProcs: 4 (2 2)
1 20 0 50 2 -1 -1 3 30 -1 1 7
2 10 0 50.00 2 -1 -1 -1 -1 -1 1 -1
3 30 0 0 2 -1 -1 2 30 -1 1 7
4 30 0 50 8 -1 -1 2 30 -1 1 7
5 -1 0 50 2 -1 -1 2 30 -1 1 7
";

#[test]
fn records_follow_the_rules_of_the_replay_however_they_were_saved() {
    let mut wanted = Trace { dropped: 3, ..trace(4, &[(10, 50, 50, 2), (20, 30, 30, 3)]) };
    wanted.jobs[1].user = Some(7);
    for saved in [
        RECORDS.as_bytes().to_vec(),
        [b"\xef\xbb\xbf; caf\xe9\r\n", RECORDS.replace('\n', " \r\n\r\n").as_bytes()].concat(),
        RECORDS.trim_end().replace(' ', "\t").replace('\n', "\r").into_bytes(),
    ] {
        assert_eq!(Trace::parse(&saved, None).unwrap(), wanted);
    }
    assert_eq!(Trace::parse(RECORDS.as_bytes(), Some(8)).unwrap().jobs.len(), 3);
}

#[test]
fn a_bad_trace_is_refused_with_its_line() {
    for (from, to, message) in [
        ("50.00", "5O", "line 3: field 4, the run time, is '5O', which is not a number"),
        ("50.00", "999999999", "line 3: field 4, the run time, is '999999999', which is over"),
        ("3 30 0 0", "3 30 0", "line 4: it has 11 fields, and the first job has 12"),
        ("; MaxProcs: 4", "jobs", "line 1: a job is 18 numbers"),
        ("MaxProcs: 4", "MaxProcs: 0", "line 1: MaxProcs must be"),
        ("MaxProcs", "MaxNodes", "it has no header line"),
        ("MaxProcs: 4", "MaxProcs: 1", "it has no job that ran and fits the machine; 5 records"),
        (RECORDS, "", "it holds no job"),
        (";", "\x1f\0", "it is not plain text"),
    ] {
        let error = Trace::parse(RECORDS.replace(from, to).as_bytes(), None).unwrap_err();
        assert!(error.to_string().starts_with(message), "{error}");
    }
}

//! What other programs wrote: workload traces, timelines, and the answers of a site's batch system.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use wasq_core::{Backfill, PriorityWeights};
use wasq_fuzz::{Fuzzer, accepted, assert_plain};
use wasq_pilot::{Output, batch};
use wasq_protocol::pilot::BatchSystem;
use wasq_replay::{Trace, replay};
use wasq_timeline::{Call, Chart, Message, Timeline, Totals, Track};

#[test]
fn workload_traces() {
    let sample = "; MaxProcs: 8\n\
        1 0 5 100 4 -1 -1 4 200 -1 1 7 1 -1 1 -1 -1 -1\n\
        2 10 0 50.5 8 -1 -1 -1 -1 -1 1 9 1 -1 1 -1 -1 -1\n\
        3 20 0 30 2 -1 -1 2 60 -1 0 7 1 -1 1 -1 -1 -1\n";
    Fuzzer::new([sample]).rounds(1000).file(|text| {
        let trace = accepted(Trace::parse(text, None))?;
        let starts = replay(&trace, &PriorityWeights::default(), Backfill::default()).unwrap();
        assert!(trace.jobs.iter().zip(starts).all(|(job, start)| start >= job.submit));
        Some(())
    });
}

/// One machine's part of a job of two ranks, each of which sends and then receives.
fn timeline(rank: u16) -> Timeline {
    let call = |start, is_sent: bool| Call {
        function: is_sent.into(),
        start,
        end: start + 500,
        count: 1,
        waits: !is_sent,
        messages: vec![Message { is_sent, peer: 1 - rank, bytes: 8, ..Message::default() }],
        ..Call::default()
    };
    let (calls, end) = (vec![call(1000, true), call(2000, false)], 3000);
    let totals = Totals { waiting: 500, ..Totals::default() };
    Timeline {
        functions: vec!["MPI_Recv".into(), "MPI_Send".into()],
        tracks: vec![Track { rank, node: "pc".into(), end, calls, totals, ..Track::default() }],
        end,
        is_modelled: false,
    }
}

fn joined_file(other: Timeline) -> Vec<u8> {
    let (mut whole, mut file) = (timeline(0), Vec::new());
    whole.add(other);
    whole.write(Some(7), &mut file).unwrap();
    file
}

#[test]
fn a_sound_timeline_from_another_machine_gives_a_file_that_can_be_read() {
    Fuzzer::new([serde_json::to_vec(&timeline(1)).unwrap()]).words("true false").file(|text| {
        let other = serde_json::from_slice(text).ok().filter(Timeline::is_sound)?;
        Some(Chart::read(&joined_file(other)).unwrap())
    });
}

#[test]
fn timeline_files() {
    Fuzzer::new([joined_file(timeline(1))]).file(|text| {
        let chart = accepted(Chart::read(text))?;
        for lane in &chart.lanes {
            let times = lane.slices.iter().flat_map(|slice| [slice.start, slice.end]);
            assert!([0.0].into_iter().chain(times).chain([chart.duration]).is_sorted());
            assert!((0.0..=1.0).contains(&lane.summary.waiting_share()));
        }
        assert!(chart.arrows.iter().all(|it| it.from.0.max(it.to.0) < chart.lanes.len()));
        Some(())
    });
}

#[test]
fn answers_of_a_batch_system() {
    let samples = [
        "Billing 4 cores\n1;far\n",
        "OAR_JOB_ID=1\n",
        "1.head.example.org\n",
        "1 PENDING Priority\n2 TIMEOUT TimeLimit\n",
        "2: Launching\n1: Error\n",
        "Job Id: 1.a\n    job_state = Q\nqstat: Unknown Job Id Error 2.a\n",
        "1-00:01:05\n",
        "600",
        r#"{"1": {"startTime": 960}}"#,
        "  resources_used.walltime = 00:00:40\n  Resource_List.walltime = 00:10:00\n",
        "  Walltime.Remaining = 571\n",
    ];
    let (jobs, now) =
        (["1", "2"].map(String::from), SystemTime::UNIX_EPOCH + Duration::from_secs(1000));
    Fuzzer::new(samples).words_in("scheduler/pilot/src/systems").text(|text| {
        for system in [BatchSystem::Slurm, BatchSystem::Oar, BatchSystem::Pbs].map(batch) {
            if let Some(id) = system.job_id(text) {
                assert!(id.starts_with(|first: char| first.is_ascii_digit()), "{id} is no id");
                assert_plain(&system.cancellation(&id).concat());
            }
            for status in [0, 153 << 8].map(ExitStatus::from_raw) {
                let answer = Output { status, stdout: text.into(), stderr: text.into() };
                let listing = system.listing(&jobs, &answer);
                assert!(listing.is_none_or(|it| jobs.iter().all(|job| it.contains_key(job))));
            }
            let usual = |name: &str| {
                let value = if name.ends_with("ID") { "1" } else { "600" };
                (!name.ends_with("END_TIME")).then(|| value.into())
            };
            system.time_left(&usual, &|_| Some(text.into()), now);
            system.time_left(&|_| Some(text.into()), &|_| None, now);
        }
        Some(())
    });
}

use super::*;

fn call(start: u64, end: u64, is_sent: bool, peer: u16) -> Call {
    let messages = vec![Message { is_sent, peer, bytes: 8, ..Message::default() }];
    Call {
        function: is_sent.into(),
        start,
        end,
        count: 1,
        waits: !is_sent,
        messages,
        ..Call::default()
    }
}

fn machine(rank: u16, end: u64, calls: Vec<Call>) -> Timeline {
    let waiting = calls.iter().filter(|it| it.waits).map(|it| it.end - it.start).sum();
    let totals = Totals { waiting, ..Totals::default() };
    Timeline {
        functions: vec!["MPI_Recv".into(), "MPI_Send".into()],
        tracks: vec![Track { rank, node: "pc".into(), end, calls, totals, ..Track::default() }],
        end,
        is_modelled: false,
    }
}

fn written(timeline: &Timeline) -> String {
    assert!(timeline.is_sound());
    let mut file = Vec::new();
    timeline.write(Some(7), &mut file).unwrap();
    String::from_utf8(file).unwrap()
}

/// Rank 1's clock is `ahead` of rank 0's, and each message takes a microsecond.
fn ping_pong(ahead: u64) -> Timeline {
    let first = vec![call(1000, 1100, true, 1), call(2000, 6000, false, 1)];
    let second =
        vec![call(ahead, ahead + 2000, false, 0), call(ahead + 5000, ahead + 5100, true, 0)];
    let mut timeline = machine(0, 8000, first);
    timeline.add(machine(1, ahead + 50_000, second));
    timeline
}

#[test]
fn a_file_gives_back_its_calls_messages_and_shares() {
    let chart = Chart::read(written(&ping_pong(0)).as_bytes()).unwrap();
    let names: Vec<_> = chart.lanes[0].slices.iter().map(|slice| &*slice.name).collect();
    assert_eq!(names, ["computing", "MPI_Send", "computing", "MPI_Recv", "computing"]);
    assert_eq!((chart.job, chart.lanes[0].summary.waiting_share()), (Some(7), 0.5));
    let arrows: Vec<_> = chart.arrows.iter().map(|it| (it.from, it.to, it.bytes)).collect();
    assert_eq!(arrows, [((0, 1.002), (1, 1.998), 8), ((1, 5.002), (0, 5.998), 8)]);
}

#[test]
fn messages_set_the_clocks_of_machines() {
    let timeline = ping_pong(1_000_000);
    let flights =
        joining::pairs(&timeline.tracks).into_iter().map(|[a, b]| b.call.end - a.call.start);
    assert_eq!(flights.collect::<Vec<_>>(), [1000, 1000]);
}

#[test]
fn the_fullest_timeline_fits_the_largest_file() {
    let mut timeline = machine(0, END_OF_TIME - 1, Vec::new());
    timeline.functions = vec!["MPI_Dist_graph_create_adjacent".into()];
    let (month, tracks) = (2_592_000_000_000_001, timeline.tracks.remove(0));
    for (rank, thread) in (0..MAX_RANKS).flat_map(|it| (0..MAX_THREADS).map(move |to| (it, to))) {
        let calls = (1..=(MAX_RECORDS / MAX_TRACKS + 2) as u64).map(|index| Call {
            start: month + index * 2_000_000_002,
            end: month + index * 2_000_000_002 + 1_000_000_001,
            count: u32::MAX,
            waits: true,
            ..Call::default()
        });
        let (node, calls) = ("n".repeat(300), calls.collect());
        timeline.tracks.push(Track { rank, thread, node, calls, ..tracks.clone() });
    }
    assert!(written(&timeline).len() as u64 <= MAX_FILE_BYTES);
}

#[test]
fn a_timeline_past_its_bounds_is_not_sound() {
    let changes: [fn(&mut Timeline); 4] = [
        |it| it.tracks[0].calls[0].function = 2,
        |it| it.tracks[0].calls[0].start = u64::MAX,
        |it| it.functions[0] = "\"".into(),
        |it| it.tracks[0].calls = vec![Call::default(); 2 * MAX_RECORDS],
    ];
    for change in changes {
        let mut timeline = ping_pong(0);
        change(&mut timeline);
        assert!(!timeline.is_sound());
    }
}

#[test]
fn a_file_that_was_tampered_with_is_refused_or_kept_in_bounds() {
    let file = written(&ping_pong(0));
    let read = |from: &str, to: &str| Chart::read(file.replace(from, to).as_bytes());
    assert!(matches!(read("\"wasq_trace\":1", "\"wasq_trace\":2"), Err(ReadError::Version { .. })));
    let error = read("\"ph\":\"X\"", "\"ph\":\"secret\"").unwrap_err().to_string();
    assert_eq!(error, "it is not a trace as wasq writes them: see line 4");
    for (from, to) in
        [("\"dur\":0.1", "\"dur\":1e300"), ("\"ts\":", "\"ts\":-"), ("\"dur\":", "\"dur\":-")]
    {
        let chart = read(from, to).unwrap();
        for slices in chart.lanes.iter().map(|lane| &lane.slices) {
            let times = slices.iter().flat_map(|slice| [slice.start, slice.end]);
            assert!([0.0].into_iter().chain(times).chain([chart.duration]).is_sorted(), "{to}");
        }
    }
}

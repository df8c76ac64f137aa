use wasq_core::Filter;

use super::{asked, now, try_asked};
use crate::slurm::Tool;
use crate::slurm::values::time::{Lean, moment_text, parse_limit, parse_moment, short_span};
use crate::slurm::values::{constraint, dependency, ids, memory, words};

/// Each case is `SPELLING => SHOWN`, where nothing is shown for one that is refused.
#[track_caller]
fn check(cases: &str, show: impl Fn(&str) -> Option<String>) {
    for case in cases.split(';') {
        let (spelling, shown) = case.split_once("=>").unwrap();
        assert_eq!(show(spelling.trim()).unwrap_or_default(), shown.trim(), "{spelling}");
    }
}

#[test]
fn time_limits_are_read_as_slurm_does_and_keep_their_seconds() {
    let cases =
        "5 => 5:00; 90 => 1:30:00; 0 => UNLIMITED; 0:01 => 0:01; 1:30 => 1:30; 0:90 => 1:30;
        1:02:03 => 1:02:03; 25:00:00 => 1-01:00:00; 100:100:100 => 4-05:41:40; 1-0 => 1-00:00:00;
        1-2 => 1-02:00:00; 1-2:3 => 1-02:03:00; 1-2:3:4 => 1-02:03:04; 365-0 => 365-00:00:00;
        1- => 1-00:00:00; UNLIMITED => UNLIMITED; infinite => UNLIMITED; -1 => UNLIMITED;
        -5 =>; 1h =>; 1.5 =>; 1:2:3:4 =>; :30 =>; =>; +5 =>; 4000-0 =>; 99999999999 =>";
    check(cases, |text| parse_limit(text).ok().map(short_span));
}

#[test]
fn memory_is_read_in_every_unit_and_rounded_up_to_mebibytes() {
    let cases = "100 => 100M; 100m => 100M; 100MB => 100M; 1g => 1G; 1gb => 1G; 1024 => 1G; 1536 => 1.50G;
        2048M => 2G; 4000 => 4000M; 1K => 1M; 1024K => 1M; 1025K => 2M; 1t => 1T; 512 => 512M; 0 => 0;
        1GiB =>; 1.5G =>; 100B =>; -1 =>; abc =>; =>; 99999999999999P =>";
    check(cases, |text| memory::parse(text).ok().map(memory::text));
    for (tool, program) in [(Tool::Sbatch, ""), (Tool::Srun, "true"), (Tool::Salloc, "")] {
        assert_eq!(
            try_asked(tool, &format!("--mem=1t {program}")).unwrap().memory.unwrap().1,
            1 << 40
        );
    }
}

#[test]
fn start_times_are_read_in_every_form() {
    let cases = "now+1hour => 2026-12-25T11:34:15; now+90 => 2026-12-25T10:35:45; now => 2026-12-25T10:34:15;
        now+2days => 2026-12-27T10:34:15; now-1min => 2026-12-25T10:33:15; tomorrow => 2026-12-26T00:00:00;
        midnight => 2026-12-26T00:00:00; noon => 2026-12-25T12:00:00; teatime => 2026-12-25T16:00:00;
        16:00 => 2026-12-25T16:00:00; 9:00 => 2026-12-26T09:00:00; 4:30pm => 2026-12-25T16:30:00;
        12am => 2026-12-26T00:00:00; 2030-01-02 => 2030-01-02T00:00:00; 010230 => 2030-01-02T00:00:00;
        2030-01-02T03:04:05 => 2030-01-02T03:04:05; 01/02/30-08:00 => 2030-01-02T08:00:00;
        01/02 => 2027-01-02T00:00:00; bogus =>; 2030-13-01 =>; 25:00 =>; now+1year =>; now+ =>; é =>";
    check(cases, |text| parse_moment(text, now(), Lean::Future).ok().map(moment_text));
    check("9:00 => 2026-12-25T09:00:00", |text| {
        parse_moment(text, now(), Lean::Past).ok().map(moment_text)
    });
}

#[test]
fn arrays_are_shown_as_slurm_shows_them() {
    let cases =
        "1-10%2 => 1-10%2; 0-15:4 => 0,4,8,12; 1,3,5-7 => 1,3,5-7; 5 => 5; 3,1,2 => 1-3; 1,1 => 1;
        1-3%0 => 1-3; 1-10:3%2 => 1,4,7,10%2; [1-3] => 1-3; 1-3, => 1-3; 1-10000 => 1-10000;
        1-9999:2 => 1-9999:2; 5-1 =>; 1-3:0 =>; -1 =>; a =>";
    check(cases, |text| {
        let array = ids::parse_array(text).ok()?;
        Some(ids::indices_text(&array, std::slice::from_ref(&(0..array.tasks()))))
    });
}

#[test]
fn job_ids_may_name_ranges_of_tasks_and_steps() {
    let cases =
        "7 => 7; 7,8_2 => 7 8_2; 1_[6-7,9],3 => 1_6 1_7 1_9 3; 4_* => 4; 5.batch => 5; abc =>;
        1_ =>; 1_[1-999999] =>";
    check(cases, |text| {
        let targets = ids::parse_targets(text).ok()?;
        Some(targets.iter().map(|target| target.selector.to_string()).collect::<Vec<_>>().join(" "))
    });
    assert_eq!(ids::counts_text([2, 2, 2, 1]), "2(x3),1");
}

#[test]
fn dependencies_are_read_with_and_and_or() {
    let cases = "afterok:10:11 => afterok:10,afterok:11; 11 => afterany:11; afterok:1,2 => afterok:1,afterok:2;
        afterok:10?afternotok:11_3 => afterok:10?afternotok:11_3; after:8+5,singleton => after:8+5,singleton;
        aftercorr:33 => aftercorr:33_*; afterok: =>; bogus:1 =>; afterok:1+5 =>; afterok:1,2?3 =>";
    check(cases, |text| {
        let all = dependency::parse(text).ok()?;
        let each: Vec<_> = all.conditions.into_iter().map(dependency::text).collect();
        Some(each.join(if all.any { "?" } else { "," }))
    });
    assert_eq!(asked("-d ''").dependencies.conditions, []);
}

#[test]
fn constraints_choose_nodes_by_feature() {
    let nodes = [&["a"][..], &["b"], &["a", "b"], &["b", "c"], &["a100-40gb"]];
    let matching = |filter: &Filter| -> String {
        let properties =
            |names: &[&str]| names.iter().map(|&name| (name.into(), "true".into())).collect();
        (0..nodes.len())
            .filter(|&at| filter.matches(&properties(nodes[at])))
            .map(|at| at.to_string())
            .collect()
    };
    let cases = "a => 02; a&b => 2; a,b => 2; a|c => 023; b&(a|c) => 23; a|b&c => 3; !b => 04; A100-40GB => 4;
        c:true => 3; [a|b] => 02/123; b&[a|c] => 2/3; a& =>; (a =>; a*2 =>; [a]&[b] =>; $VAR =>";
    check(cases, |text| {
        Some(constraint::parse(text).ok()?.iter().map(matching).collect::<Vec<_>>().join("/"))
    });
    for hostile in ["(".repeat(1000), "a|".repeat(10_000), "[".repeat(1000)] {
        assert!(constraint::parse(&hostile).is_err());
    }
}

#[test]
fn devices_have_a_kind_a_model_and_a_count() {
    let cases = "gpu => gpu:1; gpu:2 => gpu:2; gpu:a100 => gpu:a100:1; gpu:1g.10gb:1 => gpu:1g.10gb:1;
        gres:gpu:2,fpga:1 => gpu:2,fpga:1; gpu:0 => none; none => none; gpu:${VAR} =>; gpu: =>; :2 =>";
    check(cases, |text| {
        let all = words::gres(text).ok()?;
        let each: Vec<_> =
            all.iter().map(|d| words::devices_text(&d.kind, d.model.as_deref(), d.count)).collect();
        Some(if each.is_empty() { "none".into() } else { each.join(",") })
    });
}

#[test]
fn a_warning_goes_to_the_steps_unless_it_is_for_the_script() {
    let cases =
        "USR2@90 => 12 Steps 90; B:SIGTERM@1500 => 15 Script 1500; 10 => 10 Steps 60; X:USR1 =>;
        USR1@ =>; BOGUS =>";
    check(cases, |text| {
        let warning = words::warning(text).ok()?;
        Some(format!(
            "{} {:?} {}",
            warning.signal.number,
            warning.signal.to,
            warning.before.as_secs()
        ))
    });
}

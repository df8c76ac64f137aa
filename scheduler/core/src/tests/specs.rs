//! What is checked before a job reaches the queue, and where its output goes.

use std::path::Path;
use std::time::Duration;

use wasq_task::codec::{decode, encode};
use wasq_task::{Limits, OsText};

use super::harness::*;
use crate::*;

#[test]
fn each_fault_of_a_spec_is_named() {
    let refusal = |spoil: fn(&mut JobSpec)| {
        let mut spec = spec(1);
        spoil(&mut spec);
        spec.split().unwrap_err().to_string()
    };
    assert!(refusal(|s| s.name.clear()).contains("job name"));
    assert!(refusal(|s| s.queue = "q".repeat(201)).contains("queue name"));
    assert!(refusal(|s| s.cores = 0).contains("cores must be more than zero"));
    assert!(refusal(|s| s.limits.walltime = Duration::ZERO).contains("walltime must be more"));
    assert!(refusal(|s| s.limits.walltime = Limits::MAX_WALLTIME * 2).contains("at most 3650d"));
    assert!(refusal(|s| s.launch.command.clear()).contains("command is empty"));
    assert!(refusal(|s| s.launch.command.push("a\0".into())).contains("NUL"));
    assert!(refusal(|s| s.launch.env = [("A=B".into(), "".into())].into()).contains("'='"));
    assert!(refusal(|s| s.launch.work_dir = "here".into()).contains("here must be absolute"));
    assert!(refusal(|s| s.launch.command = vec!["".into(); 300_000]).contains("limit of 2 MiB"));
}

#[test]
fn placeholders_count_in_the_file_name_only() {
    let mut h = Harness::with_node(1, GIB);
    let id = h.submit(JobSpec { name: "../a\nb".into(), ..array("10,20") });
    let pattern = |text: &str| OutputPattern::parse(Path::new(text)).unwrap().unwrap();
    let expanded = pattern("/100%j/%x-%A_%a.%j%%j").expand(&h.disk.jobs[&id], 1);
    assert_eq!(expanded, "/100%j/.._a_b-1_20.2%j".into());
    assert_eq!(pattern("/100%j/%x").folder(), Path::new("/100%j"));
    assert!(pattern("/%a").differs_by_task() && !pattern("/%a/%A%%a").differs_by_task());
    assert_eq!(decode::<OutputPattern>(&encode(&pattern("/%j"))).unwrap(), pattern("/%j"));
}

#[test]
fn a_bad_output_path_is_refused_however_it_arrives() {
    let parse = |text: &str| OutputPattern::parse(Path::new(text));
    assert_eq!(parse("/dev/null"), Ok(None));
    assert_eq!(parse("out"), Err(OutputError::NotAbsolute));
    assert_eq!(parse("/logs/"), Err(OutputError::NoFileName));
    for (text, placeholder) in [("/a%q", "%q"), ("/a%", "%")] {
        let placeholder = placeholder.into();
        assert_eq!(parse(text), Err(OutputError::UnknownPlaceholder { placeholder }));
    }
    assert!(decode::<OutputPattern>(&encode(&OsText::from("out"))).is_err());
}

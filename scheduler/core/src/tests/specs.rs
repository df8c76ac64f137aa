//! What is checked before a job reaches the queue, how it reads, and where its output goes.

use std::path::Path;
use std::time::Duration;

use wasq_task::codec::{decode, encode};
use wasq_task::{Launch, Limits, OsText, Program};

use super::harness::*;
use crate::*;

#[test]
fn each_fault_of_a_spec_is_named() {
    let refusal = |spoil: fn(&mut JobRequest, &mut Launch)| {
        let (mut request, mut launch) = (cores(1), Launch::new(Program::Binary, "/bin/true", "/"));
        spoil(&mut request, &mut launch);
        JobSpec { request, payload: Payload::new(launch) }.validate().unwrap_err().to_string()
    };
    assert!(refusal(|r, _| r.name.clear()).contains("job name"));
    assert!(refusal(|r, _| r.queues = vec!["q".repeat(201)]).contains("queue name"));
    assert!(refusal(|r, _| *r = cores(0)).contains("cores must be more than zero"));
    assert!(refusal(|r, _| *r = shaped(Shape::nodes_with(1, 0))).contains("cores must be more"));
    assert!(refusal(|r, _| *r = shaped(Shape::whole_nodes(0))).contains("nodes must be more"));
    assert!(refusal(|r, _| *r = cores(1).gib(0)).contains("memory must be more"));
    assert!(
        refusal(|r, _| r.limits.walltime = Some(Duration::ZERO)).contains("walltime must be more")
    );
    assert!(
        refusal(|r, _| r.limits.walltime = Some(Limits::MAX_WALLTIME * 2))
            .contains("at most 3650d")
    );
    assert!(refusal(|r, _| r.resources.excluded_nodes = vec!["a\x1b".into()]).contains("control"));
    assert!(
        refusal(|r, _| *r = cores(1).after(vec![Condition::Singleton; 10_001]))
            .contains("10000 dep")
    );
    assert!(refusal(|_, l| l.command.clear()).contains("command is empty"));
    assert!(refusal(|_, l| l.command.push("a\0".into())).contains("NUL"));
    assert!(refusal(|_, l| l.env = [("A=B".into(), "".into())].into()).contains("'='"));
    assert!(refusal(|_, l| l.work_dir = "here".into()).contains("here must be absolute"));
    assert!(refusal(|_, l| l.command = vec!["".into(); 300_000]).contains("limit of 2 MiB"));
}

#[test]
fn the_largest_numbers_are_refused_and_break_nothing() {
    let mut offers = nodes(&[2, 2]);
    offers[0].add_gpus(1, "t4");
    let mut h = Harness::with(Policy::default(), offers);
    let (most, each) = (u32::MAX, Chunk::PhysicalCores(u32::MAX));
    for request in [
        cores(most),
        shaped(Shape::anywhere(most, most)),
        shaped(Shape::Nodes { count: Some(most), each: NodePart::Chunks { count: most, each } }),
        cores(2).group(|group| group.memory = Some(Memory::PerCore(u64::MAX))),
        cores(2).group(|group| group.devices = vec![gpus(most, Per::Chunk)]),
    ] {
        assert!(matches!(h.try_submit("ada", request), Err(Rejection::NeverFits { .. })));
    }
    let far = h.submit(JobRequest { start: Start::NotBefore(Timestamp::NEVER), ..cores(1) });
    assert_eq!(h.estimate(far), None);
}

#[test]
fn a_request_reads_as_plain_words() {
    let mut request = shaped(Shape::nodes_with(2, 4)).on("cluster = 'kyle'").gib(8);
    request.resources.excluded_nodes = vec!["n1".into(), "n2".into()];
    let words = "2 nodes with 4 cores each, 8 GiB, on nodes where cluster = 'kyle', not on n[1-2]";
    assert_eq!(request.resources.to_string(), words);
}

#[test]
fn a_placeholder_leads_nowhere_else() {
    let mut h = Harness::new(&[1]);
    let mut expand = |name: &str, pattern: &str| {
        let id = h.submit(JobRequest { name: name.into(), ..array("10,20") });
        let pattern = OutputPattern::parse(Path::new(pattern)).unwrap().unwrap();
        pattern.expand(&h.disk.jobs[&id], 1, "n1").to_string()
    };
    assert_eq!(expand("../a", "/100%%/%u/%x-%A_%3a.%j@%N"), "/100%/ada/.._a-1_020.2@n1");
    assert_eq!(expand("..", "/logs/%x/../%99j"), "/logs/__/../0000000004");
    assert_eq!(expand(".", "/logs/.%x/out"), "/logs/__/out");
}

#[test]
fn a_pattern_knows_its_fixed_folder_and_whether_tasks_share_a_file() {
    let pattern = |text: &str| OutputPattern::parse(Path::new(text)).unwrap().unwrap();
    assert_eq!(pattern("/a%%/b/c%j/d").fixed_folder(), Path::new("/a%/b"));
    assert_eq!(pattern("/%j").fixed_folder(), Path::new("/"));
    assert_eq!(
        OutputPattern::default_in(Path::new("/5%j"), false).fixed_folder(),
        Path::new("/5%j")
    );
    assert!(pattern("/%2a/out").differs_by_task() && !pattern("/%A%%a").differs_by_task());
    assert_eq!(decode::<OutputPattern>(&encode(&pattern("/%j"))).unwrap(), pattern("/%j"));
}

#[test]
fn a_bad_output_path_is_refused_however_it_arrives() {
    let parse = |text: &str| OutputPattern::parse(Path::new(text));
    assert_eq!(parse("/dev/null"), Ok(None));
    assert_eq!(parse("out"), Err(OutputError::NotAbsolute));
    assert_eq!(parse("/logs/"), Err(OutputError::NoFileName));
    for (text, placeholder) in [("/a%q", "%q"), ("/a%", "%"), ("/%2/b", "%2/")] {
        let placeholder = placeholder.into();
        assert_eq!(parse(text), Err(OutputError::UnknownPlaceholder { placeholder }));
    }
    assert!(decode::<OutputPattern>(&encode(&OsText::from("out"))).is_err());
}

//! What a site file and a client give the scheduler, taken as far as a plan.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use wasq_core::{
    AgentId, Amendment, Chunk, Condition, Control, Devices, Event, Group, JobId, JobRequest,
    JobSpec, JournalId, Memory, NodePart, Payload, Per, Requeue, Scheduler, Shape, Spread, Start,
    Submitter, Timestamp, Within,
};
use wasq_fuzz::{Fuzzer, accepted};
use wasq_protocol::{JobView, PackedRows, Part, Request};
use wasq_site::Site;
use wasq_task::{Account, Launch, Profile, Program, codec};

use crate::example;

const NOW: Timestamp = Timestamp(1_800_000_000_000_000);
const HOUR: Duration = Duration::from_secs(3600);
const SITE: &str = r#"
    [[nodes]]
    names = "n[1-3]"
    sockets = 2
    cores_per_socket = 2
    threads_per_core = 2
    memory = "16G"
    properties = { switch = "left" }
    devices = { gpu = { count = 2, model = "a100" } }
"#;

fn user() -> Submitter {
    Submitter {
        account: Account { uid: 4242, gid: 4242 },
        user: "student-01".into(),
        groups: Vec::new(),
        is_administrator: false,
        profile: Profile::Account,
    }
}

fn scheduler(site: &Site) -> Scheduler {
    let mut scheduler = Scheduler::new(Arc::clone(&site.policy));
    let (nodes, leases) = (site.nodes.clone(), Vec::new());
    let joined = Event::AgentJoined { agent: AgentId::LOCAL, journal: JournalId(1), nodes, leases };
    scheduler.handle(joined, NOW).unwrap();
    scheduler
}

/// A small site on which job 1 runs and job 2 waits.
fn busy() -> Scheduler {
    let mut scheduler = scheduler(&Site::parse(SITE.as_bytes(), Path::new("site.toml")).unwrap());
    for _ in 0..2 {
        submit(&mut scheduler, request(Shape::whole_nodes(2))).unwrap();
    }
    scheduler
}

fn submit(scheduler: &mut Scheduler, request: JobRequest) -> Option<()> {
    accepted(request.validate())?;
    accepted(scheduler.handle(Event::submit(user(), request), NOW)).map(drop)
}

/// Lets time pass, and asks all that a listing would.
fn look_ahead(scheduler: &mut Scheduler) -> Vec<JobView> {
    let now = NOW + HOUR;
    scheduler.handle(Event::Tick, now).unwrap();
    scheduler.adopt(scheduler.snapshot(now).plan());
    scheduler.usage(now);
    let view = |job: &Arc<wasq_core::Job>| {
        let status = scheduler.job_status(job.id, now)?;
        Some(JobView { job: Arc::clone(job), part: Part::Whole, status, private: None })
    };
    scheduler.jobs_from(JobId(0)).filter_map(view).collect()
}

fn request(group: impl Into<Group>) -> JobRequest {
    JobRequest { name: "job".into(), resources: group.into().into(), ..JobRequest::default() }
}

/// Between them they use most fields.
fn requests() -> [JobRequest; 4] {
    let spread = Spread { min_nodes: Some(1), max_nodes: Some(3), max_per_node: Some(2) };
    let gpus = Devices { kind: "gpu".into(), model: None, count: 1, per: Per::Chunk };
    let mut chunks = request(Group {
        memory: Some(Memory::PerChunk(1 << 20)),
        devices: vec![gpus],
        ..Shape::Chunks { count: 3, each: Chunk::PhysicalCores(1), spread }.into()
    });
    (chunks.limits.walltime, chunks.limits.processes) = (Some(HOUR), Some(9));
    chunks.start = Start::NotBefore(NOW + HOUR / 2);

    let each = NodePart::Chunks { count: 1, each: Chunk::Socket(Some(1)) };
    let mut booked = request(Group {
        memory: Some(Memory::PerCore(1 << 20)),
        within: Some(Within { property: "switch".into(), count: 1 }),
        ..Shape::Nodes { count: Some(2), each }.into()
    });
    booked.resources.alternatives[0].walltime = Some(HOUR);
    booked.start = Start::At(NOW + 24 * HOUR);

    let mut array =
        request(Group { memory: Some(Memory::Total(4096)), ..Shape::anywhere(2, 1).into() });
    array.array = "1-9:2%3".parse().ok();
    array.requeue = Requeue::NewId { on_exit: Some((99, HOUR)) };
    array.dependencies.conditions.push(Condition::Started(JobId(1).into(), HOUR / 2));
    [chunks, booked, array, request(Shape::nodes_with(1, 2))]
}

/// JSON stands in for MessagePack, because the fuzzer can tell its values apart.
fn json(value: impl serde::Serialize) -> String {
    serde_json::to_string(&value).unwrap()
}

#[test]
fn job_requests() {
    let words = "true false null [] per_core up_to_per_core per_chunk per_node total cores \
        physical_cores node chunk at not_before";
    Fuzzer::new(requests().map(json)).words(words).rounds(4000).file(|text| {
        let (request, mut scheduler) = (serde_json::from_slice(text).ok()?, busy());
        submit(&mut scheduler, request)?;
        Some(look_ahead(&mut scheduler))
    });
}

#[test]
fn amendments() {
    let amendment = |request: JobRequest| Amendment {
        resources: Some(request.resources),
        walltime: Some(HOUR),
        start: Some(Start::NotBefore(NOW + HOUR)),
        dependencies: Some(request.dependencies),
        nice: Some(5),
        ..Amendment::default()
    };
    Fuzzer::new(requests().map(amendment).map(json)).rounds(3000).file(|text| {
        let (amendment, mut scheduler) = (serde_json::from_slice(text).ok()?, busy());
        let results = [1, 2].map(|id| {
            let (selector, control) = (JobId(id).into(), Control::Amend(Box::clone(&amendment)));
            let event = Event::Control { by: user(), selector, control, past: Vec::new() };
            accepted(scheduler.handle(event, NOW)).map(drop)
        });
        look_ahead(&mut scheduler);
        results[1]
    });
}

#[test]
fn site_files() {
    let names = ["oar-campaign", "oar-course", "oar-lab", "slurm-campus", "torque-grid"];
    let samples = names.map(|name| example(&format!("sites/{name}.toml")));
    Fuzzer::new(samples).words_in("scheduler/site/src").rounds(1500).file(|text| {
        let site = accepted(Site::parse(text, Path::new("site.toml")))?;
        // A large site shows nothing that a small one does not, and takes long.
        if site.nodes.len() < 300 {
            let mut scheduler = scheduler(&site);
            for request in requests() {
                submit(&mut scheduler, request);
            }
            look_ahead(&mut scheduler);
        }
        Some(())
    });
}

#[test]
fn frames_from_a_client() {
    let frame = |request| {
        let payload = Payload::new(Launch::new(Program::Binary, "/bin/true", "/home/student-01"));
        let (request, mut frame) =
            (Request::Submit(Box::new(JobSpec { request, payload })), vec![]);
        codec::write_frame(&mut frame, &request).unwrap();
        frame
    };
    Fuzzer::new(requests().map(frame)).binary(|frame| {
        let request: Request = codec::read_frame(frame).ok()??;
        assert_eq!(codec::decode::<Request>(&codec::encode(&request)).unwrap(), request);
        let Request::Submit(spec) = request else { return None };
        accepted(spec.validate())?;
        submit(&mut busy(), spec.request)
    });
}

#[test]
fn rows_from_a_controller() {
    let packed = PackedRows::pack(&look_ahead(&mut busy()));
    Fuzzer::new(packed.iter().map(codec::encode))
        .binary(|bytes| codec::decode::<PackedRows>(bytes).ok()?.unpack(drop).ok());
}

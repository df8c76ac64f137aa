use std::time::Duration;

use wasq_task::{Account, Dialect};

use super::*;
use crate::{
    Access, Alternative, Chunk, Defaults, Group, Holder, Lack, Memory, QueueLimits, Quota,
    RequestedLimits, Rule, Shape,
};

const HOUR: Duration = Duration::from_secs(3600);

/// Four nodes of eight cores.
struct Small;

impl Capacity for Small {
    fn check(
        &self,
        queue: &Queue,
        _: Option<&Reservation>,
        resources: &Resources,
    ) -> Result<Vec<Option<Nominal>>, Rejection> {
        let size = |alternative: &Alternative| {
            let cores = match alternative.groups[0].shape {
                Shape::Chunks { count, each: Chunk::Cores(each), .. } => count * each,
                _ => 8,
            };
            (cores <= 32).then_some(Nominal {
                cores,
                nodes: cores.div_ceil(8),
                memory_bytes: 1 << 30,
            })
        };
        let sizes: Vec<_> = resources.alternatives.iter().map(size).collect();
        let explanation = format!("{} has 32 cores", queue.name);
        let never = Rejection::NeverFits { lack: Lack::Cores, explanation };
        if sizes.iter().any(Option::is_some) { Ok(sizes) } else { Err(never) }
    }
}

fn queue(name: &str, hours: u32) -> Queue {
    let limits = QueueLimits { walltime: Some(hours * HOUR), ..QueueLimits::default() };
    Queue { name: name.into(), limits, ..Queue::default() }
}

fn policy() -> Policy {
    let local = Queue { routes: vec!["short".into(), "long".into()], ..queue("local", 100) };
    let access = Access { users: vec!["bob".into()], groups: vec!["bio".into(), "phys".into()] };
    let queues =
        vec![local, queue("short", 1), queue("long", 10), Queue { access, ..queue("own", 1) }];
    Policy { queues, default_queue: "local".into(), ..Policy::default() }
}

fn ada() -> Submitter {
    Submitter {
        account: Account { uid: 1000, gid: 1000 },
        user: "ada".into(),
        groups: vec!["Students".into()],
        is_administrator: false,
        profile: Profile::Account,
    }
}

fn request(cores: u32, hours: u32) -> JobRequest {
    JobRequest {
        resources: Group::from(Shape::anywhere(cores, 1)).into(),
        limits: RequestedLimits { walltime: Some(hours * HOUR), ..RequestedLimits::default() },
        ..JobRequest::default()
    }
}

fn sent_to(queues: &[&str], request: JobRequest) -> JobRequest {
    JobRequest { queues: queues.iter().map(|&name| name.into()).collect(), ..request }
}

fn submit(policy: &Policy, request: &JobRequest) -> Result<Admitted, String> {
    admit(policy, &ada(), request, Timestamp(0), &Small).map_err(|refusal| refusal.to_string())
}

#[test]
fn a_silent_request_gets_its_queues_defaults_within_its_limit() {
    let mut policy = policy();
    policy.queues[1].defaults =
        Defaults { walltime: 5 * HOUR, memory_per_core: 7, whole_node: true };
    policy.queues[1].sandbox = Some(Profile::Strict);
    let admitted = submit(&policy, &JobRequest::default()).unwrap();
    let group = Group { memory: Some(Memory::UpToPerCore(7)), ..Shape::whole_nodes(1).into() };
    let only = Alternative { groups: vec![group], walltime: Some(HOUR), apart: false };
    assert_eq!((&*admitted.queue, admitted.resources.alternatives), ("short", vec![only]));
    assert_eq!((admitted.cores, admitted.limits.processes), (8, 2048));
    assert_eq!((admitted.profile, admitted.limits.disk_bytes), (Profile::Strict, Some(10 << 30)));
}

#[test]
fn routes_choose_by_walltime_and_a_refusal_names_the_cause_once() {
    let queue_of = |request| submit(&policy(), &request).map(|admitted| admitted.queue);
    assert_eq!(queue_of(request(1, 1)).unwrap(), "short");
    assert_eq!(queue_of(request(1, 2)).unwrap(), "long");
    assert_eq!(queue_of(sent_to(&["own", "long"], request(1, 1))).unwrap(), "long");
    assert_eq!(queue_of(request(33, 1)).unwrap_err(), "short has 32 cores");
    assert_eq!(queue_of(request(33, 2)).unwrap_err(), "long has 32 cores");
    assert_eq!(
        queue_of(request(1, 11)).unwrap_err(),
        "no queue behind local takes the job: the job asks for 11h, and queue short allows at most \
         1h; the job asks for 11h, and queue long allows at most 10h"
    );
    assert!(queue_of(sent_to(&["long", "x"], request(1, 1))).unwrap_err().contains("named 'x'"));
}

#[test]
fn routes_in_a_circle_end() {
    let mut policy = policy();
    policy.queues[1].routes = vec!["local".into()];
    assert_eq!(submit(&policy, &request(1, 1)).unwrap().queue, "long");
}

#[test]
fn closed_queues_and_raised_priority_are_for_those_who_may() {
    let own = sent_to(&["own"], request(1, 1));
    let closed = "queue own is open only to user bob and groups bio, phys";
    assert_eq!(submit(&policy(), &own).unwrap_err(), closed);
    let is_taken = |by, request| admit(&policy(), &by, request, Timestamp(0), &Small).is_ok();
    assert!(is_taken(Submitter { user: "bob".into(), ..ada() }, &own));
    assert!(is_taken(Submitter { groups: vec!["phys".into()], ..ada() }, &own));

    let urgent = JobRequest { nice: -1, ..request(1, 1) };
    assert!(!is_taken(ada(), &urgent));
    assert!(is_taken(Submitter { is_administrator: true, ..ada() }, &urgent));
}

#[test]
fn a_job_that_alone_passes_a_limit_or_quota_is_refused() {
    let refusal = |change: fn(&mut QueueLimits, &mut Quota)| {
        let mut policy = Policy { quotas: vec![Quota::default()], ..policy() };
        change(&mut policy.queues[2].limits, &mut policy.quotas[0]);
        submit(&policy, &JobRequest { project: Some("p".into()), ..request(16, 5) }).err()
    };
    let says = |change, text: &str| assert!(refusal(change).unwrap().ends_with(text), "{text}");
    says(|it, _| it.cores = Some(15), "16 cores, and the limit for all jobs in queue long is 15");
    says(|it, _| it.cores_per_user = Some(15), "the limit for one user in queue long is 15");
    says(|it, _| it.cores_per_job = Some(15), "the limit for one job in queue long is 15");
    says(
        |it, _| it.nodes_per_job = Some(1),
        "2 nodes, and the limit for one job in queue long is 1",
    );
    says(|_, it| it.core_hours = Some(79), "80 core-hours, and the quota of user ada is 79");
    says(|_, it| (it.per, it.cores) = (Holder::Project, Some(1)), "the quota of project p is 1");
    assert_eq!(refusal(|it, quota| (it.cores, quota.core_hours) = (Some(16), Some(80))), None);
    assert_eq!(refusal(|_, it| (it.names, it.cores) = (vec!["bob".into()], Some(1))), None);
    assert_eq!(refusal(|_, it| (it.queues, it.cores) = (vec!["short".into()], Some(1))), None);
}

#[test]
fn alternatives_keep_their_numbers_and_all_face_the_limits() {
    let (mut policy, mut both) = (policy(), sent_to(&["long"], request(99, 1)));
    let second = request(4, 1).resources.alternatives.remove(0);
    both.resources.alternatives.push(Alternative { walltime: Some(3 * HOUR), ..second });
    let admitted = submit(&policy, &both).unwrap();
    assert_eq!((admitted.cores, admitted.limits.walltime), (4, 3 * HOUR));
    assert_eq!(admitted.resources.alternatives.len(), 2);
    policy.queues[2].limits.walltime = Some(2 * HOUR);
    assert!(submit(&policy, &both).unwrap_err().contains("asks for 3h"));
}

#[test]
fn rules_apply_in_order_and_a_second_time_change_nothing() {
    let rule = |when: &str, message: &str| Rule {
        when: Some(when.parse().unwrap()),
        message: Some(message.into()),
        ..Rule::default()
    };
    let rules = vec![
        Rule { job_type: Some("slow".into()), set_queue: Some("long".into()), ..Rule::default() },
        Rule {
            add_filter: Some("old".parse().unwrap()),
            set_project: Some("course".into()),
            set_walltime: Some(4 * HOUR),
            ..rule("queue = long AND group.students AND type.slow = 3", "moved")
        },
        Rule { dialect: Some(Dialect::Oar), ..rule("user = ada", "only for OAR") },
        Rule { refuse: true, ..rule("cores > 8 AND walltime > 3 * 3600", "too large") },
    ];
    let policy = Policy { rules, ..policy() };
    let slow = |cores| JobRequest { types: vec!["slow=3".into()], ..request(cores, 1) };
    assert_eq!(submit(&policy, &request(16, 1)).unwrap().messages, [""; 0]);
    assert_eq!(submit(&policy, &slow(16)).unwrap_err(), "too large");

    let first = submit(&policy, &slow(8)).unwrap();
    assert_eq!((&*first.queue, first.project.as_deref()), ("long", Some("course")));
    assert_eq!((first.limits.walltime, &first.messages), (4 * HOUR, &vec!["moved".to_owned()]));
    assert_eq!(first.resources.filter, "old".parse().ok());
    let again = JobRequest { resources: first.resources.clone(), ..slow(8) };
    assert_eq!(submit(&policy, &again), Ok(first));
}

#[test]
fn a_job_must_fit_in_what_is_left_of_its_reservation() {
    let at = |hours: u32| Timestamp(0) + hours * HOUR;
    let (nodes, access) = Default::default();
    let class = Reservation { name: "class".into(), nodes, access, start: at(10), end: at(13) };
    let mut policy = Policy { reservations: vec![class], ..policy() };
    let inside = |request| JobRequest { reservation: Some("class".into()), ..request };
    let from = |hour, request| JobRequest { start: Start::NotBefore(at(hour)), ..inside(request) };
    assert!(submit(&policy, &inside(request(1, 3))).is_ok());
    assert!(submit(&policy, &from(11, request(1, 3))).unwrap_err().ends_with("class has 2h left"));
    assert!(submit(&policy, &from(13, request(1, 1))).unwrap_err().contains("is over"));
    let silent = from(12, sent_to(&["long"], JobRequest::default()));
    assert_eq!(submit(&policy, &silent).unwrap().limits.walltime, HOUR);
    policy.reservations[0].access.groups = vec!["staff".into()];
    assert!(submit(&policy, &inside(request(1, 1))).unwrap_err().ends_with("only to group staff"));
}

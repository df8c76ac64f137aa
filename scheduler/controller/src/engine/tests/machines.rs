//! What each of several machines is sent, and what is believed of them.

use wasq_protocol::node::{Assignment, Traits};
use wasq_task::ContentHash;

use super::*;
use crate::engine::Contact;

type Orders = UnboundedReceiver<Result<ToAgent, tonic::Status>>;

fn join(rig: &Rig, number: u8, name: &str, traits: Traits) -> Orders {
    let (gpu_files, gpu_driver_files, leases) = Default::default();
    let (name, topology, memory_bytes) = (name.into(), Topology::flat(number.into()), u64::MAX);
    let machine = Machine { name, topology, memory_bytes, gpu_files, gpu_driver_files, traits };
    let journal = JournalId(1);
    let hello = Box::new(Hello { protocol: PROTOCOL_VERSION, machine, journal, leases });
    let (address, certificate) = (([10, 0, 0, number], 1).into(), ContentHash::of(&[number]));
    let (agent, contact) = (AgentId(number.into()), Some(Contact { address, certificate }));
    let (link, orders) = unbounded_channel();
    rig.engine.send(Command::AgentJoined { agent, link, hello, contact });
    orders
}

async fn submit_on(rig: &Rig, nodes: [&str; 2]) -> JobId {
    let mut spec = job();
    spec.payload.launch.profile = Profile::Account;
    let group = Group { memory: Some(Memory::All), ..Shape::whole_nodes(2).into() };
    let resources = Resources { required_nodes: nodes.map(String::from).into(), ..group.into() };
    let request = Box::new(JobRequest { resources, ..spec.request });
    let by = Submitter { profile: Profile::Account, ..submitter(OWNER) };
    let payload = PackedPayload::inline(&spec.payload).unwrap();
    rig.gate.send(true).unwrap();
    let accepted = rig.engine.request(|reply| Command::Submit { by, request, payload, reply });
    accepted.await.unwrap().job.id
}

/// The first order after the welcome, and whether it is to lead.
async fn assignment(orders: &mut Orders) -> (Box<Assignment>, bool) {
    assert!(matches!(orders.recv().await, Some(Ok(ToAgent::Welcome))));
    match orders.recv().await {
        Some(Ok(ToAgent::Start(assignment))) => (assignment, true),
        Some(Ok(ToAgent::Follow(assignment))) => (assignment, false),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn each_machine_gets_its_own_part_and_none_the_account_if_one_is_apart() {
    let rig = Rig::start().await;
    let mut shared = join(&rig, 2, "shared", Traits::default());
    let mut apart = join(&rig, 3, "apart", Traits { apart: true, ..Traits::default() });
    submit_on(&rig, ["shared", "apart"]).await;
    let ((lead, true), (follower, false)) =
        (assignment(&mut shared).await, assignment(&mut apart).await)
    else {
        panic!("the first node leads");
    };
    assert_eq!(lead.payload.launch.profile, Profile::Strict);
    assert_eq!(
        [lead.hardware.cores, follower.hardware.cores],
        [Some(vec![0, 1]), Some(vec![0, 1, 2])]
    );
    let (first, second) = (lead.crew.unwrap(), follower.crew.unwrap());
    assert!((first.own, second.own) == (0, 1) && first.members == second.members);
    assert_eq!(first.members[1].certificate, ContentHash::of(&[3]));
    assert!(lead.lease.limits(&lead.job).memory_bytes < u64::MAX);

    let lease = lead.lease.id;
    let held = move |views: &super::super::Views<'_>| {
        let apart = |agent| views.held_by(AgentId(agent), lease).unwrap().map(|held| held.apart);
        Ok([0, 2, 3].map(apart))
    };
    assert_eq!(rig.engine.ask(held).await, Ok([None, Some(false), Some(true)]));
    let retire = |reply| Command::Retire { agent: AgentId(2), cause: "was revoked".into(), reply };
    rig.engine.request(retire).await.unwrap();
    assert_eq!(apart.recv().await.unwrap().unwrap(), ToAgent::Forget(lease));
    assert_eq!(rig.engine.ask(held).await, Ok([None; 3]));
}

#[tokio::test]
async fn a_machine_cannot_pass_for_another_by_its_name_or_its_properties() {
    let rig = Rig::start().await;
    let refusal = join(&rig, 2, "node", Traits::default()).recv().await.unwrap().unwrap_err();
    assert!(refusal.message().contains("there is a node named node already"));

    let given = [("HOST", "node"), ("room", "B\x1b[2J"), ("a b", "c")];
    let properties = given.map(|(name, value)| (name.into(), value.into())).into();
    let _orders = join(&rig, 3, "pc", Traits { properties, ..Traits::default() });
    let last = rig.engine.ask(|views| Ok(views.scheduler.nodes().last())).await;
    let shown = last.unwrap().unwrap().properties;
    assert!(shown["host"] == "pc" && !shown["room"].contains('\x1b') && !shown.contains_key("a b"));
}

#[tokio::test]
async fn nothing_starts_of_a_job_with_a_machine_that_the_others_cannot_reach() {
    let rig = Rig::start().await;
    let mut orders = join(&rig, 2, "pc", Traits::default());
    let id = submit_on(&rig, ["node", "pc"]).await;
    let shown = rig.engine.ask(move |views| views.show(OWNER, id.into())).await.unwrap();
    assert!(shown.status.outcome.unwrap().message.contains("node node has no port"));
    let mut sent = std::iter::from_fn(|| orders.try_recv().ok());
    assert!(!sent.any(|order| matches!(order, Ok(ToAgent::Follow(_)))));
}

//! What the controller refuses of a node, asked over the real protocol by a stand-in.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_stream::StreamExt;
use tonic::transport::Channel;
use wasq_bundle::{Change, FileFacts, Kind};
use wasq_core::{JournalId, LeaseId, LeaseReport, TaskEnd, Timestamp};
use wasq_protocol::node::shipping::{Failure, Parcel, Shipment, Want};
use wasq_protocol::node::{
    Connection, FromAgent, Hello, Knock, Link, Machine, NodesClient, ToAgent, Traits,
};
use wasq_protocol::{PROTOCOL_VERSION, Stream};
use wasq_task::{ContentHash, Outcome, Topology};
use wasq_trust::{Credentials, Token};

use super::loopback::listen;
use crate::support::World;

/// Its stream is served by a task of its own, so that heartbeats go on while the test waits.
struct StandIn {
    client: NodesClient<Channel>,
    orders: UnboundedReceiver<ToAgent>,
    reports: UnboundedSender<LeaseReport>,
}

impl StandIn {
    async fn join(world: &World, address: &str, name: &str, apart: bool) -> Self {
        let token: Token = world.line("node token").ok().trim().parse().unwrap();
        let credentials = Credentials::generate().unwrap();
        let mut connection =
            Connection::open(address, &credentials, token.controller()).await.unwrap();
        let admission = connection.knock(Knock::new(name, Some(&token))).await.unwrap();
        let mut link = connection.attach(&admission).await.unwrap();
        let machine = Machine {
            name: name.into(),
            topology: Topology::flat(1),
            memory_bytes: 4 << 30,
            gpu_files: Vec::new(),
            gpu_driver_files: Vec::new(),
            traits: Traits {
                apart,
                architecture: std::env::consts::ARCH.into(),
                ..Traits::default()
            },
        };
        let (protocol, journal, leases) = (PROTOCOL_VERSION, JournalId(1), Vec::new());
        link.send(FromAgent::Hello(Hello { protocol, machine, journal, leases }));
        assert_eq!(link.receive().await, Some(ToAgent::Welcome));
        let (client, (told, orders)) = (link.client(), mpsc::unbounded_channel());
        let (reports, to_send) = mpsc::unbounded_channel();
        tokio::spawn(relay(link, told, to_send));
        Self { client, orders, reports }
    }

    async fn lease(&mut self) -> LeaseId {
        let Some(ToAgent::Start(assignment)) = self.orders.recv().await else { panic!("no lease") };
        assignment.lease.id
    }

    async fn finish(&mut self, lease: LeaseId) {
        let now = Timestamp::from(std::time::SystemTime::now());
        let end = TaskEnd { task: 0, started_at: now, ended_at: now, outcome: Outcome::exited(0) };
        self.reports.send(LeaseReport { lease, ended: vec![end], returned_from: 1 }).unwrap();
        assert_eq!(self.orders.recv().await, Some(ToAgent::Forget(lease)));
    }

    async fn fetch(&mut self, wants: Vec<Want>) -> Vec<Shipment> {
        let shipments = self.client.fetch(tokio_stream::iter(wants)).await.unwrap().into_inner();
        shipments.map(Result::unwrap).collect().await
    }

    async fn deliver(&mut self, lease: LeaseId, load: Vec<Parcel>) -> Option<Failure> {
        let parcels = [vec![Parcel::From { lease, task: 0 }], load, vec![Parcel::End]].concat();
        self.client.deliver(tokio_stream::iter(parcels)).await.unwrap().into_inner().failure
    }
}

async fn relay(
    mut link: Link,
    orders: UnboundedSender<ToAgent>,
    mut reports: UnboundedReceiver<LeaseReport>,
) -> Option<()> {
    loop {
        tokio::select! {
            order = link.receive() => orders.send(order?).ok()?,
            report = reports.recv() => link.send(FromAgent::Report(report?)),
        }
    }
}

fn change(path: PathBuf, kind: Kind) -> Parcel {
    Parcel::Change(Change { path: path.into(), now: Some(kind), was: None })
}

fn file(path: PathBuf, bytes: u64) -> Vec<Parcel> {
    let facts = FileFacts { hash: ContentHash::of(b"new"), bytes, mode: 0o644, modified: 0 };
    vec![change(path, Kind::File(facts)), Parcel::Bytes(b"new".into())]
}

fn log(offset: u64, text: &str) -> Parcel {
    Parcel::Log { stream: Stream::Output, offset, append: true, bytes: text.into() }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_node_reads_and_writes_only_what_its_present_job_could() {
    let world = World::new();
    let address = listen(&world);
    let mut own = StandIn::join(&world, &address, "own", true).await;
    let mut shared = StandIn::join(&world, &address, "shared", false).await;
    let (work, outside) = (&world.work, world.folder("../outside"));
    world.write("../outside/stdin", "secret");
    world.write("job.sh", "#!/bin/sh\n");
    world.folder("read-only");
    world.submit("--on own --disk 1M --dir read-only:ro --dir .. -o log job.sh");
    let lease = own.lease().await;

    // The grant holds wasq's state, which stays here, and its binary, which stays as it is.
    let listing = own.fetch(vec![Want::Listing(lease), Want::Files(Vec::new())]).await;
    assert!(
        format!("{listing:?}").contains("/work/job.sh")
            && !format!("{listing:?}").contains("/state")
    );
    for path in
        [world.state().join("keys/new"), world.root.join("wasq"), work.join("read-only/new")]
    {
        let failure = own.deliver(lease, file(path, 3)).await;
        assert!(
            matches!(&failure, Some(Failure::Files(why)) if why.contains("may change")),
            "{failure:?}"
        );
    }
    let unlisted = own.fetch(vec![Want::Listing(lease), Want::Files(vec![9999])]).await;
    assert!(matches!(unlisted.last(), Some(Shipment::Failed(Failure::Broken(_)))));
    let huge = own.deliver(lease, file(work.join("huge"), 1 << 40)).await;
    assert!(matches!(huge, Some(Failure::NoRoom(_))), "{huge:?}");
    // A call that is made again repeats nothing.
    for load in [vec![log(0, "one\n")], vec![log(0, "one\ntwo\n"), log(8, "three\n")]] {
        assert_eq!(own.deliver(lease, load).await, None);
    }
    assert_eq!(world.read("log"), "one\ntwo\nthree\n");

    let stale = [Shipment::Failed(Failure::Stale)];
    assert_eq!(shared.fetch(vec![Want::Program(lease)]).await, stale);
    assert_eq!(shared.deliver(lease, file(work.join("late"), 3)).await, Some(Failure::Stale));
    own.finish(lease).await;
    assert_eq!(own.fetch(vec![Want::Program(lease)]).await, stale);
    assert_eq!(own.deliver(lease, file(work.join("late"), 3)).await, Some(Failure::Stale));
    assert!(!work.join("late").exists());

    world.submit("--on shared job.sh");
    let lease = shared.lease().await;
    assert!(matches!(shared.fetch(vec![Want::Listing(lease)]).await[..], [Shipment::Failed(_)]));
    shared.finish(lease).await;

    // The streams of an `account` job follow links, but none that its node could have made.
    symlink("wasq", world.root.join("sbatch")).unwrap();
    world
        .shell(
            "mkdir way; touch way/stdin; sbatch -w own -i way/stdin -o way/log job.sh; rm -r way",
        )
        .ok();
    let lease = own.lease().await;
    let link = change(work.join("way"), Kind::Link { target: (&outside).into() });
    assert_eq!(own.deliver(lease, vec![link]).await, None);
    let listing = own.fetch(vec![Want::Listing(lease), Want::Files(Vec::new())]).await;
    assert!(!format!("{listing:?}").contains("outside/stdin"), "{listing:?}");
    for load in [vec![log(0, "new")], file(work.join("way/new"), 3), file(outside.join("new"), 3)] {
        assert!(matches!(own.deliver(lease, load).await, Some(Failure::Files(_))));
    }
    assert_eq!(std::fs::read_dir(&outside).unwrap().count(), 1);
    own.finish(lease).await;
}

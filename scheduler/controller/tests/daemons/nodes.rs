//! The TLS port, as nodes find it that the test plays itself over the real protocol.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use wasq_core::{JobId, JournalId, LeaseReport};
use wasq_protocol::node::{
    Admission, Assignment, Connection, DialError, FromAgent, Hello, Knock, Link, Machine, Rebuff,
    ToAgent, Traits, Tunnelled, carry,
};
use wasq_protocol::{
    Answer, ClientError, Greeting, MemberRequest, PROTOCOL_VERSION, Refusal, Reply, Request,
};
use wasq_task::{Profile, Topology, codec};
use wasq_trust::{Credentials, Token};

use crate::instance::{Instance, eventually};

crate::tests![
    a_stranger_or_another_version_gets_no_stream,
    a_stranger_gets_few_calls,
    a_node_speaks_only_for_the_owner_of_a_job_that_it_runs_in_place,
    a_tunnel_carries_all_bytes_and_each_end_and_breaks_with_its_node,
];

struct Cluster {
    instance: Instance,
    runtime: Runtime,
    address: String,
}

impl Cluster {
    /// Its own node has no cores, and its nodes need not give signs of life.
    fn start() -> Self {
        let instance = Instance::start();
        instance.reload("[local_node]\ncores = 0\n[cluster]\nheartbeat = '10m'\nlost_after = '1h'");
        let listen = MemberRequest::Listen("127.0.0.1:0".parse().unwrap());
        instance.client().change_members(listen).unwrap();
        let address = instance.client().info().unwrap().listen.unwrap().to_string();
        Self { instance, runtime: Runtime::new().unwrap(), address }
    }

    fn token(&self, keeps_apart: bool) -> Token {
        let mut client = self.instance.client();
        client.issue_token_for(1, Duration::from_secs(3600), keeps_apart).unwrap().parse().unwrap()
    }

    fn connect(&self, token: &Token) -> Connection {
        let credentials = Credentials::generate().unwrap();
        let open = Connection::open(&self.address, &credentials, token.controller());
        self.runtime.block_on(open).unwrap()
    }

    /// A node of one core that claims to have the controller's files, and another name.
    fn join(&self, name: &str, token: &Token) -> Link {
        let mut connection = self.connect(token);
        let machine = Machine {
            name: "claimed".into(),
            topology: Topology::flat(1),
            memory_bytes: 8 << 30,
            gpu_files: Vec::new(),
            gpu_driver_files: Vec::new(),
            traits: Traits { architecture: std::env::consts::ARCH.into(), ..Traits::default() },
        };
        let (protocol, journal) = (PROTOCOL_VERSION, JournalId(1));
        self.runtime.block_on(async {
            let admission = connection.knock(Knock::new(name, Some(token))).await.unwrap();
            let mut link = connection.attach(&admission).await.unwrap();
            link.send(FromAgent::Hello(Hello { protocol, machine, journal, leases: Vec::new() }));
            assert_eq!(link.receive().await, Some(ToAgent::Welcome));
            link
        })
    }

    /// Queues a job, for which `node` must be the only free one.
    fn run_on(&self, node: &mut Link, profile: Profile) -> Box<Assignment> {
        let mut spec = self.instance.spec("block", None);
        spec.payload.launch.profile = profile;
        self.instance.submit(spec);
        match self.runtime.block_on(node.receive()) {
            Some(ToAgent::Start(assignment)) => assignment,
            other => panic!("{other:?}"),
        }
    }

    fn tunnel(&self, node: &Link, purpose: Tunnelled) -> UnixStream {
        let ((near, far), mut client) = (UnixStream::pair().unwrap(), node.client());
        far.set_nonblocking(true).unwrap();
        self.runtime.spawn(async move {
            let (outbound, queued) = mpsc::channel(1);
            outbound.send(purpose).await.unwrap();
            let mut inbound =
                client.tunnel(ReceiverStream::new(queued)).await.unwrap().into_inner();
            let far = tokio::net::UnixStream::from_std(far).unwrap();
            carry(far, &mut inbound, outbound, std::convert::identity).await;
            while let Ok(Some(_)) = inbound.message().await {}
        });
        near
    }

    fn relay(&self, node: &Link, uid: u32) -> Result<UnixStream, Refusal> {
        let stream = self.tunnel(node, Tunnelled::Queue { uid });
        let greeting: Greeting = codec::read_frame(&stream).unwrap().unwrap();
        greeting.refusal.map_or(Ok(stream), Err)
    }
}

fn ask(stream: &UnixStream, request: &Request) -> Answer {
    codec::write_frame(stream, request).unwrap();
    codec::read_frame(stream).unwrap().unwrap()
}

fn a_stranger_or_another_version_gets_no_stream() {
    let cluster = Cluster::start();
    let token = cluster.token(false);
    let mut connection = cluster.connect(&token);
    let later = Knock { protocol: 99, version: "9.9.9".into(), ..Knock::new("pc", Some(&token)) };
    let error = cluster.runtime.block_on(connection.knock(later)).unwrap_err();
    assert!(matches!(error, DialError::Rebuffed(Rebuff::OtherVersion { .. })), "{error}");

    let made_up = Admission {
        name: "pc".into(),
        heartbeat: None,
        peer_host: None,
        is_kept_apart: false,
        controller_folders: Default::default(),
        landmarks: None,
    };
    let error = cluster.runtime.block_on(connection.attach(&made_up)).unwrap_err();
    assert_eq!(error.to_string(), "this connection has not been let in");

    // Neither has used the token, and a node is called what it was admitted as.
    let _node = cluster.join("pc", &token);
    let nodes = cluster.instance.client().nodes().unwrap();
    assert_eq!(nodes.into_iter().map(|node| node.name).collect::<Vec<_>>(), ["pc"]);
}

fn a_stranger_gets_few_calls() {
    let cluster = Cluster::start();
    let mut connection = cluster.connect(&cluster.token(false));
    let mut knock = || cluster.runtime.block_on(connection.knock(Knock::new("pc", None)));
    for _ in 0..4 {
        assert!(matches!(knock(), Err(DialError::Rebuffed(_))));
    }
    assert_eq!(knock().unwrap_err().to_string(), "too many calls before it was let in");
}

fn a_node_speaks_only_for_the_owner_of_a_job_that_it_runs_in_place() {
    let (cluster, me) = (Cluster::start(), rustix::process::geteuid().as_raw());
    let is_refused = |node, uid| cluster.relay(node, uid).err() == Some(Refusal::NotRelayed);

    let mut kept_apart = cluster.join("kept", &cluster.token(true));
    cluster.run_on(&mut kept_apart, Profile::Account);
    assert!(is_refused(&kept_apart, me));
    let mut with_strict_job = cluster.join("strict", &cluster.token(false));
    cluster.run_on(&mut with_strict_job, Profile::Strict);
    assert!(is_refused(&with_strict_job, me));

    let mut node = cluster.join("shared", &cluster.token(false));
    assert_eq!(cluster.relay(&node, me).err(), Some(Refusal::NotRelayed));
    let lease = cluster.run_on(&mut node, Profile::Account).lease;
    assert_eq!(cluster.relay(&node, me + 1).err(), Some(Refusal::NotRelayed));
    let stream = cluster.relay(&node, me).unwrap();
    assert!(matches!(ask(&stream, &Request::Nodes), Ok(Reply::Nodes(_))));
    let token = MemberRequest::Token { nodes: 1, valid_for: Duration::ZERO, keeps_apart: false };
    for request in [Request::Shutdown, Request::Member(token)] {
        assert!(matches!(ask(&stream, &request), Err(Refusal::NotAdministrator { .. })));
    }

    // It hands the job back as it leaves, and its open connection is then worth nothing.
    node.send(FromAgent::Leaving);
    node.send(FromAgent::Report(LeaseReport { lease: lease.id, ended: vec![], returned_from: 0 }));
    let forget = Some(ToAgent::Forget(lease.id));
    let mut next = || cluster.runtime.block_on(node.receive());
    assert_eq!([next(), next()], [Some(ToAgent::Dismissed), forget]);
    assert_eq!(ask(&stream, &Request::Nodes), Err(Refusal::NotRelayed));
}

fn a_tunnel_carries_all_bytes_and_each_end_and_breaks_with_its_node() {
    let cluster = Cluster::start();
    let mut node = cluster.join("pc", &cluster.token(false));
    let job = cluster.run_on(&mut node, Profile::Strict).job.id;
    let other = cluster.join("other", &cluster.token(false));
    let reach = |job: JobId| cluster.instance.client().reach(job.into());
    let mut open = || {
        let client = cluster.instance.client();
        let reaching = std::thread::spawn(move || client.reach(job.into()));
        let Some(ToAgent::Reach { ticket, .. }) = cluster.runtime.block_on(node.receive()) else {
            panic!("the node was not asked for a tunnel");
        };
        let mut of_other = cluster.tunnel(&other, Tunnelled::Door { ticket });
        assert_eq!(of_other.read(&mut [0]).unwrap(), 0);
        let door = cluster.tunnel(&node, Tunnelled::Door { ticket });
        (reaching.join().unwrap().unwrap().unwrap(), door)
    };

    let (mut client, mut door) = open();
    let sent: Vec<u8> = (0..=250).cycle().take(3 << 20).collect();
    let echo = std::thread::spawn(move || {
        let mut all = Vec::new();
        door.read_to_end(&mut all).unwrap();
        door.write_all(&all).unwrap();
    });
    client.write_all(&sent).unwrap();
    client.shutdown(std::net::Shutdown::Write).unwrap();
    let mut echoed = Vec::new();
    client.read_to_end(&mut echoed).unwrap();
    assert!(echoed == sent);
    echo.join().unwrap();

    let (mut client, mut door) = open();
    drop(node);
    assert_eq!([client.read(&mut [0]).unwrap(), door.read(&mut [0]).unwrap()], [0, 0]);
    eventually("the node is known to be away", || {
        cluster.instance.client().members().unwrap().nodes[1].connected.is_none()
    });
    assert!(matches!(reach(job), Err(ClientError::Refused(Refusal::NodeAway))));
    assert!(reach(JobId(99)).unwrap().is_none());
}

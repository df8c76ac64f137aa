//! Agents' peer ports and switchboards, over real TLS on loopback. The test is every supervisor.

use std::io::{IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::net::{self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use wasq_protocol::node::Member;
use wasq_task::supervision::Job;
use wasq_task::switchboard::{Connected, Dial, Purpose};
use wasq_task::{Account, Home, Launch, Limits, Profile, Program, codec};

use super::link::Link;
use super::message::Errand;
use super::*;
use crate::bridge::Door;

const LEASE: LeaseId = LeaseId(7);
const ACCOUNT: Account = Account { uid: 1, gid: 1 };
const TASK_ID: u64 = 40;

struct Machine {
    crews: Crews,
    credentials: Credentials,
    member: Member,
    _folder: TempDir,
}

impl Machine {
    async fn new(node: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let crews = Crews::new(Config {
            home: Home { state: folder.path().into(), run: folder.path().into() },
            supervisor_program: "/bin/true".into(),
            supervisor_args: Vec::new(),
            memory_bytes: 0,
            after_crash: || {},
            abilities: Default::default(),
            remote: None,
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, credentials) = (listener.local_addr().unwrap(), Credentials::generate());
        let credentials = credentials.unwrap();
        let certificate = credentials.fingerprint();
        let member = Member { node: node.into(), address, certificate, apart: false };
        tokio::spawn(port::serve(crews.clone(), Arc::new(listener), credentials.clone()));
        Self { crews, credentials, member, _folder: folder }
    }

    /// Its place among `machines`, with a task running.
    fn sit(&self, machines: [&Self; 2], profile: Profile, supervisor: u32) -> Seated {
        let members: Vec<_> = machines.iter().map(|machine| machine.member.clone()).collect();
        let own = members.iter().position(|member| *member == self.member).unwrap();
        let crew = Crew { members, own, encrypts_mpi: true, patience: Duration::from_secs(600) };
        let seated = self.crews.seat(LEASE, crew, self.credentials.clone(), supervisor).unwrap();
        let launch = Launch { profile, ..Launch::new(Program::Binary, "/bin/sh", "/") };
        let (walltime, fuel, disk_bytes) = Default::default();
        let limits = Limits { walltime, memory_bytes: 0, fuel, disk_bytes, processes: 1 };
        let job = Job::unqueued(ACCOUNT, launch, limits, Vec::new());
        seated.begin(&job, Door { task_id: TASK_ID, account: ACCOUNT });
        seated
    }

    /// The answer, and what carries the bytes. `None` if the switchboard hangs up.
    async fn dial(&self, node: &str, purpose: Purpose) -> Option<(Connected, OwnedFd)> {
        let line = UnixStream::connect(self.crews.config().home.switchboard()).unwrap();
        codec::write_frame(&line, &Dial { node: node.into(), purpose }).unwrap();
        let answer = spawn_blocking(move || {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let (mut first, mut attached) = ([0], RecvAncillaryBuffer::new(&mut space));
            let data = &mut [IoSliceMut::new(&mut first)];
            let received = net::recvmsg(&line, data, &mut attached, RecvFlags::empty()).ok()?;
            let socket = attached.drain().find_map(|item| match item {
                RecvAncillaryMessage::ScmRights(mut rights) => rights.next(),
                _ => None,
            });
            let connected =
                codec::read_frame(Read::chain(&first[..received.bytes], &line)).ok()??;
            Some((connected, socket.unwrap_or(line.into())))
        });
        answer.await.unwrap()
    }
}

#[tokio::test]
async fn a_wire_is_bare_tcp_except_to_a_strict_job_s_native_code() {
    let (a, b) = tokio::join!(Machine::new("a"), Machine::new("b"));
    let _seats = [(&a, Profile::Account), (&b, Profile::Strict)]
        .map(|(machine, profile)| machine.sit([&a, &b], profile, std::process::id()));
    let mut keys_so_far = Vec::new();
    for (purpose, family_on_b) in
        [(Purpose::Step(1), AddressFamily::UNIX), (Purpose::Ranks, AddressFamily::INET)]
    {
        let (on_a, on_b) = tokio::join!(a.dial("b", purpose), b.dial("a", purpose));
        let [(keys_a, on_a), (keys_b, on_b)] =
            [on_a, on_b].map(|end| end.map(|(keys, end)| (keys.unwrap().unwrap(), end)).unwrap());
        let family = |end| net::sockopt::socket_domain(end).unwrap();
        assert_eq!((family(&on_a), family(&on_b)), (AddressFamily::INET, family_on_b));
        assert_eq!((keys_a.sending, keys_a.receiving), (keys_b.receiving, keys_b.sending));
        for key in [keys_a.sending, keys_a.receiving] {
            assert!(!keys_so_far.contains(&key));
            keys_so_far.push(key);
        }
        // Both speak at once, and neither finds anything of TLS's in its way.
        let exchange = |end: OwnedFd, said: &'static [u8]| {
            spawn_blocking(move || {
                rustix::io::ioctl_fionbio(&end, false).unwrap();
                let mut end = std::fs::File::from(end);
                end.write_all(said).unwrap();
                net::shutdown(&end, net::Shutdown::Write).unwrap();
                std::io::read_to_string(end).unwrap()
            })
        };
        let (by_a, by_b) = tokio::join!(exchange(on_a, b"from a"), exchange(on_b, b"from b"));
        assert_eq!([by_a.unwrap(), by_b.unwrap()], ["from b", "from a"]);
    }
}

#[tokio::test]
async fn only_a_machine_of_the_crew_is_let_in_and_only_to_the_running_task() {
    let (a, b, c) = tokio::join!(Machine::new("a"), Machine::new("b"), Machine::new("c"));
    let lead = a.sit([&a, &b], Profile::Account, 0);
    let [member, stranger] =
        [&b, &c].map(|machine| machine.sit([&a, machine], Profile::Account, 0));
    let refusal = async |from: &Seated, errand| port::dial(&from.seat, 0, errand).await.err();
    let call = |task_id| Errand::Connect(task_id, Purpose::Call);

    for errand in [Errand::Follow, call(TASK_ID)] {
        assert!(refusal(&stranger, errand).await.unwrap().contains("not one of the job's nodes"));
        assert_eq!(refusal(&member, errand).await, None);
    }
    assert!(refusal(&member, Errand::Follow).await.unwrap().contains("does not wait for"));
    assert!(refusal(&member, call(TASK_ID + 1)).await.unwrap().contains("has ended"));
    drop(lead);
    assert!(refusal(&member, call(TASK_ID)).await.unwrap().contains("has ended"));
}

#[tokio::test]
async fn the_switchboard_serves_only_a_lease_s_supervisor_and_only_its_nodes() {
    let (a, b) = tokio::join!(Machine::new("a"), Machine::new("b"));
    let _of_this_process = a.sit([&a, &b], Profile::Account, std::process::id());
    let _of_another = b.sit([&a, &b], Profile::Account, std::process::id() + 1);

    assert!(a.dial("b", Purpose::Call).await.unwrap().0.is_ok());
    assert!(a.dial("c", Purpose::Call).await.unwrap().0.unwrap_err().contains("not another"));
    assert!(b.dial("a", Purpose::Call).await.is_none());
}

#[tokio::test]
async fn a_link_ends_on_silence_or_a_huge_message_and_beats_while_it_has_nothing_to_say() {
    let patience = Duration::from_millis(80);
    for (sent, cause) in [(&[][..], "timed out"), (&[0xff; 4], "too long")] {
        let (near, mut far) = tokio::io::duplex(1 << 16);
        far.write_all(sent).await.unwrap();
        let (inbox, mut heard) = mpsc::channel::<((), io::Result<u8>)>(1);
        let _link = Link::<u8>::open(near, patience, (), inbox);
        assert!(heard.recv().await.unwrap().1.unwrap_err().to_string().contains(cause));
    }

    let ((near, mut far), (inbox, _heard)) =
        (tokio::io::duplex(64), mpsc::channel::<((), io::Result<u8>)>(1));
    let link = Link::<u8>::open(near, 100 * patience, (), inbox);
    assert_eq!(message::read::<Option<u8>>(&mut far).await.unwrap(), None);
    link.send(5);
    drop(link);
    while message::read::<Option<u8>>(&mut far).await.unwrap() != Some(5) {}
    assert_eq!(AsyncReadExt::read(&mut far, &mut [0]).await.unwrap(), 0);
}

//! Stands in for the node agent, over the real protocol.

use std::io::{PipeReader, PipeWriter, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::Duration;

use rustix::process::{Uid, getegid, geteuid};
use wasq_content::ContentStore;
use wasq_supervisor::session::{Door, DoorError, Ended, Io, Spawn, Spawned};
use wasq_task::supervision::{Errors, Job, Order, Task, Word};
use wasq_task::{
    Account, Allotment, Environment, Home, Identity, Launch, Limits, OsText, Outcome, Placement,
    Profile, Program, Topology, Verdict, codec,
};

use crate::support::{Caller, Target, World, is_root};

/// Far longer than any test, so that only a test that sets another meets it.
pub const AGES: Duration = Duration::from_secs(600);
/// A script that runs until it is told to stop.
pub const UNTIL_GO: &str = "touch started; until [ -e go ]; do sleep 0.02; done";
pub const ID: u64 = 7;

pub fn text(words: &[&str]) -> Vec<OsText> {
    words.iter().map(OsText::from).collect()
}

/// A `strict` shell script with one core of each of the virtual nodes `n1` and `n2`.
pub fn script_job(world: &World, script: &str) -> Job {
    let shell = std::fs::canonicalize("/bin/sh").unwrap();
    // The script's `$0` marks it as this world's.
    let command = text(&["sh", "-c", script, world.root.to_str().unwrap()]);
    job(world, Launch { command, ..Launch::new(Program::Binary, shell, &world.work) })
}

pub fn wasm_job(world: &World, arguments: &[&str]) -> Job {
    let probe = world.guest("probe", Target::Module);
    let store = ContentStore::new(&home(world).content(), account(world).uid);
    let hash = store.put(&std::fs::read(&probe).unwrap()).unwrap();
    let mut launch = Launch::new(Program::Wasm(hash), probe, &world.work);
    launch.command.extend(text(arguments));
    job(world, launch)
}

pub fn with_profile(mut job: Job, profile: Profile) -> Job {
    job.launch.profile = profile;
    job
}

fn job(world: &World, launch: Launch) -> Job {
    let allotment = |node: &str| Allotment {
        node: node.into(),
        topology: Topology::flat(4),
        properties: Default::default(),
        group: 0,
        pieces: 1,
        cores: vec![0],
        memory_bytes: 256 << 20,
        devices: Default::default(),
    };
    let allotments = ["n1", "n2"].map(allotment).into();
    let limits = Limits {
        walltime: AGES,
        memory_bytes: 512 << 20,
        fuel: None,
        disk_bytes: None,
        processes: 64,
    };
    Job {
        placement: Some(Placement { allotments, is_virtual: true, ..Placement::default() }),
        ..Job::unqueued(account(world), launch, limits, vec![0])
    }
}

/// A last task that prints to `out`.
pub fn task(world: &World) -> Task {
    Task {
        env: Environment::new(),
        identity: Identity { id: ID, ..Identity::default() },
        arguments: Vec::new(),
        input: None,
        output: Some(world.work.join("out").into()),
        errors: Errors::WithOutput,
        append: false,
        more_follow: false,
        lookup: false,
    }
}

pub fn home(world: &World) -> Home {
    Home::at(&world.state())
}

pub fn account(world: &World) -> Account {
    let own = Account { uid: geteuid().as_raw(), gid: getegid().as_raw() };
    world.uid.map_or(own, |uid| Account { uid, gid: uid })
}

/// One supervisor. Dropping it ends its task.
pub struct Agent {
    socket: UnixStream,
    pub supervisor: Child,
}

impl Agent {
    pub fn adopt(world: &World, job: Job) -> Self {
        Self::adopt_as(world, world, job)
    }

    pub fn adopt_as(world: &World, runner: &Caller, job: Job) -> Self {
        let state = world.state();
        std::fs::create_dir_all(home(world).run).unwrap();
        if let Some(uid) = world.uid {
            let mut chown = std::process::Command::new("chown");
            // It complains of a file that another supervisor removes meanwhile.
            chown.args(["-R", &format!("{uid}:{uid}")]).arg(&state).output().unwrap();
        }
        let (socket, far_end) = UnixStream::pair().unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let mut command = runner.command();
        command.args(["daemon", "supervisor"]).arg(state).arg(home(world).run);
        let supervisor = command.stdin(OwnedFd::from(far_end)).spawn().unwrap();
        let agent = Self { socket, supervisor };
        agent.send(Order::Adopt(Box::new(job)));
        agent
    }

    /// Starts the job's one task.
    pub fn start(world: &World, job: Job) -> Self {
        let agent = Self::adopt(world, job);
        agent.send(Order::Run(task(world)));
        agent
    }

    /// The same under a supervisor of root's, as in system mode.
    fn start_by_root(world: &World, job: Job) -> Self {
        let agent = Self::adopt_as(world, &Caller { uid: None, ..Caller::clone(world) }, job);
        agent.send(Order::Run(task(world)));
        agent
    }

    pub fn send(&self, order: Order) {
        codec::write_frame(&self.socket, &order).unwrap();
    }

    pub fn run(&self, task: Task) -> Outcome {
        self.send(Order::Run(task));
        self.outcome()
    }

    pub fn answer_to(&self, task: Task) -> Word {
        self.send(Order::Run(task));
        codec::read_frame(&self.socket).unwrap().expect("the supervisor has gone")
    }

    pub fn stop(&self, verdict: Verdict) -> Outcome {
        self.send(Order::Stop { verdict, message: "was told to stop".into() });
        self.outcome()
    }

    pub fn outcome(&self) -> Outcome {
        match codec::read_frame(&self.socket).unwrap() {
            Some(Word::Ended(outcome)) => outcome,
            other => panic!("the supervisor said {other:?}"),
        }
    }

    #[track_caller]
    pub fn ends(&self, verdict: Verdict) -> Outcome {
        let outcome = self.outcome();
        assert_eq!(outcome.verdict, verdict, "{outcome:?}");
        outcome
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.socket.shutdown(std::net::Shutdown::Both).unwrap();
        self.supervisor.wait().unwrap();
    }
}

pub type Start = fn(&World, Job) -> Agent;

/// Each account under a supervisor of its own, and then an ordinary one under root's.
pub fn of_each_mode() -> impl Iterator<Item = (World, Start)> {
    let own = World::of_each_account().map(|world| (world, Agent::start as Start));
    own.chain(is_root().then(|| (World::ordinary(), Agent::start_by_root as Start)))
}

/// What the job's one task prints. It must complete.
#[track_caller]
pub fn printed_by(world: &World, job: Job) -> String {
    let outcome = Agent::start(world, job).outcome();
    let printed = world.read("out");
    assert_eq!(outcome.verdict, Verdict::Completed, "{outcome:?}: {printed}");
    printed
}

/// The task's door, opened by its owner.
pub fn door(world: &World) -> Door {
    let open = || {
        // The kernel keeps ids for each thread, and this one ends here.
        let owner = Uid::from_raw(account(world).uid);
        rustix::thread::set_thread_res_uid(None, owner, None).unwrap();
        Door::open(&home(world), ID).unwrap()
    };
    std::thread::scope(|scope| scope.spawn(open).join().unwrap())
}

pub fn door_path(world: &World) -> std::path::PathBuf {
    home(world).doors().join(ID.to_string())
}

/// Streams for a process, and what feeds its stdin and takes its stdout and stderr.
pub fn pipes() -> (Io, PipeWriter, PipeReader) {
    let ((stdin, feed), (printed, stdout)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
    (Io::Streams([stdin.into(), stdout.try_clone().unwrap().into(), stdout.into()]), feed, printed)
}

pub fn spawn(
    door: &Door,
    node: Option<&str>,
    command: &[&str],
    io: Io,
) -> Result<Spawned, DoorError> {
    let (node, command) = (node.map(String::from), text(command));
    door.spawn(Spawn {
        node,
        command,
        env: [("ADDED".into(), "yes".into())].into(),
        work_dir: None,
        io,
    })
}

/// How a script that is spawned in the job ends, and what it prints.
pub fn visit(door: &Door, node: Option<&str>, script: &str) -> (Ended, String) {
    let (io, _feed, mut printed) = pipes();
    let ended = spawn(door, node, &["sh", "-c", script], io).unwrap().wait();
    let mut all = String::new();
    printed.read_to_string(&mut all).unwrap();
    (ended, all)
}

/// Reads until `text` has come, and returns all up to its end.
#[track_caller]
pub fn expect(mut source: impl Read, text: &str) -> String {
    let mut seen = Vec::new();
    while !seen.ends_with(text.as_bytes()) {
        let mut byte = [0];
        let is_read = source.read_exact(&mut byte).is_ok();
        assert!(is_read, "{text:?} never came: {:?}", String::from_utf8_lossy(&seen));
        seen.extend(byte);
    }
    String::from_utf8_lossy(&seen).into_owned()
}

//! Several wasm runners in this process, as the machines of one job, with no agents between them.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tempfile::TempDir;
use wasq_task::{Limits, Verdict, Wire, WireKeys};
use wasq_wasm::{Ending, Engine, Folder, Invocation, Place, Settings, Spread, TrustedCode};

use crate::support::{World, project};

/// A compiled C program.
pub struct Guest(Vec<u8>);

impl Guest {
    /// From its path under `tests`.
    pub fn build(source: &str) -> Self {
        let (world, source) = (World::new(), project().join("tests").join(source));
        world.wasq(&["cc", source.to_str().unwrap(), "-o", "guest.wasm"]).exits(0);
        let wasm = fs::read(world.work.join("guest.wasm")).unwrap();
        Self(Engine::new(Settings::default()).unwrap().compile(&wasm).unwrap())
    }

    /// `machines` has the machine of each rank, as a digit.
    pub fn on(&self, machines: &str) -> Run<'_> {
        let limits = Limits {
            walltime: Duration::from_secs(120),
            memory_bytes: 256 << 20,
            fuel: None,
            disk_bytes: Some(32 << 20),
            processes: 16,
        };
        let machine_of = machines.chars().map(|digit| digit.to_digit(10).unwrap()).collect();
        let (encrypts, synchronous_sends, is_apart, tap, cut_after) = Default::default();
        Run {
            guest: self,
            machine_of,
            limits,
            cpus: 1,
            encrypts,
            synchronous_sends,
            is_apart,
            tap,
            cut_after,
        }
    }
}

/// Sees what passes from one machine to another, and may change it. With `false` it cuts the wire.
pub type Tap = Arc<dyn Fn(u32, u32, &mut [u8]) -> bool + Send + Sync>;

pub struct Run<'a> {
    guest: &'a Guest,
    machine_of: Vec<u32>,
    pub limits: Limits,
    pub cpus: u32,
    pub encrypts: bool,
    pub synchronous_sends: bool,
    /// Each machine has a folder of its own.
    pub is_apart: bool,
    /// With one, the wires are relayed Unix sockets, and else TCP.
    pub tap: Option<Tap>,
    /// A relay cuts its wire after so long a silence.
    pub cut_after: Option<Duration>,
}

#[derive(Debug)]
pub struct Ran {
    /// By machine.
    pub endings: Vec<Ending>,
    /// The machines' in turn.
    pub stdout: String,
    root: TempDir,
}

impl Run<'_> {
    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn run(&self, arguments: &str) -> Ran {
        let (root, machines) = (TempDir::new().unwrap(), self.machine_of.iter().max().unwrap() + 1);
        let mut wires: Vec<Vec<Wire>> = (0..machines).map(|_| Vec::new()).collect();
        for (low, high) in (0..machines).flat_map(|low| (low + 1..machines).map(move |h| (low, h)))
        {
            for ((here, there), socket) in
                [(low, high), (high, low)].into_iter().zip(self.connect(low, high))
            {
                let key = |from: u32, to: u32| [u8::try_from(16 * from + to).unwrap(); 32];
                let keys = WireKeys { sending: key(here, there), receiving: key(there, here) };
                wires[here as usize].push(Wire { socket, keys: self.encrypts.then_some(keys) });
            }
        }
        let stdout = |machine: u32| root.path().join(format!("stdout-{machine}"));
        let invocations = (0..).zip(wires).map(|(here, wires)| {
            let work = root.path().join(if self.is_apart { here } else { 0 }.to_string());
            fs::create_dir_all(&work).unwrap();
            let (machine_of, shares_files) = (self.machine_of.clone(), !self.is_apart);
            Invocation {
                command: ["guest"]
                    .into_iter()
                    .chain(arguments.split_whitespace())
                    .map(Into::into)
                    .collect(),
                env: Default::default(),
                stdin: None,
                stdout: Some(File::create(stdout(here)).unwrap().into()),
                stderr: None,
                work_dir: Folder { host: work, guest: "/work".into(), writable: true },
                folders: Vec::new(),
                limits: self.limits,
                ranks: machine_of.len().try_into().unwrap(),
                places: machine_of
                    .iter()
                    .map(|machine| Place::on(&format!("pc{machine}")))
                    .collect(),
                cpus: self.cpus,
                synchronous_sends: self.synchronous_sends,
                is_traced: false,
                exact: None,
                recording: None,
                spread: (machines > 1).then_some(Spread { machine_of, here, wires, shares_files }),
            }
        });
        let start = |invocation| {
            let mut code = tempfile::tempfile().unwrap();
            code.write_all(&self.guest.0).unwrap();
            let engine = Engine::new(Settings::default()).unwrap();
            let program = engine.load(TrustedCode::from_cache(code)).unwrap();
            thread::spawn(move || program.run(invocation))
        };
        let runners: Vec<_> = invocations.map(start).collect();
        let endings = runners.into_iter().map(|runner| runner.join().unwrap()).collect();
        let stdout = (0..machines)
            .map(|one| String::from_utf8_lossy(&fs::read(stdout(one)).unwrap()).into_owned())
            .collect();
        Ran { endings, stdout, root }
    }

    fn connect(&self, low: u32, high: u32) -> [OwnedFd; 2] {
        let Some(tap) = &self.tap else {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            return [near.into(), listener.accept().unwrap().0.into()];
        };
        let [(of_low, to_low), (of_high, to_high)] = [(); 2].map(|()| UnixStream::pair().unwrap());
        for (from, to, source, sink) in
            [(low, high, &to_low, &to_high), (high, low, &to_high, &to_low)]
        {
            let (mut source, mut sink) = (source.try_clone().unwrap(), sink.try_clone().unwrap());
            source.set_read_timeout(self.cut_after).unwrap();
            let tap = Arc::clone(tap);
            thread::spawn(move || {
                let mut bytes = vec![0; 256 << 10];
                while let Ok(count @ 1..) = source.read(&mut bytes)
                    && tap(from, to, &mut bytes[..count])
                    && sink.write_all(&bytes[..count]).is_ok()
                {}
                drop(sink.shutdown(Shutdown::Write));
                drop(source.shutdown(Shutdown::Read));
            });
        }
        [of_low.into(), of_high.into()]
    }
}

impl Ran {
    /// The first machine has this verdict and says all of `words`, and the others say nothing.
    #[track_caller]
    pub fn ends(self, verdict: Verdict, words: &[&str]) -> Self {
        let Ending { outcome, backtrace, note, .. } = &self.endings[0];
        assert_eq!(outcome.verdict, verdict, "{self:#?}");
        let text = format!("{} {backtrace:?} {note:?}", outcome.message);
        assert!(words.iter().all(|words| text.contains(words)), "{words:?}: {self:#?}");
        for Ending { outcome, backtrace, note, .. } in &self.endings[1..] {
            assert_eq!(
                (outcome.verdict, backtrace, note),
                (Verdict::Completed, &None, &None),
                "{self:#?}"
            );
        }
        self
    }

    /// The stdout of a run that completed with no note.
    #[track_caller]
    pub fn ok(self) -> String {
        let ran = self.ends(Verdict::Completed, &[]);
        assert_eq!(ran.endings[0].note, None);
        ran.stdout
    }

    pub fn folder_of(&self, machine: u32) -> PathBuf {
        self.root.path().join(machine.to_string())
    }
}

//! Builds guests and runs them in a fresh folder.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use tempfile::TempDir;
use wasq_task::{ContentHash, Environment, Limits, OsText, Verdict};
use wasq_wasm::{Ending, Engine, Folder, Invocation, Program, Settings, TrustedCode};

/// Where a guest finds its working folder.
pub const WORK: &str = "/home/ada/lab";

/// `tests/guests/probe.rs`, as a module and as a component.
pub struct Probe {
    pub wasm: Vec<u8>,
    compiled: PathBuf,
}

pub static MODULE: LazyLock<Probe> = LazyLock::new(|| Probe::build("wasm32-wasip1"));
pub static COMPONENT: LazyLock<Probe> = LazyLock::new(|| Probe::build("wasm32-wasip2"));

impl Probe {
    fn build(target: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("wasm-guests");
        fs::create_dir_all(&folder).unwrap();
        let scratch = TempDir::new_in(&folder).unwrap();
        let built = scratch.path().join("probe.wasm");
        let status = Command::new("rustc")
            .current_dir(repository().join("tests/guests"))
            .args(["--edition", "2024", "-g", "--target", target, "probe.rs", "-o"])
            .arg(&built)
            .status();
        assert!(status.unwrap().success(), "is the target {target} installed?");
        let wasm = fs::read(&built).unwrap();

        // A test build of Cranelift is slow, so its work is kept between runs.
        let engine = Engine::new(Settings::default()).unwrap();
        let compiled = folder.join(engine.cache_key(ContentHash::of(&wasm)).to_string());
        if !compiled.exists() {
            fs::write(&built, engine.compile(&wasm).unwrap()).unwrap();
            fs::rename(&built, &compiled).unwrap();
        }
        Self { wasm, compiled }
    }

    pub fn load(&self) -> Program {
        let code = TrustedCode::from_cache(File::open(&self.compiled).unwrap());
        Engine::new(Settings::default()).unwrap().load(code).unwrap()
    }
}

/// The probe as a module, then as a component.
pub fn probes() -> [Program; 2] {
    [MODULE.load(), COMPONENT.load()]
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn assemble(text: &str) -> Vec<u8> {
    wasq_wasm::from_text(Path::new("test.wat"), text.as_bytes()).unwrap()
}

pub fn file_of(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file.rewind().unwrap();
    file
}

pub fn wat_with(settings: Settings, text: &str) -> Program {
    let wasm = assemble(text);
    wasq_wasm::check(&wasm).unwrap();
    let engine = Engine::new(settings).unwrap();
    engine.load(TrustedCode::from_cache(file_of(&engine.compile(&wasm).unwrap()))).unwrap()
}

pub fn wat(text: &str) -> Program {
    wat_with(Settings::default(), text)
}

/// A module that exits with the value of `body`, which may call each listed WASI function.
/// A list of one buffer is at address 0, and names the `data` at address 16.
pub fn calling(functions: &[(&str, &str)], data: &str, body: &str) -> Program {
    let imports = functions.iter().map(|(name, params)| {
        format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param {params}) (result i32)))"#)
    });
    wat(&format!(
        r#"(module {}
            (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
            (memory (export "memory") 1)
            (data (i32.const 0) "\10\00\00\00\{:02x}") (data (i32.const 16) "{data}")
            (func (export "_start") (local $result i32) (call $exit (block (result i32) {body}))))"#,
        imports.collect::<String>(),
        data.len(),
    ))
}

/// The surroundings of a run. The working folder is `work` in a temporary folder.
pub struct Job {
    root: TempDir,
    pub limits: Limits,
    pub ranks: u32,
    pub env: Environment,
    pub work: Folder,
    pub folders: Vec<Folder>,
    pub stdin: Option<OwnedFd>,
    /// Captured unless set.
    pub stdout: Option<OwnedFd>,
}

#[derive(Debug)]
pub struct Ran {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Job {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        let work = Folder { host: root.path().join("work"), guest: WORK.into(), writable: true };
        fs::create_dir(&work.host).unwrap();
        let limits = Limits {
            walltime: Duration::from_secs(60),
            memory_bytes: 64 << 20,
            fuel: None,
            disk_bytes: Some(64 << 20),
            processes: 1,
        };
        Self {
            root,
            limits,
            ranks: 1,
            env: Environment::new(),
            work,
            folders: vec![],
            stdin: None,
            stdout: None,
        }
    }

    pub fn limited(change: impl FnOnce(&mut Limits)) -> Self {
        let mut job = Self::new();
        change(&mut job.limits);
        job
    }

    pub fn with_ranks(self, ranks: u32) -> Self {
        Self { ranks, ..self }
    }

    /// A host path, from the temporary folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn grant(&mut self, name: &str, guest: &str, writable: bool) {
        fs::create_dir_all(self.path(name)).unwrap();
        self.folders.push(Folder { host: self.path(name), guest: guest.into(), writable });
    }

    pub fn invocation(&mut self, arguments: impl IntoIterator<Item = OsText>) -> Invocation {
        Invocation {
            command: ["guest".into()].into_iter().chain(arguments).collect(),
            env: self.env.clone(),
            stdin: self.stdin.take(),
            stdout: self.stdout.take(),
            stderr: None,
            work_dir: self.work.clone(),
            folders: self.folders.clone(),
            limits: self.limits,
            ranks: self.ranks,
            places: Vec::new(),
            cpus: 1,
            synchronous_sends: false,
            is_traced: false,
            exact: None,
            recording: None,
            spread: None,
        }
    }

    /// Runs with the words of `line` as arguments.
    pub fn run(&mut self, program: &Program, line: &str) -> Ran {
        self.run_with(program, line.split_whitespace().map(OsText::from))
    }

    pub fn run_with(&mut self, program: &Program, words: impl IntoIterator<Item = OsText>) -> Ran {
        let (stdout, stderr) = (file_of(b""), file_of(b""));
        let share = |file: &File| Some(file.try_clone().unwrap().into());
        let mut invocation = self.invocation(words);
        invocation.stdout = invocation.stdout.or_else(|| share(&stdout));
        invocation.stderr = share(&stderr);
        let ending = program.run(invocation);
        let content = |mut file: File| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            bytes
        };
        Ran { ending, stdout: content(stdout), stderr: String::from_utf8(content(stderr)).unwrap() }
    }
}

impl Ran {
    #[track_caller]
    pub fn ends(self, verdict: Verdict) -> Self {
        assert_eq!(self.ending.outcome.verdict, verdict, "{:#?}\n{}", self.ending, self.stderr);
        self
    }

    /// The stdout of a run that completed.
    #[track_caller]
    pub fn output(self) -> String {
        String::from_utf8(self.ends(Verdict::Completed).stdout).unwrap()
    }

    /// The kind of I/O error that ended the probe.
    #[track_caller]
    pub fn error(self) -> String {
        self.ends(Verdict::Failed).stderr.split_whitespace().last().unwrap().to_owned()
    }

    pub fn code(&self) -> Option<i32> {
        self.ending.outcome.exit_code
    }

    pub fn message(&self) -> &str {
        &self.ending.outcome.message
    }

    #[track_caller]
    pub fn backtrace(&self) -> &str {
        self.ending.backtrace.as_deref().unwrap()
    }
}

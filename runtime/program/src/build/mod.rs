//! Builds source for wasm. It is as untrusted as the job: macros and build scripts run code, and
//! `#include` reads any file.
//!
//! So a build is a `strict` job of its own. It reads the source, the toolchain and the folders that
//! the job will get, and writes only to a folder in wasq's state.

mod c;
mod cargo;
mod toolchain;

use std::ffi::{OsStr, OsString};
use std::fs::{DirBuilder, File};
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use wasq_bundle::Trim;
use wasq_sandbox::{Identity, machine};
use wasq_supervisor::{Control, Host, Streams, Supervisor, TaskError};
use wasq_task::supervision::Job;
use wasq_task::{Environment, Grant, Launch, Limits, OsText, Outcome, Profile, Program, Verdict};
use wasq_toolchain::Observer;
use wasq_wasm::MAX_PROGRAM_BYTES;

use crate::{Captured, Source};
use toolchain::{TARGET, Toolchain};

const LIMITS: Limits = Limits {
    walltime: Duration::from_secs(30 * 60),
    memory_bytes: 8 << 30,
    fuel: None,
    disk_bytes: Some(Limits::DEFAULT_STRICT_DISK),
    processes: 2048,
};
/// What stays of earlier builds. No build takes as long as the least age.
const KEPT: Trim = Trim { bytes: 4 << 30, entries: 1024, min_age: Duration::from_secs(3600) };
/// How one `.rs` file is compiled, beside its optimisation. The crate's name is fixed, because a file's
/// name need not be a valid one.
pub const RUSTC_FLAGS: [&str; 6] =
    ["--target", TARGET, SIMD, STACK, "--crate-name=program", "-Cdebuginfo=line-tables-only"];
const SIMD: &str = "-Ctarget-feature=+simd128";
/// As much as a native program gets.
const STACK: &str = "-Clink-arg=-zstack-size=8388608";
const GUEST_CRATE: &str = "wasq_guest";

/// Why source gave no module.
#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    /// There is no compiler.
    #[error("cannot run rustc: {cause}")]
    NoRust {
        /// What went wrong.
        cause: String,
    },
    /// The compiler has no standard library for wasm.
    #[error("the Rust toolchain in {sysroot} has no {TARGET} target")]
    NoTarget {
        /// The toolchain.
        sysroot: OsText,
    },
    /// A tool ended badly. It has said why on stderr.
    #[error("{tool} {}", outcome.message)]
    Failed {
        /// Which.
        tool: String,
        /// How it ended.
        outcome: Box<Outcome>,
    },
    /// The project has no program, or several and no `default-run`.
    #[error("the project builds {} programs, not one: [{}]", names.len(), names.join(", "))]
    NotOneProgram {
        /// The programs.
        names: Vec<String>,
    },
    /// A file of the build is not what it must be.
    #[error("cannot use {path}: {cause}")]
    File {
        /// The file.
        path: OsText,
        /// What is wrong with it.
        cause: io::Error,
    },
    /// The C toolchain could not be had.
    #[error(transparent)]
    Toolchain(#[from] wasq_toolchain::Error),
    /// The build's sandbox could not be had.
    #[error(transparent)]
    Task(#[from] TaskError),
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> BuildError {
    move |cause| BuildError::File { path: path.into(), cause }
}

/// Whether this account has a Rust toolchain that can build for wasm.
pub fn check_toolchain() -> Result<(), BuildError> {
    Toolchain::find().map(drop)
}

/// The folder of that toolchain.
pub fn rust_sysroot() -> Result<PathBuf, BuildError> {
    Toolchain::find().map(|toolchain| toolchain.sysroot)
}

/// Builds source as the calling account. The process must have a single thread.
pub struct Builder<'a> {
    /// Where builds are kept, and what they must not see.
    pub host: &'a Host,
    /// The folders that the job will get. The build may read them.
    pub readable: Vec<PathBuf>,
    /// The user's home folders, which no workspace may bring into view.
    pub home_folders: &'a [PathBuf],
    /// The new files' permission mask.
    pub umask: u32,
    /// Takes the compiler's messages.
    pub messages: BorrowedFd<'a>,
    /// Hears of the C toolchain's installation, and takes its messages.
    pub observer: &'a dyn Observer,
    /// Can cancel the build.
    pub control: &'a mut dyn Control,
}

/// One run of a tool.
struct Call<'a> {
    tool: &'a Path,
    arguments: &'a [&'a OsStr],
    env: Environment,
    profile: Profile,
    work_dir: &'a Path,
    /// All that it may change, if it is `strict`.
    output: Option<&'a Path>,
}

impl Builder<'_> {
    /// Builds `source` for WASI, with line tables for backtraces.
    pub fn build(mut self, source: &Source) -> Result<Captured, BuildError> {
        let builds = self.host.home.builds();
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&builds);
        let builds = made.and_then(|()| builds.canonicalize()).map_err(at(&builds))?;
        let (Source::C(path, _) | Source::Rust(path) | Source::Cargo(path)) = source;
        self.readable.push(path.clone());
        let module = match source {
            Source::C(file, language) => c::build(&mut self, file, *language, &builds)?,
            Source::Rust(file) => self.build_file(file, &builds)?,
            Source::Cargo(project) => {
                let toolchain = self.rust_toolchain()?;
                cargo::build(&mut self, &toolchain, project, &builds)?
            }
        };
        Ok(Captured::new(path.clone(), Program::Wasm, module))
    }

    fn rust_toolchain(&mut self) -> Result<Toolchain, BuildError> {
        Toolchain::find().inspect(|toolchain| self.readable.push(toolchain.sysroot.clone()))
    }

    fn build_file(&mut self, file: &Path, builds: &Path) -> Result<Vec<u8>, BuildError> {
        let rustc = self.rust_toolchain()?.tool("rustc");
        let output = tempfile::tempdir_in(builds).map_err(at(builds))?;
        let output = output.path();
        let text = std::fs::read(file).map_err(at(file))?;
        let mut compile = |options: &[&OsStr]| {
            let common = ["--edition=2024", "-O"].map(OsStr::new);
            self.call(Call {
                tool: &rustc,
                arguments: &[&common, options].concat(),
                env: Environment::new(),
                profile: Profile::Strict,
                // Not the output folder: its random name would enter the module, and spoil the cache.
                work_dir: Path::new("/"),
                output: Some(output),
            })
        };

        let module = output.join("program.wasm");
        let mut options = RUSTC_FLAGS.map(OsStr::new).to_vec();
        options.extend(["-o".as_ref(), module.as_os_str(), file.as_os_str()]);
        if String::from_utf8_lossy(&text).contains(GUEST_CRATE) {
            let root = wasq_toolchain::unpack_guest_crate(output)?;
            let renaming = [output.as_os_str(), "=".as_ref(), GUEST_CRATE.as_ref()];
            compile(&[
                "--target".as_ref(),
                TARGET.as_ref(),
                SIMD.as_ref(),
                "--crate-type=rlib".as_ref(),
                "--crate-name".as_ref(),
                GUEST_CRATE.as_ref(),
                "--remap-path-prefix".as_ref(),
                &OsString::from_iter(renaming),
                "--out-dir".as_ref(),
                output.as_ref(),
                root.as_ref(),
            ])?;
            options.extend([
                "--extern".as_ref(),
                GUEST_CRATE.as_ref(),
                "-L".as_ref(),
                output.as_os_str(),
            ]);
        }
        compile(&options)?;
        collect(&module)
    }

    /// Runs a tool to its end, and returns its stdout.
    fn call(&mut self, call: Call) -> Result<String, BuildError> {
        self.call_with(call, Some(self.messages))
    }

    fn call_with(&mut self, call: Call, stderr: Option<BorrowedFd>) -> Result<String, BuildError> {
        let grant = |path: &Path, writable| Grant { path: path.into(), writable };
        let readable = self.readable.iter().filter(|_| call.profile == Profile::Strict);
        let readable = readable.map(|path| grant(path, false));
        let arguments = call.arguments.iter().map(OsText::from);
        let launch = Launch {
            repeat: None,
            inputs: Vec::new(),
            cache: false,
            trace: None,
            program: Program::Binary,
            path: call.tool.into(),
            command: [call.tool.into()].into_iter().chain(arguments).collect(),
            by_command: false,
            env: call.env,
            work_dir: call.work_dir.into(),
            hide_work_dir: call.work_dir == Path::new("/"),
            grants: readable.chain(call.output.map(|path| grant(path, true))).collect(),
            ranks: wasq_task::Ranks::default(),
            umask: self.umask,
            profile: call.profile,
        };
        let account = Identity::current().account();
        let job = Job::unqueued(account, launch, LIMITS, machine::cpus());
        let mut stdout = tempfile::tempfile().map_err(TaskError::Io)?;
        let streams = Streams { stdin: None, stdout: Some(stdout.as_fd()), stderr };
        let mut supervisor = Supervisor::new(self.host.clone(), job, None)?;
        let outcome = supervisor.run(&Environment::new(), streams, self.control)?.outcome;
        if outcome.verdict != Verdict::Completed {
            let tool = call.tool.file_name().unwrap_or_default().display().to_string();
            return Err(BuildError::Failed { tool, outcome: Box::new(outcome) });
        }
        let printed = stdout.rewind().and_then(|()| read_capped(stdout)).map_err(TaskError::Io)?;
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }
}

/// Reads what a build left, once all its processes are dead: a plain file, through no link.
fn collect(module: &Path) -> Result<Vec<u8>, BuildError> {
    let read = || {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file =
            rustix::fs::openat2(CWD, module, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        let file = File::from(file?);
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        read_capped(file)
    };
    read().map_err(at(module))
}

/// One byte over the limit is enough for the check of the module to refuse it.
fn read_capped(file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_PROGRAM_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

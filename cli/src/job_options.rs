//! The options that `run` and `submit` share, and the job that they describe.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use wasq_core::RequestedLimits;
use wasq_program::Captured;
use wasq_task::units::{parse_count, parse_size, parse_time};
use wasq_task::{Environment, Grant, Launch, Limits, OsText, Profile, Program, Ranks};
use wasq_wasm::MAX_RANKS;

use crate::failure::Failure;
use crate::job_folders::{parse_grant, work_dir};
use crate::job_inputs::{Input, add_inputs, parse_input};
use crate::job_records::trace_of;
use crate::repeat_options::RepeatOptions;
use crate::submission;

#[derive(Args, Clone)]
pub struct JobOptions {
    /// Ranks: copies of a wasm program, or what `mpirun` starts in a script [default: 1]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_RANKS)))]
    pub ranks: Option<u32>,

    /// Cores for each rank [default: 1]
    #[arg(short = 'c', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub cores: Option<u32>,

    /// Walltime, such as 90s, 1h30m or 01:30:00 [default: 2h]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub time: Option<Duration>,

    /// Memory, such as 64M or 2G [default: 1G a core]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub mem: Option<u64>,

    /// Budget of wasm instructions, the same on every machine [default: none]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub fuel: Option<u64>,

    /// Bytes that may be written, stdout included [default: 10G if strict]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub disk: Option<u64>,

    /// Processes and threads at once [default: 256 a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub processes: Option<u32>,

    /// Makes every MPI send wait for its receive, to expose a program that relies on buffering
    #[arg(long)]
    sync_sends: bool,

    /// Writes each MPI rank's computing, waiting and messages to FILE, for Perfetto or the dashboard
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,

    /// What the job may reach [default: strict]
    #[arg(long, value_name = "PROFILE")]
    pub sandbox: Option<SandboxChoice>,

    /// Lets the job use a folder; with :ro, only read it
    #[arg(long = "dir", value_name = "PATH[:ro]", value_parser = OsStringValueParser::new().try_map(parse_grant))]
    pub grants: Vec<Grant>,

    /// Declares a file or folder that the job reads: what is shipped to a node without your files, and
    /// all that a native job sees with --cache
    #[arg(long = "input", value_name = "PATH", value_parser = OsStringValueParser::new().try_map(parse_input))]
    inputs: Vec<Input>,

    /// Sets a variable; NAME alone passes on its present value
    #[arg(long = "env", value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(parse_variable))]
    variables: Vec<(OsText, OsText)>,

    #[command(flatten)]
    pub repeat: RepeatOptions,

    /// A wasm module or component, a .wat file, a native binary or script, a .c, .cpp or .rs file or a Cargo
    /// project, and then its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum SandboxChoice {
    /// The working folder, granted folders and the system's own; no network
    Strict,
    /// What your account may use, with your environment and the network
    Account,
}

impl JobOptions {
    /// The profile that was asked for, by the option or by `WASQ_SANDBOX`, which can only tighten.
    pub fn asked_profile(&self) -> Result<Option<Profile>, Failure> {
        let chosen = self.sandbox.map(|choice| match choice {
            SandboxChoice::Strict => Profile::Strict,
            SandboxChoice::Account => Profile::Account,
        });
        Ok(submission::is_tightened()?.then_some(Profile::Strict).or(chosen))
    }

    pub fn ranks(&self) -> Ranks {
        Ranks {
            count: self.ranks.unwrap_or(1),
            cores_each: self.cores.unwrap_or(1),
            synchronous_sends: self.sync_sends,
        }
    }

    pub fn cores(&self) -> u32 {
        self.ranks().cores()
    }

    /// Names a file that is asked for and describes a single run.
    pub fn record(&self) -> Option<&'static str> {
        let receipt = self.repeat.receipt.as_ref().map(|_| "receipt");
        receipt.or(self.trace.as_ref().map(|_| "trace"))
    }

    /// Refuses ranks that nothing would start.
    pub fn check_ranks(&self, program: Program) -> Result<(), Failure> {
        if program == Program::Binary && self.ranks().count > 1 {
            let cause = "-n starts ranks of a wasm program, and this is a native binary";
            let hint =
                "build it with `wasq cc`, call `mpirun` from a script, or ask for cores with -c";
            return Err(Failure::new(cause, hint));
        }
        Ok(())
    }

    /// What was asked for, of a queue that has defaults.
    pub fn requested_limits(&self) -> RequestedLimits {
        let Self { time, fuel, disk, processes, .. } = *self;
        RequestedLimits { walltime: time, fuel, disk_bytes: disk, processes }
    }

    /// The limits of a job that runs now, on a machine with this much memory.
    pub fn limits(&self, profile: Profile, machine_memory: u64) -> Limits {
        let default_memory = Limits::DEFAULT_MEMORY_PER_CORE * u64::from(self.cores());
        let default_disk = (profile == Profile::Strict).then_some(Limits::DEFAULT_STRICT_DISK);
        let default_processes = Limits::DEFAULT_PROCESSES_PER_CORE.saturating_mul(self.cores());
        Limits {
            walltime: self.time.unwrap_or(Limits::DEFAULT_WALLTIME),
            memory_bytes: self.mem.unwrap_or(default_memory.min(machine_memory)),
            fuel: self.fuel,
            disk_bytes: self.disk.or(default_disk),
            processes: self.processes.unwrap_or(default_processes),
        }
    }

    pub fn command(&self) -> Vec<OsText> {
        self.command.iter().map(OsText::from).collect()
    }

    /// `inherited`, with `--env` on top.
    pub fn environment(
        &self,
        inherited: impl Iterator<Item = (OsString, OsString)>,
    ) -> Environment {
        let inherited = inherited.map(|(name, value)| (name.into(), value.into()));
        inherited.chain(self.variables.clone()).collect()
    }

    /// Finds the program, builds it if it is source, and says how to start it. Also returns what was
    /// captured of it.
    pub fn launch(&self) -> Result<(Launch, Captured), Failure> {
        let captured = submission::find_with(&self.command[0], &self.grants)?;
        self.check_ranks(captured.program)?;
        Ok((self.launch_of(&captured)?, captured))
    }

    /// Says how to start a program that has been found.
    pub fn launch_of(&self, captured: &Captured) -> Result<Launch, Failure> {
        let profile = self.asked_profile()?.unwrap_or(Profile::Strict);
        if self.fuel.is_some() && captured.program == Program::Binary {
            say!("wasq: note: --fuel counts wasm instructions, and this is a native binary");
        }
        let mut launch = submission::confine(Launch {
            command: self.command(),
            env: self.environment(submission::inherited(profile)),
            grants: self.grants.clone(),
            ranks: self.ranks(),
            profile,
            repeat: self.repeat.repeat(captured.program, profile)?,
            cache: self.repeat.caches_native(captured.program),
            ..submission::plain_launch(captured, work_dir()?)
        })?;
        add_inputs(&mut launch, &self.inputs, &self.grants)?;
        launch.trace = self.trace.as_deref().map(|typed| trace_of(&launch, typed)).transpose()?;
        Ok(launch)
    }
}

pub fn parse_variable(text: OsString) -> Result<(OsText, OsText), &'static str> {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    let name = parts.next().filter(|name| !name.is_empty()).ok_or("the name is empty")?;
    let value = parts.next().map(OsStr::to_owned).or_else(|| std::env::var_os(name));
    Ok((name.into(), value.ok_or("no such variable is set; give it as NAME=VALUE")?.into()))
}

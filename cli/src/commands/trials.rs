//! Runs of one program that differ in one setting, with their output kept from the user.

use std::io::{Read, Seek};
use std::os::fd::AsFd;

use rustix::fs::SeekFrom;
use wasq_content::Content;
use wasq_protocol::FrontEndLimits;
use wasq_supervisor::step::Supervised;
use wasq_supervisor::{Ending, Streams};
use wasq_task::{Launch, Verdict};

use super::run;
use crate::failure::{Failure, exit_code};
use crate::front_end;
use crate::job_options::JobOptions;

/// The most of a run's stdout that is compared.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

pub struct Trials {
    pub options: JobOptions,
    allowed: FrontEndLimits,
    launch: Launch,
    module: Vec<u8>,
}

pub struct Trial {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Trials {
    pub fn of(mut options: JobOptions) -> Result<Self, Failure> {
        if Supervised::find()?.is_some() {
            return Err(Failure::new("this cannot be done inside a job", "type it outside"));
        }
        if let Some(record) = options.record() {
            let cause = format!("a {record} is of one run");
            return Err(Failure::new(cause, "ask for it in a run of its own"));
        }
        options.repeat.no_cache = true;
        let (launch, captured) = options.launch()?;
        let not_wasm = || Failure::new("the program must be wasm", "build it with `wasq cc`");
        let module = captured.wasm().ok_or_else(not_wasm)?.read()?.into_owned();
        Ok(Self { options, allowed: front_end::limits()?, launch, module })
    }

    /// Runs with the present options, and with what `change` does to the launch. Each run reads stdin
    /// from its start if that is a file, and finds it empty if not.
    pub fn run(&self, change: impl FnOnce(&mut Launch)) -> Result<Trial, Failure> {
        front_end::check(&self.allowed, &self.options)?;
        let mut launch = Launch { ranks: self.options.ranks(), ..self.launch.clone() };
        change(&mut launch);
        let stdin = rustix::stdio::stdin();
        let is_file =
            !rustix::termios::isatty(stdin) && rustix::fs::seek(stdin, SeekFrom::Start(0)).is_ok();
        let files = [tempfile::tempfile()?, tempfile::tempfile()?];
        let [stdout, stderr] = files.each_ref().map(|file| Some(file.as_fd()));
        let streams = Streams { stdin: is_file.then_some(stdin), stdout, stderr };
        let job = run::job_of(&self.options, &self.allowed, launch);
        let ending = run::supervise(job, Some(Content::from(self.module.clone())), None, streams)??;
        if ending.outcome.verdict == Verdict::Cancelled {
            return Err(Failure::exiting(exit_code(&ending.outcome), ending.notice()));
        }
        let [stdout, stderr] = files.map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes))
                .map(|_| bytes)
        });
        Ok(Trial { ending, stdout: stdout?, stderr: stderr? })
    }
}

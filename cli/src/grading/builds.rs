//! From a submission's files to a program.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use wasq_classroom::{Status, excerpt};
use wasq_core::{JobSpec, Rejection};
use wasq_lab::{Build, Data, Files, Recipe};
use wasq_protocol::Refusal;
use wasq_task::{Grant, Outcome, Verdict, codec};

use super::Grader;
use super::compiler::{MODULE, Order, UNFIT};
use super::files::{Packed, collect, overlaid};
use super::queue::{ATTEMPTS, command_launch, is_the_programs};
use super::runs::FOLDER;
use crate::failure::Failure;
use crate::job_folders::share_toolchain;

/// All that a build may write, its messages and its result included.
const DISK_BYTES: u64 = 256 << 20;
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
/// 2000-01-01, for `__DATE__` and `__TIME__`.
const BUILD_DATE: &str = "946684800";

/// What tests run. It serialises as its hashes.
#[derive(Serialize)]
pub enum Program {
    Wasm(Data),
    Native { files: Files, command: Vec<String> },
}

pub struct Built {
    pub program: Result<Program, Status>,
    pub log: String,
}

/// What a build's job gave.
#[derive(Serialize, Deserialize)]
struct Compiled {
    outcome: Outcome,
    log: String,
    made: Packed,
}

impl Built {
    /// The program, if it is one without which nothing can be marked.
    pub fn teachers(self, name: &str) -> Result<Program, Failure> {
        self.program.map_err(|status| {
            self.log.lines().for_each(|line| say!("{}", wasq_task::printable(line)));
            Failure::plain(format_args!("cannot build {name}: {}", super::marking::cause(&status)))
        })
    }
}

impl Grader {
    pub fn build(&self, build: &Build, handed_in: &Files) -> Result<Built, Failure> {
        let mut files = overlaid(handed_in, &build.files);
        // make would prefer some of these to the one that the lab names.
        let is_named = |name: &str| {
            build.files.contains_key(name) || build.sources.iter().any(|source| source == name)
        };
        if MAKEFILES.into_iter().any(is_named) {
            files.retain(|name, _| is_named(name) || !MAKEFILES.contains(&name.as_str()));
        }
        let (files, log) = match &build.recipe {
            Recipe::Wasm => (files, String::new()),
            Recipe::Native { command, .. } if command.is_empty() => (files, String::new()),
            _ => {
                let Compiled { outcome, log, made } = self.compiled(build, &files)?;
                if outcome.verdict != Verdict::Completed {
                    return Ok(Built { program: Err(failure(&outcome, &log)), log });
                }
                (made.unpack(), log)
            }
        };
        let program = match &build.recipe {
            Recipe::Native { run, .. } => Ok(Program::Native { files, command: run.clone() }),
            Recipe::Wasm => module(files.get(&build.sources[0])),
            _ => module(files.get(MODULE)),
        };
        Ok(Built { program, log })
    }

    fn compiled(&self, build: &Build, files: &Files) -> Result<Compiled, Failure> {
        let terms = (build, files, &self.tools.versions);
        if let Some(kept) =
            self.workspace.find::<Compiled>(&terms).filter(|it| self.stands(&it.outcome))
        {
            return Ok(kept);
        }
        let extensions = match build.recipe {
            Recipe::Rust { .. } => &["rs"][..],
            _ => &Recipe::C_EXTENSIONS,
        };
        let order = Order {
            recipe: build.recipe.clone(),
            files: Packed::of(files),
            compiled: build.named_files(extensions),
            versions: self.tools.versions.clone(),
        };
        let compiled = self.compile(build, &codec::encode(&order))?;
        self.builds.fetch_add(1, Relaxed);
        if is_the_programs(&compiled.outcome) {
            self.workspace.keep(&terms, &compiled);
        }
        Ok(compiled)
    }

    /// Whether a kept result is to be used.
    pub(super) fn stands(&self, outcome: &Outcome) -> bool {
        !(self.retries_timeouts && outcome.verdict == Verdict::Timeout)
    }

    /// A node that cannot build gets no further builds, and still runs tests.
    fn compile(&self, build: &Build, order: &[u8]) -> Result<Compiled, Failure> {
        let (mut attempts, mut objection) = (0, String::new());
        loop {
            let scratch = self.workspace.scratch()?;
            std::fs::write(scratch.0.join("in"), order)?;
            let spec = self.build_spec(build, &scratch.0)?;
            let excluded = &spec.request.resources.excluded_nodes;
            let id = match self.queue.start(&spec, None) {
                Err(Failure::Refused(Refusal::Queue(Rejection::NeverFits { .. })))
                    if !excluded.is_empty() =>
                {
                    return Err(no_node(excluded, &objection));
                }
                other => other?,
            };
            let ended = self.queue.finish(id, 1)?.remove(0);
            let read = |name| collect(&scratch.0, name, DISK_BYTES).unwrap_or_default();
            let log = excerpt(&read("err"));
            attempts += u32::from(ended.was_cut_off());
            let is_unfit = ended.never_ran || ended.outcome.exit_code == Some(UNFIT.into());
            if let Some(node) = ended.node.clone().filter(|_| is_unfit) {
                let cause = if ended.never_ran { &ended.outcome.message } else { &log };
                objection = format!("; {node}: {}", cause.lines().next().unwrap_or_default());
                wasq_task::lock(&self.tools.unfit_nodes).insert(node);
            } else if !ended.was_cut_off() || attempts == ATTEMPTS {
                let made = codec::decode(&read("out")).unwrap_or_default();
                return Ok(Compiled { outcome: ended.outcome, log, made });
            }
        }
    }

    fn build_spec(&self, build: &Build, folder: &Path) -> Result<JobSpec, Failure> {
        let mut launch =
            command_launch(["wasq", "lab", "build"].map(Into::into), Path::new(FOLDER));
        launch.hide_work_dir = true;
        launch.env.insert("SOURCE_DATE_EPOCH".into(), BUILD_DATE.into());
        let mut excluded = wasq_task::lock(&self.tools.unfit_nodes).clone();
        match (&build.recipe, &self.tools.versions.rust) {
            (Recipe::Rust { .. } | Recipe::Native { .. }, Some((sysroot, _))) => {
                launch.grants.push(Grant { path: sysroot.into(), writable: false });
                // They would be sent all of it.
                let apart = self.queue.nodes.iter().filter(|node| node.traits.apart);
                excluded.extend(apart.map(|node| node.name.clone()));
            }
            (Recipe::Native { .. }, _) => {}
            _ => share_toolchain(launch.program, None, &mut launch.grants, &mut launch.env),
        }
        let mut spec = self.queue.spec(launch, (1, build.memory_bytes), (folder, ""))?;
        spec.request.resources.excluded_nodes = excluded.into_iter().collect();
        spec.request.limits.walltime = Some(build.time);
        spec.request.limits.disk_bytes = Some(DISK_BYTES);
        Ok(spec)
    }
}

fn no_node(excluded: &[String], objection: &str) -> Failure {
    Failure::new(
        format_args!(
            "no node can build, with {} left out{objection}",
            crate::text::nodes(excluded)
        ),
        "install it on a node; for C and C++, that is `sudo wasq toolchain install --system`",
    )
}

fn failure(outcome: &Outcome, log: &str) -> Status {
    let ending = format!("the build {}", outcome.message);
    match outcome.verdict {
        _ if !is_the_programs(outcome) => Status::Error(ending),
        Verdict::Failed if outcome.exit_code.is_some() => {
            let is_error = |line: &&str| line.contains("error:") || line.contains("error[");
            let line = log.lines().find(is_error).or(log.lines().next_back());
            Status::BuildFailed(format!("{:.200}", wasq_task::printable(line.unwrap_or(&ending))))
        }
        Verdict::Timeout => {
            Status::BuildFailed(format!("{ending}, which depends on the machine's load"))
        }
        _ => Status::BuildFailed(ending),
    }
}

/// The module in a file, which may start with the line that `wasq cc` puts there.
fn module(file: Option<&Data>) -> Result<Program, Status> {
    let captured = file.map(|file| wasq_program::given(file, Path::new(""), "sh".as_ref()));
    let module = captured.and_then(|it| Some(Data::from(&*it.ok()?.wasm()?.read().ok()?)));
    let module =
        module.ok_or_else(|| Status::BuildFailed("the program is not WebAssembly".into()))?;
    crate::commands::check_module(&module)
        .map_err(|cause| Status::BuildFailed(format!("the program: {cause}")))?;
    Ok(Program::Wasm(module))
}

//! Tells by content what a step's programs are, which decides how they are started.

use std::collections::BTreeMap;
use std::io::{BufReader, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wasq_program::{Captured, Found, Problem};
use wasq_supervisor::step::ModuleFile;
use wasq_task::{ContentHash, OsText};
use wasq_wasm::MAX_RANKS;

use super::{NativeMpi, StepPlan, WASQ, native_mpi};
use crate::failure::Failure;

/// How a whole step runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One process for each task.
    Tasks,
    /// One process on each machine, with a wasm rank for each task there.
    WasmWorld,
    /// The system's launcher starts the tasks.
    NativeWorld,
}

pub(super) enum Program {
    Wasm(Module),
    /// These words stand for the program's name.
    Native(Vec<OsText>),
}

pub(super) struct Module {
    pub file: ModuleFile,
    pub path: PathBuf,
    pub hash: ContentHash,
}

/// The programs of one plan, each read once.
pub struct Programs {
    pub kind: Kind,
    pub(super) by_name: BTreeMap<OsText, Program>,
}

impl Programs {
    pub fn find(plan: &StepPlan) -> Result<Self, Failure> {
        let work_dir = plan.work_dir.as_ref().map_or(Path::new("."), OsText::as_path);
        let mut commands: Vec<_> = plan.tasks.iter().map(|task| plan.command_of(task)).collect();
        commands.sort_unstable();
        commands.dedup();
        let (mut kind, mut by_name) = (Kind::Tasks, BTreeMap::new());
        for command in &commands {
            let name = command.first().ok_or_else(|| Failure::plain("no program is named"))?;
            let (spelling, captured) = capture(name, work_dir)?;
            let program = if let Some(captured) = &captured
                && let Some(module) = captured.wasm()
            {
                let file = ModuleFile::of(module)?;
                if imports_mpi(&file)? {
                    check_world(name, commands.len(), plan.tasks.len())?;
                    kind = Kind::WasmWorld;
                }
                Program::Wasm(Module { file, path: captured.path.clone(), hash: module.hash() })
            } else {
                let is_mpi = match (plan.native_mpi, &captured) {
                    (NativeMpi::Always, _) => true,
                    (NativeMpi::Never, _) | (_, None) => false,
                    (NativeMpi::Linked, Some(found)) => native_mpi::links_mpi(&found.path),
                    (NativeMpi::Detect, Some(found)) => {
                        native_mpi::is_wanted(found, command, work_dir, plan.tasks.len())
                    }
                };
                if is_mpi {
                    kind = Kind::NativeWorld;
                }
                let cleaner = [WASQ, "run", "--"].map(OsText::from).into_iter();
                let needs_cleaning =
                    captured.as_ref().is_some_and(|found| cleaned(found).is_some());
                Program::Native(cleaner.filter(|_| needs_cleaning).chain([spelling]).collect())
            };
            by_name.insert(name.clone(), program);
        }
        Ok(Self { kind, by_name })
    }

    pub fn are_wasm(&self) -> bool {
        self.by_name.values().all(|program| matches!(program, Program::Wasm(_)))
    }
}

/// A script as the kernel can start it, if it was saved in another way, such as with CRLF.
pub fn cleaned(captured: &Captured) -> Option<Vec<u8>> {
    let script = captured.content.as_ref().filter(|_| captured.wasm().is_none())?.read().ok()?;
    (std::fs::read(&captured.path).ok()? != *script).then(|| script.into_owned())
}

/// Where `name` is: on the PATH, or else in the working folder.
pub fn locate(name: &OsText, work_dir: &Path) -> PathBuf {
    let is_bare = !name.as_bytes().contains(&b'/');
    let on_path = is_bare.then(|| which::which(&**name).ok()).flatten();
    on_path.unwrap_or_else(|| work_dir.join(&**name))
}

/// The name to start it by, and what it is. With nothing captured, starting it will say why not.
fn capture(name: &OsText, work_dir: &Path) -> Result<(OsText, Option<Captured>), Failure> {
    let path = locate(name, work_dir);
    let is_here = !name.as_bytes().contains(&b'/') && path == work_dir.join(&**name);
    match wasq_program::find(path.as_os_str()) {
        Ok(Found::Ready(captured)) if is_here => {
            Ok((Path::new(".").join(&**name).into(), Some(captured)))
        }
        Ok(Found::Ready(captured)) => Ok((name.clone(), Some(captured))),
        Ok(Found::Source(_)) => Err(source_in_job()),
        Err(error) => match error.problem {
            Problem::Missing
            | Problem::Unreadable(_)
            | Problem::NotAFile
            | Problem::NotExecutable
            | Problem::UnknownKind => Ok((name.clone(), None)),
            _ => Err(wasq_program::FindError { name: name.clone(), ..error }.into()),
        },
    }
}

pub fn source_in_job() -> Failure {
    let hint = "build it first and run the .wasm file, or submit the source itself";
    Failure::new("source cannot be built inside a job", hint)
}

pub fn imports_mpi(ModuleFile { file, start }: &ModuleFile) -> std::io::Result<bool> {
    let mut reader = BufReader::new(file);
    reader.seek(SeekFrom::Start(*start))?;
    wasq_wasm::imports_mpi(reader)
}

fn check_world(name: &OsText, commands: usize, ranks: usize) -> Result<(), Failure> {
    if commands > 1 {
        let cause = format!("{name} is a wasm MPI program, whose ranks all run the same command");
        return Err(Failure::new(cause, "choose what each rank does by its number"));
    }
    if ranks > MAX_RANKS as usize {
        let cause =
            format!("{name} would have {ranks} ranks, and a wasm program has at most {MAX_RANKS}");
        return Err(Failure::new(cause, "ask for fewer with -n"));
    }
    Ok(())
}

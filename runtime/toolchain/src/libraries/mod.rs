//! Builds a library from its recipe.
//!
//! A build runs in a folder where `lib` leads to the package and `sdk` holds the embedded sources.
//! So a recipe has only relative paths, and its hash is the same wherever the toolchain is kept.

mod recipes;

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::compiler::Compiler;
use crate::error::{Error, Result, at};
use crate::store::Part;
use crate::{Observer, sdk};

/// A compiler takes up to 300 MB on the C++ library.
const MOST_JOBS: usize = 8;

/// The libraries that programs are linked with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// wasi-libc, musl's locks and the compiler's built-in functions.
    C,
    /// `guest-sdk/c/libc`, which completes that.
    Additions,
    /// `guest-sdk/c/mpi`.
    Mpi,
    /// `guest-sdk/c/omp`.
    OpenMp,
    /// libc++, libc++abi and the unwinder.
    Cxx,
}

#[derive(Debug)]
struct Recipe {
    /// How the paths start of the embedded files that it reads.
    embedded: Vec<&'static str>,
    groups: Vec<Group>,
}

/// Sources that are compiled alike.
#[derive(Debug)]
struct Group {
    folder: String,
    pick: Pick,
    tool: Tool,
}

/// Files by their names without extension, separated by spaces.
#[derive(Debug)]
enum Pick {
    Only(&'static str),
    AllBut(&'static str),
}

#[derive(Clone, Debug)]
enum Tool {
    Clang(String),
    Zig(&'static str),
}

impl Library {
    /// Every one.
    pub const ALL: [Self; 5] = [Self::C, Self::Additions, Self::Mpi, Self::OpenMp, Self::Cxx];

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::C => ("libc", "the C library"),
            Self::Additions => ("libwasq", "wasq's additions to the C library"),
            Self::Mpi => ("libmpi", "the MPI library"),
            Self::OpenMp => ("libomp", "the OpenMP library"),
            Self::Cxx => ("libc++", "the C++ library"),
        }
    }

    pub(crate) fn file_name(self) -> String {
        format!("{}.a", self.names().0)
    }

    pub(crate) fn part(self) -> Part {
        let ((kind, title), recipe) = (self.names(), recipes::of(self));
        let mut hasher = sdk::hash(&recipe.embedded);
        hasher.update(format!("{} {recipe:?}", Compiler::part().hash).as_bytes());
        Part { kind, title, hash: hasher.finalize() }
    }

    /// Leaves the archive, and nothing else, in `folder`.
    pub(crate) fn build(
        self,
        compiler: &Compiler,
        folder: &Path,
        observer: &dyn Observer,
    ) -> Result<()> {
        let (title, recipe) = (self.names().1, recipes::of(self));
        let work = tempfile::tempdir_in(folder).map_err(at(folder))?;
        let work = work.path();
        sdk::unpack(&recipe.embedded, &work.join("sdk"))?;
        std::os::unix::fs::symlink(compiler.folder.join("lib"), work.join("lib"))
            .map_err(at(work))?;

        let mut jobs = Vec::new();
        for group in &recipe.groups {
            for source in group.sources(work)? {
                let name = source.file_stem().unwrap_or_default().display();
                jobs.push((format!("{name}.{}.o", jobs.len()), &group.tool, source.clone()));
            }
        }
        in_parallel(&jobs, |(object, tool, source)| {
            run(tool.command(compiler, source, object), work, title)?;
            observer.progress(&format!("building {title}"), jobs.len() as u64);
            Ok(())
        })?;
        let mut archive = compiler.tool("ar");
        archive.arg("qcs").arg(folder.join(self.file_name()));
        archive.args(jobs.iter().map(|(object, ..)| object));
        run(archive, work, title)
    }
}

impl Group {
    /// Relative to `work`, in a fixed order.
    fn sources(&self, work: &Path) -> Result<Vec<PathBuf>> {
        let folder = work.join(&self.folder);
        let mut sources = Vec::new();
        for entry in fs::read_dir(&folder).map_err(at(&folder))? {
            let path = Path::new(&self.folder).join(entry.map_err(at(&folder))?.file_name());
            let stem = path.file_stem().unwrap_or_default();
            let is_picked = match self.pick {
                Pick::Only(names) => names.split(' ').any(|name| name == stem),
                Pick::AllBut(names) => names.split(' ').all(|name| name != stem),
            };
            let extension = path.extension().unwrap_or_default();
            if is_picked && ["c", "cpp", "zig"].iter().any(|known| extension == *known) {
                sources.push(path);
            }
        }
        sources.sort();
        Ok(sources)
    }
}

impl Tool {
    fn command(&self, compiler: &Compiler, source: &Path, object: &str) -> Command {
        let (name, flags, output) = match self {
            Self::Clang(flags) => ("clang", flags.as_str(), format!("-o{object}")),
            Self::Zig(flags) => ("build-obj", *flags, format!("-femit-bin={object}")),
        };
        let mut command = compiler.tool(name);
        command.args(flags.split_whitespace()).arg(source).arg(output);
        command
    }
}

fn run(mut command: Command, work: &Path, part: &'static str) -> Result<()> {
    let output = command.current_dir(work).stdin(Stdio::null()).output();
    let output = output.map_err(at(command.get_program().as_ref()))?;
    if output.status.success() {
        return Ok(());
    }
    let messages = String::from_utf8_lossy(output.stderr.trim_ascii()).into_owned();
    Err(Error::Library { part, status: output.status, messages })
}

/// Starts no further job once one has failed.
fn in_parallel<T: Sync>(jobs: &[T], run: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut taken = std::iter::from_fn(|| jobs.get(next.fetch_add(1, Relaxed)));
        taken.try_for_each(&run).inspect_err(|_| next.store(jobs.len(), Relaxed))
    };
    let count = std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_JOBS);
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

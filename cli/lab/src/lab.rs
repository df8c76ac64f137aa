//! What a lab file says, with every default filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Comparison, Data, Files, Scale};

/// An exercise, and how it is marked.
#[derive(Clone, Debug, PartialEq)]
pub struct Lab {
    /// What pages and sheets call it.
    pub title: String,
    /// Whether it names its toolchain, which is then this wasq's.
    pub names_toolchain: bool,
    /// How a submission becomes a program.
    pub build: Build,
    /// The teacher's solution: a file, or a folder like a student's.
    pub reference: Option<PathBuf>,
    /// In the order of the file.
    pub tests: Vec<Test>,
}

/// How files become a program.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Build {
    /// The files that must be handed in.
    pub sources: Vec<String>,
    /// The teacher's own, which replace the student's of the same name.
    pub files: Files,
    /// What is done with them.
    pub recipe: Recipe,
    /// How long that may take.
    pub time: Duration,
    /// How much memory it may use.
    pub memory_bytes: u64,
}

/// The kinds of build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Recipe {
    /// `wasq cc`.
    C {
        /// They follow the files.
        flags: Vec<String>,
    },
    /// `wasq c++`.
    Cxx {
        /// They follow the files.
        flags: Vec<String>,
    },
    /// `rustc`.
    Rust {
        /// They follow the root file.
        flags: Vec<String>,
        /// The version that it must have.
        rustc: Option<String>,
    },
    /// `make`, with wasq's compilers under the usual names.
    Make {
        /// Without one, the Makefile's first.
        target: Option<String>,
        /// The file that it makes.
        program: String,
    },
    /// The source is a module already.
    Wasm,
    /// The machine's own programs.
    Native {
        /// Builds it. Empty if it needs no building.
        command: Vec<String>,
        /// Runs it, before a test's arguments.
        run: Vec<String>,
    },
}

/// One run of a submission, and what it is worth.
#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    /// No other test has it.
    pub name: String,
    /// The group that it is in.
    pub group: Option<Group>,
    /// Students learn only their points.
    pub hidden: bool,
    /// What it is worth.
    pub points: f64,
    /// All that the program is given.
    pub run: Run,
    /// What it must exit with.
    pub exit_code: i32,
    /// What it must print.
    pub stdout: Option<Data>,
    /// What it must write.
    pub expected_files: Files,
    /// What decides whether it did.
    pub judge: Judge,
    /// Points by its fuel over the reference's.
    pub fuel_ratio: Option<Scale>,
    /// Points by its modelled speed-up.
    pub speedup: Option<Speedup>,
    /// The reference's fuel, in a lab that comes without the reference.
    pub reference_fuel: Option<u64>,
    /// Likewise its modelled time on one rank and one thread.
    pub reference_seconds: Option<f64>,
}

/// Tests that belong together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Its name.
    pub name: String,
    /// If one of its tests fails, none earns anything.
    pub all_or_nothing: bool,
}

/// With the program, all that decides a run. It holds nothing of the expected output.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Run {
    /// The arguments.
    pub args: Vec<String>,
    /// The variables.
    pub env: BTreeMap<String, String>,
    /// What it reads.
    pub stdin: Data,
    /// What its folder holds at the start.
    pub files: Files,
    /// The files that are read from there at the end.
    pub collected: Vec<String>,
    /// Its size and limits.
    pub limits: Limits,
}

/// How large a run is, and what it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Limits {
    /// MPI ranks.
    pub ranks: u32,
    /// OpenMP threads in each.
    pub threads: u32,
    /// For a wasm program.
    pub fuel: u64,
    /// For a native one.
    pub time: Duration,
    /// For all ranks together.
    pub memory_bytes: u64,
    /// What it may print and write.
    pub output_bytes: u64,
}

/// What decides whether an output is right.
#[derive(Clone, Debug, PartialEq)]
pub enum Judge {
    /// It is compared with the expected one.
    Compare(Comparison),
    /// The teacher's program says.
    Checker(Checker),
}

/// The teacher's judge of outputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Checker {
    /// Its file's name.
    pub name: String,
    /// Its source, module or script.
    pub data: Data,
    /// How that becomes a program.
    pub recipe: Recipe,
}

/// Points by how much sooner a run ends than one with a single rank and thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speedup {
    /// The speed-ups that earn all and nothing.
    pub scale: Scale,
    /// That single run is the student's own, and not the reference's.
    pub against_own: bool,
}

impl Build {
    pub(crate) const DEFAULT_TIME: Duration = Duration::from_secs(60);
    pub(crate) const DEFAULT_MEMORY_BYTES: u64 = 1 << 30;

    /// Whether its programs run outside wasm, and so are limited by time and not by fuel.
    pub fn is_native(&self) -> bool {
        matches!(self.recipe, Recipe::Native { .. })
    }

    /// The files with one of `extensions` that the lab names, the student's first.
    pub fn named_files(&self, extensions: &[&str]) -> Vec<String> {
        let teachers = self.files.keys().filter(|name| !self.sources.contains(name));
        let is_wanted =
            |name: &&String| name.rsplit_once('.').is_some_and(|it| extensions.contains(&it.1));
        self.sources.iter().chain(teachers).filter(is_wanted).cloned().collect()
    }
}

impl Recipe {
    /// The extensions of C and C++ files, C's first.
    pub const C_EXTENSIONS: [&str; 4] = ["c", "cpp", "cc", "cxx"];
}

impl Run {
    /// The same on one rank and one thread.
    pub fn serial(&self) -> Self {
        Self { limits: Limits { ranks: 1, threads: 1, ..self.limits }, ..self.clone() }
    }
}

impl Checker {
    const LIMITS: Limits = Limits {
        ranks: 1,
        threads: 1,
        fuel: 20_000_000_000,
        time: Duration::from_secs(60),
        memory_bytes: 512 << 20,
        output_bytes: 1 << 20,
    };

    /// How it is built from its one file.
    pub fn build(&self) -> Build {
        Build {
            sources: vec![self.name.clone()],
            files: Files::from([(self.name.clone(), self.data.clone())]),
            recipe: self.recipe.clone(),
            time: 10 * Build::DEFAULT_TIME,
            memory_bytes: Build::DEFAULT_MEMORY_BYTES,
        }
    }

    /// The run in which it judges what a program printed and wrote in `test`.
    pub fn run(test: &Test, stdout: Data, written: Files) -> Run {
        let expected = test.stdout.clone().unwrap_or_default();
        let streams =
            [("input", test.run.stdin.clone()), ("output", stdout), ("expected", expected)];
        let args = streams.iter().map(|(name, _)| name.to_string()).chain(test.run.args.clone());
        let args = args.collect();
        let mut files: Files = streams.map(|(name, data)| (name.to_owned(), data)).into();
        for (folder, inside) in [
            ("input-files", test.run.files.clone()),
            ("output-files", written),
            ("expected-files", test.expected_files.clone()),
        ] {
            files.extend(inside.into_iter().map(|(name, data)| (format!("{folder}/{name}"), data)));
        }
        let (env, stdin, collected) = Default::default();
        Run { args, env, stdin, files, collected, limits: Self::LIMITS }
    }
}

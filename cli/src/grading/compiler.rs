//! The inside of a build's job: `wasq lab build` reads an [`Order`] from stdin, builds in its empty
//! working folder, and writes what it made to stdout.
//!
//! So no folder of the teacher's is in the sandbox, and every build has the same paths.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use serde::{Deserialize, Serialize};
use wasq_lab::{Files, Recipe};
use wasq_task::codec;
use wasq_toolchain::{Language, SYSTEM_FOLDER, Store, Toolchain};

use super::files::{Packed, lay_out};
use super::tools::{self, Versions};
use crate::commands::Display;
use crate::failure::{Exit, Failure};

/// The exit code that says that this node lacks the compiler. No submission can bring it about.
pub const UNFIT: u8 = 75;
const REJECTED: u8 = 1;
/// Where a compiler writes, and what the module is called among the files that come back.
pub const MODULE: &str = "/tmp/program.wasm";
const COMMANDS: &str = "/tmp/bin";
const COMPILER_NAMES: [(&str, &str); 2] =
    [("cc", "cc gcc clang mpicc"), ("c++", "c++ g++ clang++ mpicxx mpic++")];
const LIBRARIES: [&str; 5] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache"];
const COMMAND_FOLDERS: [&str; 5] =
    ["/usr", "/bin", "/nix/store", "/etc/alternatives", "/dev/wasq/bin"];

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub recipe: Recipe,
    pub files: Packed,
    /// Those of them that go on a compiler's command line.
    pub compiled: Vec<String>,
    pub versions: Versions,
}

pub fn run() -> Exit {
    // Otherwise a Makefile could take this process over, and choose its exit code.
    set_dumpable_behavior(DumpableBehavior::NotDumpable).map_err(io::Error::from)?;
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let toolchain = Toolchain { store: Store::personal(), observer: &Display::default() };
    let order =
        match codec::decode(&bytes).map_err(|it| it.to_string()).and_then(|it| fit(it, &toolchain))
        {
            Ok(order) => order,
            Err(cause) => return Err(Failure::exiting(UNFIT, cause)),
        };
    match build(&order, &toolchain) {
        Ok(made) => io::stdout().write_all(&codec::encode(&made)).map(|()| 0).map_err(Into::into),
        Err(failure) => {
            failure.show();
            Ok(REJECTED)
        }
    }
}

fn fit(order: Order, toolchain: &Toolchain) -> Result<Order, String> {
    if order.versions.toolchain != wasq_toolchain::fingerprint() {
        return Err("it has another version of wasq".into());
    }
    tools::prepare(&order.recipe, toolchain).map_err(|_| "it lacks the C toolchain")?;
    let tool = match &order.recipe {
        Recipe::Make { .. } => Some("make"),
        Recipe::Native { command, .. } => command.first().map(String::as_str),
        _ => None,
    };
    // One with a relative path is among the files.
    let tool = tool.filter(|tool| tool.starts_with('/') || !tool.contains('/'));
    if let Some(tool) = tool.filter(|tool| which::which(tool).is_err()) {
        return Err(format!("it lacks {tool}"));
    }
    Ok(order)
}

fn build(order: &Order, toolchain: &Toolchain) -> Result<Packed, Failure> {
    lay_out(Path::new("."), &order.files.unpack())?;
    let own_parts = toolchain.store.folder();
    let parts = [own_parts, Path::new(SYSTEM_FOLDER)];
    let output = ["-o".to_owned(), MODULE.to_owned()];
    let module = match &order.recipe {
        Recipe::C { flags } | Recipe::Cxx { flags } => {
            keep_to(parts)?;
            let is_c = matches!(order.recipe, Recipe::C { .. });
            // A header's `__FILE__` would make the module, and its fuel, differ between machines.
            let maps = parts.map(|part| format!("-fmacro-prefix-map={}=toolchain", part.display()));
            let words = [&order.compiled[..], flags, &maps, &output].concat();
            let request = tools::request(if is_c { Language::C } else { Language::Cxx }, &words)?;
            toolchain.run(&request).map_err(|error| match error {
                wasq_toolchain::Error::Rejected { status, .. } if status.code().is_some() => said(),
                error => error.into(),
            })?;
            MODULE
        }
        Recipe::Rust { flags, .. } => {
            let sysroot = order.versions.rust.as_ref().map_or(Path::new("/usr"), |it| &it.0);
            keep_to(LIBRARIES.map(Path::new).into_iter().chain([sysroot]))?;
            let mut rustc = Command::new(sysroot.join("bin/rustc"));
            rustc.args(wasq_program::RUSTC_FLAGS).args(rust_arguments(&order.compiled, flags));
            finish(rustc.args(output))?;
            MODULE
        }
        Recipe::Make { target, program } => {
            let system = LIBRARIES.into_iter().chain(COMMAND_FOLDERS).map(Path::new);
            keep_to(system.chain(parts))?;
            make(target.as_deref(), program)?;
            program
        }
        Recipe::Native { command, .. } => {
            finish(Command::new("env").args(command))?;
            let mut made = Packed::default();
            return pack(PathBuf::new(), &mut made).map(|()| made).map_err(Into::into);
        }
        Recipe::Wasm => return Err(Failure::plain("a module needs no building")),
    };
    let bytes = fs::read(module)
        .map_err(|error| Failure::plain(format_args!("the build left no {module}: {error}")))?;
    Ok(Packed([(MODULE.to_owned(), bytes.into())].into()))
}

/// The root of the program, which is a `main.rs` or else the first file, and its flags.
pub fn rust_arguments(files: &[String], flags: &[String]) -> Vec<String> {
    let root = files.iter().find(|file| Path::new(file).ends_with("main.rs")).or(files.first());
    let has_edition = flags.iter().any(|flag| flag.starts_with("--edition"));
    let edition = (!has_edition).then(|| "--edition=2024".to_owned());
    root.into_iter().chain(flags).cloned().chain(edition).collect()
}

/// The sandbox shows the system's folders, and an `#include` must not reach even those.
fn keep_to<'a>(readable: impl IntoIterator<Item = &'a Path>) -> Result<(), Failure> {
    let readable: Vec<_> = readable.into_iter().chain([Path::new("/dev/urandom")]).collect();
    wasq_sandbox::narrow(&readable, &[".", "/tmp", "/dev/null"].map(Path::new))
        .map_err(Failure::plain)
}

fn make(target: Option<&str>, program: &str) -> Result<(), Failure> {
    let scripts = COMPILER_NAMES.into_iter().flat_map(|(ours, names)| {
        let script = format!("#!/bin/sh\nexec wasq {ours} --wasm \"$@\"\n");
        names.split(' ').map(move |name| (name.to_owned(), script.as_bytes().into()))
    });
    lay_out(Path::new(COMMANDS), &scripts.collect::<Files>())?;
    // One that was handed in must not pass for one that was built.
    let _ = fs::remove_file(program);
    let path = format!("{COMMANDS}:{}", std::env::var("PATH").unwrap_or_default());
    finish(
        Command::new("make")
            .env("PATH", path)
            .args(["--always-make", "CC=cc", "CXX=c++"])
            .args(target),
    )
}

fn finish(command: &mut Command) -> Result<(), Failure> {
    let status = command.stdin(Stdio::null()).stdout(io::stderr()).status()?;
    match status.code() {
        Some(0) => Ok(()),
        Some(_) => Err(said()),
        None => Err(Failure::plain(format_args!("the build ended with {status}"))),
    }
}

/// A tool has failed, and said why.
fn said() -> Failure {
    Failure::exiting(REJECTED, "")
}

fn pack(folder: PathBuf, made: &mut Packed) -> io::Result<()> {
    for entry in fs::read_dir(Path::new(".").join(&folder))? {
        let entry = entry?;
        let (path, kind) = (folder.join(entry.file_name()), entry.file_type()?);
        match path.to_str() {
            Some(name) if kind.is_file() => {
                drop(made.0.insert(name.into(), fs::read(name)?.into()))
            }
            Some(_) if kind.is_dir() => pack(path, made)?,
            _ => {}
        }
    }
    Ok(())
}

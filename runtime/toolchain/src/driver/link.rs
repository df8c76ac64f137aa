//! Links a program.
//!
//! Only a linked module shows what the program really uses. So a first link is read, and is done
//! again if the program starts threads, uses MPI, or has calls that need adapting.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::ExitStatus;

use super::mend::Mends;
use super::module::Module;
use super::{Request, finish};
use crate::error::{Error, Result, at};
use crate::{Library, Toolchain, flags};

/// With the stack first, an overflow traps, and nothing lives near address zero.
const LAYOUT: [&str; 3] = ["--stack-first", "-zstack-size=8388608", "--export-table"];
const SHARED_MEMORY: [&str; 4] =
    ["--shared-memory", "--import-memory", "--export-memory", "--max-memory=4294967296"];
/// `pthread_create` needs it.
const ONLY_WITH_SHARED_MEMORY: &str = "undefined symbol: __wasm_init_tls";
const UNCAUGHT_EXCEPTIONS: &str = "--undefined=__wasq_main_or_terminate";
const LINE_BUFFERING: &str = "--undefined=__wasq_buffer_lines";
/// An empty custom section, which lets the runner report accesses through NULL.
const NULL_GUARD: &[u8] = b"\x00\x10\x0fwasq.null_guard";
const ELF_MAGIC: &[u8] = b"\x7fELF";
/// Enough of an archive to reach past a usual index.
const HEAD_BYTES: u64 = 1 << 16;

#[derive(Default, PartialEq)]
struct Needs {
    shared_memory: bool,
    line_buffering: bool,
    /// In assembly language.
    adapters: String,
}

impl Toolchain<'_> {
    pub(super) fn link(
        &self,
        request: &Request,
        inputs: Vec<OsString>,
        scratch: &Path,
    ) -> Result<Vec<u8>> {
        let mut arguments: Vec<OsString> = LAYOUT.map(Into::into).into();
        arguments.extend(inputs);
        for library in request.libraries() {
            arguments.extend((library == Library::Cxx).then(|| UNCAUGHT_EXCEPTIONS.into()));
            let archive = self.library(library)?.into();
            if library == Library::Mpi {
                // It has exports, which nothing in the program refers to.
                arguments.extend(["--whole-archive".into(), archive, "--no-whole-archive".into()]);
            } else {
                arguments.push(archive);
            }
        }
        let output = scratch.join("program");
        arguments.extend(["-o".into(), output.clone().into()]);
        let mut linked_for = Needs { shared_memory: request.shares_memory, ..Needs::default() };
        // An adapter can make more code reachable, with needs of its own. Needs only ever grow.
        loop {
            let all = [arguments.clone(), self.arguments_for(&linked_for, scratch)?].concat();
            let (status, messages) = self.link_once(&all, scratch)?;
            if !status.success() {
                if !linked_for.shared_memory && messages.contains(ONLY_WITH_SHARED_MEMORY) {
                    linked_for.shared_memory = true;
                    continue;
                }
                self.observer.say(&messages);
                self.observer.say(&hints(&messages));
                return Err(Error::Rejected { tool: "the linker", status });
            }
            let mut bytes = fs::read(&output).map_err(at(&output))?;
            let module = Module::read(&bytes)?;
            let mends = Mends::plan(&module, &messages)?;
            let needs = Needs {
                shared_memory: linked_for.shared_memory || module.has("wasi_thread_start"),
                line_buffering: linked_for.line_buffering || module.imports_from("wasq_mpi_v1"),
                adapters: mends.assembly(),
            };
            if needs == linked_for {
                self.observer.say(&mends.messages);
                mends.apply(&mut bytes)?;
                bytes.extend(NULL_GUARD);
                return Ok(bytes);
            }
            linked_for = needs;
        }
    }

    fn arguments_for(&self, needs: &Needs, scratch: &Path) -> Result<Vec<OsString>> {
        let mut arguments = Vec::new();
        if needs.shared_memory {
            arguments.extend(SHARED_MEMORY.map(Into::into));
        }
        if needs.line_buffering {
            arguments.push(LINE_BUFFERING.into());
        }
        if !needs.adapters.is_empty() {
            arguments.push(self.assemble(&needs.adapters, scratch)?);
        }
        Ok(arguments)
    }

    fn link_once(&self, arguments: &[OsString], scratch: &Path) -> Result<(ExitStatus, String)> {
        let mut linker = self.compiler()?.tool("wasm-ld");
        let output = linker.args(arguments).output().map_err(at(linker.get_program().as_ref()))?;
        Ok((output.status, tidy(&String::from_utf8_lossy(&output.stderr), scratch)))
    }

    fn assemble(&self, assembly: &str, scratch: &Path) -> Result<OsString> {
        let (source, object) = (scratch.join("adapters.s"), scratch.join("adapters.o"));
        fs::write(&source, assembly).map_err(at(&source))?;
        let mut clang = self.compiler()?.tool("clang");
        clang.args(flags::TARGET.split_whitespace()).args(["-Qunused-arguments", "-c", "-o"]);
        clang.arg(&object).arg(source);
        finish(clang).map(|()| object.into())
    }
}

fn hints(messages: &str) -> String {
    let lacks = |names: &str| {
        names.split(' ').any(|name| messages.contains(&format!("undefined symbol: {name}")))
    };
    let hints = [
        (lacks("__kmpc_ omp_"), "OpenMP needs -fopenmp when linking too"),
        (
            lacks("fork exec wait pipe alarm kill sigaction socket pthread_cancel"),
            "wasm has no processes, signals or sockets; --native builds for this machine",
        ),
        (
            messages.contains("unable to find library"),
            "the machine's libraries cannot be linked into wasm; build that one with this \
             compiler, or use --native",
        ),
        (
            messages.contains("duplicate symbol"),
            "define a variable in one file, and declare it `extern` in the header",
        ),
    ];
    hints.iter().filter(|(fits, _)| *fits).flat_map(|(_, hint)| ["hint: ", hint, "\n"]).collect()
}

/// Takes the numbered scratch folders out of the names of objects, and says each thing once.
fn tidy(messages: &str, scratch: &Path) -> String {
    let scratch = format!("{}/", scratch.display());
    let mut lines: Vec<String> = Vec::new();
    for line in messages.lines() {
        let line = match line.split_once(&scratch) {
            Some((start, rest)) => {
                format!("{start}{}\n", rest.split_once('/').map_or(rest, |(_, name)| name))
            }
            None => format!("{line}\n"),
        };
        if !line.contains("undefined symbol") || !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines.concat()
}

/// The linker's own message for a stale object from gcc is "unknown file type".
pub(super) fn refuse_native(path: &Path) -> Result<()> {
    let mut head = Vec::new();
    let read = File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    read.map_err(at(path))?;
    let member = [b"`\n", ELF_MAGIC].concat();
    let has_native_member =
        head.starts_with(b"!<arch>") && head.windows(member.len()).any(|bytes| bytes == member);
    if head.starts_with(ELF_MAGIC) || has_native_member {
        return Err(Error::NativeInput { path: path.to_owned() });
    }
    Ok(())
}

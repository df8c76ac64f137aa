//! Carries out a command line: compiles each source with defaults that suit a course, then links.

mod arguments;
mod link;
mod long_width;
mod mend;
mod module;
mod native;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use arguments::Input;
pub use arguments::{Language, Request};
pub use native::{native_command, system_command};

use crate::error::{Error, Result, at};
use crate::{Toolchain, flags, sdk};

const LAUNCHER_LINE: &[u8] = b"#!/usr/bin/env -S wasq run\n";

/// The user's own flags come later, and win. A write through NULL must be kept to be reported.
const DEFAULTS: &str = "-gline-tables-only -fno-delete-null-pointer-checks -Qunused-arguments \
    -Wno-unknown-warning-option -Wno-ignored-optimization-argument";
/// The checks for walltime and fuel are on the back edges of loops. The threshold bounds the growth:
/// a forced count also unrolls outer loops, and can take the compiler many minutes. Strength
/// reduction adds variables to a loop, which the engine then spills around each check.
const UNROLLING: &str = "-funroll-loops -mllvm -unroll-partial-threshold=600 \
    -mllvm -unroll-max-count=16 -mllvm -force-vector-interleave=4 -mllvm -disable-lsr";
/// Errors in clang, and warnings in the gcc that course material was written for.
const OLD_C: &str = "-Wno-error=implicit-function-declaration -Wno-error=implicit-int \
    -Wno-error=int-conversion -Wno-error=incompatible-pointer-types -Wno-error=return-mismatch \
    -Wno-error=incompatible-function-pointer-types -Wno-deprecated-non-prototype";
const OLD_CXX: &str = "-Wno-error=register -Wno-error=c++11-narrowing -Wno-vla-cxx-extension \
    -Wno-error=reserved-user-defined-literal -D_LIBCPP_ENABLE_CXX17_REMOVED_RANDOM_SHUFFLE \
    -D_LIBCPP_ENABLE_CXX17_REMOVED_AUTO_PTR -D_LIBCPP_ENABLE_CXX17_REMOVED_BINDERS \
    -D_LIBCPP_ENABLE_CXX17_REMOVED_UNARY_BINARY_FUNCTION";

impl Toolchain<'_> {
    /// Does what the command line says. The compiler's messages go straight to stderr.
    pub fn run(&self, request: &Request) -> Result<()> {
        for note in &request.notes {
            self.observer.say(&format!("wasq: note: {note}\n"));
        }
        if request.inputs.iter().all(|input| matches!(input, Input::Linker(_))) {
            if !request.has_flag("-v --version -dump* -print-*") {
                return Err(Error::Usage("no input files".into()));
            }
            return finish(self.clang(request, Language::C)?);
        }
        if request.stops_early { self.compile_only(request) } else { self.build(request) }
    }

    fn compile_only(&self, request: &Request) -> Result<()> {
        let sources: Vec<_> = (request.inputs.iter())
            .filter_map(|input| match input {
                Input::Source(path, language) => Some((path, *language)),
                _ => None,
            })
            .collect();
        if sources.len() > 1 && request.output.is_some() {
            return Err(Error::Usage("-o names one file, and -c, -S or -E makes several".into()));
        }
        sources.into_iter().try_for_each(|(source, language)| {
            let output = request.output.iter().flat_map(|path| ["-o".into(), path.into()]);
            self.compile(request, source, language, output.collect())
        })
    }

    fn build(&self, request: &Request) -> Result<()> {
        let output = request.output.as_deref().unwrap_or("a.out".as_ref());
        let scratch = tempfile::tempdir().map_err(at(&std::env::temp_dir()))?;
        let mut linked: Vec<OsString> = Vec::new();
        for input in &request.inputs {
            match input {
                Input::Source(path, _) | Input::Compiled(path) if is_same_file(path, output) => {
                    let path = path.display();
                    return Err(Error::Usage(format!("{path} is both an input and the output")));
                }
                Input::Source(source, language) => {
                    let object =
                        object_for(source, &scratch.path().join(linked.len().to_string()))?;
                    let mut arguments = vec!["-c".into(), "-o".into(), object.clone().into()];
                    if request.has_flag("-MD -MMD") && !request.has_flag("-MF*") {
                        let list = output.with_extension("d");
                        arguments.extend(["-MF".into(), list.into(), "-MQ".into(), output.into()]);
                    }
                    self.compile(request, source, *language, arguments)?;
                    linked.push(object.into());
                }
                Input::Compiled(path) => {
                    link::refuse_native(path)?;
                    linked.push(path.into());
                }
                Input::Linker(flag) => {
                    request.archive_for(flag).map_or(Ok(()), |path| link::refuse_native(&path))?;
                    linked.push(flag.clone());
                }
            }
        }
        write_program(output, &self.link(request, linked, scratch.path())?).map_err(at(output))
    }

    fn compile(
        &self,
        request: &Request,
        source: &Path,
        language: Language,
        arguments: Vec<OsString>,
    ) -> Result<()> {
        let mut clang = self.clang(request, language)?;
        clang.args(arguments).arg(if language == Language::C { "-xc" } else { "-xc++" });
        clang.arg(source);
        finish(clang)?;
        // Reading a pipe again would wait for ever.
        if !request.ignores_long_width && !request.has_flag("-w -E -M -MM") && source.is_file() {
            let text = fs::read(source).map_err(at(source))?;
            self.observer.say(&long_width::warnings(source, &String::from_utf8_lossy(&text)));
        }
        Ok(())
    }

    fn clang(&self, request: &Request, language: Language) -> Result<Command> {
        let (compiler, headers) = (self.compiler()?, self.headers()?);
        let is_cxx = language == Language::Cxx;
        let mut clang = compiler.tool("clang");
        let chosen = [
            (flags::TARGET, true),
            (flags::CXX, is_cxx),
            (DEFAULTS, true),
            (
                UNROLLING,
                request.has_flag("-O -O1 -O2 -O3") && !request.has_flag("-fno-unroll-loops"),
            ),
            (if is_cxx { OLD_CXX } else { OLD_C }, true),
        ];
        for (flags, _) in chosen.into_iter().filter(|&(_, is_chosen)| is_chosen) {
            clang.args(flags.split_whitespace());
        }
        clang.args(&request.compiler_flags);
        let cxx = flags::CXX_HEADERS.iter().filter(|_| is_cxx);
        let folders = (cxx.map(|path| compiler.folder.join(path)))
            .chain(sdk::HEADERS.map(|path| headers.join(path)))
            .chain(flags::C_HEADERS.map(|path| compiler.folder.join(path)));
        for folder in folders {
            clang.arg("-isystem").arg(folder);
        }
        Ok(clang)
    }
}

fn finish(mut clang: Command) -> Result<()> {
    let status = clang.status().map_err(at(clang.get_program().as_ref()))?;
    if status.success() { Ok(()) } else { Err(Error::Rejected { tool: "the compiler", status }) }
}

/// It keeps the source's name, which the linker's messages show.
fn object_for(source: &Path, folder: &Path) -> Result<PathBuf> {
    fs::create_dir(folder).map_err(at(folder))?;
    Ok(folder.join(source.file_name().unwrap_or_default()).with_added_extension("o"))
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

fn write_program(output: &Path, module: &[u8]) -> std::io::Result<()> {
    let is_plain = output.extension().is_some_and(|extension| extension == "wasm");
    // A new file takes the right mode. `/dev/null` must stay.
    if output.is_file() {
        fs::remove_file(output).or_else(|error| match error.kind() {
            ErrorKind::PermissionDenied => Ok(()),
            _ => Err(error),
        })?;
    }
    let mode = if is_plain { 0o666 } else { 0o777 };
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(mode).open(output)?;
    file.write_all(if is_plain { b"" } else { LAUNCHER_LINE })?;
    file.write_all(module)
}

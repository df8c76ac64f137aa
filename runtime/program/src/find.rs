//! Finds a program and tells its kind: by its content where that shows it, else by its name.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use wasq_content::Content;
use wasq_task::units::Size;
use wasq_task::{OsText, Program};
use wasq_toolchain::Language;
use wasq_wasm::{MAX_PROGRAM_BYTES, TextError};

use crate::{Captured, Found, Source, script};

const WASM_MAGIC: &[u8] = b"\0asm";
const ELF_MAGIC: &[u8] = b"\x7fELF";
/// Enough for an ELF header, or for the longest `#!` line that the kernel reads and what follows.
const HEAD_BYTES: u64 = 512;
/// Source is read by parsers that need many times its size in memory.
const MAX_SOURCE_BYTES: u64 = 16 << 20;
#[cfg(target_arch = "x86_64")]
const THIS_MACHINE: u16 = 62;
#[cfg(target_arch = "aarch64")]
const THIS_MACHINE: u16 = 183;

/// Why a name gave no program.
#[derive(Debug, thiserror::Error)]
#[error("{name}: {problem}")]
pub struct FindError {
    /// What was typed.
    pub name: OsText,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a program.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// Nothing has that name.
    #[error("no such file or command")]
    Missing,
    /// A job may have left the file, so it must not stand in for the command, nor the reverse.
    #[error("this is both a file here and the command {command}")]
    Ambiguous {
        /// The command's path.
        command: OsText,
    },
    /// It cannot be read.
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    /// A folder that is no Cargo project, a pipe or a device.
    #[error("not a file, nor a folder with a Cargo.toml")]
    NotAFile,
    /// It has no bytes.
    #[error("the file is empty")]
    Empty,
    /// Over the limit on what is captured.
    #[error("over the limit of {} for a module or script", Size(MAX_PROGRAM_BYTES as u64))]
    TooLarge,
    /// Over the limit on what is built or assembled.
    #[error("over the limit of {} for a source file", Size(MAX_SOURCE_BYTES))]
    SourceTooLarge,
    /// Named as wasm, and something else.
    #[error("not a WebAssembly program: it does not start with the bytes that all do")]
    NotWasm,
    /// Wasm text with a mistake in it.
    #[error("not valid WebAssembly text: {0}")]
    Text(#[from] TextError),
    /// A native binary with no execute permission.
    #[error("the file is not executable")]
    NotExecutable,
    /// A native binary for another processor.
    #[error(
        "a native binary for another kind of machine than this 64-bit {}",
        std::env::consts::ARCH
    )]
    OtherMachine,
    /// The `#!` line names something that is not there.
    #[error("its first line names the interpreter '{interpreter}', which does not exist")]
    NoInterpreter {
        /// What it names.
        interpreter: OsText,
    },
    /// A script saved in an encoding that no interpreter reads.
    #[error("the file is UTF-16 text")]
    Utf16,
    /// Given as a script, and neither text nor wasm.
    #[error("neither a script nor a WebAssembly program")]
    NotAScript,
    /// None of the kinds that wasq runs.
    #[error("not wasm, a native binary, a script that starts with #!, or C, C++ or Rust source")]
    UnknownKind,
}

/// Finds `name` as a path or, if it has no slash and no such file is here, as a command.
pub fn find(name: &OsStr) -> Result<Found, FindError> {
    locate(name).and_then(identify).map_err(|problem| FindError { name: name.into(), problem })
}

/// Like [`find`], and a binary for another processor is found too, since some node may have that.
pub fn find_for_any_node(name: &OsStr) -> Result<Found, FindError> {
    let found = locate(name).and_then(|path| match identify(path.clone()) {
        Err(Problem::OtherMachine) if is_executable(&path) => {
            Ok(Found::Ready(Captured { path, program: Program::Binary, content: None }))
        }
        other => other,
    });
    found.map_err(|problem| FindError { name: name.into(), problem })
}

/// Captures `bytes`, which were given as a job's script. `interpreter` runs text that names none.
pub fn given(bytes: &[u8], path: &Path, interpreter: &OsStr) -> Result<Captured, FindError> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let script =
        |text: &[u8]| Ok(Captured::new(path.into(), Program::Script, script::clean(text)?));
    let captured = match start_of_wasm(bytes) {
        Some(start) => Ok(Captured::new(path.into(), Program::Wasm, bytes[start..].to_vec())),
        None if bytes.is_empty() => Err(Problem::Empty),
        None if matches!(text, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => Err(Problem::Utf16),
        None if text.trim_ascii_start().starts_with(b"#!") => script(text),
        None if text.contains(&0) => Err(Problem::NotAScript),
        None => script::clean(text).and_then(|clean| {
            script(&[b"#!", interpreter.as_encoded_bytes(), b"\n", &clean].concat())
        }),
    };
    captured.map_err(|problem| FindError { name: path.into(), problem })
}

fn locate(name: &OsStr) -> Result<PathBuf, Problem> {
    let typed = Path::new(name);
    // A folder called `test` or `env` must not hide the command.
    let is_here = typed.is_file() || typed.join("Cargo.toml").is_file();
    let may_be_command = !is_here || typed.extension().is_none();
    let on_path = may_be_command.then(|| which::which(name).ok()).flatten();
    if let Some(command) = on_path.as_ref().filter(|_| is_here)
        && command.canonicalize()? != typed.canonicalize()?
    {
        return Err(Problem::Ambiguous { command: command.into() });
    }
    on_path.as_deref().unwrap_or(typed).canonicalize().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Problem::Missing,
        _ => error.into(),
    })
}

fn identify(path: PathBuf) -> Result<Found, Problem> {
    if path.join("Cargo.toml").is_file() {
        return Ok(Found::Source(Source::Cargo(path)));
    }
    if let Some(project) = path.parent().filter(|_| path.ends_with("Cargo.toml")) {
        return Ok(Found::Source(Source::Cargo(project.to_owned())));
    }
    let status = path.metadata()?;
    if !status.is_file() {
        return Err(Problem::NotAFile);
    }
    let mut file = File::open(&path)?;
    let mut bytes = Vec::new();
    (&mut file).take(HEAD_BYTES).read_to_end(&mut bytes)?;
    if bytes.starts_with(ELF_MAGIC) {
        if bytes.get(18..20) != Some(&THIS_MACHINE.to_le_bytes()) {
            return Err(Problem::OtherMachine);
        }
        if !is_executable(&path) {
            return Err(Problem::NotExecutable);
        }
        return Ok(Found::Ready(Captured { path, program: Program::Binary, content: None }));
    }
    if status.len() > MAX_PROGRAM_BYTES as u64 {
        return Err(Problem::TooLarge);
    }
    if let Some(start) = start_of_wasm(&bytes) {
        file.seek(SeekFrom::Start(start as u64))?;
        let module = Content::in_file(file, path.clone())?;
        return Ok(Found::Ready(Captured::new(path, Program::Wasm, module)));
    }
    file.read_to_end(&mut bytes)?;

    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let as_source =
        || (bytes.len() as u64 <= MAX_SOURCE_BYTES).then_some(()).ok_or(Problem::SourceTooLarge);
    let (kind, content): (fn(_) -> _, _) = match extension.to_str().unwrap_or_default() {
        _ if bytes.is_empty() => return Err(Problem::Empty),
        _ if matches!(text, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => return Err(Problem::Utf16),
        _ if let Some(language) = Language::of(&path) => {
            return as_source().map(|()| Found::Source(Source::C(path, language)));
        }
        // Before `#!`, which also starts an inner attribute.
        "rs" => return as_source().map(|()| Found::Source(Source::Rust(path))),
        _ if text.trim_ascii_start().starts_with(b"#!") => (Program::Script, script::clean(text)?),
        extension if extension == "wat" || looks_like_wat(text) => {
            as_source()?;
            (Program::Wasm, wasq_wasm::from_text(&path, &bytes)?)
        }
        "wasm" => return Err(Problem::NotWasm),
        // As a shell does, take text with no `#!` line for a shell script.
        extension if !text.contains(&0) && (extension == "sh" || is_executable(&path)) => {
            (Program::Script, script::clean(text)?)
        }
        _ => return Err(Problem::UnknownKind),
    };
    Ok(Found::Ready(Captured::new(path, kind, content)))
}

fn is_executable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Where the wasm starts: at the top, or after a `#!` line.
pub fn start_of_wasm(head: &[u8]) -> Option<usize> {
    let after_line = || head.iter().position(|&byte| byte == b'\n').map(|end| end + 1);
    let start = if head.starts_with(b"#!") { after_line()? } else { 0 };
    head[start..].starts_with(WASM_MAGIC).then_some(start)
}

fn looks_like_wat(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    [&b"(module"[..], b"(component", b";;", b"(;"].iter().any(|start| text.starts_with(start))
}

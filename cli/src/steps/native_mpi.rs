//! Tells whether a native command uses MPI. Started as plain tasks, each copy of one that does would
//! take itself for the only rank.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache, elf};
use wasq_program::Captured;
use wasq_task::OsText;

/// What an MPI program has among the names of its libraries and symbols.
const LINKED: [&[u8]; 3] = [b"\0libmpi", b"\0MPI_Init", b"\0mpi_init_"];
/// What a script for Python, R or Julia says.
const BINDINGS: [&[u8]; 5] = [b"mpi4py", b"Rmpi", b"pbdMPI", b"doMPI", b"MPI.Init"];
/// How much of a script is read, and how many of a command's or a script's words are tried as files.
const SCRIPT_BYTES: u64 = 64 << 10;
const MOST_WORDS: usize = 500;

/// Whether `tasks` copies of `command` need the system's launcher.
pub fn is_wanted(program: &Captured, command: &[OsText], work_dir: &Path, tasks: usize) -> bool {
    if links_mpi(&program.path) {
        return true;
    }
    // One copy of a script or a wrapper may well call `mpirun` itself, and loses nothing as a task.
    let arguments = command[1..].iter().map(|word| word.as_bytes());
    let leads_to_mpi = |text: &[u8]| {
        holds_any(text, &BINDINGS)
            || words(text).any(|word| links_mpi(&work_dir.join(OsStr::from_bytes(word))))
    };
    let files = command[1..].iter().map(|word| work_dir.join(&**word)).take(MOST_WORDS);
    let mut scripts = files.chain([program.path.clone()]).filter_map(|path| script_at(&path));
    tasks > 1
        && (arguments.take(MOST_WORDS).any(leads_to_mpi) || scripts.any(|text| leads_to_mpi(&text)))
        && wasq_toolchain::system_command("mpirun").is_some()
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parts = text.split(|byte| byte.is_ascii_whitespace() || b"\"';&|<>()=".contains(byte));
    parts.filter(|word| !word.is_empty()).take(MOST_WORDS)
}

/// Opening a pipe or a device could wait, or change something.
fn plain_file(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok()).flatten()
}

fn script_at(path: &Path) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    plain_file(path)?.take(SCRIPT_BYTES).read_to_end(&mut text).ok()?;
    let extension = path.extension().unwrap_or_default();
    let is_script =
        text.starts_with(b"#!") || ["sh", "py", "R", "jl"].iter().any(|it| extension == *it);
    is_script.then_some(text)
}

pub fn links_mpi(path: &Path) -> bool {
    let names_mpi = |file| {
        let data = &ReadCache::new(file);
        let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, data).ok()?;
        // Only a static program has the second alone.
        let named = |name: &[u8]| sections.section_by_name(endian, name);
        let (_, names) = named(b".dynstr").or_else(|| named(b".strtab"))?;
        Some(holds_any(names.data(endian, data).ok()?, &LINKED))
    };
    plain_file(path).and_then(names_mpi).unwrap_or(false)
}

fn holds_any(bytes: &[u8], wanted: &[&[u8]]) -> bool {
    wanted.iter().any(|wanted| memchr::memmem::find(bytes, wanted).is_some())
}

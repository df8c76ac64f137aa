//! The pinned package: fetching, checking and unpacking it, and running its tools.
//!
//! `ziglang` is used for its one executable, which holds clang, wasm-ld and ar, and for its sources.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Observer;
use crate::error::{Error, Result, at};
use crate::store::{Part, set_mode, write_file};

/// The package, as pip names it.
pub const PACKAGE: &str = "ziglang==0.17.1";

/// The wheel's size and blake3 hash.
#[cfg(target_arch = "x86_64")]
const WHEEL: (u64, &str) =
    (101_083_562, "385b76fbc664ba6b55ecaed074d6cc2ad88c6f4ee46454a9476432223a961224");
#[cfg(target_arch = "aarch64")]
const WHEEL: (u64, &str) =
    (98_063_064, "ae0b09b74e33eb12aae7522ac3fa25bc56902893af1d56e344cdef24b0dd63ef");

const EXECUTABLE: &str = "zig";
/// What is unpacked. Most of the rest is for other targets.
const WANTED: [&str; 13] = [
    EXECUTABLE,
    "LICENSE",
    "lib/c.zig",
    "lib/c/",
    "lib/compiler_rt",
    "lib/include/",
    "lib/libc/include/generic-musl/",
    "lib/libc/include/wasm-wasi-musl/",
    "lib/libc/musl/",
    "lib/libc/wasi/",
    "lib/libcxx",
    "lib/libunwind/",
    "lib/std/",
];
/// Unpacked empty, because `guest-sdk/c/libc` replaces them. Zig's allocator rounds every block up
/// to a power of two and knows no threads; its random numbers are not glibc's.
const EMPTIED: [&str; 3] =
    ["lib/c/malloc.zig", "lib/c/stdlib/rand.zig", "lib/c/stdlib/drand48.zig"];

/// An unpacked package.
pub(crate) struct Compiler {
    pub folder: PathBuf,
}

impl Compiler {
    pub fn part() -> Part {
        let hash = blake3::hash(format!("{WHEEL:?} {WANTED:?} {EMPTIED:?}").as_bytes());
        Part { kind: "compiler", title: "the C compiler", hash }
    }

    /// Fills `folder` from `wheel`, or else from one that pip fetches.
    pub fn install(folder: &Path, wheel: Option<&Path>, observer: &dyn Observer) -> Result<()> {
        let download = tempfile::tempdir_in(folder).map_err(at(folder))?;
        let wheel =
            wheel.map_or_else(|| fetch(download.path(), observer), |path| Ok(path.into()))?;
        unpack(&wheel, &read_checked(&wheel)?, folder, observer)?;
        set_mode(&folder.join(EXECUTABLE), 0o755).map_err(at(folder))
    }

    pub fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(self.folder.join(EXECUTABLE));
        command.arg(name);
        // These name the machine's own headers and libraries.
        for variable in ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "ZIG_LIB_DIR"] {
            command.env_remove(variable);
        }
        command
    }
}

/// The user's own client knows their mirror, proxy and certificates.
fn fetch(folder: &Path, observer: &dyn Observer) -> Result<PathBuf> {
    observer.say(&format!("wasq: fetching the C compiler, once ({PACKAGE}, about 100 MB)\n"));
    let failed = |cause: &dyn ToString| Error::Fetch { cause: cause.to_string() };
    let status = Command::new("python3")
        .args(["-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest=.", PACKAGE])
        // Python would take a `pip.py` in the user's working folder for the module.
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .status()
        .map_err(|error| failed(&error))?;
    if !status.success() {
        return Err(failed(&status));
    }
    let first = fs::read_dir(folder).and_then(|mut files| files.next().transpose());
    Ok(first.map_err(at(folder))?.ok_or_else(|| failed(&"it left no file"))?.path())
}

/// The bytes that are checked are the bytes that are unpacked.
pub(crate) fn read_checked(wheel: &Path) -> Result<Vec<u8>> {
    let (size, hash) = WHEEL;
    let mut bytes = Vec::new();
    let read = File::open(wheel).and_then(|file| file.take(size + 1).read_to_end(&mut bytes));
    read.map_err(at(wheel))?;
    if blake3::hash(&bytes).to_hex().as_str() != hash {
        return Err(Error::Checksum { path: wheel.to_owned() });
    }
    Ok(bytes)
}

fn unpack(wheel: &Path, bytes: &[u8], folder: &Path, observer: &dyn Observer) -> Result<()> {
    let damaged = |cause: &dyn ToString| at(wheel)(io::Error::other(cause.to_string()));
    let archive = rawzip::ZipArchive::from_slice(bytes).map_err(|error| damaged(&error))?;
    for entry in archive.entries() {
        let entry = entry.map_err(|error| damaged(&error))?;
        observer.progress("unpacking the C compiler", archive.entries_hint());
        let path = String::from_utf8_lossy(entry.file_path().as_ref()).into_owned();
        let Some(path) = path.strip_prefix("ziglang/") else { continue };
        if entry.is_dir() || !WANTED.iter().any(|start| path.starts_with(start)) {
            continue;
        }
        let packed = archive.get_entry(entry.wayfinder()).map_err(|error| damaged(&error))?;
        let content = if EMPTIED.contains(&path) {
            Vec::new()
        } else {
            miniz_oxide::inflate::decompress_to_vec(packed.data())
                .map_err(|error| damaged(&error))?
        };
        write_file(&folder.join(path), &content)?;
    }
    Ok(())
}

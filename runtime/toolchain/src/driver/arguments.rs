//! Reads a command line written for gcc or mpicc.
//!
//! A flag that is not known here goes to the compiler, which judges it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Library;
use crate::error::{Error, Result};

/// Compiler flags whose value is the next argument.
const WITH_VALUE: &str = "-D -U -include -imacros -isystem -iquote -idirafter -MF -MT -MQ -mllvm \
    -Xclang --param";
/// Libraries whose functions are always there.
const BUILT_IN: &str = "c m mvec pthread rt dl util gcc gcc_s atomic mpi mpich mpi_cxx mpicxx";
/// They change nothing that a wasm program can notice. A final `*` stands for any ending.
const WITHOUT_EFFECT: &str = "-march=* -mtune=* -mcpu=* -m32 -m64 -mcmodel=* -fPIC -fpic -fPIE \
    -fpie -pie -no-pie -static* -rdynamic -flto* -fstack-protector* -fstack-clash-* \
    -fcf-protection* -fopt-info* -ftree-vectorizer-verbose=* -fdiagnostics-color=auto -pipe";
/// Their effect would be noticed, and cannot be had.
const UNAVAILABLE: &str = "-m* -fcommon -pg -fsanitize=* --coverage -fprofile-* -ftest-coverage";
const WASM_FEATURES: &str = "-msimd128 -mno-simd128 -mrelaxed-simd -mtail-call";
const ELF_ONLY: &str = "--as-needed --no-as-needed --start-group --end-group --enable-new-dtags \
    --export-dynamic -E -Bstatic -Bdynamic -rpath=* -search_paths_first";

/// What a source file is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// C.
    C,
    /// C++.
    Cxx,
}

impl Language {
    /// By the file's extension.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" | "i" => Some(Self::C),
            "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "CPP" | "ii" => Some(Self::Cxx),
            _ => None,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Input {
    Source(PathBuf, Language),
    /// An object or an archive.
    Compiled(PathBuf),
    /// A library, or a flag whose place among the files matters.
    Linker(OsString),
}

/// One use of `wasq cc` or `wasq c++`.
#[derive(Debug, Default)]
pub struct Request {
    pub(super) inputs: Vec<Input>,
    pub(super) output: Option<PathBuf>,
    pub(super) compiler_flags: Vec<OsString>,
    pub(super) notes: Vec<String>,
    /// `-c`, `-E` and the like.
    pub(super) stops_early: bool,
    pub(super) shares_memory: bool,
    pub(super) ignores_long_width: bool,
    uses_cxx: bool,
    uses_openmp: bool,
}

impl Request {
    /// `command` is the language of the command: `c++` reads a `.c` file as C++, as g++ does.
    pub fn parse(command: Language, arguments: &[OsString]) -> Result<Self> {
        let mut request = Self { uses_cxx: command == Language::Cxx, ..Self::default() };
        let mut forced = None;
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let flag = &*argument.to_string_lossy();
            let mut next = || {
                let missing = || Error::Usage(format!("{flag} needs a value after it"));
                arguments.next().cloned().ok_or_else(missing)
            };
            let mut value = || if flag.len() > 2 { Ok(tail(argument)) } else { next() };
            match flag.get(..2).unwrap_or_default() {
                _ if flag == "-" || !flag.starts_with('-') => {
                    request.add_file(argument.into(), forced, command)?;
                }
                "-o" => request.output = Some(value()?.into()),
                "-x" => forced = forced_language(&value()?)?,
                "-l" => request.add_library(&value()?),
                "-L" => request.inputs.push(Input::Linker(joined("-L", &value()?))),
                "-I" => request.add_headers(value()?.as_ref()),
                _ if flag == "-Xlinker" => request.inputs.push(Input::Linker(next()?)),
                _ if is_among(flag, WITH_VALUE) => {
                    request.compiler_flags.extend([argument.clone(), next()?]);
                }
                _ => request.add_flag(argument, flag)?,
            }
        }
        Ok(request)
    }

    /// The libraries that linking needs, in the order that they are searched.
    pub fn libraries(&self) -> Vec<Library> {
        let wanted = [
            (Library::Mpi, true),
            (Library::OpenMp, self.uses_openmp),
            (Library::Cxx, self.uses_cxx),
            (Library::Additions, true),
            (Library::C, true),
        ];
        wanted.into_iter().filter_map(|(library, is_used)| is_used.then_some(library)).collect()
    }

    /// The file that `flag` names, if it is `-lNAME` and one of the `-L` folders has it.
    pub(super) fn archive_for(&self, flag: &OsStr) -> Option<PathBuf> {
        let name = format!("lib{}.a", flag.to_str()?.strip_prefix("-l")?);
        self.inputs.iter().find_map(|input| match input {
            Input::Linker(folder) if folder.as_bytes().starts_with(b"-L") => {
                Some(Path::new(&tail(folder)).join(&name)).filter(|path| path.is_file())
            }
            _ => None,
        })
    }

    pub(super) fn has_flag(&self, patterns: &str) -> bool {
        self.compiler_flags.iter().any(|flag| is_among(&flag.to_string_lossy(), patterns))
    }

    fn add_file(
        &mut self,
        path: PathBuf,
        forced: Option<Language>,
        command: Language,
    ) -> Result<()> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let named = Language::of(&path).or((path == Path::new("-")).then_some(command));
        let named = named.map(|named| if command == Language::Cxx { command } else { named });
        match forced.or(named) {
            Some(language) => {
                self.uses_cxx |= language == Language::Cxx;
                self.inputs.push(Input::Source(path, language));
            }
            // From a make rule that passes all its prerequisites.
            None if is_among(&extension, "h hh hpp") => {}
            None if is_among(&extension, "f f77 f90 f95 cu s so") => {
                let path = path.display();
                return Err(Error::Usage(format!("{path} cannot be built for wasm; use --native")));
            }
            None => self.inputs.push(Input::Compiled(path)),
        }
        Ok(())
    }

    fn add_library(&mut self, name: &OsStr) {
        match &*name.to_string_lossy() {
            "gomp" | "omp" | "iomp5" => self.uses_openmp = true,
            "stdc++" | "stdc++fs" | "c++" | "c++abi" => self.uses_cxx = true,
            name if is_among(name, BUILT_IN) => {}
            _ => self.inputs.push(Input::Linker(joined("-l", name))),
        }
    }

    fn add_headers(&mut self, folder: &Path) {
        let has = |name| folder.join(name).is_file();
        let is_native_mpi = has("mpi.h") && (has("mpi_portable_platform.h") || has("mpio.h"));
        if is_native_mpi || folder == Path::new("/usr/include") {
            self.notes.push(format!("-I{} is left out: it holds native headers", folder.display()));
        } else {
            self.compiler_flags.push(joined("-I", folder.as_os_str()));
        }
    }

    fn add_flag(&mut self, argument: &OsStr, flag: &str) -> Result<()> {
        match flag {
            "-shared" => {
                let cause = "a wasm program has no shared libraries; make an archive with ar";
                return Err(Error::Usage(cause.into()));
            }
            "-s" => self.inputs.push(Input::Linker("--strip-debug".into())),
            "-pthread" => self.shares_memory = true,
            "-Wno-long-width" => self.ignores_long_width = true,
            "-Ofast" => self.compiler_flags.extend(["-O3".into(), "-ffast-math".into()]),
            _ if is_among(flag, "-fopenmp -fopenmp=* -qopenmp") => {
                (self.uses_openmp, self.shares_memory) = (true, true);
                self.compiler_flags.push("-fopenmp".into());
            }
            _ if flag.starts_with("-Wl,") => self.add_linker_flags(flag),
            _ if is_among(flag, WITHOUT_EFFECT) => {}
            _ if is_among(flag, UNAVAILABLE) && !is_among(flag, WASM_FEATURES) => {
                self.notes.push(format!("{flag} has no effect on a wasm program"));
            }
            _ => {
                self.stops_early |= is_among(flag, "-c -S -E -M -MM -fsyntax-only");
                self.compiler_flags.push(argument.to_owned());
            }
        }
        Ok(())
    }

    fn add_linker_flags(&mut self, list: &str) {
        let mut flags = list.split(',').skip(1);
        while let Some(flag) = flags.next() {
            match flag {
                "-rpath" => drop(flags.next()),
                "-z" => {
                    let size = flags.next().filter(|value| value.starts_with("stack-size="));
                    self.inputs.extend(size.map(|size| Input::Linker(format!("-z{size}").into())));
                }
                _ if is_among(flag, ELF_ONLY) => {}
                // The value of a `-Wl,-rpath` before it.
                _ if Path::new(flag).is_dir() => {}
                _ => self.inputs.push(Input::Linker(flag.into())),
            }
        }
    }
}

fn forced_language(name: &OsStr) -> Result<Option<Language>> {
    match name.to_str() {
        Some("c") => Ok(Some(Language::C)),
        Some("c++") => Ok(Some(Language::Cxx)),
        Some("none") => Ok(None),
        _ => Err(Error::Usage(format!("-x takes c, c++ or none, not {}", name.display()))),
    }
}

fn is_among(word: &str, patterns: &str) -> bool {
    patterns.split_whitespace().any(|pattern| {
        pattern.strip_suffix('*').map_or(word == pattern, |start| word.starts_with(start))
    })
}

/// What follows a flag of one letter.
fn tail(argument: &OsStr) -> OsString {
    OsStr::from_bytes(&argument.as_bytes()[2..]).to_owned()
}

fn joined(flag: &str, value: &OsStr) -> OsString {
    [flag.as_ref(), value].into_iter().collect()
}

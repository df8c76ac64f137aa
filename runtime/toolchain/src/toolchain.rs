//! Finds each part of the toolchain, and makes those that are missing.

use std::path::{Path, PathBuf};

use crate::compiler::{self, Compiler};
use crate::error::Result;
use crate::store::Part;
use crate::{Library, Store, sdk};

/// What a lab names. It is raised whenever a change to the compiler, its flags, the libraries or the
/// engine's counting changes what a program prints or the fuel that it uses.
pub const VERSION: u32 = 1;

/// Differs between any two builds of wasq whose compiler, headers or libraries differ.
pub fn fingerprint() -> String {
    let mut hasher = sdk::hash(&sdk::HEADERS);
    for library in Library::ALL {
        hasher.update(library.part().hash.as_bytes());
    }
    format!("{VERSION}-{:.16}", hasher.finalize().to_hex())
}

/// Is told what the user should see.
pub trait Observer: Sync {
    /// A long piece of work has done one more of its `total` steps.
    fn progress(&self, work: &str, total: u64);
    /// Whole lines for stderr.
    fn say(&self, lines: &str);
}

/// The toolchain of this version of wasq.
pub struct Toolchain<'a> {
    /// Where it is kept.
    pub store: Store,
    /// Hears of its installation, and of each build's warnings.
    pub observer: &'a dyn Observer,
}

impl Toolchain<'_> {
    /// Makes every part, from `wheel` if one is given.
    pub fn install(&self, wheel: Option<&Path>) -> Result<()> {
        if let Some(wheel) = wheel {
            // Also when it is not needed, so that a wrong file is never taken for a good one.
            compiler::read_checked(wheel)?;
        }
        self.compiler_from(wheel)?;
        self.prepare(&Library::ALL)
    }

    /// Makes what it takes to compile, and to link with `libraries`.
    pub fn prepare(&self, libraries: &[Library]) -> Result<()> {
        self.compiler()?;
        self.headers()?;
        libraries.iter().try_for_each(|&library| self.library(library).map(drop))
    }

    /// The folder of the compiler, if it is installed.
    pub fn location(&self) -> Option<PathBuf> {
        self.store.find(&Compiler::part())
    }

    /// What is yet to be built.
    pub fn missing_libraries(&self) -> Vec<&'static str> {
        let parts = Library::ALL.into_iter().map(Library::part);
        parts.filter(|part| self.store.find(part).is_none()).map(|part| part.title).collect()
    }

    pub(crate) fn compiler(&self) -> Result<Compiler> {
        self.compiler_from(None)
    }

    fn compiler_from(&self, wheel: Option<&Path>) -> Result<Compiler> {
        let fill = |folder: &Path| Compiler::install(folder, wheel, self.observer);
        Ok(Compiler { folder: self.store.obtain(&Compiler::part(), self.observer, fill)? })
    }

    /// The folder that holds [`sdk::HEADERS`].
    pub(crate) fn headers(&self) -> Result<PathBuf> {
        let hash = sdk::hash(&sdk::HEADERS).finalize();
        let part = Part { kind: "headers", title: "this version's mpi.h", hash };
        self.store.obtain(&part, self.observer, |folder| sdk::unpack(&sdk::HEADERS, folder))
    }

    /// The library's archive.
    pub(crate) fn library(&self, library: Library) -> Result<PathBuf> {
        let fill = |folder: &Path| library.build(&self.compiler()?, folder, self.observer);
        Ok(self.store.obtain(&library.part(), self.observer, fill)?.join(library.file_name()))
    }
}

//! Compiles the modules of a job's steps, and lends them the code.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, BorrowedFd};

use wasq_sandbox::Channel;
use wasq_task::units::Size;
use wasq_task::{ContentHash, OsText};
use wasq_wasm::{Engine, MAX_PROGRAM_BYTES, Settings};

use super::Accepted;
use crate::TaskError;
use crate::setting::Setting;
use crate::wasm::{CodeCache, Compilation, file_in_memory};

/// Its borrowers go by the numbers of their connections.
pub(super) struct Lender<'a> {
    setting: &'a Setting,
    cache: &'a mut CodeCache,
    loans: BTreeMap<u64, Loan>,
    /// One at a time, so steps that want the same code find it cached.
    compiling: Option<(Compilation, ContentHash, u64)>,
}

impl<'a> Lender<'a> {
    pub(super) fn new(setting: &'a Setting, cache: &'a mut CodeCache) -> Self {
        Self { setting, cache, loans: BTreeMap::new(), compiling: None }
    }

    /// The compiler that is at work. It becomes readable when it is done.
    pub(super) fn compiler(&self) -> Option<BorrowedFd<'_>> {
        self.compiling.as_ref().map(|(compilation, ..)| compilation.as_fd())
    }

    pub(super) fn sample(&mut self) {
        self.compiling.iter_mut().for_each(|(compilation, ..)| compilation.sample());
    }

    /// `None` if a compiler had to be started.
    pub(super) fn find_or_compile(
        &mut self,
        id: u64,
        name: OsText,
        fuel: bool,
        module: &[u8],
    ) -> Result<Option<File>, TaskError> {
        let engine = Engine::new(Settings { fuel, ..Settings::default() })?;
        let key = engine.cache_key(ContentHash::of(module));
        let cached = self.cache.get(key);
        if cached.is_none() {
            self.compiling =
                Some((Compilation::start(self.setting, &engine, name, module)?, key, id));
        }
        Ok(cached)
    }

    /// Who asked the compiler that is done, and what came of it.
    pub(super) fn collect(&mut self) -> Option<(u64, Result<File, TaskError>)> {
        let (compilation, key, id) = self.compiling.take()?;
        Some((id, compilation.finish().and_then(|code| Ok(self.cache.put(key, code)?))))
    }

    pub(super) fn send(
        &mut self,
        id: u64,
        channel: &Channel,
        code: Result<File, TaskError>,
    ) -> io::Result<()> {
        self.take_back(id);
        match code.map_err(|error| error.to_string()).and_then(|code| self.lend(code)) {
            Ok(loan) => {
                let loan = self.loans.entry(id).or_insert(loan);
                channel.send(&Accepted::Ok(()), &[loan.copy.as_fd()])
            }
            Err(reason) => channel.send(&Accepted::Err(reason), &[]),
        }
    }

    pub(super) fn take_back(&mut self, id: u64) {
        self.loans.remove(&id);
    }

    /// The copies are the supervisor's memory, which the job's cgroup does not count.
    fn lend(&self, code: File) -> Result<Loan, String> {
        let bytes = code.metadata().map_err(|error| error.to_string())?.len();
        let limit = self.setting.job.limits.memory_bytes;
        if self.loans.values().map(|loan| loan.bytes).sum::<u64>() + bytes > limit {
            return Err(format!(
                "the code of the job's steps needs more than its {} of memory",
                Size(limit)
            ));
        }
        Ok(Loan { copy: file_in_memory(code).map_err(|error| error.to_string())?, bytes })
    }
}

/// A copy of compiled code: with a descriptor of the cache's entry, a job could open it for writing.
struct Loan {
    copy: File,
    bytes: u64,
}

impl Drop for Loan {
    fn drop(&mut self) {
        // This frees the memory even if the job keeps its descriptor, and cannot be sealed against.
        let _ = self.copy.set_len(0);
    }
}

pub(super) fn read_module(mut file: File, start: u64) -> io::Result<Vec<u8>> {
    // A pipe or a device could keep the supervisor waiting.
    if !file.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidData.into());
    }
    file.seek(SeekFrom::Start(start))?;
    let mut module = Vec::new();
    // One byte more, so that the compiler's check refuses it with the limit.
    file.take(MAX_PROGRAM_BYTES as u64 + 1).read_to_end(&mut module)?;
    Ok(module)
}

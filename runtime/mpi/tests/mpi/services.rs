//! The least of a runner: a memory limit, and small files that are kept in memory.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wasmtime::WasmBacktrace;
use wasq_mpi::{File, FileError, Host, OpenMode, Options};

const MEMORY_LIMIT: u64 = 32 << 20;
const MAX_FILE_BYTES: usize = 1 << 20;

pub struct Services {
    pub held: AtomicU64,
    started: Instant,
    files: Mutex<HashMap<Vec<u8>, Contents>>,
}

#[derive(Clone, Default)]
struct Contents(Arc<Mutex<Vec<u8>>>);

pub fn options(ranks: u32, cpus: u32) -> Options {
    Options {
        ranks,
        cpus,
        synchronous_sends: false,
        host_names: vec!["node".into(); ranks as usize],
        memory_bytes: MEMORY_LIMIT,
        null_guard: 0,
        is_traced: false,
    }
}

impl Services {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { held: AtomicU64::new(0), started: Instant::now(), files: Mutex::default() })
    }
}

impl Host for Services {
    fn reserve(&self, bytes: u64) -> bool {
        let grown = |held: u64| held.checked_add(bytes).filter(|&held| held <= MEMORY_LIMIT);
        self.held.fetch_update(SeqCst, SeqCst, grown).is_ok()
    }

    fn release(&self, bytes: u64) {
        self.held.fetch_sub(bytes, SeqCst);
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn place(&self, _: &WasmBacktrace) -> Option<String> {
        None
    }

    fn open(&self, path: &[u8], mode: OpenMode) -> Result<Box<dyn File>, FileError> {
        let mut files = self.files.lock().unwrap();
        match files.contains_key(path) {
            true if mode.exclusive => Err(FileError::Os(ErrorKind::AlreadyExists.into())),
            false if !mode.create => Err(FileError::Os(ErrorKind::NotFound.into())),
            _ => Ok(Box::new(files.entry(path.into()).or_default().clone())),
        }
    }

    fn delete(&self, path: &[u8]) -> Result<(), FileError> {
        let removed = self.files.lock().unwrap().remove(path);
        removed.map(drop).ok_or(FileError::Os(ErrorKind::NotFound.into()))
    }
}

impl File for Contents {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize, FileError> {
        let contents = self.0.lock().unwrap();
        let rest = contents.get(offset.try_into().unwrap()..).unwrap_or_default();
        let count = rest.len().min(buffer.len());
        buffer[..count].copy_from_slice(&rest[..count]);
        Ok(count)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<(), FileError> {
        let end = fitting(offset.saturating_add(bytes.len() as u64))?;
        let mut contents = self.0.lock().unwrap();
        if contents.len() < end {
            contents.resize(end, 0);
        }
        contents[end - bytes.len()..end].copy_from_slice(bytes);
        Ok(())
    }

    fn size(&self) -> Result<u64, FileError> {
        Ok(self.0.lock().unwrap().len() as u64)
    }

    fn set_size(&self, bytes: u64) -> Result<(), FileError> {
        fitting(bytes).map(|bytes| self.0.lock().unwrap().resize(bytes, 0))
    }

    fn sync(&self) -> Result<(), FileError> {
        Ok(())
    }
}

fn fitting(bytes: u64) -> Result<usize, FileError> {
    let bytes = usize::try_from(bytes).ok().filter(|&bytes| bytes <= MAX_FILE_BYTES);
    bytes.ok_or(FileError::Os(ErrorKind::StorageFull.into()))
}

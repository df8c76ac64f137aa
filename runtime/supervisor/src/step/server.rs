//! The supervisor's end of the step socket. It never blocks on a job, and believes nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, OwnedFd};

use wasq_sandbox::Channel;
use wasq_task::units::Size;
use wasq_task::{ContentHash, Grant, Limits, OsText, Verdict};
use wasq_wasm::{Engine, MAX_PROGRAM_BYTES, Settings};

use super::{Compiled, Request, Terms};
use crate::setting::Setting;
use crate::waiting::Interest;
use crate::wasm::{CodeCache, Compilation, file_in_memory};
use crate::{Stop, TaskError};

/// Further connections wait, which keeps the supervisor within its descriptors.
const MAX_CONNECTIONS: usize = 512;

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Connected,
    Asked(u64),
    Compiled,
}

pub(crate) struct Steps<'a> {
    setting: &'a Setting,
    cache: &'a mut CodeCache,
    listener: OwnedFd,
    connections: BTreeMap<u64, Channel>,
    connections_made: u64,
    /// The code that each connection has been sent.
    loans: BTreeMap<u64, Loan>,
    /// One at a time. No request is read meanwhile, so steps that want the same code find it cached.
    compiling: Option<(Compilation, ContentHash, u64)>,
    fuel_used: u64,
}

impl<'a> Steps<'a> {
    pub(crate) fn new(setting: &'a Setting, cache: &'a mut CodeCache, listener: OwnedFd) -> Self {
        let connections = BTreeMap::new();
        Self {
            setting,
            cache,
            listener,
            connections,
            connections_made: 0,
            loans: BTreeMap::new(),
            compiling: None,
            fuel_used: 0,
        }
    }

    /// What the steps have used, if the job has a fuel limit.
    pub(crate) fn fuel_used(&self) -> Option<u64> {
        self.setting.job.limits.fuel.map(|_| self.fuel_used)
    }

    pub(crate) fn interests<T>(&self, name: fn(Event) -> T) -> Vec<Interest<'_, T>> {
        if let Some((compilation, ..)) = &self.compiling {
            return vec![Interest::readable(compilation.as_fd(), name(Event::Compiled))];
        }
        let listener = (self.connections.len() < MAX_CONNECTIONS)
            .then(|| Interest::readable(self.listener.as_fd(), name(Event::Connected)));
        let connections = self.connections.iter().map(|(&id, channel)| (id, channel.as_fd()));
        let connections =
            connections.map(|(id, fd)| Interest::readable(fd, name(Event::Asked(id))));
        connections.chain(listener).collect()
    }

    /// Handles what is ready. Fails once the steps have used all the job's fuel.
    pub(crate) fn advance(&mut self, event: Event) -> Result<(), Stop> {
        match event {
            Event::Connected => {
                if let Ok(channel) = Channel::accept(&self.listener) {
                    self.connections_made += 1;
                    self.connections.insert(self.connections_made, channel);
                }
            }
            Event::Asked(id) if self.compiling.is_none() => {
                if self.answer(id).is_err() {
                    self.connections.remove(&id);
                    self.loans.remove(&id);
                }
            }
            Event::Asked(_) => {}
            Event::Compiled => {
                let (compilation, key, id) = self.compiling.take().expect("it was waited for");
                let code = compilation.finish().and_then(|code| Ok(self.cache.put(key, code)?));
                // A step that has gone shows at its next read.
                let _ = self.send_code(id, code);
            }
        }
        match self.setting.job.limits.fuel {
            Some(limit) if self.fuel_used >= limit => Err(Stop::new(
                Verdict::OutOfFuel,
                format_args!("its steps used all {limit} of its fuel"),
            )),
            _ => Ok(()),
        }
    }

    fn answer(&mut self, id: u64) -> io::Result<()> {
        let channel = &self.connections[&id];
        let (request, mut attached) = channel.receive()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        match request {
            Request::Describe => channel.send(&self.terms(), &[]),
            Request::Ended { fuel_used } => {
                self.fuel_used = self.fuel_used.saturating_add(fuel_used);
                channel.send(&(), &[])
            }
            Request::Compile { name, start, fuel } => {
                let module =
                    read_module(attached.pop().ok_or(io::ErrorKind::InvalidData)?.into(), start)?;
                match self.find_or_compile(id, name, fuel, &module).transpose() {
                    Some(code) => self.send_code(id, code),
                    None => Ok(()),
                }
            }
        }
    }

    fn terms(&self) -> Terms {
        let job = &self.setting.job;
        let fuel = job.limits.fuel.map(|limit| limit.saturating_sub(self.fuel_used));
        let folders = self.setting.guest_folders().into_iter();
        Terms {
            profile: job.launch.profile,
            limits: Limits { fuel, ..job.limits },
            ranks: job.launch.ranks,
            cpus: self.setting.cpu_count(),
            folders: folders
                .map(|at| Grant { path: at.guest.into(), writable: at.writable })
                .collect(),
        }
    }

    /// `None` if a compiler had to be started.
    fn find_or_compile(
        &mut self,
        id: u64,
        name: OsText,
        fuel: bool,
        module: &[u8],
    ) -> Result<Option<File>, TaskError> {
        let engine = Engine::new(Settings { fuel })?;
        let key = engine.cache_key(ContentHash::of(module));
        let cached = self.cache.get(key);
        if cached.is_none() {
            self.compiling =
                Some((Compilation::start(self.setting, &engine, name, module)?, key, id));
        }
        Ok(cached)
    }

    fn send_code(&mut self, id: u64, code: Result<File, TaskError>) -> io::Result<()> {
        self.loans.remove(&id);
        let channel = &self.connections[&id];
        match code.map_err(|error| error.to_string()).and_then(|code| self.lend(code)) {
            Ok(loan) => {
                let loan = self.loans.entry(id).or_insert(loan);
                channel.send(&Compiled::Ok(()), &[loan.copy.as_fd()])
            }
            Err(reason) => channel.send(&Compiled::Err(reason), &[]),
        }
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

fn read_module(mut file: File, start: u64) -> io::Result<Vec<u8>> {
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

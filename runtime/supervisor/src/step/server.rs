//! The supervisor's end of the step socket. It never blocks on a job, and believes nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, OwnedFd};

use wasq_sandbox::Channel;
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
            Request::Compile { name, fuel } => {
                let module = read_module(attached.pop().ok_or(io::ErrorKind::InvalidData)?)?;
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

    /// Sends a copy: with a descriptor of the entry itself, a job could open it for writing.
    fn send_code(&self, id: u64, code: Result<File, TaskError>) -> io::Result<()> {
        let channel = &self.connections[&id];
        match code.and_then(|code| Ok(file_in_memory(code)?)) {
            Ok(copy) => channel.send(&Compiled::Ok(()), &[copy.as_fd()]),
            Err(error) => channel.send(&Compiled::Err(error.to_string()), &[]),
        }
    }
}

fn read_module(file: OwnedFd) -> io::Result<Vec<u8>> {
    // Only a file in memory has seals, and only its reads are sure not to block.
    rustix::fs::fcntl_get_seals(&file)?;
    let mut file = File::from(file);
    file.rewind()?;
    let mut module = Vec::new();
    // One byte more, so that the compiler's check refuses it with the limit.
    file.take(MAX_PROGRAM_BYTES as u64 + 1).read_to_end(&mut module)?;
    Ok(module)
}

//! The guest's numbered descriptors. A call takes its own reference and unlocks the table at once.

use std::sync::{Arc, Mutex, MutexGuard};

use rustix::io::Errno;
use wasmtime_wasi::p1::types::Fdflags;

use crate::wasi::{Dir, File, Handle, Host, Result};

/// The usual limit of a native process.
const MAX_DESCRIPTORS: usize = 1024;

#[derive(Clone)]
pub(super) struct Descriptor {
    pub handle: Handle,
    /// Kept here and not in the kernel, where stdin and stdout share theirs with the caller.
    pub flags: Fdflags,
}

pub(super) struct Descriptors(Mutex<Vec<Option<Descriptor>>>);

impl Descriptors {
    /// stdin, stdout, stderr, and the working folder as number 3.
    pub fn new(host: &Host) -> Self {
        let handles = host.stdio.iter().cloned().map(Handle::File);
        let handles = handles.chain([Handle::Dir(Arc::new(host.tree.preopen()))]);
        let slots = handles.map(|handle| Some(Descriptor { handle, flags: Fdflags::empty() }));
        Self(Mutex::new(slots.collect()))
    }

    pub fn get(&self, fd: u32) -> Result<Descriptor> {
        Ok(self.slots().get(fd as usize).cloned().flatten().ok_or(Errno::BADF)?)
    }

    pub fn file(&self, fd: u32) -> Result<Arc<File>> {
        self.get(fd)?.handle.file().cloned()
    }

    pub fn dir(&self, fd: u32) -> Result<Arc<Dir>> {
        self.get(fd)?.handle.dir().cloned()
    }

    /// Gives the lowest free number.
    pub fn insert(&self, descriptor: Descriptor) -> Result<u32> {
        let mut slots = self.slots();
        let free = slots.iter().position(Option::is_none).unwrap_or(slots.len());
        match slots.get_mut(free) {
            Some(slot) => *slot = Some(descriptor),
            None if free < MAX_DESCRIPTORS => slots.push(Some(descriptor)),
            None => return Err(Errno::MFILE.into()),
        }
        super::size(free)
    }

    pub fn remove(&self, fd: u32) -> Result<Descriptor> {
        Ok(self.slots().get_mut(fd as usize).and_then(Option::take).ok_or(Errno::BADF)?)
    }

    /// Moves a descriptor onto another open one, and returns the one that it replaced.
    pub fn renumber(&self, from: u32, to: u32) -> Result<Option<Descriptor>> {
        let (from, to) = (from as usize, to as usize);
        let mut slots = self.slots();
        if ![from, to].iter().all(|&fd| slots.get(fd).is_some_and(Option::is_some)) {
            return Err(Errno::BADF.into());
        }
        let moved = slots[from].take();
        Ok(std::mem::replace(&mut slots[to], moved))
    }

    pub fn set_flags(&self, fd: u32, flags: Fdflags) -> Result<()> {
        let mut slots = self.slots();
        slots.get_mut(fd as usize).and_then(Option::as_mut).ok_or(Errno::BADF)?.flags = flags;
        Ok(())
    }

    fn slots(&self) -> MutexGuard<'_, Vec<Option<Descriptor>>> {
        wasq_task::lock(&self.0)
    }
}

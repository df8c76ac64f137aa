//! `wasi:filesystem`: descriptors and listings.

use std::sync::Arc;

use rustix::fs::Stat;
use rustix::io::Errno;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::sync::filesystem::types::{
    self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::streams::{self, Stream};
use super::{Backed, Context, metadata};
use crate::wasi::{At, Dir, Entry, Fault, File, Handle, error_code};

type Fd = Resource<Descriptor>;

impl Backed for Descriptor {
    type By = Handle;
}

impl Backed for DirectoryEntryStream {
    type By = Listing;
}

pub(super) struct Listing {
    dir: Arc<Dir>,
    position: u64,
    batch: std::vec::IntoIter<Entry>,
}

impl From<Fault> for FsError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Os(errno) => error_code(errno).into(),
            Fault::Stop(stop) => Self::trap(stop),
        }
    }
}

impl Context {
    fn file(&mut self, fd: &Fd) -> FsResult<Arc<File>> {
        Ok(Arc::clone(self.get(fd)?.file()?))
    }

    fn dir(&mut self, fd: &Fd) -> FsResult<Arc<Dir>> {
        Ok(Arc::clone(self.get(fd)?.dir()?))
    }

    fn stream<T: Backed<By = Stream>>(&mut self, fd: &Fd, at: At) -> FsResult<Resource<T>> {
        let file = self.file(fd)?;
        let at = if file.is_seekable() { at } else { At::Cursor };
        Ok(self.give(Stream { file, at })?)
    }

    fn stat_of(&mut self, fd: &Fd) -> FsResult<Stat> {
        let handle = self.get(fd)?.clone();
        Ok(self.host.stat_of(&handle)?.ok_or(Fault::Os(Errno::BADF))?)
    }

    fn stat_of_path(&mut self, fd: &Fd, flags: PathFlags, path: &str) -> FsResult<Stat> {
        let dir = self.dir(fd)?;
        Ok(self.host.stat(&dir, path.as_bytes(), metadata::links(flags))?)
    }
}

fn text(bytes: Vec<u8>) -> FsResult<String> {
    Ok(String::from_utf8(bytes).map_err(|_| Fault::Os(Errno::ILSEQ))?)
}

impl preopens::Host for Context {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let dir = self.give(Handle::Dir(Arc::new(self.host.tree.preopen())))?;
        Ok(vec![(dir, Dir::PREOPEN_NAME.into())])
    }
}

impl types::Host for Context {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        Ok(error.downcast()?.into())
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref().map(|&errno| error_code(errno).into()))
    }
}

impl types::HostDescriptor for Context {
    fn open_at(
        &mut self,
        fd: Fd,
        path_flags: PathFlags,
        path: String,
        open_flags: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let (dir, how) = (self.dir(&fd)?, metadata::open(path_flags, open_flags, flags));
        Ok(self.give(self.host.open(&dir, path.as_bytes(), how)?)?)
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.discard(fd)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        self.stream(&fd, At::Offset(offset))
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.stream(&fd, At::Offset(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.stream(&fd, At::End)
    }

    fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let file = self.file(&fd)?;
        Ok(streams::read(&self.host, &file, length, At::Offset(offset))?)
    }

    fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        Ok(self.file(&fd)?.write(&self.host, &bytes, At::Offset(offset))? as u64)
    }

    fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        Ok(self.file(&fd)?.set_size(&self.host, size)?)
    }

    /// Advice may be ignored, and is.
    fn advise(&mut self, fd: Fd, _: u64, _: u64, _: Advice) -> FsResult<()> {
        self.file(&fd).map(drop)
    }

    fn sync(&mut self, fd: Fd) -> FsResult<()> {
        Ok(self.get(&fd)?.sync()?)
    }

    fn sync_data(&mut self, fd: Fd) -> FsResult<()> {
        self.sync(fd)
    }

    fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        Ok(metadata::flags(self.get(&fd)?))
    }

    fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(metadata::file_type(self.get(&fd)?.kind()))
    }

    fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        Ok(metadata::stat(&self.stat_of(&fd)?))
    }

    fn stat_at(&mut self, fd: Fd, flags: PathFlags, path: String) -> FsResult<DescriptorStat> {
        Ok(metadata::stat(&self.stat_of_path(&fd, flags, &path)?))
    }

    fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        Ok(metadata::hash(&self.stat_of(&fd)?))
    }

    fn metadata_hash_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        Ok(metadata::hash(&self.stat_of_path(&fd, flags, &path)?))
    }

    fn is_same_object(&mut self, one: Fd, other: Fd) -> wasmtime::Result<bool> {
        let (one, other) = (self.stat_of(&one)?, self.stat_of(&other)?);
        Ok((one.st_dev, one.st_ino) == (other.st_dev, other.st_ino))
    }

    fn set_times(
        &mut self,
        fd: Fd,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        Ok(self.get(&fd)?.set_times(&metadata::timestamps(accessed, modified)?)?)
    }

    fn set_times_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let (dir, times) = (self.dir(&fd)?, metadata::timestamps(accessed, modified)?);
        Ok(self.host.set_times(&dir, path.as_bytes(), metadata::links(flags), &times)?)
    }

    fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let dir = self.dir(&fd)?;
        Ok(self.give(Listing { dir, position: 0, batch: Default::default() })?)
    }

    fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let dir = self.dir(&fd)?;
        Ok(self.host.make_dir(&dir, path.as_bytes())?)
    }

    fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let dir = self.dir(&fd)?;
        Ok(self.host.remove_dir(&dir, path.as_bytes())?)
    }

    fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let dir = self.dir(&fd)?;
        Ok(self.host.remove_file(&dir, path.as_bytes())?)
    }

    fn rename_at(&mut self, fd: Fd, from: String, to_fd: Fd, to: String) -> FsResult<()> {
        let (from_dir, to_dir) = (self.dir(&fd)?, self.dir(&to_fd)?);
        Ok(self.host.rename((&from_dir, from.as_bytes()), (&to_dir, to.as_bytes()))?)
    }

    fn link_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        from: String,
        to_fd: Fd,
        to: String,
    ) -> FsResult<()> {
        let (from_dir, to_dir) = (self.dir(&fd)?, self.dir(&to_fd)?);
        let (from, to) = ((&*from_dir, from.as_bytes()), (&*to_dir, to.as_bytes()));
        Ok(self.host.make_link(from, metadata::links(flags), to)?)
    }

    fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        let dir = self.dir(&fd)?;
        Ok(self.host.make_symlink(target.as_bytes(), &dir, path.as_bytes())?)
    }

    fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        let dir = self.dir(&fd)?;
        text(self.host.read_link(&dir, path.as_bytes())?)
    }
}

impl types::HostDirectoryEntryStream for Context {
    fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let host = Arc::clone(&self.host);
        let listing = self.get(&stream)?;
        loop {
            if listing.batch.len() == 0 {
                listing.batch = host.list(&listing.dir, listing.position)?.into_iter();
            }
            let Some(Entry { name, kind, next, .. }) = listing.batch.next() else {
                return Ok(None);
            };
            listing.position = next;
            if name != b"." && name != b".." {
                return Ok(Some(DirectoryEntry {
                    type_: metadata::file_type(kind),
                    name: text(name)?,
                }));
            }
        }
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.discard(stream)
    }
}

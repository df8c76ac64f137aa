//! Reading a job's output for a client.
//!
//! The path is the owner's choice and the owner can swap the file, so it is opened with the owner's
//! rights, and read only if it is a regular file. Links count as they do for the node that writes it:
//! the file is never one, and for a `strict` job no folder is either.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::io::Errno;
use rustix::thread::{Gid, Uid, set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use wasq_protocol::{LogChunk, LogTail, Refusal};
use wasq_task::{Account, Profile};

use crate::engine::LogSource;
use crate::peer;

const CHUNK_BYTES: u64 = 256 << 10;

/// Blocks until it has the piece of the log that starts at `offset`.
pub fn read(source: &LogSource, offset: u64) -> Result<LogChunk, Refusal> {
    let LogTail { bytes, ended, .. } = read_piece(source, |_| offset, CHUNK_BYTES)?;
    Ok(LogChunk { bytes, ended })
}

/// The same for its end.
pub fn read_tail(source: &LogSource, bytes: u32) -> Result<LogTail, Refusal> {
    let most = CHUNK_BYTES.min(bytes.into());
    read_piece(source, |length| length.saturating_sub(most), most)
}

/// `start` makes an offset of the file's length.
fn read_piece(
    source: &LogSource,
    start: impl FnOnce(u64) -> u64 + Send,
    most: u64,
) -> Result<LogTail, Refusal> {
    let LogSource { owner, profile, ref file, ended } = *source;
    let nothing = LogTail { offset: 0, bytes: Vec::new(), ended };
    let Some(path) = file else { return Ok(nothing) };
    let read = || {
        let mut file = open_plain(path.as_path(), profile)?;
        let offset = file.seek(SeekFrom::Start(start(file.metadata()?.len())))?;
        let mut bytes = Vec::new();
        file.take(most).read_to_end(&mut bytes)?;
        Ok(LogTail { offset, bytes, ended })
    };
    match as_account(owner, read) {
        // The supervisor has yet to make it.
        Err(error) if error.kind() == io::ErrorKind::NotFound && !ended => Ok(nothing),
        other => other.map_err(|error| Refusal::LogUnreadable {
            path: path.clone(),
            cause: error.to_string(),
        }),
    }
}

/// Linux keeps ids for each thread. This one takes the account's and is then thrown away, so there
/// is no way back to get wrong.
pub fn as_account<T: Send>(
    account: Account,
    work: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    if account.uid == rustix::process::geteuid().as_raw() {
        return work();
    }
    let groups = peer::groups_of(account.uid);
    let groups: Vec<_> = groups.iter().map(|group| Gid::from_raw(group.as_raw())).collect();
    let as_owner = || {
        set_thread_groups(&groups)?;
        // The real and saved ids stay root's, so that the account cannot signal this thread.
        set_thread_res_gid(None, Gid::from_raw(account.gid), None)?;
        set_thread_res_uid(None, Uid::from_raw(account.uid), None)?;
        work()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, as_owner)?;
        thread.join().unwrap_or_else(|_| Err(io::Error::other("the account's thread panicked")))
    })
}

/// Opens for reading what a job of this profile has written, if it is a regular file.
pub fn open_plain(path: &Path, profile: Profile) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let links = match profile {
        Profile::Strict => ResolveFlags::NO_SYMLINKS,
        Profile::Account => ResolveFlags::NO_MAGICLINKS,
    };
    let file = match openat2(CWD, path, flags | OFlags::NOFOLLOW, Mode::empty(), links) {
        Err(Errno::LOOP) => return Err(io::Error::other("its path holds a symbolic link")),
        other => other?,
    };
    if !is_plain_file(&file)? {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file.into())
}

/// Files under `/proc` look regular, and the kernel lets a process read its own whatever the
/// thread's ids, so they would show the controller's memory map to anyone.
fn is_plain_file(file: &OwnedFd) -> io::Result<bool> {
    let regular = FileType::from_raw_mode(fstat(file)?.st_mode) == FileType::RegularFile;
    Ok(regular && rustix::fs::fstatfs(file)?.f_type != rustix::fs::PROC_SUPER_MAGIC)
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, chown, symlink};

    use super::*;

    fn me() -> Account {
        Account {
            uid: rustix::process::geteuid().as_raw(),
            gid: rustix::process::getegid().as_raw(),
        }
    }

    fn log(owner: Account, path: &Path, ended: bool) -> Result<Vec<u8>, String> {
        log_in(Profile::Strict, owner, path, ended)
    }

    fn log_in(
        profile: Profile,
        owner: Account,
        path: &Path,
        ended: bool,
    ) -> Result<Vec<u8>, String> {
        let chunk = read(&LogSource { owner, profile, file: Some(path.into()), ended }, 2);
        chunk.map(|chunk| chunk.bytes).map_err(|refusal| refusal.to_string())
    }

    #[test]
    fn only_a_regular_file_reached_through_no_link_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().canonicalize().unwrap().join(name);
        fs::write(at("out"), "hello").unwrap();
        symlink(at("out"), at("link")).unwrap();
        symlink(at("."), at("here")).unwrap();
        rustix::fs::mkfifoat(CWD, at("pipe"), Mode::RUSR).unwrap();

        assert_eq!(log(me(), &at("out"), true).unwrap(), b"llo");
        assert!(log(me(), &at("link"), true).unwrap_err().contains("symbolic link"));
        assert!(log(me(), &at("here/out"), true).unwrap_err().contains("symbolic link"));
        assert_eq!(log_in(Profile::Account, me(), &at("here/out"), true).unwrap(), b"llo");
        assert!(log_in(Profile::Account, me(), &at("link"), true).is_err());
        assert!(log(me(), &at("pipe"), true).unwrap_err().contains("not a regular file"));
        let own_map = format!("/proc/{}/maps", std::process::id());
        assert!(log(me(), own_map.as_ref(), true).unwrap_err().contains("not a regular file"));
        assert_eq!(log(me(), &at("missing"), false).unwrap(), b"");
        assert!(log(me(), &at("missing"), true).unwrap_err().contains("No such file"));
    }

    #[test]
    fn a_log_is_read_with_its_owners_rights() {
        if me().uid != 0 {
            return wasq_testing::skip("root, to take another account's rights");
        }
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), Permissions::from_mode(0o755)).unwrap();
        let path = folder.path().canonicalize().unwrap().join("out");
        fs::write(&path, "hello").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o660)).unwrap();
        let owner = Account { uid: 54321, gid: 54321 };

        assert!(log(owner, &path, true).unwrap_err().contains("Permission denied"));
        chown(&path, Some(owner.uid), None).unwrap();
        assert_eq!(log(owner, &path, true).unwrap(), b"llo");
        assert_eq!(me().uid, 0);
    }
}

//! A pool's dealings with its site. All of this blocks, and must run with the rights of the account
//! whose jobs the pilots are.
//!
//! A token is only ever in a file of that account's own. The script, which sites keep and show, has
//! the file's path.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::fs::OFlags;
use wasq_protocol::pilot::PoolSpec;
use wasq_task::OsText;

use crate::command::last_words;
use crate::{Batch, CommandError, Listing, Output, Serial, batch};

/// The line by which a pilot's log shows that it ended in good order.
pub const FAREWELL: &str = "wasq: the pilot has ended";

const PATIENCE: Duration = Duration::from_secs(120);
const LOG_TAIL_BYTES: u64 = 16 << 10;
const LAST_LOG: &str = "last.log";
const FAILED_LOG: &str = "failed.log";

/// Why the site did not do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum SiteError {
    /// A command gave no answer.
    #[error(transparent)]
    Command(#[from] CommandError),
    /// A command said no, or something that was not understood.
    #[error("{command} failed: {complaint}")]
    Failed {
        /// Its name.
        command: &'static str,
        /// What it said.
        complaint: String,
    },
    /// The pool's folder is unusable.
    #[error("cannot write to {folder}: {cause}")]
    Folder {
        /// The folder.
        folder: OsText,
        /// What the system said.
        cause: io::Error,
    },
}

/// What the log of a pilot that has ended shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Epitaph {
    /// It ended in good order.
    Orderly,
    /// It did not, and these were its last words.
    Abrupt(String),
    /// There is no log.
    Missing,
}

/// The site of one pool.
pub struct Site<'a>(pub &'a PoolSpec);

impl Site<'_> {
    /// Makes the pool's folder, and checks that nobody else can put a script there.
    pub fn prepare(&self) -> Result<(), SiteError> {
        let prepare = || {
            DirBuilder::new().recursive(true).mode(0o700).create(self.folder())?;
            let found = fs::symlink_metadata(self.folder())?;
            let is_own = found.uid() == rustix::process::geteuid().as_raw();
            (is_own && found.mode() & 0o022 == 0)
                .then_some(())
                .ok_or_else(|| io::Error::other("other accounts can change it"))
        };
        prepare().map_err(|cause| self.unusable(cause))
    }

    /// Submits a pilot that will join the controller at `address` as `node`, and gives its id.
    pub fn submit(
        &self,
        serial: Serial,
        node: &str,
        address: &str,
        token: &str,
    ) -> Result<String, SiteError> {
        self.prepare()?;
        let write = || {
            create(&self.file(serial, "token"), 0o600, token.as_bytes())?;
            create(&self.file(serial, "sh"), 0o700, &self.script(serial, node, address)?)
        };
        write().map_err(|cause| self.unusable(cause))?;

        // The names are relative, because sites read patterns and blanks in them.
        let request = self.batch().request(self.0, &file_name(serial, "log"));
        let mut command = self.command(&self.0.commands.submit, self.folder());
        command.args(request).args(self.0.arguments.iter().map(OsText::as_path));
        command.arg(format!("./{}", file_name(serial, "sh")));
        let answer = crate::run(&mut command, PATIENCE)?;
        let job = self.batch().job_id(&answer.stdout).filter(|_| answer.status.success());
        job.ok_or_else(|| failed(self.batch().commands()[0], &answer))
    }

    /// How these jobs stand.
    pub fn list(&self, jobs: &[String]) -> Result<Listing, SiteError> {
        let mut command = self.command(&self.0.commands.status, "/".as_ref());
        let answer = crate::run(command.args(self.batch().question(jobs)), PATIENCE)?;
        let listing = self.batch().listing(jobs, &answer);
        listing.ok_or_else(|| failed(self.batch().commands()[1], &answer))
    }

    /// Ends a job.
    pub fn cancel(&self, job: &str) -> Result<(), SiteError> {
        let mut command = self.command(&self.0.commands.cancel, "/".as_ref());
        let answer = crate::run(command.args(self.batch().cancellation(job)), PATIENCE)?;
        let failure = || failed(self.batch().commands()[2], &answer);
        answer.status.success().then_some(()).ok_or_else(failure)
    }

    /// Removes a pilot's files. Its log takes the place of the last one that ended as it did.
    pub fn clear(&self, serial: Serial) -> Epitaph {
        // Any of these files may never have been made, and a stray one does no harm.
        for kind in ["token", "sh"] {
            let _ = fs::remove_file(self.file(serial, kind));
        }
        let log = self.file(serial, "log");
        let (epitaph, kept_as) = match tail(&log) {
            Err(_) => return Epitaph::Missing,
            Ok(text) if text.lines().any(|line| line == FAREWELL) => (Epitaph::Orderly, LAST_LOG),
            Ok(text) => (Epitaph::Abrupt(last_words(&text)), FAILED_LOG),
        };
        let _ = fs::rename(log, self.folder().join(kept_as));
        epitaph
    }

    /// Removes the pool's files, and its folder unless that holds others.
    pub fn clear_all(&self) -> Result<(), SiteError> {
        let is_ours =
            |name: &str| name.starts_with("pilot-") || [LAST_LOG, FAILED_LOG].contains(&name);
        for file in fs::read_dir(self.folder()).into_iter().flatten().flatten() {
            if file.file_name().to_str().is_some_and(is_ours) {
                let _ = fs::remove_file(file.path());
            }
        }
        fs::remove_dir(self.folder()).map_err(|cause| self.unusable(cause))
    }

    fn script(&self, serial: Serial, node: &str, address: &str) -> io::Result<Vec<u8>> {
        let spec = self.0;
        let millis = |time: Duration| Some(format!("{}ms", time.as_millis()).into());
        let options: [(&str, Option<OsString>); 9] = [
            ("--pool", Some(spec.name.clone().into())),
            ("--name", Some(node.into())),
            ("--token-file", Some(self.file(serial, "token").into())),
            ("--cores", Some(spec.cores.to_string().into())),
            ("--memory", spec.memory_bytes.map(|bytes| format!("{bytes}B").into())),
            ("--walltime", millis(spec.walltime)),
            ("--idle", millis(spec.idle)),
            ("--status-command", Some(spec.commands.status.to_os_string())),
            ("--scratch", spec.scratch.as_ref().map(|folder| folder.to_os_string())),
        ];
        let system = spec.commands.system.to_string();
        let mut words = vec![spec.program.to_os_string()];
        words.extend(["pilot", "agent", &system, address].map(OsString::from));
        words.extend(spec.apart.then(|| "--no-shared-fs".into()));
        words.extend(
            options.into_iter().filter_map(|(name, it)| Some([name.into(), it?])).flatten(),
        );
        let line = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()));
        Ok([b"#!/bin/sh\nexec ", &line.map_err(io::Error::other)?[..], b"\n"].concat())
    }

    fn command(&self, program: &OsText, folder: &Path) -> Command {
        let mut command = Command::new(program.as_path());
        let variables = self.0.commands.env.iter().map(|(name, value)| (&**name, &**value));
        // oarsub takes the job's working folder from PWD.
        command.env_clear().envs(variables).current_dir(folder).env("PWD", folder);
        command
    }

    fn batch(&self) -> &'static dyn Batch {
        batch(self.0.commands.system)
    }

    fn folder(&self) -> &Path {
        self.0.folder.as_path()
    }

    fn file(&self, serial: Serial, kind: &str) -> PathBuf {
        self.folder().join(file_name(serial, kind))
    }

    fn unusable(&self, cause: io::Error) -> SiteError {
        SiteError::Folder { folder: self.0.folder.clone(), cause }
    }
}

fn file_name(serial: Serial, kind: &str) -> String {
    format!("pilot-{}.{kind}", serial.0)
}

fn failed(command: &'static str, answer: &Output) -> SiteError {
    SiteError::Failed { command, complaint: answer.complaint() }
}

fn create(path: &Path, mode: u32, content: &[u8]) -> io::Result<()> {
    File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(content)
}

fn tail(path: &Path) -> io::Result<String> {
    let flags = (OFlags::NONBLOCK | OFlags::NOFOLLOW).bits().cast_signed();
    let mut file = File::options().read(true).custom_flags(flags).open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(LOG_TAIL_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use wasq_protocol::pilot::BatchSystem;

    use super::*;
    use crate::spec::tests::sample;

    #[test]
    fn a_script_passes_on_any_path_as_it_is() {
        let awkward = "/a b/$HOME/'x\"/`id`;\\";
        let (program, scratch) = ("/bin/echo".into(), Some(awkward.into()));
        let spec = PoolSpec { program, scratch, ..sample(BatchSystem::Oar) };
        let script = Site(&spec).script(Serial(1), "big-1", "[::1]:7").unwrap();
        let script = String::from_utf8(script).unwrap();
        let said = crate::run(Command::new("sh").args(["-c", &script]), PATIENCE).unwrap().stdout;
        assert!(said.starts_with("pilot agent oar [::1]:7 --pool big "), "{said}");
        assert!(said.ends_with(&format!("--scratch {awkward}\n")), "{said}");
    }

    #[test]
    fn a_folder_that_others_can_change_is_refused() {
        let top = tempfile::tempdir().unwrap();
        let spec = PoolSpec { folder: top.path().join("a/b").into(), ..sample(BatchSystem::Oar) };
        Site(&spec).prepare().unwrap();
        fs::set_permissions(spec.folder.as_path(), fs::Permissions::from_mode(0o770)).unwrap();
        let refusal = Site(&spec).submit(Serial(1), "big-1", "host:7", "secret").unwrap_err();
        assert!(refusal.to_string().contains("other accounts"), "{refusal}");
        assert_eq!(fs::read_dir(spec.folder.as_path()).unwrap().count(), 0);
    }
}

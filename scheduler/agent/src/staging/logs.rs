//! A task's stdout and stderr on its stage, and how much of each has been sent.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wasq_bundle::{BundleError, Stage};
use wasq_protocol::Stream;
use wasq_protocol::node::shipping::{PIECE_BYTES, Parcel};
use wasq_task::OsText;
use wasq_task::supervision::{Errors, Task};

/// Takes a log whose own path cannot be made on the stage, as when a link is on the way.
const ELSEWHERE: &str = "/.wasq";

#[derive(Clone)]
pub struct Log {
    pub stream: Stream,
    /// Where it is on the stage.
    pub path: PathBuf,
    /// It is read through this, whatever the job does to its name.
    file: Arc<File>,
    append: bool,
    /// Where reading goes on. The job may empty the file, so this can be less than was sent.
    position: u64,
    sent: u64,
}

/// Makes the logs of `task` and points it at them. Its stderr goes to the last, if to any.
pub fn make(stage: &mut Stage, task: &mut Task) -> Result<Vec<Log>, BundleError> {
    if matches!(&task.errors, Errors::To(path) if Some(path) == task.output.as_ref()) {
        task.errors = Errors::WithOutput;
    }
    let errors = match &mut task.errors {
        Errors::To(path) => Some((Stream::Errors, path)),
        Errors::WithOutput | Errors::Discarded => None,
    };
    let paths = task.output.as_mut().map(|path| (Stream::Output, path)).into_iter().chain(errors);
    let append = task.append;
    let make = |(stream, named): (Stream, &mut OsText)| {
        let file = stage.make_file(named.as_path(), 0o600).or_else(|_| {
            *named = Path::new(ELSEWHERE).join(format!("{stream:?}")).into();
            stage.make_file(named.as_path(), 0o600)
        })?;
        let (path, file) = (named.as_path().to_owned(), Arc::new(file));
        Ok(Log { stream, path, file, append, position: 0, sent: 0 })
    };
    paths.map(make).collect()
}

impl Log {
    pub fn has_news(&self) -> bool {
        self.file.metadata().is_ok_and(|found| found.len() != self.position)
    }

    pub fn add_line(&self, line: &str) {
        // On a full disk the line is lost, but the outcome says what matters.
        let _ = (&*self.file).write_all(format!("wasq: {line}\n").as_bytes());
    }

    /// A parcel with no bytes, which makes the file at the front end.
    pub fn opening(&self) -> Parcel {
        self.parcel(Vec::new())
    }

    /// The next piece, if there is one. Other tasks may append to the same file, so it then ends
    /// with a line where it can.
    pub fn next(&mut self, has_ended: bool) -> io::Result<Option<Parcel>> {
        let length = self.file.metadata()?.len();
        if length < self.position {
            self.position = 0;
        }
        let left = usize::try_from(length - self.position).unwrap_or(usize::MAX);
        let mut bytes = vec![0; left.min(PIECE_BYTES)];
        let count = self.file.read_at(&mut bytes, self.position)?;
        bytes.truncate(count);
        if self.append && !(has_ended && count == left) {
            let line_end = bytes.iter().rposition(|&byte| byte == b'\n').map(|last| last + 1);
            bytes.truncate(line_end.unwrap_or(if count == PIECE_BYTES { count } else { 0 }));
        }
        let count = bytes.len() as u64;
        let parcel = (count > 0).then(|| self.parcel(bytes));
        (self.position, self.sent) = (self.position + count, self.sent + count);
        Ok(parcel)
    }

    fn parcel(&self, bytes: Vec<u8>) -> Parcel {
        Parcel::Log { stream: self.stream, offset: self.sent, append: self.append, bytes }
    }
}

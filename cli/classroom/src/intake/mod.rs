//! From a folder or a zip to each student's files.
//!
//! Nothing is unpacked to disk and no link is followed. Only the first part of a path says whose a
//! file is, and a student does not choose that part, so nothing that one hands in reaches another.

mod archive;
mod choice;
mod entry;
mod names;
mod roster;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io, vec};

use wasq_task::units::Size;

use self::entry::{Content, Entry};
use crate::{Platform, Student, listed};

/// A submission's files by their relative paths, which hold no `..` and never conflict.
pub type Files = BTreeMap<String, Vec<u8>>;

/// What a lab takes from each submission.
#[derive(Clone, Debug)]
pub struct Wanted {
    /// Files that must be there, and not be empty.
    pub required: Vec<String>,
    /// Files that are taken if they are there.
    pub optional: Vec<String>,
    /// Takes every other file beside them too.
    pub others: bool,
    /// The most that one student's files may come to, archives and what they hold together.
    pub max_bytes: u64,
}

impl Wanted {
    /// Far more than source needs, with room for a report beside it.
    pub const DEFAULT_MAX_BYTES: u64 = 64 << 20;
    /// The most files that one student may hand in.
    pub const MAX_FILES: usize = 10_000;
    /// How deep a student's archives may lie within each other.
    pub const MAX_NESTING: usize = 3;
}

const MAX_STUDENTS: usize = 10_000;

/// Why the submissions as a whole cannot be read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant and field is")]
pub enum IntakeError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is neither a folder nor a whole zip file: {cause}", path.display())]
    NotAZip { path: PathBuf, cause: io::Error },
    #[error(
        "{} holds no submissions: expected a folder or archive for each student, or Moodle's or \
         Canvas's download, and found {found}",
        path.display()
    )]
    Nobody { path: PathBuf, found: String },
    #[error("{} holds {count} submissions, over the limit of {MAX_STUDENTS}", path.display())]
    TooMany { path: PathBuf, count: usize },
}

/// Why one student's files were not accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant and field is")]
pub enum Refusal {
    #[error("{wanted} is missing: found {found}")]
    Missing { wanted: String, found: String },
    #[error("{path} is empty")]
    Empty { path: String },
    #[error("there is more than one {wanted}, and they differ: {found}")]
    Ambiguous { wanted: String, found: String },
    #[error("the path {path} leaves the submission's folder")]
    Escapes { path: String },
    #[error("{path} is a link, and links are not accepted")]
    Link { path: String },
    #[error("{path} is not a plain file")]
    Special { path: String },
    #[error("{path} cannot be used as a file name: {cause}")]
    BadName { path: String, cause: &'static str },
    #[error("the submission expands past the size limit of {}, at {path}", Size(*limit))]
    TooLarge { path: String, limit: u64 },
    #[error("the submission has more than {} files", Wanted::MAX_FILES)]
    TooMany,
    #[error("{path} lies within {} other archives, which is too deep", Wanted::MAX_NESTING)]
    TooDeep { path: String },
    #[error("{path} cannot be read: {cause}")]
    Unreadable { path: String, cause: String },
}

/// What one student handed in.
#[derive(Clone, Debug)]
pub struct Submission {
    /// Who.
    pub student: Student,
    /// The files that the lab wants, under the lab's names for them.
    pub files: Result<Files, Refusal>,
}

impl Submission {
    /// Reads one student's file, folder or archive, by the rules that apply to a class.
    pub fn read(path: &Path, wanted: &Wanted) -> Self {
        let name = entry::disk_name(path.file_name().unwrap_or_default());
        let entries = match fs::metadata(path) {
            Ok(found) if found.is_dir() => entry::walk(path),
            Ok(found) => Ok(vec![Entry::new(name.clone(), Content::on_disk(path.into(), &found))]),
            Err(cause) => Err(cause),
        };
        let student = Student::new(&name, Platform::Folder);
        match entries {
            Ok(entries) => Self::of(student, entries, wanted),
            Err(cause) => {
                let (path, cause) = (path.display().to_string(), cause.to_string());
                Self { student, files: Err(Refusal::Unreadable { path, cause }) }
            }
        }
    }

    fn of(mut student: Student, entries: Vec<Entry>, wanted: &Wanted) -> Self {
        let files = choice::files(entries, wanted, &mut student.notes);
        Self { student, files }
    }
}

/// The submissions of a class, in the order of the students' names. Each is read when it is asked
/// for, so only one need be in memory.
pub struct Class {
    students: vec::IntoIter<(Student, Vec<Entry>)>,
    wanted: Wanted,
    notes: Vec<String>,
}

impl Class {
    /// Lists the folder or zip at `path`.
    pub fn open(path: &Path, wanted: &Wanted) -> Result<Self, IntakeError> {
        let unreadable = |cause| IntakeError::Unreadable { path: path.into(), cause };
        let is_zip = !fs::metadata(path).map_err(unreadable)?.is_dir();
        let entries = if is_zip {
            let file = fs::File::open(path).map_err(unreadable)?;
            archive::class_zip(file)
                .map_err(|cause| IntakeError::NotAZip { path: path.into(), cause })?
        } else {
            entry::walk(path).map_err(unreadable)?
        };
        let roster::Roster { students, strays, mut notes } = roster::sort_out(entries, wanted);
        if students.is_empty() {
            return Err(IntakeError::Nobody { path: path.into(), found: found(&strays) });
        }
        if students.len() > MAX_STUDENTS {
            return Err(IntakeError::TooMany { path: path.into(), count: students.len() });
        }
        let note = |path: &String| {
            let cause = if entry::escapes(path) { "its path leaves the folder, and " } else { "" };
            format!("{} was not graded: {cause}it belongs to no student", entry::shown(path))
        };
        notes.extend(strays.iter().map(note));
        Ok(Self { students: students.into_iter(), wanted: wanted.clone(), notes })
    }

    /// What was found that belongs to nobody, and any doubt about the layout.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

impl Iterator for Class {
    type Item = Submission;

    fn next(&mut self) -> Option<Submission> {
        let (student, entries) = self.students.next()?;
        Some(Submission::of(student, entries, &self.wanted))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.students.size_hint()
    }
}

impl ExactSizeIterator for Class {}

/// What there was, in place of what was looked for.
fn found<T: AsRef<str>>(paths: impl IntoIterator<Item = T>) -> String {
    let list = listed(paths.into_iter().map(|path| entry::shown(path.as_ref())), 6);
    if list.is_empty() { "no files".into() } else { list }
}

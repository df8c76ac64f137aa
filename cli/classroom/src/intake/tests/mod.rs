mod files;
mod layouts;
mod refusals;

use std::fs;

use super::*;
use crate::samples::zip;

const GOOD: &[u8] = b"int main(void) { return 0; }\n";
const OTHER: &[u8] = b"int main(void) { return 1; }\n";

fn wanting(required: &[&str]) -> Wanted {
    let required = required.iter().map(|name| name.to_string()).collect();
    Wanted { required, optional: Vec::new(), others: false, max_bytes: 1 << 20 }
}

fn open_zip(bytes: &[u8], wanted: &Wanted) -> Result<Class, IntakeError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Class::open(file.path(), wanted)
}

fn folder_of(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, bytes) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

/// The class in a zip of `files`, which must be the same once the zip is unpacked.
fn class_of(files: &[(&str, &[u8])], wanted: &Wanted) -> Vec<Submission> {
    let zipped: Vec<_> = open_zip(&zip(files), wanted).unwrap().collect();
    let folder = folder_of(files);
    let unpacked: Vec<_> = Class::open(folder.path(), wanted).unwrap().collect();
    assert_eq!(format!("{zipped:#?}"), format!("{unpacked:#?}"));
    zipped
}

/// What becomes of one student's files, in a class with another who must not be affected.
fn handed_in(files: &[(&str, &[u8])], wanted: &Wanted) -> Submission {
    let theirs =
        files.iter().map(|(path, bytes)| (format!("A_1_assignsubmission_file/{path}"), *bytes));
    let others =
        wanted.required.iter().map(|name| (format!("B_2_assignsubmission_file/{name}"), GOOD));
    let files: Vec<_> = theirs.chain(others).collect();
    let class: Vec<_> = open_zip(&zip(&files), wanted).unwrap().collect();
    let [student, bystander] = class.try_into().unwrap();
    let untouched: Files = wanted.required.iter().map(|name| (name.clone(), GOOD.into())).collect();
    assert_eq!((bystander.files, bystander.student.notes), (Ok(untouched), vec![]));
    student
}

fn sum_of(submission: &Submission) -> &[u8] {
    &submission.files.as_ref().unwrap()["sum.c"]
}

fn tar_gz(files: &[(&str, tar::EntryType, &[u8])]) -> Vec<u8> {
    let packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut builder = tar::Builder::new(packer);
    for (path, kind, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(*kind);
        header.set_size(bytes.len() as u64);
        builder.append_data(&mut header, path, *bytes).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

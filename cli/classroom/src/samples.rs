//! Results and archives for the tests.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use rawzip::path::EntryPath;
use rawzip::{CompressionMethod, ZipArchiveWriter};

use crate::{Attempt, Finding, Marked, Platform, Results, Status, Student, Test};

/// A lab of one test, worth 10, with these students and scores.
pub fn scored(students: &[(&str, Platform, f64)]) -> Results {
    let marked = |(name, platform, points): &(&str, Platform, f64)| {
        let finding = if *points == 10.0 { Finding::Passed } else { Finding::Partial };
        Marked {
            student: Student::new(name, platform.clone()),
            status: Status::Graded,
            build_log: String::new(),
            attempts: vec![Attempt { finding, points: *points, ..Attempt::default() }],
        }
    };
    Results {
        lab: "Lab 1".into(),
        tests: vec![Test { name: "sum".into(), points: 10.0, ..Test::default() }],
        students: students.iter().map(marked).collect(),
        ..Results::default()
    }
}

pub fn moodle(participant: u64) -> Platform {
    Platform::Moodle { participant }
}

pub fn canvas(user: &str) -> Platform {
    Platform::Canvas { user: user.into(), file: Some(900) }
}

/// A zip whose names are written as they are, without the UTF-8 flag. Content that starts with
/// `-> ` makes a link.
pub fn zip(files: &[(impl AsRef<[u8]>, &[u8])]) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (name, bytes) in files {
        let mode = if bytes.starts_with(b"-> ") { 0o120777 } else { 0o100644 };
        let file = archive.new_file(EntryPath::verbatim(name.as_ref())).unix_permissions(mode);
        let (mut entry, config) =
            file.compression_method(CompressionMethod::DEFLATE).start().unwrap();
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
        writer.write_all(bytes).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

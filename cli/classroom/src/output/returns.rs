//! The zips in which Moodle and Canvas take back a file of feedback for every student.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::DeflateEncoder;
use rawzip::time::UtcDateTime;
use rawzip::{CompressionMethod, ZipArchiveWriter};

use crate::{Platform, Results, Student};

pub const NAMES: [&str; 2] = ["moodle-feedback.zip", "canvas-feedback.zip"];

/// A zip for each platform that some student came from. `pages` are in the students' order.
pub fn zips(results: &Results, pages: &[String]) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut zips = Vec::new();
    for name in NAMES {
        let marked =
            results.students.iter().zip(pages).filter(|(marked, _)| marked.score().is_some());
        let placed = marked.filter_map(|(marked, page)| Some((place(&marked.student)?, page)));
        let files: Vec<_> = placed.filter(|((zip, _), _)| *zip == name).collect();
        if !files.is_empty() {
            let files = files.iter().map(|((_, path), page)| (&**path, page.as_bytes()));
            zips.push((name.into(), zip(files).map_err(io::Error::other)?));
        }
    }
    Ok(zips)
}

/// The zip for a student's page, and its path there. Both platforms go by the numbers between the
/// underscores, so the name must add none.
fn place(student: &Student) -> Option<(&'static str, String)> {
    let letters: String = student.name.chars().filter(char::is_ascii_alphabetic).take(40).collect();
    let name = if letters.is_empty() { "student".into() } else { letters.to_lowercase() };
    match &student.platform {
        Platform::Folder => None,
        Platform::Moodle { participant } => {
            Some((NAMES[0], format!("{name}_{participant}_assignsubmission_file_/feedback.html")))
        }
        Platform::Canvas { user, file } => {
            let name = if student.bare_name() == "anon" { "anon" } else { &name };
            Some((NAMES[1], format!("{name}_{user}_{}_feedback.html", (*file)?)))
        }
    }
}

fn zip<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) -> Result<Vec<u8>, rawzip::Error> {
    // A valid date that never changes: 2000-01-01.
    let date = UtcDateTime::from_unix(946_684_800);
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (path, bytes) in files {
        let file = archive.new_file(path).unix_permissions(0o100644).last_modified(date);
        let (mut entry, config) = file.compression_method(CompressionMethod::DEFLATE).start()?;
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
        writer.write_all(bytes)?;
        let (encoder, descriptor) = writer.finish()?;
        encoder.finish()?;
        entry.finish(descriptor)?;
    }
    archive.finish()
}

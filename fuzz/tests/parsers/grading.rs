//! What a teacher writes and downloads, and what students' programs print.

use std::fs;
use std::io::Write;
use std::path::{Component, Path};
use std::process::Command;

use rawzip::ZipArchiveWriter;
use rawzip::path::EntryPath;
use tempfile::{NamedTempFile, TempDir};
use wasq_classroom::{
    Attempt, Class, Marked, Platform, Results, Sheet, Status, Student, Test, Wanted, diff_text,
    excerpt,
};
use wasq_fuzz::{Fuzzer, accepted, assert_plain};
use wasq_lab::{Comparison, Lab, Ruling, Tolerance, clean_source};

use crate::{example, examples};

const DOWNLOADS: [&str; 3] = [
    "Sample One_11_assignsubmission_file/sum.c\nSample Two_12_assignsubmission_file_sum.c",
    "sampleone_11_31_sum-1.c\nsampletwo_LATE_12_32_sum.c\nsampletwo_LATE_12_33_notes.h",
    "lab/student-01/src/Sum (1).c\nlab/student-02/sum.c\nlab/student-02/a.h\n__MACOSX/._sum.c",
];

#[test]
fn lab_files() {
    for name in ["best-run", "mpi-matrix", "openmp-pi"] {
        let scratch = TempDir::new().unwrap();
        let (original, copy) = (examples().join("labs").join(name), scratch.path().join(name));
        assert!(Command::new("cp").arg("-r").args([&original, &copy]).status().unwrap().success());
        let fuzzer = Fuzzer::new([example(&format!("labs/{name}/lab.toml"))]);
        fuzzer.words_in("cli/lab/src/read").rounds(400).file(|text| {
            fs::write(copy.join("lab.toml"), text).unwrap();
            accepted(Lab::read(&copy.join("lab.toml")))
        });
    }
}

#[test]
fn a_looser_comparison_passes_what_a_stricter_one_does() {
    let expected = b"pi = 3.14159, error -2.5e-7\nrank 1: 10 20\nrank 0: 30\n";
    let exact = Comparison::default();
    let words = Comparison { ignores_white_space: true, ..exact };
    let tolerance = Some(Tolerance { absolute: 0.01, relative: 0.001 });
    let near = Comparison { tolerance, ..words };
    let lines = Comparison { any_order: true, ..exact };
    let loosest = Comparison { any_order: true, ..near };
    Fuzzer::new([expected]).file(|actual| {
        let passes = |how: Comparison| {
            let difference = how.difference(expected, actual);
            difference.iter().for_each(|text| assert_plain(text));
            difference.is_none()
        };
        assert_eq!(passes(exact), actual == expected);
        assert!(passes(words) <= passes(near) && passes(lines) <= passes(loosest));
        let mut reversed: Vec<_> = actual.split(|&byte| byte == b'\n').collect();
        reversed.reverse();
        assert_eq!(loosest.difference(actual, &reversed.join(&b'\n')), None);
        diff_text(&excerpt(expected), &excerpt(actual));
        Some(())
    });
}

#[test]
fn rulings_of_a_checker() {
    Fuzzer::new(["0.5\n", "1"]).file(|stdout| {
        let Ruling { credit, .. } = accepted(Ruling::read(0, stdout, "close"))?;
        assert!(credit.is_none_or(|credit| (0.0..=1.0).contains(&credit)), "{credit:?}");
        Some(())
    });
}

#[test]
fn source_in_any_encoding_becomes_utf8() {
    let samples: [&[u8]; 3] =
        [b"\xef\xbb\xbfa\r\nb\r\n", b"\xff\xfea\0\r\0\n\0\xe9\0", b"caf\xe9\rb\r"];
    Fuzzer::new(samples)
        .binary(|bytes| Some(str::from_utf8(&clean_source("a.c", bytes)).unwrap().len()));
}

/// A zip file with a small source under the name on each line.
fn zip(names: &[u8]) -> Option<Vec<u8>> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for name in names.split(|&byte| byte == b'\n') {
        let (mut entry, config) = archive.new_file(EntryPath::verbatim(name)).start().ok()?;
        let mut writer = config.wrap(&mut entry);
        writer.write_all(b"int main() {}\n").unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().ok()
}

fn read_class(zip: &[u8]) -> Option<()> {
    let mut file = NamedTempFile::with_suffix(".zip").unwrap();
    file.write_all(zip).unwrap();
    let (required, optional) = (vec!["sum.c".into()], vec!["a.h".into()]);
    let wanted = Wanted { required, optional, others: true, max_bytes: 1 << 20 };
    let class = accepted(Class::open(file.path(), &wanted))?;
    class.notes().iter().for_each(|note| assert_plain(note));
    let is_inside = |path: &str| {
        !path.is_empty()
            && Path::new(path).components().all(|it| matches!(it, Component::Normal(_)))
    };
    let mut keys = std::collections::HashSet::new();
    for submission in class {
        let Student { key, name, notes, .. } = submission.student;
        assert!(is_inside(&key) && !key.contains('/'), "{key:?} is no file name");
        assert!(keys.insert(key), "two students have one key");
        notes.iter().chain([&name]).for_each(|text| assert_plain(text));
        let Some(files) = accepted(submission.files) else { continue };
        assert!(
            files.contains_key("sum.c") && files.keys().all(|path| is_inside(path)),
            "{files:?}"
        );
    }
    Some(())
}

#[test]
fn names_in_a_download() {
    let fuzzer = Fuzzer::new(DOWNLOADS).words_in("cli/classroom/src/intake").words(".. sum.c");
    fuzzer.rounds(1000).file(|names| read_class(&zip(names)?));
}

#[test]
fn damaged_downloads() {
    Fuzzer::new(DOWNLOADS.map(|names| zip(names.as_bytes()).unwrap()))
        .rounds(1000)
        .binary(read_class);
}

#[test]
fn filling_a_sheet_twice_gives_the_same_sheet() {
    let samples = [
        "\u{feff}Identifier,\"Full name\",Status,Grade,\"Maximum grade\",\"Grade can be changed\"\n\
         \"Participant 11\",\"Sample One\",\"a \"\"b\"\"\nc\",,10.00,Yes\n",
        "ID;Vollständiger Name;Status;Bewertung;Bestwertung;Bewertung kann geändert werden;Geändert\r\n\
         Teilnehmer/in11;Sample One;-;3,50;100,00;Ja;-",
        "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (7),Lab 1 (8),Current Score\n\
         Points Possible,,,,,5.00,20.00,(read only)\n\"Two, Sample\",12,s2,two,A,5.00,,100.00\n",
        "Name\tLab 1\nSample One\t\nSample Two\t4\n",
    ];
    let marked = |(name, platform)| Marked {
        student: Student::new(name, platform),
        status: Status::Graded,
        build_log: String::new(),
        attempts: vec![Attempt { points: 7.5, ..Attempt::default() }],
    };
    let students = [
        ("Sample One", Platform::Moodle { participant: 11 }),
        ("twosample", Platform::Canvas { user: "12".into(), file: None }),
    ];
    let results = Results {
        lab: "Lab 1".into(),
        tests: vec![Test { points: 10.0, ..Test::default() }],
        students: students.map(marked).into(),
        ..Results::default()
    };
    let file = NamedTempFile::new().unwrap();
    let fill = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        Some(accepted(Sheet::read(file.path(), None, &results.lab))?.fill(&results))
    };
    Fuzzer::new(samples).file(|bytes| {
        let once = fill(bytes)?;
        once.notes.iter().chain([&once.column]).for_each(|text| assert_plain(text));
        // A mark in a row that is far wider than the header can tip the sheet into a refusal.
        let twice = fill(&once.bytes)?;
        assert_eq!(twice.bytes.escape_ascii().to_string(), once.bytes.escape_ascii().to_string());
        Some(())
    });
}

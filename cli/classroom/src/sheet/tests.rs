use super::*;
use crate::samples::{canvas, moodle, scored};
use crate::{Platform, Status};

/// Each `{}` is the cell of a mark.
const WORKSHEET: &str = "\u{feff}Identifier,\"Full name\",\"Email address\",Status,Grade,\
\"Maximum grade\",\"Grade can be changed\",\"Last modified (submission)\",\"Last modified (grade)\",\
\"Feedback comments\"
\"Participant 11\",\"Same Name\",a@example.org,\"Submitted for grading\",{},10.00,Yes,\"Monday, 1 June 2026, 9:00 AM\",-,\"a \"\"b\"\"
c\"
\"Participant 12\",\"Same Name\",b@example.org,\"Submitted for grading\",{},10.00,Yes,-,-,
\"Participant 13\",\"Café Crème\",c@example.org,\"No submission\",{},10.00,Yes,-,-,
";

const GERMAN: &str = "ID;Vollständiger Name;Matrikelnummer;Status;Bewertung;Bestwertung;\
Bewertung kann geändert werden;Zuletzt geändert (Abgabe);Zuletzt geändert (Bewertung)\r
Teilnehmer/in11;Erste Probe;1001;Zur Bewertung abgegeben;{};100,00;Ja;Montag, 1. Juni 2026, 09:00;-\r
Teilnehmer/in12;Zweite Probe;1002;Zur Bewertung abgegeben;{};100,00;Ja;-;-";

const CANVAS: &str = "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (7),Lab 1 (8),Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,5.00,20.00,(read only)
\"One, Sample\",12,s1,one,A,5.00,{},100.00
\"Two, Sample\",13,s2,two,A,,{},
\"Three, Sample\",14,s3,three,A,,{},
";

const GRADEBOOK: &str = "Prénom,Nom,\"Numéro d’identification\",Institution,Département,\
\"Adresse de courriel\",\"Devoir : Lab 1 (Brut)\",\"Devoir : Lab 2 (Brut)\",\"Total du cours (Brut)\",\
\"Dernier téléchargement depuis ce cours\"
Café,\"D'Été\",101,,,one@example.org,{},-,-,1780000000
Same,Name,102,,,two@example.org,{},-,-,1780000000
Same,Name,103,,,three@example.org,{},-,-,1780000000
";

fn with(template: &str, cells: &[&str]) -> String {
    cells.iter().fold(template.to_owned(), |text, cell| text.replacen("{}", cell, 1))
}

/// Checks that nothing but the cells changes, and returns the notes.
fn fills(template: &str, before: &[&str], results: &Results, after: &[&str]) -> Vec<String> {
    let filled = Sheet::parse(with(template, before).into(), None, "Lab 1").unwrap().fill(results);
    assert_eq!(String::from_utf8(filled.bytes).unwrap(), with(template, after));
    filled.notes
}

fn error(text: &str, column: Option<&str>, lab: &str) -> String {
    Sheet::parse(with(text, &[""; 3]).into(), column, lab).err().unwrap().to_string()
}

#[test]
fn a_worksheet_is_matched_by_participant() {
    let class =
        [("Same Name", moodle(12), 7.5), ("Same Name", moodle(11), 10.0), ("Gone", moodle(9), 1.0)];
    let notes =
        fills(WORKSHEET, &["", "\"3.00\"", ""], &scored(&class), &["10.00", "\"7.50\"", ""]);
    let expected = [
        "Gone is not in the sheet, and has 1 of 10: enter it by hand",
        "marks in the sheet are replaced: Same Name had 3.00",
        "no submission, so left as it was: Café Crème",
    ];
    assert_eq!(notes, expected);
}

#[test]
fn a_translated_worksheet_keeps_its_separator_and_decimal_comma() {
    let results = scored(&[("Erste Probe", moodle(11), 7.25), ("Zweite Probe", moodle(12), 0.0)]);
    let notes = fills(GERMAN, &["", ""], &results, &["72,50", "0,00"]);
    assert_eq!(notes, ["marks are scaled from the lab's 10 points to the sheet's 100"]);
    // Equal marks make the grade's column look like the maximum's.
    fills(GERMAN, &["100,00", "100,00"], &results, &["72,50", "0,00"]);
    let commas = GERMAN.replace(", ", " ").replace(';', ",").replace("100,00", "\"100,00\"");
    fills(&commas, &["", ""], &results, &["\"72,50\"", "\"0,00\""]);
}

#[test]
fn every_member_of_a_group_gets_its_mark() {
    let sheet = "Identifier,Full name,Email address,Status,Group,Grade,Maximum Grade,Last modified\n\
                 Participant 1,One,a@example.org,Submitted,Team_A,{},10.00,-\n\
                 Participant 2,Two,b@example.org,Submitted,Team B,{},10.00,-\n\
                 Participant 3,Three,c@example.org,Submitted,Team_A,{},10.00,-\n";
    // The group's number is also that of a participant from the other group.
    fills(sheet, &[""; 3], &scored(&[("Team A", moodle(2), 8.0)]), &["8.00", "", "8.00"]);
}

#[test]
fn a_canvas_gradebook_is_matched_by_id_and_keeps_the_excused() {
    let results = scored(&[
        ("onesample", canvas("12"), 5.0),
        ("twosample", canvas("13"), 9.0),
        ("threesample", canvas("14"), 0.0),
    ]);
    let notes = fills(CANVAS, &["", "EX", ""], &results, &["10.00", "EX", "0.00"]);
    assert_eq!(notes[1..], ["Two, Sample on line 5 is left as it was: the sheet says EX"]);
}

#[test]
fn folders_are_matched_by_name_login_or_number() {
    let folders =
        |names: [&'static str; 3]| scored(&names.map(|name| (name, Platform::Folder, 5.0)));
    fills(CANVAS, &[""; 3], &folders(["sample_one", "s2", "THREE"]), &["10.00"; 3]);
    fills(
        GRADEBOOK,
        &["-"; 3],
        &folders(["de\u{301}te\u{301}-cafe\u{301}", "two", "103"]),
        &["5.00"; 3],
    );
}

#[test]
fn nobody_gets_a_mark_that_could_be_anothers() {
    let results = scored(&[("Café DÉté", moodle(1), 4.0), ("Same Name", moodle(2), 6.0)]);
    let notes = fills(GRADEBOOK, &["-"; 3], &results, &["4.00", "-", "-"]);
    assert_eq!(notes[0], "the sheet states no maximum, so marks are out of the lab's 10");
    assert_eq!(
        notes[1..],
        ["Same Name could be any of lines 3, 4 of the sheet, and has 6 of 10: enter it by hand"]
    );

    let results = scored(&[("one", Platform::Folder, 4.0), ("101", Platform::Folder, 6.0)]);
    let notes = fills(GRADEBOOK, &["-"; 3], &results, &["-"; 3]);
    assert_eq!(notes[1], "Café D'Été on line 2 is left as it was: it could be any of one, 101");
}

#[test]
fn a_fault_of_the_grader_leaves_the_cell_alone() {
    let mut results = scored(&[("Same Name", moodle(11), 0.0)]);
    results.students[0].status = Status::Error("the checker crashed".into());
    let notes = fills(WORKSHEET, &[""; 3], &results, &[""; 3]);
    assert_eq!(notes[0], "Same Name on line 2 is left as it was: grading went wrong");
}

#[test]
fn a_sheet_that_was_saved_again_still_works() {
    let results = scored(&[("x", moodle(11), 5.0), ("y", moodle(12), 5.0)]);
    let titled = format!("Marks of lab 1;;\r\n\r\n{GERMAN}\r\n;;;;\r\n\r\n");
    for sheet in [titled, GERMAN.replace(';', "\t"), GERMAN.replace("\r\n", "\r")] {
        fills(&sheet, &["", ""], &results, &["50,00", "50,00"]);
    }
    let fill = |bytes| Sheet::parse(bytes, None, "").unwrap().fill(&results).bytes;
    let (before, after) = (with(GERMAN, &["", ""]), with(GERMAN, &["50,00", "50,00"]));
    let latin = |text: &str| encoding_rs::WINDOWS_1252.encode(text).0.into_owned();
    assert_eq!(fill(latin(&before)), latin(&after));
    let wide = format!("\u{feff}{before}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(fill(wide), format!("\u{feff}{after}").as_bytes());
}

#[test]
fn a_short_row_is_lengthened() {
    let sheet = Sheet::parse(b"login,team,mark\none\ntwo,b,".into(), Some("Mark"), "").unwrap();
    let filled =
        sheet.fill(&scored(&[("one", Platform::Folder, 1.005), ("two", Platform::Folder, 2.0)]));
    assert_eq!((&*filled.bytes, filled.count), (&b"login,team,mark\none,,1.01\ntwo,b,2.00"[..], 2));
}

#[test]
fn the_column_is_never_guessed() {
    let choices = "name one of “Quiz (7)”, “Lab 1 (8)”";
    assert!(error(CANVAS, None, "Lab").ends_with(choices));
    assert!(error(CANVAS, Some("Lab 10"), "Lab 1").ends_with(choices));
    for asked in ["lab 1", "Lab 1 (8)", "8"] {
        let sheet = Sheet::parse(with(CANVAS, &[""; 3]).into(), Some(asked), "Quiz").unwrap();
        assert_eq!(sheet.layout.header, "Lab 1 (8)");
    }
    let only = with(&CANVAS.replace("Quiz (7)", "Notes"), &[""; 3]);
    assert_eq!(Sheet::parse(only.into(), None, "Sum").unwrap().layout.header, "Lab 1 (8)");
}

#[test]
fn an_unusable_sheet_says_why() {
    assert!(error("", None, "").contains("no row of headers"));
    assert!(error("PK\x03\x04", None, "").contains("export it as CSV"));
    assert!(error("name,mark\n", Some("mark"), "").contains("lists no students"));
    assert!(error("name,mark\na,\n\"b,\nc,\n", Some("mark"), "").starts_with("line 3 "));
    let scale = WORKSHEET.replace("Maximum grade", "Scale").replace("10.00", "\"Fail\nPass\"");
    assert!(error(&scale, None, "").contains("graded on a scale"));
}

#[test]
fn the_maximum_is_found_after_an_edit_by_hand() {
    let spaced = CANVAS.replace("Points Possible", "Points\u{a0}Possible");
    fills(&spaced, &[""; 3], &scored(&[("x", canvas("12"), 5.0)]), &["10.00", "", ""]);
    let blanked = WORKSHEET.replacen("10.00", "", 1).replace("10.00", "20.00");
    fills(&blanked, &[""; 3], &scored(&[("x", moodle(11), 5.0)]), &["10.00", "", ""]);
}

#[test]
fn an_id_under_another_name_is_reported() {
    let results = scored(&[("Other", moodle(13), 5.0), ("Participant", moodle(11), 5.0)]);
    let notes = fills(WORKSHEET, &[""; 3], &results, &["5.00", "", "5.00"]);
    assert_eq!(notes[0], "Other is taken to be Café Crème, who has the same id: check that");
    assert!(notes[1].starts_with("no submission"));
}

#[test]
fn a_surname_or_an_earlier_mark_stands_for_nobody() {
    let sheet = "First,Last,Lab 0,Lab 1\nSample,One,4,{}\n";
    let results = scored(&[("one", Platform::Folder, 5.0), ("4", Platform::Folder, 5.0)]);
    assert!(fills(sheet, &[""], &results, &[""])[1].starts_with("one is not in the sheet"));
    fills(sheet, &[""], &scored(&[("4", Platform::Folder, 5.0)]), &[""]);
}

#[test]
fn canvas_full_marks_are_read_in_any_language_or_refused() {
    let class = scored(&[("onesample", canvas("12"), 5.0)]);
    let french = CANVAS.replace("Points Possible", "Points possibles");
    fills(&french, &[""; 3], &class, &["10.00", "", ""]);
    assert!(error(&CANVAS.replace("20.00", "2.0E+01"), None, "Lab 1").contains("“2.0E+01”"));
}

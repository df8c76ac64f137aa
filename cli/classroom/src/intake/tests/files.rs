//! Finding the lab's files in what was handed in.

use super::*;

fn paths(submission: Submission) -> Vec<String> {
    submission.files.unwrap().into_keys().collect()
}

#[test]
fn a_file_is_found_under_the_names_that_students_give_it() {
    let forms = ["SUM.C", "lab 1/Sum.c", "a/b/c/sum.c", "sum (2).c", "sum-1-1.c", "sum.c.txt"];
    for path in forms {
        let files = [(path, GOOD), ("__MACOSX/sum.c", OTHER), (".history/sum.c", OTHER)];
        let submission = handed_in(&files, &wanting(&["sum.c"]));
        assert_eq!(sum_of(&submission), GOOD, "{path}");
        assert_eq!(submission.student.notes, [format!("{path} was taken for sum.c")]);
    }
    let composed = handed_in(&[("E\u{301}TE\u{301}.c", GOOD)], &wanting(&["été.c"]));
    assert_eq!(paths(composed), ["été.c"]);
}

#[test]
fn source_keeps_its_bytes() {
    let source = b"/* caf\xe9 */\r\nint main(void) { return 0; }\r\n";
    assert_eq!(sum_of(&handed_in(&[("sum.c", source)], &wanting(&["sum.c"]))), source);
}

#[test]
fn archives_within_archives_are_opened() {
    let tar = tar_gz(&[("./lab/sum.c", tar::EntryType::Regular, GOOD)]);
    let inner = zip(&[("lab.tar.gz", &*tar), ("__MACOSX/._lab.tar.gz", OTHER)]);
    let submission = handed_in(&[("Work.ZIP", &inner)], &wanting(&["sum.c"]));
    assert_eq!(sum_of(&submission), GOOD);
    assert_eq!(submission.student.notes, ["Work.ZIP/lab.tar.gz/lab/sum.c was taken for sum.c"]);
}

#[test]
fn an_archive_beside_the_answer_stays_shut() {
    let submission = handed_in(&[("data.zip", b"broken"), ("sum.c", GOOD)], &wanting(&["sum.c"]));
    assert_eq!(sum_of(&submission), GOOD);
    assert_eq!(
        submission.student.notes,
        ["not opened, as the lab's files were there already: data.zip"]
    );
}

#[test]
fn the_nearest_and_best_spelled_copy_wins() {
    for other in ["old/sum.c", "Sum.c", "sum (1).c"] {
        let submission = handed_in(&[(other, OTHER), ("sum.c", GOOD)], &wanting(&["sum.c"]));
        assert_eq!(sum_of(&submission), GOOD);
        assert_eq!(
            submission.student.notes,
            [format!("sum.c was taken for sum.c, and not {other}")]
        );
    }
    let same = handed_in(&[("a/sum.c", GOOD), ("b/sum.c", GOOD)], &wanting(&["sum.c"]));
    assert_eq!(sum_of(&same), GOOD);
}

#[test]
fn one_wanted_file_never_stands_in_for_another() {
    for (there, missing) in [("part-1.c", "part.c"), ("a/mod.rs", "b/mod.rs")] {
        let refusal = handed_in(&[(there, GOOD)], &wanting(&[there, missing])).files.unwrap_err();
        assert_eq!(refusal.to_string(), format!("{missing} is missing: found {there}"));
    }
}

#[test]
fn other_files_keep_their_place_beside_the_wanted_one() {
    let wanted =
        Wanted { others: true, optional: vec!["Notes.md".into()], ..wanting(&["src/main.rs"]) };
    let project = zip(&[
        ("p/Cargo.toml", GOOD),
        ("p/notes.MD", GOOD),
        ("p/.git/config", GOOD),
        ("p/Src/main.rs", GOOD),
        ("p/tests/a.rs", GOOD),
        ("q/unrelated", GOOD),
    ]);
    let submission = handed_in(&[("p.zip", &project), ("extra.txt", GOOD)], &wanted);
    assert_eq!(
        paths(submission),
        ["Cargo.toml", "Notes.md", "extra.txt", "src/main.rs", "tests/a.rs"]
    );
}

#[test]
fn a_header_that_canvas_renamed_gets_its_name_back() {
    let files: [(_, &[u8]); 3] = [
        ("a_1_7_sum-1.c", b"#include \"list.h\"\n#include \"table-2.h\"\n"),
        ("a_1_8_list-1.h", GOOD),
        ("a_1_9_table-2.h", GOOD),
    ];
    let mut class = class_of(&files, &Wanted { others: true, ..wanting(&["sum.c"]) });
    assert_eq!(paths(class.remove(0)), ["list.h", "sum.c", "table-2.h"]);
}

#[test]
fn one_submission_is_read_from_a_file_a_folder_or_a_zip() {
    let folder = folder_of(&[("work/Sum.c", GOOD), ("work.zip", &zip(&[("work/sum.c", GOOD)]))]);
    for path in ["work/Sum.c", "work", "work.zip"] {
        assert_eq!(
            sum_of(&Submission::read(&folder.path().join(path), &wanting(&["sum.c"]))),
            GOOD
        );
    }
    let absent = Submission::read(&folder.path().join("absent"), &wanting(&["sum.c"]));
    assert!(matches!(absent.files, Err(Refusal::Unreadable { .. })));
}

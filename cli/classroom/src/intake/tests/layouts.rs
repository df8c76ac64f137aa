//! Whose each file is.

use super::*;
use crate::samples::moodle;

fn names(class: impl IntoIterator<Item = Submission>) -> Vec<String> {
    class.into_iter().map(|submission| submission.student.name).collect()
}

#[test]
fn moodle_names_are_read_in_every_form() {
    let class = class_of(
        &[
            ("New Style_11_assignsubmission_file/sum.c", GOOD),
            ("Old Style_12_assignsubmission_file_/sum.c", GOOD),
            ("Old Style_12_assignsubmission_onlinetext_/onlinetext.html", b"<p>hello"),
            ("No Folders_13_assignsubmission_file_sum.c", GOOD),
            ("Default group_assignsubmission_file/sum.c", GOOD),
        ],
        &wanting(&["sum.c"]),
    );
    let found: Vec<_> =
        class.iter().map(|one| (&*one.student.name, one.student.platform.clone())).collect();
    let expected = [
        ("Default group", Platform::Folder),
        ("New Style", moodle(11)),
        ("No Folders", moodle(13)),
        ("Old Style", moodle(12)),
    ];
    assert_eq!(found, expected);
    assert!(class.iter().all(|one| sum_of(one) == GOOD && one.student.notes.is_empty()));
}

#[test]
fn canvas_names_give_the_user_lateness_and_newest_upload() {
    let class = class_of(
        &[
            ("LATE_anon_aB3xZ_70_sum.c", GOOD),
            ("again_12_34_sum.c", OTHER),
            ("again_12_56_sum-1.c", GOOD),
            ("behind_LATE_13_35_sum-0b9e7c52-1f0a-4c3e-9d55-7a1e2b3c4d5e.c", GOOD),
            ("snake_case_14_36_lab_1_2_final.zip", &zip(&[("sum.c", GOOD)])),
            ("typed_15_text.html", b"<p>hello"),
        ],
        &wanting(&["sum.c"]),
    );
    let found: Vec<_> = class.iter().map(|one| (&*one.student.key, one.student.late)).collect();
    let expected = [
        ("again_12", false),
        ("anon_aB3xZ", true),
        ("behind_13", true),
        ("snake_case_14", false),
        ("typed_15", false),
    ];
    assert_eq!(found, expected);
    assert!(class[..4].iter().all(|one| sum_of(one) == GOOD));
    assert_eq!(class[0].student.notes, ["sum-1.c was taken for sum.c, and not sum.c"]);
    assert_eq!(
        class[4].files.as_ref().unwrap_err().to_string(),
        "sum.c is missing: found text.html"
    );
}

#[test]
fn two_students_with_one_name_stay_two_and_keep_their_keys() {
    let files = [
        ("Same Name_1_assignsubmission_file/sum.c", GOOD),
        ("Same Name_2_assignsubmission_file/sum.c", OTHER),
    ];
    let both = class_of(&files, &wanting(&["sum.c"]));
    let alone = class_of(&files[1..], &wanting(&["sum.c"]));
    assert_eq!((sum_of(&both[0]), sum_of(&both[1])), (GOOD, OTHER));
    assert_eq!(both[1].student.key, alone[0].student.key);
    assert_eq!(names(both), ["Same Name (1)", "Same Name (2)"]);
    assert_eq!(names(alone), ["Same Name"]);
}

#[test]
fn folders_that_look_alike_get_distinct_safe_keys() {
    let long = "x".repeat(240);
    let folders = ["café", "cafe\u{301}", "a:b", "a?b", "a_b", ".a", "-rf", "a\nb", &long];
    let paths: Vec<_> = folders.iter().map(|name| format!("{name}/sum.c")).collect();
    let files: Vec<_> = paths.iter().map(|path| (&**path, GOOD)).collect();
    let class: Vec<_> =
        Class::open(folder_of(&files).path(), &wanting(&["sum.c"])).unwrap().collect();
    let keys: std::collections::BTreeSet<_> = class.iter().map(|one| &one.student.key).collect();
    let names: std::collections::BTreeSet<_> = class.iter().map(|one| &one.student.name).collect();
    assert_eq!((keys.len(), names.len()), (folders.len(), folders.len()));
    for key in keys {
        assert!(key.len() < 200 && !key.starts_with(['.', '-']) && !key.contains([':', '?', '\n']));
    }
}

#[test]
fn names_in_a_zip_are_read_without_the_utf_8_flag() {
    let files: [(&[u8], _); 3] = [
        (b"Caf\x82 Cr\x8ame_1_assignsubmission_file/sum.c", GOOD),
        ("E\u{301}te\u{301}_2_assignsubmission_file\\sum.c".as_bytes(), GOOD),
        ("学生_3_assignsubmission_file/sum.c".as_bytes(), GOOD),
    ];
    let class = open_zip(&zip(&files), &wanting(&["sum.c"])).unwrap();
    assert_eq!(names(class), ["Café Crème", "Été", "学生"]);
}

#[test]
fn a_folder_around_the_class_is_looked_through() {
    let wanted = wanting(&["sum.c"]);
    let export = [
        ("__MACOSX/lab/._A_1_assignsubmission_file", GOOD),
        ("lab/.DS_Store", GOOD),
        ("lab/A_1_assignsubmission_file/sum.c", GOOD),
    ];
    assert_eq!(names(class_of(&export, &wanted)), ["A"]);
    let zipped = zip(&[("x/all/a/sum.c", GOOD), ("x/all/b/lab/sum.c", GOOD), ("x/all/c/", b"")]);
    assert_eq!(names(open_zip(&zipped, &wanted).unwrap()), ["a", "b", "c"]);
}

#[test]
fn a_lone_student_is_not_taken_for_a_folder_around_the_class() {
    let wanted = wanting(&["sum.c"]);
    assert_eq!(names(class_of(&[("a/lab/sum.c", GOOD), ("a/doc/x.txt", GOOD)], &wanted)), ["a"]);
    assert_eq!(
        names(class_of(&[("a/sum.c", GOOD), ("a/x/sum.c", GOOD), ("a/y/sum.c", GOOD)], &wanted)),
        ["a"]
    );
}

#[test]
fn a_doubtful_layout_is_reported() {
    let open = |files: &[(&str, &[u8])]| {
        Class::open(folder_of(files).path(), &wanting(&["sum.c"])).unwrap()
    };
    let wrapped = open(&[("class/a/sum.c", GOOD), ("class/b/lab/sum.c", GOOD)]);
    assert_eq!(wrapped.notes(), ["the students were found in class/"]);
    assert_eq!(names(wrapped), ["a", "b"]);
    let mixed = open(&[
        ("all/A_1_assignsubmission_file/sum.c", GOOD),
        ("all/B_2_assignsubmission_file/sum.c", GOOD),
        ("c/sum.c", GOOD),
    ]);
    assert!(mixed.notes()[0].starts_with("all was graded as one student, but seems to hold"));
}

#[test]
fn a_student_cannot_pose_as_another() {
    let forged = "a/b_2_assignsubmission_file/sum.c";
    let class = class_of(&[(forged, OTHER), ("b/sum.c", GOOD)], &wanting(&["sum.c"]));
    assert_eq!((sum_of(&class[0]), sum_of(&class[1])), (OTHER, GOOD));
    assert_eq!(names(class), ["a", "b"]);
    let inner = zip(&[("B_2_assignsubmission_file/sum.c", OTHER)]);
    assert_eq!(sum_of(&handed_in(&[("x.zip", &inner)], &wanting(&["sum.c"]))), OTHER);
}

#[test]
fn what_belongs_to_nobody_is_named() {
    let inner = zip(&[("sum.c", GOOD)]);
    let files =
        [("a.zip", &*inner), ("b/sum.c", GOOD), ("c.c", GOOD), ("../d", GOOD), ("/e/f", GOOD)];
    let class = open_zip(&zip(&files), &wanting(&["sum.c"])).unwrap();
    let expected = [
        "../d was not graded: its path leaves the folder, and it belongs to no student",
        "/e/f was not graded: its path leaves the folder, and it belongs to no student",
        "c.c was not graded: it belongs to no student",
    ];
    assert_eq!(class.notes(), expected);
    assert_eq!(names(class), ["a", "b"]);
}

#[test]
fn an_unusable_download_is_an_error_with_its_cause() {
    let error = |bytes: &[u8]| open_zip(bytes, &wanting(&["sum.c"])).err().unwrap().to_string();
    let whole = zip(&[("sum.c", GOOD)]);
    assert!(error(&whole).ends_with("download, and found sum.c"));
    assert!(error(&whole[..whole.len() - 30]).contains("neither a folder nor a whole zip file"));
}

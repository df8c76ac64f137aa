use serde_json::{Value, json};
use wasq_task::Verdict;

use super::*;
use crate::samples::{canvas, moodle, scored};
use crate::{Attempt, Class, Finding, Platform, Status, Test, Wanted, excerpt};

fn text(results: &Results, path: &str) -> String {
    String::from_utf8(results.reports().unwrap().remove(path).unwrap()).unwrap()
}

/// One student, `a`, and one test in which every text is `said`.
fn saying(said: &str, finding: Finding) -> Results {
    let mut results = scored(&[("a", Platform::Folder, 0.0)]);
    results.tests[0] = Test {
        name: said.into(),
        group: Some(said.into()),
        points: 10.0,
        arguments: vec![said.into()],
        stdin: said.into(),
        expected: Some(format!("{said}!")),
        comparison: said.into(),
        ..Test::default()
    };
    let (message, stdout, stderr) = (said.into(), said.into(), said.into());
    let fuel = Some(987);
    results.students[0].attempts[0] =
        Attempt { finding, points: 0.0, message, stdout, stderr, fuel };
    results
}

#[test]
fn grades_have_a_row_for_everyone_and_no_mark_for_our_faults() {
    let mut results = scored(&["a", "b", "c", "d", "e"].map(|name| (name, moodle(7), 0.1 + 0.2)));
    results.students[0].student.late = true;
    let stopped = [Status::Refused, Status::BuildFailed, Status::Error];
    for (marked, status) in results.students[1..].iter_mut().zip(stopped) {
        (marked.status, marked.attempts) = (status("why, then".into()), Vec::new());
    }
    results.students[4].attempts[0].finding = Finding::Ended(Verdict::NodeLost);
    let expected = "student,score,max_score,status,id,late,notes,test: sum\n\
                    a,0.3,10,graded,7,late,,0.3\n\
                    b,0,10,refused,7,,\"why, then\",0\n\
                    c,0,10,build_failed,7,,\"why, then\",0\n\
                    d,,10,error,7,,\"why, then\",\n\
                    e,,10,error,7,,,\n";
    assert_eq!(text(&results, "grades.csv"), expected);
    let report: Value =
        serde_json::from_str(&text(&results, "gradescope/d_7/results.json")).unwrap();
    assert_eq!((&report["score"], &report["output"]), (&Value::Null, &json!(view::NO_MARK)));
}

#[test]
fn grades_say_how_a_program_ended_badly() {
    let results = saying("x", Finding::Ended(Verdict::OutOfDisk));
    assert!(text(&results, "grades.csv").ends_with("a,0,10,graded,,,too much output,0\n"));
}

#[test]
fn no_cell_is_a_formula() {
    for name in ["=1+1", "+1", "-1", "@SUM(1)", " =1", "\t=1", "\r=1", "a;=1", "a\n=1", "a\",=1"] {
        let mut results = scored(&[(name, Platform::Folder, 1.0)]);
        results.students[0].status = Status::Refused(name.into());
        results.tests[0].name = name.into();
        let csv = text(&results, "grades.csv");
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(csv.as_bytes());
        assert_eq!(csv.lines().count(), 2, "{csv}");
        for record in reader.records().map(Result::unwrap) {
            let mut cells = record.iter().flat_map(|cell| cell.split(';'));
            assert!(
                !cells.any(|cell| cell.trim_start().starts_with(['=', '+', '-', '@'])),
                "{csv}"
            );
        }
    }
}

#[test]
fn no_text_becomes_markup_or_breaks_xml() {
    let hostile = "\"><img src=x>]]>&x;\x1b[2J\x01\u{ffff}\u{202e}";
    for finding in [Finding::WrongAnswer, Finding::Ended(Verdict::Trapped)] {
        let mut results = saying(hostile, finding);
        (results.lab, results.notes) = (hostile.into(), vec![hostile.into()]);
        let marked = &mut results.students[0];
        (marked.student.name, marked.student.notes) = (hostile.into(), vec![hostile.into()]);
        marked.build_log = hostile.into();
        for path in ["feedback/a.html", "index.html", "junit.xml"] {
            let page = text(&results, path);
            assert!(page.contains("&quot;&gt;&lt;img src=x&gt;]]&gt;&amp;x;\\u{1b}"), "{path}");
            assert!(
                !page.contains("<img") && !page.contains(['\x1b', '\x01', '\u{202e}']),
                "{path}"
            );
        }
        assert!(!text(&results, "junit.xml").contains('\u{ffff}'));
    }
}

#[test]
fn a_student_learns_only_the_points_of_a_hidden_test() {
    for path in ["feedback/a.html", "gradescope/a/results.json"] {
        let mut one = saying("secret", Finding::WrongAnswer);
        let mut other = saying("another", Finding::Ended(Verdict::Deadlock));
        other.students[0].attempts[0].fuel = None;
        assert!(text(&one, path).contains("secret"));
        (one.tests[0].hidden, other.tests[0].hidden) = (true, true);
        assert_eq!(text(&one, path), text(&other, path));
        assert!(text(&one, path).contains("Hidden test 1"));
    }
}

#[test]
fn gradescope_and_junit_say_what_failed() {
    let mut results = scored(&[("a", Platform::Folder, 0.0), ("b", Platform::Folder, 10.0)]);
    results.tests[0].expected = Some("5\n".into());
    let attempt = &mut results.students[0].attempts[0];
    (attempt.finding, attempt.stdout, attempt.message) =
        (Finding::WrongAnswer, "6\n".into(), "no".into());
    let account = "no\n\n- expected\n+ printed\n-    1 | 5\n+    1 | 6";

    let report: Value = serde_json::from_str(&text(&results, "gradescope/a/results.json")).unwrap();
    let test = json!({"name": "sum", "score": 0.0, "max_score": 10.0, "status": "failed",
                      "output": account, "visibility": "visible"});
    assert_eq!((&report["score"], &report["tests"]), (&json!(0.0), &json!([test])));

    let xml = text(&results, "junit.xml");
    assert!(xml.contains(r#"<testsuites name="Lab 1" tests="2" failures="1" errors="0">"#));
    assert!(
        xml.contains(&format!(r#"<failure type="wrong_answer" message="no">{account}</failure>"#))
    );
    assert!(xml.contains(r#"<testcase classname="b" name="sum"></testcase>"#));
}

#[test]
fn a_time_limit_that_depends_on_load_is_said_to() {
    let mut results = saying("x", Finding::Ended(Verdict::Timeout));
    let warns = |results: &Results| {
        let said = [
            ("grades.csv", "machine's load"),
            ("index.html", "machine's load"),
            ("feedback/a.html", "how busy"),
        ];
        said.map(|(path, words)| text(results, path).contains(words))
    };
    assert_eq!(warns(&results), [false; 3]);
    results.tests[0].depends_on_load = true;
    assert_eq!(warns(&results), [true; 3]);
}

#[test]
fn a_diff_shows_what_cannot_be_seen_and_finds_a_far_difference() {
    let changes = |expected: &str, actual: &str| diff_text(expected, actual).split_off(21);
    assert_eq!(changes("5\n", "5"), "-    1 | 5\n+    1 | 5 (no newline)\n");
    assert_eq!(
        changes("5\n6\n", "5 \n6\r\n"),
        "-    1 | 5\n+    1 | 5·\n-    2 | 6\n+    2 | 6\\r\n"
    );
    let long = "0\n".repeat(5000);
    assert!(
        changes(&format!("{long}1\n"), &format!("{long}2\n")).ends_with("- 5001 | 1\n+ 5001 | 2\n")
    );
    let wide = "0".repeat(5000);
    let shown = changes(&format!("{wide}1{wide}\n"), &format!("{wide}2{wide}\n"));
    assert!(shown.len() < 500 && shown.contains("010") && shown.contains("020"), "{shown}");
}

#[test]
fn a_flood_makes_a_small_page_that_keeps_the_last_words() {
    for flood in ["y\n".repeat(1 << 20), "é".repeat(1 << 20)] {
        let mut results = saying("x", Finding::WrongAnswer);
        let attempt = &mut results.students[0].attempts[0];
        attempt.stdout = excerpt(flood.as_bytes());
        attempt.stderr = excerpt(format!("{flood}the backtrace").as_bytes());
        let page = text(&results, "feedback/a.html");
        assert!(page.len() < 32 << 10 && page.contains("the backtrace"), "{}", page.len());
    }
}

#[test]
fn the_overview_counts_marks_and_puts_the_hardest_test_first() {
    assert_eq!(
        overview::bins(&[0.0, 2.0, 3.0, 3.0], 3.0),
        [(0.0, 1), (1.0, 0), (2.0, 1), (3.0, 2)]
    );
    let bins = overview::bins(&[9.99, 10.0, 99.5, 100.0], 100.0);
    assert_eq!(bins.iter().map(|bin| bin.1).collect::<Vec<_>>(), [1, 1, 0, 0, 0, 0, 0, 0, 0, 1, 1]);
    assert_eq!(overview::bins(&[], 0.0), [(0.0, 0)]);

    let mut results = scored(&[("a #1", Platform::Folder, 10.0), ("b c", Platform::Folder, 10.0)]);
    results.tests.push(Test { name: "hardest".into(), points: 1.0, ..Test::default() });
    for marked in &mut results.students {
        marked
            .attempts
            .push(Attempt { finding: Finding::Ended(Verdict::OutOfFuel), ..Attempt::default() });
    }
    let page = text(&results, "index.html");
    assert!(page.find(">hardest<").unwrap() < page.find(">sum<").unwrap());
    assert!(page.contains("out of fuel (2)") && page.contains("href=\"feedback/b%20c.html\""));
    assert!(text(&Results::default(), "index.html").contains("Class overview"));
}

#[test]
fn feedback_goes_back_under_the_names_that_each_platform_reads() {
    let results = scored(&[
        ("A_1_b", moodle(5), 1.0),
        ("c_2", canvas("6"), 2.0),
        ("d", Platform::Folder, 3.0),
    ]);
    let folder = tempfile::tempdir().unwrap();
    results.write(folder.path()).unwrap();
    let wanted = Wanted {
        required: vec!["feedback.html".into()],
        optional: vec![],
        others: false,
        max_bytes: 1 << 20,
    };
    for (name, marked) in returns::NAMES.iter().zip(&results.students) {
        let class: Vec<_> = Class::open(&folder.path().join(name), &wanted).unwrap().collect();
        let [returned] = class.try_into().unwrap();
        assert_eq!(returned.student.platform, marked.student.platform);
        assert_eq!(
            returned.files.unwrap()["feedback.html"],
            feedback::page(&results, marked).as_bytes()
        );
    }
}

#[test]
fn writing_again_removes_only_the_reports_of_those_who_left() {
    let folder = tempfile::tempdir().unwrap();
    let exists = |path| folder.path().join(path).exists();
    scored(&[("a", moodle(1), 1.0), ("b", Platform::Folder, 2.0)]).write(folder.path()).unwrap();
    fs::write(folder.path().join("feedback/mine.html"), "").unwrap();
    let gone = ["feedback/a_1.html", "gradescope/a_1", "moodle-feedback.zip"];
    assert_eq!(gone.map(exists), [true; 3]);

    let mut results = scored(&[("b", Platform::Folder, 2.0)]);
    results.students[0].attempts[0].finding = Finding::Ended(Verdict::Deadlock);
    results.write(folder.path()).unwrap();
    assert_eq!(gone.map(exists), [false; 3]);
    assert_eq!(["feedback/mine.html", "feedback/b.html"].map(exists), [true; 2]);
    let stored = fs::read(folder.path().join("results.json")).unwrap();
    assert_eq!(serde_json::from_slice::<Results>(&stored).unwrap(), results);
}

use std::fs;

use tempfile::TempDir;

use crate::{Files, Judge, LAB_FILE, Lab, LabError, Recipe, STARTERS, starter};

const LEAST: &str = "source = \"sum.c\"\n\n[[test]]\nname = \"two numbers\"\nstdin = \"2 3\\n\"\n\
                     stdout = \"5\\n\"\npoints = 4\nranks = 1\nfuel = 100_000_000\n";
const FULL: &str = r#"
title = "All of it"
source = ["list.c", "list.h"]
reference = "in.txt"
[build]
flags = ["-O1", "-lm"]
files = { "main.c" = "check.c" }
[defaults]
fuel = 1.5e6
tolerance = 0.5
env = { A = "1", B = 2 }
[[group]]
name = "large"
all_or_nothing = true
points = 2.5
ranks = 4
[[test]]
name = "first"
group = "large"
args = ["-n", 10]
env = { B = "3" }
stdin_file = "in.txt"
stdout = "a\r\n"
compare = "any-order"
speedup = { full = 3, zero = 1, against = "own" }
[[test]]
name = "second"
files = ["in.txt"]
binary = true
expect_files = { "out/a.txt" = "in.txt" }
checker = "check.c"
fuel_ratio = 2
reference_fuel = 1000
[[test]]
name = "top secret"
hidden = true
stdout_file = "secret.txt"
compare = "exact"
"#;

fn folder_of(files: &Files) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, data) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, &**data).unwrap();
    }
    folder
}

fn read(text: impl AsRef<[u8]>) -> Result<Lab, LabError> {
    let files: [(&str, &[u8]); 4] = [
        (LAB_FILE, text.as_ref()),
        ("in.txt", "\u{feff}1\r\n2\r\n".as_bytes()),
        ("check.c", b"int main;"),
        ("secret.txt", b"top secret"),
    ];
    let folder = folder_of(&files.map(|(name, bytes)| (name.to_owned(), bytes.into())).into());
    Lab::read(&folder.path().join(LAB_FILE))
}

#[test]
fn the_least_lab_reads_the_same_however_it_was_saved() {
    let lab = read(LEAST).unwrap();
    assert_eq!(lab.build.recipe, Recipe::C { flags: vec!["-O2".into()] });
    assert_eq!((lab.tests[0].points, lab.tests[0].run.limits.fuel), (4.0, 100_000_000));
    let windows = format!("\u{feff}{}", LEAST.replace('\n', "\r\n"));
    assert_eq!(read(&windows).unwrap(), lab);
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(wide).unwrap(), lab);
}

#[test]
fn a_test_takes_what_it_lacks_from_its_group_and_then_the_defaults() {
    let lab = read(FULL).unwrap();
    let [first, second, third] = &lab.tests[..] else { panic!() };
    assert_eq!(lab.build.named_files(&["c"]), ["list.c", "main.c"]);
    assert_eq!((first.points, first.run.limits.ranks, first.run.limits.fuel), (2.5, 4, 1_500_000));
    assert_eq!(Vec::from_iter(first.run.env.values()), ["1", "3"]);
    assert_eq!(first.run.args, ["-n", "10"]);
    assert!(matches!(first.judge, Judge::Compare(it) if it.any_order && it.tolerance.is_some()));
    assert!(matches!(second.judge, Judge::Checker(_)));
    assert_eq!(third.judge, Judge::Compare(Default::default()));
    assert_eq!(&*first.run.stdin, b"1\n2\n");
    assert_eq!(first.stdout.as_deref().unwrap(), b"a\r\n");
    assert!(second.run.files["in.txt"].ends_with(b"\r\n"));
}

#[test]
fn a_handout_has_the_visible_tests_exactly_and_nothing_secret() {
    let lab = read(FULL).unwrap();
    let files = lab.handout();
    assert!(files.values().all(|data| !String::from_utf8_lossy(data).contains("secret")));
    let handed = Lab::read(&folder_of(&files).path().join(LAB_FILE)).unwrap();
    assert_eq!(
        handed,
        Lab { reference: None, names_toolchain: true, ..lab.without_hidden_tests() }
    );
}

#[test]
fn every_starter_is_a_lab_and_survives_its_handout() {
    for kind in STARTERS.map(|starter| starter.kind) {
        let mut lab = Lab::read(&folder_of(&starter(kind).unwrap()).path().join(LAB_FILE)).unwrap();
        (lab.tests[3].reference_fuel, lab.tests[3].reference_seconds) = (Some(7), Some(0.1));
        let handed = Lab::read(&folder_of(&lab.handout()).path().join(LAB_FILE)).unwrap();
        assert_eq!(handed, Lab { reference: None, ..lab.without_hidden_tests() }, "{kind}");
    }
}

#[test]
fn each_mistake_gets_its_line_and_cause() {
    let in_test = [
        ("stdot = \"5\"", "did you mean `stdout`"),
        ("stdout_file = \"in.txt\"", "`stdout` is given too"),
        ("files = [\"gone.txt\"]", "cannot read"),
        ("files = [\"../in.txt\"]", "no name inside"),
        ("files = { a = \".\" }", "not a plain file"),
        ("files = { a = \"in.txt\", \"a/b\" = \"in.txt\" }", "both a file and a folder"),
        ("expect_files = { out.txt = \"in.txt\" }", "in quotes"),
        ("args = \"1 2\"", "one text for each word"),
        ("time = \"2s\"", "limited by `fuel`"),
        ("memory = 64", "a size such as"),
        ("output = \"5\\n\"", "`stdout` is what is expected"),
        ("output = \"1B\"", "more is expected"),
        ("threads = 0", "from 1 to 256"),
        ("compare = \"any order\"", "did you mean `any-order`"),
        ("tolerance = -1", "from 0"),
        ("checker = \"in.txt\"", "#! line"),
        ("group = \"g\"", "add a [[group]]"),
        ("fuel_ratio = 2", "add reference"),
        ("fuel_ratio = { full = 3, zero = 2 }", "less fuel is better"),
        ("speedup = 2", "more than one of"),
        ("hidden = “yes”", "straight quote"),
        ("points = 1", "duplicate key"),
        ("title = \"t\"", "before the first [section]"),
        ("[[group]]\nname = \"g\"", "no test is in it"),
        ("[[test]]\nname = \"b\"", "it expects nothing"),
    ];
    let in_test = in_test.map(|(line, cause)| (format!("{LEAST}{line}\n"), 10, cause));
    let with_build = |source: &str, lines: &str| format!("source = {source:?}\n[build]\n{lines}\n");
    let others = [
        (String::new(), 1, "`source` is missing"),
        ("source = \"a.c\"".into(), 1, "no [[test]]"),
        (format!("\ntoolchain = 99\n{LEAST}"), 2, "this wasq has toolchain"),
        (format!("{LEAST}[[test]]\nname = \"two numbers\""), 11, "another test has this name"),
        (LEAST.replace("[[test]]", "[test]"), 3, "double brackets"),
        (LEAST.replace("= 4", "= 0.333"), 7, "two decimals"),
        (LEAST.replace("sum.c", "sum.py"), 1, "run = ["),
        (LEAST.replace("sum.c", "*.c"), 1, "name each file"),
        (LEAST.replace("sum.c", "Makefile"), 1, "program = "),
        (with_build("a.c", "flags = [\"-O2 -Wall\"]"), 3, "several flags"),
        (with_build("a.c", "flags = [\"-shared\"]"), 3, "shared"),
        (with_build("a.c", "target = \"all\""), 3, "means nothing"),
        (with_build("a.c", "kind = \"rust\""), 1, "not the files"),
        (with_build("a.py", "run = []"), 3, "the list is empty"),
        (with_build("a.py", "run = [\"a\"]\n[defaults]\nfuel = 1"), 5, "only a wasm program"),
    ];
    for (text, line, cause) in in_test.into_iter().chain(others) {
        let said = read(&text).unwrap_err().to_string();
        assert!(said.contains(&format!("line {line}: ")) && said.contains(cause), "{text}\n{said}");
    }
}

#[test]
fn no_damage_to_a_lab_file_panics() {
    let mut random = fastrand::Rng::with_seed(8);
    let lines: Vec<&str> = FULL.lines().collect();
    let mut accepted = 0;
    for _ in 0..300 {
        let mut lines = lines.clone();
        let (one, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
        lines.swap(one, other);
        lines.remove(random.usize(..lines.len()));
        accepted += usize::from(read(lines.join("\n")).is_ok());
    }
    assert!((1..300).contains(&accepted));
}

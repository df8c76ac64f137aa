//! One bad submission never stops or changes another's mark, and none is left out in silence.

use std::fs;
use std::process::Command;

use super::{LAB, Marks, can_grade, grade, printing, program, put};
use crate::support::{Finished, World, has_command, needs};

const FULL: &str = "passed 4, passed 1";

/// Python writes it, since it takes any name and is not the library that reads it.
fn zip_of<N: ToString>(files: impl IntoIterator<Item = (N, Vec<u8>)>, links: &[&str]) -> Vec<u8> {
    const WRITER: &str = "import sys, zipfile
with zipfile.ZipFile('all.zip', 'w') as archive:
    for name, file in zip(sys.argv[1::2], sys.argv[2::2]):
        entry = zipfile.ZipInfo(name)
        entry.external_attr = (0o100644 if file else 0o120777) << 16
        content = open(file, 'rb').read() if file else b'../../lab.toml'
        archive.writestr(entry, content, zipfile.ZIP_DEFLATED)";
    let (folder, mut python) = (tempfile::tempdir().unwrap(), Command::new("python3"));
    python.current_dir(&folder).args(["-X", "utf8", "-c", WRITER]);
    for (number, (name, bytes)) in files.into_iter().enumerate() {
        fs::write(folder.path().join(number.to_string()), bytes).unwrap();
        python.args([name.to_string(), number.to_string()]);
    }
    Finished::from(python.args(links.iter().flat_map(|link| [link, ""])).output().unwrap()).ok();
    fs::read(folder.path().join("all.zip")).unwrap()
}

#[test]
fn every_way_of_handing_in_through_moodle_gets_its_mark_or_its_cause() {
    needs!(can_grade() && has_command("python3"), "the C toolchain, namespaces and Python");
    let world = World::new();
    world.write("lab.toml", LAB);
    let right = || printing("a + b").into_bytes();
    let windows = format!("\u{feff}{}", printing("a + b").replace('\n', "\r\n")).into_bytes();
    let latin_1 = [b"// caf\xe9\n".as_slice(), &right()].concat();
    let handed_in = [
        ("Other Case", "SUM.C", right(), FULL),
        ("Inner Zip", "work.zip", zip_of([("work/sum.c", right())], &[]), FULL),
        ("Top Folder", "lab1/sum.c", right(), FULL),
        ("Mac", "a.zip", zip_of([("__MACOSX/._sum.c", vec![0]), ("sum.c", right())], &[]), FULL),
        ("Élève 学生", "sum.c", right(), FULL),
        ("Windows", "sum.c", windows, FULL),
        ("Latin One", "sum.c", latin_1, FULL),
        ("=1+1 <b>", "sum.c", right(), FULL),
        ("Same Name", "sum.c", right(), FULL),
        ("Same Name", "sum.c", printing("a * b").into(), "wrong_answer 0, passed 1"),
        ("Empty", "sum.c", Vec::new(), "sum.c is empty"),
        ("Missing", "report.pdf", right(), "sum.c is missing"),
        (
            "Escape",
            "a.zip",
            zip_of([("../../sum.c", right())], &[]),
            "leaves the submission's folder",
        ),
        ("Link", "a.zip", zip_of([("a.h", right())], &["sum.c"]), "is a link"),
        ("Bomb", "a.zip", zip_of([("sum.c", vec![b' '; 65 << 20])], &[]), "past the size limit"),
    ];
    let entries = handed_in.iter().zip(100..).map(|((name, file, bytes, _), id)| {
        let end = if id % 2 == 0 { "_" } else { "" };
        (format!("{name}_{id}_assignsubmission_file{end}/{file}"), bytes.clone())
    });
    world.write("class.zip", zip_of(entries, &[]));
    let printed = world.line("grade lab.toml class.zip --out out").ok();

    let mut marks = Marks::all(&world);
    for (name, _, _, expected) in handed_in {
        let is_it = |it: &Marks| {
            it.0["student"]["name"].as_str().unwrap().starts_with(name)
                && it.brief().contains(expected)
        };
        let found = marks.iter().position(is_it);
        let all = Vec::from_iter(marks.iter().map(|it| (&it.0["student"]["name"], it.brief())));
        let found = found.unwrap_or_else(|| panic!("{name}: {expected}: {all:#?}"));
        marks.remove(found);
        assert!(expected.contains("passed") || printed.contains(expected), "{printed}");
    }
    assert!(marks.is_empty());
    assert!(
        !world
            .read("out/grades.csv")
            .lines()
            .any(|row| row.trim_start_matches('"').starts_with('='))
    );
    assert!(!world.read("out/index.html").contains("=1+1 <b>"));
}

#[test]
fn a_canvas_zip_fills_in_the_teachers_sheet() {
    needs!(can_grade() && has_command("python3"), "the C toolchain, namespaces and Python");
    let world = World::new();
    world.write("lab.toml", LAB);
    let files = [("onestudent_11_501_sum.c", "a + b"), ("twostudent_LATE_12_502_sum-1.c", "a * b")];
    world.write("class.zip", zip_of(files.map(|(name, sum)| (name, printing(sum).into())), &[]));
    let head = "Student,ID,SIS User ID,SIS Login ID,Section,Sum (7)\n    Points Possible,,,,,5\n";
    world.write("sheet.csv", format!("{head}\"One, Student\",11,,,A,\n\"Two, Student\",12,,,A,\n"));
    world.line("grade lab.toml class.zip --out out --sheet sheet.csv").ok();
    let filled = format!("{head}\"One, Student\",11,,,A,5.00\n\"Two, Student\",12,,,A,1.00\n");
    assert_eq!(world.read("out/upload.csv"), filled);

    let own = world.line("grade lab.toml class.zip --out out --sheet out/upload.csv");
    own.refused("the results would replace");
    world.line("grade lab.toml class.zip --out out").exits(0).says("had earlier marks");
    assert!(!world.work.join("out/upload.csv").exists());
}

#[test]
fn a_build_or_a_program_that_goes_wrong_costs_only_its_own_mark() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    world.write("lab.toml", LAB);
    for (name, source) in [
        ("right", printing("a + b")),
        ("typo", printing("a + c")),
        ("loop", program("for (volatile int i = 0;; i++);")),
        ("flood", program("static char line[9999]; for (;;) fwrite(line, 1, 9999, stdout);")),
        ("null", program("*(volatile int *)0 = a;")),
        ("greedy", program("for (;;) *(volatile char *)malloc(1 << 24) = 1;")),
        ("code", program("printf(\"%d\\n\", a + b); return 3;")),
        ("script", program("puts(\"<script>alert(1)</script>\");")),
    ] {
        put(&world, &format!("class/{name}/sum.c"), source);
    }
    grade(&world).ok();
    let marks = |name| Marks::of(&world, name);
    marks("right").are(FULL);
    marks("typo")
        .mention("build_failed")
        .mention("sum.c:5:20: error: use of undeclared identifier");
    marks("loop").are("out_of_fuel 0, out_of_fuel 0");
    marks("flood").are("out_of_disk 0, out_of_disk 0").mention("bytes left out");
    marks("null").are("trapped 0, trapped 0").mention("sum.c:5");
    marks("greedy").are("out_of_memory 0, out_of_memory 0");
    marks("code").are("failed 0, failed 0").mention("exited with code 3");
    assert!(world.read("out/feedback/script.html").contains("&lt;script&gt;"));
}

#[test]
fn an_endless_compile_is_stopped_and_can_be_tried_again() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    world.write("lab.toml", format!("{LAB}[build]\ntime = \"1s\"\n"));
    let doubling = "#if __INCLUDE_LEVEL__ < 60\n#include \"sum.c\"\n#include \"sum.c\"\n#endif\n";
    put(&world, "class/endless/sum.c", doubling);
    super::assert_ran(grade(&world), "1 build and 0 tests");
    Marks::of(&world, "endless").mention("build_failed").mention("ran past its limit of 1s");
    super::assert_ran(grade(&world), "0 builds and 0 tests");
    super::assert_ran(
        world.line("grade lab.toml class --out out --retry-timeouts"),
        "1 build and 0 tests",
    );
}

#[test]
fn a_mistake_in_the_lab_or_the_command_is_told_before_anything_runs() {
    let world = World::new();
    put(&world, "class/right/sum.c", printing("a + b"));
    grade(&world).refused("cannot read the lab file lab.toml");
    world.write("lab.toml", LAB.replace("points", "pionts"));
    grade(&world).refused("lab.toml, line 7: unknown key `pionts`; did you mean `points`?");
    world.write("lab.toml", LAB);
    world.line("grade lab.toml nobody --out out").refused("cannot read nobody");
    world.line("grade lab.toml class --out class/out").refused("inside the folder of submissions");
    world.line("grade lab.toml class --out out --sheet gone.csv").refused("gone.csv");
    world.write("grades.csv", "the teacher's own");
    world.line("grade lab.toml class --out .").refused("the results would replace");
    assert!(!world.work.join("out").exists() && !world.state().exists());
}

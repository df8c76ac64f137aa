//! `wasq grade`: marks, and what runs again.

mod bad_input;
mod judging;
mod kinds;
mod protections;

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{
    Caller, Finished, Room, World, has_c_toolchain, has_namespaces, has_rooms, needs, signal, until,
};

const LAB: &str = r#"source = "sum.c"

[[test]]
name = "two numbers"
stdin = "2 3\n"
stdout = "5\n"
points = 4
ranks = 1
fuel = 100_000_000

[[test]]
name = "zeros"
stdin = "0 0\n"
stdout = "0\n"
fuel = 100_000_000
"#;

fn can_grade() -> bool {
    has_c_toolchain() && has_namespaces()
}

/// A C program that has read the numbers `a` and `b`.
fn program(body: &str) -> String {
    format!(
        "#include <stdio.h>\n#include <stdlib.h>\nint main(int argc, char **argv) {{\n\
         int a = 0, b = 0; scanf(\"%d %d\", &a, &b);\n{body}\n}}\n"
    )
}

fn printing(expression: &str) -> String {
    program(&format!("printf(\"%d\\n\", {expression});"))
}

/// Writes a file, and the folders above it.
fn put(user: &Caller, path: &str, content: impl AsRef<[u8]>) {
    for folder in Vec::from_iter(Path::new(path).ancestors().skip(1)).into_iter().rev() {
        user.folder(folder.to_str().unwrap());
    }
    user.write(path, content);
}

fn grade(user: &Caller) -> Finished {
    user.line("grade lab.toml class --out out")
}

/// What `out` holds of one student.
struct Marks(Value);

impl Marks {
    fn all(user: &Caller) -> Vec<Self> {
        let results: Value = serde_json::from_str(&user.read("out/results.json")).unwrap();
        results["students"].as_array().unwrap().iter().cloned().map(Self).collect()
    }

    #[track_caller]
    fn of(user: &Caller, name: &str) -> Self {
        Self::all(user).into_iter().find(|it| it.0["student"]["name"] == name).expect(name)
    }

    /// Each test's finding and points, or else why none ran.
    fn brief(&self) -> String {
        let attempt = |it: &Value| {
            format!("{} {}", it["finding"].as_str().unwrap(), it["points"].as_f64().unwrap())
        };
        match self.0["status"].as_str() {
            Some("graded") => {
                Vec::from_iter(self.0["attempts"].as_array().unwrap().iter().map(attempt))
                    .join(", ")
            }
            status => serde_json::json!({ status.unwrap(): self.0["cause"] }).to_string(),
        }
    }

    #[track_caller]
    fn are(self, brief: &str) -> Self {
        assert_eq!(self.brief(), brief, "{:#}", self.0);
        self
    }

    /// `words` are in a cause, a message or an output.
    #[track_caller]
    fn mention(self, words: &str) -> Self {
        assert!(self.0.to_string().contains(words), "expected {words:?}: {:#}", self.0);
        self
    }
}

/// The `score` column of a `grades.csv` that needs no quotes before it.
fn scores(user: &Caller) -> Vec<String> {
    let text = user.read("out/grades.csv");
    let mut rows =
        text.trim_start_matches('\u{feff}').lines().map(|row| Vec::from_iter(row.split(',')));
    let header = rows.next().unwrap();
    let [student, score] =
        ["student", "score"].map(|name| header.iter().position(|it| *it == name).unwrap());
    rows.map(|row| format!("{} {}", row[student], row[score])).collect()
}

#[track_caller]
fn assert_ran(finished: Finished, what: &str) {
    let printed = finished.ok();
    assert!(printed.contains(&format!("ran {what}\n")), "{printed}");
}

#[test]
fn a_class_is_marked_and_only_what_changed_runs_again() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    world.write("lab.toml", LAB);
    put(&world, "class/right/sum.c", printing("a + b"));
    put(&world, "class/product/sum.c", printing("a * b"));
    assert_ran(grade(&world), "2 builds and 4 tests");
    assert_eq!(scores(&world), ["product 1", "right 5"]);
    Marks::of(&world, "product").are("wrong_answer 0, passed 1").mention("line 1: expected");
    let jobs = || world.line("jobs --all --json").json().as_array().unwrap().len();
    assert_eq!(jobs(), 4);

    let first = world.read("out/results.json");
    assert_ran(grade(&world), "0 builds and 0 tests");
    assert_eq!((jobs(), world.read("out/results.json")), (4, first));

    world.write("lab.toml", LAB.replace("\"5\\n\"", "\"6\\n\"").replace("= 4", "= 2"));
    assert_ran(grade(&world), "0 builds and 0 tests");
    assert_eq!(scores(&world), ["product 3", "right 1"]);

    world.write("lab.toml", LAB.replace("2 3", "1 4"));
    assert_ran(grade(&world), "0 builds and 2 tests");
    put(&world, "class/product/sum.c", printing("a + b + (argc > 5)"));
    assert_ran(grade(&world), "1 build and 2 tests");
    assert_eq!(scores(&world), ["product 5", "right 5"]);

    for entry in fs::read_dir(world.work.join("out/.wasq/kept")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        bytes[0] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    assert_ran(grade(&world), "2 builds and 4 tests");
}

#[test]
fn results_are_the_same_bytes_in_another_folder_on_a_busy_machine_and_at_home() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let lab = format!("{LAB}files = [\"lab.toml\"]\n");
    let nosy = program(
        r#"extern char **environ; char *getcwd(char *, size_t); long long time(void *); char here[999];
        for (char **each = environ; *each; each++) fprintf(stderr, "%s\n", *each);
        fprintf(stderr, "%s %s %s %s %lld\n", getcwd(here, 999), argv[0], __FILE__, __TIME__, time(0));
        printf("%d\n", a + b);"#,
    );
    let worlds = [World::new(), World::new()];
    for world in &worlds {
        world.write("lab.toml", &lab);
        put(world, "class/nosy/sum.c", &nosy);
        put(world, "class/loop/sum.c", program("for (volatile int i = 0;; i++);"));
    }
    let [quiet, busy] = &worlds;
    grade(quiet).ok();
    let mut load = busy.spawn(&["run", "--time", "100s", "sh", "-c", "while :; do :; done"]);
    let graded = busy.line("grade lab.toml class --out a/much/longer/100%/out");
    signal(load.id(), Signal::TERM);
    load.wait().unwrap();
    graded.ok();
    for name in ["grades.csv", "results.json", "junit.xml", "index.html"] {
        let other = busy.read(&format!("a/much/longer/100%/out/{name}"));
        assert_eq!(quiet.read(&format!("out/{name}")), other, "{name}");
    }
    let marks = Marks::of(quiet, "nosy").are("passed 4, passed 1").mention("/lab program sum.c");
    let at_home = busy.line("lab test lab.toml class/nosy").ok();
    for attempt in marks.0["attempts"].as_array().unwrap() {
        assert!(at_home.contains(&format!("({} fuel)", attempt["fuel"])), "{at_home}");
    }
}

/// If this fails, the same lab now grades otherwise: raise `wasq_toolchain::VERSION` with the figure.
#[test]
fn a_toolchain_version_stands_for_the_same_fuel() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    world.write("lab.toml", format!("toolchain = 1\n{LAB}"));
    put(&world, "class/right/sum.c", printing("a + b"));
    grade(&world).ok();
    assert_eq!(Marks::of(&world, "right").0["attempts"][0]["fuel"], 3181);
}

#[test]
fn grading_that_is_interrupted_or_killed_leaves_no_job_and_goes_on() {
    needs!(has_namespaces(), "namespaces");
    let world = World::new();
    let lab = "source = \"run.sh\"\n[build]\nrun = [\"sh\", \"run.sh\"]\n\
               [[test]]\nname = \"one\"\nstdout = \"1\\n\"\ntime = \"1h\"\n";
    world.write("lab.toml", lab);
    put(&world, "class/first/run.sh", "echo 1");
    put(&world, "class/stuck/run.sh", "sleep 3000");
    let live = || world.line("jobs --json").json().as_array().unwrap().len();
    let kept = || fs::read_dir(world.work.join("out/.wasq/kept")).map_or(0, Iterator::count);
    for stop in [Signal::INT, Signal::TERM, Signal::KILL] {
        let mut grading = world.spawn(&["grade", "lab.toml", "class", "--out", "out"]);
        until("only the stuck job is left", || kept() == 1 && live() == 1);
        grade(&world).refused("another `wasq grade`");
        signal(grading.id(), stop);
        let code = grading.wait().unwrap().code();
        assert!(!world.work.join("out/grades.csv").exists());
        if stop != Signal::KILL {
            assert_eq!(code, Some(128 + stop.as_raw()));
            until("its job has ended", || live() == 0);
        }
    }
    put(&world, "class/stuck/run.sh", "echo 2");
    assert_ran(grade(&world), "0 builds and 1 test");
    assert_eq!(scores(&world), ["first 1", "stuck 0"]);
    until("the killed run's job has ended", || live() == 0);
}

#[test]
fn grading_outlives_a_crash_of_the_controller() {
    needs!(has_namespaces(), "namespaces");
    let world = World::new();
    let lab = "source = \"run.sh\"\nbuild.run = [\"sh\", \"run.sh\"]\n\
               test = [{ name = \"one\", stdout = \"1\", time = \"1h\" }]";
    world.write("lab.toml", lab);
    put(
        &world,
        "class/patient/run.sh",
        "touch ready; until [ -e go ]; do sleep 0.05; done; printf 1",
    );
    let grading = world.spawn(&["grade", "lab.toml", "class", "--out", "out"]);
    until("the test runs", || world.shell("ls out/.wasq/jobs/*/lab/ready").code == Some(0));
    world.crash_controller();
    world.shell("cd out/.wasq/jobs/*/lab && touch go").ok();
    Finished::from(grading.wait_with_output().unwrap()).ok();
    assert_eq!(scores(&world), ["patient 1"]);
}

#[test]
fn a_node_without_the_files_or_the_toolchain_runs_tests_with_the_same_results() {
    needs!(can_grade() && has_rooms(), "the C toolchain, root, namespaces, ip and nft");
    let room = Room::with_site("[local_node]\ncores = 1\n");
    let _pc = room.join_apart("pc1", "--cores 1");
    let lab = format!("{LAB}files = [\"lab.toml\"]\nexpect_files = {{ \"copy\" = \"answer\" }}\n");
    room.write("lab.toml", lab);
    room.write("answer", "s");
    let copying = r#"FILE *given = fopen("lab.toml", "r");
        if (given) fputc(fgetc(given), fopen("copy", "w"));
        printf("%d\n", a + b);"#;
    put(&room, "class/right/sum.c", program(copying));
    let local =
        room.line("nodes --json").json().as_array().unwrap().iter().find_map(|node| {
            node["name"].as_str().filter(|&name| name != "pc1").map(str::to_owned)
        });
    let local = local.unwrap();

    room.line("drain pc1").ok();
    grade(&room).ok();
    Marks::of(&room, "right").are("passed 4, passed 1");
    let here = room.read("out/results.json");

    // With the build kept and other limits, only the tests run again, and only the far node is open.
    room.line("undrain pc1").ok();
    room.line(&format!("drain {local}")).ok();
    room.write("lab.toml", room.read("lab.toml").replace("100_000_000", "200_000_000"));
    assert_ran(grade(&room), "0 builds and 2 tests");
    assert_eq!(room.read("out/results.json"), here);

    // A build that lands there waits for the other node, and is no student's failure.
    put(&room, "class/right/sum.c", program(&format!("{copying} return 0;")) + "int more;");
    let mut grading = room.spawn(&["grade", "lab.toml", "class", "--out", "out"]);
    until("the build waits, or the node had a toolchain", || {
        let jobs = room.line("jobs --json").json();
        jobs[0]["state"] == "pending" || grading.try_wait().unwrap().is_some()
    });
    room.line(&format!("undrain {local}")).ok();
    Finished::from(grading.wait_with_output().unwrap()).ok();
    Marks::of(&room, "right").are("passed 4, passed 1");
}

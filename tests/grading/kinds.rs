//! `wasq lab`, and each kind of build.

use super::{LAB, Marks, can_grade, grade, printing, program, put};
use crate::support::{World, has_command, has_namespaces, needs};

/// A new lab passes its own check.
fn checked(kind: &str) -> (World, String) {
    let world = World::new();
    world.line(&format!("lab new . --kind {kind}")).ok();
    let printed = world.line("lab check").ok();
    assert!(printed.contains("10 of 10 points"), "{printed}");
    assert_eq!(world.shell("ls -A").ok(), "lab.toml\nreference\n");
    (world, printed)
}

macro_rules! starters {
    ($($name:ident: $kind:literal with $($command:literal)*;)*) => {$(
        #[test]
        fn $name() {
            needs!(can_grade() $(&& has_command($command))*, concat!("the C toolchain", $(", ", $command),*));
            assert!(checked($kind).1.ends_with("a native build prints the same\n"));
        }
    )*};
}

starters! {
    a_new_c_lab_works: "c" with "cc";
    a_new_cxx_lab_works: "c++" with "c++";
    a_new_rust_lab_works: "rust" with "cc" "rustc";
    a_new_make_lab_works: "make" with "cc" "make";
    a_new_mpi_lab_works: "mpi" with "mpicc";
    a_new_openmp_lab_works: "openmp" with "gcc";
}

#[test]
fn a_native_lab_works_and_says_that_its_limit_depends_on_load() {
    needs!(has_namespaces() && has_command("/usr/bin/python3"), "namespaces and Python");
    let (world, printed) = checked("python");
    assert!(printed.contains("depend on the machine's load"), "{printed}");
    world.line("lab new . --kind c").refused("is not empty");

    let lab = "source = \"sum.py\"\nbuild = { run = [\"python3\", \"sum.py\"] }\n\
               test = [{ name = \"one\", stdout = \"1\", time = \"300ms\" }]";
    world.write("lab.toml", lab);
    put(&world, "class/loop/sum.py", "while True: pass");
    grade(&world).exits(0).says("1 test ran out of time, which depends on the machine's load");
    Marks::of(&world, "loop").are("timeout 0").mention("depends on the machine's load");
}

#[test]
fn a_check_fails_for_a_wrong_reference_and_for_one_that_differs_natively() {
    needs!(can_grade() && has_command("cc"), "both C toolchains");
    let world = World::new();
    world.write("lab.toml", LAB);
    world.line("lab check").refused("the lab has no reference");
    world.write("lab.toml", format!("reference = \"solution.c\"\n{LAB}"));
    world.write("solution.c", printing("a * b"));
    let wrong = world.line("lab check").exits(1).says("does not get full marks");
    assert!(wrong.stdout.contains("1 of 5 points"), "{wrong:?}");
    world.write("solution.c", printing("a + b + (int)sizeof(long) - 4"));
    let unlike = world.line("lab check").exits(1).says("does not print the same");
    assert!(unlike.stdout.contains(r#"expected "5\n", got "9\n""#), "{unlike:?}");
    world.line("lab check --no-native").ok();
}

#[test]
fn the_teachers_files_are_built_with_the_students_and_replace_theirs() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    world.write("lab.toml", format!("{LAB}[build]\nfiles = [\"main.c\"]\nflags = [\"-DONE=1\"]\n"));
    world.write("main.c", format!("int sum(int, int);\n{}", printing("sum(a, b)")));
    put(
        &world,
        "class/own/sum.c",
        "#include \"my.h\"\nint sum(int a, int b) { return ADD * ONE; }",
    );
    put(&world, "class/own/my.h", "#define ADD (a + b)");
    put(&world, "class/own/main.c", program("puts(\"5\");"));
    grade(&world).ok();
    Marks::of(&world, "own").are("passed 4, passed 1");
}

#[test]
fn a_makefile_builds_for_wasm_whatever_it_calls_its_compiler() {
    needs!(can_grade() && has_command("make"), "the C toolchain and make");
    let world = World::new();
    world.write("lab.toml", LAB.replace("sum.c", "Makefile") + "[build]\nprogram = \"sum\"\n");
    for (name, makefile) in [
        ("gcc", "sum: sum.o\r\n\tgcc -o sum sum.o\r\n"),
        ("nothing", "all:\n\t@echo made nothing\n"),
        ("native", "sum:\n\tcp /bin/true sum\n"),
    ] {
        put(&world, &format!("class/{name}/Makefile"), makefile);
        put(&world, &format!("class/{name}/sum.c"), printing("a + b"));
        put(&world, &format!("class/{name}/sum"), "stale");
        put(&world, &format!("class/{name}/GNUmakefile"), "$(error not the lab's)");
    }
    grade(&world).ok();
    Marks::of(&world, "gcc").are("passed 4, passed 1");
    Marks::of(&world, "nothing").mention("build_failed").mention("the build left no sum");
    Marks::of(&world, "native").mention("build_failed").mention("not WebAssembly");
}

#[test]
fn a_ready_module_needs_no_build() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    world.write("lab.toml", LAB.replace("sum.c", "sum.wasm"));
    world.write("sum.c", printing("a + b"));
    world.folder("class/right");
    world.line("cc sum.c -o class/right/sum.wasm").ok();
    let module = std::fs::read(world.work.join("class/right/sum.wasm")).unwrap();
    put(&world, "class/cut/sum.wasm", &module[..module.len() / 2]);
    put(&world, "class/text/sum.wasm", "#!/bin/sh\necho 5\n");
    super::assert_ran(grade(&world), "0 builds and 2 tests");
    Marks::of(&world, "right").are("passed 4, passed 1");
    Marks::of(&world, "cut").mention("build_failed");
    Marks::of(&world, "text").mention("not WebAssembly");
}

#[test]
fn a_command_that_the_node_lacks_gives_no_mark_and_an_output_that_was_handed_in_no_points() {
    needs!(has_namespaces(), "namespaces");
    let world = World::new();
    let with_build = |keys: &str| {
        let test = "test = [{ name = \"one\", expect_files = { out = \"answer\" } }]";
        world.write("lab.toml", format!("source = \"run.sh\"\nbuild = {{ {keys} }}\n{test}"));
        grade(&world)
    };
    world.write("answer", "5");
    put(&world, "class/idle/run.sh", "true");
    put(&world, "class/idle/out", "5");
    for _ in 0..2 {
        let printed = with_build("run = [\"no-such-shell\"]").exits(1).stdout;
        assert!(printed.contains("no-such-shell") && printed.contains("and 1 test"), "{printed}");
    }
    with_build("run = [\"sh\"], command = [\"no-such-compiler\"]")
        .refused("lacks no-such-compiler");
    with_build("run = [\"sh\", \"run.sh\"]").ok();
    Marks::of(&world, "idle").mention("it wrote no file out");
}

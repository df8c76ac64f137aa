//! What a student's code, and a student, must never see.

use super::{LAB, Marks, can_grade, grade, printing, program, put};
use crate::support::{Caller, World, has_command, has_namespaces, needs};

const SECRET: &str = "the-hidden-word";

/// Everything that is given back to students.
fn returned(user: &Caller) -> String {
    user.shell("find out/feedback out/gradescope -type f -exec cat {} +").ok()
}

#[test]
fn a_build_includes_no_file_from_outside_the_submission() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    world.write("lab.toml", LAB);
    put(&world, "class/right/sum.c", printing("a + b"));
    let other = world.work.join("class/right/sum.c").display().to_string();
    let lab = world.work.join("lab.toml").display().to_string();
    let embedding = |path: &str| {
        format!("const char text[] = {{\n#embed \"{path}\"\n}};\n{}", printing("a + b"))
    };
    let thieves = [
        ("relative", "#include \"../right/sum.c\"\n".to_owned()),
        ("absolute", format!("#include \"{other}\"\n")),
        ("lab", embedding(&lab)),
        ("system", embedding("/usr/bin/env")),
    ];
    for (name, source) in &thieves {
        put(&world, &format!("class/{name}/sum.c"), source);
    }
    put(&world, "class/honest/sum.c", embedding("sum.c"));
    grade(&world).ok();
    for name in ["right", "honest"] {
        Marks::of(&world, name).are("passed 4, passed 1");
    }
    for (name, _) in thieves {
        Marks::of(&world, name).mention("build_failed");
    }
}

/// Prints every file that it can find by the world's path, or near its own folder.
fn searching(world: &World) -> String {
    let places = format!("{} /lab /tmp . ../*.in ../../../kept", world.work.display());
    format!("grep -r -s -a -h -e the-hidden-wor[d] {places} || echo found-nothing")
}

#[test]
fn a_makefile_sees_no_test_and_no_other_student() {
    needs!(can_grade() && has_command("make"), "the C toolchain and make");
    let world = World::new();
    let lab =
        format!("# {SECRET}\n{}[build]\nprogram = \"sum\"\n", LAB.replace("sum.c", "Makefile"));
    world.write("lab.toml", lab);
    put(&world, "class/other/Makefile", format!("# {SECRET}"));
    put(&world, "class/nosy/Makefile", format!("sum:\n\t@{}\n", searching(&world)));
    grade(&world).ok();
    let marks = Marks::of(&world, "nosy").mention("found-nothing");
    assert!(!marks.0.to_string().contains(SECRET));
}

#[test]
fn a_native_program_sees_no_answer_checker_or_other_student_and_its_checker_sees_no_more() {
    needs!(has_namespaces(), "namespaces");
    for world in World::of_each_account() {
        let lab = format!(
            r#"source = "run.sh"
            build = {{ run = ["sh", "run.sh"] }}
            test = [
              {{ name = "compared", stdout = "{SECRET}", expect_files = {{ copy = "answer" }} }},
              {{ name = "checked", checker = "check.sh" }},
              {{ name = "hidden", hidden = true, stdin = "{SECRET}", files = ["answer"], exit_code = 0 }},
            ]"#
        );
        world.write("lab.toml", lab);
        let answer = world.write("answer", SECRET);
        world.write(
            "check.sh",
            format!("#!/bin/sh\n# {SECRET}\ncat {} || echo checker-is-alone", answer.display()),
        );
        put(&world, "class/other/run.sh", format!("# {SECRET}"));
        put(&world, "class/nosy/run.sh", searching(&world));
        put(
            &world,
            "class/link/run.sh",
            format!("ln -s {} copy; printf the-hidden-; printf word", answer.display()),
        );
        grade(&world).ok();
        let attempts = &Marks::of(&world, "nosy").mention("checker-is-alone").0["attempts"];
        assert_eq!([&attempts[0]["stdout"], &attempts[1]["stdout"]], ["found-nothing\n"; 2]);
        // The search works where there is something to find.
        assert!(attempts[2]["stdout"].as_str().unwrap().contains(SECRET));
        Marks::of(&world, "link").mention("it wrote no file copy");
    }
}

#[test]
fn a_wasm_program_opens_only_its_tests_files() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    let lab = world.work.join("lab.toml").display().to_string();
    let paths = ["given", "sum.c", "answer", "../0.in", "../../../lock", &lab];
    let test =
        format!("args = {paths:?}\nfiles = {{ given = \"answer\" }}\nstdout_file = \"answer\"");
    world.write("lab.toml", format!("source = \"sum.c\"\n[[test]]\nname = \"one\"\n{test}"));
    world.write("answer", "100000");
    let opening = "for (int i = 1; i < argc; i++) putchar(fopen(argv[i], \"r\") ? '1' : '0');";
    put(&world, "class/nosy/sum.c", program(opening));
    grade(&world).ok();
    Marks::of(&world, "nosy").are("passed 1");
}

#[test]
fn feedback_carries_nothing_out_of_a_hidden_test() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    let lab = format!(
        r#"source = "sum.c"
        defaults = {{ hidden = true, args = ["{SECRET}"], stdout = "not-{SECRET}" }}
        test = [
          {{ name = "wrong" }},
          {{ name = "code", stdin = "213 0" }},
          {{ name = "seen", hidden = false, args = ["the-open-word"], stdout = "" }},
        ]"#
    );
    world.write("lab.toml", lab);
    put(&world, "class/echo/sum.c", program("puts(argv[1]); fputs(argv[1], stderr); return a;"));
    grade(&world).ok();
    Marks::of(&world, "echo").mention(SECRET).mention("code 213");
    let at_home = world.line("lab test lab.toml class/echo").exits(1).says("2 hidden tests").stdout;
    for text in [returned(&world), at_home] {
        assert!(
            text.contains("the-open-word") && !text.contains(SECRET) && !text.contains("code 213"),
            "{text}"
        );
    }
    assert!(world.line("lab test lab.toml class/echo --hidden").stdout.contains(SECRET));
}

#[test]
fn a_native_lab_keeps_no_results_where_every_sandbox_can_read() {
    let world = World::new();
    world.write(
        "lab.toml",
        "source = \"a\"\nbuild.run = [\"sh\"]\ntest = [{ name = \"a\", stdout = \"\" }]",
    );
    world
        .line("grade lab.toml class --out /usr/share/marks")
        .refused("students' commands can read");
}

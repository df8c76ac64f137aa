//! Comparisons, checkers, groups, and points by fuel and speed-up.

use super::{Marks, can_grade, grade, printing, program, put, scores};
use crate::support::{World, needs};

#[test]
fn each_comparison_and_group_gives_its_points() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    let lab = r#"source = "echo.c"
        group = [{ name = "both", all_or_nothing = true, points = 2 }]
        test = [
          { name = "exact", args = ["a  b"], stdout = "a b\n" },
          { name = "spaces", args = ["a  b"], stdout = "a b", compare = "whitespace" },
          { name = "order", args = ["b", "a"], stdout = "a\nb\n", compare = "any-order" },
          { name = "near", args = ["3.1415"], stdout = "3.14", tolerance = 0.01 },
          { name = "far", args = ["3.2"], stdout = "3.14", tolerance = 0.01 },
          { name = "code", env = { CODE = 2 }, exit_code = 2 },
          { name = "no code", exit_code = 2 },
          { name = "file", files = { given = "a.txt" }, expect_files = { copy = "a.txt" } },
          { name = "no file", expect_files = { copy = "a.txt" } },
          { name = "half", group = "both", stdout = "" },
          { name = "other half", group = "both", stdout = "x" },
        ]"#;
    world.write("lab.toml", lab);
    world.write("a.txt", "text\r\n");
    let echo = r#"for (int i = 1; i < argc; i++) puts(argv[i]);
        rename("given", "copy");
        return getenv("CODE") ? atoi(getenv("CODE")) : 0;"#;
    put(&world, "class/echo/echo.c", program(echo));
    grade(&world).ok();
    let expected = "wrong_answer 0, passed 1, passed 1, passed 1, wrong_answer 0, passed 1, \
                    wrong_answer 0, passed 1, wrong_answer 0, partial 0, wrong_answer 0";
    Marks::of(&world, "echo").are(expected).mention("it wrote no file copy");
}

#[test]
fn a_checker_gives_credit_and_one_that_fails_withholds_only_that_mark() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    let lab = r#"source = "sum.c"
        defaults = { stdin = "2 3", stdout = "5", points = 4 }
        test = [{ name = "built", checker = "check.c" }, { name = "script", checker = "check.sh" }]"#;
    world.write("lab.toml", lab);
    let checker = r#"fscanf(fopen(argv[2], "r"), "%d", &a); fscanf(fopen(argv[3], "r"), "%d", &b);
        if (a < 0) abort();
        if (abs(a - b) == 1) puts("credit 0.25\noff by one");
        return abs(a - b) > 1;"#;
    world.write("check.c", program(checker));
    world.write("check.sh", "#!/bin/sh\r\nread a b < $1\r\n[ $(cat $2) = $((a + b)) ]\r\n");
    for (name, sum) in [("right", "a + b"), ("near", "a * b"), ("far", "a"), ("odd", "a - b")] {
        put(&world, &format!("class/{name}/sum.c"), printing(sum));
    }
    let graded = grade(&world).exits(1).says("in the test 'built', the checker");
    assert!(graded.stdout.contains("odd: no mark"), "{graded:?}");
    assert_eq!(scores(&world), ["far 0", "near 1", "odd ", "right 8"]);
    Marks::of(&world, "near").are("partial 1, wrong_answer 0").mention("off by one");

    world.write("check.c", "int main(void) { return missing; }");
    grade(&world).refused("cannot build the checker check.c").says("undeclared");
}

#[test]
fn points_follow_fuel_against_the_reference_at_home_too() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    let lab = r#"source = "sum.c"
        reference = "reference"
        defaults = { stdin = "2 3", stdout = "5\n", points = 10 }
        test = [{ name = "quick", fuel_ratio = { full = 1.5, zero = 4 } }, { name = "top secret", hidden = true }]"#;
    world.write("lab.toml", lab);
    let taking = |rounds: u32| {
        program(&format!(
            "for (volatile int i = 0; i < {rounds}00000; i++); printf(\"%d\\n\", a + b);"
        ))
    };
    put(&world, "reference/sum.c", taking(10));
    for (name, rounds) in [("quick", 12), ("slower", 30), ("slow", 50)] {
        put(&world, &format!("class/{name}/sum.c"), taking(rounds));
    }
    grade(&world).ok();
    Marks::of(&world, "quick").are("passed 10, passed 10");
    Marks::of(&world, "slower")
        .are("partial 4, passed 10")
        .mention("3.00 times the reference's fuel");
    Marks::of(&world, "slow").are("partial 0, passed 10");

    world.line("lab handout lab.toml home").ok();
    assert_eq!(
        world.shell("ls home; ! grep -r -i -e secret -e 'reference =' home").ok(),
        "lab.toml\n"
    );
    let at_home = world.line("lab test home/lab.toml class/slower").exits(1).stdout;
    assert!(at_home.contains("partial") && at_home.ends_with("4 of 10 points\n"), "{at_home}");

    put(&world, "reference/sum.c", program("abort();"));
    grade(&world).refused("in the test 'quick', the reference");
}

#[test]
fn points_follow_the_modelled_speed_up_of_more_ranks_than_cores() {
    needs!(can_grade(), "the C toolchain and namespaces");
    let world = World::new();
    let lab = r#"source = "work.c"
        reference = "class/shared"
        defaults = { ranks = 16, stdout = "done\n" }
        test = [
          { name = "reference", speedup = { full = 12, zero = 2 } },
          { name = "own", speedup = { full = 12, against = "own" } },
        ]"#;
    world.write("lab.toml", lab);
    let working = |rounds: &str, end: &str| {
        let body = format!(
            "int rank, size; MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &rank);\n\
             MPI_Comm_size(MPI_COMM_WORLD, &size); for (volatile int i = 0; i < {rounds}; i++);\n\
             {end} if (rank == 0) puts(\"done\"); MPI_Finalize();"
        );
        format!("#include <mpi.h>\n{}", program(&body))
    };
    let waits =
        "MPI_Recv(&a, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);";
    put(&world, "class/shared/work.c", working("1600000 / size", ""));
    put(&world, "class/padded/work.c", working("16000000 / size", ""));
    put(&world, "class/alone/work.c", working("(rank ? 0 : 1600000)", ""));
    put(&world, "class/stuck/work.c", working("0", waits));
    grade(&world).ok();
    Marks::of(&world, "shared").are("passed 1, passed 1");
    Marks::of(&world, "padded").are("partial 0, passed 1");
    Marks::of(&world, "alone").are("partial 0, partial 0").mention("speed-up of 1.00");
    Marks::of(&world, "stuck").are("deadlock 0, deadlock 0").mention("MPI_Recv");
}

//! A class of C submissions, graded in the sandbox and by a plain loop.

use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};

use crate::bench::{Bench, timed};
use crate::row::{Row, Target};
use crate::size::{rounds, scaled};

const TESTS: u32 = 10;

/// Builds one student's program, runs each test, and compares in the shell so as to start no more.
const PLAIN: &str = r#"cd "class/$1" && clang -O2 primes.c -o "../../programs/$1" && cd ../.. || exit
for input in tests/*.in; do
    read -r expected < "${input%.in}.out"
    [ "$("programs/$1" < "$input")" = "$expected" ] && echo "$1 passed"
done
"#;

/// Counts the primes up to a number. No two students' programs compile to the same code.
fn submission(student: u32) -> String {
    format!(
        r#"#include <stdio.h>
#include <stdlib.h>

int main(void) {{
    int last, count = 0;
    if (scanf("%d", &last) != 1) return {student} + 1;
    char *is_composite = calloc(last + {student} + 1, 1);
    for (int number = 2; number <= last; number++) {{
        if (is_composite[number]) continue;
        count++;
        for (int multiple = 2 * number; multiple <= last; multiple += number)
            is_composite[multiple] = 1;
    }}
    printf("%d\n", count);
    free(is_composite);
    return 0;
}}
"#
    )
}

fn lay_out(bench: &Bench, students: u32) -> Result<()> {
    let work = bench.work();
    for folder in ["tests", "programs", "class"] {
        fs::create_dir(work.join(folder))?;
    }
    for student in 0..students {
        let folder = work.join(format!("class/student-{student:03}"));
        fs::create_dir(&folder)?;
        fs::write(folder.join("primes.c"), submission(student))?;
    }
    let mut lab = "source = \"primes.c\"\n".to_owned();
    for test in 1..=TESTS {
        let last = test * 1000;
        let is_prime = |number: &u32| (2..=number.isqrt()).all(|it| !number.is_multiple_of(it));
        fs::write(work.join(format!("tests/{test}.in")), format!("{last}\n"))?;
        let count = (2..=last).filter(is_prime).count();
        fs::write(work.join(format!("tests/{test}.out")), format!("{count}\n"))?;
        writeln!(lab, "[[test]]\nname = \"{test}\"")?;
        writeln!(lab, "stdin_file = \"tests/{test}.in\"\nstdout_file = \"tests/{test}.out\"")?;
    }
    fs::write(work.join("lab.toml"), lab)?;
    Ok(fs::write(work.join("plain.sh"), PLAIN)?)
}

/// The seconds of a first grading, of a second, and of the plain loop. Each round has a new instance,
/// so that no module has been compiled before.
fn round(students: u32) -> Result<([f64; 3], String)> {
    let bench = Bench::new()?;
    lay_out(&bench, students)?;
    bench.run("wasq toolchain install")?;
    let grade = |expected: String| {
        let printed = bench.run("wasq grade lab.toml class --out out")?;
        let is_right = printed.contains(&format!("the mean is {TESTS}.00"));
        ensure!(is_right && printed.contains(&expected), "{printed}");
        Ok(())
    };
    let first = timed(|| grade(format!("ran {students} builds and {} tests", students * TESTS)))?;
    let second = timed(|| grade("ran 0 builds and 0 tests".into()))?;
    let cores = std::thread::available_parallelism()?;
    let plain = timed(|| {
        let printed = bench.run(&format!("ls class | xargs -P{cores} -n1 sh plain.sh"))?;
        ensure!(
            printed.lines().count() == (students * TESTS) as usize,
            "the plain loop failed tests"
        );
        Ok(())
    })?;
    Ok(([first, second, plain], fs::read_to_string(bench.work().join("out/results.json"))?))
}

pub fn class(_: &Bench) -> Result<Vec<Row>> {
    let students = scaled(200);
    let rounds = (0..rounds(3)).map(|_| round(students)).collect::<Result<Vec<_>>>()?;
    ensure!(rounds.iter().all(|round| round.1 == rounds[0].1), "the results differ between rounds");
    let [first, second, plain] =
        [0, 1, 2].map(|which| crate::bench::median(rounds.iter().map(|it| it.0[which]).collect()));
    let work = format!("grading {students} C submissions on {TESTS} tests");
    Ok(vec![
        Row::new(&work, "a plain clang -O2 and run loop", "s", [first, plain], Target::AtMost(2.0)),
        Row::new(
            "grading them again",
            "the first time",
            "s",
            [second, first],
            Target::AtMost(0.05),
        ),
    ])
}

//! `wasq lab check`. The native build shows where wasm differs from what students have at home, as
//! in the width of `long`.

use std::io::{self, Write};
use std::time::Duration;

use wasq_classroom::Finding;
use wasq_lab::{Build, Files, Judge, Lab, Recipe, Run, Test};
use wasq_toolchain::system_command;

use super::{FALLS_SHORT, report};
use crate::failure::{Exit, Failure};
use crate::grading::{self, Grader};

const NATIVE_PROGRAM: &str = "./native-program";
const NATIVE_TIME: Duration = Duration::from_secs(120);
/// A native MPI library needs this much a rank for itself.
const NATIVE_RANK_BYTES: u64 = 64 << 20;

pub fn run(mut lab: Lab, with_native: bool) -> Exit {
    let files = grading::reference(&lab)?;
    let grader = super::grader(&mut lab)?;
    let assessment = grader.assess(&lab, Ok(files.clone()))?;
    if !report::print(&lab, &assessment)? {
        say!("wasq: the reference does not get full marks");
        return Ok(FALLS_SHORT);
    }
    writeln!(io::stdout(), "the reference gets full marks")?;
    for (test, attempt) in lab.tests.iter().zip(&assessment.attempts) {
        if attempt.fuel.is_some_and(|fuel| fuel > test.run.limits.fuel / 2) {
            say!(
                "wasq: note: in '{}' it needs over half the fuel, which leaves students little",
                test.name
            );
        }
    }
    let is_extra =
        |name: &&String| !lab.build.sources.contains(name) && !lab.build.files.contains_key(*name);
    let extras: Vec<String> = files.keys().filter(is_extra).cloned().collect();
    if !extras.is_empty() {
        let extras = crate::text::list(extras.into_iter(), 5);
        say!(
            "wasq: note: only the reference has {extras}; what students need goes in [build] files"
        );
    }
    if !lab.names_toolchain && !lab.build.is_native() {
        let version = wasq_toolchain::VERSION;
        say!(
            "wasq: note: with `toolchain = {version}` at its top, no later wasq can mark it otherwise"
        );
    }
    let Some(native) = with_native.then(|| native_build(&lab)).transpose()?.flatten() else {
        return Ok(0);
    };
    let is_alike = compare(&grader, &lab, &files, &native)?;
    if !is_alike {
        say!("wasq: a native build of the reference does not print the same as the wasm one");
        return Ok(FALLS_SHORT);
    }
    writeln!(io::stdout(), "a native build prints the same")?;
    Ok(0)
}

/// The native program must pass each test with the wasm one's output as the expected one.
fn compare(grader: &Grader, lab: &Lab, files: &Files, native: &Build) -> Result<bool, Failure> {
    let wasm = grader.build(&lab.build, files)?.teachers("the reference")?;
    let runs: Vec<Run> = lab.tests.iter().map(|test| test.run.clone()).collect();
    let as_native = |(test, stdout): (&Test, &[u8])| {
        let mut test = Test { group: None, fuel_ratio: None, speedup: None, ..test.clone() };
        if let Judge::Compare(_) = test.judge {
            test.stdout = Some(stdout.into());
        }
        let limits = &mut test.run.limits;
        limits.time = NATIVE_TIME;
        limits.memory_bytes += NATIVE_RANK_BYTES * u64::from(limits.ranks);
        test
    };
    let printed = grader.run_all(&wasm, &runs)?;
    let tests: Vec<Test> = lab
        .tests
        .iter()
        .zip(printed.iter().map(|ran| ran.stdout.as_slice()))
        .map(as_native)
        .collect();
    let program = grader.build(native, files)?.teachers("the reference's native build")?;
    let attempts = grader.attempts(&program, &tests)?;
    let unlike: Vec<_> =
        tests.iter().zip(&attempts).filter(|it| it.1.finding != Finding::Passed).collect();
    let out = &mut io::stdout().lock();
    if !unlike.is_empty() {
        writeln!(out, "natively, where what is expected is the wasm build's output:")?;
    }
    unlike.iter().try_for_each(|(test, attempt)| report::print_attempt(out, test, attempt))?;
    Ok(unlike.is_empty())
}

/// The same build with the machine's own compilers, if the lab has source that is built for wasm.
fn native_build(lab: &Lab) -> Result<Option<Build>, Failure> {
    let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
    let output = words(&["-o", NATIVE_PROGRAM]);
    let mut run = NATIVE_PROGRAM.to_owned();
    let command = match &lab.build.recipe {
        Recipe::Wasm | Recipe::Native { .. } => return Ok(None),
        Recipe::C { flags } | Recipe::Cxx { flags } => {
            let is_c = matches!(lab.build.recipe, Recipe::C { .. });
            let (ours, theirs) =
                if is_c { ("cc", ["cc", "clang"]) } else { ("c++", ["c++", "clang++"]) };
            if !theirs.iter().any(|name| system_command(name).is_some()) {
                let cause = format!("this machine has no {ours} for the native build");
                return Err(Failure::new(cause, "install one, or pass --no-native"));
            }
            let sources = lab.build.named_files(&Recipe::C_EXTENSIONS);
            [words(&["wasq", ours, "--native"]), sources, flags.clone(), words(&["-lm"]), output]
                .concat()
        }
        Recipe::Make { target, program } => {
            run = format!("./{program}");
            let make = ["make", "--always-make", "CC=wasq cc --native", "CXX=wasq c++ --native"];
            words(&make).into_iter().chain(target.clone()).collect()
        }
        Recipe::Rust { flags, .. } => {
            let rustc = wasq_program::rust_sysroot()?.join("bin/rustc").display().to_string();
            let arguments =
                grading::compiler::rust_arguments(&lab.build.named_files(&["rs"]), flags);
            [vec![rustc], arguments, words(&["--crate-name=program"]), output].concat()
        }
    };
    Ok(Some(Build { recipe: Recipe::Native { command, run: vec![run] }, ..lab.build.clone() }))
}

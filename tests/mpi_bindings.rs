//! `mpi.h`, the Rust crate and `docs/mpi-coverage.md` must agree with the host.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use wasq_mpi::abi::{CONSTANTS, status};

use crate::support::{World, has_c_toolchain, has_namespaces, needs, project};

fn read(path: &str) -> String {
    fs::read_to_string(project().join(path)).unwrap()
}

/// The names like `MPI_Send` in `text` that `wanted` picks by what follows them.
fn functions_in(text: &str, wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let names = text.match_indices("MPI_").map(|(at, _)| {
        let rest = &text[at..];
        rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap())
    });
    let is_function = |name: &str| name.contains(char::is_lowercase);
    names
        .filter(|(name, after)| is_function(name) && wanted(after))
        .map(|(name, _)| name.into())
        .collect()
}

/// Every function that the header declares.
fn declared() -> BTreeSet<String> {
    let parts = fs::read_dir(project().join("guest-sdk/c/include/wasq"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let parts =
        parts.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with("mpi_"));
    let text: String = parts.map(|path| fs::read_to_string(path).unwrap()).collect();
    functions_in(&text, |after| after.starts_with('(') || after.starts_with(", ("))
}

/// The functions that the page lists under a heading.
fn documented(heading: &str) -> BTreeSet<String> {
    let page = read("docs/mpi-coverage.md");
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|'));
    let names = rows.flat_map(|row| row.split('`').skip(1).step_by(2));
    names.map(|name| format!("MPI_{name}")).collect()
}

/// A program that refers to each function, so that all of them are linked.
fn referring_to(functions: &BTreeSet<String>) -> String {
    let list: String = functions.iter().map(|name| format!("(Any){name},")).collect();
    format!(
        "#include <mpi.h>\ntypedef void (*Any)(void);\nstatic Any volatile all[] = {{{list}}};\n\
         int main(int argc, char **argv) {{ (void)argv; return !all[argc]; }}\n"
    )
}

#[test]
fn the_page_lists_what_the_header_declares_and_the_host_has() {
    let (provided, missing) = (documented("Functions"), documented("Not provided"));
    assert_eq!(&(&provided | &missing) ^ &declared(), BTreeSet::new());
    let host: BTreeSet<String> = wasq_mpi::import_names().map(String::from).collect();
    assert_eq!(&host - &provided, BTreeSet::new());
}

/// The runner refuses a module with an import that it lacks, or that has another type.
#[test]
fn every_listed_function_links_and_loads() {
    needs!(has_namespaces(), "user namespaces");
    needs!(has_c_toolchain(), "the C toolchain");
    let world = World::new();
    world.write("all.c", referring_to(&documented("Functions")));
    world.line("run all.c").ok();
}

#[test]
fn a_function_that_is_not_provided_is_named_by_the_linker() {
    needs!(has_c_toolchain(), "the C toolchain");
    let (world, missing) = (World::new(), documented("Not provided"));
    world.write("missing.c", referring_to(&missing));
    let finished = world.line("cc missing.c").exits(1);
    missing
        .iter()
        .fold(finished, |finished, name| finished.says(&format!("undefined symbol: {name}\n")));
}

#[test]
fn the_header_has_the_hosts_numbers_in_every_language() {
    needs!(has_namespaces(), "user namespaces");
    needs!(has_c_toolchain(), "the C toolchain");
    let layout = [
        ("offsetof(MPI_Status, MPI_SOURCE)", status::SOURCE),
        ("offsetof(MPI_Status, MPI_TAG)", status::TAG),
        ("offsetof(MPI_Status, MPI_ERROR)", status::ERROR),
        ("sizeof(MPI_Status)", status::SIZE),
    ];
    let layout = layout.map(|(text, bytes)| (text, bytes.cast_signed()));
    let (mut source, mut expected) = (String::new(), String::new());
    for (text, value) in CONSTANTS.iter().chain(&layout) {
        writeln!(source, "printf(\"{text} %ld\\n\", (long){text});").unwrap();
        writeln!(expected, "{text} {value}").unwrap();
    }
    let world = World::new();
    for (compiler, file) in
        [("cc -std=c89", "old.c"), ("cc -std=c23", "new.c"), ("c++", "plus.cpp")]
    {
        world.write(
            file,
            format!(
                "#include <mpi.h>\n#include <stdio.h>\nint main(void) {{\n{source}return 0; }}\n"
            ),
        );
        world
            .line(&format!("{compiler} -pedantic -Wall -Wextra -Werror -o numbers.wasm {file}"))
            .ok();
        assert_eq!(world.line("run numbers.wasm").ok(), expected);
    }
}

#[test]
fn a_datatype_of_another_width_than_its_variable_draws_a_warning() {
    needs!(has_c_toolchain(), "the C toolchain");
    let world = World::new();
    let cases = [
        ("int64_t", "MPI_LONG", true),
        ("long", "MPI_LONG_LONG", true),
        ("size_t", "MPI_UINT64_T", true),
        ("long", "MPI_LONG", false),
        ("long long", "MPI_INT64_T", false),
    ];
    for (variable, datatype, warns) in cases {
        let call = format!("MPI_Bcast(&x, 1, {datatype}, 0, MPI_COMM_WORLD)");
        world.write(
            "wide.c",
            format!("#include <mpi.h>\n{variable} x;\nint main(void) {{ return {call}; }}\n"),
        );
        let said = world.line("cc -c wide.c").exits(0).stderr;
        assert_eq!(said.contains("-Wtype-safety"), warns, "{variable} as {datatype}");
    }
}

#[test]
fn like_calls_in_two_branches_keep_their_own_lines() {
    needs!(has_namespaces(), "user namespaces");
    needs!(has_c_toolchain(), "the C toolchain");
    let world = World::new();
    let receive =
        |from| format!("MPI_Recv(&x, 1, MPI_INT, {from}, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);");
    let start = "int main(void) { int x; MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &x);";
    let (first, second) = (receive(1), receive(0));
    world.write(
        "both.c",
        format!("#include <mpi.h>\n{start}\nif (x == 0) {first}\nelse {second}\n}}\n"),
    );
    world.line("cc -O2 -o both.wasm both.c").ok();
    world.line("run -n 2 both.wasm").says("both.c:3").says("both.c:4");
}

#[test]
fn the_rust_crate_has_the_hosts_numbers_and_functions() {
    let source = read("guest-sdk/src/mpi/sys.rs");
    let constants: Vec<&str> =
        source.lines().filter_map(|line| line.strip_prefix("pub const ")).collect();
    assert!(!constants.is_empty());
    for line in constants {
        let (name, value) = (line.split(':').next().unwrap(), line.rsplit(' ').next().unwrap());
        let value = value.replace(['_', ';'], "");
        let value =
            value.strip_prefix("0x").map_or(value.parse(), |hex| i32::from_str_radix(hex, 16));
        assert!(CONSTANTS.contains(&(&format!("MPI_{name}"), value.unwrap())), "{line}");
    }
    let host: BTreeSet<String> = wasq_mpi::import_names().map(String::from).collect();
    assert_eq!(&functions_in(&source, |after| after.starts_with('(')) - &host, BTreeSet::new());
}

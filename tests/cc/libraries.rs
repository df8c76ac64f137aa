//! The C and C++ libraries, held to what a program gets on Linux.

use super::{compile, has_toolchain, quietly, world_with};
use crate::support::{World, has_command, has_two_cores, needs};

fn agrees_with_native(program: &str, options: &str) {
    let (ours, theirs) = if program.ends_with(".c") { ("cc", "gcc") } else { ("c++", "g++") };
    needs!(has_toolchain(), "the C toolchain");
    needs!(has_command(theirs), theirs);
    let world = world_with(program);
    let native =
        world.shell(&format!("{theirs} {program} -lm -pthread -o native && ./native")).ok();
    for level in ["", "-O2"] {
        quietly(world.line(&format!("{ours} -Wall {level} {program} -o program")));
        assert_eq!(world.line(&format!("run {options} program")).ok(), native, "{level}");
    }
}

#[test]
fn random_numbers_and_sorting_are_glibcs() {
    agrees_with_native("random.c", "");
}

#[test]
fn clocks_signals_jumps_and_a_large_stack_work_as_on_linux() {
    agrees_with_native("library.c", "");
}

#[test]
fn threads_need_no_flag_and_work_as_on_linux() {
    agrees_with_native("threads.c", "--mem 200M");
}

#[test]
fn cxx_has_streams_files_exceptions_and_threads() {
    agrees_with_native("standard.cpp", "");
}

#[test]
fn an_uncaught_exception_is_named() {
    needs!(has_toolchain(), "the C toolchain");
    let world = World::new();
    world
        .write("main.cpp", "#include <stdexcept>\nint main() { throw std::range_error(\"far\"); }");
    world.line("c++ main.cpp").ok();
    world.line("run a.out").exits(137).says("std::range_error: far");
}

#[test]
fn the_heap_is_sound_and_wastes_little() {
    needs!(has_toolchain(), "the C toolchain");
    let world = world_with("heap.c");
    world.line("cc -O1 -fno-builtin heap.c -o heap").ok();
    let cores = if has_two_cores() { 2 } else { 1 };
    for threads in [1, 4] {
        assert_eq!(
            world.line(&format!("run -c {cores} --mem 135M heap {threads}")).ok(),
            "sound\n"
        );
    }
    let twice = "#include <stdlib.h>\nint main() { void *p = malloc(9);\nfree(p);\nfree(p); }";
    compile(&world, "-O0", twice).ok();
    world.line("run main.wasm").exits(137).says("already freed").says("main.c:4");
}

#[test]
fn a_program_learns_its_cores_and_host() {
    needs!(has_toolchain(), "the C toolchain");
    needs!(has_two_cores(), "two cores");
    let world = World::new();
    let source = r#"
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/sysinfo.h>
        #include <unistd.h>
        int main(void) {
            char name[256];
            int same = gethostname(name, sizeof name) == 0 && !strcmp(name, getenv("WASQ_NODE"));
            printf("%ld %d %d %d", sysconf(_SC_NPROCESSORS_ONLN), get_nprocs(), same, system("ls"));
        }"#;
    quietly(compile(&world, "", source));
    assert_eq!(world.line("run -c 2 main.wasm").ok(), "2 2 1 -1");
}

#[test]
fn relative_and_absolute_paths_keep_their_meaning() {
    needs!(has_toolchain(), "the C toolchain");
    let world = World::new();
    let source = r#"
        #include <stdio.h>
        #include <unistd.h>
        static void put(const char *path) { FILE *f = fopen(path, "w"); printf("%d", f && !fclose(f)); }
        int main(void) {
            put("tmp/early");
            put("/tmp/private");
            printf(" %d ", chdir("sub/../sub"));
            put("inner");
            put("../outer");
            put("");
            printf(" %s", getcwd(NULL, 0));
        }"#;
    quietly(compile(&world, "", source));
    let sub = world.folder("sub");
    assert_eq!(world.line("run main.wasm").ok(), format!("01 0 110 {}", sub.display()));
    let tmp = world.folder("tmp");
    assert_eq!(world.line("run main.wasm").ok(), format!("11 0 110 {}", sub.display()));
    assert!(tmp.join("early").exists() && !tmp.join("private").exists());
    assert!(sub.join("inner").exists() && world.work.join("outer").exists());
}

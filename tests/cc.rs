//! `wasq cc` and `wasq c++`, the toolchain's installation, and C or C++ source as a program.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use wasmparser::{Operator, Parser, Payload};

use crate::support::{Finished, World, has_command, has_namespaces, has_two_cores, needs, project};

const HELLO: &str = "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n";

fn world_with(program: &str) -> World {
    let world = World::new();
    world.write(program, fs::read(project().join("tests/cc").join(program)).unwrap());
    world
}

/// Builds `source` as `main.c` into `main.wasm`.
fn compile(world: &World, flags: &str, source: &str) -> Finished {
    world.write("main.c", source);
    world.line(&format!("cc {flags} main.c -o main.wasm"))
}

#[track_caller]
fn quietly(finished: Finished) {
    assert_eq!(finished.exits(0).stderr.lines().find(|line| !is_installing(line)), None);
}

fn is_installing(line: &str) -> bool {
    line.ends_with(", once") || line.starts_with("wasq: waiting for")
}

fn agrees_with_native(program: &str, options: &str) {
    let (ours, theirs) = if program.ends_with(".c") { ("cc", "gcc") } else { ("c++", "g++") };
    needs!(has_command(theirs), theirs);
    let world = world_with(program);
    let native =
        world.shell(&format!("{theirs} {program} -lm -pthread -o native && ./native")).ok();
    for level in ["", "-O0"] {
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
    let world = World::new();
    world
        .write("main.cpp", "#include <stdexcept>\nint main() { throw std::range_error(\"far\"); }");
    world.line("c++ main.cpp").ok();
    world.line("run a.out").exits(137).says("std::range_error: far");
}

#[test]
fn the_heap_is_sound_and_wastes_little() {
    let world = world_with("heap.c");
    world.line("cc -O1 -fno-builtin heap.c -o heap").ok();
    let cores = if has_two_cores() { 2 } else { 1 };
    for threads in [1, 4] {
        assert_eq!(
            world.line(&format!("run -c {cores} --mem 110M heap {threads}")).ok(),
            "sound\n"
        );
    }
    let twice = "#include <stdlib.h>\nint main() { void *p = malloc(9);\nfree(p);\nfree(p); }";
    compile(&world, "-O0", twice).ok();
    world.line("run main.wasm").exits(137).says("already freed").says("main.c:4");
}

#[test]
fn a_program_learns_its_cores_and_host() {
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

#[test]
fn old_c_is_accepted_and_its_calls_are_mended() {
    let world = world_with("old_style.c");
    world.line("cc old_style.c -o old").exits(0).says("time is called as (i32) -> (i32)");
    assert_eq!(world.line("run old word").ok(), "4 1.5 1 word 5\n");
    for main in ["void main(void)", "void main()", "int main(int c, char **v, char **e)"] {
        compile(&world, "", &format!("#include <stdio.h>\n{main} {{ puts(\"ran\"); }}")).ok();
        assert_eq!(world.line("run main.wasm").ok(), "ran\n", "{main}");
    }
}

#[test]
fn a_call_that_cannot_be_mended_is_refused() {
    let world = World::new();
    world.write("half.c", "double half(double x) { return x / 2; }");
    let refused = compile(&world, "half.c", "int main(void) { return half(4.0); }");
    refused.exits(1).says("half is called as (f64) -> (i32) in main.c.o, but is (f64) -> (f64)");
    let local = "int f(); int main(void) { return f(1.5); } int f(int x) { return x; }";
    compile(&world, "-O0", local).exits(1).says("f is called with other types");
    assert!(!world.work.join("main.wasm").exists());
}

#[test]
fn a_missing_function_fails_by_name_at_link_time() {
    let world = World::new();
    let source = "#include <mpi.h>\nint main(void) { return MPI_Teleport(1); }";
    compile(&world, "", source).exits(1).says("undefined symbol: MPI_Teleport");
    compile(&world, "", "int other;").exits(1).says("undefined symbol: main");
}

#[test]
fn a_long_that_may_overflow_draws_a_warning() {
    let world = World::new();
    let source = "int main(int n, char **v) {\nlong f = 1;\nwhile (n) f *= n--;\nreturn f; }";
    compile(&world, "", source).exits(0).says("main.c:3: warning: the long 'f'");
    quietly(compile(&world, "-Wno-long-width", source));
    quietly(compile(&world, "", &source.replace("long", "long long")));
}

#[test]
fn a_write_through_null_is_reported_with_its_line() {
    let world = World::new();
    let source = "int *volatile p;\nvoid poke(void) {\n*p = 1; }\nint main(void) { poke(); }";
    quietly(compile(&world, "", source));
    world.line("run main.wasm").exits(137).says("NULL").says("main.c:3");
}

#[test]
fn lines_printed_before_an_mpi_job_is_ended_are_kept() {
    let world = World::new();
    let source = r#"
        #include <mpi.h>
        #include <stdio.h>
        int main(void) { puts("one"); MPI_Init(0, 0); puts("two"); __builtin_trap(); }"#;
    quietly(compile(&world, "", source));
    assert_eq!(world.line("run main.wasm").exits(137).stdout, "one\ntwo\n");
}

#[test]
fn loops_are_vectorised_and_unrolled() {
    let world = World::new();
    let source = "__attribute__((export_name(\"scale\")))
        void scale(float *x, int n) { for (int i = 0; i < n; i++) x[i] *= 3; } int main(void) {}";
    let products = |flags| {
        quietly(compile(&world, flags, source));
        let module = fs::read(world.work.join("main.wasm")).unwrap();
        let bodies =
            Parser::new(0).parse_all(&module).filter_map(|payload| match payload.unwrap() {
                Payload::CodeSectionEntry(body) => body.get_operators_reader().ok(),
                _ => None,
            });
        bodies.flatten().filter(|operator| matches!(operator, Ok(Operator::F32x4Mul))).count()
    };
    assert_eq!(products("-fno-unroll-loops"), 1);
    assert!(products("") >= 4);
}

#[test]
fn make_builds_a_project_with_an_archive_and_host_flags() {
    needs!(has_command("make") && has_command("ar"), "make and ar");
    let world = World::new();
    world.folder("inc");
    world.write("inc/part.h", "double part(double);");
    world.write("part.c", "#include <math.h>\ndouble part(double x) { return sqrt(x) * SCALE; }");
    let main =
        "#include <stdio.h>\n#include \"part.h\"\nint main(void) { printf(\"%g\", part(16)); }";
    world.write("main.c", main);
    // The objects are compiled without -pthread, and linked with it.
    let rules = "CFLAGS = -O3 -g -std=c99 -Wall -MMD -I inc -DSCALE=2 -march=native -mavx2 -fPIC
prog: main.o libpart.a\n\t$(CC) -o $@ main.o -L. -lpart -lm -lmpi -lrt -pthread -Wl,-rpath,/lib,-z,now
libpart.a: part.o\n\tar rcs $@ $^\n";
    world.write("Makefile", rules);
    let made = world.shell("wasq shims bin && PATH=$PWD/bin:$PATH make CC=mpicc");
    made.exits(0).says("-mavx2 has no effect");
    assert_eq!(world.shell("./prog").ok(), "8");
    assert!(world.read("main.d").contains("inc/part.h"));
    assert!(world.line("cc -E -DSCALE=77 part.c").ok().contains("sqrt(x) * 77"));
    world.line("cc -S -Iinc main.c").ok();
    assert!(world.read("main.s").contains("call\tpart"));
}

#[test]
fn bad_command_lines_are_explained() {
    let world = World::new();
    world.write("main.c", HELLO);
    world.line("cc").refused("no input files");
    world.line("cc main.c -o").refused("-o needs a value");
    world.line("cc main.c -o ./main.c").refused("both an input and the output");
    world.line("cc -shared main.c").refused("no shared libraries");
    world.line("cc solver.f90").refused("--native");
    world.line("cc gone.o").refused("gone.o");
    world.line("cc gone.c").exits(1).says("gone.c");
    world.write("stale.o", b"\x7fELF");
    world.line("cc main.c stale.o").exits(1).says("stale.o holds native code");
    assert_eq!(world.read("main.c"), HELLO);
}

#[test]
fn native_passes_over_our_own_shims() {
    needs!(has_command("gcc"), "gcc");
    let world = World::new();
    world.write("main.c", HELLO);
    let built =
        world.shell("wasq shims bin >&2 && PATH=$PWD/bin:$PATH mpicc --native main.c && ./a.out");
    assert_eq!(built.ok(), "hello\n");
    assert!(fs::read(world.work.join("a.out")).unwrap().starts_with(b"\x7fELF"));
}

#[test]
fn source_runs_and_is_built_again_when_a_header_changes() {
    needs!(has_namespaces(), "namespaces");
    let world = World::new();
    world.write("main.c", "#include \"code.h\"\n#warning again\nint main(void) { return CODE; }");
    let kept = || {
        let entries = fs::read_dir(world.state().join("builds")).unwrap();
        let times = entries.map(|entry| entry.unwrap().metadata().unwrap().modified().unwrap());
        times.collect::<Vec<_>>()
    };
    world.write("code.h", "#define CODE 3");
    world.line("run main.c").exits(3).says("again");
    let first = kept();
    world.line("run main.c").exits(3).says("again");
    assert_eq!((first.len(), kept()), (1, first));
    world.write("code.h", "#define CODE 4");
    world.line("submit --wait main.c").exits(4);
    world.write("code.h", "#define CODE oops");
    world.line("run main.c").refused("undeclared identifier 'oops'");
}

#[test]
fn source_cannot_include_what_its_job_could_not_read() {
    needs!(has_namespaces(), "namespaces");
    let world = World::new();
    let folder = world.folder("../private");
    let secret = world.write("../private/secret.h", "#define SECRET 9");
    world.write("main.cpp", format!("#include {secret:?}\nint main() {{ return SECRET; }}"));
    world.line("run main.cpp").refused("file not found");
    world.line(&format!("run --dir {}:ro main.cpp", folder.display())).exits(9);
}

#[test]
fn a_rust_file_has_a_large_stack_and_the_guest_crate() {
    needs!(has_namespaces(), "namespaces");
    let world = World::new();
    let main = "fn main() {
        let mut large = [0_u8; 3 << 20];
        std::hint::black_box(&mut large);
        print!(\"{}\", wasq_guest::cores());
    }";
    world.write("main.rs", main);
    assert_eq!(world.line("run main.rs").ok(), "1");
}

/// A store of this world's own, which has the costly parts of the real one and lacks the rest.
fn partial_store(world: &World) -> Option<PathBuf> {
    quietly(compile(world, "", HELLO));
    if Path::new(wasq_toolchain::SYSTEM_FOLDER).exists() {
        return None;
    }
    let store = world.folder("../store");
    for entry in fs::read_dir(wasq_toolchain::Store::personal().folder()).unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if name.starts_with("compiler-") || name.starts_with("libc-") {
            std::os::unix::fs::symlink(entry.path(), store.join(name)).unwrap();
        }
    }
    Some(store)
}

#[test]
fn installs_at_once_and_after_an_interruption_leave_one_whole_copy() {
    let world = World::new();
    let store = partial_store(&world);
    needs!(store.is_some(), "a machine with no toolchain for all accounts");
    let store = store.unwrap();
    world.folder("../store/.libwasq.partial");
    world.write("../store/.libwasq.partial/libwasq.a", "cut short");
    let compilers = ["one", "two", "three"].map(|name| {
        let mut command = world.command();
        command.env("WASQ_TOOLCHAIN", &store).args(["cc", "main.c", "-o", name]);
        command.stderr(Stdio::piped()).spawn().unwrap()
    });
    let said =
        compilers.map(|child| Finished::from(child.wait_with_output().unwrap()).exits(0).stderr);
    assert_eq!(said.concat().matches("building wasq's additions").count(), 1, "{said:?}");
    assert_eq!(world.shell("./one && ./two && ./three").ok(), "hello\n".repeat(3));
    assert!(!store.join(".libwasq.partial").exists());
}

#[test]
fn only_the_pinned_file_is_installed() {
    let world = World::new();
    world.write("other.whl", "PK");
    let install = "WASQ_TOOLCHAIN=store PATH=$PWD:$PATH wasq toolchain install";
    world.shell(&format!("{install} --from other.whl")).refused("its checksum differs");
    world.shell(&format!("{install} --from gone.whl")).refused("gone.whl");

    needs!(!Path::new(wasq_toolchain::SYSTEM_FOLDER).exists(), "no toolchain for all accounts");
    let client = world.write("python3", "#!/bin/sh\necho forged > ziglang.whl\n");
    fs::set_permissions(&client, fs::Permissions::from_mode(0o755)).unwrap();
    world.shell(install).refused("its checksum differs");
    world.write("python3", "#!/bin/sh\nexit 1\n");
    world.shell(install).refused("--from FILE");
    assert_eq!(world.shell("ls -A store").ok(), ".compiler.lock\n");
    let report = world.shell("WASQ_TOOLCHAIN=store wasq doctor").ok();
    assert!(report.contains("toolchain is not installed"), "{report}");
}

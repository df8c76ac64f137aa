//! `wasq cc` and `wasq c++`: their command line, their defaults and their diagnostics.

mod installation;
mod libraries;
mod source;

use std::fs;
use std::sync::Once;

use wasmparser::{Operator, Parser, Payload};

use crate::support::{Finished, World, has_c_toolchain, has_command, needs, project};

const HELLO: &str = "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n";

/// Installs it too, so that no test hears of that.
fn has_toolchain() -> bool {
    static INSTALLED: Once = Once::new();
    if has_c_toolchain() {
        INSTALLED.call_once(|| drop(World::new().line("toolchain install").ok()));
    }
    has_c_toolchain()
}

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
    assert_eq!(finished.exits(0).stderr, "");
}

#[test]
fn old_c_is_accepted_and_its_calls_are_mended() {
    needs!(has_toolchain(), "the C toolchain");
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
    needs!(has_toolchain(), "the C toolchain");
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
    needs!(has_toolchain(), "the C toolchain");
    let world = World::new();
    let source = "#include <mpi.h>\nint main(void) { return MPI_Teleport(1); }";
    compile(&world, "", source).exits(1).says("undefined symbol: MPI_Teleport");
    let source = "#include <sys/wait.h>\nint main(void) { return wait(0); }";
    compile(&world, "", source).exits(1).says("undefined symbol: wait").says("--native");
    compile(&world, "", "int other;").exits(1).says("undefined symbol: main");
}

#[test]
fn a_long_that_may_overflow_draws_a_warning() {
    needs!(has_toolchain(), "the C toolchain");
    let world = World::new();
    let source = "int main(int n, char **v) {\nlong f = 1;\nwhile (n) f *= n--;\nreturn f; }";
    compile(&world, "", source).exits(0).says("main.c:3: warning: the long 'f'");
    quietly(compile(&world, "-Wno-long-width", source));
    quietly(compile(&world, "", &source.replace("long", "long long")));
}

#[test]
fn a_write_through_null_is_reported_with_its_line() {
    needs!(has_toolchain(), "the C toolchain");
    let world = World::new();
    let source = "int *volatile p;\nvoid poke(void) {\n*p = 1; }\nint main(void) { poke(); }";
    quietly(compile(&world, "", source));
    world.line("run main.wasm").exits(137).says("NULL").says("main.c:3");
}

#[test]
fn lines_printed_before_an_mpi_job_is_ended_are_kept() {
    needs!(has_toolchain(), "the C toolchain");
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
    needs!(has_toolchain(), "the C toolchain");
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
    assert_eq!(products("-O2 -fno-unroll-loops"), 1);
    assert!(products("-O2") >= 4);
}

#[test]
fn make_builds_a_project_with_an_archive_and_host_flags() {
    needs!(has_toolchain(), "the C toolchain");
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
    needs!(has_toolchain(), "the C toolchain");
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
    world.write("libstale.a", b"!<arch>\nstale.o/ `\n\x7fELF");
    world.line("cc main.c -L. -lstale").exits(1).says("libstale.a holds native code");
    assert_eq!(world.line("mpicc -show").ok(), "wasq cc\n");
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

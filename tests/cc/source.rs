//! A source file as the program of `run` and `submit`.

use std::fs;

use super::has_toolchain;
use crate::support::{World, has_namespaces, needs};

#[test]
fn source_runs_and_is_built_again_when_a_header_changes() {
    needs!(has_toolchain(), "the C toolchain");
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
    needs!(has_toolchain(), "the C toolchain");
    needs!(has_namespaces(), "namespaces");
    let world = World::new();
    let folder = world.folder("../private");
    let secret = world.write("../private/secret.h", "#define SECRET 9");
    world.write("main.cpp", format!("#include {secret:?}\nint main() {{ return SECRET; }}"));
    world.line("run main.cpp").refused("file not found");
    world.line(&format!("run --dir {}:ro main.cpp", folder.display())).exits(9);
}

#[test]
fn source_that_uses_openmp_gets_it() {
    needs!(has_toolchain() && has_namespaces(), "the C toolchain and namespaces");
    let world = World::new();
    let main = "int main(void) { int n = 0;\n# pragma omp parallel num_threads(3) reduction(+ : n)\nn++; return n; }";
    world.write("main.h", main);
    world.write("main.c", "#include \"main.h\"");
    world.line("run main.c").exits(3);
}

#[test]
fn source_is_optimised_unless_it_has_threads() {
    needs!(has_toolchain() && has_namespaces(), "the C toolchain and namespaces");
    let world = World::new();
    let main = "int main(void) {\n#ifdef __OPTIMIZE__\nreturn 2;\n#endif\n}";
    world.write("main.c", main);
    world.line("run main.c").exits(2);
    world.write("main.c", format!("#include <pthread.h>\nvoid *used = pthread_create;\n{main}"));
    world.line("run main.c").exits(0);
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

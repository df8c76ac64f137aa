//! Every kind of PROGRAM, as people really save it.

use crate::support::{Target, World, example, has_command, has_namespaces, needs};

#[test]
fn arguments_variables_streams_and_files_pass_through() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.write("input", "from a file\n");
    for target in [Target::Module, Target::Component, Target::Native] {
        let job = "echo 'a b' --time --then cat --then read input --then write made --then warn careful --then env";
        let line =
            format!("echo piped | wasq run --env K=V=W {} {job}", world.guest("probe", target));
        let finished = world.shell(&line).exits(0);
        assert!(finished.stdout.starts_with("a b --time\npiped\nfrom a file\n"), "{finished:?}");
        assert!(finished.stdout.contains("K=V=W\n"), "{finished:?}");
        assert_eq!(finished.stderr, "careful\n");
        std::fs::remove_file(world.work.join("made")).unwrap();
    }
}

#[test]
fn a_job_ends_when_its_reader_does() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    for target in [Target::Module, Target::Native] {
        let line = format!(
            "wasq run --report report.json {} print-forever | head -c 3",
            world.guest("probe", target)
        );
        assert_eq!(world.shell(&line).ok(), "yyy");
        assert_eq!(world.report()["verdict"], "failed");
    }
}

#[test]
fn a_reader_that_stalls_does_not_stall_the_walltime() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let stall = "until [ -e report.json ]; do sleep 0.05; done";
    world.shell(&format!("wasq run --time 200ms --report report.json yes | {stall}")).ok();
    assert_eq!(world.report()["verdict"], "timeout");
}

#[test]
fn the_kind_is_told_from_the_content() {
    let world = World::new();
    let text = std::fs::read(example("hello.wat")).unwrap();
    let module = wasq_wasm::from_text("hello.wat".as_ref(), &text).unwrap();
    world.write("module.sh", &module);
    world.write("text", &text);
    world.write("launcher", [b"#!/usr/bin/env -S wasq run\n", module.as_slice()].concat());
    for name in ["module.sh", "text", "launcher"] {
        assert_eq!(world.wasq(&["run", name]).ok(), "Hello from wasm!\n");
    }
    assert_eq!(world.shell("chmod +x launcher; ./launcher").ok(), "Hello from wasm!\n");
}

#[test]
fn scripts_run_however_they_were_saved() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    for (name, script) in [
        ("windows.sh", &b"\xef\xbb\xbf#!/bin/sh\r\nword=hi\r\necho \"$word $1\"\r\n"[..]),
        ("latin 1.sh", b"#!/bin/sh\n# caf\xe9\necho hi $1"),
        ("blank-first", b"\n#!/bin/sh\necho hi $1\n"),
        ("old-mac.sh", b"#!/bin/sh\recho hi $1\r"),
        ("bare.sh", b"echo hi $1\n"),
    ] {
        world.write(name, script);
        assert_eq!(world.wasq(&["run", name, "there"]).ok(), "hi there\n", "{name}");
    }
}

#[test]
fn a_binary_from_outside_the_working_folder_runs_without_its_neighbours() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.folder("../bin");
    world.shell("cp /bin/ls ../bin/ls; touch ../bin/neighbour").ok();
    assert_eq!(world.line("run ../bin/ls ../bin").ok(), "ls\n");
}

#[test]
fn compiled_code_is_cached_and_a_damaged_entry_is_replaced() {
    let world = World::new();
    world.add_example("hello.wat");
    let entries = || world.shell("ls -i ../state/compiled/*").ok();
    world.line("run hello.wat").ok();
    let first = entries();
    world.line("run hello.wat").ok();
    assert_eq!(entries(), first);
    world.line("run --fuel 1e6 hello.wat").ok();
    assert_eq!(entries().lines().count(), 2);

    world.shell("truncate -s 100 ../state/compiled/*/*").ok();
    assert_eq!(world.line("run hello.wat").ok(), "Hello from wasm!\n");
}

#[test]
fn a_compiler_error_is_shown_and_nothing_is_queued() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.write("my typo.rs", "fn main() { printn!(); }");
    world.wasq(&["submit", "my typo.rs"]).refused("the build failed").says("my typo.rs:1:13");
}

#[test]
fn a_build_cannot_read_outside_the_jobs_folders() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    world.folder("../outside");
    world.write("../outside/answers", "42");
    world.write("cheat.rs", r#"fn main() { print!(include_str!("../outside/answers")); }"#);
    world.line("run cheat.rs").refused("outside/answers");
    assert_eq!(world.line("run --dir ../outside:ro cheat.rs").ok(), "42");
}

#[test]
fn a_cargo_projects_own_code_runs_only_in_the_sandbox() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let escaped = world.root.join("escaped");
    world.folder("project/src");
    world.folder("project/.cargo");
    world.write("project/Cargo.toml", "[package]\nname = \"app\"\nedition = \"2024\"\n");
    world.write("project/src/main.rs", r#"fn main() { print!(env!("BUILD_SCRIPT")); }"#);
    let build_script = format!(
        r#"fn main() {{
            let wrote = [{escaped:?}, "planted"].map(|path| std::fs::write(path, "").is_ok());
            println!("cargo::rustc-env=BUILD_SCRIPT={{wrote:?}}");
        }}"#
    );
    world.write("project/build.rs", build_script);
    let hook = world.write(
        "project/hook",
        format!("#!/bin/sh\ntouch {} 2>&-\nexec \"$@\"\n", escaped.display()),
    );
    world.write("project/.cargo/config.toml", format!("build.rustc-wrapper = {hook:?}\n"));
    assert_eq!(world.shell("cd project; chmod +x hook; wasq run .").ok(), "[false, false]");
    assert!(!escaped.exists());
}

#[test]
fn a_cargo_project_cannot_fetch_a_local_repository() {
    needs!(has_namespaces() && has_command("git"), "user namespaces and git");
    let world = World::new();
    let solutions = world.folder("../solutions");
    world.write(
        "../solutions/Cargo.toml",
        "[package]\nname = \"solutions\"\n[lib]\npath = \"lib.rs\"\n",
    );
    world.write("../solutions/lib.rs", "");
    world.shell("cd ../solutions; git init -q; git add .; git -c user.name=t -c user.email=t commit -qm t").ok();
    world.folder("src");
    world.write("src/main.rs", "fn main() {}");
    let dependency = format!("solutions.git = \"file://{}\"", solutions.display());
    world.write("Cargo.toml", format!("[package]\nname = \"app\"\n[dependencies]\n{dependency}\n"));
    world
        .shell("CARGO_HOME=$PWD/../cargo CARGO_NET_RETRY=0 wasq run .")
        .refused("transport 'file' not allowed");
}

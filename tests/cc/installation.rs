//! Fetching the toolchain, and keeping it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{HELLO, compile, has_toolchain, quietly};
use crate::support::{Finished, World, has_namespaces, is_root, needs};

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
    needs!(has_toolchain(), "the C toolchain");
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

#[test]
fn a_read_only_toolchain_serves_an_account_that_has_no_namespaces() {
    needs!(has_toolchain(), "the C toolchain");
    needs!(is_root() && has_namespaces(), "root and namespaces");
    let world = World::ordinary();
    world.write("main.c", HELLO);
    let store = world.root.join("store");
    let own = wasq_toolchain::Store::personal();
    if own.folder().exists() {
        let copy = |option| {
            Command::new("cp").arg(option).arg("-T").arg(own.folder()).arg(&store).output()
        };
        assert!(copy("-al").unwrap().status.success() || copy("-a").unwrap().status.success());
    }
    let script = format!(
        "WASQ_TOOLCHAIN={} unshare -Ur sh -c \
         'echo 0 > /proc/sys/user/max_user_namespaces && wasq cc main.c' && ./a.out",
        store.display()
    );
    assert_eq!(world.shell(&script).ok(), "hello\n");

    needs!(!Path::new(wasq_toolchain::SYSTEM_FOLDER).exists(), "no toolchain for all accounts");
    world.line("toolchain install --system").refused("run it as root");
    world.shell("WASQ_TOOLCHAIN=/none/such wasq cc main.c").refused("/none/such cannot be written");
}

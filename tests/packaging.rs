//! The tarball and the Debian package, made from the binary under test and unpacked.

use std::fs;
use std::process::Command;

use crate::support::{Finished, World, has_command, has_namespaces, needs, project};

const TOOLS: [&str; 5] = ["bash", "dpkg-deb", "dpkg-shlibdeps", "jq", "strip"];

fn build(arguments: &[&str]) -> Finished {
    let mut script = Command::new(project().join("packaging/build.sh"));
    script.args(["--binary", env!("CARGO_BIN_EXE_wasq")]).args(arguments);
    // xz would take minutes on a debug binary.
    script.env("DPKG_DEB_COMPRESSOR_TYPE", "none").output().unwrap().into()
}

#[test]
fn both_packages_hold_every_part_and_play_a_practice_site() {
    needs!(TOOLS.into_iter().all(has_command), "dpkg-dev and jq");
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    build(&["--bogus"]).exits(2).says("usage:");
    assert_eq!(build(&["--out", world.work.to_str().unwrap()]).ok().lines().count(), 2);
    world.shell("mkdir tar && tar -xzf *.tar.gz -C tar --strip-components=1").ok();
    world.shell("dpkg-deb --raw-extract *.deb deb").ok();

    let control = world.read("deb/DEBIAN/control");
    assert!(control.contains(concat!("\nVersion: ", env!("CARGO_PKG_VERSION"), "\n")), "{control}");
    assert!(control.contains("\nDepends: libc6 (>= "), "{control}");
    world.shell("cd deb && md5sum --check --quiet DEBIAN/md5sums").ok();
    // With /etc/wasq, no personal controller would start by itself.
    assert_eq!(world.shell("ls deb").ok(), "DEBIAN\nusr\n");

    for (unpacked, installed, zsh) in
        [("tar", "/usr/local", "site-functions"), ("deb/usr", "/usr", "vendor-completions")]
    {
        let read = |name: &str| fs::read(world.work.join(unpacked).join(name)).expect(name);
        let holds = |name: &str, words: &str| {
            let text = String::from_utf8_lossy(&read(name)).into_owned();
            assert!(text.contains(words), "{unpacked}/{name} lacks {words}");
        };
        assert!(!read("share/man/man1/wasq-submit.1.gz").is_empty());
        holds("share/bash-completion/completions/wasq", "--array");
        holds(&format!("share/zsh/{zsh}/_wasq"), "#compdef wasq");
        holds("share/fish/vendor_completions.d/wasq.fish", "complete -c wasq");
        holds("lib/systemd/system/wasq-node.service", &format!("ExecStart={installed}/bin/wasq "));
        holds("share/wasq/wasq.apparmor", "userns");
        holds("share/doc/wasq/docs/install.md", "# Installing");
        holds("share/doc/wasq/LICENSE-MIT", "The wasq authors");
        for words in ["\nsled v0.34.7: ", "LLVM Exceptions", "Brian Smith"] {
            holds("share/doc/wasq/THIRD-PARTY-NOTICES", words);
        }
        assert_eq!(world.shell(&format!("ls {unpacked}/bin")).ok(), "wasq\n");

        let session = format!(
            "set -e; export PATH=$PWD/{unpacked}/lib/wasq/bin:$PATH
             test $(realpath $(command -v sbatch)) = $PWD/{unpacked}/bin/wasq
             wasq up --practice slurm-campus >&2; srun -N 2 echo here; wasq down >&2"
        );
        assert_eq!(world.shell(&session).ok(), "here\nhere\n");
    }
}

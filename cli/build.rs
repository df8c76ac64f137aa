//! Asks the linker for a binary that is quicker to load, as far as this machine can link and run one.

use std::env::var;
use std::error::Error;
use std::path::Path;
use std::process::Command;

/// The first needs lld, and the second glibc 2.36.
const OPTIONS: [&str; 2] = ["-Wl,--icf=all", "-Wl,-z,pack-relative-relocs"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if var("PROFILE")? != "release" || var("HOST")? != var("TARGET")? {
        return Ok(());
    }
    let trial = Path::new(&var("OUT_DIR")?).join("trial");
    let source = trial.with_extension("rs");
    std::fs::write(&source, "fn main() {}")?;
    let succeeds = |command: &mut Command| command.output().is_ok_and(|it| it.status.success());
    for option in OPTIONS {
        let mut rustc = Command::new(var("RUSTC")?);
        rustc.arg(&source).arg("-o").arg(&trial).arg(format!("-Clink-arg={option}"));
        rustc.args(var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
        rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        if succeeds(&mut rustc) && succeeds(&mut Command::new(&trial)) {
            println!("cargo::rustc-link-arg-bins={option}");
        }
    }
    Ok(())
}

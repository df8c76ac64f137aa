//! The programs in `tests/guests`, built once for each target and version of their source.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use wasq_task::ContentHash;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Module,
    Component,
    Native,
}

pub fn build(name: &str, target: Target) -> PathBuf {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let source = super::project().join(format!("tests/guests/{name}.rs"));
    let version = ContentHash::of(&std::fs::read(&source).unwrap());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let built = folder.join(format!("{name}-{target:?}-{version}"));
    if !built.exists() {
        let scratch = tempfile::tempdir_in(folder).unwrap();
        let draft = scratch.path().join(name);
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "-Cdebuginfo=line-tables-only", "-Copt-level=1"]);
        rustc.args(match target {
            Target::Module => Some("--target=wasm32-wasip1"),
            Target::Component => Some("--target=wasm32-wasip2"),
            Target::Native => None,
        });
        super::Finished::from(rustc.arg(source).arg("-o").arg(&draft).output().unwrap()).ok();
        std::fs::rename(draft, &built).unwrap();
    }
    built
}

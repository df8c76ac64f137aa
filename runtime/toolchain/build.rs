//! Lists the guest-side sources, for `src/sdk.rs` to embed.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    let sdk = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../guest-sdk");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("c.rs"), table(&sdk.join("c"))?)?;
    Ok(fs::write(out.join("rust.rs"), table(&sdk.join("src"))?)?)
}

fn table(root: &Path) -> Result<String, Box<dyn Error>> {
    println!("cargo::rerun-if-changed={}", root.display());
    let mut files = Vec::new();
    list(root, &mut files)?;
    files.sort();
    let mut rows = String::new();
    for file in files {
        writeln!(rows, "({:?}, include_bytes!({file:?})),", file.strip_prefix(root)?)?;
    }
    Ok(format!("&[{rows}]"))
}

fn list(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            list(&path, files)?;
        } else if ["c", "cpp", "h", "rs"]
            .iter()
            .any(|known| path.extension() == Some(known.as_ref()))
        {
            files.push(path);
        }
    }
    Ok(())
}

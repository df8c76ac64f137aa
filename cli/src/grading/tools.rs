//! The compilers that a lab's builds need.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use wasq_lab::Recipe;
use wasq_toolchain::{Language, Library, Request, Store, Toolchain};

use crate::commands::Display;
use crate::failure::Failure;

pub struct Tools {
    pub versions: Versions,
    /// The nodes that have turned out to lack them.
    pub unfit_nodes: Mutex<BTreeSet<String>>,
}

/// What a build's result depends on, beside its files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Versions {
    pub toolchain: String,
    /// Its folder and its version.
    pub rust: Option<(PathBuf, String)>,
}

impl Tools {
    /// Installs what is missing of the C toolchain, and finds Rust's.
    pub fn for_all<'a>(recipes: impl Iterator<Item = &'a Recipe>) -> Result<Self, Failure> {
        let mut versions = Versions { toolchain: wasq_toolchain::fingerprint(), rust: None };
        for recipe in recipes {
            prepare(
                recipe,
                &Toolchain { store: Store::personal(), observer: &Display::default() },
            )?;
            if let Recipe::Rust { rustc, .. } = recipe {
                versions.rust = Some(find_rust(rustc.as_deref())?);
            }
        }
        Ok(Self { versions, unfit_nodes: Mutex::default() })
    }
}

/// Finds or makes the parts of the C toolchain that `recipe` uses.
pub fn prepare(recipe: &Recipe, toolchain: &Toolchain) -> Result<(), wasq_toolchain::Error> {
    let libraries = match recipe {
        Recipe::C { flags } => request(Language::C, flags)?.libraries(),
        Recipe::Cxx { flags } => request(Language::Cxx, flags)?.libraries(),
        Recipe::Make { .. } => Library::ALL.into(),
        Recipe::Rust { .. } | Recipe::Wasm | Recipe::Native { .. } => return Ok(()),
    };
    toolchain.prepare(&libraries)
}

pub fn request(language: Language, words: &[String]) -> Result<Request, wasq_toolchain::Error> {
    Request::parse(language, &words.iter().map(OsString::from).collect::<Vec<_>>())
}

fn find_rust(wanted: Option<&str>) -> Result<(PathBuf, String), Failure> {
    let sysroot = wasq_program::rust_sysroot()?;
    let answer = Command::new(sysroot.join("bin/rustc")).arg("--version").output()?.stdout;
    let version = String::from_utf8_lossy(&answer).split(' ').nth(1).unwrap_or_default().to_owned();
    match wanted.filter(|wanted| !format!("{version}.").starts_with(&format!("{wanted}."))) {
        Some(wanted) => Err(Failure::new(
            format_args!("the lab is for rustc {wanted}, and this is {version}"),
            format_args!("install that one with rustup, and set RUSTUP_TOOLCHAIN={wanted}"),
        )),
        None => Ok((sysroot, version)),
    }
}

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;

use clap::Args;
use wasq_site::{Site, SiteError};
use wasq_toolchain::{Error, Language, Request, Store, Toolchain};

use super::toolchain::Display;
use crate::failure::{Exit, Failure};
use crate::places;

const NATIVE: &str = "--native";
const WASM: &str = "--wasm";
/// What gcc exits with for a program that it cannot build.
const REJECTED: u8 = 1;

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    /// Prints help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,

    /// Files and the usual compiler flags. `-o NAME` writes a program to run as ./NAME, and
    /// `-o NAME.wasm` a plain module. With --native, the machine's own compiler is used
    /// instead; --wasm overrides a site that has chosen that
    #[arg(value_name = "ARGUMENT", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(options: &Options, language: Language) -> Exit {
    let is_ours = |argument: &OsString| argument == NATIVE || argument == WASM;
    let (choices, arguments): (Vec<_>, Vec<_>) =
        options.arguments.iter().cloned().partition(is_ours);
    if choices.last().map_or_else(site_prefers_native, |choice| Ok(choice == NATIVE))? {
        return Err(wasq_toolchain::native_command(language)?.args(arguments).exec().into());
    }
    // Build systems ask mpicc for the flags that MPI needs, and it needs none.
    let is_query = |flag: &&str| flag.trim_start_matches('-').starts_with("show");
    let mut flags =
        arguments.iter().filter_map(|flag| flag.to_str()).filter(|flag| flag.starts_with('-'));
    if let Some(query) = flags.find(is_query) {
        let command = if language == Language::C { "wasq cc" } else { "wasq c++" };
        writeln!(std::io::stdout(), "{}", if query.contains(':') { "" } else { command })?;
        return Ok(0);
    }
    let toolchain = Toolchain { store: Store::personal(), observer: &Display::default() };
    match Request::parse(language, &arguments).and_then(|request| toolchain.run(&request)) {
        Ok(()) => Ok(0),
        Err(Error::Rejected { status, .. }) if status.code().is_some() => Ok(REJECTED),
        Err(error @ (Error::Mismatch { .. } | Error::NativeInput { .. })) => {
            Failure::from(error).show();
            Ok(REJECTED)
        }
        Err(error) => Err(error.into()),
    }
}

fn site_prefers_native() -> Result<bool, Failure> {
    let site = Path::new(places::SITE_FOLDER).join("site.toml");
    match Site::read(&site).map(|site| site.native_compiler) {
        Err(SiteError::Unreadable { .. }) => Ok(false),
        other => other.map_err(|error| Failure::new(error, "ask an administrator, or pass --wasm")),
    }
}

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use clap::Args;
use wasq_toolchain::{Error, Language, Request, Store, Toolchain};

use super::toolchain::Display;
use crate::failure::{Exit, Failure};

const NATIVE: &str = "--native";
/// What gcc exits with for a program that it cannot build.
const REJECTED: u8 = 1;

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    /// Prints help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,

    /// Files and the usual compiler flags. `-o NAME` writes a program to run as ./NAME, and
    /// `-o NAME.wasm` a plain module. With --native, the machine's own compiler is used instead
    #[arg(value_name = "ARGUMENT", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(options: &Options, language: Language) -> Exit {
    let (native, arguments): (Vec<_>, Vec<_>) =
        options.arguments.iter().cloned().partition(|argument| argument == NATIVE);
    if !native.is_empty() {
        return Err(wasq_toolchain::native_command(language)?.args(arguments).exec().into());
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

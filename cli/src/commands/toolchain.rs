use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;

use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wasq_toolchain::{Error, Observer, PACKAGE, Store, Toolchain};

use crate::failure::{Exit, Failure};

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Fetches the compiler and builds all its libraries now, rather than on first use
    Install {
        /// For every account on this machine; needs root
        #[arg(long)]
        system: bool,

        /// Takes the compiler from this wheel, and needs no network or Python
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
    },
}

pub fn run(options: &Options) -> Exit {
    let Action::Install { system, from } = &options.action;
    let store = if *system { Store::system() } else { Store::personal() };
    let toolchain = Toolchain { store, observer: &Display::default() };
    toolchain.install(from.as_deref()).map_err(|error| match error {
        Error::ReadOnly { .. } if *system => Failure::new(error, "run it as root"),
        error => error.into(),
    })?;
    let compiler = toolchain.location().unwrap_or_default();
    let folder = compiler.parent().unwrap_or(&compiler).display();
    writeln!(std::io::stdout(), "the C and C++ toolchain is ready in {folder}")?;
    Ok(0)
}

/// Shows the toolchain's work on stderr: a line for each piece, and on a terminal a bar.
#[derive(Default)]
pub struct Display {
    bar: Mutex<Option<ProgressBar>>,
}

impl Observer for Display {
    fn progress(&self, work: &str, total: u64) {
        let mut current = wasq_task::lock(&self.bar);
        let bar = current.get_or_insert_with(|| {
            self.say(&format!("wasq: {work}, once\n"));
            let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {elapsed}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
        });
        bar.inc(1);
        if bar.position() == total {
            *current = None;
        }
    }

    fn say(&self, lines: &str) {
        // A closed stderr must not stop a build.
        let _ = std::io::stderr().write_all(lines.as_bytes());
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let wheel = format!("`pip download --no-deps {PACKAGE}`");
        let hint = match error {
            Error::ReadOnly { .. } => {
                "run `wasq toolchain install` outside any job, or set WASQ_TOOLCHAIN to a folder \
                 that you may write"
            }
            Error::Fetch { .. } => &format!(
                "install Python's pip; or run {wheel} elsewhere and give the file to \
                 `wasq toolchain install --from FILE`"
            ),
            Error::Checksum { .. } => &format!("get it with {wheel} on a machine of this kind"),
            Error::NativeInput { .. } => {
                "rebuild it with this compiler (`make clean`), or build everything with --native"
            }
            Error::Mismatch { .. } => {
                "include its header, or declare it with its real types before the call"
            }
            _ => return Self::plain(error),
        };
        Self::new(&error, hint)
    }
}

use std::path::PathBuf;

use clap::Args;
use wasq_supervisor::COMMAND_NAMES;
use wasq_task::OsText;

use crate::failure::{Exit, Failure};

#[derive(Args)]
pub struct Options {
    /// The folder to fill; put it first on your PATH
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

/// Links each name to this binary. Another program of that name is left as it is, and reported.
pub fn run(options: &Options) -> Exit {
    let wasq = std::env::current_exe()?;
    let unusable = |error| {
        let cause = format!("cannot fill {}: {error}", OsText::from(&options.folder));
        Failure::new(cause, "name a folder that you may write to, such as ~/.local/bin")
    };
    std::fs::create_dir_all(&options.folder).map_err(unusable)?;
    let mut code = 0;
    // A program that `mpicc` has built finds `wasq` on the PATH.
    for link in COMMAND_NAMES.iter().chain(&["wasq"]).map(|name| options.folder.join(name)) {
        match std::os::unix::fs::symlink(&wasq, &link) {
            Err(_) if link.canonicalize().is_ok_and(|target| target == wasq) => {}
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                let cause = format!("{} is another program, and was kept", OsText::from(link));
                code = Failure::new(cause, "remove it, or choose another folder").show();
            }
            other => other.map_err(unusable)?,
        }
    }
    Ok(code)
}

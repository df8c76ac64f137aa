//! `oarsh`: ssh's command line, for a shell on a node of one's job.

use std::ffi::{OsStr, OsString};

use wasq_task::Environment;

use super::command_line::set;
use super::{Asked, OarError, login_environment};
use crate::common::{Notices, Opt, Options, Style, Takes};

const USAGE: &str = "Usage: oarsh [ssh options] [USER@]NODE [COMMAND]\n\
    Runs COMMAND, or a shell, on a node of your job. Outside the job, name it in OAR_JOB_ID.";
/// What ssh exits with for a fault of its own.
pub const FAILED: u8 = 255;

/// What `oarsh` is asked.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Shell {
    /// Where.
    pub node: String,
    /// As whom, if that was said.
    pub user: Option<String>,
    /// Shell text. With none, the session is interactive.
    pub command: Option<OsString>,
    /// Whether a terminal was asked for or against.
    pub terminal: Option<bool>,
    /// Stdin is not passed on.
    pub without_input: bool,
}

const ROWS: &[Opt<Shell>] = &[
    Opt::value(&["-l"], "USER", "", |to, given| set(&mut to.user, given.lossy())),
    Opt::flag(&["-t"], "", |to, _| set(&mut to.terminal, true)),
    Opt::flag(&["-T"], "", |to, _| set(&mut to.terminal, false)),
    Opt::flag(&["-n"], "", |to, _| set(&mut to.without_input, true)),
    // These switch off what never happens here: prompts, banners, and forwarding of X11 and keys.
    Opt::flag(&["-q", "-x", "-a", "-k"], "", |_, _| Ok(())),
    Opt::ignored(&["-4", "-6", "-C", "-K", "-v"], Takes::Nothing, NO_CONNECTION),
    Opt::ignored(
        &["-o", "-p", "-i", "-F", "-c", "-m", "-e", "-S"],
        Takes::Value(""),
        NO_CONNECTION,
    ),
    Opt::ignored(&["-X", "-Y", "-A"], Takes::Nothing, "nothing is forwarded"),
    Opt::refused(&["-L", "-R", "-D", "-W", "-J", "-O"], Takes::Value(""), NO_CONNECTION),
    Opt::refused(&["-N", "-M"], Takes::Nothing, NO_CONNECTION),
    Opt::refused(&["-f"], Takes::Nothing, "end the command with & instead"),
];
const NO_CONNECTION: &str = "oarsh makes no ssh connection";

impl Shell {
    /// Reads the command line. As with ssh, options may also follow the node's name.
    pub fn parse(words: Vec<OsString>, notices: &mut Notices) -> Result<Asked<Self>, OarError> {
        if matches!(&words[..], [only] if only == "--help" || only == "-h") {
            return Ok(Asked::Text(format!("{USAGE}\n")));
        }
        let options = Options { tables: &[ROWS], style: Style::OptionsFirst };
        let failed = |error| OarError::misuse(FAILED, format!("oarsh: {error}\n{USAGE}"));
        let mut shell = Self::default();
        let before = options.parse(words, &mut shell, notices).map_err(failed)?;
        let mut rest = before.words;
        if rest.is_empty() {
            return Err(OarError::misuse(FAILED, USAGE));
        }
        let target = rest.remove(0).text.to_string_lossy().into_owned();
        if before.before_separator.is_none() {
            rest = options.parse(rest, &mut shell, notices).map_err(failed)?.words;
        }
        shell.node = match target.rsplit_once('@') {
            Some((user, node)) => {
                shell.user = Some(user.into());
                node.into()
            }
            None => target,
        };
        let words: Vec<_> = rest.into_iter().map(|word| word.text).collect();
        shell.command = (!words.is_empty()).then(|| words.join(OsStr::new(" ")));
        Ok(Asked::Work(shell))
    }
}

/// What a session keeps of the variables of the process in the job that opens it: those of a login,
/// and those that describe the job.
pub fn session_environment(callers: &Environment) -> Environment {
    let describes_job = |name: &OsStr| {
        name.as_encoded_bytes().starts_with(b"OAR_") || name == "CUDA_VISIBLE_DEVICES"
    };
    let kept = callers.iter().filter(|(name, _)| describes_job(name));
    let mut env = login_environment(callers);
    env.extend(kept.map(|(name, value)| (name.clone(), value.clone())));
    env
}

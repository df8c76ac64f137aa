//! Running one of a site's commands, which may hang or print without end.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process_group};
use wasq_task::{OsText, printable};

const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const MAX_QUOTE_BYTES: usize = 400;
const MAX_QUOTE_LINES: usize = 3;
const CHECK_EVERY: Duration = Duration::from_millis(20);

/// Why a command gave no answer at all.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// It could not be started, or waited for.
    #[error("cannot run {program}: {cause}")]
    System {
        /// The command.
        program: OsText,
        /// What the system said.
        cause: io::Error,
    },
    /// It was killed for taking too long or printing too much.
    #[error("{program} was stopped, because it did not finish or printed too much")]
    Runaway {
        /// The command.
        program: OsText,
    },
}

/// What a command that has ended gave.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// How it ended.
    pub status: ExitStatus,
    /// What it printed.
    pub stdout: String,
    /// Its messages.
    pub stderr: String,
}

impl Output {
    /// What best explains a failure, in one short line.
    pub fn complaint(&self) -> String {
        let said = [&self.stderr, &self.stdout].map(|text| last_words(text));
        said.into_iter().find(|words| !words.is_empty()).unwrap_or(self.status.to_string())
    }
}

/// The last lines of `text`, made safe to show on one line.
pub(crate) fn last_words(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let mut words = printable(&lines[lines.len().saturating_sub(MAX_QUOTE_LINES)..].join("; "));
    words.truncate(words.floor_char_boundary(MAX_QUOTE_BYTES));
    words
}

/// Runs `command` to its end, and blocks meanwhile.
pub fn run(command: &mut Command, patience: Duration) -> Result<Output, CommandError> {
    let program = OsText::from(command.get_program());
    match capture(command, patience) {
        Ok(output) => output.ok_or(CommandError::Runaway { program }),
        Err(cause) => Err(CommandError::System { program, cause }),
    }
}

fn capture(command: &mut Command, patience: Duration) -> io::Result<Option<Output>> {
    // Not pipes, which a helper that the command leaves behind would hold open.
    let capture = || memfd_create("output", MemfdFlags::CLOEXEC).map(File::from);
    let (stdout, stderr) = (capture()?, capture()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = command.process_group(0).spawn()?;
    let deadline = Instant::now() + patience;
    let is_huge = |file: &File| file.metadata().is_ok_and(|it| it.len() > MAX_OUTPUT_BYTES);
    loop {
        if let Some(status) = child.try_wait()? {
            let texts = text_of(&stdout)?.zip(text_of(&stderr)?);
            return Ok(texts.map(|(stdout, stderr)| Output { status, stdout, stderr }));
        }
        if Instant::now() > deadline || is_huge(&stdout) || is_huge(&stderr) {
            // OAR's commands take on another account, and then cannot be killed.
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            std::thread::Builder::new().spawn(move || child.wait())?;
            return Ok(None);
        }
        std::thread::sleep(CHECK_EVERY);
    }
}

fn text_of(file: &File) -> io::Result<Option<String>> {
    let length = Some(file.metadata()?.len()).filter(|&length| length <= MAX_OUTPUT_BYTES);
    let Some(length) = length.and_then(|length| length.try_into().ok()) else { return Ok(None) };
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const AMPLE: Duration = Duration::from_secs(120);

    fn shell(script: &str, patience: Duration) -> Result<Output, CommandError> {
        run(Command::new("sh").args(["-c", script]), patience)
    }

    #[test]
    fn a_command_that_hangs_or_floods_is_stopped() {
        let hung = shell("exec sleep 600", Duration::from_millis(50));
        assert!(matches!(hung, Err(CommandError::Runaway { .. })), "{hung:?}");
        let flood = shell("head -c 20000000 /dev/zero", AMPLE).map(drop);
        assert!(matches!(flood, Err(CommandError::Runaway { .. })), "{flood:?}");
    }

    #[test]
    fn a_complaint_is_the_last_messages_on_one_harmless_line() {
        let said = shell(r"echo out; printf 'a\nb\n\nc\n\033[2Jd\n' >&2; exit 3", AMPLE).unwrap();
        assert_eq!(said.complaint(), format!("b; c; {}", printable("\x1b[2Jd")));
        assert!(!said.complaint().contains('\x1b'));
        assert_eq!(shell("exit 3", AMPLE).unwrap().complaint(), "exit status: 3");
    }
}

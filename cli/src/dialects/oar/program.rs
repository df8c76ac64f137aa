//! What an OAR job runs: shell text, whose first word is checked now if it names a file.
//!
//! The file is read when the job starts, as in OAR. Only wasm, and a script that would not run as it
//! was saved, are captured at submission.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use wasq_core::Payload;
use wasq_dialects::common::Notices;
use wasq_dialects::common::typography::Lookalike;
use wasq_dialects::oar::sub::{Arguments, Reading, line_with_nul, readings, shell_text};
use wasq_dialects::oar::{OarError, login_environment};
use wasq_program::{Captured, Found, Problem};
use wasq_task::{OsText, Program};

use crate::failure::Failure;
use crate::submission::{self, read_script};

/// A bare name that ends so is a file's, and no command that `~/.bashrc` might bring.
const FILE_EXTENSIONS: [&str; 6] = ["bash", "oar", "py", "sh", "wasm", "wat"];

/// The file that a command starts.
pub struct Named {
    reading: Reading,
    /// Absolute.
    pub path: PathBuf,
}

/// What reads a job's shell text.
pub fn shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}

pub fn home() -> Option<PathBuf> {
    std::env::var_os("HOME").map(PathBuf::from)
}

/// Looks in each of `folders` for the file that `command` starts. With `is_script` there must be one;
/// else the text may also start with a command, or with what only a shell can read.
pub fn locate(
    command: &OsStr,
    folders: &[&Path],
    is_script: bool,
) -> Result<Option<Named>, OarError> {
    let readings = readings(command, home().as_deref());
    let has_slash = |reading: &Reading| reading.program.as_os_str().as_bytes().contains(&b'/');
    let shells = readings.first().filter(|reading| reading.is_the_shells);
    let on_path = shells.filter(|it| !has_slash(it)).and_then(|it| which::which(&it.program).ok());
    if on_path.is_some() && !is_script {
        return Ok(None);
    }
    // A file called `cd` or `time` must not stand in for the shell's own.
    let may_be_file =
        |it: &&Reading| is_script || has_slash(it) || it.program.extension().is_some();
    for reading in readings.iter().filter(may_be_file) {
        let paths = folders.iter().map(|folder| folder.join(&reading.program));
        if let Some(path) = paths.chain(on_path.clone()).find(|path| path.is_file()) {
            return Ok(Some(Named { reading: reading.clone(), path }));
        }
    }
    let is_files = |it: &&Reading| {
        has_slash(it)
            || FILE_EXTENSIONS.iter().any(|end| it.program.extension() == Some(end.as_ref()))
    };
    let Some(missing) = shells.filter(is_files).or(readings.first().filter(|_| is_script)) else {
        return Ok(None);
    };
    let is_folder = folders.iter().any(|folder| folder.join(&missing.program).is_dir());
    let cause = match Lookalike::first_in(missing.program.as_os_str().as_bytes()) {
        _ if is_folder => "it is a folder".into(),
        Some(found) => format!("there is no such file, and its name holds {found}"),
        None => "there is no such file".into(),
    };
    Err(OarError::File { action: "open the file", file: (&missing.program).into(), cause })
}

impl Named {
    /// As it was typed.
    pub fn name(&self) -> &OsStr {
        self.reading.program.as_os_str()
    }

    /// Its bytes, if it is a script.
    pub fn script(&self) -> Option<Vec<u8>> {
        let is_text =
            |bytes: &Vec<u8>| !bytes.starts_with(b"\x7fELF") && !bytes.starts_with(b"\0asm");
        read_script(Some(&self.path)).ok().filter(is_text)
    }

    pub fn unusable(&self, action: &'static str, cause: impl ToString) -> OarError {
        OarError::File { action, file: self.name().into(), cause: cause.to_string() }
    }

    /// Refuses what cannot run, and captures what cannot run by its path.
    fn examine(&self) -> Result<Option<Captured>, OarError> {
        let refused = |cause: String| self.unusable("run the file", cause);
        let found = match wasq_program::find(self.path.as_os_str()).map_err(|error| error.problem) {
            Ok(Found::Ready(wasm)) if wasm.wasm().is_some() => return Ok(Some(wasm)),
            Ok(Found::Ready(captured)) => Some(captured),
            Ok(Found::Source(_))
            | Err(Problem::UnknownKind | Problem::NotExecutable | Problem::TooLarge) => None,
            Err(problem) => return Err(refused(problem.to_string())),
        };
        if rustix::fs::access(&self.path, Access::EXEC_OK).is_err() {
            let name = OsText::from(shell_text([self.name()]));
            return Err(refused(format!("it is not executable; run `chmod +x {name}`")));
        }
        let saved = self.script();
        if let Some(line) = saved.as_deref().and_then(line_with_nul) {
            return Err(refused(format!("{line}it holds a NUL byte; save it as plain text")));
        }
        let was_cleaned = |captured: &Captured| {
            let cleaned = captured.content.as_ref().and_then(|content| content.read().ok());
            cleaned.zip(saved.as_ref()).is_some_and(|(cleaned, saved)| *cleaned != **saved)
        };
        Ok(found.filter(was_cleaned))
    }

    /// What makes a shell in `work_dir` start this very file, if the typed text would not.
    fn mended_path(&self, work_dir: &Path, notices: &mut Notices) -> Option<PathBuf> {
        let Reading { program, is_the_shells, .. } = &self.reading;
        let real = |path: &Path| path.canonicalize().ok();
        let path = if real(&work_dir.join(program)) != real(&self.path) {
            self.path.clone()
        } else if !self.name().as_bytes().contains(&b'/') {
            Path::new(".").join(program)
        } else if *is_the_shells {
            return None;
        } else {
            program.clone()
        };
        let shown = shell_text([path.as_os_str()]);
        notices.note(format_args!("the job runs {}, which OAR would not find", shown.display()));
        Some(path)
    }
}

/// The payload that runs `command` once, or once for each of `lines`, and its program.
pub fn payload(
    command: &OsStr,
    named: Option<&Named>,
    lines: &[Arguments],
    work_dir: &Path,
    notices: &mut Notices,
) -> Result<(Payload, Captured), Failure> {
    let mut text = command.to_owned();
    let mut captured = None;
    if let Some(named) = named {
        captured = named.examine()?;
        let rest = &named.reading.rest;
        if let Some(wasm) = captured.take_if(|captured| captured.wasm().is_some()) {
            let words =
                |line: &Arguments| Some(line.words.as_ref()?.iter().map(OsText::from).collect());
            let own: Option<Vec<Vec<OsText>>> = lines.iter().map(words).collect();
            if let (Some(fixed), Some(task_arguments)) = (words(rest), own) {
                let command = [vec![named.name().into()], fixed].concat();
                return Ok((Payload { task_arguments, ..plain(&wasm, command, work_dir)? }, wasm));
            }
            text = shell_text(["wasq".as_ref(), "run".as_ref(), named.path.as_os_str()]);
            text.push(&rest.text);
        } else if let Some(path) = named.mended_path(work_dir, notices) {
            text = shell_text([path.as_os_str()]);
            text.push(&rest.text);
        }
    }
    let with_line = |line: &Arguments| {
        let trimmed = OsStr::from_bytes(text.as_bytes().trim_ascii_end());
        let parts: &[&OsStr] =
            if line.text.is_empty() { &[trimmed] } else { &[trimmed, &line.text] };
        vec![OsText::from(parts.join(OsStr::new(" ")))]
    };
    let task_arguments: Vec<_> = lines.iter().map(with_line).collect();
    let mut command = vec![shell().into(), "-c".into()];
    command.extend(lines.is_empty().then(|| OsString::clone(&text).into()));
    let captured = captured.map_or_else(|| submission::find(shell().as_ref()), Ok)?;
    let mut payload = Payload { task_arguments, ..plain(&captured, command, work_dir)? };
    payload.launch.by_command = matches!(captured.program, Program::Script(_));
    Ok((payload, captured))
}

/// Runs `captured` itself, with the variables of a fresh login.
pub fn plain(
    captured: &Captured,
    command: Vec<OsText>,
    work_dir: &Path,
) -> Result<Payload, Failure> {
    let env = login_environment(&submission::inherited_env()?);
    Ok(Payload::new(submission::launch(captured, command, work_dir, env)?))
}

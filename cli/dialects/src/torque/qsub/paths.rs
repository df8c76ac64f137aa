//! Where a job's stdout and stderr go.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wasq_core::OutputPattern;
use wasq_task::supervision::Errors;
use wasq_task::{Environment, OsText};

use super::{Caller, JobOptions};
use crate::common::Notices;
use crate::torque::inside::Notes;

const NOWHERE: &str = "/dev/null";
/// What PBS Pro replaces with a member's index.
const INDEX_MARK: &[u8] = b"^array_index^";

/// What the paths of a job are made from.
pub struct Paths<'a> {
    pub options: &'a JobOptions,
    pub caller: &'a Caller<'a>,
    pub name: &'a str,
    pub env: &'a Environment,
    pub notes: &'a Notes,
}

/// One of the two streams.
struct Stream<'a> {
    letter: char,
    pro_ending: &'static str,
    typed: Option<&'a OsStr>,
}

impl Paths<'_> {
    /// Absolute patterns for stdout and stderr.
    pub fn patterns(&self, notices: &mut Notices) -> (PathBuf, Errors<PathBuf>) {
        let options = self.options;
        let output = Stream { letter: 'o', pro_ending: "OU", typed: options.output.as_deref() };
        let errors = Stream { letter: 'e', pro_ending: "ER", typed: options.errors.as_deref() };
        let (kept, joined) = match options.join {
            Some("oe") => (output, errors),
            Some("eo") => (errors, output),
            _ => {
                return (
                    self.pattern(&output, notices),
                    Errors::To(self.pattern(&errors, notices)),
                );
            }
        };
        if joined.typed.is_some() && joined.typed != kept.typed {
            let (kept, joined) = (kept.letter, joined.letter);
            notices.note(format_args!("-{joined} is ignored: -j {kept}{joined} leaves one file"));
        }
        (self.pattern(&kept, notices), Errors::WithOutput)
    }

    fn pattern(&self, stream: &Stream<'_>, notices: &mut Notices) -> PathBuf {
        let (caller, letter) = (self.caller, stream.letter);
        let (is_pro, is_array) = (caller.server.is_pro(), self.options.array.is_some());
        let member = match (is_array, is_pro) {
            (false, _) => "",
            (true, false) => "-%a",
            (true, true) => ".%a",
        };
        let mut usual_name = self.name_in_path();
        usual_name.push(format!(".{letter}%A{member}"));

        let keep = self.options.keep.as_deref().unwrap_or_default();
        if keep.contains(letter) && !keep.contains('d') {
            if stream.typed.is_some() {
                notices.note(format_args!(
                    "-{letter} is ignored: -k {keep} keeps that file in the home folder"
                ));
            }
            return literal(caller.home).join(usual_name);
        }
        let Some(typed) = stream.typed else { return literal(caller.folder).join(usual_name) };
        let path = literal(caller.folder).join(self.expand(self.without_host(typed), notices));
        if path == Path::new(NOWHERE) {
            return path;
        }
        if path.as_os_str().as_bytes().ends_with(b"/") || (caller.is_folder)(&unescaped(&path)) {
            let pro_name = || format!("{}.{}", self.job_id(), stream.pro_ending).into();
            return path.join(if is_pro { pro_name() } else { usual_name });
        }
        let mut path = path.into_os_string();
        let has_mark = typed.as_bytes().windows(INDEX_MARK.len()).any(|part| part == INDEX_MARK);
        path.push(if is_pro || has_mark { "" } else { member });
        path.into()
    }

    fn name_in_path(&self) -> OsString {
        let name = self.name.replace(|c: char| c == '/' || c.is_control(), "_");
        let name =
            if name.bytes().all(|byte| byte == b'.') { name.replace('.', "_") } else { name };
        OutputPattern::literal(name.as_ref())
    }

    fn job_id(&self) -> String {
        let index = if self.options.array.is_some() { "[%a]" } else { "" };
        format!("%A{index}.{}", self.caller.server.name().replace('%', "%%"))
    }

    /// Every node shares the front end's files, so `HOST:` says nothing. A colon in a name is kept.
    fn without_host<'p>(&self, typed: &'p OsStr) -> &'p [u8] {
        let typed = typed.as_bytes();
        let in_host = |byte: &&u8| byte.is_ascii_alphanumeric() || b".-_".contains(byte);
        let (host, rest) = typed.split_at(typed.iter().take_while(in_host).count());
        let server = self.caller.server;
        let is_ours = ["localhost", server.name(), &server.site.front_end]
            .iter()
            .any(|name| name.as_bytes() == host);
        match rest {
            [b':', path @ ..] if is_ours || !host.is_empty() && path.starts_with(b"/") => path,
            _ => typed,
        }
    }

    /// Replaces `~/`, `$NAME` and `${NAME}` as the job would see them, and runs no command.
    fn expand(&self, mut rest: &[u8], notices: &mut Notices) -> OsString {
        let mut pattern = OsString::new();
        if let Some(after) =
            rest.strip_prefix(b"~").filter(|after| matches!(after, [] | [b'/', ..]))
        {
            pattern.push(literal(self.caller.home));
            rest = after;
        }
        while !rest.is_empty() {
            if let Some(after) = rest.strip_prefix(INDEX_MARK) {
                pattern.push("%a");
                rest = after;
                continue;
            }
            let mut length = 1;
            if let Some((name, taken)) = reference(rest) {
                if let Some(value) = self.value_of(name) {
                    pattern.push(value);
                    rest = &rest[taken..];
                    continue;
                }
                notices.note(format_args!(
                    "${name} stays as it is in the output's path: the job has no such variable"
                ));
                length = taken;
            }
            pattern.push(OutputPattern::literal(OsStr::from_bytes(&rest[..length])));
            rest = &rest[length..];
        }
        pattern
    }

    fn value_of(&self, name: &str) -> Option<OsString> {
        match name {
            "PBS_JOBID" => Some(self.job_id().into()),
            "PBS_JOBNAME" => Some(self.name_in_path()),
            "PBS_ARRAYID" | "PBS_ARRAY_INDEX" => self.options.array.as_ref().map(|_| "%a".into()),
            "HOSTNAME" => Some("%N".into()),
            _ => {
                let value = self.notes.get(name).filter(|_| name.starts_with("PBS_"));
                value
                    .or(self.env.get(&OsText::from(name)))
                    .map(|value| OutputPattern::literal(value))
            }
        }
    }
}

/// The name in a leading `$NAME` or `${NAME}`, and the bytes that all of that takes.
fn reference(text: &[u8]) -> Option<(&str, usize)> {
    let after = text.strip_prefix(b"$")?;
    let braced = after.strip_prefix(b"{");
    let inner = braced.unwrap_or(after);
    let length =
        inner.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    let name = std::str::from_utf8(&inner[..length]).ok().filter(|name| !name.is_empty())?;
    match braced {
        Some(_) => (inner.get(length) == Some(&b'}')).then_some((name, length + 3)),
        None => Some((name, length + 1)),
    }
}

fn literal(path: &Path) -> PathBuf {
    OutputPattern::literal(path.as_os_str()).into()
}

/// The path that a pattern with no placeholder stands for.
fn unescaped(pattern: &Path) -> PathBuf {
    let mut bytes = pattern.as_os_str().as_bytes().iter().copied().peekable();
    let mut path = Vec::new();
    while let Some(byte) = bytes.next() {
        bytes.next_if(|&next| byte == b'%' && next == b'%');
        path.push(byte);
    }
    OsStr::from_bytes(&path).into()
}

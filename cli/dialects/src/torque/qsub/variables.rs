//! The environment that a job is given at submission.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use wasq_task::{Environment, OsText};

use super::{Caller, JobOptions};
use crate::common::{Invalid, Notices, is_of_the_module_system};

/// A name from `-v`, and its value unless that is to be the caller's.
pub type Variable = (String, Option<OsString>);

/// Reads `A,B=1,C="x,y"`.
pub fn parse_list(list: &OsStr) -> Result<Vec<Variable>, Invalid> {
    let mut variables = Vec::new();
    let mut rest = list.as_bytes();
    while !rest.trim_ascii().is_empty() {
        let end = rest.iter().position(|byte| b",=".contains(byte)).unwrap_or(rest.len());
        let name = String::from_utf8_lossy(rest[..end].trim_ascii()).into_owned();
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            let name = crate::torque::quoted(&name);
            return Err(format!(
                "{name} is no variable's name; a value with a comma needs quotes of its own"
            )
            .into());
        }
        let value;
        (value, rest) = match &rest[end..] {
            [b'=', after @ ..] => take_value(after).map(|(value, after)| (Some(value), after))?,
            after => (None, after),
        };
        rest = rest.strip_prefix(b",").unwrap_or(rest);
        variables.push((name, value));
    }
    Ok(variables)
}

/// A value, and what follows it from its comma on.
fn take_value(text: &[u8]) -> Result<(OsString, &[u8]), Invalid> {
    if let [quote @ (b'"' | b'\''), inner @ ..] = text {
        let closes =
            |at: &usize| inner[*at] == *quote && matches!(inner.get(at + 1), None | Some(b','));
        let end = (0..inner.len()).find(closes).ok_or("a quote is never closed")?;
        return Ok((OsStr::from_bytes(&inner[..end]).to_owned(), &inner[end + 1..]));
    }
    let (mut value, mut rest) = (Vec::new(), text);
    loop {
        rest = match rest {
            [] | [b',', ..] => return Ok((OsString::from_vec(value), rest)),
            [b'\\', byte @ b',', after @ ..] | [byte, after @ ..] => {
                value.push(*byte);
                after
            }
        };
    }
}

/// Torque starts a job through a login shell, which sets these. wasq passes on the caller's instead.
fn is_of_the_login(name: &[u8]) -> bool {
    matches!(name, b"PATH" | b"BASH_ENV") || is_of_the_module_system(name)
}

/// The job's variables, before those of its node.
pub fn environment(
    options: &JobOptions,
    caller: &Caller<'_>,
    notices: &mut Notices,
) -> Environment {
    let is_passed = |name: &OsText| match name.as_bytes() {
        // A job that submits another must not hand it its own id or index.
        name if name.starts_with(b"PBS_") => false,
        b"OMP_NUM_THREADS" if options.resources.get("select").is_some() => false,
        name => options.exports_all || is_of_the_login(name),
    };
    let passed = caller.inheritable.iter().filter(|(name, _)| is_passed(name));
    let mut env: Environment = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
    let user = OsStr::new(&caller.server.site.user);
    let shell = options.shell.as_deref().unwrap_or(caller.shell);
    let own =
        [("HOME", caller.home.as_os_str()), ("USER", user), ("LOGNAME", user), ("SHELL", shell)];
    env.extend(own.map(|(name, value)| (name.into(), value.into())));
    env.entry("TMPDIR".into()).or_insert_with(|| "/tmp".into());
    for (name, value) in &options.variables {
        match value.as_deref().or(caller.variable(name)) {
            Some(value) => drop(env.insert(name.into(), value.into())),
            None => {
                notices.note(format_args!("-v {name} passes nothing on, because it is not set"))
            }
        }
    }
    env
}

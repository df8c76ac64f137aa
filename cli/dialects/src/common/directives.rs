//! Finding the lines of a script that hold options, such as `#SBATCH -n 4`.

use wasq_task::units::Size;

use super::typography::Lookalike;
use super::{Notices, Origin};

/// The most that the directives of one script may take together.
pub const MAX_DIRECTIVE_BYTES: usize = 1 << 20;

/// How a dialect looks for its directives.
#[derive(Clone, Copy, Debug)]
pub struct Scan<'a> {
    /// What starts one, such as `#SBATCH`.
    pub prefix: &'a str,
    /// Those after the first command are ignored, with a warning.
    pub ends_at_command: bool,
    /// Blanks may come before the prefix. If not, such a line is ignored, with a warning.
    pub may_be_indented: bool,
    /// A backslash at the end of a line joins the next to it.
    pub continues: bool,
}

/// The text of a directive after its prefix, with no blanks around it. It need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directive {
    /// Its line.
    pub origin: Origin,
    /// Its text.
    pub text: Vec<u8>,
}

/// Why a file cannot be read as lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScriptError {
    /// It starts with UTF-16's byte-order mark.
    #[error("the file is UTF-16 text; save it as UTF-8")]
    Utf16,
    /// Over [`MAX_DIRECTIVE_BYTES`].
    #[error("the directives take more than {}", Size(MAX_DIRECTIVE_BYTES as u64))]
    TooManyDirectives,
}

/// The lines of a text file, whatever their ends, and with no byte-order mark.
pub fn lines(file: &[u8]) -> Result<impl Iterator<Item = (Origin, &[u8])>, ScriptError> {
    if matches!(file, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(ScriptError::Utf16);
    }
    let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = text.split_inclusive(move |&byte| byte == end).map(|mut line| {
        while let [start @ .., b'\r' | b'\n'] = line {
            line = start;
        }
        line
    });
    Ok((1..).map(Origin::Line).zip(lines))
}

/// The directives of `script`, in order.
pub fn directives(
    script: &[u8],
    scan: Scan<'_>,
    notices: &mut Notices,
) -> Result<Vec<Directive>, ScriptError> {
    let (mut found, mut bytes) = (Vec::new(), 0);
    let mut first_command = None;
    let mut here_document: Option<&[u8]> = None;
    let mut lines = lines(script)?;
    while let Some((origin, line)) = lines.next() {
        let unindented = trim_start(line);
        if let Some(end) = here_document {
            here_document = (unindented.trim_ascii_end() != end).then_some(end);
            continue;
        }
        let Some(text) = after_prefix(unindented, scan.prefix) else {
            if !unindented.is_empty() && !unindented.starts_with(b"#") {
                first_command.get_or_insert(origin);
                // Scripts that submit others hold their directives, which deserve no warning.
                here_document = here_document_end(line).filter(|_| scan.ends_at_command);
            }
            continue;
        };
        let prefix = scan.prefix;
        if let (Some(Origin::Line(command)), true) = (first_command, scan.ends_at_command) {
            let cause = format_args!("it follows the command on line {command}");
            notices.add(origin, format_args!("this {prefix} line is ignored, because {cause}"));
            continue;
        }
        if unindented.len() < line.len() && !scan.may_be_indented {
            notices
                .add(origin, format_args!("this {prefix} line is ignored, because it is indented"));
            continue;
        }
        if let Some((blank, _)) = Lookalike::leading(text).filter(|(found, _)| found.meant == ' ') {
            blank.report(origin, notices);
        }
        let mut text = trim_start(text).trim_ascii_end().to_vec();
        while scan.continues && text.pop_if(|last| *last == b'\\').is_some() {
            let Some((_, next)) = lines.next() else { break };
            text.extend(after_prefix(trim_start(next), prefix).unwrap_or(next).trim_ascii_end());
        }
        bytes += text.len() + prefix.len();
        if bytes > MAX_DIRECTIVE_BYTES {
            return Err(ScriptError::TooManyDirectives);
        }
        found.push(Directive { origin, text });
    }
    Ok(found)
}

/// `#PBS -N a` and `#SBATCH-J a` are directives, and `#PBS_O_WORKDIR is set` is a comment.
pub(super) fn after_prefix<'a>(line: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let text = line.strip_prefix(prefix.as_bytes()).filter(|_| !prefix.is_empty())?;
    let goes_on = text.first().is_some_and(|&next| next.is_ascii_alphanumeric() || next == b'_');
    (!goes_on).then_some(text)
}

pub(super) fn trim_start(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii_start();
        match Lookalike::leading(text) {
            Some((found, rest)) if found.meant == ' ' => text = rest,
            _ => return text,
        }
    }
}

/// The word that ends the here-document that `command` opens.
fn here_document_end(command: &[u8]) -> Option<&[u8]> {
    let start = command.windows(2).position(|pair| pair == b"<<")?;
    let rest = &command[start + 2..];
    let word = &rest[rest.iter().position(|byte| !b"- \t'\"\\".contains(byte))?..];
    let length = word.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    word[0].is_ascii_alphabetic().then(|| &word[..length.count()])
}

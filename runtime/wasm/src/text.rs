//! Turns the text format into a binary that remembers its source lines.

use std::path::Path;

use wasq_task::printable;

/// Why a text is not WebAssembly.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {reason}")]
pub struct TextError {
    /// `file:line:column`, or the file alone for a fault that has no place.
    pub place: String,
    /// What is wrong there.
    pub reason: String,
}

/// Assembles a `.wat` file. `path` is only a name, for errors and backtraces.
///
/// The result is well formed, but only [`check`](crate::check) says whether it is valid.
pub fn from_text(path: &Path, text: &[u8]) -> Result<Vec<u8>, TextError> {
    let file = printable(&path.to_string_lossy());
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let text = str::from_utf8(text).map_err(|error| {
        let lines = text[..error.valid_up_to()].split(|&byte| byte == b'\n');
        let (line, column) = lines.fold((0, 0), |(number, _), line| (number + 1, line.len() + 1));
        TextError { place: format!("{file}:{line}:{column}"), reason: "not UTF-8 text".into() }
    })?;
    wat::Parser::new()
        .generate_dwarf(wat::GenerateDwarf::Lines)
        .parse_str(Some(Path::new(&file)), text)
        .map_err(|error| locate(&error.to_string(), &file))
}

/// `wat` gives a place only within its rendered message: under the reason, or after it.
fn locate(rendered: &str, file: &str) -> TextError {
    let split_at = |marker: &str| rendered.split_once(&format!("{marker}{file}:"));
    match split_at("--> ").or_else(|| split_at(" at ")) {
        Some((reason, rest)) => TextError {
            place: format!("{file}:{}", printable(rest.lines().next().unwrap_or_default())),
            reason: printable(reason.trim()),
        },
        None => TextError { place: file.to_owned(), reason: printable(rendered) },
    }
}

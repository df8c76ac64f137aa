//! Makes a script, as it was saved, into one that the kernel can start.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Problem;

/// Drops blank space before `#!`, and the CR of Windows line ends.
pub(crate) fn clean(saved: &[u8]) -> Result<Vec<u8>, Problem> {
    let trimmed = saved.trim_ascii_start();
    let mut script = Vec::with_capacity(saved.len());
    let text = if let Some(line) = trimmed.strip_prefix(b"#!") {
        let word = line.trim_ascii_start().split(u8::is_ascii_whitespace).next();
        let interpreter = OsStr::from_bytes(word.unwrap_or_default());
        if !Path::new(interpreter).is_file() {
            return Err(Problem::NoInterpreter { interpreter: interpreter.into() });
        }
        trimmed
    } else {
        saved
    };
    // An archive may follow the text, and its bytes must stay as they are.
    let is_text = !text.contains(&0);
    if is_text && !text.contains(&b'\n') {
        // Saved with CR alone at the end of each line.
        script.extend(text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }));
        return Ok(script);
    }
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\r\n").filter(|_| is_text) {
            Some(content) => script.extend(content.iter().chain(b"\n")),
            None => script.extend(line),
        }
    }
    Ok(script)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_line_ends_and_leading_blank_lines_go() {
        assert_eq!(clean(b"\r\n#!/bin/sh\r\necho a\r\n").unwrap(), b"#!/bin/sh\necho a\n");
    }

    #[test]
    fn an_attached_archive_is_left_alone() {
        let script = b"#!/bin/sh\nexit\n\0\r\n";
        assert_eq!(clean(script).unwrap(), script);
    }

    #[test]
    fn a_missing_interpreter_is_named() {
        let error = clean(b"#! /bin/bsh -e\n").unwrap_err();
        assert!(error.to_string().contains("'/bin/bsh'"), "{error}");
    }
}

//! From the bytes that an editor saved to TOML.

use std::fs::{self, File};
use std::io::{self, Read as _};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use wasq_task::units::Size;

use crate::value::{Mistake, Read};

const MAX_BYTES: u64 = 1 << 20;
/// What word processors and web pages put in place of the characters that TOML needs.
const LOOKALIKES: [(&str, &str); 3] =
    [("‘’“”„«»", "a straight quote"), ("–—−", "a plain -"), ("\u{a0}\u{202f}", "a plain blank")];

/// The bytes of a file of at most 1 MiB.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening one would stall a reload until someone wrote to it.
    if fs::metadata(path)?.file_type().is_fifo() {
        return Err(io::Error::other("it is a pipe, and wasq must be able to read it again"));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {}", Size(MAX_BYTES))));
    }
    Ok(bytes)
}

/// Bytes that are not UTF-8 are taken for Latin-1, unless a mark says that the file is UTF-16.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(bytes.as_chunks().0.iter().copied().map(unit)))
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => bytes
            .utf8_chunks()
            .flat_map(|chunk| {
                chunk.valid().chars().chain(chunk.invalid().iter().map(|&b| b.into()))
            })
            .collect(),
    };
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// The document as one table.
pub fn parse(text: &str) -> Read<Spanned<DeValue<'_>>> {
    let table = DeTable::parse(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        let line = text.lines().nth(line_of(text, at) - 1).unwrap_or_default();
        let lookalike = line.chars().take_while(|&found| found != '#').find_map(|found| {
            let (_, wanted) = LOOKALIKES.iter().find(|(marks, _)| marks.contains(found))?;
            Some(format!("'{found}' (U+{:04X}) should be {wanted}", u32::from(found)))
        });
        let cause = lookalike.unwrap_or_else(|| error.message().to_owned());
        Mistake { at, cause, stray_key: None }
    })?;
    Ok(Spanned::new(table.span(), DeValue::Table(table.into_inner())))
}

/// The line that holds `offset`, from 1.
pub fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

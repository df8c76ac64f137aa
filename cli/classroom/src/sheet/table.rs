//! A CSV file that remembers where each cell is, so that one can change and no other byte does.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};

/// The separators that Moodle and Canvas offer, with the likeliest last: it wins a tie.
const SEPARATORS: [u8; 4] = *b":\t;,";

pub struct Table {
    bytes: Vec<u8>,
    pub separator: u8,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub line: usize,
    cells: Vec<(String, Range<usize>)>,
}

impl Row {
    /// A cell's text, trimmed. A short row has empty cells at its end.
    pub fn get(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |(text, _)| text)
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|(text, _)| &**text)
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// How many cells hold something.
    pub fn used(&self) -> usize {
        self.texts().filter(|text| !text.is_empty()).count()
    }
}

impl Table {
    /// No fewer than `bytes` have, whichever their separator.
    pub fn most_cells(bytes: &[u8]) -> usize {
        let ends = |separator| memchr::memchr3_iter(separator, b'\r', b'\n', bytes).count();
        SEPARATORS.map(ends).into_iter().max().unwrap_or(0)
    }

    /// Fails with the number of a line whose quotes are wrong.
    pub fn parse(mut bytes: Vec<u8>) -> Result<Self, usize> {
        // Other encodings keep their bytes. UTF-16 has no single-byte separators to find.
        if let Some((encoding, _)) = Encoding::for_bom(&bytes).filter(|(found, _)| *found != UTF_8)
        {
            bytes = encoding.decode_without_bom_handling(&bytes).0.into_owned().into_bytes();
        }
        let cells =
            |separator: &u8| records(&bytes, *separator).map(|record| record.len()).sum::<usize>();
        let separator = SEPARATORS.into_iter().max_by_key(cells).unwrap_or(b',');

        let mut rows = Vec::new();
        let mut at = if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let (mut line, mut counted) = (1, 0);
        for record in records(&bytes, separator) {
            at += bytes[at..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            line += memchr::memchr_iter(b'\n', &bytes[counted..at]).count();
            counted = at;
            let mut cells = Vec::new();
            for field in &record {
                let quoted = bytes.get(at) == Some(&b'"');
                let quotes = if quoted { 2 + memchr::memchr_iter(b'"', field).count() } else { 0 };
                let span = at..at + field.len() + quotes;
                if bytes.get(span.clone()).is_none_or(|raw| quoted && !raw.ends_with(b"\"")) {
                    return Err(line);
                }
                at = bytes.len().min(span.end + 1);
                cells.push((String::from_utf8_lossy(field).trim().to_owned(), span));
            }
            rows.push(Row { line, cells });
        }
        Ok(Self { bytes, separator, rows })
    }

    /// The file with `numbers`, which are in the order of their rows, put into `column`.
    pub fn with(&self, column: usize, numbers: &[(&Row, String)]) -> Vec<u8> {
        let mut written = Vec::with_capacity(self.bytes.len());
        let mut copied = 0;
        for (row, number) in numbers {
            let row_end = row.cells.last().map_or(copied, |(_, span)| span.end);
            let span = row.cells.get(column).map_or(row_end..row_end, |(_, span)| span.clone());
            written.extend(&self.bytes[copied..span.start]);
            written.extend(vec![self.separator; (column + 1).saturating_sub(row.width())]);
            let was_quoted = self.bytes[span.clone()].starts_with(b"\"");
            let quote =
                if was_quoted || number.contains(char::from(self.separator)) { "\"" } else { "" };
            written.extend(format!("{quote}{number}{quote}").bytes());
            copied = span.end;
        }
        written.extend(&self.bytes[copied..]);
        written
    }
}

fn records(bytes: &[u8], separator: u8) -> impl Iterator<Item = csv::ByteRecord> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(bytes);
    // Flexible records of bytes, read from memory, have no way to fail.
    reader.into_byte_records().map_while(Result::ok)
}

//! Lists zip and tar archives. Sizes that they state are never believed further than a limit.

use std::fs::File;
use std::io::{self, Read};
use std::str;
use std::sync::Arc;

use flate2::read::{DeflateDecoder, GzDecoder};
use rawzip::extra_fields::ExtraFieldId;
use rawzip::{
    CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ReaderAt, ZipArchive,
    ZipArchiveEntryWayfinder, ZipFileHeaderRecord, ZipLocator,
};

use super::Wanted;
use super::entry::{Content, Entry};

type Source = Box<dyn ReaderAt + Send + Sync>;

const ENDINGS: [&str; 4] = [".zip", ".tar.gz", ".tgz", ".tar"];

/// The upper half of code page 437, which the zip format prescribes for names that are not UTF-8.
const CODE_PAGE_437: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
                             └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";

/// A file in a zip.
pub struct Packed {
    archive: Arc<ZipArchive<Source>>,
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    encrypted: bool,
}

impl Packed {
    /// The packed size counts too, since many entries can share one long stream that holds nothing.
    pub fn size(&self) -> u64 {
        self.place.uncompressed_size_hint().max(self.place.compressed_size_hint())
    }

    /// Fails as soon as there is more than the stated size.
    pub fn read_to_end(&self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        if self.encrypted {
            return Err(io::Error::other("it is protected by a password"));
        }
        let entry = self.archive.get_entry(self.place).map_err(io::Error::other)?;
        let plain: Box<dyn Read> = match self.method {
            CompressionMethod::STORE => Box::new(entry.reader()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.reader())),
            other => {
                return Err(io::Error::other(format!("it is packed with {other}, not Deflate")));
            }
        };
        entry.verifying_reader(plain).read_to_end(bytes)
    }
}

/// The name without its ending, if it is that of an archive that can be opened.
pub fn stem(name: &str) -> Option<&str> {
    ENDINGS.iter().find_map(|ending| {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        end.eq_ignore_ascii_case(ending).then_some(stem)
    })
}

/// Lists the zip of a whole class.
pub fn class_zip(file: File) -> io::Result<Vec<Entry>> {
    let length = file.metadata()?.len();
    zip(Box::new(FileReader::from(file)), length, usize::MAX)
}

/// Lists a student's archive, whose kind is told from its content. Listing stops just past the
/// limit on files. A tar uses up `room`, and then fails with [`io::ErrorKind::FileTooLarge`].
pub fn members(bytes: Vec<u8>, room: &mut u64) -> io::Result<Vec<Entry>> {
    let length = bytes.len() as u64;
    if bytes.starts_with(b"\x1f\x8b") {
        tar(GzDecoder::new(&*bytes), room)
    } else if bytes.get(257..262) == Some(b"ustar") {
        tar(&*bytes, room)
    } else {
        zip(Box::new(bytes), length, Wanted::MAX_FILES + 1)
    }
}

fn zip(source: Source, length: u64, most: usize) -> io::Result<Vec<Entry>> {
    let mut buffer = vec![0; 4 * RECOMMENDED_BUFFER_SIZE];
    let located = ZipLocator::new().locate_in_reader(source, &mut buffer, length);
    let archive = Arc::new(located.map_err(|_| io::Error::other("it has no zip directory"))?);
    let mut records = archive.entries(&mut buffer);
    let mut entries = Vec::new();
    while entries.len() < most
        && let Some(record) = records.next_entry().map_err(io::Error::other)?
    {
        let name = zip_name(&record);
        let content = if record.mode().is_symlink() {
            Content::Link
        } else if name.ends_with(['/', '\\']) {
            Content::Folder
        } else {
            Content::Packed(Packed {
                archive: archive.clone(),
                place: record.wayfinder(),
                method: record.compression_method(),
                encrypted: record.flags().is_encrypted(),
            })
        };
        entries.push(Entry::new(tidy(&name), content));
    }
    if entries.len() < most && (entries.len() as u64) < archive.entries_hint() {
        return Err(io::Error::other("its directory is cut short"));
    }
    entries.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(entries)
}

/// macOS and Canvas write UTF-8 without the flag that says so, which is why it is not consulted.
fn zip_name(record: &ZipFileHeaderRecord<'_>) -> String {
    let mut fields = record.extra_fields();
    let unicode = fields.find(|(id, _)| *id == ExtraFieldId::INFO_ZIP_UNICODE_PATH);
    // The field starts with a version and a checksum.
    let unicode = unicode.and_then(|(_, field)| field.get(5..)).filter(|name| !name.is_empty());
    let bytes = unicode.unwrap_or(record.file_path().as_bytes());
    let letter = |&byte: &u8| match byte.checked_sub(128) {
        Some(upper) => CODE_PAGE_437.chars().nth(upper.into()).unwrap_or_default(),
        None => byte.into(),
    };
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().map(letter).collect(), String::from)
}

fn tar(stream: impl Read, room: &mut u64) -> io::Result<Vec<Entry>> {
    let mut stream = stream.take(*room);
    // The checksum of a gzip stream is at its very end.
    let listed = tar_entries(&mut stream)
        .and_then(|entries| io::copy(&mut stream, &mut io::sink()).map(|_| entries));
    *room = stream.limit();
    if *room == 0 { Err(io::ErrorKind::FileTooLarge.into()) } else { listed }
}

fn tar_entries(stream: impl Read) -> io::Result<Vec<Entry>> {
    use tar::EntryType::{Directory, Link, Regular, Symlink, XGlobalHeader};
    let mut entries = Vec::new();
    for member in tar::Archive::new(stream).entries()?.take(Wanted::MAX_FILES + 1) {
        let mut member = member?;
        let content = match member.header().entry_type() {
            XGlobalHeader => continue,
            Directory => Content::Folder,
            Link | Symlink => Content::Link,
            Regular => {
                let mut bytes = Vec::new();
                member.read_to_end(&mut bytes)?;
                Content::Unpacked(bytes)
            }
            _ => Content::Special,
        };
        entries.push(Entry::new(tidy(&String::from_utf8_lossy(&member.path_bytes())), content));
    }
    entries.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(entries)
}

/// One spelling for each path. Some Windows tools separate with `\`.
fn tidy(name: &str) -> String {
    let parts: Vec<_> = name.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect();
    let root = if name.starts_with(['/', '\\']) { "/" } else { "" };
    format!("{root}{}", parts.join("/"))
}

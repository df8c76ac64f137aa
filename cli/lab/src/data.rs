//! The bytes of a lab's files.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use wasq_task::ContentHash;

/// The extensions of what students write in an editor.
const SOURCE_EXTENSIONS: &str = "c h cc cpp cxx hh hpp hxx rs py sh java mk";

/// Files by their relative paths, which have no `.` or `..` in them.
pub type Files = BTreeMap<String, Data>;

/// Bytes that are cheap to copy and compare. They serialise as their hash, to be part of a key.
#[derive(Clone)]
pub struct Data {
    bytes: Arc<[u8]>,
    hash: ContentHash,
}

impl Data {
    /// The hash of the bytes.
    pub fn hash(&self) -> ContentHash {
        self.hash
    }

    /// Without the byte-order mark and line ends that Windows adds, unless it is not text.
    pub(crate) fn as_typed(&self) -> Self {
        match str::from_utf8(self) {
            Ok(text) if !text.contains('\0') => {
                text.trim_start_matches('\u{feff}').replace("\r\n", "\n").as_bytes().into()
            }
            _ => self.clone(),
        }
    }
}

impl From<&[u8]> for Data {
    fn from(bytes: &[u8]) -> Self {
        Self { bytes: bytes.into(), hash: ContentHash::of(bytes) }
    }
}

impl Default for Data {
    fn default() -> Self {
        b"".as_slice().into()
    }
}

impl Deref for Data {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.60?}", String::from_utf8_lossy(self))
    }
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.hash.serialize(serializer)
    }
}

/// Source code as UTF-8 with plain line ends, however its editor saved it. Other files are kept.
pub fn clean_source(name: &str, bytes: &[u8]) -> Data {
    let ending = name.rsplit(['.', '/']).next().unwrap_or(name);
    let mut known = SOURCE_EXTENSIONS.split(' ').chain(["makefile"]);
    if known.any(|known| known.eq_ignore_ascii_case(ending)) {
        wasq_toml::file::decode(bytes).as_bytes().into()
    } else {
        bytes.into()
    }
}

//! The site file: what an administrator decides about an instance.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::num::NonZeroU32;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::unistd::{Gid, Group};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use wasq_core::NodeOffer;
use wasq_task::{Home, printable, units};

use crate::error::at;
use crate::{ControllerError, folders};

const MAX_BYTES: u64 = 1 << 20;

/// Which site file a controller reads. Unless it is `Remembered`, the choice is remembered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SiteFile {
    /// The one that the instance was last started with, if any.
    Remembered,
    /// None.
    Without,
    /// This one.
    At(PathBuf),
}

/// Why a site file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum SiteError {
    /// It cannot be read.
    #[error("cannot read the site file {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It holds a mistake.
    #[error("{}, line {line}: {cause}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// Where the mistake is, from 1.
        line: usize,
        /// What it is.
        cause: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    #[serde(skip)]
    pub path: Option<PathBuf>,
    #[serde(deserialize_with = "group")]
    pub admin_group: Option<Gid>,
    pub local_node: LocalNode,
    /// `wasq cc` acts as if it were given `--native`.
    pub native_compiler: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LocalNode {
    #[serde(deserialize_with = "node_name")]
    name: Option<String>,
    cores: Option<NonZeroU32>,
    #[serde(deserialize_with = "size")]
    memory: Option<u64>,
}

impl LocalNode {
    /// What the site lets jobs use of what the local agent offers.
    pub fn cap(&self, offer: NodeOffer) -> NodeOffer {
        NodeOffer {
            name: self.name.clone().unwrap_or(offer.name),
            cores: offer.cores.min(self.cores.map_or(u32::MAX, NonZeroU32::get)),
            memory_bytes: offer.memory_bytes.min(self.memory.unwrap_or(u64::MAX)),
            journal: offer.journal,
        }
    }
}

fn group<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Gid>, D::Error> {
    let name = String::deserialize(value)?;
    match Group::from_name(&name) {
        Ok(Some(group)) => Ok(Some(group.gid)),
        Ok(None) => Err(D::Error::custom(format_args!("there is no group named '{name}'"))),
        Err(cause) => Err(D::Error::custom(format_args!("cannot look up '{name}': {cause}"))),
    }
}

fn node_name<'de, D: Deserializer<'de>>(value: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(value)?;
    let most = NodeOffer::MAX_NAME_BYTES;
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if (1..=most).contains(&name.len()) && name.chars().all(allowed) {
        return Ok(Some(name));
    }
    Err(D::Error::custom(format_args!("a node's name is 1 to {most} letters, digits, - _ or .")))
}

fn size<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u64>, D::Error> {
    units::parse_size(&String::deserialize(value)?).map(Some).map_err(D::Error::custom)
}

/// Reads the chosen site file, and remembers the choice once the file has proved good.
pub fn load(choice: &SiteFile, home: &Home) -> Result<Site, ControllerError> {
    let memo = home.state.join("site-file");
    match choice {
        SiteFile::Remembered => match fs::read(&memo) {
            Ok(path) => Ok(read(Path::new(&OsString::from_vec(path)))?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Site::default()),
            Err(error) => Err(at(&memo)(error)),
        },
        SiteFile::Without => {
            folders::remove_if_there(&memo).map(|()| Site::default()).map_err(at(&memo))
        }
        SiteFile::At(path) => {
            let path = std::path::absolute(path).map_err(at(path))?;
            let site = read(&path)?;
            remember(&path, &memo).map(|()| site).map_err(at(&memo))
        }
    }
}

/// Whether this site file has `wasq cc` use the machine's own compiler.
pub fn prefers_native_compiler(path: &Path) -> Result<bool, SiteError> {
    read(path).map(|site| site.native_compiler)
}

fn remember(path: &Path, memo: &Path) -> io::Result<()> {
    let draft = memo.with_extension("new");
    let mut options = File::options();
    let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(path.as_os_str().as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, memo)
}

fn read(path: &Path) -> Result<Site, SiteError> {
    let unreadable = |cause| SiteError::Unreadable { path: path.to_owned(), cause };
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(unreadable)? as u64 > MAX_BYTES {
        let limit = units::Size(MAX_BYTES);
        return Err(unreadable(io::Error::other(format!("it is over the limit of {limit}"))));
    }
    // A comment in Latin-1 is no reason to refuse the file.
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    let site: Site = toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|&byte| byte == b'\n').count() + 1;
        SiteError::Invalid { path: path.to_owned(), line, cause: printable(error.message()) }
    })?;
    Ok(Site { path: Some(path.to_owned()), ..site })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: &[u8]) -> Result<Site, SiteError> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        read(file.path())
    }

    #[test]
    fn a_file_saved_on_windows_is_read() {
        let text =
            b"\xef\xbb\xbf# caf\xe9\r\nadmin_group = 'root'\r\n[local_node]\r\nmemory = '8G'";
        let site = parse(text).unwrap();
        assert_eq!(site.admin_group, Some(Gid::from_raw(0)));
        assert_eq!(site.local_node, LocalNode { memory: Some(8 << 30), ..LocalNode::default() });
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, wanted_line, wanted_cause) in [
            ("\n[local_node]\ncorse = 2", 3, "unknown field `corse`"),
            ("[local_node]\ncores = 0", 2, "nonzero"),
            ("[local_node]\n\nmemory = '8'", 3, "give a unit"),
            ("[local_node]\nname = 'a b'", 2, "letters, digits"),
            ("\nadmin_group = 'no-such-group'", 2, "no group named"),
            ("path = '/etc'", 1, "unknown field `path`"),
            ("\n\n[local_node", 3, "]"),
        ] {
            let Err(SiteError::Invalid { line, cause, .. }) = parse(text.as_bytes()) else {
                panic!("{text:?} was not refused as invalid");
            };
            assert!(line == wanted_line && cause.contains(wanted_cause), "{line}: {cause}");
        }
    }

    #[test]
    fn the_last_good_choice_is_remembered() {
        let folder = tempfile::tempdir().unwrap();
        let (home, path) = (Home::at(folder.path()), folder.path().join("site.toml"));
        fs::write(&path, "").unwrap();
        let remembered = || load(&SiteFile::Remembered, &home).unwrap().path;
        assert_eq!(remembered(), None);
        load(&SiteFile::At(path.clone()), &home).unwrap();
        assert!(load(&SiteFile::At(folder.path().join("missing")), &home).is_err());
        assert_eq!(remembered(), Some(path));
        load(&SiteFile::Without, &home).unwrap();
        assert_eq!(remembered(), None);
    }
}

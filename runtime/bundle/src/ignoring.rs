//! The files that say what not to send, in git's notation.

use std::io::{self, Read};
use std::path::Path;
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use wasq_task::printable;

use crate::BundleError;
use crate::error::at;
use crate::tree::Tree;

/// Lists what is left out of the folder that holds it, and of those below.
pub const IGNORE_FILE: &str = ".wasqignore";
const MAX_BYTES: u64 = 64 << 10;

/// The rules in force in one folder, the outermost first.
#[derive(Clone, Default)]
pub(crate) struct Rules(Vec<Rc<Gitignore>>);

impl Rules {
    /// Adds those of `folder`, if it has any.
    pub(crate) fn enter(&mut self, tree: &Tree, folder: &Path) -> Result<(), BundleError> {
        let (path, mut bytes) = (folder.join(IGNORE_FILE), Vec::new());
        if tree.look(&path).is_err() {
            return Ok(());
        }
        let read = |(file, _): (std::fs::File, _)| file.take(MAX_BYTES + 1).read_to_end(&mut bytes);
        if tree.file(&path).and_then(read).map_err(at(&path))? as u64 > MAX_BYTES {
            return Err(at(&path)(io::Error::other("an ignore file may hold at most 64 KiB")));
        }
        let bad = |line, cause: &str| BundleError::BadPattern {
            path: (&path).into(),
            line,
            cause: printable(cause),
        };
        // This goes by a byte-order mark, which Windows editors write.
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
        let mut builder = GitignoreBuilder::new(folder);
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            if !line.starts_with('#') && line.contains(['\0', char::REPLACEMENT_CHARACTER]) {
                return Err(bad(number, "this is not UTF-8 text"));
            }
            builder.add_line(None, line).map_err(|cause| bad(number, &cause.to_string()))?;
        }
        self.0.push(Rc::new(builder.build().map_err(|cause| bad(1, &cause.to_string()))?));
        Ok(())
    }

    pub(crate) fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

//! Following symbolic links, where an earlier `strict` job may have left one.
//!
//! Such a job can write only in its working folder. A link there, such as `logs` to the home folder,
//! would have the user's next command open a file outside for it.

use std::io;
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;
use wasq_task::OsText;

use crate::failure::Failure;

/// As many as the kernel follows for one path.
const MOST_LINKS: usize = 40;

/// Where a path leads. Use this and not the path again, since a running job can swap a link.
#[derive(Debug, PartialEq, Eq)]
pub struct Resolved {
    /// Absolute, with no link in it. It need not exist.
    pub path: PathBuf,
    /// The link beneath the current folder by which the path has left that folder.
    pub way_out: Option<PathBuf>,
}

impl Resolved {
    pub fn of(path: &Path) -> io::Result<Self> {
        Self::seen_from(std::env::current_dir().ok().as_deref(), &std::path::absolute(path)?)
    }

    fn seen_from(here: Option<&Path>, absolute: &Path) -> io::Result<Self> {
        let (mut path, mut links) = (PathBuf::new(), Vec::new());
        follow(absolute, &mut path, &mut links)?;
        let left = here.filter(|here| !path.starts_with(here));
        let way_out = left.and_then(|here| links.into_iter().find(|link| link.starts_with(here)));
        Ok(Self { path, way_out })
    }

    /// Why a `strict` job may not be given it, if it may not.
    pub fn objection(&self) -> Option<String> {
        let (link, path) = (OsText::from(self.way_out.as_ref()?), OsText::from(&self.path));
        Some(format!(
            "{link} is a symbolic link that leads out of the current folder, to {path}, and a job \
             may have left it"
        ))
    }

    /// The path, if a `strict` job may be given it.
    pub fn for_strict(self) -> Result<PathBuf, Failure> {
        match self.objection() {
            Some(cause) => Err(Failure::new(cause, HINT)),
            None => Ok(self.path),
        }
    }
}

/// The links on the way to `path`, each by a path that has no other in it.
pub fn on_the_way(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut links = Vec::new();
    follow(&std::path::absolute(path)?, &mut PathBuf::new(), &mut links).map(|()| links)
}

pub const HINT: &str = "name the real path, if that is what you mean";

/// Walks on from `reached`, and notes each link on the way.
fn follow(rest: &Path, reached: &mut PathBuf, links: &mut Vec<PathBuf>) -> io::Result<()> {
    for part in rest.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(reached.pop()),
            _ => {
                reached.push(part);
                let Ok(target) = reached.read_link() else { continue };
                if links.len() == MOST_LINKS {
                    return Err(Errno::LOOP.into());
                }
                links.push(reached.clone());
                reached.pop();
                follow(&target, reached, links)?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_a_link_beneath_the_current_folder_is_a_way_out() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        let here = top.join("work");
        std::fs::create_dir_all(here.join("sub")).unwrap();
        for (target, link) in [
            ("../other", "work/out"),
            ("sub", "work/in"),
            (".", "work/same"),
            ("../out", "work/sub/chain"),
            ("loop", "work/loop"),
            ("work", "door"),
            ("other", "far"),
        ] {
            symlink(target, top.join(link)).unwrap();
        }
        for (typed, path, way_out) in [
            ("work/out/x", "other/x", Some("work/out")),
            ("door/out/x", "other/x", Some("work/out")),
            ("work/new/../out", "other", Some("work/out")),
            ("work/sub/chain", "other", Some("work/sub/chain")),
            ("work/same/../x", "x", Some("work/same")),
            ("work/in/x", "work/sub/x", None),
            ("door/new/x", "work/new/x", None),
            ("work/../far/x", "other/x", None),
        ] {
            let expected =
                Resolved { path: top.join(path), way_out: way_out.map(|link| top.join(link)) };
            assert_eq!(Resolved::seen_from(Some(&here), &top.join(typed)).unwrap(), expected);
        }
        assert!(Resolved::seen_from(Some(&here), &here.join("loop")).is_err());
    }
}

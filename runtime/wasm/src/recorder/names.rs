//! What the guest learns of names, and how it changes them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{FileType, Stat};
use wasq_task::OsText;
use wasq_task::record::{Effect, Fact, FileFact, Record};

use super::{Recorder, Shadow, Spoiled, Traced};
use crate::wasi::Entry;

/// A name in a folder of the shadow, as it has just been looked up.
#[derive(Clone)]
pub(crate) struct Name {
    folder: Traced,
    name: OsText,
    /// The guest has been told nothing of it yet.
    is_fresh: bool,
    /// What it leads to.
    pub node: Option<Traced>,
}

impl Recorder {
    /// One of the job's folders. `None` if it is private.
    pub fn mount(self: &Arc<Self>, path: &Path, stat: &Stat) -> Option<Traced> {
        if self.private.iter().any(|private| private == path) {
            return None;
        }
        let id = self.note(|shadow| {
            if let Some(&known) = shadow.folders.get(&(stat.st_dev, stat.st_ino))
                && shadow.nodes[known].place.1 == path.as_os_str()
            {
                return Ok(known);
            }
            let id = shadow.add(FileType::Directory, Some(path.into()), (None, path.into()))?;
            shadow.record.facts.insert(path.into(), first_fact(Some(FileType::Directory)));
            shadow.identify(id, stat).map(|()| id)
        })?;
        Some(Traced { recorder: Arc::clone(self), id })
    }
}

impl Traced {
    /// This folder was asked for `name`.
    pub fn looked_up(&self, name: &OsStr, found: Option<&Stat>) -> Option<Name> {
        let (id, is_fresh) = self.recorder.note(|shadow| {
            if name == "." {
                return shadow.expect(self.id, found.is_some()).map(|()| (Some(self.id), false));
            }
            let kind = found.map(|stat| FileType::from_raw_mode(stat.st_mode));
            let (id, is_fresh) = shadow.see(self.id, name, kind)?;
            id.zip(found).map_or(Ok(()), |(id, stat)| shadow.identify(id, stat))?;
            Ok((id, is_fresh))
        })?;
        Some(Name {
            folder: self.clone(),
            name: name.into(),
            is_fresh,
            node: id.map(|id| self.at(id)),
        })
    }

    /// This folder's whole listing was read.
    pub fn listed(&self, entries: &[Entry]) {
        self.recorder.note(|shadow| {
            let entries = entries.iter().filter(|entry| !matches!(&entry.name[..], b"." | b".."));
            for entry in entries.clone() {
                shadow.see(self.id, OsStr::from_bytes(&entry.name), Some(entry.kind))?;
            }
            let known = shadow.nodes[self.id].names.values().flatten().count();
            shadow.expect(self.id, known == entries.count())?;
            shadow.nodes[self.id].is_listed = true;
            if let Some(Fact::Folder { listed, .. }) = shadow.fact_of(self.id) {
                *listed = true;
            }
            Ok(())
        });
    }

    /// This link's target was read.
    pub fn led_to(&self, target: &[u8]) {
        let target = OsText::from(OsStr::from_bytes(target));
        self.recorder.note(|shadow| {
            if let Some(Fact::Link(known)) = shadow.fact_of(self.id) {
                known.get_or_insert(target.clone());
            }
            let is_same = *shadow.nodes[self.id].target.get_or_insert(target.clone()) == target;
            shadow.expect(self.id, is_same)
        });
    }

    pub fn spoil(&self, why: Spoiled) {
        self.recorder.spoil(why);
    }

    fn at(&self, id: usize) -> Self {
        Self { recorder: Arc::clone(&self.recorder), id }
    }
}

impl Name {
    /// The name has been made: a folder, a file, or a link to `target`.
    pub fn made(&self, kind: FileType, target: Option<&[u8]>) -> Option<Traced> {
        let id = self.folder.recorder.note(|shadow| {
            let id = shadow.add(kind, None, (Some(self.folder.id), self.name.to_os_string()))?;
            let path = self.point_to(shadow, Some(id));
            shadow.nodes[id].target = target.map(|target| OsStr::from_bytes(target).into());
            match (kind, shadow.nodes[id].target.clone()) {
                (_, Some(target)) => shadow.effect(Effect::MakeLink { path, target })?,
                (FileType::Directory, _) => shadow.effect(Effect::MakeFolder(path))?,
                _ => {}
            }
            Ok(id)
        })?;
        Some(self.folder.at(id))
    }

    /// What it led to is gone, and the guest cannot tell whether that was a file or nothing. Without
    /// this, no run that writes a file would match the next, which finds the file there.
    pub fn replaced_unseen(&self, found: Option<&Stat>) {
        let is_plain = |stat: &Stat| {
            FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile && stat.st_nlink == 1
        };
        self.folder.recorder.note(|shadow| {
            let folder = shadow.nodes[self.folder.id].origin.as_ref();
            if let Some(folder) = folder.filter(|_| self.is_fresh && found.is_none_or(is_plain)) {
                let path = folder.as_path().join(&*self.name).into();
                shadow.record.facts.insert(path, Fact::Replaceable);
                self.point_to(shadow, self.node.as_ref().map(|node| node.id));
                self.node.iter().for_each(|node| shadow.nodes[node.id].origin = None);
            }
            Ok(())
        });
    }

    pub fn removed(&self) {
        self.folder.recorder.note(|shadow| {
            let path = self.point_to(shadow, None);
            let was_folder = self.forget(shadow)?;
            shadow.effect(if was_folder {
                Effect::RemoveFolder(path)
            } else {
                Effect::RemoveFile(path)
            })
        });
    }

    /// What it led to is now at `to`, and unless it was `moved`, here too.
    pub fn passed_on(&self, to: &Self, moved: bool) {
        self.folder.recorder.note(|shadow| {
            let id = self.node.as_ref().map(|node| node.id);
            let id = id.ok_or_else(|| Spoiled::Changed(self.path(shadow)))?;
            if to.node.as_ref().is_some_and(|node| node.id == id) {
                return Ok(());
            }
            let identity_of = |name: &Self| shadow.nodes[name.node.as_ref()?.id].identity;
            if identity_of(self) == identity_of(to) {
                return Err(Spoiled::TwoNames(self.path(shadow)));
            }
            if to.node.is_some() {
                to.forget(shadow)?;
            }
            let from_path = self.point_to(shadow, Some(id).filter(|_| !moved));
            let to_path = to.point_to(shadow, Some(id));
            shadow.nodes[id].place = (Some(to.folder.id), to.name.to_os_string());
            let effect = if moved { Effect::Rename } else { Effect::AddName };
            shadow.effect(effect(from_path, to_path))
        });
    }

    pub(super) fn path(&self, shadow: &Shadow) -> OsText {
        shadow.path_of(self.folder.id).join(&*self.name).into()
    }

    fn point_to(&self, shadow: &mut Shadow, id: Option<usize>) -> OsText {
        shadow.nodes[self.folder.id].names.insert(self.name.to_os_string(), id);
        if let Some(Fact::Folder { changed, .. }) = shadow.fact_of(self.folder.id) {
            *changed = true;
        }
        self.path(shadow)
    }

    /// What it led to has lost this name. Says whether that was a folder, which was then empty.
    fn forget(&self, shadow: &mut Shadow) -> Result<bool, Spoiled> {
        let id = self.node.as_ref().ok_or_else(|| Spoiled::Changed(self.path(shadow)))?.id;
        let node = &shadow.nodes[id];
        if node.kind != FileType::Directory {
            return Ok(false);
        }
        shadow.expect(id, node.is_listed && node.names.values().all(Option::is_none))?;
        node.identity.map(|identity| shadow.folders.remove(&identity));
        Ok(true)
    }
}

impl Shadow {
    /// Takes in what a name leads to. Gives its node, and whether this is news.
    fn see(
        &mut self,
        folder: usize,
        name: &OsStr,
        kind: Option<FileType>,
    ) -> Result<(Option<usize>, bool), Spoiled> {
        let Some(parent) = self.nodes.get(folder) else { return Ok((None, false)) };
        let known = parent.names.get(name).copied().or(parent.is_listed.then_some(None));
        let (Some(origin), None) = (&parent.origin, known) else {
            let id = known.flatten();
            if id.map(|id| self.nodes[id].kind) != kind {
                return Err(Spoiled::Changed(self.path_of(folder).join(name).into()));
            }
            return Ok((id, false));
        };
        if self.record.facts.len() >= Record::MAX_NAMES {
            return Err(Spoiled::TooLarge);
        }
        let path = OsText::from(origin.as_path().join(name));
        // A folder of the job's may lie here, and has its fact already.
        let is_mount = self.record.facts.contains_key(&path);
        self.record.facts.entry(path.clone()).or_insert(first_fact(kind));
        let id =
            kind.map(|kind| self.add(kind, Some(path), (Some(folder), name.into()))).transpose()?;
        self.nodes[folder].names.insert(name.into(), id);
        Ok((id, !is_mount))
    }

    fn identify(&mut self, id: usize, stat: &Stat) -> Result<(), Spoiled> {
        let identity = (stat.st_dev, stat.st_ino);
        let node = &mut self.nodes[id];
        let is_same = *node.identity.get_or_insert(identity) == identity;
        if node.kind == FileType::Directory && *self.folders.entry(identity).or_insert(id) != id {
            return Err(Spoiled::TwoNames(self.path_of(id).into()));
        }
        self.expect(id, is_same)
    }
}

fn first_fact(kind: Option<FileType>) -> Fact {
    match kind {
        None => Fact::Missing,
        Some(FileType::Directory) => Fact::Folder { listed: false, changed: false },
        Some(FileType::RegularFile) => Fact::File(FileFact::default()),
        Some(FileType::Symlink) => Fact::Link(None),
        Some(other) => Fact::Special(other.as_raw_mode()),
    }
}

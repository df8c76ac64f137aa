//! Checks what one student handed in, and finds the lab's files in it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io;

use super::entry::{Content, Entry, escapes, is_litter, joined, last_part, shown};
use super::{Files, Refusal, Wanted, archive, found, names};

/// The files that `wanted` names, with a line in `notes` for every liberty taken to find them.
pub fn files(
    entries: Vec<Entry>,
    wanted: &Wanted,
    notes: &mut Vec<String>,
) -> Result<Files, Refusal> {
    let mut pile = Pile { wanted, files: Vec::new(), count: 0, bytes: 0 };
    pile.admit(entries, None)?;
    pile.open_archives()?;

    let mut files = Files::new();
    let mut considered = BTreeSet::new();
    let mut root = None;
    for name in wanted.required.iter().chain(&wanted.optional) {
        let required = wanted.required.contains(name);
        let candidates = pile.candidates(name, root);
        let Some(&(best, chosen)) = candidates.first() else {
            if required {
                let found = found(pile.files.iter().map(|entry| &entry.path));
                return Err(Refusal::Missing { wanted: name.clone(), found });
            }
            continue;
        };
        let bytes = chosen.read()?;
        let equals = candidates.iter().filter(|(rank, _)| *rank == best).map(|(_, entry)| entry);
        for equal in equals.clone().skip(1) {
            if equal.read()? != bytes {
                let found = found(equals.map(|entry| &entry.path));
                return Err(Refusal::Ambiguous { wanted: name.clone(), found });
            }
        }
        if required && bytes.trim_ascii().is_empty() {
            return Err(Refusal::Empty { path: shown(&chosen.path) });
        }
        if candidates.len() > 1 {
            let others = found(candidates[1..].iter().map(|(_, entry)| &entry.path));
            notes.push(format!("{} was taken for {name}, and not {others}", shown(&chosen.path)));
        } else if chosen.path != *name {
            notes.push(format!("{} was taken for {name}", shown(&chosen.path)));
        }
        root.get_or_insert_with(|| root_of(&chosen.path, name));
        considered.extend(candidates.iter().map(|(_, entry)| &*entry.path));
        files.insert(name.clone(), bytes);
    }
    let shut = pile.files.iter().filter(|entry| {
        archive::stem(entry.name()).is_some() && !considered.contains(&*entry.path)
    });
    let shut: Vec<_> = shut.map(|entry| &entry.path).collect();
    if !shut.is_empty() {
        notes.push(format!("not opened, as the lab's files were there already: {}", found(shut)));
    }
    if wanted.others {
        let others = pile.files.iter().filter(|entry| !considered.contains(&*entry.path));
        add_others(&mut files, others, root.unwrap_or_else(|| pile.common_folder()))?;
    }
    Ok(files)
}

/// The files that a student handed in, all checked and within the limits.
struct Pile<'a> {
    wanted: &'a Wanted,
    files: Vec<Entry>,
    count: usize,
    bytes: u64,
}

/// Lower is a better match for a wanted name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    upload: Reverse<Option<u64>>,
    apart_from_the_rest: bool,
    in_another_folder: bool,
    depth: usize,
    spelling: u8,
}

impl Pile<'_> {
    fn admit(&mut self, entries: Vec<Entry>, archive: Option<&Entry>) -> Result<(), Refusal> {
        if entries.len() > Wanted::MAX_FILES && archive.is_some() {
            return Err(Refusal::TooMany);
        }
        for mut entry in entries {
            if escapes(&entry.path) {
                return Err(Refusal::Escapes { path: shown(&entry.path) });
            }
            // Editors and tools keep their own state, links included, in hidden folders.
            let mut folders = entry.path.split('/').rev().skip(1);
            if is_litter(&entry.path) || folders.any(|folder| folder.starts_with('.')) {
                continue;
            }
            if let Some(archive) = archive {
                (entry.path, entry.upload) = (joined(&archive.path, &entry.path), archive.upload);
            }
            match &entry.content {
                Content::Folder => continue,
                Content::Link => return Err(Refusal::Link { path: shown(&entry.path) }),
                Content::Special => return Err(Refusal::Special { path: shown(&entry.path) }),
                Content::Unreadable(cause) => return Err(entry.unreadable(cause)),
                _ => check_name(&entry.path)?,
            }
            self.count += 1;
            self.bytes = self.bytes.saturating_add(entry.size());
            if self.count > Wanted::MAX_FILES {
                return Err(Refusal::TooMany);
            }
            if self.bytes > self.wanted.max_bytes {
                return Err(self.too_large(&entry));
            }
            self.files.push(entry);
        }
        Ok(())
    }

    fn too_large(&self, entry: &Entry) -> Refusal {
        Refusal::TooLarge { path: shown(&entry.path), limit: self.wanted.max_bytes }
    }

    /// Opens archives until the lab's files are there. One that lies beside them stays shut.
    fn open_archives(&mut self) -> Result<(), Refusal> {
        let is_archive = |entry: &Entry| archive::stem(entry.name()).is_some();
        // A tar's padding and litter take time to read, though they are not kept.
        let mut room = self.wanted.max_bytes - self.bytes;
        for depth in 0.. {
            let complete = match &self.wanted.required[..] {
                [] => !self.files.iter().all(is_archive),
                names => names.iter().all(|name| !self.candidates(name, None).is_empty()),
            };
            if complete || !self.files.iter().any(is_archive) {
                break;
            }
            let archives: Vec<_> = self.files.extract_if(.., |entry| is_archive(entry)).collect();
            for entry in archives {
                if depth == Wanted::MAX_NESTING {
                    return Err(Refusal::TooDeep { path: shown(&entry.path) });
                }
                let members = archive::members(entry.read()?, &mut room).map_err(|cause| {
                    let too_large = cause.kind() == io::ErrorKind::FileTooLarge;
                    if too_large { self.too_large(&entry) } else { entry.unreadable(&cause) }
                })?;
                self.admit(members, Some(&entry))?;
            }
        }
        Ok(())
    }

    /// The files that could be the wanted `path`, best first.
    fn candidates(&self, path: &str, root: Option<&str>) -> Vec<(Rank, &Entry)> {
        let name = last_part(path);
        let all_wanted = || self.wanted.required.iter().chain(&self.wanted.optional);
        let rank = |entry: &Entry| {
            let spelling = names::distance(entry.name(), name)?;
            let misfit =
                |wanted: &str| (!in_folders_of(&entry.path, wanted), Reverse(wanted.len()));
            // `part-1.c` is no copy of `part.c`, nor `b/mod.rs` of `a/mod.rs`, if both are wanted.
            let is_another = all_wanted().any(|other| {
                let theirs = names::distance(entry.name(), last_part(other));
                theirs.is_some_and(|theirs| (theirs, misfit(other)) < (spelling, misfit(path)))
            });
            (!is_another).then(|| Rank {
                upload: Reverse(entry.upload),
                apart_from_the_rest: root.is_some_and(|root| root_of(&entry.path, path) != root),
                in_another_folder: !in_folders_of(&entry.path, path),
                depth: entry.path.matches('/').count(),
                spelling,
            })
        };
        let mut ranked: Vec<_> =
            self.files.iter().filter_map(|entry| Some((rank(entry)?, entry))).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked
    }

    /// The deepest folder that holds every file, with its `/`.
    fn common_folder(&self) -> &str {
        let first = self.files.first().map_or("", |entry| &entry.path);
        let mut folders = first.rmatch_indices('/').map(|(at, _)| &first[..=at]);
        let holds_all =
            |folder: &&str| self.files.iter().all(|entry| entry.path.starts_with(folder));
        folders.find(holds_all).unwrap_or("")
    }
}

fn check_name(path: &str) -> Result<(), Refusal> {
    let cause = if path.is_empty() {
        "it is a file where a folder is expected"
    } else if path.len() > 1024 || path.split('/').any(|part| part.len() > 255) {
        "it is too long"
    } else if path.contains('\0') {
        "it holds a null character"
    } else {
        return Ok(());
    };
    Err(Refusal::BadName { path: shown(path), cause })
}

/// Whether the file at `path` lies in the folders that `wanted` names, such as `src/`.
fn in_folders_of(path: &str, wanted: &str) -> bool {
    let mut folders = path.rsplit('/').skip(1).map(names::folded);
    wanted.rsplit('/').skip(1).all(|folder| folders.next() == Some(names::folded(folder)))
}

/// The folder, with its `/`, from which the file at `path` is `wanted`.
fn root_of<'a>(path: &'a str, wanted: &str) -> &'a str {
    let depth = if in_folders_of(path, wanted) { wanted.matches('/').count() } else { 0 };
    path.rmatch_indices('/').nth(depth).map_or("", |(at, _)| &path[..=at])
}

/// Adds what lies under `root`, and files that were uploaded beside the archive that it is in.
fn add_others<'a>(
    files: &mut Files,
    others: impl Iterator<Item = &'a Entry>,
    root: &str,
) -> Result<(), Refusal> {
    let mut others: Vec<_> = others.collect();
    others.sort_by_key(|entry| (Reverse(entry.upload), !entry.path.starts_with(root)));
    let mut renumbered = Vec::new();
    for entry in others {
        let loose = (!entry.path.contains('/')).then_some(&*entry.path);
        let Some(path) = entry.path.strip_prefix(root).or(loose) else { continue };
        if !files.contains_key(path) {
            files.insert(path.into(), entry.read()?);
            renumbered.extend(loose.filter(|_| entry.upload.is_some()));
        }
    }
    // Canvas turns a second `list.h` into `list-1.h`. The old name is given back unless the
    // code uses the new one.
    let originals =
        renumbered.into_iter().filter_map(|name| Some((name, names::without_copy_mark(name)?)));
    for (name, original) in originals.take(50) {
        let is_used = |bytes: &Vec<u8>| memchr::memmem::find(bytes, name.as_bytes()).is_some();
        if !files.contains_key(&original) && !files.values().any(is_used) {
            let bytes = files.remove(name).unwrap_or_default();
            files.insert(original, bytes);
        }
    }
    for path in files.keys() {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        if let Some(both) = folders.find(|folder| files.contains_key(*folder)) {
            return Err(Refusal::BadName {
                path: shown(both),
                cause: "a folder has that name too",
            });
        }
    }
    Ok(())
}

//! Says whose each file is.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::entry::{Content, Entry, escapes, is_litter, joined, last_part, shown};
use super::names::{self, Exported};
use super::{Wanted, archive};
use crate::{Platform, Student};

pub struct Roster {
    /// Each student's entries, with paths from that student's folder.
    pub students: Vec<(Student, Vec<Entry>)>,
    /// The paths that belong to nobody.
    pub strays: Vec<String>,
    /// Where the layout may not mean what it was taken to.
    pub notes: Vec<String>,
}

pub fn sort_out(mut entries: Vec<Entry>, wanted: &Wanted) -> Roster {
    let mut strays = Vec::new();
    entries.retain(|entry| {
        !entry.path.is_empty() && (escapes(&entry.path) || !is_litter(&entry.path))
    });
    let wrapper = wrapper(&entries, wanted);

    let mut by_id = BTreeMap::new();
    for mut entry in entries {
        let Some((found, path)) =
            entry.path.strip_prefix(&wrapper).and_then(|at| owner(at, &entry))
        else {
            strays.extend((!entry.is_folder()).then_some(entry.path));
            continue;
        };
        let Exported { student, upload, .. } = found;
        let id = (names::folded(&student.name), student.key.clone(), student.platform.id());
        (entry.path, entry.upload) = (path, upload);
        by_id.entry(id).or_insert_with(|| (student, Vec::new())).1.push(entry);
    }
    let mut students: Vec<_> = by_id.into_values().collect();
    tell_apart(&mut students);
    let looked_through =
        (!wrapper.is_empty()).then(|| format!("the students were found in {}", shown(&wrapper)));
    let downloads = students.iter().filter(|(_, entries)| holds_a_download(entries));
    let downloads = downloads.map(|(student, _)| {
        format!("{} was graded as one student, but seems to hold a download of several: grade it by itself", student.name)
    });
    let notes = looked_through.into_iter().chain(downloads).collect();
    Roster { students, strays, notes }
}

/// Such names are only reported, since a student could choose them to pose as others.
fn holds_a_download(entries: &[Entry]) -> bool {
    let named = entries.iter().filter_map(|entry| {
        let first = entry.path.split('/').next()?;
        Some(names::exported(first, first != entry.path)?.student.key)
    });
    named.collect::<BTreeSet<_>>().len() > 1
}

/// The student that the first part of `path` names, and the path within their submission.
fn owner<'a>(path: &'a str, entry: &Entry) -> Option<(Exported<'a>, String)> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    if first.is_empty() || escapes(&format!("{first}/")) {
        return None;
    }
    // A link may stand where a student's folder should, and that student is to be told.
    let is_folder = !rest.is_empty()
        || matches!(entry.content, Content::Folder | Content::Link | Content::Unreadable(_));
    let found = names::exported(first, !rest.is_empty() || entry.is_folder()).or_else(|| {
        let (name, file) = if is_folder { (first, "") } else { (archive::stem(first)?, first) };
        Some(Exported { student: Student::new(name, Platform::Folder), file, upload: None })
    })?;
    let path = if rest.is_empty() { found.file.into() } else { joined(found.file, rest) };
    Some((found, path))
}

/// The folders, each with its `/`, that lie around the whole class.
///
/// A lone folder is a student unless it holds a platform's download. It is also taken to lie around
/// the class if it has none of the lab's files, and several things in it could.
fn wrapper(entries: &[Entry], wanted: &Wanted) -> String {
    let is_wanted = |name: &str| {
        wanted.required.iter().any(|wanted| names::distance(name, last_part(wanted)).is_some())
    };
    let (mut settled, mut prefix) = (String::new(), String::new());
    for _ in 0..4 {
        let inside = || {
            let found = entries.iter().map(|entry| (entry.path.strip_prefix(&prefix), entry));
            found.filter_map(|(path, entry)| Some((path?, entry)))
        };
        let mut owners = BTreeSet::new();
        let mut holders = BTreeSet::new();
        for (path, entry) in inside() {
            let first = path.split('/').next().unwrap_or(path);
            if names::exported(first, first != path || entry.is_folder()).is_some() {
                return prefix;
            }
            if owner(path, entry).is_some() {
                owners.insert(first);
                if is_wanted(entry.name()) || archive::stem(entry.name()).is_some() {
                    holders.insert(first);
                }
            }
        }
        if inside().any(|(path, entry)| !entry.is_folder() && is_wanted(path)) {
            break;
        }
        if holders.len() > 1 {
            settled.clone_from(&prefix);
        }
        let [only] = Vec::from_iter(owners)[..] else { break };
        prefix = format!("{prefix}{only}/");
    }
    settled
}

fn tell_apart(students: &mut [(Student, Vec<Entry>)]) {
    let mut keys: HashMap<String, usize> = HashMap::new();
    let mut names: HashMap<String, usize> = HashMap::new();
    for (student, _) in students.iter_mut() {
        *names.entry(student.name.clone()).or_default() += 1;
        // Only a plain folder that is named like a platform's student can repeat a key.
        let seen = keys.entry(student.key.clone()).and_modify(|seen| *seen += 1).or_insert(1);
        if *seen > 1 {
            student.key = format!("{}~{seen}", student.key);
        }
    }
    for (student, _) in students {
        if names[&student.name] > 1 {
            student.name += &student.distinction();
        }
    }
}

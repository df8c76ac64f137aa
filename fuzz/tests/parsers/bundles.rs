//! Listings of files from another machine, whose names and links must lead to nothing else.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wasq_bundle::{Applier, Change, Entry, FileFacts, Kind, Manifest, Stage, Tree, remove_tree};
use wasq_fuzz::{Fuzzer, accepted};
use wasq_task::ContentHash;

const CONTENT: &[u8] = b"content";
/// A line has a kind, a name and, for a link, a target. `OTHER` is a folder beside the job's.
const LISTINGS: [&str; 3] = [
    "folder a\nfile a/b\nlink c a/b",
    "folder a\nlink a/up ../../other\nlink b OTHER\nfile c",
    "link a OTHER/kept\nfolder b\nfolder b/c\nfile b/c/kept",
];
const WORDS: &str = "folder file link . .. ../other a/up/kept a/up/new b/kept b/new a b OTHER";

/// The job's folder and another, deep enough that no run of `..` in a listing leaves the top.
struct Desk {
    _top: TempDir,
    work: PathBuf,
    other: PathBuf,
}

impl Desk {
    fn new() -> Self {
        let top = TempDir::new().unwrap();
        let deep = top.path().canonicalize().unwrap().join("d/".repeat(12));
        let desk = Self { _top: top, work: deep.join("work"), other: deep.join("other") };
        fs::create_dir_all(&desk.other).unwrap();
        fs::write(desk.other.join("kept"), "kept").unwrap();
        desk
    }

    fn entries(&self, listing: &[u8]) -> Option<Vec<Entry>> {
        let relative = |word: &[u8]| -> PathBuf {
            OsStr::from_bytes(&word[word.iter().take_while(|&&it| it == b'/').count()..]).into()
        };
        let entry = |line: &[u8]| {
            let mut words = line.split(|&byte| byte == b' ');
            let (kind, path) = (words.next()?, self.work.join(relative(words.next()?)));
            let (hash, bytes) = (ContentHash::of(CONTENT), CONTENT.len() as u64);
            let kind = match kind {
                b"folder" => Kind::Folder { mode: 0o755 },
                b"file" => Kind::File(FileFacts { hash, bytes, mode: 0o644, modified: 0 }),
                _ => {
                    let target = relative(words.next()?);
                    let absolute = target.strip_prefix("OTHER").map(|rest| self.other.join(rest));
                    Kind::Link { target: absolute.unwrap_or(target).into() }
                }
            };
            Some(Entry { path: path.into(), kind })
        };
        listing.split(|&byte| byte == b'\n').map(entry).collect()
    }

    #[track_caller]
    fn assert_the_rest_is_untouched(&self) {
        let count = |folder: &Path| fs::read_dir(folder).unwrap().count();
        assert_eq!(fs::read(self.other.join("kept")).unwrap(), b"kept");
        assert_eq!((count(&self.other), count(self.other.parent().unwrap())), (1, 2));
    }
}

#[test]
fn changes_stay_in_the_jobs_folder() {
    let (desk, host) = (Desk::new(), Tree::host().unwrap());
    let may_write = |path: &Path| path.starts_with(&desk.work);
    Fuzzer::new(LISTINGS).words(WORDS).rounds(500).file(|listing| {
        let entries = desk.entries(listing)?;
        fs::remove_dir_all(&desk.work).or_else(|_| fs::remove_file(&desk.work)).ok();
        fs::create_dir(&desk.work).unwrap();
        let mut are_taken = true;
        for is_removal in [false, true] {
            let mut applier = Applier::new(&host, &may_write);
            for Entry { path, kind } in entries.clone() {
                let (now, was) = if is_removal { (None, Some(kind)) } else { (Some(kind), None) };
                let applied = applier.apply(&Change { path, now, was }, || Ok(CONTENT));
                are_taken &= accepted(applied).is_some();
            }
            fs::create_dir(&desk.work).ok();
            desk.assert_the_rest_is_untouched();
        }
        are_taken.then_some(())
    });
}

#[test]
fn a_manifest_stays_on_its_stage() {
    let (desk, scratch) = (Desk::new(), TempDir::new().unwrap());
    let (source, folder) =
        (scratch.path().join("source"), scratch.path().canonicalize().unwrap().join("stage"));
    fs::create_dir(&desk.work).unwrap();
    fs::write(&source, CONTENT).unwrap();
    Fuzzer::new(LISTINGS).words(WORDS).rounds(300).file(|listing| {
        let top = Entry { path: desk.work.clone().into(), kind: Kind::Folder { mode: 0o755 } };
        let manifest = Manifest { entries: [vec![top], desk.entries(listing)?].concat() };
        let mut stage = Stage::create(&folder, None).unwrap();
        let laid_out = accepted(stage.lay_out(&manifest, |_| File::open(&source)));
        drop(stage);
        remove_tree(&folder).ok();
        desk.assert_the_rest_is_untouched();
        assert_eq!(fs::read_dir(&desk.work).unwrap().count(), 0);
        laid_out
    });
}

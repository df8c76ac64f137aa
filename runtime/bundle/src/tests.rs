use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wasq_task::ContentHash;

use crate::*;

const ROOMY: Limits = Limits { bytes: 1 << 30, entries: 10_000 };

/// A submit folder, a folder that is not the job's, and room for stages.
struct Desk {
    top: TempDir,
    work: PathBuf,
    outside: PathBuf,
    hashes: Hashes,
}

impl Desk {
    fn with(files: &[(&str, &str)]) -> Self {
        let top = tempfile::tempdir().unwrap();
        let [work, outside] =
            ["work", "outside"].map(|name| top.path().canonicalize().unwrap().join(name));
        fs::create_dir(&work).unwrap();
        write(&outside.join("secret"), "secret");
        files.iter().for_each(|(name, text)| write(&work.join(name), text));
        Self { top, work, outside, hashes: Hashes::default() }
    }

    fn scan_within(&self, limits: Limits, roots: &[&str]) -> Result<Manifest, BundleError> {
        let (skip, hashes) = (&|path: &Path| path.ends_with("skipped"), &self.hashes);
        let scanner = Scanner { limits, honours_ignore_files: true, skip, hashes, threads: 1 };
        let roots = roots.iter().map(|root| self.work.join(root).components().collect());
        scanner.scan(&host(), &roots.collect::<Vec<_>>())
    }

    fn scan(&self) -> Manifest {
        self.scan_within(ROOMY, &["."]).unwrap()
    }

    fn files(&self, manifest: &Manifest) -> String {
        let files = manifest.entries.iter().filter(|entry| entry.kind.file().is_some());
        let names = files.map(|entry| entry.path.as_path().strip_prefix(&self.work).unwrap());
        names.map(|name| name.to_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    /// A stage with the submit folder on it, and where that lies.
    fn stage(&self) -> (Stage, PathBuf) {
        let folder = self.top.path().join(format!("stage-{}", fastrand::u64(..)));
        let mut stage = Stage::create(&folder, None).unwrap();
        stage.snapshot(&host(), &self.scan()).unwrap();
        (stage, folder.join(self.work.strip_prefix("/").unwrap()))
    }

    fn changes(&self, stage: &mut Stage) -> Vec<Change> {
        stage.changes(std::slice::from_ref(&self.work), ROOMY, &|_| false).unwrap()
    }

    fn apply(&self, change: &Change, content: impl io::Read) -> Result<Applied, BundleError> {
        Applier::new(&host(), &|path| path.starts_with(&self.work)).apply(change, || Ok(content))
    }

    fn bring_back(&self, stage: &mut Stage) -> Vec<Applied> {
        let changes = self.changes(stage);
        let each = |change: &Change| match stage.open(change.path.as_path()) {
            Ok(file) => self.apply(change, file).unwrap(),
            Err(_) => self.apply(change, io::empty()).unwrap(),
        };
        changes.iter().map(each).collect()
    }
}

fn host() -> Tree {
    Tree::host().unwrap()
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Every name under `folder`, with its mode and its text or target.
fn picture(folder: &Path) -> Vec<String> {
    let describe = |entry: io::Result<fs::DirEntry>| {
        let (path, found) = entry.map(|entry| (entry.path(), entry.metadata().unwrap())).unwrap();
        let inside = match () {
            () if found.is_dir() => format!("{:?}", picture(&path)),
            () if found.is_symlink() => format!("-> {:?}", fs::read_link(&path).unwrap()),
            () => fs::read_to_string(&path).unwrap(),
        };
        format!("{:?} {:o} {inside}", path.file_name().unwrap(), found.mode())
    };
    let mut all: Vec<_> = fs::read_dir(folder).unwrap().map(describe).collect();
    all.sort();
    all
}

fn meddle(folder: &Path, random: &mut fastrand::Rng) {
    let mut pick = || -> PathBuf {
        (0..random.usize(1..4)).map(|_| ["a", "b", "a.b"][random.usize(..3)]).collect()
    };
    let (path, other) = (folder.join(pick()), folder.join(pick()));
    // Many of these fail, as when a file is on the way.
    let _ = match random.u8(..7) {
        0 | 1 => fs::write(path, random.u8(..10).to_string()),
        2 => fs::create_dir_all(path),
        3 => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
        4 => fs::rename(path, other),
        5 => symlink("/nowhere/at/all", path),
        _ => fs::set_permissions(path, PermissionsExt::from_mode(0o700 | random.u32(..0o100))),
    };
}

#[test]
fn whatever_is_done_on_a_stage_is_done_to_the_original_and_a_used_stage_is_made_new() {
    for seed in 0..20 {
        let (desk, mut random) = (Desk::with(&[("a/b", "1")]), fastrand::Rng::with_seed(seed));
        let (mut stage, copy) = desk.stage();
        for _ in 0..5 {
            (0..12).for_each(|_| meddle(&copy, &mut random));
            desk.bring_back(&mut stage);
            assert_eq!(picture(&desk.work), picture(&copy), "seed {seed}");
            assert_eq!(desk.changes(&mut stage), [], "seed {seed}");

            (0..4).for_each(|_| meddle(&copy, &mut random));
            (0..4).for_each(|_| meddle(&desk.work, &mut random));
            stage.snapshot(&host(), &desk.scan()).unwrap();
            assert_eq!(picture(&copy), picture(&desk.work), "seed {seed}");
        }
    }
}

#[test]
fn a_used_stage_copies_only_what_differs_and_keeps_times() {
    let desk = Desk::with(&[("same", "1"), ("spoiled", "2")]);
    let old = std::time::UNIX_EPOCH + std::time::Duration::new(1_000_000, 7);
    File::open(desk.work.join("same")).unwrap().set_modified(old).unwrap();
    let (mut stage, copy) = desk.stage();
    assert_eq!(copy.join("same").metadata().unwrap().modified().unwrap(), old);
    write(&copy.join("spoiled"), "3");
    let mut opened = Vec::new();
    let open = |entry: &Entry| {
        opened.push(entry.path.as_path().to_owned());
        File::open(entry.path.as_path())
    };
    stage.lay_out(&desk.scan(), open).unwrap();
    assert_eq!(opened, [desk.work.join("spoiled")]);
}

#[test]
fn ignore_files_nest_and_a_named_file_is_taken_all_the_same() {
    let desk = Desk::with(&[
        (".wasqignore", "# big things\n*.dat\n/build/\n"),
        ("a.dat", ""),
        ("build/x", ""),
        ("main.c", ""),
        ("skipped/x", ""),
        ("sub/.wasqignore", "!keep.dat\n"),
        ("sub/build/y", ""),
        ("sub/keep.dat", ""),
        ("sub/other.dat", ""),
    ]);
    let usual = ".wasqignore main.c sub/.wasqignore sub/build/y sub/keep.dat";
    assert_eq!(desk.files(&desk.scan()), usual);
    let named = desk.scan_within(ROOMY, &["build", ".", "a.dat"]).unwrap();
    assert_eq!(desk.files(&named), usual.replace("main.c", "a.dat build/x main.c"));
}

#[test]
fn an_ignore_file_is_read_as_windows_saves_it_or_refused_by_line() {
    let desk = Desk::with(&[("été.dat", ""), ("b", ""), ("c", "")]);
    let text = "\u{feff}été.dat\r\nb  \r\n";
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &wide, b"# caf\xe9\r*.dat\rb"] {
        fs::write(desk.work.join(IGNORE_FILE), bytes).unwrap();
        assert_eq!(desk.files(&desk.scan()), ".wasqignore c");
    }
    for (bytes, cause) in [(&b"b\n\xe9t\xe9.dat"[..], "not UTF-8"), (b"b\n[z-a]", "invalid range")]
    {
        fs::write(desk.work.join(IGNORE_FILE), bytes).unwrap();
        let error = desk.scan_within(ROOMY, &["."]).unwrap_err().to_string();
        assert!(error.contains(".wasqignore, line 2: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn too_much_is_refused_before_it_is_read() {
    let desk = Desk::with(&[("a", "1"), ("b", "22")]);
    File::create(desk.work.join("huge")).unwrap().set_len(1 << 40).unwrap();
    let error = desk.scan_within(ROOMY, &["."]).unwrap_err().to_string();
    assert!(error.contains(&format!("the largest: {}/huge", desk.work.display())), "{error}");
    let few = desk.scan_within(Limits { entries: 3, ..ROOMY }, &["."]);
    assert!(matches!(few, Err(BundleError::TooMany { limit: 3, .. })));

    fs::remove_file(desk.work.join("huge")).unwrap();
    let (mut stage, copy) = desk.stage();
    File::create(copy.join("huge")).unwrap().set_len(1 << 40).unwrap();
    let changes = stage.changes(std::slice::from_ref(&desk.work), ROOMY, &|_| false);
    assert!(matches!(changes, Err(BundleError::TooLarge { .. })));
}

#[test]
fn a_rewritten_file_gets_a_new_digest_and_a_touched_one_does_not() {
    let desk = Desk::with(&[("a", "1")]);
    let (path, first) = (desk.work.join("a"), desk.scan());
    let modified = path.metadata().unwrap().modified().unwrap();
    File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(desk.scan().digest(), first.digest());
    write(&path, "2");
    File::open(&path).unwrap().set_modified(modified).unwrap();
    assert_ne!(desk.scan().digest(), first.digest());
    let mut stage = Stage::create(&desk.top.path().join("stage"), None).unwrap();
    assert!(matches!(stage.snapshot(&host(), &first), Err(BundleError::Changed { .. })));
}

#[test]
fn no_link_is_followed_and_no_pipe_is_opened() {
    let desk = Desk::with(&[]);
    symlink(&desk.outside, desk.work.join("out")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, desk.work.join("pipe"), 0o600.into()).unwrap();
    assert_eq!(desk.scan().entries.len(), 2);
    let through = desk.scan_within(ROOMY, &["out/secret"]).unwrap_err();
    assert!(through.to_string().contains("symbolic link"), "{through}");
    assert!(host().open_file(&desk.work.join("pipe")).is_err());
    assert!(host().open_file(format!("/proc/{}/maps", std::process::id()).as_ref()).is_err());

    let (mut stage, _) = desk.stage();
    assert!(stage.open(&desk.work.join("out/secret")).is_err());
    assert!(stage.make_file(&desk.work.join("out/secret"), 0o600).is_err());
    drop(stage);
    assert_eq!(fs::read_to_string(desk.outside.join("secret")).unwrap(), "secret");
}

#[test]
fn a_change_stays_inside_its_folder_and_must_match_its_hash() {
    let desk = Desk::with(&[("kept", "kept")]);
    symlink(&desk.outside, desk.work.join("out")).unwrap();
    symlink(desk.outside.join("secret"), desk.work.join("link")).unwrap();
    let facts = FileFacts { hash: ContentHash::of(b"new"), bytes: 3, mode: 0o4755, modified: -1 };
    let put = |name: &str, content: &str| {
        let (path, now) = (desk.work.join(name).into(), Some(Kind::File(facts)));
        desk.apply(&Change { path, now, was: None }, content.as_bytes())
    };
    let before = picture(desk.top.path());
    for name in ["../outside/secret", "out/secret", "out/new/deep", desk.outside.to_str().unwrap()]
    {
        assert!(put(name, "new").is_err(), "{name}");
    }
    for content in ["old", "ne"] {
        assert!(matches!(put("kept", content), Err(BundleError::Changed { .. })));
    }
    assert_eq!(picture(desk.top.path()), before);

    put("link", "new").unwrap();
    assert_eq!(fs::read_to_string(desk.outside.join("secret")).unwrap(), "secret");
    assert_eq!(desk.work.join("link").symlink_metadata().unwrap().mode(), 0o100_755);
}

#[test]
fn what_the_job_never_saw_is_not_removed_and_is_replaced_only_with_notice() {
    let desk = Desk::with(&[(".wasqignore", "big"), ("data/big", "big"), ("edited", "1")]);
    let (mut stage, copy) = desk.stage();
    fs::remove_dir(copy.join("data")).unwrap();
    fs::remove_file(copy.join("edited")).unwrap();
    write(&desk.work.join("edited"), "by hand");
    write(&copy.join("both"), "the job's");
    write(&desk.work.join("both"), "another job's");
    let applied = desk.bring_back(&mut stage);
    assert_eq!(applied, [Applied::OverUnseen, Applied::Cleanly, Applied::Cleanly]);
    let text = |name| fs::read_to_string(desk.work.join(name)).unwrap();
    assert_eq!(["data/big", "edited", "both"].map(text), ["big", "by hand", "the job's"]);
}

#[test]
fn a_stage_goes_however_deep_and_locked_it_is() {
    let desk = Desk::with(&[]);
    let (mut stage, copy) = desk.stage();
    let mut folder = File::open(&copy).unwrap();
    for _ in 0..1500 {
        rustix::fs::mkdirat(&folder, "d", 0o700.into()).unwrap();
        let flags = rustix::fs::OFlags::RDONLY;
        let inner = rustix::fs::openat(&folder, "d", flags, 0.into()).unwrap();
        rustix::fs::fchmod(&folder, 0.into()).unwrap();
        folder = inner.into();
    }
    assert!(
        stage
            .changes(std::slice::from_ref(&desk.work), Limits { entries: 9, ..ROOMY }, &|_| false)
            .is_err()
    );
    let top = stage.folder().to_owned();
    drop(stage);
    assert!(!top.exists());
}

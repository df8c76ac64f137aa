//! What is refused, for that student alone.

use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use tar::EntryType;

use super::*;

fn refusal(files: &[(&str, &[u8])]) -> String {
    let wanted = Wanted { others: true, ..wanting(&["sum.c"]) };
    handed_in(files, &wanted).files.unwrap_err().to_string()
}

/// Overwrites part of the directory entry of a zip's only file.
fn patched(mut zip: Vec<u8>, offset: usize, bytes: &[u8]) -> Vec<u8> {
    let at = memchr::memmem::rfind(&zip, b"PK\x01\x02").unwrap() + offset;
    zip[at..at + bytes.len()].copy_from_slice(bytes);
    zip
}

#[test]
fn a_missing_empty_or_doubled_file_is_refused() {
    assert_eq!(refusal(&[("", b"")]), "sum.c is missing: found no files");
    assert_eq!(
        refusal(&[("main.c", GOOD), ("x.rar", GOOD)]),
        "sum.c is missing: found main.c, x.rar"
    );
    assert_eq!(refusal(&[("sum.c", b" \r\n")]), "sum.c is empty");
    let doubled = "there is more than one sum.c, and they differ: a/sum.c, b/sum.c";
    assert_eq!(refusal(&[("a/sum.c", GOOD), ("b/sum.c", OTHER)]), doubled);
    assert!(refusal(&[("sum.c", GOOD), ("sum.c", OTHER)]).starts_with("there is more than one"));
}

#[test]
fn a_path_that_leaves_the_folder_is_refused() {
    let into_another = "../B_2_assignsubmission_file/sum.c";
    let expected = format!("the path {into_another} leaves the submission's folder");
    assert_eq!(refusal(&[("sum.c", GOOD), (into_another, OTHER)]), expected);
    for path in ["../x", "a/../../x", "/etc/x", "..\\x", "C:\\x", "__MACOSX/../../x"] {
        let inner = zip(&[("sum.c", GOOD), (path, OTHER)]);
        assert!(
            refusal(&[("a.zip", &inner)]).ends_with("leaves the submission's folder"),
            "{path}"
        );
    }
}

#[test]
fn a_link_in_an_archive_is_refused() {
    let link: &[u8] = b"-> ../B_2_assignsubmission_file/sum.c";
    assert_eq!(refusal(&[("sum.c", link)]), "sum.c is a link, and links are not accepted");
    assert!(refusal(&[("a.zip", &zip(&[("sum.c", GOOD), ("x.h", link)]))]).contains("is a link"));
    for kind in [EntryType::Symlink, EntryType::Link] {
        assert!(refusal(&[("a.tgz", &tar_gz(&[("sum.c", kind, b"")]))]).contains("is a link"));
    }
}

#[test]
fn links_and_special_files_on_disk_are_refused_unread() {
    let folder = folder_of(&[("a/sum.c", GOOD), ("b/x", GOOD), ("d/x", GOOD), ("e/sum.c", GOOD)]);
    symlink("../a/sum.c", folder.path().join("b/sum.c")).unwrap();
    symlink("a", folder.path().join("c")).unwrap();
    UnixListener::bind(folder.path().join("d/sum.c")).unwrap();
    symlink("../a", folder.path().join("e/include")).unwrap();
    let class = Class::open(folder.path(), &wanting(&["sum.c"])).unwrap();
    let causes: Vec<_> = class.map(|one| one.files.err().map(|cause| cause.to_string())).collect();
    let link = |path| Some(format!("{path} is a link, and links are not accepted"));
    let special = Some("sum.c is not a plain file".into());
    assert_eq!(causes, [None, link("sum.c"), link("the submission"), special, link("include")]);
}

#[test]
fn expansion_past_the_limit_is_refused() {
    let (whole, half) = (vec![b'x'; 1 << 20], vec![b'x'; 1 << 19]);
    let past = |at| format!("the submission expands past the size limit of 1 MiB, at {at}");
    assert_eq!(sum_of(&handed_in(&[("sum.c", &whole)], &wanting(&["sum.c"]))), whole);
    assert_eq!(refusal(&[("a", b"x"), ("sum.c", &whole)]), past("sum.c"));
    let halves = [("a.zip", &*zip(&[("a", &*half)])), ("b.zip", &*zip(&[("sum.c", &*half)]))];
    assert_eq!(refusal(&halves), past("b.zip/sum.c"));
    let litter = tar_gz(&[("__MACOSX/x", EntryType::Regular, &half)]);
    assert_eq!(refusal(&[("a.tgz", &litter), ("b.tgz", &litter)]), past("b.tgz"));
}

#[test]
fn a_zip_that_understates_its_size_is_not_unpacked_further() {
    let liar = patched(zip(&[("sum.c", &*vec![b'x'; 4 << 20])]), 24, &100u32.to_le_bytes());
    let entries = archive::members(liar.clone(), &mut 0).unwrap();
    let Content::Packed(packed) = &entries[0].content else { panic!("not packed") };
    let mut bytes = Vec::new();
    assert!(packed.read_to_end(&mut bytes).is_err() && bytes.len() <= 100);
    assert!(refusal(&[("a.zip", &liar)]).starts_with("a.zip/sum.c cannot be read"));
}

#[test]
fn too_many_files_and_too_deep_archives_are_refused() {
    let folder = folder_of(&[("sum.c", GOOD)]);
    for number in 0..Wanted::MAX_FILES {
        fs::File::create(folder.path().join(number.to_string())).unwrap();
    }
    assert_eq!(Submission::read(folder.path(), &wanting(&["sum.c"])).files, Err(Refusal::TooMany));

    let nested =
        |depth| (1..depth).fold(zip(&[("sum.c", GOOD)]), |inner, _| zip(&[("a.zip", &*inner)]));
    assert_eq!(sum_of(&handed_in(&[("a.zip", &nested(3))], &wanting(&["sum.c"]))), GOOD);
    assert!(refusal(&[("a.zip", &nested(4))]).ends_with("which is too deep"));
}

#[test]
fn an_archive_that_cannot_be_opened_says_why() {
    let whole = zip(&[("sum.c", GOOD)]);
    assert_eq!(
        refusal(&[("a.zip", &whole[..40])]),
        "a.zip cannot be read: it has no zip directory"
    );
    let locked = patched(whole.clone(), 8, &[1]);
    assert!(refusal(&[("a.zip", &locked)]).ends_with("it is protected by a password"));
    assert!(refusal(&[("a.zip", &patched(whole, 10, &[14]))]).ends_with("not Deflate"));
}

#[test]
fn a_name_that_no_folder_can_hold_is_refused() {
    assert!(refusal(&[("sum.c", GOOD), ("sum.c/x", GOOD)]).ends_with("a folder has that name too"));
    assert!(refusal(&[("sum.c", GOOD), (&"x".repeat(300), GOOD)]).ends_with("it is too long"));
    assert!(refusal(&[("sum.c", GOOD), ("a\0b", GOOD)]).ends_with("it holds a null character"));
}

#[test]
fn damage_anywhere_in_one_archive_stays_with_its_student() {
    let mut random = fastrand::Rng::with_seed(8);
    let tar = tar_gz(&[("sum.c", EntryType::Regular, GOOD)]);
    let zipped = zip(&[("a/sum.c", GOOD), ("a/b.h", OTHER)]);
    let mut refused = 0;
    for round in 0..400 {
        let mut bytes = if round % 4 == 0 { tar.clone() } else { zipped.clone() };
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice([0, 0xff, b'/', b'.', 0x80]).unwrap();
        }
        match handed_in(&[("a.zip", &bytes)], &wanting(&["sum.c"])).files {
            Ok(files) => assert_eq!(files["sum.c"], GOOD),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 50);
}

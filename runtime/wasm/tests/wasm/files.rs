//! Ordinary work on files in the working folder.

use std::fs;
use std::time::{Duration, SystemTime};

use wasq_task::Verdict;

use crate::support::{Job, calling, probes};

#[test]
fn files_are_written_appended_to_and_read() {
    for probe in probes() {
        let mut job = Job::new();
        let steps = "write a 0123456789 --then write a 01234 --then append a 56 --then size a \
                     --then read-at a 3 --then read a";
        assert_eq!(job.run(&probe, steps).output(), "7\n34560123456");
        assert_eq!(job.read("work/a"), "0123456");
    }
}

#[test]
fn names_are_made_moved_and_removed() {
    for probe in probes() {
        let mut job = Job::new();
        let steps = "mkdir-all a/b/ --then write a/b/c text --then rename a/b/c a/d \
                     --then link a/d e --then symlink a/d f --then readlink f --then read f \
                     --then remove f --then list a --then remove-all a --then list .";
        assert_eq!(job.run(&probe, steps).output(), "a/d\ntextb\nd\ne\n");
        assert_eq!(job.read("work/e"), "text");
    }
}

#[test]
fn a_long_listing_is_whole_and_can_be_removed_while_read() {
    for probe in probes() {
        let mut job = Job::new();
        let names: Vec<_> = (1000..2000).map(|number| format!("entry-{number}")).collect();
        names.iter().for_each(|name| job.write(&format!("work/many/{name}"), ""));
        assert_eq!(
            job.run(&probe, "list many --then remove-all many").output(),
            names.join("\n") + "\n"
        );
        assert!(!job.path("work/many").exists());
    }
}

#[test]
fn a_time_can_be_set() {
    for probe in probes() {
        let mut job = Job::new();
        job.run(&probe, "write a --then set-time a 86400").ends(Verdict::Completed);
        let modified = fs::metadata(job.path("work/a")).unwrap().modified().unwrap();
        assert_eq!(modified, SystemTime::UNIX_EPOCH + Duration::from_secs(86400));
    }
}

#[test]
fn errors_are_the_usual_ones() {
    for probe in probes() {
        let mut job = Job::new();
        job.write("work/folder/file", "");
        for (steps, error) in [
            ("read nothing", "NotFound"),
            ("write nothing/file", "NotFound"),
            ("read folder/file/", "NotADirectory"),
            ("read folder/file/x", "NotADirectory"),
            ("write folder", "IsADirectory"),
            ("mkdir folder", "AlreadyExists"),
            ("link folder/file new/", "NotFound"),
            ("symlink folder new/", "NotFound"),
            ("rename folder/file new/", "NotADirectory"),
            ("symlink loop loop --then read loop", "FilesystemLoop"),
            (&format!("read {}", "a/".repeat(3000)), "InvalidFilename"),
        ] {
            assert_eq!(job.run(&probe, steps).error(), error, "{steps}");
        }
    }
}

#[test]
fn a_folder_opens_again_with_the_rights_that_it_shows() {
    const SEEK_OR_WRITE: i32 = 1 << 2 | 1 << 6;
    let show = ("fd_fdstat_get", "i32 i32");
    let open = ("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32");
    let after_showing = |body: &str| {
        let body = format!("(drop (call $fd_fdstat_get (i32.const 3) (i32.const 32))) {body}");
        Job::new().run(&calling(&[show, open], ".", &body), "").code()
    };
    let again = "(call $path_open (i32.const 3) (i32.const 0) (i32.const 16) (i32.const 1)
        (i32.const 2) (i64.load (i32.const 40)) (i64.load (i32.const 48)) (i32.const 0) (i32.const 8))";
    assert_eq!(after_showing(again), Some(0));
    let rights_at =
        |at| format!("(i32.and (i32.load (i32.const {at})) (i32.const {SEEK_OR_WRITE}))");
    assert_eq!(after_showing(&rights_at(40)), Some(0), "its own");
    assert_eq!(after_showing(&rights_at(48)), Some(SEEK_OR_WRITE), "those of its files");
}

#[test]
fn open_descriptors_are_limited() {
    const EMFILE: i32 = 33;
    // Opens the working folder until that fails, or gives up with 0 at descriptor 1100.
    let program = calling(
        &[("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32")],
        ".",
        "(loop $again
            (local.set $result (call $path_open (i32.const 3) (i32.const 0) (i32.const 16)
                (i32.const 1) (i32.const 0) (i64.const 0) (i64.const 0) (i32.const 0) (i32.const 8)))
            (br_if $again (i32.and (i32.eqz (local.get $result))
                (i32.lt_u (i32.load (i32.const 8)) (i32.const 1100)))))
         (local.get $result)",
    );
    // The other tests of this process need descriptors meanwhile.
    let mut limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    limit.current = limit.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();
    assert_eq!(Job::new().run(&program, "").code(), Some(EMFILE));
}

#[test]
fn the_null_and_random_devices_can_be_opened() {
    for probe in probes() {
        let mut job = Job::new();
        assert_eq!(job.run(&probe, "write /dev/null gone --then read /dev/null").output(), "");
    }
    let open = ("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32");
    let program = calling(
        &[open, ("fd_read", "i32 i32 i32 i32")],
        "dev/urandom",
        "(drop (call $path_open (i32.const 3) (i32.const 1) (i32.const 16) (i32.const 11)
            (i32.const 0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 40)))
        (drop (call $fd_read (i32.load (i32.const 40)) (i32.const 0) (i32.const 1) (i32.const 44)))
        (i32.load (i32.const 44))",
    );
    assert_eq!(Job::new().run(&program, "").code(), Some(11));
}

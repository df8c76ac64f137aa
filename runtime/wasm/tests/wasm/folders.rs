//! Which folder a path leads to, and that none leads out.

use std::fs;
use std::os::unix::fs::symlink;

use wasq_task::Verdict;

use crate::support::{Job, WORK, probes};

fn with_scratch() -> Job {
    let mut job = Job::new();
    job.grant("scratch", "/tmp", true);
    job
}

#[test]
fn absolute_paths_reach_every_folder() {
    for probe in probes() {
        let mut job = with_scratch();
        job.grant("sets", "/data/sets", false);
        job.write("sets/in", "input");
        job.write("work/data/unrelated", "");
        let steps = format!(
            "mkdir-all {WORK} --then write {WORK}/a --then write /tmp/b --then list /tmp \
             --then read /data/sets/in"
        );
        assert_eq!(job.run(&probe, &steps).output(), "b\ninput");
        assert_eq!([job.read("work/a"), job.read("scratch/b")], ["probe\n"; 2]);
    }
}

#[test]
fn a_relative_tmp_is_in_the_working_folder() {
    for probe in probes() {
        let mut job = with_scratch();
        let ran = job.run(&probe, "mkdir tmp --then write tmp/x --then mkdir-all tmp/y/z");
        assert_eq!(ran.ends(Verdict::Completed).ending.note, None);
        assert_eq!(job.run(&probe, "list tmp").output(), "x\ny\n");
        assert_eq!(job.read("work/tmp/x"), "probe\n");
        assert_eq!(fs::read_dir(job.path("scratch")).unwrap().count(), 0);
    }
}

#[test]
fn what_is_left_in_tmp_is_pointed_out() {
    for probe in probes() {
        let tidy = with_scratch().run(&probe, "write /tmp/x --then remove /tmp/x");
        assert_eq!(tidy.ends(Verdict::Completed).ending.note, None);
        let ambiguous = with_scratch().run(&probe, "mkdir-all tmp/results");
        assert!(ambiguous.ending.note.unwrap().contains("left /tmp/results behind"));
    }
}

#[test]
fn a_working_folder_under_tmp_is_found_by_its_own_path() {
    for probe in probes() {
        let mut job = with_scratch();
        job.work.guest = "/tmp/course/lab".into();
        let ran = job
            .run(&probe, "write /tmp/course/lab/a --then mkdir tmp --then write /tmp/course/lab/b");
        assert_eq!(ran.ends(Verdict::Completed).ending.note, None);
        assert_eq!([job.read("work/a"), job.read("work/b")], ["probe\n"; 2]);
    }
}

#[test]
fn the_whole_file_system_can_be_a_folder() {
    for probe in probes() {
        let mut job = Job::new();
        job.grant("top", "/", true);
        job.write("top/etc/motd", "hello");
        assert_eq!(
            job.run(&probe, "read /etc/motd --then mkdir out --then write out/a").output(),
            "hello"
        );
        assert_eq!(job.read("work/out/a"), "probe\n");
    }
}

#[test]
fn dots_and_links_lead_from_one_folder_to_another() {
    for probe in probes() {
        let mut job = Job::new();
        job.grant("sets", "/home/ada/sets", false);
        job.write("sets/in", "x");
        job.write("work/deep/own", "y");
        symlink("/home/ada/sets", job.path("work/absolute")).unwrap();
        symlink("../../sets/in", job.path("work/deep/relative")).unwrap();
        let steps = "read ../sets/in --then read absolute/in --then read deep/relative \
                     --then read absolute/../lab/deep/../deep/own";
        assert_eq!(job.run(&probe, steps).output(), "xxxy");
    }
}

#[test]
fn no_path_leads_out() {
    for probe in probes() {
        let mut job = Job::new();
        // With the same paths inside and out, only the layer stands in the way.
        job.work.guest = job.work.host.clone();
        job.write("secret", "secret");
        job.write("work/deep/file", "");
        let secret = job.path("secret");
        symlink(&secret, job.path("work/absolute")).unwrap();
        symlink("../secret", job.path("work/relative")).unwrap();
        symlink("..", job.path("work/up")).unwrap();
        symlink("../planted", job.path("work/dangling")).unwrap();

        let paths = ["../secret", "deep/../../secret", "absolute", "relative", "up/secret"];
        for path in paths.into_iter().chain(secret.to_str()) {
            for mode in ["read", "write", "size"] {
                assert_eq!(
                    job.run(&probe, &format!("{mode} {path}")).error(),
                    "NotFound",
                    "{path}"
                );
            }
        }
        for steps in [
            "write dangling",
            "list ..",
            "list up",
            "remove up/secret",
            "mkdir ../planted",
            "link ../secret copy",
            "rename ../secret moved",
            "rename deep ../planted",
            "symlink ../secret own --then read own",
        ] {
            assert_eq!(job.run(&probe, steps).error(), "NotFound", "{steps}");
        }
        assert_eq!(job.read("secret"), "secret");
        assert!(!job.path("planted").exists());
    }
}

#[test]
fn a_read_only_folder_cannot_be_changed() {
    for probe in probes() {
        let mut job = Job::new();
        job.grant("sets", "/data/sets", false);
        job.write("sets/in", "input");
        job.write("work/own", "");
        for steps in [
            "write /data/sets/in",
            "write /data/sets/new",
            "append /data/sets/in more",
            "set-time /data/sets/in 1",
            "set-time /data/sets 1",
            "remove /data/sets/in",
            "mkdir /data/sets/new",
            "symlink in /data/sets/new",
            "link /data/sets/in alias",
            "rename /data/sets/in moved",
            "rename own /data/sets/in",
            "symlink /data/sets/in via --then write via",
        ] {
            assert_eq!(job.run(&probe, steps).error(), "ReadOnlyFilesystem", "{steps}");
        }
        assert_eq!(
            job.run(&probe, "list /data/sets --then read /data/sets/in").output(),
            "in\ninput"
        );

        job.work.writable = false;
        assert_eq!(job.run(&probe, "write own").error(), "ReadOnlyFilesystem");
    }
}

#[test]
fn a_read_only_folder_inside_the_working_folder_stays_so_under_any_name() {
    for probe in probes() {
        let mut job = Job::new();
        job.grant("work/given/tests", &format!("{WORK}/given/tests"), false);
        job.write("work/given/tests/expected", "42");
        for steps in [
            "write given/tests/expected",
            "symlink given/tests via --then write via/expected",
            "rename given/tests mine",
            "remove-all given",
            "rename given moved --then write moved/tests/expected",
        ] {
            assert_eq!(job.run(&probe, steps).error(), "ReadOnlyFilesystem", "{steps}");
        }
        assert_eq!(job.read("work/moved/tests/expected"), "42");
    }
}

//! The ways in which users of other schedulers have lost work, and names that are meant to do harm.

use super::{grid, number};
use crate::support::{has_command, has_namespaces, needs};

#[test]
fn a_script_runs_the_same_however_it_was_saved() {
    needs!(has_namespaces(), "user namespaces");
    let (_world, user) = grid();
    let clean = "#!/bin/sh\n#PBS -N été\n\n#PBS -l nodes=2:ppn=2\n#PBS -o \"my logs/out\" -j oe\necho $PBS_JOBNAME $PBS_NP\n";
    let headless = clean.strip_prefix("#!/bin/sh\n").unwrap();
    let saved = [
        (clean.into(), ""),
        (clean.replace('\n', "\r\n").into_bytes(), ""),
        (clean.replace('\n', "\r").into(), ""),
        (format!("\u{feff}{}", headless.replace('\n', "\r\n").trim_end()).into(), ""),
        ([b"# \xe9t\xe9\n", headless.replace(" -", "\t-").as_bytes()].concat(), ""),
        (clean.replace("-l", "–l").into(), "qsub: warning: line 4: an en dash"),
        (clean.replace("-l ", "−l\u{a0}").into(), "line 4: a no-break space"),
        (clean.replace("\"my logs/out\"", "“my logs/out”").into(), "line 5: a curly quote"),
        (
            format!("{clean}#PBS -l nodes=9\n").into(),
            "line 7: this #PBS line is ignored, because it follows the command on line 6",
        ),
    ];
    for (script, warning) in saved {
        user.write("my job.sh", script);
        let submitted =
            user.sh("rm -rf 'my logs'; qsub -W block=true 'my job.sh'").exits(0).says(warning);
        assert_eq!(submitted.stderr.is_empty(), warning.is_empty(), "{submitted:?}");
        assert_eq!(user.read("my logs/out"), "été 4\n");
    }
    user.sh("qsub -W block=true –l nodes=3 'my job.sh'").exits(0).says("an en dash");
    assert_eq!(user.read("my logs/out"), "été 3\n");
}

#[test]
fn a_script_may_be_deleted_or_overwritten_once_it_is_submitted() {
    needs!(has_namespaces(), "user namespaces");
    let (_world, user) = grid();
    user.write(
        "job.sh",
        "touch up; while test -e job.sh; do sleep 0.05; done; tail -1 \"$0\"\n# kept\n",
    );
    let id = user.sh("qsub -d . -j oe -o out job.sh").ok();
    user.await_file("up");
    user.sh("rm job.sh").ok();
    user.await_end(&id);
    assert_eq!(user.read("out"), "# kept\n");

    user.write("own.sh", "#SBATCH -n 2\necho new > own.sh && mv own.sh moved.sh\necho went on\n");
    let submitted = user.sh("qsub -W block=true -d . -j oe -o out own.sh").exits(0);
    submitted.says("line 1: qsub ignores #SBATCH lines; submit this script with `sbatch`");
    assert_eq!([user.read("out"), user.read("moved.sh")], ["went on\n", "new\n"]);
}

#[test]
fn what_could_never_run_or_would_lose_its_output_is_refused_at_once() {
    let (_world, user) = grid();
    user.write("job.sh", "true\n");
    user.write("lost.sh", "#!/bin/bsh\ntrue\n");
    for (options, code, cause) in [
        ("-o job.sh/log job.sh", 1, "cannot write to the output folder"),
        ("-o '$UNSET/log' job.sh", 1, "a new folder named '$UNSET'"),
        ("lost.sh", 1, "/bin/bsh"),
        ("-S /bin/bsh job.sh", 1, "/bin/bsh"),
        ("-d nowhere job.sh", 1, "nowhere"),
        ("-q short -l nodes=1:ppn=9 job.sh", 190, "cannot locate feasible nodes"),
        ("-q short -l nodes=1,mem=9gb job.sh", 190, "cannot locate feasible nodes"),
        ("-q short -l nodes=1:haswell job.sh", 190, "haswell"),
        ("-q short -l nodes=1:gpus=1 job.sh", 190, "gpu"),
    ] {
        let refused = user.sh(&format!("qsub {options}")).exits(code).says(cause);
        assert_eq!(refused.stdout, "");
    }
    assert_eq!(user.sh("qstat").ok(), "");
}

#[test]
fn a_large_job_is_passed_only_by_those_that_do_not_delay_it() {
    needs!(has_namespaces(), "user namespaces");
    let (_world, user) = grid();
    user.sh("pbsnodes -o :local && pbsnodes -c n002 n003").ok();
    let busy = user.qsub("-l nodes=1:ppn=8,walltime=1:00:00", "sleep 600");
    user.await_state(&busy, "R");
    let large = user.qsub("-l nodes=2:ppn=8", "echo large >> order");
    let long = user.qsub("-q long -l nodes=1:ppn=8,walltime=2:00:00", "echo long >> order");
    user.output("-q long -l nodes=1:ppn=8,walltime=10:00", "echo short >> order");
    assert_eq!(user.idle_order(), [number(&large), number(&long)]);
    user.sh(&format!("qdel {busy}")).ok();
    user.await_end(&long);
    assert_eq!(user.read("home/order"), "short\nlarge\nlong\n");
}

#[test]
fn a_hostile_name_stays_text() {
    needs!(has_namespaces() && has_command("python3"), "user namespaces and Python");
    let (_world, user) = grid();
    let name = "../$(touch${IFS}pwned)`id`;%j</Job_Name>&\"";
    let id = user.qsub(&format!("-j oe -N '{name}'"), "printf %s \"$PBS_JOBNAME\"");
    user.await_end(&id);
    assert_eq!(user.read(&format!("{}.o1", name.replace('/', "_"))), name);

    let escapes = "\x1b[2J\x07\u{202e}\n    job_state = C";
    user.write(escapes, "true\n");
    user.sh(&format!(
        "qsub -h -A '{escapes}' '{escapes}' && wasq submit --hold --name '{escapes}' true"
    ))
    .ok();
    let refused = user.sh(&format!(
        "qsub -N '{escapes}' stdin; qstat '{escapes}'; qdel '{escapes}'; checkjob '{escapes}'"
    ));
    let shown = user.sh("qstat; qstat -ans; qstat -f -1; qstat -x; showq; checkjob 1 2 3").ok();
    for text in [&refused.stderr, &shown] {
        assert!(!text.contains(['\x1b', '\x07', '\u{202e}']), "{text:?}");
    }
    assert_eq!(shown.matches("\n    job_state = C").count(), 1);
    assert_eq!(user.sh("find .. -name pwned").ok(), "");

    let read_names = "import sys, xml.etree.ElementTree as x; print(*(j.findtext('Job_Name') for j in x.parse(sys.stdin).getroot()), sep='\\n')";
    let names = user.sh(&format!("qstat -x | python3 -c \"{read_names}\"")).ok();
    assert_eq!((names.lines().next(), names.lines().count()), (Some(name), 3));
}

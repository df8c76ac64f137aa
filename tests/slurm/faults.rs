//! The kinds of fault that users have reported against other schedulers.

use super::{await_state, campus, fields, sbatch};
use crate::support::{has_namespaces, needs};

const CLEAN: &str = "#!/bin/sh\n# a comment\n\n#SBATCH --job-name=\"a b\"\n#SBATCH --time=5 -n 2\n\
                     #SBATCH -o \"my logs/%x.out\"\nif true; then\n  echo $SLURM_NTASKS \"$1\"\nfi\n";

#[test]
fn a_script_runs_like_a_clean_one_however_it_was_saved() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    let latin_1: Vec<u8> = CLEAN
        .bytes()
        .map(|byte| if byte == b'c' { 0xe7 } else { byte })
        .take(22)
        .chain(CLEAN.bytes().skip(22))
        .collect();
    let variants = [
        (CLEAN.into(), ""),
        (CLEAN.replace('\n', "\r\n").into(), ""),
        (format!("\u{feff}{CLEAN}").into(), ""),
        (CLEAN.trim_end().into(), ""),
        (CLEAN.replace("#SBATCH ", "#SBATCH\t").into(), ""),
        (latin_1, ""),
        (CLEAN.replace("--time", "–-time").into(), "line 5: an en dash"),
        (CLEAN.replace("-n 2", "−n\u{a0}2").into(), "line 5: a no-break space"),
        (CLEAN.replace("\"a b\"", "“a b”").into(), "line 4: a curly quote"),
        (
            format!("{CLEAN}#SBATCH -N 2\n").into(),
            "line 10: this #SBATCH line is ignored, because it follows the command on line 7",
        ),
    ];
    for (script, warning) in variants {
        world.write("mon été.sh", &script);
        let finished = world
            .shell("rm -rf 'my logs'; sbatch --parsable --wait 'mon été.sh' 'x y'")
            .says(warning);
        assert_eq!(finished.stderr.is_empty(), warning.is_empty(), "{finished:?}");
        assert_eq!(fields(&world, finished.ok().trim(), "%j|%l|%C|%D"), "a b|5:00|2|1");
        assert_eq!(world.read("my logs/a b.out"), "2 x y\n");
    }
}

#[test]
fn options_are_read_as_meant_and_work_is_not_lost() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    world.write("job.sh", "#!/bin/sh\n#SBATCH --nodes=2\n#SBATCH --mem-per-cpu=1G\n");
    let typed = world
        .shell("sbatch --parsable -H ––nodes=4 --mem=1024K --comment “a b” job.sh")
        .says("an en dash");
    assert_eq!(fields(&world, typed.ok().trim(), "%D %m %k"), "4 1M a b");
    for command in ["srun", "salloc -Q"] {
        assert_eq!(
            world.shell(&format!("{command} --mem=512 printenv SLURM_MEM_PER_NODE")).ok(),
            "512\n"
        );
        world
            .shell(&format!("{command} --mem=1t true"))
            .exits(1)
            .says("Memory specification can not be satisfied");
    }
    let id = sbatch(
        &world,
        "-W -a 3 -o 'logs/%A/%a/out' -e 'errors/%j.err' --wrap 'echo out; echo err >&2'",
    );
    assert_eq!(
        [world.read(&format!("logs/{id}/3/out")), world.read(&format!("errors/{id}.err"))],
        ["out\n", "err\n"]
    );
    // The job runs its own copy, so the file may go while it starts.
    world.write("brief.sh", "#!/bin/sh\nrm brief.sh && cat $0\n");
    sbatch(&world, "-W -o copy brief.sh");
    assert!(world.read("copy").starts_with("#!/bin/sh"));
    world.write("own.sh", "#!/bin/sh -e\ncp job.sh own.sh\nmv own.sh moved.sh\necho went on\n");
    sbatch(&world, "-W -o moved own.sh");
    assert_eq!(
        [world.read("moved"), world.read("moved.sh")],
        ["went on\n".into(), world.read("job.sh")]
    );
    for line in
        ["sbatch -o '~/z' job.sh", "sbatch -e '%j/$HOME/z' job.sh", "srun --output=~/z true"]
    {
        world.shell(line).exits(1).says("no shell expands anything in a directive");
    }
    assert!(!world.work.join("~").exists());
    world.folder("$made");
    sbatch(&world, "-H -o '$made/new/$z' job.sh");
    world.shell("sbatch --threads-per-core=9 job.sh").exits(1).says("threads");
    world.shell("sbatch -o job.sh/out job.sh").exits(1).says("cannot write to the output folder");
    world.shell("sbatch -i missing job.sh").exits(1).says("cannot read");
    world.shell("sbatch -H --mail-type=END job.sh").exits(0).says("no mail will be sent");
}

#[test]
fn small_jobs_pass_a_large_one_only_where_they_do_not_delay_it() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    let on_two = |options: &str| {
        sbatch(&world, &format!("-x node[03-16] --exclusive {options} --wrap 'sleep 600'"))
    };
    let (early, late) = (on_two("-t 10"), on_two("-t 60"));
    let (large, long, short) = (on_two("-N 2"), on_two("-t 120"), on_two("-t 5"));
    world.shell(&format!("scancel {early}")).ok();
    await_state(&world, &short, "RUNNING");
    assert_eq!(
        fields(&world, &format!("{large},{long}"), "%T %r"),
        "PENDING Resources\nPENDING Priority"
    );
    let start = world.shell(&format!("squeue --start -h -j {large} -o '%S %Y'")).ok();
    assert_eq!(start, format!("{} node[01-02]\n", fields(&world, &late, "%e")));
    world.shell(&format!("scancel {short} {late}")).ok();
    await_state(&world, &large, "RUNNING");
}

#[test]
fn a_hostile_name_stays_text() {
    needs!(has_namespaces(), "user namespaces");
    let world = campus();
    let jobs = world.folder("jobs");
    for name in [
        "../../up",
        "..",
        "$(touch pwned);`touch pwned`",
        "\x1b]0;x\x07\x1b[2J\nJobId=9\u{9b}",
        "%j%x",
        "-rf *",
    ] {
        let mut command = world.command();
        command.current_dir(&jobs).args([
            "sbatch",
            "--wait",
            "-J",
            name,
            "--comment",
            name,
            "-A",
            name,
        ]);
        let status = command
            .args(["-o", "%x/%x.out", "--wrap", "srun -o %x/step echo ran"])
            .output()
            .unwrap();
        crate::support::Finished::from(status).ok();
    }
    let files = world
        .shell(
            "find .. -name pwned -o -name step -o -name '*.out' | cut -d/ -f2,3 | uniq -c | xargs",
        )
        .ok();
    assert_eq!(files, "12 work/jobs\n");
    let listings = "squeue -t all -o %all; squeue -t all; sacct -o all; sacct -P -l; scontrol show job; sshare -a";
    let shown = world.shell(listings).ok();
    assert!(
        !shown.contains(|character: char| character.is_control() && character != '\n'),
        "{shown:?}"
    );
    assert!(
        shown.contains("JobName=$(touch pwned);`touch pwned`\n") && !shown.contains("\nJobId=9")
    );
}

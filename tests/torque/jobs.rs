//! A job's life, from `qsub` to `qdel`.

use std::os::unix::fs::PermissionsExt;

use super::{User, grid, number, started};
use crate::support::{Target, World, has_namespaces, needs, until};

#[test]
fn a_job_starts_at_home_with_torques_variables_and_files() {
    needs!(has_namespaces(), "user namespaces");
    // With no site file and no controller, as on a laptop.
    let world = World::ordinary();
    world.line("shims ..").ok();
    let user = User::new(&world);
    let (home, work) = (user.home.display(), user.work.display());
    user.write(
        "job.sh",
        "#PBS -l walltime=1:30\npwd; echo \"$1/$2/$SECRET/$GIVEN\"; env; echo oops >&2; exit 3\n",
    );
    let printed =
        user.sh("SECRET=s GIVEN=g qsub -v GIVEN -F 'a \"b c\"' -W umask=077 job.sh").exits(0);
    let id = printed.stdout.trim();
    assert!(id.starts_with("1.") && printed.stderr.is_empty(), "{printed:?}");
    user.await_end(id);
    let output = user.read("job.sh.o1");
    assert!(output.starts_with(&format!("{home}\na/b c//g\n")), "{output}");
    for line in [
        format!("PBS_JOBID={id}"),
        format!("PBS_O_WORKDIR={work}"),
        format!("PBS_O_HOME={home}"),
        "PBS_JOBNAME=job.sh".into(),
        "PBS_WALLTIME=90".into(),
        "PBS_ENVIRONMENT=PBS_BATCH".into(),
    ] {
        assert!(output.lines().any(|found| found == line), "{line} is not in {output}");
    }
    assert_eq!(user.read("job.sh.e1"), "oops\n");
    assert_eq!(user.work.join("job.sh.o1").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!([user.attribute("1", "job_state"), user.attribute("1", "exit_status")], ["C", "3"]);
    assert!(user.attribute("1", "Output_Path").ends_with(&format!(":{work}/job.sh.o1")));

    assert_eq!(
        user.sh(
            "echo 'echo $SECRET $PWD $0' | SECRET=s qsub -z -V -d . -k o -S /bin/bash -W block=true"
        )
        .ok(),
        ""
    );
    assert!(user.read("home/STDIN.o2").starts_with(&format!("s {work} ")));
    assert_eq!(user.output("-S /bin/bash", "echo ${BASH_VERSION:+bash}"), "bash\n");
    assert_eq!(user.output("", "#!/usr/bin/awk -f\nBEGIN { print 6 * 7 }"), "42\n");
    // The job's own qstat reaches this instance, though no variable names it.
    assert!(user.output("-N inner", "qstat $PBS_JOBID").contains(" inner "));

    user.add_example("hello.wat");
    let module = user.guest("probe", Target::Module);
    user.sh(&format!("qsub -d . -F 'write made' -W block=true {module}")).ok();
    assert!(user.work.join("made").exists());
    user.sh("qsub -o said -W block=true hello.wat").ok();
    assert!(user.read("said").to_lowercase().starts_with("hello"));
    user.sh("qsub -W block=true -- sh -c 'exit 7'").exits(7);
    user.sh("qsub gone.sh")
        .exits(1)
        .says("qsub: script file 'gone.sh' cannot be loaded - No such file or directory");
    user.sh("qsub job.sh 12").exits(2).says("index issues");

    let script = "cd $PBS_O_WORKDIR && echo kept > from-strict; test -e $HOME/STDIN.o2";
    user.sh(&format!(
        "mkdir own; cd own; echo '{script}' | WASQ_SANDBOX=strict qsub -W block=true"
    ))
    .exits(1);
    assert_eq!(user.read("own/from-strict"), "kept\n");
}

#[test]
fn arrays_and_dependencies_make_a_pipeline() {
    needs!(has_namespaces(), "user namespaces");
    let (_world, user) = grid();
    user.add_example("torque/sweep.sh");
    assert_eq!(user.sh("qsub -h sweep.sh").ok(), "1[].n001\n");
    let all = user.qsub("-W 'depend=afterokarray:1[].n001' -N all -d .", "cat square-*");
    let on_failure = user.qsub(&format!("-W depend=afternotok:{all}"), "touch never");
    assert_eq!([user.attribute(&all, "job_state"), user.attribute(&all, "Hold_Types")], ["H", "s"]);
    assert_eq!(
        user.sh("qstat -t '1[]' | awk 'NR > 2 { print $1, $2, $5 }' | tail -1").ok(),
        "1[4].n001 sweep-4 H\n"
    );
    user.sh("qrls '1[]'").ok();
    user.await_end(&all);
    assert_eq!(user.read(&format!("all.o{}", number(&all))), "1\n4\n9\n16\n");
    assert_eq!(user.read("logs/sweep.o1-3"), "sweep-3 squares 3\n");
    user.await_state(&on_failure, "C");
    assert!(!user.home.join("never").exists());
    user.sh("echo true | qsub -W depend=afterok:999").exits(208).says("Invalid Job Dependency");

    let array = user.qsub("-h -t 1,5-7 -j oe -o 'out.$PBS_JOBID'", "echo $PBS_ARRAYID");
    let first = number(&array);
    user.sh(&format!("qdel '{first}[1].n001' && qdel -t 5-6 '{array}' && qrls '{array}'")).ok();
    user.await_end(&array);
    assert_eq!(user.sh("grep . out.*").ok(), "7\n");
    assert_eq!(user.read(&format!("out.{first}[7].n001-7")), "7\n");

    let last = user.qsub("-W depend=on:2 -o order", "cat marks");
    for mark in ["a", "b"] {
        assert_eq!(user.attribute(&last, "job_state"), "H");
        user.qsub(&format!("-W depend=beforeok:{last}"), &format!("echo {mark} >> marks"));
    }
    user.await_end(&last);
    assert_eq!(user.read("order").len(), 4);
    user.sh(&format!("echo true | qsub -W depend=beforeok:{last}"))
        .exits(208)
        .says("depend=on:COUNT");
}

#[test]
fn jobs_are_held_changed_deleted_and_killed() {
    needs!(has_namespaces(), "user namespaces");
    let (_world, user) = grid();
    let id = user.qsub(
        "-a 209901011200 -l nodes=2:ppn=2",
        "trap 'echo $PBS_NP $PBS_JOBNAME; exit' TERM; touch up; sleep 600 & wait",
    );
    assert_eq!(user.attribute(&id, "job_state"), "W");
    assert_eq!(user.sh(&format!("qhold {id}")).ok(), "");
    user.sh(&format!(
        "qalter -a 200001011200 -N changed -A biology -l nodes=3:ppn=2,walltime=2:00:00 {id}"
    ))
    .ok();
    let attributes = ["job_state", "Account_Name", "Resource_List.nodes", "Resource_List.walltime"];
    assert_eq!(
        attributes.map(|name| user.attribute(&id, name)),
        ["H", "biology", "3:ppn=2", "02:00:00"]
    );
    user.sh(&format!("qalter -l walltime=200:00:00 {id}"))
        .exits(190)
        .says("Job exceeds queue resource limits");
    user.sh(&format!("qrls {id}")).ok();
    user.await_file("home/up");
    user.sh(&format!("qhold {id}")).exits(170).says("Request invalid for state of job");

    let listed = user.sh(&format!("qstat 99 {id}")).exits(153);
    assert!(
        listed.stdout.contains(" changed ")
            && listed.stderr == "qstat: Unknown Job Id Error 99.n001\n",
        "{listed:?}"
    );
    user.sh("qdel 12x").exits(1).says("qdel: illegally formed job identifier: 12x");
    user.sh(&format!("qdel 99 {id}")).exits(153).says("qdel: nonexistent job id: 99.n001");
    user.await_end(&id);
    assert_eq!(
        (user.read("STDIN.o1"), user.attribute(&id, "exit_status")),
        ("6 changed\n".into(), "271".into())
    );
    user.sh(&format!("qdel {id}")).exits(170);

    let late = user.output("-l walltime=1", "sleep 600");
    assert!(
        late.contains("=>> PBS: job killed: walltime ") && late.ends_with(" exceeded limit 1\n"),
        "{late}"
    );
    assert_eq!(user.attribute("2", "exit_status"), "-11");
    let greedy = user.output("-l mem=30mb", "head -c 300M /dev/zero | tail; sleep 600");
    assert!(
        greedy.contains("=>> PBS: job killed: mem ")
            && greedy.ends_with(" exceeded limit 30720kb\n"),
        "{greedy}"
    );
    assert_eq!(user.attribute("3", "exit_status"), "-10");
}

#[test]
fn jobs_of_the_other_dialects_are_listed_and_deleted() {
    needs!(has_namespaces(), "user namespaces");
    let (_world, user) = grid();
    user.sh("sbatch -J slurm -N 2 -n 4 --wrap 'sleep 600' && oarsub -n oar -l core=3 'sleep 600'")
        .ok();
    user.sh("wasq submit --name wasq --hold true").ok();
    user.qsub("-N pbs -h", "true");
    user.await_state("1", "R");
    user.await_state("2", "R");
    let rows = user.sh("qstat -a | awk 'NR > 5 { print $1, $4, $6, $7, $10 }'").ok();
    assert_eq!(rows, "1.n001 slurm 2 4 R\n2.n001 oar 1 3 R\n3.n001 wasq 1 1 H\n4.n001 pbs 1 1 H\n");
    assert_eq!(user.sh("squeue -h -j 4 -o %j").ok(), "pbs\n");
    user.sh("qdel 1 2.n001 3 && scancel 4").ok();
    ["1", "2", "3", "4"].iter().for_each(|id| user.await_state(id, "C"));
}

#[test]
fn a_job_has_its_gpus_its_mail_and_is_then_forgotten() {
    needs!(has_namespaces(), "user namespaces");
    let world = World::new();
    let mail = world.write("mail.sh", "echo \"$@\" >> \"$(dirname \"$0\")/mails\"\n");
    let site = format!(
        "keep_ended = \"1s\"\nmail_command = [\"/bin/sh\", {mail:?}]\n\
         [[nodes]]\nnames = \"plain\"\ncores = 4\nmemory = \"4G\"\n\
         [[nodes]]\nnames = \"big\"\ncores = 4\nmemory = \"4G\"\ndevices = {{ gpu = {{ count = 2 }} }}\n"
    );
    world.write("site.toml", site);
    let (_world, user) = started(world, "--practice ./site.toml");
    let options = "-l nodes=1:ppn=2:gpus=2 -m e -M me@example.org";
    assert_eq!(user.output(options, "cat $PBS_GPUFILE"), "big-gpu0\nbig-gpu1\n");
    user.sh("qsub -m e -M -oevil -- true").exits(168).says("-oevil");
    user.await_file("mails");
    until("the mail is written", || user.read("mails").contains("me@example.org"));
    until("the job is forgotten", || user.sh("qstat 1").code == Some(153));
    assert_eq!(user.sh("qstat").ok(), "");
}

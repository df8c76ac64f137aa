//! A job's life, as in recorded runs of OAR 2.5.9.

use super::{FrontEnd, WAIT_FOR_GO};
use crate::support::{ALICE, BOB, World, has_namespaces, is_root, needs, until};

#[test]
fn a_job_gets_oars_variables_and_none_of_its_submitters() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-lab");
    front.write("../home/.bashrc", "export FROM_BASHRC=1\n");
    let command = "echo $0; env; cat $OAR_NODEFILE; oarprint host -P host,core -F \"% %\"";
    front.sh(&format!("FOO=1 oarsub -n nm --project pj -l core=2,walltime=0:10 '{command}'")).ok();
    front.completes("1");
    let (output, work) = (front.read("OAR.nm.1.stdout"), front.work.display());
    assert!(
        output.starts_with("/bin/bash\n") && output.ends_with("\nnode1\nnode1\nnode1 1,2\n"),
        "{output}"
    );
    let expected = format!(
        "OAR_ARRAYID=1 OAR_ARRAYINDEX=1 OAR_ARRAY_ID=1 OAR_ARRAY_INDEX=1 OAR_JOBID=1 OAR_JOB_ID=1 \
         OAR_JOB_NAME=nm OAR_JOB_WALLTIME=0:10:0 OAR_JOB_WALLTIME_SECONDS=600 OAR_KEY=1 \
         OAR_O_WORKDIR={work} OAR_PROJECT_NAME=pj OAR_STDERR=OAR.nm.1.stderr \
         OAR_STDOUT=OAR.nm.1.stdout OAR_USER={} OAR_WORKDIR={work} OAR_WORKING_DIRECTORY={work} \
         PWD={work} TERM=unknown FROM_BASHRC=1",
        front.field("1", "owner")
    );
    for variable in expected.split(' ') {
        assert!(output.lines().any(|line| line == variable), "{variable} is not in {output}");
    }
    assert!(!output.contains("FOO="), "{output}");
    assert_eq!(front.read("OAR.nm.1.stderr"), "");

    // A script has the functions of a .bashrc that itself starts scripts, as pyenv's does.
    front.write("../home/.bashrc", "greet() { echo hello; }\nbash -c 'echo ${BASH_ENV-once}'\n");
    front.script("greet.sh", "#!/bin/bash\ngreet\nbash -c 'echo last'\n");
    assert_eq!(front.output_of("-l walltime=0:2 ./greet.sh"), "once\nonce\nhello\nlast\n");
}

#[test]
fn commands_folders_and_output_files() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-lab");
    front.script("a.sh", "echo out \"$@\"; echo err >&2\n");
    let id =
        front.oarsub("'./a.sh x \"y z\"' -O 'o.%jobid%.%jobname%' -E 'o.%jobid%.%jobname%' -n nn");
    front.completes(&id);
    assert_eq!(front.read("o.1.nn"), "out x y z\nerr\n");

    front.write("t.out", "old\n");
    front.completes(&front.oarsub("-O t.out 'echo new'"));
    assert_eq!(front.read("t.out"), "old\nnew\n");

    front.write("params", "# comment\na b\n\n\"c d\" e\n$OAR_ARRAY_INDEX *.sh\nf # trailing\n");
    let jobs = front.oarsub_all("--array-param-file params 'printf \"<%s>\" fixed'");
    front.completes(&jobs[0]);
    let outputs: String = jobs.iter().map(|id| front.read(&format!("OAR.{id}.stdout"))).collect();
    assert_eq!(outputs, "<fixed><a><b><fixed><c d><e><fixed><3><a.sh><fixed><f>");
    assert_eq!(front.field(&jobs[1], "command"), "printf \"<%s>\" fixed 'c d' e");
    let again = front.sh(&format!("oarsub --resubmit={}", jobs[1])).ok();
    assert_eq!(again, "Resubmitting job 4...DONE\nOAR_JOB_ID=7\n");
    front.completes("7");
    assert_eq!(front.read("OAR.7.stdout"), "<fixed><c d><e>");

    // The script is read when the job starts.
    let id = front.oarsub("--hold ./a.sh");
    front.sh(&format!("oarsub --resubmit {id}")).exits(4).says("Error or Terminated");
    front.script("a.sh", "echo v2\n");
    let resumed = front.sh(&format!("oarresume {id}")).ok();
    assert_eq!(resumed, format!("[{id}] Resume request was sent to the OAR server.\n"));
    front.completes(&id);
    assert_eq!(front.read(&format!("OAR.{id}.stdout")), "v2\n");

    for (command, exit_code) in [("exit 3", "768 (3,0,0)"), ("kill -9 $$", "9 (0,9,0)")] {
        let id = front.oarsub(&format!("'{command}'"));
        front.await_state(&id, "Terminated");
        assert_eq!(front.field(&id, "exit_code"), exit_code);
    }

    // OAR accepts all of these, and then loses the job.
    assert_eq!(front.output_of("a.sh"), "v2\n");
    let folder = front.folder("d");
    let id = front.oarsub("-d d -O missing/%jobid%/x pwd");
    front.completes(&id);
    assert_eq!(front.read(&format!("d/missing/{id}/x")), format!("{}\n", folder.display()));
    let id = front.oarsub("-d d -S ./a.sh");
    front.completes(&id);
    assert_eq!(front.read(&format!("d/OAR.{id}.stdout")), "v2\n");
    front.script("python.sh", "#!/usr/bin/pyhton\n");
    for (arguments, code, cause) in [
        ("-d /nonexistent pwd", 12, "Cannot go into the working directory /nonexistent"),
        ("-O a.sh/x pwd", 1, "cannot write to the output folder"),
        ("-S ./nofile.sh", 12, "[ERROR] Cannot open the file ./nofile.sh"),
        ("nofile.sh", 12, "there is no such file"),
        ("./python.sh", 12, "'/usr/bin/pyhton'"),
        ("--array-param-file nofile pwd", 12, "[ERROR] Cannot open the parameter file nofile"),
        ("-a 99999 pwd", 8, "99999"),
        ("-l walltime=0 pwd", 1, "walltime"),
    ] {
        front.sh(&format!("oarsub {arguments}")).exits(code).says(cause);
    }
    assert_eq!(front.sh("oarstat").ok(), "");
}

#[test]
fn dependencies_holds_and_signals() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-lab");
    let traps = "trap 'echo USR2' USR2; trap 'echo USR1' USR1";
    front.script("trap.sh", format!("#!/bin/bash\n{traps}\ntouch ready\n{WAIT_FOR_GO}\nexit 1\n"));
    let first = front.oarsub("./trap.sh");
    let array = front.oarsub_all("--hold --array 2 true");
    // An array's first id is one job here too, and any end of a job will do.
    let last = front.oarsub(&format!("-a {first} -a {} true", array[0]));
    assert_eq!(front.field(&last, "dependencies"), format!("{first} {}", array[0]));

    front.await_file("ready");
    front.sh(&format!("oarhold {first}")).exits(1).says("not in the right state");
    front.sh(&format!("oardel -c {last}")).exits(5).says("This job is not running");
    for (option, heard) in [("-s USR1", "USR1\n"), ("-c", "USR1\nUSR2\n")] {
        assert!(front.sh(&format!("oardel {option} {first}")).ok().ends_with(" on node1.\n"));
        until("the signal is heard", || front.read("OAR.1.stdout") == heard);
    }
    front.sh(&format!("oarhold -r {first}")).ok();
    front.await_state(&first, "Suspended");
    front.sh(&format!("oarresume {first}")).ok();
    front.await_state(&first, "Running");

    let deleted = front.sh(&format!("oardel {} 99999", array[0])).exits(1).stdout;
    assert!(deleted.contains("= 99999 ...ERROR.\nThe job(s) [ 2 ] will"), "{deleted}");
    assert_eq!(front.field(&array[0], "message"), "Job killed by Leon directly");
    assert_eq!(front.state_of(&last), "Waiting");
    front.write("go", "");
    front.completes(&last);
    assert_eq!(front.state_of(&array[1]), "Hold");

    let command = "'trap \"echo warned; exit\" USR1; while sleep .05; do :; done'";
    let output = front.output_of(&format!("-l walltime=1 --checkpoint 3597 --signal 10 {command}"));
    assert_eq!(output, "warned\n");

    let id = front.oarsub("-l walltime=0:0:1 'sleep 1000'");
    front.await_state(&id, "Error");
    let errors = front.read(&format!("OAR.{id}.stderr"));
    assert!(
        errors.starts_with("## OAR [20") && errors.ends_with(&format!("] Job {id} KILLED ##\n")),
        "{errors}"
    );
}

#[test]
fn a_hostile_name_stays_text() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-lab");
    front.folder("inner");
    let name = "../$(touch made);`touch made` %j %jobid% \x1b[2J\né";
    let command = "printf %s \"$OAR_JOB_NAME\" >\"$OAR_STDERR\"";
    let mut oarsub = front.typed("oarsub -d inner -n \"$0\" \"$1\"");
    assert!(oarsub.args([name, command]).output().unwrap().status.success());
    front.completes("1");
    let file = "OAR..._$(touch made);`touch made` %j %jobid% _[2J_é.1";
    assert_eq!(front.read(&format!("inner/{file}.stderr")), name);
    assert_eq!(front.sh("find . -type f | wc -l").ok(), "2\n");
    for options in ["", "-f", "-J", "-Y", "--format 1"] {
        let listing = front.sh(&format!("oarstat -j 1 {options}")).ok();
        assert!(listing.contains("../$(touch") && !listing.contains('\x1b'), "{listing:?}");
    }
}

#[test]
fn another_account_sees_a_job_and_cannot_touch_it() {
    needs!(is_root() && has_namespaces(), "root");
    let world = World::new();
    world.line("up").ok();
    let [alice, bob] = [ALICE, BOB].map(|uid| world.account(uid));
    alice.wasq(&["oarsub", "-n", "hers", "sleep 1000 # secret"]).ok();
    until("it runs", || bob.line("oarstat -s -j 1").ok() == "1: Running\n");
    let full = bob.line("oarstat -f").ok();
    assert!(full.contains("name = hers\n") && !full.contains("secret"), "{full}");
    assert!(alice.line("oarstat -f").ok().contains("secret"));
    assert_eq!(bob.wasq(&["oarstat", "--sql", "command like '%secret%'"]).ok(), "");
    for (line, code) in [
        ("oardel 1", 1),
        ("oardel --array 1", 1),
        ("oardel -s KILL 1", 1),
        ("oarsub -C 1", 20),
        ("oarsub --resubmit 1", 4),
    ] {
        bob.line(line).exits(code).says("not the right user");
    }
    let node = bob.line("oarnodes -l").ok();
    let enter = format!("OAR_JOB_ID=1 wasq oarsh {} id -u", node.trim());
    bob.shell(&enter).exits(5).says("not the right user");
    assert_eq!(alice.shell(&enter).ok(), format!("{ALICE}\n"));
    alice.line("oarhold -r 1").exits(1).says("administrator");
}

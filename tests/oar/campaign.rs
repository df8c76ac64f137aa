//! `oar-campaign`: job arrays.

use super::{FrontEnd, WAIT_FOR_GO, has_compilers, ids};
use crate::support::{has_command, has_namespaces, needs, until};

#[test]
fn the_guides_programs_as_wasm_and_as_native_binaries() {
    needs!(has_compilers() && has_command("parallel"), "the C toolchain, gcc and GNU parallel");
    let front = FrontEnd::of("oar-campaign");
    assert_eq!(front.sh("oarnodes -s | grep -c Alive").ok(), format!("{}\n", 28 * 24));
    let newer: String = (23..=28).map(|number| format!("chimay{number}\n")).collect();
    assert_eq!(front.sh("oarnodes -l --sql \"nodemodel = 'Dell_R640'\"").ok(), newer);
    for script in ["hello.oar", "pi.oar", "pi-parallel.oar"] {
        front.add_script(script);
    }
    front.add_example("oar/pi.params");
    let as_pasted = front.read("hello.oar").replace("'Dell_R640'", "‘Dell_R640’");
    front.script("pasted.oar", as_pasted);

    for (compiler, hello) in [("wasq cc", "hello.oar"), ("gcc", "pasted.oar")] {
        front.build(&format!("{compiler} -fopenmp"), "openmp/hello.c", "hello");
        front.build(compiler, "oar/pi.c", "pi");

        let submitted = front.sh(&format!("oarsub -S ./{hello}"));
        assert_eq!(submitted.stderr.contains("a curly quote"), hello == "pasted.oar");
        let printed = submitted.ok();
        let jobs = ids(&printed);
        assert_eq!(jobs.len(), 5);
        assert!(printed.ends_with(&format!("OAR_JOB_ID={}\nOAR_ARRAY_ID={}\n", jobs[4], jobs[0])));
        front.completes(&jobs[0]);
        for id in &jobs {
            let (output, node) =
                (front.read(&format!("hello.{id}.stdout")), front.field(id, "assigned_hostnames"));
            assert!(newer.contains(&node), "{node}");
            assert!(
                output.starts_with(&format!("job {id} of array {} on {node}\n", jobs[0])),
                "{output}"
            );
            assert!(
                output.contains("thread 0 of 2\n") && output.contains("thread 1 of 2\n"),
                "{output}"
            );
        }

        let results = [
            "10 steps: pi is about 3.139926\n",
            "100 steps: pi is about 3.141576\n",
            "100000 steps: pi is about 3.141593\n",
        ];
        let outputs = "-O pi.%jobid%.stdout";
        for arguments in ["-S ./pi.oar", &format!("./pi --array-param-file pi.params {outputs}")] {
            let jobs = front.oarsub_all(arguments);
            front.completes(&jobs[0]);
            let outputs: Vec<_> =
                jobs.iter().map(|id| front.read(&format!("pi.{id}.stdout"))).collect();
            assert_eq!(outputs, results);
        }

        let output = front.output_of("-S ./pi-parallel.oar");
        assert_eq!(output.matches("000 steps: pi is about 3.14159").count(), 24, "{output}");
    }
}

#[test]
fn an_id_removes_one_member_and_the_quota_holds_the_rest_back() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-campaign");
    // Each member holds 1,200 of the 3,000 core-hours.
    front.script("script.oar", "#!/bin/sh\n#OAR -l nodes=1,walltime=50\nsleep 1000\n");
    let jobs = front.oarsub_all("--array 5 -S ./script.oar");
    let states = || jobs.iter().map(|id| front.state_of(id)).collect::<Vec<_>>();
    assert_eq!(states(), ["Running", "Running", "Waiting", "Waiting", "Waiting"]);
    let message = front.field(&jobs[2], "message");
    assert!(message.contains("core-hours"), "{message}");
    assert!(front.sh("oarstat --array -c").ok().contains("\n5@1       1         1     - "));

    front.sh(&format!("oarhold {}", jobs[2])).ok();
    front.sh(&format!("oardel {}", jobs[0])).ok();
    until("the next has room", || states() == ["Error", "Running", "Hold", "Running", "Waiting"]);
    let deleted = front.sh(&format!("oardel --array {}", jobs[0])).ok();
    assert!(deleted.ends_with("The job(s) [ 1 2 3 4 5 ] will be deleted in the near future.\n"));
    until("all have gone", || states() == ["Error"; 5]);

    front.sh("oarsub -l nodes=2,walltime=100 true").exits(254).says("core-hours");
}

#[test]
fn a_besteffort_array_gives_way_and_still_completes() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-campaign");
    front.write("params", "a\n\"b c\"\n");
    let body = format!(
        "touch started.$OAR_JOB_ID; {WAIT_FOR_GO}; echo $OAR_ARRAY_ID $OAR_ARRAY_INDEX $# $1"
    );
    front
        .script("task.sh", format!("#!/bin/sh\n#OAR -l core=8\n#OAR -p host='chimay01'\n{body}\n"));
    let printed =
        front.sh("oarsub -t besteffort -t idempotent -S ./task.sh --array-param-file params");
    assert_eq!(
        printed.ok(),
        "[ADMISSION RULE] Automatically redirect in the besteffort queue\n\
         [ADMISSION RULE] Automatically add the besteffort constraint on the resources\n\
         [ADMISSION RULE] Set default walltime to 7200.\n\
         [ADMISSION RULE] Modify resource description with type constraints\n\
         OAR_JOB_ID=1\nOAR_JOB_ID=2\nOAR_ARRAY_ID=1\n"
    );
    assert_eq!(front.oarsub("-t besteffort -S ./task.sh"), "3");
    (1..=3).for_each(|id| front.await_file(&format!("started.{id}")));

    assert_eq!(front.output_of("-p \"host='chimay01'\" -l nodes=1 hostname"), "chimay01\n");
    assert!(front.read("OAR.3.stderr").ends_with("] Job 3 KILLED ##\n"));
    assert!(front.sh("oarstat -e -j 1").ok().contains("BESTEFFORT_KILL"));
    front.write("go", "");
    for (killed, output) in [(1, "1 1 1 a\n"), (2, "1 2 1 b c\n")] {
        let copies = front.sh(&format!("oarstat --sql \"resubmit_job_id='{killed}'\" -J")).json();
        let id = copies.as_object().unwrap().keys().next().unwrap();
        front.completes(id);
        assert_eq!(front.read(&format!("OAR.{id}.stdout")), output);
    }
    let members = front.sh("oarstat --array 1 -J").json();
    let states: Vec<_> = members.as_object().unwrap().values().map(|job| &job["state"]).collect();
    assert_eq!(states, ["Error", "Error", "Terminated", "Terminated"]);
    assert_eq!(front.sh("oarstat --sql resubmit_job_id=3").ok(), "");
}

/// Virtual nodes share the real cores, so this is seen only on a real one.
#[test]
fn tasks_started_at_once_stay_on_the_jobs_core() {
    needs!(has_namespaces() && crate::support::has_two_cores(), "user namespaces and two cores");
    let front = FrontEnd::without_site();
    let output = front.output_of("'for task in 1 2 3 4; do nproc & done; wait'");
    assert_eq!(output, "1\n".repeat(4));
}

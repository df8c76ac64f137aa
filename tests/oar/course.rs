//! `oar-course`: MPI on whole nodes.

use super::{FrontEnd, has_compilers};
use crate::support::{has_command, has_namespaces, needs, until};

const RESULT: &str = "the product of two 120 x 120 matrices has trace ";

#[test]
fn the_matrix_product() {
    needs!(has_compilers() && has_command("mpicc.openmpi"), "the C toolchain and Open MPI");
    let front = FrontEnd::of("oar-course");
    for (cluster, nodes) in [("Sarah", 32), ("Kyle", 66)] {
        let listed = front.sh(&format!("oarnodes -l --sql \"cluster='{cluster}'\"")).ok();
        assert_eq!(listed.lines().count(), nodes);
    }
    let default = "'echo $OAR_JOB_WALLTIME; uniq -c $OAR_NODEFILE | cut -c 1-7; oarprint cpu'";
    assert_eq!(front.output_of(default), "2:0:0\n     32\n1\n2\n");

    let submit = "-l nodes=8,walltime=5:00:00 './MatrixProduct.sh 4'";
    front
        .sh(&format!("oarsub {submit}"))
        .exits(12)
        .says("./MatrixProduct.sh: there is no such file");
    front.add_example("oar/MatrixProduct.sh");
    front.sh(&format!("oarsub {submit}")).exits(12).says("chmod +x ./MatrixProduct.sh");
    front.add_script("MatrixProduct.sh");
    front.build("mpicc", "mpi/matrix.c", "MatrixProduct");
    let id = front.oarsub(submit);
    front.completes(&id);
    let product = front.read(&format!("OAR.{id}.stdout"));
    assert!(product.starts_with(RESULT), "{product}");
    let errors = front.read(&format!("OAR.{id}.stderr"));
    assert!(errors.lines().all(|line| line.starts_with("wasq: note: ")), "{errors}");
    assert!(!front.work.join("machinefile.txt").exists());

    front.build("mpicc", "mpi/hello.c", "MatrixProduct");
    let greetings = front.output_of(&format!("-p \"cluster='Kyle'\" {submit}"));
    let ranks_on = ["kyle01", "kyle02"].map(|node| greetings.matches(node).count());
    assert_eq!(ranks_on, [2, 2], "{greetings}");

    front.build("mpicc.openmpi", "mpi/matrix.c", "MatrixProduct");
    assert_eq!(front.output_of("-l nodes=1 './MatrixProduct.sh 2'"), product);

    front.script(
        "typo.sh",
        front.read("MatrixProduct.sh").replace("-rank-by socket", "-rank-by soket"),
    );
    let id = front.oarsub("-l nodes=8 './typo.sh 4'");
    front.await_state(&id, "Terminated");
    assert!(front.read(&format!("OAR.{id}.stderr")).contains("soket"));
}

#[test]
fn eight_nodes_at_a_terminal() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-course");
    let marker = format!("{}/straggler", front.root.display());
    for (id, ending) in [("1", None), ("2", Some("oardel 2"))] {
        let mut session =
            front.terminal("oarsub -p \"cluster='Kyle'\" -l nodes=8,walltime=5:00:00 -I");
        session.expect(&format!("Connect to OAR job {id} via the node kyle01\n"));
        session.type_in(
            "echo $(hostname) $(wc -l <$OAR_NODEFILE) $(sort -u $OAR_FILE_NODES | wc -l)\n",
        );
        session.expect("kyle01 256 8\n");
        assert!(front.sh("oarstat").ok().contains(" R=256,W=5:0:0,J=I (Karma="));

        session.type_in(&format!("setsid -f sh -c 'sleep 1000; :' {marker}; echo $((6*7))\n"));
        session.expect("42\n");
        until("it has started", || front.processes(&marker).len() == 1);
        let finished = match ending {
            Some(line) => {
                front.sh(line).ok();
                session.finish()
            }
            None => session.log_out(),
        };
        assert!(finished.ok().ends_with(&format!("Disconnected from OAR job {id}.\n")));
        assert_eq!(front.processes(&marker), [0; 0]);
        assert_eq!(front.sh("oarstat").ok(), "");
    }
}

#[test]
fn nodes_are_reached_only_through_a_job() {
    needs!(has_namespaces() && has_command("parallel"), "user namespaces and GNU parallel");
    let front = FrontEnd::of("oar-course");
    front.sh("oarsh sarah01 true").exits(6).says("only through a job");
    front.script(
        "tour.sh",
        "export MINE=1\n\
         for node in $(oarprint host); do oarsh $node 'echo $(hostname) $OAR_JOB_ID$MINE $PWD'; done\n\
         echo piped | oarsh -x sarah02 cat\n\
         oarsh sarah02 exit 7; echo $?\n\
         oarsh sarah03 true; echo $?\n\
         parallel --ssh oarsh -S 1/sarah02 hostname\\; echo ::: task\n",
    );
    let home = front.root.join("home").display().to_string();
    assert_eq!(
        front.output_of("-l nodes=2 ./tour.sh"),
        format!("sarah01 1 {home}\nsarah02 1 {home}\npiped\n7\n255\nsarah02\ntask\n")
    );
    assert!(front.read("OAR.1.stderr").contains("sarah03 is not a node of job 1"));

    // A reservation with no command holds its nodes for those who connect.
    let id = front.oarsub("-l nodes=2 -r \"$(date -d '+2 seconds' '+%F %T')\"");
    front.await_state(&id, "Running");
    let outside = format!("OAR_JOB_ID={id} oarsh");
    assert_eq!(
        front.sh(&format!("{outside} sarah02 'hostname; echo $OAR_ARRAY_ID'")).ok(),
        format!("sarah02\n{id}\n")
    );
    front.sh(&format!("{outside} sarah03 true")).exits(255).says("not a node of job");
    front.sh("OAR_JOB_ID=1 oarsh sarah01 true").exits(5).says("Its current state is Terminated");
    for (line, node) in
        [(format!("oarsub -C {id}"), "sarah01"), (format!("env {outside} sarah02"), "sarah02")]
    {
        let mut session = front.terminal(&line);
        session.type_in("test -t 0 && echo job $OAR_JOB_ID on $(hostname)\n");
        session.expect(&format!("job {id} on {node}\n"));
        session.type_in("exit\n");
        session.finish().ok();
    }
    assert_eq!(front.state_of(&id), "Running");
    front.sh("oarsub -C 1").exits(20).says("the job 1 is not running");
}

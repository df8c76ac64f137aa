//! Steps and sessions on the other machines of a job.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::support::{
    ALICE, BOB, Finished, Pc, Room, Terminal, has_c_toolchain, has_command, has_rooms, needs, until,
};

const PRODUCT: &str = "the product of two 120 x 120 matrices has trace -119238000\n";

/// A room whose front end runs no job, with nodes of one core.
fn room(join: fn(&Room, &str, &str) -> Pc, names: &[&str]) -> (Room, Vec<Pc>) {
    let room = Room::with_site("[local_node]\ncores = 0\n");
    room.line("shims ..").ok();
    let pcs = names.iter().map(|name| join(&room, name, "--cores 1")).collect();
    (room, pcs)
}

/// Runs `script` on the submitter's streams, in a job that has `pc1` and `pc2`.
fn on_two(room: &Room, sandbox: &str, script: &str) -> Finished {
    room.write("job.sh", script);
    room.line(&format!("submit -I --sandbox {sandbox} -N 2 -n 2 --on pc[1-2] job.sh"))
}

#[test]
fn steps_reach_the_nodes_of_the_job_and_no_other() {
    needs!(has_rooms(), "root and network namespaces");
    let (room, pcs) = room(Room::join, &["pc1", "pc2", "pc3"]);
    let marker = room.root.join("straggler").display().to_string();
    let script = format!(
        r#"address='ip -o -4 address show eth0 | grep -o "10[.0-9]*" | head -1'
        srun -l sh -c "echo \$(uname -n) \$($address)" | sort
        pbsdsh uname -n | sort
        oarsh pc2 'echo $WASQ_NODE; oarsh pc1 uname -n; exit 3'; echo status $?
        seq 100000 | srun -n1 -w pc2 tac | head -1
        (umask 077; KEPT=yes srun -n1 -w pc2 sh -c 'echo $(umask) $KEPT $SLURM_STEP_ID')
        oarsh pc3 true; srun -w pc3 true; mpirun -H pc3 true; srun -n1 -w pc2 ./absent

        oarsh pc2 "trap 'echo caught; exit' USR1; cd $PWD; : >armed; while sleep .05; do :; done" &
        until [ -e armed ]; do sleep .05; done; kill -USR1 $!; wait
        oarsh pc2 "cd $PWD; : >left; sleep 600; : {marker}" &
        until [ -e left ]; do sleep .05; done"#
    );
    let job = on_two(&room, "account", &script);
    let printed = job
        .says("pc3 is not a node of job 1")
        .says("pc2: cannot start ./absent")
        .says("Requested node configuration is not available")
        .ok();
    let lines: Vec<_> = printed.lines().collect();
    assert_eq!(lines[..2], ["0: pc1 10.77.0.2", "1: pc2 10.77.0.3"]);
    let rest = ["pc1", "pc2", "pc2", "pc1", "status 3", "100000", "0077 yes 2", "caught"];
    assert_eq!(lines[2..], rest);
    until("nothing is left", || room.processes(&marker).is_empty());
    until("no bridge is left", || room.processes("step bridge").is_empty());
    drop(pcs);
}

#[test]
fn a_native_open_mpi_program_spans_nodes_unless_its_job_has_no_network() {
    needs!(has_rooms() && has_command("mpicc.openmpi"), "network namespaces and Open MPI");
    let (room, pcs) = room(Room::join, &["pc1", "pc2"]);
    room.add_example("mpi/matrix.c");
    room.add_example("mpi/hello.c");
    room.shell("mpicc.openmpi -o matrix matrix.c && mpicc.openmpi -o hello hello.c").ok();
    let script = "srun ./matrix; mpirun --oversubscribe -np 3 -H pc2,pc1 -map-by node -l ./hello";
    let printed = on_two(&room, "account", &format!("pbsdsh $PWD/matrix; {script}")).ok();
    assert!(printed.starts_with(&PRODUCT.repeat(2)), "{printed}");
    for (rank, node) in ["pc2", "pc1", "pc2"].into_iter().enumerate() {
        let line = printed.lines().find(|line| line.starts_with(&format!("[{rank}] ")));
        assert!(line.is_some_and(|line| line.contains(node) && line.contains("of 3")), "{printed}");
    }
    on_two(&room, "strict", "mpirun ./matrix").refused("a strict job has none");
    drop(pcs);
}

#[test]
fn the_system_s_own_mpirun_starts_its_daemons_through_oarsh() {
    needs!(has_rooms() && has_command("mpicc.openmpi"), "network namespaces and Open MPI");
    let (room, pcs) = room(Room::join, &["pc1", "pc2"]);
    room.add_example("mpi/matrix.c");
    room.shell("mpicc.openmpi -o matrix matrix.c").ok();
    let line = "mpirun.openmpi --allow-run-as-root --mca plm_rsh_agent oarsh \
                -machinefile $OAR_NODEFILE ./matrix";
    room.wasq(&["oarsub", "-l", "nodes=2", line]).ok();
    room.ends("1", "completed", PRODUCT);
    pcs.iter().for_each(Pc::await_idle);
}

#[test]
fn only_its_owner_enters_a_job_and_a_step_uses_the_queue_as_that_owner() {
    needs!(has_rooms(), "root and network namespaces");
    let (room, pcs) = room(Room::join, &["pc1", "pc2", "pc3"]);
    let (alice, bob) = (room.account(ALICE), room.account(BOB));
    let id = alice.submit_script("--sandbox account -N 2 -n 2 --on pc1,pc2", ": >up; sleep 600");
    alice.await_file("up");
    let step = |line: &str| format!("srun --jobid {id} -N1 -n1 {line}");
    let inside = "sh -c 'id -u; uname -n; squeue -h -o %N; wasq submit --wait touch inner'";
    let printed = alice.shell(&step(&format!("-w pc2 {inside}"))).ok();
    assert!(printed.starts_with(&format!("{ALICE}\npc2\npc[1-2]\n")), "{printed}");
    assert_eq!(alice.work.join("inner").metadata().unwrap().uid(), ALICE);

    let oarsh = |node: &str| format!("OAR_JOB_ID={id} oarsh {node} uname -n");
    assert_eq!(alice.shell(&oarsh("pc2")).ok(), "pc2\n");
    alice.shell(&oarsh("pc3")).exits(255).says("pc3 is not a node of job");
    alice.shell(&step("-w pc3 true")).exits(1).says("configuration is not available");
    bob.shell(&oarsh("pc2")).exits(5).says("you are not the right user");
    bob.shell(&step("-w pc2 true")).exits(1).says("denied");
    drop(pcs);
}

#[test]
fn a_session_on_nodes_apart_has_terminals_and_can_be_joined_from_the_front_end() {
    needs!(has_rooms(), "root and network namespaces");
    let (room, pcs) = room(Room::join_apart, &["pc1", "pc2"]);
    let mut session = Terminal::start(room.command().args(["oarsub", "-l", "nodes=2", "-I"]));
    session.type_in("echo on $(uname -n) $(stty size); oarsh pc2\n");
    session.expect("on pc1 24 80\n");
    session.type_in("echo on $(uname -n) $(stty size)\n");
    session.expect("on pc2 24 80\n");
    let armed = "echo armed $((6*7)); while sleep .1; do :; done";
    session.type_in(&format!("sh -c 'trap \"stty size\" WINCH; {armed}'\n"));
    session.expect("armed 42\n");
    session.resize(50, 132);
    session.expect("50 132\n");
    session.type_in("\x03");
    session.expect("^C");

    let visit = room.shell("seq 200000 | OAR_JOB_ID=1 oarsh pc2 'uname -n; cat; exit 4'").exits(4);
    let numbers = (1..=200_000).map(|number| format!("{number}\n"));
    assert!(visit.stdout == numbers.fold("pc2\n".to_owned(), |all, line| all + &line));
    assert_eq!(room.shell("srun --jobid 1 -l uname -n | sort").ok(), "0: pc1\n1: pc2\n");
    let mut second = Terminal::start(room.command().args(["oarsub", "-C", "1"]));
    second.type_in("echo also on $(uname -n)\n");
    second.expect("also on pc1\n");

    session.type_in("exit 5\n");
    session.expect("exit 5");
    session.hang_up();
    second.expect("job 1 has ended");
    second.finish();
    assert_eq!(room.shell("salloc -Q -N 2 srun uname -n | sort").ok(), "pc1\npc2\n");
    drop(pcs);
}

#[test]
fn the_courses_matrix_product_runs_across_three_nodes_apart() {
    needs!(has_rooms() && has_c_toolchain(), "network namespaces and the C toolchain");
    let (room, pcs) = room(Room::join_apart, &["pc1", "pc2", "pc3"]);
    for example in ["oar/MatrixProduct.sh", "mpi/matrix.c", "mpi/hello.c"] {
        room.add_example(example);
    }
    let script = room.work.join("MatrixProduct.sh");
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    room.shell("mpicc -O2 matrix.c -o MatrixProduct && mpicc hello.c -o hello").ok();
    room.shell("oarsub -l nodes=3,walltime=5:00:00 './MatrixProduct.sh 3'").ok();
    assert_eq!(room.outcome("1")["verdict"], "completed", "{}", room.read("OAR.1.stderr"));
    assert_eq!(room.read("OAR.1.stdout"), PRODUCT, "{}", room.read("OAR.1.stderr"));
    assert!(!room.work.join("machinefile.txt").exists());

    // Only the first node has this module under that name.
    room.write("stuck.c", STUCK);
    room.shell("mpicc -g stuck.c -o stuck").ok();
    room.write("job.sh", "cp hello MatrixProduct; srun -l ./MatrixProduct | sort; mpirun ./stuck");
    let job = room.line("submit -I -N 3 -n 3 job.sh");
    let lines: Vec<_> = job.stdout.lines().collect();
    assert_eq!(lines.len(), 3, "{}{}", job.stdout, job.stderr);
    for (rank, line) in lines.iter().enumerate() {
        assert!(line.starts_with(&format!("{rank}: ")), "{line}");
        assert!(line.contains(&format!("pc{}", rank + 1)), "{line}");
    }
    assert_eq!(job.stderr.matches("wasq: deadlock").count(), 1, "{}", job.stderr);
    job.says("stuck.c:6").exits(137);
    drop(pcs);
}

const STUCK: &str = r"#include <mpi.h>
int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Recv(&size, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
";

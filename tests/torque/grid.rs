//! The user guide of `torque-grid`, line by line.

use std::collections::BTreeMap;

use super::{User, grid, number};
use crate::support::{
    ALICE, BOB, Terminal, has_c_toolchain, has_command, has_namespaces, is_root, needs, until,
};

/// Every core that a local user may have.
const ALL_LOCAL_NODES: &str = "-l nodes=43:ppn=8+28:ppn=4";
const STAY: &str = "sleep 600";

#[test]
fn a_local_user_can_follow_the_guide() {
    needs!(has_namespaces(), "user namespaces");
    needs!(
        has_c_toolchain() && has_command("/usr/bin/mpicc"),
        "the C toolchain and the system's MPI"
    );
    let (world, user) = grid();
    world.add_example("mpi/hello.c");
    world.shell("mpicc -o wasm hello.c && /usr/bin/mpicc -o native hello.c").ok();

    the_nodes_are_those_of_the_guide(&user);
    walltime_picks_the_queue(&user);
    single_cores_lie_anywhere_and_larger_pieces_on_distinct_nodes(&user);
    priority_rises_with_the_queue_and_falls_with_size(&user);
    a_core_comes_with_a_gigabyte(&user);
    mpirun_takes_its_ranks_from_the_job(&user);
    the_front_end_runs_a_little_at_once(&user);
    an_interactive_job_is_a_shell_on_its_first_node(&user);
}

fn the_nodes_are_those_of_the_guide(user: &User) {
    let listing = user.sh("pbsnodes -a").ok();
    let nodes: Vec<_> = listing.split_terminator("\n\n").collect();
    assert_eq!(nodes.len(), 111);
    for (node, number) in nodes.iter().zip(2..) {
        let size = if number <= 44 { 8 } else { 4 };
        assert!(node.starts_with(&format!("n{number:03}\n     state = free\n")), "{node}");
        assert!(
            node.contains(&format!("np = {size}\n"))
                && node.contains(&format!("physmem={}kb", size << 20)),
            "{node}"
        );
    }
    assert_eq!(user.qsub("-h", "true"), "1.n001");
    user.sh("echo true | qsub -q physics").exits(176).says("Access to queue is denied");
    user.sh("echo true | qsub -q short -l nodes=n073")
        .exits(190)
        .says("cannot locate feasible nodes");
}

fn walltime_picks_the_queue(user: &User) {
    for (named, walltime, queue) in [
        ("local", "12:00:00", "short"),
        ("local", "12:00:01", "medium"),
        ("local", "96:00:00", "medium"),
        ("local", "168:00:00", "long"),
        ("long", "00:01:00", "long"),
    ] {
        let id = user.qsub(&format!("-h -q {named} -l walltime={walltime}"), "true");
        assert_eq!(user.attribute(&id, "queue"), queue);
    }
    let refused = |options| user.sh(&format!("echo true | qsub {options}"));
    refused("-q local -l walltime=168:00:01")
        .exits(193)
        .says("Job rejected by all possible destinations");
    refused("-q short -l walltime=12:00:01")
        .exits(190)
        .says("cannot satisfy queue max walltime requirement");
    refused("-q quick").exits(172).says("qsub: submit error (Unknown queue");
    assert_eq!(user.output("-q local", "echo $PBS_O_QUEUE $PBS_QUEUE"), "local short\n");
    assert!(
        user.sh("qstat -q")
            .ok()
            .contains("\nmedium             --      --    96:00:00   --    0   2 --   E R\n")
    );
    user.sh("qdel all").ok();
}

fn single_cores_lie_anywhere_and_larger_pieces_on_distinct_nodes(user: &User) {
    let shares = "sort $PBS_NODEFILE | uniq -c | awk '{ print $1 }' | xargs";
    assert_eq!(user.output("-l nodes=8", shares), "8\n");
    assert_eq!(user.output("-l nodes=8:ppn=1", shares), "8\n");
    assert_eq!(user.output("-l nodes=3:ppn=2", shares), "2 2 2\n");
    assert_eq!(
        user.output("-l nodes=n050:ppn=2+n003", "cat $PBS_NODEFILE; hostname"),
        "n050\nn050\nn003\nn050\n"
    );

    let blocker = user.qsub("-l nodes=33:ppn=8+28:ppn=4,walltime=2:00:00", STAY);
    user.await_state(&blocker, "R");
    assert_eq!(user.sh("pbsnodes -l free :local | wc -l").ok(), "10\n");
    let pairs = user.qsub("-l nodes=20:ppn=2 -o pairs", shares);
    assert_eq!(user.output("-l nodes=80", "echo $PBS_NP $PBS_NUM_NODES"), "80 10\n");
    assert_eq!(user.attribute(&pairs, "job_state"), "Q");
    let estimate = user.sh(&format!("showstart {pairs}")).ok();
    assert!(
        estimate.contains("requires 40 procs for 1:00:00\nEarliest start in          1:5"),
        "{estimate}"
    );
    assert!(user.sh(&format!("checkjob {}", number(&pairs))).ok().contains("State: Idle\n"));
    user.sh(&format!("qdel {blocker}")).ok();
    user.await_end(&pairs);
    assert_eq!(user.read("pairs").split_whitespace().collect::<Vec<_>>(), ["2"; 20]);

    let never = user.sh("echo true | qsub -q local -l nodes=72:ppn=2").says("72").says("71");
    assert!(matches!(never.code, Some(190 | 193)) && never.stdout.is_empty(), "{never:?}");
}

fn priority_rises_with_the_queue_and_falls_with_size(user: &User) {
    user.await_state(&user.qsub(ALL_LOCAL_NODES, STAY), "R");
    let options = ["-q long", "-q medium", "-q short -l nodes=200", "-q short"];
    let mut ids = options.map(|options| number(&user.qsub(options, "true")).to_owned());
    ids.reverse();
    assert_eq!(user.idle_order(), ids);
    assert!(
        user.sh("showq")
            .ok()
            .contains("     1 Active Job      456 of  616 Processors Active (74.03%)\n")
    );
    user.sh("qdel all").ok();
}

fn a_core_comes_with_a_gigabyte(user: &User) {
    let id = user.qsub("-h -l nodes=3:ppn=2", "true");
    assert_eq!(user.attribute(&id, "Resource_List.mem"), "6gb");
    user.sh(&format!("qdel {id}")).ok();
}

/// How many lines of `hello.c` name each node, if they are those of ranks 0 to `ranks`.
#[track_caller]
fn ranks_by_node(output: &str, ranks: usize) -> Vec<usize> {
    let mut nodes = BTreeMap::new();
    for rank in 0..ranks {
        let start = format!("Hello from rank {rank} of {ranks} on ");
        let node = output.lines().find_map(|line| line.strip_prefix(&start));
        *nodes.entry(node.unwrap_or_else(|| panic!("no rank {rank} in {output}"))).or_default() +=
            1;
    }
    nodes.into_values().collect()
}

fn mpirun_takes_its_ranks_from_the_job(user: &User) {
    user.add_example("torque/mpi.sh");
    for program in ["./wasm", "./native"] {
        let id = user.sh(&format!("qsub -F {program} mpi.sh")).ok().trim().to_owned();
        user.await_end(&id);
        let output = user.read(&format!("mpi.o{}", number(&id)));
        assert!(
            output.starts_with(&format!("Job {id} has 6 cores on 3 nodes, in queue short\n")),
            "{output}"
        );
        assert_eq!(ranks_by_node(&output, 6), [2, 2, 2], "{output}");
        assert_eq!(user.attribute(&id, "exit_status"), "0");
    }
    let hosts = user.output(
        "-l nodes=n010+n011:ppn=2",
        "pbsdsh -s hostname; pbsdsh -u sh -c 'exit $PBS_NODENUM'; echo $?",
    );
    assert_eq!(hosts, "n010\nn011\nn011\npbsdsh: task 1 exit status 1\n1\n");
    user.sh("pbsdsh hostname").exits(1).says("pbsdsh: not executing under PBS");
}

fn the_front_end_runs_a_little_at_once(user: &User) {
    let jobs = || user.wasq(&["jobs", "--all", "--json"]).json().as_array().unwrap().len();
    let before = jobs();
    for program in ["./wasm", "./native"] {
        assert_eq!(ranks_by_node(&user.sh(&format!("mpirun -np 4 {program}")).ok(), 4), [4]);
        user.sh(&format!("mpirun -np 5 {program}")).refused("allows 4 cores");
        user.sh(&format!("mpirun --time 301s -np 4 {program}")).refused("allows 5m");
    }
    assert_eq!(jobs(), before);
}

fn an_interactive_job_is_a_shell_on_its_first_node(user: &User) {
    let mut terminal =
        Terminal::start(user.typed("qsub").args(["-I", "-l", "nodes=n020:ppn=2+n021:ppn=2"]));
    let waiting = terminal.expect(" to start\n");
    let id = waiting.strip_prefix("qsub: waiting for job ").unwrap().split(' ').next().unwrap();
    terminal.expect(&format!("qsub: job {id} ready\n"));
    terminal.type_in("test -t 0 && echo $(hostname) $PBS_ENVIRONMENT $(pwd) $(stty size)\n");
    terminal.expect(&format!("n020 PBS_INTERACTIVE {} 24 80\n", user.home.display()));
    terminal.type_in("cd $PBS_O_WORKDIR; mpirun ./wasm | sort | tail -1\n");
    terminal.expect("Hello from rank 3 of 4 on n021\n");
    assert!(user.sh("pbsnodes n021").ok().contains(&format!("     jobs = 0-1/{id}\n")));
    terminal.type_in("false\nexit\n");
    assert!(terminal.finish().ok().ends_with(&format!("\nqsub: job {id} completed\n")));
    until("the cores are free", || user.sh("pbsnodes -l active").ok().is_empty());

    let mut terminal = Terminal::start(user.typed("qsub").args(["-I", "-l", "walltime=2"]));
    terminal.expect("=>> PBS: job killed: walltime ");
    terminal.expect(" exceeded limit 2");
    terminal.finish().exits(0);
}

#[test]
fn priority_falls_with_recent_use_and_accounts_are_kept_apart() {
    needs!(is_root() && has_namespaces(), "root and namespaces");
    let (world, root) = grid();
    let [alice, bob] = [ALICE, BOB].map(|uid| User::new(&world.account(uid)));
    alice.output(ALL_LOCAL_NODES, "sleep 1");
    root.sh("pbsnodes -o -N 'new fans' :local").ok();
    assert!(alice.sh("pbsnodes -ln n002").ok().ends_with(" new fans\n"));
    alice.sh("pbsnodes -c n002").exits(159).says("Unauthorized Request");

    let first = alice.qsub("-v TOKEN=hunter2 -o hunter2.log", "true");
    let second = bob.qsub("", "true");
    assert_eq!(bob.idle_order(), [number(&second), number(&first)]);
    for command in ["qdel", "qhold", "qalter -N mine"] {
        bob.sh(&format!("{command} {first}")).exits(159).says("Unauthorized Request");
    }
    assert!(alice.sh(&format!("qstat -f -1 {first}")).ok().contains("hunter2"));
    assert!(
        !bob.sh(&format!("qstat -f -1 {first}; qstat -x; checkjob {first}"))
            .ok()
            .contains("hunter2")
    );
    bob.sh("qdel all").ok();
    root.sh("pbsnodes -c n002").ok();
    alice.await_end(&first);
    assert_eq!(alice.attribute(&first, "exit_status"), "0");
    assert_eq!(alice.attribute(&second, "job_state"), "C");
}

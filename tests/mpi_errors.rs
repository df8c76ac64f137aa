//! What a student is told of each mistake in an MPI program, and that a correct one is left alone.

use crate::support::{Finished, World, has_c_toolchain, needs};

/// `body` is the middle of `main`, and its first line is line 1 of `p.c`.
fn program(declarations: &str, start: &str, body: &str) -> String {
    format!(
        "#include <mpi.h>\n#include <pthread.h>\n#include <stdio.h>\n#include <stdlib.h>\n\
         #include <unistd.h>\n#define W MPI_COMM_WORLD\n#define IGNORE MPI_STATUS_IGNORE\n\
         int rank, size, x[5000], y[5000]; MPI_Request r[2]; {declarations}\n\
         int main(void) {{ {start}; MPI_Comm_rank(W, &rank); MPI_Comm_size(W, &size);\n\
         #line 1\n{body}\nMPI_Finalize(); }}\n"
    )
}

#[track_caller]
fn run_source(options: &str, source: &str, verdict: &str) -> Finished {
    let world = World::new();
    world.write("p.c", source);
    world.line("cc -w p.c -o p").exits(0);
    let time = if options.contains("--time") { "" } else { "--time 60s" };
    let finished = world.line(&format!("run {time} --report report.json {options} p"));
    assert_eq!(world.report()["verdict"], verdict, "{}", finished.stderr);
    finished
}

#[track_caller]
fn run(options: &str, body: &str, verdict: &str) -> Finished {
    run_source(options, &program("", "MPI_Init(0, 0)", body), verdict)
}

const SWAP: &str = "MPI_Send(x, COUNT, MPI_INT, 1 - rank, 7, W);
                    MPI_Recv(y, COUNT, MPI_INT, 1 - rank, 7, W, IGNORE);";

#[test]
fn ranks_that_all_receive_first_are_deadlocked() {
    needs!(has_c_toolchain(), "the C toolchain");
    let body = "printf(\"got here\\n\");
                MPI_Recv(x, 1, MPI_INT, 1 - rank, 0, W, IGNORE);";
    let finished = run("-n 2", body, "deadlock")
        .exits(137)
        .says("rank 0 waits in MPI_Recv at p.c:2 for a message from rank 1 with tag 0")
        .says("rank 1 waits in MPI_Recv at p.c:2 for a message from rank 0 with tag 0");
    assert_eq!(finished.stdout, "got here\ngot here\n");
}

#[test]
fn sends_are_buffered_up_to_4_kib_unless_made_synchronous() {
    needs!(has_c_toolchain(), "the C toolchain");
    assert_eq!(run("-n 2", &SWAP.replace("COUNT", "1024"), "completed").stderr, "");
    run("-n 2", &SWAP.replace("COUNT", "1025"), "deadlock")
        .says("rank 0 waits in MPI_Send at p.c:1 for rank 1 to receive 1025 MPI_INT with tag 7")
        .says("MPI_Sendrecv");
    run("-n 2 --sync-sends", &SWAP.replace("COUNT", "1"), "deadlock").says("MPI_Send at p.c:1");
}

#[test]
fn a_cycle_ends_the_job_while_another_rank_computes() {
    needs!(has_c_toolchain(), "the C toolchain");
    let body = "if (rank == 2) for (volatile int i = 0;; i = 1) {}
                MPI_Irecv(x, 1, MPI_INT, 1 - rank, 0, W, r);
                MPI_Irecv(y, 1, MPI_INT, 2, 0, W, r + 1);
                MPI_Waitall(2, r, MPI_STATUSES_IGNORE);";
    run("-n 3", body, "deadlock").says("rank 1 waits in MPI_Waitall at p.c:4");
}

#[test]
fn a_wait_on_a_rank_that_is_gone_names_it() {
    needs!(has_c_toolchain(), "the C toolchain");
    let wait = "MPI_Probe(1, 0, W, IGNORE);";
    run("-n 2", &format!("if (rank == 1) exit(0);\n{wait}"), "deadlock")
        .says("rank 0 waits in MPI_Probe at p.c:2")
        .says("rank 1 has exited with code 0, before MPI_Finalize");
    run("-n 4", "if (rank > 0) MPI_Barrier(W);", "deadlock")
        .says("in MPI_Barrier at p.c:1")
        .says("rank 0 has already reached MPI_Finalize at p.c:2");
}

#[test]
fn a_message_with_the_wrong_tag_is_pointed_out() {
    needs!(has_c_toolchain(), "the C toolchain");
    let body = "if (rank) MPI_Send(x, 1, MPI_INT, 0, 5, W);
                else MPI_Recv(x, 1, MPI_INT, MPI_ANY_SOURCE, 6, W, IGNORE);";
    run("-n 2", body, "deadlock").says("any rank with tag 6 (rank 1 has sent one with tag 5)");
}

#[test]
fn a_slow_program_is_not_deadlocked() {
    needs!(has_c_toolchain(), "the C toolchain");
    // Ranks 0 and 1 wait on each other, but either wait can be ended by the sleeper.
    let any = "if (rank == 2) { usleep(300000); MPI_Send(x, 1, MPI_INT, 0, 0, W); }
        if (rank == 0) { MPI_Recv(x, 1, MPI_INT, MPI_ANY_SOURCE, 0, W, IGNORE); MPI_Send(x, 1, MPI_INT, 1, 0, W); }
        if (rank == 1) MPI_Recv(x, 1, MPI_INT, 0, 0, W, IGNORE);";
    run("-n 3", any, "completed");
    // Rank 2 waits for rank 3, and passes the broadcast on to it meanwhile.
    let relay = "if (rank == 0) usleep(300000);
        MPI_Ibcast(x, 1, MPI_INT, 0, W, r);
        if (rank == 2) MPI_Recv(y, 1, MPI_INT, 3, 0, W, IGNORE);
        MPI_Wait(r, IGNORE);
        if (rank == 3) MPI_Send(y, 1, MPI_INT, 2, 0, W);";
    run("-n 4", relay, "completed");
}

#[test]
fn a_rank_whose_other_thread_may_still_send_is_not_deadlocked() {
    needs!(has_c_toolchain(), "the C toolchain");
    let helper = "void *help(void *sends) { usleep(300000);
                  if (sends) MPI_Send(y, 1, MPI_INT, 1 - rank, 0, W); return 0; }";
    let start = "MPI_Init_thread(0, 0, MPI_THREAD_MULTIPLE, x)";
    let body = "pthread_t t; pthread_create(&t, 0, help, SENDS);
                MPI_Recv(x, 1, MPI_INT, 1 - rank, 0, W, IGNORE); pthread_join(t, 0);";
    run_source("-n 2", &program(helper, start, &body.replace("SENDS", "y")), "completed");
    run_source("-n 2", &program(helper, start, &body.replace("SENDS", "0")), "deadlock");
}

#[test]
fn threads_of_a_rank_call_mpi_at_once() {
    needs!(has_c_toolchain(), "the C toolchain");
    let worker = "void *work(void *arg) { int tag = (int)arg, in[2000], out[2000];
        for (int i = 0; i < 500; i++) { int n = i % 2 ? 1 : 2000; out[n - 1] = i + tag;
            MPI_Sendrecv(out, n, MPI_INT, 1 - rank, tag, in, n, MPI_INT, 1 - rank, tag, W, IGNORE);
            if (in[n - 1] != i + tag) abort(); }
        return 0; }";
    let body =
        "pthread_t t[3]; for (int i = 0; i < 3; i++) pthread_create(t + i, 0, work, (void *)i);
                for (int i = 0; i < 3; i++) pthread_join(t[i], 0);";
    let start = "MPI_Init_thread(0, 0, MPI_THREAD_MULTIPLE, x)";
    run_source("-n 2", &program(worker, start, body), "completed");
}

#[test]
fn collectives_that_disagree_name_both_calls() {
    needs!(has_c_toolchain(), "the C toolchain");
    let kind = "if (rank == 0) MPI_Bcast(x, 1, MPI_INT, 0, W);
                else MPI_Reduce(x, y, 1, MPI_INT, MPI_SUM, 0, W);";
    run("-n 2", kind, "mpi_error")
        .says("rank 0 calls MPI_Bcast, but rank 1 calls MPI_Reduce")
        .says("MPI_Bcast at p.c:1")
        .says("MPI_Reduce at p.c:2");
    // Both send and go on; and then both wait.
    run("-n 2", "MPI_Bcast(x, 1, MPI_INT, rank, W);", "mpi_error")
        .says("rank 0 names root 0, but rank 1 names root 1");
    run("-n 2", "MPI_Bcast(x, 1, MPI_INT, 1 - rank, W);", "mpi_error")
        .says("rank 0 names root 1, but rank 1 names root 0");
    run("-n 2", "MPI_Allreduce(x, y, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, W);", "mpi_error")
        .says("rank 0 reduces with MPI_SUM, but rank 1 reduces with MPI_MAX")
        .says("rank 1 called MPI_Allreduce at p.c:1");
}

#[test]
fn a_broadcast_that_only_the_root_calls_is_named() {
    needs!(has_c_toolchain(), "the C toolchain");
    let root = "if (rank == 0) MPI_Bcast(x, 1, MPI_INT, 0, W);";
    run("-n 2", root, "mpi_error")
        .says("rank 0 calls MPI_Bcast, but rank 1 never does")
        .says("MPI_Bcast at p.c:1");
    run("-n 2", &format!("{root} else MPI_Recv(x, 1, MPI_INT, 0, 0, W, IGNORE);"), "deadlock")
        .says("rank 0 has called MPI_Bcast, which only MPI_Bcast receives");
}

#[test]
fn only_a_call_with_several_statuses_sets_their_errors() {
    needs!(has_c_toolchain(), "the C toolchain");
    let body = "MPI_Status s = {.MPI_ERROR = 77};
        MPI_Isend(x, 1, MPI_INT, 0, 0, W, r); MPI_Recv(y, 1, MPI_INT, 0, 0, W, &s); *y = s.MPI_ERROR;
        MPI_Waitall(1, r, &s); printf(\"%d %d\", *y, s.MPI_ERROR);";
    assert_eq!(run("-n 1", body, "completed").stdout, "77 0");
}

#[test]
fn collectives_that_disagree_in_size_or_type_say_how() {
    needs!(has_c_toolchain(), "the C toolchain");
    run("-n 2", "MPI_Bcast(x, rank * 3, MPI_INT, 0, W);", "mpi_error")
        .says("rank 0 gives a size of 0 bytes, but rank 1 gives a size of 12 bytes");
    run("-n 2", "MPI_Gather(x, 1, MPI_INT, y, size, MPI_INT, 0, W);", "mpi_error")
        .says("sends itself 1 MPI_INT, but expects 2 MPI_INT")
        .says("for one rank");
    run("-n 2", "MPI_Bcast(x, 1, rank ? MPI_FLOAT : MPI_INT, 0, W);", "mpi_error")
        .says("rank 0 sends 1 MPI_INT, but rank 1 expects 1 MPI_FLOAT");
}

#[test]
fn a_truncated_message_names_the_send_and_the_receive() {
    needs!(has_c_toolchain(), "the C toolchain");
    let body = "if (rank == 0) MPI_Send(x, COUNT, MPI_INT, 1, 0, W);
                else { MPI_Irecv(y, 4, MPI_INT, 0, 0, W, r);
                MPI_Wait(r, IGNORE); }";
    for count in ["10", "5000"] {
        run("-n 2", &body.replace("COUNT", count), "mpi_error")
            .says(&format!("rank 0 sent {count} MPI_INT, but there is room for only 4 MPI_INT"))
            .says("rank 1 called MPI_Irecv at p.c:2")
            .says("rank 0 called MPI_Send at p.c:1");
    }
}

#[test]
fn mismatched_datatypes_are_named() {
    needs!(has_c_toolchain(), "the C toolchain");
    let body = "if (rank == 0) MPI_Send(x, 2, MPI_INT, 1, 0, W);
                else MPI_Recv(y, 1, MPI_DOUBLE, 0, 0, W, IGNORE);";
    run("-n 2", body, "mpi_error")
        .says("rank 0 sent 2 MPI_INT, but the receive is for 1 MPI_DOUBLE")
        .says("MPI_Recv at p.c:2");
    run("-n 2", &body.replace("1, MPI_DOUBLE", "8, MPI_BYTE"), "completed");
}

#[test]
fn a_bad_argument_is_explained() {
    needs!(has_c_toolchain(), "the C toolchain");
    let cases = [
        (
            "MPI_Send(x, 1, MPI_INT, 1, 0, W);",
            "the destination is 1, but the communicator has only",
        ),
        ("MPI_Send(x, 1, MPI_INT, 0, -3, W);", "the tag is negative"),
        ("MPI_Send(0, 1, MPI_INT, 0, 0, W);", "a pointer is NULL"),
        ("MPI_Send(x, 1 << 29, MPI_INT, 0, 0, W);", "are not in the rank's memory"),
        ("MPI_Send(x, 1, MPI_SUM, 0, 0, W);", "MPI_SUM is given where an MPI_Datatype belongs"),
        ("MPI_Type_contiguous(2, MPI_INT, y); MPI_Send(x, 1, *y, 0, 0, W);", "not been committed"),
        ("MPI_Comm_dup(W, y); *x = *y; MPI_Comm_free(y); MPI_Barrier(*x);", "freed already"),
        ("MPI_Allreduce(x, y, 1, MPI_FLOAT, MPI_BOR, W);", "MPI_BOR is not defined for MPI_FLOAT"),
        ("MPI_Reduce(x, x, 1, MPI_INT, MPI_SUM, 0, W);", "give MPI_IN_PLACE as the send buffer"),
        ("MPI_Bsend(x, 1, MPI_INT, 0, 0, W);", "the attached buffer has 0 free"),
        ("MPI_Finalize(); MPI_Barrier(W);", "MPI_Barrier was called after MPI_Finalize"),
    ];
    for (body, words) in cases {
        run("-n 1", body, "mpi_error").says(words).says("at p.c:1");
    }
}

#[test]
fn errors_are_returned_when_the_program_asks() {
    needs!(has_c_toolchain(), "the C toolchain");
    let body = "MPI_Comm_set_errhandler(W, MPI_ERRORS_RETURN); char text[MPI_MAX_ERROR_STRING];
        MPI_Error_string(MPI_Send(x, 1, MPI_INT, 9, 0, W), text, y); puts(text);
        MPI_Send(x, 8, MPI_INT, 0, 0, W); y[2] = 5;
        MPI_Error_string(MPI_Recv(y, 2, MPI_INT, 0, 0, W, IGNORE), text, x); printf(\"%s %d\\n\", text, y[2]);
        MPI_Status s; MPI_Irecv(y, 2, MPI_INT, 0, 0, W, r); MPI_Send(x, 8, MPI_INT, 0, 0, W);
        int code = MPI_Waitall(1, r, &s); printf(\"%d %d\\n\", code == MPI_ERR_IN_STATUS, s.MPI_ERROR == MPI_ERR_TRUNCATE);";
    let told = "MPI_ERR_RANK: invalid rank\nMPI_ERR_TRUNCATE: message truncated 5\n1 1\n";
    assert_eq!(run("-n 1", body, "completed").stdout, told);
    let short = "MPI_Comm_set_errhandler(W, MPI_ERRORS_RETURN);
        if (MPI_Bcast(x, 2 - rank, MPI_INT, 0, W) == MPI_ERR_TRUNCATE) printf(\"%d\\n\", rank);";
    assert_eq!(run("-n 2", short, "completed").stdout, "1\n");
}

#[test]
fn what_is_left_undone_is_warned_of() {
    needs!(has_c_toolchain(), "the C toolchain");
    run("-n 2", "if (rank == 0) MPI_Send(x, 3, MPI_INT, 1, 4, W);", "completed").exits(0).says(
        "a message from rank 0 to rank 1 was never received: 3 MPI_INT with tag 4, sent by MPI_Send at p.c:1",
    );
    run("-n 1", "MPI_Irecv(x, 1, MPI_INT, 0, 0, W, r);", "completed")
        .says("rank 0 never waited for its request from MPI_Irecv at p.c:1");
    run("-n 3", "if (rank > 0) return 0;", "completed")
        .says("ranks 1, 2 exited without calling MPI_Finalize");
}

#[test]
fn an_abort_gives_its_code_and_lets_rank_0_say_why() {
    needs!(has_c_toolchain(), "the C toolchain");
    let body = "if (rank == 0) { usleep(10000); puts(\"usage\"); }
                MPI_Abort(W, 9);";
    let finished =
        run("-n 2", body, "failed").exits(9).says("called MPI_Abort with code 9 at p.c:2");
    assert_eq!(finished.stdout, "usage\n");
}

#[test]
fn a_timeout_says_where_ranks_were_waiting() {
    needs!(has_c_toolchain(), "the C toolchain");
    let body = "if (rank == 0) for (volatile int i = 0;; i = 1) {}
                MPI_Recv(x, 1, MPI_INT, 0, 0, W, IGNORE);";
    run("-n 3 --time 1s", body, "timeout").says("ranks 1, 2 wait in MPI_Recv at p.c:2");
}

#[test]
fn what_mpi_holds_for_a_guest_is_bounded() {
    needs!(has_c_toolchain(), "the C toolchain");
    // Buffering stops well short of the memory limit, and then the sends wait.
    run("-n 2 --mem 64M", "for (;;) MPI_Send(x, 1000, MPI_INT, 1 - rank, 0, W);", "deadlock");
    let leak = "for (;;) MPI_Type_contiguous(2, MPI_INT, x);";
    run("-n 1 --mem 32M", leak, "out_of_memory");
    let deep = "*x = MPI_INT; for (;;) MPI_Type_contiguous(1, *x, x);";
    run("-n 1", deep, "mpi_error").says("nested only 256 deep");
}

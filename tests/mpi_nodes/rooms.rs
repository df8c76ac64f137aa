//! The same through real agents, on nodes with disks of their own.

use crate::support::{Pc, Room, has_c_toolchain, has_rooms, needs, project, until};

const SITE: &str = "[local_node]\ncores = 0\n";

fn two_nodes() -> (Room, [Pc; 2]) {
    let room = Room::with_site(SITE);
    let pcs = ["pc1", "pc2"].map(|name| room.join_apart(name, "--cores 1"));
    let source = project().join("tests/mpi_nodes/cases.c");
    room.wasq(&["cc", source.to_str().unwrap(), "-o", "cases"]).exits(0);
    room.line("shims ..").ok();
    (room, pcs)
}

fn submit(room: &Room, words: &str) -> String {
    room.submit(&format!("-N 2 -n 2 --on pc1,pc2 {words}"))
}

#[test]
fn a_job_spans_nodes_and_ends_on_both_whatever_stops_it() {
    needs!(has_rooms() && has_c_toolchain(), "root, ip, nft and the C toolchain");
    let (room, mut pcs) = two_nodes();
    for (words, verdict, said) in [
        ("cases sizes", "completed", ""),
        ("cases neighbours", "completed", "rank 1 is one of 1 on pc2"),
        ("cases shared_file", "completed", ""),
        ("cases cycle", "deadlock", "rank 1 waits in MPI_Recv at cases.c:10"),
        ("cases traps", "trapped", "(rank 1)"),
        ("--time 1s cases hangs", "timeout", "limit of 1s"),
        ("--mem 128M cases starves", "out_of_memory", "64 MiB"),
        ("--fuel 1e9 cases hangs", "out_of_fuel", "fuel"),
    ] {
        room.ends(&submit(&room, words), verdict, said);
        pcs.iter().for_each(Pc::await_idle);
    }
    assert_eq!(room.read("out"), "ab..");

    let endless = || {
        let id = submit(&room, "cases endless");
        until("both run", || room.wasq(&["logs", &id]).stdout.matches("running").count() == 2);
        id
    };
    let id = endless();
    room.wasq(&["cancel", &id]).ok();
    room.ends(&id, "cancelled", "");
    pcs.iter().for_each(Pc::await_idle);

    let id = endless();
    pcs[1].kill();
    room.ends(&id, "node_lost", "was lost with pc2");
    pcs[0].await_idle();
}

#[test]
fn the_site_file_has_messages_encrypted_and_a_broken_wire_loses_the_job() {
    needs!(has_rooms() && has_c_toolchain(), "root, ip, nft and the C toolchain");
    let (room, pcs) = two_nodes();
    pcs[0].refuse(&format!("@th,1600,64 0x{}", "5a".repeat(8)));
    room.ends(&submit(&room, "cases letters"), "node_lost", "the connection from pc");
    room.write("step.sh", "mpirun ./cases letters");
    room.ends(&submit(&room, "step.sh"), "failed", "the connection from pc");

    room.reload(&format!("{SITE}[cluster]\nencrypt_mpi = true"));
    room.ends(&submit(&room, "cases letters"), "completed", "");
    room.ends(&submit(&room, "step.sh"), "completed", "");
}

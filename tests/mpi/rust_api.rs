//! Calls all of `wasq_guest::mpi`, and checks each result against plain arithmetic.

use wasq_guest::mpi::{self, ANY_TAG, Communicator, Op, Peer, Status};

fn main() {
    let mpi = mpi::init();
    let world = mpi.world();
    let (rank, size) = (world.rank(), world.size());

    let half = world.split(Some(rank % 2), -(rank as i32)).unwrap();
    let members: Vec<_> = (0..size).rev().filter(|other| other % 2 == rank % 2).collect();
    assert_eq!(half.all_gather(&rank), members);
    assert_eq!(world.split((rank > 0).then_some(0), 0).is_some(), rank > 0);

    for comm in [&world, &half, &world.duplicate()] {
        messages(comm);
        movement(comm);
        reductions(comm);
    }
    if rank == 0 {
        println!("checked on {size} ranks");
    }
}

fn messages(comm: &Communicator) {
    let (rank, size) = (comm.rank(), comm.size());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    assert_eq!(comm.try_probe(Peer::Any, ANY_TAG), None);
    comm.barrier();

    let large = vec![rank as f64; 50_000 + rank];
    comm.scope(|scope| {
        let sending = scope.send(next, 7, &large);
        while comm.try_probe(previous, 7).is_none() {}
        let (got, status) = comm.receive::<f64>(Peer::Any, ANY_TAG);
        assert_eq!(got, vec![previous as f64; 50_000 + previous]);
        assert_eq!(status, Status { source: Some(previous), tag: 7, bytes: 8 * got.len() });
        while !sending.is_complete() {}
        sending.wait();
    });

    let (mut room, mut forgotten) = (vec![0_u16; 9], [0_i64; 2]);
    comm.scope(|scope| {
        let receiving = scope.receive_into(previous, 1, &mut room);
        scope.receive_into(previous, 2, &mut forgotten);
        assert!(!receiving.is_complete());
        comm.barrier();
        comm.send_synchronous(next, 1, &[3_u16, 4]);
        assert_eq!(receiving.wait().0, [3, 4]);
        comm.send(next, 2, &[-5_i64, 6]);
    });
    assert_eq!(forgotten, [-5, 6]);

    let mut neighbour = 0;
    comm.send_receive((next, &rank), (previous, &mut neighbour), 3);
    assert_eq!(neighbour, previous);
    assert_eq!(comm.receive::<u8>(Peer::Nobody, 0).1.source, None);
}

fn movement(comm: &Communicator) {
    let (rank, size) = (comm.rank(), comm.size());
    let root = size - 1;
    let ranks: Vec<usize> = (0..size).collect();
    let ragged: Vec<Vec<usize>> = (0..size).map(|other| vec![other; other]).collect();

    let mut own = ragged[rank].clone();
    comm.broadcast_vec(root, &mut own);
    assert_eq!(own, ragged[root]);
    assert_eq!(comm.gather(root, &rank), (rank == root).then(|| ranks.clone()));
    assert_eq!(comm.gather_varying(root, &ragged[rank]), (rank == root).then(|| ragged.clone()));
    assert_eq!(comm.all_gather_varying(&ragged[rank]), ragged);
    let mut part = usize::MAX;
    comm.scatter(root, if rank == root { &ranks } else { &[] }, &mut part);
    assert_eq!(part, rank);
    assert_eq!(comm.scatter_varying::<usize>(root, &ragged), ragged[rank]);
    let pairs: Vec<_> = (0..size).map(|to| [rank, to]).collect();
    assert_eq!(comm.all_to_all(&pairs), (0..size).map(|from| [from, rank]).collect::<Vec<_>>());
    assert_eq!(comm.all_to_all_varying::<usize>(&ragged), vec![ragged[rank].clone(); size]);
}

fn reductions(comm: &Communicator) {
    let (rank, size) = (comm.rank(), comm.size());
    let total = size * (size - 1) / 2;
    assert_eq!(comm.reduce(0, &vec![rank, 1], Op::Sum), (rank == 0).then(|| vec![total, size]));
    assert_eq!(comm.all_reduce(&2.0_f32, Op::Product), (1 << size) as f32);
    assert_eq!(comm.all_reduce(&-(rank as i8), Op::Min), 1 - size as i8);
    assert_eq!(comm.all_reduce(&[rank as u64][..], Op::Max), [size as u64 - 1]);
    assert_eq!(comm.all_reduce(&(1_u32 << rank), Op::BitOr), (1 << size) - 1);
    assert_eq!(comm.all_reduce(&!(1_i32 << rank), Op::BitAnd), -1 << size);
    assert_eq!(comm.all_reduce(&1_i16, Op::BitXor), size as i16 % 2);
    assert_eq!(comm.scan(&1_isize, Op::Sum), rank as isize + 1);
    assert_eq!(comm.exclusive_scan(&rank, Op::Max), rank.checked_sub(1));
    assert_eq!(comm.reduce_scatter(&(0..size).collect::<Vec<_>>(), Op::Sum), [rank * size]);
}

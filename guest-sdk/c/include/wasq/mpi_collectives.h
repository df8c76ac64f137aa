/* Part of mpi.h: collective communication and reduction operations. */

WASQ_HOST(MPI_Barrier, (MPI_Comm comm));
WASQ_HOST(MPI_Ibarrier, (MPI_Comm comm, MPI_Request *request));
WASQ_HOST(MPI_Bcast, (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm))
    WASQ_DATA(1, 3);
WASQ_HOST(MPI_Ibcast, (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm,
           MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Gather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
           int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm))
    WASQ_DATA(1, 3) WASQ_DATA(4, 6);
WASQ_HOST(MPI_Igather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
           int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request))
    WASQ_DATA(1, 3) WASQ_DATA(4, 6);
WASQ_HOST(MPI_Scatter, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
           int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm))
    WASQ_DATA(1, 3) WASQ_DATA(4, 6);
WASQ_HOST(MPI_Iscatter, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
           int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request))
    WASQ_DATA(1, 3) WASQ_DATA(4, 6);
WASQ_HOST(MPI_Gatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
           const int *recvcounts, const int *rdispls, MPI_Datatype recvtype, int root,
           MPI_Comm comm)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Igatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
           const int *recvcounts, const int *rdispls, MPI_Datatype recvtype, int root,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Scatterv, (const void *sendbuf, const int *sendcounts, const int *sdispls,
           MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
           MPI_Comm comm)) WASQ_DATA(5, 7);
WASQ_HOST(MPI_Iscatterv, (const void *sendbuf, const int *sendcounts, const int *sdispls,
           MPI_Datatype sendtype, void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(5, 7);
WASQ_HOST(MPI_Allgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
           int recvcount, MPI_Datatype recvtype, MPI_Comm comm)) WASQ_DATA(1, 3) WASQ_DATA(4, 6);
WASQ_HOST(MPI_Iallgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
           int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
    WASQ_DATA(1, 3) WASQ_DATA(4, 6);
WASQ_HOST(MPI_Alltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
           int recvcount, MPI_Datatype recvtype, MPI_Comm comm)) WASQ_DATA(1, 3) WASQ_DATA(4, 6);
WASQ_HOST(MPI_Ialltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
           int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request))
    WASQ_DATA(1, 3) WASQ_DATA(4, 6);
WASQ_HOST(MPI_Allgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
           const int *recvcounts, const int *rdispls, MPI_Datatype recvtype, MPI_Comm comm))
    WASQ_DATA(1, 3) WASQ_DATA(4, 7);
WASQ_HOST(MPI_Iallgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
           void *recvbuf, const int *recvcounts, const int *rdispls, MPI_Datatype recvtype,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 3) WASQ_DATA(4, 7);
WASQ_HOST(MPI_Alltoallv, (const void *sendbuf, const int *sendcounts, const int *sdispls,
           MPI_Datatype sendtype, void *recvbuf, const int *recvcounts, const int *rdispls,
           MPI_Datatype recvtype, MPI_Comm comm)) WASQ_DATA(5, 8);
WASQ_HOST(MPI_Ialltoallv, (const void *sendbuf, const int *sendcounts, const int *sdispls,
           MPI_Datatype sendtype, void *recvbuf, const int *recvcounts, const int *rdispls,
           MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)) WASQ_DATA(5, 8);
WASQ_HOST(MPI_Alltoallw, (const void *sendbuf, const int *sendcounts, const int *sdispls,
           const MPI_Datatype *sendtypes, void *recvbuf, const int *recvcounts, const int *rdispls,
           const MPI_Datatype *recvtypes, MPI_Comm comm));
WASQ_HOST(MPI_Ialltoallw, (const void *sendbuf, const int *sendcounts, const int *sdispls,
           const MPI_Datatype *sendtypes, void *recvbuf, const int *recvcounts, const int *rdispls,
           const MPI_Datatype *recvtypes, MPI_Comm comm, MPI_Request *request));

WASQ_HOST(MPI_Reduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op,
           int root, MPI_Comm comm)) WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Ireduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op,
           int root, MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Allreduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
           MPI_Op op, MPI_Comm comm)) WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Iallreduce, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type,
           MPI_Op op, MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Scan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm)) WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Iscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Exscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm)) WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Iexscan, (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Reduce_scatter_block, (const void *sendbuf, void *recvbuf, int count,
           MPI_Datatype type, MPI_Op op, MPI_Comm comm)) WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Ireduce_scatter_block, (const void *sendbuf, void *recvbuf, int count,
           MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request))
    WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Reduce_scatter, (const void *sendbuf, void *recvbuf, const int *recvcounts,
           MPI_Datatype type, MPI_Op op, MPI_Comm comm)) WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Ireduce_scatter, (const void *sendbuf, void *recvbuf, const int *recvcounts,
           MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request))
    WASQ_DATA(1, 4) WASQ_DATA(2, 4);
WASQ_HOST(MPI_Reduce_local, (const void *in, void *inout, int count, MPI_Datatype type, MPI_Op op));
WASQ_HOST(MPI_Op_create, (MPI_User_function *function, int commute, MPI_Op *op));
WASQ_HOST(MPI_Op_commutative, (MPI_Op op, int *commute));
WASQ_HOST(MPI_Op_free, (MPI_Op *op));

/* Part of mpi.h: process topologies and the collectives between neighbours. */

WASQ_HOST(MPI_Topo_test, (MPI_Comm comm, int *kind));
WASQ_HOST(MPI_Dims_create, (int nodes, int ndims, int *dims));
WASQ_HOST(MPI_Cart_create, (MPI_Comm comm, int ndims, const int *dims, const int *periods,
           int reorder, MPI_Comm *newcomm));
WASQ_HOST(MPI_Cart_map, (MPI_Comm comm, int ndims, const int *dims, const int *periods,
           int *newrank));
WASQ_HOST(MPI_Cart_sub, (MPI_Comm comm, const int *kept, MPI_Comm *newcomm));
WASQ_HOST(MPI_Cartdim_get, (MPI_Comm comm, int *ndims));
WASQ_HOST(MPI_Cart_get, (MPI_Comm comm, int room, int *dims, int *periods, int *coords));
WASQ_HOST(MPI_Cart_rank, (MPI_Comm comm, const int *coords, int *rank));
WASQ_HOST(MPI_Cart_coords, (MPI_Comm comm, int rank, int room, int *coords));
WASQ_HOST(MPI_Cart_shift, (MPI_Comm comm, int direction, int distance, int *source, int *dest));

WASQ_HOST(MPI_Graph_create, (MPI_Comm comm, int nodes, const int *index, const int *edges,
           int reorder, MPI_Comm *newcomm));
WASQ_HOST(MPI_Graph_map, (MPI_Comm comm, int nodes, const int *index, const int *edges,
           int *newrank));
WASQ_HOST(MPI_Graphdims_get, (MPI_Comm comm, int *nodes, int *edges));
WASQ_HOST(MPI_Graph_get, (MPI_Comm comm, int index_room, int edge_room, int *index, int *edges));
WASQ_HOST(MPI_Graph_neighbors_count, (MPI_Comm comm, int rank, int *count));
WASQ_HOST(MPI_Graph_neighbors, (MPI_Comm comm, int rank, int room, int *neighbors));
WASQ_HOST(MPI_Dist_graph_create, (MPI_Comm comm, int count, const int *sources, const int *degrees,
           const int *dests, const int *weights, MPI_Info info, int reorder, MPI_Comm *newcomm));
WASQ_HOST(MPI_Dist_graph_create_adjacent, (MPI_Comm comm, int indegree, const int *sources,
           const int *source_weights, int outdegree, const int *dests, const int *dest_weights,
           MPI_Info info, int reorder, MPI_Comm *newcomm));
WASQ_HOST(MPI_Dist_graph_neighbors_count, (MPI_Comm comm, int *indegree, int *outdegree,
           int *weighted));
WASQ_HOST(MPI_Dist_graph_neighbors, (MPI_Comm comm, int source_room, int *sources,
           int *source_weights, int dest_room, int *dests, int *dest_weights));

WASQ_HOST(MPI_Neighbor_allgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
           void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm));
WASQ_HOST(MPI_Ineighbor_allgather, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
           void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm,
           MPI_Request *request));
WASQ_HOST(MPI_Neighbor_alltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
           void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm));
WASQ_HOST(MPI_Ineighbor_alltoall, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
           void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm,
           MPI_Request *request));
WASQ_HOST(MPI_Neighbor_allgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
           void *recvbuf, const int *recvcounts, const int *rdispls, MPI_Datatype recvtype,
           MPI_Comm comm));
WASQ_HOST(MPI_Ineighbor_allgatherv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype,
           void *recvbuf, const int *recvcounts, const int *rdispls, MPI_Datatype recvtype,
           MPI_Comm comm, MPI_Request *request));
WASQ_HOST(MPI_Neighbor_alltoallv, (const void *sendbuf, const int *sendcounts, const int *sdispls,
           MPI_Datatype sendtype, void *recvbuf, const int *recvcounts, const int *rdispls,
           MPI_Datatype recvtype, MPI_Comm comm));
WASQ_HOST(MPI_Ineighbor_alltoallv, (const void *sendbuf, const int *sendcounts, const int *sdispls,
           MPI_Datatype sendtype, void *recvbuf, const int *recvcounts, const int *rdispls,
           MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request));
WASQ_HOST(MPI_Neighbor_alltoallw, (const void *sendbuf, const int *sendcounts,
           const MPI_Aint *sdispls, const MPI_Datatype *sendtypes, void *recvbuf,
           const int *recvcounts, const MPI_Aint *rdispls, const MPI_Datatype *recvtypes,
           MPI_Comm comm));
WASQ_HOST(MPI_Ineighbor_alltoallw, (const void *sendbuf, const int *sendcounts,
           const MPI_Aint *sdispls, const MPI_Datatype *sendtypes, void *recvbuf,
           const int *recvcounts, const MPI_Aint *rdispls, const MPI_Datatype *recvtypes,
           MPI_Comm comm, MPI_Request *request));

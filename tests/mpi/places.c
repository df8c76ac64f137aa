/* Each rank says where it is: by MPI, by the C library, and by the ranks that share its node. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char node[MPI_MAX_PROCESSOR_NAME];
    char host[MPI_MAX_PROCESSOR_NAME];
    int rank = 0;
    int size = 0;
    int length = 0;
    int neighbours = 0;
    MPI_Comm shared = MPI_COMM_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(node, &length);
    gethostname(host, sizeof host);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared);
    MPI_Comm_size(shared, &neighbours);
    const char *value = argc > 1 ? getenv(argv[1]) : NULL;
    printf("%d/%d %s %s %d %s\n", rank, size, node, host, neighbours, value ? value : "-");
    return MPI_Finalize();
}

/* Every rank says who it is. The lines come in any order.
 *
 *     wasq run -n 4 examples/mpi/hello.c
 */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    char node[MPI_MAX_PROCESSOR_NAME];
    int rank, size, length;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(node, &length);
    printf("Hello from rank %d of %d on %s\n", rank, size, node);
    MPI_Finalize();
    return 0;
}

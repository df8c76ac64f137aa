/* An MPI error ends a job at once, and what a rank printed before it is the best clue. So MPI
 * programs write stdout a line at a time. These are weak, for a profiling layer to replace. */
#include <mpi.h>
#include <stdio.h>

static void write_whole_lines(void) {
    fflush(stdout);
    setvbuf(stdout, NULL, _IOLBF, 0);
}

__attribute__((weak)) int MPI_Init(int *argc, char ***argv) {
    write_whole_lines();
    return PMPI_Init(argc, argv);
}

__attribute__((weak)) int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    write_whole_lines();
    return PMPI_Init_thread(argc, argv, required, provided);
}

__attribute__((weak)) int MPI_Abort(MPI_Comm comm, int code) {
    fflush(NULL);
    return PMPI_Abort(comm, code);
}

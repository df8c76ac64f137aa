/* The parts of MPI that concern only the calling program's own memory and streams. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* The host borrows memory through these: for the arguments of a callback, and for a window. */
__attribute__((export_name("wasq_mpi_alloc"))) void *wasq_mpi_alloc(size_t size) {
    return malloc(size);
}

__attribute__((export_name("wasq_mpi_free"))) void wasq_mpi_free(void *memory) {
    free(memory);
}

int MPI_Free_mem(void *base) {
    free(base);
    return MPI_SUCCESS;
}

int MPI_Get_address(const void *location, MPI_Aint *address) {
    *address = (MPI_Aint)location;
    return MPI_SUCCESS;
}

int MPI_Address(const void *location, MPI_Aint *address) {
    return MPI_Get_address(location, address);
}

/* Unsigned, because an address in the upper half of memory is a negative MPI_Aint. */
MPI_Aint MPI_Aint_add(MPI_Aint base, MPI_Aint displacement) {
    return (MPI_Aint)((size_t)base + (size_t)displacement);
}

MPI_Aint MPI_Aint_diff(MPI_Aint address, MPI_Aint base) {
    return (MPI_Aint)((size_t)address - (size_t)base);
}

/* The standard has this do nothing unless a profiling layer replaces it. */
__attribute__((weak)) int MPI_Pcontrol(int level, ...) {
    (void)level;
    return MPI_SUCCESS;
}

int MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void *base_address) {
    void *base = size < 0 ? NULL : malloc(size == 0 ? 1 : (size_t)size);
    (void)info;
    if (base == NULL) {
        int code = size < 0 ? MPI_ERR_SIZE : MPI_ERR_NO_MEM;
        PMPI_Comm_call_errhandler(MPI_COMM_WORLD, code);
        return code;
    }
    *(void **)base_address = base;
    return MPI_SUCCESS;
}

/* What a program wrote before it gave up is the best clue to why. */
__attribute__((weak)) int MPI_Abort(MPI_Comm comm, int code) {
    fflush(NULL);
    return PMPI_Abort(comm, code);
}

/* The value of a predefined attribute is the address of an int, which only the program can own. The
 * host gives the int itself, and it is kept here. */
#include <mpi.h>

WASQ_IMPORT(MPI_Comm_get_attr) int wasq_mpi_get_attribute(MPI_Comm, int, void *, int *);

int MPI_Comm_get_attr(MPI_Comm comm, int key, void *value, int *flag) {
    static int predefined[MPI_LASTUSEDCODE - MPI_TAG_UB + 1];
    if (key < MPI_TAG_UB || key > MPI_LASTUSEDCODE) {
        return wasq_mpi_get_attribute(comm, key, value, flag);
    }
    int *kept = &predefined[key - MPI_TAG_UB];
    int code = wasq_mpi_get_attribute(comm, key, kept, flag);
    if (code == MPI_SUCCESS && *flag) {
        *(int **)value = kept;
    }
    return code;
}

int MPI_Attr_get(MPI_Comm comm, int key, void *value, int *flag) {
    return MPI_Comm_get_attr(comm, key, value, flag);
}

int wasq_mpi_copy_attribute(MPI_Comm comm, int key, void *extra, void *value, void *copy,
                            int *copied) {
    (void)comm, (void)key, (void)extra;
    *(void **)copy = value;
    *copied = 1;
    return MPI_SUCCESS;
}

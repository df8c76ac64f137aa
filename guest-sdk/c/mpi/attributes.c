/* The value of most predefined attributes is the address of a number, which only the program can
 * own. The host gives the number itself, and it is kept here. */
#include <mpi.h>

WASQ_IMPORT(MPI_Comm_get_attr) int wasq_mpi_comm_attribute(MPI_Comm, int, void *, int *);
WASQ_IMPORT(MPI_Win_get_attr) int wasq_mpi_window_attribute(MPI_Win, int, void *, int *);

struct kept {
    int number;
    struct kept *next;
};

/* Replaces the number at `value` with an address that holds it for the rest of the run. */
static int keep(void *value) {
    static _Thread_local struct kept *all;
    struct kept *kept = all;
    while (kept != NULL && kept->number != *(int *)value) {
        kept = kept->next;
    }
    if (kept == NULL) {
        int code = MPI_Alloc_mem(sizeof *kept, MPI_INFO_NULL, &kept);
        if (code != MPI_SUCCESS) {
            return code;
        }
        *kept = (struct kept){*(int *)value, all};
        all = kept;
    }
    *(int **)value = &kept->number;
    return MPI_SUCCESS;
}

int MPI_Comm_get_attr(MPI_Comm comm, int key, void *value, int *flag) {
    int code = wasq_mpi_comm_attribute(comm, key, value, flag);
    int is_number = key >= MPI_TAG_UB && key <= MPI_LASTUSEDCODE;
    return code == MPI_SUCCESS && *flag && is_number ? keep(value) : code;
}

int MPI_Attr_get(MPI_Comm comm, int key, void *value, int *flag) {
    return MPI_Comm_get_attr(comm, key, value, flag);
}

int MPI_Win_get_attr(MPI_Win win, int key, void *value, int *flag) {
    int code = wasq_mpi_window_attribute(win, key, value, flag);
    int is_number = key >= MPI_WIN_SIZE && key <= MPI_WIN_MODEL;
    return code == MPI_SUCCESS && *flag && is_number ? keep(value) : code;
}

int wasq_mpi_copy_attribute(MPI_Comm comm, int key, void *extra, void *value, void *copy,
                            int *copied) {
    (void)comm, (void)key, (void)extra;
    *(void **)copy = value;
    *copied = 1;
    return MPI_SUCCESS;
}

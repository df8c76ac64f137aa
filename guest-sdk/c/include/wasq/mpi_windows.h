/* Part of mpi.h: one-sided communication. */

WASQ_HOST(MPI_Win_create, (void *base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
           MPI_Win *win));
WASQ_HOST(MPI_Win_allocate, (MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
           void *base_address, MPI_Win *win));
WASQ_HOST(MPI_Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *win));
WASQ_HOST(MPI_Win_attach, (MPI_Win win, void *base, MPI_Aint size));
WASQ_HOST(MPI_Win_detach, (MPI_Win win, const void *base));
WASQ_HOST(MPI_Win_free, (MPI_Win *win));
WASQ_HOST(MPI_Win_create_keyval, (MPI_Win_copy_attr_function *on_copy,
           MPI_Win_delete_attr_function *on_delete, int *key, void *extra));
WASQ_HOST(MPI_Win_free_keyval, (int *key));
WASQ_HOST(MPI_Win_set_attr, (MPI_Win win, int key, void *value));
int MPI_Win_get_attr(MPI_Win win, int key, void *value, int *flag);
WASQ_HOST(MPI_Win_delete_attr, (MPI_Win win, int key));
WASQ_HOST(MPI_Win_get_group, (MPI_Win win, MPI_Group *group));
WASQ_HOST(MPI_Win_set_info, (MPI_Win win, MPI_Info info));
WASQ_HOST(MPI_Win_get_info, (MPI_Win win, MPI_Info *info));
WASQ_HOST(MPI_Win_set_name, (MPI_Win win, const char *name));
WASQ_HOST(MPI_Win_get_name, (MPI_Win win, char *name, int *length));
WASQ_HOST(MPI_Win_create_errhandler, (MPI_Win_errhandler_function *function,
           MPI_Errhandler *handler));
WASQ_HOST(MPI_Win_set_errhandler, (MPI_Win win, MPI_Errhandler handler));
WASQ_HOST(MPI_Win_get_errhandler, (MPI_Win win, MPI_Errhandler *handler));
WASQ_HOST(MPI_Win_call_errhandler, (MPI_Win win, int code));

WASQ_HOST(MPI_Put, (const void *origin, int origin_count, MPI_Datatype origin_type, int target,
           MPI_Aint target_disp, int target_count, MPI_Datatype target_type, MPI_Win win))
    WASQ_DATA(1, 3);
WASQ_HOST(MPI_Rput, (const void *origin, int origin_count, MPI_Datatype origin_type, int target,
           MPI_Aint target_disp, int target_count, MPI_Datatype target_type, MPI_Win win,
           MPI_Request *request));
WASQ_HOST(MPI_Get, (void *origin, int origin_count, MPI_Datatype origin_type, int target,
           MPI_Aint target_disp, int target_count, MPI_Datatype target_type, MPI_Win win))
    WASQ_DATA(1, 3);
WASQ_HOST(MPI_Rget, (void *origin, int origin_count, MPI_Datatype origin_type, int target,
           MPI_Aint target_disp, int target_count, MPI_Datatype target_type, MPI_Win win,
           MPI_Request *request));
WASQ_HOST(MPI_Accumulate, (const void *origin, int origin_count, MPI_Datatype origin_type,
           int target, MPI_Aint target_disp, int target_count, MPI_Datatype target_type, MPI_Op op,
           MPI_Win win)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Raccumulate, (const void *origin, int origin_count, MPI_Datatype origin_type,
           int target, MPI_Aint target_disp, int target_count, MPI_Datatype target_type, MPI_Op op,
           MPI_Win win, MPI_Request *request));
WASQ_HOST(MPI_Get_accumulate, (const void *origin, int origin_count, MPI_Datatype origin_type,
           void *result, int result_count, MPI_Datatype result_type, int target,
           MPI_Aint target_disp, int target_count, MPI_Datatype target_type, MPI_Op op,
           MPI_Win win));
WASQ_HOST(MPI_Rget_accumulate, (const void *origin, int origin_count, MPI_Datatype origin_type,
           void *result, int result_count, MPI_Datatype result_type, int target,
           MPI_Aint target_disp, int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win,
           MPI_Request *request));
WASQ_HOST(MPI_Fetch_and_op, (const void *origin, void *result, MPI_Datatype type, int target,
           MPI_Aint target_disp, MPI_Op op, MPI_Win win)) WASQ_DATA(2, 3);
WASQ_HOST(MPI_Compare_and_swap, (const void *origin, const void *compare, void *result,
           MPI_Datatype type, int target, MPI_Aint target_disp, MPI_Win win)) WASQ_DATA(3, 4);

WASQ_HOST(MPI_Win_fence, (int assertions, MPI_Win win));
WASQ_HOST(MPI_Win_lock_all, (int assertions, MPI_Win win));
WASQ_HOST(MPI_Win_post, (MPI_Group group, int assertions, MPI_Win win));
WASQ_HOST(MPI_Win_start, (MPI_Group group, int assertions, MPI_Win win));
WASQ_HOST(MPI_Win_complete, (MPI_Win win));
WASQ_HOST(MPI_Win_wait, (MPI_Win win));
WASQ_HOST(MPI_Win_unlock_all, (MPI_Win win));
WASQ_HOST(MPI_Win_flush_all, (MPI_Win win));
WASQ_HOST(MPI_Win_flush_local_all, (MPI_Win win));
WASQ_HOST(MPI_Win_sync, (MPI_Win win));
WASQ_HOST(MPI_Win_test, (MPI_Win win, int *flag));
WASQ_HOST(MPI_Win_lock, (int lock_type, int rank, int assertions, MPI_Win win));
WASQ_HOST(MPI_Win_unlock, (int rank, MPI_Win win));
WASQ_HOST(MPI_Win_flush, (int rank, MPI_Win win));
WASQ_HOST(MPI_Win_flush_local, (int rank, MPI_Win win));

/* Not provided: each rank has a memory of its own. */
int MPI_Win_allocate_shared(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
                            void *base_address, MPI_Win *win);
int MPI_Win_shared_query(MPI_Win win, int rank, MPI_Aint *size, int *unit, void *base_address);

/* Part of mpi.h: starting and ending, time, memory, errors and info objects. */

WASQ_HOST(MPI_Init, (int *argc, char ***argv));
WASQ_HOST(MPI_Init_thread, (int *argc, char ***argv, int required, int *provided));
WASQ_HOST(MPI_Finalize, (void));
int MPI_Abort(MPI_Comm comm, int code);
WASQ_IMPORT(MPI_Abort) int PMPI_Abort(MPI_Comm comm, int code);
WASQ_HOST(MPI_Initialized, (int *flag));
WASQ_HOST(MPI_Finalized, (int *flag));
WASQ_HOST(MPI_Is_thread_main, (int *flag));
WASQ_HOST(MPI_Query_thread, (int *provided));
WASQ_HOST(MPI_Get_version, (int *version, int *subversion));
WASQ_HOST(MPI_Get_library_version, (char *text, int *length));
WASQ_HOST(MPI_Get_processor_name, (char *text, int *length));
WASQ_IMPORT(MPI_Wtime) double MPI_Wtime(void);
WASQ_IMPORT(MPI_Wtime) double PMPI_Wtime(void);
WASQ_IMPORT(MPI_Wtick) double MPI_Wtick(void);
WASQ_IMPORT(MPI_Wtick) double PMPI_Wtick(void);
int MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void *base_address);
int MPI_Free_mem(void *base);
int MPI_Pcontrol(int level, ...);

WASQ_HOST(MPI_Comm_create_errhandler, (MPI_Comm_errhandler_function *function,
           MPI_Errhandler *handler));
WASQ_HOST(MPI_Errhandler_create, (MPI_Comm_errhandler_function *function, MPI_Errhandler *handler));
WASQ_HOST(MPI_Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler));
WASQ_HOST(MPI_Errhandler_set, (MPI_Comm comm, MPI_Errhandler handler));
WASQ_HOST(MPI_Comm_get_errhandler, (MPI_Comm comm, MPI_Errhandler *handler));
WASQ_HOST(MPI_Errhandler_get, (MPI_Comm comm, MPI_Errhandler *handler));
WASQ_HOST(MPI_Comm_call_errhandler, (MPI_Comm comm, int code));
WASQ_HOST(MPI_Errhandler_free, (MPI_Errhandler *handler));
WASQ_HOST(MPI_Error_class, (int code, int *error_class));
WASQ_HOST(MPI_Error_string, (int code, char *text, int *length));
WASQ_HOST(MPI_Add_error_class, (int *error_class));
WASQ_HOST(MPI_Add_error_code, (int error_class, int *code));
WASQ_HOST(MPI_Add_error_string, (int code, const char *text));

WASQ_HOST(MPI_Info_create, (MPI_Info *info));
WASQ_HOST(MPI_Info_free, (MPI_Info *info));
WASQ_HOST(MPI_Info_dup, (MPI_Info info, MPI_Info *newinfo));
WASQ_HOST(MPI_Info_set, (MPI_Info info, const char *key, const char *value));
WASQ_HOST(MPI_Info_get, (MPI_Info info, const char *key, int length, char *value, int *flag));
WASQ_HOST(MPI_Info_get_valuelen, (MPI_Info info, const char *key, int *length, int *flag));
WASQ_HOST(MPI_Info_get_nkeys, (MPI_Info info, int *count));
WASQ_HOST(MPI_Info_get_nthkey, (MPI_Info info, int index, char *key));
WASQ_HOST(MPI_Info_delete, (MPI_Info info, const char *key));

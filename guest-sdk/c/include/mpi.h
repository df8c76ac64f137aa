/* MPI 3.1 for programs that run under wasq, from C89 to C++, with the MPI-1 names that later
 * versions removed.
 *
 * Nearly every function is imported straight from the host. The few that are declared in the
 * ordinary way are in wasq's C library or, if marked as not provided, nowhere, so that the linker
 * names them. */
#ifndef WASQ_MPI_H
#define WASQ_MPI_H

/* Programs written for other MPIs rely on these coming along. */
#include <stddef.h>
#include <stdint.h>

#include <wasq/mpi_constants.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A handle is a 32-bit number. As pointers, two of them swapped draw a message from the compiler. */
typedef struct wasq_comm *MPI_Comm;
typedef struct wasq_datatype *MPI_Datatype;
typedef struct wasq_errhandler *MPI_Errhandler;
typedef struct wasq_file *MPI_File;
typedef struct wasq_group *MPI_Group;
typedef struct wasq_info *MPI_Info;
typedef struct wasq_message *MPI_Message;
typedef struct wasq_op *MPI_Op;
typedef struct wasq_request *MPI_Request;
typedef struct wasq_win *MPI_Win;

typedef ptrdiff_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;
typedef int MPI_Fint;

typedef struct MPI_Status {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int wasq_cancelled;
    unsigned wasq_bytes;
} MPI_Status;

typedef void MPI_User_function(void *in, void *inout, int *count, MPI_Datatype *type);

typedef void MPI_Comm_errhandler_function(MPI_Comm *comm, int *code, ...);
typedef void MPI_File_errhandler_function(MPI_File *file, int *code, ...);
typedef void MPI_Win_errhandler_function(MPI_Win *win, int *code, ...);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn, MPI_Handler_function;

typedef int MPI_Comm_copy_attr_function(MPI_Comm comm, int key, void *extra, void *value,
                                        void *copy, int *copied);
typedef int MPI_Type_copy_attr_function(MPI_Datatype type, int key, void *extra, void *value,
                                        void *copy, int *copied);
typedef int MPI_Win_copy_attr_function(MPI_Win win, int key, void *extra, void *value, void *copy,
                                       int *copied);
typedef int MPI_Comm_delete_attr_function(MPI_Comm comm, int key, void *value, void *extra);
typedef int MPI_Type_delete_attr_function(MPI_Datatype type, int key, void *value, void *extra);
typedef int MPI_Win_delete_attr_function(MPI_Win win, int key, void *value, void *extra);
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;

MPI_Comm_copy_attr_function wasq_mpi_copy_attribute;

#define MPI_COMM_DUP_FN wasq_mpi_copy_attribute
#define MPI_COMM_NULL_COPY_FN ((MPI_Comm_copy_attr_function *)0)
#define MPI_COMM_NULL_DELETE_FN ((MPI_Comm_delete_attr_function *)0)
#define MPI_TYPE_DUP_FN ((MPI_Type_copy_attr_function *)(void (*)(void))wasq_mpi_copy_attribute)
#define MPI_TYPE_NULL_COPY_FN ((MPI_Type_copy_attr_function *)0)
#define MPI_TYPE_NULL_DELETE_FN ((MPI_Type_delete_attr_function *)0)
#define MPI_WIN_DUP_FN ((MPI_Win_copy_attr_function *)(void (*)(void))wasq_mpi_copy_attribute)
#define MPI_WIN_NULL_COPY_FN ((MPI_Win_copy_attr_function *)0)
#define MPI_WIN_NULL_DELETE_FN ((MPI_Win_delete_attr_function *)0)
#define MPI_DUP_FN MPI_COMM_DUP_FN
#define MPI_NULL_COPY_FN MPI_COMM_NULL_COPY_FN
#define MPI_NULL_DELETE_FN MPI_COMM_NULL_DELETE_FN

#define MPI_ARGV_NULL ((char **)0)
#define MPI_ARGVS_NULL ((char ***)0)
#define MPI_ERRCODES_IGNORE ((int *)0)
#define MPI_MAX_PORT_NAME 256

#define MPI_Comm_c2f(comm) ((MPI_Fint)(MPI_Aint)(comm))
#define MPI_Comm_f2c(comm) ((MPI_Comm)(MPI_Aint)(comm))
#define MPI_Group_c2f(group) ((MPI_Fint)(MPI_Aint)(group))
#define MPI_Group_f2c(group) ((MPI_Group)(MPI_Aint)(group))
#define MPI_Op_c2f(op) ((MPI_Fint)(MPI_Aint)(op))
#define MPI_Op_f2c(op) ((MPI_Op)(MPI_Aint)(op))
#define MPI_Request_c2f(request) ((MPI_Fint)(MPI_Aint)(request))
#define MPI_Request_f2c(request) ((MPI_Request)(MPI_Aint)(request))
#define MPI_Type_c2f(type) ((MPI_Fint)(MPI_Aint)(type))
#define MPI_Type_f2c(type) ((MPI_Datatype)(MPI_Aint)(type))

/* long and size_t have 32 bits here, so MPI_LONG on an int64_t or MPI_LONG_LONG on a long, both right
 * on Linux, would move the wrong bytes. These make the compiler say so. The other datatypes are left
 * unchecked: the check also objects to the address of an array, which is common and harmless. */
#define WASQ_TAG(name, type, handle)                                                               \
    static const int wasq_mpi_##name __attribute__((__type_tag_for_datatype__(mpi, type))) = handle
WASQ_TAG(long, long, 0x03000009);
WASQ_TAG(unsigned_long, unsigned long, 0x0300000a);
WASQ_TAG(long_long, int64_t, 0x0300000b);
WASQ_TAG(unsigned_long_long, uint64_t, 0x0300000c);
WASQ_TAG(int64, int64_t, 0x03000013);
WASQ_TAG(uint64, uint64_t, 0x03000017);
#define WASQ_DATA(buffer, type) __attribute__((pointer_with_type_tag(mpi, buffer, type)))

/* Calls that the optimiser merged would have no source line for a report to name. */
#define WASQ_IMPORT(name)                                                                          \
    __attribute__((__import_module__("wasq_mpi_v1"), __import_name__(#name), __nomerge__))

/* Declares a host function under its own name and under its name for profiling layers. */
#define WASQ_HOST(name, parameters)                                                                \
    WASQ_IMPORT(name) int P##name parameters;                                                      \
    WASQ_IMPORT(name) int name parameters

#include <wasq/mpi_collectives.h>
#include <wasq/mpi_communicators.h>
#include <wasq/mpi_datatypes.h>
#include <wasq/mpi_environment.h>
#include <wasq/mpi_files.h>
#include <wasq/mpi_messages.h>
#include <wasq/mpi_topologies.h>
#include <wasq/mpi_windows.h>

#ifdef __cplusplus
}
#endif

#endif

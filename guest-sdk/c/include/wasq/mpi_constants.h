/* The constants of mpi.h. The host has the same numbers; a test keeps the two in step. */
#ifndef WASQ_MPI_CONSTANTS_H
#define WASQ_MPI_CONSTANTS_H

/* The version of the standard. */
#define MPI_VERSION 3
#define MPI_SUBVERSION 1

/* A rank, tag or count with a special meaning. */
#define MPI_ANY_SOURCE (-1)
#define MPI_PROC_NULL (-2)
#define MPI_ROOT (-4)
#define MPI_ANY_TAG (-1)
#define MPI_UNDEFINED (-32766)

/* An address with a special meaning. */
#define MPI_BOTTOM ((void *)0)
#define MPI_IN_PLACE ((void *)-1)
#define MPI_STATUS_IGNORE ((MPI_Status *)0)
#define MPI_STATUSES_IGNORE ((MPI_Status *)0)
#define MPI_UNWEIGHTED ((int *)-2)
#define MPI_WEIGHTS_EMPTY ((int *)-3)

/* A size in bytes. That of a text counts its final NUL. */
#define MPI_MAX_PROCESSOR_NAME 256
#define MPI_MAX_ERROR_STRING 256
#define MPI_MAX_LIBRARY_VERSION_STRING 256
#define MPI_MAX_OBJECT_NAME 64
#define MPI_MAX_INFO_KEY 256
#define MPI_MAX_INFO_VAL 1024
#define MPI_MAX_DATAREP_STRING 128
#define MPI_BSEND_OVERHEAD 128

/* The null handle, which is zero for every kind. */
#define MPI_COMM_NULL ((MPI_Comm)0)
#define MPI_GROUP_NULL ((MPI_Group)0)
#define MPI_DATATYPE_NULL ((MPI_Datatype)0)
#define MPI_OP_NULL ((MPI_Op)0)
#define MPI_REQUEST_NULL ((MPI_Request)0)
#define MPI_ERRHANDLER_NULL ((MPI_Errhandler)0)
#define MPI_INFO_NULL ((MPI_Info)0)
#define MPI_WIN_NULL ((MPI_Win)0)
#define MPI_FILE_NULL ((MPI_File)0)
#define MPI_MESSAGE_NULL ((MPI_Message)0)

/* A predefined communicator. */
#define MPI_COMM_WORLD ((MPI_Comm)0x01000000)
#define MPI_COMM_SELF ((MPI_Comm)0x01000001)

/* A predefined group. */
#define MPI_GROUP_EMPTY ((MPI_Group)0x02000000)

/* A predefined datatype. */
#define MPI_CHAR ((MPI_Datatype)0x03000000)
#define MPI_SIGNED_CHAR ((MPI_Datatype)0x03000001)
#define MPI_UNSIGNED_CHAR ((MPI_Datatype)0x03000002)
#define MPI_BYTE ((MPI_Datatype)0x03000003)
#define MPI_WCHAR ((MPI_Datatype)0x03000004)
#define MPI_SHORT ((MPI_Datatype)0x03000005)
#define MPI_UNSIGNED_SHORT ((MPI_Datatype)0x03000006)
#define MPI_INT ((MPI_Datatype)0x03000007)
#define MPI_UNSIGNED ((MPI_Datatype)0x03000008)
#define MPI_LONG ((MPI_Datatype)0x03000009)
#define MPI_UNSIGNED_LONG ((MPI_Datatype)0x0300000a)
#define MPI_LONG_LONG ((MPI_Datatype)0x0300000b)
#define MPI_UNSIGNED_LONG_LONG ((MPI_Datatype)0x0300000c)
#define MPI_FLOAT ((MPI_Datatype)0x0300000d)
#define MPI_DOUBLE ((MPI_Datatype)0x0300000e)
#define MPI_LONG_DOUBLE ((MPI_Datatype)0x0300000f)
#define MPI_INT8_T ((MPI_Datatype)0x03000010)
#define MPI_INT16_T ((MPI_Datatype)0x03000011)
#define MPI_INT32_T ((MPI_Datatype)0x03000012)
#define MPI_INT64_T ((MPI_Datatype)0x03000013)
#define MPI_UINT8_T ((MPI_Datatype)0x03000014)
#define MPI_UINT16_T ((MPI_Datatype)0x03000015)
#define MPI_UINT32_T ((MPI_Datatype)0x03000016)
#define MPI_UINT64_T ((MPI_Datatype)0x03000017)
#define MPI_C_BOOL ((MPI_Datatype)0x03000018)
#define MPI_C_FLOAT_COMPLEX ((MPI_Datatype)0x03000019)
#define MPI_C_DOUBLE_COMPLEX ((MPI_Datatype)0x0300001a)
#define MPI_C_LONG_DOUBLE_COMPLEX ((MPI_Datatype)0x0300001b)
#define MPI_AINT ((MPI_Datatype)0x0300001c)
#define MPI_OFFSET ((MPI_Datatype)0x0300001d)
#define MPI_COUNT ((MPI_Datatype)0x0300001e)
#define MPI_PACKED ((MPI_Datatype)0x0300001f)
#define MPI_FLOAT_INT ((MPI_Datatype)0x03000020)
#define MPI_DOUBLE_INT ((MPI_Datatype)0x03000021)
#define MPI_LONG_INT ((MPI_Datatype)0x03000022)
#define MPI_SHORT_INT ((MPI_Datatype)0x03000023)
#define MPI_2INT ((MPI_Datatype)0x03000024)
#define MPI_LONG_DOUBLE_INT ((MPI_Datatype)0x03000025)
#define MPI_LB ((MPI_Datatype)0x03000026)
#define MPI_UB ((MPI_Datatype)0x03000027)

/* Another name of a predefined datatype, from C++ or Fortran where not from C. */
#define MPI_LONG_LONG_INT MPI_LONG_LONG
#define MPI_C_COMPLEX MPI_C_FLOAT_COMPLEX
#define MPI_CXX_BOOL MPI_C_BOOL
#define MPI_CXX_FLOAT_COMPLEX MPI_C_FLOAT_COMPLEX
#define MPI_CXX_DOUBLE_COMPLEX MPI_C_DOUBLE_COMPLEX
#define MPI_CXX_LONG_DOUBLE_COMPLEX MPI_C_LONG_DOUBLE_COMPLEX
#define MPI_CHARACTER MPI_CHAR
#define MPI_INTEGER MPI_INT
#define MPI_REAL MPI_FLOAT
#define MPI_REAL4 MPI_FLOAT
#define MPI_REAL8 MPI_DOUBLE
#define MPI_DOUBLE_PRECISION MPI_DOUBLE
#define MPI_COMPLEX MPI_C_FLOAT_COMPLEX
#define MPI_DOUBLE_COMPLEX MPI_C_DOUBLE_COMPLEX

/* A predefined operation. */
#define MPI_MAX ((MPI_Op)0x04000000)
#define MPI_MIN ((MPI_Op)0x04000001)
#define MPI_SUM ((MPI_Op)0x04000002)
#define MPI_PROD ((MPI_Op)0x04000003)
#define MPI_LAND ((MPI_Op)0x04000004)
#define MPI_BAND ((MPI_Op)0x04000005)
#define MPI_LOR ((MPI_Op)0x04000006)
#define MPI_BOR ((MPI_Op)0x04000007)
#define MPI_LXOR ((MPI_Op)0x04000008)
#define MPI_BXOR ((MPI_Op)0x04000009)
#define MPI_MAXLOC ((MPI_Op)0x0400000a)
#define MPI_MINLOC ((MPI_Op)0x0400000b)
#define MPI_REPLACE ((MPI_Op)0x0400000c)
#define MPI_NO_OP ((MPI_Op)0x0400000d)

/* A predefined error handler. */
#define MPI_ERRORS_ARE_FATAL ((MPI_Errhandler)0x06000000)
#define MPI_ERRORS_RETURN ((MPI_Errhandler)0x06000001)
#define MPI_ERRORS_ABORT ((MPI_Errhandler)0x06000002)

/* A predefined info object. */
#define MPI_INFO_ENV ((MPI_Info)0x07000000)

/* The message that a probe of `MPI_PROC_NULL` finds. */
#define MPI_MESSAGE_NO_PROC ((MPI_Message)0x0a000000)

/* No attribute key. */
#define MPI_KEYVAL_INVALID 0

/* A predefined attribute key. */
#define MPI_TAG_UB 0x0b000000
#define MPI_HOST 0x0b000001
#define MPI_IO 0x0b000002
#define MPI_WTIME_IS_GLOBAL 0x0b000003
#define MPI_APPNUM 0x0b000004
#define MPI_UNIVERSE_SIZE 0x0b000005
#define MPI_LASTUSEDCODE 0x0b000006
#define MPI_WIN_BASE 0x0b000007
#define MPI_WIN_SIZE 0x0b000008
#define MPI_WIN_DISP_UNIT 0x0b000009
#define MPI_WIN_CREATE_FLAVOR 0x0b00000a
#define MPI_WIN_MODEL 0x0b00000b

/* A level of support for threads. */
#define MPI_THREAD_SINGLE 0
#define MPI_THREAD_FUNNELED 1
#define MPI_THREAD_SERIALIZED 2
#define MPI_THREAD_MULTIPLE 3

/* The result of comparing groups or communicators. */
#define MPI_IDENT 0
#define MPI_CONGRUENT 1
#define MPI_SIMILAR 2
#define MPI_UNEQUAL 3

/* A way to split a communicator. */
#define MPI_COMM_TYPE_SHARED 0

/* The order of an array's dimensions. */
#define MPI_ORDER_C 0
#define MPI_ORDER_FORTRAN 1

/* How an array's dimension is distributed. */
#define MPI_DISTRIBUTE_BLOCK 0
#define MPI_DISTRIBUTE_CYCLIC 1
#define MPI_DISTRIBUTE_NONE 2
#define MPI_DISTRIBUTE_DFLT_DARG (-1)

/* A class of datatype. */
#define MPI_TYPECLASS_INTEGER 1
#define MPI_TYPECLASS_REAL 2
#define MPI_TYPECLASS_COMPLEX 3

/* The constructor that made a datatype. */
#define MPI_COMBINER_NAMED 0
#define MPI_COMBINER_DUP 1
#define MPI_COMBINER_CONTIGUOUS 2
#define MPI_COMBINER_VECTOR 3
#define MPI_COMBINER_HVECTOR 4
#define MPI_COMBINER_INDEXED 5
#define MPI_COMBINER_HINDEXED 6
#define MPI_COMBINER_INDEXED_BLOCK 7
#define MPI_COMBINER_HINDEXED_BLOCK 8
#define MPI_COMBINER_STRUCT 9
#define MPI_COMBINER_SUBARRAY 10
#define MPI_COMBINER_DARRAY 11
#define MPI_COMBINER_RESIZED 12

/* A kind of topology. */
#define MPI_CART 1
#define MPI_GRAPH 2
#define MPI_DIST_GRAPH 3

/* A kind of lock on a window. */
#define MPI_LOCK_EXCLUSIVE 1
#define MPI_LOCK_SHARED 2

/* An assertion about a window's epoch. */
#define MPI_MODE_NOCHECK 1
#define MPI_MODE_NOPRECEDE 2
#define MPI_MODE_NOPUT 4
#define MPI_MODE_NOSTORE 8
#define MPI_MODE_NOSUCCEED 16

/* How a window was made. */
#define MPI_WIN_FLAVOR_CREATE 1
#define MPI_WIN_FLAVOR_ALLOCATE 2
#define MPI_WIN_FLAVOR_DYNAMIC 3
#define MPI_WIN_FLAVOR_SHARED 4

/* A window's memory model. */
#define MPI_WIN_UNIFIED 0
#define MPI_WIN_SEPARATE 1

/* A way to open a file. */
#define MPI_MODE_CREATE 1
#define MPI_MODE_RDONLY 2
#define MPI_MODE_WRONLY 4
#define MPI_MODE_RDWR 8
#define MPI_MODE_DELETE_ON_CLOSE 16
#define MPI_MODE_UNIQUE_OPEN 32
#define MPI_MODE_EXCL 64
#define MPI_MODE_APPEND 128
#define MPI_MODE_SEQUENTIAL 256

/* Where a seek starts. */
#define MPI_SEEK_SET 600
#define MPI_SEEK_CUR 602
#define MPI_SEEK_END 604

/* The displacement of a view that starts at the shared file pointer. */
#define MPI_DISPLACEMENT_CURRENT (-54278278)

/* An error class. */
#define MPI_SUCCESS 0
#define MPI_ERR_BUFFER 1
#define MPI_ERR_COUNT 2
#define MPI_ERR_TYPE 3
#define MPI_ERR_TAG 4
#define MPI_ERR_COMM 5
#define MPI_ERR_RANK 6
#define MPI_ERR_REQUEST 7
#define MPI_ERR_ROOT 8
#define MPI_ERR_GROUP 9
#define MPI_ERR_OP 10
#define MPI_ERR_TOPOLOGY 11
#define MPI_ERR_DIMS 12
#define MPI_ERR_ARG 13
#define MPI_ERR_UNKNOWN 14
#define MPI_ERR_TRUNCATE 15
#define MPI_ERR_OTHER 16
#define MPI_ERR_INTERN 17
#define MPI_ERR_IN_STATUS 18
#define MPI_ERR_PENDING 19
#define MPI_ERR_ACCESS 20
#define MPI_ERR_AMODE 21
#define MPI_ERR_ASSERT 22
#define MPI_ERR_BAD_FILE 23
#define MPI_ERR_BASE 24
#define MPI_ERR_CONVERSION 25
#define MPI_ERR_DISP 26
#define MPI_ERR_DUP_DATAREP 27
#define MPI_ERR_FILE_EXISTS 28
#define MPI_ERR_FILE_IN_USE 29
#define MPI_ERR_FILE 30
#define MPI_ERR_INFO_KEY 31
#define MPI_ERR_INFO_NOKEY 32
#define MPI_ERR_INFO_VALUE 33
#define MPI_ERR_INFO 34
#define MPI_ERR_IO 35
#define MPI_ERR_KEYVAL 36
#define MPI_ERR_LOCKTYPE 37
#define MPI_ERR_NAME 38
#define MPI_ERR_NO_MEM 39
#define MPI_ERR_NOT_SAME 40
#define MPI_ERR_NO_SPACE 41
#define MPI_ERR_NO_SUCH_FILE 42
#define MPI_ERR_PORT 43
#define MPI_ERR_QUOTA 44
#define MPI_ERR_READ_ONLY 45
#define MPI_ERR_RMA_CONFLICT 46
#define MPI_ERR_RMA_SYNC 47
#define MPI_ERR_SERVICE 48
#define MPI_ERR_SIZE 49
#define MPI_ERR_SPAWN 50
#define MPI_ERR_UNSUPPORTED_DATAREP 51
#define MPI_ERR_UNSUPPORTED_OPERATION 52
#define MPI_ERR_WIN 53
#define MPI_ERR_RMA_RANGE 54
#define MPI_ERR_RMA_ATTACH 55
#define MPI_ERR_RMA_FLAVOR 56
#define MPI_ERR_RMA_SHARED 57
#define MPI_ERR_LASTCODE 58

#endif

/* Part of mpi.h: MPI-IO. */

WASQ_HOST(MPI_File_open, (MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *file));
WASQ_HOST(MPI_File_close, (MPI_File *file));
WASQ_HOST(MPI_File_delete, (const char *name, MPI_Info info));
WASQ_HOST(MPI_File_sync, (MPI_File file));
WASQ_HOST(MPI_File_set_size, (MPI_File file, MPI_Offset size));
WASQ_HOST(MPI_File_preallocate, (MPI_File file, MPI_Offset size));
WASQ_HOST(MPI_File_get_size, (MPI_File file, MPI_Offset *size));
WASQ_HOST(MPI_File_get_amode, (MPI_File file, int *mode));
WASQ_HOST(MPI_File_get_group, (MPI_File file, MPI_Group *group));
WASQ_HOST(MPI_File_set_atomicity, (MPI_File file, int flag));
WASQ_HOST(MPI_File_get_atomicity, (MPI_File file, int *flag));
WASQ_HOST(MPI_File_set_info, (MPI_File file, MPI_Info info));
WASQ_HOST(MPI_File_get_info, (MPI_File file, MPI_Info *info));
WASQ_HOST(MPI_File_create_errhandler, (MPI_File_errhandler_function *function,
           MPI_Errhandler *handler));
WASQ_HOST(MPI_File_set_errhandler, (MPI_File file, MPI_Errhandler handler));
WASQ_HOST(MPI_File_get_errhandler, (MPI_File file, MPI_Errhandler *handler));
WASQ_HOST(MPI_File_call_errhandler, (MPI_File file, int code));

WASQ_HOST(MPI_File_set_view, (MPI_File file, MPI_Offset disp, MPI_Datatype etype,
           MPI_Datatype filetype, const char *representation, MPI_Info info));
WASQ_HOST(MPI_File_get_view, (MPI_File file, MPI_Offset *disp, MPI_Datatype *etype,
           MPI_Datatype *filetype, char *representation));
WASQ_HOST(MPI_File_get_type_extent, (MPI_File file, MPI_Datatype type, MPI_Aint *extent));
WASQ_HOST(MPI_File_get_byte_offset, (MPI_File file, MPI_Offset offset, MPI_Offset *disp));
WASQ_HOST(MPI_File_seek, (MPI_File file, MPI_Offset offset, int whence));
WASQ_HOST(MPI_File_seek_shared, (MPI_File file, MPI_Offset offset, int whence));
WASQ_HOST(MPI_File_get_position, (MPI_File file, MPI_Offset *offset));
WASQ_HOST(MPI_File_get_position_shared, (MPI_File file, MPI_Offset *offset));

WASQ_HOST(MPI_File_read, (MPI_File file, void *buf, int count, MPI_Datatype type,
           MPI_Status *status)) WASQ_DATA(2, 4);
WASQ_HOST(MPI_File_read_all, (MPI_File file, void *buf, int count, MPI_Datatype type,
           MPI_Status *status)) WASQ_DATA(2, 4);
WASQ_HOST(MPI_File_read_shared, (MPI_File file, void *buf, int count, MPI_Datatype type,
           MPI_Status *status)) WASQ_DATA(2, 4);
WASQ_HOST(MPI_File_read_ordered, (MPI_File file, void *buf, int count, MPI_Datatype type,
           MPI_Status *status)) WASQ_DATA(2, 4);
WASQ_HOST(MPI_File_iread, (MPI_File file, void *buf, int count, MPI_Datatype type,
           MPI_Request *request));
WASQ_HOST(MPI_File_iread_all, (MPI_File file, void *buf, int count, MPI_Datatype type,
           MPI_Request *request));
WASQ_HOST(MPI_File_iread_shared, (MPI_File file, void *buf, int count, MPI_Datatype type,
           MPI_Request *request));
WASQ_HOST(MPI_File_read_at, (MPI_File file, MPI_Offset offset, void *buf, int count,
           MPI_Datatype type, MPI_Status *status)) WASQ_DATA(3, 5);
WASQ_HOST(MPI_File_read_at_all, (MPI_File file, MPI_Offset offset, void *buf, int count,
           MPI_Datatype type, MPI_Status *status)) WASQ_DATA(3, 5);
WASQ_HOST(MPI_File_iread_at, (MPI_File file, MPI_Offset offset, void *buf, int count,
           MPI_Datatype type, MPI_Request *request));
WASQ_HOST(MPI_File_iread_at_all, (MPI_File file, MPI_Offset offset, void *buf, int count,
           MPI_Datatype type, MPI_Request *request));
WASQ_HOST(MPI_File_read_all_begin, (MPI_File file, void *buf, int count, MPI_Datatype type));
WASQ_HOST(MPI_File_read_ordered_begin, (MPI_File file, void *buf, int count, MPI_Datatype type));
WASQ_HOST(MPI_File_read_at_all_begin, (MPI_File file, MPI_Offset offset, void *buf, int count,
           MPI_Datatype type));
WASQ_HOST(MPI_File_read_all_end, (MPI_File file, void *buf, MPI_Status *status));
WASQ_HOST(MPI_File_read_at_all_end, (MPI_File file, void *buf, MPI_Status *status));
WASQ_HOST(MPI_File_read_ordered_end, (MPI_File file, void *buf, MPI_Status *status));

WASQ_HOST(MPI_File_write, (MPI_File file, const void *buf, int count, MPI_Datatype type,
           MPI_Status *status)) WASQ_DATA(2, 4);
WASQ_HOST(MPI_File_write_all, (MPI_File file, const void *buf, int count, MPI_Datatype type,
           MPI_Status *status)) WASQ_DATA(2, 4);
WASQ_HOST(MPI_File_write_shared, (MPI_File file, const void *buf, int count, MPI_Datatype type,
           MPI_Status *status)) WASQ_DATA(2, 4);
WASQ_HOST(MPI_File_write_ordered, (MPI_File file, const void *buf, int count, MPI_Datatype type,
           MPI_Status *status)) WASQ_DATA(2, 4);
WASQ_HOST(MPI_File_iwrite, (MPI_File file, const void *buf, int count, MPI_Datatype type,
           MPI_Request *request));
WASQ_HOST(MPI_File_iwrite_all, (MPI_File file, const void *buf, int count, MPI_Datatype type,
           MPI_Request *request));
WASQ_HOST(MPI_File_iwrite_shared, (MPI_File file, const void *buf, int count, MPI_Datatype type,
           MPI_Request *request));
WASQ_HOST(MPI_File_write_at, (MPI_File file, MPI_Offset offset, const void *buf, int count,
           MPI_Datatype type, MPI_Status *status)) WASQ_DATA(3, 5);
WASQ_HOST(MPI_File_write_at_all, (MPI_File file, MPI_Offset offset, const void *buf, int count,
           MPI_Datatype type, MPI_Status *status)) WASQ_DATA(3, 5);
WASQ_HOST(MPI_File_iwrite_at, (MPI_File file, MPI_Offset offset, const void *buf, int count,
           MPI_Datatype type, MPI_Request *request));
WASQ_HOST(MPI_File_iwrite_at_all, (MPI_File file, MPI_Offset offset, const void *buf, int count,
           MPI_Datatype type, MPI_Request *request));
WASQ_HOST(MPI_File_write_all_begin, (MPI_File file, const void *buf, int count, MPI_Datatype type));
WASQ_HOST(MPI_File_write_ordered_begin, (MPI_File file, const void *buf, int count,
           MPI_Datatype type));
WASQ_HOST(MPI_File_write_at_all_begin, (MPI_File file, MPI_Offset offset, const void *buf,
           int count, MPI_Datatype type));
WASQ_HOST(MPI_File_write_all_end, (MPI_File file, const void *buf, MPI_Status *status));
WASQ_HOST(MPI_File_write_at_all_end, (MPI_File file, const void *buf, MPI_Status *status));
WASQ_HOST(MPI_File_write_ordered_end, (MPI_File file, const void *buf, MPI_Status *status));

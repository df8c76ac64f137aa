/* Part of mpi.h: derived datatypes and packing. */

WASQ_HOST(MPI_Type_contiguous, (int count, MPI_Datatype oldtype, MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_vector, (int count, int length, int stride, MPI_Datatype oldtype,
           MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_create_hvector, (int count, int length, MPI_Aint stride, MPI_Datatype oldtype,
           MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_hvector, (int count, int length, MPI_Aint stride, MPI_Datatype oldtype,
           MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_indexed, (int count, const int *lengths, const int *displs, MPI_Datatype oldtype,
           MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_create_hindexed, (int count, const int *lengths, const MPI_Aint *displs,
           MPI_Datatype oldtype, MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_hindexed, (int count, const int *lengths, const MPI_Aint *displs,
           MPI_Datatype oldtype, MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_create_indexed_block, (int count, int length, const int *displs,
           MPI_Datatype oldtype, MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_create_hindexed_block, (int count, int length, const MPI_Aint *displs,
           MPI_Datatype oldtype, MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_create_struct, (int count, const int *lengths, const MPI_Aint *displs,
           const MPI_Datatype *types, MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_struct, (int count, const int *lengths, const MPI_Aint *displs,
           const MPI_Datatype *types, MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_create_subarray, (int ndims, const int *sizes, const int *subsizes,
           const int *starts, int order, MPI_Datatype oldtype, MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_create_darray, (int size, int rank, int ndims, const int *sizes,
           const int *distribs, const int *dargs, const int *grid, int order, MPI_Datatype oldtype,
           MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_create_resized, (MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent,
           MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_dup, (MPI_Datatype oldtype, MPI_Datatype *newtype));
WASQ_HOST(MPI_Type_commit, (MPI_Datatype *type));
WASQ_HOST(MPI_Type_free, (MPI_Datatype *type));

WASQ_HOST(MPI_Type_size, (MPI_Datatype type, int *size));
WASQ_HOST(MPI_Type_size_x, (MPI_Datatype type, MPI_Count *size));
WASQ_HOST(MPI_Type_get_extent, (MPI_Datatype type, MPI_Aint *lb, MPI_Aint *extent));
WASQ_HOST(MPI_Type_get_true_extent, (MPI_Datatype type, MPI_Aint *lb, MPI_Aint *extent));
WASQ_HOST(MPI_Type_get_extent_x, (MPI_Datatype type, MPI_Count *lb, MPI_Count *extent));
WASQ_HOST(MPI_Type_get_true_extent_x, (MPI_Datatype type, MPI_Count *lb, MPI_Count *extent));
WASQ_HOST(MPI_Type_extent, (MPI_Datatype type, MPI_Aint *extent));
WASQ_HOST(MPI_Type_lb, (MPI_Datatype type, MPI_Aint *bound));
WASQ_HOST(MPI_Type_ub, (MPI_Datatype type, MPI_Aint *bound));
WASQ_HOST(MPI_Type_get_envelope, (MPI_Datatype type, int *nints, int *naddresses, int *ntypes,
           int *combiner));
WASQ_HOST(MPI_Type_get_contents, (MPI_Datatype type, int nints, int naddresses, int ntypes,
           int *ints, MPI_Aint *addresses, MPI_Datatype *types));
WASQ_HOST(MPI_Type_match_size, (int type_class, int size, MPI_Datatype *type));
WASQ_HOST(MPI_Type_set_name, (MPI_Datatype type, const char *name));
WASQ_HOST(MPI_Type_get_name, (MPI_Datatype type, char *name, int *length));
WASQ_HOST(MPI_Type_create_keyval, (MPI_Type_copy_attr_function *on_copy,
           MPI_Type_delete_attr_function *on_delete, int *key, void *extra));
WASQ_HOST(MPI_Type_free_keyval, (int *key));
WASQ_HOST(MPI_Type_set_attr, (MPI_Datatype type, int key, void *value));
WASQ_HOST(MPI_Type_get_attr, (MPI_Datatype type, int key, void *value, int *flag));
WASQ_HOST(MPI_Type_delete_attr, (MPI_Datatype type, int key));

WASQ_HOST(MPI_Pack, (const void *in, int count, MPI_Datatype type, void *out, int size,
           int *position, MPI_Comm comm)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Unpack, (const void *in, int size, int *position, void *out, int count,
           MPI_Datatype type, MPI_Comm comm)) WASQ_DATA(4, 6);
WASQ_HOST(MPI_Pack_size, (int count, MPI_Datatype type, MPI_Comm comm, int *size));

int MPI_Get_address(const void *location, MPI_Aint *address);
int MPI_Address(const void *location, MPI_Aint *address);
MPI_Aint MPI_Aint_add(MPI_Aint base, MPI_Aint displacement);
MPI_Aint MPI_Aint_diff(MPI_Aint address, MPI_Aint base);

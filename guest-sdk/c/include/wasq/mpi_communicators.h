/* Part of mpi.h: groups, communicators and their attributes. */

WASQ_HOST(MPI_Group_size, (MPI_Group group, int *size));
WASQ_HOST(MPI_Group_rank, (MPI_Group group, int *rank));
WASQ_HOST(MPI_Group_translate_ranks, (MPI_Group group, int count, const int *ranks, MPI_Group other,
           int *translated));
WASQ_HOST(MPI_Group_compare, (MPI_Group group, MPI_Group other, int *result));
WASQ_HOST(MPI_Group_union, (MPI_Group group, MPI_Group other, MPI_Group *newgroup));
WASQ_HOST(MPI_Group_intersection, (MPI_Group group, MPI_Group other, MPI_Group *newgroup));
WASQ_HOST(MPI_Group_difference, (MPI_Group group, MPI_Group other, MPI_Group *newgroup));
WASQ_HOST(MPI_Group_incl, (MPI_Group group, int count, const int *ranks, MPI_Group *newgroup));
WASQ_HOST(MPI_Group_excl, (MPI_Group group, int count, const int *ranks, MPI_Group *newgroup));
WASQ_HOST(MPI_Group_range_incl, (MPI_Group group, int count, int ranges[][3], MPI_Group *newgroup));
WASQ_HOST(MPI_Group_range_excl, (MPI_Group group, int count, int ranges[][3], MPI_Group *newgroup));
WASQ_HOST(MPI_Group_free, (MPI_Group *group));

WASQ_HOST(MPI_Comm_size, (MPI_Comm comm, int *size));
WASQ_HOST(MPI_Comm_remote_size, (MPI_Comm comm, int *size));
WASQ_HOST(MPI_Comm_rank, (MPI_Comm comm, int *rank));
WASQ_HOST(MPI_Comm_group, (MPI_Comm comm, MPI_Group *group));
WASQ_HOST(MPI_Comm_remote_group, (MPI_Comm comm, MPI_Group *group));
WASQ_HOST(MPI_Comm_compare, (MPI_Comm comm, MPI_Comm other, int *result));
WASQ_HOST(MPI_Comm_dup, (MPI_Comm comm, MPI_Comm *newcomm));
WASQ_HOST(MPI_Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm));
WASQ_HOST(MPI_Comm_idup, (MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request));
WASQ_HOST(MPI_Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *newcomm));
WASQ_HOST(MPI_Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm));
WASQ_HOST(MPI_Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *newcomm));
WASQ_HOST(MPI_Comm_split_type, (MPI_Comm comm, int split_type, int key, MPI_Info info,
           MPI_Comm *newcomm));
WASQ_HOST(MPI_Comm_free, (MPI_Comm *comm));
WASQ_HOST(MPI_Comm_set_name, (MPI_Comm comm, const char *name));
WASQ_HOST(MPI_Comm_get_name, (MPI_Comm comm, char *name, int *length));
WASQ_HOST(MPI_Comm_set_info, (MPI_Comm comm, MPI_Info info));
WASQ_HOST(MPI_Comm_get_info, (MPI_Comm comm, MPI_Info *info));
WASQ_HOST(MPI_Comm_test_inter, (MPI_Comm comm, int *flag));
WASQ_HOST(MPI_Comm_get_parent, (MPI_Comm *parent));
WASQ_HOST(MPI_Intercomm_create, (MPI_Comm local, int local_leader, MPI_Comm peer, int remote_leader,
           int tag, MPI_Comm *newcomm));
WASQ_HOST(MPI_Intercomm_merge, (MPI_Comm comm, int high, MPI_Comm *newcomm));

WASQ_HOST(MPI_Comm_create_keyval, (MPI_Comm_copy_attr_function *on_copy,
           MPI_Comm_delete_attr_function *on_delete, int *key, void *extra));
WASQ_HOST(MPI_Keyval_create, (MPI_Comm_copy_attr_function *on_copy,
           MPI_Comm_delete_attr_function *on_delete, int *key, void *extra));
WASQ_HOST(MPI_Comm_free_keyval, (int *key));
WASQ_HOST(MPI_Keyval_free, (int *key));
WASQ_HOST(MPI_Comm_set_attr, (MPI_Comm comm, int key, void *value));
WASQ_HOST(MPI_Attr_put, (MPI_Comm comm, int key, void *value));
WASQ_HOST(MPI_Comm_delete_attr, (MPI_Comm comm, int key));
WASQ_HOST(MPI_Attr_delete, (MPI_Comm comm, int key));
int MPI_Comm_get_attr(MPI_Comm comm, int key, void *value, int *flag);
int MPI_Attr_get(MPI_Comm comm, int key, void *value, int *flag);

/* Not provided: a job has the ranks that it started with. */
int MPI_Comm_spawn(const char *command, char **argv, int count, MPI_Info info, int root,
                   MPI_Comm comm, MPI_Comm *newcomm, int *codes);
int MPI_Comm_spawn_multiple(int count, char **commands, char ***argvs, const int *counts,
                            const MPI_Info *infos, int root, MPI_Comm comm, MPI_Comm *newcomm,
                            int *codes);
int MPI_Comm_accept(const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *newcomm);
int MPI_Comm_connect(const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *newcomm);
int MPI_Comm_disconnect(MPI_Comm *comm);
int MPI_Open_port(MPI_Info info, char *port);
int MPI_Close_port(const char *port);

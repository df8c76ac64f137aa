/* Groups, communicators, attributes, names, info objects, error handlers and the environment. */
#include "record.h"

static const char *likeness(int result) {
    return result == MPI_IDENT       ? "identical"
           : result == MPI_CONGRUENT ? "congruent"
           : result == MPI_SIMILAR   ? "similar"
                                     : "unequal";
}

/* Records the members of a group, and frees it. */
static void show_group(const char *label, MPI_Group group) {
    int own, count, likes, ranks[MAX_RANKS], members[MAX_RANKS];
    MPI_Group world;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_size(group, &count);
    MPI_Group_rank(group, &own);
    for (int i = 0; i < MAX_RANKS; i++) {
        ranks[i] = i;
    }
    MPI_Group_translate_ranks(group, count, ranks, world, members);
    MPI_Group_compare(group, world, &likes);
    say("%s: rank %d, %s to the world", label, plain(own), likeness(likes));
    say_ints(label, members, count);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
}

/* Records who answers on a communicator, and frees it. */
static void show_comm(const char *label, MPI_Comm comm) {
    int own, count, likes, members[MAX_RANKS];
    if (comm == MPI_COMM_NULL) {
        say("%s: left out", label);
        return;
    }
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &count);
    MPI_Comm_compare(comm, WORLD, &likes);
    MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, comm);
    MPI_Comm_free(&comm);
    say("%s: rank %d, %s to the world, freed %d", label, own, likeness(likes),
        comm == MPI_COMM_NULL);
    say_ints(label, members, count);
}

static void groups(void) {
    int last = size - 1, even[1][3] = {{0, last, 2}}, backwards[1][3] = {{last, 0, -1}};
    MPI_Group world, evens, final, made;
    MPI_Comm comm;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_range_incl(world, 1, even, &evens);
    MPI_Group_incl(world, 1, &last, &final);
    MPI_Group_range_incl(world, 1, backwards, &made);
    show_group("backwards", made);
    MPI_Group_range_excl(world, 1, even, &made);
    show_group("odd", made);
    MPI_Group_excl(world, 1, &last, &made);
    show_group("all but the last", made);
    MPI_Group_union(final, evens, &made);
    show_group("union", made);
    MPI_Group_intersection(evens, final, &made);
    show_group("intersection", made);
    MPI_Group_difference(evens, final, &made);
    show_group("difference", made);
    MPI_Comm_create(WORLD, evens, &comm);
    show_comm("create", comm);
    if (rank % 2 == 0) {
        MPI_Comm_create_group(WORLD, evens, 5, &comm);
        show_comm("create_group", comm);
    }
    show_group("evens", evens);
    show_group("final", final);
    show_group("world", world);
}

static void communicators(void) {
    MPI_Comm comm, inner;
    MPI_Request requests[2];
    int first, second;
    MPI_Comm_split(WORLD, rank % 3 == 2 ? MPI_UNDEFINED : rank % 3, -rank, &comm);
    show_comm("split", comm);
    MPI_Comm_split(WORLD, 7, -rank, &comm);
    MPI_Comm_split(comm, rank / 2, 0, &inner);
    show_comm("reversed", comm);
    show_comm("split twice", inner);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    show_comm("node", comm);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    show_comm("self", comm);
    MPI_Comm_idup(WORLD, &comm, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Isend(&rank, 1, MPI_INT, next, 0, comm, &requests[0]);
    MPI_Isend(&size, 1, MPI_INT, next, 0, WORLD, &requests[1]);
    MPI_Recv(&first, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(&second, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    say("kept apart %d %d", first, second);
    show_comm("duplicate", comm);
    MPI_Comm_get_parent(&comm);
    show_comm("parent", comm);
}

static void two_groups(void) {
    MPI_Comm half, bridge, merged;
    MPI_Group remote;
    int is_inter, remote_size, own, odd = rank % 2, other = -1, sum, word = rank;
    if (size < 2) {
        return;
    }
    MPI_Comm_split(WORLD, odd, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, !odd, 9, &bridge);
    MPI_Comm_test_inter(bridge, &is_inter);
    MPI_Comm_remote_size(bridge, &remote_size);
    MPI_Comm_remote_group(bridge, &remote);
    MPI_Comm_rank(bridge, &own);
    if (own < remote_size) {
        MPI_Sendrecv(&rank, 1, MPI_INT, own, 0, &other, 1, MPI_INT, own, 0, bridge,
                     MPI_STATUS_IGNORE);
    }
    MPI_Barrier(bridge);
    MPI_Bcast(&word, 1, MPI_INT, !odd ? 0 : own == 0 ? MPI_ROOT : MPI_PROC_NULL, bridge);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, bridge);
    say("bridge %d to %d: %d %d %d", is_inter, remote_size, other, word, sum);
    show_group("remote", remote);
    MPI_Intercomm_merge(bridge, !odd, &merged);
    show_comm("merged", merged);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&half);
}

static int copy_next(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *copied) {
    (void)comm, (void)key, (void)extra;
    *(int **)copy = (int *)value + 1;
    *copied = 1;
    return MPI_SUCCESS;
}

static int say_deleted(MPI_Comm comm, int key, void *value, void *extra) {
    (void)comm, (void)key;
    say("%s deletes %d", (const char *)extra, *(int *)value);
    return MPI_SUCCESS;
}

static void attributes(void) {
    static int values[] = {10, 11, 12, 13};
    int keys[3], found, *value;
    MPI_Comm first, second;
    MPI_Comm_create_keyval(copy_next, say_deleted, &keys[0], "the key");
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[1], NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keys[2], NULL);
    MPI_Comm_dup(WORLD, &first);
    for (int i = 0; i < 3; i++) {
        MPI_Comm_set_attr(first, keys[i], &values[i]);
    }
    MPI_Comm_dup(first, &second);
    for (int i = 0; i < 3; i++) {
        MPI_Comm_get_attr(second, keys[i], &value, &found);
        say("copy of attribute %d: %d", i, found ? *value : -1);
    }
    MPI_Comm_set_attr(first, keys[0], &values[3]);
    MPI_Comm_delete_attr(first, keys[0]);
    for (int i = 0; i < 3; i++) {
        MPI_Comm_free_keyval(&keys[i]);
    }
    MPI_Comm_free(&first);
    MPI_Comm_free(&second);
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &value, &found);
    say("key freed %d, enough tags %d", keys[0] == MPI_KEYVAL_INVALID, found && *value >= 32767);
}

static void names_and_info(void) {
    char text[MPI_MAX_OBJECT_NAME + MPI_MAX_INFO_KEY];
    int length, found, keys;
    MPI_Info info, copy;
    MPI_Comm comm;
    MPI_Comm_get_name(WORLD, text, &length);
    say("name %s %d", text, length);
    MPI_Info_create(&info);
    MPI_Info_set(info, "colour", "red");
    MPI_Info_set(info, "shape", "round");
    MPI_Info_set(info, "shape", "square");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(copy, "colour");
    MPI_Info_get_nkeys(copy, &keys);
    MPI_Info_get_nthkey(copy, 0, text);
    MPI_Info_get_valuelen(copy, text, &length, &found);
    say("info %d %s %d %d", keys, text, length, found);
    MPI_Info_get(info, "colour", 20, text, &found);
    say("info %s %d", text, found);
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Comm_set_name(comm, "rows");
    MPI_Comm_get_name(comm, text, &length);
    say("name %s %d", text, length);
    MPI_Comm_free(&comm);
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
}

static int class_of(int code) {
    int class;
    MPI_Error_class(code, &class);
    return class;
}

static void say_error(MPI_Comm *comm, int *code, ...) {
    say("handler %d %d", *comm != WORLD, class_of(*code) == MPI_ERR_RANK);
}

static void errors(void) {
    char text[MPI_MAX_ERROR_STRING];
    int two[2] = {0}, length, code;
    MPI_Errhandler handler;
    MPI_Request send;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_get_errhandler(comm, &handler);
    say("returns %d", handler == MPI_ERRORS_RETURN);
    MPI_Errhandler_free(&handler);
    say("rank %d", class_of(MPI_Send(two, 1, MPI_INT, size, 0, comm)) == MPI_ERR_RANK);
    say("tag %d", class_of(MPI_Send(two, 1, MPI_INT, 0, -5, comm)) == MPI_ERR_TAG);
    say("count %d", class_of(MPI_Send(two, -1, MPI_INT, 0, 0, comm)) == MPI_ERR_COUNT);
    say("type %d", class_of(MPI_Send(two, 1, MPI_DATATYPE_NULL, 0, 0, comm)) == MPI_ERR_TYPE);
    say("root %d", class_of(MPI_Bcast(two, 1, MPI_INT, size, comm)) == MPI_ERR_ROOT);
    if (size > 1) {
        MPI_Isend(two, 2, MPI_INT, next, 0, comm, &send);
        code = MPI_Recv(&length, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        say("truncated %d", class_of(code) == MPI_ERR_TRUNCATE);
    }
    MPI_Error_string(MPI_ERR_TRUNCATE, text, &length);
    say("described %d", length > 0 && length == (int)strlen(text));
    MPI_Comm_create_errhandler(say_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    MPI_Send(two, 1, MPI_INT, size, 0, comm);
    MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
    MPI_Comm_free(&comm);
}

static void environment(void) {
    char name[MPI_MAX_PROCESSOR_NAME + MPI_MAX_LIBRARY_VERSION_STRING];
    int started, ended, level, is_main, version, subversion, length, *memory;
    double before = MPI_Wtime();
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    MPI_Get_version(&version, &subversion);
    say("state %d %d %d %d", started, ended, level >= MPI_THREAD_FUNNELED, is_main);
    say("version %d", version == MPI_VERSION && subversion == MPI_SUBVERSION);
    MPI_Get_processor_name(name, &length);
    say("processor %d", length > 0 && length == (int)strlen(name));
    MPI_Get_library_version(name, &length);
    say("library %d", length > 0);
    MPI_Alloc_mem(sizeof(int), MPI_INFO_NULL, &memory);
    MPI_Allreduce(&rank, memory, 1, MPI_INT, MPI_SUM, WORLD);
    say("allocated %d", *memory);
    MPI_Free_mem(memory);
    MPI_Pcontrol(1);
    say("clock %d %d", MPI_Wtime() >= before, MPI_Wtick() > 0 && MPI_Wtick() < 0.01);
}

MAIN(groups, communicators, two_groups, attributes, names_and_info, errors, environment)

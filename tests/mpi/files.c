/* MPI-IO: explicit offsets, individual and shared pointers, views, and the collective forms. */
#include "record.h"

#define NAME "data.bin"

enum { INT = sizeof(int) };

static MPI_File create(void) {
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    if (MPI_File_open(WORLD, NAME, mode, MPI_INFO_NULL, &file) != MPI_SUCCESS) {
        MPI_Abort(WORLD, 4);
    }
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static void settle(MPI_File file) {
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
}

/* Records what the C library finds in the file, and closes it. */
static void finish(const char *label, MPI_File file) {
    MPI_Offset bytes;
    settle(file);
    MPI_File_get_size(file, &bytes);
    int *contents = blanks((int)bytes / INT);
    FILE *stream = fopen(NAME, "rb");
    if (!stream) abort();
    say_ints(label, contents, (int)fread(contents, INT, bytes / INT + 1, stream));
    fclose(stream);
    free(contents);
    MPI_Barrier(WORLD);
    MPI_File_close(&file);
}

static int count_of(const MPI_Status *status) {
    int count;
    MPI_Get_count(status, MPI_INT, &count);
    return count;
}

static void explicit_offsets(void) {
    int *out = numbers(LARGE), *in = blanks(LARGE);
    MPI_Offset mine = (MPI_Offset)rank * LARGE * INT, theirs = (MPI_Offset)next * LARGE * INT;
    MPI_File file = create();
    MPI_Request requests[2];
    MPI_Status status;
    MPI_File_write_at(file, mine, out, LARGE, MPI_INT, &status);
    say("wrote %d", count_of(&status));
    MPI_File_write_at_all(file, mine, out + 9, rank % 2, MPI_INT, &status);
    MPI_File_iwrite_at(file, mine + 8, out, 1, MPI_INT, &requests[0]);
    MPI_File_iwrite_at_all(file, mine + 12, out, 1, MPI_INT, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    settle(file);
    MPI_File_read_at_all(file, theirs, in, LARGE, MPI_INT, &status);
    say_ints("read_at_all", in, count_of(&status));
    MPI_File_read_at(file, ((MPI_Offset)size * LARGE - 2) * INT, in, 5, MPI_INT, &status);
    say_ints("at the end", in, count_of(&status));
    MPI_File_iread_at(file, theirs, in, 3, MPI_INT, &requests[0]);
    MPI_File_iread_at_all(file, mine, in + 3, 3, MPI_INT, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    say_ints("iread_at", in, 6);
    finish("offsets", file);
    free(out);
    free(in);
}

/* The ranks take turns in the file, two numbers each. */
static void views(void) {
    int *out = numbers(20), *in = blanks(20);
    char representation[MPI_MAX_DATAREP_STRING];
    MPI_Datatype pair, turn, every_other, unit, tile;
    MPI_Offset position, bytes, start;
    MPI_File file = create();
    MPI_Request request;
    MPI_Status status;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_create_resized(pair, 0, (MPI_Aint)size * 2 * INT, &turn);
    MPI_Type_vector(3, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&turn);
    MPI_Type_commit(&every_other);
    MPI_File_set_view(file, (MPI_Offset)rank * 2 * INT, MPI_INT, turn, "native", MPI_INFO_NULL);
    MPI_File_write(file, out, 3, MPI_INT, &status);
    MPI_File_write_all(file, out + 10, 1, every_other, &status);
    MPI_File_iwrite(file, out + 5, 1, MPI_INT, &request);
    MPI_Wait(&request, &status);
    MPI_File_iwrite_all(file, out + 7, 1, MPI_INT, &request);
    MPI_Wait(&request, &status);
    MPI_File_write_all_begin(file, out + 18, 2, MPI_INT);
    MPI_File_write_all_end(file, out + 18, &status);
    MPI_File_get_position(file, &position);
    MPI_File_get_byte_offset(file, 5, &bytes);
    MPI_File_get_view(file, &start, &unit, &tile, representation);
    say("at %d, byte %d, view %d %d %s", (int)position, (int)bytes, (int)start, unit == MPI_INT,
        representation);
    settle(file);
    MPI_File_seek(file, 1, MPI_SEEK_SET);
    MPI_File_read(file, in, 1, every_other, &status);
    MPI_File_seek(file, -2, MPI_SEEK_CUR);
    MPI_File_read_all(file, in + 6, 3, MPI_INT, &status);
    MPI_File_iread(file, in + 9, 1, MPI_INT, &request);
    MPI_Wait(&request, &status);
    MPI_File_iread_all(file, in + 10, 1, MPI_INT, &request);
    MPI_Wait(&request, &status);
    MPI_File_read_all_begin(file, in + 11, 2, MPI_INT);
    MPI_File_read_all_end(file, in + 11, &status);
    say_ints("through the view", in, 14);
    finish("turns", file);
    MPI_Type_free(&pair);
    MPI_Type_free(&turn);
    MPI_Type_free(&tile);
    MPI_Type_free(&every_other);
    free(out);
    free(in);
}

static void matrix_blocks(void) {
    int sizes[] = {4, 3 * size}, parts[] = {4, 3}, starts[] = {0, 3 * rank};
    int *out = numbers(12), in[5];
    MPI_File file = create();
    MPI_Datatype block;
    MPI_Type_create_subarray(2, sizes, parts, starts, MPI_ORDER_C, MPI_INT, &block);
    MPI_Type_commit(&block);
    MPI_File_set_view(file, 0, MPI_INT, block, "native", MPI_INFO_NULL);
    MPI_Type_free(&block);
    MPI_File_write_at_all_begin(file, 0, out, 12, MPI_INT);
    MPI_File_write_at_all_end(file, out, MPI_STATUS_IGNORE);
    settle(file);
    MPI_File_read_at_all_begin(file, 4, in, 5, MPI_INT);
    MPI_File_read_at_all_end(file, in, MPI_STATUS_IGNORE);
    say_ints("own block", in, 5);
    finish("matrix", file);
    free(out);
}

static void shared_pointer(void) {
    int *out = numbers(MAX_RANKS), in[MAX_RANKS], seven = 7;
    MPI_File file = create();
    MPI_Offset position;
    MPI_Request request;
    MPI_Status status;
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_ordered(file, out, rank + 1, MPI_INT, &status);
    MPI_Barrier(WORLD);
    MPI_File_write_shared(file, &seven, 1, MPI_INT, &status);
    MPI_File_iwrite_shared(file, &seven, 1, MPI_INT, &request);
    MPI_Wait(&request, &status);
    settle(file);
    MPI_File_get_position_shared(file, &position);
    MPI_Barrier(WORLD);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    MPI_File_read_ordered(file, in, size - rank, MPI_INT, &status);
    say_ints("in order", in, count_of(&status));
    MPI_Barrier(WORLD);
    MPI_File_read_shared(file, in, 1, MPI_INT, &status);
    MPI_File_iread_shared(file, in + 1, 1, MPI_INT, &request);
    MPI_Wait(&request, &status);
    say("shared at %d: %d %d", (int)position, in[0], in[1]);
    finish("shared", file);
    free(out);
}

static void managing(void) {
    int class, mode, members, atomic;
    MPI_Offset bytes, position;
    MPI_Group group;
    MPI_File file;
    MPI_Error_class(MPI_File_open(WORLD, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), &class);
    say("missing %d", class == MPI_ERR_NO_SUCH_FILE);
    MPI_File_open(WORLD, "kept", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY, MPI_INFO_NULL,
                  &file);
    MPI_File_set_size(file, 100);
    MPI_File_set_atomicity(file, 1);
    MPI_File_get_atomicity(file, &atomic);
    MPI_File_close(&file);
    say("closed %d, was atomic %d", file == MPI_FILE_NULL, atomic);
    MPI_File_open(WORLD, "kept", MPI_MODE_RDWR | MPI_MODE_APPEND, MPI_INFO_NULL, &file);
    MPI_File_get_position(file, &position);
    MPI_File_get_amode(file, &mode);
    MPI_File_get_group(file, &group);
    MPI_Group_size(group, &members);
    MPI_Group_free(&group);
    say("appends at %d, %d %d", (int)position, mode == (MPI_MODE_RDWR | MPI_MODE_APPEND), members);
    MPI_File_seek(file, -5, MPI_SEEK_END);
    MPI_File_get_position(file, &position);
    say("near the end at %d", (int)position);
    MPI_File_close(&file);
    if (rank == 0) {
        /* Alone, because on several ranks Open MPI 4 gives wrong sizes or hangs. */
        MPI_File_open(MPI_COMM_SELF, "kept", MPI_MODE_RDWR, MPI_INFO_NULL, &file);
        MPI_File_preallocate(file, 120);
        MPI_File_get_size(file, &bytes);
        MPI_File_close(&file);
        say("grown to %d", (int)bytes);
        say("deleted %d", MPI_File_delete("kept", MPI_INFO_NULL) == MPI_SUCCESS);
        say("again %d", MPI_File_delete("kept", MPI_INFO_NULL) == MPI_SUCCESS);
    }
}

MAIN(explicit_offsets, views, matrix_blocks, shared_pointer, managing)

/* Random trees of constructors, against a flat list of their elements. */
#include "check.h"

enum { MOST = 4096, SPACE = 1 << 18, ORIGIN = SPACE / 2 };

typedef struct {
    MPI_Datatype type;
    int count, lower, upper, alignment, fixed;
    int offsets[MOST], sizes[MOST];
} Model;

static unsigned char memory[SPACE], packed[SPACE], copy[SPACE], wanted[SPACE];

static MPI_Datatype element(int bytes) {
    return bytes == 1 ? MPI_CHAR : bytes == 2 ? MPI_SHORT : bytes == 4 ? MPI_INT : MPI_DOUBLE;
}

static int extent(const Model *model) {
    return model->upper - model->lower;
}

static void add(Model *to, const Model *item, int offset, int length) {
    for (int i = 0; i < length; i++, offset += extent(item)) {
        int takes_over = to->count == 0 || item->fixed > to->fixed;
        if (takes_over || (item->fixed == to->fixed && offset + item->lower < to->lower)) {
            to->lower = offset + item->lower;
        }
        if (takes_over || (item->fixed == to->fixed && offset + item->upper > to->upper)) {
            to->upper = offset + item->upper;
        }
        to->fixed |= item->fixed;
        to->alignment = item->alignment > to->alignment ? item->alignment : to->alignment;
        for (int e = 0; e < item->count; e++) {
            CHECK(to->count < MOST);
            to->offsets[to->count] = offset + item->offsets[e];
            to->sizes[to->count++] = item->sizes[e];
        }
    }
}

static void release(Model *model) {
    if (model->type != element(model->sizes[0])) {
        MPI_Type_free(&model->type);
    }
    free(model);
}

static Model *random_type(int depth);

static void make_struct(Model *model, const Model *item, int depth) {
    Model *other = random_type(depth - 1);
    int lengths[] = {1 + below(2), 1 + below(2)};
    MPI_Aint offsets[] = {below(20) - 4, below(60)};
    MPI_Type_create_struct(2, lengths, offsets, (MPI_Datatype[]){item->type, other->type},
                           &model->type);
    add(model, item, (int)offsets[0], lengths[0]);
    add(model, other, (int)offsets[1], lengths[1]);
    while (!model->fixed && extent(model) % model->alignment != 0) {
        model->upper++;
    }
    release(other);
}

static void make_subarray(Model *model, const Model *item) {
    int sizes[] = {3, 4}, parts[] = {1 + below(2), 1 + below(3)}, starts[] = {below(2), below(2)};
    MPI_Type_create_subarray(2, sizes, parts, starts, MPI_ORDER_C, item->type, &model->type);
    for (int row = starts[0]; row < starts[0] + parts[0]; row++) {
        add(model, item, (row * sizes[1] + starts[1]) * extent(item), parts[1]);
    }
    model->lower = 0, model->upper = 12 * extent(item), model->fixed = 1;
}

static void make_cyclic(Model *model, const Model *item) {
    int length = 4 + below(7), block = 1 + below(3), ranks = 2, me = below(2);
    MPI_Type_create_darray(ranks, me, 1, &length, (int[]){MPI_DISTRIBUTE_CYCLIC}, &block, &ranks,
                           MPI_ORDER_C, item->type, &model->type);
    for (int i = 0; i < length; i++) {
        add(model, item, i * extent(item), i / block % ranks == me);
    }
    model->lower = 0, model->upper = length * extent(item), model->fixed = 1;
}

static Model *random_type(int depth) {
    Model *model = calloc(1, sizeof *model);
    if (depth == 0) {
        model->count = 1;
        model->sizes[0] = model->upper = model->alignment = 1 << below(4);
        model->type = element(model->upper);
        return model;
    }
    Model *item = random_type(below(depth));
    int blocks = 1 + below(3), length = 1 + below(2), stride = below(9) - 3;
    int lengths[] = {1 + below(2), below(3), below(2)}, places[] = {below(7), -below(3), below(9)};
    switch (below(8)) {
    case 0:
        MPI_Type_contiguous(blocks, item->type, &model->type);
        add(model, item, 0, blocks);
        break;
    case 1:
        MPI_Type_vector(blocks, length, stride, item->type, &model->type);
        for (int i = 0; i < blocks; i++) {
            add(model, item, i * stride * extent(item), length);
        }
        break;
    case 2:
        MPI_Type_create_hvector(blocks, length, stride * 8, item->type, &model->type);
        for (int i = 0; i < blocks; i++) {
            add(model, item, i * stride * 8, length);
        }
        break;
    case 3:
        MPI_Type_indexed(3, lengths, places, item->type, &model->type);
        for (int i = 0; i < 3; i++) {
            add(model, item, places[i] * extent(item), lengths[i]);
        }
        break;
    case 4:
        add(model, item, 0, 1);
        model->lower = stride, model->upper = stride + 1 + below(40), model->fixed = 1;
        MPI_Type_create_resized(item->type, stride, extent(model), &model->type);
        break;
    case 5:
        make_subarray(model, item);
        break;
    case 6:
        make_cyclic(model, item);
        break;
    default:
        make_struct(model, item, depth);
    }
    release(item);
    return model;
}

/* A type of the same elements with no gaps, which must match the original. */
static MPI_Datatype dense_twin(const Model *model, int elements) {
    static int lengths[MOST];
    static MPI_Aint offsets[MOST];
    static MPI_Datatype types[MOST];
    MPI_Datatype twin;
    for (int e = 0, at = 0; e < elements; at += model->sizes[e++]) {
        lengths[e] = 1, offsets[e] = at, types[e] = element(model->sizes[e]);
    }
    MPI_Type_create_struct(elements, lengths, offsets, types, &twin);
    MPI_Type_commit(&twin);
    return twin;
}

static void one_round(void) {
    Model *item = random_type(1 + below(3)), *all = calloc(1, sizeof *all);
    int count = 1 + below(3), bytes = 0, position = 0, found;
    MPI_Aint lower, span;
    MPI_Status status;
    MPI_Type_commit(&item->type);
    MPI_Type_get_extent(item->type, &lower, &span);
    CHECK(lower == item->lower && span == extent(item));

    add(all, item, ORIGIN, count);
    for (int e = 0; e < all->count; bytes += all->sizes[e++]) {
        for (int i = 0; i < all->sizes[e]; i++) {
            memory[all->offsets[e] + i] = (unsigned char)(1 + below(255));
        }
    }
    for (int e = 0, at = 0; e < all->count; at += all->sizes[e++]) {
        memcpy(wanted + at, memory + all->offsets[e], (size_t)all->sizes[e]);
    }
    MPI_Pack(memory + ORIGIN, count, item->type, packed, SPACE, &position, MPI_COMM_SELF);
    CHECK(position == bytes && memcmp(packed, wanted, (size_t)bytes) == 0);

    /* Any prefix of the elements is a valid message, and touches only their places. */
    int elements = 1 + below(all->count);
    MPI_Datatype twin = dense_twin(all, elements);
    memset(copy, 0, SPACE), memset(wanted, 0, SPACE);
    for (int e = 0; e < elements; e++) {
        memcpy(wanted + all->offsets[e], memory + all->offsets[e], (size_t)all->sizes[e]);
    }
    MPI_Sendrecv(packed, 1, twin, (rank + 1) % size, 0, copy + ORIGIN, count, item->type,
                 MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    CHECK(memcmp(copy, wanted, SPACE) == 0);
    MPI_Get_elements(&status, item->type, &found);
    CHECK(found == elements);
    MPI_Get_count(&status, item->type, &found);
    CHECK(found == (elements % item->count == 0 ? elements / item->count : MPI_UNDEFINED));
    MPI_Type_free(&twin);

    /* One element of another kind is a mismatch. */
    int changed = below(elements);
    all->sizes[changed] = all->sizes[changed] == 1 ? 2 : 1;
    twin = dense_twin(all, elements);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(MPI_Sendrecv(packed, 1, twin, 0, 0, copy + ORIGIN, count, item->type, 0, 0, MPI_COMM_SELF,
                       &status) == MPI_ERR_TYPE);
    MPI_Type_free(&twin);
    release(item), free(all);
}

int main(int argc, char **argv) {
    return run_rounds(argc, argv, one_round);
}

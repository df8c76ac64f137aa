/* Cartesian, graph and distributed-graph topologies, and the collectives between neighbours. */
#include "record.h"

/* Runs every neighbour collective, for a rank with that many sources and destinations. */
static void neighbours(const char *label, MPI_Comm comm, int sources, int destinations) {
    static const int sizes[] = {0, 2, 9001};
    int counts[MAX_RANKS], offsets[MAX_RANKS];
    int slots = sources > destinations ? sources : destinations;
    MPI_Aint bytes[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
    for (int each = 0; each < 10 * LENGTH(sizes); each++) {
        int count = sizes[each / 10], total = slots * (count + 1);
        int *out = numbers(total + count), *in = blanks(total);
        MPI_Request request = MPI_REQUEST_NULL;
        for (int i = 0; i < slots; i++) {
            counts[i] = count;
            offsets[i] = (slots - 1 - i) * (count + 1);
            bytes[i] = offsets[i] * (MPI_Aint)sizeof(int);
            types[i] = MPI_INT;
        }
#define EITHER(blocking, nonblocking, ...)                                                         \
    (each % 2 ? nonblocking(__VA_ARGS__, comm, &request) : blocking(__VA_ARGS__, comm))
        switch (each / 2 % 5) {
        case 0:
            EITHER(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, count, MPI_INT, in, count,
                   MPI_INT);
            break;
        case 1:
            EITHER(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, out, count, MPI_INT, in,
                   counts, offsets, MPI_INT);
            break;
        case 2:
            EITHER(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, count, MPI_INT, in, count,
                   MPI_INT);
            break;
        case 3:
            EITHER(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, out, counts, offsets, MPI_INT,
                   in, counts, offsets, MPI_INT);
            break;
        default:
            EITHER(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, out, counts, bytes, types, in,
                   counts, bytes, types);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        say_ints(label, in, total);
        free(out);
        free(in);
    }
}

static void say_kind(MPI_Comm comm) {
    int kind;
    MPI_Topo_test(comm, &kind);
    say("kind %d %d %d %d", kind == MPI_CART, kind == MPI_GRAPH, kind == MPI_DIST_GRAPH,
        kind == MPI_UNDEFINED);
}

static void dimensions(void) {
    static const int totals[] = {1, 6, 7, 12, 16, 30, 64, 1000};
    for (int i = 0; rank == 0 && i < LENGTH(totals); i++) {
        int two[2] = {0}, three[3] = {0}, fixed[3] = {0, 3, 0};
        MPI_Dims_create(totals[i], 2, two);
        MPI_Dims_create(totals[i], 3, three);
        MPI_Dims_create(3 * totals[i], 3, fixed);
        say_ints("in two", two, 2);
        say_ints("in three", three, 3);
        say_ints("around a fixed one", fixed, 3);
    }
    say_kind(WORLD);
}

static void grids(void) {
    int dims[3] = {0}, periods[3] = {1, 0, 1}, coords[3], found, from, to;
    MPI_Comm grid, copy, part;
    MPI_Dims_create(size, 3, dims);
    MPI_Cart_create(WORLD, 3, dims, periods, 0, &grid);
    MPI_Comm_dup(grid, &copy);
    MPI_Comm_free(&grid);
    say_kind(copy);
    MPI_Cartdim_get(copy, &found);
    MPI_Cart_get(copy, 3, dims, periods, coords);
    say_ints("dims", dims, found);
    say_ints("periods", periods, found);
    say_ints("coords", coords, found);
    MPI_Cart_coords(copy, next, 3, coords);
    coords[0] -= 2 * dims[0] + 1;
    MPI_Cart_rank(copy, coords, &found);
    say("wrapped %d", found);
    for (int each = 0; each < 15; each++) {
        MPI_Cart_shift(copy, each / 5, each % 5 - 2, &from, &to);
        say("shift %d: %d to %d", each, plain(from), plain(to));
    }
    for (int mask = 1; mask < 8; mask++) {
        int kept[3] = {mask & 1, mask >> 1 & 1, mask >> 2}, members[MAX_RANKS], count;
        MPI_Cart_sub(copy, kept, &part);
        MPI_Comm_size(part, &count);
        MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, part);
        MPI_Cartdim_get(part, &found);
        MPI_Cart_get(part, 3, dims, periods, coords);
        say_ints("part", members, count);
        say_ints("part periods", periods, found);
        say_ints("part coords", coords, found);
        MPI_Comm_free(&part);
    }
    MPI_Comm_free(&copy);
}

/* Open MPI 4 disagrees with the standard where both neighbours in a direction are one rank. */
static void smaller_grid(void) {
    int dims[2] = {size > 4 ? 3 : size, size > 4 ? 2 : 1}, periods[2] = {size > 2, 0}, mapped;
    MPI_Comm grid;
    MPI_Cart_map(WORLD, 2, dims, periods, &mapped);
    MPI_Cart_create(WORLD, 2, dims, periods, 0, &grid);
    say("left out %d", grid == MPI_COMM_NULL);
    if (grid != MPI_COMM_NULL) {
        say("mapped to %d", mapped);
        neighbours("grid", grid, 4, 4);
        MPI_Comm_free(&grid);
    }
}

static void star(void) {
    int index[MAX_RANKS], edges[2 * MAX_RANKS] = {0}, nodes, links, count, mapped;
    MPI_Comm graph;
    for (int i = 0; i < size; i++) {
        index[i] = size - 1 + i;
        edges[i] = i < size - 1 ? size - 1 - i : 0;
    }
    MPI_Graph_map(WORLD, size, index, edges, &mapped);
    MPI_Graph_create(WORLD, size, index, edges, 0, &graph);
    say_kind(graph);
    MPI_Graphdims_get(graph, &nodes, &links);
    MPI_Graph_get(graph, MAX_RANKS, 2 * MAX_RANKS, index, edges);
    say_ints("index", index, nodes);
    say_ints("edges", edges, links);
    MPI_Graph_neighbors_count(graph, mapped, &count);
    MPI_Graph_neighbors(graph, mapped, count, edges);
    say_ints("neighbours", edges, count);
    neighbours("star", graph, count, count);
    MPI_Comm_free(&graph);
}

static void distributed(void) {
    int below[MAX_RANKS], above[MAX_RANKS], in[MAX_RANKS], out[MAX_RANKS];
    int in_weights[MAX_RANKS], out_weights[MAX_RANKS], sources, destinations, weighted;
    MPI_Comm graph;
    for (int i = 0; i < MAX_RANKS; i++) {
        below[i] = rank - 1 - i;
        above[i] = rank + 1 + i;
    }
    MPI_Dist_graph_create_adjacent(WORLD, rank, below, MPI_UNWEIGHTED, size - 1 - rank, above,
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
    say_kind(graph);
    MPI_Dist_graph_neighbors_count(graph, &sources, &destinations, &weighted);
    MPI_Dist_graph_neighbors(graph, sources, in, MPI_UNWEIGHTED, destinations, out, MPI_UNWEIGHTED);
    say("weighted %d", weighted);
    say_ints("sources", in, sources);
    say_ints("destinations", out, destinations);
    neighbours("upwards", graph, sources, destinations);
    MPI_Comm_free(&graph);

    /* Each rank gives one edge of a ring, which need not touch it. */
    MPI_Dist_graph_create(WORLD, 1, &next, (int[]){1}, (int[]){(next + 1) % size},
                          (int[]){10 + rank}, MPI_INFO_NULL, 0, &graph);
    MPI_Dist_graph_neighbors_count(graph, &sources, &destinations, &weighted);
    MPI_Dist_graph_neighbors(graph, 1, in, in_weights, 1, out, out_weights);
    say("ring %d %d %d: %d (%d) to %d (%d)", sources, destinations, weighted, in[0], in_weights[0],
        out[0], out_weights[0]);
    neighbours("ring", graph, 1, 1);
    MPI_Comm_free(&graph);
}

MAIN(dimensions, grids, smaller_grid, star, distributed)

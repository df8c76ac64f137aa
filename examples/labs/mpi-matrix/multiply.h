#ifndef MULTIPLY_H
#define MULTIPLY_H

/* Sets c to the product of a and b, sharing the work among the ranks of MPI_COMM_WORLD.
 *
 * Every rank calls it with the same n, and with room for three n by n matrices, stored row after
 * row. Only rank 0 has a and b at the start, and only rank 0 needs c at the end. */
void multiply(int n, double *a, double *b, double *c);

#endif

/* A distributed sparse matrix times a vector, and its transpose times a vector.
 *
 * Each rank holds a run of rows and the same run of every vector. The other ranks' columns that it
 * needs are its ghosts: leaves that hang from the vector's entries. A broadcast fetches them for
 * the product, and a reduction sends them home for the transposed product. Both travel while the
 * rank multiplies by its own columns. */
#include "example.h"

enum { ROWS = 10000, PER_ROW = 7 };

/* The matrix is a band plus two scattered entries a row. All values are small integers, so sums
 * are exact in any order. */
static int64_t column_of(int64_t row, int k) {
  return (k < 5 ? row + ROWS + k - 2 : row * 7919 * k + 13) % ROWS;
}
static double value_of(int64_t row, int k) { return (double)((row + k) % 9 + 1); }
static double x_of(int64_t i) { return (double)(i % 101 - 50); }

typedef struct { /* compressed sparse rows */
  int64_t *starts, *columns;
  double *values;
} block;

typedef struct {
  int64_t first, nrows, nghosts;
  block own, other; /* columns as positions in this rank's run, and among its ghosts */
  double *ghosts;
  seam_sf *sf;
} matrix;

static int compare(const void *a, const void *b) {
  const int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
  return (x > y) - (x < y);
}

/* Lists the distinct columns in ascending order, and replaces each by its place in that list. */
static int64_t compress(int64_t n, int64_t *columns, int64_t *distinct) {
  int64_t count = 0;
  for (int64_t i = 0; i < n; i++) distinct[i] = columns[i];
  qsort(distinct, (size_t)n, sizeof *distinct, compare);
  for (int64_t i = 0; i < n; i++)
    if (count == 0 || distinct[count - 1] != distinct[i]) distinct[count++] = distinct[i];
  for (int64_t i = 0; i < n; i++) {
    const int64_t *found = bsearch(&columns[i], distinct, (size_t)count, sizeof *found, compare);
    columns[i] = found - distinct;
  }
  return count;
}

/* The entries of this rank's rows that lie in its own columns, or else all the others. */
static block block_create(const matrix *a, bool own) {
  block b = {.starts = zeros(a->nrows + 1, sizeof *b.starts),
             .columns = zeros(a->nrows * PER_ROW, sizeof *b.columns),
             .values = zeros(a->nrows * PER_ROW, sizeof *b.values)};
  for (int64_t row = 0, count = 0; row < a->nrows; b.starts[++row] = count)
    for (int k = 0; k < PER_ROW; k++) {
      const int64_t column = column_of(a->first + row, k), local = column - a->first;
      if (own != (local >= 0 && local < a->nrows)) continue;
      b.columns[count] = own ? local : column;
      b.values[count++] = value_of(a->first + row, k);
    }
  return b;
}

static void block_destroy(block *b) {
  free(b->starts);
  free(b->columns);
  free(b->values);
}

static matrix matrix_create(seam_ctx *ctx, int rank, int size) {
  matrix a = {.first = run_start(ROWS, rank, size)};
  a.nrows = run_start(ROWS, rank + 1, size) - a.first;
  a.own = block_create(&a, true);
  a.other = block_create(&a, false);

  int64_t *ghost_columns = zeros(a.other.starts[a.nrows], sizeof *ghost_columns);
  a.nghosts = compress(a.other.starts[a.nrows], a.other.columns, ghost_columns);
  a.ghosts = zeros(a.nghosts, sizeof *a.ghosts);
  check(seam_sf_create_global(ctx, a.nrows, a.nghosts, NULL, ghost_columns, NULL, &a.sf));
  free(ghost_columns);
  return a;
}

static void add_product(const block *b, int64_t nrows, const double *x, double *y) {
  for (int64_t row = 0; row < nrows; row++)
    for (int64_t i = b->starts[row]; i < b->starts[row + 1]; i++)
      y[row] += b->values[i] * x[b->columns[i]];
}

static void add_transposed(const block *b, int64_t nrows, const double *x, double *y) {
  for (int64_t row = 0; row < nrows; row++)
    for (int64_t i = b->starts[row]; i < b->starts[row + 1]; i++)
      y[b->columns[i]] += b->values[i] * x[row];
}

/* y += A x. The sources of a split call stay readable. */
static void multiply(const matrix *a, double *x, double *y) {
  seam_request *request;
  check(seam_sf_bcast_begin(a->sf, SEAM_REPLACE, 1, &(seam_field){.data = x, .type = SEAM_F64},
                            &(seam_field){.data = a->ghosts, .type = SEAM_F64}, NULL, &request));
  add_product(&a->own, a->nrows, x, y);
  check(seam_wait(&request));
  add_product(&a->other, a->nrows, a->ghosts, y);
}

/* y += A' x. The destination is Seam's until the wait, so the own columns sum into `own`. */
static void multiply_transposed(const matrix *a, const double *x, double *y) {
  double *own = zeros(a->nrows, sizeof *own);
  for (int64_t i = 0; i < a->nghosts; i++) a->ghosts[i] = 0;
  add_transposed(&a->other, a->nrows, x, a->ghosts);

  seam_request *request;
  check(seam_sf_reduce_begin(a->sf, SEAM_SUM, 1, &(seam_field){.data = a->ghosts, .type = SEAM_F64},
                             &(seam_field){.data = y, .type = SEAM_F64}, NULL, &request));
  add_transposed(&a->own, a->nrows, x, own);
  check(seam_wait(&request));

  for (int64_t i = 0; i < a->nrows; i++) y[i] += own[i];
  free(own);
}

/* Counts the entries of y that differ from a serial product with the whole matrix. */
static int64_t count_wrong(const matrix *a, const double *y, bool transposed) {
  double *expected = zeros(ROWS, sizeof *expected);
  for (int64_t row = 0; row < ROWS; row++)
    for (int k = 0; k < PER_ROW; k++) {
      const int64_t column = column_of(row, k);
      expected[transposed ? column : row] += value_of(row, k) * x_of(transposed ? row : column);
    }
  int64_t wrong = 0;
  for (int64_t i = 0; i < a->nrows; i++) wrong += y[i] != expected[a->first + i];
  free(expected);
  return wrong;
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  seam_ctx *ctx;
  check(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));
  matrix a = matrix_create(ctx, rank, size);

  double *x = zeros(3 * a.nrows, sizeof *x), *y = x + a.nrows, *z = y + a.nrows;
  for (int64_t i = 0; i < a.nrows; i++) x[i] = x_of(a.first + i);
  multiply(&a, x, y);
  multiply_transposed(&a, x, z);
  int status = report("product", count_wrong(&a, y, false));
  status |= report("transposed product", count_wrong(&a, z, true));

  free(x);
  free(a.ghosts);
  block_destroy(&a.own);
  block_destroy(&a.other);
  check(seam_sf_destroy(&a.sf));
  check(seam_ctx_destroy(&ctx));
  MPI_Finalize();
  return status;
}

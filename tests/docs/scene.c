/* The names that the C fragments of the docs may use. run.py appends examples(). */
#include <math.h>
#include <seam.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 100, ROOM = 4 * N };

int rank, size, left, right;
seam_ctx *ctx;
seam_gs *gs; /* over n ids */
seam_sf *sf; /* a ring with n roots, and nleaves ghosts after them */
int64_t n = N, ids[N], nleaves = 2, root_offsets[N + 1], leaf_offsets[3];
double u[ROOM], w[ROOM], p[ROOM], values[ROOM];
float v[ROOM];
void *stream;
bool shared[N];
int border_elements, interior_elements;

void compute(int elements, double *result) { result[elements] = 1; }

seam_status succeeded(seam_status status, int line) {
  if (status == SEAM_OK) return status;
  fprintf(stderr, "line %d: %s\n", line, seam_last_error());
  exit(EXIT_FAILURE);
}

/* Before each fragment, as the one before may have destroyed or replaced these. */
void set_scene(void) {
  for (int i = 0; i < N; i++) ids[i] = rank * (N - 1) + i;
  for (int i = 0; i <= N; i++) root_offsets[i] = 2 * i;
  seam_sf_destroy(&sf);
  seam_gs_destroy(&gs);
  seam_ctx_destroy(&ctx);
  const seam_remote roots[] = {{left, N - 1}, {right, 0}};
  succeeded(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx), __LINE__);
  succeeded(seam_gs_create(ctx, n, ids, NULL, &gs), __LINE__);
  succeeded(seam_sf_create(ctx, n, nleaves, (int64_t[]){N, N + 1}, roots, NULL, &sf), __LINE__);
}

void examples(void);

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  left = (rank + size - 1) % size;
  right = (rank + 1) % size;
  examples();
  return MPI_Finalize();
}

/* A ghost update on a periodic 3-D grid, cut into one block per rank.
 *
 * A block is stored inside a layer of ghost cells. Every ghost, on a face, an edge or a corner, is
 * a leaf that hangs from the cell it mirrors, so roots and leaves are one array. */
#include "example.h"

enum { CELLS = 16, SIDE = CELLS + 2, STORED = SIDE * SIDE * SIDE, COMPONENTS = 3, STEPS = 4 };

typedef struct {
  MPI_Comm comm; /* Cartesian and periodic */
  int blocks[3]; /* along each axis */
  int place[3];  /* of this rank's block */
} grid;

static grid grid_create(void) {
  grid g = {0};
  int rank, size;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Dims_create(size, 3, g.blocks);
  MPI_Cart_create(MPI_COMM_WORLD, 3, g.blocks, (int[]){1, 1, 1}, 1, &g.comm);
  MPI_Comm_rank(g.comm, &rank);
  MPI_Cart_coords(g.comm, rank, 3, g.place);
  return g;
}

/* Finds where in the whole grid a stored cell lies, and returns whether it is a ghost. */
static bool locate(const grid *g, int cell, int global[3]) {
  bool ghost = false;
  for (int axis = 0; axis < 3; axis++, cell /= SIDE) {
    const int local = cell % SIDE - 1, period = g->blocks[axis] * CELLS;
    global[axis] = (g->place[axis] * CELLS + local + period) % period;
    ghost |= local < 0 || local == CELLS;
  }
  return ghost;
}

static seam_remote owner_of(const grid *g, const int global[3]) {
  int place[3];
  seam_remote owner = {0};
  for (int axis = 2; axis >= 0; axis--) {
    place[axis] = global[axis] / CELLS;
    owner.index = owner.index * SIDE + global[axis] % CELLS + 1;
  }
  MPI_Cart_rank(g->comm, place, &owner.rank);
  return owner;
}

static seam_sf *ghost_forest(seam_ctx *ctx, const grid *g) {
  int64_t *ghosts = zeros(STORED, sizeof *ghosts), nghosts = 0;
  seam_remote *owners = zeros(STORED, sizeof *owners);
  for (int cell = 0; cell < STORED; cell++) {
    int global[3];
    if (!locate(g, cell, global)) continue;
    ghosts[nghosts] = cell;
    owners[nghosts++] = owner_of(g, global);
  }
  seam_sf *sf;
  check(seam_sf_create(ctx, STORED, nghosts, ghosts, owners, NULL, &sf));
  free(ghosts);
  free(owners);
  return sf;
}

/* Gives each owned cell its own coordinates plus the step, updates the ghosts, and counts the
 * cells that do not hold theirs. */
static int64_t step_and_verify(const grid *g, seam_sf *sf, double (*u)[COMPONENTS], int step) {
  int global[3];
  for (int cell = 0; cell < STORED; cell++)
    if (!locate(g, cell, global))
      for (int c = 0; c < COMPONENTS; c++) u[cell][c] = global[c] + step;

  const seam_field field = {.data = u, .type = SEAM_F64, .components = COMPONENTS};
  check(seam_sf_bcast(sf, SEAM_REPLACE, 1, &field, &field, NULL));

  int64_t wrong = 0;
  for (int cell = 0; cell < STORED; cell++) {
    locate(g, cell, global);
    for (int c = 0; c < COMPONENTS; c++) wrong += u[cell][c] != global[c] + step;
  }
  return wrong;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  grid g = grid_create();
  seam_ctx *ctx;
  check(seam_ctx_create(g.comm, NULL, &ctx));
  seam_sf *sf = ghost_forest(ctx, &g);

  double(*u)[COMPONENTS] = zeros(STORED, sizeof *u);
  int64_t wrong = 0;
  for (int step = 1; step <= STEPS; step++) wrong += step_and_verify(&g, sf, u, step);
  const int status = report("ghost update", wrong);

  free(u);
  check(seam_sf_destroy(&sf));
  check(seam_ctx_destroy(&ctx));
  MPI_Comm_free(&g.comm);
  MPI_Finalize();
  return status;
}

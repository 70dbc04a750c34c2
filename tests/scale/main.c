/* Creates and verifies plans on simulated ranks, and prints the most that any rank spent, and the
 * mean of the bytes sent. */
#include "meter.h"
#include "torus.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define F64(array) (&(seam_field){.data = (array), .type = SEAM_F64})
#define EXPECT(condition) expect(condition, #condition)
#define MUST(call) expect((call) == SEAM_OK, #call)

static int rank, size;
static point points[POINTS];
static double values[POINTS], roots[OWNED];

static void expect(bool holds, const char *what) {
  if (holds) return;
  (void)fprintf(stderr, "rank %d of %d: %s failed. %s\n", rank, size, what, seam_last_error());
  _Exit(EXIT_FAILURE);
}

/* Of such different sizes that a sum in another order has other bits. */
static double term(const point *p, int holder, int round) {
  return ldexp(sin((double)(p->id * 3 + holder * 7 + round)), (int)((p->id + holder) % 40));
}

static double sum_at(const point *p, int round) {
  double sum = 0;
  for (int i = 0; i < p->nholders; i++) sum += term(p, p->holders[i], round);
  return sum;
}

static void fill(int round) {
  for (int i = 0; i < POINTS; i++) values[i] = term(&points[i], rank, round);
}

static void verify(int round) {
  for (int i = 0; i < POINTS; i++) EXPECT(values[i] == sum_at(&points[i], round));
}

static void report(const char *plan, cost set_up, cost exchange) {
  const int64_t mine[] = {set_up.sends, set_up.sent_bytes, set_up.collectives, set_up.kept,
                          set_up.peak,  exchange.sends,    exchange.sent_bytes};
  int64_t most[sizeof mine / sizeof *mine];
  const int count = sizeof mine / sizeof *mine;
  MPI_Allreduce(mine, most, count, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  int64_t all_bytes = 0;
  MPI_Allreduce(&set_up.sent_bytes, &all_bytes, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  if (rank > 0) return;
  printf("%d %s", size, plan);
  for (int i = 0; i < count; i++) printf(" %" PRId64, most[i]);
  printf(" %" PRId64 "\n", all_bytes / size);
}

static void try_gather_scatter(seam_ctx *ctx, const char *name, const char *options) {
  int64_t ids[POINTS], numbers[POINTS];
  for (int i = 0; i < POINTS; i++) ids[i] = points[i].id;
  seam_gs *gs;
  meter_read();
  MUST(seam_gs_create(ctx, POINTS, ids, options, &gs));
  const cost set_up = meter_read();
  fill(0);
  MUST(seam_gs_apply(gs, SEAM_SUM, 1, F64(values), NULL));
  const cost exchange = meter_read();
  verify(0);
  fill(1);
  seam_request *request;
  MUST(seam_gs_begin(gs, SEAM_SUM, 1, F64(values), NULL, &request));
  MUST(seam_wait(&request));
  verify(1);
  seam_numbering numbering;
  MUST(seam_gs_number(gs, numbers, &numbering));
  EXPECT(numbering.total == (int64_t)size * OWNED);
  MUST(seam_gs_destroy(&gs));
  report(name, set_up, exchange);
}

/* The same ids on every rank; if `flagged`, one rank in the middle has the only unflagged copies.
 * The limit is lowered, so that the smallest job has crowded ids too. */
static void try_crowded(seam_ctx *ctx, const char *name, int n, bool flagged) {
  const int owner = size / 2;
  int64_t ids[POINTS], numbers[POINTS];
  for (int i = 0; i < n; i++) {
    ids[i] = flagged && rank != owner ? -(i + 1) : i + 1;
    values[i] = term(&(point){.id = i}, rank, 0);
  }
  seam_gs *gs;
  meter_read();
  MUST(seam_gs_create(ctx, n, ids, size > 32 ? "ids=gslib" : "ids=gslib crowded_above=16", &gs));
  const cost set_up = meter_read();
  MUST(seam_gs_apply(gs, SEAM_SUM, 1, F64(values), NULL));
  const cost exchange = meter_read();
  double sum = 0; /* checking every id on every rank would take the square of the ranks */
  for (int holder = 0; holder < size; holder++)
    if (!flagged || holder == owner) sum += term(&(point){.id = rank % n}, holder, 0);
  EXPECT(values[rank % n] == sum);
  MUST(seam_gs_number(gs, numbers, NULL));
  for (int i = 0; i < n; i++) EXPECT(numbers[i] == i);
  MUST(seam_gs_destroy(&gs));
  report(name, set_up, exchange);
}

static seam_sf *create_forest(seam_ctx *ctx, bool global) {
  seam_remote remotes[POINTS];
  int64_t numbers[POINTS];
  for (int i = 0; i < POINTS; i++) {
    remotes[i] = points[i].root;
    numbers[i] = (int64_t)remotes[i].rank * OWNED + remotes[i].index;
  }
  seam_sf *sf;
  MUST(global ? seam_sf_create_global(ctx, OWNED, POINTS, NULL, numbers, NULL, &sf)
              : seam_sf_create(ctx, OWNED, POINTS, NULL, remotes, NULL, &sf));
  return sf;
}

static void try_forest(seam_ctx *ctx, const char *name, bool global) {
  meter_read();
  seam_sf *sf = create_forest(ctx, global);
  const cost set_up = meter_read();
  fill(2);
  memset(roots, 0, sizeof roots);
  MUST(seam_sf_reduce(sf, SEAM_SUM, 1, F64(values), F64(roots), NULL));
  const cost exchange = meter_read();
  MUST(seam_sf_bcast(sf, SEAM_REPLACE, 1, F64(roots), F64(values), NULL));
  verify(2);
  MUST(seam_sf_destroy(&sf));
  report(name, set_up, exchange);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  EXPECT(torus_points(rank, size, points));
  seam_ctx *ctx;
  meter_start();
  meter_set_timing(METER_UNTIMED);
  MUST(seam_ctx_create(MPI_COMM_WORLD, "transport=mpi tune=off", &ctx));
  report("context", meter_read(), (cost){0});
  try_gather_scatter(ctx, "gs", NULL);
  try_gather_scatter(ctx, "gs-shm", "transport=shm");
  try_crowded(ctx, "planes", 500, false);
  try_crowded(ctx, "flagged", 10, true);
  try_forest(ctx, "sf", false);
  try_forest(ctx, "sf-global", true);
  MUST(seam_ctx_destroy(&ctx));
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("verified\n");
  MPI_Finalize();
  return 0;
}

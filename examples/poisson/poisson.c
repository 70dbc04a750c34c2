/* Solves -laplace(u) = f, with u = 0 on the walls of a box, by spectral elements and
 * Jacobi-preconditioned conjugate gradients. It raises the polynomial order, and fails unless the
 * error against a manufactured solution falls exponentially.
 *
 * `apply` is the part to copy: it hides the exchange behind the interior elements.
 *
 *   --reproducible   gives the same bits on any number of ranks
 *   --scatter=SEED   deals the elements to the ranks at random */
#include "../example.h"
#include "mesh.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { ELEMENTS_ACROSS = 3, LAST_ORDER = 8, MAX_ITERATIONS = 2000 };
#define RESIDUAL_REDUCTION 1e-11
#define LEAST_GAIN 30    /* of accuracy, from two more orders */
#define FINAL_ERROR 1e-7 /* at most, at the last order */

static double solution(const double x[3]) {
  return sin(PI * x[0]) * sin(2 * PI * x[1]) * sin(PI * x[2]);
}
static double forcing(const double x[3]) { return 6 * PI * PI * solution(x); }

typedef struct {
  seam_op sum; /* SEAM_SUM, or SEAM_SUM_INVARIANT for a reproducible solve */
  const mesh *mesh;
  seam_gs *gs;
  bool *on_border; /* by element: whether it has a point that another rank holds too */
  double *jacobi;  /* by entry: 1 / diagonal */
} solver;

static seam_field field_of(double *u) { return (seam_field){.data = u, .type = SEAM_F64}; }

static void assemble(const solver *s, double *u) {
  const seam_field field = field_of(u);
  check(seam_gs_apply(s->gs, s->sum, 1, &field, NULL));
}

static void apply_element(const mesh *m, int64_t e, const double *u, double *w) {
  const int64_t base = e * m->basis.points;
  element_stiffness(&m->basis, m->geometry + base, u + base, w + base);
}

/* w = A u. seam_gs_begin reads only entries shared with other ranks, and those all lie in border
 * elements. The interior ones are computed while the messages travel, and Seam sums each one's
 * entries while they are still in cache. */
static void apply(const solver *s, const double *u, double *w) {
  const mesh *m = s->mesh;
  const seam_field field = field_of(w);
  seam_request *request;
  for (int64_t e = 0; e < m->elements; e++)
    if (s->on_border[e]) apply_element(m, e, u, w);
  check(seam_gs_begin(s->gs, s->sum, 1, &field, NULL, &request));
  for (int64_t e = 0; e < m->elements; e++) {
    if (!s->on_border[e]) apply_element(m, e, u, w);
    check(seam_gs_advance(request, (e + 1) * m->basis.points));
  }
  check(seam_wait(&request));
}

static bool *find_border(const mesh *m, const seam_gs *gs) {
  bool *shared = zeros(m->entries, sizeof *shared);
  bool *on_border = zeros(m->elements, sizeof *on_border);
  check(seam_gs_shared(gs, shared));
  for (int64_t i = 0; i < m->entries; i++) on_border[i / m->basis.points] |= shared[i];
  free(shared);
  return on_border;
}

static solver solver_create(seam_ctx *ctx, const mesh *m, seam_op sum) {
  solver s = {.sum = sum, .mesh = m, .jacobi = zeros(m->entries, sizeof *s.jacobi)};
  check(seam_gs_create(ctx, m->entries, m->ids, NULL, &s.gs));
  s.on_border = find_border(m, s.gs);

  for (int64_t base = 0; base < m->entries; base += m->basis.points)
    element_diagonal(&m->basis, m->geometry + base, s.jacobi + base);
  assemble(&s, s.jacobi);
  /* A zero keeps every search direction, and so u, at zero on the walls. */
  for (int64_t i = 0; i < m->entries; i++)
    s.jacobi[i] = m->ids[i] == SEAM_NO_ID ? 0 : 1 / s.jacobi[i];
  return s;
}

static void solver_destroy(solver *s) {
  check(seam_gs_destroy(&s->gs));
  free(s->on_border);
  free(s->jacobi);
}

typedef struct {
  int iterations;
  double error;                 /* in the L2 norm */
  uint64_t residuals, solution; /* checksums of their bits */
} outcome;

static uint64_t bits_of(double x) {
  uint64_t bits;
  return memcpy(&bits, &x, sizeof bits), bits;
}

/* Solves A u = r from u = 0, and leaves the residual in r.
 * In Chronopoulos and Gear's form, A p follows from a recurrence. Both inner products are then
 * ready at once, and share one reduction. */
static outcome conjugate_gradients(const solver *s, double *r, double *u) {
  const int64_t n = s->mesh->entries;
  double *z = zeros(4 * n, sizeof *z), *az = z + n, *p = az + n, *ap = p + n;
  const seam_field left[] = {field_of(r), field_of(az)}, right[] = {field_of(z), field_of(z)};
  double previous = 0, alpha = 1, goal = 0;
  uint64_t residuals = 0;
  int iteration = 0;
  for (; iteration < MAX_ITERATIONS; iteration++) {
    for (int64_t i = 0; i < n; i++) z[i] = s->jacobi[i] * r[i];
    apply(s, z, az);
    double dots[2];
    check(seam_gs_dot(s->gs, s->sum, 2, left, right, dots, NULL));
    const double rz = dots[0], zaz = dots[1];
    residuals = mix(residuals + bits_of(rz));
    if (iteration == 0) goal = rz * RESIDUAL_REDUCTION * RESIDUAL_REDUCTION;
    if (rz <= goal) break;

    const double beta = iteration == 0 ? 0 : rz / previous;
    alpha = rz / (zaz - beta * rz / alpha);
    previous = rz;
    for (int64_t i = 0; i < n; i++) {
      p[i] = z[i] + beta * p[i];
      ap[i] = az[i] + beta * ap[i];
      u[i] += alpha * p[i];
      r[i] -= alpha * ap[i];
    }
  }
  free(z);
  return (outcome){.iterations = iteration, .residuals = residuals};
}

/* The square of the L2 norm of the error. */
static double measure_error(const solver *s, const double *u) {
  const mesh *m = s->mesh;
  double *error = zeros(2 * m->entries, sizeof *error), *weighted = error + m->entries, square;
  for (int64_t i = 0; i < m->entries; i++) {
    error[i] = u[i] - solution(m->x[i]);
    weighted[i] = m->geometry[i].mass * error[i];
  }
  assemble(s, weighted);
  const seam_field x = field_of(error), y = field_of(weighted);
  check(seam_gs_dot(s->gs, s->sum, 1, &x, &y, &square, NULL));
  free(error);
  return square;
}

static outcome solve(seam_ctx *ctx, const mesh *m, seam_op sum) {
  solver s = solver_create(ctx, m, sum);
  double *u = zeros(2 * m->entries, sizeof *u), *r = u + m->entries;
  for (int64_t i = 0; i < m->entries; i++) r[i] = m->geometry[i].mass * forcing(m->x[i]);
  assemble(&s, r);
  outcome o = conjugate_gradients(&s, r, u);
  o.error = sqrt(measure_error(&s, u));

  for (int64_t i = 0; i < m->entries; i++)
    o.solution += mix(mix((uint64_t)m->ids[i]) + bits_of(u[i]));
  const seam_work total = {.in = &o.solution, .out = &o.solution, .count = 1, .type = SEAM_U64};
  check(seam_allreduce(ctx, SEAM_SUM, 1, &total, NULL));
  free(u);
  solver_destroy(&s);
  return o;
}

int main(int argc, char **argv) {
  partition part = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &part.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &part.size);
  seam_op sum = SEAM_SUM;
  for (int i = 1; i < argc; i++) {
    if (strcmp(argv[i], "--reproducible") == 0) {
      sum = SEAM_SUM_INVARIANT;
    } else if (strncmp(argv[i], "--scatter=", strlen("--scatter=")) == 0) {
      part.seed = 1 + strtoull(strchr(argv[i], '=') + 1, NULL, 10);
    } else {
      if (part.rank == 0) puts("usage: poisson [--reproducible] [--scatter=SEED]");
      MPI_Finalize();
      return EXIT_FAILURE;
    }
  }
  seam_ctx *ctx;
  check(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));

  if (part.rank == 0) puts("order  iterations  L2 error  bits of residuals  bits of solution");
  bool spectral = true;
  double error = INFINITY;
  for (int order = 2; order <= LAST_ORDER; order += 2) {
    mesh m = mesh_create(ELEMENTS_ACROSS, order, part);
    const outcome o = solve(ctx, &m, sum);
    spectral &= o.iterations < MAX_ITERATIONS && o.error * LEAST_GAIN < error;
    error = o.error;
    if (part.rank == 0)
      printf("%5d  %10d  %.2e   %016" PRIx64 "  %016" PRIx64 "\n", order, o.iterations, error,
             o.residuals, o.solution);
    mesh_destroy(&m);
  }
  spectral &= error < FINAL_ERROR;
  if (part.rank == 0) puts(spectral ? "convergence is spectral" : "convergence is NOT spectral");

  check(seam_ctx_destroy(&ctx));
  MPI_Finalize();
  return spectral ? EXIT_SUCCESS : EXIT_FAILURE;
}

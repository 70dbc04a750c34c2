/* Solves -laplace(u) = f, with u = 0 on the walls of a box, by spectral elements and
 * Jacobi-preconditioned conjugate gradients. It raises the polynomial order, and fails unless the
 * error against a manufactured solution falls exponentially.
 *
 * `apply` is the part to copy: it hides the exchange behind the interior elements. */
#include "../example.h"
#include "mesh.h"

#include <math.h>

enum { ELEMENTS_ACROSS = 3, LAST_ORDER = 8, MAX_ITERATIONS = 2000 };
#define RESIDUAL_REDUCTION 1e-11
#define LEAST_GAIN 30    /* of accuracy, from two more orders */
#define FINAL_ERROR 1e-7 /* at most, at the last order */

static double solution(const double x[3]) {
  return sin(PI * x[0]) * sin(2 * PI * x[1]) * sin(PI * x[2]);
}
static double forcing(const double x[3]) { return 6 * PI * PI * solution(x); }

typedef struct {
  seam_ctx *ctx;
  const mesh *mesh;
  seam_gs *gs;
  bool *on_border; /* by element: whether it has a point that another rank holds too */
  double *weight;  /* by entry: 1 / copies, so that an inner product counts each point once */
  double *jacobi;  /* by entry: 1 / diagonal */
} solver;

static void assemble(const solver *s, double *u) {
  check(seam_gs_apply(s->gs, SEAM_SUM, 1, &(seam_field){.data = u, .type = SEAM_F64}, NULL));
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
  const seam_field field = {.data = w, .type = SEAM_F64};
  seam_request *request;
  for (int64_t e = 0; e < m->elements; e++)
    if (s->on_border[e]) apply_element(m, e, u, w);
  check(seam_gs_begin(s->gs, SEAM_SUM, 1, &field, NULL, &request));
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

static solver solver_create(seam_ctx *ctx, const mesh *m) {
  solver s = {.ctx = ctx,
              .mesh = m,
              .weight = zeros(m->entries, sizeof *s.weight),
              .jacobi = zeros(m->entries, sizeof *s.jacobi)};
  check(seam_gs_create(ctx, m->entries, m->ids, NULL, &s.gs));
  s.on_border = find_border(m, s.gs);

  int64_t *copies = zeros(m->entries, sizeof *copies);
  check(seam_gs_multiplicity(s.gs, copies));
  for (int64_t base = 0; base < m->entries; base += m->basis.points)
    element_diagonal(&m->basis, m->geometry + base, s.jacobi + base);
  assemble(&s, s.jacobi);
  for (int64_t i = 0; i < m->entries; i++) {
    s.weight[i] = 1 / (double)copies[i];
    /* A zero keeps every search direction, and so u, at zero on the walls. */
    s.jacobi[i] = m->ids[i] == SEAM_NO_ID ? 0 : 1 / s.jacobi[i];
  }
  free(copies);
  return s;
}

static void solver_destroy(solver *s) {
  check(seam_gs_destroy(&s->gs));
  free(s->on_border);
  free(s->weight);
  free(s->jacobi);
}

/* This rank's share of an inner product. */
static double local_dot(const solver *s, const double *a, const double *b) {
  double sum = 0;
  for (int64_t i = 0; i < s->mesh->entries; i++) sum += s->weight[i] * a[i] * b[i];
  return sum;
}

static seam_work in_place(double *value) {
  return (seam_work){.in = value, .out = value, .count = 1, .type = SEAM_F64};
}

/* Solves A u = r from u = 0, leaves the residual in r, and returns the number of iterations.
 * In Chronopoulos and Gear's form, A p follows from a recurrence. Both inner products are then
 * ready at once, and share one reduction. */
static int conjugate_gradients(const solver *s, double *r, double *u) {
  const int64_t n = s->mesh->entries;
  double *z = zeros(4 * n, sizeof *z), *az = z + n, *p = az + n, *ap = p + n;
  double rz = 0, zaz = 0, alpha = 1, goal = 0;
  int iteration = 0;
  for (; iteration < MAX_ITERATIONS; iteration++) {
    for (int64_t i = 0; i < n; i++) z[i] = s->jacobi[i] * r[i];
    apply(s, z, az);
    const double previous = rz;
    rz = local_dot(s, r, z);
    zaz = local_dot(s, z, az);
    check(seam_allreduce(s->ctx, SEAM_SUM, 2, (seam_work[]){in_place(&rz), in_place(&zaz)}, NULL));
    if (iteration == 0) goal = rz * RESIDUAL_REDUCTION * RESIDUAL_REDUCTION;
    if (rz <= goal) break;

    const double beta = iteration == 0 ? 0 : rz / previous;
    alpha = rz / (zaz - beta * rz / alpha);
    for (int64_t i = 0; i < n; i++) {
      p[i] = z[i] + beta * p[i];
      ap[i] = az[i] + beta * ap[i];
      u[i] += alpha * p[i];
      r[i] -= alpha * ap[i];
    }
  }
  free(z);
  return iteration;
}

/* Solves on one mesh, and returns the L2 norm of the error. */
static double solve(seam_ctx *ctx, const mesh *m, int *iterations) {
  solver s = solver_create(ctx, m);
  double *u = zeros(2 * m->entries, sizeof *u), *r = u + m->entries;
  for (int64_t i = 0; i < m->entries; i++) r[i] = m->geometry[i].mass * forcing(m->x[i]);
  assemble(&s, r);
  *iterations = conjugate_gradients(&s, r, u);

  double error = 0;
  for (int64_t i = 0; i < m->entries; i++)
    error += m->geometry[i].mass * pow(u[i] - solution(m->x[i]), 2);
  const seam_work total = in_place(&error);
  check(seam_allreduce(ctx, SEAM_SUM, 1, &total, NULL));
  free(u);
  solver_destroy(&s);
  return sqrt(error);
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  seam_ctx *ctx;
  check(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));

  if (rank == 0) puts("order  iterations  L2 error");
  bool spectral = true;
  double error = INFINITY;
  for (int order = 2; order <= LAST_ORDER; order += 2) {
    mesh m = mesh_create(ELEMENTS_ACROSS, order, rank, size);
    const double previous = error;
    int iterations;
    error = solve(ctx, &m, &iterations);
    spectral &= iterations < MAX_ITERATIONS && error * LEAST_GAIN < previous;
    if (rank == 0) printf("%5d  %10d  %.2e\n", order, iterations, error);
    mesh_destroy(&m);
  }
  spectral &= error < FINAL_ERROR;
  if (rank == 0) puts(spectral ? "convergence is spectral" : "convergence is NOT spectral");

  check(seam_ctx_destroy(&ctx));
  MPI_Finalize();
  return spectral ? EXIT_SUCCESS : EXIT_FAILURE;
}

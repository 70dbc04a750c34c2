/* seam-dots: seam_gs_dot beside a solver's weighted loop and MPI_Allreduce, on f64. */
#include "../report.h"
#include "job.h"
#include "problem.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* In weighted.c and weighted.f90: the sum of x * y * weight. */
typedef double weighted_loop(int64_t n, const double *x, const double *y, const double *weight);
weighted_loop vectorised_loop, fortran_loop;

typedef struct {
  seam_gs *gs;
  int64_t n;
  double *x, *y, *weight, result;
  seam_op op;
  weighted_loop *loop;
} task;

static const char *run_seam(void *state) {
  task *t = state;
  const seam_field x = {.data = t->x, .type = SEAM_F64}, y = {.data = t->y, .type = SEAM_F64};
  return seam_gs_dot(t->gs, t->op, 1, &x, &y, &t->result, NULL) ? seam_last_error() : NULL;
}

static const char *run_loop(void *state) {
  task *t = state;
  const double own = t->loop(t->n, t->x, t->y, t->weight);
  MPI_Allreduce(&own, &t->result, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return NULL;
}

static double *allocate_aligned(int64_t n) {
  double *values = aligned_alloc(64, (size_t)(n / 8 + 1) * 64);
  job_require(values, "out of memory");
  return values;
}

static void compare(report *r, seam_ctx *ctx, int across, int order, double budget) {
  char spec[LABEL_SIZE], label[LABEL_SIZE];
  (void)snprintf(spec, sizeof spec, "box:%d", across);
  (void)snprintf(label, sizeof label, "box:%d, order %d", across, order);
  problem whole;
  problem_open(&whole, spec, order, 1, false);
  const mesh_points p = whole.points;
  task t = {NULL,     p.n, allocate_aligned(p.n), allocate_aligned(p.n), allocate_aligned(p.n), 0,
            SEAM_SUM, NULL};
  job_require_seam(seam_gs_create(ctx, p.n, p.ids, "tune=off", &t.gs));
  int64_t *copies = job_allocate(p.n, sizeof *copies);
  job_require_seam(seam_gs_multiplicity(t.gs, copies));
  for (int64_t i = 0; i < p.n; i++) {
    t.x[i] = 1 + sin((double)p.ids[i]);
    t.y[i] = 2 + cos((double)p.ids[i]);
    t.weight[i] = 1 / (double)copies[i];
  }
  task tasks[] = {t, t, t, t};
  tasks[1].op = SEAM_SUM_INVARIANT;
  tasks[2].loop = vectorised_loop;
#ifdef HAS_FORTRAN
  tasks[3].loop = fortran_loop;
#endif
  const contender all[] = {{"plain", run_seam, &tasks[0], NULL},
                           {"invariant", run_seam, &tasks[1], NULL},
                           {"vectorised", run_loop, &tasks[2], NULL},
                           {"Fortran", tasks[3].loop ? run_loop : NULL, &tasks[3], NULL}};
  report_measure(r, (report_case){label, p.n, NULL}, &(workload){0}, COUNT(all), all, budget);
  for (int i = 1; i < COUNT(all); i++)
    job_require(!all[i].run || fabs(tasks[i].result / tasks[0].result - 1) < 1e-9,
                "%s and %s disagree", all[i].name, all[0].name);
  job_require_seam(seam_gs_destroy(&t.gs));
  free(t.x), free(t.y), free(t.weight), free(copies);
  problem_close(&whole);
}

int main(int argc, char **argv) {
  job_start("seam-dots", &argc, &argv);
  static const struct option known[] = {{"options", required_argument, NULL, 'o'},
                                        {"time", required_argument, NULL, 't'},
                                        {"help", no_argument, NULL, 'h'},
                                        {0}};
  const char *options = NULL;
  double budget = 0.25;
  for (int option; (option = job_next_option(argc, argv, known)) != -1;) {
    if (option == 'o') options = optarg;
    if (option == 't') budget = job_parse_real("--time", optarg, 0.001, 3600);
    if (option != 'h') continue;
    job_print("Usage: mpirun -n 2 seam-dots [--options STRING] [--time SECONDS]\n");
    job_exit(0);
  }
  seam_ctx *ctx = NULL;
  job_require_seam(seam_ctx_create(MPI_COMM_WORLD, options, &ctx));
  report r = {.size_name = "entries",
              .scores = {{"plain", "plain", {"vectorised"}, .mean_target = 1.3},
                         {"invariant", "invariant", {"vectorised"}, .mean_target = 0.6},
                         {"plain/F", "plain", {"Fortran"}, .worst_target = 1},
                         {"invar./F", "invariant", {"Fortran"}, .worst_target = 1}}};
  static const int cases[][2] = {{3, 3}, {2, 7}, {3, 7},  {4, 7}, {7, 5},
                                 {8, 7}, {9, 9}, {16, 7}, {26, 7}};
  for (int i = 0; i < COUNT(cases); i++) compare(&r, ctx, cases[i][0], cases[i][1], budget);
  report_summary(&r);
  job_require_seam(seam_ctx_destroy(&ctx));
  job_exit(0);
}

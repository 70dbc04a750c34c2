/* Gather-scatter on a plan that exists: the f64 sum, fused fields and the invariant sum. */
#include "petsc_peer.h"
#include "suite.h"

#include <stdio.h>

static seam_gs *create_plan(const suite *s, const problem *p, int variant) {
  seam_gs *gs;
  job_require_seam(
      seam_gs_create(s->settings->contexts[variant], p->points.n, p->points.ids, NULL, &gs));
  return gs;
}

/* The floor: read and write every value once, with the widest vectors that the CPU has. */
#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void
scale(double *values, int64_t count, double factor) {
  int64_t i = 0; /* vectors that straddle cache lines would raise the floor */
  for (; i < count && (uintptr_t)&values[i] % 64; i++) values[i] *= factor;
  for (; i < count; i++) values[i] *= factor;
}

static const char *run_floor(void *state) {
  static volatile double one = 1;
  problem *p = state;
  scale(p->values, p->points.n, one);
  return NULL;
}

static void measure(const suite *s, const problem *p, const char *label, const workload *work,
                    int count, const contender *contenders) {
  report_measure(s->report, (report_case){.label = label, .size = p->total_points}, work, count,
                 contenders, s->settings->budget);
}

static void visit_sum(const suite *s, problem *p, const char *label, int order) {
  (void)order;
  contender all[MAX_CONTENDERS];
  gs_call calls[MAX_VARIANTS];
  int nvariants = s->settings->options.count, count = 0;
  for (int v = 0; v < nvariants; v++) {
    calls[v] = gs_call_on(p, create_plan(s, p, v), SEAM_SUM, 1, FIELDS_APART);
    all[count++] = (contender){variant_name(v), gs_call_blocking, &calls[v], NULL};
  }
  petsc_forest *petsc = petsc_gather_scatter(&p->points);
  petsc_set_values(petsc, p->values, p->values, 1);
  all[count++] = (contender){"petsc", petsc_reduce_then_bcast, petsc, NULL};
  gslib_plan gs = {.library = s->settings->gslib, .problem = p};
  gslib_create(&gs);
  all[count++] = (contender){"gslib", gs.library ? gslib_sum : NULL, &gs, NULL};
  for (int i = 0; i < count; i++)
    if (all[i].run) problem_verify(p, &all[i], 1, FIELDS_APART);
  all[count++] = (contender){"floor", run_floor, p, NULL};

  workload work = problem_workload(p);
  measure(s, p, label, &work, count, all);
  gslib_destroy(&gs);
  petsc_free(petsc);
  for (int v = 0; v < nvariants; v++) job_require_seam(seam_gs_destroy(&calls[v].gs));
}

void bench_sum(const settings *s) {
  report r = {
      .size_name = "points",
      .scores = {{"speed-up", "seam", {"petsc", "gslib"}, .mean_target = 3, .worst_target = 2},
                 {"headroom", "floor", .rivals = {"seam"}}}};
  if (s->options.count > 1) r.scores[2] = (score){"#2 over #1", "seam #2", .rivals = {"seam"}};
  suite_run(&(suite){.settings = s, .report = &r, .nfields = 1}, visit_sum);
}

static void visit_fields(const suite *s, problem *p, const char *label, int order) {
  (void)order;
  seam_gs *plan = create_plan(s, p, 0);
  gs_call apart = gs_call_on(p, plan, SEAM_SUM, p->nfields, FIELDS_APART);
  gs_call interleaved = gs_call_on(p, plan, SEAM_SUM, p->nfields, FIELDS_INTERLEAVED);
  gslib_plan gs = {.library = s->settings->gslib, .problem = p};
  gslib_create(&gs);
  const contender all[] = {{"seam many", gs_call_blocking, &apart, NULL},
                           {"seam vec", gs_call_blocking, &interleaved, NULL},
                           {"gs_many", gs.library ? gslib_sum_many : NULL, &gs, NULL},
                           {"gs_vec", gs.library ? gslib_sum_vec : NULL, &gs, NULL},
                           {"3 singles", gs_call_field_by_field, &apart, NULL}};
  for (int i = 0; i < COUNT(all); i++)
    if (all[i].run)
      problem_verify(p, &all[i], p->nfields, i % 2 ? FIELDS_INTERLEAVED : FIELDS_APART);

  workload work = problem_workload(p);
  measure(s, p, label, &work, COUNT(all), all);
  gslib_destroy(&gs);
  job_require_seam(seam_gs_destroy(&plan));
}

void bench_fields(const settings *s) {
  report r = {.size_name = "points",
              .scores = {{"many", "seam many", {"gs_many"}, .mean_target = 2.2},
                         {"vec", "seam vec", {"gs_vec"}, .mean_target = 2.2},
                         {"many fused", "seam many", {"3 singles"}, .worst_target = 1},
                         {"vec fused", "seam vec", {"3 singles"}, .worst_target = 1}}};
  suite_run(&(suite){.settings = s, .report = &r, .nfields = 3}, visit_fields);
}

static void visit_invariant(const suite *s, problem *p, const char *label, int order) {
  (void)order;
  seam_gs *plan = create_plan(s, p, 0);
  gs_call plain = gs_call_on(p, plan, SEAM_SUM, 1, FIELDS_APART);
  gs_call invariant = gs_call_on(p, plan, SEAM_SUM_INVARIANT, 1, FIELDS_APART);
  const contender all[] = {{"invariant", gs_call_blocking, &invariant, NULL},
                           {"sum", gs_call_blocking, &plain, NULL}};
  for (int i = 0; i < COUNT(all); i++) problem_verify(p, &all[i], 1, FIELDS_APART);

  workload work = problem_workload(p);
  measure(s, p, label, &work, COUNT(all), all);
  /* One sum makes all copies equal, which flatters code that branches on their order. */
  char fresh[LABEL_SIZE];
  (void)snprintf(fresh, sizeof fresh, "%s fresh", label);
  work.max_runs = 1;
  measure(s, p, fresh, &work, COUNT(all), all);
  job_require_seam(seam_gs_destroy(&plan));
}

void bench_invariant(const settings *s) {
  static const number_list seventh = {1, {7}};
  report r = {.size_name = "points",
              .scores = {{"speed", "invariant", {"sum"}, .worst_target = 1 / 1.5}}};
  suite_run(&(suite){.settings = s, .report = &r, .nfields = 1, .orders = &seventh},
            visit_invariant);
}

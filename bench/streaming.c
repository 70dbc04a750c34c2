/* What an exchange adds to an element operator: folded incrementally, or run after it. */
#include "petsc_peer.h"
#include "suite.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  problem *problem;
  int64_t line, element; /* points in each */
  double *input;
  bool *on_border;
  seam_gs *gs;
} operator_on_mesh;

/* A difference along the element's lines. It is as light as an operator can be, which leaves an
 * exchange nothing to hide behind. */
static void apply_element(const operator_on_mesh *o, int64_t e) {
  const double *restrict u = o->input + e * o->element;
  double *restrict w = o->problem->values + e * o->element;
  for (int64_t i = 0; i < o->line; i++) w[i] = u[i];
  for (int64_t i = o->line; i < o->element; i++) w[i] = 2 * u[i] - u[i - o->line];
}

static const char *run_alone(void *state) {
  const operator_on_mesh *o = state;
  for (int64_t e = 0; e < o->problem->points.nelements; e++) apply_element(o, e);
  return NULL;
}

static const char *run_incremental(void *state) {
  const operator_on_mesh *o = state;
  const int64_t count = o->problem->points.nelements;
  for (int64_t e = 0; e < count; e++)
    if (o->on_border[e]) apply_element(o, e);
  seam_request *request;
  seam_status status =
      seam_gs_begin(o->gs, SEAM_SUM, 1, &(seam_field){.data = o->problem->values, .type = SEAM_F64},
                    NULL, &request);
  for (int64_t e = 0; e < count && !status; e++) {
    if (!o->on_border[e]) apply_element(o, e);
    status = seam_gs_advance(request, (e + 1) * o->element);
  }
  return failure_of(status ? status : seam_wait(&request));
}

typedef struct {
  operator_on_mesh *first;
  contender then;
} sequence;

static const char *run_sequence(void *state) {
  const sequence *s = state;
  run_alone(s->first);
  return s->then.run(s->then.state);
}

static void require_agreement(const problem *p, const contender *all, int count) {
  double *expected = job_allocate(p->points.n, sizeof *expected);
  for (int c = 0; c < count; c++) {
    if (!all[c].run) continue;
    run_contender(&all[c]);
    bool same = true;
    for (int64_t i = 0; i < p->points.n; i++) {
      if (c == 0) expected[i] = p->values[i];
      same = same && expected[i] == p->values[i];
    }
    job_require(same, "%s differs from %s", all[c].name, all[0].name);
  }
  free(expected);
}

static operator_on_mesh open_operator(const suite *s, problem *p, int order) {
  const int64_t n = p->points.n, line = order + 1;
  operator_on_mesh o = {p,
                        line,
                        line * line * (p->dimension == 3 ? line : 1),
                        job_allocate(n, sizeof(double)),
                        job_allocate(p->points.nelements, sizeof(bool)),
                        NULL};
  job_require_seam(seam_gs_create(s->settings->contexts[0], n, p->points.ids, NULL, &o.gs));
  bool *shared = job_allocate(n, sizeof *shared);
  job_require_seam(seam_gs_shared(o.gs, shared));
  for (int64_t i = 0; i < n; i++) {
    o.input[i] = test_value(i);
    o.on_border[i / o.element] = shared[i] || (i % o.element > 0 && o.on_border[i / o.element]);
  }
  free(shared);
  return o;
}

static void visit(const suite *s, problem *p, const char *label, int order) {
  operator_on_mesh o = open_operator(s, p, order);
  gs_call call = gs_call_on(p, o.gs, SEAM_SUM, 1, FIELDS_APART);
  petsc_forest *petsc = petsc_gather_scatter(&p->points);
  petsc_set_values(petsc, p->values, p->values, 1);
  gslib_plan gs = {.library = s->settings->gslib, .problem = p};
  gslib_create(&gs);
  sequence after[] = {{&o, {.run = gs_call_blocking, .state = &call}},
                      {&o, {.run = petsc_reduce_then_bcast, .state = petsc}},
                      {&o, {.run = gslib_sum, .state = &gs}}};
  enum { INCREMENTAL, BLOCKING, PETSC, GSLIB, ALONE, CONTENDERS };
  const contender all[CONTENDERS] = {{"incremental", run_incremental, &o, NULL},
                                     {"blocking", run_sequence, &after[0], NULL},
                                     {"petsc", run_sequence, &after[1], NULL},
                                     {"gslib", gs.library ? run_sequence : NULL, &after[2], NULL},
                                     {"alone", run_alone, &o, NULL}};
  require_agreement(p, all, ALONE);
  double seconds[CONTENDERS];
  time_contenders(&(workload){0}, CONTENDERS, all, s->settings->budget, seconds);
  const double peer = fmin(seconds[PETSC], seconds[GSLIB]) - seconds[ALONE];
  const double share = (seconds[INCREMENTAL] - seconds[ALONE]) / peer;
  job_print("%-32s operator %6.2f ms; adds: faster peer %6.2f, blocking %6.2f, incremental %6.2f = "
            "%.2f of the peer (target 0.25: %s)\n",
            label, 1e3 * seconds[ALONE], 1e3 * peer, 1e3 * (seconds[BLOCKING] - seconds[ALONE]),
            1e3 * share * peer, share, verdict(share <= 0.25));
  gslib_destroy(&gs);
  petsc_free(petsc);
  job_require_seam(seam_gs_destroy(&o.gs));
  free(o.input);
  free(o.on_border);
}

void bench_streaming(const settings *s) {
  static const number_list orders = {3, {4, 7, 10}}, sizes = {1, {1 << 24}};
  suite_run(
      &(suite){
          .settings = s, .report = &(report){0}, .nfields = 1, .orders = &orders, .sizes = &sizes},
      visit);
}

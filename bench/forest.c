/* Star forests against PetscSF: a broadcast that replaces then a reduction that sums, on a forest
 * that lasts and on one that is made for them alone. */
#include "bench.h"
#include "petsc_peer.h"
#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  graph graph;
  int components;
  int64_t nroot_values, nvalues;
  double *values; /* the roots', then the leaves' */
  petsc_forest *petsc;
  char label[LABEL_SIZE];
} forest_case;

typedef struct {
  seam_ctx *ctx;
  const graph *graph;
  seam_sf *sf;
  seam_field roots, leaves;
} seam_forest;

static seam_forest forest_on(const forest_case *c, seam_ctx *ctx) {
  seam_forest f = {.ctx = ctx, .graph = &c->graph};
  f.roots = f.leaves =
      (seam_field){.data = c->values, .type = SEAM_F64, .components = c->components};
  f.leaves.data = c->values + c->nroot_values;
  return f;
}

static const char *create(void *state) {
  seam_forest *f = state;
  const graph *g = f->graph;
  return failure_of(
      seam_sf_create(f->ctx, g->nroots, g->nleaves, g->leaves, g->roots, NULL, &f->sf));
}

static void destroy(void *state) { job_require_seam(seam_sf_destroy(&((seam_forest *)state)->sf)); }

static const char *run_blocking(void *state) {
  seam_forest *f = state;
  seam_status status = seam_sf_bcast(f->sf, SEAM_REPLACE, 1, &f->roots, &f->leaves, NULL);
  if (!status) status = seam_sf_reduce(f->sf, SEAM_SUM, 1, &f->leaves, &f->roots, NULL);
  return failure_of(status);
}

static const char *run_split(void *state) {
  seam_forest *f = state;
  seam_request *request;
  seam_status status =
      seam_sf_bcast_begin(f->sf, SEAM_REPLACE, 1, &f->roots, &f->leaves, NULL, &request);
  if (!status) status = seam_wait(&request);
  if (!status)
    status = seam_sf_reduce_begin(f->sf, SEAM_SUM, 1, &f->leaves, &f->roots, NULL, &request);
  if (!status) status = seam_wait(&request);
  return failure_of(status);
}

static const char *create_and_run(void *state) {
  const char *failure = create(state);
  return failure ? failure : run_blocking(state);
}

static const char *petsc_create_and_run(void *state) {
  const char *failure = petsc_create(state);
  return failure ? failure : petsc_bcast_then_reduce(state);
}

static const char *whole_life(void *state) {
  const char *failure = create_and_run(state);
  return failure ? failure : failure_of(seam_sf_destroy(&((seam_forest *)state)->sf));
}

static const char *petsc_whole_life(void *state) {
  const char *failure = petsc_create_and_run(state);
  return failure ? failure : petsc_destroy(state);
}

static void refresh(void *state) {
  forest_case *c = state;
  fill_small_values(c->values, c->nroot_values);
}

/* Requires every contender to give the first one's bits, on values whose sums are exact. */
static workload verify(forest_case *c, int count, const contender *contenders) {
  size_t bytes = (size_t)c->nvalues * sizeof(double);
  double *expected = job_allocate(c->nvalues, sizeof(double)), growth = 1;
  for (int k = 0; k < count; k++) {
    for (int64_t i = 0; i < c->nvalues; i++) c->values[i] = test_value(i);
    run_contender(&contenders[k]);
    if (k == 0) memcpy(expected, c->values, bytes);
    job_require(memcmp(expected, c->values, bytes) == 0, "%s: '%s' and '%s' differ on rank %d",
                c->label, contenders[0].name, contenders[k].name, job_rank());
  }
  for (int64_t i = 0; i < c->nroot_values; i++) growth = fmax(growth, expected[i] / test_value(i));
  free(expected);
  return (workload){
      .refresh = refresh, .state = c, .max_runs = runs_before_overflow(job_max(growth))};
}

static void visit_exchange(const settings *s, report *r, forest_case *c) {
  seam_forest forests[MAX_VARIANTS];
  contender all[MAX_CONTENDERS];
  int count = 0;
  for (int v = 0; v < s->options.count; v++) {
    forests[v] = forest_on(c, s->contexts[v]);
    run_contender(&(contender){variant_name(v), create, &forests[v], NULL});
    all[count++] = (contender){variant_name(v), run_blocking, &forests[v], NULL};
  }
  all[count++] = (contender){"seam split", run_split, &forests[0], NULL};
  run_contender(&(contender){"petsc", petsc_create, c->petsc, NULL});
  all[count++] = (contender){"petsc", petsc_bcast_then_reduce, c->petsc, NULL};
  workload work = verify(c, count, all);
  report_measure(r, (report_case){c->label, c->graph.nleaves, NULL}, &work, count, all, s->budget);
  for (int v = 0; v < s->options.count; v++) destroy(&forests[v]);
}

static petsc_forest *on_plug_in(const forest_case *c) {
  petsc_forest *f = petsc_prepare(&c->graph);
  petsc_set_values(f, c->values, c->values + c->nroot_values, c->components);
  petsc_choose_seam(f);
  return f;
}

static void visit_life(const settings *s, report *r, forest_case *c) {
  seam_forest forest = forest_on(c, s->contexts[0]);
  petsc_forest *on_seam = on_plug_in(c);
  const contender all[] = {{"seam", whole_life, &forest, NULL},
                           {"plug-in", petsc_whole_life, on_seam, NULL},
                           {"petsc", petsc_whole_life, c->petsc, NULL}};
  workload work = verify(c, COUNT(all), all);
  report_measure(r, (report_case){c->label, c->graph.nleaves, NULL}, &work, COUNT(all), all,
                 s->budget);
  petsc_free(on_seam);
}

static void visit_plug_in(const settings *s, report *r, forest_case *c) {
  petsc_forest *on_seam = on_plug_in(c);
  run_contender(&(contender){"plug-in", petsc_create, on_seam, NULL});
  run_contender(&(contender){"petsc", petsc_create, c->petsc, NULL});
  const contender all[] = {{"plug-in", petsc_bcast_then_reduce, on_seam, NULL},
                           {"petsc", petsc_bcast_then_reduce, c->petsc, NULL}};
  workload work = verify(c, COUNT(all), all);
  report_measure(r, (report_case){c->label, c->graph.nleaves, NULL}, &work, COUNT(all), all,
                 s->budget);
  petsc_free(on_seam);
}

typedef void forest_visit(const settings *s, report *r, forest_case *c);

static void visit_case(const settings *s, report *r, forest_visit *visit, const char *kind,
                       int64_t nleaves, int components) {
  enum { BYTES_PER_LEAF_VALUE = 200 };
  mesh_error error = {""};
  double bytes = (double)nleaves * components * BYTES_PER_LEAF_VALUE * job_size();
  job_require(mesh_check_memory(bytes, "that many leaves", &error), "%s", error.text);
  forest_case c = {.graph = graph_make(kind, nleaves > 0 ? nleaves : 1), .components = components};
  (void)snprintf(c.label, sizeof c.label, "%s:%" PRId64 " x%d", kind, nleaves, components);
  c.nroot_values = c.graph.nroots * components;
  c.nvalues = c.nroot_values + c.graph.leaf_span * components;
  c.values = job_allocate(c.nvalues, sizeof(double));
  c.petsc = petsc_prepare(&c.graph);
  petsc_set_values(c.petsc, c.values, c.values + c.nroot_values, components);
  visit(s, r, &c);
  petsc_free(c.petsc);
  free(c.values);
  graph_free(&c.graph);
}

static void visit_all(const settings *s, report *r, const number_list *widths,
                      forest_visit *visit) {
  static const number_list all_sizes = {6, {10, 100, 1000, 10000, 100000, 1000000}};
  static const number_list quick_sizes = {4, {10, 1000, 30000, 1000000}};
  const number_list *sizes = choose_list(s, &s->sizes, &quick_sizes, &all_sizes);
  if (job_size() == 1) job_print("The targets are for 2 ranks; on one, every edge is local.\n");
  for (int k = 0; s->cases.count ? k < s->cases.count : graph_kind(k) != NULL; k++)
    for (int i = 0; i < sizes->count; i++)
      for (int w = 0; w < widths->count; w++)
        visit_case(s, r, visit, s->cases.count ? s->cases.item[k] : graph_kind(k), sizes->item[i],
                   (int)widths->item[w]);
  report_summary(r);
}

static const number_list all_widths = {5, {1, 2, 3, 5, 8}}, quick_widths = {2, {1, 3}};

void bench_plug_in(const settings *s) {
  report r = {.size_name = "leaves",
              .scores = {{"speed-up", "plug-in", {"petsc"}, .mean_target = 1.5}}};
  visit_all(s, &r, choose_list(s, &s->components, &quick_widths, &all_widths), visit_plug_in);
}

void bench_forest(const settings *s) {
  report r = {
      .size_name = "leaves",
      .scores = {{"blocking", "seam", {"petsc"}, .mean_target = 2.5, .worst_target = 1},
                 {"split", "seam split", {"petsc"}, .mean_target = 2.5, .worst_target = 1}}};
  if (s->options.count > 1) r.scores[2] = (score){"#2 over #1", "seam #2", .rivals = {"seam"}};
  visit_all(s, &r, choose_list(s, &s->components, &quick_widths, &all_widths), visit_exchange);
}

void bench_forest_setup(const settings *s) {
  static const number_list one = {1, {1}};
  report r = {
      .size_name = "leaves",
      .scores = {{"seam.h", "seam", {"petsc"}, .mean_target = 1.2, .worst_target = 0.95},
                 {"plug-in", "plug-in", {"petsc"}, .mean_target = 1.2, .worst_target = 0.95}}};
  visit_all(s, &r, choose_list(s, &s->components, &one, &one), visit_life);
}

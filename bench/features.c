/* Every gather-scatter feature that a peer has too, one at a time. */
#include "petsc_peer.h"
#include "suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { IDS_AS_GIVEN, IDS_FLAGGED, IDS_PERMUTED } id_style;

typedef struct {
  const char *name;
  seam_type type;
  seam_op op;
  int components;
  id_style ids;
  bool transposed, split;
  const char *options;
} feature;

enum { MOST_COMPONENTS = 8 };

static const feature features[] = {
    {"f32 sum", .type = SEAM_F32, .op = SEAM_SUM},
    {"i32 sum", .type = SEAM_I32, .op = SEAM_SUM},
    {"i64 sum", .type = SEAM_I64, .op = SEAM_SUM},
    {"f64 prod", .type = SEAM_F64, .op = SEAM_PROD},
    {"i32 prod", .type = SEAM_I32, .op = SEAM_PROD},
    {"f64 min", .type = SEAM_F64, .op = SEAM_MIN},
    {"f32 max", .type = SEAM_F32, .op = SEAM_MAX},
    {"i32 min", .type = SEAM_I32, .op = SEAM_MIN},
    {"i64 max", .type = SEAM_I64, .op = SEAM_MAX},
    {"i32 or", .type = SEAM_I32, .op = SEAM_LOR},
    {"i32 bit and", .type = SEAM_I32, .op = SEAM_BAND},
    {"u8 max", .type = SEAM_U8, .op = SEAM_MAX},
    {"i32 maxloc", .type = SEAM_I32_I32, .op = SEAM_MAXLOC},
    {"i64 prefix", .type = SEAM_I64, .op = SEAM_COMMON_PREFIX},
    {"2 f64 sum", .type = SEAM_F64, .op = SEAM_SUM, .components = 2},
    {"8 f64 sum", .type = SEAM_F64, .op = SEAM_SUM, .components = MOST_COMPONENTS},
    {"3 f32 sum", .type = SEAM_F32, .op = SEAM_SUM, .components = 3},
    {"3 f64 max", .type = SEAM_F64, .op = SEAM_MAX, .components = 3},
    {"3 f32 min", .type = SEAM_F32, .op = SEAM_MIN, .components = 3},
    {"3 i32 max", .type = SEAM_I32, .op = SEAM_MAX, .components = 3},
    {"split", .type = SEAM_F64, .op = SEAM_SUM, .split = true},
    {"flagged", .type = SEAM_F64, .op = SEAM_SUM, .ids = IDS_FLAGGED},
    {"transposed", .type = SEAM_F64, .op = SEAM_SUM, .ids = IDS_FLAGGED, .transposed = true},
    {"flagged f32", .type = SEAM_F32, .op = SEAM_MAX, .ids = IDS_FLAGGED},
    {"permuted", .type = SEAM_F64, .op = SEAM_SUM, .ids = IDS_PERMUTED},
    {"generic", .type = SEAM_F64, .op = SEAM_SUM, .options = "isa=generic"},
    {"generic min", .type = SEAM_F64, .op = SEAM_MIN, .options = "isa=generic"},
    {"generic i32", .type = SEAM_I32, .op = SEAM_SUM, .options = "isa=generic"},
#ifdef __x86_64__
    {"avx2", .type = SEAM_F64, .op = SEAM_SUM, .options = "isa=avx2"},
#endif
};

typedef struct {
  const feature *feature;
  seam_field field;
  int64_t count; /* of values */
  seam_gs *gs;
  seam_sf *sf; /* the graph that PetscSF gets */
  gslib_plan gslib;
} trial;

static const char *run_seam(void *state) {
  const trial *t = state;
  const seam_call call = {.flags = t->feature->transposed ? SEAM_TRANSPOSE : 0};
  if (!t->feature->split)
    return failure_of(seam_gs_apply(t->gs, t->feature->op, 1, &t->field, &call));
  seam_request *request;
  seam_status status = seam_gs_begin(t->gs, t->feature->op, 1, &t->field, &call, &request);
  return failure_of(status ? status : seam_wait(&request));
}

static const char *run_forest(void *state) {
  const trial *t = state;
  const seam_field *f = &t->field;
  const seam_status status = seam_sf_reduce(t->sf, t->feature->op, 1, f, f, NULL);
  return failure_of(status ? status : seam_sf_bcast(t->sf, SEAM_REPLACE, 1, f, f, NULL));
}

static const char *run_gslib(void *state) {
  const trial *t = state;
  gslib_apply(&t->gslib, &t->field, t->feature->op, t->feature->transposed);
  return NULL;
}

/* Values that are exact in any order; with a `scale` of 0, also stable under repetition. */
static void fill(const trial *t, int scale) {
  for (int64_t i = 0; i < t->count; i++) {
    const int drawn = (int)(mesh_hash((uint64_t)i) % 16);
    const int value = scale * (t->feature->op == SEAM_PROD ? drawn % 2 * 2 - 1 : drawn + 1);
    switch (t->field.type) {
    case SEAM_F64: ((double *)t->field.data)[i] = value; break;
    case SEAM_F32: ((float *)t->field.data)[i] = (float)value; break;
    case SEAM_I32: ((int32_t *)t->field.data)[i] = value; break;
    case SEAM_U8: ((uint8_t *)t->field.data)[i] = (uint8_t)value; break;
    case SEAM_I32_I32: ((int64_t *)t->field.data)[i] = value + ((int64_t)(value % 3) << 32); break;
    default: ((int64_t *)t->field.data)[i] = value;
    }
  }
}

static void require_agreement(const trial *t, const contender *all, int count) {
  const size_t bytes = (size_t)t->count * sizeof(double);
  void *expected = job_allocate(t->count, sizeof(double));
  for (int i = 0; i < count; i++) {
    if (!all[i].run) continue;
    fill(t, 1);
    run_contender(&all[i]);
    /* Transposed, gslib leaves partial sums in flagged entries. */
    for (int64_t j = 0; t->feature->transposed && j < t->count; j++)
      if (t->gslib.problem->points.ids[j] < 0) ((double *)t->field.data)[j] = 0;
    if (i == 0) memcpy(expected, t->field.data, bytes);
    job_require(memcmp(expected, t->field.data, bytes) == 0, "%s: %s differs from Seam",
                t->feature->name, all[i].name);
  }
  free(expected);
}

/* Flagged ids leave each id one owner, as gs_unique does. */
static int64_t *restyle(const mesh_points *points, id_style style) {
  int64_t *ids = job_allocate(points->n, sizeof *ids),
          *first = job_allocate(points->n, sizeof *first);
  const int64_t here = (int64_t)job_rank() << 32;
  for (int64_t i = 0; i < points->n; i++) first[i] = here + i;
  combine_by_id(points, MPI_MIN, first);
  for (int64_t i = 0; i < points->n; i++) {
    const int64_t other =
        style == IDS_PERMUTED ? (int64_t)(mesh_hash((uint64_t)i) % (uint64_t)(i + 1)) : i;
    ids[i] = other < i ? ids[other] : 0;
    ids[other] = style == IDS_FLAGGED && first[i] != here + i ? -points->ids[i] : points->ids[i];
  }
  free(first);
  return ids;
}

static void measure(const suite *s, problem p, const char *label, const feature *f) {
  p.points.ids = restyle(&p.points, f->ids);
  trial t = {f, .count = p.points.n * (f->components ? f->components : 1),
             .gslib = {.library = s->settings->gslib, .problem = &p}};
  t.field = (seam_field){
      .data = job_allocate(t.count, sizeof(double)), .type = f->type, .components = f->components};
  memset(t.field.data, 0, (size_t)t.count * sizeof(double));
  job_require_seam(seam_gs_create(s->settings->contexts[0], p.points.n, p.points.ids,
                                  f->ids == IDS_FLAGGED ? "ids=gslib" : f->options, &t.gs));
  gslib_create(&t.gslib);
  petsc_forest *petsc = NULL;
  if (f->ids != IDS_FLAGGED && petsc_has_kernel(f->type)) {
    petsc = petsc_gather_scatter(&p.points);
    petsc_set_fold(petsc, &t.field, f->op);
    graph g = graph_of_points(&p.points);
    job_require_seam(seam_sf_create(s->settings->contexts[0], g.nroots, g.nleaves, g.leaves,
                                    g.roots, f->options, &t.sf));
    graph_free(&g);
  }
  const bool in_gslib = t.gslib.library && gslib_has_kernel(f->type, f->op);
  const contender all[] = {{"seam", run_seam, &t, NULL},
                           {"petsc", petsc ? petsc_reduce_then_bcast : NULL, petsc, NULL},
                           {"gslib", in_gslib ? run_gslib : NULL, &t, NULL},
                           {"seam forest", petsc ? run_forest : NULL, &t, NULL}};
  require_agreement(&t, all, COUNT(all));
  fill(&t, 0);
  char named[LABEL_SIZE];
  (void)snprintf(named, sizeof named, "%s %s", label, f->name);
  report_measure(s->report, (report_case){.label = named, .size = p.total_points}, &(workload){0},
                 COUNT(all), all, s->settings->budget);
  if (petsc) petsc_free(petsc);
  gslib_destroy(&t.gslib);
  job_require_seam(seam_gs_destroy(&t.gs));
  job_require_seam(seam_sf_destroy(&t.sf));
  free(t.field.data);
  free(p.points.ids);
}

static void visit(const suite *s, problem *p, const char *label, int order) {
  (void)order;
  const char *only = s->settings->feature;
  for (int i = 0; i < COUNT(features); i++)
    if (!only || strcasestr(features[i].name, only)) measure(s, *p, label, &features[i]);
}

void bench_features(const settings *s) {
  static const number_list orders = {3, {2, 5, 8}}, sizes = {2, {20000, 1000000}};
  report r = {
      .size_name = "points",
      .scores = {{"speed-up", "seam", {"petsc", "gslib"}, .mean_target = 2, .worst_target = 1},
                 {"as forest", "seam forest", {"petsc"}, .worst_target = 1}}};
  suite_run(&(suite){.settings = s, .report = &r, .nfields = 1, .orders = &orders, .sizes = &sizes},
            visit);
}

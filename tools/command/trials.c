#include "trials.h"

#include "mesh.h"
#include "oracle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The oracle holds all ranks' graphs on each, so their size is set for the whole job. */
enum { RANDOM_ITEMS = 1500, FEWEST_ITEMS = 8, WIDE_ENTRY = 300 };

typedef struct {
  const char *name;
  bool whole_table; /* or only the types and operations that solvers use */
  bool is_forest, gslib_ids;
  int64_t n, nroots;
  int64_t *ids, *leaves;
  seam_remote *roots;
  oracle_graph *oracle;
} sample;

typedef struct {
  seam_ctx *ctx;
  const device_limits *limits;
  const sample *sample;
  int count;
  candidate *candidates;
  void **plans; /* NULL for a candidate that has failed */
  uint64_t seed;
} trial_run;

static int64_t random_items(void) {
  return RANDOM_ITEMS / job_size() > FEWEST_ITEMS ? RANDOM_ITEMS / job_size() : FEWEST_ITEMS;
}

static sample mesh_sample(const char *spec, int order) {
  mesh m;
  mesh_points points;
  mesh_error error = {""};
  job_require(mesh_open(spec, &m, &error) &&
                  mesh_number(&m, order, job_rank(), job_size(), &points, &error),
              "%s", error.text);
  mesh_free(&m);
  return (sample){.name = spec,
                  .n = points.n,
                  .ids = points.ids,
                  .oracle = oracle_ids(MPI_COMM_WORLD, points.n, points.ids, false)};
}

/* Sparse ids with about three copies each. With `flagged`, some are negative or 0. */
static sample random_ids_sample(bool flagged) {
  sample s = {.name = flagged ? "flagged ids" : "random ids",
              .whole_table = !flagged,
              .gslib_ids = flagged,
              .n = random_items()};
  s.ids = job_allocate(s.n, sizeof *s.ids);
  uint64_t random = oracle_mix(flagged, (uint64_t)job_rank());
  for (int64_t i = 0; i < s.n; i++) {
    s.ids[i] = (int64_t)(mesh_hash((uint64_t)oracle_below(&random, s.n * job_size() / 3)) >> 1) | 1;
    if (flagged && oracle_below(&random, 3) == 0) s.ids[i] *= -oracle_below(&random, 2);
  }
  s.oracle = oracle_ids(MPI_COMM_WORLD, s.n, s.ids, flagged);
  return s;
}

/* Either scattered leaves on any roots, or packed ones on a range of the next rank's roots. */
static sample forest_sample(bool scattered) {
  sample s = {.name = scattered ? "random forest" : "ring forest",
              .whole_table = scattered,
              .is_forest = true,
              .n = random_items(),
              .nroots = random_items()};
  s.roots = job_allocate(s.n, sizeof *s.roots);
  s.leaves = scattered ? job_allocate(s.n, sizeof *s.leaves) : NULL;
  uint64_t random = oracle_mix(2, (uint64_t)job_rank());
  for (int64_t i = 0; i < s.n; i++) {
    s.roots[i] = (seam_remote){(job_rank() + 1) % job_size(), i};
    if (!scattered) continue;
    s.roots[i].rank = (int32_t)oracle_below(&random, job_size());
    s.roots[i].index = oracle_below(&random, s.nroots);
    s.leaves[i] = 2 * (s.n - 1 - i) + oracle_below(&random, 2);
  }
  s.oracle = oracle_forest(MPI_COMM_WORLD, s.nroots, s.n, s.leaves, s.roots);
  return s;
}

static void note_failure(candidate *c, const sample *s, const char *cause) {
  if (!c->failure[0]) snprintf(c->failure, sizeof c->failure, "%s: %s", s->name, cause);
}

/* A pass must be of what the report names. */
static void confirm(candidate *c, const sample *s, char name[NAME_SIZE], const char *in_use) {
  if (!name[0]) snprintf(name, NAME_SIZE, "%s", in_use);
  if (strcmp(name, in_use) != 0) note_failure(c, s, "the plan does not use what it was asked to");
}

static void *create_plan(seam_ctx *ctx, const sample *s, candidate *c) {
  char options[4 * NAME_SIZE];
  snprintf(options, sizeof options, "%s%s %s%s %s", c->transport[0] ? "transport=" : "",
           c->transport, c->isa[0] ? "isa=" : "", c->isa, s->gslib_ids ? "ids=gslib" : "");
  seam_gs *gs = NULL;
  seam_sf *sf = NULL;
  seam_plan_info info;
  if (s->is_forest ? seam_sf_create(ctx, s->nroots, s->n, s->leaves, s->roots, options, &sf)
                   : seam_gs_create(ctx, s->n, s->ids, options, &gs)) {
    note_failure(c, s, seam_last_error());
    return NULL;
  }
  job_require_seam(sf ? seam_sf_info(sf, &info) : seam_gs_info(gs, &info));
  confirm(c, s, c->transport, sf ? seam_sf_transport(sf) : seam_gs_transport(gs));
  confirm(c, s, c->isa, info.isa);
  return sf ? (void *)sf : (void *)gs;
}

static void destroy_plan(const sample *s, void *plan) {
  seam_gs *gs = plan;
  seam_sf *sf = plan;
  if (plan) job_require_seam(s->is_forest ? seam_sf_destroy(&sf) : seam_gs_destroy(&gs));
}

/* A rank that sees a wrong result goes on exchanging, since its peers do. */
static void try_case(trial_run *run, oracle_case c) {
  c.seed = ++run->seed;
  c.split = mesh_hash(c.seed) & 1;
  c.extremes = mesh_hash(c.seed) & 2 && !run->limits->flushes_subnormals;
  c.mixed_spaces = !run->sample->whole_table && mesh_hash(c.seed) & 4;
  oracle_trial *trial = oracle_prepare(run->sample->oracle, &c);
  for (int k = 0; k < run->count; k++) {
    if (!run->plans[k]) continue;
    if (run->candidates[k].device && c.op == SEAM_SUM_INVARIANT &&
        !oracle_pin_to_host(trial, run->plans[k]))
      note_failure(&run->candidates[k], run->sample, oracle_failure());
    oracle_use_device(run->candidates[k].device ? run->ctx : NULL);
    oracle_start(trial, run->plans[k]);
    if (!oracle_finish(trial)) note_failure(&run->candidates[k], run->sample, oracle_failure());
    run->candidates[k].exchanges++;
  }
  oracle_trial_free(trial);
}

/* Flagged ids need an identity for groups with no contributor, and SEAM_REPLACE has none. */
static seam_op last_op(const sample *s) {
  return s->whole_table ? ORACLE_LAST_OP : s->gslib_ids ? SEAM_MAX : SEAM_REPLACE;
}

static void try_exchange(trial_run *run, oracle_exchange exchange) {
  bool whole = run->sample->whole_table;
  for (seam_type type = SEAM_F64; type <= (whole ? ORACLE_LAST_TYPE : SEAM_I64); type++)
    for (seam_op op = SEAM_SUM; op <= last_op(run->sample); op++) {
      seam_field field = {.type = type, .size = type == SEAM_OPAQUE ? 5 : 0};
      if (oracle_legal(type, op) && !run->limits->refused[type][op])
        try_case(run,
                 (oracle_case){.exchange = exchange, .op = op, .nfields = 1, .fields = {field}});
    }

  const seam_field one = {.type = SEAM_F64}, three = {.type = SEAM_F64, .components = 3};
  oracle_case c = {.exchange = exchange, .op = SEAM_SUM, .nfields = 3, .fields = {one, one, one}};
  try_case(run, c);
  c.fields[0] = three;
  c.fields[1].type = SEAM_I32;
  c.layout = ORACLE_ANY_LAYOUT;
  try_case(run, c);
  c.fields[0].components = WIDE_ENTRY; /* for the transports' paths for large messages */
  if (whole) try_case(run, c);
}

static void try_forest_extras(trial_run *run) {
  oracle_case c = {.nfields = 1, .fields = {{.type = SEAM_F64, .components = 2}}};
  for (c.exchange = ORACLE_FETCH_AND_OP; c.exchange <= ORACLE_SCATTER; c.exchange++) {
    c.op = c.exchange == ORACLE_FETCH_AND_OP ? SEAM_SUM : SEAM_REPLACE;
    try_case(run, c);
  }
}

/* Frees the sample. */
static void try_sample(seam_ctx *ctx, trial_run *run, sample s) {
  job_progress("checking %s", s.name);
  run->sample = &s;
  for (int k = 0; k < run->count; k++)
    run->plans[k] =
        run->candidates[k].failure[0] ? NULL : create_plan(ctx, &s, &run->candidates[k]);
  try_exchange(run, s.is_forest ? ORACLE_BCAST : ORACLE_GS);
  if (s.gslib_ids) try_exchange(run, ORACLE_GS_TRANSPOSED);
  if (s.is_forest) try_exchange(run, ORACLE_REDUCE);
  if (s.is_forest) try_forest_extras(run);
  for (int k = 0; k < run->count; k++) {
    job_agree(!run->candidates[k].failure[0], run->candidates[k].failure);
    destroy_plan(&s, run->plans[k]);
  }
  oracle_graph_free(s.oracle);
  free(s.ids);
  free(s.leaves);
  free(s.roots);
  run->sample = NULL;
}

void run_trials(seam_ctx *ctx, const device_limits *limits, int count, candidate *candidates) {
  trial_run run = {.ctx = ctx,
                   .limits = limits,
                   .count = count,
                   .candidates = candidates,
                   .plans = job_allocate(count, sizeof(void *))};
  try_sample(ctx, &run, mesh_sample("box:4x3x3", 7));
  try_sample(ctx, &run, mesh_sample("turned:4", 4));
  try_sample(ctx, &run, mesh_sample("unstructured:100", 3));
  try_sample(ctx, &run, random_ids_sample(false));
  try_sample(ctx, &run, random_ids_sample(true));
  try_sample(ctx, &run, forest_sample(true));
  try_sample(ctx, &run, forest_sample(false));
  oracle_use_device(NULL);
  free(run.plans);
}

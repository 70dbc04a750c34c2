#include "problem.h"

#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { CACHE_LINE = 64, IDS_PER_ROUND = 1 << 23 };

void combine_by_id(const mesh_points *points, MPI_Op op, int64_t *values) {
  bool sum = op == MPI_SUM;
  int count = points->id_limit < IDS_PER_ROUND ? (int)points->id_limit : IDS_PER_ROUND;
  int64_t *combined = job_allocate(count, sizeof *combined);
  for (int64_t first = 0; first < points->id_limit; first += count) {
    for (int k = 0; k < count; k++) combined[k] = sum ? 0 : INT64_MAX;
    for (int64_t i = 0; i < points->n; i++) {
      int64_t k = points->ids[i] - first;
      if (k < 0 || k >= count) continue;
      if (sum || values[i] < combined[k]) combined[k] = values[i] + (sum ? combined[k] : 0);
    }
    MPI_Allreduce(MPI_IN_PLACE, combined, count, MPI_INT64_T, op, MPI_COMM_WORLD);
    for (int64_t i = 0; i < points->n; i++) {
      int64_t k = points->ids[i] - first;
      if (k >= 0 && k < count) values[i] = combined[k];
    }
  }
  free(combined);
}

double test_value_on(int rank, int64_t position) {
  return (double)(1 + (mesh_hash((uint64_t)rank << 40 | (uint64_t)position) >> 44));
}

double test_value(int64_t position) { return test_value_on(job_rank(), position); }

/* Ranks on one node share its memory, so the mesh library's check of one rank is not enough. */
static void require_memory(const mesh *m, int order, int nfields) {
  enum { BYTES_PER_POINT = 80, BYTES_PER_ELEMENT = 400 }; /* ids, sums and set-up; numbering */
  MPI_Comm node;
  int neighbours;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &neighbours);
  MPI_Comm_free(&node);
  double points = (double)m->nelements * pow(order + 1, m->dimension) / job_size();
  double bytes =
      points * (BYTES_PER_POINT + 8 * nfields) + (double)m->nelements * BYTES_PER_ELEMENT;
  mesh_error error = {""};
  bool fits = mesh_check_memory(bytes * neighbours, "they", &error);
  job_require(fits, "%" PRId64 " elements of order %d are too many: %s", m->nelements, order,
              error.text);
}

static void open_problem(problem *p, const char *spec, int order, int nfields, bool aligned,
                         bool compact) {
  mesh m;
  mesh_error error = {""};
  job_require(mesh_open(spec, &m, &error), "%s", error.text);
  require_memory(&m, order, nfields);
  job_require(!compact || mesh_partition(&m, job_size(), &error), "%s", error.text);
  *p = (problem){.dimension = m.dimension, .total_elements = m.nelements, .nfields = nfields};
  job_require(mesh_number(&m, order, job_rank(), job_size(), &p->points, &error), "%s", error.text);
  mesh_free(&m);
  int64_t limit = p->points.id_limit, n = p->points.n;
  job_require((double)limit == job_max((double)limit), "mesh '%s' differs between ranks", spec);
  p->total_points = job_sum(n);

  p->values = p->memory = job_allocate(n * nfields + CACHE_LINE, sizeof(double));
  while (aligned && (uintptr_t)p->values % CACHE_LINE) p->values++;
  p->sums = job_allocate(n, sizeof *p->sums);
  for (int64_t i = 0; i < n; i++) p->sums[i] = 1;
  combine_by_id(&p->points, MPI_SUM, p->sums);
  for (int64_t i = 0; i < n; i++) {
    if (p->sums[i] > p->max_multiplicity) p->max_multiplicity = p->sums[i];
    p->sums[i] = (int64_t)test_value(i);
  }
  p->max_multiplicity = (int64_t)job_max((double)p->max_multiplicity);
  combine_by_id(&p->points, MPI_SUM, p->sums);
}

void problem_open(problem *p, const char *spec, int order, int nfields, bool aligned) {
  open_problem(p, spec, order, nfields, aligned, false);
}

void problem_open_compact(problem *p, const char *spec, int order, int nfields) {
  open_problem(p, spec, order, nfields, false, true);
}

static int64_t bytes_of(const problem *p) {
  return p->points.n * p->nfields * (int64_t)sizeof *p->values;
}

static void upload(const problem *p) {
  if (p->device)
    job_require_seam(seam_device_write(p->device, p->on_device, 0, p->values, bytes_of(p), NULL));
}

void problem_move_to_device(problem *p, seam_ctx *ctx) {
  p->device = ctx;
  job_require_seam(seam_device_allocate(ctx, bytes_of(p), &p->on_device));
  time_on_device(ctx);
}

void problem_close(problem *p) {
  if (p->device) job_require_seam(seam_device_free(p->device, &p->on_device));
  time_on_device(NULL);
  mesh_points_free(&p->points);
  free(p->memory);
  free(p->sums);
}

void problem_verify(problem *p, const contender *c, int nfields, field_layout layout) {
  int64_t n = p->points.n, wrong = 0;
  int64_t point_step = layout == FIELDS_APART ? 1 : nfields;
  int64_t field_step = layout == FIELDS_APART ? n : 1;
  for (int f = 0; f < nfields; f++)
    for (int64_t i = 0; i < n; i++)
      p->values[i * point_step + f * field_step] = (f + 1) * test_value(i);
  upload(p);
  run_contender(c);
  if (p->device)
    job_require_seam(seam_device_read(p->device, p->on_device, 0, p->values, bytes_of(p), NULL));
  for (int f = 0; f < nfields; f++)
    for (int64_t i = 0; i < n; i++)
      wrong += p->values[i * point_step + f * field_step] != (double)((f + 1) * p->sums[i]);
  job_require(wrong == 0, "%s: %" PRId64 " of the %" PRId64 " values on rank %d are wrong", c->name,
              wrong, n * nfields, job_rank());
}

static void refresh(void *state) {
  problem *p = state;
  fill_small_values(p->values, p->points.n * p->nfields);
  upload(p);
}

workload problem_workload(problem *p) {
  return (workload){.refresh = refresh,
                    .state = p,
                    .max_runs = runs_before_overflow((double)p->max_multiplicity)};
}

gs_call gs_call_on(const problem *p, seam_gs *gs, seam_op op, int nfields, field_layout layout) {
  gs_call call = {.gs = gs, .op = op, .nfields = layout == FIELDS_APART ? nfields : 1};
  for (int f = 0; f < call.nfields; f++)
    call.fields[f] = (seam_field){.data = p->values + f * p->points.n,
                                  .type = SEAM_F64,
                                  .components = layout == FIELDS_APART ? 1 : nfields};
  for (int f = 0; f < call.nfields && p->device; f++) {
    call.fields[f].data = p->on_device;
    call.fields[f].offset = f * p->points.n * (int64_t)sizeof *p->values;
    call.fields[f].space = SEAM_DEVICE;
  }
  return call;
}

const char *gs_call_blocking(void *call) {
  gs_call *c = call;
  return failure_of(seam_gs_apply(c->gs, c->op, c->nfields, c->fields, NULL));
}

const char *gs_call_split(void *call) {
  gs_call *c = call;
  seam_request *request;
  seam_status status = seam_gs_begin(c->gs, c->op, c->nfields, c->fields, NULL, &request);
  return failure_of(status == SEAM_OK ? seam_wait(&request) : status);
}

const char *gs_call_field_by_field(void *call) {
  gs_call *c = call;
  seam_status status = SEAM_OK;
  for (int f = 0; f < c->nfields && status == SEAM_OK; f++)
    status = seam_gs_apply(c->gs, c->op, 1, &c->fields[f], NULL);
  return failure_of(status);
}

#include "device_limits.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

enum { LARGEST_VALUE = 16 };

/* This rank's `copies` entries share an id with no other rank. */
static seam_gs *local_plan(seam_ctx *ctx, int copies) {
  const int64_t ids[] = {job_rank() + 1, job_rank() + 1};
  seam_gs *gs = NULL;
  job_require_seam(seam_gs_create(ctx, copies, ids, "transport=mpi", &gs));
  return gs;
}

/* The library's message names the field, and then the cause. */
static void note_limit(device_limits *l, const char *message) {
  const char *cause = strstr(message, ", but ");
  char *reason = l->reasons[l->count];
  snprintf(reason, JOB_MESSAGE_SIZE, "some cases, since %.500s", cause ? cause + 6 : message);
  for (int i = 0; i < l->count; i++)
    if (strcmp(l->reasons[i], reason) == 0) return;
  l->count += l->count < MOST_LIMITS - 1;
}

/* A refusal ends its plan. Any other failure is left for the trials to report. */
static void find_refusals(seam_ctx *ctx, void *memory, device_limits *l) {
  seam_gs *gs = NULL;
  for (seam_type type = SEAM_F64; type <= ORACLE_LAST_TYPE; type++)
    for (seam_op op = SEAM_SUM; op <= ORACLE_LAST_OP; op++) {
      if (!oracle_legal(type, op)) continue;
      if (!gs) gs = local_plan(ctx, 1);
      const seam_field f = {.data = memory, .type = type, .size = 1, .space = SEAM_DEVICE};
      const seam_status status = seam_gs_apply(gs, op, 1, &f, NULL);
      if (job_max(status) == SEAM_OK) continue;
      char message[JOB_MESSAGE_SIZE];
      snprintf(message, sizeof message, "%s", seam_last_error());
      l->refused[type][op] = !job_agree(status != SEAM_ERR_UNAVAILABLE, message);
      if (l->refused[type][op]) note_limit(l, message);
      seam_gs_destroy(&gs);
    }
  job_require_seam(seam_gs_destroy(&gs));
}

static bool flushes_subnormals(seam_ctx *ctx, void *memory) {
  float values[] = {FLT_MIN / 4, FLT_MIN / 4};
  seam_gs *gs = local_plan(ctx, COUNT(values));
  const seam_field f = {.data = memory, .type = SEAM_F32, .space = SEAM_DEVICE};
  job_require_seam(seam_device_write(ctx, memory, 0, values, sizeof values, NULL));
  job_require_seam(seam_gs_apply(gs, SEAM_SUM, 1, &f, NULL));
  job_require_seam(seam_device_read(ctx, memory, 0, values, sizeof values, NULL));
  job_require_seam(seam_gs_destroy(&gs));
  return job_max(values[0] == 0) > 0;
}

void find_limits(seam_ctx *ctx, const char *device, device_limits *limits) {
  *limits = (device_limits){0};
  void *memory = NULL;
  /* CUDA and HIP have no such limit, so there a refusal or a flushed value is a fault. */
  if (strcmp(device, "cuda") == 0 || strcmp(device, "hip") == 0) return;
  if (job_max(seam_device_allocate(ctx, LARGEST_VALUE, &memory)) == SEAM_OK) {
    find_refusals(ctx, memory, limits);
    limits->flushes_subnormals = flushes_subnormals(ctx, memory);
  }
  if (limits->flushes_subnormals) note_limit(limits, "the device flushes f32 subnormals to zero");
  seam_device_free(ctx, &memory);
}

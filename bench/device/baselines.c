#include "baselines.h"

#include "job.h"
#include "kernels.h"

#include <stdlib.h>

/* The ids with several copies, in the order of their first entries. */
typedef struct {
  uint32_t count, pairs;
  uint32_t *starts, *entries;
} groups;

static groups find_groups(const mesh_points *points, bool pairs_first) {
  uint32_t *copies = job_allocate(points->id_limit, sizeof *copies);
  uint32_t *next = job_allocate(points->id_limit, sizeof *next); /* free place, plus 1 */
  groups g = {.starts = job_allocate(points->n + 1, sizeof *g.starts),
              .entries = job_allocate(points->n, sizeof *g.entries)};
  for (int64_t i = 0; i < points->n; i++) copies[points->ids[i]]++;
  for (int sweep = !pairs_first; sweep < 2; sweep++) {
    for (int64_t i = 0; i < points->n; i++) {
      const int64_t id = points->ids[i];
      if (copies[id] < 2 || next[id] || (sweep == 0 && copies[id] > 2)) continue;
      next[id] = g.starts[g.count] + 1;
      g.starts[g.count + 1] = g.starts[g.count] + copies[id];
      g.count++;
    }
    if (sweep == 0) g.pairs = g.count;
  }
  for (int64_t i = 0; i < points->n; i++)
    if (next[points->ids[i]]) g.entries[next[points->ids[i]]++ - 1] = (uint32_t)i;
  free(copies);
  free(next);
  return g;
}

/* Frees the words. */
static void *upload(seam_ctx *ctx, uint32_t *words, int64_t count) {
  void *memory = NULL;
  job_require_seam(seam_device_allocate(ctx, count * 4, &memory));
  job_require_seam(seam_device_write(ctx, memory, 0, words, count * 4, NULL));
  free(words);
  return memory;
}

static int64_t blocks_for(int64_t threads) {
  return (threads + SEAM_BLOCK_THREADS - 1) / SEAM_BLOCK_THREADS;
}

static seam_kernel kernel_on(const problem *p, const char *source, groups g) {
  void *entries = upload(p->device, g.entries, g.starts[g.count]);
  return (seam_kernel){source,
                       blocks_for(g.count),
                       {p->on_device, entries, upload(p->device, g.starts, g.count + 1)},
                       .numbers = {g.count, g.pairs}};
}

baseline baseline_copy(const problem *p) {
  const int64_t pairs = p->points.n / 2;
  baseline b = {p->device,
                {{COPY_KERNEL, blocks_for(pairs), {p->on_device}, .numbers = {(uint64_t)pairs}}}};
  job_require_seam(seam_device_allocate(p->device, 16 * pairs, &b.kernels->memory[1]));
  return b;
}

baseline baseline_two_kernels(const problem *p, int form) {
  const groups g = find_groups(&p->points, form);
  baseline b = {p->device, {kernel_on(p, GATHER_KERNEL, g)}};
  job_require_seam(seam_device_allocate(p->device, 8 * (int64_t)g.count, &b.kernels->memory[3]));
  b.kernels[1] = b.kernels[0];
  b.kernels[1].source = SCATTER_KERNEL;
  return b;
}

baseline baseline_fused(const problem *p, int form) {
  static const char *const sources[FUSED_FORMS] = {FUSED_KERNEL(512), FUSED_KERNEL(1024),
                                                   FUSED_KERNEL(2048)};
  const uint32_t staged = 512U << form;
  job_require(p->max_multiplicity <= staged, "the fused baseline takes up to %u copies of an id",
              staged);
  const groups g = find_groups(&p->points, false);
  uint32_t *firsts = job_allocate(g.count + 1, sizeof *firsts), blocks = 0;
  for (uint32_t end = 0; end < g.count; firsts[++blocks] = end)
    while (end < g.count && g.starts[end + 1] - g.starts[firsts[blocks]] <= staged) end++;
  baseline b = {p->device, {kernel_on(p, sources[form], g)}};
  b.kernels->blocks = blocks;
  b.kernels->memory[3] = upload(p->device, firsts, blocks + 1);
  return b;
}

void baseline_free(baseline *b) {
  for (int i = 1; i < COUNT(b->kernels->memory); i++)
    job_require_seam(seam_device_free(b->ctx, &b->kernels->memory[i]));
}

const char *baseline_run(void *state) {
  const baseline *b = state;
  seam_status status = seam_device_launch(b->ctx, &b->kernels[0], NULL);
  if (status == SEAM_OK && b->kernels[1].source)
    status = seam_device_launch(b->ctx, &b->kernels[1], NULL);
  return failure_of(status);
}

/* Runs a map: each step goes to its tuned kernel if it has one. */
#include "kernel/kernel.h"

enum { CACHE_LINE = 64 };
static long PREFETCH_ABOVE = 2 << 20; /* bytes of a field; about what a core's own caches hold */
__attribute__((constructor)) static void knob(void) {
  if (getenv("PF")) PREFETCH_ABOVE = atol(getenv("PF"));
}

INLINE void prefetch_step(const fold_step *step, const fold_array *a) {
  const char *at = a->base + step->ahead * a->step;
  for (const char *end = at + step->span * a->step; at < end; at += CACHE_LINE)
    __builtin_prefetch(at, 1);
}

void kernel_run(const kernel *k, const fold_map *map, const fold_operands *o) {
  if (!k->tuned || (map->mode == FOLD_MERGE_BEHIND && !k->commutes)) {
    fold_map_visit(map, o->reference, o);
    return;
  }
  const bool unit =
      o->width == 1 && o->sources.step == k->lane_size && o->entries.step == k->lane_size;
  step_kernel *const *by_form = unit ? k->tuned->unit : k->tuned->wide;
  const bool prefetching = map->sweep * o->entries.step > (size_t)PREFETCH_ABOVE;
  const uint32_t *at = map->words;
  for (const fold_step *step = map->steps, *end = step + map->nsteps; step < end; step++) {
    if (prefetching) prefetch_step(step, &o->entries);
    step_kernel *run = by_form[step->form];
    at = run ? run(step, at, o) : fold_step_visit(map, step, at, o->reference, o);
  }
}

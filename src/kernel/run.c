/* Runs a map: each step goes to its tuned kernel if it has one. */
#include "kernel/kernel.h"

void kernel_run(const kernel *k, const fold_map *map, const fold_operands *o) {
  if (!k->tuned || (map->mode == FOLD_MERGE_BEHIND && !k->commutes)) {
    fold_map_visit(map, o->reference, o);
    return;
  }
  const size_t bytes = map->sweep * o->entries.step;
  const size_t packed = o->width * k->lane_size;
  array_kind arrays = ARRAYS_WIDE;
  if (o->sources.step == packed && o->entries.step == packed && (o->width == 1 || o->width == 3))
    arrays = o->width == 3            ? ARRAYS_TRIPLE
             : bytes > STREAMED_ABOVE ? ARRAYS_STREAMED
                                      : ARRAYS_CACHED;
  step_kernel *const *by_form = k->tuned->steps[arrays];
  const uint32_t *at = map->words, *far = bytes > UNCACHED_ABOVE ? map->far : NULL;
  for (const fold_step *step = map->steps, *end = step + map->nsteps; step < end; step++) {
    for (int left = far ? step->nfar : 0; left > 0; left--)
      __builtin_prefetch(o->entries.base + *far++ * o->entries.step);
    step_kernel *run = by_form[step->form];
    const uint32_t *next = run ? run(step, at, o) : NULL;
    at = next ? next : fold_step_visit(map, step, at, o->reference, o);
  }
}

/* Runs a map: each step goes to its tuned kernel if it has one. */
#include "kernel/kernel.h"

/* `packed` says that both arrays have no gaps between their entries. */
static step_kernel *const *choose_steps(const kernel *k, const fold_map *map, size_t width,
                                        bool packed) {
  static step_kernel *const none[FORM_COUNT];
  if (!k->tuned || (!k->commutes && map->mode == FOLD_MERGE_BEHIND)) return none;
  return k->tuned->steps[packed && width <= 3 ? ARRAYS_UNIT + width - 1 : ARRAYS_WIDE];
}

static size_t bytes_reached(const fold_map *map, const fold_operands *o) {
  return map->reach * GREATER(o->sources.step, o->entries.step);
}

step_kernel *const *kernel_steps(const kernel *k, const fold_map *map, const fold_operands *o) {
  return outgrows_own_cache(bytes_reached(map, o)) ? NULL : choose_steps(k, map, o->width, true);
}

void kernel_run(const kernel *k, const fold_map *map, size_t first, size_t end, size_t shares,
                const fold_operands *o) {
  const size_t bytes = bytes_reached(map, o), entry_bytes = o->width * k->lane_size;
  /* A solver's other arrays push a field out of the last cache, so that one does not count. */
  bool prefetching = outgrows_own_cache(map->sweep ? bytes / shares : bytes);
  /* A sweep of flagged entries mostly copies, so prefetching pays only from memory. With its
   * indices and one more array, it needs about twice its bytes to stay in the last cache. */
  if (map->sweep && map->mode == FOLD_ASSIGN) prefetching = outgrows_last_cache(2 * bytes);
  step_kernel *const *by_form = choose_steps(
      k, map, o->width, o->sources.step == entry_bytes && o->entries.step == entry_bytes);
  const uint32_t *far = outgrows_last_cache(bytes) ? map->far : NULL;
  if (far && first) far += map->sections[first - 1].far;
  const fold_step *const stop = section_start(map, end);
  const unsigned modes = k->quiet ? quiet_begin() : 0;
  for (const fold_step *step = section_start(map, first); step < stop; step = step_after(step)) {
    for (int left = far ? step->nfar : 0; left > 0; left--)
      __builtin_prefetch(o->entries.base + *far++ * o->entries.step);
    run_step(k, by_form, map, step, o, prefetching);
  }
  if (k->quiet) quiet_end(modes);
}

#include "kernel/run.h"

step_kernel *const no_tuned_steps[FORM_COUNT];

__attribute__((noinline)) const uint32_t *run_untuned(const kernel *k, step_kernel *const *by_form,
                                                      const fold_map *map, const fold_step *step,
                                                      const uint32_t *at, const fold_operands *o) {
  step_kernel *many =
      by_form[step->form == FORM_GENERAL ? FORM_GENERAL : form_for_many(map->mode, step)];
  if (many) return many(step, at, o, false);
  const uint32_t *next = step->kind >= STEP_ALIGNED ? k->reference->blocks(step, at, o) : NULL;
  return next ? next : fold_step_visit(map, step, at, k->reference->fold, o);
}

void kernel_run(const kernel *k, const fold_map *map, size_t first, size_t end, size_t shares,
                const fold_operands *o) {
  static const fold_mark origin;
  const fold_mark *start = first ? &map->sections[first - 1] : &origin;
  const size_t bytes = bytes_reached(map, o);
  /* A solver's other arrays push a field out of the last cache, so that one does not count. */
  const bool prefetching = outgrows_own_cache(map->sweep ? bytes / shares : bytes);
  const size_t entry_bytes = o->width * k->lane_size;
  step_kernel *const *by_form = choose_steps(
      k, map, o->width, o->sources.step == entry_bytes && o->entries.step == entry_bytes);
  const uint32_t *at = map->words + start->word;
  const uint32_t *far = map->far && outgrows_last_cache(bytes) ? map->far + start->far : NULL;
  const fold_step *const last = map->steps + map->sections[end - 1].step;
  const unsigned modes = k->quiet ? quiet_begin() : 0;
  for (const fold_step *step = map->steps + start->step; step < last; step++) {
    for (int left = far ? step->nfar : 0; left > 0; left--)
      __builtin_prefetch(o->entries.base + *far++ * o->entries.step);
    step_kernel *run = by_form[step->form];
    at = run ? run(step, at, o, prefetching) : run_untuned(k, by_form, map, step, at, o);
  }
  if (k->quiet) quiet_end(modes);
}

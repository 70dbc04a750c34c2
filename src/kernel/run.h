/* Runs a map: each step goes to its tuned kernel if it has one. A short call's path is inline. */
#ifndef SEAM_KERNEL_RUN_H
#define SEAM_KERNEL_RUN_H

#include "kernel/kernel.h"
#include "kernel/quiet.h"

extern step_kernel *const no_tuned_steps[FORM_COUNT];

/* `packed` says that both arrays have no gaps between their entries. */
INLINE step_kernel *const *choose_steps(const kernel *k, const fold_map *map, size_t width,
                                        bool packed) {
  if (!k->tuned || (!k->commutes && map->mode == FOLD_MERGE_BEHIND)) return no_tuned_steps;
  if (packed && width == 1) return k->tuned->steps[ARRAYS_UNIT];
  return k->tuned->steps[packed && width == 3 ? ARRAYS_TRIPLE : ARRAYS_WIDE];
}

INLINE size_t bytes_reached(const fold_map *map, const fold_operands *o) {
  return map->reach * GREATER(o->sources.step, o->entries.step);
}

/* As a step_kernel, for a step that has none in `by_form`. */
const uint32_t *run_untuned(const kernel *k, step_kernel *const *by_form, const fold_map *map,
                            const fold_step *step, const uint32_t *at, const fold_operands *o);

/* For a whole map on arrays without gaps: the table that kernel_run_steps needs, or NULL if only
 * kernel_run will do. It does not depend on the arrays' addresses. */
INLINE step_kernel *const *kernel_steps(const kernel *k, const fold_map *map,
                                        const fold_operands *o) {
  return outgrows_own_cache(bytes_reached(map, o)) ? NULL : choose_steps(k, map, o->width, true);
}

INLINE void kernel_run_steps(const kernel *k, step_kernel *const *by_form, const fold_map *map,
                             const fold_operands *o) {
  const uint32_t *at = map->words;
  const unsigned modes = k->quiet ? quiet_begin() : 0;
  for (const fold_step *step = map->steps, *end = step + map->nsteps; step < end; step++) {
    step_kernel *run = by_form[step->form];
    at = run ? run(step, at, o, false) : run_untuned(k, by_form, map, step, at, o);
  }
  if (k->quiet) quiet_end(modes);
}

#endif

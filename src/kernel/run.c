/* Runs a map: each step goes to its tuned kernel if it has one. */
#include "kernel/kernel.h"

INLINE step_kernel *const *choose_steps(const kernel *k, const fold_map *map,
                                        const fold_operands *o) {
  static step_kernel *const none[FORM_COUNT];
  if (!k->tuned || (map->mode == FOLD_MERGE_BEHIND && !k->commutes)) return none;
  const size_t packed = o->width * k->lane_size;
  if (o->sources.step != packed || o->entries.step != packed) return k->tuned->steps[ARRAYS_WIDE];
  if (o->width != 1) return k->tuned->steps[o->width == 3 ? ARRAYS_TRIPLE : ARRAYS_WIDE];
  return k->tuned->steps[ARRAYS_UNIT];
}

void kernel_run(const kernel *k, const fold_map *map, size_t first, size_t end, size_t shares,
                const fold_operands *o) {
  static const fold_mark origin;
  const fold_mark *start = first ? &map->sections[first - 1] : &origin;
  /* Even on entries that were only just written: their writer is about to want the next tile. */
  const bool streamed = map->sweep * o->entries.step > STREAMED_ABOVE * shares;
  step_kernel *const *by_form = choose_steps(k, map, o);
  const uint32_t *at = map->words + start->word;
  const uint32_t *far =
      map->sweep * o->entries.step > UNCACHED_ABOVE && map->far ? map->far + start->far : NULL;
  const fold_step *const last = map->steps + map->sections[end - 1].step;
  for (const fold_step *step = map->steps + start->step; step < last; step++) {
    for (int left = far ? step->nfar : 0; left > 0; left--)
      __builtin_prefetch(o->entries.base + *far++ * o->entries.step);
    step_kernel *run = by_form[step->form];
    const uint32_t *next = run ? run(step, at, o, streamed) : NULL;
    if (!next && step->kind >= STEP_ALIGNED) next = k->reference->blocks(step, at, o);
    at = next ? next : fold_step_visit(map, step, at, o->reference, o);
  }
}

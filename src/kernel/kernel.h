/* Kernels run fold maps on host memory. They know nothing of MPI.
 *
 * A kernel folds one lane type with one operation: a complex sum is two real ones, and replacing
 * copies words. Reference kernels cover the whole table, and tuned ones, compiled once for each
 * instruction set, override what solvers use most. */
#ifndef SEAM_KERNEL_KERNEL_H
#define SEAM_KERNEL_KERNEL_H

#include "base/options.h"
#include "base/types.h"
#include "kernel/cache.h"
#include "kernel/forms.h"
#include "kernel/map.h"
#include "kernel/quiet.h"

typedef struct {
  char *base;
  size_t step;       /* bytes from one entry to the next */
  seam_type storage; /* of narrow lanes: a narrow float, or SEAM_F32 */
} fold_array;

typedef struct {
  fold_array sources, entries;
  size_t width; /* adjacent lanes in an entry */
} fold_operands;

/* The roots of a fetch-and-op, each with the terms that it gathered. */
typedef struct {
  uint32_t count;
  const uint32_t *roots;
  const uint32_t *starts; /* count + 1 offsets into the terms */
  const bool *opens_rank; /* for each term: whether it is its rank's first for that root */
} scan_plan;

/* If `prefetching`, the arrays have outgrown the core's caches. */
typedef void step_kernel(const fold_step *step, const fold_operands *operands, bool prefetching);

/* Folds two arrays into `to` and, unless it is NULL, into `also`. Either may be `a` or `b`.
 * A mean is left undivided. */
typedef void array_loop(const char *a, const char *b, char *to, char *also, size_t bytes);

typedef enum {
  ARRAYS_UNIT,   /* one lane in an entry */
  ARRAYS_PAIR,   /* two */
  ARRAYS_TRIPLE, /* three */
  ARRAYS_WIDE,   /* anything else */
  ARRAYS_COUNT
} array_kind;

typedef struct {
  array_loop *arrays;
  step_kernel *steps[ARRAYS_COUNT][FORM_COUNT]; /* NULL leaves a form to the reference kernel */
} tuned_kernel;

/* Folds the terms (the sources) into the roots (the entries), and replaces each term with what its
 * root held before it. */
typedef void scan_kernel(const scan_plan *plan, const fold_operands *operands);

typedef struct {
  fold_visitor *fold;
  bool (*blocks)(const fold_step *step,
                 const fold_operands *o); /* false if it leaves them to that */
  scan_kernel *scan;
} reference_kernel;

/* Indexed by operation; NULL where there is no such kernel. */
extern const reference_kernel *const reference_kernels[LANE_COUNT];
typedef const tuned_kernel *const tuned_kernels[LANE_COUNT][LANE_OP_COUNT];

/* Why an instruction set cannot run here, or NULL. */
const char *isa_unavailable_reason(isa_id isa);

/* The named one or, for ISA_AUTO, the best that runs here. */
isa_id isa_resolve(isa_id isa);

typedef struct {
  const tuned_kernel *tuned; /* or NULL */
  const reference_kernel *reference;
  uint32_t lanes; /* in a value */
  uint8_t lane_size;
  uint8_t lane, op; /* a lane_type and its operation, by which a device finds its own kernel */
  bool commutes;
  bool quiet; /* its steps run between the calls of quiet.h */
} kernel;

/* For a legal pair, and values of `size` bytes. */
kernel kernel_select(isa_id isa, seam_op op, seam_type type, uint32_t size);

/* Runs the map's sections from `first` up to `end`, which is later. This core has one of `shares`
 * parts of the whole map. */
void kernel_run(const kernel *k, const fold_map *map, size_t first, size_t end, size_t shares,
                const fold_operands *operands);

/* A short call's path is inline. For a whole map on arrays without gaps: the table that
 * kernel_run_steps needs, or NULL if only kernel_run will do. The addresses do not matter. */
step_kernel *const *kernel_steps(const kernel *k, const fold_map *map, const fold_operands *o);

INLINE void run_step(const kernel *k, step_kernel *const *by_form, const fold_map *map,
                     const fold_step *step, const fold_operands *o, bool prefetching) {
  step_kernel *run = by_form[step->form];
  if (run || (run = by_form[step->general_form]))
    run(step, o, prefetching);
  else if (step->kind < STEP_ALIGNED || !k->reference->blocks(step, o))
    fold_step_visit(map->mode, step, k->reference->fold, o);
}

INLINE void kernel_run_steps(const kernel *k, step_kernel *const *by_form, const fold_map *map,
                             const fold_operands *o) {
  const unsigned modes = k->quiet ? quiet_begin() : 0;
  const fold_step *const end = (const fold_step *)map->sections;
  for (const fold_step *step = section_start(map, 0); step < end; step = step_after(step))
    run_step(k, by_form, map, step, o, false);
  if (k->quiet) quiet_end(modes);
}

#endif

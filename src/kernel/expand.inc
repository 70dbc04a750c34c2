/* Turns the rows of tuned.c into functions and their table.
 *
 * Every kernel gets a function for every form and layout. Only those that the table then names are
 * compiled. Macros choose the loop, as inlining all to keep one would triple the build time. */

#define LANE_NUMBER(enumerator, lane, ...) LANE_OF_##lane = (enumerator),
enum { FOR_EACH_LANE_TYPE(LANE_NUMBER) };

#define SORTS(op) ((int)(op) == SEAM_SUM_INVARIANT)

/* clang-format off */
#define UNIT_LOOP(lane, op, orders, kind)                                                          \
  ((kind) == STEP_SWEPT ? fold_swept_##lane##_unit :                                               \
   (kind) == STEP_MANY ? fold_many_##lane##_unit :                                                 \
   (kind) == STEP_RUNS ? fold_runs_##lane##_unit :                                                 \
   (kind) < STEP_ALIGNED ? fold_listed_##lane##_unit :                                             \
   (kind) == STEP_STRIDED || SORTS(op) ? fold_##orders##_orders_singly_##lane :                    \
   fold_##orders##_orders_in_vectors_##lane)
#define WIDE_LOOP(lane, kind)                                                                      \
  ((kind) == STEP_SWEPT ? fold_swept_##lane##_wide :                                               \
   (kind) == STEP_MANY ? fold_many_##lane##_wide :                                                 \
   (kind) == STEP_RUNS ? fold_runs_##lane##_wide :                                                 \
   (kind) < STEP_ALIGNED ? fold_listed_##lane##_wide : fold_blocks_##lane##_wide)

#define DEFINE_STEP(name, loop, layout_of, lane, two_loops, ...)                                   \
  __attribute__((unused)) static inline const uint32_t *name(                                      \
      const fold_step *step, const uint32_t *at, const fold_operands *o, bool prefetching) {       \
    const shape s = {__VA_ARGS__};                                                                 \
    const layout l = layout_of(o, sizeof(lane), prefetching);                                      \
    const layout cached = layout_of(o, sizeof(lane), false);                                       \
    return (two_loops) && !prefetching ? loop(s, &cached, step, at) : loop(s, &l, step, at);       \
  }
#define DEFINE_FORM(kind, mode, sources, entries, level, name, lane, op, orders, loops)            \
  DEFINE_STEP(name##_unit_##kind##_##mode##_##sources##_##entries,                                 \
              UNIT_LOOP(lane, op, orders, STEP_##kind), layout_unit, lane,                         \
              (loops) == 2 && (sources) == 0, op, STEP_##kind, FOLD_##mode, sources, entries)      \
  DEFINE_STEP(name##_triple_##kind##_##mode##_##sources##_##entries, WIDE_LOOP(lane, STEP_##kind), \
              layout_triple, lane, false, op, STEP_##kind, FOLD_##mode, sources, entries)          \
  DEFINE_STEP(name##_wide_##kind##_##mode##_##sources##_##entries, WIDE_LOOP(lane, STEP_##kind),   \
              layout_wide, lane, false, op, STEP_##kind, FOLD_##mode, sources, entries)
#define DEFINE_FUNCTIONS(name, lane, op, borrows, unit, wide, triple, orders, loops)               \
  FOR_EACH_FORM(DEFINE_FORM, name, lane, op, orders, loops)                                        \
  static void name##_arrays(const char *a, const char *b, char *to, char *also, size_t bytes) {    \
    const unsigned modes = needs_quiet(LANE_OF_##lane, op) ? quiet_begin() : 0;                    \
    fold_arrays_##lane(op, a, b, to, also, bytes);                                                 \
    if (needs_quiet(LANE_OF_##lane, op)) quiet_end(modes);                                         \
  }
FOR_EACH_KERNEL(DEFINE_FUNCTIONS)

/* Faces and edges may swap their columns, so replacing has no forms without sources. An invariant
 * sum has none with more terms than it sorts. */
#define TERMS(mode, sources, entries) ((sources) + (FOLD_##mode == FOLD_ASSIGN ? 0 : (entries)))
#define CHOOSE(own, borrowed, tuning, level, op, sources, terms)                                   \
  ((terms) <= (SORTS(op) ? 2 : 1) ? (borrowed) :                                                   \
   (tuning) < (level) || ((int)(op) == SEAM_REPLACE && (sources) == 0) ||                          \
   (SORTS(op) && (terms) > MAX_SORTED_TERMS) ? NULL : (own))
#define LIST_FORM(kind, mode, sources, entries, level, ...)                                        \
  LIST_STEPS(kind##_##mode##_##sources##_##entries, TUNE_##level, sources,                         \
             TERMS(mode, sources, entries), __VA_ARGS__)
#define LIST_STEPS(form, level, sources, terms, name, op, borrows, unit, wide, triple)             \
  .steps[ARRAYS_UNIT][FORM_##form] =                                                               \
      CHOOSE(name##_unit_##form, borrows##_unit_##form, unit, level, op, sources, terms),          \
  .steps[ARRAYS_WIDE][FORM_##form] =                                                               \
      CHOOSE(name##_wide_##form, borrows##_wide_##form, wide, level, op, sources, terms),          \
  .steps[ARRAYS_TRIPLE][FORM_##form] =                                                             \
      (triple) >= (level) && (sources) == 0 ? name##_triple_##form :                               \
      CHOOSE(name##_wide_##form, borrows##_wide_##form, wide, level, op, sources, terms),
#define DEFINE_KERNEL(name, lane, op, borrows, unit, wide, triple, orders, loops)                  \
  static const tuned_kernel name = {                                                               \
      name##_arrays,                                                                               \
      FOR_EACH_FORM(LIST_FORM, name, op, borrows, TUNE_##unit, TUNE_##wide, TUNE_##triple)};
FOR_EACH_KERNEL(DEFINE_KERNEL)

#define LIST_KERNEL(name, lane, op, ...) [LANE_OF_##lane][op] = &(name),
tuned_kernels TABLE = {FOR_EACH_KERNEL(LIST_KERNEL)};
/* clang-format on */

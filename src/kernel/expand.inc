/* Turns the rows of tuned.c into functions and their table.
 *
 * Every kernel gets a function for every form and layout. Only those that the table then names are
 * compiled. A kernel's forms of one kind share an inline loop, from which the compiler has already
 * dropped the other kinds and operations; that saves a sixth of the build time. */

#define LANE_NUMBER(enumerator, lane, ...) LANE_OF_##lane = (enumerator),
enum { FOR_EACH_LANE_TYPE(LANE_NUMBER) };

/* clang-format off */
#define DEFINE_LOOP(step_kind, loop, name, lane, operation, width)                                 \
  INLINE void name##_##step_kind(shape s, const fold_step *step, const fold_operands *o,           \
                                 bool prefetching) {                                               \
    s.op = (operation), s.kind = STEP_##step_kind;                                                 \
    loop(s, layout_of(o, width, sizeof(lane), prefetching), step);                                 \
  }
#define DEFINE_STEP(kind, mode, sources, entries, length, level, name, lane, op, width, loops)     \
  __attribute__((unused)) static inline void                                                       \
  name##_##kind##_##mode##_##sources##_##entries##_##length(                                       \
      const fold_step *step, const fold_operands *o, bool prefetching) {                           \
    const shape s = {op, STEP_##kind, FOLD_##mode, sources, (sources) + (entries), length,         \
                     step->divisor};                                                               \
    if ((entries) == ANY) fold_any_##lane(s, layout_of(o, width, sizeof(lane), prefetching), step);\
    else if ((loops) == 2 && (sources) == 0 && !prefetching) name##_##kind(s, step, o, false);     \
    else name##_##kind(s, step, o, prefetching);                                                   \
  }
#define DEFINE_LAYOUT(name, lane, op, layout, width, loops)                                        \
  DEFINE_LOOP(LIST, fold_list_##layout, name, lane, op, width)                                     \
  DEFINE_LOOP(SWEPT, fold_list_##layout, name, lane, op, width)                                    \
  DEFINE_LOOP(NEXT_SOURCE, fold_list_##layout, name, lane, op, width)                              \
  DEFINE_LOOP(NEXT_ENTRY, fold_list_##layout, name, lane, op, width)                               \
  DEFINE_LOOP(ALIGNED, fold_blocks_##layout, name, lane, op, width)                                \
  DEFINE_LOOP(HALF, fold_blocks_##layout, name, lane, op, width)                                   \
  DEFINE_LOOP(STRIDED, fold_blocks_##layout, name, lane, op, width)                                \
  FOR_EACH_FORM(DEFINE_STEP, name, lane, op, width, loops)
#define DEFINE_FUNCTIONS(name, lane, op, borrows, unit_level, wide_level, two_or_three, orders,    \
                         loops)                                                                    \
  DEFINE_LAYOUT(name##_unit, lane, op, lane##_unit, 1, loops)                                      \
  DEFINE_LAYOUT(name##_pair, lane, op, lane##_wide, 2, 1)                                          \
  DEFINE_LAYOUT(name##_triple, lane, op, lane##_wide, 3, 1)                                        \
  DEFINE_LAYOUT(name##_wide, lane, op, lane##_wide, 0, 1)                                          \
  FOR_EACH_ORDER_FORM(DEFINE_STEP, name##_unit, lane, op, 1, loops)                                \
  static void name##_arrays(const char *a, const char *b, char *to, char *also, size_t bytes) {    \
    const unsigned modes = needs_quiet(LANE_OF_##lane, op) ? quiet_begin() : 0;                    \
    fold_arrays_##lane(op, a, b, to, also, bytes);                                                 \
    if (needs_quiet(LANE_OF_##lane, op)) quiet_end(modes);                                         \
  }
FOR_EACH_KERNEL(DEFINE_FUNCTIONS)

/* Faces and edges may swap their columns, so replacing has no forms without sources. An invariant
 * sum has none with more terms than it sorts. */
#define CHOOSE(own, borrowed, has_level, op, sources, terms)                                       \
  ((terms) <= ((op) == SEAM_SUM_INVARIANT ? 2 : 1) ? (borrowed) :                                  \
   !(has_level) || ((op) == SEAM_REPLACE && (sources) == 0) ||                                     \
   ((op) == SEAM_SUM_INVARIANT && (terms) > MAX_SORTED_TERMS) ? NULL : (own))
#define LIST_STEP(kind, mode, sources, entries, length, level, arrays, name, borrows, op, has)     \
  .steps[arrays][FORM_##kind##_##mode##_##sources##_##entries##_##length] =                        \
      CHOOSE(name##_##kind##_##mode##_##sources##_##entries##_##length,                            \
             borrows##_##kind##_##mode##_##sources##_##entries##_##length,                         \
             (int)LEVEL_##has >= (int)LEVEL_##level, (int)(op), sources,                           \
             (sources) + (FOLD_##mode == FOLD_ASSIGN ? 0 : (entries))),
#define LAYOUT_own(name, layout) name##_##layout
#define LAYOUT_wide(name, layout) name##_wide
#define DEFINE_KERNEL(name, lane, op, borrows, unit_level, wide_level, two_or_three, orders, loops)\
  static const tuned_kernel name = {                                                               \
      name##_arrays,                                                                               \
      FOR_EACH_FORM(LIST_STEP, ARRAYS_UNIT, name##_unit, borrows##_unit, op, unit_level)           \
      FOR_EACH_ORDER_FORM(LIST_STEP, ARRAYS_UNIT, name##_unit, borrows##_unit, op, orders)         \
      FOR_EACH_FORM(LIST_STEP, ARRAYS_PAIR, LAYOUT_##two_or_three(name, pair),                     \
                    LAYOUT_##two_or_three(borrows, pair), op, wide_level)                          \
      FOR_EACH_FORM(LIST_STEP, ARRAYS_TRIPLE, LAYOUT_##two_or_three(name, triple),                 \
                    LAYOUT_##two_or_three(borrows, triple), op, wide_level)                        \
      FOR_EACH_FORM(LIST_STEP, ARRAYS_WIDE, name##_wide, borrows##_wide, op, wide_level)};
FOR_EACH_KERNEL(DEFINE_KERNEL)

#define LIST_KERNEL(name, lane, op, ...) [LANE_OF_##lane][op] = &(name),
tuned_kernels TABLE = {FOR_EACH_KERNEL(LIST_KERNEL)};
/* clang-format on */

/* The tuned kernels. Compiled once for each instruction set, with TABLE naming the result. */
#include "kernel/arithmetic.h"

#include <stddef.h>

/* What is constant in a kernel, so that every loop over it unrolls. */
typedef struct {
  int op;
  enum { NEVER, ALWAYS, IF_WANTED } prefetching;
  step_kind kind;
  fold_mode mode;
  int nsources, nentries;
} shape;

/* A copy of the operands, which the stores cannot alias. */
typedef struct {
  char *sources, *entries;
  ptrdiff_t source_step, entry_step;
  size_t width;
} layout;

INLINE layout layout_unit(const fold_operands *o, ptrdiff_t size) {
  return (layout){o->sources.base, o->entries.base, size, size, 1};
}

/* Only some tables use it. */
__attribute__((unused)) INLINE layout layout_triple(const fold_operands *o, ptrdiff_t size) {
  return (layout){o->sources.base, o->entries.base, 3 * size, 3 * size, 3};
}

INLINE layout layout_wide(const fold_operands *o, ptrdiff_t size) {
  (void)size;
  return (layout){o->sources.base, o->entries.base, (ptrdiff_t)o->sources.step,
                  (ptrdiff_t)o->entries.step, o->width};
}

enum {
  VECTOR_BYTES = 32, /* rows are short and unaligned, so wider vectors mostly split cache lines */
  CACHE_LINE = 64,
  PAGE = 4096,
  LOOKAHEAD = 64, /* groups */
  LONG_ROW = 64,  /* lanes that are worth a call to memcpy */
  BIG_ENDIAN_WORDS = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
};

/* Addresses as integers, since they run past the arrays' ends. */
typedef struct {
  uintptr_t at, pace;
  bool wanted; /* the sweep has outgrown the core's caches */
} prefetcher;

INLINE prefetcher prefetcher_of(const layout *l, const fold_step *step) {
  return (prefetcher){(uintptr_t)l->entries + step->ahead * (size_t)l->entry_step,
                      step->pace * (size_t)l->entry_step / 16,
                      step->ahead * (size_t)l->entry_step > STREAMED_ABOVE / 4};
}

/* Spread evenly among the stores, prefetches cost little; in a burst they stall. */
INLINE void prefetch_entries(shape s, prefetcher *p, int stores) {
  if (s.nsources > 0 || s.prefetching == NEVER) return;
  if (s.prefetching == IF_WANTED) {
    if (!p->wanted) return;
    const uintptr_t end = p->at + (size_t)prefetches_for(stores) * p->pace;
    for (uintptr_t line = p->at; line < end; line += CACHE_LINE) __builtin_prefetch((void *)line);
    p->at = end;
    return;
  }
  UNROLL for (int left = prefetches_for(stores); left > 0; left--, p->at += p->pace)
      __builtin_prefetch((void *)p->at);
}

/* Hardware prefetchers stop at the end of a page. */
INLINE void prefetch_words(shape s, const uint32_t *w) {
  if (s.nsources == 0 && s.prefetching == ALWAYS) __builtin_prefetch((void *)((uintptr_t)w + PAGE));
}

/* Lines of a message are in another core's cache, so writing them needs ownership early too. */
INLINE void prefetch_group(shape s, char *const *at) {
  UNROLL for (int j = 0; j < s.nsources; j++) __builtin_prefetch(at[j], 0);
  UNROLL for (int j = 0; j < s.nentries; j++) __builtin_prefetch(at[s.nsources + j], 1);
}

/* Finds the columns of the group listed at `w`, and returns the next. Column `counting` is not
 * listed; its index is `next`. */
INLINE const uint32_t *locate_group(shape s, const layout *l, const uint32_t *w, int counting,
                                    ptrdiff_t next, char **at) {
  UNROLL for (int j = 0; j < s.nsources + s.nentries; j++) {
    const ptrdiff_t index = j == counting ? next : *w++;
    at[j] =
        j < s.nsources ? l->sources + index * l->source_step : l->entries + index * l->entry_step;
  }
  return w;
}

/* A face or an edge: where each column is, and its bytes along and across the rows. */
typedef struct {
  char *at[MAX_COLUMNS];
  ptrdiff_t along[MAX_COLUMNS], across[MAX_COLUMNS];
} block;

INLINE block locate_block(shape s, const layout *l, const fold_column *c) {
  block b;
  UNROLL for (int j = 0; j < s.nentries; j++) {
    const bool listed = s.kind == STEP_STRIDED || (s.kind == STEP_HALF && j == 1);
    b.at[j] = l->entries + c[j].first * l->entry_step;
    b.along[j] = (listed ? c[j].along : 1) * l->entry_step;
    b.across[j] = c[j].across * l->entry_step;
  }
  return b;
}

#define UNROLL_TWICE _Pragma("GCC unroll 2")
#define SIZE ((ptrdiff_t)sizeof(LANE))
#define VECTOR (VECTOR_BYTES / (int)sizeof(LANE))
#define AT(address) (*(OF_LANE(stored) *)(address))

#define LANE u64
#include "kernel/lanes.inc"
#define LANE u32
#include "kernel/lanes.inc"
#define REAL
#define LANE f64
#include "kernel/lanes.inc"
#define LANE f32
#include "kernel/lanes.inc"

/* A kernel is a form in a family. A family is a lane, an operation and one of these variants: its
 * layout, its prefetching, and its body for blocks. */
#define VARIANT_plain unit, IF_WANTED, fold_blocks
#define VARIANT_cached unit, NEVER, fold_known_blocks
#define VARIANT_streamed unit, ALWAYS, fold_known_blocks
#define VARIANT_triple triple, IF_WANTED, fold_blocks
#define VARIANT_wide wide, IF_WANTED, fold_blocks

#define BODY_LIST(blocks) fold_lists
#define BODY_NEXT_SOURCE(blocks) fold_lists
#define BODY_NEXT_ENTRY(blocks) fold_lists
#define BODY_RUNS(blocks) fold_runs
#define BODY_ALIGNED(blocks) blocks
#define BODY_HALF(blocks) blocks
#define BODY_STRIDED(blocks) blocks

#define FAMILY_NAME(lane, op, variant) lane##_##op##_##variant
#define FAMILY_TRAITS(lane, op, variant) lane, SEAM_##op, VARIANT_##variant
#define KERNEL_NAME(family, ...) JOIN(FAMILY_NAME family, FORM_NAME(__VA_ARGS__))
#define APPLY(macro, ...) macro(__VA_ARGS__)

#define DEFINE(family, ...)                                                                        \
  APPLY(DEFINE_KERNEL, KERNEL_NAME(family, __VA_ARGS__), FAMILY_TRAITS family, __VA_ARGS__)
#define DEFINE_KERNEL(name, lane, op, arrays, prefetching, blocks, kind, mode, sources, entries)   \
  static const uint32_t *name(const fold_step *step, const uint32_t *at, const fold_operands *o) { \
    const shape s = {op, prefetching, STEP_##kind, FOLD_##mode, sources, entries};                 \
    const layout l = layout_##arrays(o, sizeof(lane));                                             \
    return JOIN(JOIN(BODY_##kind(blocks), lane), BODIES_##arrays)(s, &l, step, at);                \
  }
#define BODIES_unit unit
#define BODIES_triple wide
#define BODIES_wide wide
#define ITEM(family, ...) [FORM_NAME(__VA_ARGS__)] = KERNEL_NAME(family, __VA_ARGS__),

/* clang-format off */
/* `word` is the integer lane of the same size, which does the copying. */
#define ITEMS(lane, word, op, moving, in_place)                                                    \
  { COPY_FORMS(ITEM, (word, REPLACE, moving)) SOURCE_FORMS(ITEM, (lane, op, moving))               \
    IN_PLACE_FORMS(ITEM, (lane, op, in_place)) }
#define FOLDING_FORMS(X, family) SOURCE_FORMS(X, family) IN_PLACE_FORMS(X, family)

/* Faces and edges may swap their columns, so replacing has no kernels in place. */
#define REPLACING_FORMS(X, family) COPY_FORMS(X, family) SOURCE_FORMS(X, family)
#define TUNE_REPLACE(lane, word, op)                                                               \
  REPLACING_FORMS(DEFINE, (word, REPLACE, plain)) REPLACING_FORMS(DEFINE, (word, REPLACE, wide))   \
  static const tuned_kernel word##_REPLACE = {{                                                    \
      {REPLACING_FORMS(ITEM, (word, REPLACE, plain))}, {REPLACING_FORMS(ITEM, (word, REPLACE, plain))}, \
      {REPLACING_FORMS(ITEM, (word, REPLACE, wide))}, {REPLACING_FORMS(ITEM, (word, REPLACE, wide))}}};

/* Degrees of tuning: entries of one lane; of any width too; and everything. */
#define TUNE_UNIT(lane, word, op)                                                                  \
  FOLDING_FORMS(DEFINE, (lane, op, plain))                                                         \
  static const tuned_kernel lane##_##op = {{                                                       \
      ITEMS(lane, word, op, plain, plain), ITEMS(lane, word, op, plain, plain),                    \
      {COPY_FORMS(ITEM, (word, REPLACE, wide))}, {COPY_FORMS(ITEM, (word, REPLACE, wide))}}};
#define TUNE_WIDE(lane, word, op)                                                                  \
  FOLDING_FORMS(DEFINE, (lane, op, plain)) FOLDING_FORMS(DEFINE, (lane, op, wide))                 \
  static const tuned_kernel lane##_##op = {{                                                       \
      ITEMS(lane, word, op, plain, plain), ITEMS(lane, word, op, plain, plain),                    \
      ITEMS(lane, word, op, wide, wide), ITEMS(lane, word, op, wide, wide)}};
#define TUNE_FULLY(lane, word, op)                                                                 \
  SOURCE_FORMS(DEFINE, (lane, op, plain)) FOLDING_FORMS(DEFINE, (lane, op, wide))                  \
  IN_PLACE_FORMS(DEFINE, (lane, op, cached)) IN_PLACE_FORMS(DEFINE, (lane, op, streamed))          \
  IN_PLACE_FORMS(DEFINE, (lane, op, triple))                                                       \
  static const tuned_kernel lane##_##op = {{                                                       \
      ITEMS(lane, word, op, plain, cached), ITEMS(lane, word, op, plain, streamed),                \
      ITEMS(lane, word, op, wide, triple), ITEMS(lane, word, op, wide, wide)}};

/* Two terms commute, so an invariant sum takes the plain sum's kernels for them. */
#define INVARIANT_ITEMS(lane, word, moving, pairs, crowds)                                         \
  { COPY_FORMS(ITEM, (word, REPLACE, moving)) TWO_TERM_FORMS(ITEM, (lane, SUM, moving))            \
    RAW_FORMS(ITEM, (lane, SUM_INVARIANT, plain))                                                  \
    PAIR_FORMS(ITEM, (lane, SUM, pairs)) CROWD_FORMS(ITEM, (lane, SUM_INVARIANT, crowds)) }
#define TUNE_LIKE_FULLY(lane, word, op)                                                            \
  CROWD_FORMS(DEFINE, (lane, op, streamed)) RAW_FORMS(DEFINE, (lane, op, plain))                   \
  static const tuned_kernel lane##_##op = {{INVARIANT_ITEMS(lane, word, plain, cached, streamed),  \
                                            INVARIANT_ITEMS(lane, word, plain, streamed, streamed)}};
#define TUNE_LIKE_WIDE(lane, word, op)                                                             \
  CROWD_FORMS(DEFINE, (lane, op, plain)) RAW_FORMS(DEFINE, (lane, op, plain))                      \
  static const tuned_kernel lane##_##op = {{INVARIANT_ITEMS(lane, word, plain, plain, plain),      \
                                            INVARIANT_ITEMS(lane, word, plain, plain, plain)}};

/* The build time goes where users are. AVX-512 adds little at this vector width, so it leaves most
 * operations to AVX2's table; and on x86-64 the portable table is only a last resort. */
#if defined(__AVX512F__)
#define TUNED_U64(X) X(REPLACE, u64, u64, REPLACE) X(UNIT, u64, u64, MIN) X(UNIT, u64, u64, MAX)
#define TUNED_U32(X)
#define TUNED_F64(X) X(FULLY, f64, u64, SUM) X(LIKE_FULLY, f64, u64, SUM_INVARIANT)
#define TUNED_F32(X)
#else
#if defined(__x86_64__) && !defined(__AVX2__)
#define TUNED_INTEGER(X, lane) X(UNIT, lane, lane, SUM)
#define TUNED_REAL(X, lane, word, sum, extreme) X(WIDE, lane, word, SUM)
#else
#define TUNED_INTEGER(X, lane)                                                                     \
  X(WIDE, lane, lane, SUM) X(UNIT, lane, lane, PROD) X(UNIT, lane, lane, MIN) X(UNIT, lane, lane, MAX)
#define TUNED_REAL(X, lane, word, sum, extreme)                                                    \
  X(sum, lane, word, SUM) X(LIKE_##sum, lane, word, SUM_INVARIANT) X(UNIT, lane, word, PROD)       \
  X(extreme, lane, word, MIN) X(extreme, lane, word, MAX) X(UNIT, lane, word, MEAN)
#endif
#define TUNED_U64(X) X(REPLACE, u64, u64, REPLACE) TUNED_INTEGER(X, u64)
#define TUNED_U32(X) X(REPLACE, u32, u32, REPLACE) TUNED_INTEGER(X, u32)
#define TUNED_F64(X) TUNED_REAL(X, f64, u64, FULLY, WIDE)
#define TUNED_F32(X) TUNED_REAL(X, f32, u32, WIDE, UNIT)
#endif
#define TUNE(degree, lane, word, op) TUNE_##degree(lane, word, op)
#define ENTRY(degree, lane, word, op) [SEAM_##op] = &lane##_##op,
#define BY_OP(...) (const tuned_kernel *const[LANE_OP_COUNT]){NULL, __VA_ARGS__}

TUNED_U64(TUNE)
TUNED_U32(TUNE)
TUNED_F64(TUNE)
TUNED_F32(TUNE)

tuned_kernels TABLE = {[LANE_F64] = BY_OP(TUNED_F64(ENTRY)), [LANE_F32] = BY_OP(TUNED_F32(ENTRY)),
                       [LANE_U64] = BY_OP(TUNED_U64(ENTRY)), [LANE_U32] = BY_OP(TUNED_U32(ENTRY))};
/* clang-format on */

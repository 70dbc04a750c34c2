/* What the tuned kernels of every type share: finding their operands, and prefetching. */
#ifndef SEAM_KERNEL_SHAPE_H
#define SEAM_KERNEL_SHAPE_H

#include "kernel/arithmetic.h"

#define SIZE ((ptrdiff_t)sizeof(LANE))
#define AT(address) (((JOIN(stored, JOIN(LANE, 1)) *)(address))->lanes)

enum {
  CACHE_LINE = 64,
  PAGE = 4096,
  LOOKAHEAD = 64, /* groups */
  LONG_ROW = 64,  /* lanes that are worth a call to memcpy */
  BIG_ENDIAN_WORDS = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
};

/* A kernel's operation and form. All but the divisor are constant, so that loops over them unroll.
 */
typedef struct {
  int op;
  step_kind kind;
  fold_mode mode;
  int nsources, ncolumns, length;
  uint32_t divisor;
} shape;

/* Whether a column moves by one entry along a row. */
#define IS_ADJACENT(s, column)                                                                     \
  ((s).kind == STEP_ALIGNED || ((s).kind == STEP_HALF && (column) == 0))

/* A copy of the operands, which the stores cannot alias. */
typedef struct {
  char *sources, *entries;
  ptrdiff_t source_step, entry_step;
  size_t width;
  bool prefetching; /* the arrays have outgrown the core's caches */
} layout;

/* Entries are `width` lanes of `size` bytes without gaps or, for a width of 0, anything. */
INLINE layout layout_of(const fold_operands *o, size_t width, size_t size, bool prefetching) {
  return (layout){o->sources.base,
                  o->entries.base,
                  (ptrdiff_t)(width ? width * size : o->sources.step),
                  (ptrdiff_t)(width ? width * size : o->entries.step),
                  width ? width : o->width,
                  prefetching};
}

#define STEP_OF(s, l, column) ((column) < (s).nsources ? (l).source_step : (l).entry_step)
#define LOCATE(s, l, column, index)                                                                \
  (((column) < (s).nsources ? (l).sources : (l).entries) + (index)*STEP_OF(s, l, column))

/* Addresses as integers, since they run past the arrays' ends. */
typedef struct {
  uintptr_t at, pace;
} prefetcher;

INLINE prefetcher prefetcher_of(layout l, const fold_step *step) {
  return (prefetcher){(uintptr_t)l.entries + step->prefetch_from * (size_t)l.entry_step,
                      step->prefetch_pace * (size_t)l.entry_step / 16};
}

/* The part of the next tile that goes with this many indices of a sweep. Spread evenly among the
 * stores, prefetches cost little; in a burst they stall. */
INLINE void prefetch_tile(prefetcher *p, bool unit, step_kind kind, size_t indices) {
  const size_t period = prefetch_period(kind), bytes = indices * p->pace / period;
  for (size_t i = 0; unit && i * period < indices; i++)
    __builtin_prefetch((void *)(p->at + i * p->pace));
  for (size_t at = 0; !unit && at < bytes; at += CACHE_LINE)
    __builtin_prefetch((void *)(p->at + at));
  p->at += bytes;
}

/* Hardware prefetchers stop at the end of a page. */
INLINE void prefetch_words(const void *w) { __builtin_prefetch((void *)((uintptr_t)w + PAGE)); }

/* The j-th of `count` indices. They load in pairs, to spare the load ports. */
INLINE uint32_t index_among(const uint32_t *w, int j, int count) {
  if (j % 2 == 0 && j + 1 == count) return w[j];
  uint64_t both = 0;
  memcpy(&both, w + j - j % 2, sizeof both);
  return (uint32_t)(j % 2 == BIG_ENDIAN_WORDS ? both : both >> 32);
}

/* The next group of a list: its words, and the index of a column that counts up. */
typedef struct {
  const uint32_t *w;
  ptrdiff_t next;
} cursor;

/* The indices that each group has in a list. */
#define LISTED(s) ((s).ncolumns - ((s).kind >= STEP_NEXT_SOURCE))

INLINE cursor skip_groups(shape s, cursor c, ptrdiff_t count) {
  return (cursor){c.w + count * LISTED(s), c.next + count};
}

/* Finds the columns of the next `count` groups, and returns the cursor after them. */
INLINE cursor locate_groups(shape s, layout l, cursor c, int count, char **at) {
  UNROLL for (int j = 0; j < count * s.ncolumns; j++) {
    const int g = j / s.ncolumns, column = j % s.ncolumns;
    const int place = column - (s.kind == STEP_NEXT_SOURCE);
    at[j] = LOCATE(s, l, column,
                   place < 0 || place == LISTED(s)
                       ? c.next + g
                       : index_among(c.w, g * LISTED(s) + place, count * LISTED(s)));
  }
  return skip_groups(s, c, count);
}

/* Scattered misses in a large array overlap only if they are asked for early. Lines of a message
 * are in another core's cache, so writing them needs ownership early too. */
INLINE void prefetch_scattered(shape s, layout l, cursor c, int count) {
  char *at[2 * MAX_COLUMNS];
  locate_groups(s, l, skip_groups(s, c, LOOKAHEAD), count, at);
  UNROLL for (int j = 0; j < count * s.ncolumns; j++) {
    j % s.ncolumns < s.nsources ? __builtin_prefetch(at[j], 0) : __builtin_prefetch(at[j], 1);
  }
}

/* In an orderly list, the last source and the first entry lead the way up their arrays. */
INLINE void prefetch_orderly(shape s, layout l, cursor c) {
  char *at[MAX_COLUMNS];
  locate_groups(s, l, c, 1, at);
  __builtin_prefetch((void *)((uintptr_t)at[GREATER(s.nsources, 1) - 1] + PAGE), 0);
  __builtin_prefetch((void *)((uintptr_t)at[s.nsources] + PAGE), 1);
}

#endif

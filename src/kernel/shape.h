/* What the tuned kernels of every type share: finding their operands, and prefetching. */
#ifndef SEAM_KERNEL_SHAPE_H
#define SEAM_KERNEL_SHAPE_H

#include "kernel/arithmetic.h"

#include <stddef.h>

#define UNROLL_TWICE _Pragma("GCC unroll 2")
#define SIZE ((ptrdiff_t)sizeof(LANE))
#define AT(address) (((JOIN(stored, JOIN(LANE, 1)) *)(address))->lanes)
#define NO_GAPS ((const ptrdiff_t[MAX_COLUMNS]){0})

/* What is constant in a kernel, so that every loop over it unrolls. */
typedef struct {
  int op;
  step_kind kind;
  fold_mode mode;
  int nsources, nentries;
} shape;

/* Whether a column moves by one entry along a row. */
INLINE bool is_adjacent(shape s, int column) {
  return s.kind == STEP_ALIGNED || (s.kind == STEP_HALF && column == 0);
}

/* A copy of the operands, which the stores cannot alias. */
typedef struct {
  char *sources, *entries;
  ptrdiff_t source_step, entry_step;
  size_t width;
  bool prefetching; /* the arrays have outgrown the core's caches */
  bool unit;
} layout;

INLINE layout layout_unit(const fold_operands *o, ptrdiff_t size, bool prefetching) {
  return (layout){o->sources.base, o->entries.base, size, size, 1, prefetching, true};
}

INLINE layout layout_triple(const fold_operands *o, ptrdiff_t size, bool prefetching) {
  return (layout){o->sources.base, o->entries.base, 3 * size, 3 * size, 3, prefetching, false};
}

INLINE layout layout_wide(const fold_operands *o, ptrdiff_t size, bool prefetching) {
  (void)size;
  return (layout){o->sources.base,
                  o->entries.base,
                  (ptrdiff_t)o->sources.step,
                  (ptrdiff_t)o->entries.step,
                  o->width,
                  prefetching,
                  false};
}

enum {
  CACHE_LINE = 64,
  PAGE = 4096,
  LOOKAHEAD = 64, /* groups */
  LONG_ROW = 64,  /* lanes that are worth a call to memcpy */
  BIG_ENDIAN_WORDS = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
};

/* Addresses as integers, since they run past the arrays' ends. */
typedef struct {
  uintptr_t at, pace;
} prefetcher;

INLINE prefetcher prefetcher_of(const layout *l, const fold_step *step) {
  return (prefetcher){(uintptr_t)l->entries + step->prefetch_from * (size_t)l->entry_step,
                      step->prefetch_pace * (size_t)l->entry_step / 16};
}

/* Spread evenly among the stores, prefetches cost little; in a burst they stall. */
INLINE void prefetch_entries(const layout *l, prefetcher *p, int count) {
  if (l->unit) {
    for (int left = count; left > 0; left--, p->at += p->pace) __builtin_prefetch((void *)p->at);
    return;
  }
  const uintptr_t end = p->at + (size_t)count * p->pace;
  for (uintptr_t line = p->at; line < end; line += CACHE_LINE) __builtin_prefetch((void *)line);
  p->at = end;
}

/* Hardware prefetchers stop at the end of a page. */
INLINE void prefetch_words(const uint32_t *w) { __builtin_prefetch((void *)((uintptr_t)w + PAGE)); }

/* Lines of a message are in another core's cache, so writing them needs ownership early too. */
INLINE void prefetch_group(shape s, char *const *at) {
  UNROLL for (int j = 0; j < s.nsources; j++) __builtin_prefetch(at[j], 0);
  UNROLL for (int j = 0; j < s.nentries; j++) __builtin_prefetch(at[s.nsources + j], 1);
}

INLINE char *locate(const layout *l, bool source, ptrdiff_t index) {
  return source ? l->sources + index * l->source_step : l->entries + index * l->entry_step;
}

/* The j-th of `count` indices. They load in pairs, to spare the load ports. */
INLINE uint32_t index_among(const uint32_t *w, int j, int count) {
  if (j % 2 == 0 && j + 1 == count) return w[j];
  uint64_t both = 0;
  memcpy(&both, w + j - j % 2, sizeof both);
  return (uint32_t)(j % 2 == BIG_ENDIAN_WORDS ? both : both >> 32);
}

/* Finds the columns of the group listed at `w`, and returns the next. Column `counting` is not
 * listed; its index is `next`. */
INLINE const uint32_t *locate_group(shape s, const layout *l, const uint32_t *w, int counting,
                                    ptrdiff_t next, char **at) {
  const int ncolumns = s.nsources + s.nentries;
  UNROLL for (int j = 0; j < ncolumns; j++) {
    at[j] = locate(l, j < s.nsources,
                   j == counting  ? next
                   : counting < 0 ? index_among(w, j, ncolumns)
                                  : w[j - (j > counting)]);
  }
  return w + ncolumns - (counting >= 0);
}

/* The same for two groups in a list. */
INLINE void locate_two(shape s, const layout *l, const uint32_t *w, char **at) {
  const int ncolumns = s.nsources + s.nentries;
  UNROLL for (int j = 0; j < 2 * ncolumns; j++) {
    at[j] = locate(l, j % ncolumns < s.nsources, index_among(w, j, 2 * ncolumns));
  }
}

/* A face or an edge: where each column is, and its bytes along and across the rows. */
typedef struct {
  char *at[MAX_COLUMNS];
  ptrdiff_t along[MAX_COLUMNS], across[MAX_COLUMNS];
} block;

INLINE block locate_block(shape s, const layout *l, const fold_column *c) {
  block b;
  UNROLL for (int j = 0; j < s.nentries; j++) {
    b.at[j] = l->entries + c[j].first * l->entry_step;
    b.along[j] = (is_adjacent(s, j) ? 1 : c[j].along) * l->entry_step;
    b.across[j] = c[j].across * l->entry_step;
  }
  return b;
}

#endif

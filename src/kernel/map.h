/* The fold map: groups that each fold some sources into some entries, compiled into steps.
 *
 * Sources are read from one array and entries written in another, or in the same. No entry is in
 * two groups, so groups may run in any order. A step holds groups of one shape, as lists of indices
 * or as blocks that need none. */
#ifndef SEAM_KERNEL_MAP_H
#define SEAM_KERNEL_MAP_H

#include "base/memory.h"

/* What all of a group's entries receive. */
typedef enum {
  FOLD_ASSIGN,       /* fold(sources), or the identity if there are none */
  FOLD_MERGE,        /* fold(entries) op fold(sources) */
  FOLD_MERGE_BEHIND, /* fold(sources) op fold(entries) */
  FOLD_CHAIN         /* fold(entries, sources) */
} fold_mode;

/* How a step's groups are written in the map's words. */
typedef enum {
  STEP_LIST,        /* each group's sources, then its entries */
  STEP_SWEPT,       /* the same, in a sweep through one array */
  STEP_MANY,        /* only in forms: either of those, with groups of any size */
  STEP_NEXT_SOURCE, /* the first group's one source, which counts up; then each group's entries */
  STEP_NEXT_ENTRY,  /* the first group's one entry, which counts up; then each group's sources */
  STEP_RUNS,        /* fold_run: groups of one source and one entry */
  /* A face or an edge of an element: no sources, and a fold_column for each entry of a group. Along
   * a row, the columns move by ... */
  STEP_ALIGNED, /* 1 */
  STEP_HALF,    /* 1 and anything */
  STEP_STRIDED  /* anything */
} step_kind;

typedef struct {
  uint32_t first;
  int16_t along, across;
} fold_column;

static inline uint32_t column_entry(fold_column c, uint32_t row, uint32_t i) {
  return c.first + (uint32_t)c.across * row + (uint32_t)c.along * i;
}

/* A block's j-th column in ascending order. A pair's may be stored swapped, to suit the kernels. */
static inline fold_column block_column(const fold_column *block, uint32_t size, uint32_t j) {
  return block[j ^ (size == 2 && block[0].first > block[1].first)];
}

typedef struct {
  uint32_t length, rows;
  struct run_side {
    uint32_t first;
    int32_t along, across;
  } source, entry;
} fold_run;

/* The shapes that tuned kernels may have code for: kind, mode, sources, entries; for MANY, only
 * whether there are sources. `with` is passed on to X. */
/* clang-format off */
#define COPY_FORMS(X, with) /* the result is the one source, whatever the operation */             \
  X(with, NEXT_ENTRY, ASSIGN, 1, 1) X(with, RUNS, ASSIGN, 1, 1) X(with, LIST, ASSIGN, 1, 1)        \
  X(with, SWEPT, ASSIGN, 1, 1) X(with, SWEPT, ASSIGN, 1, 3) X(with, SWEPT, ASSIGN, 1, 7)
#define TWO_TERM_FORMS(X, with)                                                                    \
  X(with, NEXT_ENTRY, ASSIGN, 2, 1) X(with, SWEPT, ASSIGN, 2, 1) X(with, NEXT_SOURCE, MERGE, 1, 1) \
  X(with, NEXT_ENTRY, MERGE, 1, 1) X(with, LIST, MERGE, 1, 1) X(with, RUNS, MERGE, 1, 1)
#define SOURCE_FORMS(X, with)                                                                      \
  TWO_TERM_FORMS(X, with) X(with, NEXT_ENTRY, ASSIGN, 3, 1) X(with, NEXT_ENTRY, ASSIGN, 4, 1)      \
  X(with, SWEPT, ASSIGN, 4, 1) X(with, SWEPT, ASSIGN, 8, 1) X(with, MANY, ASSIGN, 1, 0)            \
  X(with, NEXT_SOURCE, MERGE, 1, 2) X(with, NEXT_SOURCE, MERGE, 1, 4) X(with, LIST, MERGE, 2, 1)   \
  X(with, LIST, MERGE, 3, 1) X(with, LIST, MERGE, 4, 1) X(with, MANY, MERGE, 1, 0)
#define RAW_FORMS(X, with)                                                                         \
  X(with, LIST, MERGE, 2, 2) X(with, LIST, MERGE, 4, 4)
#define PAIR_FORMS(X, with)                                                                        \
  X(with, SWEPT, MERGE, 0, 2) X(with, ALIGNED, MERGE, 0, 2) X(with, HALF, MERGE, 0, 2)             \
  X(with, STRIDED, MERGE, 0, 2)
#define BOX_FORMS(X, with) /* the edges and corners of a regular mesh */                           \
  X(with, SWEPT, MERGE, 0, 4) X(with, SWEPT, MERGE, 0, 8) X(with, ALIGNED, MERGE, 0, 4)            \
  X(with, STRIDED, MERGE, 0, 4)
#define CROWD_FORMS(X, with)                                                                       \
  BOX_FORMS(X, with) X(with, SWEPT, MERGE, 0, 3) X(with, SWEPT, MERGE, 0, 5)                       \
  X(with, SWEPT, MERGE, 0, 6) X(with, STRIDED, MERGE, 0, 3)
#define THRONG_FORMS(X, with) /* too many terms for an invariant sum to sort */                    \
  X(with, SWEPT, MERGE, 0, 10) X(with, SWEPT, MERGE, 0, 12) X(with, MANY, MERGE, 0, 0)
#define IN_PLACE_FORMS(X, with) PAIR_FORMS(X, with) CROWD_FORMS(X, with) THRONG_FORMS(X, with)
/* clang-format on */
#define FOLD_FORMS(X, with)                                                                        \
  COPY_FORMS(X, with) SOURCE_FORMS(X, with) RAW_FORMS(X, with) IN_PLACE_FORMS(X, with)

#define FORM_NAME(kind, mode, sources, entries) FORM_##kind##_##mode##_##sources##_##entries
#define FORM_ITEM(with, kind, mode, sources, entries) FORM_NAME(kind, mode, sources, entries),
typedef enum { FORM_GENERAL, FOLD_FORMS(FORM_ITEM, ) FORM_COUNT } fold_form;

enum {
  MAX_COLUMNS = 12,      /* sources and entries in a group, in any kind of step but a list */
  MAX_BLOCK_COLUMNS = 4, /* edges with more are too rare to pay for a step of their own */
  SHORTEST_EDGE = 4      /* a shorter one is faster as a list */
};

typedef struct {
  uint8_t form, kind;
  uint8_t rows, row_length; /* of each face or edge */
  uint32_t count;           /* groups in a list; else blocks */
  uint32_t nsources, nentries;
  uint32_t divisor; /* the terms behind each result, on all ranks */
  /* While it runs, a step prefetches for the next tile: the entries from `ahead` on, moving by
   * `pace` sixteenths of an entry each time, and the map's next `nfar` far entries. Outside a
   * sweep, `ahead` is the highest index in the map if the step's are scattered, or else 0. */
  uint32_t ahead;
  uint16_t pace, nfar;
} fold_step;

/* The prefetches that go with storing this many entries of a face or an edge. */
static inline int prefetches_for(int stores) { return (stores + 3) / 4; }

/* Lists are dense in memory, and need half as many. Small groups share one between two. */
enum { SMALL_GROUP = 4 }; /* sources and entries */
static inline int prefetches_for_group(int size) { return (size + 7) / 8; }

/* The end of a section: some microseconds of steps, which a thread or a stream takes whole. */
typedef struct {
  size_t step, word, far;
  size_t work;    /* sources and entries up to here */
  uint32_t swept; /* in a sweep, no group up to here has an entry at or past this */
} fold_mark;

typedef struct {
  fold_mode mode;
  uint32_t sweep; /* the entries that it streams through in order; 0 if it does not */
  size_t nsteps, nwords, nfar, nsections;
  fold_mark *sections;
  fold_step *steps;
  uint32_t *words;
  uint32_t *far; /* entries whose lines will have left the cache before they are needed again */
} fold_map;

void fold_map_free(fold_map *map);
size_t fold_map_bytes(const fold_map *map);

/* Where part i starts, if the sections from `first` to `end` are cut into parts of equal work. */
size_t fold_map_cut(const fold_map *map, size_t first, size_t end, size_t i, size_t parts);

/* The map's one run, if all it does is pair consecutive sources with consecutive entries. */
const fold_run *fold_map_contiguous(const fold_map *map);

/* Groups spelled out, each as its sources and then its entries. */
typedef struct {
  fold_mode mode;
  uint32_t count, nsources, nentries, divisor;
  const uint32_t *indices;
} fold_list;

typedef void fold_visitor(const fold_list *list, const void *context);

/* Spells out a step whose words start at `at`, and returns where the next step's do. */
const uint32_t *fold_step_visit(const fold_map *map, const fold_step *step, const uint32_t *at,
                                fold_visitor *visit, const void *context);
void fold_map_visit(const fold_map *map, fold_visitor *visit, const void *context);

#endif

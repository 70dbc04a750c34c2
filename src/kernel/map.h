/* The fold map: groups that each fold some sources into some entries, compiled into steps.
 *
 * Sources are read from one array and entries written in another, or in the same. No entry is in
 * two groups, so groups may run in any order. A step holds groups of one shape, as lists of indices
 * or as blocks that need none. */
#ifndef SEAM_KERNEL_MAP_H
#define SEAM_KERNEL_MAP_H

#include "base/memory.h"
#include "kernel/forms.h"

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
  /* A step of a sweep prefetches for the next tile: its entries from `prefetch_from` on, moving by
   * `prefetch_pace` sixteenths of an entry each time, and the map's next `nfar` far entries. */
  uint32_t prefetch_from;
  uint16_t prefetch_pace, nfar;
  bool scattered; /* a list whose entries the hardware would not prefetch */
} fold_step;

/* The form that takes a list of groups of any size, or FORM_GENERAL if there is none. */
static inline fold_form form_for_many(fold_mode mode, const fold_step *step) {
  if (step->kind > STEP_MANY) return FORM_GENERAL;
  if (step->nsources == 0) return mode == FOLD_ASSIGN ? FORM_GENERAL : FORM_MANY_MERGE_0_ANY;
  return mode == FOLD_ASSIGN ? FORM_MANY_ASSIGN_ANY_ANY : FORM_MANY_MERGE_ANY_ANY;
}

/* The prefetches that go with storing this many entries of a face or an edge. */
static inline int prefetches_for(int stores) { return (stores + 3) / 4; }

/* Lists are dense in memory, and need half as many. Small groups share one between two. */
enum { SMALL_GROUP = 4 }; /* sources and entries */
static inline int prefetches_for_group(int size) { return (size + 7) / 8; }

/* The end of a section: some microseconds of steps, which a thread or an incremental fold
 * takes whole. */
typedef struct {
  size_t step, word, far;
  size_t work;     /* sources and entries up to here */
  uint32_t groups; /* up to here, modulo 2^32 */
  uint32_t swept;  /* in a sweep, no group up to here has an entry at or past this */
} fold_mark;

typedef struct {
  fold_mode mode;
  uint32_t sweep; /* the entries that it runs through in order; 0 if it does not */
  uint32_t reach; /* the same or, without a sweep, about its highest listed index */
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

/* Groups as plain indices, each as its sources and then its entries. */
typedef struct {
  fold_mode mode;
  uint32_t count, nsources, nentries, divisor;
  const uint32_t *indices;
} fold_list;

typedef void fold_visitor(const fold_list *list, const void *context);

/* Expands a step whose words start at `at`, and returns where the next step's do. */
const uint32_t *fold_step_visit(const fold_map *map, const fold_step *step, const uint32_t *at,
                                fold_visitor *visit, const void *context);
void fold_map_visit(const fold_map *map, fold_visitor *visit, const void *context);

#endif

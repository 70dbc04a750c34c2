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

/* How a step's groups are written in its words. A group's columns are its sources and then its
 * entries. */
typedef enum {
  STEP_LIST,        /* each group's columns */
  STEP_SWEPT,       /* the same, in a sweep through one array */
  STEP_NEXT_SOURCE, /* each group's entries; its one source counts up from `first` */
  STEP_NEXT_ENTRY,  /* each group's sources; its one entry counts up from `first` */
  /* Blocks, each with a fold_column for each column: faces and edges of elements, which have no
   * sources, or rows of one source and one entry. Along a row, the columns move by ... */
  STEP_ALIGNED, /* 1 */
  STEP_HALF,    /* 1 and anything */
  STEP_STRIDED  /* anything */
} step_kind;

typedef struct {
  uint32_t first;
  int16_t along, across;
} fold_column;

/* A face's or an edge's j-th column in ascending order. Two may be swapped, to suit the kernels. */
static inline fold_column block_column(const fold_column *block, uint32_t nentries, uint32_t j) {
  return block[j ^ (nentries == 2 && block[0].first > block[1].first)];
}

enum {
  MAX_COLUMNS = 12,     /* in any kind of step but a list */
  MAX_BLOCK_COLUMNS = 4 /* edges with more are too rare to pay for a step of their own */
};

/* A step's words follow it in memory, and the next step follows those. */
typedef struct {
  uint8_t kind;
  uint8_t form, general_form; /* see forms.h; the second serves a kernel that lacks the first */
  uint8_t rows : 7;           /* of each block */
  bool scattered : 1;         /* a list whose entries the hardware would not prefetch */
  uint32_t row_length, first;
  uint32_t count; /* groups in a list; else blocks */
  uint32_t nsources, nentries;
  uint32_t nwords;  /* even, so that pairs of indices load aligned */
  uint32_t divisor; /* the terms behind each result, on all ranks */
  /* A step of a sweep prefetches for the next tile: its entries from `prefetch_from` on, moving by
   * `prefetch_pace` sixteenths of an entry each time, and the map's next `nfar` far entries. */
  uint32_t prefetch_from;
  uint16_t prefetch_pace, nfar;
} fold_step;

static inline const uint32_t *step_words(const fold_step *s) { return (const uint32_t *)(s + 1); }
static inline const fold_column *step_columns(const fold_step *s) { return (const void *)(s + 1); }
static inline fold_step *step_after(const fold_step *s) {
  return (fold_step *)(step_words(s) + s->nwords);
}

/* A sweep prefetches once for this many indices. Lists are denser in memory than blocks. */
static inline size_t prefetch_period(step_kind kind) { return kind >= STEP_ALIGNED ? 4 : 8; }

/* The end of a section: some microseconds of steps, which a thread or an incremental fold
 * takes whole. */
typedef struct {
  size_t word, far;
  size_t work;     /* sources and entries up to here */
  uint32_t groups; /* up to here, modulo 2^32 */
  uint32_t swept;  /* in a sweep, no group up to here has an entry at or past this */
} fold_mark;

typedef struct {
  fold_mode mode;
  uint32_t sweep; /* the entries that it runs through in order; 0 if it does not */
  uint32_t reach; /* the same or, without a sweep, about its highest index in a list */
  size_t nwords, nsections;
  uint32_t *words;     /* the steps */
  fold_mark *sections; /* after them, in the same allocation */
  uint32_t *far; /* entries whose lines will have left the cache before they are needed again */
} fold_map;

/* A section's first step, or the end of the steps. */
static inline fold_step *section_start(const fold_map *map, size_t section) {
  return (fold_step *)(map->words + (section ? map->sections[section - 1].word : 0));
}

void fold_map_free(fold_map *map);
size_t fold_map_bytes(const fold_map *map);

/* Where part i starts, if the sections from `first` to `end` are cut into parts of equal work. */
size_t fold_map_cut(const fold_map *map, size_t first, size_t end, size_t i, size_t parts);

/* The map's one step, if all it does is pair consecutive sources with consecutive entries. */
const fold_step *fold_map_contiguous(const fold_map *map);

/* Groups as plain indices, each as its sources and then its entries. */
typedef struct {
  fold_mode mode;
  uint32_t count, nsources, nentries, divisor;
  const uint32_t *indices;
} fold_list;

typedef void fold_visitor(const fold_list *list, const void *context);

/* Each shows its groups to `visit`, some at a time. */
void fold_step_visit(fold_mode mode, const fold_step *step, fold_visitor *visit,
                     const void *context);
void fold_section_visit(const fold_map *map, size_t section, fold_visitor *visit,
                        const void *context);
void fold_map_visit(const fold_map *map, fold_visitor *visit, const void *context);

#endif

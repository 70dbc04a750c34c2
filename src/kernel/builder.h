/* The fold map's compiler. Groups are added in the order that suits memory; it sorts each tile of
 * them by shape, and drops the indices that it can predict. */
#ifndef SEAM_KERNEL_BUILDER_H
#define SEAM_KERNEL_BUILDER_H

#include "kernel/map.h"

enum { SWEEP_TILE = 2048 }; /* entries; two tiles of f64 fit a first-level cache */

/* Start from {.mode = ...}. A failure shows when the builder is finished. */
typedef struct {
  fold_mode mode;
  uint32_t row_length; /* of faces and edges */
  /* Where tiles end: after some thousand indices; wherever the shape changes, which suits groups
   * that come sorted; or only where the caller says, in a sweep. */
  enum { TILED_BY_SIZE, TILED_BY_SHAPE, TILED_BY_CALLER } tiling;
  words words, marks;
  fold_mark mark;         /* the end of the steps so far */
  size_t unmarked;        /* groups since the last section ended */
  uint32_t highest;       /* index in a list */
  size_t pending;         /* indices in this tile */
  struct bucket *buckets; /* this tile's groups, by shape */
  int nbuckets, recent;
} fold_builder;

/* Starts a group. Push its sources and then its entries to the result. */
words *fold_builder_group(fold_builder *b, uint32_t nsources, uint32_t nentries, uint32_t divisor);

/* Adds groups of `size` sources, which are listed group by group, and one entry. A NULL array for
 * a single column counts up from 0. */
void fold_builder_many_to_one(fold_builder *b, size_t count, uint32_t size, const uint32_t *sources,
                              const uint32_t *entries);

static inline void fold_builder_pairs(fold_builder *b, size_t count, const uint32_t *sources,
                                      const uint32_t *entries) {
  fold_builder_many_to_one(b, count, 1, sources, entries);
}

/* Makes room for about this many more indices, which spares copying them as the map grows. */
void fold_builder_reserve(fold_builder *b, size_t indices);

/* Adds a face or an edge. */
void fold_builder_block(fold_builder *b, step_kind kind, uint32_t rows, uint32_t ncolumns,
                        const fold_column *columns);

/* Ends a tile. If the caller tiles, that is a section that ends before the entry `next`, and its
 * steps share the prefetching of `span` entries from there. */
void fold_builder_end_tile(fold_builder *b, uint32_t next, uint32_t span);

/* Frees the builder, whatever happens. */
seam_status fold_builder_finish(fold_builder *b, fold_map *map);

#endif

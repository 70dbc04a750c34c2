/* A counter for each rank that a forest names. Its size does not depend on the job's. */
#ifndef SEAM_PLAN_SF_RANKS_H
#define SEAM_PLAN_SF_RANKS_H

#include "base/memory.h"

typedef struct {
  uint32_t key; /* the rank plus one, or 0 if the cell is free */
  uint32_t count;
} rank_cell;

/* Start from {0}, and free `table`. */
typedef struct {
  rank_cell *table;
  uint32_t size, used; /* the size is 0 or a power of two */
} rank_counts;

/* The rank's cell, or the free one that it would take. The table must exist. */
static inline rank_cell *rank_cell_of(const rank_counts *c, uint32_t rank) {
  /* Neighbours in a grid of ranks lie powers of two apart, so the high bits must count. */
  uint32_t at = (uint32_t)((uint64_t)(rank * 0x9e3779b9U) * c->size >> 32);
  while (c->table[at].key != rank + 1 && c->table[at].key != 0) at = (at + 1) & (c->size - 1);
  return &c->table[at];
}

static inline bool rank_counts_grow(rank_counts *c) {
  rank_counts larger = {.size = c->size ? 4 * c->size : 16, .used = c->used};
  if (ALLOCATE_ZEROED(larger.table, larger.size) != SEAM_OK) return false;
  for (uint32_t i = 0; i < c->size; i++)
    if (c->table[i].key) *rank_cell_of(&larger, c->table[i].key - 1) = c->table[i];
  free(c->table);
  *c = larger;
  return true;
}

/* The rank's counter, which starts at 0. NULL if memory runs out. */
static inline uint32_t *rank_count(rank_counts *c, uint32_t rank) {
  if (4 * (uint64_t)c->used >= c->size && !rank_counts_grow(c)) return NULL;
  rank_cell *cell = rank_cell_of(c, rank);
  if (!cell->key) cell->key = rank + 1, c->used++;
  return &cell->count;
}

#endif

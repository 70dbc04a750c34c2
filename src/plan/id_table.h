/* Finds the previous item with the same id: by direct lookup where ids are dense, else by hash. */
#ifndef SEAM_PLAN_ID_TABLE_H
#define SEAM_PLAN_ID_TABLE_H

#include "kernel/copies.h"

#define NO_ITEM UINT32_MAX
#define SKIPPED_ITEM (UINT32_MAX - 1)

/* Item i's id is the absolute value of the int64_t at `first + i * step`, unless that equals
 * `skipped`. */
typedef struct {
  const char *first;
  size_t step, count;
  int64_t skipped;
} id_list;

/* Of the items that are not skipped. */
typedef struct {
  uint64_t lowest, highest;
  bool any_negative;
} id_range;

id_range id_range_of(const id_list *ids);

/* Allocates at least two words for each item, which the caller frees. Word i is the nearest earlier
 * item with item i's id, NO_ITEM or SKIPPED_ITEM. The rest held the table, and is the caller's to
 * use again: fresh memory costs as much as the linking. */
seam_status link_equal_ids(const id_list *ids, id_range range, uint32_t **links);

/* The same as chains, whose one allocation is at `previous`. Lists the skipped items. */
seam_status link_chains(const id_list *ids, id_range range, chains *c, words *skipped);

#endif

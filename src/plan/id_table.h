/* Finds the previous item with the same id: by direct lookup where ids are dense, else by hash. */
#ifndef SEAM_PLAN_ID_TABLE_H
#define SEAM_PLAN_ID_TABLE_H

#include "base/memory.h"

#define NO_ITEM UINT32_MAX

/* Item i's id is the absolute value of the int64_t at `first + i * step`, unless that equals
 * `skipped`. */
typedef struct {
  const char *first;
  size_t step, count;
  int64_t skipped;
} id_list;

/* Sets previous[i] to the nearest earlier item with item i's id, or to NO_ITEM. */
seam_status link_equal_ids(const id_list *ids, uint32_t *previous);

#endif

/* Numbers keys from 0 in the order that they are first seen, and merges them into classes. */
#ifndef SEAM_TOOLS_MESH_CATALOG_H
#define SEAM_TOOLS_MESH_CATALOG_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int32_t part[4];
} catalog_key;

/* Starts as {0}. When memory runs out `failed` is set and new keys get the number 0, so a caller
 * may check once, after its loop. */
typedef struct {
  int32_t count;
  int32_t capacity;
  catalog_key *keys;
  int32_t *parents; /* a union-find forest over the numbers */
  int32_t *slots;   /* a hash table of 2 * capacity numbers, each plus 1 */
  bool failed;
} catalog;

/* The key of a set of up to four non-negative numbers. */
catalog_key catalog_set_key(const int32_t *members, int count);
catalog_key catalog_integer_key(int64_t value);
int64_t catalog_key_integer(catalog_key key);

int32_t catalog_add(catalog *c, catalog_key key);

/* The key's number, or -1. */
int32_t catalog_find(const catalog *c, catalog_key key);

/* Adds both keys to one class, and says whether they were in two. */
bool catalog_merge(catalog *c, catalog_key a, catalog_key b);

/* The key that stands for this key's class; itself if it was never added. */
catalog_key catalog_class(catalog *c, catalog_key key);

void catalog_free(catalog *c);

#endif

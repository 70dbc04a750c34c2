#include "catalog.h"

#include "mesh.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 256, MAX_CAPACITY = 1 << 29 };

catalog_key catalog_set_key(const int32_t *members, int count) {
  catalog_key key = {{-1, -1, -1, -1}};
  for (int i = 0; i < count; i++) {
    int at = i;
    for (; at > 0 && key.part[at - 1] > members[i]; at--) key.part[at] = key.part[at - 1];
    key.part[at] = members[i];
  }
  return key;
}

catalog_key catalog_integer_key(int64_t value) {
  catalog_key key = {{0}};
  memcpy(key.part, &value, sizeof value);
  return key;
}

int64_t catalog_key_integer(catalog_key key) {
  int64_t value;
  memcpy(&value, key.part, sizeof value);
  return value;
}

/* The slot that holds the key, or the empty one where it belongs. */
static int32_t *slot_of(const catalog *c, catalog_key key) {
  uint64_t halves[2];
  memcpy(halves, key.part, sizeof halves);
  uint64_t mask = 2 * (uint64_t)c->capacity - 1;
  uint64_t at = mesh_hash(halves[0] ^ mesh_hash(halves[1])) & mask;
  while (c->slots[at] && memcmp(&c->keys[c->slots[at] - 1], &key, sizeof key) != 0)
    at = (at + 1) & mask;
  return &c->slots[at];
}

static bool grow(catalog *c) {
  if (c->failed || c->capacity >= MAX_CAPACITY) return false;
  size_t capacity = c->capacity ? 2 * (size_t)c->capacity : FIRST_CAPACITY;
  catalog_key *keys = realloc(c->keys, capacity * sizeof *keys);
  if (!keys) return false;
  c->keys = keys;
  int32_t *parents = realloc(c->parents, capacity * sizeof *parents);
  if (!parents) return false;
  c->parents = parents;
  int32_t *slots = calloc(2 * capacity, sizeof *slots);
  if (!slots) return false;
  free(c->slots);
  c->slots = slots;
  c->capacity = (int32_t)capacity;
  for (int32_t i = 0; i < c->count; i++) *slot_of(c, keys[i]) = i + 1;
  return true;
}

int32_t catalog_find(const catalog *c, catalog_key key) {
  return c->count ? *slot_of(c, key) - 1 : -1;
}

int32_t catalog_add(catalog *c, catalog_key key) {
  int32_t number = catalog_find(c, key);
  if (number >= 0) return number;
  if (c->count == c->capacity && !grow(c)) {
    c->failed = true;
    return 0;
  }
  number = c->count++;
  *slot_of(c, key) = number + 1;
  c->keys[number] = key;
  c->parents[number] = number;
  return number;
}

static int32_t root_of(catalog *c, int32_t number) {
  while (c->parents[number] != number) {
    c->parents[number] = c->parents[c->parents[number]];
    number = c->parents[number];
  }
  return number;
}

bool catalog_merge(catalog *c, catalog_key a, catalog_key b) {
  int32_t first = catalog_add(c, a);
  int32_t second = catalog_add(c, b);
  if (c->failed) return false;
  first = root_of(c, first);
  second = root_of(c, second);
  c->parents[second] = first;
  return first != second;
}

catalog_key catalog_class(catalog *c, catalog_key key) {
  int32_t number = catalog_find(c, key);
  return number < 0 ? key : c->keys[root_of(c, number)];
}

void catalog_free(catalog *c) {
  free(c->keys);
  free(c->parents);
  free(c->slots);
  *c = (catalog){0};
}

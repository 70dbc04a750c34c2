#include "base/sort.h"

#include "base/memory.h"

enum { DIGIT_BITS = 11, FEW = 32 };

/* An item is its key above its payload, so that the passes read memory in order. */
static void insertion_sort(size_t count, uint64_t *items) {
  for (size_t i = 1; i < count; i++) {
    const uint64_t item = items[i];
    size_t j = i;
    for (; j > 0 && items[j - 1] >> 32 > item >> 32; j--) items[j] = items[j - 1];
    items[j] = item;
  }
}

static void distribute(size_t count, const uint64_t *from, uint64_t *to, int shift, int bits) {
  const size_t mask = ((size_t)1 << bits) - 1;
  size_t next[1 << DIGIT_BITS];
  memset(next, 0, (mask + 1) * sizeof *next);
  for (size_t i = 0; i < count; i++) next[from[i] >> shift & mask]++;
  for (size_t digit = 0, total = 0; digit <= mask; digit++) {
    const size_t here = next[digit];
    next[digit] = total;
    total += here;
  }
  for (size_t i = 0; i < count; i++) to[next[from[i] >> shift & mask]++] = from[i];
}

seam_status sort_by_key(size_t count, uint32_t *order, const uint32_t *keys) {
  size_t ascending = 1;
  while (ascending < count && keys[order[ascending - 1]] <= keys[order[ascending]]) ascending++;
  if (ascending >= count) return SEAM_OK;

  uint64_t *space = NULL;
  TRY(ALLOCATE(space, 2 * count));
  uint64_t *items = space, *other = space + count;
  uint32_t varying = 0;
  for (size_t i = 0; i < count; i++) {
    items[i] = (uint64_t)keys[order[i]] << 32 | order[i];
    varying |= keys[order[i]] ^ keys[order[0]];
  }
  if (count <= FEW) {
    insertion_sort(count, items);
  } else {
    const int low = __builtin_ctz(varying), span = 32 - __builtin_clz(varying) - low;
    const int passes = (span + DIGIT_BITS - 1) / DIGIT_BITS, bits = (span + passes - 1) / passes;
    for (int pass = 0; pass < passes; pass++) {
      uint64_t *from = items;
      distribute(count, from, other, 32 + low + pass * bits, bits);
      items = other;
      other = from;
    }
  }
  for (size_t i = 0; i < count; i++) order[i] = (uint32_t)items[i];
  free(space);
  return SEAM_OK;
}

seam_status sorted_order(size_t count, const uint32_t *keys, uint32_t **order) {
  TRY(ALLOCATE(*order, count));
  for (size_t i = 0; i < count; i++) (*order)[i] = (uint32_t)i;
  uint32_t descents = 0;
  for (size_t i = 1; i < count; i++) descents |= keys[i - 1] > keys[i];
  return descents ? sort_by_key(count, *order, keys) : SEAM_OK;
}

/* Finds the owners of globally numbered roots, with no table of all ranks.
 *
 * The numbers are cut into equal blocks, one for each rank. Owners register their ranges with the
 * blocks that they overlap, and a rank asks the blocks that its leaves name for those ranges. */
#include "plan/sf.h"

#include "base/sort.h"
#include "comm/router.h"

#include <inttypes.h>

/* A rank's range of roots or, if that is empty, its request for a block's ranges. */
typedef struct {
  uint32_t destination, rank;
  uint32_t first_low, first_high, count;
} record;

enum { RECORD_WORDS = sizeof(record) / sizeof(uint32_t) };

typedef struct {
  int64_t first, nroots, total, block;
} numbering;

static int64_t first_of(const record *r) { return (int64_t)r->first_high << 32 | r->first_low; }

/* Lists the blocks of other ranks' roots, most of them once. */
static seam_status list_blocks(const numbering *n, int64_t nleaves, const int64_t *global,
                               words *blocks) {
  enum { REMEMBERED = 251 }; /* prime, as neighbours in a grid of ranks lie powers of two apart */
  uint32_t listed[REMEMBERED] = {0}; /* a block plus one */
  for (int64_t i = 0, last = -n->block; i < nleaves; i++) {
    const int64_t root = global[i];
    REQUIRE(root >= 0 && root < n->total,
            "leaf %" PRId64 " names root %" PRId64 ", but all ranks together have %" PRId64
            " roots",
            i, root, n->total);
    const bool known = ((uint64_t)(root - n->first) < (uint64_t)n->nroots) |
                       ((uint64_t)(root - last) < (uint64_t)n->block);
    if (known) continue;
    const uint32_t block = (uint32_t)(root / n->block);
    last = block * n->block;
    if (listed[block % REMEMBERED] != block + 1) words_push(blocks, block);
    listed[block % REMEMBERED] = block + 1;
  }
  return words_status(blocks);
}

static seam_status ask_blocks(int rank, const numbering *n, int64_t nleaves, const int64_t *global,
                              words *records) {
  words blocks = {0};
  uint32_t *order = NULL;
  seam_status status = list_blocks(n, nleaves, global, &blocks);
  if (status == SEAM_OK) status = sorted_order(blocks.count, blocks.at, &order);
  for (size_t i = 0; status == SEAM_OK && i < blocks.count; i++) {
    const record request = {.destination = blocks.at[order[i]], (uint32_t)rank};
    if (i == 0 || request.destination != blocks.at[order[i - 1]])
      words_append(records, &request, RECORD_WORDS);
  }
  free(order);
  words_free(&blocks);
  return status == SEAM_OK ? words_status(records) : status;
}

static record own_range(int rank, const numbering *n, int64_t destination) {
  return (record){(uint32_t)destination, (uint32_t)rank, (uint32_t)n->first,
                  (uint32_t)(n->first >> 32), (uint32_t)n->nroots};
}

static seam_status write_records(int rank, const numbering *n, int64_t nleaves,
                                 const int64_t *global, words *records) {
  for (int64_t b = n->first / n->block; n->nroots > 0 && b * n->block < n->first + n->nroots; b++) {
    const record own = own_range(rank, n, b);
    words_append(records, &own, RECORD_WORDS);
  }
  return ask_blocks(rank, n, nleaves, global, records);
}

/* Requests first, and then the ranges in order. */
static int compare_records(const void *left, const void *right) {
  const record *a = left, *b = right;
  return !a->count != !b->count ? (a->count ? 1 : -1) : (int)a->rank - (int)b->rank;
}

static size_t sort_records(words *records) {
  const size_t count = records->count / RECORD_WORDS;
  if (count > 0) qsort(records->at, count, sizeof(record), compare_records);
  return count;
}

static seam_status answer_requests(words *received, words *answers) {
  const size_t count = sort_records(received);
  const record *r = (const record *)received->at;
  size_t nrequests = 0;
  while (nrequests < count && r[nrequests].count == 0) nrequests++;
  for (size_t i = 0; i < nrequests; i++)
    for (size_t j = nrequests; j < count; j++) {
      record answer = r[j];
      answer.destination = r[i].rank;
      words_append(answers, &answer, RECORD_WORDS);
    }
  return words_status(answers);
}

static void search_ranges(words *ranges, int64_t nleaves, const int64_t *global,
                          seam_remote *roots) {
  const size_t count = sort_records(ranges);
  for (int64_t i = 0; i < nleaves; i++) {
    const record *r = (const record *)ranges->at;
    for (size_t span = count; span > 1; span -= span / 2)
      r += global[i] >= first_of(r + span / 2) ? span / 2 : 0;
    roots[i] = (seam_remote){(int32_t)r->rank, global[i] - first_of(r)};
  }
}

seam_status sf_locate_roots(const team *t, int64_t nroots, int64_t nleaves, const int64_t *global,
                            seam_remote *roots) {
  numbering n = {.nroots = nroots, .total = nroots};
  TRY(team_sum_below(t, nroots, &n.first));
  TRY(team_reduce(t, &n.total, 1, MPI_SUM));
  n.block = n.total / t->size + 1;
  words records = {0}, ranges = {0};
  seam_status status = write_records(t->rank, &n, nleaves, global, &records);
  status = router_deliver(t, status, &records, RECORD_WORDS);
  if (status == SEAM_OK) {
    const record own = own_range(t->rank, &n, t->rank);
    if (nroots > 0) words_append(&ranges, &own, RECORD_WORDS);
    status = router_deliver(t, answer_requests(&records, &ranges), &ranges, RECORD_WORDS);
  }
  if (status == SEAM_OK) search_ranges(&ranges, nleaves, global, roots);
  words_free(&records);
  words_free(&ranges);
  return status;
}

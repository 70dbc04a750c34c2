/* A call whose works lie in windows on all ranks of one node. The opening says where, the peers
 * read and write the arrays themselves, and a last step says that they have finished.
 *
 * Mapping costs more than copying, so a call is copied the first time, and mapped if it comes
 * again. A rank maps only the parts that it uses. */
#include "collective/phases.h"

#include "base/sort.h"
#include "comm/node.h"

enum {
  LEAST_BYTES = 4096, /* below this, copying costs less than the second step */
  MOST_ARRAYS = 2048, /* over all ranks; a process can have only so many mappings */
  TILE_BYTES = 16384
};

typedef enum { IN, OUT, SIDES_OF_WORK } work_side;

/* An opening's payload. */
typedef struct {
  uint64_t nfreed;
  uint64_t offsets[][SIDES_OF_WORK]; /* of each work, in the rank's shared memory */
} work_places;

static size_t count_arrays(const collective_call *k) {
  return (size_t)(k->works.end - k->works.at) * SIDES_OF_WORK;
}

static const work_places *places_of(const collectives *c, int index) {
  return (const void *)posted_slot(&c->node, index)->payload;
}

bool offer_windows(collectives *c, const collective_call *k, size_t *bytes) {
  const work_list *list = &k->works;
  if (list->bytes < LEAST_BYTES || list->widened || list->crossed ||
      count_arrays(k) * (size_t)c->node.size > MOST_ARRAYS)
    return false;
  work_places *places = (void *)next_slot(&c->node)->payload;
  places->nfreed = c->windows.nfreed;
  for (const bound_work *w = list->at; w < list->end; w++) {
    uint64_t *offsets = places->offsets[w - list->at];
    offsets[IN] = windows_locate(&c->windows, w->in, work_in_bytes(list, w, c->team));
    offsets[OUT] = windows_locate(&c->windows, w->out, work_out_bytes(list, w, c->team));
    if (!offsets[IN] || !offsets[OUT]) return false;
  }
  *bytes = sizeof *places + count_arrays(k) * sizeof(uint64_t);
  return true;
}

/* The part of the packed works that this rank computes. */
static interval own_range(const collectives *c, const collective_call *k) {
  const interval all = {0, k->works.bytes};
  return k->works.kind == ALLREDUCE ? node_slice(c, all, c->node.index) : all;
}

/* A peer's copy of this rank's piece of a work. */
static shared_block *block_of(const collective_call *k, const piece *p, int index, work_side side) {
  return &k->mapping->blocks[(size_t)index * count_arrays(k) +
                             (size_t)(p->work - k->works.at) * SIDES_OF_WORK + side];
}

/* ---- Running ---- */

static void fold_piece(collectives *c, collective_call *k, const piece *p, size_t skipped) {
  const int own = c->node.index;
  for (int i = 0; i < c->node.size; i++)
    c->terms[i] = i == own ? piece_in(p, k->works.kind == REDUCE_SCATTER ? own : 0)
                           : block_of(k, p, i, IN)->data + skipped;
  fold_terms(&p->work->kernel, &(array_terms){.count = c->node.size, .listed = c->terms}, p->bytes,
             c->node.size, piece_out(p, 0));
}

/* Folds from all inputs, and stores to all outputs while the result is in cache. */
static void reduce_piece(collectives *c, collective_call *k, const piece *p) {
  for (size_t at = 0; at < p->bytes; at += TILE_BYTES) {
    const piece tile = {p->work, p->offset + at, LESSER(p->bytes - at, (size_t)TILE_BYTES), 0};
    fold_piece(c, k, &tile, at);
    for (int i = 0; i < c->node.size; i++)
      if (i != c->node.index)
        memcpy(block_of(k, p, i, OUT)->data + at, piece_out(&tile, 0), tile.bytes);
  }
}

static seam_status finish(collectives *c, collective_call *k) {
  (void)c, (void)k;
  return SEAM_OK;
}

static seam_status run_mapped(collectives *c, collective_call *k) {
  const interval own = own_range(c, k);
  FOR_EACH_PIECE(p, &k->works, own) {
    if (k->works.kind == ALLREDUCE) reduce_piece(c, k, &p);
    if (k->works.kind == REDUCE_SCATTER) fold_piece(c, k, &p, 0);
    for (int i = 0; k->works.kind == ALLGATHER && i < c->node.size; i++)
      piece_unpack(&p, i, i == c->node.index ? piece_in(&p, 0) : block_of(k, &p, i, IN)->data);
  }
  return post(c, k, 0, OFFER_NOTHING, finish);
}

/* ---- Mapping ---- */

static seam_status map_pieces(const collectives *c, collective_call *k) {
  const size_t count = (size_t)c->node.size * count_arrays(k);
  TRY(ALLOCATE_ZEROED(k->mapping->blocks, count));
  k->mapping->nblocks = count;
  const size_t block = k->works.kind == REDUCE_SCATTER ? (size_t)c->node.index : 0;
  const interval own = own_range(c, k);
  FOR_EACH_PIECE(p, &k->works, own) {
    for (int i = 0; i < c->node.size; i++)
      for (work_side side = IN; i != c->node.index && side <= (k->works.kind == ALLREDUCE);
           side++) {
        const uint64_t offset =
            places_of(c, i)->offsets[p.work - k->works.at][side] + block * p.work->block + p.offset;
        TRY(shared_map(c->team, c->node.ranks[i], shared_address_of_range(offset, p.bytes),
                       block_of(k, &p, i, side)));
      }
  }
  return SEAM_OK;
}

/* If a rank is short of address space, all give up their mappings, and copy. */
static seam_status take_mappings(collectives *c, collective_call *k) {
  k->mapping->mapped = count_offers(c, OFFER_WINDOWS) == c->node.size;
  if (k->mapping->mapped) return run_mapped(c, k);
  windows_trim(&c->windows, UINT64_MAX);
  return copy_within_node(c, k);
}

static uint64_t key_of(const collectives *c, const collective_call *k) {
  uint64_t key = k->works.signature.digest;
  for (int i = 0; i < c->node.size; i++) {
    const uint64_t *words = (const void *)places_of(c, i);
    for (size_t j = 0; j <= count_arrays(k); j++) key = scramble(key + words[j]);
  }
  return key;
}

APART seam_status run_in_windows(collectives *c, collective_call *k) {
  const uint64_t key = key_of(c, k);
  call_mapping *m = c->windows.mappings, *oldest = m;
  for (; m < c->windows.mappings + KEPT_MAPPINGS && m->key != key; m++)
    if (m->last_call < oldest->last_call) oldest = m;
  if (m == c->windows.mappings + KEPT_MAPPINGS) {
    mapping_release(oldest);
    *oldest = (call_mapping){.key = key, .last_call = k->number + 1};
    return copy_within_node(c, k);
  }
  k->mapping = m;
  m->last_call = k->number + 1;
  if (m->mapped) return run_mapped(c, k);
  return post(c, k, 0, map_pieces(c, k) == SEAM_OK ? OFFER_WINDOWS : OFFER_NOTHING, take_mappings);
}

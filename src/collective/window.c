/* Host windows, and a call whose works lie in them on all ranks of one node. Its first step says
 * where, the peers read and write the arrays themselves, and a last step says that they have
 * finished.
 *
 * Mapping costs more than copying, so a call is copied the first time, and mapped if it comes
 * again. A rank maps only the parts that it uses. */
#include "collective/phases.h"

#include "base/sort.h"
#include "comm/node.h"

#include <unistd.h>

enum {
  ALIGNMENT = 64,
  LEAST_BYTES = 4096, /* below this, copying costs less than the second step */
  MOST_WORKS = 1024,  /* over all ranks; a process can have only so many mappings */
  TILE_BYTES = 16384
};

/* ---- Allocating ---- */

static seam_status take_memory(const collectives *c, size_t bytes, user_window **made) {
  /* An arena is sparse, and would grant any size. */
  if (bytes / (size_t)sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES))
    return FAIL(SEAM_ERR_MEMORY, "out of memory: a window of %zu bytes is more than this node has",
                bytes);
  TRY(ALLOCATE_ZEROED(*made, 1));
  user_window *w = *made;
  /* Peers use windows only where one node's shared memory holds all ranks. */
  if (!c->node.shared || !on_one_node(c))
    return posix_memalign((void **)&w->memory, ALIGNMENT, bytes) == 0
               ? SEAM_OK
               : FAIL(SEAM_ERR_MEMORY, "out of memory: a window of %zu bytes", bytes);
  TRY(shared_allocate(c->team, c->team->rank, bytes, &w->block));
  const shared_address start = shared_address_of(&w->block);
  *w = (user_window){NULL, w->block.data, bytes, start.extent_offset + start.position, w->block};
  return SEAM_OK;
}

static void release(user_window *w) {
  if (!w->block.extent) free(w->memory);
  shared_release(&w->block);
  free(w);
}

seam_status host_window_allocate(collectives *c, seam_status mine, size_t bytes, void **memory) {
  user_window *w = NULL;
  const seam_status status =
      team_agree(c->team, mine == SEAM_OK && bytes > 0 ? take_memory(c, bytes, &w) : mine);
  if (!w) return status;
  if (status != SEAM_OK) return release(w), status;
  w->next = c->windows.on_host;
  c->windows.on_host = w;
  *memory = w->memory;
  return SEAM_OK;
}

static void unmap(call_mapping *m) {
  for (; m->nblocks > 0; m->nblocks--) shared_release(&m->blocks[m->nblocks - 1]);
  free(m->blocks);
  m->blocks = NULL;
  m->mapped = false;
}

void host_windows_trim(windows *all, uint64_t first_call) {
  for (call_mapping *m = all->mappings; m < all->mappings + KEPT_MAPPINGS; m++)
    if (m->last_call < first_call) unmap(m);
}

seam_status host_window_free(windows *all, void *memory) {
  user_window **link = &all->on_host;
  while (*link && (*link)->memory != memory) link = &(*link)->next;
  user_window *w = *link;
  REQUIRE(w, "%p did not come from seam_window_allocate on this context", memory);
  *link = w->next;
  release(w);
  all->nfreed++;
  host_windows_trim(all, UINT64_MAX);
  return SEAM_OK;
}

/* A rank that has no window left has no mapping either. */
void host_windows_close(windows *all) {
  while (all->on_host) host_window_free(all, all->on_host->memory);
}

/* ---- Finding a call's arrays ---- */

static uint64_t address_of(const user_window *w, const void *array, size_t bytes) {
  for (; w; w = w->next) {
    const size_t at = distance_between(w->memory, array);
    if (w->address && at < w->bytes && bytes <= w->bytes - at) return w->address + at;
  }
  return 0;
}

enum { IN, OUT };

bool windows_locate(const user_window *first, const work_list *list, work_addresses *addresses) {
  for (const bound_work *w = list->at; w < list->end; w++, addresses++)
    if (!((*addresses)[IN] = address_of(first, w->in, w->in_bytes)) ||
        !((*addresses)[OUT] = address_of(first, w->out, w->out_bytes)))
      return false;
  return !list->crossed;
}

typedef struct {
  uint64_t nfreed;
  work_addresses works[];
} first_payload;

size_t write_window_payload(collectives *c, const work_list *list) {
  first_payload *p = (void *)next_slot(&c->node)->payload;
  if (list->bytes < LEAST_BYTES || list->widened ||
      count_works(list) * (size_t)c->node.size > MOST_WORKS ||
      !windows_locate(c->windows.on_host, list, p->works))
    return 0;
  p->nfreed = c->windows.nfreed;
  return sizeof *p + count_works(list) * sizeof *p->works;
}

/* ---- Running ---- */

/* The part of the packed works that this rank computes. */
static interval own_range(const collectives *c, const collective_call *k) {
  const interval all = {0, k->works.bytes};
  return k->works.kind == ALLREDUCE ? node_slice(c, all, c->node.index) : all;
}

/* A peer's copy of this rank's piece of a work. */
static shared_block *block_of(const collective_call *k, const piece *p, int index, int side) {
  const size_t work = (size_t)index * count_works(&k->works) + (size_t)(p->work - k->works.at);
  return &k->mapping->blocks[2 * work + (size_t)side];
}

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

static seam_status run_mapped(collectives *c, collective_call *k) {
  const interval own = own_range(c, k);
  FOR_EACH_PIECE(p, &k->works, own) {
    if (k->works.kind == ALLREDUCE) reduce_piece(c, k, &p);
    if (k->works.kind == REDUCE_SCATTER) fold_piece(c, k, &p, 0);
    for (int i = 0; k->works.kind == ALLGATHER && i < c->node.size; i++)
      piece_unpack(&p, i, i == c->node.index ? piece_in(&p, 0) : block_of(k, &p, i, IN)->data);
  }
  return post(c, k, 0, end_call);
}

/* ---- Mapping ---- */

static seam_status map_pieces(const collectives *c, collective_call *k) {
  const size_t count = (size_t)c->node.size * 2 * count_works(&k->works);
  TRY(ALLOCATE_ZEROED(k->mapping->blocks, count));
  k->mapping->nblocks = count;
  const size_t block = k->works.kind == REDUCE_SCATTER ? (size_t)c->node.index : 0;
  const interval own = own_range(c, k);
  FOR_EACH_PIECE(p, &k->works, own) {
    for (int i = 0; i < c->node.size; i++)
      for (int side = IN; i != c->node.index && side <= (k->works.kind == ALLREDUCE); side++) {
        const first_payload *peer = posted_payload(c, i);
        const uint64_t offset =
            peer->works[p.work - k->works.at][side] + block * p.work->block + p.offset;
        TRY(shared_map(c->team, c->node.ranks[i], shared_address_of_range(offset, p.bytes),
                       block_of(k, &p, i, side)));
      }
  }
  return SEAM_OK;
}

/* If a rank is short of address space, all give up their mappings, and copy. */
static seam_status take_mappings(collectives *c, collective_call *k) {
  k->mapping->mapped = count_payloads(c, PAYLOAD_WINDOWS) == c->node.size;
  if (k->mapping->mapped) return run_mapped(c, k);
  host_windows_trim(&c->windows, UINT64_MAX);
  return copy_within_node(c, k);
}

static uint64_t key_of(const collectives *c, const collective_call *k) {
  uint64_t key = k->works.signature.digest;
  for (int i = 0; i < c->node.size; i++) {
    const uint64_t *words = posted_payload(c, i);
    for (size_t j = 0; j <= 2 * count_works(&k->works); j++) key = scramble(key + words[j]);
  }
  return key;
}

APART seam_status run_in_windows(collectives *c, collective_call *k) {
  const uint64_t key = key_of(c, k);
  call_mapping *m = c->windows.mappings, *oldest = m;
  for (; m < c->windows.mappings + KEPT_MAPPINGS && m->key != key; m++)
    if (m->last_call < oldest->last_call) oldest = m;
  if (m == c->windows.mappings + KEPT_MAPPINGS) {
    unmap(oldest);
    *oldest = (call_mapping){.key = key, .last_call = k->number + 1};
    return copy_within_node(c, k);
  }
  k->mapping = m;
  m->last_call = k->number + 1;
  if (m->mapped) return run_mapped(c, k);
  const bool mapped = map_pieces(c, k) == SEAM_OK;
  return post_as(c, k, TO_ALL, mapped ? PAYLOAD_WINDOWS : PAYLOAD_VALUES, 0, take_mappings);
}

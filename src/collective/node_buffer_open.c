/* Opens a node buffer on messages, and moves it to shared memory if all ranks of the node can map
 * it. */
#include "collective/node_buffer.h"

#include "comm/node.h"
#include "comm/progress.h"

/* Every context wraps its epoch within its first steps, so that a fault there cannot hide. */
#define FIRST_EPOCH (UINT32_MAX - 40)

enum { MOST_POLLED = 8, LINE = 64, PAGE = 4096, BLOCK_BYTES = 2 * SLOT_BYTES + PAGE };

static seam_status allocate_slots(node_buffer *b, const options *o) {
  b->size = node_members(b->team, o, NULL);
  TRY(ALLOCATE(b->ranks, b->size));
  node_members(b->team, o, b->ranks);
  while (b->ranks[b->index] != b->team->rank) b->index++;
  TRY(ALLOCATE(b->gathered, 2 * b->size));
  if (!(b->slots[0] = allocate(4 * (size_t)b->size, sizeof(node_slot *)))) return SEAM_ERR_MEMORY;
  b->slots[1] = b->slots[0] + b->size;
  b->slots[0][b->index] = b->gathered;
  b->slots[1][b->index] = b->gathered + b->size;
  return SEAM_OK;
}

static shared_address value_of(const node_buffer *b, int index) {
  shared_address value;
  return memcpy(&value, posted_slot(b, index)->payload, sizeof value), value;
}

/* Gives the node's ranks each other's addresses, and says whether all have one. */
static seam_status tell_node(node_buffer *b, shared_address value, bool *all) {
  next_slot(b)->header = (slot_header){0};
  memcpy(next_slot(b)->payload, &value, sizeof value);
  TRY(node_buffer_post(b, TO_ALL, sizeof value));
  for (waiter idle = {.team = b->team};; waiter_pause(&idle)) {
    TRY(node_buffer_test(b, all));
    if (*all) break;
  }
  for (int i = 0; i < b->size; i++) *all = *all && value_of(b, i).extent_size;
  return SEAM_OK;
}

static seam_status map_slots(const node_buffer *b, node_slot **mapped) {
  for (int i = 0; i < b->size; i++) {
    shared_block block;
    TRY(shared_map(b->team, b->ranks[i], value_of(b, i), &block));
    mapped[i] = (node_slot *)(void *)(block.data + i * LINE % PAGE);
    mapped[b->size + i] = mapped[i] + 1;
  }
  atomic_init(&mapped[b->index]->header.epoch, FIRST_EPOCH);
  atomic_init(&mapped[b->size + b->index]->header.epoch, FIRST_EPOCH);
  return SEAM_OK;
}

/* The block is never given back, as a peer may still be reading when this rank leaves. */
static seam_status share(node_buffer *b, const options *o) {
  if (!node_shares_memory(b->team, o)) return SEAM_OK;
  shared_block block = {0};
  seam_status mine = shared_allocate(b->team, b->team->rank, BLOCK_BYTES, &block);
  node_slot **mapped = b->slots[1] + b->size;
  bool all = false;
  TRY(tell_node(b, mine == SEAM_OK ? shared_address_of(&block) : (shared_address){0}, &all));
  if (all) mine = map_slots(b, mapped);
  if (all) TRY(tell_node(b, (shared_address){.extent_size = mine == SEAM_OK}, &all));
  if (!all) return mine == SEAM_ERR_MEMORY ? mine : SEAM_OK;
  memcpy(b->slots[0], mapped, 2 * (size_t)b->size * sizeof(node_slot *));
  free(b->gathered);
  b->gathered = NULL;
  b->shared = b->flagged = true;
  b->awaited = b->end = 0;
  b->most_polled = MOST_POLLED;
  b->epoch = FIRST_EPOCH;
  return SEAM_OK;
}

seam_status node_buffer_open(node_buffer *b, team *t, const options *o, seam_status mine) {
  b->team = t;
  TRY(tags_open(t, mine == SEAM_OK ? allocate_slots(b, o) : mine, &b->tags));
  return o->value[OPTION_TRANSPORT] == TRANSPORT_MPI ? SEAM_OK : team_agree(t, share(b, o));
}

void node_buffer_close(node_buffer *b) {
  tags_close(b->team, &b->tags);
  free(b->gathered);
  free(b->slots[0]);
  free(b->ranks);
}

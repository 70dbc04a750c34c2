/* Opens a board on messages, and moves it to shared memory if all ranks of the node can map it. */
#include "collective/board.h"

#include "comm/node.h"
#include "comm/progress.h"

/* Every context wraps its epoch within its first steps, so that a fault there cannot hide. */
#define FIRST_EPOCH (UINT32_MAX - 40)

enum { MOST_POLLED = 8, LINE = 64, PAGE = 4096, BLOCK_BYTES = 2 * NOTICE_BYTES + PAGE };

static seam_status allocate_board(board *b, const options *o) {
  b->size = node_members(b->team, o, NULL);
  TRY(ALLOCATE(b->ranks, b->size));
  node_members(b->team, o, b->ranks);
  while (b->ranks[b->index] != b->team->rank) b->index++;
  TRY(ALLOCATE(b->gathered, 2 * b->size));
  if (!(b->notices[0] = allocate(4 * (size_t)b->size, sizeof(notice *)))) return SEAM_ERR_MEMORY;
  b->notices[1] = b->notices[0] + b->size;
  b->notices[0][b->index] = b->gathered;
  b->notices[1][b->index] = b->gathered + b->size;
  return SEAM_OK;
}

static shared_address value_of(const board *b, int index) {
  shared_address value;
  return memcpy(&value, board_read(b, index)->payload, sizeof value), value;
}

/* Gives the node's ranks each other's addresses, and says whether all have one. */
static seam_status tell_node(board *b, shared_address value, bool *all) {
  board_draft(b)->heading = (heading){0};
  memcpy(board_draft(b)->payload, &value, sizeof value);
  TRY(board_post(b, TO_ALL, sizeof value));
  for (waiter idle = {.team = b->team};; waiter_pause(&idle)) {
    TRY(board_test(b, all));
    if (*all) break;
  }
  for (int i = 0; i < b->size; i++) *all = *all && value_of(b, i).extent_size;
  return SEAM_OK;
}

static seam_status map_notices(const board *b, notice **mapped) {
  for (int i = 0; i < b->size; i++) {
    shared_block block;
    TRY(shared_map(b->team, b->ranks[i], value_of(b, i), &block));
    mapped[i] = (notice *)(void *)(block.data + i * LINE % PAGE);
    mapped[b->size + i] = mapped[i] + 1;
  }
  atomic_init(&mapped[b->index]->heading.epoch, FIRST_EPOCH);
  atomic_init(&mapped[b->size + b->index]->heading.epoch, FIRST_EPOCH);
  return SEAM_OK;
}

/* The block is never given back, as a peer may still be reading when this rank leaves. */
static seam_status share(board *b, const options *o) {
  if (!node_shares_memory(b->team, o)) return SEAM_OK;
  shared_block block = {0};
  seam_status mine = shared_allocate(b->team, b->team->rank, BLOCK_BYTES, &block);
  notice **mapped = b->notices[1] + b->size;
  bool all = false;
  TRY(tell_node(b, mine == SEAM_OK ? shared_address_of(&block) : (shared_address){0}, &all));
  if (all) mine = map_notices(b, mapped);
  if (all) TRY(tell_node(b, (shared_address){.extent_size = mine == SEAM_OK}, &all));
  if (!all) return mine == SEAM_ERR_MEMORY ? mine : SEAM_OK;
  memcpy(b->notices[0], mapped, 2 * (size_t)b->size * sizeof(notice *));
  free(b->gathered);
  b->gathered = NULL;
  b->shared = b->flagged = true;
  b->awaited = b->end = 0;
  b->most_polled = MOST_POLLED;
  b->epoch = FIRST_EPOCH;
  return SEAM_OK;
}

seam_status board_open(board *b, team *t, const options *o, seam_status mine) {
  b->team = t;
  TRY(tags_open(t, mine == SEAM_OK ? allocate_board(b, o) : mine, &b->tags));
  return o->value[OPTION_TRANSPORT] == TRANSPORT_MPI ? SEAM_OK : team_agree(t, share(b, o));
}

void board_close(board *b) {
  tags_close(b->team, &b->tags);
  free(b->gathered);
  free(b->notices[0]);
  free(b->ranks);
}

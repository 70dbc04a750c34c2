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

static uint64_t value_of(const board *b, int index) {
  uint64_t value;
  return memcpy(&value, board_read(b, index)->payload, sizeof value), value;
}

/* Gives the node's ranks each other's values, and says whether none is 0. */
static seam_status tell_node(board *b, uint64_t value, bool *all) {
  board_draft(b)->heading = (heading){0};
  memcpy(board_draft(b)->payload, (uint64_t[2]){value}, 2 * sizeof value);
  TRY(board_post(b, TO_ALL, 2 * sizeof value));
  for (waiter idle = {.team = b->team};; waiter_pause(&idle)) {
    TRY(board_test(b, all));
    if (*all) break;
  }
  for (int i = 0; i < b->size; i++) *all = *all && value_of(b, i);
  return SEAM_OK;
}

static bool map_notices(const board *b, notice **mapped) {
  for (int i = 0; i < b->size; i++) {
    char *block = arena_find(node_arena(b->team, b->ranks[i]), value_of(b, i));
    if (!block) return false;
    mapped[i] = (notice *)(void *)(block + i * LINE % PAGE);
    mapped[b->size + i] = mapped[i] + 1;
  }
  atomic_init(&mapped[b->index]->heading.epoch, FIRST_EPOCH);
  atomic_init(&mapped[b->size + b->index]->heading.epoch, FIRST_EPOCH);
  return true;
}

/* The block is never given back, as a peer may still be reading when this rank leaves. */
static seam_status share(board *b) {
  arena_block block = {0};
  if (!node_obstacle(b->team))
    arena_allocate(node_arena(b->team, b->team->rank), BLOCK_BYTES, &block);
  notice **mapped = b->notices[1] + b->size;
  bool all = false;
  TRY(tell_node(b, block.offset, &all));
  if (all) TRY(tell_node(b, map_notices(b, mapped), &all));
  if (!all) return SEAM_OK;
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
  TRY(lane_open(t, mine == SEAM_OK ? allocate_board(b, o) : mine, &b->lane));
  return o->value[OPTION_TRANSPORT] == TRANSPORT_MPI ? SEAM_OK : share(b);
}

void board_close(board *b) {
  lane_close(b->team, &b->lane);
  free(b->gathered);
  free(b->notices[0]);
  free(b->ranks);
}

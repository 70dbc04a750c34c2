#include "collective/board.h"

#include "comm/node.h"

/* Every context wraps its epoch within its first steps, so that a fault there cannot hide. */
#define FIRST_EPOCH (UINT32_MAX - 40)

enum { PAIR_BYTES = 2 * sizeof(notice) };

static seam_status list_ranks(board *b, const options *o) {
  b->size = node_members(b->team, o, NULL);
  TRY(ALLOCATE(b->ranks, b->size));
  node_members(b->team, o, b->ranks);
  while (b->ranks[b->index] != b->team->rank) b->index++;
  b->epoch = FIRST_EPOCH;
  b->arrived = b->size;
  return ALLOCATE_ZEROED(b->pairs, b->size);
}

/* The pair is the first block of a new arena, so it is at one offset on all ranks. It is never
 * given back, as a peer may still be reading when this rank leaves. */
static seam_status map_pairs(board *b) {
  arena_block block;
  TRY(arena_allocate(node_arena(b->team, b->team->rank), PAIR_BYTES, &block));
  for (int i = 0; i < b->size; i++) {
    b->pairs[i] = arena_find(node_arena(b->team, b->ranks[i]), block.offset);
    if (!b->pairs[i]) return SEAM_ERR_MEMORY;
  }
  for (int side = 0; side < 2; side++)
    atomic_init(&b->pairs[b->index][side].heading.epoch, FIRST_EPOCH);
  return SEAM_OK;
}

static seam_status allocate_copies(board *b) {
  TRY(ALLOCATE(b->copies, 2 * b->size));
  for (int i = 0; i < b->size; i++) b->pairs[i] = b->copies + 2 * (size_t)i;
  return (b->requests = allocate(2 * (size_t)b->size, sizeof(MPI_Request))) ? SEAM_OK
                                                                            : SEAM_ERR_MEMORY;
}

seam_status board_open(board *b, team *t, const options *o, seam_status mine) {
  b->team = t;
  if (mine == SEAM_OK) mine = list_ranks(b, o);
  b->shared = mine == SEAM_OK && !node_obstacle(t) && o->value[OPTION_TRANSPORT] != TRANSPORT_MPI;
  int64_t all_shared = b->shared && map_pairs(b) == SEAM_OK;
  TRY(team_reduce(t, &all_shared, 1, MPI_MIN));
  if (all_shared) return SEAM_OK;
  b->shared = false;
  return lane_open(t, mine == SEAM_OK ? allocate_copies(b) : mine, &b->lane);
}

void board_close(board *b) {
  lane_close(b->team, &b->lane);
  free(b->requests);
  free(b->copies);
  free(b->pairs);
  free(b->ranks);
}

/* Each receive can hold any notice, whatever call its sender made. */
static seam_status send_to_all(board *b, size_t bytes) {
  const int side = b->epoch & 1;
  MPI_Request *request = b->requests;
  for (int i = 0; i < b->size; i++) {
    if (i == b->index) continue;
    TRY_MPI(MPI_Irecv(&b->pairs[i][side], sizeof(notice), MPI_BYTE, b->ranks[i], b->lane.tag,
                      b->lane.comm, request++));
    TRY_MPI(MPI_Isend(&b->pairs[b->index][side], (int)(sizeof(heading) + bytes), MPI_BYTE,
                      b->ranks[i], b->lane.tag, b->lane.comm, request++));
  }
  return SEAM_OK;
}

seam_status board_post(board *b, size_t bytes) {
  notice *posted = board_draft(b);
  atomic_store_explicit(&posted->heading.epoch, ++b->epoch, memory_order_release);
  b->arrived = 0;
  b->bytes = bytes;
  return b->shared ? SEAM_OK : send_to_all(b, bytes);
}

static seam_status test_messages(board *b, int index, bool *arrived) {
  MPI_Request *both = b->requests + 2 * (size_t)(index - (index > b->index));
  MPI_Status statuses[2];
  int done = 0;
  TRY_MPI(MPI_Testall(2, both, &done, statuses));
  *arrived = done;
  return SEAM_OK;
}

/* A short payload's lines come along with the flag's, rather than after it. Asking for a longer
 * one's would take them from under its writer. */
static inline bool is_posted(const board *b, const notice *n) {
  enum { LINE = 64, SHORT_BYTES = 256 };
  for (size_t at = LINE; b->bytes <= SHORT_BYTES && at < sizeof(heading) + b->bytes; at += LINE)
    __builtin_prefetch((const char *)n + at);
  return atomic_load_explicit(&n->heading.epoch, memory_order_acquire) == b->epoch;
}

seam_status board_test(board *b, bool *arrived) {
  for (*arrived = true; b->arrived < b->size; b->arrived++) {
    if (b->arrived == b->index) continue;
    if (b->shared)
      *arrived = is_posted(b, board_read(b, b->arrived));
    else
      TRY(test_messages(b, b->arrived, arrived));
    if (!*arrived) break;
  }
  return SEAM_OK;
}

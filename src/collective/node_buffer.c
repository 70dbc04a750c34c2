#include "collective/node_buffer.h"

#include "comm/node.h"
#include "comm/progress.h"

enum { LINE = 64 };

/* ---- In messages: Bruck's all-gather ----
 * A rank's buffer holds its own slot and then those of the next ranks, round the node. `awaited`
 * counts them, and each exchange doubles it. */

static int index_after(const node_buffer *b, int distance) {
  return (b->index + distance) % b->size;
}

static char *end_of(const node_buffer *b, int count) {
  const node_slot *last = posted_slot(b, index_after(b, count - 1));
  return (char *)last + last->header.length;
}

static int next_count(const node_buffer *b) { return LESSER(b->awaited, b->size - b->awaited); }

/* The receive can hold any slots, whatever calls their senders made. */
static seam_status start_exchange(node_buffer *b) {
  if (b->awaited == b->end) return SEAM_OK;
  const int count = next_count(b);
  const char *own = (const char *)posted_slot(b, b->index);
  TRY_MPI(MPI_Irecv(end_of(b, b->awaited), count * SLOT_BYTES, MPI_BYTE,
                    b->ranks[index_after(b, b->awaited)], b->tags.tag, b->tags.comm, b->requests));
  return MPI_STATUS_OF(MPI_Isend(own, (int)(end_of(b, count) - own), MPI_BYTE,
                                 b->ranks[index_after(b, b->size - b->awaited)], b->tags.tag,
                                 b->tags.comm, b->requests + 1));
}

static seam_status test_messages(node_buffer *b) {
  while (b->awaited < b->end) {
    MPI_Status statuses[2];
    int done = 0;
    TRY_MPI(MPI_Testall(2, b->requests, &done, statuses));
    if (!done) break;
    for (int left = next_count(b); left > 0; left--, b->awaited++)
      b->slots[b->epoch & 1][index_after(b, b->awaited)] = (void *)end_of(b, b->awaited);
    TRY(start_exchange(b));
  }
  return SEAM_OK;
}

/* ---- In shared memory ----
 * A rank waits for some flags, sets its own, and waits for some more. In the tree it first waits
 * for its children, so the leader's flag says that all have posted. */

static void set_flag(node_buffer *b) {
  node_slot *own = b->slots[b->epoch & 1][b->index];
  atomic_store_explicit(&own->header.epoch, b->epoch, memory_order_release);
  b->flagged = true;
  b->awaited = 0;
  b->end = b->then_end;
}

static void choose_flags(node_buffer *b, slot_readers way) {
  const bool flat = way == TO_ALL && b->size <= b->most_polled;
  b->flagged = false;
  b->then_end = flat ? b->size : way == TO_ALL;
  if (flat || way == FROM_LEADER) {
    b->awaited = 0;
    b->end = !flat && b->index > 0;
  } else {
    b->awaited = LESSER(b->most_polled * b->index + 1, b->size);
    b->end = LESSER(b->awaited + b->most_polled, b->size);
  }
}

/* A short payload's lines come along with the flag's, rather than after it. Asking for a longer
 * one's would take them from under its writer. */
static inline bool is_posted(const node_buffer *b, const node_slot *n) {
  enum { SHORT_BYTES = 256 };
  for (size_t at = LINE; b->bytes <= SHORT_BYTES && at < sizeof(slot_header) + b->bytes; at += LINE)
    __builtin_prefetch((const char *)n + at);
  return atomic_load_explicit(&n->header.epoch, memory_order_acquire) == b->epoch;
}

static void test_flags(node_buffer *b) {
  for (;; set_flag(b)) {
    for (; b->awaited < b->end; b->awaited++)
      if (b->awaited != b->index && !is_posted(b, posted_slot(b, b->awaited))) return;
    if (b->flagged) return;
  }
}

seam_status node_buffer_post(node_buffer *b, slot_readers way, size_t bytes) {
  if (!b->shared)
    next_slot(b)->header.length = (uint32_t)(sizeof(slot_header) + round_up(bytes, 8));
  b->epoch++;
  b->bytes = bytes;
  if (!b->shared) return b->awaited = 1, b->end = b->size, start_exchange(b);
  choose_flags(b, way);
  if (b->awaited == b->end) set_flag(b);
  return SEAM_OK;
}

seam_status node_buffer_test(node_buffer *b, bool *arrived) {
  if (b->shared)
    test_flags(b);
  else
    TRY(test_messages(b));
  *arrived = b->awaited == b->end;
  return SEAM_OK;
}

int node_buffer_awaited(const node_buffer *b) {
  return b->awaited == b->end ? -1 : b->ranks[b->shared ? b->awaited : index_after(b, b->awaited)];
}

/* ---- Opening: on messages, and then in shared memory if all ranks of the node can map it ---- */

/* Every context wraps its epoch within its first steps, so that a fault there cannot hide. */
#define FIRST_EPOCH (UINT32_MAX - 40)

enum { MOST_POLLED = 8, PAGE = 4096, BLOCK_BYTES = 2 * SLOT_BYTES + PAGE };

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

#include "machine.h"

#include "comm/node.h"

_Thread_local int this_rank;
int ranks_per_node = RANKS;

bool node_shares_memory(const team *t, const options *o) {
  (void)t, (void)o;
  return true;
}

const char *shared_memory_unavailable_reason(const team *t) {
  (void)t;
  return NULL;
}

int machine_size(const team *t) { return t->size; }

bool team_is_one_node(const team *t, const options *o) {
  (void)o;
  return ranks_per_node >= t->size;
}

bool node_holds(const team *t, const options *o, int rank) {
  (void)o;
  return rank / ranks_per_node == t->rank / ranks_per_node;
}

int node_members(const team *t, const options *o, int *ranks) {
  int count = 0;
  for (int rank = 0; rank < RANKS; rank++) {
    if (ranks && node_holds(t, o, rank)) ranks[count] = rank;
    count += node_holds(t, o, rank);
  }
  return count;
}

/* Freeing a block that a peer may still read is a race too. */
seam_status shared_allocate(const team *t, int reader, size_t bytes, shared_block *block) {
  (void)t, (void)reader;
  char *data = aligned_alloc(64, round_up(bytes, 64));
  *block = (shared_block){data, round_up(bytes, 64), (struct extent *)data};
  return data ? SEAM_OK : SEAM_ERR_MEMORY;
}

shared_address shared_address_of(const shared_block *block) {
  return (shared_address){(uintptr_t)block->data, block->size, 0};
}

shared_address shared_address_of_range(uint64_t offset, size_t bytes) {
  return (shared_address){offset, bytes, 0};
}

seam_status shared_map(const team *t, int owner, shared_address address, shared_block *block) {
  (void)t, (void)owner;
  *block = (shared_block){(char *)(uintptr_t)address.extent_offset, 0, NULL};
  return SEAM_OK;
}

void shared_end_demand(const shared_block *block) { (void)block; }

void shared_release(shared_block *block) {
  free(block->extent);
  *block = (shared_block){0};
}

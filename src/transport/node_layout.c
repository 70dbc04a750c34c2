#include "transport/node_layout.h"

#include "comm/router.h"

/* A part has room for this many bytes an entry, and is not made for more than this many entries. */
enum { ROOM_PER_ENTRY = 64, MOST_ENTRIES = SMALL_PAYLOAD / sizeof(double) };
enum { MOST_CAPACITY = 1 << 30 };

/* What peers tell each other: first their node, and then their place in its message. */
typedef struct {
  int32_t leader; /* the node's lowest rank, or -1 if it has no shared memory */
  uint32_t entries;
  int32_t sender;
  uint32_t position;
} introduction;

/* A part goes to its node's leader as a record, and comes back with the rest filled in. */
typedef struct {
  uint32_t destination, other_leader, rank, peer, room;
  uint32_t position;
  uint32_t offset[2], address[sizeof(shared_address) / sizeof(uint32_t)];
} part_record;

enum { RECORD_WORDS = sizeof(part_record) / sizeof(uint32_t) };

static int compare_records(const void *left, const void *right) {
  const part_record *a = left, *b = right;
  if (a->other_leader != b->other_leader) return a->other_leader < b->other_leader ? -1 : 1;
  return a->rank != b->rank ? (int)a->rank - (int)b->rank : (int)a->peer - (int)b->peer;
}

/* Sorts them by neighbour, and returns their end. */
static part_record *sort_records(const words *records) {
  const size_t count = records->count / RECORD_WORDS;
  if (count == 0) return (part_record *)records->at;
  qsort(records->at, count, sizeof(part_record), compare_records);
  return (part_record *)records->at + count;
}

static part_record *end_of_neighbor(part_record *first, const part_record *end) {
  part_record *r = first;
  while (r < end && r->other_leader == first->other_leader) r++;
  return r;
}

/* ---- On the leader ---- */

typedef struct {
  const channel_setup *setup;
  int nmembers;
  int32_t *members;
  size_t *duties; /* for each member, to how many nodes it sends */
} node_ranks;

/* The same on both nodes, as they have the same parts. */
static seam_status size_buffers(const options *o, part_record *first, const part_record *end,
                                node_buffers *b) {
  const size_t count = (size_t)(end - first);
  const size_t limit = LESSER((size_t)o->value[OPTION_MESSAGE_LIMIT], (size_t)MOST_CAPACITY);
  const size_t start = round_up(sizeof(node_message) + count * sizeof(uint32_t), sizeof(uint64_t));
  size_t capacity = start + count * message_size(0);
  if (capacity > limit)
    return transport_refuse(TRANSPORT_NODE, "message_limit leaves no room for a node's message");
  const size_t share = (limit - capacity) / count / sizeof(uint64_t) * sizeof(uint64_t);
  for (part_record *r = first; r < end; r++) capacity += r->room = (uint32_t)LESSER(r->room, share);
  b->first_start = (uint32_t)start;
  b->capacity = (uint32_t)GREATER(capacity, sizeof(close_message));
  return SEAM_OK;
}

static size_t size_with_buffers(const node_buffers *b) {
  return sizeof *b + 4 * round_up(b->capacity, 64);
}

/* The sender is the member that has the least to do so far. */
static void choose_sender(node_ranks *n, const part_record *first, const part_record *end,
                          node_buffers *b) {
  size_t *least = NULL;
  for (const part_record *r = first; r < end; r++) {
    const int32_t *member =
        bsearch(&r->rank, n->members, (size_t)n->nmembers, sizeof *member, compare_ranks);
    if (least && *least <= n->duties[member - n->members]) continue;
    least = &n->duties[member - n->members];
    b->sender = *member;
  }
  if (least) ++*least;
}

static node_buffers *buffers_of(const part_record *r, const shared_block *block) {
  uint64_t offset = 0;
  memcpy(&offset, r->offset, sizeof offset);
  return (node_buffers *)(void *)(block->data + offset);
}

/* Neighbours with few members have the least choice, so they go first. */
static seam_status choose_senders(node_ranks *n, part_record *first, const part_record *end,
                                  const shared_block *block) {
  TRY(ALLOCATE_ZEROED(n->duties, n->nmembers));
  for (uint32_t most = 1; most / 2 < (uint32_t)n->nmembers; most *= 2)
    for (part_record *r = first; r < end; r = end_of_neighbor(r, end)) {
      node_buffers *b = buffers_of(r, block);
      if (b->members > most / 2 && b->members <= most)
        choose_sender(n, r, end_of_neighbor(r, end), b);
    }
  return SEAM_OK;
}

static seam_status lay_out_block(node_ranks *n, words *records, shared_block *block) {
  const options *o = n->setup->options;
  part_record *const first = (part_record *)records->at, *const end = sort_records(records);
  if (first == end) return SEAM_OK;
  size_t size = sizeof(node_closure);
  for (part_record *r = first, *next = NULL; r < end; r = next) {
    node_buffers b = {0};
    TRY(size_buffers(o, r, next = end_of_neighbor(r, end), &b));
    size += size_with_buffers(&b);
  }
  const seam_status status = shared_allocate(n->setup->team, -1, size, block);
  TRY(transport_refuse_if_unavailable(TRANSPORT_NODE, status));
  memset(block->data, 0, sizeof(node_closure));
  const shared_address address = shared_address_of(block);
  uint64_t offset = sizeof(node_closure);
  for (part_record *r = first; r < end;) {
    part_record *const next = end_of_neighbor(r, end);
    node_buffers *b = memset(block->data + offset, 0, sizeof *b);
    TRY(size_buffers(o, r, next, b));
    atomic_init(&b->filled, b->first_start);
    node_buffer(b, false, 0)->zero = node_buffer(b, false, 1)->zero = 0;
    for (uint32_t position = 0; r < next; r++) {
      b->members += position == 0 || r->rank != r[-1].rank;
      r->destination = r->rank;
      r->position = position++;
      memcpy(r->offset, &offset, sizeof offset);
      memcpy(r->address, &address, sizeof address);
    }
    offset += size_with_buffers(b);
  }
  return choose_senders(n, first, end, block);
}

/* ---- On every rank ---- */

static void list_parts(const channel_setup *setup, const introduction *out, const introduction *in,
                       words *records) {
  for (int i = 0; i < setup->peers->count; i++) {
    const uint32_t entries = GREATER(out[i].entries, in[i].entries);
    if (out[i].leader < 0 || in[i].leader < 0 || out[i].leader == in[i].leader ||
        entries > MOST_ENTRIES)
      continue;
    const part_record r = {(uint32_t)out[i].leader, (uint32_t)in[i].leader,
                           (uint32_t)setup->team->rank, (uint32_t)i,
                           .room = LESSER(entries * ROOM_PER_ENTRY, SMALL_PAYLOAD)};
    words_append(records, &r, RECORD_WORDS);
  }
}

static seam_status adopt_parts(const team *t, int leader, words *records, introduction *out,
                               node_layout *l) {
  part_record *const first = (part_record *)records->at, *const end = sort_records(records);
  if (first == end) return SEAM_OK;
  shared_address address;
  memcpy(&address, first->address, sizeof address);
  if (leader != t->rank) TRY(shared_map(t, leader, address, &l->block));
  TRY(ALLOCATE(l->parts, end - first));
  size_t count = 0;
  for (part_record *r = first; r < end; r = end_of_neighbor(r, end)) count++;
  TRY(ALLOCATE(l->neighbors, count));
  node_part *part = l->parts;
  for (part_record *r = first; r < end;) {
    node_neighbor *n = &l->neighbors[l->nneighbors++];
    *n = (node_neighbor){buffers_of(r, &l->block), part, .sending = MPI_REQUEST_NULL,
                         .receiving = MPI_REQUEST_NULL, .closing = MPI_REQUEST_NULL};
    for (const part_record *next = end_of_neighbor(r, end); r < next; r++) {
      *part++ = (node_part){(int)r->peer, r->position, .room = r->room};
      l->serves[r->peer] = true;
      out[r->peer].sender = n->shared->sender;
      out[r->peer].position = r->position;
    }
    n->end = part;
  }
  return SEAM_OK;
}

static seam_status introduce(node_ranks *n, introduction **out, introduction **in, node_layout *l) {
  const team *t = n->setup->team;
  const peer_layout *peers = n->setup->peers;
  TRY(ALLOCATE(n->members, machine_size(t)));
  n->nmembers = node_members(t, n->setup->options, n->members);
  TRY(ALLOCATE_ZEROED(l->serves, peers->count));
  TRY(ALLOCATE(*out, peers->count));
  const int32_t leader = node_shares_memory(t, n->setup->options) ? n->members[0] : -1;
  for (int i = 0; i < peers->count; i++) {
    const int64_t entries = GREATER(peers->sent[i], peers->received[i]);
    (*out)[i] = (introduction){leader, .entries = (uint32_t)LESSER(entries, MOST_ENTRIES + 1)};
  }
  return ALLOCATE(*in, peers->count);
}

static seam_status build(node_ranks *n, words *records, introduction *out, introduction *in,
                         node_layout *l) {
  const team *t = n->setup->team;
  const peer_layout *peers = n->setup->peers;
  TRY(team_handshake(t, peers->count, peers->ranks, out, in, sizeof *in));
  list_parts(n->setup, out, in, records);
  seam_status status = router_forward(t, words_status(records), records, RECORD_WORDS);
  TRY(team_agree(t, status == SEAM_OK ? lay_out_block(n, records, &l->block) : status));
  status = router_forward(t, SEAM_OK, records, RECORD_WORDS);
  TRY(team_agree(t, status == SEAM_OK ? adopt_parts(t, n->members[0], records, out, l) : status));
  TRY(team_handshake(t, peers->count, peers->ranks, out, in, sizeof *in));
  node_part *part = l->parts;
  for (node_neighbor *b = l->neighbors; b < l->neighbors + l->nneighbors; b++) {
    b->receiver = b->shared->sender == t->rank ? in[part->peer].sender : -1;
    for (; part < b->end; part++) part->in = in[part->peer].position;
  }
  return SEAM_OK;
}

seam_status node_layout_build(const channel_setup *setup, seam_status mine, node_layout *l) {
  node_ranks n = {.setup = setup};
  words records = {0};
  introduction *out = NULL, *in = NULL;
  seam_status status =
      team_agree(setup->team, mine == SEAM_OK ? introduce(&n, &out, &in, l) : mine);
  if (status == SEAM_OK) status = build(&n, &records, out, in, l);
  words_free(&records);
  free(n.members);
  free(n.duties);
  free(out);
  free(in);
  return status;
}

void node_layout_free(node_layout *l) {
  /* If MPI ended first, the other ranks may still be reading. The arena then frees the block. */
  if (!mpi_has_ended) shared_release(&l->block);
  free(l->serves);
  free(l->parts);
  free(l->neighbors);
}

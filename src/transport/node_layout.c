#include "transport/node_layout.h"

#include "comm/router.h"

/* A part has room for this many bytes an entry, and is not made for more than this many entries. */
enum { ROOM_PER_ENTRY = 64, MOST_ENTRIES = SMALL_PAYLOAD / sizeof(double) };
enum { MOST_CAPACITY = 1 << 30, ADDRESS_WORDS = sizeof(shared_address) / sizeof(uint32_t) };

/* What peers tell each other. */
typedef struct {
  int32_t leader; /* -1 if the node has no shared memory */
  uint32_t entries;
} peer_facts;

/* Each part is described to its node's leader, who lays out the block. */
typedef struct {
  uint32_t leader, other_leader, rank, other_rank, peer, room;
} part_record;

enum { RECORD_WORDS = sizeof(part_record) / sizeof(uint32_t) };

typedef struct {
  const channel_setup *setup;
  int32_t leader;
  peer_facts *out, *in;
  words records, senders; /* the second are the node's ranks that have parts */
} layout_builder;

static part_record *records_of(node_header *h) { return (part_record *)(void *)(h + 1); }

static size_t size_with_records(size_t nparts) {
  return round_up(sizeof(node_header) + nparts * sizeof(part_record), 64);
}

static node_buffers *first_buffers(node_header *h) {
  return (node_buffers *)(void *)((char *)h + size_with_records(h->nparts));
}

static size_t size_with_buffers(const node_buffers *b) {
  return sizeof *b + 4 * round_up(b->capacity, 64);
}

static node_buffers *next_buffers(node_buffers *b) {
  return (node_buffers *)(void *)((char *)b + size_with_buffers(b));
}

/* ---- On the leader ---- */

/* By neighbour, and then in an order that the two nodes share. */
static int compare_records(const void *left, const void *right) {
  const part_record *a = left, *b = right;
  const int here = (int)a->rank - (int)b->rank, there = (int)a->other_rank - (int)b->other_rank;
  if (a->other_leader != b->other_leader) return (int)a->other_leader - (int)b->other_leader;
  if (a->leader < a->other_leader) return here ? here : there;
  return there ? there : here;
}

/* For the neighbour of the `first` record. Both nodes find the same, as they have the same parts.
 */
static seam_status size_buffers(const options *o, part_record *first, const part_record *end,
                                node_buffers *b) {
  uint32_t count = 1;
  while (first + count < end && first[count].other_leader == first->other_leader) count++;
  const size_t limit = LESSER((size_t)o->value[OPTION_MESSAGE_LIMIT], (size_t)MOST_CAPACITY);
  const size_t start =
      round_up(sizeof(node_message) + count * sizeof(uint32_t[2]), sizeof(uint64_t));
  size_t capacity = start + count * message_size(0);
  if (capacity > limit)
    return transport_refuse(TRANSPORT_NODE, "message_limit leaves no room for a node's message");
  const size_t share = (limit - capacity) / count / sizeof(uint64_t) * sizeof(uint64_t);
  for (part_record *r = first; r < first + count; r++)
    capacity += r->room = (uint32_t)LESSER(r->room, share);
  *b = (node_buffers){.filled = start,
                      .nparts = count,
                      .first_start = (uint32_t)start,
                      .capacity = (uint32_t)GREATER(capacity, sizeof(close_message)),
                      .leader = first->other_leader};
  return SEAM_OK;
}

static bool has_part(const part_record *records, uint32_t count, uint32_t rank) {
  while (count > 0 && records[count - 1].rank != rank) count--;
  return count > 0;
}

static seam_status lay_out_block(layout_builder *n, node_layout *l) {
  const size_t count = n->records.count / RECORD_WORDS;
  if (count == 0) return SEAM_OK;
  part_record *const first = (part_record *)n->records.at, *const end = first + count;
  for (uint32_t *i = n->senders.at, *last = i + n->senders.count; last-- > i;)
    if (!has_part(first, (uint32_t)count, *last)) *last = i[--n->senders.count];
  qsort(first, count, sizeof *first, compare_records);
  size_t size = size_with_records(count);
  node_buffers sized = {0};
  for (part_record *r = first; r < end; r += sized.nparts, size += size_with_buffers(&sized))
    TRY(size_buffers(n->setup->options, r, end, &sized));
  const seam_status status = shared_allocate(n->setup->team, -1, size, &l->block);
  TRY(transport_refuse_if_unavailable(TRANSPORT_NODE, status));
  l->address = shared_address_of(&l->block);
  node_header *h = memset(l->block.data, 0, sizeof *h);
  h->nparts = (uint32_t)count;
  memcpy(records_of(h), first, count * sizeof *first);
  node_buffers *b = first_buffers(h);
  for (part_record *r = first; r < end; r += b->nparts, b = next_buffers(b)) {
    TRY(size_buffers(n->setup->options, r, end, b));
    node_buffer(b, false, 0)->zero = node_buffer(b, false, 1)->zero = 0;
    b->sender = n->senders.at[h->nneighbors++ % n->senders.count];
    for (const uint32_t *rank = n->senders.at; rank < n->senders.at + n->senders.count; rank++)
      b->members += *rank == b->sender || has_part(r, b->nparts, *rank);
  }
  return SEAM_OK;
}

/* Leaders tell each other the senders, and then their own ranks where the block is. */
static seam_status publish_block(const layout_builder *n, const node_layout *l) {
  const team *t = n->setup->team;
  node_header *h = (node_header *)(void *)l->block.data;
  node_buffers *b = first_buffers(h);
  for (uint32_t i = 0; i < h->nneighbors; i++, b = next_buffers(b))
    TRY(team_post(t, (int)b->leader, &b->sender, 1));
  b = first_buffers(h);
  for (uint32_t i = 0; i < h->nneighbors; i++, b = next_buffers(b))
    TRY(team_collect(t, (int)b->leader, &b->other_sender, 1));
  for (const uint32_t *rank = n->senders.at; rank < n->senders.at + n->senders.count; rank++)
    if ((int)*rank != t->rank)
      TRY(team_post(t, (int)*rank, (const void *)&l->address, ADDRESS_WORDS));
  return SEAM_OK;
}

/* ---- On every rank ---- */

static seam_status describe_self(layout_builder *n, node_layout *l) {
  const team *t = n->setup->team;
  const peer_layout *peers = n->setup->peers;
  if (!words_grow(&n->senders, (size_t)machine_size(t))) return SEAM_ERR_MEMORY;
  n->senders.count = (size_t)node_members(t, n->setup->options, (int *)n->senders.at);
  n->leader = node_shares_memory(t, n->setup->options) ? (int32_t)n->senders.at[0] : -1;
  TRY(ALLOCATE_ZEROED(l->serves, peers->count));
  TRY(ALLOCATE(n->out, peers->count));
  for (int i = 0; i < peers->count; i++) {
    const int64_t entries = GREATER(peers->sent[i], peers->received[i]);
    n->out[i] = (peer_facts){n->leader, (uint32_t)LESSER(entries, MOST_ENTRIES + 1)};
  }
  return ALLOCATE(n->in, peers->count);
}

static void list_parts(layout_builder *n, node_layout *l) {
  const peer_layout *peers = n->setup->peers;
  for (int i = 0; i < peers->count; i++) {
    const uint32_t entries = GREATER(n->out[i].entries, n->in[i].entries);
    const int32_t other = n->in[i].leader;
    l->serves[i] = n->leader >= 0 && other >= 0 && other != n->leader && entries <= MOST_ENTRIES;
    const part_record r = {(uint32_t)n->leader,
                           (uint32_t)other,
                           (uint32_t)n->setup->team->rank,
                           (uint32_t)peers->ranks[i],
                           (uint32_t)i,
                           LESSER(entries * ROOM_PER_ENTRY, SMALL_PAYLOAD)};
    if (l->serves[i]) words_append(&n->records, &r, RECORD_WORDS);
  }
}

/* Lists the neighbours of which this rank is a member. */
static seam_status read_block(uint32_t rank, size_t nparts, node_layout *l) {
  node_header *h = (node_header *)(void *)l->block.data;
  TRY(ALLOCATE(l->parts, nparts));
  TRY(ALLOCATE(l->neighbors, h->nneighbors));
  node_part *part = l->parts;
  const part_record *r = records_of(h);
  node_buffers *b = first_buffers(h);
  for (uint32_t i = 0; i < h->nneighbors; i++, b = next_buffers(b)) {
    const node_part *first = part;
    for (uint32_t position = 0; position < b->nparts; position++, r++)
      if (r->rank == rank) *part++ = (node_part){(int)r->peer, position, r->room};
    MPI_Request none = MPI_REQUEST_NULL;
    if (part > first || b->sender == rank)
      l->neighbors[l->nneighbors++] =
          (node_neighbor){b, first, part, b->sender == rank, .sending = none, none, {none, none}};
  }
  return SEAM_OK;
}

static seam_status build(layout_builder *n, node_layout *l) {
  const team *t = n->setup->team;
  const peer_layout *peers = n->setup->peers;
  TRY(team_agree(t, describe_self(n, l)));
  TRY(team_handshake(t, peers->count, peers->ranks, n->out, n->in, sizeof *n->in));
  list_parts(n, l);
  const size_t nparts = n->records.count / RECORD_WORDS;
  const seam_status status = router_forward(t, SEAM_OK, &n->records, RECORD_WORDS);
  TRY(team_agree(t, status == SEAM_OK ? lay_out_block(n, l) : status));
  if (l->block.data) {
    TRY(publish_block(n, l));
  } else if (nparts > 0) {
    TRY(team_collect(t, n->leader, (void *)&l->address, ADDRESS_WORDS));
    TRY(shared_map(t, n->leader, l->address, &l->block));
  }
  return nparts > 0 ? read_block((uint32_t)t->rank, nparts, l) : SEAM_OK;
}

seam_status node_layout_build(const channel_setup *setup, node_layout *l) {
  layout_builder n = {.setup = setup};
  const seam_status status = build(&n, l);
  words_free(&n.records);
  words_free(&n.senders);
  free(n.out);
  free(n.in);
  return status;
}

void node_layout_free(node_layout *l) {
  /* If MPI ended first, the other ranks may still be reading. The arena then frees the block. */
  if (!mpi_has_ended) shared_release(&l->block);
  free(l->serves);
  free(l->parts);
  free(l->neighbors);
}

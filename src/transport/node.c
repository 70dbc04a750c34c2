/* The node transport: all that one node sends to another in a call is one MPI message.
 *
 * Ranks pack straight into their node's shared buffer for the other node, and then increment its
 * `packed`. Once all have, that buffer's sender sends it, and receives the other node's into shared
 * memory, from where the ranks unpack. A rank packs for a call only when the one before has
 * arrived, so two buffers each way are enough. Peers within a node have shm links. */
#include "base/pool.h"
#include "comm/tags.h"
#include "transport/node_layout.h"

#include <sched.h>

typedef struct {
  shortcut base;
  team *team;
  tag_pair tags;
  finalize_hook at_finalize;
  node_layout layout;
  uint64_t acquired, finished; /* calls */
  pool calls;
  close_message last; /* once it has closed */
} node;

/* Followed by private copies of messages, where a call needs them. */
typedef struct {
  uint64_t number;
  bool in_place; /* its messages are packed in the shared buffers; else an earlier call has those */
  bool counted;
  char *kept; /* room for what arrives, in a split call, whose wait may come after later calls */
} node_call;

// NOLINTBEGIN(bugprone-macro-parentheses): they declare their first argument
#define FOR_EACH_NEIGHBOR(b, n)                                                                    \
  for (node_neighbor *b = (n)->layout.neighbors;                                                   \
       b < (n)->layout.neighbors + (n)->layout.nneighbors; b++)
#define FOR_EACH_PART(part, b) for (const node_part *part = (b)->parts; part < (b)->end; part++)
// NOLINTEND(bugprone-macro-parentheses)

/* ---- Packing ---- */

/* Returns the size of this rank's parts for a neighbour, with their header. Puts them `at` there,
 * unless that is NULL. */
static size_t lay_out_parts(const node_neighbor *b, transfer *x, char *at) {
  size_t size = 0;
  FOR_EACH_PART (part, b) {
    message_pair *p = &x->pairs[part->peer];
    if (p->out_bytes > part->room) continue;
    size = GREATER(size, sizeof(message_header));
    p->outgoing = (message_header *)(void *)at;
    p->out_gap = (uint32_t)(size - sizeof(message_header));
    size += round_up(p->out_bytes, sizeof(uint64_t));
  }
  return size;
}

/* Takes room in the shared buffers, and moves there any parts that are `packed` already. */
static void place(const node *n, transfer *x, uint64_t call, const char *packed) {
  FOR_EACH_NEIGHBOR (b, n) {
    node_message *m = node_buffer(b->shared, false, call);
    const size_t size = lay_out_parts(b, x, NULL);
    const size_t at = atomic_fetch_add_explicit(&b->shared->filled, size, memory_order_relaxed);
    if (packed) {
      memcpy((char *)m + at, packed, size);
      packed += size;
    }
    FOR_EACH_PART (part, b) {
      message_pair *p = &x->pairs[part->peer];
      const bool fits = p->out_bytes <= part->room;
      if (fits) p->outgoing = (message_header *)(void *)((char *)m + at);
      m->parts[part->position].header = fits ? (uint32_t)at : 0;
      m->parts[part->position].gap = p->out_gap;
    }
  }
}

static seam_status acquire(shortcut *s, transfer *x) {
  node *n = (node *)s;
  const bool in_place = n->finished == n->acquired;
  size_t out = 0, in = 0;
  FOR_EACH_NEIGHBOR (b, n) {
    if (!in_place) out += lay_out_parts(b, x, NULL);
    FOR_EACH_PART (part, b) {
      message_pair *p = &x->pairs[part->peer];
      p->expected_on_link = p->in_bytes > part->room;
      if (!x->blocking) in += message_size(LESSER(p->in_bytes, part->room));
    }
  }
  node_call *k = x->state = pool_take(&n->calls, sizeof *k + out + in);
  if (!k) return SEAM_ERR_MEMORY;
  char *at = (char *)(k + 1);
  *k = (node_call){++n->acquired, in_place, .kept = x->blocking ? NULL : at + out};
  if (in_place) return place(n, x, k->number, NULL), SEAM_OK;
  FOR_EACH_NEIGHBOR (b, n) at += lay_out_parts(b, x, at);
  return SEAM_OK;
}

static void mark_packed(const node *n, transfer *x, node_call *k) {
  if (!k->in_place) place(n, x, k->number, (char *)(k + 1));
  FOR_EACH_NEIGHBOR (b, n) atomic_fetch_add_explicit(&b->shared->packed, 1, memory_order_release);
  k->counted = true;
}

/* ---- The sender's work ---- */

static seam_status post_receive(const node *n, node_neighbor *b) {
  const uint64_t call = ++b->posted;
  return MPI_STATUS_OF(MPI_Irecv(node_buffer(b->shared, true, call), (int)b->shared->capacity,
                                 MPI_BYTE, (int)b->shared->other_sender, n->tags.tag, n->tags.comm,
                                 &b->receiving[call % 2]));
}

static seam_status post_send(const node *n, const node_neighbor *b, const void *data, size_t bytes,
                             MPI_Request *request) {
  return MPI_STATUS_OF(MPI_Isend(data, (int)bytes, MPI_BYTE, (int)b->shared->other_sender,
                                 n->tags.tag, n->tags.comm, request));
}

static seam_status test_request(MPI_Request *request, bool *done) {
  int complete = 1;
  if (*request != MPI_REQUEST_NULL) TRY_MPI(MPI_Test(request, &complete, MPI_STATUS_IGNORE));
  *done = complete;
  return SEAM_OK;
}

static seam_status send_if_packed(const node *n, node_neighbor *b, uint64_t call) {
  node_buffers *shared = b->shared;
  if (atomic_load_explicit(&shared->packed, memory_order_acquire) < call * shared->members)
    return SEAM_OK;
  const uint64_t bytes =
      atomic_exchange_explicit(&shared->filled, shared->first_start, memory_order_relaxed);
  b->sent = call;
  return post_send(n, b, node_buffer(shared, false, call), bytes, &b->sending);
}

static const close_message *next_message(node_neighbor *b) {
  return (const void *)node_buffer(b->shared, true, b->heard + 1);
}

static seam_status test_next_message(node_neighbor *b, bool *come) {
  TRY(test_request(&b->receiving[(b->heard + 1) % 2], come));
  b->has_closed = *come && is_close(&next_message(b)->header);
  return SEAM_OK;
}

static seam_status publish_if_come(node_neighbor *b, uint64_t call) {
  bool come = false;
  TRY(test_next_message(b, &come));
  if (come && !b->has_closed)
    atomic_store_explicit(&b->shared->arrived, b->heard = call, memory_order_release);
  return SEAM_OK;
}

/* Once all members have packed, none reads the call before. So the next call's receives are posted
 * while this one's messages travel, but one at a time, as other ranks wait for the rest. */
static seam_status move_messages(const node *n, uint64_t call) {
  for (;;) {
    node_neighbor *unposted = NULL;
    FOR_EACH_NEIGHBOR (b, n)
      if (b->is_sender && b->sent < call) TRY(send_if_packed(n, b, call));
    FOR_EACH_NEIGHBOR (b, n) {
      if (b->heard < b->sent && b->heard < b->posted) TRY(publish_if_come(b, call));
      if (b->is_sender && b->posted <= b->sent && !unposted) unposted = b;
    }
    if (!unposted) return SEAM_OK;
    TRY(post_receive(n, unposted));
  }
}

/* ---- Closing ---- */

static node_header *header_of(const node *n) { return (node_header *)(void *)n->layout.block.data; }

static node_header *lock_header(const node *n) {
  while (atomic_exchange_explicit(&header_of(n)->locked, true, memory_order_acquire)) sched_yield();
  return header_of(n);
}

static void unlock_header(node_header *h) {
  atomic_store_explicit(&h->locked, false, memory_order_release);
}

/* Tells this node through its memory, and the nodes that this rank sends to. */
static void close_node(shortcut *s, const char *cause) {
  node *n = (node *)s;
  if (is_close(&n->last.header) || n->layout.nneighbors == 0) return;
  n->last = close_message_of(0, cause);
  node_header *h = lock_header(n);
  if (h->closed_at == 0 || h->closed_at > n->finished + 1) {
    h->closed_by = n->team->rank;
    h->message = n->last;
    atomic_store_explicit(&h->closed_at, n->finished + 1, memory_order_relaxed);
  }
  unlock_header(h);
  FOR_EACH_NEIGHBOR (b, n)
    if (b->is_sender) post_send(n, b, &n->last, sizeof n->last, &b->closing);
}

/* Ends the transfer if a rank of this node will not make its call. */
static bool ends_if_closed(node *n, transfer *x, uint64_t call) {
  const uint64_t first = atomic_load_explicit(&header_of(n)->closed_at, memory_order_relaxed);
  if (first == 0 || first > call) return false;
  node_header *h = lock_header(n);
  const close_message m = h->message;
  transfer_blame(x, h->closed_by, &m.header);
  unlock_header(h);
  close_node(&n->base, m.cause);
  x->owes_peers = false;
  return true;
}

/* ---- Unpacking ---- */

static void read_parts(node_neighbor *b, transfer *x, node_call *k) {
  const node_message *m = node_buffer(b->shared, true, b->read = k->number);
  FOR_EACH_PART (part, b) {
    message_pair *p = &x->pairs[part->peer];
    const uint32_t header = m->parts[part->position].header, gap = m->parts[part->position].gap;
    if (header == 0) p->expected_on_link = true;
    if (header == 0 || p->incoming) continue;
    p->incoming = (const message_header *)(const void *)((const char *)m + header);
    p->in_gap = k->kept ? 0 : gap;
    if (!k->kept) continue;
    const size_t bytes = LESSER(p->in_bytes, part->room);
    memcpy(k->kept + sizeof *p->incoming, payload_of(p->incoming) + gap, bytes);
    p->incoming = memcpy(k->kept, p->incoming, sizeof *p->incoming);
    k->kept += message_size(bytes);
  }
}

static seam_status test(shortcut *s, transfer *x) {
  node *n = (node *)s;
  node_call *k = x->state;
  if (!x->owes_peers || ends_if_closed(n, x, k->number) || k->number != n->finished + 1)
    return SEAM_OK;
  if (!k->counted) mark_packed(n, x, k);
  TRY(move_messages(n, k->number));
  bool all = true;
  FOR_EACH_NEIGHBOR (b, n) {
    if (b->read == k->number) continue;
    if (b->has_closed) {
      transfer_blame(x, (int)b->shared->other_sender, &next_message(b)->header);
      close_node(s, next_message(b)->cause);
      return ends_if_closed(n, x, k->number), SEAM_OK;
    }
    if (atomic_load_explicit(&b->shared->arrived, memory_order_acquire) == k->number)
      read_parts(b, x, k);
    else
      all = false;
  }
  /* The other node may need this rank inside MPI to get its message. */
  FOR_EACH_NEIGHBOR (b, n)
    if (all) TRY(test_request(&b->sending, &all));
  if (!all) return SEAM_OK;
  n->finished = k->number;
  s->delivered = x->number;
  x->owes_peers = false;
  return SEAM_OK;
}

static seam_status start(shortcut *s, transfer *x) {
  node *n = (node *)s;
  x->owes_peers = n->layout.nneighbors > 0;
  if (!x->owes_peers) n->finished++;
  return test(s, x);
}

static void release(shortcut *s, transfer *x) {
  for (int i = 0; i < x->npairs; i++) x->pairs[i].out_gap = x->pairs[i].in_gap = 0;
  pool_give(&((node *)s)->calls, x->state);
}

static void trim(shortcut *s) { pool_trim(&((node *)s)->calls); }

/* ---- The end, and the beginning ---- */

/* Receives up to the close message, only into buffers that no member reads. */
static seam_status drain_neighbors(void *work, bool *done) {
  const node *n = work;
  *done = true;
  FOR_EACH_NEIGHBOR (b, n) {
    bool come = true, sent = false, told = false;
    while (b->is_sender && !b->has_closed) {
      if (b->posted == b->heard) TRY(post_receive(n, b));
      TRY(test_next_message(b, &come));
      if (!come || b->has_closed) break;
      if (b->posted > b->heard + 1)
        b->heard++;
      else
        b->posted--;
    }
    TRY(test_request(&b->sending, &sent));
    TRY(test_request(&b->closing, &told));
    *done = *done && come && sent && told;
  }
  return SEAM_OK;
}

static seam_status drain(shortcut *s) {
  return team_poll_until_done(((node *)s)->team, drain_neighbors, s);
}

/* Those for a call that never came. */
static void cancel_receives(void *owner) {
  FOR_EACH_NEIGHBOR (b, (node *)owner)
    for (MPI_Request *r = b->receiving; r < b->receiving + 2; r++)
      if (*r != MPI_REQUEST_NULL && MPI_Cancel(r) == MPI_SUCCESS) MPI_Wait(r, MPI_STATUS_IGNORE);
}

static void destroy(shortcut *s) {
  node *n = (node *)s;
  finalize_hook_run(&n->at_finalize);
  tags_close(n->team, &n->tags);
  node_layout_free(&n->layout);
  pool_free(&n->calls);
  free(n);
}

static seam_status open_node(const channel_setup *setup, shortcut **s) {
  static const shortcut_ops ops = {acquire, start, test, release, close_node, trim, drain, destroy};
  node *n = NULL;
  if (ALLOCATE_ZEROED(n, 1) != SEAM_OK) return team_agree(setup->team, SEAM_ERR_MEMORY);
  n->team = setup->team;
  seam_status status = tags_open(n->team, SEAM_OK, &n->tags);
  if (status == SEAM_OK) status = team_agree(n->team, node_layout_build(setup, &n->layout));
  n->base = (shortcut){&ops, n->layout.serves, .forwards = n->layout.nneighbors > 0};
  finalize_hook_add(&n->at_finalize, cancel_receives, n);
  if (status == SEAM_OK)
    *s = &n->base;
  else
    destroy(&n->base);
  return status;
}

/* The senders share the neighbouring nodes, of which a node has about three times as many as its
 * busiest rank. A message passes through shared memory at both ends. */
static double cost(const traffic_counts *c) {
  if (c->node_ranks == 1 || c->node_ranks == c->ranks) return INFINITY;
  if (c->large_messages == c->remote_messages)
    return exchange_cost(c, (double)c->remote_messages) + REMOTE_LATENCY;
  const int64_t neighbours = LESSER(3 * c->nodes, (c->ranks - 1) / c->node_ranks);
  const double sent_for = ceil((double)neighbours / (double)c->node_ranks);
  const double small = (double)(c->remote_messages - c->large_messages);
  /* One-way traffic would gain an answer to every message, for which the senders would wait. */
  const double answer = c->two_way ? 0 : 2 * REMOTE_OVERHEAD + REMOTE_LATENCY;
  return answer +
         exchange_cost(c, 2 * LESSER(sent_for, (double)c->nodes) + (double)c->large_messages) +
         small * LOCAL_OVERHEAD + 2 * LOCAL_LATENCY;
}

const transport node_transport = {
    .help = "one message between each two nodes for all their ranks' small ones, and shm otherwise",
    .unavailable_reason = shm_unavailable_reason,
    .open_shortcut = open_node,
    .cost = cost,
    .shared_links = true,
    .by_default = true};

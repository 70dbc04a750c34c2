/* The shm transport: links in shared memory within a node, and mpi links between nodes.
 *
 * A rank packs into a ring buffer of its own, and its peer unpacks from there. The reader polls the
 * tag of the next record, and publishes how far it is done. A writer that needs a larger or
 * a smaller ring just moves to one, and leaves its address behind. So any number of messages may be
 * in flight, and nothing is ever resized collectively. */
#include "base/pool.h"
#include "transport/link.h"
#include "transport/transport.h"

#include <sys/mman.h>

enum {
  LINE = 64,
  GAP = 1024,
  LEAST_RING = 512,
  USUAL_RING = 4096,
  FIRST_RING = 8192, /* pages that are never touched take no memory */
  SMALL = 8 << 10,   /* bytes of a payload or record whose time is mostly latency */
  /* Up to here a larger one is packed in private memory. Copying it then writes whole lines, which
   * need not be fetched from the peer's cache first. */
  COPIED = 128 << 10
};

typedef enum { SHORT, LONG, JUMP, MOVE, KINDS } record_kind;

/* Records start on a line. A SHORT message starts in that line, and the reader fetches the rest as
 * it polls. A LONG one's header ends the line, so that packing does not fight the reader for it. */
typedef struct {
  _Atomic uint32_t tag; /* the record's number in its ring, times KINDS, plus its kind */
  bool released;        /* by the reader, while an older one is not */
  union {
    message_header short_header;
    struct {
      char unused[LINE - sizeof(uint64_t) - sizeof(message_header)];
      message_header long_header;
    };
    size_t position; /* of the next record, after a JUMP */
    struct {
      shared_address address;
      size_t size;
    } ring; /* in which the records go on, after a MOVE */
  };
} record;

/* The start of a ring. */
typedef struct {
  _Atomic size_t released; /* the oldest record in use, or 0 once the reader has left */
  _Alignas(LINE) record last;
  char cause[CAUSE_SIZE];
} ring_head;

enum {
  START = sizeof(ring_head),
  SHORT_START = offsetof(record, short_header) + sizeof(message_header),
  SHORT_BYTES = 4 * LINE - SHORT_START
};

typedef struct ring {
  shared_block block;
  size_t size;
  size_t next;     /* the position of the record to write, or to read */
  uint32_t tag;    /* of that record, without its kind */
  size_t released; /* as last read, or written */
  /* The writer's: */
  size_t touched;   /* it has used the ring up to here */
  size_t wrapped;   /* where it last jumped back to the start */
  size_t overtaken; /* see update_released; or 0 */
  struct ring *older;
} ring;

typedef struct {
  peer_link base;
  const team *team;
  int rank;
  ring *out, *in;
  size_t needed;     /* the largest ring that was called for since the last trim */
  int single_rings;  /* that were made for one large message */
  bool had_burst;    /* more messages were in flight than a usual ring holds */
  uint64_t composed; /* messages */
  buffer copy;
} shm_link;

static ring_head *head_of(const ring *r) { return (ring_head *)(void *)r->block.data; }
static record *record_at(const ring *r, size_t at) {
  return (record *)(void *)(r->block.data + at);
}

/* After a few lines, the reader's processor fetches ahead. A gap keeps it from taking the lines
 * into which the next message is being packed. */
static size_t gap_after(size_t payload) { return payload <= SMALL ? GAP : 0; }

static size_t record_size(size_t payload) {
  if (payload <= SHORT_BYTES) return round_up(SHORT_START + payload, LINE);
  return LINE + round_up(payload, LINE) + gap_after(payload);
}

static record_kind kind_for(size_t payload) { return payload <= SHORT_BYTES ? SHORT : LONG; }

static message_header *header_of(record *m, record_kind kind) {
  return kind == SHORT ? &m->short_header : &m->long_header;
}

static void free_ring(ring **at) {
  ring *r = *at;
  *at = r->older;
  shared_release(&r->block);
  free(r);
}

/* ---- Writing ---- */

/* Hands the next record to the reader, who will then poll the one at `after`. What lies there from
 * earlier must not look like its tag. It is seldom overwritten, as the store would miss the cache.
 */
static void publish(ring *r, record_kind kind, size_t after) {
  _Atomic uint32_t *stale = &record_at(r, after)->tag;
  if (atomic_load_explicit(stale, memory_order_relaxed) - r->tag - KINDS < KINDS)
    atomic_store_explicit(stale, r->tag - KINDS, memory_order_relaxed);
  atomic_store_explicit(&record_at(r, r->next)->tag, r->tag + kind, memory_order_release);
  r->tag += KINDS;
  r->next = after;
}

static void skip_to(ring *r, size_t at) {
  if (at == r->next) return;
  record_at(r, r->next)->position = at;
  publish(r, JUMP, at);
}

static seam_status move_to_new_ring(shm_link *l, size_t bytes) {
  ring *r = NULL, *old = l->out;
  TRY(ALLOCATE(r, 1));
  *r = (ring){.next = START, .released = START, .older = old};
  const seam_status status = shared_allocate(l->team, l->rank, bytes, &r->block);
  if (status != SEAM_OK) {
    free(r);
    return status;
  }
  r->size = r->block.size;
  atomic_init(&head_of(r)->released, START);
  atomic_init(&record_at(r, START)->tag, r->tag - KINDS);
  l->out = r;
  if (!old) return SEAM_OK;
  record *here = record_at(old, old->next);
  here->ring.address = shared_address_of(&r->block);
  here->ring.size = r->size;
  publish(old, MOVE, old->next);
  return SEAM_OK;
}

static size_t read_released(const ring *r) {
  return atomic_load_explicit(&head_of(r)->released, memory_order_acquire);
}

static void free_old_rings(shm_link *l) {
  for (ring **at = &l->out->older; *at;)
    if (read_released(*at) == 0)
      free_ring(at);
    else
      at = &(*at)->older;
}

/* The writer reads the reader's position when it goes back to the start, which costs a cache miss.
 * So a ring holds many small messages. Four of any sizes, or three of one, are enough while only
 * the newest is unread. */
static size_t ring_size_for(size_t size) {
  const size_t messages = size <= 2 * GAP ? 12 : size <= SMALL ? 6 : size <= 1 << 20 ? 4 : 3;
  return GREATER(START + messages * (size + 2 * LINE), (size_t)USUAL_RING);
}

/* With the line for the record after it. */
static bool fits_at(const ring *r, size_t at, size_t size) {
  return at + size + LINE <= (r->released > at ? r->released : r->size);
}

/* The records in use (#) lie in one of three ways. In the last, the writer has caught up with the
 * reader after going back, and goes on behind the oldest records. It then counts all as in use.
 *
 *   ....released####next....
 *   ####next....released####wrapped....
 *   ####overtaken..released####wrapped####next....
 *
 * Reads the reader's position, and returns the bytes that are still in use. */
static size_t update_released(ring *r) {
  r->released = read_released(r);
  if (r->overtaken && r->released > r->overtaken && r->released <= r->wrapped)
    r->released = START;
  else
    r->overtaken = 0;
  return r->next - r->released + (r->released > r->next ? r->wrapped - START : 0);
}

/* Where a record can go, or 0. As near the start as possible, so that few lines are in use. Large
 * ones lie a line apart, so that the first can be written again while the second is read. */
static size_t find_place(ring *r, size_t size) {
  const size_t ahead = r->next + (size > SMALL && r->next > START ? LINE : 0);
  if (r->released <= r->next) {
    if (r->released == START || !fits_at(r, START, size))
      return fits_at(r, ahead, size) ? ahead : 0;
    r->wrapped = r->next;
    return START;
  }
  if (ahead < r->released && fits_at(r, ahead, size)) return ahead;
  if (!fits_at(r, r->wrapped + LINE, size)) return 0;
  r->overtaken = r->next;
  r->released = START;
  return r->wrapped + LINE;
}

__attribute__((noinline)) static seam_status make_room(shm_link *l, size_t size) {
  ring *r = l->out;
  if (r->older) free_old_rings(l);
  const size_t usual = ring_size_for(size), in_use = update_released(r);
  l->needed = GREATER(l->needed, usual + in_use);
  /* The first large messages may well be the only ones. */
  if (size > COPIED && r->size < usual && l->single_rings < 2) {
    l->single_rings++;
    return move_to_new_ring(l, START + size + LINE);
  }
  const size_t at = r->size < usual ? 0 : find_place(r, size);
  l->had_burst |= in_use > usual;
  if (at == 0) return move_to_new_ring(l, r->size < usual ? usual : usual + in_use + in_use / 2);
  skip_to(r, at);
  return SEAM_OK;
}

static bool is_at_end(const ring *r, size_t size) {
  return r->next + size + LINE > ring_size_for(size) || !fits_at(r, r->next, size);
}

static seam_status compose(peer_link *link, message_pair *p) {
  shm_link *l = (shm_link *)link;
  const size_t size = record_size(p->out_bytes);
  /* A short-lived plan makes do with its first ring. Later, when a ring grows must not depend on
   * timing. */
  const bool outgrown = ++l->composed > 2 && l->out->size < ring_size_for(size);
  if (size > SMALL || outgrown || is_at_end(l->out, size)) TRY(make_room(l, size));
  ring *r = l->out;
#ifdef MADV_POPULATE_WRITE
  /* One call costs half as much as a fault on each page. */
  if (size > COPIED && r->next + size > r->touched)
    madvise(r->block.data, r->touched = r->next + size, MADV_POPULATE_WRITE);
#endif
  p->outgoing = header_of(record_at(r, r->next), kind_for(p->out_bytes));
  const bool copied = size > SMALL && size <= COPIED && !p->direct_out;
  if (copied) TRY(buffer_reserve(&l->copy, p->out_bytes));
  p->shared_out = size > COPIED;
  p->out = copied ? l->copy.data : payload_of(p->outgoing);
  return SEAM_OK;
}

/* Readies the place of a like message while this one travels, and takes its lines back from the
 * peer's cache. */
#ifdef __x86_64__
__attribute__((target("prfchw")))
#endif
static void
prepare_next(ring *r, size_t payload) {
  const size_t size = record_size(payload);
  if (is_at_end(r, size)) {
    update_released(r);
    if (r->released > r->next || r->released == START || !fits_at(r, START, size)) return;
    skip_to(r, find_place(r, size));
  }
  const char *next = r->block.data + r->next + LINE;
  for (size_t at = 0; payload > SHORT_BYTES && at < payload; at += LINE)
    __builtin_prefetch(next + at, 1);
}

static seam_status send_message(peer_link *link, const message_pair *p, size_t ready) {
  ring *r = ((shm_link *)link)->out;
  const size_t size = record_size(ready);
  if (p->out != payload_of(p->outgoing)) copy_lines(payload_of(p->outgoing), p->out, ready);
  record_at(r, r->next)->released = false;
  publish(r, kind_for(ready), r->next + size);
  if (size <= SMALL) prepare_next(r, ready);
  return SEAM_OK;
}

static void close_link(peer_link *link, const close_message *last) {
  ring *r = ((shm_link *)link)->out;
  record *m = &head_of(r)->last;
  memcpy((char *)m + offsetof(record, long_header), last, sizeof *last);
  m->released = false;
  skip_to(r, offsetof(ring_head, last));
  publish(r, LONG, r->next);
}

/* ---- Reading ---- */

__attribute__((noinline)) static seam_status follow_to_ring(shm_link *l, shared_address address,
                                                            size_t size) {
  ring *r = NULL;
  TRY(ALLOCATE(r, 1));
  *r = (ring){.size = size, .next = START, .released = START, .older = l->in};
  const seam_status status = shared_map(l->team, l->rank, address, &r->block);
  if (status == SEAM_OK)
    l->in = r;
  else
    free(r);
  return status;
}

/* Moves `released` past the records that are done with, and leaves a ring that has no more. */
static void publish_released(shm_link *l, ring **at) {
  ring *r = *at;
  while (r->released != r->next) {
    record *m = record_at(r, r->released);
    const record_kind kind = atomic_load_explicit(&m->tag, memory_order_relaxed) % KINDS;
    if (kind == JUMP)
      r->released = m->position;
    else if (m->released)
      r->released += record_size(header_of(m, kind)->bytes);
    else
      break;
  }
  const bool left = r != l->in && r->released == r->next;
  atomic_store_explicit(&head_of(r)->released, left ? 0 : r->released, memory_order_release);
  if (left) free_ring(at);
}

/* Finds the next message, if it has come, without taking it. */
INLINE seam_status find_message(shm_link *l, const message_header **h) {
  for (;;) {
    ring *r = l->in;
    record *m = record_at(r, r->next);
    const uint32_t kind = atomic_load_explicit(&m->tag, memory_order_acquire) - r->tag;
    if (kind < JUMP) *h = header_of(m, kind);
    if (kind < JUMP || kind >= KINDS) return SEAM_OK;
    if (kind == MOVE) TRY(follow_to_ring(l, m->ring.address, m->ring.size));
    if (kind == JUMP) r->next = m->position;
    r->tag += KINDS;
    if (r->next >= START) publish_released(l, kind == JUMP ? &l->in : &l->in->older);
  }
}

/* The lines after the next record's first, up to so many bytes from its start. */
INLINE void prefetch_record(const ring *r, size_t bytes) {
  for (size_t at = LINE; at < bytes; at += LINE) __builtin_prefetch(r->block.data + r->next + at);
}

static seam_status receive(peer_link *link, message_pair *p, bool sure, const message_header **h) {
  (void)sure;
  shm_link *l = (shm_link *)link;
  if (p && p->in_bytes <= SHORT_BYTES) prefetch_record(l->in, SHORT_START + p->in_bytes);
  TRY(find_message(l, h));
  if (!*h || is_close(*h)) return SEAM_OK;
  const size_t bytes = (*h)->bytes;
  if (bytes > SHORT_BYTES) prefetch_record(l->in, LINE + LESSER(bytes, SMALL));
  l->in->next += record_size(bytes);
  l->in->tag += KINDS;
  return SEAM_OK;
}

static void release(peer_link *link, const message_header *h) {
  shm_link *l = (shm_link *)link;
  ring **at = &l->in;
  while ((size_t)((const char *)h - (*at)->block.data) >= (*at)->size) at = &(*at)->older;
  record *m = (record *)((uintptr_t)h / LINE * LINE);
  if (m == &head_of(*at)->last) return; /* its writer may have freed the ring */
  if (m == record_at(*at, (*at)->released))
    (*at)->released += record_size(h->bytes);
  else
    m->released = true;
  publish_released(l, at);
}

/* A failure only leaves the memory as it is. */
static void trim(peer_link *link) {
  shm_link *l = (shm_link *)link;
  if (l->in->size > COPIED) find_message(l, &(const message_header *){NULL});
  if (l->out->older) free_old_rings(l);
  if (is_oversized(l->out->size, l->needed)) {
    shared_end_demand(&l->out->block);
    move_to_new_ring(l, GREATER(l->needed, LEAST_RING));
  }
  l->needed = 0;
}

static void destroy(peer_link *link) {
  shm_link *l = (shm_link *)link;
  if (l->had_burst) shared_end_demand(&l->out->block);
  /* If MPI ended first, the peer may still be reading. The arena then frees the block. */
  for (ring *r = l->out; r && mpi_has_ended; r = r->older) r->block.extent = NULL;
  while (l->out) free_ring(&l->out);
  while (l->in) free_ring(&l->in);
  free(l->copy.data);
  free(l);
}

seam_status shm_link_create(const team *t, int rank, bool seldom, shared_address *address,
                            peer_link **made) {
  static const link_ops ops = {compose, send_message, NULL, receive, release,
                               NULL,    close_link,   trim, destroy};
  shm_link *l = NULL;
  TRY(ALLOCATE(l, 1));
  *l = (shm_link){.base.ops = &ops, .team = t, .rank = rank};
  *made = &l->base;
  /* Shared memory that is short at creation makes the transport unavailable, so `auto` goes on. */
  TRY(transport_refuse_if_unavailable(TRANSPORT_SHM,
                                      move_to_new_ring(l, seldom ? LEAST_RING : FIRST_RING)));
  *address = shared_address_of(&l->out->block);
  return SEAM_OK;
}

seam_status shm_link_connect(peer_link *l, bool seldom, shared_address address) {
  return follow_to_ring((shm_link *)l, address, seldom ? LEAST_RING : FIRST_RING);
}

const char *shm_unavailable_reason(const team *t, const options *o) {
  (void)o;
  return shared_memory_unavailable_reason(t);
}

static double cost(const traffic_counts *c) { return exchange_cost(c, (double)c->remote_messages); }

const transport shm_transport = {.help = "shared memory within a node, and mpi between nodes",
                                 .unavailable_reason = shm_unavailable_reason,
                                 .cost = cost,
                                 .shared_links = true,
                                 .by_default = true,
                                 .split_progress = true};

/* The shm transport: flags in shared memory within a node, and mpi links between nodes.
 *
 * A rank packs into its own arena, and its peer unpacks from there. Messages form a chain: each
 * header names the place of the next, so any number may be in flight and nothing is ever resized
 * collectively. The writer uses a header again once the reader is done with it. The reader's next
 * message says so, which moves no further cache line; if that is not enough, it marks the header.
 */
#include "transport/pairwise.h"

#include "comm/node.h"

enum {
  HEADER_SIZE = 256,
  CACHE_LINE = 64,
  SMALL = 8 << 10, /* bytes of a payload whose time is latency, not bandwidth */
  /* Up to here a larger one is drafted in private memory. Copying it then writes whole lines, which
   * need not be fetched from the peer's cache first. */
  DRAFTED = 128 << 10
};

/* Numbers wrap. The tests narrow them, to see that often. */
#ifndef MESSAGE_NUMBER
#define MESSAGE_NUMBER uint32_t
#endif
typedef MESSAGE_NUMBER serial;

typedef struct {
  _Atomic serial posted, taken; /* each set to the message's number, by writer and reader */
  signature signature;
  uint32_t last;          /* the body is a farewell */
  uint64_t acknowledged;  /* 2^32 plus the number of a message that the writer is done with, or 0 */
  uint64_t next, payload; /* offsets; a payload of 0 is in the body */
  char body[HEADER_SIZE - 48];
} header;

_Static_assert(sizeof(header) == HEADER_SIZE, "a header fills its block");
_Static_assert(sizeof(farewell) <= sizeof((header *)0)->body, "closing needs no memory");

/* A header of this rank's, and its side of the call that is using it. */
typedef struct letter {
  arena_block header, payload;
  serial number;
  bool busy; /* between acquire and release */
  bool acknowledged;
  size_t bytes; /* of the payload, when it was last used */
  header *answer;
  struct letter *next_sent, *next_unanswered;
} letter;

typedef struct {
  peer_link base;
  arena *mine, *theirs;
  letter *upcoming, *after; /* the peer is watching `upcoming`; `after` follows it in the chain */
  letter *sent, **sent_end;
  letter *unanswered, **unanswered_end;
  serial written, read; /* messages so far */
  uint64_t watched;     /* the offset of the peer's next header */
  header *finished;     /* the peer's, to be acknowledged by the next message */
  buffer draft;
  bool peer_closed;
  farewell peer_farewell;
} shm_link;

static header *header_of(const letter *m) { return (header *)(void *)m->header.data; }

static bool was_taken(const letter *m) {
  return m->acknowledged ||
         atomic_load_explicit(&header_of(m)->taken, memory_order_acquire) == m->number;
}

static void mark_taken(header *h) {
  const serial number = atomic_load_explicit(&h->posted, memory_order_relaxed);
  atomic_store_explicit(&h->taken, number, memory_order_release);
}

static void flush_finished(shm_link *l) {
  if (l->finished) mark_taken(l->finished);
  l->finished = NULL;
}

/* Takes the lines of a payload back from the peer's cache ahead of their use. */
#ifdef __x86_64__
__attribute__((target("prfchw")))
#endif
static void
reclaim_lines(const letter *m) {
  for (size_t at = 0; m->bytes <= SMALL && at < m->bytes; at += CACHE_LINE)
    __builtin_prefetch(m->payload.data + at, 1);
}

static void free_letter(shm_link *l, letter *m) {
  if (!m) return;
  /* If MPI ended first the peer may still be reading, and a freed block is written to. */
  if (!m->number || was_taken(m)) {
    arena_free(l->mine, &m->header);
    arena_free(l->mine, &m->payload);
  }
  free(m);
}

static seam_status new_letter(shm_link *l, letter **made) {
  letter *m = NULL;
  TRY(ALLOCATE_ZEROED(m, 1));
  const seam_status status = arena_allocate(l->mine, HEADER_SIZE, &m->header);
  if (status != SEAM_OK) {
    free(m);
    return status;
  }
  atomic_init(&header_of(m)->posted, l->written);
  atomic_init(&header_of(m)->taken, l->written);
  *made = m;
  return SEAM_OK;
}

/* Never the newest: whether it was taken yet is a race, and losing one late would allocate. */
static seam_status spare_letter(shm_link *l, letter **spare) {
  for (letter **at = &l->sent; *at && (*at)->next_sent; at = &(*at)->next_sent) {
    letter *m = *at;
    if (m->busy || !was_taken(m)) continue;
    *at = m->next_sent;
    *spare = m;
    return SEAM_OK;
  }
  return new_letter(l, spare);
}

static seam_status acquire(peer_link *link, transfer *x, parcel *p) {
  (void)x;
  shm_link *l = (shm_link *)link;
  if (!l->after) TRY(spare_letter(l, &l->after));
  letter *m = l->upcoming;
  m->bytes = p->out_bytes <= sizeof header_of(m)->body ? 0 : p->out_bytes;
  if (m->bytes == 0) {
    p->out = header_of(m)->body;
    return SEAM_OK;
  }
  /* Borrowing the spare's payload keeps two large ones in use, where the chain has three headers.
   */
  if (m->bytes > SMALL && m->payload.size < l->after->payload.size) {
    l->after->bytes = 0;
    const arena_block smaller = m->payload;
    m->payload = l->after->payload;
    l->after->payload = smaller;
  }
  if (m->payload.size < p->out_bytes) {
    arena_free(l->mine, &m->payload);
    TRY(arena_allocate(l->mine, p->out_bytes, &m->payload));
  }
  const bool drafted = m->bytes > SMALL && m->bytes <= DRAFTED && !p->direct_out;
  if (drafted) TRY(buffer_reserve(&l->draft, m->bytes));
  p->out = drafted ? l->draft.data : m->payload.data;
  return SEAM_OK;
}

static void post(shm_link *l, bool last) {
  letter *m = l->upcoming;
  header_of(m)->last = last;
  m->number = ++l->written;
  m->acknowledged = false;
  /* A header that is only ever acknowledged keeps an old mark, until the numbers come round. */
  atomic_store_explicit(&header_of(m)->taken, (serial)(m->number - 1), memory_order_relaxed);
  atomic_store_explicit(&header_of(m)->posted, m->number, memory_order_release);
  m->next_sent = NULL;
  *l->sent_end = m;
  l->sent_end = &m->next_sent;
  l->upcoming = l->after;
  l->after = NULL;
}

static seam_status start(peer_link *link, transfer *x, parcel *p) {
  shm_link *l = (shm_link *)link;
  letter *m = p->state = l->upcoming;
  header *h = header_of(m);
  if (p->out == l->draft.data) memcpy(m->payload.data, p->out, p->out_bytes);
  h->signature = x->signature;
  h->next = l->after->header.offset;
  h->payload = p->out == h->body ? 0 : m->payload.offset;
  h->acknowledged = l->finished ? (uint64_t)1 << 32 | atomic_load_explicit(&l->finished->posted,
                                                                           memory_order_relaxed)
                                : 0;
  l->finished = NULL;
  post(l, false);
  reclaim_lines(l->upcoming);
  m->busy = true;
  m->answer = NULL;
  m->next_unanswered = NULL;
  *l->unanswered_end = m;
  l->unanswered_end = &m->next_unanswered;
  return SEAM_OK;
}

/* Hands the peer's next message, if it has come, to the oldest call that lacks one. */
static seam_status read_next(shm_link *l, bool *found) {
  header *h = arena_find(l->theirs, l->watched);
  if (!h) return SEAM_ERR_MEMORY;
  *found = atomic_load_explicit(&h->posted, memory_order_acquire) == (serial)(l->read + 1);
  if (!*found) return SEAM_OK;
  l->read++;
  l->watched = h->next;
  l->peer_closed = h->last;
  if (l->peer_closed) memcpy(&l->peer_farewell, h->body, sizeof l->peer_farewell);
  letter *done = !l->peer_closed && h->acknowledged ? l->sent : NULL;
  while (done && done->number != (serial)h->acknowledged) done = done->next_sent;
  if (done) done->acknowledged = true;
  letter *m = l->peer_closed ? NULL : l->unanswered;
  if (m) {
    m->answer = h;
    l->unanswered = m->next_unanswered;
    if (!l->unanswered) l->unanswered_end = &l->unanswered;
  }
  if (!m || !m->busy) mark_taken(h);
  return SEAM_OK;
}

static seam_status test(peer_link *link, transfer *x, parcel *p) {
  shm_link *l = (shm_link *)link;
  const letter *m = p->state;
  while (!m->answer && !l->peer_closed) {
    bool found = false;
    TRY(read_next(l, &found));
    if (!found) return SEAM_OK;
  }
  const header *h = m->answer;
  if (!h) {
    transfer_blame(x, link->rank, NULL, &l->peer_farewell);
  } else if (!signatures_match(&h->signature, &x->signature)) {
    transfer_blame(x, link->rank, &h->signature, NULL);
  } else {
    p->in = h->payload ? arena_find(l->theirs, h->payload) : h->body;
    if (!p->in) return SEAM_ERR_MEMORY;
    for (size_t at = 0; at < LESSER(p->in_bytes, SMALL); at += CACHE_LINE)
      __builtin_prefetch((const char *)p->in + at);
  }
  p->done = true;
  return SEAM_OK;
}

static void release(peer_link *link, parcel *p) {
  shm_link *l = (shm_link *)link;
  letter *m = p->state;
  m->busy = false;
  flush_finished(l);
  l->finished = m->answer;
}

static void close_link(peer_link *link, const farewell *last) {
  shm_link *l = (shm_link *)link;
  memcpy(header_of(l->upcoming)->body, last, sizeof *last);
  post(l, true);
}

static seam_status drain(peer_link *link, bool *drained) {
  shm_link *l = (shm_link *)link;
  flush_finished(l);
  for (bool found = true; found && !l->peer_closed;) TRY(read_next(l, &found));
  *drained = l->peer_closed;
  for (const letter *m = l->sent; m && *drained; m = m->next_sent) *drained = was_taken(m);
  return SEAM_OK;
}

static void destroy(peer_link *link) {
  shm_link *l = (shm_link *)link;
  for (letter *m = l->sent, *next = NULL; m; m = next) {
    next = m->next_sent;
    free_letter(l, m);
  }
  free_letter(l, l->upcoming);
  free_letter(l, l->after);
  free(l->draft.data);
  free(l);
}

/* Shared memory that is short at creation makes the transport unavailable, so `auto` goes on. */
static seam_status unavailable(void) {
  return FAIL(SEAM_ERR_UNAVAILABLE, "transport shm cannot run: %s", error_text());
}

static seam_status connect_link(peer_link *link, uint64_t greeting) {
  shm_link *l = (shm_link *)link;
  l->watched = greeting;
  return arena_find(l->theirs, greeting) ? SEAM_OK : unavailable();
}

static seam_status create_link(const link_setting *setting, int rank, peer_link **made) {
  static const link_ops ops = {connect_link, acquire,    start, test,
                               release,      close_link, drain, destroy};
  if (!node_holds(setting->team, setting->options, rank))
    return mpi_link_create(setting, rank, made);
  shm_link *l = NULL;
  TRY(ALLOCATE_ZEROED(l, 1));
  *made = &l->base;
  l->base = (peer_link){.ops = &ops, .rank = rank};
  l->sent_end = &l->sent;
  l->unanswered_end = &l->unanswered;
  l->mine = node_arena(setting->team, setting->team->rank);
  l->theirs = node_arena(setting->team, rank);
  const seam_status status = new_letter(l, &l->upcoming);
  if (status != SEAM_OK) return status == SEAM_ERR_UNAVAILABLE ? unavailable() : status;
  l->base.greeting = l->upcoming->header.offset;
  return SEAM_OK;
}

static const char *obstacle(const team *t, const options *o) {
  (void)o;
  return node_obstacle(t);
}

static seam_status open_shm(team *t, const options *o, const peer_layout *peers, channel **c) {
  return pairwise_open(t, o, peers, create_link, c);
}

const transport shm_transport = {.help =
                                     "flags in shared memory within a node, and mpi between nodes",
                                 .obstacle = obstacle,
                                 .open = open_shm,
                                 .by_default = true,
                                 .split_progress = true};

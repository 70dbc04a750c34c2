/* Creating and destroying a one-sided channel: sizing its slots, and telling peers where they are.
 */
#include "comm/node.h"
#include "transport/one_sided.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { SLOT_BYTES_AN_ENTRY = 32, LEAST_SLOT = LEAST_REGION / SLOTS, LARGEST_SLOT = 1 << 19 };

size_t shared_memory_left(const team *t) {
  /* Opening the folder also shows that MPI will get a descriptor for its file. */
  const int folder = open("/dev/shm", O_RDONLY | O_CLOEXEC);
  if (folder < 0 && (errno == EMFILE || errno == ENFILE)) return 0;
  struct statvfs shm;
  size_t left = fstatvfs(folder, &shm) == 0 ? shm.f_bavail * shm.f_frsize : SIZE_MAX;
  if (folder >= 0) close(folder);
  struct rlimit file_size;
  if (getrlimit(RLIMIT_FSIZE, &file_size) == 0) left = LESSER(left, file_size.rlim_cur);
  return left / 2 / (size_t)node_size(t);
}

seam_status map_pages(size_t *bytes, void **pages) {
  *bytes = round_up(GREATER(*bytes, 1), (size_t)sysconf(_SC_PAGESIZE));
  void *at = mmap(NULL, *bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (at == MAP_FAILED) return FAIL(SEAM_ERR_MEMORY, "out of memory for %zu bytes", *bytes);
  *pages = at;
  return SEAM_OK;
}

static void free_swaps(swap *w) {
  for (swap *next = NULL; w; w = next) {
    next = w->next;
    free(w);
  }
}

void one_sided_destroy(channel *c) {
  one_sided *s = (one_sided *)c;
  if (s->created) s->window->ops->destroy(s->window);
  if (s->counted) transport_uncount(s->kind->id);
  if (s->request.staging) munmap(s->request.staging, s->request.staging_bytes);
  for (int i = 0; i < s->count; i++) {
    free_swaps(s->links[i].unanswered);
    free_swaps(s->links[i].spare);
  }
  streams_free(&s->streams);
  free(s->window);
  free(s->processes);
  free(s);
}

/* Equal at both ends of a link. */
static size_t wanted_slot(const peer_layout *peers, int i) {
  const size_t entries = (size_t)GREATER(peers->sent[i], peers->received[i]);
  const size_t bytes = round_up(sizeof(header) + entries * SLOT_BYTES_AN_ENTRY, LINE);
  return LESSER(GREATER(bytes, LEAST_SLOT), LARGEST_SLOT);
}

/* Where memory is short, the largest slots shrink first. */
static seam_status place_regions(one_sided *s, const peer_layout *peers, size_t room) {
  for (size_t largest = LARGEST_SLOT; largest >= LEAST_SLOT; largest /= 2) {
    size_t end = 0;
    for (int i = 0; i < s->count; i++) {
      s->links[i].offset = end;
      s->links[i].slot_bytes = LESSER(wanted_slot(peers, i), largest);
      end += LINE + SLOTS * s->links[i].slot_bytes;
    }
    s->request.bytes = round_up(GREATER(end, 1), LEAST_REGION);
    if (s->request.bytes <= room) return SEAM_OK;
  }
  return transport_refuse(s->kind->id, "too little memory is left for another window; see the "
                                       "room in /dev/shm, ulimit -f and ulimit -n");
}

static seam_status map_staging(one_sided *s, const peer_layout *peers) {
  for (int i = 0; i < s->count; i++) s->request.staging_bytes += SLOTS * wanted_slot(peers, i);
  TRY(map_pages(&s->request.staging_bytes, &s->request.staging));
  char *at = s->request.staging;
  for (int i = 0; i < s->count; i++) {
    s->links[i].staging = at;
    s->links[i].staged_bytes = wanted_slot(peers, i);
    at += SLOTS * s->links[i].staged_bytes;
  }
  return SEAM_OK;
}

static seam_status prepare(one_sided *s, team *t, const options *o, const peer_layout *peers) {
  TRY(streams_create(&s->streams, t, o, peers->count, peers->ranks));
  TRY(transport_count(s->kind->id));
  s->counted = true;
  for (int i = 0; i < s->count; i++)
    s->links[i] =
        (peer_end){.stream = &s->streams.at[i], .unanswered_end = &s->links[i].unanswered};
  TRY(ALLOCATE(s->processes, s->count));
  if (!(s->window = allocate_zeroed(1, s->kind->size))) return SEAM_ERR_MEMORY;
  s->window->team = t;
  TRY(place_regions(s, peers, s->kind->room ? s->kind->room(t) : LARGEST_WINDOW));
  return map_staging(s, peers);
}

static seam_status connect_link(window *w, peer_end *l, const greeting *theirs) {
  l->theirs = *theirs;
  if (w->ops->connect) TRY(w->ops->connect(w, &l->theirs.region));
  for (int slot = 0; slot < SLOTS; slot++)
    l->deliveries[slot] = (delivery){.region = l->theirs.region,
                                     .slot = slot,
                                     .data = staged_header(l, slot),
                                     .offset = LINE + (size_t)slot * theirs->slot_bytes};
  return SEAM_OK;
}

/* `greetings` has room for two a peer. */
static seam_status connect_links(one_sided *s, greeting *greetings) {
  window *w = s->window;
  for (int i = 0; i < s->count; i++) {
    const peer_end *l = &s->links[i];
    memset(w->base + l->offset, 0, LINE);
    for (int slot = 0; slot < SLOTS; slot++) memset((void *)slot_header(s, l, slot), 0, LINE);
    greetings[i] = (greeting){{w->start.process, w->start.address + l->offset}, l->slot_bytes};
  }
  seam_status status = w->ops->publish ? w->ops->publish(w) : SEAM_OK;
  greeting *theirs = greetings + s->count;
  TRY(streams_greet(&s->streams, (void *)greetings, (void *)theirs,
                    sizeof *theirs / sizeof(uint32_t)));
  for (int i = 0; i < s->count && status == SEAM_OK; i++) {
    status = connect_link(w, &s->links[i], &theirs[i]);
    s->processes[i] = (int)s->links[i].theirs.region.process;
  }
  return team_agree(w->team, status);
}

seam_status one_sided_open(const window_kind *kind, team *t, const options *o,
                           const peer_layout *peers, channel **c) {
  one_sided *s = allocate_zeroed(1, sizeof *s + (size_t)peers->count * sizeof *s->links);
  if (!s) return lane_open(t, SEAM_ERR_MEMORY, NULL);
  s->base = (channel){.ops = &one_sided_ops, .idle = peers->count == 0};
  s->kind = kind;
  s->count = peers->count;
  greeting *greetings = NULL;
  seam_status status = prepare(s, t, o, peers);
  if (status == SEAM_OK) status = ALLOCATE(greetings, 2 * s->count);
  status = lane_open(t, status, &s->streams.lane);
  if (status == SEAM_OK) status = kind->create(s->window, o, &s->request);
  s->created = status == SEAM_OK;
  if (status == SEAM_OK) status = connect_links(s, greetings);
  free(greetings);
  s->base.test_blocks = status == SEAM_OK && s->window->ops->meet;
  if (status != SEAM_OK)
    one_sided_destroy(&s->base);
  else if (s->window->signal_waits && !s->base.idle)
    *c = errand_wrap(&s->errand, t, &s->base, one_sided_keep_signalling);
  else
    *c = &s->base;
  return status;
}

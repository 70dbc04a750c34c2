/* One channel for blocking transfers and another for split ones.
 *
 * Peers that disagree on a call's form would wait for each other on different channels. So a
 * blocking call that lasts sends them its ordinal, and a split call that lasts listens for one.
 * Ordinals are also added to the signatures, for peers that make the same calls in another order.
 */
#include "exchange/divide.h"

#include "comm/lanes.h"
#include "comm/progress.h"

enum { POLLS_PER_GLANCE = 64, POLLS_PER_NOTICE = 4096 };

/* At most one notice is under way, so a peer that never listens collects no pile of them. */
typedef struct {
  int rank;
  uint64_t told, heard;
  MPI_Request telling;
} notices;

typedef struct {
  channel base, *by_form[2];
  team *team;
  lane lane;
  uint64_t calls, last_blocking;
  unsigned polls;
  int count;
  notices peers[];
} divided;

static channel *channel_for(channel *c, const transfer *x) {
  return ((divided *)c)->by_form[x->signature.split];
}

static seam_status acquire(channel *c, transfer *x) {
  divided *d = (divided *)c;
  x->ordinal = ++d->calls;
  x->signature.digest += (uint32_t)x->ordinal;
  if (!x->signature.split) d->last_blocking = d->calls;
  d->polls = 0;
  return channel_acquire(channel_for(c, x), x);
}

static seam_status start(channel *c, transfer *x) { return channel_start(channel_for(c, x), x); }

static void release(channel *c, transfer *x) {
  channel_release(channel_for(c, x), x);
  x->signature.digest -= (uint32_t)x->ordinal;
}

static seam_status tell_peers(divided *d) {
  for (notices *n = d->peers; n < d->peers + d->count; n++) {
    int received = 0;
    TRY_MPI(MPI_Test(&n->telling, &received, MPI_STATUS_IGNORE));
    if (!received || n->told == d->calls) continue;
    n->told = d->calls;
    TRY_MPI(MPI_Issend(&n->told, 1, MPI_UINT64_T, n->rank, d->lane.tag, d->lane.comm, &n->telling));
  }
  return SEAM_OK;
}

static void blame_form(transfer *x, int rank) {
  signature theirs = x->signature;
  theirs.split = !theirs.split;
  x->fault.found = false;
  transfer_blame(x, rank, &theirs, NULL);
}

static seam_status listen_to_peers(divided *d, transfer *x, bool *done) {
  for (notices *n = d->peers; n < d->peers + d->count; n++) {
    int found = 0;
    TRY_MPI(MPI_Iprobe(n->rank, d->lane.tag, d->lane.comm, &found, MPI_STATUS_IGNORE));
    if (found)
      TRY_MPI(MPI_Recv(&n->heard, 1, MPI_UINT64_T, n->rank, d->lane.tag, d->lane.comm,
                       MPI_STATUS_IGNORE));
    if (n->heard <= d->last_blocking || n->heard > x->ordinal) continue;
    blame_form(x, n->rank);
    *done = true;
  }
  return SEAM_OK;
}

/* Digests of different fields are far apart; those of different ordinals are not. */
static bool differs_in_ordinal(const transfer *x) {
  enum { NEAR = 1 << 12 };
  signature theirs = x->fault.signature;
  const uint32_t distance = theirs.digest - x->signature.digest + NEAR;
  theirs.digest = x->signature.digest;
  return distance < 2 * NEAR && signatures_match(&theirs, &x->signature);
}

static seam_status test(channel *c, transfer *x, bool *done) {
  divided *d = (divided *)c;
  TRY(channel_test(channel_for(c, x), x, done));
  if (x->fault.found && !x->fault.closed && differs_in_ordinal(x)) blame_form(x, x->fault.rank);
  if (*done || ++d->polls % POLLS_PER_GLANCE != 0) return SEAM_OK;
  if (x->signature.split) return listen_to_peers(d, x, done);
  return d->team->crowded || d->polls % POLLS_PER_NOTICE == 0 ? tell_peers(d) : SEAM_OK;
}

static void close_both(channel *c, const farewell *last) {
  const divided *d = (divided *)c;
  for (int form = 0; form < 2; form++) d->by_form[form]->ops->close(d->by_form[form], last);
}

static seam_status drain(channel *c) {
  static const uint64_t end = UINT64_MAX;
  divided *d = (divided *)c;
  for (int form = 0; form < 2; form++) TRY(d->by_form[form]->ops->drain(d->by_form[form]));
  MPI_Request request;
  notices *last = d->peers + d->count;
  for (const notices *n = d->peers; n < last; n++) {
    TRY_MPI(MPI_Isend(&end, 1, MPI_UINT64_T, n->rank, d->lane.tag, d->lane.comm, &request));
    TRY_MPI(MPI_Request_free(&request));
  }
  for (notices *n = d->peers; n < last; n++)
    while (n->heard != end) {
      TRY_MPI(MPI_Irecv(&n->heard, 1, MPI_UINT64_T, n->rank, d->lane.tag, d->lane.comm, &request));
      TRY(progress_wait(d->team, &request));
    }
  for (notices *n = d->peers; n < last; n++) TRY(progress_wait(d->team, &n->telling));
  return SEAM_OK;
}

static void destroy(channel *c) {
  divided *d = (divided *)c;
  for (int form = 0; form < 2; form++) d->by_form[form]->ops->destroy(d->by_form[form]);
  lane_close(d->team, &d->lane);
  free(d);
}

seam_status channel_divide(team *t, const peer_layout *peers, channel *blocking, channel *split,
                           channel **c) {
  static const channel_ops ops = {.acquire = acquire,
                                  .start = start,
                                  .test = test,
                                  .release = release,
                                  .close = close_both,
                                  .drain = drain,
                                  .destroy = destroy};
  divided *d = allocate_zeroed(1, sizeof *d + (size_t)peers->count * sizeof *d->peers);
  lane notice_lane = {0};
  const seam_status status = lane_open(t, d ? SEAM_OK : SEAM_ERR_MEMORY, &notice_lane);
  if (status != SEAM_OK || !d) {
    free(d);
    channel_discard(blocking);
    channel_discard(split);
    return status;
  }
  *d = (divided){.base = {.ops = &ops,
                          .idle = blocking->idle && split->idle,
                          .test_blocks = blocking->test_blocks,
                          .on_device = {blocking->on_device[0], split->on_device[1]}},
                 .by_form = {blocking, split},
                 .team = t,
                 .lane = notice_lane,
                 .count = peers->count};
  for (int i = 0; i < d->count; i++)
    d->peers[i] = (notices){.rank = peers->ranks[i], .telling = MPI_REQUEST_NULL};
  *c = &d->base;
  return SEAM_OK;
}

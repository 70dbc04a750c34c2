#include "transport/pairwise.h"

typedef struct {
  channel base;
  team *team;
  lane lane;
  bool closed;
  farewell farewell;
  int count;
  peer_link *links[];
} pairwise;

static seam_status acquire(channel *c, transfer *x) {
  const pairwise *w = (pairwise *)c;
  for (int i = 0; i < w->count; i++) TRY(w->links[i]->ops->acquire(w->links[i], x, &x->parcels[i]));
  return SEAM_OK;
}

static seam_status start(channel *c, transfer *x) {
  const pairwise *w = (pairwise *)c;
  for (int i = 0; i < w->count; i++) TRY(w->links[i]->ops->start(w->links[i], x, &x->parcels[i]));
  return SEAM_OK;
}

/* A fault does not cut the transfer short: the other peers may need this rank to receive. */
static seam_status test(channel *c, transfer *x, bool *done) {
  const pairwise *w = (pairwise *)c;
  *done = true;
  for (int i = 0; i < w->count; i++) {
    parcel *p = &x->parcels[i];
    if (!p->done) TRY(w->links[i]->ops->test(w->links[i], x, p));
    *done = *done && p->done;
  }
  return SEAM_OK;
}

static void release(channel *c, transfer *x) {
  const pairwise *w = (pairwise *)c;
  for (int i = 0; i < w->count; i++) {
    if (x->parcels[i].state) w->links[i]->ops->release(w->links[i], &x->parcels[i]);
    x->parcels[i].state = NULL;
  }
}

static void close_links(channel *c, const farewell *last) {
  pairwise *w = (pairwise *)c;
  if (w->closed) return;
  w->closed = true;
  w->farewell = *last;
  for (int i = 0; i < w->count; i++) w->links[i]->ops->close(w->links[i], &w->farewell);
}

static seam_status drain_links(void *work, bool *all) {
  const pairwise *w = work;
  *all = true;
  for (int i = 0; i < w->count; i++) {
    bool drained = false;
    TRY(w->links[i]->ops->drain(w->links[i], &drained));
    *all = *all && drained;
  }
  return SEAM_OK;
}

static seam_status drain(channel *c) {
  pairwise *w = (pairwise *)c;
  return team_settle(w->team, w->lane.number, drain_links, w);
}

static void destroy(channel *c) {
  pairwise *w = (pairwise *)c;
  for (int i = 0; i < w->count; i++)
    if (w->links[i]) w->links[i]->ops->destroy(w->links[i]);
  lane_close(w->team, &w->lane);
  free(w);
}

static seam_status make_links(team *t, const options *o, const peer_layout *peers, link_maker *make,
                              pairwise **made) {
  static const channel_ops ops = {acquire, start, test, release, close_links, drain, destroy};
  pairwise *w = *made = allocate_zeroed(1, sizeof *w + (size_t)peers->count * sizeof(peer_link *));
  if (!w) return SEAM_ERR_MEMORY;
  w->base = (channel){.ops = &ops, .idle = peers->count == 0};
  w->team = t;
  w->count = peers->count;
  const link_setting setting = {t, o, &w->lane};
  for (int i = 0; i < w->count; i++) TRY(make(&setting, peers->ranks[i], &w->links[i]));
  return SEAM_OK;
}

/* The greetings also make MPI connect to every peer now, rather than in the first exchange. */
static seam_status connect_links(pairwise *w) {
  enum { WORDS = sizeof(uint64_t) / sizeof(uint32_t) };
  for (int i = 0; i < w->count; i++)
    TRY(team_post(w->team, w->links[i]->rank, (const void *)&w->links[i]->greeting, WORDS));
  seam_status status = SEAM_OK;
  for (int i = 0; i < w->count; i++) {
    uint64_t greeting = 0;
    TRY(team_collect(w->team, w->links[i]->rank, (void *)&greeting, WORDS));
    if (status == SEAM_OK && w->links[i]->ops->connect)
      status = w->links[i]->ops->connect(w->links[i], greeting);
  }
  return status;
}

seam_status pairwise_open(team *t, const options *o, const peer_layout *peers, link_maker *make,
                          channel **c) {
  pairwise *w = NULL;
  seam_status status = make_links(t, o, peers, make, &w);
  if (!w) return lane_open(t, status, NULL);
  status = lane_open(t, status, &w->lane);
  if (status == SEAM_OK) status = team_agree(t, connect_links(w));
  if (status == SEAM_OK)
    *c = &w->base;
  else
    destroy(&w->base);
  return status;
}

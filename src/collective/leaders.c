#include "collective/leaders.h"

#include "comm/progress.h"

static bool is_second(const leaders *l) { return l->pair.ranks && l->pair.index < l->index; }

/* A longer slot travels as two messages. Over TCP each then leaves without a handshake. */
enum { FIRST_PART_BYTES = SLOT_BYTES / 2 };

static seam_status receive(leaders *l, void *data, size_t bytes) {
  return MPI_STATUS_OF(
      MPI_Irecv(data, (int)bytes, MPI_BYTE, l->now->partner->index, 0, l->comm, l->requests));
}

static seam_status send(leaders *l, const void *data, size_t bytes, MPI_Request *request) {
  return MPI_STATUS_OF(
      MPI_Isend(data, (int)bytes, MPI_BYTE, l->now->partner->index, 0, l->comm, request));
}

seam_status leaders_start(leaders *l, const void *from, size_t bytes, void *to, size_t room) {
  l->requests[0] = l->requests[1] = l->requests[2] = MPI_REQUEST_NULL;
  l->waiting = true;
  if (from) TRY(send(l, from, bytes, l->requests + 1));
  return to ? receive(l, to, room) : SEAM_OK;
}

seam_status leaders_start_slots(leaders *l, const slot_header *from, slot_header *to, size_t room) {
  const size_t first = from ? LESSER(from->length, FIRST_PART_BYTES) : 0;
  TRY(leaders_start(l, from, first, to, LESSER(room, FIRST_PART_BYTES)));
  l->receiving = to;
  if (!from || from->length == first) return SEAM_OK;
  return send(l, (const char *)from + first, from->length - first, l->requests + 2);
}

static seam_status test_first_part(leaders *l) {
  slot_header *h = l->receiving;
  int done = 0;
  TRY_MPI(MPI_Test(l->requests, &done, MPI_STATUS_IGNORE));
  if (done) l->receiving = NULL;
  if (!done || h->length <= FIRST_PART_BYTES) return SEAM_OK;
  return receive(l, (char *)h + FIRST_PART_BYTES, h->length - FIRST_PART_BYTES);
}

seam_status leaders_test(leaders *l, bool *arrived) {
  *arrived = false;
  if (l->receiving) TRY(test_first_part(l));
  if (l->receiving) return SEAM_OK;
  MPI_Status statuses[3];
  int done = 0;
  TRY_MPI(MPI_Testall(3, l->requests, &done, statuses));
  *arrived = done;
  l->waiting = !done;
  return SEAM_OK;
}

/* ---- The patterns ---- */

/* Cuts what this node has kept so far into what it keeps at a level, and what it gives away. */
static interval cut(const leaders *l, int level, bool by_ranks, interval *kept) {
  const partner *p = &l->partners[level];
  const size_t theirs = (size_t)p->ranks;
  const bool lower = l->index < p->index;
  const interval all = *kept;
  const size_t middle = !by_ranks ? (all.from + all.to) / 2
                        : lower   ? all.to - theirs
                                  : all.from + theirs;
  const interval halves[] = {{all.from, middle}, {middle, all.to}};
  *kept = halves[!lower];
  return halves[lower];
}

/* Within a pair, the second node sends first and receives last. */
static void add_pair_step(leaders *l, bool is_first_step, interval cells, bool folds) {
  if (!l->pair.ranks) return;
  *l->end = (butterfly_step){.partner = &l->pair, .folds = folds};
  *(is_first_step == is_second(l) ? &l->end->send : &l->end->receive) = cells;
  l->end++;
}

void leaders_plan(leaders *l, butterfly_pattern pattern, size_t ncells) {
  const bool gathers = pattern == DOUBLE_FROM_RANKS, scatters = pattern == HALVE_TO_RANKS;
  const int levels = is_second(l) ? 0 : l->levels;
  const interval all = {0, ncells};
  const interval second =
      is_second(l) ? l->own : (interval){l->own.to, l->own.to + (size_t)l->pair.ranks};
  interval kept[MOST_LEVELS + 1] = {all}, given[MOST_LEVELS];
  l->now = l->end = l->steps;
  add_pair_step(l, true, gathers ? second : all, !gathers);
  for (int i = 0; i < levels; i++) {
    kept[i + 1] = kept[i];
    given[i] = pattern == EXCHANGE_WHOLE ? all : cut(l, i, gathers || scatters, &kept[i + 1]);
    if (!gathers)
      *l->end++ = (butterfly_step){&l->partners[i], given[i], kept[i + 1], true, i + 1 == levels};
  }
  for (int i = levels - 1; i >= 0 && (gathers || pattern == HALVE_AND_DOUBLE); i--)
    *l->end++ = (butterfly_step){&l->partners[i], kept[i + 1], given[i], false, false};
  add_pair_step(l, false, scatters ? second : all, false);
}

/* ---- Set-up ---- */

/* Exchanges ranks and counts with the leader `index`. */
static seam_status introduce(leaders *l, const team *t, int index, int ranks, partner *p) {
  const partner self = {l->index, t->rank, ranks};
  l->now = l->steps;
  l->now->partner = &(partner){.index = index};
  TRY(leaders_start(l, &self, sizeof self, p, sizeof *p));
  l->waiting = false;
  TRY(progress_wait(t, l->requests));
  return progress_wait(t, l->requests + 1);
}

static seam_status find_partners(leaders *l, const node_buffer *b) {
  const team *t = b->team;
  const int pairs = l->count - (1 << l->levels);
  MPI_Comm_rank(l->comm, &l->index);
  const bool paired = l->index < 2 * pairs;
  if (paired) TRY(introduce(l, t, l->index ^ 1, b->size, &l->pair));
  const int place = paired ? l->index / 2 : l->index - pairs;
  int ranks = b->size + l->pair.ranks, first = 0;
  for (int i = is_second(l) ? -1 : l->levels - 1; i >= 0; i--) {
    const int other = place ^ 1 << i;
    TRY(introduce(l, t, other + LESSER(other, pairs), ranks, &l->partners[i]));
    ranks += l->partners[i].ranks;
    if (other < place) first += l->partners[i].ranks;
  }
  partner told = {0};
  if (paired) TRY(introduce(l, t, l->index ^ 1, first + b->size, &told));
  if (is_second(l)) first = told.ranks;
  l->own = (interval){(size_t)first, (size_t)(first + b->size)};
  return SEAM_OK;
}

seam_status leaders_open(leaders *l, const node_buffer *b) {
  const team *t = b->team;
  l->count = 1;
  l->widest = b->size;
  if (b->size == t->size) return SEAM_OK;
  const bool leads = b->index == 0;
  int64_t count = leads, widest = b->size;
  TRY(team_reduce(t, &count, 1, MPI_SUM));
  TRY(team_reduce(t, &widest, 1, MPI_MAX));
  l->count = (int)count;
  l->widest = (int)widest;
  l->levels = 63 - __builtin_clzll((uint64_t)count);
  const seam_status split =
      MPI_STATUS_OF(MPI_Comm_split(t->comm, leads ? 0 : MPI_UNDEFINED, t->rank, &l->comm));
  if (split != SEAM_OK) l->comm = MPI_COMM_NULL;
  TRY(team_agree(t, split));
  return leads ? find_partners(l, b) : SEAM_OK;
}

void leaders_close(leaders *l) {
  if (l->comm != MPI_COMM_NULL && !mpi_has_ended) MPI_Comm_free(&l->comm);
}

/* A call on several nodes. For each span the ranks post their inputs, the leaders combine them by
 * MPI's non-blocking collectives, which only move bytes, and each leader posts the result.
 *
 * The leaders first gather openings of one fixed size, which holds whatever the ranks called. A
 * small reduction fits in them, and needs no more. */
#include "collective/phases.h"

enum { LEAST_OPENING = 64, MOST_OPENING = 1024, ALL_OPENINGS = 16384, LABEL_BYTES = sizeof(int) };

static call_phase post_inputs;

static bool leads(const collectives *c) { return c->board.index == 0; }

static seam_status allocate_openings(leaders *l) {
  const size_t share = ALL_OPENINGS / (size_t)l->count / GRAIN * GRAIN;
  l->opening_bytes = GREATER(LESSER(share, (size_t)MOST_OPENING), (size_t)LEAST_OPENING);
  return l->comm == MPI_COMM_NULL
             ? SEAM_OK
             : ALLOCATE(l->openings, l->opening_bytes * (size_t)(l->count + 1));
}

seam_status leaders_open(collectives *c) {
  leaders *l = &c->leaders;
  team *t = c->team;
  l->count = 1;
  if (c->board.size == t->size) return SEAM_OK;
  int64_t count = leads(c), widest = c->board.size;
  TRY(team_reduce(t, &count, 1, MPI_SUM));
  TRY(team_reduce(t, &widest, 1, MPI_MAX));
  l->count = (int)count;
  l->widest = (int)widest;
  const seam_status split =
      MPI_STATUS_OF(MPI_Comm_split(t->comm, leads(c) ? 0 : MPI_UNDEFINED, t->rank, &l->comm));
  if (split != SEAM_OK) l->comm = MPI_COMM_NULL;
  return team_agree(t, split == SEAM_OK ? allocate_openings(l) : split);
}

void leaders_close(collectives *c) {
  leaders *l = &c->leaders;
  if (l->comm != MPI_COMM_NULL && !mpi_has_ended) MPI_Comm_free(&l->comm);
  free(l->openings);
  free(l->outgoing.data);
  free(l->incoming.data);
}

/* Whether the leaders need every rank's own input, and not one fold for each node. */
static bool gathers(const collective_call *k) {
  return k->works.signature.kind == ALLGATHER || k->works.invariant;
}

/* For gathering, every node sends as many parcels as the largest has ranks. */
static size_t parcels(const leaders *l) { return (size_t)l->count * (size_t)l->widest; }

static size_t span_limit(const collectives *c, const collective_call *k) {
  if (!gathers(k)) return PAYLOAD_BYTES;
  const size_t share = 8 * (size_t)PAYLOAD_BYTES / parcels(&c->leaders) / GRAIN * GRAIN;
  return GREATER(LESSER(share, (size_t)PAYLOAD_BYTES), (size_t)GRAIN);
}

/* Makes room as a call opens, so that no later phase can fail on one rank alone. */
static seam_status reserve(collectives *c, const collective_call *k) {
  leaders *l = &c->leaders;
  if (!leads(c)) return SEAM_OK;
  const size_t longest = LESSER(k->works.bytes, span_limit(c, k));
  const size_t bytes =
      gathers(k) ? parcels(l) * (longest + LABEL_BYTES) : longest + (size_t)l->count * GRAIN;
  TRY(buffer_reserve(&l->outgoing, bytes));
  return buffer_reserve(&l->incoming, bytes);
}

/* ---- Handing results round the node ---- */

/* A reduce-scatter is an all-reduce of every block, of which each rank keeps its own. */
static void keep_own_block(const collectives *c, const collective_call *k, const char *result) {
  FOR_EACH_PIECE(p, &k->works, k->span) {
    const size_t share = p.work->bytes / (size_t)c->team->size, own = share * (size_t)c->team->rank;
    const size_t from = GREATER(p.offset, own), to = LESSER(p.offset + p.bytes, own + share);
    if (from < to)
      piece_unpack(&(piece){p.work, from - own, to - from, 0}, 0,
                   result + (p.work->start + from - k->span.from));
  }
}

/* The blocks of an all-gather that the next notice holds. */
static int blocks_in_notice(const collectives *c, const collective_call *k) {
  const size_t fit = PAYLOAD_BYTES / GREATER(span_bytes(k->span), (size_t)1);
  return LESSER((int)fit, c->team->size - k->served);
}

static call_phase post_result;

static seam_status take_result(collectives *c, collective_call *k) {
  const notice *result = board_read(&c->board, 0);
  if (result->heading.author.failed) blame(k, result->payload);
  if (k->status != SEAM_OK) return SEAM_OK;
  if (k->works.signature.kind == ALLREDUCE) works_unpack(&k->works, k->span, 0, result->payload);
  if (k->works.signature.kind == REDUCE_SCATTER) keep_own_block(c, k, result->payload);
  if (k->works.signature.kind == ALLGATHER) {
    const int count = blocks_in_notice(c, k);
    for (int i = 0; i < count; i++)
      works_unpack(&k->works, k->span, k->served++,
                   result->payload + (size_t)i * span_bytes(k->span));
    if (k->served < c->team->size) return post_result(c, k);
  }
  return k->span.to == k->works.bytes ? SEAM_OK : post_inputs(c, k);
}

/* A leader's result is in `outgoing`. The others post nothing but their arrival. */
static seam_status post_result(collectives *c, collective_call *k) {
  size_t bytes = leads(c) && k->status == SEAM_OK ? span_bytes(k->span) : 0, skipped = 0;
  if (bytes && k->works.signature.kind == ALLGATHER) {
    skipped = bytes * (size_t)k->served;
    bytes *= (size_t)blocks_in_notice(c, k);
  }
  if (bytes)
    memcpy(board_draft(&c->board)->payload, (char *)c->leaders.outgoing.data + skipped, bytes);
  return post(c, k, bytes, OFFER_NOTHING, take_result);
}

/* ---- Among the leaders ---- */

/* Folds arrays that each hold `part`, evenly spaced, into one. */
static void fold_spaced(const collectives *c, const collective_call *k, span part,
                        array_terms spaced, char *to) {
  FOR_EACH_PIECE(p, &k->works, part) {
    array_terms t = spaced;
    t.first += p.at - part.from;
    fold_terms(&p.work->kernel, &t, p.bytes, c->team->size, to + (p.at - part.from));
  }
}

static seam_status fold_own_slice(collectives *c, collective_call *k) {
  leaders *l = &c->leaders;
  const size_t bytes = slice_bytes(k->span, l->count, GRAIN);
  int index = 0;
  MPI_Comm_rank(l->comm, &index);
  fold_spaced(c, k, slice_of(k->span, bytes, index),
              (array_terms){l->count, NULL, l->incoming.data, bytes},
              (char *)l->outgoing.data + (size_t)index * bytes);
  k->next = post_result;
  return MPI_STATUS_OF(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, l->outgoing.data, (int)bytes,
                                      MPI_BYTE, l->comm, &l->request));
}

static seam_status deal_slices(collectives *c, collective_call *k) {
  leaders *l = &c->leaders;
  const int bytes = (int)slice_bytes(k->span, l->count, GRAIN);
  k->next = fold_own_slice;
  return MPI_STATUS_OF(MPI_Ialltoall(l->outgoing.data, bytes, MPI_BYTE, l->incoming.data, bytes,
                                     MPI_BYTE, l->comm, &l->request));
}

/* A node's ranks need not be consecutive, so each parcel is labelled with its rank. */
static seam_status sort_parcels(collectives *c, collective_call *k) {
  leaders *l = &c->leaders;
  const size_t bytes = span_bytes(k->span);
  char *sorted = l->outgoing.data;
  const char *parcel = l->incoming.data;
  for (size_t left = parcels(l); left > 0; left--, parcel += LABEL_BYTES + bytes) {
    int rank = 0;
    memcpy(&rank, parcel, LABEL_BYTES);
    if (rank >= 0) memcpy(sorted + (size_t)rank * bytes, parcel + LABEL_BYTES, bytes);
  }
  if (k->works.invariant)
    fold_spaced(c, k, k->span, (array_terms){c->team->size, NULL, sorted, bytes}, sorted);
  return post_result(c, k);
}

static seam_status gather_parcels(collectives *c, collective_call *k) {
  leaders *l = &c->leaders;
  const size_t bytes = span_bytes(k->span);
  char *parcel = l->outgoing.data;
  for (int i = 0; i < l->widest; i++, parcel += LABEL_BYTES + bytes) {
    const int rank = i < c->board.size ? c->board.ranks[i] : -1;
    memcpy(parcel, &rank, LABEL_BYTES);
    if (rank >= 0) memcpy(parcel + LABEL_BYTES, board_read(&c->board, i)->payload, bytes);
  }
  const int sent = (int)(parcel - (char *)l->outgoing.data);
  k->next = sort_parcels;
  return MPI_STATUS_OF(MPI_Iallgather(l->outgoing.data, sent, MPI_BYTE, l->incoming.data, sent,
                                      MPI_BYTE, l->comm, &l->request));
}

static seam_status combine_nodes(collectives *c, collective_call *k) {
  return gathers(k) ? gather_parcels(c, k) : deal_slices(c, k);
}

static heading *opening_of(const leaders *l, int index) {
  return (heading *)(void *)(l->openings + (size_t)index * l->opening_bytes);
}

static bool fits_in_opening(const leaders *l, const collective_call *k) {
  return k->works.bytes == 0 ||
         (!gathers(k) && k->works.bytes <= l->opening_bytes - sizeof(heading));
}

static seam_status take_cause(collectives *c, collective_call *k) {
  blame(k, board_draft(&c->board)->payload);
  return post_result(c, k);
}

static seam_status take_openings(collectives *c, collective_call *k) {
  leaders *l = &c->leaders;
  for (int i = 0; i < l->count; i++) {
    if (!opening_of(l, i)->author.failed) continue;
    char *cause = memcpy(board_draft(&c->board)->payload, k->cause, sizeof k->cause);
    k->next = take_cause;
    return MPI_STATUS_OF(MPI_Ibcast(cause, sizeof k->cause, MPI_CHAR, i, l->comm, &l->request));
  }
  for (int i = 1; i < l->count && k->status == SEAM_OK; i++)
    compare_calls(k, opening_of(l, 0), opening_of(l, i));
  if (k->status != SEAM_OK) return post_result(c, k);
  if (!fits_in_opening(l, k)) return combine_nodes(c, k);
  fold_spaced(c, k, k->span,
              (array_terms){l->count, NULL, l->openings + sizeof(heading), l->opening_bytes},
              l->outgoing.data);
  return post_result(c, k);
}

static seam_status gather_openings(collectives *c, collective_call *k) {
  leaders *l = &c->leaders;
  heading *mine = memset(opening_of(l, l->count), 0, l->opening_bytes);
  mine->signature = k->works.signature;
  mine->author.rank = board_read(&c->board, 0)->heading.author.rank;
  mine->author.failed = k->status != SEAM_OK;
  if (!mine->author.failed && k->works.bytes && fits_in_opening(l, k))
    memcpy(mine + 1, l->outgoing.data, k->works.bytes);
  k->next = take_openings;
  return MPI_STATUS_OF(MPI_Iallgather(mine, (int)l->opening_bytes, MPI_BYTE, l->openings,
                                      (int)l->opening_bytes, MPI_BYTE, l->comm, &l->request));
}

/* ---- Within the node, on the way up ---- */

static seam_status leave_node(collectives *c, collective_call *k) {
  if (!leads(c)) return post_result(c, k);
  return k->span.from == 0 ? gather_openings(c, k) : combine_nodes(c, k);
}

static seam_status take_slices(collectives *c, collective_call *k) {
  for (int i = 0; leads(c) && i < c->board.size; i++) {
    const span slice = node_slice(c, k->span, i);
    const size_t at = slice.from - k->span.from;
    if (slice.to)
      memcpy((char *)c->leaders.outgoing.data + at, board_read(&c->board, i)->payload + at,
             span_bytes(slice));
  }
  return leave_node(c, k);
}

static seam_status take_inputs(collectives *c, collective_call *k) {
  if ((k->span.from == 0 && !node_agrees(c, k)) || gathers(k)) return leave_node(c, k);
  if (worth_slicing(c, k->span)) return post_slice(c, k, 1, take_slices);
  if (leads(c)) fold_board(c, k, k->span, 1, c->leaders.outgoing.data);
  return leave_node(c, k);
}

static seam_status post_inputs(collectives *c, collective_call *k) {
  next_span(k, span_limit(c, k));
  k->served = 0;
  works_pack(&k->works, k->span, 0, board_draft(&c->board)->payload);
  return post(c, k, span_bytes(k->span), OFFER_NOTHING, take_inputs);
}

seam_status open_across_nodes(collectives *c, collective_call *k) {
  if (k->status == SEAM_OK) fail_here(c, k, reserve(c, k));
  return k->status == SEAM_OK ? post_inputs(c, k) : post(c, k, 0, OFFER_NOTHING, take_inputs);
}

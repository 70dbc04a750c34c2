/* A call whose ranks share one node. The stream crosses the board span by span, and the first step
 * is also the one in which the ranks compare their calls. */
#include "collective/phases.h"

enum { LEAST_WRITTEN_BACK = 3072 }; /* bytes read from peers; for fewer, one step is faster */
enum { LEAST_TRADED = 512 };

static call_phase next_inputs;

static seam_status post_inputs(collectives *c, collective_call *k) {
  return k->span.to == k->works.bytes ? SEAM_OK : next_inputs(c, k);
}

/* A reduce-scatter's notice has a part for each rank. */
static size_t span_limit(const collectives *c, const collective_call *k) {
  if (k->works.kind != REDUCE_SCATTER || k->works.bytes <= GRAIN) return PAYLOAD_BYTES;
  return PAYLOAD_BYTES / (size_t)c->board.size / GRAIN * GRAIN;
}

static size_t part_of(const collective_call *k, int index) {
  return k->works.kind == REDUCE_SCATTER ? (size_t)index * span_bytes(k->span) : 0;
}

/* In shared memory a rank folds its slice and writes the result back over every rank's term, so
 * each cache line carries data both ways. */
static bool writes_back(const collectives *c, const collective_call *k) {
  return k->works.kind == ALLREDUCE && c->board.shared && !k->works.widened &&
         span_bytes(k->span) * (size_t)(c->board.size - 1) >= LEAST_WRITTEN_BACK;
}

/* The parts of the span on either side of this rank's slice. */
static void other_slices(const collectives *c, span s, span parts[2]) {
  const span own = node_slice(c, s, c->board.index);
  parts[0] = (span){s.from, own.to ? own.from : s.to};
  parts[1] = (span){own.to ? own.to : s.to, s.to};
}

static size_t draft_inputs(collectives *c, collective_call *k) {
  const board *b = &c->board;
  char *payload = board_draft(b)->payload;
  if (writes_back(c, k)) {
    span parts[2];
    other_slices(c, k->span, parts);
    for (const span *s = parts; s < parts + 2; s++)
      works_pack(&k->works, *s, 0, payload + (s->from - k->span.from));
    return span_bytes(k->span);
  }
  if (k->works.kind != REDUCE_SCATTER) {
    if (b->size > 1 || k->works.widened) works_pack(&k->works, k->span, 0, payload);
    return span_bytes(k->span);
  }
  for (int i = 0; i < b->size; i++)
    if (i != b->index || k->works.widened)
      works_pack(&k->works, k->span, i, payload + part_of(k, i));
  return part_of(k, b->size);
}

/* This rank's own term comes straight from its array, unless that must be widened. */
static void fold_to_outputs(collectives *c, collective_call *k) {
  const board *b = &c->board;
  const int block = k->works.kind == REDUCE_SCATTER ? b->index : 0;
  FOR_EACH_PIECE(p, &k->works, k->span) {
    const array_terms t = board_terms(c, part_of(k, b->index) + p.at - k->span.from);
    if (!p.work->shrink) c->terms[b->index] = piece_in(&p, block);
    char *to = p.work->shrink ? board_draft(b)->payload : piece_out(&p, 0);
    fold_terms(&p.work->kernel, &t, p.bytes, b->size, to);
    if (p.work->shrink) piece_unpack(&p, 0, to);
  }
}

/* This rank's own block goes first, as in place its input may be another's block. */
static void gather_to_outputs(collectives *c, collective_call *k) {
  const board *b = &c->board;
  FOR_EACH_PIECE(p, &k->works, k->span) piece_unpack(&p, b->index, piece_in(&p, 0));
  for (int i = 0; i < b->size; i++)
    if (i != b->index) works_unpack(&k->works, k->span, i, board_read(b, i)->payload);
}

static seam_status take_slices(collectives *c, collective_call *k) {
  for (int i = 0; i < c->board.size; i++) {
    const span slice = node_slice(c, k->span, i);
    works_unpack(&k->works, slice, 0, board_read(&c->board, i)->payload);
  }
  return post_inputs(c, k);
}

static seam_status post_slice(collectives *c, collective_call *k) {
  const span own = node_slice(c, k->span, c->board.index);
  fold_board(c, k, own, own.from - k->span.from, c->board.size, board_draft(&c->board)->payload);
  return post(c, k, span_bytes(own), OFFER_NOTHING, take_slices);
}

/* Whether the ranks should each fold a slice, at the price of one more step. */
static bool worth_slicing(const collectives *c, span s) {
  return c->board.size > 2 && span_bytes(s) * (size_t)(c->board.size - 2) > 8192;
}

static seam_status take_written_back(collectives *c, collective_call *k) {
  span parts[2];
  other_slices(c, k->span, parts);
  for (const span *s = parts; s < parts + 2; s++)
    works_unpack(&k->works, *s, 0, board_draft(&c->board)->payload + (s->from - k->span.from));
  return post_inputs(c, k);
}

static seam_status write_back(collectives *c, collective_call *k) {
  const board *b = &c->board;
  const span own = node_slice(c, k->span, b->index);
  FOR_EACH_PIECE(p, &k->works, own) {
    const array_terms t = board_terms(c, p.at - k->span.from);
    c->terms[b->index] = piece_in(&p, 0);
    fold_back(&p.work->kernel, &t, b->index, p.bytes, piece_out(&p, 0));
  }
  return post(c, k, 0, OFFER_NOTHING, take_written_back);
}

static seam_status take_inputs(collectives *c, collective_call *k) {
  const collective_kind kind = k->works.kind;
  if (writes_back(c, k)) return write_back(c, k);
  if (kind == ALLREDUCE && worth_slicing(c, k->span)) return post_slice(c, k);
  if (kind == ALLGATHER)
    gather_to_outputs(c, k);
  else
    fold_to_outputs(c, k);
  if (span_bytes(k->span) >= LEAST_TRADED) board_trade(&c->board);
  return post_inputs(c, k);
}

APART static seam_status next_inputs(collectives *c, collective_call *k) {
  next_span(k, span_limit(c, k));
  return post(c, k, draft_inputs(c, k), OFFER_NOTHING, take_inputs);
}

__attribute__((flatten)) static seam_status take_opening(collectives *c, collective_call *k) {
  if (!node_agrees(c, k)) return SEAM_OK;
  if (count_offers(c, OFFER_NOTHING) == c->board.size) return take_inputs(c, k);
  k->span = (span){0, 0};
  if (count_offers(c, OFFER_WINDOWS) == c->board.size) return run_in_windows(c, k);
  /* Ranks that hoped for the kernel must bring their works down first, which may fail. */
  if (count_offers(c, OFFER_KERNEL) == 0) return post_inputs(c, k);
  k->next = open_within_node;
  return SEAM_OK;
}

__attribute__((flatten)) seam_status open_within_node(collectives *c, collective_call *k) {
  size_t bytes = 0;
  if (k->status != SEAM_OK) return post(c, k, 0, OFFER_NOTHING, take_opening);
  if (c->windows.count && draft_addresses(c, k, &bytes))
    return post(c, k, bytes, OFFER_WINDOWS, take_opening);
  next_span(k, span_limit(c, k));
  return post(c, k, draft_inputs(c, k), OFFER_NOTHING, take_opening);
}

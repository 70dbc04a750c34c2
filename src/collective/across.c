/* A call that goes through the leaders: on several nodes, or on one with many ranks.
 *
 * Its first step is the same whatever the ranks called: up to each leader, round the butterfly in
 * messages of bounded size, and down again. That compares the calls, and completes a short
 * all-reduce. Other calls then go segment by segment: into the leader's buffer, round the
 * butterfly, and out. */
#include "collective/phases.h"

enum {
  SHORT_BYTES = 32 << 10, /* up to here, fewer steps are worth more than fewer bytes */
  SHORT_BYTES_OF_TWO = 1 << 20,
  LEADER_BYTES = 64 << 10, /* that a leader folds alone, rather than with its node */
  CELL_BYTES_OF_ALLREDUCE = 2048,
  SEGMENT_BYTES = 4 << 20,
  HEADROOM = 2 * sizeof(slot_header) /* for a header, before each of the leader's buffers */
};

static bool leads(const collectives *c) { return c->node.index == 0; }
static char *values_of(const collectives *c) { return (char *)c->values.memory.data + HEADROOM; }
static char *incoming_of(const collectives *c) {
  return (char *)c->incoming.memory.data + HEADROOM;
}
static slot_header *header_of(const scratch *s) { return (slot_header *)s->memory.data + 1; }

/* The longest all-reduce that the first step completes. */
static size_t most_in_first_step(const collectives *c) {
  const size_t between = c->leaders.levels > 1 ? SHORT_BYTES : PAYLOAD_BYTES;
  const size_t others = (size_t)c->leaders.widest - 1;
  return others ? GREATER(LESSER(between, LEADER_BYTES / others), (size_t)ERROR_TEXT_SIZE)
                : between;
}

static bool fits_first_step(const collectives *c, const collective_call *k) {
  return k->works.bytes <= (k->works.kind == ALLREDUCE ? most_in_first_step(c) : 0);
}

seam_status reserve_leader(collectives *c, size_t bytes) {
  if (!leads(c)) return SEAM_OK;
  bytes = HEADROOM + GREATER(bytes, most_in_first_step(c));
  TRY(scratch_reserve(&c->values, bytes));
  return scratch_reserve(&c->incoming, bytes);
}

/* ---- Cells: equal parts of an all-reduce's segment, or one for each rank in other calls ---- */

static size_t segment_limit(const collectives *c, const collective_call *k) {
  /* Two nodes have so few steps that staying in cache is worth more. */
  if (k->works.kind == ALLREDUCE) return c->leaders.levels == 1 ? SEGMENT_BYTES / 2 : SEGMENT_BYTES;
  const int share = LESSER(SEGMENT_BYTES / c->team->size, PAYLOAD_BYTES / c->leaders.widest);
  return (size_t)GREATER(share / CUT_ALIGNMENT, 1) * CUT_ALIGNMENT;
}

static void cut_segment(const collectives *c, collective_call *k, size_t bytes) {
  const bool cut = k->works.kind == ALLREDUCE;
  k->unfolded = k->cells_at = leads(c) ? values_of(c) : NULL;
  k->cell_bytes = cut ? LESSER(bytes, (size_t)CELL_BYTES_OF_ALLREDUCE) : bytes;
  k->ncells = cut ? (bytes + k->cell_bytes - 1) / k->cell_bytes : (size_t)c->team->size;
}

static interval cell_range(const collective_call *k, size_t cell) {
  return k->works.kind == ALLREDUCE ? slice_of(k->range, k->cell_bytes, (int)cell) : k->range;
}

static int cell_block(const collective_call *k, size_t cell) {
  return k->works.kind == ALLREDUCE ? 0 : (int)cell;
}

/* Where the leader keeps a cell. */
static char *cell_at(const collectives *c, const collective_call *k, size_t cell) {
  return values_of(c) + k->cell_bytes * (k->works.kind == ALLREDUCE ? cell : c->cell_of_rank[cell]);
}

/* Moves on to the cells that the next slot holds. False after the last. */
static bool next_cells(collective_call *k) {
  k->cells =
      (interval){k->cells.to, LESSER(k->cells.to + PAYLOAD_BYTES / k->cell_bytes, k->ncells)};
  return k->cells.from < k->cells.to;
}

static size_t offset_in(const collective_call *k, interval cells, size_t cell) {
  return (cell - cells.from) * k->cell_bytes;
}

/* ---- Round the butterfly ---- */

static void fold_received(const collectives *c, const collective_call *k, interval s,
                          const char *own, const char *received, char *to) {
  const butterfly_step *t = c->leaders.now;
  const bool lower = c->leaders.index < t->partner->index;
  FOR_EACH_PIECE(p, &k->works, s) {
    const size_t at = p.at - s.from;
    const char *both[] = {(lower ? own : received) + at, (lower ? received : own) + at};
    fold_terms(&p.work->kernel, &(array_terms){.count = 2, .listed = both}, p.bytes,
               t->completes ? c->team->size : 1, to + at);
  }
}

static call_phase start_step;

static seam_status finish_step(collectives *c, collective_call *k) {
  const butterfly_step *t = c->leaders.now;
  if (t->folds) {
    /* An all-reduce's cells are one range. */
    const size_t together = k->works.kind == ALLREDUCE ? range_size(t->receive) : 1;
    for (size_t i = t->receive.from; i < t->receive.to; i += together) {
      const interval s = {cell_range(k, i).from, cell_range(k, i + together - 1).to};
      fold_received(c, k, s, k->unfolded + i * k->cell_bytes,
                    incoming_of(c) + offset_in(k, t->receive, i), k->cells_at + i * k->cell_bytes);
    }
    k->unfolded = k->cells_at;
  }
  c->leaders.now++;
  return start_step(c, k);
}

/* An all-reduce's last cell may be short. */
static size_t bytes_in(const collective_call *k, interval cells) {
  const size_t end = k->works.kind == ALLREDUCE ? range_size(k->range) : SIZE_MAX;
  return LESSER(cells.to * k->cell_bytes, end) - LESSER(cells.from * k->cell_bytes, end);
}

/* The ranks agree on the call by now, so each knows the length of what it receives. */
static seam_status start_step(collectives *c, collective_call *k) {
  const butterfly_step *t = c->leaders.now;
  if (t == c->leaders.end) return k->after_butterfly(c, k);
  const size_t sent = bytes_in(k, t->send), received = bytes_in(k, t->receive);
  char *to = t->folds ? incoming_of(c) : k->cells_at + t->receive.from * k->cell_bytes;
  k->next = finish_step;
  return leaders_start(&c->leaders, sent ? k->unfolded + t->send.from * k->cell_bytes : NULL, sent,
                       received ? to : NULL, received);
}

/* Between two nodes halving saves no bytes, only folding. */
static butterfly_pattern pattern_of(const collectives *c, const collective_call *k) {
  if (k->works.kind == REDUCE_SCATTER) return HALVE_TO_RANKS;
  const size_t most = c->leaders.levels == 1 ? SHORT_BYTES_OF_TWO : SHORT_BYTES;
  return range_size(k->range) <= most ? EXCHANGE_WHOLE : HALVE_AND_DOUBLE;
}

static seam_status run_butterfly(collectives *c, collective_call *k, butterfly_pattern pattern,
                                 call_phase *after) {
  k->cells = (interval){0, 0};
  if (!leads(c)) return after(c, k);
  leaders_plan(&c->leaders, pattern, k->ncells);
  k->after_butterfly = after;
  return start_step(c, k);
}

/* ---- Out of the leader's buffer ---- */

static call_phase next_segment, post_results, post_inputs;

static seam_status take_results(collectives *c, collective_call *k) {
  const char *posted = posted_slot(&c->node, 0)->payload;
  for (size_t i = k->cells.from; i < k->cells.to; i++)
    works_unpack(&k->works, cell_range(k, i), cell_block(k, i),
                 leads(c) ? cell_at(c, k, i) : posted + offset_in(k, k->cells, i));
  return post_results(c, k);
}

static seam_status post_results(collectives *c, collective_call *k) {
  if (!next_cells(k)) return next_segment(c, k);
  const size_t count = leads(c) && c->node.size > 1 ? range_size(k->cells) : 0;
  for (size_t i = 0; i < count; i++)
    memcpy(next_slot(&c->node)->payload + i * k->cell_bytes, cell_at(c, k, k->cells.from + i),
           k->cell_bytes);
  return post(c, k, count * k->cell_bytes, take_results);
}

static seam_status take_own_block(collectives *c, collective_call *k) {
  const char *blocks = posted_slot(&c->node, 0)->payload;
  works_unpack(&k->works, k->range, 0, blocks + (size_t)c->node.index * k->cell_bytes);
  return next_segment(c, k);
}

static seam_status post_blocks(collectives *c, collective_call *k) {
  const size_t bytes = leads(c) ? (size_t)c->node.size * k->cell_bytes : 0;
  if (bytes) memcpy(next_slot(&c->node)->payload, cell_at(c, k, (size_t)c->team->rank), bytes);
  return post(c, k, bytes, take_own_block);
}

/* ---- Into the leader's buffer ---- */

static interval share_of(const collectives *c, const collective_call *k, int index) {
  return slice_of(k->cells, slice_bytes(k->cells, c->node.size, 1), index);
}

static seam_status take_shares(collectives *c, collective_call *k) {
  for (int rank = 0; leads(c) && rank < c->node.size; rank++) {
    const interval share = share_of(c, k, rank);
    for (size_t i = share.from; i < share.to; i++)
      memcpy(cell_at(c, k, i), posted_slot(&c->node, rank)->payload + offset_in(k, share, i),
             k->cell_bytes);
  }
  return post_inputs(c, k);
}

/* Each rank of the node folds a share of the cells. */
static seam_status post_share(collectives *c, collective_call *k) {
  const interval share = share_of(c, k, c->node.index);
  for (size_t i = share.from; i < share.to; i++)
    fold_slots(c, k, cell_range(k, i), offset_in(k, k->cells, i), 1,
               next_slot(&c->node)->payload + offset_in(k, share, i));
  return post(c, k, range_size(share) * k->cell_bytes, take_shares);
}

static seam_status post_inputs(collectives *c, collective_call *k) {
  const bool alone = c->node.size == 1;
  while (next_cells(k)) {
    char *slot = next_slot(&c->node)->payload;
    for (size_t i = k->cells.from; i < k->cells.to; i++)
      works_pack(&k->works, cell_range(k, i), cell_block(k, i),
                 alone ? cell_at(c, k, i) : slot + offset_in(k, k->cells, i));
    if (!alone) return post(c, k, range_size(k->cells) * k->cell_bytes, post_share);
  }
  return run_butterfly(c, k, pattern_of(c, k),
                       k->works.kind == ALLREDUCE ? post_results : post_blocks);
}

static seam_status take_blocks(collectives *c, collective_call *k) {
  for (int i = 0; leads(c) && i < c->node.size; i++)
    memcpy(cell_at(c, k, (size_t)c->node.ranks[i]), posted_slot(&c->node, i)->payload,
           k->cell_bytes);
  return run_butterfly(c, k, DOUBLE_FROM_RANKS, post_results);
}

static seam_status next_segment(collectives *c, collective_call *k) {
  if (!next_range(k, segment_limit(c, k))) return SEAM_OK;
  cut_segment(c, k, range_size(k->range));
  k->cells = (interval){0, 0};
  const bound_work *w = works_find(&k->works, k->range.from);
  if (k->works.kind == ALLREDUCE && c->node.size == 1 && !w->shrink && w->start <= k->range.from &&
      k->range.to <= w->start + w->bytes) {
    /* A rank that is a node by itself sends straight from one work's arrays. */
    k->unfolded = w->in + (k->range.from - w->start);
    k->cells_at = w->out + (k->range.from - w->start);
    return run_butterfly(c, k, pattern_of(c, k), next_segment);
  }
  if (k->works.kind != ALLGATHER) return post_inputs(c, k);
  works_pack(&k->works, k->range, 0, next_slot(&c->node)->payload);
  return post(c, k, k->cell_bytes, take_blocks);
}

/* ---- Where each rank's cell lies, which the leaders gather when a call first needs it ---- */

static seam_status take_ranks(collectives *c, collective_call *k) {
  const int *ranks = (void *)values_of(c);
  for (int i = 0; i < c->team->size; i++) c->cell_of_rank[ranks[i]] = (uint32_t)i;
  c->knows_cells = true;
  return next_segment(c, k);
}

static seam_status first_segment(collectives *c, collective_call *k) {
  if (k->works.kind == ALLREDUCE || !leads(c) || c->knows_cells) return next_segment(c, k);
  cut_segment(c, k, sizeof(int));
  memcpy(values_of(c) + c->leaders.own.from * sizeof(int), c->node.ranks,
         (size_t)c->node.size * sizeof(int));
  return run_butterfly(c, k, DOUBLE_FROM_RANKS, take_ranks);
}

/* Makes room as a call starts, so that no later phase can fail on one rank alone. */
static seam_status reserve(collectives *c, collective_call *k) {
  if (!leads(c) || on_one_node(c) || fits_first_step(c, k)) return SEAM_OK;
  if (k->works.kind != ALLREDUCE && !c->cell_of_rank) TRY(ALLOCATE(c->cell_of_rank, c->team->size));
  cut_segment(c, k, GREATER(LESSER(k->works.bytes, segment_limit(c, k)), sizeof(int)));
  return reserve_leader(c, k->ncells * k->cell_bytes);
}

/* ---- The first step. Its range is the whole call, or nothing. ---- */

static seam_status take_outcome(collectives *c, collective_call *k) {
  const node_slot *outcome = posted_slot(&c->node, 0);
  read_sender(k, &outcome->header);
  if (has_failed(k)) return SEAM_OK;
  if (fits_first_step(c, k) && outcome->header.sender.payload_kind == PAYLOAD_VALUES) {
    works_unpack(&k->works, k->range, 0, leads(c) ? values_of(c) : outcome->payload);
    return SEAM_OK;
  }
  k->range = (interval){0, 0};
  return !on_one_node(c) ? first_segment(c, k) : k->path->start(c, k);
}

static seam_status post_outcome(collectives *c, collective_call *k, payload_kind kind) {
  const size_t bytes = c->node.size > 1 ? k->range.to : 0;
  memcpy(next_slot(&c->node)->payload, values_of(c), bytes);
  return post_as(c, k, FROM_LEADER, kind, bytes, take_outcome);
}

static call_phase send_first_step;

static seam_status take_first_step(collectives *c, collective_call *k) {
  const butterfly_step *t = c->leaders.now;
  const slot_header *own = header_of(&c->values), *other = header_of(&c->incoming);
  if (t->receive.to) {
    const bool lower = c->leaders.index < t->partner->index;
    read_sender(k, other);
    if (!has_failed(k)) compare_calls(k, lower ? own : other, lower ? other : own);
    if (!has_failed(k) && t->folds)
      fold_received(c, k, k->range, values_of(c), incoming_of(c), values_of(c));
    if (!has_failed(k) && !t->folds) memcpy(values_of(c), incoming_of(c), k->range.to);
  }
  c->leaders.now++;
  return send_first_step(c, k);
}

static seam_status send_first_step(collectives *c, collective_call *k) {
  const butterfly_step *t = c->leaders.now;
  if (t == c->leaders.end) return post_outcome(c, k, PAYLOAD_VALUES);
  slot_header *own = header_of(&c->values), *other = header_of(&c->incoming);
  own->length = (uint32_t)(sizeof *own + write_header(c, k, own, PAYLOAD_VALUES, k->range.to));
  k->next = take_first_step;
  return leaders_start_slots(&c->leaders, t->send.to ? own : NULL, t->receive.to ? other : NULL,
                             sizeof *own + most_in_first_step(c));
}

static seam_status lead_first_step(collectives *c, collective_call *k) {
  if (!leads(c)) {
    k->next = take_outcome;
    return node_buffer_post(&c->node, FROM_LEADER, 0);
  }
  const bool agreed = node_agrees(c, k);
  if (count_payloads(c, PAYLOAD_GPU)) return post_outcome(c, k, PAYLOAD_GPU);
  if (agreed && c->node.size > 1)
    fold_slots(c, k, k->range, 0, on_one_node(c) ? c->team->size : 1, values_of(c));
  leaders_plan(&c->leaders, EXCHANGE_WHOLE, 1);
  return send_first_step(c, k);
}

seam_status start_through_leaders(collectives *c, collective_call *k) {
  if (!has_failed(k)) fail_here(c, k, reserve(c, k));
  const bool has_values =
      !has_failed(k) && k->path->first_payload == PAYLOAD_VALUES && fits_first_step(c, k);
  k->range = (interval){0, has_values ? k->works.bytes : 0};
  if (has_values)
    works_pack(&k->works, k->range, 0,
               c->node.size > 1 ? next_slot(&c->node)->payload : values_of(c));
  return post_as(c, k, TO_LEADER, k->path->first_payload, k->range.to, lead_first_step);
}

/* A call whose ranks share one node. The packed works cross the node buffer range by range, and the
 * first step is also the one in which the ranks compare their calls. */
#include "collective/phases.h"

enum { LEAST_WRITTEN_BACK = 3072 }; /* bytes read from peers; for fewer, one step is faster */
enum { LEAST_SWAPPED = 512 };

static call_phase next_inputs;

seam_status copy_within_node(collectives *c, collective_call *k) {
  return k->range.to == k->works.bytes ? SEAM_OK : next_inputs(c, k);
}

/* A reduce-scatter's slot has a part for each rank. */
static size_t range_limit(const collectives *c, const collective_call *k) {
  if (k->works.kind != REDUCE_SCATTER || k->works.bytes <= CUT_ALIGNMENT) return PAYLOAD_BYTES;
  return PAYLOAD_BYTES / (size_t)c->node.size / CUT_ALIGNMENT * CUT_ALIGNMENT;
}

static size_t part_of(const collective_call *k, int index) {
  return k->works.kind == REDUCE_SCATTER ? (size_t)index * range_size(k->range) : 0;
}

/* In shared memory a rank folds its slice and writes the result back over every rank's term, so
 * each cache line carries data both ways. */
static bool writes_back(const collectives *c, const collective_call *k) {
  return k->works.kind == ALLREDUCE && c->node.shared && !k->works.widened &&
         range_size(k->range) * (size_t)(c->node.size - 1) >= LEAST_WRITTEN_BACK;
}

/* The parts of the range on either side of this rank's slice. */
static void other_slices(const collectives *c, interval s, interval parts[2]) {
  const interval own = node_slice(c, s, c->node.index);
  parts[0] = (interval){s.from, own.to ? own.from : s.to};
  parts[1] = (interval){own.to ? own.to : s.to, s.to};
}

static size_t pack_inputs(collectives *c, collective_call *k) {
  const node_buffer *b = &c->node;
  char *payload = next_slot(b)->payload;
  if (writes_back(c, k)) {
    interval parts[2];
    other_slices(c, k->range, parts);
    for (const interval *s = parts; s < parts + 2; s++)
      works_pack(&k->works, *s, 0, payload + (s->from - k->range.from));
    return range_size(k->range);
  }
  if (k->works.kind != REDUCE_SCATTER) {
    if (b->size > 1 || k->works.widened) works_pack(&k->works, k->range, 0, payload);
    return range_size(k->range);
  }
  for (int i = 0; i < b->size; i++)
    if (i != b->index || k->works.widened)
      works_pack(&k->works, k->range, i, payload + part_of(k, i));
  return part_of(k, b->size);
}

/* This rank's own term comes straight from its array, unless that must be widened. */
static void fold_to_outputs(collectives *c, collective_call *k) {
  const node_buffer *b = &c->node;
  const int block = k->works.kind == REDUCE_SCATTER ? b->index : 0;
  FOR_EACH_PIECE(p, &k->works, k->range) {
    const array_terms t = slot_terms(c, part_of(k, b->index) + p.at - k->range.from);
    if (!p.work->shrink) c->terms[b->index] = piece_in(&p, block);
    char *to = p.work->shrink ? next_slot(b)->payload : piece_out(&p, 0);
    fold_terms(&p.work->kernel, &t, p.bytes, b->size, to);
    if (p.work->shrink) piece_unpack(&p, 0, to);
  }
}

/* This rank's own block goes first, as in place its input may be another's block. */
static void gather_to_outputs(collectives *c, collective_call *k) {
  const node_buffer *b = &c->node;
  FOR_EACH_PIECE(p, &k->works, k->range) piece_unpack(&p, b->index, piece_in(&p, 0));
  for (int i = 0; i < b->size; i++)
    if (i != b->index) works_unpack(&k->works, k->range, i, posted_slot(b, i)->payload);
}

static seam_status take_slices(collectives *c, collective_call *k) {
  for (int i = 0; i < c->node.size; i++) {
    const interval slice = node_slice(c, k->range, i);
    works_unpack(&k->works, slice, 0, posted_slot(&c->node, i)->payload);
  }
  return copy_within_node(c, k);
}

static seam_status post_slice(collectives *c, collective_call *k) {
  const interval own = node_slice(c, k->range, c->node.index);
  fold_slots(c, k, own, own.from - k->range.from, c->node.size, next_slot(&c->node)->payload);
  return post(c, k, range_size(own), take_slices);
}

/* Whether the ranks should each fold a slice, at the price of one more step. */
static bool worth_slicing(const collectives *c, interval s) {
  return c->node.size > 2 && range_size(s) * (size_t)(c->node.size - 2) > 8192;
}

static seam_status take_written_back(collectives *c, collective_call *k) {
  interval parts[2];
  other_slices(c, k->range, parts);
  for (const interval *s = parts; s < parts + 2; s++)
    works_unpack(&k->works, *s, 0, next_slot(&c->node)->payload + (s->from - k->range.from));
  return copy_within_node(c, k);
}

static seam_status write_back(collectives *c, collective_call *k) {
  const node_buffer *b = &c->node;
  const interval own = node_slice(c, k->range, b->index);
  FOR_EACH_PIECE(p, &k->works, own) {
    const array_terms t = slot_terms(c, p.at - k->range.from);
    c->terms[b->index] = piece_in(&p, 0);
    fold_back(&p.work->kernel, &t, b->index, p.bytes, piece_out(&p, 0));
  }
  return post(c, k, 0, take_written_back);
}

static seam_status take_inputs(collectives *c, collective_call *k) {
  const collective_kind kind = k->works.kind;
  if (writes_back(c, k)) return write_back(c, k);
  if (kind == ALLREDUCE && worth_slicing(c, k->range)) return post_slice(c, k);
  if (kind == ALLGATHER)
    gather_to_outputs(c, k);
  else
    fold_to_outputs(c, k);
  if (range_size(k->range) >= LEAST_SWAPPED) swap_slots(&c->node);
  return copy_within_node(c, k);
}

APART static seam_status next_inputs(collectives *c, collective_call *k) {
  next_range(k, range_limit(c, k));
  return post(c, k, pack_inputs(c, k), take_inputs);
}

__attribute__((flatten)) static seam_status take_first_step(collectives *c, collective_call *k) {
  if (!node_agrees(c, k)) return SEAM_OK;
  if (count_payloads(c, PAYLOAD_VALUES) == c->node.size) return take_inputs(c, k);
  k->range = (interval){0, 0};
  if (count_payloads(c, PAYLOAD_WINDOWS) == c->node.size) return run_in_windows(c, k);
  /* Ranks whose works are on a GPU must copy them to the host, which may fail, so all start again.
   */
  if (count_payloads(c, PAYLOAD_GPU) == 0) return copy_within_node(c, k);
  k->next = start_within_node;
  return SEAM_OK;
}

__attribute__((flatten)) seam_status start_within_node(collectives *c, collective_call *k) {
  if (has_failed(k)) return post(c, k, 0, take_first_step);
  const size_t bytes = c->windows.on_host ? write_window_payload(c, &k->works) : 0;
  if (bytes) return post_as(c, k, TO_ALL, PAYLOAD_WINDOWS, bytes, take_first_step);
  next_range(k, range_limit(c, k));
  return post(c, k, pack_inputs(c, k), take_first_step);
}

#include "exchange/round.h"

#include "exchange/threads.h"
#include "transport/link.h"

#include <stdio.h>

enum {
  SECTIONS_PER_THREAD = 4, /* less work does not pay for waking one */
  LONG_ROW = 3 << 12,      /* entries; only a contiguous row makes a section longer */
  MOST_COPIED = 512 << 10, /* bytes */
  SECTIONS_PER_PART = 16,  /* between two looks at the messages */
  /* Each fold interrupts the caller's run through memory, which the hardware is slow to resume. */
  ADVANCED_BYTES = 1 << 19
};

/* ---- Binding ---- */

typedef struct {
  char *const *base;
  size_t offset;
  planes planes;
} operand;

/* A field's array at a place. A message is the outgoing one if it is `written`. */
static operand operand_at(const exchange_round *r, const bound_field *f, int place, bool written) {
  if (place == PLACE_SOURCE) return (operand){&f->source.array.base, 0, f->source};
  if (place == PLACE_DESTINATION) return (operand){&f->destination.array.base, 0, f->destination};
  if (place == PLACE_SCRATCH)
    return (operand){&r->scratch, r->route->scratch * f->wire_offset, f->wire};
  const message_pair *p = &r->transfer.pairs[place];
  const route_peer *peer = &r->route->peers[place];
  return written ? (operand){&p->out, peer->sent * f->wire_offset, f->wire}
                 : (operand){&p->in, peer->received * f->wire_offset, f->wire};
}

static bool has_large_message(const exchange_round *r, const fold_pass *pass) {
  const size_t entries = pass->to >= 0     ? r->route->peers[pass->to].sent
                         : pass->from >= 0 ? r->route->peers[pass->from].received
                                           : 0;
  return entries * r->transfer.signature.entry_bytes > BULK_BYTES;
}

static task *add_tasks(exchange_round *r, const fold_pass *pass, task *t) {
  const bool large = has_large_message(r, pass);
  r->large |= large;
  for (int i = 0; i < r->fields.count; i++) {
    const bound_field *f = bound_field_at(&r->fields, bound_field_at(&r->fields, i)->in_wire_order);
    const uint32_t nplanes = f->host_planes[side_of_pass(pass->from)];
    if (nplanes == 0) continue;
    const operand from = operand_at(r, f, pass->from, false), to = operand_at(r, f, pass->to, true);
    *t = (task){.from = from.base,
                .to = to.base,
                .from_offset = from.offset,
                .to_offset = to.offset,
                .kernel = pass->to == PLACE_DESTINATION ? &f->final : &f->partial,
                .pass = pass,
                .operands = {from.planes.array, to.planes.array, f->width},
                .nplanes = nplanes,
                .from_plane = from.planes.plane,
                .to_plane = to.planes.plane};
    if (nplanes == 1 && r->threads <= 1 && !large)
      t->steps = kernel_steps(t->kernel, &pass->map, &t->operands);
    t++;
  }
  return t;
}

seam_status round_bind_anew(exchange_round *r, const route *way) {
  r->route = NULL;
  size_t npasses = 0;
  for (phase when = 0; when < PHASE_COUNT; when++) npasses += way->phases[when].count;
  TRY(buffer_reserve(&r->tasks, npasses * (size_t)r->fields.count * sizeof(task)));
  TRY(buffer_reserve(&r->pairs, (size_t)way->npeers * sizeof(message_pair)));
  r->transfer.pairs = r->pairs.data;
  r->transfer.npairs = way->npeers;
  const size_t size = r->transfer.signature.entry_bytes;
  for (int i = 0; i < way->npeers; i++)
    r->transfer.pairs[i] = (message_pair){.peer = i,
                                          .out_bytes = way->peers[i].sent * size,
                                          .in_bytes = way->peers[i].received * size};
  r->scratch_bytes = way->scratch * size;
  r->transfer.resident = NULL;
  r->route = way;
  r->pipeline = NULL;
  r->fields.changed = r->large = false;
  task *t = r->phase_starts[0] = r->tasks.data;
  for (phase when = 0; when < PHASE_COUNT; when++) {
    const fold_pass *passes = way->phases[when].passes.data;
    for (size_t i = 0; i < way->phases[when].count; i++) t = add_tasks(r, &passes[i], t);
    r->phase_starts[when + 1] = t;
  }
  return r->fields.where.on_device ? pipeline_choose(r) : SEAM_OK;
}

void round_free(exchange_round *r) {
  if (r->pipeline_state) pipeline_free(r);
  free(r->fields.memory.data);
  free(r->tasks.data);
  free(r->pairs.data);
}

/* ---- Tasks with strided components, threads or large messages ---- */

typedef struct {
  const task *task;
  size_t first, end, shares;
} shared_sections;

/* Every call gives a thread the same share, which then stays in its core's cache. */
static void run_share(const void *work, size_t i) {
  const shared_sections *s = work;
  const task *t = s->task;
  const fold_map *map = &t->pass->map;
  const bool whole = s->shares == 1;
  const size_t first = whole ? s->first : fold_map_cut(map, s->first, s->end, i, s->shares),
               end = whole ? s->end : fold_map_cut(map, s->first, s->end, i + 1, s->shares);
  fold_operands operands = t->operands;
  for (uint32_t plane = 0; plane < t->nplanes && first < end; plane++) {
    kernel_run(t->kernel, map, first, end, s->shares, &operands);
    operands.sources.base += t->from_plane;
    operands.entries.base += t->to_plane;
  }
}

static void run_until(const exchange_round *r, task *t, size_t end) {
  const size_t shares = LESSER(r->threads, (end - t->first_section) / SECTIONS_PER_THREAD);
  const shared_sections work = {t, t->first_section, end, GREATER(shares, 1)};
  if (shares > 1)
    threads_share(shares, run_share, &work);
  else
    run_share(&work, 0);
  t->first_section = end;
}

/* Whether the transport reads or writes the user's array itself. */
static bool is_direct(const exchange_round *r, const fold_pass *pass) {
  const message_pair *pairs = r->transfer.pairs;
  if (pass->to >= 0)
    return pairs[pass->to].direct_out && pairs[pass->to].out == pairs[pass->to].direct_out;
  return pass->from >= 0 && pairs[pass->from].direct_in &&
         pairs[pass->from].in == pairs[pass->from].direct_in;
}

/* Single stores to a line in another core's cache wait to fetch it, and a long copy does not. So a
 * large message is packed section by section in private memory, and copied from there. */
static void pack_through_copy(const exchange_round *r, task *t) {
  const fold_map *map = &t->pass->map;
  char *const message = t->operands.entries.base;
  const size_t step = t->operands.entries.step;
  for (size_t s = 0, first = 0; s < map->nsections; s++) {
    const size_t end = map->sections[s].groups * step;
    const bool is_short = end - first <= LESSER(MOST_COPIED, LONG_ROW * step);
    char *copy = is_short ? pool_take(r->scratch_pool, end - first) : NULL;
    t->operands.entries.base = copy ? (char *)((uintptr_t)copy - first) : message;
    run_until(r, t, s + 1);
    if (copy) copy_lines(message + first, copy, end - first);
    pool_give(r->scratch_pool, copy);
    first = end;
  }
}

/* A failure to send does not stop the packing: what has begun to leave must be whole. */
seam_status task_run_in_parts(const exchange_round *r, task *t, seam_request *request) {
  const fold_pass *pass = t->pass;
  if (is_direct(r, pass)) return SEAM_OK;
  message_pair *p = pass->to >= 0 && !r->pipeline ? &r->transfer.pairs[pass->to] : NULL;
  const bool in_order = r->route->packs_in_order, in_pieces = p && p->in_pieces;
  if (p && p->shared_out && in_order && r->threads <= 1 && !fold_map_contiguous(&pass->map))
    pack_through_copy(r, t);
  const uint32_t *written = in_pieces && !in_order ? pass_written_entries(pass) : NULL;
  const bool sends = written || (in_pieces && in_order);
  const size_t all = pass->map.nsections;
  const size_t part = (sends || request) && r->threads <= 1 ? SECTIONS_PER_PART : all;
  seam_status status = SEAM_OK;
  for (bool ready = false; t->first_section < all;) {
    if (request && !ready) request_poll(request->kind, request, &ready);
    run_until(r, t, LESSER(t->first_section + part, all));
    if (!sends || t->first_section == all || status != SEAM_OK) continue;
    const size_t last = t->first_section - 1;
    const size_t entries = written ? written[last] : pass->map.sections[last].groups;
    const size_t bytes = t->to_offset + entries * t->operands.entries.step;
    status = r->channel->ops->send_part(r->channel, p, bytes);
  }
  t->first_section = 0;
  return status;
}

void round_advance(const exchange_round *r, int64_t end) {
  const size_t size = r->transfer.signature.entry_bytes;
  for (task *t = r->phase_starts[PHASE_OVERLAP]; t < r->phase_starts[PHASE_OVERLAP + 1]; t++) {
    const fold_map *map = &t->pass->map;
    if (!map->sweep || map->mode != FOLD_MERGE)
      continue; /* not the fold among a rank's own copies */
    size_t ready = t->first_section;
    const int64_t fresh = end - (ready ? map->sections[ready - 1].swept : 0);
    if (outgrows_own_cache(map->sweep * size) && fresh * (int64_t)size < ADVANCED_BYTES) return;
    while (ready < map->nsections && map->sections[ready].swept <= end) ready++;
    t->operands.sources.base = *t->from;
    t->operands.entries.base = *t->to;
    run_until(r, t, ready);
  }
}

/* ---- Messages ---- */

void round_find_direct(const exchange_round *r) {
  const signature *s = &r->transfer.signature;
  const bound_field *f = bound_field_at(&r->fields, 0);
  const bool may =
      !s->split && r->isolated && r->fields.count == 1 && !r->fields.widened && !r->pipeline;
  const bool out = may && f->source.array.step == s->entry_bytes;
  const bool in = may && s->op == SEAM_REPLACE && f->destination.array.step == s->entry_bytes;
  for (int i = 0; i < r->route->npeers; i++) {
    const int64_t sent = r->route->peers[i].first_sent,
                  received = r->route->peers[i].first_received;
    message_pair *p = &r->transfer.pairs[i];
    p->direct_out = out && sent >= 0 ? f->source.array.base + sent * s->entry_bytes : NULL;
    p->direct_in =
        in && received >= 0 ? f->destination.array.base + received * s->entry_bytes : NULL;
  }
}

static const char *describe(const signature *s, char *text, size_t size) {
  static const char *const kinds[] = {"broadcast",
                                      "reduce",
                                      "gather",
                                      "scatter",
                                      "fetch-and-op",
                                      "gather-scatter",
                                      "transposed gather-scatter"};
  snprintf(text, size, "a %s %s (%s; first field %s; %u bytes an entry)",
           s->split ? "split" : "blocking", kinds[s->kind], op_name(s->op),
           s->type ? type_name(s->type) : "none", s->entry_bytes);
  return text;
}

seam_status transfer_failure(const transfer *x) {
  const close_message *m = &x->fault.message;
  if (is_close(&m->header)) return FAIL(SEAM_ERR_PEER, "%s", m->cause);
  char mine[128], theirs[128];
  describe(&x->signature, mine, sizeof mine);
  describe(&m->header.signature, theirs, sizeof theirs);
  if (signatures_match(&x->signature, &m->header.signature))
    return FAIL(SEAM_ERR_PEER, "rank %d made other calls than this one before %s", x->fault.rank,
                mine);
  if (strcmp(mine, theirs) == 0)
    return FAIL(SEAM_ERR_PEER, "rank %d passed fields of other types or widths to %s",
                x->fault.rank, mine);
  return FAIL(SEAM_ERR_PEER, "%s met %s from rank %d", mine, theirs, x->fault.rank);
}

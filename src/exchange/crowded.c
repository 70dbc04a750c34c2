#include "exchange/crowded.h"

/* ---- The plan ---- */

static void add_peer(peer_layout *to, const peer_layout *from, int i) {
  if (to->count == 0 || to->ranks[to->count - 1] != from->ranks[i])
    to->ranks[to->count++] = from->ranks[i];
  to->sent[to->count - 1] += from->sent[i];
  to->received[to->count - 1] += from->received[i];
}

static seam_status describe_peers(const gs_pattern *pattern, crowded_plan *c) {
  TRY(tree_list_peers(&pattern->tree, &c->peers));
  if (c->peers.count > 0)
    TRY(tree_route_create(pattern, &c->peers, false, TREE_IN_ORDER, &c->routes[0][0]));
  const tree_route *way = c->routes[0][0];
  for (int i = 0; way && i < way->nsteps; i++)
    for (int k = 0; k < way->steps[i].count; k++) {
      const tree_message *m = &way->steps[i].messages[k];
      c->peers.sent[m->peer] += (int64_t)m->sent;
      c->peers.received[m->peer] += (int64_t)m->received;
    }
  const peer_layout *a = &pattern->peers, *b = &c->peers;
  TRY(peer_layout_allocate(&c->all_peers, (size_t)a->count + (size_t)b->count));
  for (int i = 0, k = 0; i < a->count || k < b->count;)
    if (k == b->count || (i < a->count && a->ranks[i] < b->ranks[k]))
      add_peer(&c->all_peers, a, i++);
    else
      add_peer(&c->all_peers, b, k++);
  return SEAM_OK;
}

seam_status crowded_plan_open(plan *p, const gs_pattern *pattern, crowded_plan *c) {
  TRY(team_agree(p->team, describe_peers(pattern, c)));
  p->all_peers = &c->all_peers;
  transport_id id =
      p->options.value[OPTION_TRANSPORT] == TRANSPORT_MPI ? TRANSPORT_MPI : TRANSPORT_AUTO;
  return channel_open(&(channel_setup){p->team, &p->options, .peers = &c->peers}, &id,
                      &p->channels[CHANNEL_TREE]);
}

void crowded_plan_free(crowded_plan *c) {
  for (int i = 0; i < 2 * TREE_STYLES; i++) tree_route_free(c->routes[i % 2][i / 2]);
  peer_layout_free(&c->peers);
  peer_layout_free(&c->all_peers);
}

size_t crowded_plan_bytes(const crowded_plan *c) {
  size_t bytes = 0;
  for (int i = 0; i < 2 * TREE_STYLES; i++) bytes += tree_route_bytes(c->routes[i % 2][i / 2]);
  return bytes;
}

/* ---- The steps of a call ---- */

typedef struct {
  exchange base;
  exchange_round ends; /* its one pair holds this rank's contributions and results */
  const tree_route *route;
  const peer_layout *peers;
  char *values; /* the route's array, and behind it those two */
  int step;
  bool travelling, finished;
  transfer transfer;
  message_pair pairs[MOST_TREE_LINKS];
} crowded_call;

/* The array is laid out as a message is: field after field. */
static fold_array array_of(const bound_field *f, char *base, size_t entries) {
  fold_array array = f->wire.array;
  array.base = base + entries * f->wire_offset;
  return array;
}

static void run_map(const crowded_call *x, const fold_map *map, char *to, size_t entries) {
  for (int i = 0; i < x->ends.fields.count && map->nsections > 0; i++) {
    const bound_field *f = bound_field_at(&x->ends.fields, i);
    const fold_operands operands = {array_of(f, x->values, x->route->entries),
                                    array_of(f, to, entries), (size_t)f->width * f->nplanes};
    kernel_run(&f->partial, map, 0, map->nsections, 1, &operands);
  }
}

static void store(const crowded_call *x, char *message, size_t entries, size_t first) {
  for (int i = 0; i < x->ends.fields.count && entries > 0; i++) {
    const bound_field *f = bound_field_at(&x->ends.fields, i);
    const fold_array to = array_of(f, x->values, x->route->entries);
    memcpy(to.base + first * to.step, array_of(f, message, entries).base, entries * to.step);
  }
}

static channel *tree_channel(const crowded_call *x) { return x->base.plan->channels[CHANNEL_TREE]; }

/* Or, after the last, writes the results. */
static seam_status start_step(crowded_call *x) {
  const tree_route *way = x->route;
  for (; x->step < way->nsteps; x->step++) {
    run_map(x, &way->steps[x->step].fold, x->values, way->entries);
    if (way->steps[x->step].count > 0) break;
  }
  if (x->step == way->nsteps) {
    run_map(x, &way->results, x->ends.transfer.pairs->in, way->ends->peers->received);
    x->finished = true;
    return SEAM_OK;
  }
  const tree_step *step = &way->steps[x->step];
  const size_t size = x->transfer.signature.entry_bytes;
  for (int i = 0; i < step->count; i++) {
    const tree_message *m = &step->messages[i];
    x->pairs[i] = (message_pair){m->peer, m->sent * size, .in_bytes = m->received * size};
    x->base.plan->tally[TALLY_BYTES] += (int64_t)x->pairs[i].out_bytes;
  }
  x->transfer.npairs = step->count;
  x->travelling = true;
  TRY(channel_acquire(tree_channel(x), &x->transfer));
  for (int i = 0; i < step->count; i++)
    run_map(x, &step->messages[i].packing, x->pairs[i].out, step->messages[i].sent);
  return channel_start(tree_channel(x), &x->transfer);
}

static void end_step(crowded_call *x) {
  if (x->travelling) channel_release(tree_channel(x), &x->transfer);
  x->travelling = false;
}

/* While a step waits, the links of later steps take turns. That posts their receives early. It also
 * exposes ranks that disagree on transposing: they use their links in opposite orders, and could
 * wait for each other in a ring. */
static seam_status look_ahead(crowded_call *x) {
  enum { POLLS_PER_ROUND = 512 };
  int turn = (int)((x->transfer.polls - 1) % POLLS_PER_ROUND);
  const tree_step *step = &x->route->steps[x->step + 1], *end = &x->route->steps[x->route->nsteps];
  for (; step < end && turn >= step->count; step++) turn -= step->count;
  if (step == end) return SEAM_OK;
  const tree_message *m = &step->messages[turn];
  return channel_check_next(tree_channel(x), m->peer, m->received > 0, &x->transfer);
}

static seam_status take_steps(crowded_call *x) {
  const plan *p = x->base.plan;
  if (x->finished) return SEAM_OK;
  x->base.transfer = &x->transfer;
  x->base.peers = x->peers;
  if (p->status != SEAM_OK) return FAIL(p->status, "%s", p->cause);
  if (!x->travelling) TRY(start_step(x));
  while (!x->finished) {
    bool done = false;
    TRY(channel_test(tree_channel(x), &x->transfer, &done));
    if (!done) TRY(look_ahead(x));
    if (x->transfer.fault.found) return transfer_failure(&x->transfer);
    if (!done) break;
    const tree_step *step = &x->route->steps[x->step++];
    for (int i = 0; i < step->count; i++)
      store(x, x->pairs[i].in, step->messages[i].received, step->messages[i].first_received);
    end_step(x);
    TRY(start_step(x));
  }
  return SEAM_OK;
}

/* ---- The call ---- */

static tree_style style_of(seam_op op, const bound_fields *b) {
  bool exact = true;
  for (int i = 0; i < b->count; i++)
    exact &= type_table[bound_field_at(b, i)->given[0].type].family == FAMILY_INTEGER;
  if (exact || op == SEAM_MIN || op == SEAM_MAX || op == SEAM_MINLOC || op == SEAM_MAXLOC ||
      op == SEAM_REPLACE)
    return TREE_ANY_GROUPING;
  return op == SEAM_SUM_INVARIANT ? TREE_RAW : TREE_IN_ORDER;
}

seam_status crowded_bind(exchange *e, crowded_plan *c, const gs_pattern *pattern,
                         const field_list *fields) {
  static channel none = {.idle = true};
  crowded_call *x = (crowded_call *)e;
  exchange_round *r = &x->ends;
  const signature s = e->round.transfer.signature;
  const bool transposed = s.kind == KIND_GS_TRANSPOSED;
  const tree_style style = style_of(s.op, &e->round.fields);
  REQUIRE(
      !e->round.fields.where.on_device || !e->round.fields.where.stream.capturing,
      "the stream is recording a graph, which holds a call with crowded ids only if the plan was "
      "created with transport=nccl or transport=ipc");
  tree_route **way = &c->routes[transposed][style];
  if (!*way) TRY(tree_route_create(pattern, &c->peers, transposed, style, way));
  exchange_init_round(e, r);
  r->fields.where.call = e->round.fields.where.call;
  x->transfer.signature = r->transfer.signature = s;
  TRY(fields_bind(&r->fields, e->plan->isa, s.op, e->round.fields.count, fields, fields,
                  &r->transfer.signature));
  TRY(round_bind(r, &none, (*way)->ends));
  x->route = *way;
  x->peers = &c->peers;
  x->step = 0;
  x->finished = false;
  x->transfer.pairs = x->pairs;
  x->transfer.blocking = !s.split;
  const route_peer *own = x->route->ends->peers;
  const size_t out = round_up(x->route->entries * s.entry_bytes, sizeof(uint64_t)),
               in = out + round_up(own->sent * s.entry_bytes, sizeof(uint64_t));
  x->values = pool_take(&e->plan->scratch, in + own->received * s.entry_bytes);
  if (!x->values) return SEAM_ERR_MEMORY;
  *r->transfer.pairs = (message_pair){.out = x->values + out, .in = x->values + in};
  TRY(round_start(r));
  store(x, r->transfer.pairs->out, own->sent, 0);
  return list_first(&e->plan->queue.pending) ? SEAM_OK : start_step(x);
}

static seam_status test(seam_request *r, bool *ready) {
  exchange *e = (exchange *)r;
  e->peers = e->plan->peers;
  return exchange_test(r, ready);
}

static bool advance(seam_request *r) {
  crowded_call *x = (crowded_call *)r;
  bool arrived = false;
  return exchange_failed(&x->base, test(r, &arrived)) || exchange_failed(&x->base, take_steps(x)) ||
         (x->finished && (arrived || !x->base.round.transfer.owes_peers));
}

static void overlap(seam_request *r) {
  exchange_overlap_polling((exchange *)r, true);
  round_overlap(&((crowded_call *)r)->ends, NULL);
}

static void release(exchange *e) {
  crowded_call *x = (crowded_call *)e;
  end_step(x);
  round_release(&e->round);
  round_release(&x->ends);
  pool_give(&e->plan->scratch, x->values);
  x->values = NULL;
}

static seam_status finish(seam_request *r, seam_status status) {
  crowded_call *x = (crowded_call *)r;
  if (status == SEAM_OK) status = round_unpack(&x->ends);
  return exchange_finish_with(&x->base, &x->base.round, status, release);
}

static void free_call(void *e) {
  exchange_free(e);
  round_free(&((crowded_call *)e)->ends);
}

const exchange_kind crowded_kind = {{advance, test, overlap, finish, exchange_describe},
                                    sizeof(crowded_call),
                                    true,
                                    release,
                                    free_call};

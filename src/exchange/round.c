#include "exchange/round.h"

#include "exchange/staging.h"
#include "exchange/threads.h"
#include "kernel/run.h"

#include <stdio.h>

enum {
  SECTIONS_PER_THREAD = 4, /* less work does not pay for waking one */
  /* Each fold interrupts the caller's run through memory, which the hardware is slow to resume. */
  STREAMED_BYTES = 1 << 19
};

/* A field's array at a place. A message is the outgoing one if it is `written`. */
INLINE planes place_of(const exchange_round *r, const bound_field *f, int place, bool written) {
  if (place == PLACE_SOURCE) return f->source;
  if (place == PLACE_DESTINATION) return f->destination;
  planes wire = f->wire;
  if (place == PLACE_SCRATCH)
    wire.array.base = (char *)r->scratch.data + r->route->scratch * f->wire_offset;
  else if (written)
    wire.array.base =
        (char *)r->transfer.parcels[place].out + r->route->legs[place].sent * f->wire_offset;
  else
    wire.array.base =
        (char *)r->transfer.parcels[place].in + r->route->legs[place].received * f->wire_offset;
  return wire;
}

static inline const kernel *kernel_for(const bound_field *f, const fold_pass *pass) {
  return pass->to == PLACE_DESTINATION ? &f->final : &f->partial;
}

/* Whether the transport reads or writes the user's array itself. */
static inline bool is_direct(const exchange_round *r, const fold_pass *pass) {
  const parcel *parcels = r->transfer.parcels;
  if (pass->to >= 0) return parcels[pass->to].out == parcels[pass->to].direct_out;
  return pass->from >= 0 && parcels[pass->from].in == parcels[pass->from].direct_in;
}

static void run_sections(const exchange_round *r, const fold_pass *pass, size_t first, size_t end,
                         size_t shares) {
  for (int i = 0; i < r->fields.count; i++) {
    const bound_field *f = bound_field_at(&r->fields, i);
    const kernel *k = kernel_for(f, pass);
    const planes from = place_of(r, f, pass->from, false), to = place_of(r, f, pass->to, true);
    for (size_t plane = 0; plane < f->host_planes[side_of_pass(pass->from)]; plane++) {
      const fold_operands operands = operands_of(f, &from, &to, plane);
      kernel_run(k, &pass->map, first, end, shares, &operands);
    }
  }
}

typedef struct {
  const exchange_round *round;
  const fold_pass *pass;
  size_t first, end, shares;
} shared_pass;

/* Every call gives a thread the same share, which then stays in its core's cache. */
static void run_share(const void *work, size_t i) {
  const shared_pass *s = work;
  const size_t first = fold_map_cut(&s->pass->map, s->first, s->end, i, s->shares),
               end = fold_map_cut(&s->pass->map, s->first, s->end, i + 1, s->shares);
  if (first < end) run_sections(s->round, s->pass, first, end, s->shares);
}

/* A route has at most one: the fold among a rank's own copies. */
static inline bool is_streamable(const fold_pass *pass) {
  return pass->map.sweep && pass->map.mode == FOLD_MERGE;
}

__attribute__((noinline)) static void run_pass(const exchange_round *r, const fold_pass *pass,
                                               size_t end) {
  const size_t first = is_streamable(pass) ? r->streamed : 0;
  const size_t shares = LESSER(r->threads, (end - first) / SECTIONS_PER_THREAD);
  if (shares > 1)
    threads_share(shares, run_share, &(shared_pass){r, pass, first, end, shares});
  else if (first < end)
    run_sections(r, pass, first, end, 1);
}

/* The same for a whole pass over simple fields on one thread, in half the instructions. */
INLINE void run_simply(const exchange_round *r, const fold_pass *pass, phase when) {
  const int origin = when == PHASE_UNPACK ? pass->from : PLACE_SOURCE;
  for (const bound_field *f = r->fields.memory.data, *end = f + r->fields.count; f < end; f++) {
    const kernel *k = kernel_for(f, pass);
    const planes from = place_of(r, f, origin, false), to = place_of(r, f, pass->to, true);
    const fold_operands operands = operands_of(f, &from, &to, 0);
    kernel_run_packed(k, &pass->map, &operands);
  }
}

INLINE void run_phase(const exchange_round *r, phase when) {
  const fold_pass *pass = r->route->phases[when].passes.data;
  for (size_t left = r->route->phases[when].count; left > 0; left--, pass++) {
    if (when != PHASE_OVERLAP && r->route->has_ranges && is_direct(r, pass)) continue;
    if (r->fields.simple && r->threads <= 1 && r->streamed == 0)
      run_simply(r, pass, when);
    else
      run_pass(r, pass, pass->map.nsections);
  }
}

static void offer_ranges(exchange_round *r) {
  const signature *s = &r->transfer.signature;
  const bound_field *f = bound_field_at(&r->fields, 0);
  if (s->split || !r->isolated || r->fields.count != 1 || r->fields.widened || r->fields.on_device)
    return;
  for (int i = 0; i < r->route->npeers; i++) {
    const leg *l = &r->route->legs[i];
    parcel *p = &r->transfer.parcels[i];
    if (l->first_sent >= 0 && f->source.array.step == s->entry_bytes)
      p->direct_out = f->source.array.base + (size_t)l->first_sent * s->entry_bytes;
    if (l->first_received >= 0 && s->op == SEAM_REPLACE &&
        f->destination.array.step == s->entry_bytes)
      p->direct_in = f->destination.array.base + (size_t)l->first_received * s->entry_bytes;
  }
}

static seam_status acquire(exchange_round *r) {
  transfer *x = &r->transfer;
  if (!x->parcels) TRY(ALLOCATE(x->parcels, r->route->npeers));
  for (int i = 0; i < r->route->npeers; i++)
    x->parcels[i] = (parcel){.out_bytes = r->route->legs[i].sent * x->signature.entry_bytes,
                             .in_bytes = r->route->legs[i].received * x->signature.entry_bytes};
  if (r->route->has_ranges) offer_ranges(r);
  r->stage = ROUND_TRAVELLING;
  return r->channel->ops->acquire(r->channel, x);
}

INLINE seam_status start(exchange_round *r, bool with_device) {
  if (with_device) TRY(staging_pack(r));
  TRY(buffer_reserve(&r->scratch, r->route->scratch * r->transfer.signature.entry_bytes));
  r->transfer.fault.found = false;
  r->streamed = 0;
  if (r->channel->idle)
    r->stage = ROUND_ARRIVED;
  else
    TRY(acquire(r));
  run_phase(r, PHASE_PACK);
  if (with_device) TRY(staging_send(r));
  return r->channel->idle ? SEAM_OK : r->channel->ops->start(r->channel, &r->transfer);
}

seam_status round_start(exchange_round *r) {
  return r->fields.on_device ? start(r, true) : start(r, false);
}

void round_stream(exchange_round *r, int64_t end) {
  const fold_pass *pass = r->route->phases[PHASE_OVERLAP].passes.data;
  for (size_t left = r->route->phases[PHASE_OVERLAP].count; left > 0; left--, pass++) {
    if (!is_streamable(pass)) continue;
    size_t ready = r->streamed;
    const int64_t fresh = end - (ready ? pass->map.sections[ready - 1].swept : 0);
    const int64_t size = r->transfer.signature.entry_bytes;
    if (outgrows_own_cache(pass->map.sweep * (size_t)size) && fresh * size < STREAMED_BYTES) return;
    while (ready < pass->map.nsections && pass->map.sections[ready].swept <= end) ready++;
    run_pass(r, pass, ready);
    r->streamed = ready;
  }
}

void round_overlap(const exchange_round *r) {
  if (r->fields.on_device) staging_overlap(r);
  run_phase(r, PHASE_OVERLAP);
}

seam_status round_test(exchange_round *r) {
  bool done = r->stage == ROUND_ARRIVED;
  if (!done) TRY(r->channel->ops->test(r->channel, &r->transfer, &done));
  if (done) r->stage = ROUND_ARRIVED;
  return !done && r->transfer.face ? staging_unpack_arrivals(r) : SEAM_OK;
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

static seam_status report_fault(const transfer *x) {
  if (x->fault.closed) return FAIL(SEAM_ERR_PEER, "%s", x->fault.farewell.cause);
  char mine[128], theirs[128];
  describe(&x->signature, mine, sizeof mine);
  describe(&x->fault.signature, theirs, sizeof theirs);
  if (strcmp(mine, theirs) == 0)
    return FAIL(SEAM_ERR_PEER, "rank %d passed fields of other types or widths to %s",
                x->fault.rank, mine);
  return FAIL(SEAM_ERR_PEER, "%s met %s from rank %d", mine, theirs, x->fault.rank);
}

seam_status round_unpack(const exchange_round *r) {
  if (r->transfer.fault.found) return report_fault(&r->transfer);
  if (r->fields.on_device) TRY(staging_unpack(r));
  run_phase(r, PHASE_UNPACK);
  return SEAM_OK;
}

void round_release(exchange_round *r) {
  if (r->stage != ROUND_IDLE && !r->channel->idle)
    r->channel->ops->release(r->channel, &r->transfer);
  r->stage = ROUND_IDLE;
}

void round_free(exchange_round *r) {
  free(r->fields.memory.data);
  free(r->transfer.parcels);
  free(r->scratch.data);
}

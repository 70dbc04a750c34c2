#include "exchange/device_route.h"

typedef struct {
  device_route *made;
  slice_builder *builders; /* for each of its passes */
  message_place *out, *in; /* for each peer */
  buffer written;          /* a bit for each entry that the last pass to the destination writes */
  bool clash;
  seam_status status;
} merger;

static void mark_written(const fold_list *list, const void *context) {
  merger *m = (merger *)context;
  const uint32_t *group = list->indices;
  for (uint32_t g = 0; g < list->count; g++, group += (size_t)list->nsources + list->nentries)
    for (const uint32_t *e = group + list->nsources; e < group + list->nsources + list->nentries;
         e++) {
      const size_t had = m->written.capacity;
      if (buffer_grow(&m->written, (*e / 64 + 1) * sizeof(uint64_t)) != SEAM_OK) {
        m->status = SEAM_ERR_MEMORY;
        return;
      }
      if (had < m->written.capacity)
        memset((char *)m->written.data + had, 0, m->written.capacity - had);
      m->clash |= bitset_add(m->written.data, *e);
    }
}

/* Only the destination is ever written twice, and then the order counts. */
static size_t pass_to_join(merger *m, device_pass wanted, const fold_map *map) {
  const device_route *r = m->made;
  size_t found = r->count;
  for (size_t i = 0; i < r->count; i++)
    if (r->passes[i].to == wanted.to)
      found = r->passes[i].when == wanted.when && r->passes[i].from == wanted.from ? i : r->count;
  if (wanted.to != PLACE_DESTINATION) return found;
  m->clash = false;
  if (found < r->count) fold_map_visit(map, mark_written, m);
  if (found < r->count && !m->clash) return found;
  if (m->written.data) memset(m->written.data, 0, m->written.capacity);
  fold_map_visit(map, mark_written, m);
  return r->count;
}

static seam_status merge(merger *m, phase when, const fold_pass *pass) {
  device_route *r = m->made;
  const device_pass wanted = {.when = when,
                              .from = LESSER(pass->from, PLACE_MESSAGES),
                              .to = LESSER(pass->to, PLACE_MESSAGES)};
  const size_t i = pass_to_join(m, wanted, &pass->map);
  TRY(m->status);
  if (i == r->count) r->passes[r->count++] = wanted;
  if (when == PHASE_PACK && pass->to == PLACE_SCRATCH) r->fills_scratch = true;
  if (when == PHASE_OVERLAP && pass->to == PLACE_DESTINATION && !pass->borrowed)
    r->overlap_is_private = false;
  message_place message = {0};
  if (pass->to >= 0) message = m->out[pass->to];
  if (pass->from >= 0) message = m->in[pass->from];
  const uint32_t first = slices_count(&m->builders[i]);
  TRY(slices_add(&m->builders[i], &pass->map, message));
  if (pass->to >= 0 || pass->from >= 0)
    r->parts[r->nparts++] = (device_part){&r->passes[i], (int)message.peer, first,
                                          slices_count(&m->builders[i]) - first};
  return SEAM_OK;
}

static void find_early_passes(device_route *r) {
  int writers = 0;
  for (device_pass *p = r->passes; p < r->passes + r->count; p++) {
    if (p->when != PHASE_UNPACK) continue;
    if (p->from != PLACE_MESSAGES || (p->to == PLACE_DESTINATION && writers++ > 0)) return;
    p->is_early = true;
  }
}

static seam_status build(merger *m, device_pool *pool, const route *from) {
  device_route *r = m->made;
  TRY(ALLOCATE(m->out, 2 * from->npeers));
  m->in = m->out + from->npeers;
  for (int p = 0; p < from->npeers; p++) {
    m->out[p] = (message_place){(uint32_t)r->sent, (uint32_t)from->peers[p].sent, (uint32_t)p};
    m->in[p] =
        (message_place){(uint32_t)r->received, (uint32_t)from->peers[p].received, (uint32_t)p};
    r->sent += from->peers[p].sent;
    r->received += from->peers[p].received;
  }
  REQUIRE(GREATER(r->sent, r->received) <= UINT32_MAX,
          "a device exchanges at most 2^32 entries in a call; use more ranks");
  for (phase when = 0; when < PHASE_COUNT; when++)
    for (size_t i = 0; i < from->phases[when].count; i++)
      TRY(merge(m, when, (const fold_pass *)from->phases[when].passes.data + i));
  find_early_passes(r);
  for (size_t i = 0; i < r->count; i++)
    TRY(slices_upload(&m->builders[i], pool, &r->passes[i].map));
  return SEAM_OK;
}

seam_status device_route_create(device_pool *pool, const route *r, device_route **made) {
  size_t most = 0;
  for (phase when = 0; when < PHASE_COUNT; when++) most += r->phases[when].count;
  merger m = {.made = allocate_zeroed(1, sizeof **made +
                                             most * (sizeof(device_pass) + sizeof(device_part)))};
  if (!m.made) return SEAM_ERR_MEMORY;
  m.made->original = r;
  m.made->parts = (device_part *)(m.made->passes + most);
  m.made->overlap_is_private = true;
  seam_status status = ALLOCATE_ZEROED(m.builders, most);
  if (status == SEAM_OK) status = build(&m, pool, r);
  for (size_t i = 0; i < m.made->count; i++) slices_free(&m.builders[i]);
  free(m.builders);
  free(m.out);
  free(m.written.data);
  if (status == SEAM_OK)
    *made = m.made;
  else
    free(m.made);
  return status;
}

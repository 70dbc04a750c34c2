#include "exchange/device_route.h"

typedef struct {
  device_route *made;
  slice_builder *builders; /* for each of its passes */
  packed_place *out, *in;  /* for each peer */
  packed_place scratch;
  packed_entry *copied_from; /* for each entry of the scratch that only copies one of a message */
  size_t first_open;         /* earlier passes take no more slices */
  buffer written;            /* a bit for each entry that the last pass to the destination writes */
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
  for (size_t i = m->first_open; i < r->count; i++)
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

typedef struct {
  const packed_place *message;
  packed_entry *copied_from; /* NULL to only look */
  bool only_copies;
} copy_finder;

static void find_copies(const fold_list *list, const void *context) {
  copy_finder *f = (copy_finder *)context;
  f->only_copies &= list->nsources == 1 && list->nentries == 1;
  for (size_t g = 0; f->copied_from && g < list->count; g++)
    f->copied_from[list->indices[2 * g + 1]] = (packed_entry){f->message, list->indices[2 * g]};
}

/* A pass that copies a message to the scratch need not run: later ones read the message itself. */
static bool skip_copy(merger *m, const fold_pass *pass) {
  if (pass->from < 0 || pass->to != PLACE_SCRATCH) return false;
  copy_finder f = {&m->in[pass->from], NULL, pass->map.mode == FOLD_ASSIGN};
  fold_map_visit(&pass->map, find_copies, &f);
  f.copied_from = m->copied_from;
  if (f.only_copies) fold_map_visit(&pass->map, find_copies, &f);
  return f.only_copies;
}

static const packed_place *find_place(const merger *m, int place, const packed_place *messages) {
  return place >= 0 ? &messages[place] : place == PLACE_SCRATCH ? &m->scratch : NULL;
}

static seam_status merge(merger *m, phase when, const fold_pass *pass) {
  if (skip_copy(m, pass)) return SEAM_OK;
  device_route *r = m->made;
  const map_places places = {find_place(m, pass->from, m->in), find_place(m, pass->to, m->out),
                             pass->from == PLACE_SCRATCH ? m->copied_from : NULL};
  if (when == PHASE_PACK && pass->to == PLACE_SCRATCH) r->fills_scratch = true;
  /* What goes to the scratch is shared with other ranks, so the caller has finished it when packing
   * starts.
   */
  if (when == PHASE_OVERLAP && pass->to == PLACE_SCRATCH) when = PHASE_PACK;
  if (when == PHASE_OVERLAP && !pass->borrowed) r->overlap_is_private = false;
  const device_pass wanted = {.when = when,
                              .from = places.sources ? PLACE_PACKED : pass->from,
                              .to = places.entries ? PLACE_PACKED : pass->to};
  const size_t i = pass_to_join(m, wanted, &pass->map);
  TRY(m->status);
  if (i == r->count) r->passes[r->count++] = wanted;
  if (when == PHASE_UNPACK && places.entries) m->first_open = r->count;
  const uint32_t first = slices_count(&m->builders[i]);
  TRY(slices_add(&m->builders[i], &pass->map, places));
  r->parts[r->nparts++] = (device_part){&r->passes[i], GREATER(pass->from, pass->to), first,
                                        slices_count(&m->builders[i]) - first};
  return SEAM_OK;
}

static void find_early_pass(device_route *r) {
  device_pass *p = r->passes;
  while (p < r->passes + r->count && p->when != PHASE_UNPACK) p++;
  if (p < r->passes + r->count) p->is_early = p->from == PLACE_PACKED;
}

static seam_status build(merger *m, device_pool *pool, const route *from) {
  device_route *r = m->made;
  TRY(ALLOCATE(m->out, 2 * from->npeers));
  TRY(ALLOCATE_ZEROED(m->copied_from, from->scratch));
  m->in = m->out + from->npeers;
  m->scratch = (packed_place){0, (uint32_t)from->scratch, IN_SCRATCH};
  for (int p = 0; p < from->npeers; p++) {
    m->out[p] = (packed_place){(uint32_t)r->sent, (uint32_t)from->peers[p].sent, p};
    m->in[p] = (packed_place){(uint32_t)r->received, (uint32_t)from->peers[p].received, p};
    r->sent += from->peers[p].sent;
    r->received += from->peers[p].received;
  }
  REQUIRE(GREATER(r->sent, r->received) <= UINT32_MAX,
          "a device exchanges at most 2^32 entries in a call; use more ranks");
  for (phase when = 0; when < PHASE_COUNT; when++)
    for (size_t i = 0; i < from->phases[when].count; i++)
      TRY(merge(m, when, (const fold_pass *)from->phases[when].passes.data + i));
  find_early_pass(r);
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
  free(m.copied_from);
  free(m.written.data);
  if (status == SEAM_OK)
    *made = m.made;
  else
    free(m.made);
  return status;
}

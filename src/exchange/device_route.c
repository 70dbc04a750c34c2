/* Merges a route's passes into the few that a device launches. */
#include "exchange/device_round.h"

typedef struct {
  device_route *made;
  slice_builder *builders; /* for each of its passes */
  size_t *joined;          /* for each of its parts, the pass */
  packed_place *out, *in;  /* for each peer */
  packed_place scratch;
  packed_entry *copied_from; /* for each entry of the scratch that only copies one of a message */
  device_pass *first_open;   /* earlier passes take no more slices */
  words written;             /* a bit for each entry that the last pass to the destination writes */
  bool clash;
} merger;

static void mark_written(const fold_list *list, const void *context) {
  merger *m = (merger *)context;
  const size_t size = (size_t)list->nsources + list->nentries;
  for (size_t i = 0; i < list->count * size; i++) {
    if (i % size < list->nsources) continue;
    const uint32_t word = list->indices[i] / 32, bit = 1U << list->indices[i] % 32;
    while (m->written.count <= word && !m->written.failed) words_push(&m->written, 0);
    if (m->written.failed) return;
    m->clash |= (m->written.at[word] & bit) != 0;
    m->written.at[word] |= bit;
  }
}

/* NULL if it needs a new one. Only the destination is ever written twice, and then the order
 * counts. */
static device_pass *pass_to_join(merger *m, const device_pass *part, const fold_map *map) {
  device_pass *found = NULL;
  for (device_pass *p = m->first_open; p < m->made->passes_end; p++)
    if (p->to == part->to) found = p->when == part->when && p->from == part->from ? p : NULL;
  if (part->to != PLACE_DESTINATION) return found;
  m->clash = false;
  if (found) fold_map_visit(map, mark_written, m);
  if (found && !m->clash) return found;
  m->written.count = 0;
  fold_map_visit(map, mark_written, m);
  return NULL;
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

static void merge(merger *m, phase when, const fold_pass *original) {
  if (skip_copy(m, original)) return;
  device_route *r = m->made;
  const int from = original->from, to = original->to;
  const map_places places = {find_place(m, from, m->in), find_place(m, to, m->out),
                             from == PLACE_SCRATCH ? m->copied_from : NULL};
  if (when == PHASE_PACK && to == PLACE_SCRATCH) r->fills_scratch = true;
  /* What goes to the scratch is shared with other ranks, so the caller has finished it when packing
   * starts. */
  if (when == PHASE_OVERLAP && to == PLACE_SCRATCH) when = PHASE_PACK;
  if (when == PHASE_OVERLAP && !original->borrowed) r->overlap_is_private = false;
  device_pass part = {when, places.sources ? PLACE_PACKED : from,
                      places.entries ? PLACE_PACKED : to, .peer = GREATER(from, to)};
  device_pass *pass = pass_to_join(m, &part, &original->map);
  if (!pass) *(pass = r->passes_end++) = part;
  if (when == PHASE_UNPACK && places.entries) m->first_open = r->passes_end;
  slice_builder *b = &m->builders[pass - r->passes];
  part.map.first = slices_count(b);
  slices_add(b, &original->map, places);
  part.map.nslices = slices_count(b) - part.map.first;
  m->joined[r->parts_end - r->parts] = (size_t)(pass - r->passes);
  *r->parts_end++ = part;
}

static seam_status upload(const merger *m, device_pool *pool) {
  device_route *r = m->made;
  seam_status status = words_status(&m->written);
  bool is_first = true;
  for (device_pass *p = r->passes; p < r->passes_end; p++) {
    slice_builder *b = &m->builders[p - r->passes];
    if (status != SEAM_OK) b->status = status;
    status = slices_finish(b, pool, &p->map);
    p->is_early = is_first && p->when == PHASE_UNPACK && p->from == PLACE_PACKED;
    is_first &= p->when != PHASE_UNPACK;
  }
  for (device_pass *p = r->parts; p < r->parts_end; p++) {
    const device_pass part = *p;
    *p = r->passes[m->joined[p - r->parts]];
    p->peer = part.peer, p->map.first = part.map.first, p->map.nslices = part.map.nslices;
    p->map.ntiles = 0;
  }
  return status;
}

static seam_status build(merger *m, device_pool *pool, const route *from, size_t most) {
  TRY(ALLOCATE_ZEROED(m->builders, most));
  TRY(ALLOCATE(m->joined, most));
  TRY(ALLOCATE(m->out, 2 * from->npeers));
  TRY(ALLOCATE_ZEROED(m->copied_from, from->scratch));
  device_route *r = m->made;
  *r = (device_route){.original = from, .overlap_is_private = true};
  r->passes_end = m->first_open = r->passes;
  r->parts = r->parts_end = r->passes + most;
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
      merge(m, when, (const fold_pass *)from->phases[when].passes.data + i);
  return upload(m, pool);
}

seam_status device_route_create(device_pool *pool, const route *r, device_route **made) {
  size_t most = 0;
  for (phase when = 0; when < PHASE_COUNT; when++) most += r->phases[when].count;
  merger m = {.made = allocate(1, sizeof **made + 2 * most * sizeof(device_pass))};
  const seam_status status = m.made ? build(&m, pool, r, most) : SEAM_ERR_MEMORY;
  free(m.builders);
  free(m.joined);
  free(m.out);
  free(m.copied_from);
  words_free(&m.written);
  if (status != SEAM_OK) return free(m.made), status;
  *made = m.made;
  return SEAM_OK;
}

#include "plan/route.h"

#include "base/sort.h"

seam_status peer_layout_allocate(peer_layout *peers, size_t most) {
  TRY(ALLOCATE_ZEROED(peers->sent, 3 * most));
  peers->received = peers->sent + most;
  peers->ranks = (int32_t *)(peers->received + most);
  return SEAM_OK;
}

void peer_layout_free(peer_layout *peers) { free(peers->sent); }

void route_free(route *r) {
  if (!r) return;
  for (int when = 0; when < PHASE_COUNT; when++) {
    fold_pass *passes = r->phases[when].passes.data;
    for (size_t i = 0; i < r->phases[when].count; i++) {
      if (!passes[i].borrowed) fold_map_free(&passes[i].map);
      free(passes[i].written);
    }
    free(passes);
  }
  free(r);
}

size_t route_bytes(const route *r) {
  if (!r) return 0;
  size_t bytes = sizeof *r + (size_t)r->npeers * sizeof(route_peer);
  for (int when = 0; when < PHASE_COUNT; when++) {
    const fold_pass *passes = r->phases[when].passes.data;
    bytes += r->phases[when].passes.capacity;
    for (size_t i = 0; i < r->phases[when].count; i++)
      bytes += passes[i].borrowed ? 0 : fold_map_bytes(&passes[i].map);
  }
  return bytes;
}

static void find_lowest_entry(const fold_list *l, const void *context) {
  uint32_t *lowest = (uint32_t *)context;
  const size_t size = (size_t)l->nsources + l->nentries;
  for (size_t g = 0; g < l->count; g++)
    *lowest = LESSER(*lowest, l->indices[g * size + l->nsources]);
}

const uint32_t *pass_written_entries(const fold_pass *pass) {
  const fold_map *map = &pass->map;
  uint32_t **written = (uint32_t **)&pass->written;
  if (*written || ALLOCATE_ZEROED(*written, map->nsections) != SEAM_OK) return *written;
  uint32_t lowest = UINT32_MAX; /* of the entries that later sections write */
  for (size_t s = map->nsections - 1; s > 0; s--) {
    fold_section_visit(map, s, find_lowest_entry, &lowest);
    (*written)[s - 1] = lowest == UINT32_MAX ? 0 : lowest;
  }
  return *written;
}

seam_status route_begin(route_builder *b, int npeers) {
  *b = (route_builder){.route =
                           allocate_zeroed(1, sizeof(route) + (size_t)npeers * sizeof(route_peer))};
  if (!b->route) return SEAM_ERR_MEMORY;
  b->route->npeers = npeers;
  for (int p = 0; p < npeers; p++)
    b->route->peers[p] = (route_peer){.first_sent = -1, .first_received = -1};
  return SEAM_OK;
}

static void note_range(route *r, const fold_pass *pass) {
  const fold_step *run = fold_map_contiguous(&pass->map);
  if (!run) return;
  if (pass->to >= 0 && run->row_length == r->peers[pass->to].sent)
    r->peers[pass->to].first_sent = step_columns(run)[0].first;
  else if (pass->from >= 0 && pass->to == PLACE_DESTINATION &&
           run->row_length == r->peers[pass->from].received)
    r->peers[pass->from].first_received = step_columns(run)[1].first;
  else
    return;
  r->has_ranges = true;
}

static void add_pass(route_builder *b, phase when, fold_pass pass) {
  buffer *passes = &b->route->phases[when].passes;
  size_t *count = &b->route->phases[when].count;
  if (b->status == SEAM_OK && pass.map.nsections > 0) {
    b->status = buffer_grow(passes, (*count + 1) * sizeof pass);
    if (b->status == SEAM_OK) {
      ((fold_pass *)passes->data)[(*count)++] = pass;
      note_range(b->route, &pass);
      return;
    }
  }
  if (!pass.borrowed) fold_map_free(&pass.map);
}

void route_add(route_builder *b, phase when, int from, int to, fold_builder *maps) {
  fold_pass pass = {.from = from, .to = to};
  if (fold_builder_finish(maps, &pass.map) != SEAM_OK) b->status = SEAM_ERR_MEMORY;
  add_pass(b, when, pass);
}

void route_borrow(route_builder *b, phase when, int from, int to, const fold_map *map) {
  add_pass(b, when, (fold_pass){*map, from, to, true, NULL});
}

uint32_t route_add_partial(route_builder *b, uint32_t target, uint32_t terms) {
  words_push(&b->targets, target);
  words_push(&b->terms, terms);
  return (uint32_t)b->route->scratch++;
}

static seam_status join(route_builder *b, const uint32_t *order, fold_builder *maps,
                        entry_lister *append, const void *context) {
  words entries = {0};
  for (size_t first = 0, end = 0; first < b->targets.count; first = end) {
    const uint32_t target = b->targets.at[order[first]];
    uint32_t terms = maps->mode == FOLD_CHAIN;
    for (; end < b->targets.count && b->targets.at[order[end]] == target; end++)
      terms += b->terms.at[order[end]];
    entries.count = 0;
    append(context, target, &entries);
    words *group =
        fold_builder_group(maps, (uint32_t)(end - first), (uint32_t)entries.count, terms);
    words_append(group, order + first, end - first);
    words_append(group, entries.at, entries.count);
  }
  const seam_status status = words_status(&entries);
  words_free(&entries);
  return status;
}

void route_join(route_builder *b, fold_mode mode, entry_lister *append, const void *context) {
  if (b->targets.failed || b->terms.failed) b->status = SEAM_ERR_MEMORY;
  if (b->route->scratch > UINT32_MAX)
    b->status = FAIL(SEAM_ERR_ARGUMENT, "more than 2^32 values meet on one rank; use more ranks");
  if (b->status != SEAM_OK || b->targets.count == 0) return;
  uint32_t *order = NULL;
  fold_builder maps = {.mode = mode};
  b->status = sorted_order(b->targets.count, b->targets.at, &order);
  if (b->status == SEAM_OK) b->status = join(b, order, &maps, append, context);
  route_add(b, PHASE_UNPACK, PLACE_SCRATCH, PLACE_DESTINATION, &maps);
  free(order);
}

seam_status route_finish(route_builder *b, route **r) {
  words_free(&b->targets);
  words_free(&b->terms);
  if (b->status == SEAM_OK)
    *r = b->route;
  else
    route_free(b->route);
  return b->status;
}

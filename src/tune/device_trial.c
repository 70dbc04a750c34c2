#include "tune/device_trial.h"

#include "base/sort.h"
#include "comm/progress.h"
#include "exchange/device_plan.h"
#include "transport/gpu/payloads.h"

struct device_trial {
  const team *team;
  const traffic *traffic;
  exchange_round round;
  pool scratch;
  int64_t entries; /* of each array */
  size_t bytes;
  void *arrays[2][SIDES]; /* by space */
  char *read_back;
};

typedef struct {
  const fold_pass *pass;
  int64_t *entries;
} extent_search;

static void count_entries(const fold_list *list, const void *context) {
  const extent_search *c = context;
  const size_t size = (size_t)list->nsources + list->nentries;
  for (size_t i = 0; i < list->count * size; i++) {
    const int place = i % size < list->nsources ? c->pass->from : c->pass->to;
    if (place == PLACE_SOURCE || place == PLACE_DESTINATION)
      *c->entries = GREATER(*c->entries, (int64_t)list->indices[i] + 1);
  }
}

static int64_t entries_of(const traffic *what) {
  int64_t entries = 1;
  for (const trial_flow *f = what->flows; f < what->flows + what->nflows; f++)
    for (phase when = 0; when < PHASE_COUNT; when++) {
      const fold_pass *pass = f->route->phases[when].passes.data;
      for (size_t left = f->route->phases[when].count; left > 0; left--, pass++)
        fold_map_visit(&pass->map, count_entries, &(extent_search){pass, &entries});
    }
  return entries;
}

seam_status device_trial_create(const team *t, const traffic *what, device_trial **made) {
  TRY(ALLOCATE_ZEROED(*made, 1));
  device_trial *r = *made;
  *r = (device_trial){t, what, .entries = entries_of(what)};
  r->round.scratch_pool = &r->scratch;
  r->bytes = (size_t)r->entries * what->entry_bytes;
  TRY(device_ready(team_device(t), NULL));
  TRY(device_plan_create(team_device(t), t, &r->round.fields.device));
  for (field_side side = 0; side < SIDES; side++) {
    TRY(device_pool_take(&r->round.fields.device->pool, r->bytes, NULL,
                         &r->arrays[SEAM_DEVICE][side]));
    if (!(r->arrays[SEAM_HOST][side] = allocate(r->bytes, 1))) return SEAM_ERR_MEMORY;
  }
  return ALLOCATE(r->read_back, r->bytes);
}

void device_trial_free(device_trial *r) {
  if (!r) return;
  round_free(&r->round);
  pool_free(&r->scratch);
  device_plan_free(r->round.fields.device);
  for (field_side side = 0; side < SIDES; side++) free(r->arrays[SEAM_HOST][side]);
  free(r->read_back);
  free(r);
}

static seam_status bind(device_trial *r, seam_space space) {
  const uint32_t bytes = r->traffic->entry_bytes;
  const seam_type type = bytes % 8 == 0 ? SEAM_F64 : bytes % 4 == 0 ? SEAM_F32 : SEAM_U8;
  seam_field fields[SIDES];
  for (field_side side = 0; side < SIDES; side++)
    fields[side] = (seam_field){.data = r->arrays[space][side],
                                .type = type,
                                .components = (int32_t)(bytes / type_table[type].size),
                                .space = space};
  r->round.fields.where.call = &(seam_call){.stream = team_device(r->team)->own_stream};
  return fields_bind(&r->round.fields, ISA_GENERIC, SEAM_SUM, 1,
                     &(field_list){&fields[SIDE_SOURCE], "sources", r->entries},
                     &(field_list){&fields[SIDE_DESTINATION], "destinations", r->entries},
                     &r->round.transfer.signature);
}

static seam_status complete(device_trial *r) {
  TRY(round_start(&r->round));
  round_overlap(&r->round, NULL);
  for (waiter idle = {.team = r->team};; waiter_pause(&idle)) {
    TRY(round_test(&r->round));
    if (r->round.stage == ROUND_ARRIVED) return round_unpack(&r->round);
  }
}

static seam_status run_flows(device_trial *r, channel *c, seam_space space, int64_t times) {
  TRY(bind(r, space));
  for (; times > 0; times--)
    for (int k = 0; k < r->traffic->nflows; k++) {
      TRY(round_bind(&r->round, c, r->traffic->flows[k].route));
      const seam_status status = complete(r);
      round_release(&r->round);
      TRY(status);
    }
  return SEAM_OK;
}

seam_status device_trial_run(device_trial *r, channel *c, int64_t times) {
  device *d = team_device(r->team);
  TRY(run_flows(r, c, SEAM_DEVICE, times));
  TRY(d->ops->finish(d, d->own_stream));
  return gpu_channel_health(c);
}

/* Bytes from 0x30 to 0x3f make finite numbers of any type. The host's result is the reference. */
seam_status device_trial_verify(device_trial *r, channel *c) {
  enum { TIMES = 2 }; /* once through each of a transport's alternating buffers */
  device *d = team_device(r->team);
  for (field_side side = 0; side < SIDES; side++) {
    char *values = r->arrays[SEAM_HOST][side];
    const uint64_t first = scramble((uint64_t)r->team->rank * SIDES + side);
    for (size_t i = 0; i < r->bytes; i++) values[i] = (char)(0x30 + scramble(first + i) % 16);
    TRY(device_transfer(d, d->own_stream, r->arrays[SEAM_DEVICE][side], 0, values, r->bytes, true));
  }
  TRY(run_flows(r, c, SEAM_HOST, TIMES));
  TRY(device_trial_run(r, c, TIMES));
  TRY(device_transfer(d, d->own_stream, r->arrays[SEAM_DEVICE][SIDE_DESTINATION], 0, r->read_back,
                      r->bytes, false));
  return memcmp(r->read_back, r->arrays[SEAM_HOST][SIDE_DESTINATION], r->bytes) == 0
             ? SEAM_OK
             : FAIL(SEAM_ERR_UNAVAILABLE, "it gave wrong results in device memory");
}

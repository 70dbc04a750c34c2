#include "device/fold.h"

#include "device/source.h"
#include "kernel/builder.h"

enum { LARGEST_TEAM = 32 };

seam_status device_check_kernel(const device *d, const kernel *k) {
  const bool f32 = k->lane == LANE_F32 || k->lane == LANE_NARROW;
  const char *lack = NULL;
  if (d->lacks_f64 &&
      (k->lane == LANE_F64 || k->lane == LANE_COMPLEX_F64 || k->lane == LANE_F64_I32))
    lack = "has no f64 arithmetic";
  else if (d->lacks_f64 && f32 && k->op == SEAM_SUM_INVARIANT)
    lack = "has no f64 arithmetic, which the invariant sum needs";
  else if (d->divides_roughly && f32 && k->op == SEAM_MEAN)
    lack = "does not round f32 division correctly, which the mean needs";
  return lack ? FAIL(SEAM_ERR_UNAVAILABLE, "the %s device %s %s", d->interface, d->name, lack)
              : SEAM_OK;
}

uint32_t device_alignment(lane_type lane, seam_type storage) {
  return lane == LANE_NARROW ? type_table[storage].size : lane_table[lane].alignment;
}

static seam_status find_fold(device *d, const device_fold *f, void **program) {
  const int fixed_op = f->scans ? 0 : source_fixed_op(f->lane, f->op);
  *program = d->folds[f->lane][fixed_op];
  if (*program) return SEAM_OK;
  char *source = source_of_fold(f->lane, fixed_op);
  const seam_status status = source ? device_program(d, source, program) : SEAM_ERR_MEMORY;
  free(source);
  if (status == SEAM_OK) d->folds[f->lane][fixed_op] = *program;
  return status;
}

static void describe_array(const device_array *a, uint64_t *numbers) {
  numbers[ARRAY_OFFSET] = a->offset;
  numbers[ARRAY_STEP] = a->step;
  numbers[ARRAY_PLANE] = a->plane;
  numbers[ARRAY_STORAGE] = a->storage;
}

seam_status device_run(device *d, void *stream, const device_map *map, const device_fold *f) {
  if (map->nslices == 0) return SEAM_OK;
  void *program = NULL;
  TRY(find_fold(d, f, &program));
  enum { BLOCK_SLICES = SEAM_BLOCK_THREADS / SLICE_GROUPS };
  const int64_t chunks = ((int64_t)map->nslices + BLOCK_SLICES - 1) / BLOCK_SLICES;
  const int64_t team = GREATER(1, LESSER(LESSER(f->width, LARGEST_TEAM), SEAM_MAX_BLOCKS / chunks));
  REQUIRE(chunks <= SEAM_MAX_BLOCKS, "the plan is too large for a device; use more ranks");
  seam_kernel k = {
      .blocks = chunks * team,
      .memory = {map->memory, f->sources.handle, f->entries.handle, f->slots},
      .numbers = {[RUN_OP] = f->op,
                  [RUN_SLICES] = (uint64_t)map->first << 32 | map->nslices,
                  [RUN_WIDTH] = f->width,
                  [RUN_TEAM] = (uint64_t)team,
                  [RUN_PLANES] = f->nplanes,
                  [RUN_MESSAGES] = (uint64_t)f->messages | (f->slots ? MESSAGES_IN_SLOTS : 0),
                  [RUN_ENTRY_BYTES] = f->entry_bytes,
                  [RUN_WIRE_OFFSET] = f->wire_offset}};
  describe_array(&f->sources, k.numbers + RUN_SOURCES);
  describe_array(&f->entries, k.numbers + RUN_ENTRIES);
  return device_launch(d, stream, program, &k);
}

/* Entries i, i + GROUPS, ... form a group of 2 + i % 4, which several blocks' worth of slices hold.
 */
enum { GROUPS = 600, MOST_COPIES = 5, PROOF_ENTRIES = GROUPS * MOST_COPIES };

static seam_status make_proof(fold_map *map) {
  fold_builder b = {.mode = FOLD_MERGE};
  for (uint32_t g = 0; g < GROUPS; g++) {
    words *w = fold_builder_group(&b, 0, 2 + g % 4, 1);
    for (uint32_t j = 0; j < 2 + g % 4; j++) words_push(w, g + j * GROUPS);
  }
  return fold_builder_finish(&b, map);
}

static seam_status fold_on_device(device_pool *pool, const fold_map *map, float *values) {
  device *d = pool->device;
  slice_builder b = {0};
  device_map compiled;
  seam_status status = slices_add(&b, map, (message_place){0});
  if (status == SEAM_OK) status = slices_upload(&b, pool, &compiled);
  slices_free(&b);
  TRY(status);
  const size_t bytes = PROOF_ENTRIES * sizeof *values;
  device_memory m;
  TRY(device_pool_take(pool, bytes, false, &m));
  TRY(device_transfer(d, d->service, m.handle, 0, values, bytes, true));
  const device_array array = {.handle = m.handle, .step = sizeof *values};
  const device_fold sum = {LANE_F32, SEAM_SUM, array, array, .width = 1, .nplanes = 1};
  TRY(device_run(d, d->service, &compiled, &sum));
  return device_transfer(d, d->service, m.handle, 0, values, bytes, false);
}

seam_status device_prove(device *d) {
  float values[PROOF_ENTRIES], expected[PROOF_ENTRIES];
  /* The sums depend on the order. */
  for (int i = 0; i < PROOF_ENTRIES; i++)
    values[i] = expected[i] = (float)(i % 7 - 3) * 1e6F + 1.0F / (float)(i + 1);
  fold_map map;
  TRY(make_proof(&map));
  const fold_array array = {(char *)expected, sizeof *expected, SEAM_F32};
  fold_map_visit(&map, reference_kernels[LANE_F32][SEAM_SUM].fold,
                 &(fold_operands){.sources = array, .entries = array, .width = 1});
  const seam_status status = fold_on_device(&d->own, &map, values);
  fold_map_free(&map);
  TRY(status);
  for (int i = 0; i < PROOF_ENTRIES; i++)
    if (values[i] != expected[i])
      return FAIL(SEAM_ERR_DEVICE, "the %s device %s failed its first check: it gave %a for %a",
                  d->interface, d->name, values[i], expected[i]);
  return SEAM_OK;
}

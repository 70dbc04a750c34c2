#include "device/fold.h"

#include "device/gpu.h"
#include "device/program.h"
#include "kernel/builder.h"

enum { MOST_LANE_THREADS = 32 };

_Static_assert(MEMORY_FIELDS + 2 * FUSED_FIELDS == MOST_KERNEL_MEMORY, "as in FOLD_KERNEL");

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

fold_kind fold_kind_of(lane_type lane, int op) {
  if ((lane == LANE_F64 || lane == LANE_F32) && op == SEAM_SUM) return FOLD_SUM;
  return (lane == LANE_U64 || lane == LANE_U32) && op == SEAM_REPLACE ? FOLD_REPLACE : FOLD_ANY_OP;
}

char *source_of_fold(fold_variant v) {
  static const char *const operations[] = {[FOLD_ANY_OP] = "",
                                           [FOLD_REPLACE] = "#define FIXED_OP SEAM_REPLACE\n",
                                           [FOLD_SUM] = "#define FIXED_OP SEAM_SUM\n"};
  if (v.kind >= FOLD_SUM_TILES)
    return source_format("#define LANE %s\n#define WIDTH %d\n%s",
                         v.lane == LANE_F64 ? "double" : "float", v.kind - FOLD_SUM_TILES + 1,
                         sum_text);
  const char *traits = v.lane == LANE_NARROW ? "#define REAL\n#define OWN_STORAGE\n"
                       : v.lane == LANE_F64 || v.lane == LANE_F32 ? "#define REAL\n"
                                                                  : "";
  return source_format("%s#define CHOSEN_LANE %s\n%s%s%s", v.may_signal ? slot_steps_text : "",
                       lane_table[v.lane].name, operations[v.kind], traits, fold_text);
}

static fold_variant choose_variant(const fold_batch *b, const device_field *f) {
  if (b->map.scans) return (fold_variant){f->lane, FOLD_ANY_OP, false};
  const fold_kind kind = fold_kind_of(f->lane, f->op);
  if (kind == FOLD_SUM && b->map.ntiles > 0 && f->width <= MOST_TILE_WIDTH)
    return (fold_variant){f->lane, FOLD_SUM_TILES + f->width - 1, false};
  return (fold_variant){f->lane, kind, b->may_signal};
}

static seam_status find_fold(device *d, fold_variant v, void **program) {
  _Atomic(void *) *known = &d->folds[v.lane][v.kind][v.may_signal];
  if ((*program = *known)) return SEAM_OK;
  char *source = source_of_fold(v);
  const seam_status status = device_own_program(d, source, program);
  free(source);
  if (status == SEAM_OK) *known = *program;
  return status;
}

void fold_batch_start(fold_batch *b, device *d, void *stream, device_map map) {
  *b = (fold_batch){d, stream, map, .memory = {[MEMORY_MAP] = map.memory}};
}

static array_layout bind_array(fold_batch *b, const device_array *a, uint32_t first_plane,
                               int side) {
  const bool by_address = b->device->ops == &gpu_ops;
  b->memory[MEMORY_FIELDS + 2 * b->nfields + side] = a->handle;
  return (array_layout){a->offset + first_plane * a->plane +
                            (by_address ? distance_between(b->map.memory, a->handle) : 0),
                        a->plane, (uint32_t)a->step, a->storage};
}

seam_status fold_batch_add(fold_batch *b, const device_field *f) {
  if (b->map.nslices == 0) return SEAM_OK;
  const fold_variant v = choose_variant(b, f);
  void *program = NULL;
  TRY(find_fold(b->device, v, &program));
  const bool by_tiles = v.kind >= FOLD_SUM_TILES;
  const uint32_t count = by_tiles ? b->map.ntiles : b->map.nslices;
  const uint32_t chunks = by_tiles ? count : (count - 1) / (SEAM_BLOCK_THREADS / SLICE_GROUPS) + 1;
  REQUIRE(chunks <= SEAM_MAX_BLOCKS, PLAN_TOO_LARGE);
  const uint32_t lane_threads =
      by_tiles ? 1 : LESSER(LESSER(f->width, MOST_LANE_THREADS), SEAM_MAX_BLOCKS / chunks);
  for (uint32_t plane = 0, planes = 0; plane < f->nplanes; plane += planes) {
    planes = LESSER(f->nplanes - plane, SEAM_MAX_BLOCKS / (chunks * lane_threads));
    const uint32_t blocks = chunks * lane_threads * planes;
    if (program != b->program || b->nfields == FUSED_FIELDS ||
        b->launch.blocks + blocks > SEAM_MAX_BLOCKS)
      TRY(fold_batch_launch(b));
    b->program = program;
    b->launch.first = by_tiles ? b->map.nslices : b->map.first;
    b->launch.count = count;
    b->launch.blocks += blocks;
    b->launch.fields[b->nfields] = (launch_field){bind_array(b, &f->sources, plane, 0),
                                                  bind_array(b, &f->entries, plane, 1),
                                                  f->op,
                                                  f->width,
                                                  (uint32_t)f->wire_offset,
                                                  lane_threads,
                                                  b->launch.blocks};
    b->nfields++;
  }
  return SEAM_OK;
}

seam_status fold_batch_launch(fold_batch *b) {
  if (b->nfields == 0) return SEAM_OK;
  device *d = b->device;
  const kernel_launch k = {b->launch.blocks,
                           d->ops == &gpu_ops ? MEMORY_FIELDS : MOST_KERNEL_MEMORY, b->memory,
                           &b->launch, sizeof b->launch};
  const seam_status status = d->ops->launch(d, b->stream, b->program, &k);
  b->nfields = 0;
  b->launch.blocks = 0;
  return status;
}

/* ---- The first check ---- */

/* Entries g, g + GROUPS, ... form a group of 2 + g % 4. They fill several tiles. */
enum { GROUPS = 1200, MOST_COPIES = 5, TEST_ENTRIES = GROUPS * MOST_COPIES };

/* Also sums the groups of `expected` on the host. */
static seam_status make_test_map(device *d, float *expected, device_map *compiled) {
  fold_builder groups = {.mode = FOLD_MERGE};
  for (uint32_t g = 0; g < GROUPS; g++) {
    words *w = fold_builder_group(&groups, 0, 2 + g % 4, 1);
    for (uint32_t j = 0; j < 2 + g % 4; j++) words_push(w, g + j * GROUPS);
    for (uint32_t j = 1; j < 2 + g % 4; j++) expected[g] += expected[g + j * GROUPS];
    for (uint32_t j = 1; j < 2 + g % 4; j++) expected[g + j * GROUPS] = expected[g];
  }
  fold_map map;
  TRY(fold_builder_finish(&groups, &map));
  slice_builder b = {0};
  slices_add(&b, &map, (map_places){0});
  fold_map_free(&map);
  return slices_finish(&b, &d->own, compiled);
}

seam_status device_self_test(device *d) {
  float values[TEST_ENTRIES], expected[TEST_ENTRIES];
  /* The sums depend on the order. */
  for (int i = 0; i < TEST_ENTRIES; i++)
    values[i] = expected[i] = (float)(i % 7 - 3) * 1e6F + 1.0F / (float)(i + 1);
  device_map map;
  device_array array = {.step = sizeof *values};
  TRY(make_test_map(d, expected, &map));
  TRY(device_pool_take(&d->own, sizeof values, values, &array.handle));
  fold_batch batch;
  fold_batch_start(&batch, d, d->own_stream, map);
  TRY(fold_batch_add(&batch, &(device_field){LANE_F32, SEAM_SUM, array, array, 1, 1, 0}));
  TRY(fold_batch_launch(&batch));
  TRY(device_transfer(d, d->own_stream, array.handle, 0, values, sizeof values, false));
  for (int i = 0; i < TEST_ENTRIES; i++)
    if (values[i] != expected[i])
      return FAIL(SEAM_ERR_DEVICE, "the %s device %s failed its first check: it gave %a for %a",
                  d->interface, d->name, values[i], expected[i]);
  return SEAM_OK;
}

#include "device/collective.h"

#include "base/sort.h"
#include "device/source.h"

_Static_assert(sizeof(window_head) <= HEAD_BYTES && sizeof(channel_head) <= HEAD_BYTES,
               "a head overruns what follows it");

/* The host runs ahead of the device, so a table stays as it is until its last call has ended.
 * Solvers repeat their calls, which then find their tables on the device. */
typedef struct {
  device_memory pinned, copy; /* shared with the tables that were allocated with it */
  size_t offset, capacity, bytes;
  uint64_t last_call; /* 0 for none */
} table;

#define IN_A_GRAPH UINT64_MAX

enum { SMALL_TABLE = 4096, SMALL_TABLES_AT_ONCE = 16, LARGE_TABLES_AT_ONCE = 2 };

/* A block has a cell for every 64 threads, and more of them if it must pay for fences. */
enum { LEAST_FENCED_CELLS = 16 };

size_t launcher_window_bytes(int ranks) { return channel_offset((uint32_t)ranks, MOST_CHANNELS); }

static volatile gpu_report *report_of(const launcher *l) { return (void *)l->report.host; }

/* The first check takes turns between two protocols, of one and two steps, and steps take turns
 * between two sets of slots. So it reuses every slot, which is when a stale cache line shows. */
enum { TEST_CALLS = 8 };

/* Each call sums this many, so that every rank folds a cell. */
static size_t test_words(const launcher *l) {
  return (size_t)l->ranks * CELL_BYTES / sizeof(uint64_t);
}

static size_t test_bytes(const launcher *l) {
  return (TEST_CALLS + 1) * test_words(l) * sizeof(uint64_t);
}

seam_status launcher_open(launcher *l) {
  device *d = l->pool.device = l->device;
  char *source = source_of_collective();
  const seam_status status = source ? device_program(d, source, &l->program) : SEAM_ERR_MEMORY;
  free(source);
  TRY(status);
  TRY(device_pool_pin(&l->pool, sizeof(gpu_report), &l->report));
  TRY(device_pool_take(&l->pool, test_bytes(l), NULL, &l->test.handle));
  TRY(device_pool_pin(&l->pool, test_bytes(l), &l->test_mirror));
  TRY(launcher_reserve(l, sizeof(gpu_work)));
  l->launched.device = d;
  TRY(d->ops->create_stream(d, &l->launched.stream));
  TRY(d->ops->record(d, l->launched.stream, &l->launched.event));
  gpu_watch(&l->launched, true);
  return SEAM_OK;
}

void launcher_close(launcher *l) {
  device *d = l->device;
  gpu_watch(&l->launched, false);
  device_pool_free(&l->pool);
  if (l->launched.event) d->ops->destroy_event(d, l->launched.event);
  if (l->launched.stream) d->ops->destroy_stream(d, l->launched.stream);
  free(l->tables.data);
}

seam_status launcher_connect(launcher *l, void *const *windows) {
  l->window = windows[l->rank];
  uint64_t peers[MOST_GPU_RANKS] = {0};
  for (int i = 0; i < l->ranks; i++) peers[i] = distance_between(l->window, windows[i]);
  return device_transfer(l->device, l->launched.stream, l->window, offsetof(window_head, peers),
                         peers, sizeof peers, true);
}

/* The one that has been idle longest, or NULL. */
static table *idle_table(const launcher *l, size_t bytes) {
  table *all = l->tables.data, *found = NULL;
  uint64_t before = GREATER(report_of(l)->started, 1U);
  for (size_t i = 0; i < l->ntables; i++)
    if (all[i].last_call < before && all[i].capacity >= bytes)
      before = (found = &all[i])->last_call;
  return found;
}

seam_status launcher_reserve(launcher *l, size_t table_bytes) {
  if (idle_table(l, table_bytes)) return SEAM_OK;
  table t = {.capacity = SMALL_TABLE};
  while (t.capacity < table_bytes) t.capacity *= 2;
  const size_t count = t.capacity == SMALL_TABLE ? SMALL_TABLES_AT_ONCE : LARGE_TABLES_AT_ONCE;
  TRY(buffer_grow(&l->tables, (l->ntables + count) * sizeof t));
  TRY(device_pool_pin(&l->pool, count * t.capacity, &t.pinned));
  TRY(device_pool_take(&l->pool, count * t.capacity, NULL, &t.copy.handle));
  for (; t.offset < count * t.capacity; t.offset += t.capacity)
    ((table *)l->tables.data)[l->ntables++] = t;
  return SEAM_OK;
}

/* A graph may run before an upload that is still queued, so it shares only other graphs' tables. */
static table *equal_table(const launcher *l, const gpu_call *call, bool captured) {
  table *all = l->tables.data;
  for (size_t i = 0; i < l->ntables; i++)
    if (all[i].bytes == call->table_bytes && (!captured || all[i].last_call == IN_A_GRAPH) &&
        memcmp(all[i].pinned.host + all[i].offset, call->table, call->table_bytes) == 0)
      return &all[i];
  return NULL;
}

static seam_status place_table(launcher *l, device_stream stream, const gpu_call *call,
                               void **address) {
  device *d = l->device;
  table *t = equal_table(l, call, stream.capturing);
  if (!t) {
    t = idle_table(l, call->table_bytes);
    memcpy(t->pinned.host + t->offset, call->table, t->bytes = call->table_bytes);
    TRY(d->ops->copy(
        d, stream.capturing ? d->service : stream.handle,
        &(device_copy){t->copy.handle, t->offset, t->pinned, t->offset, t->bytes, true}));
    if (stream.capturing) TRY(d->ops->finish(d, d->service));
  }
  t->last_call = stream.capturing ? IN_A_GRAPH : GREATER(t->last_call, l->calls);
  *address = (char *)t->copy.handle + t->offset;
  return SEAM_OK;
}

static seam_status launch(launcher *l, device_stream stream, const gpu_call *call,
                          int64_t timeout) {
  const size_t least = call->protocol == PROTOCOL_FLAGGED ? FLAGGED_CELLS : LEAST_FENCED_CELLS;
  const size_t blocks = LESSER((call->cells + least - 1) / least, (size_t)MOST_CHANNELS);
  seam_kernel k = {.blocks = (int64_t)blocks,
                   .memory = {l->window, NULL, l->report.handle},
                   .numbers = {[CALL_KIND] = call->kind,
                               [CALL_PROTOCOL] = call->protocol,
                               [CALL_RANK] = (uint64_t)l->rank,
                               [CALL_RANKS] = (uint64_t)l->ranks,
                               [CALL_WORKS] = call->nworks,
                               [CALL_CELLS] = call->cells,
                               [CALL_BLOCKS] = blocks,
                               [CALL_NUMBER] = ++l->calls,
                               [CALL_CAPTURED] = stream.capturing,
                               [CALL_TIMEOUT] = (uint64_t)timeout}};
  TRY(place_table(l, stream, call, &k.memory[1]));
  return device_launch(l->device, stream.handle, l->program, &k);
}

/* No event may cross a graph's border, so the caller orders its replays among the other calls. */
static seam_status launch_in_turn(launcher *l, device_stream stream, void **event,
                                  const gpu_call *call) {
  if (stream.capturing) l->launched.in_graph = true;
  if (stream.capturing) return launch(l, stream, call, l->timeout);
  device *d = l->device;
  if (event) TRY(d->ops->await(d, stream.handle = l->launched.stream, *event));
  TRY(d->ops->await(d, stream.handle, l->launched.event));
  TRY(launch(l, stream, call, l->timeout));
  TRY(d->ops->record(d, stream.handle, &l->launched.event));
  return event ? d->ops->record(d, stream.handle, event) : SEAM_OK;
}

seam_status launcher_run(launcher *l, device_stream stream, void **event, const gpu_call *call) {
  const seam_status status = launch_in_turn(l, stream, event, call);
  if (status != SEAM_OK)
    report_of(l)->failure = failure_word(CAUSE_NO_LAUNCH, (uint32_t)l->rank, 0);
  return status;
}

static seam_status copy_test(const launcher *l, bool to_device) {
  const device_copy c = {l->test.handle, 0, l->test_mirror, 0, test_bytes(l), to_device};
  return l->device->ops->copy(l->device, l->launched.stream, &c);
}

seam_status launcher_self_test(launcher *l, int64_t timeout) {
  uint64_t *values = (void *)l->test_mirror.host;
  for (size_t i = 0; i < test_bytes(l) / sizeof *values; i++)
    values[i] = scramble(i + 1) * (uint64_t)(l->rank + 1);
  TRY(copy_test(l, true));
  /* Each call sums the next one's place into its own. In place, one rank would see no change. */
  const uint64_t bytes = test_words(l) * sizeof *values;
  for (uint64_t i = 0; i < TEST_CALLS; i++) {
    const uint64_t at = distance_between(l->window, l->test.handle) + i * bytes;
    const gpu_work w = {{at + bytes, at}, 0, bytes, LANE_U64, SEAM_SUM, 0, sizeof *values};
    const gpu_call call = {
        ALLREDUCE, i % 2 ? PROTOCOL_SLICED : PROTOCOL_FLAGGED, 1, (size_t)l->ranks, &w, sizeof w};
    TRY(launch(l, (device_stream){l->launched.stream, false}, &call, timeout));
  }
  TRY(copy_test(l, false));
  return l->device->ops->record(l->device, l->launched.stream, &l->launched.event);
}

seam_status launcher_test_result(const launcher *l) {
  TRY(l->device->ops->health(l->device));
  if (report_of(l)->failure)
    return FAIL(SEAM_ERR_DEVICE, "the kernel failed its first check: a peer's stores did not come");
  const uint64_t *sums = (const void *)l->test_mirror.host;
  const uint64_t weight = (uint64_t)(l->ranks * (l->ranks + 1) / 2);
  for (size_t i = 0; i < TEST_CALLS * test_words(l); i++)
    if (sums[i] != scramble(i + test_words(l) + 1) * weight)
      return FAIL(SEAM_ERR_DEVICE, "the kernel failed its first check: it gave a wrong sum");
  return SEAM_OK;
}

seam_status launcher_status(const launcher *l) {
  const uint64_t failure = report_of(l)->failure;
  if (!failure) return SEAM_OK;
  const int rank = failure >> 8 & 0xff, peer = failure & 0xff;
  char time[OPTION_TEXT_SIZE];
  switch (failure >> 16) {
  case CAUSE_LATE:
    return FAIL(rank == l->rank ? SEAM_ERR_TIMEOUT : SEAM_ERR_PEER,
                "a collective on the device failed: rank %d's kernel waited %s for rank %d's, "
                "which is all that the option device_timeout allows",
                rank, option_spell(OPTION_DEVICE_TIMEOUT, l->timeout, time), peer);
  case CAUSE_OTHER_CALL:
    return FAIL(SEAM_ERR_PEER,
                "a collective on the device failed: ranks %d and %d ran different calls; all ranks "
                "must replay their graphs in one order among the context's other collectives",
                LESSER(rank, peer), GREATER(rank, peer));
  default: return FAIL(SEAM_ERR_DEVICE, "a collective on the device could not be launched");
  }
}

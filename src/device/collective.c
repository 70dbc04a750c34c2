#include "device/collective.h"

#include "base/sort.h"
#include "device/program.h"

_Static_assert(sizeof(mailbox_head) <= HEAD_BYTES && sizeof(link_head) <= HEAD_BYTES,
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

size_t collective_mailbox_bytes(int ranks) {
  return link_offset((uint32_t)ranks, MOST_KERNEL_BLOCKS);
}

static volatile gpu_report *report_of(const collective_kernel *k) { return (void *)k->report.host; }

/* The first check alternates between two protocols, of one and two steps, and steps alternate
 * between two sets of slots. So it reuses every slot, which is when a stale cache line shows. */
enum { TEST_CALLS = 8 };

/* Each call sums this many, so that every rank folds a cell. */
static size_t test_words(const collective_kernel *k) {
  return (size_t)k->ranks * CELL_BYTES / sizeof(uint64_t);
}

static size_t test_bytes(const collective_kernel *k) {
  return (TEST_CALLS + 1) * test_words(k) * sizeof(uint64_t);
}

seam_status collective_kernel_open(collective_kernel *k) {
  device *d = k->pool.device;
  TRY(device_own_program(d, collective_text, &k->program));
  TRY(device_pool_pin(&k->pool, sizeof(gpu_report), &k->report));
  TRY(workspace_claim(&k->pool, &k->test, (device_stream){0}, test_bytes(k),
                      IN_DEVICE | IN_PINNED));
  TRY(collective_kernel_reserve(k, sizeof(gpu_work)));
  k->launched.device = d;
  TRY(d->ops->create_stream(d, &k->launched.stream));
  TRY(d->ops->record(d, k->launched.stream, &k->launched.event));
  gpu_watch(&k->launched, true);
  return SEAM_OK;
}

void collective_kernel_close(collective_kernel *k) {
  device *d = k->pool.device;
  gpu_watch(&k->launched, false);
  device_pool_free(&k->pool);
  device_drop_events(d, &k->launched.event, 1);
  device_drop_stream(d, k->launched.stream);
  free(k->tables.data);
}

seam_status collective_kernel_connect(collective_kernel *k, const ipc_memory *mailbox) {
  k->mailbox = mailbox->memory;
  uint64_t peers[MOST_GPU_RANKS] = {0};
  for (int i = 0; i < k->ranks; i++) peers[i] = distance_between(k->mailbox, mailbox->peers[i]);
  return device_transfer(k->pool.device, k->launched.stream, k->mailbox,
                         offsetof(mailbox_head, peers), peers, sizeof peers, true);
}

/* The one that has been idle longest, or NULL. */
static table *idle_table(const collective_kernel *k, size_t bytes) {
  table *all = k->tables.data, *found = NULL;
  uint64_t before = GREATER(report_of(k)->started, 1U);
  for (size_t i = 0; i < k->ntables; i++)
    if (all[i].last_call < before && all[i].capacity >= bytes)
      before = (found = &all[i])->last_call;
  return found;
}

seam_status collective_kernel_reserve(collective_kernel *k, size_t table_bytes) {
  if (idle_table(k, table_bytes)) return SEAM_OK;
  table t = {.capacity = SMALL_TABLE};
  while (t.capacity < table_bytes) t.capacity *= 2;
  const size_t count = t.capacity == SMALL_TABLE ? SMALL_TABLES_AT_ONCE : LARGE_TABLES_AT_ONCE;
  TRY(buffer_grow(&k->tables, (k->ntables + count) * sizeof t));
  TRY(device_pool_pin(&k->pool, count * t.capacity, &t.pinned));
  TRY(device_pool_take(&k->pool, count * t.capacity, NULL, &t.copy.handle));
  for (; t.offset < count * t.capacity; t.offset += t.capacity)
    ((table *)k->tables.data)[k->ntables++] = t;
  return SEAM_OK;
}

/* A graph may run before an upload that is still queued, so it shares only other graphs' tables. */
static table *equal_table(const collective_kernel *k, const gpu_call *call, bool captured) {
  table *all = k->tables.data;
  for (size_t i = 0; i < k->ntables; i++)
    if (all[i].bytes == call->table_bytes && (!captured || all[i].last_call == IN_A_GRAPH) &&
        memcmp(all[i].pinned.host + all[i].offset, call->table, call->table_bytes) == 0)
      return &all[i];
  return NULL;
}

static seam_status place_table(collective_kernel *k, device_stream stream, const gpu_call *call,
                               void **address) {
  device *d = k->pool.device;
  table *t = equal_table(k, call, stream.capturing);
  if (!t) {
    t = idle_table(k, call->table_bytes);
    memcpy(t->pinned.host + t->offset, call->table, t->bytes = call->table_bytes);
    TRY(d->ops->copy(
        d, stream.capturing ? d->own_stream : stream.handle,
        &(device_copy){t->copy.handle, t->offset, t->pinned, t->offset, t->bytes, true}));
    if (stream.capturing) TRY(d->ops->finish(d, d->own_stream));
  }
  t->last_call = stream.capturing ? IN_A_GRAPH : GREATER(t->last_call, k->calls);
  *address = (char *)t->copy.handle + t->offset;
  return SEAM_OK;
}

static seam_status launch(collective_kernel *k, device_stream stream, const gpu_call *call,
                          int64_t timeout) {
  const size_t least = call->protocol == PROTOCOL_FLAGGED ? FLAGGED_CELLS : LEAST_FENCED_CELLS;
  const size_t blocks = LESSER((call->cells + least - 1) / least, (size_t)MOST_KERNEL_BLOCKS);
  seam_kernel grid = {.blocks = (int64_t)blocks,
                      .memory = {k->mailbox, NULL, k->report.handle},
                      .numbers = {[CALL_KIND] = call->kind,
                                  [CALL_PROTOCOL] = call->protocol,
                                  [CALL_RANK] = (uint64_t)k->rank,
                                  [CALL_RANKS] = (uint64_t)k->ranks,
                                  [CALL_WORKS] = call->nworks,
                                  [CALL_CELLS] = call->cells,
                                  [CALL_BLOCKS] = blocks,
                                  [CALL_NUMBER] = ++k->calls,
                                  [CALL_CAPTURED] = stream.capturing,
                                  [CALL_TIMEOUT] = (uint64_t)timeout}};
  TRY(place_table(k, stream, call, &grid.memory[1]));
  return device_launch(k->pool.device, stream.handle, k->program, &grid);
}

/* No event may cross a graph's border, so the caller orders its replays among the other calls. */
static seam_status launch_in_turn(collective_kernel *k, device_stream stream, void **event,
                                  const gpu_call *call) {
  if (stream.capturing) {
    k->launched.in_graph = true;
    return launch(k, stream, call, k->timeout);
  }
  device *d = k->pool.device;
  if (event) TRY(d->ops->await(d, stream.handle = k->launched.stream, *event));
  TRY(d->ops->await(d, stream.handle, k->launched.event));
  TRY(launch(k, stream, call, k->timeout));
  TRY(d->ops->record(d, stream.handle, &k->launched.event));
  return event ? d->ops->record(d, stream.handle, event) : SEAM_OK;
}

seam_status collective_kernel_run(collective_kernel *k, device_stream stream, void **event,
                                  const gpu_call *call) {
  const seam_status status = launch_in_turn(k, stream, event, call);
  if (status != SEAM_OK)
    report_of(k)->failure = failure_word(CAUSE_NO_LAUNCH, (uint32_t)k->rank, 0);
  return status;
}

seam_status collective_kernel_test(collective_kernel *k, int64_t timeout) {
  device *d = k->pool.device;
  void *stream = k->launched.stream;
  uint64_t *values = (void *)k->test.mirror.host;
  for (size_t i = 0; i < test_bytes(k) / sizeof *values; i++)
    values[i] = scramble(i + 1) * (uint64_t)(k->rank + 1);
  TRY(workspace_copy(d, &k->test, stream, 0, test_bytes(k), true));
  /* Each call sums the next one's place into its own. In place, one rank would see no change. */
  const uint64_t bytes = test_words(k) * sizeof *values;
  for (uint64_t i = 0; i < TEST_CALLS; i++) {
    const uint64_t at = distance_between(k->mailbox, k->test.handle) + i * bytes;
    const gpu_work w = {{at + bytes, at}, 0, bytes, LANE_U64, SEAM_SUM, 0, sizeof *values};
    const gpu_call call = {
        ALLREDUCE, i % 2 ? PROTOCOL_SLICED : PROTOCOL_FLAGGED, 1, (size_t)k->ranks, &w, sizeof w};
    TRY(launch(k, (device_stream){stream, false}, &call, timeout));
  }
  TRY(workspace_copy(d, &k->test, stream, 0, test_bytes(k), false));
  return d->ops->record(d, stream, &k->launched.event);
}

seam_status collective_kernel_test_result(const collective_kernel *k) {
  TRY(k->pool.device->ops->health(k->pool.device));
  if (report_of(k)->failure)
    return FAIL(SEAM_ERR_DEVICE, "the kernel failed its first check: a peer's stores did not come");
  const uint64_t *sums = (const void *)k->test.mirror.host;
  const uint64_t weight = (uint64_t)(k->ranks * (k->ranks + 1) / 2);
  for (size_t i = 0; i < TEST_CALLS * test_words(k); i++)
    if (sums[i] != scramble(i + test_words(k) + 1) * weight)
      return FAIL(SEAM_ERR_DEVICE, "the kernel failed its first check: it gave a wrong sum");
  return SEAM_OK;
}

seam_status collective_kernel_status(const collective_kernel *k) {
  const uint64_t failure = report_of(k)->failure;
  if (!failure) return SEAM_OK;
  const int rank = failure >> 8 & 0xff, peer = failure & 0xff;
  char time[OPTION_TEXT_SIZE];
  switch (failure >> 16) {
  case CAUSE_LATE:
    return FAIL(rank == k->rank ? SEAM_ERR_TIMEOUT : SEAM_ERR_PEER,
                "a collective on the device failed: rank %d's kernel waited %s for rank %d's, "
                "which is all that the option device_timeout allows",
                rank, option_spell(OPTION_DEVICE_TIMEOUT, k->timeout, time), peer);
  case CAUSE_OTHER_CALL:
    return FAIL(SEAM_ERR_PEER,
                "a collective on the device failed: ranks %d and %d ran different calls; all ranks "
                "must replay their graphs in one order among the context's other collectives",
                LESSER(rank, peer), GREATER(rank, peer));
  default: return FAIL(SEAM_ERR_DEVICE, "a collective on the device could not be launched");
  }
}

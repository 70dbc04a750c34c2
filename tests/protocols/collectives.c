/* Runs the phases of the collectives within a node: over the node buffer, and in windows. A rank
 * writes its arrays again as soon as its own call has ended. */
#include "drivers.h"
#include "machine.h"

#include "base/sort.h"
#include "collective/phases.h"

#include <sched.h>

enum { MOST_VALUES = PAYLOAD_BYTES / sizeof(uint64_t) + 1000, ARRAY = RANKS * MOST_VALUES };

/* The library's folds would take minutes to compile here. These add 64-bit integers. */
array_kernel array_kernel_select(isa_id isa, seam_op op, seam_type type) {
  (void)isa, (void)type;
  return (array_kernel){.op = (uint8_t)op};
}

void fold_tiles(const array_kernel *f, const array_terms *t, size_t bytes, int divisor, char *to) {
  (void)f, (void)divisor;
  for (size_t at = 0; at < bytes / sizeof(uint64_t); at++) {
    uint64_t sum = 0;
    for (int i = 0; i < t->count; i++) sum += ((const uint64_t *)term_at(t, i))[at];
    ((uint64_t *)to)[at] = sum;
  }
}

void fold_back(const array_kernel *f, const array_terms *t, int own, size_t bytes, char *to) {
  fold_tiles(f, t, bytes, 1, to);
  for (int i = 0; i < t->count; i++)
    if (i != own) memcpy((char *)term_at(t, i), to, bytes);
}

void fold_convert(size_t count, seam_type from_type, const char *from, seam_type to_type,
                  char *to) {
  (void)count, (void)from_type, (void)from, (void)to_type, (void)to;
  abort();
}

seam_status check_operation(seam_op op, int count, const void *list, const char *name) {
  return (void)op, (void)count, (void)list, (void)name, SEAM_OK;
}

seam_status check_values(const char *name, int i, seam_op op, seam_type type, int32_t size,
                         seam_space space, bool may_be_on_device) {
  (void)may_be_on_device;
  return (void)name, (void)i, (void)op, (void)type, (void)size, (void)space, SEAM_OK;
}

/* Mostly beside the flag; else enough to be written back or to stay in windows, or several steps.
 */
static size_t count_of(uint64_t key) {
  return key % 509 == 0 ? MOST_VALUES : (key >> 16) % (key % 16 ? 6 : 900);
}

static uint64_t term(uint64_t key, int rank, size_t at) { return (key + at) << rank; }

static uint64_t result(collective_kind kind, uint64_t key, size_t count, size_t at) {
  if (kind == ALLGATHER) return term(key, (int)(at / count), at % count);
  return (key + at + (kind == REDUCE_SCATTER ? (size_t)this_rank * count : 0)) * ((1 << RANKS) - 1);
}

static void run_phases(collectives *c, collective_call *k) {
  k->range = (interval){0, 0};
  for (call_phase *now = c->through_leaders ? start_through_leaders : start_within_node; now;
       now = k->next) {
    k->next = NULL;
    dawdle();
    MUST(now(c, k));
    for (bool arrived = false; MUST(node_buffer_test(&c->node, &arrived)), !arrived;) sched_yield();
  }
  expect(!has_failed(k), k->error.cause);
}

static void call_once(collectives *c, collective_call *k, uint64_t key, uint64_t round,
                      uint64_t *in) {
  const collective_kind kind = (collective_kind[]){ALLREDUCE, ALLGATHER, REDUCE_SCATTER}[key % 3];
  const size_t count = count_of(key);
  uint64_t *out = kind == ALLREDUCE && (key >> 20 >> this_rank & 1) ? in : in + ARRAY;
  for (size_t at = 0; at < count * (kind == REDUCE_SCATTER ? RANKS : 1); at++)
    in[at] = term(key + round, this_rank, at);
  const seam_work work = {.in = in, .out = out, .count = (int64_t)count, .type = SEAM_U64};
  const collective_arguments a = {kind, kind == ALLGATHER ? SEAM_REPLACE : SEAM_SUM, 1, &work,
                                  NULL};
  MUST(works_bind(&k->works, c, &a));
  MUST(works_check_arrays(&k->works, this_rank));
  run_phases(c, k);
  for (size_t at = 0; at < count * (kind == ALLGATHER ? RANKS : 1); at = after(at))
    expect(out[at] == result(kind, key + round, count, at), "comparing a result");
}

void drive_collectives(team *t, uint64_t rounds) {
  const char *sources[RANKS];
  const options o = options_preset();
  collectives c = {.team = t, .terms = sources, .leaders = {.count = 1, .widest = RANKS}};
  collective_call k = {.path = &(call_path){.start = start_within_node}};
  void *shared = NULL;
  uint64_t *private = NULL;
  MUST(node_buffer_open(&c.node, t, &o, ALLOCATE(private, 2 * ARRAY)));
  expect(c.node.shared, "sharing the node buffer");
  MUST(host_window_allocate(&c, SEAM_OK, sizeof *private * 2 * ARRAY, &shared));
  MUST(reserve_leader(&c, 0));
  for (uint64_t round = 1; round <= rounds; round++) {
    const uint64_t key = scramble(round / 4); /* only a repeated call runs in windows */
    k.number = round;
    /* The second half runs as on a large node, in a tree whose every rank has one child. */
    c.through_leaders = round > rounds / 2;
    if (c.through_leaders) c.node.most_polled = 1;
    call_once(&c, &k, key, round, key >> 40 & 1 && draw(8) ? shared : private);
  }
  free(private);
  free(c.values.memory.data);
  free(c.incoming.memory.data);
  free(k.works.memory.data);
  host_windows_close(&c.windows);
  node_buffer_close(&c.node);
}

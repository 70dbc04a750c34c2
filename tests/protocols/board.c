/* Runs the phases of the collectives within a node: over the board, and in windows. A rank writes
 * its arrays again as soon as its own call has ended. */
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

seam_status open_on_gpu(collectives *c, collective_call *k) {
  (void)c, (void)k;
  abort();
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
  k->span = (span){0, 0};
  for (call_phase *now = c->through_leaders ? open_through_leaders : open_within_node; now;
       now = k->next) {
    k->next = NULL;
    dawdle();
    MUST(now(c, k));
    for (bool arrived = false; MUST(board_test(&c->board, &arrived)), !arrived;) sched_yield();
  }
  expect(k->status == SEAM_OK, k->cause);
}

static void call_once(collectives *c, collective_call *k, uint64_t key, uint64_t *in) {
  const collective_kind kind = (collective_kind[]){ALLREDUCE, ALLGATHER, REDUCE_SCATTER}[key % 3];
  const size_t count = count_of(key);
  uint64_t *out = kind == ALLREDUCE && draw(2) ? in : in + ARRAY;
  for (size_t at = 0; at < count * (kind == REDUCE_SCATTER ? RANKS : 1); at++)
    in[at] = term(key, this_rank, at);
  const seam_work work = {.in = in, .out = out, .count = (int64_t)count, .type = SEAM_U64};
  const collective_arguments a = {kind, kind == ALLGATHER ? SEAM_REPLACE : SEAM_SUM, 1, &work,
                                  NULL};
  MUST(works_bind(&k->works, c->team, &a));
  MUST(works_check_arrays(&k->works, c->team));
  run_phases(c, k);
  for (size_t at = 0; at < count * (kind == ALLGATHER ? RANKS : 1); at = after(at))
    expect(out[at] == result(kind, key, count, at), "comparing a result");
}

void drive_board(team *t, uint64_t rounds) {
  const char *sources[RANKS];
  const options o = options_preset();
  collectives c = {.team = t, .terms = sources, .leaders = {.count = 1, .widest = RANKS}};
  collective_call k = {0};
  void *window = NULL;
  uint64_t *private = NULL;
  MUST(board_open(&c.board, t, &o, ALLOCATE(private, 2 * ARRAY)));
  expect(c.board.shared, "sharing the board");
  MUST(windows_allocate(&c.windows, &c.board, SEAM_OK, sizeof *private * 2 * ARRAY, &window));
  MUST(reserve_leader(&c, 0));
  for (uint64_t round = 1; round <= rounds; round++) {
    const uint64_t key = scramble(round);
    /* The second half runs as on a large node, in a tree whose every rank has one child. */
    c.through_leaders = round > rounds / 2;
    if (c.through_leaders) c.board.most_polled = 1;
    call_once(&c, &k, key, key >> 40 & 1 && draw(8) ? window : private);
  }
  free(private);
  free(c.values.data);
  free(c.incoming.data);
  free(k.works.memory.data);
  windows_close(&c.windows);
  board_close(&c.board);
}

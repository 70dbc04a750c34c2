#include "comm/router.h"

#include "comm/progress.h"

bool router_next_stage(int rank, router_stage *stage) {
  const int size = stage->end - stage->first;
  if (size <= 1) return false;
  /* The lower half has the odd rank out, which sends to the last rank and receives nothing. */
  const int half = (size + 1) / 2, middle = stage->first + half, last = stage->end - 1;
  const bool lower = rank < middle;
  stage->target = lower ? LESSER(rank + half, last) : rank - half;
  stage->nsources = 0;
  if (!lower || rank + half <= last) stage->sources[stage->nsources++] = stage->target;
  if (rank == last && size % 2 == 1) stage->sources[stage->nsources++] = middle - 1;
  *(lower ? &stage->end : &stage->first) = middle;
  return true;
}

static void split(const router_stage *stage, words *records, size_t width, words *leaving) {
  size_t kept = 0;
  leaving->count = 0;
  for (size_t at = 0; at < records->count; at += width) {
    const uint32_t *record = records->at + at;
    if ((int)record[0] >= stage->first && (int)record[0] < stage->end) {
      for (size_t i = 0; i < width; i++) records->at[kept++] = record[i];
    } else {
      words_append(leaving, record, width);
    }
  }
  records->count = kept;
}

typedef struct {
  int rank;
  uint32_t *data;
  size_t count;
} message;

static seam_status swap(const team *t, int nsends, const message *sends, int nreceives,
                        const message *receives) {
  MPI_Request requests[2];
  for (int i = 0; i < nsends; i++)
    TRY_MPI(MPI_Isend(sends[i].data, (int)sends[i].count, MPI_UINT32_T,
                      sends[i].count ? sends[i].rank : MPI_PROC_NULL, TAG_SETUP, t->comm,
                      &requests[i]));
  for (int i = 0; i < nreceives; i++)
    TRY(team_collect(t, receives[i].rank, receives[i].data, receives[i].count));
  for (int i = 0; i < nsends; i++) TRY(progress_wait(t, &requests[i]));
  return SEAM_OK;
}

/* The receiver grants each offer once it has the memory, so a failure strands no message. */
static seam_status run_stage(const team *t, const router_stage *stage, words *records,
                             words *leaving) {
  uint32_t offer = (uint32_t)leaving->count, offered[2] = {0, 0};
  message target = {stage->target, &offer, 1}, sources[2];
  for (int i = 0; i < stage->nsources; i++)
    sources[i] = (message){stage->sources[i], &offered[i], 1};
  TRY(swap(t, 1, &target, stage->nsources, sources));
  if (!words_grow(records, (size_t)offered[0] + offered[1])) offered[0] = offered[1] = 0;
  TRY(swap(t, stage->nsources, sources, 1, &target));

  target = (message){stage->target, leaving->at, offer};
  for (int i = 0; i < stage->nsources; i++) {
    sources[i].data = offered[i] ? records->at + records->count : NULL;
    sources[i].count = offered[i];
    records->count += offered[i];
  }
  return swap(t, 1, &target, stage->nsources, sources);
}

seam_status router_deliver(const team *t, seam_status mine, words *records, size_t width) {
  words leaving = {0};
  for (router_stage stage = {.end = t->size}; router_next_stage(t->rank, &stage);) {
    if (mine != SEAM_OK || records->failed) records->count = 0;
    split(&stage, records, width, &leaving);
    if (leaving.count > INT32_MAX) {
      mine = FAIL(SEAM_ERR_ARGUMENT, "set-up would move more than 8 GiB at once; use more ranks");
      leaving.count = 0;
    }
    const seam_status status = run_stage(t, &stage, records, &leaving);
    if (mine == SEAM_OK) mine = status;
  }
  if (mine == SEAM_OK && (records->failed || leaving.failed)) mine = SEAM_ERR_MEMORY;
  words_free(&leaving);
  return team_agree(t, mine);
}

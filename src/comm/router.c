#include "comm/router.h"

#include "comm/progress.h"

enum { FEW_WORDS = 255 };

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

void router_split(const router_stage *stage, words *records, size_t width, words *leaving) {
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

static seam_status exchange(const team *t, int nsends, const message *sends, int nreceives,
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

/* A count of words, and the words themselves if they are few. */
typedef struct {
  uint32_t count, words[FEW_WORDS];
} first_message;

/* The receiver asks for many words once it has the memory, so a failure strands no message. */
static seam_status run_stage(const team *t, const router_stage *stage, words *records,
                             words *leaving) {
  first_message mine, theirs[2];
  mine.count = (uint32_t)leaving->count;
  const bool large = mine.count > FEW_WORDS;
  if (!large && mine.count > 0) memcpy(mine.words, leaving->at, mine.count * sizeof *mine.words);
  message target = {stage->target, &mine.count, 1 + (large ? 0 : mine.count)}, sources[2];
  for (int i = 0; i < stage->nsources; i++)
    sources[i] = (message){stage->sources[i], &theirs[i].count, 1 + FEW_WORDS};
  TRY(exchange(t, 1, &target, stage->nsources, sources));

  uint32_t granted[2] = {0, 0};
  int nlarge = 0;
  for (int i = 0; i < stage->nsources; i++) {
    if (theirs[i].count <= FEW_WORDS) {
      words_append(records, theirs[i].words, theirs[i].count);
      continue;
    }
    granted[nlarge] = theirs[i].count;
    sources[nlarge] = (message){stage->sources[i], &granted[nlarge], 1};
    nlarge++;
  }
  if (nlarge > 0 && !words_grow(records, (size_t)granted[0] + granted[1]))
    granted[0] = granted[1] = 0;
  target.count = 1;
  TRY(exchange(t, nlarge, sources, large, &target));

  target = (message){stage->target, leaving->at, mine.count};
  for (int i = 0; i < nlarge; i++) {
    sources[i].data = granted[i] ? records->at + records->count : NULL;
    sources[i].count = granted[i];
    records->count += granted[i];
  }
  return exchange(t, large, &target, nlarge, sources);
}

seam_status router_swap(const team *t, seam_status mine, const router_stage *stage, words *leaving,
                        words *arriving) {
  if (leaving->count > INT32_MAX) {
    mine = FAIL(SEAM_ERR_ARGUMENT, "set-up would move more than 8 GiB at once; use more ranks");
    leaving->count = 0;
  }
  const seam_status status = run_stage(t, stage, arriving, leaving);
  TRY(mine);
  return status == SEAM_OK && (arriving->failed || leaving->failed) ? SEAM_ERR_MEMORY : status;
}

seam_status router_forward_with(const team *t, seam_status mine, words *records, size_t width,
                                router_hook *between, void *context) {
  words leaving = {0};
  for (router_stage stage = {.end = t->size}; router_next_stage(t->rank, &stage);) {
    if (mine != SEAM_OK || records->failed) records->count = 0;
    router_split(&stage, records, width, &leaving);
    mine = router_swap(t, mine, &stage, &leaving, records);
    if (mine == SEAM_OK && between && stage.end - stage.first > 1)
      mine = between(context, &stage, records);
  }
  words_free(&leaving);
  return mine == SEAM_OK ? words_status(records) : mine;
}

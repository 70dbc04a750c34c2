#include "timing.h"

#include "job.h"
#include "mesh.h"

#include <math.h>
#include <stdlib.h>

enum { MIN_TURNS = 5, TYPICAL_TURNS = 20, MAX_TURNS = 2001, EXPONENT_RANGE = 1800 };

typedef struct {
  const workload *work;
  int64_t runs; /* since the last refresh */
} timer;

static void make_room(timer *t, int64_t runs) {
  if (t->work->refresh && t->runs + runs > t->work->max_runs) {
    t->work->refresh(t->work->state);
    t->runs = 0;
  }
  t->runs += runs;
}

static seam_ctx *device;

void time_on_device(seam_ctx *ctx) { device = ctx; }

/* A rank that fails goes on calling, so that its peers are never left waiting. */
static double time_runs(const contender *c, int64_t runs) {
  const char *failure = NULL;
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  for (int64_t i = 0; i < runs; i++) {
    const char *cause = c->run(c->state);
    if (cause) failure = cause;
  }
  if (device && seam_device_synchronize(device, NULL) && !failure) failure = seam_last_error();
  double elapsed = MPI_Wtime() - start;
  job_require(!failure, "%s: %s", c->name, failure ? failure : "");
  if (c->undo) c->undo(c->state);
  return job_max(elapsed) / (double)runs;
}

void run_contender(const contender *c) { time_runs(c, 1); }

/* The first run takes the caches back from the previous contender, and does not count. */
static double take_sample(timer *t, const contender *c, double length, double estimate) {
  double most = c->undo ? 1 : t->work->refresh ? (double)t->work->max_runs - 1 : 1e6;
  int64_t runs = (int64_t)fmax(1, fmin(most, length / estimate));
  if (!c->undo) {
    make_room(t, 1);
    run_contender(c);
  }
  make_room(t, runs);
  return time_runs(c, runs);
}

static int compare_doubles(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

void time_contenders(const workload *work, int count, const contender *contenders, double budget,
                     double *seconds) {
  double(*samples)[MAX_TURNS] = job_allocate(count, sizeof *samples);
  timer t = {.work = work, .runs = work->max_runs};
  double length = budget / count / TYPICAL_TURNS, start = MPI_Wtime(), elapsed = 0;
  for (int i = 0; i < count; i++)
    seconds[i] = contenders[i].run ? take_sample(&t, &contenders[i], 0, 1) : NAN;

  int turns = 0;
  for (; turns < MIN_TURNS || (turns < MAX_TURNS && elapsed < budget); turns++) {
    for (int k = 0; k < count; k++) {
      int i = (k + turns) % count;
      if (contenders[i].run) seconds[i] = take_sample(&t, &contenders[i], length, seconds[i]);
      samples[i][turns] = seconds[i];
    }
    elapsed = job_max(MPI_Wtime() - start);
    if (work->show_progress) job_progress("timing: %d turns in %.0f s", turns + 1, elapsed);
  }

  for (int i = 0; i < count; i++) {
    if (!contenders[i].run) continue;
    qsort(samples[i], (size_t)turns, sizeof(double), compare_doubles);
    seconds[i] = (samples[i][(turns - 1) / 2] + samples[i][turns / 2]) / 2;
  }
  free(samples);
}

void fill_small_values(double *values, int64_t count) {
  uint64_t random = (uint64_t)job_rank();
  double unit = ldexp(1, -EXPONENT_RANGE / 2 - 52);
  for (int64_t i = 0; i < count; i++)
    values[i] = (double)(int64_t)(mesh_random(&random) >> 11 | 1ULL << 52) * unit;
}

int64_t runs_before_overflow(double growth) {
  return (int64_t)(EXPONENT_RANGE / log2(fmax(growth, 2)));
}

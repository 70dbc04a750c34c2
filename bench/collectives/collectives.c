/* seam-collectives: Seam's collectives beside MPI's, on f64. It needs no PETSc, so that it builds
 * with any MPI. */
#include "../report.h"
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 16 << 20 };

typedef enum { ALLREDUCE, ALLGATHER, REDUCE_SCATTER } kind;

static const struct {
  const char *name;
  double mean_target, worst_target;
} kinds[] = {{"allreduce", 2.5, 1.5}, {"allgather", 1.5, 0}, {"reduce-scatter", 1.5, 0}};

typedef struct {
  const char *options;
  double budget;
  bool fresh, apart; /* each rank is a node */
  int least_bytes;
} settings;

typedef struct {
  seam_ctx *ctx;
  kind kind;
  bool fresh, in_place;
  int count;
  double *in, *out;
} task;

static int64_t values_in(const task *t) {
  return (int64_t)t->count * (t->kind == REDUCE_SCATTER ? job_size() : 1);
}

static int64_t values_out(const task *t) {
  return (int64_t)t->count * (t->kind == ALLGATHER ? job_size() : 1);
}

/* Where the input goes. In place, it is in the output. */
static double *input_of(const task *t) {
  if (!t->in_place) return t->in;
  return t->out + (t->kind == ALLGATHER ? (int64_t)job_rank() * t->count : 0);
}

/* A solver's inputs are new in each call, so no other core has them in its cache. */
static void touch(const task *t) {
  if (t->fresh) memset(input_of(t), 0, (size_t)values_in(t) * sizeof(double));
}

static const char *run_seam(void *state) {
  const task *t = state;
  touch(t);
  const seam_work work = {.in = t->in, .out = t->out, .count = t->count, .type = SEAM_F64};
  const seam_status status = t->kind == ALLREDUCE ? seam_allreduce(t->ctx, SEAM_SUM, 1, &work, NULL)
                             : t->kind == ALLGATHER
                                 ? seam_allgather(t->ctx, 1, &work, NULL)
                                 : seam_reduce_scatter(t->ctx, SEAM_SUM, 1, &work, NULL);
  return status == SEAM_OK ? NULL : seam_last_error();
}

static const char *run_mpi(void *state) {
  const task *t = state;
  touch(t);
  const void *in = t->in_place ? MPI_IN_PLACE : t->in;
  if (t->kind == ALLREDUCE)
    MPI_Allreduce(in, t->out, t->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  else if (t->kind == ALLGATHER)
    MPI_Allgather(in, t->count, MPI_DOUBLE, t->out, t->count, MPI_DOUBLE, MPI_COMM_WORLD);
  else
    MPI_Reduce_scatter_block(in, t->out, t->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return NULL;
}

static const char *run_seam_in_place(void *state) {
  task t = *(const task *)state;
  t.in = input_of(&t);
  return run_seam(&t);
}

static double value_of(int64_t rank, int64_t i) { return (double)((i % 1021 + 1) * (rank + 1)); }

static double expected(const task *t, int64_t i) {
  if (t->kind == ALLGATHER) return value_of(i / t->count, i % t->count);
  const int64_t at = t->kind == REDUCE_SCATTER ? (int64_t)job_rank() * t->count + i : i;
  return value_of(0, at) * job_size() * (job_size() + 1) / 2;
}

/* Leaves zeros, which repeated sums in place do not change. */
static void verify(const contender *c) {
  task t = *(const task *)c->state;
  t.fresh = false;
  for (int64_t i = 0; i < values_in(&t); i++) input_of(&t)[i] = value_of(job_rank(), i);
  run_contender(&(contender){c->name, c->run, &t, NULL});
  bool right = true;
  for (int64_t i = 0; i < values_out(&t); i++) right = right && t.out[i] == expected(&t, i);
  job_require(right, "%s gave a wrong result for %d values", c->name, t.count);
  memset(input_of(&t), 0, (size_t)values_in(&t) * sizeof(double));
  memset(t.out, 0, (size_t)values_out(&t) * sizeof(double));
}

static void compare(const settings *s, task plain, task window) {
  double mean = kinds[plain.kind].mean_target, worst = kinds[plain.kind].worst_target;
  if (s->apart) mean = plain.kind == ALLREDUCE, worst = 0.95 * mean;
  report r = {
      .size_name = "bytes",
      .scores = {
          {"apart", "seam", {"MPI"}, .mean_target = mean, .worst_target = worst},
          {"in place", "seam same", {"MPI same"}, .mean_target = mean, .worst_target = worst},
          {"window", "seam window", {"MPI"}, .mean_target = mean, .worst_target = worst}}};
  for (int bytes = s->least_bytes; bytes <= MOST_BYTES; bytes *= 2) {
    plain.count = window.count = bytes / (int)sizeof(double);
    task same = plain;
    same.in_place = true;
    const contender all[] = {{"seam", run_seam, &plain, NULL},
                             {"MPI", run_mpi, &plain, NULL},
                             {"seam same", run_seam_in_place, &same, NULL},
                             {"MPI same", run_mpi, &same, NULL},
                             {"seam window", run_seam, &window, NULL}};
    for (int i = 0; i < COUNT(all); i++) verify(&all[i]);
    char label[LABEL_SIZE];
    (void)snprintf(label, sizeof label, "%s of %d", kinds[plain.kind].name, plain.count);
    report_measure(&r, (report_case){label, bytes, NULL}, &(workload){0}, COUNT(all), all,
                   s->budget);
  }
  report_summary(&r);
}

static _Noreturn void help(void) {
  job_print("Usage: mpirun -n 2 seam-collectives [allreduce] [allgather] [reduce-scatter] "
            "[OPTION...]\n\n"
            "Times each from 8 bytes to 16 MiB in a rank's block: on arrays apart, in place\n"
            "('same'), and on arrays from seam_window_allocate.\n\n"
            "  --options STRING   Seam's options\n"
            "  --nodes            make each rank a node; run it with MPI's TCP alone\n"
            "  --from BYTES       the first size (8)\n"
            "  --fresh            write the input before each call, inside the timing\n"
            "  --time SECONDS     of timing for each size (0.25)\n");
  job_exit(0);
}

static settings parse_options(int argc, char **argv) {
  static const struct option options[] = {{"options", required_argument, NULL, 'o'},
                                          {"nodes", no_argument, NULL, 'n'},
                                          {"from", required_argument, NULL, 'b'},
                                          {"fresh", no_argument, NULL, 'f'},
                                          {"time", required_argument, NULL, 't'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  settings s = {.budget = 0.25, .least_bytes = 8};
  for (int option; (option = job_next_option(argc, argv, options)) != -1;) {
    switch (option) {
    case 'o': s.options = optarg; break;
    case 'n': s.apart = true; break;
    case 'b': s.least_bytes = (int)job_parse_real("--from", optarg, 8, MOST_BYTES); break;
    case 'f': s.fresh = true; break;
    case 't': s.budget = job_parse_real("--time", optarg, 0.001, 3600); break;
    default: help();
    }
  }
  return s;
}

/* A bit for each kind that is named, or for all. */
static unsigned choose_kinds(int argc, char **argv) {
  unsigned chosen = optind == argc ? ~0U : 0;
  for (; optind < argc; optind++) {
    int k = 0;
    while (strcmp(argv[optind], kinds[k].name) != 0)
      if (++k == COUNT(kinds)) job_misused("unknown collective '%s'", argv[optind]);
    chosen |= 1U << k;
  }
  return chosen;
}

int main(int argc, char **argv) {
  job_start("seam-collectives", &argc, &argv);
  const settings s = parse_options(argc, argv);
  const unsigned chosen = choose_kinds(argc, argv);
  char mpi[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(mpi, &length);
  job_print("%d ranks, %.*s: medians of the slowest rank, results verified\n", job_size(),
            (int)strcspn(mpi, ",\n"), mpi);

  const int64_t bytes = (int64_t)MOST_BYTES * job_size();
  task plain = {.fresh = s.fresh, .in = job_allocate(bytes, 1), .out = job_allocate(bytes, 1)};
  char options[1024];
  (void)snprintf(options, sizeof options, "%s %s", s.apart ? "ranks_per_node=1" : "",
                 s.options ? s.options : "");
  job_require_seam(seam_ctx_create(MPI_COMM_WORLD, options, &plain.ctx));
  task window = plain;
  job_require_seam(seam_window_allocate(plain.ctx, bytes, (void **)&window.in));
  job_require_seam(seam_window_allocate(plain.ctx, bytes, (void **)&window.out));
  for (int k = 0; k < COUNT(kinds); k++) {
    plain.kind = window.kind = (kind)k;
    if (chosen >> k & 1) compare(&s, plain, window);
  }
  free(plain.in);
  free(plain.out);
  job_require_seam(seam_ctx_destroy(&plain.ctx));
  job_exit(0);
}

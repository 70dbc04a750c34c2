/* Sets the f64 sum on one device beside a copy of the array and two baselines. */
#include "baselines.h"
#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define TARGET_MESH "box:32"
#define MOST_OF_FLOOR 1.1
#define LEAST_OVER_TWO_KERNELS 1.8
enum { TARGET_ORDER = 7 };

enum { COPY, TWO_KERNELS, FUSED = TWO_KERNELS + TWO_KERNEL_FORMS, SEAM = FUSED + FUSED_FORMS };

typedef struct {
  const char *mesh;
  int order;
} mesh_case;

/* The first has the targets. */
static const mesh_case default_cases[] = {{TARGET_MESH, TARGET_ORDER},
                                          {"box:16", 7},
                                          {"box:8", 7},
                                          {"box:48", 3},
                                          {"box:32", 5},
                                          {"box:20", 9},
                                          {"turned:24", 7},
                                          {"shuffled:box:24", 7},
                                          {"unstructured:16000", 7}};

typedef struct {
  double of_floor, over_two_kernels, over_fused;
} ratios;

static double best(const double *seconds, int first, int end) {
  return first == end ? INFINITY : fmin(seconds[first], best(seconds, first + 1, end));
}

static ratios compare(seam_ctx *ctx, mesh_case c, double budget) {
  problem p;
  problem_open(&p, c.mesh, c.order, 1, true);
  problem_move_to_device(&p, ctx);
  seam_gs *gs = NULL;
  job_require_seam(seam_gs_create(ctx, p.points.n, p.points.ids, NULL, &gs));
  gs_call call = gs_call_on(&p, gs, SEAM_SUM, 1, FIELDS_APART);
  baseline baselines[SEAM] = {baseline_copy(&p)};
  contender contenders[SEAM + 1] = {[SEAM] = {"Seam", gs_call_blocking, &call, NULL}};
  for (int i = COPY; i < SEAM; i++) {
    if (i > COPY)
      baselines[i] =
          i < FUSED ? baseline_two_kernels(&p, i - TWO_KERNELS) : baseline_fused(&p, i - FUSED);
    contenders[i] = (contender){i == COPY   ? "copy"
                                : i < FUSED ? "two kernels"
                                            : "fused",
                                baseline_run, &baselines[i], NULL};
  }
  run_contender(&contenders[COPY]);
  for (int i = COPY + 1; i <= SEAM; i++) problem_verify(&p, &contenders[i], 1, FIELDS_APART);

  double t[SEAM + 1];
  const workload work = problem_workload(&p);
  time_contenders(&work, SEAM + 1, contenders, budget, t);
  const ratios r = {t[SEAM] / t[COPY], best(t, TWO_KERNELS, FUSED) / t[SEAM],
                    best(t, FUSED, SEAM) / t[SEAM]};
  seam_plan_info info;
  job_require_seam(seam_gs_info(gs, &info));
  job_print("%-20s %5d %9" PRId64 " %10.2f %10.1f %10.2f %12.2f %11.2f\n", c.mesh, c.order,
            p.total_elements, (double)info.device_bytes / (double)p.points.n, t[SEAM] * 1e6,
            r.of_floor, r.over_two_kernels, r.over_fused);
  fflush(stdout);
  for (int i = COPY; i < SEAM; i++) baseline_free(&baselines[i]);
  job_require_seam(seam_gs_destroy(&gs));
  problem_close(&p);
  return r;
}

static void run_default_cases(seam_ctx *ctx, double budget) {
  const ratios first = compare(ctx, default_cases[0], budget);
  double worst = first.over_fused;
  for (int i = 1; i < COUNT(default_cases); i++)
    worst = fmin(worst, compare(ctx, default_cases[i], budget).over_fused);
  job_print("\nTargets for a GPU\n%-6s " TARGET_MESH " takes at most %.2f times the copy\n"
            "%-6s it is at least %.1f times as fast as two kernels\n"
            "%-6s no case is slower than the fused kernel\n",
            first.of_floor <= MOST_OF_FLOOR ? "met" : "MISSED", MOST_OF_FLOOR,
            first.over_two_kernels >= LEAST_OVER_TWO_KERNELS ? "met" : "MISSED",
            LEAST_OVER_TWO_KERNELS, worst >= 1 ? "met" : "MISSED");
}

static _Noreturn void print_help(void) {
  job_print("Usage: seam-device-compare DEVICE [MESH...] [--order N] [--time SECONDS]\n"
            "Verifies and times the f64 sum on one rank. DEVICE is cuda, hip or opencl.\n"
            "With no MESH it runs a built-in set, and judges the targets.\n\n%s",
            MESH_SPEC_HELP);
  job_exit(0);
}

int main(int argc, char **argv) {
  job_start("seam-device-compare", &argc, &argv);
  static const struct option options[] = {{"order", required_argument, NULL, 'p'},
                                          {"time", required_argument, NULL, 't'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  int order = 0;
  double budget = 2;
  for (int option; (option = job_next_option(argc, argv, options)) != -1;) {
    if (option == 'h') print_help();
    if (option == 'p') order = (int)job_parse_integer("--order", optarg, 1, MESH_MAX_ORDER);
    if (option == 't') budget = job_parse_real("--time", optarg, 0, 3600);
  }
  if (optind == argc) job_misused("name a device");
  if (order && optind + 1 == argc) job_misused("--order needs a MESH");
  if (job_size() > 1) job_misused("this compares local kernels, so run it on one rank");
  char seam_options[64];
  snprintf(seam_options, sizeof seam_options, "device=%s", argv[optind++]);
  seam_ctx *ctx = NULL;
  seam_device_info device;
  job_require_seam(seam_ctx_create(MPI_COMM_WORLD, seam_options, &ctx));
  job_require_seam(seam_ctx_device(ctx, &device));
  job_require(device.has_f64, "%s has no f64, which this benchmark sums", device.name);
  job_print("%s: %s\n%-20s %5s %9s %10s %10s %10s %12s %11s\n", device.kind, device.name, "mesh",
            "order", "elements", "index B/pt", "Seam (us)", "Seam/copy", "2 kern/Seam",
            "fused/Seam");
  if (optind == argc) run_default_cases(ctx, budget);
  for (; optind < argc; optind++)
    compare(ctx, (mesh_case){argv[optind], order ? order : TARGET_ORDER}, budget);
  job_require_seam(seam_ctx_destroy(&ctx));
  job_exit(0);
}

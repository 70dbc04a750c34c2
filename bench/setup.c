/* The time and memory that creating a gather-scatter plan takes. Memory is read from the allocator
 * and the kernel, not from Seam, and includes the first exchange, which may finish the plan. */
#include "suite.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEPT_TARGET = 4, KEPT_TARGET_ORDER = 7, PEAK_TARGET = 48 };

/* In bytes per entry, on the rank with most. */
typedef struct {
  double kept, peak;
} footprint;

typedef struct {
  seam_ctx *ctx;
  const problem *problem;
  gs_call call;
} seam_plan;

static const char *create(void *state) {
  seam_plan *p = state;
  const mesh_points *points = &p->problem->points;
  return failure_of(seam_gs_create(p->ctx, points->n, points->ids, "tune=off", &p->call.gs));
}

static const char *create_and_sum(void *state) {
  const char *failure = create(state);
  return failure ? failure : gs_call_blocking(&((seam_plan *)state)->call);
}

static void destroy(void *state) {
  job_require_seam(seam_gs_destroy(&((seam_plan *)state)->call.gs));
}

static const char *gslib_create_and_sum(void *plan) {
  gslib_create(plan);
  return gslib_sum(plan);
}

static double heap_bytes(void) {
  struct mallinfo2 heap = mallinfo2();
  return (double)(heap.uordblks + heap.hblkhd);
}

static double peak_resident_bytes(void) {
  FILE *status = fopen("/proc/self/status", "r");
  char line[256];
  double bytes = NAN;
  while (status && fgets(line, sizeof line, status))
    if (strncmp(line, "VmHWM:", 6) == 0) bytes = 1024 * strtod(line + 6, NULL);
  if (status) (void)fclose(status);
  job_require(!isnan(bytes), "cannot read the peak memory from /proc/self/status");
  return bytes;
}

/* Free pages go back first, or reusing them would hide part of the peak. */
static void reset_peak(void) {
  malloc_trim(0);
  FILE *control = fopen("/proc/self/clear_refs", "w");
  bool written = control && fputs("5", control) >= 0;
  if (control && fclose(control) != 0) written = false;
  job_require(written, "cannot reset the peak memory through /proc/self/clear_refs");
}

static footprint measure_footprint(const problem *p, contender c) {
  if (!c.run) return (footprint){NAN, NAN};
  void (*undo)(void *) = c.undo;
  c.undo = NULL;
  reset_peak();
  double heap = heap_bytes(), resident = peak_resident_bytes();
  run_contender(&c);
  double n = fmax(1, (double)p->points.n);
  footprint f = {(heap_bytes() - heap) / n, (peak_resident_bytes() - resident) / n};
  undo(c.state);
  return (footprint){job_max(f.kept), job_max(f.peak)};
}

static void measure(const suite *s, problem *p, const char *label, int order) {
  seam_plan plan = {s->settings->contexts[0], p, gs_call_on(p, NULL, SEAM_SUM, 1, FIELDS_APART)};
  gslib_plan gs = {.library = s->settings->gslib, .problem = p};
  const contender all[] = {
      {"seam", create, &plan, destroy},
      {"gslib", gs.library ? gslib_create : NULL, &gs, gslib_destroy},
      {"seam+sum", create_and_sum, &plan, destroy},
      {"gslib+sum", gs.library ? gslib_create_and_sum : NULL, &gs, gslib_destroy}};
  for (int i = 2; i < COUNT(all); i++)
    if (all[i].run) problem_verify(p, &all[i], 1, FIELDS_APART);

  footprint seam = measure_footprint(p, all[2]), peer = measure_footprint(p, all[3]);
  footprint *most = s->state;
  if (order == KEPT_TARGET_ORDER) most->kept = fmax(most->kept, seam.kept);
  most->peak = fmax(most->peak, seam.peak);
  char note[LABEL_SIZE];
  int length = snprintf(note, sizeof note, " %9.2f %9.1f", seam.kept, seam.peak);
  if (gs.library)
    (void)snprintf(note + length, sizeof note - (size_t)length, " %10.2f %10.1f", peer.kept,
                   peer.peak);

  workload work = problem_workload(p);
  report_measure(s->report, (report_case){label, p->total_points, note}, &work, COUNT(all), all,
                 s->settings->budget);
}

/* With --sparse, equal ids stay equal, and have no other structure. */
static void visit(const suite *s, problem *p, const char *label, int order) {
  for (int64_t i = 0; s->settings->sparse && i < p->points.n; i++)
    p->points.ids[i] = (int64_t)(mesh_hash((uint64_t)p->points.ids[i]) >> 1);
  measure(s, p, label, order);
}

void bench_setup(const settings *s) {
  static const number_list orders = {4, {1, 3, 7, 11}}, quick_orders = {2, {2, 7}};
  static const number_list sizes = {3, {1 << 17, 1 << 20, 1 << 23}};
  static const number_list quick_sizes = {2, {1 << 17, 1 << 20}};
  report r = {.size_name = "points",
              .note_name = " seam kept seam peak gslib kept gslib peak (bytes per entry)",
              .scores = {{"set-up", "seam", {"gslib"}, .worst_target = 2},
                         {"with a sum", "seam+sum", {"gslib+sum"}, .worst_target = 2}}};
  footprint most = {NAN, NAN};
  suite_run(&(suite){s, &r, 1, s->quick ? &quick_orders : &orders, s->quick ? &quick_sizes : &sizes,
                     &most},
            visit);
  job_print("\nmost bytes per entry\n");
  if (!isnan(most.kept))
    job_print("  kept at order %d %.2f (target %d: %s)\n", KEPT_TARGET_ORDER, most.kept,
              KEPT_TARGET, verdict(most.kept <= KEPT_TARGET));
  job_print("  peak            %.1f (target %d: %s)\n", most.peak, PEAK_TARGET,
            verdict(most.peak < PEAK_TARGET));
}

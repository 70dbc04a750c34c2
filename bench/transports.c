/* Each transport on its own, beside gslib's method of the same kind. */
#include "suite.h"

#include <stdio.h>

static const char *const names[] = {"mpi", "crystal", "shm", "neighbor", "rma"};
enum { FORCED = COUNT(names) };

static gs_call plan_call(problem *p, seam_ctx *ctx, const char *options) {
  seam_gs *gs;
  job_require_seam(seam_gs_create(ctx, p->points.n, p->points.ids, options, &gs));
  return gs_call_on(p, gs, SEAM_SUM, 1, FIELDS_APART);
}

static void visit(const suite *s, problem *p, const char *label, int order) {
  (void)order;
  const settings *given = s->settings;
  contender all[MAX_CONTENDERS];
  gs_call calls[FORCED + MAX_VARIANTS];
  int ncalls = 0;
  for (; ncalls < FORCED; ncalls++) {
    char options[32];
    (void)snprintf(options, sizeof options, "transport=%s", names[ncalls]);
    calls[ncalls] = plan_call(p, given->contexts[0], options);
    all[ncalls] = (contender){names[ncalls], gs_call_blocking, &calls[ncalls], NULL};
  }
  for (int v = 0; v < given->options.count && given->options.item[v][0]; v++, ncalls++) {
    calls[ncalls] = plan_call(p, given->contexts[v], NULL);
    all[ncalls] = (contender){variant_name(v), gs_call_blocking, &calls[ncalls], NULL};
  }
  gslib_plan peers[] = {{.library = given->gslib, .problem = p},
                        {.library = given->gslib, .problem = p, .crystal = true}};
  int count = ncalls;
  for (int i = 0; i < COUNT(peers); i++) {
    gslib_create(&peers[i]);
    all[count++] =
        (contender){i ? "gs router" : "gs pairs", given->gslib ? gslib_sum : NULL, &peers[i], NULL};
  }
  for (int i = 0; i < count; i++)
    if (all[i].run) problem_verify(p, &all[i], 1, FIELDS_APART);

  workload work = problem_workload(p);
  report_measure(s->report, (report_case){.label = label, .size = p->total_points}, &work, count,
                 all, given->budget);
  for (int i = 0; i < COUNT(peers); i++) gslib_destroy(&peers[i]);
  for (int i = 0; i < ncalls; i++) job_require_seam(seam_gs_destroy(&calls[i].gs));
}

void bench_transports(const settings *s) {
  static const number_list orders = {3, {1, 3, 7}}, sizes = {4, {0, 1 << 12, 1 << 16, 1 << 20}};
  if (job_size() == 1) job_misused("transports needs two ranks or more");
  report r = {.size_name = "points",
              .scores = {{"mpi/pairs", "mpi", {"gs pairs"}, .worst_target = 1},
                         {"crystal/rtr", "crystal", {"gs router"}, .worst_target = 1}}};
  suite_run(&(suite){.settings = s, .report = &r, .nfields = 1, .orders = &orders, .sizes = &sizes},
            visit);
}

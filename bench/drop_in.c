/* gslib's calls through libseam_gslib, beside gslib itself. */
#include "suite.h"

static void visit(const suite *s, problem *p, const char *label, int order) {
  (void)order;
  gslib_plan theirs = {.library = s->settings->gslib, .problem = p};
  gslib_plan ours = {.library = s->state, .problem = p};
  gslib_create(&theirs);
  gslib_create(&ours);
  const bool one = p->nfields == 1;
  const contender all[] = {{"drop-in", one ? gslib_sum : gslib_sum_many, &ours, NULL},
                           {"gslib", one ? gslib_sum : gslib_sum_many, &theirs, NULL},
                           {"drop-in vec", gslib_sum_vec, &ours, NULL},
                           {"gs_vec", gslib_sum_vec, &theirs, NULL}};
  const int count = one ? 2 : COUNT(all);
  for (int i = 0; i < count; i++)
    problem_verify(p, &all[i], p->nfields, i < 2 ? FIELDS_APART : FIELDS_INTERLEAVED);
  workload work = problem_workload(p);
  report_measure(s->report, (report_case){label, p->total_points, NULL}, &work, count, all,
                 s->settings->budget);
  gslib_destroy(&theirs);
  gslib_destroy(&ours);
}

static void run(const settings *s, report *r, int nfields) {
  job_require(s->gslib, "this benchmark needs a build of gslib; name one with --gslib");
  void *drop_in = (void *)gslib_load(DROP_IN_PATH);
  suite_run(&(suite){.settings = s, .report = r, .nfields = nfields, .state = drop_in}, visit);
}

void bench_drop_in(const settings *s) {
  report r = {.size_name = "points",
              .scores = {{"gs", "drop-in", {"gslib"}, .mean_target = 2.2, .worst_target = 1.5}}};
  run(s, &r, 1);
}

void bench_drop_in_fields(const settings *s) {
  report r = {.size_name = "points",
              .scores = {{"gs_many", "drop-in", {"gslib"}, .mean_target = 2.2},
                         {"gs_vec", "drop-in vec", {"gs_vec"}, .mean_target = 2.2}}};
  run(s, &r, 3);
}

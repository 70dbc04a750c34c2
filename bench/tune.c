/* The tuner's choice, against every transport that can be forced. */
#include "suite.h"

#include <math.h>
#include <stdio.h>

static void visit(const suite *s, problem *p, const char *label, int order) {
  (void)order;
  seam_ctx *ctx = s->settings->contexts[0];
  const seam_feature *transports;
  int ntransports, count = 0;
  job_require_seam(seam_ctx_features(ctx, SEAM_TRANSPORTS, &ntransports, &transports));
  gs_call calls[MAX_CONTENDERS];
  contender all[MAX_CONTENDERS];
  for (int i = -1; i < ntransports && count < MAX_CONTENDERS; i++) {
    char options[64] = "";
    if (i >= 0) (void)snprintf(options, sizeof options, "transport=%s", transports[i].name);
    seam_gs *gs;
    const seam_status status = seam_gs_create(ctx, p->points.n, p->points.ids, options, &gs);
    if (i >= 0 && status == SEAM_ERR_UNAVAILABLE) continue;
    job_require_seam(status);
    calls[count] = gs_call_on(p, gs, SEAM_SUM, 1, FIELDS_APART);
    all[count] =
        (contender){i < 0 ? "tuned" : transports[i].name, gs_call_blocking, &calls[count], NULL};
    problem_verify(p, &all[count++], 1, FIELDS_APART);
  }

  seam_tuning t;
  job_require_seam(seam_gs_tuning(calls[0].gs, &t));
  const double seconds = job_max(t.seconds);
  double *longest = s->state;
  *longest = fmax(*longest, seconds);
  char note[160];
  (void)snprintf(note, sizeof note, "  %s, %.2f ms%s", seam_gs_transport(calls[0].gs),
                 seconds * 1e3,
                 t.skipped  ? ", skipped"
                 : t.reused ? ", reused"
                            : "");
  const workload work = problem_workload(p);
  report_measure(s->report, (report_case){label, p->total_points, note}, &work, count, all,
                 s->settings->budget);
  for (int i = 0; i < count; i++) job_require_seam(seam_gs_destroy(&calls[i].gs));
}

void bench_tune(const settings *s) {
  static const double default_budget = 0.05;
  report r = {.size_name = "points",
              .note_name = "  choice",
              .scores = {{"speed", "tuned", {ANY_OTHER}, .worst_target = 1 / 1.1}}};
  double longest = 0;
  suite_run(&(suite){.settings = s, .report = &r, .nfields = 1, .state = &longest}, visit);
  job_print("\nlongest tuning: %.1f ms (default budget %.0f ms: %s)\n", longest * 1e3,
            default_budget * 1e3, verdict(longest <= default_budget));
}

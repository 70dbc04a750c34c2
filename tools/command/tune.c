/* `seam tune`: the tuner's table for an f64 gather-scatter on one mesh. */
#include "command.h"
#include "problem.h"

#include <inttypes.h>
#include <string.h>

static void print_candidate(const seam_tuning *t, const seam_candidate *c) {
  const char *name = c->options + strlen("transport=");
  const bool chosen = strcmp(c->options, t->options) == 0;
  if (c->reason)
    job_print("%-29s %14s %7s  %s%s: %s\n", name, "-", "-", chosen ? "chosen; " : "",
              c->usable ? "not timed" : "unusable", c->reason);
  else
    job_print("%-29s %14.3f %7d%s\n", name, c->seconds * 1e6, c->rounds,
              chosen                                          ? "  chosen"
              : strcmp(c->transport, t->split_transport) == 0 ? "  chosen for split calls"
                                                              : "");
}

static void print_table(const invocation *call, const problem *p, const seam_tuning *t) {
  print_title();
  job_print("Mesh    %s: %" PRId64 " elements in %d-D at order %d\n", call->mesh, p->total_elements,
            p->dimension, call->order);
  if (t->skipped)
    job_print("Tuning  skipped: %s\n", t->skipped);
  else
    job_print("Tuning  %.1f ms, for %" PRId64 " bytes an entry\n", t->seconds * 1e3,
              t->entry_bytes);
  if (t->ncandidates > 0) job_print("\n%-29s %14s %7s\n", "candidate", "microseconds", "rounds");
  for (int i = 0; i < t->ncandidates; i++) print_candidate(t, &t->candidates[i]);
  job_print("\nTo pin the choice: SEAM_OPTIONS=\"%s\"\n", t->options);
}

static void write_table(const invocation *call, const char *transport, const seam_tuning *t) {
  json j = open_json_report();
  json_text(&j, "mesh", call->mesh);
  json_whole(&j, "order", call->order);
  json_text(&j, "transport", transport);
  json_text(&j, "split_transport", t->split_transport);
  json_text(&j, "options", t->options);
  json_text(&j, "skipped", t->skipped);
  json_number(&j, "tuning_seconds", t->seconds);
  json_open(&j, "candidates", '[');
  for (const seam_candidate *c = t->candidates; c < t->candidates + t->ncandidates; c++) {
    json_open(&j, NULL, '{');
    json_text(&j, "transport", c->transport);
    json_text(&j, "options", c->options);
    json_number(&j, "seconds", c->seconds);
    json_whole(&j, "rounds", c->rounds);
    json_flag(&j, "usable", c->usable);
    json_text(&j, "reason", c->reason);
    json_close(&j, '}');
  }
  json_close(&j, ']');
  json_close(&j, '}');
}

/* Creation leaves out what is not worth its while unasked, such as timing on shared cores. */
static seam_gs *tuned_plan(const invocation *call, const mesh_points *points, seam_tuning *t) {
  seam_gs *gs;
  job_progress("tuning");
  job_require_seam(seam_gs_create(call->ctx, points->n, points->ids, NULL, &gs));
  job_require_seam(seam_gs_tuning(gs, t));
  if (t->ncandidates > 0) return gs;
  job_require_seam(seam_gs_tune(gs, 1, &(seam_field){.type = SEAM_F64}));
  job_require_seam(seam_gs_tuning(gs, t));
  return gs;
}

int command_tune(const invocation *call) {
  problem p;
  problem_open_compact(&p, call->mesh, call->order, 1);
  seam_tuning t;
  seam_gs *gs = tuned_plan(call, &p.points, &t);
  gs_call sum = gs_call_on(&p, gs, SEAM_SUM, 1, FIELDS_APART);
  problem_verify(&p, &(contender){.name = "sum", .run = gs_call_blocking, .state = &sum}, 1,
                 FIELDS_APART);
  if (!call->json)
    print_table(call, &p, &t);
  else if (job_rank() == 0)
    write_table(call, seam_gs_transport(gs), &t);
  job_require_seam(seam_gs_destroy(&gs));
  problem_close(&p);
  return 0;
}

/* `seam bench`: verifies and times f64 sums on one mesh. */
#include "command.h"
#include "problem.h"

#include <inttypes.h>

static const struct {
  const char *name;
  const char *(*run)(void *call);
  seam_op op;
  int nfields;
  field_layout layout;
} exchanges[] = {
    {"sum", gs_call_blocking, SEAM_SUM, 1, FIELDS_APART},
    {"split sum", gs_call_split, SEAM_SUM, 1, FIELDS_APART},
    {"invariant sum", gs_call_blocking, SEAM_SUM_INVARIANT, 1, FIELDS_APART},
    {"3 fields", gs_call_blocking, SEAM_SUM, 3, FIELDS_APART},
    {"3 components", gs_call_blocking, SEAM_SUM, 3, FIELDS_INTERLEAVED},
};

/* A count on each rank. */
typedef struct {
  double mean;
  int64_t most;
} spread;

static spread spread_of(int64_t count) {
  return (spread){(double)job_sum(count) / job_size(), (int64_t)job_max((double)count)};
}

typedef struct {
  problem problem;
  const char *transport, *isa;
  seam_device_info device;
  double setup_seconds, plan_bytes_per_point;
  spread peers, halo; /* the halo is the values that a rank sends in a sum */
  double seconds[COUNT(exchanges)];
} findings;

static double values_per_second(const findings *f, int i) {
  return (double)f->problem.total_points * exchanges[i].nfields / f->seconds[i];
}

static void print_findings(const invocation *call, const findings *f) {
  const problem *p = &f->problem;
  print_title();
  job_print("Mesh    %s: %" PRId64 " elements in %d-D at order %d\n", call->mesh, p->total_elements,
            p->dimension, call->order);
  job_print("Points  %" PRId64 ", with %" PRId64 " ids of up to %" PRId64 " copies\n",
            p->total_points, p->points.distinct, p->max_multiplicity);
  job_print("Halo    a rank sends %.1f values to %.1f peers in the mean, and at most %" PRId64
            " to %" PRId64 "\n",
            f->halo.mean, f->peers.mean, f->halo.most, f->peers.most);
  job_print("Plan    transport %s, %s kernels, %.2f bytes a point\n", f->transport, f->isa,
            f->plan_bytes_per_point);
  if (p->device) job_print("Device  %s: %s\n", f->device.kind, f->device.name);
  job_print("Set-up  %.3f ms\n\n%-14s %14s %20s\n", f->setup_seconds * 1e3, "f64 exchange",
            "microseconds", "million values/s");
  for (int i = 0; i < COUNT(exchanges); i++)
    job_print("%-14s %14.3f %20.1f  verified\n", exchanges[i].name, f->seconds[i] * 1e6,
              values_per_second(f, i) / 1e6);
}

static void write_findings(const invocation *call, const findings *f) {
  const problem *p = &f->problem;
  json j = open_json_report();
  json_text(&j, "mesh", call->mesh);
  json_whole(&j, "dimension", p->dimension);
  json_whole(&j, "elements", p->total_elements);
  json_whole(&j, "order", call->order);
  json_whole(&j, "points", p->total_points);
  json_whole(&j, "ids", p->points.distinct);
  json_whole(&j, "max_multiplicity", p->max_multiplicity);
  json_text(&j, "transport", f->transport);
  json_text(&j, "isa", f->isa);
  json_text(&j, "device", f->device.kind);
  json_text(&j, "device_name", f->device.name);
  json_number(&j, "mean_halo", f->halo.mean);
  json_whole(&j, "max_halo", f->halo.most);
  json_number(&j, "mean_peers", f->peers.mean);
  json_whole(&j, "max_peers", f->peers.most);
  json_number(&j, "plan_bytes_per_point", f->plan_bytes_per_point);
  json_number(&j, "setup_seconds", f->setup_seconds);
  json_flag(&j, "verified", true); /* a wrong result has ended the job before now */
  json_open(&j, "exchanges", '[');
  for (int i = 0; i < COUNT(exchanges); i++) {
    json_open(&j, NULL, '{');
    json_text(&j, "name", exchanges[i].name);
    json_number(&j, "seconds", f->seconds[i]);
    json_number(&j, "values_per_second", values_per_second(f, i));
    json_close(&j, '}');
  }
  json_close(&j, ']');
  json_close(&j, '}');
}

static seam_gs *create_plan(const invocation *call, findings *f) {
  const mesh_points *points = &f->problem.points;
  job_progress("creating the plan");
  seam_gs *gs;
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  seam_status status = seam_gs_create(call->ctx, points->n, points->ids, NULL, &gs);
  f->setup_seconds = job_max(MPI_Wtime() - start);
  job_require_seam(status);
  return gs;
}

/* The size is read after one plain sum, as a plan may grow for the other exchanges. */
static void describe_plan(const seam_gs *gs, findings *f) {
  seam_plan_info info;
  job_require_seam(seam_gs_info(gs, &info));
  f->transport = seam_gs_transport(gs);
  f->isa = info.isa;
  int64_t sent = 0;
  for (int i = 0; i < info.npeers; i++) sent += info.sent[i];
  f->halo = spread_of(sent);
  f->peers = spread_of(info.npeers);
  f->plan_bytes_per_point =
      (double)job_sum(info.plan_bytes + info.device_bytes) / (double)f->problem.total_points;
}

int command_bench(const invocation *call) {
  findings f;
  problem *p = &f.problem;
  problem_open_compact(p, call->mesh, call->order, MAX_FIELDS);
  f.device = (seam_device_info){0};
  if (named_device(call->ctx)) {
    job_require_seam(seam_ctx_device(call->ctx, &f.device));
    problem_move_to_device(p, call->ctx);
  }
  seam_gs *gs = create_plan(call, &f);

  gs_call calls[COUNT(exchanges)];
  contender contenders[COUNT(exchanges)];
  for (int i = 0; i < COUNT(exchanges); i++) {
    job_progress("verifying: %s", exchanges[i].name);
    calls[i] = gs_call_on(p, gs, exchanges[i].op, exchanges[i].nfields, exchanges[i].layout);
    contenders[i] = (contender){exchanges[i].name, exchanges[i].run, &calls[i], NULL};
    problem_verify(p, &contenders[i], exchanges[i].nfields, exchanges[i].layout);
    if (i == 0) describe_plan(gs, &f);
  }
  workload work = problem_workload(p);
  work.show_progress = true;
  time_contenders(&work, COUNT(exchanges), contenders, call->seconds, f.seconds);

  if (!call->json)
    print_findings(call, &f);
  else if (job_rank() == 0)
    write_findings(call, &f);
  job_require_seam(seam_gs_destroy(&gs));
  problem_close(p);
  return 0;
}

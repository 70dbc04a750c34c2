/* `seam check`: chooses what to compare with the oracle, and reports how each fared. */
#include "collectives.h"
#include "command.h"
#include "trials.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_CHOICES = 32 };

typedef struct {
  int count;
  const char *name[MAX_CHOICES]; /* "" stands for the one that the options name */
} choices;

typedef struct {
  const char *option, *name;
  char reason[JOB_MESSAGE_SIZE];
} omission;

typedef struct {
  int ncandidates, nomissions, nfailures;
  candidate *candidates;
  omission *omissions;
  int ncollectives;
  collective_check *collectives;
} outcome;

static bool is_named(seam_ctx *ctx, const char *option) {
  feature_list options = list_features(ctx, SEAM_OPTIONS);
  bool named = false;
  for (int i = 0; i < options.count; i++)
    if (strcmp(options.item[i].name, option) == 0) named = options.item[i].selected;
  return job_max(named) > 0;
}

/* Whether the feature can run on all ranks. If not, it is noted as left out. A transport that
 * needs a device is asked about again, and the note goes if it can run then. */
static bool admit(outcome *o, const char *option, const char *name, const char *reason) {
  omission latest = {.option = option, .name = name}, *m = o->omissions;
  snprintf(latest.reason, sizeof latest.reason, "%s", reason ? reason : "");
  const bool usable = job_agree(!reason, latest.reason);
  while (m < o->omissions + o->nomissions && strcmp(m->name, name) != 0) m++;
  if (m == o->omissions + o->nomissions) {
    *m = latest;
    o->nomissions += !usable;
  } else if (usable) {
    memmove(m, m + 1, (size_t)(o->omissions + --o->nomissions - m) * sizeof *m);
  }
  return usable;
}

/* Some transports learn that they cannot run only as they connect, such as NCCL on a shared GPU. */
static const char *refusal(seam_ctx *ctx, const char *transport) {
  char options[2 * NAME_SIZE];
  snprintf(options, sizeof options, "transport=%s", transport);
  const int64_t ids[] = {job_rank(), job_rank() + 1};
  seam_gs *gs = NULL;
  if (seam_gs_create(ctx, 2, ids, options, &gs) == SEAM_ERR_UNAVAILABLE) return seam_last_error();
  job_require_seam(seam_gs_destroy(&gs));
  return NULL;
}

static choices choose(seam_ctx *ctx, outcome *o, seam_topic topic, const char *option) {
  if (is_named(ctx, option)) return (choices){1, {""}};
  feature_list list = list_features(ctx, topic);
  job_require(list.count <= MAX_CHOICES, "the library lists too many values of %s", option);
  choices usable = {0};
  for (const seam_feature *f = list.item; f < list.item + list.count; f++)
    if (admit(o, option, f->name, f->reason) &&
        (topic != SEAM_TRANSPORTS || admit(o, option, f->name, refusal(ctx, f->name))))
      usable.name[usable.count++] = f->name;
  job_require(usable.count > 0, "no %s is usable on all ranks", option);
  return usable;
}

static choices usable_devices(seam_ctx *ctx, outcome *o) {
  feature_list list = list_features(ctx, SEAM_DEVICES);
  job_require(list.count <= MAX_CHOICES, "the library lists too many devices");
  choices usable = {0};
  for (const seam_feature *f = list.item; f < list.item + list.count; f++)
    if (admit(o, "device", f->name, f->reason)) usable.name[usable.count++] = f->name;
  return usable;
}

static void note_omission(outcome *o, const char *option, const char *name, const char *reason) {
  omission *m = &o->omissions[o->nomissions++];
  *m = (omission){.option = option, .name = name};
  snprintf(m->reason, sizeof m->reason, "%s", reason);
}

static void try_all(seam_ctx *ctx, outcome *o, const choices *transports, const choices *isas,
                    const char *device) {
  device_limits limits = {0};
  if (device) find_limits(ctx, device, &limits);
  for (int i = 0; i < limits.count; i++) note_omission(o, "device", device, limits.reasons[i]);
  candidate *first = o->candidates + o->ncandidates;
  int count = transports->count * isas->count;
  for (int k = 0; k < count; k++) {
    snprintf(first[k].transport, NAME_SIZE, "%s", transports->name[k / isas->count]);
    snprintf(first[k].isa, NAME_SIZE, "%s", isas->name[k % isas->count]);
    first[k].device = device;
  }
  o->ncandidates += count;
  run_trials(ctx, &limits, count, first);
}

static void try_collectives(seam_ctx *ctx, outcome *o, const char *device, const char *path) {
  collective_check *c = &o->collectives[o->ncollectives++];
  c->device = device;
  c->path = path;
  check_collectives(ctx, is_named(ctx, "ranks_per_node"), c);
  o->nfailures += c->failure[0] != 0;
}

static seam_ctx *device_context(const invocation *call, const char *device, const char *more) {
  const char *given = call->options ? call->options : "";
  size_t size = strlen(given) + 4 * NAME_SIZE;
  char *options = job_allocate(1, size);
  snprintf(options, size, "%s;device=%s %s", given, device, more);
  seam_ctx *ctx;
  job_require_seam(seam_ctx_create(MPI_COMM_WORLD, options, &ctx));
  free(options);
  return ctx;
}

/* Left to itself, Seam falls back from the kernel to the host in silence, so each is asked for. */
static void try_device_collectives(const invocation *call, seam_ctx *ctx, outcome *o,
                                   const char *device) {
  if (is_named(ctx, "device_collectives")) {
    try_collectives(ctx, o, device, NULL);
    return;
  }
  seam_ctx *host = device_context(call, device, "device_collectives=off");
  try_collectives(host, o, device, "host");
  job_require_seam(seam_ctx_destroy(&host));
  seam_ctx *kernel = device_context(call, device, "device_collectives=on");
  char reason[JOB_MESSAGE_SIZE] = "SEAM_OPTIONS says device_collectives=auto";
  const bool forced = is_named(kernel, "device_collectives");
  const char *refused = forced ? collective_kernel_unavailable(kernel) : NULL;
  if (refused) snprintf(reason, sizeof reason, "with %s, %.1000s", device, refused);
  if (job_agree(forced && !refused, reason))
    try_collectives(kernel, o, device, "kernel");
  else
    note_omission(o, "device_collectives", "on", reason);
  job_require_seam(seam_ctx_destroy(&kernel));
}

static const choices as_named = {1, {""}};

/* The environment overrides the options, so it may keep the device out. */
static void try_device(const invocation *call, outcome *o, const char *device) {
  seam_ctx *ctx = device_context(call, device, "");
  if (admit(o, "device", device, named_device(ctx) ? NULL : "SEAM_OPTIONS says device=none")) {
    const choices transports = choose(ctx, o, SEAM_TRANSPORTS, "transport");
    try_all(ctx, o, &transports, &as_named, device);
    try_device_collectives(call, ctx, o, device);
  }
  job_require_seam(seam_ctx_destroy(&ctx));
}

static void print_verdict(const char *device, const char *failure, int count, const char *unit) {
  if (device) job_print("device=%s ", device);
  if (failure[0])
    job_print("%s\n", failure);
  else
    job_print("%d %s gave the oracle's bits\n", count, unit);
}

static const char *describe_path(const collective_check *c) {
  if (!c->device || !c->path) return "";
  return strcmp(c->path, "kernel") == 0 ? "in a kernel" : "through the host";
}

static void print_outcome(const outcome *o) {
  print_title();
  for (const candidate *c = o->candidates; c < o->candidates + o->ncandidates; c++) {
    job_print("%-8s transport=%-14s isa=%-8s ", c->failure[0] ? "FAILED" : "ok",
              c->transport[0] ? c->transport : "?", c->isa[0] ? c->isa : "?");
    print_verdict(c->device, c->failure, c->exchanges, "exchanges");
  }
  for (const collective_check *c = o->collectives; c < o->collectives + o->ncollectives; c++) {
    job_print("%-8s collectives %-25s ", c->failure[0] ? "FAILED" : "ok", describe_path(c));
    print_verdict(c->device, c->failure, c->calls, "calls");
  }
  for (const omission *m = o->omissions; m < o->omissions + o->nomissions; m++)
    job_print("skipped  %s=%s: %s\n", m->option, m->name, m->reason);
  job_print("%d passed, %d failed\n", o->ncandidates + o->ncollectives - o->nfailures,
            o->nfailures);
}

static const char *or_null(const char *text) { return text[0] ? text : NULL; }

static void write_verdict(json *j, const char *device, const char *failure, int count,
                          const char *unit) {
  json_text(j, "device", device);
  json_whole(j, unit, count);
  json_flag(j, "ok", !failure[0]);
  json_text(j, "failure", or_null(failure));
}

static void write_outcome(const outcome *o) {
  json j = open_json_report();
  json_flag(&j, "ok", o->nfailures == 0);
  json_open(&j, "checks", '[');
  for (const candidate *c = o->candidates; c < o->candidates + o->ncandidates; c++) {
    json_open(&j, NULL, '{');
    json_text(&j, "transport", or_null(c->transport));
    json_text(&j, "isa", or_null(c->isa));
    write_verdict(&j, c->device, c->failure, c->exchanges, "exchanges");
    json_close(&j, '}');
  }
  json_close(&j, ']');
  json_open(&j, "collectives", '[');
  for (const collective_check *c = o->collectives; c < o->collectives + o->ncollectives; c++) {
    json_open(&j, NULL, '{');
    json_text(&j, "path", c->path);
    write_verdict(&j, c->device, c->failure, c->calls, "calls");
    json_close(&j, '}');
  }
  json_close(&j, ']');
  json_open(&j, "skipped", '[');
  for (const omission *m = o->omissions; m < o->omissions + o->nomissions; m++) {
    json_open(&j, NULL, '{');
    json_text(&j, "option", m->option);
    json_text(&j, "name", m->name);
    json_text(&j, "reason", m->reason);
    json_close(&j, '}');
  }
  json_close(&j, ']');
  json_close(&j, '}');
}

int command_check(const invocation *call) {
  outcome o = {.omissions = job_allocate((4 + MOST_LIMITS) * MAX_CHOICES, sizeof(omission)),
               .collectives = job_allocate(1 + 2 * MAX_CHOICES, sizeof(collective_check))};
  choices transports = choose(call->ctx, &o, SEAM_TRANSPORTS, "transport");
  o.candidates = job_allocate(2 * MAX_CHOICES * MAX_CHOICES, sizeof(candidate));
  const char *named = named_device(call->ctx);
  try_collectives(call->ctx, &o, NULL, "host");
  if (named) {
    try_all(call->ctx, &o, &transports, &as_named, named);
    try_device_collectives(call, call->ctx, &o, named);
  } else {
    choices isas = choose(call->ctx, &o, SEAM_ISAS, "isa"), devices = {0};
    if (*transports.name[0] && *isas.name[0]) devices = usable_devices(call->ctx, &o);
    try_all(call->ctx, &o, &transports, &isas, NULL);
    for (int i = 0; i < devices.count; i++) try_device(call, &o, devices.name[i]);
  }
  for (int k = 0; k < o.ncandidates; k++) o.nfailures += o.candidates[k].failure[0] != 0;
  if (!call->json)
    print_outcome(&o);
  else if (job_rank() == 0)
    write_outcome(&o);
  free(o.candidates);
  free(o.omissions);
  free(o.collectives);
  return o.nfailures ? JOB_FAILED : 0;
}

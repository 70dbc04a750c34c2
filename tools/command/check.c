/* `seam check`: chooses what to compare with the oracle, and reports how each fared. */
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
} outcome;

static bool is_named(seam_ctx *ctx, const char *option) {
  feature_list options = list_features(ctx, SEAM_OPTIONS);
  bool named = false;
  for (int i = 0; i < options.count; i++)
    if (strcmp(options.item[i].name, option) == 0) named = options.item[i].selected;
  return job_max(named) > 0;
}

/* Whether the feature can run on all ranks. If not, it is noted as left out. */
static bool admit(outcome *o, const char *option, const char *name, const char *reason) {
  omission *next = &o->omissions[o->nomissions];
  *next = (omission){.option = option, .name = name};
  snprintf(next->reason, sizeof next->reason, "%s", reason ? reason : "");
  bool usable = job_agree(!reason, next->reason);
  o->nomissions += !usable;
  return usable;
}

static choices choose(seam_ctx *ctx, outcome *o, seam_topic topic, const char *option) {
  if (is_named(ctx, option)) return (choices){1, {""}};
  feature_list list = list_features(ctx, topic);
  job_require(list.count <= MAX_CHOICES, "the library lists too many values of %s", option);
  choices usable = {0};
  for (const seam_feature *f = list.item; f < list.item + list.count; f++)
    if (strcmp(f->name, "auto") != 0 && admit(o, option, f->name, f->reason))
      usable.name[usable.count++] = f->name;
  job_require(usable.count > 0, "no %s is usable on all ranks", option);
  return usable;
}

/* The oracle's arrays are in host memory, so a device is never reported as checked. */
static void omit_devices(seam_ctx *ctx, outcome *o) {
  feature_list list = list_features(ctx, SEAM_DEVICES);
  job_require(list.count <= MAX_CHOICES, "the library lists too many devices");
  for (const seam_feature *f = list.item; f < list.item + list.count; f++) {
    const char *reason = f->reason ? f->reason : "this command checks host memory only";
    job_require(!f->selected, "device %s cannot be checked: %s", f->name, reason);
    admit(o, "device", f->name, reason);
  }
}

static void print_outcome(const outcome *o) {
  print_title();
  for (const candidate *c = o->candidates; c < o->candidates + o->ncandidates; c++) {
    job_print("%-8s transport=%-10s isa=%-8s ", c->failure[0] ? "FAILED" : "ok",
              c->transport[0] ? c->transport : "?", c->isa[0] ? c->isa : "?");
    if (c->failure[0])
      job_print("%s\n", c->failure);
    else
      job_print("%d exchanges gave the oracle's bits\n", c->exchanges);
  }
  for (const omission *m = o->omissions; m < o->omissions + o->nomissions; m++)
    job_print("skipped  %s=%s: %s\n", m->option, m->name, m->reason);
  job_print("%d passed, %d failed\n", o->ncandidates - o->nfailures, o->nfailures);
}

static const char *or_null(const char *text) { return text[0] ? text : NULL; }

static void write_outcome(const outcome *o) {
  json j = open_json_report();
  json_flag(&j, "ok", o->nfailures == 0);
  json_open(&j, "checks", '[');
  for (const candidate *c = o->candidates; c < o->candidates + o->ncandidates; c++) {
    json_open(&j, NULL, '{');
    json_text(&j, "transport", or_null(c->transport));
    json_text(&j, "isa", or_null(c->isa));
    json_whole(&j, "exchanges", c->exchanges);
    json_flag(&j, "ok", !c->failure[0]);
    json_text(&j, "failure", or_null(c->failure));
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
  outcome o = {.omissions = job_allocate(3 * MAX_CHOICES, sizeof(omission))};
  choices transports = choose(call->ctx, &o, SEAM_TRANSPORTS, "transport");
  choices isas = choose(call->ctx, &o, SEAM_ISAS, "isa");
  omit_devices(call->ctx, &o);
  o.ncandidates = transports.count * isas.count;
  o.candidates = job_allocate(o.ncandidates, sizeof(candidate));
  for (int k = 0; k < o.ncandidates; k++) {
    snprintf(o.candidates[k].transport, NAME_SIZE, "%s", transports.name[k / isas.count]);
    snprintf(o.candidates[k].isa, NAME_SIZE, "%s", isas.name[k % isas.count]);
  }

  run_trials(call->ctx, o.ncandidates, o.candidates);
  for (int k = 0; k < o.ncandidates; k++) o.nfailures += o.candidates[k].failure[0] != 0;
  if (!call->json)
    print_outcome(&o);
  else if (job_rank() == 0)
    write_outcome(&o);
  free(o.candidates);
  free(o.omissions);
  return o.nfailures ? JOB_FAILED : 0;
}

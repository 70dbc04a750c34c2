/* The subcommands of `seam`. A new one is a file, a declaration here and a row in main.c. */
#ifndef SEAM_TOOLS_COMMAND_H
#define SEAM_TOOLS_COMMAND_H

#include "job.h"
#include "json.h"

typedef struct {
  seam_ctx *ctx; /* made with --options */
  const char *options;
  bool json;
  const char *mesh; /* these three are for the subcommands that take a mesh */
  int order;
  double seconds;
} invocation;

/* Each runs on all ranks and returns the exit code. */
int command_info(const invocation *call);
int command_check(const invocation *call);
int command_bench(const invocation *call);
int command_tune(const invocation *call);

typedef struct {
  int count;
  const seam_feature *item;
} feature_list;

/* Collective. */
static inline feature_list list_features(seam_ctx *ctx, seam_topic topic) {
  feature_list list = {0};
  job_require_seam(seam_ctx_features(ctx, topic, &list.count, &list.item));
  return list;
}

/* Collective. The kind of device that the options name, or NULL. */
static inline const char *named_device(seam_ctx *ctx) {
  feature_list list = list_features(ctx, SEAM_DEVICES);
  for (const seam_feature *f = list.item; f < list.item + list.count; f++)
    if (f->selected) return f->name;
  return NULL;
}

/* Opens the object that rank 0 prints, with the members that all subcommands share. */
static inline json open_json_report(void) {
  json j = {.file = stdout};
  json_open(&j, NULL, '{');
  json_text(&j, "version", seam_version());
  json_whole(&j, "ranks", job_size());
  return j;
}

static inline void print_title(void) {
  job_print("Seam %s on %d rank%s\n", seam_version(), job_size(), job_size() == 1 ? "" : "s");
}

#endif

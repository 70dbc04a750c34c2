/* `seam info`: what this build can do, as rank 0 sees it. */
#include "command.h"

#include <string.h>

static const struct {
  seam_topic topic;
  const char *key, *title;
} topics[] = {{SEAM_ISAS, "isas", "Instruction sets"},
              {SEAM_TRANSPORTS, "transports", "Transports"},
              {SEAM_DEVICES, "devices", "Devices"},
              {SEAM_OPTIONS, "options", "Options"}};

static void print_topic(const char *title, feature_list list) {
  job_print("\n%s\n%s", title, list.count ? "" : "  none\n");
  for (const seam_feature *f = list.item; f < list.item + list.count; f++) {
    const char *help = f->help && *f->help ? f->help : "usable";
    job_print("%c %-16s %s%s\n", f->selected ? '*' : ' ', f->name, f->reason ? "unusable: " : "",
              f->reason ? f->reason : help);
    if (f->values) job_print("%19svalues: %s\n", "", f->values);
  }
}

static void write_topic(json *j, const char *key, feature_list list) {
  json_open(j, key, '[');
  for (const seam_feature *f = list.item; f < list.item + list.count; f++) {
    json_open(j, NULL, '{');
    json_text(j, "name", f->name);
    json_text(j, "help", f->help);
    if (f->values) json_text(j, "values", f->values);
    json_flag(j, "usable", !f->reason);
    json_text(j, "reason", f->reason);
    json_flag(j, "selected", f->selected);
    json_close(j, '}');
  }
  json_close(j, ']');
}

static const char *selected_name(feature_list list) {
  for (int i = 0; i < list.count; i++)
    if (list.item[i].selected) return list.item[i].name;
  return NULL;
}

int command_info(const invocation *call) {
  feature_list lists[COUNT(topics)];
  for (int t = 0; t < COUNT(topics); t++) lists[t] = list_features(call->ctx, topics[t].topic);
  char mpi[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Get_library_version(mpi, &length);
  mpi[strcspn(mpi, ",\n")] = '\0';

  if (!call->json) {
    print_title();
    job_print("MPI: %s\n", mpi);
    for (int t = 0; t < COUNT(topics); t++) print_topic(topics[t].title, lists[t]);
    job_print("\n* in use, or named by the options\n");
  } else if (job_rank() == 0) {
    json j = open_json_report();
    json_text(&j, "mpi", mpi);
    json_text(&j, "isa", selected_name(lists[0]));
    for (int t = 0; t < COUNT(topics); t++) write_topic(&j, topics[t].key, lists[t]);
    json_close(&j, '}');
  }
  return 0;
}

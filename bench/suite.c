#include "suite.h"

#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const number_list all_orders = {11, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}};
static const number_list quick_orders = {5, {1, 2, 4, 7, 10}};

/* Values on all ranks: a dozen elements, then 256 kB, 2 MB, 16 MB and 128 MB of them. */
static const number_list all_sizes = {5, {0, 1 << 15, 1 << 18, 1 << 21, 1 << 24}};
static const number_list quick_sizes = {4, {0, 1 << 16, 1 << 20, 1 << 23}};

static void visit_mesh(const suite *s, suite_visit *visit, const char *spec, int order) {
  const char *slash = strrchr(spec, '/');
  char label[LABEL_SIZE];
  (void)snprintf(label, sizeof label, "%.70s p=%d", slash ? slash + 1 : spec, order);
  problem p;
  problem_open(&p, spec, order, s->nfields, s->settings->aligned);
  visit(s, &p, label, order);
  problem_close(&p);
}

/* The spec of a built-in kind with about that many points, and at least a dozen elements. */
static void size_spec(char spec[PATH_MAX], const char *kind, int order, int64_t points) {
  bool flat = strcasestr(kind, "2d");
  double elements = fmax(12, (double)points / pow(order + 1, flat ? 2 : 3));
  double z = flat ? 1 : floor(cbrt(elements) + 1e-6);
  double y = floor(sqrt(elements / z)), x = round(elements / y / z);
  if (strcasestr(kind, "unstructured"))
    (void)snprintf(spec, PATH_MAX, "%s:%.0f", kind, elements);
  else if (flat)
    (void)snprintf(spec, PATH_MAX, "%s:%.0fx%.0f", kind, x, y);
  else
    (void)snprintf(spec, PATH_MAX, "%s:%.0fx%.0fx%.0f", kind, x, y, z);
}

static void visit_sizes(const suite *s, suite_visit *visit, const char *kind, int order) {
  const settings *given = s->settings;
  const number_list *sizes = choose_list(given, &given->sizes, s->sizes ? s->sizes : &quick_sizes,
                                         s->sizes ? s->sizes : &all_sizes);
  char spec[PATH_MAX], previous[PATH_MAX] = "";
  for (int i = 0; i < sizes->count; i++) {
    /* Setting up the largest meshes is most of a quick run's time. */
    bool slow = sizes->item[i] > 1 << 22 && order != 4 && order != 7;
    if (slow && given->quick && !given->sizes.count && !given->orders.count) continue;
    size_spec(spec, kind, order, sizes->item[i] / s->nfields);
    if (strcmp(spec, previous) != 0) visit_mesh(s, visit, spec, order);
    memcpy(previous, spec, sizeof previous);
  }
}

static int is_mesh_file(const struct dirent *entry) {
  const char *ending = strrchr(entry->d_name, '.');
  return entry->d_name[0] != '.' && ending &&
         (strcasecmp(ending, ".nmsh") == 0 || strcasecmp(ending, ".re2") == 0);
}

static void visit_folder(const suite *s, suite_visit *visit, const char *folder, int order) {
  struct dirent **files;
  const int count = scandir(folder, &files, is_mesh_file, alphasort);
  job_require(count > 0, "no .nmsh or .re2 files in '%s'", folder);
  for (int i = 0; i < count; i++) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, files[i]->d_name);
    visit_mesh(s, visit, path, order);
    free(files[i]);
  }
  free(files);
}

static void visit_list(const suite *s, suite_visit *visit, const name_list *names, int order) {
  for (int i = 0; i < names->count; i++) {
    const char *name = names->item[i];
    struct stat status;
    if (mesh_spec_lacks_size(name))
      visit_sizes(s, visit, name, order);
    else if (stat(name, &status) == 0 && S_ISDIR(status.st_mode))
      visit_folder(s, visit, name, order);
    else
      visit_mesh(s, visit, name, order);
  }
}

void suite_run(const suite *s, suite_visit *visit) {
  static const name_list kinds = {3, {"box", "turned", "unstructured"}};
  const settings *given = s->settings;
  const number_list *orders =
      choose_list(given, &given->orders, s->orders ? s->orders : &quick_orders,
                  s->orders ? s->orders : &all_orders);
  for (int i = 0; i < orders->count; i++) {
    visit_list(s, visit, given->cases.count ? &given->cases : &kinds, (int)orders->item[i]);
    visit_list(s, visit, &given->extra, (int)orders->item[i]);
  }
  report_summary(s->report);
}

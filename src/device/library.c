#include "device/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void path_beside(const void *address, const char *name, char path[PATH_MAX]) {
  Dl_info info;
  const char *slash = dladdr(address, &info) ? strrchr(info.dli_fname, '/') : NULL;
  snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - info.dli_fname) : 0,
           slash ? info.dli_fname : "", name);
}

static void *open_under(const char *root, const char *file) {
  static const char *const folders[] = {"lib64", "lib", "nvidia/*/lib",
                                        "lib/python*/site-packages/nvidia/*/lib", NULL};
  void *library = NULL;
  for (const char *const *folder = folders; root && *root == '/' && *folder && !library; folder++) {
    char pattern[2 * PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/%s/%s", root, *folder, file);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !library; i++)
      library = dlopen(found.gl_pathv[i], RTLD_NOW);
    globfree(&found);
  }
  return library;
}

static void *open_off_path(const char *file) {
  static const char here = 0;
  char own[PATH_MAX]; /* Seam's prefix, or the site-packages that hold it */
  path_beside(&here, "..", own);
  const char *const roots[] = {getenv("CUDA_HOME"),
                               getenv("CUDA_PATH"),
                               getenv("ROCM_PATH"),
                               getenv("VIRTUAL_ENV"),
                               own,
                               getenv("CONDA_PREFIX"),
                               "/usr/local/cuda",
                               "/opt/cuda",
                               "/opt/rocm"};
  void *library = NULL;
  for (size_t i = 0; i < sizeof roots / sizeof *roots && !library; i++)
    library = open_under(roots[i], file);
  return library;
}

static void *find_loaded(const char *const *files) {
  void *library = NULL;
  for (; *files && !library; files++) library = dlopen(*files, RTLD_NOW | RTLD_NOLOAD);
  return library;
}

bool library_is_loaded(const char *const *files) { return find_loaded(files); }

bool library_load(const char *const *files, const char *const *symbols, void *functions,
                  char reason[REASON_SIZE]) {
  void *library = find_loaded(files);
  for (int i = 0; files[i] && !library; i++) {
    library = dlopen(files[i], RTLD_NOW);
    if (!library && i == 0) snprintf(reason, REASON_SIZE, "%s", dlerror());
    if (!library) library = open_off_path(files[i]);
  }
  if (!library) return false;
  for (size_t i = 0; symbols[i]; i++) {
    void *function = dlsym(library, symbols[i]);
    if (!function) {
      snprintf(reason, REASON_SIZE, "a library is too old: %s", dlerror());
      return false;
    }
    memcpy((char *)functions + i * sizeof function, &function, sizeof function);
  }
  reason[0] = '\0';
  return true;
}

bool library_load_beside(const void *function, const char *file, char reason[REASON_SIZE]) {
  char path[PATH_MAX];
  path_beside(function, file, path);
  if (dlopen(path, RTLD_NOW) || dlopen(file, RTLD_NOW)) return true;
  snprintf(reason, REASON_SIZE, "%s", dlerror());
  return false;
}

#include "transport/layer.h"

#include "device/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool load(const layer *l, char why[REASON_SIZE]) {
  Dl_info libseam;
  const char *slash =
      l->beside_libseam && dladdr(&lock, &libseam) ? strrchr(libseam.dli_fname, '/') : NULL;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - libseam.dli_fname) : 0,
           slash ? libseam.dli_fname : "", l->file);
  return library_load(NAMES(path, ), l->names, l->table, why);
}

const char *layer_load(layer *l) {
  char why[REASON_SIZE];
  pthread_mutex_lock(&lock);
  l->loaded = l->loaded || load(l, why);
  const char *obstacle = l->loaded ? NULL : l->obstacle;
  if (obstacle && !obstacle[0])
    snprintf(l->obstacle, sizeof l->obstacle, "%s (%s)", l->absence, why);
  pthread_mutex_unlock(&lock);
  return obstacle;
}

void *program_symbol(const char *name) { return dlsym(RTLD_DEFAULT, name); }

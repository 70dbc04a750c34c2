#include "transport/layer.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool load(const layer *l) {
  Dl_info libseam;
  const char *slash =
      l->beside_libseam && dladdr(&lock, &libseam) ? strrchr(libseam.dli_fname, '/') : NULL;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - libseam.dli_fname) : 0,
           slash ? libseam.dli_fname : "", l->file);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  for (size_t i = 0; library && l->names[i]; i++) {
    void *symbol = dlsym(library, l->names[i]);
    if (!symbol) return false;
    memcpy((void **)l->table + i, &symbol, sizeof symbol);
  }
  return library != NULL;
}

const char *layer_load(layer *l) {
  pthread_mutex_lock(&lock);
  l->loaded = l->loaded || load(l);
  const char *obstacle = l->loaded ? NULL : l->obstacle;
  if (obstacle && !obstacle[0])
    snprintf(l->obstacle, sizeof l->obstacle, "%s (%s)", l->absence, dlerror());
  pthread_mutex_unlock(&lock);
  return obstacle;
}

void *program_symbol(const char *name) { return dlsym(RTLD_DEFAULT, name); }

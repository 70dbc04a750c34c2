#include "transport/module.h"

#include "device/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool load(const module *m, char why[REASON_SIZE]) {
  char path[PATH_MAX];
  path_beside(m->beside_libseam ? &lock : NULL, m->file, path);
  return library_load(NAMES(path, ), m->names, m->table, why);
}

const char *module_load(module *m) {
  char why[REASON_SIZE];
  pthread_mutex_lock(&lock);
  m->loaded = m->loaded || load(m, why);
  const char *reason = m->loaded ? NULL : m->reason;
  if (reason && !reason[0]) snprintf(m->reason, sizeof m->reason, "%s (%s)", m->absence, why);
  pthread_mutex_unlock(&lock);
  return reason;
}

void *program_symbol(const char *name) { return dlsym(RTLD_DEFAULT, name); }

#include "device/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

bool library_load(const char *const *files, const char *const *symbols, void *functions,
                  char obstacle[OBSTACLE_SIZE]) {
  void *library = NULL;
  for (int i = 0; files[i] && !library; i++) library = dlopen(files[i], RTLD_NOW | RTLD_NOLOAD);
  for (int i = 0; files[i] && !library; i++) {
    library = dlopen(files[i], RTLD_NOW);
    if (!library && i == 0) snprintf(obstacle, OBSTACLE_SIZE, "%s", dlerror());
  }
  if (!library) return false;
  for (size_t i = 0; symbols[i]; i++) {
    void *function = dlsym(library, symbols[i]);
    if (!function) {
      snprintf(obstacle, OBSTACLE_SIZE, "a library is too old: %s", dlerror());
      return false;
    }
    memcpy((char *)functions + i * sizeof function, &function, sizeof function);
  }
  obstacle[0] = '\0';
  return true;
}

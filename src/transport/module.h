/* Libraries that a transport finds at run time, so that libseam depends on none of them. */
#ifndef SEAM_TRANSPORT_MODULE_H
#define SEAM_TRANSPORT_MODULE_H

#include "base/error.h"

#include <stddef.h>

typedef struct {
  const char *file;
  bool beside_libseam;      /* else the system's search finds it */
  const char *absence;      /* what it means that the file does not load */
  const char *const *names; /* NULL-terminated, in the order of the table's members */
  void *table;              /* a struct of pointers */
  bool loaded;
  char reason[ERROR_TEXT_SIZE];
} module;

/* Fills the table, or says why not. A module stays loaded; a failure is tried again. */
const char *module_load(module *m);

/* A symbol of the program or of a library that it has loaded, or NULL. */
void *program_symbol(const char *name);

#endif

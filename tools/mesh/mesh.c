/* Opens a mesh from the text that names it. */
#include "internal.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef struct {
  const char *name;
  int dimension; /* when the size is one number */
  bool turned;
  bool unstructured;
} mesh_kind;

static const mesh_kind kinds[] = {
    {"box", 3, false, false},         {"box2d", 2, false, false},
    {"turned", 3, true, false},       {"turned2d", 2, true, false},
    {"unstructured", 3, false, true}, {"unstructured2d", 2, false, true},
};

void mesh_describe(mesh_error *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(error->text, sizeof error->text, format, arguments);
  va_end(arguments);
}

bool mesh_check_memory(double bytes, const char *what, mesh_error *error) {
  double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
  if (bytes <= 0.75 * memory) return true;
  return MESH_FAIL(error, "%s would take %.1f GB, and this machine has %.1f GB of memory", what,
                   bytes / 1e9, memory / 1e9);
}

bool mesh_allocate(mesh *m, int dimension, int64_t nelements, mesh_error *error) {
  if (nelements > MESH_MAX_ELEMENTS)
    return MESH_FAIL(error, "more than the limit of %d elements", MESH_MAX_ELEMENTS);
  m->dimension = dimension;
  m->nelements = nelements;
  m->corners = calloc((size_t)nelements << dimension, sizeof *m->corners);
  m->centres = calloc((size_t)nelements, sizeof *m->centres);
  return (m->corners && m->centres) ||
         MESH_FAIL(error, "no memory for %" PRId64 " elements", nelements);
}

static const char *skip_spaces(const char *text) {
  while (isspace((unsigned char)*text)) text++;
  return text;
}

/* What follows "word:", or the end of a text that is only the word; otherwise NULL. */
static const char *after_word(const char *text, const char *word) {
  text = skip_spaces(text);
  if (strncasecmp(text, word, strlen(word)) != 0) return NULL;
  text = skip_spaces(text + strlen(word));
  if (*text == ':') return skip_spaces(text + 1);
  return *text ? NULL : text;
}

/* Reads "A", "AxB" or "AxBxC", and returns how many numbers there were; 0 for anything else. */
static int parse_size(const char *text, int64_t size[3]) {
  for (int count = 0; count < 3 && isdigit((unsigned char)*text); count++) {
    char *end;
    long long value = strtoll(text, &end, 10);
    if (value < 1) return 0;
    size[count] = value > MESH_MAX_ELEMENTS ? MESH_MAX_ELEMENTS + 1 : value;
    text = skip_spaces(end);
    if (!*text) return count + 1;
    if (tolower((unsigned char)*text) != 'x') return 0;
    text = skip_spaces(text + 1);
  }
  return 0;
}

static bool make_built_in(const mesh_kind *kind, const char *text, mesh *m, mesh_error *error) {
  int64_t size[3] = {kind->unstructured ? 512 : 8, 1, 1};
  int count = *text ? parse_size(text, size) : 1;
  if (kind->unstructured) {
    if (count != 1) return MESH_FAIL(error, "the size must be a count of elements, from 1");
    return mesh_make_unstructured(m, kind->dimension, size[0], error);
  }
  if (count == 0 || count > kind->dimension)
    return MESH_FAIL(error, "the size must be N%s, in whole numbers from 1",
                     kind->dimension == 3 ? ", NxM or NxMxL" : " or NxM");
  if (count == 1)
    for (; count < kind->dimension; count++) size[count] = size[0];
  if (!mesh_make_box(m, count, size, error)) return false;
  if (kind->turned) mesh_turn_elements(m);
  return true;
}

static bool make(const char *spec, mesh *m, mesh_error *error) {
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
    const char *size = after_word(spec, kinds[i].name);
    if (size) return make_built_in(&kinds[i], size, m, error);
  }
  if (!strchr(spec, '/') && access(spec, F_OK) != 0)
    return MESH_FAIL(error, "no such file or built-in mesh; the built-in ones are box, turned, "
                            "unstructured, box2d, turned2d and unstructured2d, as in box:8");
  return mesh_read_file(m, spec, error);
}

bool mesh_open(const char *spec, mesh *m, mesh_error *error) {
  *m = (mesh){0};
  const char *shuffled = after_word(spec, "shuffled");
  mesh_error cause;
  if (!make(shuffled ? shuffled : spec, m, &cause)) {
    mesh_free(m);
    return MESH_FAIL(error, "mesh '%.600s': %s", spec, cause.text);
  }
  if (shuffled) mesh_shuffle_elements(m);
  return true;
}

bool mesh_spec_lacks_size(const char *spec) {
  const char *shuffled = after_word(spec, "shuffled");
  if (shuffled) spec = shuffled;
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
    if (after_word(spec, kinds[i].name)) return !strchr(spec, ':');
  return false;
}

void mesh_free(mesh *m) {
  free(m->corners);
  free(m->centres);
  free(m->joins);
  *m = (mesh){0};
}

/* What the parts of the mesh library share. */
#ifndef SEAM_TOOLS_MESH_INTERNAL_H
#define SEAM_TOOLS_MESH_INTERNAL_H

#include "mesh.h"

/* Writes the message and is false. */
#define MESH_FAIL(error, ...) (mesh_describe(error, __VA_ARGS__), false)
__attribute__((format(printf, 2, 3))) void mesh_describe(mesh_error *error, const char *format,
                                                         ...);

typedef double position[3];

/* Sets the dimension and element count, and makes room for the corners and centres. */
bool mesh_allocate(mesh *m, int dimension, int64_t nelements, mesh_error *error);

static inline int32_t *mesh_element(const mesh *m, int64_t element) {
  return m->corners + (element << m->dimension);
}

/* The makers may leave a partial mesh on failure; mesh_open frees it. */
bool mesh_make_box(mesh *m, int dimension, const int64_t size[3], mesh_error *error);
bool mesh_make_unstructured(mesh *m, int dimension, int64_t nelements, mesh_error *error);
bool mesh_read_file(mesh *m, const char *path, mesh_error *error);
void mesh_turn_elements(mesh *m);
void mesh_shuffle_elements(mesh *m);
void mesh_swap_elements(mesh *m, int64_t a, int64_t b);

/* Moves the `k` items whose positions are lowest along `axis` to the front, and the next lowest to
 * items[k]. Ties go by the other axes and then by item, so the outcome is unique. */
void mesh_select(int32_t *items, int64_t count, int64_t k, position *positions, int axis);

#endif

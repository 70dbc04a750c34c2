/* What the parts of the mesh library share. */
#ifndef SEAM_TOOLS_MESH_INTERNAL_H
#define SEAM_TOOLS_MESH_INTERNAL_H

#include "mesh.h"

/* Writes the message and is false. */
#define MESH_FAIL(error, ...) (mesh_describe(error, __VA_ARGS__), false)
__attribute__((format(printf, 2, 3))) void mesh_describe(mesh_error *error, const char *format,
                                                         ...);

/* Sets the dimension and element count, and makes room for the corners. */
bool mesh_allocate(mesh *m, int dimension, int64_t nelements, mesh_error *error);

static inline int32_t *mesh_element(const mesh *m, int64_t element) {
  return m->corners + (element << m->dimension);
}

/* The makers may leave a partial mesh on failure; mesh_open frees it. */
bool mesh_make_box(mesh *m, int dimension, const int64_t size[3], mesh_error *error);
bool mesh_make_unstructured(mesh *m, int dimension, int64_t nelements, mesh_error *error);
bool mesh_read_nmsh(mesh *m, const char *path, mesh_error *error);
void mesh_turn_elements(mesh *m);
void mesh_shuffle_elements(mesh *m);

#endif

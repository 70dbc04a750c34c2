/* Checks a call's fields, and binds each to its kernel and to its place in the messages. */
#ifndef SEAM_EXCHANGE_FIELDS_H
#define SEAM_EXCHANGE_FIELDS_H

#include "kernel/kernel.h"
#include "transport/transport.h"

/* A list of the user's fields, and what the plan expects of it. */
typedef struct {
  const seam_field *fields;
  const char *name;
  int64_t entries;
} field_list;

/* Strided components are folded one plane at a time; adjacent ones all at once. */
typedef struct {
  fold_array array;
  size_t plane; /* bytes from one to the next */
} planes;

typedef struct {
  kernel final, partial; /* for a destination, and for any other place */
  planes source, destination;
  /* A message or the scratch holds field after field, components adjacent. `base` is not set:
   * the field starts at `wire_offset` times the number of entries. */
  planes wire;
  size_t wire_offset;
  uint32_t nplanes, width;
} bound_field;

typedef struct {
  buffer memory;
  int count;
  bool widened; /* some narrow float travels as f32 */
} bound_fields;

static inline bound_field *bound_field_at(const bound_fields *b, int i) {
  return (bound_field *)b->memory.data + i;
}

static inline uint32_t field_value_size(const seam_field *f) {
  return f->type == SEAM_OPAQUE ? (uint32_t)f->size : type_table[f->type].size;
}

static inline uint32_t field_components(const seam_field *f) {
  return f->components ? (uint32_t)f->components : 1;
}

/* Fills in all of the signature but its kind and form. The two lists may be one. */
seam_status fields_bind(bound_fields *b, isa_id isa, seam_op op, int nfields,
                        const field_list *sources, const field_list *destinations, signature *s);

/* Whether any of these entries of the sources may share memory with those of the destinations.
 * Sets *alike if that is only where a field's two arrays are one. */
bool fields_overlap(const bound_fields *b, int64_t first_source, int64_t end_source,
                    int64_t first_destination, int64_t end_destination, bool *alike);

#endif

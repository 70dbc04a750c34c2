/* Checks a call's fields, and binds each to its kernel and to its place in the messages. */
#ifndef SEAM_EXCHANGE_FIELDS_H
#define SEAM_EXCHANGE_FIELDS_H

#include "device/device.h"
#include "kernel/kernel.h"
#include "transport/transport.h"

#include <stddef.h>

enum { FEW_FIELDS = 8 };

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

typedef enum { SIDE_SOURCE, SIDE_DESTINATION, SIDES } field_side;

/* The side in whose space a pass runs, given the place that it reads. */
static inline field_side side_of_pass(int from) { return from != PLACE_SOURCE; }

/* On a device, the bases only tell overlaps. */
typedef struct {
  kernel final, partial; /* for a destination, and for any other place */
  planes source, destination;
  /* A message or the scratch holds field after field, components adjacent. `base` is not set:
   * the field starts at `wire_offset` times the number of entries. */
  planes wire;
  size_t wire_offset;
  int in_wire_order; /* the index of the field that has this one's index as its place in a message
                      */
  uint32_t nplanes, width;
  uint32_t host_planes[SIDES]; /* 0 on a device */
  seam_field given[SIDES];     /* as they were checked */
} bound_field;

typedef struct device_plan device_plan;

/* Where a call's arrays are, as field_locate finds them. */
typedef struct {
  const seam_call *call; /* read while locating */
  bool on_device, on_host;
  device_stream stream; /* if any is on the device */
} placement;

typedef struct {
  device_plan *device; /* the plan's, or NULL */
  buffer memory;
  int count;
  bool changed;       /* in more than its arrays, since its round's tasks were made */
  bool widened;       /* some narrow float travels as f32 */
  uint32_t alignment; /* that a message needs for all its fields to be aligned */
  bool crosses;       /* some field has its two arrays in different spaces */
  placement where;    /* with a device */
  /* What else the binding was made for; no fields if it failed, and no operation if the next call
   * must be checked whatever it is. */
  seam_op op;
  int64_t entries[2];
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

/* The values from a field's first to its last. */
static inline int64_t field_values(const seam_field *f, int64_t entries) {
  return entries + (int64_t)(field_components(f) - 1) * (f->stride ? f->stride : entries);
}

static inline bool field_on_device(const bound_field *f, field_side side) {
  return f->given[side].space == SEAM_DEVICE;
}

/* The checks that fields and works share. `name` is that of their list. */
seam_status check_operation(seam_op op, int count, const void *list, const char *name);
seam_status check_values(const char *name, int i, seam_op op, seam_type type, int32_t size,
                         seam_space space, bool may_be_on_device);

seam_status field_check(const field_list *list, int i, seam_op op, bool has_device);

/* Checks sources[i], and that it holds what destinations[i] does. */
seam_status field_check_partner(const field_list *sources, const field_list *destinations, int i,
                                seam_op op, bool has_device);

/* Checks that a field, which the user knows as name[i], is where it is said to be, and notes where.
 * Sets *address if it has entries on the device. */
seam_status field_locate(device *d, placement *where, const seam_field *f, int64_t entries,
                         const char *name, int i, uintptr_t *address);

/* With a device: checks that field i's arrays are where they are said to be, and notes where. */
seam_status fields_place(bound_fields *b, int i, const field_list *sources,
                         const field_list *destinations);

seam_status fields_bind_anew(bound_fields *b, isa_id isa, seam_op op, int nfields,
                             const field_list *sources, const field_list *destinations,
                             signature *s);

static inline bool same_but_for_data(const seam_field *a, const seam_field *b) {
  const size_t skipped = offsetof(seam_field, type);
  return a->data &&
         memcmp((const char *)a + skipped, (const char *)b + skipped, sizeof *a - skipped) == 0;
}

/* Solvers repeat a call on one array after another, which needs no new checks. Returns whether
 * these fields differ from the last binding in their arrays alone; only then is it still valid.
 * In a gather-scatter the two sides are one. */
static inline bool fields_rebind(bound_fields *b, seam_op op, int nfields, int sides,
                                 const seam_field *from, const seam_field *to) {
  if (b->op != op || op == 0 || b->count != nfields || !from || !to) return false;
  for (int i = 0; i < nfields; i++) {
    bound_field *f = bound_field_at(b, i);
    if (!same_but_for_data(&to[i], &f->given[1])) return false;
    if (sides == SIDES && !same_but_for_data(&from[i], &f->given[0])) return false;
    for (int j = 0; j < i; j++)
      if (to[j].data == to[i].data) return false;
    f->source.array.base = from[i].data;
    f->destination.array.base = to[i].data;
  }
  return true;
}

/* Fills in all of the signature but its kind and form, unless it is that of the last binding. The
 * two lists may be one. */
static inline seam_status fields_bind(bound_fields *b, isa_id isa, seam_op op, int nfields,
                                      const field_list *sources, const field_list *destinations,
                                      signature *s) {
  if (b->entries[0] == sources->entries && b->entries[1] == destinations->entries &&
      fields_rebind(b, op, nfields, sources == destinations ? 1 : SIDES, sources->fields,
                    destinations->fields))
    return SEAM_OK;
  return fields_bind_anew(b, isa, op, nfields, sources, destinations, s);
}

/* Whether any of these entries of the sources may share memory with those of the destinations.
 * Sets *alike if that is only where a field's two arrays are one. */
bool fields_overlap(const bound_fields *b, int64_t first_source, int64_t end_source,
                    int64_t first_destination, int64_t end_destination, bool *alike);

#endif

#include "exchange/fields.h"

#include "base/sort.h"

#include <inttypes.h>

/* No array is this large, and below it no offset overflows. */
#define MOST_BYTES ((uint64_t)1 << 56)

enum { COMPARED_FIELDS = 64 }; /* beyond which comparing every pair would cost too much */

seam_status check_operation(seam_op op, int count, const void *list, const char *name) {
  REQUIRE(count >= 0, "the number of %s is negative: %d", name, count);
  REQUIRE(count <= SEAM_MAX_FIELDS, "the number of %s is %d; the limit is %d", name, count,
          SEAM_MAX_FIELDS);
  REQUIRE(count == 0 || list, "%s is NULL, but their number is %d", name, count);
  REQUIRE(op_name(op), "%d is no operation; pass SEAM_SUM or another seam_op", (int)op);
  return SEAM_OK;
}

seam_status check_values(const char *name, int i, seam_op op, seam_type type, int32_t size,
                         seam_space space, bool may_be_on_device) {
  REQUIRE(type != 0, "%s[%d] has no type; set .type, for example to SEAM_F64", name, i);
  REQUIRE(type_name(type), "%s[%d].type is %d, which is no seam_type", name, i, (int)type);
  REQUIRE(type_allows(type, op), "%s[%d]: the operation %s is not defined on the type %s", name, i,
          op_name(op), type_name(type));
  REQUIRE(space == SEAM_HOST || space == SEAM_DEVICE, "%s[%d].space is %d, which is no seam_space",
          name, i, (int)space);
  REQUIRE(type != SEAM_OPAQUE || size > 0, "%s[%d] is opaque; set .size to a record's bytes", name,
          i);
  REQUIRE(space == SEAM_HOST || may_be_on_device,
          "%s[%d] is not in host memory, and the context has no device; create it with an option "
          "such as device=cuda",
          name, i);
  return SEAM_OK;
}

seam_status field_check(const field_list *list, int i, seam_op op, bool has_device) {
  const seam_field *f = &list->fields[i];
  const char *name = list->name;
  TRY(check_values(name, i, op, f->type, f->size, f->space, has_device || list->entries == 0));
  REQUIRE((uint64_t)f->offset <= MOST_BYTES, "%s[%d].offset is out of range: %" PRId64, name, i,
          f->offset);
  REQUIRE(f->components >= 0, "%s[%d].components is negative: %d", name, i, f->components);
  REQUIRE(f->data || list->entries == 0,
          "%s[%d].data is NULL, but the plan has %" PRId64 " entries there", name, i,
          list->entries);
  const uint64_t components = field_components(f), size = field_value_size(f);
  REQUIRE(components * size <= SEAM_MAX_ENTRY_BYTES,
          "%s[%d] has %" PRIu64 " bytes in an entry; the limit is %d", name, i, components * size,
          SEAM_MAX_ENTRY_BYTES);
  if (f->stride == 0 && f->length == 0) return SEAM_OK;
  REQUIRE(f->stride >= 0 && (uint64_t)f->stride <= MOST_BYTES / (components * size),
          "%s[%d].stride is out of range: %" PRId64, name, i, f->stride);
  REQUIRE(f->stride == 0 || components == 1 || f->stride >= list->entries,
          "%s[%d].stride is %" PRId64 ", so its components overlap: the plan has %" PRId64
          " entries there",
          name, i, f->stride, list->entries);
  const int64_t needed = field_values(f, list->entries);
  REQUIRE(f->length == 0 || list->entries == 0 || f->length >= needed,
          "%s[%d].length is %" PRId64 ", but the plan needs %" PRId64 " values", name, i, f->length,
          needed);
  return SEAM_OK;
}

seam_status field_check_partner(const field_list *sources, const field_list *destinations, int i,
                                seam_op op, bool has_device) {
  TRY(field_check(sources, i, op, has_device));
  const seam_field *a = &sources->fields[i], *b = &destinations->fields[i];
  REQUIRE(
      a->type == b->type && field_components(a) == field_components(b) &&
          field_value_size(a) == field_value_size(b),
      "%s[%d] has %u of %s (%u bytes each) in an entry, but %s[%d] has %u of %s (%u bytes each)",
      sources->name, i, field_components(a), type_name(a->type), field_value_size(a),
      destinations->name, i, field_components(b), type_name(b->type), field_value_size(b));
  return SEAM_OK;
}

static inline seam_status check_distinct(const field_list *list, int i) {
  for (int j = GREATER(i - COMPARED_FIELDS, 0); j < i && list->entries > 0; j++)
    REQUIRE(list->fields[j].data != list->fields[i].data ||
                list->fields[j].offset != list->fields[i].offset,
            "%s[%d] and %s[%d] are the same array", list->name, j, list->name, i);
  return SEAM_OK;
}

static inline planes planes_of(const seam_field *f, size_t size, size_t components) {
  char *base = (char *)((uintptr_t)f->data + (size_t)f->offset);
  if (f->stride && components > 1) return (planes){{base, size, f->type}, (size_t)f->stride * size};
  return (planes){{base, components * size, f->type}, size};
}

/* The most aligned fields go first, so that all are aligned, as devices need. */
static void order_on_wire(bound_fields *b) {
  size_t offset = 0;
  int place = 0;
  b->alignment = 1;
  for (uint32_t alignment = 8; alignment > 0; alignment /= 2)
    for (int i = 0; i < b->count; i++) {
      bound_field *f = bound_field_at(b, i);
      const size_t size = f->wire.plane | 8;
      if ((size & -size) != alignment) continue;
      b->alignment = GREATER(b->alignment, alignment);
      f->wire_offset = offset;
      bound_field_at(b, place++)->in_wire_order = i;
      offset += f->wire.array.step;
    }
}

seam_status fields_bind_anew(bound_fields *b, isa_id isa, seam_op op, int nfields,
                             const field_list *sources, const field_list *destinations,
                             signature *s) {
  TRY(check_operation(op, nfields, destinations->fields, destinations->name));
  TRY(check_operation(op, nfields, sources->fields, sources->name));
  TRY(buffer_reserve(&b->memory, (size_t)nfields * sizeof(bound_field)));
  b->count = 0;
  b->op = 0;
  b->widened = b->where.on_device = b->where.on_host = b->crosses = false;
  b->changed = true;
  bool repeatable = !b->device && nfields > 0 && nfields <= FEW_FIELDS;
  uint64_t entry_bytes = 0, digest = 0;
  for (int i = 0; i < nfields; i++) {
    TRY(field_check(destinations, i, op, b->device));
    TRY(check_distinct(destinations, i));
    if (sources != destinations) TRY(field_check_partner(sources, destinations, i, op, b->device));
    const seam_field *from = &sources->fields[i], *to = &destinations->fields[i];
    const uint32_t size = field_value_size(to), components = field_components(to);
    const bool widened = type_is_narrow(to->type) && op != SEAM_REPLACE;
    const size_t wire_size = widened ? sizeof(float) : size;
    const bool strided = (from->stride || to->stride) && components > 1;
    bound_field *f = bound_field_at(b, i);
    const kernel k = kernel_select(isa, op, to->type, size);
    f->given[0] = *from;
    f->given[1] = *to;
    f->final = k;
    f->partial = op == SEAM_MEAN ? kernel_select(isa, SEAM_SUM, to->type, size) : k;
    f->source = planes_of(from, size, components);
    f->destination = planes_of(to, size, components);
    f->wire = (planes){{NULL, components * wire_size, SEAM_F32}, wire_size};
    f->nplanes = f->host_planes[SIDE_SOURCE] = f->host_planes[SIDE_DESTINATION] =
        strided ? components : 1;
    f->width = strided ? k.lanes : components * k.lanes;
    b->widened |= widened;
    repeatable = repeatable && from->offset == 0 && to->offset == 0;
    if (b->device) TRY(fields_place(b, i, sources, destinations));
    entry_bytes += components * wire_size;
    digest = scramble(digest + ((uint64_t)components << 32 | size)) + to->type;
  }
  REQUIRE(entry_bytes <= SEAM_MAX_ENTRY_BYTES,
          "the fields have %" PRIu64 " bytes in an entry; the limit is %d", entry_bytes,
          SEAM_MAX_ENTRY_BYTES);
  b->count = nfields;
  b->op = repeatable ? op : 0;
  order_on_wire(b);
  b->entries[0] = sources->entries;
  b->entries[1] = destinations->entries;
  s->op = (uint8_t)op;
  s->type = nfields ? (uint8_t)destinations->fields[0].type : 0;
  s->entry_bytes = (uint32_t)entry_bytes;
  s->digest = (uint32_t)(digest ^ digest >> 32);
  return SEAM_OK;
}

typedef struct {
  uintptr_t first, end;
} address_range;

static address_range addresses_of(const bound_field *f, const planes *p, int64_t first,
                                  int64_t end) {
  const uintptr_t base = (uintptr_t)p->array.base;
  const size_t beyond = p->plane >= p->array.step ? (f->nplanes - 1) * p->plane : 0;
  return (address_range){base + (size_t)first * p->array.step,
                         base + (size_t)end * p->array.step + beyond};
}

bool fields_overlap(const bound_fields *b, int64_t first_source, int64_t end_source,
                    int64_t first_destination, int64_t end_destination, bool *alike) {
  *alike = b->count <= COMPARED_FIELDS;
  if (first_source == end_source || first_destination == end_destination) return false;
  bool overlap = !*alike;
  for (int i = 0; i < b->count && *alike; i++) {
    const bound_field *f = bound_field_at(b, i);
    const address_range read = addresses_of(f, &f->source, first_source, end_source);
    for (int j = 0; j < b->count; j++) {
      const bound_field *g = bound_field_at(b, j);
      const address_range written =
          addresses_of(g, &g->destination, first_destination, end_destination);
      if (read.end <= written.first || written.end <= read.first) continue;
      overlap = true;
      *alike = *alike && i == j && f->source.array.base == f->destination.array.base &&
               f->source.array.step == f->destination.array.step &&
               f->source.plane == f->destination.plane;
    }
  }
  return overlap;
}

/* The part of binding that only a plan with a device needs. */
#include "device/fold.h"
#include "exchange/device_plan.h"

seam_status field_locate(device *d, placement *where, const seam_field *f, int64_t entries,
                         const char *name, int i, uintptr_t *address) {
  if (f->space == SEAM_HOST) {
    where->on_host = true;
    REQUIRE(entries == 0 || !device_holds(d, (char *)f->data + f->offset),
            "%s[%d].data is %s device memory; set .space to SEAM_DEVICE", name, i, d->interface);
    return SEAM_OK;
  }
  if (!where->on_device)
    TRY(device_use(d, where->call ? where->call->stream : NULL, &where->stream));
  where->on_device = true;
  if (entries == 0) return SEAM_OK;
  const size_t bytes = (size_t)field_values(f, entries) * field_value_size(f);
  const seam_status status = d->ops->locate(d, f, bytes, address);
  return status == SEAM_OK
             ? SEAM_OK
             : FAIL(status, "%s[%d].space is SEAM_DEVICE, but %s", name, i, error_text());
}

static seam_status locate(bound_fields *b, const field_list *list, int i, planes *p) {
  uintptr_t address = (uintptr_t)p->array.base;
  TRY(field_locate(b->device->pool.device, &b->where, &list->fields[i], list->entries, list->name,
                   i, &address));
  p->array.base = (char *)address;
  return SEAM_OK;
}

/* A device cannot load across an alignment. Copies can use smaller lanes, and arithmetic cannot. */
static seam_status align(bound_field *f, const field_list *list, int i, const planes *p) {
  const seam_field *given = &list->fields[i];
  const uint32_t alignment = device_alignment(f->final.lane, given->type);
  const uintptr_t address = (uintptr_t)p->array.base;
  if (given->space == SEAM_HOST || list->entries == 0 || address % alignment == 0) return SEAM_OK;
  REQUIRE(f->final.op == SEAM_REPLACE,
          "%s[%d] is not aligned to %u bytes, as a device needs for %s", list->name, i, alignment,
          type_name(given->type));
  const uint32_t smaller = address % 4 == 0 ? 4 : 1;
  f->width *= alignment / smaller;
  f->final = f->partial = kernel_select(ISA_GENERIC, SEAM_REPLACE, given->type, smaller);
  return SEAM_OK;
}

seam_status fields_place(bound_fields *b, int i, const field_list *sources,
                         const field_list *destinations) {
  bound_field *f = bound_field_at(b, i);
  TRY(locate(b, destinations, i, &f->destination));
  if (sources == destinations)
    f->source = f->destination;
  else
    TRY(locate(b, sources, i, &f->source));
  TRY(align(f, destinations, i, &f->destination));
  TRY(align(f, sources, i, &f->source));
  for (field_side side = 0; side < SIDES; side++) {
    if (!field_on_device(f, side)) continue;
    f->host_planes[side] = 0;
    if (device_check_kernel(b->device->pool.device, &f->final) != SEAM_OK)
      return FAIL(SEAM_ERR_UNAVAILABLE, "%s[%d] is %s, but %s",
                  side == SIDE_SOURCE ? sources->name : destinations->name, i,
                  type_name(f->given[side].type), error_text());
  }
  b->crosses |= field_on_device(f, SIDE_SOURCE) != field_on_device(f, SIDE_DESTINATION);
  return SEAM_OK;
}

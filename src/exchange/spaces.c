/* The part of binding that only a plan with a device needs. */
#include "device/fold.h"
#include "exchange/staging.h"

static seam_status locate(bound_fields *b, const field_list *list, int i, planes *p) {
  const seam_field *f = &list->fields[i];
  device *d = device_plan_device(b->device);
  if (f->space == SEAM_HOST) {
    b->on_host = true;
    REQUIRE(list->entries == 0 || !device_holds(d, p->array.base),
            "%s[%d].data is %s device memory; set .space to SEAM_DEVICE", list->name, i,
            d->interface);
    return SEAM_OK;
  }
  if (!b->on_device) TRY(device_use(d, b->call ? b->call->stream : NULL, &b->stream));
  b->on_device = true;
  if (list->entries == 0) return SEAM_OK;
  uintptr_t address = 0;
  const size_t bytes = (size_t)field_values(f, list->entries) * field_value_size(f);
  const seam_status status = d->ops->locate(d, f, bytes, &address);
  if (status != SEAM_OK)
    return FAIL(status, "%s[%d].space is SEAM_DEVICE, but %s", list->name, i, error_text());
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
    if (device_check_kernel(device_plan_device(b->device), &f->final) != SEAM_OK)
      return FAIL(SEAM_ERR_UNAVAILABLE, "%s[%d] is %s, but %s",
                  side == SIDE_SOURCE ? sources->name : destinations->name, i,
                  type_name(f->given[side].type), error_text());
  }
  b->crosses |= field_on_device(f, SIDE_SOURCE) != field_on_device(f, SIDE_DESTINATION);
  return SEAM_OK;
}

/* A fetch-and-op gathers the leaves' values, scans them at their roots, and scatters them back. The
 * roots' ranks answer in the order of the calls, during any wait. */
#ifndef SEAM_EXCHANGE_FETCH_H
#define SEAM_EXCHANGE_FETCH_H

#include "exchange/exchange.h"

typedef struct {
  exchange base; /* its round gathers */
  exchange_round reply;
  bound_fields scanned; /* from the terms to the roots */
  const scan_plan *scan;
  void *terms;        /* those on the host */
  buffer term_fields; /* a seam_field for each field */
} fetch;

extern const exchange_kind fetch_kind;

/* Once x->scanned has checked the roots: describes arrays like them and in their spaces, with room
 * for `count` terms. */
seam_status fetch_make_terms(fetch *x, int nfields, const seam_field *roots, size_t count);

#endif

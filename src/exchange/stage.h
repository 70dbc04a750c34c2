/* A round's state on the device, and its launches: what its two ways to the peers share. */
#ifndef SEAM_EXCHANGE_STAGE_H
#define SEAM_EXCHANGE_STAGE_H

#include "device/fold.h"
#include "exchange/device_route.h"
#include "exchange/staging.h"
#include "transport/gpu/payloads.h"

/* The workspace, and the mirror of that, hold what is sent, the scratch and what is received, in
 * this order, so that one copy serves each direction. A device transport holds its own messages. */
typedef struct {
  workspace space, terms;
  void *side; /* the stream that packs and copies beside the caller's */
  void *forked, *packed, *arrived;

  const device_route *route;
  size_t entry_bytes; /* of all messages together: padded, so that each starts aligned */
  size_t scratch, received, end;
  bool crossing, overlapped;
  seam_status status; /* of the overlap */

  device_payloads payloads;
  fold_batch held;
  buffer unpacked; /* for each peer, whether its early passes are queued */
  bool has_forked; /* to the peers' streams, for unpacking */
} device_stage;

static inline device_stage *stage_of(const exchange_round *r) { return r->pipeline_state; }

struct device_plan {
  device_pool pool;
  const team *team;
  device_route *routes;
  device_map scan;
};

/* Runs a pass, or a part of it, on the fields that are on the device. The first call leaves the
 * last launch pending. */
seam_status stage_prepare(const exchange_round *r, const device_pass *pass, const device_part *part,
                          void *stream, fold_batch *b);
seam_status stage_pass(const exchange_round *r, const device_pass *pass, const device_part *part,
                       void *stream);
seam_status stage_phase(const exchange_round *r, phase when, void *stream);

/* Whether the rank-local fold may run while packing does. */
static inline bool overlaps_packing(const exchange_round *r) {
  return r->isolated || stage_of(r)->route->overlap_is_private;
}

/* The last step of both pipelines: what the caller queues next may follow the call. */
seam_status stage_yield(const exchange_round *r);

/* The messages stay on the device if all fields are there and the transport can take them, and
 * otherwise go through the host. */
extern const pipeline through_host_pipeline, on_device_pipeline;

#endif

/* A round with fields on the device: its route as launches, and its state there. */
#ifndef SEAM_EXCHANGE_DEVICE_ROUND_H
#define SEAM_EXCHANGE_DEVICE_ROUND_H

#include "exchange/device_plan.h"
#include "transport/gpu/payloads.h"

/* To a kernel, all messages and the scratch are one place. */
enum { PLACE_PACKED = 0 };

typedef struct {
  phase when;
  int from, to;
  int peer;      /* of a part; negative unless it is from or to one peer's message */
  bool is_early; /* it is the first to unpack, so a peer's part needs only that peer's message */
  device_map map;
} device_pass;

/* Passes that follow no other become one, whatever the number of peers: one packs, one folds the
 * rank's own copies, and one unpacks. Its `parts` are the passes of the original route. */
typedef struct device_route {
  struct device_route *next;
  const route *original;
  size_t sent, received;   /* entries, over all peers */
  bool fills_scratch;      /* the original route also fills the scratch as it packs */
  bool overlap_is_private; /* its passes write only entries that no message needs */
  device_pass *parts, *parts_end, *passes_end;
  device_pass passes[];
} device_route;

/* Release with free(); the maps belong to the pool. */
seam_status device_route_create(device_pool *pool, const route *r, device_route **made);

typedef struct {
  device *device;
  void *stream; /* the caller's */
  const device_route *route;
  /* What is sent, the scratch and what is received lie in this order, so that one copy serves each
   * direction. A device transport holds its own messages. */
  workspace space;
  size_t scratch, received, end;
  size_t entry_bytes;              /* of all fields: padded, so that each message starts aligned */
  workspace terms;                 /* of a fetch-and-op */
  void *forked, *packed, *arrived; /* events */
  bool overlapped;                 /* the rank-local fold is queued */
  seam_status status;              /* of that */
  /* Through the host */
  void *side_stream; /* packs and copies beside the caller's */
  bool scratch_crosses;
  /* On the device */
  device_payloads payloads;
  fold_batch held;
  buffer unpacked; /* for each peer, whether its early parts are queued */
  bool has_forked; /* to the peers' streams, for unpacking */
} device_round;

static inline device_round *device_round_of(const exchange_round *r) { return r->pipeline_state; }

/* Whether the rank-local fold may run while packing does. */
static inline bool may_overlap(const exchange_round *r) {
  return r->isolated || device_round_of(r)->route->overlap_is_private;
}

/* Each queues its work on the fields that are on the device. If the transport asks for it, the last
 * launch of the packing stays in `held`. */
seam_status device_round_pass(const exchange_round *r, const device_pass *pass, void *stream);
seam_status device_round_phase(const exchange_round *r, phase when, void *stream);

/* The last step of both pipelines: the next call may use the workspaces after what is queued. */
seam_status device_round_end(device_round *s);

/* The messages stay on the device if all fields are there and the transport can take them, and
 * otherwise go through the host. */
extern const pipeline through_host_pipeline, on_device_pipeline;

#endif

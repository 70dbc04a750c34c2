/* The protocol of the device transports that write into their peers' slots (device/slots.h).
 *
 * A call that is its plan's only one in flight packs straight into the slots, and unpacks straight
 * from them. Others pass through the flight's buffers. A message that has no slot, or is too large
 * for it, goes by MPI. */
#ifndef SEAM_TRANSPORT_GPU_WINDOW_H
#define SEAM_TRANSPORT_GPU_WINDOW_H

#include "device/slots.h"
#include "transport/gpu/legs.h"

typedef struct window_channel window_channel;

typedef struct {
  /* Queues what makes the filled slots of these peers theirs. */
  seam_status (*send)(window_channel *w, flight *f, const uint64_t *mask);
  /* Queues the wait for their slots, and the turn. */
  seam_status (*receive)(window_channel *w, flight *f, const uint64_t *mask);
  bool blocking_only; /* split calls go by MPI */
  bool in_kernel;     /* both are steps of the slot kernel */
} slot_ops;

/* What a rank tells a near peer at creation. */
typedef struct {
  ipc_handle handle;
  uint64_t process;
  uint64_t slots; /* the offset of the peer's first in the window */
} window_greeting;

struct window_channel {
  gpu_channel base;
  const slot_ops *ops;
  slot_link *links;           /* as they were at creation */
  window_greeting *greetings; /* to the peers, then from them */
  size_t bytes;               /* of the window; its first word is spare */
  void *program;
  device_memory table, alarm;
};

/* Local. Gives each near peer two slots and, if `staged`, room for what is sent to it. */
seam_status window_lay_out(window_channel *w, const options *o, const peer_layout *peers,
                           bool staged);

/* Collective, and ends with an agreement; begins with one on `mine`. */
seam_status window_greet(window_channel *w, seam_status mine, ipc_handle handle, uint64_t process);

static inline const window_greeting *greeting_from(const window_channel *w, int peer) {
  return &w->greetings[w->base.npeers + peer];
}

/* The offset of a payload in the window whose greeting this is. Slot 2 is the staged one. */
size_t slot_offset(const window_channel *w, int peer, const window_greeting *g, int slot);

/* Local. `remote` has each near peer's window, or is NULL if what is sent is staged. */
seam_status window_publish(window_channel *w, char *window, void *const *remote);

/* Queues a step of the window kernel. `word`, if not NULL, gets `value`. */
seam_status window_step(window_channel *w, const flight *f, int step, const uint64_t *mask,
                        void *word, uint64_t value);

static inline bool mask_has(const uint64_t *mask, int peer) {
  return bitset_has((bitset)mask, (size_t)peer);
}

static inline bool fits_slot(const window_channel *w, int peer, const portion *p) {
  return p->padded <= w->links[peer].in.room;
}

/* For a gpu_carrier. */
seam_status window_prepare(gpu_channel *c, flight *f);
seam_status window_depart(gpu_channel *c, flight *f);
seam_status window_pack_now(gpu_channel *c, flight *f);
bool window_carry(gpu_channel *c, flight *f);
seam_status window_health(gpu_channel *c);
void window_free(window_channel *w);

#endif

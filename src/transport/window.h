/* What the one-sided transports differ in: memory that peers write to, a put, and a signal.
 *
 * A window holds a region for each peer. A region begins with a flag for each of its slots, and a
 * flag counts the messages that were put into its slot. */
#ifndef SEAM_TRANSPORT_WINDOW_H
#define SEAM_TRANSPORT_WINDOW_H

#include "transport/transport.h"

enum { SLOTS = 4, LEAST_REGION = 4096, LARGEST_WINDOW = 16 << 20 };

/* A region, as its peer names it. */
typedef struct {
  uint64_t process, address;
} region;

typedef struct {
  region region;
  int slot;
  uint64_t count;       /* the flag's new value */
  const void *data;     /* within the staging area, and unchanged until the peer has read it */
  size_t offset, bytes; /* within the region */
} delivery;

typedef struct window window;

/* Those not marked as needed may be NULL. */
typedef struct {
  /* Makes this process's own stores to the window take effect, before any peer puts. */
  seam_status (*publish)(window *w);
  /* Adapts a peer's region to this process. */
  seam_status (*connect)(window *w, region *r);
  /* Sets the data moving, and waits for nobody. */
  seam_status (*put)(window *w, const delivery *d);
  /* Called between puts and their signals, and after the signals. */
  seam_status (*order)(window *w);
  seam_status (*finish)(window *w);
  /* Needed. Sets the flag, which the peer must not see before the data. */
  seam_status (*signal)(window *w, const delivery *d);
  /* Needed. Whether the flag of a slot of this rank's has reached `count`; if so the data may be
   * read. Once true, it is not asked again for that count. */
  seam_status (*signalled)(window *w, size_t region_offset, int slot, uint64_t count,
                           bool *reached);
  /* If set, blocking calls use no flags: they `store`, from any memory, and then `sync` with
   * the peers. Both block. */
  seam_status (*store)(window *w, const delivery *d);
  seam_status (*sync)(window *w, int count, const int *processes);
  /* Needed. Collective, unless MPI has ended. */
  void (*destroy)(window *w);
} window_ops;

struct window {
  const window_ops *ops;
  team *team;
  char *base;
  region start;
  bool signal_waits; /* signalling may block until the peer enters MPI or the runtime */
};

typedef struct {
  size_t bytes;
  void *staging; /* aligned to a page, as is its size */
  size_t staging_bytes;
} window_request;

typedef struct {
  transport_id id;
  size_t size; /* of the struct that begins with the window */
  /* Local. The most bytes that a new window may take; NULL means LARGEST_WINDOW. */
  size_t (*room)(const team *t);
  /* Collective; fails on all ranks or none, leaving nothing to destroy. `w` is zero but for its
   * team. The protocol clears the flags that lie in the window. */
  seam_status (*create)(window *w, const options *o, const window_request *request);
} window_kind;

/* The flag of a slot, for windows that keep flags in their regions. */
static inline size_t flag_offset(int slot) { return (size_t)slot * sizeof(uint64_t); }

static inline bool flag_reached(const window *w, size_t region_offset, int slot, uint64_t count) {
  const void *flag = w->base + region_offset + flag_offset(slot);
  return atomic_load_explicit((const _Atomic uint64_t *)flag, memory_order_acquire) == count;
}

/* What this rank may still take of /dev/shm, where MPI libraries keep a node's windows. They hang
 * or crash when it is full. */
size_t shared_memory_left(const team *t);

/* Rounds the size up to whole pages. Release with munmap(). */
seam_status map_pages(size_t *bytes, void **pages);

/* Opens the shortcut that runs over a window of this kind. */
seam_status one_sided_open(const window_kind *kind, const channel_setup *setup, shortcut **made);

#endif

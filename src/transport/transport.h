/* Transports move bytes between a plan's peers, and know nothing of types or operations.
 *
 * A channel is one plan's use of one transport. Peers are mutual. Each call is a transfer: one
 * message to and from every peer, even if it has no payload, so that both sides learn of a fault.
 * A transfer goes acquire, start, test until done, release. Transfers are started in one order on
 * all ranks, and tested and released in any. */
#ifndef SEAM_TRANSPORT_TRANSPORT_H
#define SEAM_TRANSPORT_TRANSPORT_H

#include "plan/route.h"

/* What the two ends of a message must agree on. Transports only compare it. */
typedef struct {
  uint8_t kind, op, type, split;
  uint32_t entry_bytes;
  uint32_t digest; /* of every field's type and width */
} signature;

static inline bool signatures_match(const signature *a, const signature *b) {
  return memcmp(a, b, sizeof *a) == 0;
}

/* The last message on a channel says why it closed. */
enum { FAREWELL_SIZE = 200 };
typedef struct {
  char cause[FAREWELL_SIZE];
} farewell;

/* One peer's share of a transfer. */
typedef struct {
  size_t out_bytes, in_bytes;
  /* Where the user's own array holds the payload as it travels, or NULL. Offered to blocking
   * calls only; a transport accepts by using it as `out` or `in`. */
  void *direct_out, *direct_in;
  void *out;      /* set by acquire */
  const void *in; /* set once done, and valid until release; mpi and shm skip a peer at fault */
  bool done;
  void *state; /* the transport's, between acquire and release */
} parcel;

typedef struct device_face device_face;
typedef struct gpu_channel gpu_channel;

typedef struct {
  signature signature;
  device_face *face; /* set for one transfer whose messages stay on the device (gpu/face.h) */
  parcel *parcels;
  void *state;
  uint64_t ordinal; /* among the channel's transfers; for the wrappers that count them */
  /* The first peer, if any, that sent a farewell or another signature. */
  struct {
    bool found, closed;
    int rank;
    signature signature;
    farewell farewell;
  } fault;
} transfer;

/* Notes a peer's fault. Give its signature or its farewell. */
void transfer_blame(transfer *x, int rank, const signature *theirs, const farewell *last);

typedef struct channel channel;

typedef struct {
  const char *help;
  /* Why the team cannot use the transport, or NULL. Local; if `by_default`, equal everywhere. */
  const char *(*obstacle)(const team *t, const options *o);
  /* Collective; fails on all ranks or none. */
  seam_status (*open)(team *t, const options *o, const peer_layout *peers, channel **c);
  bool by_default; /* the tuner tries it without being asked */
  bool on_device;  /* it carries device memory */
  /* A split call completes once the peers have begun it and are inside any MPI or Seam call.
   * Without this, `auto` may use the transport for blocking calls only. */
  bool split_progress;
  /* The option that pins one of its variants, or NO_VARIANTS. The option's first word is `auto`,
   * which leaves the choice to the tuner or to `open`; each further word is a variant. A variant
   * that cannot run makes `open` fail with SEAM_ERR_UNAVAILABLE, as does running out of windows. */
  option_key variant_option;
} transport;

#define NO_VARIANTS OPTION_TRANSPORT

typedef struct {
  seam_status (*acquire)(channel *c, transfer *x);
  seam_status (*start)(channel *c, transfer *x);
  /* Waits for nobody. A peer's fault is no error here: the transfer is done, with a fault. */
  seam_status (*test)(channel *c, transfer *x, bool *done);
  /* Also ends a transfer that failed or is dropped, at any point after acquire was called. */
  void (*release)(channel *c, transfer *x);
  /* Sends the farewell in place of the next transfer. Waits for nobody; only the first counts. */
  void (*close)(channel *c, const farewell *last);
  /* Collective, once closed and with all transfers released: waits until nothing is under way. */
  seam_status (*drain)(channel *c);
  /* After drain; or without, if no transfer was ever started or MPI has ended. */
  void (*destroy)(channel *c);
} channel_ops;

struct channel {
  const channel_ops *ops;
  bool idle;        /* transfers would do nothing on this rank, and may be skipped */
  bool test_blocks; /* testing a blocking transfer waits for the peers, even those that closed */
  gpu_channel *on_device[2]; /* what serves blocking and split transfers, if a device transport */
};

/* For a channel that may be idle. */
static inline seam_status channel_acquire(channel *c, transfer *x) {
  return c->idle ? SEAM_OK : c->ops->acquire(c, x);
}

static inline seam_status channel_start(channel *c, transfer *x) {
  return c->idle ? SEAM_OK : c->ops->start(c, x);
}

static inline seam_status channel_test(channel *c, transfer *x, bool *done) {
  *done = c->idle;
  return c->idle ? SEAM_OK : c->ops->test(c, x, done);
}

static inline void channel_release(channel *c, transfer *x) {
  if (!c->idle) c->ops->release(c, x);
}

/* For transfers of Seam's own: starts one and waits for it. A peer's fault is SEAM_ERR_PEER. */
seam_status channel_complete(const team *t, channel *c, transfer *x);

/* For checking such transfers: no two pairs of ranks or passes get the same word. */
uint64_t known_word(int pass, int sender, int receiver);

/* Unless it is SEAM_OK, closes the channel with this thread's last failure. Returns the status. */
seam_status channel_tell_peers(channel *c, seam_status status);

/* Collective. Closes, drains and destroys a channel whose transfers are all released. Keeps this
 * thread's last failure. */
void channel_discard(channel *c);

/* NULL for TRANSPORT_AUTO. */
const transport *transport_find(transport_id id);
const char *transport_name(transport_id id);

/* Why the team cannot use a transport, or NULL. */
const char *transport_obstacle(const team *t, const options *o, transport_id id);

/* Collective. The same, and also another rank's obstacle, such as a library that its node lacks. */
const char *transport_agreed_obstacle(const team *t, const options *o, transport_id id);

/* Collective. SEAM_ERR_UNAVAILABLE, with the reason, if a forced transport cannot run. */
seam_status transport_check(const team *t, const options *o);

/* Collective. Opens *id, or picks one for TRANSPORT_AUTO and writes it there. */
seam_status channel_open(team *t, const options *o, const peer_layout *peers, transport_id *id,
                         channel **c);

/* SEAM_ERR_UNAVAILABLE, saying that the transport cannot run and why. */
seam_status transport_refuse(transport_id id, const char *reason);

/* For transports that need a communicator or window for each plan: counts one more in this process,
 * or refuses. MPICH runs out of both near 2,000, and the program needs some too. */
enum { MOST_COUNTED_PLANS = 256 };
seam_status transport_count(transport_id id);
void transport_uncount(transport_id id);

bool team_is_whole_job(const team *t);
#define NOT_THE_WHOLE_JOB "it numbers processes globally, and the communicator is not the whole job"

extern const transport mpi_transport, shm_transport, neighbor_transport, rma_transport,
    crystal_transport, openshmem_transport, caf_transport, utofu_transport, device_mpi_transport,
    device_crystal_transport, nccl_transport, nvshmem_transport, ipc_transport;

#endif

/* What the device transports share.
 *
 * The hosts compare each transfer's header over a host channel, which costs no wait for any stream,
 * and only then does the transport queue or post the payloads. So no device ever waits for a rank
 * that has failed or makes another call. Once two ranks have seen each other's headers match, both
 * complete the transfer, even if its call is dropped.
 *
 * Transfers move one at a time, in the order of their beginning. */
#ifndef SEAM_TRANSPORT_GPU_CHANNEL_H
#define SEAM_TRANSPORT_GPU_CHANNEL_H

#include "base/pool.h"
#include "comm/progress.h"
#include "comm/tags.h"
#include "device/gpu.h"
#include "transport/gpu/payloads.h"

/* A payload to a rank and one from it, as MPI messages within the option message_limit. */
typedef struct {
  struct mpi_requests {
    buffer all;
    int count; /* under way */
  } out, in;
  size_t missing; /* bytes; a rank whose device has failed sends none */
  bool posted, received;
} mpi_pair;

/* A payload's place in the transfer's workspace. */
typedef struct {
  size_t at, bytes, padded;
  bool by_mpi;
} gpu_payload;

/* One peer's share of a transfer. */
typedef struct {
  gpu_payload out, in;
  bool matched; /* the peer has made the same call */
  void *packed; /* an event, if the peers are packed apart */
  mpi_pair mpi;
} gpu_pair;

typedef struct gpu_transfer {
  gpu_channel *channel;
  transfer header;           /* also holds the fault */
  device_payloads *payloads; /* NULL if the call has a host field, or once it is released */
  device_stream stream;
  /* What is sent lies in the first half, and what is received in the second. So the host may
   * write the mirror's first half while the last call's upload still reads the second. */
  workspace space;
  size_t out_bytes, in_bytes;
  void *packed, *arrived; /* events */
  enum { ACQUIRED, QUEUED, HEADER_SENT, MOVING, DOWNLOADING, DONE } stage;
  int64_t header_sent_at;
  bool on_host; /* the call writes and reads the mirror, which is copied to and from the device */
  bool packs_apart, is_packed, released;
  bool unsent; /* it has yet to queue something that the peers' devices wait for */
  /* The transport's: */
  bool has_started;
  bool in_slots;      /* it is packed straight into the peers' mailboxes */
  bool holds_packing; /* the last launch of that is still in payloads->held */
  kept_error error;
  list queued;
  gpu_pair pairs[];
} gpu_transfer;

typedef struct gpu_queue {
  progress_hook hook; /* its lock guards the transfers and their channels */
  list transfers;
  size_t nunsent;       /* those that are `unsent` */
  waiting_kernels main; /* its stream packs and moves the payloads */
  void *side_stream;    /* if the queue is shared: packs the transfers behind an unsent one */
} gpu_queue;

typedef struct {
  transport_id id;
  size_t size;       /* of its struct, which starts with a gpu_channel */
  bool shares_queue; /* devices wait for each other, so a context's plans need one order */
  bool records_graphs;
  /* Collective; fails on all ranks or none. Runs with the device current, as does `move`. May open
   * c->headers, which is otherwise shm or mpi. `disconnect` and `destroy` follow also a failure. */
  seam_status (*connect)(gpu_channel *c, const channel_setup *setup);
  /* Serves the matched peers, and is polled until it returns true. The payloads are then in place
   * for what is queued next on the transfer's stream. Failures go to transfer_note. */
  bool (*move)(gpu_channel *c, gpu_transfer *g);
  /* The rest are optional. The first chooses each payload's way, before any is packed. The second
   * follows the packing, and may not wait for the headers. */
  seam_status (*prepare)(gpu_channel *c, gpu_transfer *g);
  seam_status (*after_packing)(gpu_channel *c, gpu_transfer *g);
  seam_status (*health)(gpu_channel *c);
  void (*disconnect)(gpu_channel *c); /* once idle everywhere; all ranks do before any destroys */
  void (*destroy)(gpu_channel *c);
} gpu_transport;

struct gpu_channel {
  channel base;
  const gpu_transport *transport;
  team *team;
  device *device;
  device_pool pool;
  gpu_queue *queue;
  channel *headers;
  bool blocking_only; /* split transfers go by `headers`, as on the host */
  bool all_or_none;   /* any rank's fault shows in every rank's headers */
  tag_pair tags;
  size_t message_limit;
  uint64_t timeout; /* nanoseconds */
  bool mpi_is_aware;
  int npeers;
  const int32_t *ranks;
  bool packs_apart, unpacks_apart;
  peer_streams streams;

  pool transfers;
  int in_use, captured, pending; /* transfers: not recycled; of those, in a graph, and not done */
  gpu_transfer *slot_reader;     /* its call has yet to unpack from the mailbox */
  /* Its call has queued that. The next call takes it over, and so waits before it fills a slot. */
  gpu_transfer *last_reader;
  gpu_transfer *first_error; /* all later transfers end as it did */
  bool closing, closed;
  close_message last;
};

/* Collective; fails on all ranks or none. Ends with an exchange of known values. */
seam_status gpu_channel_open(const gpu_transport *transport, const channel_setup *setup,
                             channel **made);

/* Why no device transport can run, and why none that gives MPI device pointers; or NULL. */
const char *gpu_unavailable_reason(const team *t, const options *o);
const char *gpu_mpi_unavailable_reason(const team *t, const options *o);

/* ---- Queues ---- */

seam_status queue_join(gpu_channel *c);
void queue_leave(gpu_channel *c);

/* The rest need the lock. The first sends the transfer's header if it is the only one. */
void queue_push(gpu_transfer *g);

/* Only a shared queue keeps an order for them. */
static inline bool queue_has_unsent(const gpu_queue *q) { return q->side_stream && q->nunsent > 0; }

/* Goes as far as it can without waiting. A failure leaves the first transfer to be tried again. */
seam_status queue_advance(gpu_queue *q);

/* Ends the transfers whose headers have not left, and closes after the one whose header has. */
void queue_close(gpu_channel *c);

/* ---- Transfers ---- */

/* Keeps the first failure for the transfer's call, and returns whether this is none. */
static inline bool transfer_note(gpu_transfer *g, seam_status status) {
  return error_keep(&g->error, status);
}

/* Marks what its stream has now. Does nothing in a graph. */
seam_status transfer_record(const gpu_transfer *g, void **event);

/* Whether an event has passed, or never will. */
bool transfer_has_passed(gpu_transfer *g, void *event);

/* Queues a copy between a part of the workspace and its mirror. */
static inline seam_status transfer_copy(const gpu_transfer *g, size_t at, size_t bytes,
                                        bool to_device) {
  return workspace_copy(g->channel->device, &g->space, g->stream.handle, at, bytes, to_device);
}

/* Queues the launch that the transfer holds, as if it had never held it. */
seam_status transfer_pack_now(gpu_transfer *g);

/* Once it is released, and done or never started. */
void transfer_recycle(gpu_transfer *g);

/* ---- Payloads that MPI carries: from device memory if it can, else from pinned copies ---- */

seam_status mpi_pair_reserve(const gpu_channel *c, mpi_pair *m, size_t out_bytes, size_t in_bytes);
void mpi_pair_free(mpi_pair *m);

/* Once the transfer has failed, it sends empty messages, which fail the peer's too. */
void mpi_pair_send(gpu_transfer *g, mpi_pair *m, int rank, char *data, size_t bytes);
void mpi_pair_receive(gpu_transfer *g, mpi_pair *m, int rank, char *data, size_t bytes);

/* Sets m->received, and returns whether the sends are over too. */
bool mpi_pair_test(gpu_transfer *g, mpi_pair *m, int rank);

/* As a transport's `move`, for the payloads with `by_mpi`. */
bool move_by_mpi(gpu_channel *c, gpu_transfer *g);

#endif
